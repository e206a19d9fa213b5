//! One Stack's part of the store.
//!
//! Blobs are written before the head points at them and removed after it stops, so a crash at any
//! moment leaves a whole state store. A state store is found by namespace, name and workspace, not by UID: a
//! Stack that is deleted and made again goes on from its state.
//!
//! Only this crate writes a head. Each change to one is a method of [`StateStore`] that names it.

use std::io;
use std::sync::Arc;

use furrow_api::{StackKey, names};
use furrow_core::credentials::access::HostKeys;
use furrow_core::formats::gzip::{compress, decompress};
use furrow_core::{Digest, HashKey, Problem};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Blob, Budget, CopyLocation, Environment, Error, Head, Mirror, Objects, SerialNotes};
use crate::{Catalogs, cached_reads};

/// The most that is stored or unpacked, which is also the most that a runner may send.
pub(crate) const MAX_BLOB: u64 = 1 << 30;
/// Leaves room in a Secret, which holds a mebibyte, for its metadata.
pub(crate) const CHUNK: usize = 900 * 1024;

/// The store, and the mirror that goes with it.
#[derive(Clone)]
pub struct Store {
    /// Where state stores are kept.
    pub objects: Arc<dyn Objects>,
    /// Where the copies for plain engines are kept.
    pub mirror: Arc<dyn Mirror>,
    /// How much room earlier versions may take.
    pub budget: Budget,
    /// What tells that the store has gone back in time.
    pub serial_notes: Option<SerialNotes>,
    /// What the state stores that have been read have, for a search.
    pub catalogs: Catalogs,
    /// The clock, and the source of keys and names.
    pub environment: Arc<dyn Environment>,
}

/// One Stack's part of the store, and its head as last read.
#[derive(Clone)]
pub struct StateStore {
    pub(crate) store: Store,
    pub(crate) name: String,
    head: Head,
}

impl Store {
    /// The Stack's state store, if it has one.
    pub async fn find(
        &self,
        stack: &StackKey,
        workspace: &str,
    ) -> Result<Option<StateStore>, Error> {
        self.state_store(state_store_name(stack, workspace)).await
    }

    pub(crate) async fn state_store(&self, name: String) -> Result<Option<StateStore>, Error> {
        let head = self.read_head(&name).await?;
        Ok(head.map(|(head, _)| StateStore { store: self.clone(), name, head }))
    }

    /// The Stack's state store, made if need be.
    pub async fn open(&self, stack: &StackKey, workspace: &str) -> Result<StateStore, Error> {
        if let Some(state_store) = self.find(stack, workspace).await? {
            return Ok(state_store);
        }
        // Helm keeps its own records, as a module's own backend does.
        let backend = stack.kind().record_keeper().map(String::from);
        let suffix = match backend {
            None => self.mirror.choose_suffix(stack, workspace).await?,
            Some(_) => String::new(),
        };
        let head = Head {
            format: Head::FORMAT,
            created: self.environment.now(),
            owner: String::new(),
            stack: stack.clone(),
            workspace: workspace.into(),
            key: HashKey::new(self.environment.random()),
            suffix,
            backend,
            versions: Vec::new(),
            location: None,
            known: None,
            known_changes: 0,
            content: None,
            remote_modules: None,
            unsettled: None,
            repairs: Vec::new(),
            rescued: None,
            incident: None,
            journal: Vec::new(),
            applied: None,
            toolchain: None,
            applied_toolchain: None,
            reads: None,
            units: None,
            consents: Vec::new(),
            merges: Vec::new(),
            plan: None,
            previews: None,
            pull_lock: None,
            forecast: None,
            outputs: None,
            published: Vec::new(),
            secrets: None,
            secret_paths: None,
            knows_secret_paths: false,
            host_keys: HostKeys::default(),
            spent_operation: None,
            applying: None,
            catalog: None,
            rollback_points: Vec::new(),
            rollback: None,
            incomplete: crate::copying::recent_restore(&*self.objects, self.environment.now())
                .await?,
            moved: Vec::new(),
            giving: None,
            transferred: None,
            came_from: None,
            migration: None,
        };
        let name = state_store_name(stack, workspace);
        self.objects.put(&name, &to_json(&head)?, None).await?;
        Ok(StateStore { store: self.clone(), name, head })
    }

    async fn read_head(&self, name: &str) -> Result<Option<(Head, String)>, Error> {
        let Some(stored) = self.objects.get(name).await? else {
            self.catalogs.forget(name);
            return Ok(None);
        };
        let head = parse_head(name, &stored.bytes)?;
        self.catalogs.note(name, &head);
        Ok(Some((head, stored.version)))
    }
}

pub(crate) fn parse_head(name: &str, bytes: &[u8]) -> Result<Head, Error> {
    let head = serde_json::from_slice(bytes).ok().filter(|head: &Head| head.format == Head::FORMAT);
    head.ok_or_else(|| Error::Damaged(name.into()))
}

/// Whether the key is that of a state store's head.
pub(crate) fn is_head(key: &str) -> bool {
    key.starts_with("stack-") && key.rsplit('-').next().is_some_and(|end| end.len() == 16)
}

