//! Objects in a bucket: S3 or a service like it, Google Cloud Storage, or Azure Blob Storage.

mod clients;

use std::collections::BTreeMap;
use std::io;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use self::clients::Settings;
use crate::{Error, Objects, Stored};

/// Keeps each of the store's objects as one object in a bucket.
pub struct BucketObjects {
    bucket: Box<dyn ObjectStore>,
    prefix: Path,
    /// Whether a write is guarded by the object's generation, as at Google, and not by its ETag.
    has_generations: bool,
}

fn failed(error: object_store::Error) -> Error {
    match error {
        object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. } => {
            Error::Conflict
        }
        other => io::Error::other(other).into(),
    }
}

impl BucketObjects {
    /// The objects at `SCHEME://BUCKET/PREFIX`, once the bucket has shown that it guards writes. Its
    /// settings are those of `env` whose names start with `variables`.
    pub async fn open(
        url: &str,
        variables: &'static str,
        env: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, String> {
        let (bucket, prefix) = Self::client(url, variables, env)?;
        let objects = Self { bucket, prefix, has_generations: url.starts_with("gs:") };
        match objects.guards_writes().await.map_err(|error| error.to_string())? {
            true => Ok(objects),
            false => Err(
                "it does not honour If-Match and If-None-Match, so two writers could lose a state"
                    .into(),
            ),
        }
    }

    /// This process's environment, as far as it is text.
    pub fn environment() -> impl Iterator<Item = (String, String)> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Vec::from_iter(std::env::vars_os().filter_map(text)).into_iter()
    }

    /// A client of that bucket, and the prefix.
    pub fn client(
        url: &str,
        variables: &'static str,
        env: impl Iterator<Item = (String, String)>,
    ) -> Result<(Box<dyn ObjectStore>, Path), String> {
        let usage =
            "the address must be s3://BUCKET, gs://BUCKET or az://CONTAINER, perhaps with /PREFIX";
        let (scheme, place) =
            url.split_once("://").filter(|(_, place)| !place.is_empty()).ok_or(usage)?;
        let (name, prefix) = place.split_once('/').unwrap_or((place, ""));
        let settings = Settings::new(variables, env);
        let bucket = match scheme {
            "s3" => settings.s3(name)?,
            "gs" => settings.google(name)?,
            "az" => settings.azure(name)?,
            _ => return Err(usage.into()),
        };
        Ok((bucket, prefix.into()))
    }

    async fn guards_writes(&self) -> Result<bool, Error> {
        let key = format!("probe-{:x}", rand::random::<u64>());
        self.put(&key, b"1", None).await?;
        let first = self.get(&key).await?.map(|stored| stored.version);
        self.put(&key, b"2", first.as_deref()).await?;
        let stale =
            [self.put(&key, b"3", None).await, self.put(&key, b"4", first.as_deref()).await];
        self.delete(&key).await?;
        for written in stale {
            match written {
                Err(Error::Conflict) => {}
                written => return written.map(|()| false),
            }
        }
        Ok(true)
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.clone().join(key)
    }
}

#[async_trait]
impl Objects for BucketObjects {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        let found = match self.bucket.get(&self.path(key)).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(failed)?,
        };
        let version = if self.has_generations { &found.meta.version } else { &found.meta.e_tag };
        let version = version.clone().unwrap_or_default();
        Ok(Some(Stored { bytes: found.bytes().await.map_err(failed)?.into(), version }))
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        let update = |tag: &str| {
            // Each service checks either the ETag or the version, so both are set.
            PutMode::Update(UpdateVersion { e_tag: Some(tag.into()), version: Some(tag.into()) })
        };
        let mode = version.map_or(PutMode::Create, update);
        self.bucket
            .put_opts(&self.path(key), bytes.to_vec().into(), mode.into())
            .await
            .map(drop)
            .map_err(failed)
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        match self.bucket.delete(&self.path(key)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => deleted.map_err(failed),
        }
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        let entry = |object: object_store::ObjectMeta| {
            let key = object.location.filename().filter(|key| self.path(key) == object.location)?;
            Some((key.to_owned(), Timestamp::from_second(object.last_modified.timestamp()).ok()?))
        };
        let all = self.bucket.list(Some(&self.prefix));
        all.try_filter_map(|object| std::future::ready(Ok(entry(object))))
            .try_collect()
            .await
            .map_err(failed)
    }
}
