//! Which namespaces a controller serves, and when a reference may lead from one into another.

use std::fmt::Debug;

use furrow_api::{Dependency, NameRef, Reason, StackKey, Subject, grants, names};
use furrow_client::{apis, subjects};
use furrow_core::Problem;
use furrow_flow::Error;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

/// Whose Stacks a controller serves, and what they may refer to.
#[derive(Clone)]
pub struct Tenancy {
    /// Furrow's own namespace.
    pub home: String,
    /// The one namespace that is served, unless all are.
    pub only: Option<String>,
    /// The shard that is served. The main controller serves what is in none.
    pub shard: Option<String>,
    /// The namespace whose ResourceDefinitions serve every Namespace that names no other.
    pub platform: String,
    /// Whether references into other namespaces need no grant.
    pub allow_all: bool,
}

/// A kind of object that is in a namespace.
pub(crate) trait Namespaced:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K> Namespaced for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned
{
}

impl Tenancy {
    /// The API of `K` in every namespace that is served.
    pub(crate) fn served<K: Namespaced>(&self, client: &Client) -> Api<K> {
        apis::within(client, self.only.as_deref())
    }

    /// The object that the Stack refers to. A refusal does not tell whether it exists.
    pub(crate) async fn follow<K: Namespaced>(
        &self,
        client: &Client,
        stack: &Subject,
        object: &NameRef,
    ) -> Result<Option<K>, Problem> {
        let api = Api::namespaced(client.clone(), object.namespace_or(&stack.key().namespace));
        self.read(client, stack, &K::kind(&()), object, api).await
    }

    /// Like `follow`, for a reference to a Stack or a Release.
    pub(crate) async fn follow_subject(
        &self,
        client: &Client,
        stack: &Subject,
        other: &StackKey,
    ) -> Result<Option<Subject>, Problem> {
        let (kind, object) =
            (other.kind().to_string(), Dependency::to(other, &stack.key().namespace).object());
        let found =
            self.read(client, stack, &kind, &object, subjects::api_of(client, other)).await?;
        Ok(found.map(subjects::read).transpose().map_err(Error::from)?)
    }

    /// Like `follow`, for an object of any kind, which is read through `api`.
    pub(crate) async fn read<K: Resource + Clone + Debug + DeserializeOwned>(
        &self,
        client: &Client,
        stack: &Subject,
        kind: &str,
        object: &NameRef,
        api: Api<K>,
    ) -> Result<Option<K>, Problem> {
        let own = stack.key().namespace;
        let namespace = object.namespace_or(&own);
        let refuse = |why: String| {
            let message = format!("{kind} {object} is in another namespace, {why}");
            Err(Problem::new(Reason::ReferenceRefused, message))
        };
        if namespace != own && self.only.is_some() {
            return refuse(format!("and this controller serves only {own}"));
        }
        let found = api.get_opt(&object.name).await.map_err(Error::from)?;
        let key = names::ALLOW_REFERENCES;
        if namespace == own
            || found.as_ref().is_some_and(|found| grants(found.annotations(), key, &own))
            || (self.allow_all && namespace != self.home)
            || self.is_open(client, namespace, key, &own).await?
        {
            return Ok(found);
        }
        let on = if namespace == self.home { "it" } else { "it or its Namespace" };
        refuse(format!("which has not granted that. To grant it, annotate {on} with {key}={own}"))
    }

    /// Whether all of `namespace` is open to `own`, by its annotation `key`. Furrow's own never is.
    pub(crate) async fn is_open(
        &self,
        client: &Client,
        namespace: &str,
        key: &str,
        own: &str,
    ) -> Result<bool, Error> {
        if namespace == self.home {
            return Ok(false);
        }
        let found = Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?;
        Ok(found.is_some_and(|found| grants(found.annotations(), key, own)))
    }
}
