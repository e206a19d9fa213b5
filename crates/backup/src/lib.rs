//! Backups of all that Furrow holds, made and restored while it runs.
//!
//! A backup has the cluster's objects and the store, in one encrypted [`archive`]. A restore reads the
//! whole of it, and compares it with the cluster, before it writes anything. It then only adds: what the
//! cluster has already stays as it is.

mod archive;
mod bucket;
mod objects;
mod subjects;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::sync::Arc;

use furrow_api::StackKey;
use furrow_client::store_location::Location;
use furrow_core::audit::{Entry, Event};
use furrow_store::copying::{self, Restore, Roots};
use furrow_store::{Objects, Trail};
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;

use self::archive::{Item, Writer};
pub use self::archive::{Passphrase, Summary};
pub use self::bucket::Bucket;

/// Why a backup or a restore has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is something else.
    #[error("it is not a backup of Furrow's")]
    NotABackup,
    /// The passphrase is not the backup's.
    #[error("the passphrase is wrong")]
    WrongPassphrase,
    /// The file has been changed or cut short.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// It is of a later format.
    #[error("it was made by a later version of Furrow")]
    Later,
    /// The cluster has other states under these names.
    #[error("it is of another install: this cluster has other states for {}", .0.join(", "))]
    Foreign(Vec<String>),
    /// The API server failed or refused.
    #[error(transparent)]
    Cluster(#[from] furrow_client::Error),
    /// The store failed or refused a request.
    #[error(transparent)]
    Store(#[from] furrow_store::Error),
    /// A file or a bucket could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Cluster(error.into())
    }
}

/// An install of Furrow, as one user reaches it.
pub struct Install {
    /// That user's client.
    pub client: Client,
    /// That user's name, for the audit trail.
    pub user: String,
    /// Furrow's own namespace.
    pub home: String,
    /// The one namespace that it serves, unless it serves all.
    pub only: Option<String>,
    /// Its store.
    pub store: Arc<dyn Objects>,
}

/// A backup that has been read to its end.
pub struct Checked {
    /// What it has.
    pub summary: Summary,
    roots: Roots,
    objects: Vec<Value>,
}

/// A backup that fits an install.
pub struct Restorable {
    /// What it has.
    pub summary: Summary,
    /// How many of its states the install has already, and keeps.
    pub present: usize,
    restore: Restore,
    objects: Vec<Value>,
}

/// Reads the whole backup, and fails unless all of it is there.
pub fn check(file: &mut File, passphrase: &Passphrase) -> Result<Checked, Error> {
    file.rewind()?;
    let (mut roots, mut objects, mut parts) = (Roots::new(), Vec::new(), BTreeSet::new());
    let summary = archive::read(&*file, passphrase, |item| {
        match item {
            Item::Object(object) => objects.push(object),
            Item::Root(key, bytes) => drop(roots.insert(key, bytes)),
            Item::Part(key, _) => drop(parts.insert(key)),
        }
        Ok(())
    })?;
    for (key, root) in &roots {
        let lacks = |part: &String| !parts.contains(part) && !summary.damaged.contains(part);
        if let Some(part) =
            copying::parts(key, root).map_err(|_| Error::Later)?.into_iter().find(lacks)
        {
            return Err(Error::Damaged(format!("it lacks {part}")));
        }
    }
    Ok(Checked { summary, roots, objects })
}

