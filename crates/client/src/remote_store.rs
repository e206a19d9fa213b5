//! A store that only the controller can reach, as a bucket with the controller's identity is.

use std::collections::BTreeMap;

use async_trait::async_trait;
use furrow_core::query::{Question, StoreCall};
use furrow_store::{Error, Objects, Stored};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::queries::{Queries, patience};

/// Each call is a Query.
pub struct RemoteObjects(pub Queries);

impl RemoteObjects {
    async fn call<T: DeserializeOwned>(
        &self,
        call: StoreCall,
        bytes: &[u8],
    ) -> Result<(T, Vec<u8>), Error> {
        Ok(self
            .0
            .send(Question::Store(call), bytes, &patience)
            .await
            .map_err(std::io::Error::other)?)
    }
}

#[async_trait]
impl Objects for RemoteObjects {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        let (version, bytes): (Option<String>, _) =
            self.call(StoreCall::Get(key.into()), &[]).await?;
        Ok(version.map(|version| Stored { bytes, version }))
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        let (is_written, _): (bool, _) =
            self.call(StoreCall::Put(key.into(), version.map(Into::into)), bytes).await?;
        if is_written { Ok(()) } else { Err(Error::Conflict) }
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        self.call(StoreCall::Delete(key.into()), &[]).await.map(|((), _)| ())
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        Ok(self.call(StoreCall::List, &[]).await?.0)
    }
}
