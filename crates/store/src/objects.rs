//! The least that a store must offer.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::Error;

/// An object's bytes, and the version that a guarded write must name.
pub struct Stored {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// The version.
    pub version: String,
}

/// Named objects of under a mebibyte, with compare-and-swap. A key is a DNS name.
#[async_trait]
pub trait Objects: Send + Sync {
    /// The object, if it exists.
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error>;

    /// Writes the object if it is at `version`, or absent for `None`; else [`Error::Conflict`].
    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error>;

    /// Removes the object, if it exists.
    async fn delete(&self, key: &str) -> Result<(), Error>;

    /// Every key, and when its object was made.
    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error>;

    /// Writes the object, whether or not it exists.
    async fn overwrite(&self, key: &str, bytes: &[u8]) -> Result<(), Error> {
        let mut version = None;
        loop {
            match self.put(key, bytes, version.as_deref()).await {
                Err(Error::Conflict) => version = self.get(key).await?.map(|stored| stored.version),
                written => return written,
            }
        }
    }
}
