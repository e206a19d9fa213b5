//! Whose a request is. Only its Namespace's labels say so, which a tenant can't write.

use std::collections::BTreeSet;

use furrow_api::{Reason, RequestContext, ResourceRequest, StackKey, names};
use furrow_client::lists;
use furrow_core::Problem;
use furrow_flow::Error;
use furrow_source::Urgency;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::api::{Api, ListParams};

use super::Resources;
use crate::readers::{Object, namespace};
use crate::target::Scope;

/// The requests of an environment.
pub(super) struct Members {
    /// With the environment's type, unless its namespaces disagree on that.
    pub context: Result<RequestContext, Problem>,
    /// The oldest first.
    pub requests: Vec<ResourceRequest>,
    pub namespaces: Vec<Object>,
    /// Those that are being deleted.
    pub ending: BTreeSet<String>,
}

/// What stands for all the definitions in a namespace, among the objects that are read.
pub(crate) fn definitions_of(platform: &str) -> Object {
    ("ResourceDefinition".into(), StackKey { namespace: platform.into(), name: String::new() })
}

impl Scope {
    /// The environment that an object was made for.
    pub fn of(object: &impl ResourceExt) -> Option<Self> {
        let [app, env] = [names::APP, names::ENV].map(|key| object.labels().get(key).cloned());
        let context =
            RequestContext { platform: object.namespace()?, app: app?, env: env?, env_type: None };
        object.labels().contains_key(names::RESOURCE).then_some(Self::Environment(context))
    }
}

impl Resources {
    fn context(&self, namespace: &Namespace) -> Result<RequestContext, Problem> {
        let label =
            |key: &str| namespace.labels().get(key).filter(|value| !value.is_empty()).cloned();
        let (name, platform) =
            (namespace.name_any(), label(names::PLATFORM).unwrap_or(self.tenancy.platform.clone()));
        let refuse = |message: String| Err(Problem::new(Reason::InvalidSpec, message));
        match label(names::APP).zip(label(names::ENV)) {
            _ if self.tenancy.only.as_ref().is_some_and(|only| *only != platform) => {
                refuse(format!(
                    "The definitions are in {platform}, and this controller serves only {name}"
                ))
            }
            Some((app, env)) => {
                Ok(RequestContext { platform, app, env, env_type: label(names::ENV_TYPE) })
            }
            None => refuse(format!(
                "The Namespace must say whose it is: kubectl label namespace {name} {}=APP {}=ENV",
                names::APP,
                names::ENV
            )),
        }
    }

    async fn requests(&self, namespace: &str) -> Result<Vec<ResourceRequest>, Error> {
        let all = ListParams::default();
        let found = lists::list::<ResourceRequest>(&self.client, Some(namespace), &all).await?;
        // A status is written anew. To pass over a request would dismiss its Stacks.
        Ok(found.or_without_status().whole()?)
    }

    /// Wakes the namespace's environment, or tells its requests that it has none. Returns whether that
    /// must be looked at again.
    pub(super) async fn route(&self, name: &str) -> Result<bool, Error> {
        let key = Scope::Namespace(name.into()).key();
        self.readers.note(&key, [namespace(name)], true);
        let (found, requests) = (
            Api::<Namespace>::all(self.client.clone()).get_opt(name).await?,
            self.requests(name).await?,
        );
        if requests.is_empty() {
            self.readers.note(&key, [], true);
        }
        match found.map(|found| self.context(&found)) {
            Some(Ok(context)) => {
                self.flow.parts.waker.wake(Scope::Environment(context).key(), Urgency::Soon)
            }
            Some(Err(problem)) => self.refuse_all(&requests, &problem).await?,
            None => {}
        }
        // A controller of one namespace can't watch that Namespace.
        Ok(self.tenancy.only.is_some() && !requests.is_empty())
    }

    pub(super) async fn members(
        &self,
        scope: &Scope,
        wanted: &RequestContext,
    ) -> Result<Members, Error> {
        let api = Api::<Namespace>::all(self.client.clone());
        let labelled = ListParams::default().labels(&format!(
            "{}={},{}={}",
            names::APP,
            wanted.app,
            names::ENV,
            wanted.env
        ));
        let found = match &self.tenancy.only {
            Some(only) => Vec::from_iter(api.get_opt(only).await?),
            None => api.list(&labelled).await?.items,
        };
        let (requests, namespaces, ending) = Default::default();
        let (mut members, mut types) = (
            Members { context: Ok(wanted.clone()), requests, namespaces, ending },
            BTreeSet::new(),
        );
        for one in found {
            let is_its =
                |context: &RequestContext| Scope::Environment(context.clone()).key() == scope.key();
            let (Some(context), name) = (self.context(&one).ok().filter(is_its), one.name_any())
            else {
                continue;
            };
            let requests = self.requests(&name).await?;
            if !requests.is_empty() {
                types.insert(context.env_type.clone());
                members.context = Ok(context);
            }
            members.requests.extend(requests);
            members.namespaces.push(namespace(&name));
            members.ending.extend(one.metadata.deletion_timestamp.map(|_| name));
        }
        if types.len() > 1 {
            let message = format!(
                "The Namespaces of {}/{} differ in their label {}. Give all the same",
                wanted.app,
                wanted.env,
                names::ENV_TYPE
            );
            members.context = Err(Problem::new(Reason::InvalidSpec, message));
        }
        members
            .requests
            .sort_by_key(|request| (request.creation_timestamp(), StackKey::of(request)));
        Ok(members)
    }
}
