//! The audit trail in the store.
//!
//! A Stack's trail is found by its namespace and name, and outlasts it. The trail's *head* has the newest
//! entries with their diffs, so that recording is one guarded write. Once it is large, these are sealed
//! into a *segment*: one object with the entries, which never changes, and one with the diffs, which
//! can be dropped or redacted. Every object is JSON in gzip.

mod retention;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use furrow_api::{StackKey, names};
use furrow_core::audit::{self, Entry, Link};
use furrow_core::diff::Stored;
use furrow_core::formats::gzip::{compress, decompress};
use furrow_core::query::Listing;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::retention::AuditBudget;
use crate::state_store::{CHUNK, MAX_BLOB, to_json};
use crate::{Error, Objects, Store};

const FORMAT: u32 = 1;
/// A head is sealed once it has so many entries, or so many bytes.
const SEAL_AT: (usize, usize) = (100, 32 * 1024);
/// How many ids are remembered, to know an entry that is recorded again.
const RECENT: usize = 200;

/// Diffs by their digests.
type Diffs = BTreeMap<String, Stored>;

/// One Stack's audit trail.
pub struct Trail {
    objects: Arc<dyn Objects>,
    name: String,
    budget: AuditBudget,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TrailHead {
    format: u32,
    pub stack: StackKey,
    /// The hash of its first entry ever, which tells it from another trail of the same name.
    pub origin: String,
    /// The names that the Stack had before.
    earlier_names: BTreeSet<String>,
    /// The last entry that has expired.
    start: Link,
    /// The last entry, and when it was recorded.
    end: Link,
    ended_at: Timestamp,
    segments: Vec<Segment>,
    entries: Vec<Entry>,
    diffs: Diffs,
    /// The digests of the diffs that must not be shown or stored again.
    redacted: BTreeSet<String>,
    recent: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Segment {
    /// Its last entry.
    end: Link,
    /// The time of its newest entry.
    until: Timestamp,
    entries_bytes: u64,
    /// Zero once its diffs have been dropped.
    diffs_bytes: u64,
}

impl Segment {
    fn entries_key(&self, trail: &str) -> String {
        format!("{trail}-{:.12}-entries", self.end.hash)
    }

    fn diffs_key(&self, trail: &str) -> String {
        format!("{trail}-{:.12}-diffs", self.end.hash)
    }
}

impl TrailHead {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        unpack(bytes)
            .filter(|head: &Self| head.format == FORMAT)
            .ok_or_else(|| Error::Damaged(name.into()))
    }

    /// The keys of its segments' objects.
    pub fn parts(&self, name: &str) -> Vec<String> {
        let with_diffs = self.segments.iter().filter(|segment| segment.diffs_bytes > 0);
        let entries = self.segments.iter().map(|segment| segment.entries_key(name));
        entries.chain(with_diffs.map(|segment| segment.diffs_key(name))).collect()
    }

    fn add(&mut self, entry: Entry, now: Timestamp) {
        let entry = entry.chained(self.end.number + 1, &self.end.hash);
        if self.origin.is_empty() {
            self.origin.clone_from(&entry.hash);
        }
        self.earlier_names.extend(entry.renamed_from.clone());
        self.recent.push(short_id(&entry));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        (self.end, self.ended_at) = (Link::from(&entry), now);
        self.entries.push(entry);
    }
}

fn short_id(entry: &Entry) -> String {
    names::short_hash(&[&entry.id], 12)
}

fn pack(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(compress(&to_json(value)?))
}

fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(&decompress(bytes, MAX_BLOB)?).ok()
}

fn prefix(namespace: &str) -> String {
    format!("audit-{}-", names::short_hash(&[namespace], 8))
}

/// Whether the key is that of a trail's head.
pub(crate) fn is_trail(key: &str) -> bool {
    key.starts_with("audit-") && key.rsplit('-').next().is_some_and(|end| end.len() == 16)
}

impl Store {
    /// The trail of the Stack with this key.
    pub fn trail(&self, stack: &StackKey) -> Trail {
        Trail { budget: self.budget.audit.clone(), ..Trail::of(self.objects.clone(), stack) }
    }

