//! The copy of a state that does not fit in one Secret, in as many as it takes.
//!
//! Their names have the state's digest, so a new copy is whole before the old one goes. They lack the
//! backend's labels, with which a plain engine would take one for a state of its own.

use std::collections::BTreeMap;

use furrow_api::names;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use crate::Error;
use crate::state_store::CHUNK;

const TYPE: &str = "furrow.dev/state";
/// A label: a hash of the name of the Secret that these stand behind.
const OF: &str = "furrow.dev/state";
const KEY: &str = "data";

/// The chunks behind one Secret of the `kubernetes` backend.
pub(super) struct Chunks {
    api: Api<Secret>,
    hash: String,
}

impl Chunks {
    pub fn new(api: Api<Secret>, secret: &str) -> Self {
        Self { api, hash: names::short_hash(&[secret], 16) }
    }

    fn prefix(&self, digest: &str) -> String {
        format!("furrow-state-{}-{}-", self.hash, names::short_hash(&[digest], 12))
    }

    async fn names(&self) -> Result<Vec<String>, Error> {
        let ours = ListParams::default().labels(&format!("{OF}={}", self.hash));
        Ok(self.api.list_metadata(&ours).await?.iter().map(ResourceExt::name_any).collect())
    }

    /// Stores the packed state that has this digest, and returns the number of its chunks.
    pub async fn write(&self, digest: &str, packed: &[u8]) -> Result<usize, Error> {
        for (index, bytes) in packed.chunks(CHUNK).enumerate() {
            let name = format!("{}{index}", self.prefix(digest));
            let labels = Some(BTreeMap::from([(OF.into(), self.hash.clone())]));
            let chunk = Secret {
                metadata: ObjectMeta { name: Some(name.clone()), labels, ..ObjectMeta::default() },
                type_: Some(TYPE.into()),
                data: Some([(KEY.into(), ByteString(bytes.into()))].into()),
                ..Secret::default()
            };
            // One that is left from a write that was cut short may be damaged.
            if let Err(error) = super::swap(&self.api, &chunk).await {
                if !matches!(error, Error::Conflict) {
                    return Err(error);
                }
                super::delete(&self.api, &name, &DeleteParams::default()).await?;
                super::swap(&self.api, &chunk).await?;
            }
        }
        Ok(packed.len().div_ceil(CHUNK))
    }

    /// Whether all `count` chunks of that state are there.
    pub async fn are_all_there(&self, digest: &str, count: usize) -> Result<bool, Error> {
        let prefix = self.prefix(digest);
        Ok(self.names().await?.iter().filter(|name| name.starts_with(&prefix)).count() >= count)
    }

    /// The packed state, as far as its chunks are there.
    pub async fn read(&self, digest: &str, count: usize) -> Result<Vec<u8>, Error> {
        let mut packed = Vec::new();
        for index in 0..count {
            let chunk = self.api.get_opt(&format!("{}{index}", self.prefix(digest))).await?;
            let Some(bytes) = chunk.and_then(|chunk| chunk.data?.remove(KEY)) else { break };
            packed.extend(bytes.0);
        }
        Ok(packed)
    }

    /// Removes the chunks of every state but this one.
    pub async fn keep_only(&self, digest: Option<&str>) -> Result<(), Error> {
        let kept = digest.map(|digest| self.prefix(digest));
        for name in self.names().await? {
            if !kept.as_ref().is_some_and(|prefix| name.starts_with(prefix)) {
                super::delete(&self.api, &name, &DeleteParams::default()).await?;
            }
        }
        Ok(())
    }
}