/// The keys of a blob of the state store with this name.
pub(crate) fn chunks(name: &str, blob: &Blob) -> Vec<String> {
    (0..blob.chunks).map(|index| format!("{name}-{}-{index}", blob.name)).collect()
}

fn state_store_name(stack: &StackKey, workspace: &str) -> String {
    let hash = names::short_hash(&[&stack.namespace, &stack.name, workspace], 16);
    format!("stack-{}-{hash}", names::stem(&stack.name, 40))
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(serde_json::to_vec(value).map_err(io::Error::from)?)
}

impl StateStore {
    /// The head as last read or written.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Where the mirror's copy stands.
    pub(crate) fn place(&self) -> CopyLocation {
        let Head { stack, workspace, suffix, .. } = &self.head;
        CopyLocation { stack: stack.clone(), workspace: workspace.clone(), suffix: suffix.clone() }
    }

    /// Changes the live head by compare-and-swap, and removes the blobs that it drops.
    pub(crate) async fn update(
        &mut self,
        change: impl Fn(&mut Head) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // The head may be read from a cache, because the compare-and-swap fails if it is stale. But if the
        // change needs no write, nothing would reveal a stale head, so it is then read again.
        let mut is_guess = !cached_reads::are_allowed();
        loop {
            let is_cached = is_guess || cached_reads::are_allowed();
            let live = cached_reads::allow_if(is_cached, self.store.read_head(&self.name)).await?;
            let is_written = |(before, _): &(Head, String)| {
                let mut head = before.clone();
                change(&mut head).is_ok() && head != *before
            };
            if std::mem::take(&mut is_guess) && !live.as_ref().is_some_and(is_written) {
                continue;
            }
            let (before, version) = live.ok_or_else(|| Error::Damaged(self.name.clone()))?;
            let mut head = before.clone();
            change(&mut head)?;
            head.known_changes += u64::from(head.known != before.known);
            if head != before {
                match self.store.objects.put(&self.name, &to_json(&head)?, Some(&version)).await {
                    Err(Error::Conflict) => continue,
                    written => written?,
                }
            }
            if head.known != before.known
                && let Some(serial_notes) = self.store.serial_notes.as_ref()
            {
                serial_notes.note(&self.name, &head);
            }
            self.store.catalogs.note(&self.name, &head);
            self.head = head;
            let kept = self.head.blobs();
            let dropped = before.blobs().into_iter().filter(|blob| !kept.contains(blob));
            futures::future::join_all(Vec::from_iter(dropped.map(|blob| self.discard(blob)))).await;
            return Ok(());
        }
    }

    /// Reads the head again.
    pub async fn refresh(&mut self) -> Result<(), Error> {
        let live = self.store.read_head(&self.name).await?;
        (self.head, _) = live.ok_or_else(|| Error::Damaged(self.name.clone()))?;
        Ok(())
    }

    /// Changes the head in a way that can't be refused.
    pub(crate) async fn set(&mut self, change: impl Fn(&mut Head)) -> Result<(), Error> {
        let mut changed = self.head.clone();
        change(&mut changed);
        if changed == self.head {
            return Ok(());
        }
        self.update(|head| {
            change(head);
            Ok(())
        })
        .await
    }

    /// Drops what only a living Stack needs. The state stays; a state store that never had any goes.
    pub async fn vacate(mut self) -> Result<(), Error> {
        self.set(|head| {
            (head.plan, head.previews, head.owner) = (None, None, String::new());
            head.forecast = None;
            (head.rollback, head.rollback_points, head.migration) = (None, Vec::new(), None);
        })
        .await?;
        // The inputs are kept only to destroy resources. Helm's records have all that a later Release needs.
        let is_encrypted = self.head.current().is_some_and(|version| version.encrypted);
        if self.head.summary().is_none() && !is_encrypted {
            self.set(|head| (head.applied, head.secrets) = (None, None)).await?;
        }
        let Head { versions, outputs, incident, applied, .. } = &self.head;
        if versions.is_empty() && outputs.is_none() && incident.is_none() && applied.is_none() {
            self.remove().await?;
        }
        Ok(())
    }

    /// The name in which to hold the lock from finding a state empty until [`Self::erase`] frees it.
    pub const ERASING: &str = "furrow-deletion";

    /// Removes the state for good, with its versions and its copy. A state in a module's own backend
    /// has no copy, and a Secret of that name may be the state itself.
    pub async fn erase(self, has_own_backend: bool) -> Result<(), Error> {
        if !has_own_backend && self.head.backend.is_none() {
            self.store.mirror.remove(&self.place()).await?;
            self.store.mirror.unlock(&self.place(), Self::ERASING).await?;
        }
        self.remove().await
    }

    async fn remove(&self) -> Result<(), Error> {
        self.store.serial_notes.iter().for_each(|serial_notes| serial_notes.forget(&self.name));
        self.drop_claims().await?;
        self.store.objects.delete(&self.name).await?;
        self.store.catalogs.forget(&self.name);
        for blob in self.head.blobs() {
            self.discard(blob).await;
        }
        Ok(())
    }