    /// The trails of one namespace, or of all.
    pub async fn trails(&self, namespace: Option<&str>) -> Result<Vec<Trail>, Error> {
        let (keys, start) = (self.objects.list().await?, namespace.map(prefix).unwrap_or_default());
        let names = keys.into_keys().filter(|key| key.starts_with(&start) && is_trail(key));
        Ok(names.map(|name| Trail::named(self.objects.clone(), name)).collect())
    }
}

impl Trail {
    /// The trail of the Stack with this key, among these objects.
    pub fn of(objects: Arc<dyn Objects>, stack: &StackKey) -> Self {
        let hash = names::short_hash(&[&stack.namespace, &stack.name], 16);
        Self::named(
            objects,
            format!("{}{}-{hash}", prefix(&stack.namespace), names::stem(&stack.name, 40)),
        )
    }

    pub(crate) fn named(objects: Arc<dyn Objects>, name: String) -> Self {
        Self { objects, name, budget: AuditBudget::default() }
    }

    /// Appends the entries that the trail lacks, with their diff. Returns the given entries as they are stored, as
    /// far as they are among the trail's newest. `known` is the number of an entry that the trail should have
    /// already. If the trail ends before it, numbering continues after `known`, so that the loss shows as a gap.
    pub async fn record(
        &self,
        entries: &[Entry],
        diff: Option<&Stored>,
        known: i64,
        now: Timestamp,
    ) -> Result<Vec<Entry>, Error> {
        let Some(first) = entries.first() else { return Ok(Vec::new()) };
        loop {
            let stored = self.objects.get(&self.name).await?;
            let mut head = match stored.as_ref().map(|stored| unpack::<TrailHead>(&stored.bytes)) {
                Some(Some(head)) if head.format == FORMAT => head,
                Some(Some(_)) => return Err(Error::Damaged(self.name.clone())),
                // What a damaged head had is lost, and shows as a gap.
                found => {
                    let end = Link { number: found.is_some().into(), hash: String::new() };
                    TrailHead {
                        format: FORMAT,
                        stack: first.stack.clone(),
                        end,
                        ..TrailHead::default()
                    }
                }
            };
            let new = Vec::from_iter(
                entries.iter().filter(|entry| !head.recent.contains(&short_id(entry))),
            );
            if !new.is_empty() {
                let size = stored.as_ref().map_or(0, |stored| stored.bytes.len());
                let mut growth = 0;
                if head.entries.len() >= SEAL_AT.0 || size >= SEAL_AT.1 {
                    match self.seal(&mut head).await {
                        // With no room for new objects, the head goes on growing.
                        Err(error) if error.is_full() => {}
                        sealed => growth = sealed?,
                    }
                }
                head.end.number = head.end.number.max(known);
                if let Some((digest, diff)) = new[0]
                    .diff_digest
                    .as_ref()
                    .zip(diff)
                    .filter(|(digest, _)| !head.redacted.contains(*digest))
                {
                    head.diffs.insert(digest.clone(), diff.clone());
                }
                new.into_iter().for_each(|entry| head.add(entry.clone(), now));
                let mut packed = pack(&head)?;
                if packed.len() > CHUNK {
                    head.diffs.clear();
                    packed = pack(&head)?;
                }
                match self
                    .objects
                    .put(&self.name, &packed, stored.as_ref().map(|stored| stored.version.as_str()))
                    .await
                {
                    Err(Error::Conflict) => continue,
                    written => written?,
                }
                self.budget.spend((growth + packed.len() as u64).saturating_sub(size as u64));
            }
            head.entries.retain(|kept| entries.iter().any(|entry| entry.id == kept.id));
            return Ok(head.entries);
        }
    }

