//! A Stack's store, through which it reads those of the Stacks whose outputs it takes.

use std::collections::BTreeMap;

use async_trait::async_trait;
use furrow_store::{Error, FolderObjects, Objects, Stored};
use jiff::Timestamp;

/// Every key has its Stack's name in it, so none hides another's.
pub struct StateStores {
    pub own: FolderObjects,
    pub others: Vec<FolderObjects>,
}

#[async_trait]
impl Objects for StateStores {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        for objects in std::iter::once(&self.own).chain(&self.others) {
            if let Some(found) = objects.get(key).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        self.own.put(key, bytes, version).await
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        self.own.delete(key).await
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        self.own.list().await
    }
}