impl Install {
    /// Writes a backup. The objects are read first, so that no status is ahead of its state.
    pub async fn back_up(&self, to: impl Write, passphrase: &Passphrase) -> Result<Summary, Error> {
        let (mut writer, mut summary) = (Writer::new(to, passphrase)?, Summary::new(&self.home));
        for object in objects::read(self).await? {
            summary.subjects += usize::from(subjects::is_subject(&object));
            summary.objects += 1;
            writer.add(Item::Object(object))?;
        }
        let snapshot = copying::snapshot(&*self.store, |key, bytes| {
            writer.add(Item::Part(key.into(), bytes.into()))
        })
        .await?;
        for (key, root) in snapshot.roots {
            summary.states += usize::from(
                copying::head(&key, &root)
                    .is_some_and(|head| head.summary().is_some() || !head.versions.is_empty()),
            );
            writer.add(Item::Root(key, root))?;
        }
        summary.damaged = snapshot.damaged;
        writer.finish(&summary)?;
        if !summary.is_empty() {
            self.audit(Event::BackedUp, format!("A backup was made, with {summary}")).await?;
        }
        Ok(summary)
    }

    /// Compares a backup with the install, and changes nothing.
    pub async fn prepare(
        &self,
        Checked { summary, roots, objects }: Checked,
    ) -> Result<Restorable, Error> {
        objects::check_kinds(self, &objects).await?;
        let restore = Restore::plan(&*self.store, roots).await?;
        if !restore.conflicts.is_empty() {
            return Err(Error::Foreign(
                restore.conflicts.iter().take(10).map(|head| head.stack.to_string()).collect(),
            ));
        }
        Ok(Restorable { summary, present: restore.present.len(), restore, objects })
    }

    /// Writes the store and then the objects, so that no Stack starts without its state. If it is
    /// interrupted, it can be run again. Returns how many objects it has made.
    pub async fn restore(
        &self,
        backup: Restorable,
        file: &mut File,
        passphrase: &Passphrase,
    ) -> Result<usize, Error> {
        let Restorable { summary, restore, objects, .. } = backup;
        furrow_client::apis::ensure_namespace(&self.client, &self.home).await?;
        if Location::read(&self.client, &self.home).await?.is_none() {
            Location::default().write(&self.client, &self.home).await?;
        }
        let mut wanted = BTreeSet::new();
        for (key, root) in &restore.missing {
            wanted.extend(copying::parts(key, root)?);
        }
        self.put_parts(file, passphrase, wanted).await?;
        restore.finish(&self.store, Timestamp::now()).await?;
        self.audit(
            Event::Restored,
            format!("The backup of {} was restored, with {summary}", summary.made),
        )
        .await?;
        objects::write(self, objects, &summary.home).await
    }

    async fn put_parts(
        &self,
        file: &mut File,
        passphrase: &Passphrase,
        wanted: BTreeSet<String>,
    ) -> Result<(), Error> {
        use futures::{StreamExt, TryStreamExt};

        file.rewind()?;
        let ((sender, mut parts), file, passphrase) =
            (tokio::sync::mpsc::channel(copying::AT_ONCE), file.try_clone()?, passphrase.clone());
        let reading = tokio::task::spawn_blocking(move || {
            archive::read(file, &passphrase, |item| match item {
                Item::Part(key, bytes) if wanted.contains(&key) => sender
                    .blocking_send((key, bytes))
                    .map_err(|_| std::io::ErrorKind::BrokenPipe.into()),
                _ => Ok(()),
            })
        });
        let writes = futures::stream::poll_fn(|context| parts.poll_recv(context))
            .map(async |(key, bytes): (String, Vec<u8>)| self.store.overwrite(&key, &bytes).await);
        writes.buffer_unordered(copying::AT_ONCE).try_collect::<()>().await?;
        reading.await.map_err(std::io::Error::other)?.map(drop)
    }

    /// Backups and restores are of no one Stack, and have a trail of their own in Furrow's namespace.
    async fn audit(&self, event: Event, message: String) -> Result<(), Error> {
        let (key, now) =
            (StackKey { namespace: self.home.clone(), name: "backups".into() }, Timestamp::now());
        let entry =
            Entry::new(key.clone(), format!("{event:?}-{now}"), event, &self.user, &message, now);
        Ok(Trail::of(self.store.clone(), &key).record(&[entry], None, 0, now).await.map(drop)?)
    }
}
