//! A folder of backups in a bucket. Each is named for its time, so the last name is the newest.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use furrow_api::names;
use furrow_store::BucketObjects;
use futures::TryStreamExt;
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};

const START: &str = "furrow-";
const END: &str = ".backup";

/// The folder, or one backup in it.
pub struct Bucket {
    client: Box<dyn ObjectStore>,
    path: Path,
    url: String,
}

impl Bucket {
    /// The bucket at this address, with the settings that the environment has for backups.
    pub fn open(url: &str) -> io::Result<Self> {
        let settings = BucketObjects::environment()
            .filter(|(name, _)| name.strip_prefix(names::BACKUP_VARIABLES) != Some("PASSPHRASE"));
        let (client, path) = BucketObjects::client(url, names::BACKUP_VARIABLES, settings)
            .map_err(io::Error::other)?;
        Ok(Self { client, path, url: url.trim_end_matches('/').into() })
    }

    fn is_folder(&self) -> bool {
        !self.url.ends_with(END)
    }

    /// The backups in the folder, oldest first.
    async fn backups(&self) -> io::Result<Vec<Path>> {
        let listed = self.client.list_with_delimiter(Some(&self.path)).await?.objects;
        let is_backup = |path: &Path| {
            path.filename().is_some_and(|name| name.starts_with(START) && name.ends_with(END))
        };
        let mut paths =
            Vec::from_iter(listed.into_iter().map(|object| object.location).filter(is_backup));
        paths.sort();
        Ok(paths)
    }

    fn address(&self, path: &Path) -> String {
        if self.is_folder() {
            format!("{}/{}", self.url, path.filename().unwrap_or_default())
        } else {
            self.url.clone()
        }
    }

    /// Stores the backup that was `made` at this time, and returns its address.
    pub async fn upload(&self, file: &mut File, made: Timestamp) -> io::Result<String> {
        let name = format!("{START}{}{END}", made.strftime("%Y%m%dT%H%M%SZ"));
        let path = if self.is_folder() { self.path.clone().join(name) } else { self.path.clone() };
        let (mut upload, mut piece) =
            (WriteMultipart::new(self.client.put_multipart(&path).await?), vec![0; 1 << 20]);
        file.rewind()?;
        while let count @ 1.. = file.read(&mut piece)? {
            upload.wait_for_capacity(2).await?;
            upload.write(&piece[..count]);
        }
        upload.finish().await?;
        Ok(self.address(&path))
    }

    /// Deletes all but the newest `count` in the folder.
    pub async fn keep(&self, count: usize) -> io::Result<()> {
        for path in self.backups().await?.iter().rev().skip(count) {
            self.client.delete(path).await?;
        }
        Ok(())
    }

    /// Writes the backup, or the newest in the folder, to the file, and returns its address.
    pub async fn download(&self, file: &mut File) -> io::Result<String> {
        let path = match self.is_folder() {
            true => {
                self.backups().await?.pop().ok_or_else(|| io::Error::other("it has no backup"))?
            }
            false => self.path.clone(),
        };
        let mut pieces = self.client.get(&path).await?.into_stream();
        while let Some(piece) = pieces.try_next().await? {
            file.write_all(&piece)?;
        }
        Ok(self.address(&path))
    }
}
