//! A store and a mirror in Secrets.

mod backend;
mod chunks;
mod lease;
mod secrets;

use std::fmt::Debug;

pub use backend::{BackendMirror, journal_key_beside};
use kube::api::{Api, DeleteParams, PostParams};
use kube::{Resource, ResourceExt};
pub use secrets::SecretObjects;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// Makes the object if it has no resource version, and replaces that version if it has.
async fn swap<K>(api: &Api<K>, object: &K) -> Result<(), Error>
where
    K: Resource + Clone + Debug + Serialize + DeserializeOwned,
{
    let params =
        PostParams { field_manager: Some(furrow_api::names::MANAGER.into()), dry_run: false };
    match object.resource_version() {
        Some(_) => api.replace(&object.name_any(), &params, object).await?,
        None => api.create(&params, object).await?,
    };
    Ok(())
}

/// Deletes an object that may already be gone.
pub async fn delete<K: Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    name: &str,
    params: &DeleteParams,
) -> Result<(), Error> {
    match api.delete(name, params).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        deleted => Ok(deleted.map(drop)?),
    }
}