    pub(crate) fn chunks(&self, blob: &Blob) -> Vec<String> {
        chunks(&self.name, blob)
    }

    /// Stores bytes that the head is about to point at. Earlier versions give way if there is no room.
    pub async fn put(&self, bytes: &[u8]) -> Result<Blob, Error> {
        if bytes.len() as u64 > MAX_BLOB {
            let message = format!("it is over {} MiB, the limit", MAX_BLOB >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message).into());
        }
        let mut stored = self.put_chunks(bytes).await;
        // The oldest go first, and half of what is left each time, so that one write costs few of them.
        let mut room = u64::MAX;
        while room > 0 && stored.as_ref().is_err_and(Error::is_full) {
            let left = self.store.tidy(room).await?.earlier_bytes;
            stored = self.put_chunks(bytes).await;
            room = if left == 0 { 0 } else { (left / 2).max(1) };
        }
        stored
    }

    async fn put_chunks(&self, bytes: &[u8]) -> Result<Blob, Error> {
        let packed = compress(bytes);
        let name = format!("{:.12}", Digest::of(self.store.environment.random()).as_str());
        let blob = Blob {
            digest: Digest::of(bytes),
            name,
            chunks: packed.len().div_ceil(CHUNK),
            bytes: packed.len() as u64,
        };
        for (key, chunk) in self.chunks(&blob).iter().zip(packed.chunks(CHUNK)) {
            if let Err(error) = self.store.objects.put(key, chunk, None).await {
                self.discard(&blob).await;
                return Err(error);
            }
        }
        Ok(blob)
    }

    /// Like [`Self::put`], but stores nothing for `None`.
    pub async fn put_some(&self, bytes: Option<&[u8]>) -> Result<Option<Blob>, Error> {
        let Some(bytes) = bytes else { return Ok(None) };
        self.put(bytes).await.map(Some)
    }

    /// A blob's bytes, checked against its digest. A writer removes a blob just after the head stops
    /// pointing at it, so one that is gone from the live head too is an [`Error::Conflict`], and no damage.
    pub async fn get(&self, blob: &Blob) -> Result<Vec<u8>, Error> {
        let read = self.read_blob(blob).await;
        if matches!(read, Err(Error::Damaged(_)))
            && let Some((live, _)) = self.store.read_head(&self.name).await?
            && !live.blobs().contains(&blob)
        {
            return Err(Error::Conflict);
        }
        read
    }

    /// The value in one of the head's blobs, or in the one that has replaced it since the head was read.
    pub(crate) async fn latest<T: DeserializeOwned>(
        &self,
        which: impl Fn(&Head) -> Option<&Blob>,
    ) -> Result<Option<T>, Error> {
        let mut blob = which(&self.head).cloned();
        loop {
            match self.get_json(blob.as_ref()).await {
                Err(Error::Conflict) => {}
                value => return value,
            }
            blob =
                self.store.read_head(&self.name).await?.and_then(|(live, _)| which(&live).cloned());
        }
    }

    async fn read_blob(&self, blob: &Blob) -> Result<Vec<u8>, Error> {
        let mut packed = Vec::new();
        for key in self.chunks(blob) {
            // A chunk never changes.
            let chunk = cached_reads::allow_if(true, self.store.objects.get(&key)).await?;
            packed.extend(chunk.ok_or(Error::Damaged(key))?.bytes);
        }
        let bytes = decompress(&packed, MAX_BLOB).filter(|bytes| Digest::of(bytes) == blob.digest);
        bytes.ok_or_else(|| Error::Damaged(format!("{}-{}", self.name, blob.name)))
    }

    /// Removes a blob that the head does not point at.
    pub(crate) async fn discard(&self, blob: &Blob) {
        for key in self.chunks(blob) {
            // A chunk that is left behind costs room and nothing else.
            let _ = self.store.objects.delete(&key).await;
        }
    }

    /// The value that a blob has as JSON.
    pub async fn get_json<T: DeserializeOwned>(
        &self,
        blob: Option<&Blob>,
    ) -> Result<Option<T>, Error> {
        let Some(blob) = blob else { return Ok(None) };
        let value = serde_json::from_slice(&self.get(blob).await?);
        value.map(Some).map_err(|_| Error::Damaged(format!("{}-{}", self.name, blob.name)))
    }

    /// `known` if it has this value, and otherwise a new blob that does.
    pub async fn put_json(
        &self,
        value: &impl Serialize,
        known: Option<&Blob>,
    ) -> Result<Blob, Error> {
        let bytes = to_json(value)?;
        match known.filter(|known| known.digest == Digest::of(&bytes)) {
            Some(known) => Ok(known.clone()),
            None => self.put(&bytes).await,
        }
    }

    /// Pins the keys of hosts that are new in `seen`, and fails if a known host has another key.
    pub async fn pin(&mut self, seen: &HostKeys) -> Result<(), Problem> {
        let all = self.head.host_keys.with(seen)?;
        Ok(self.set(|head| head.host_keys = all.clone()).await?)
    }
}
