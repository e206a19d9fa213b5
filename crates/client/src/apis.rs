//! The API of a kind in one namespace or in all, and making a namespace.

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ObjectMeta, PostParams};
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

/// The same for a kind that has no type of its own.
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