    /// Moves the head's entries and diffs into a segment, and returns the size of that.
    async fn seal(&self, head: &mut TrailHead) -> Result<u64, Error> {
        let Some(until) = head.entries.iter().map(|entry| entry.time).max() else { return Ok(0) };
        let (entries, diffs) = (pack(&head.entries)?, pack(&head.diffs)?);
        let diffs_bytes = if head.diffs.is_empty() { 0 } else { diffs.len() as u64 };
        let segment = Segment {
            end: head.end.clone(),
            until,
            entries_bytes: entries.len() as u64,
            diffs_bytes,
        };
        self.objects.overwrite(&segment.entries_key(&self.name), &entries).await?;
        if diffs_bytes > 0 {
            self.objects.overwrite(&segment.diffs_key(&self.name), &diffs).await?;
        }
        let size = segment.entries_bytes + diffs_bytes;
        head.segments.push(segment);
        (head.entries, head.diffs) = Default::default();
        Ok(size)
    }

    async fn head(&self) -> Result<Option<(TrailHead, crate::Stored)>, Error> {
        let Some(stored) = self.objects.get(&self.name).await? else { return Ok(None) };
        Ok(Some((TrailHead::parse(&self.name, &stored.bytes)?, stored)))
    }

    /// Changes the head by compare-and-swap, removes the objects that it drops, and returns it.
    async fn update(&self, change: impl Fn(&mut TrailHead)) -> Result<TrailHead, Error> {
        loop {
            let Some((mut head, stored)) = self.head().await? else {
                return Ok(TrailHead::default());
            };
            let before = head.parts(&self.name);
            change(&mut head);
            match self.objects.put(&self.name, &pack(&head)?, Some(&stored.version)).await {
                Err(Error::Conflict) => continue,
                written => written?,
            }
            let kept = head.parts(&self.name);
            for key in before.iter().filter(|key| !kept.contains(key)) {
                self.objects.delete(key).await?;
            }
            return Ok(head);
        }
    }

    async fn part<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, Error> {
        Ok(self
            .objects
            .get(key)
            .await?
            .and_then(|stored| unpack(&stored.bytes))
            .unwrap_or_default())
    }

    /// Its Stack, and the names which that had before. `None` if there is no such trail.
    pub async fn names(&self) -> Result<Option<(StackKey, BTreeSet<String>)>, Error> {
        Ok(self.head().await?.map(|(head, _)| (head.stack, head.earlier_names)))
    }

    /// Its entries from the segment that has the time `since`, with their chain checked. `known` is as
    /// for [`Self::record`].
    pub async fn read(
        &self,
        since: Option<Timestamp>,
        with_diffs: bool,
        known: i64,
    ) -> Result<Listing, Error> {
        let TrailHead { start, mut end, segments, entries, diffs, redacted, .. } =
            self.head().await?.map(|(head, _)| head).unwrap_or_default();
        let skipped = segments
            .iter()
            .take_while(|segment| since.is_some_and(|since| segment.until < since))
            .count();
        let start = segments[..skipped].last().map_or(&start, |segment| &segment.end);
        let mut listing = Listing::default();
        for segment in &segments[skipped..] {
            listing
                .entries
                .extend(self.part::<Vec<Entry>>(&segment.entries_key(&self.name)).await?);
        }
        listing.entries.extend(entries);
        end.number = end.number.max(known);
        listing.gaps = audit::gaps(start, &listing.entries, &end);
        if with_diffs {
            let mut all = diffs;
            // The first entries may be about a plan whose diff is in the segment before theirs.
            for segment in segments[skipped.saturating_sub(1)..]
                .iter()
                .filter(|segment| segment.diffs_bytes > 0)
            {
                all.extend(self.part::<Diffs>(&segment.diffs_key(&self.name)).await?);
            }
            listing.diffs.extend(all.into_iter().map(|(digest, diff)| (digest, Some(diff))));
            listing.diffs.extend(redacted.into_iter().map(|digest| (digest, None)));
        }
        Ok(listing)
    }

    /// Removes the diff with this digest for good.
    pub async fn redact(&self, digest: &str) -> Result<(), Error> {
        let head = self
            .update(|head| {
                head.diffs.remove(digest);
                head.redacted.insert(digest.into());
            })
            .await?;
        for key in head.segments.iter().map(|segment| segment.diffs_key(&self.name)) {
            let mut diffs: Diffs = self.part(&key).await?;
            if diffs.contains_key(digest) {
                diffs.retain(|kept, _| !head.redacted.contains(kept));
                self.objects.overwrite(&key, &pack(&diffs)?).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
