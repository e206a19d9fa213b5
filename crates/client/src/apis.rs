//! The API of a kind in one namespace or in all, and what requests to any kind share.

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta, PostParams};
use kube::core::DynamicResourceScope;
use kube::{Client, Resource};

/// The API of `K` in one namespace, or in all.
pub fn within<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
{
    match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

/// Returns the API of a dynamically typed kind in one namespace, or in all.
pub fn within_with<K>(client: &Client, namespace: Option<&str>, kind: &K::DynamicType) -> Api<K>
where
    K: Resource<Scope = DynamicResourceScope>,
{
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
        None => Api::all_with(client.clone(), kind),
    }
}

/// Makes the namespace, unless it exists.
pub async fn ensure_namespace(client: &Client, name: &str) -> kube::Result<()> {
    let api = Api::<Namespace>::all(client.clone());
    if api.get_metadata_opt(name).await?.is_none() {
        let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
        api.create(&PostParams::default(), &Namespace { metadata, ..Namespace::default() }).await?;
    }
    Ok(())
}

/// Whether the CustomResourceDefinition of a kind is being deleted, which deletes all its objects.
/// A controller of one namespace may not read CRDs, so this makes a dry run of a new object. The API
/// server refuses that for an ending kind before any other admission, and before it validates.
pub async fn is_kind_ending(
    client: &Client,
    kind: &ApiResource,
    namespace: &str,
) -> kube::Result<bool> {
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, kind);
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let status = match api.create(&dry_run, &DynamicObject::new("dry-run", kind)).await {
        Err(kube::Error::Api(status)) => status,
        made => return made.map(|_| false),
    };
    // These refusals have no codes of their own.
    let says = |words: &str| status.message.contains(words);
    match status.code {
        _ if says("definition is terminating") => Ok(true),
        400 | 409 | 422 => Ok(false),
        403 if !says("cannot create resource") => Ok(false),
        _ if says("webhook") => Ok(false),
        _ => Err(kube::Error::Api(status)),
    }
}

/// The metadata to send with a status. The API server would only parse `managedFields` and ignore them,
/// and they can be half of an object.
pub fn for_status(metadata: &ObjectMeta) -> ObjectMeta {
    ObjectMeta { managed_fields: None, ..metadata.clone() }
}
