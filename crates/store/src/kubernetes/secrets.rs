//! Objects as the Secrets of Furrow's own namespace.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta};

use super::delete;
use crate::{Error, Objects, Stored};

const KEY: &str = "data";

/// One Secret for each object.
pub struct SecretObjects {
    api: Api<Secret>,
}

impl SecretObjects {
    /// The type of their Secrets.
    pub const TYPE: &str = "furrow.dev/store";

    /// Objects in `namespace`.
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client, namespace) }
    }
}

#[async_trait]
impl Objects for SecretObjects {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        Ok(self.api.get_opt(key).await?.map(|secret| Stored {
            bytes: secret.data.and_then(|mut data| data.remove(KEY)).unwrap_or_default().0,
            version: secret.metadata.resource_version.unwrap_or_default(),
        }))
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(key.into()),
                resource_version: version.map(Into::into),
                // One empty entry has the API server stop tracking who wrote which field, at every later write.
                managed_fields: version.map(|_| vec![Default::default()]),
                ..ObjectMeta::default()
            },
            type_: Some(Self::TYPE.into()),
            data: Some([(KEY.into(), ByteString(bytes.to_vec()))].into()),
            ..Secret::default()
        };
        super::swap(&self.api, &secret).await
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        delete(&self.api, key, &DeleteParams::default()).await
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        let ours = ListParams::default().fields(&format!("type={}", Self::TYPE));
        let all =
            self.api.list_metadata(&ours).await?.items.into_iter().map(|secret| secret.metadata);
        Ok(all
            .filter_map(|metadata| Some((metadata.name?, metadata.creation_timestamp?.0)))
            .collect())
    }
}
