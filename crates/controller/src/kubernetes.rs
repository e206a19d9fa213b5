//! Calls to the API server that are the same for every kind.

use furrow_api::names;
use furrow_flow::Error;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::tenancy::Namespaced;

pub(crate) fn post_params() -> PostParams {
    PostParams { field_manager: Some(names::MANAGER.into()), dry_run: false }
}

pub(crate) fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(names::MANAGER.into()), ..PatchParams::default() }
}

pub(crate) fn has_finalizer(object: &impl ResourceExt) -> bool {
    object.finalizers().iter().any(|name| name == names::FINALIZER)
}

/// The merge patch that adds Furrow's finalizer or removes it, unless the object has changed since it was read.
pub(crate) fn finalizer_patch(object: &impl ResourceExt, wanted: bool) -> Value {
    let mut finalizers: Vec<&str> = object.finalizers().iter().map(String::as_str).collect();
    finalizers.retain(|name| *name != names::FINALIZER);
    finalizers.extend(wanted.then_some(names::FINALIZER));
    json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}})
}

/// Gives the object Furrow's finalizer, or takes that off.
pub(crate) async fn set_finalizer<K: Namespaced>(
    api: &Api<K>,
    object: K,
    wanted: bool,
) -> Result<K, Error> {
    if has_finalizer(&object) == wanted {
        return Ok(object);
    }
    let patch = Patch::Merge(finalizer_patch(&object, wanted));
    Ok(api.patch(&object.name_any(), &PatchParams::default(), &patch).await?)
}

/// Whether the namespace is being deleted, or is gone.
pub(crate) async fn is_ending(client: &Client, namespace: &str) -> Result<bool, Error> {
    let found = Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?;
    Ok(found.is_none_or(|found| found.metadata.deletion_timestamp.is_some()))
}
