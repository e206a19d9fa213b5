//! Copying a store while it is in use: into a backup, out of one, or to another place.
//!
//! A *root* is an object that changes: a state store's head, a trail's head, or a claim. Its *parts* are
//! the objects that it names. Parts are written before their root, so a copy that is interrupted leaves
//! nothing half there.

mod relocation;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use furrow_core::reconcile::ownership::Incomplete;
use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};

pub use self::relocation::{check_relocation, relocate, remove_relocated};
use crate::audit::{TrailHead, is_trail};
use crate::claims::is_claim;
use crate::state_store::{chunks, is_head, parse_head, to_json};
use crate::{Error, Head, Objects, Stored, Trail};

/// How many calls a copy has under way at once.
pub const AT_ONCE: usize = 8;
/// The object that says until when a restore makes new Stacks wait.
const RESTORED: &str = "restored";
/// The time after a restore in which manifests that are newer than the backup are expected.
const CATCHING_UP: SignedDuration = SignedDuration::from_hours(24);

/// Roots by their keys.
pub type Roots = BTreeMap<String, Vec<u8>>;

fn is_root(key: &str) -> bool {
    is_head(key) || is_trail(key) || is_claim(key)
}

/// The keys of a root's parts.
pub fn parts(key: &str, root: &[u8]) -> Result<Vec<String>, Error> {
    if is_head(key) {
        return Ok(parse_head(key, root)?
            .blobs()
            .into_iter()
            .flat_map(|blob| chunks(key, blob))
            .collect());
    }
    if is_trail(key) { Ok(TrailHead::parse(key, root)?.parts(key)) } else { Ok(Vec::new()) }
}

/// The head in a root, if it is a state store's.
pub fn head(key: &str, root: &[u8]) -> Option<Head> {
    is_head(key).then(|| parse_head(key, root).ok()).flatten()
}

/// The objects with these keys, as far as they exist.
pub async fn get_all(
    objects: &dyn Objects,
    keys: Vec<String>,
) -> Result<BTreeMap<String, Stored>, Error> {
    let get =
        async |key: String| Ok::<_, Error>(objects.get(&key).await?.map(|stored| (key, stored)));
    let calls = Vec::from_iter(keys.into_iter().map(get));
    let found: Vec<_> =
        futures::stream::iter(calls).buffer_unordered(AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn read_roots(objects: &dyn Objects) -> Result<BTreeMap<String, Stored>, Error> {
    let mut roots =
        get_all(objects, objects.list().await?.into_keys().filter(|key| is_root(key)).collect())
            .await?;
    roots.retain(|_, root| root.bytes != relocation::MOVED);
    Ok(roots)
}

/// A copy of a store.
#[derive(Default)]
pub struct Snapshot {
    /// Its roots.
    pub roots: Roots,
    /// The keys of the objects that were damaged or missing in the store itself.
    pub damaged: Vec<String>,
}

/// Hands every part to `keep`, and returns the roots. Each state store is as it was at one moment,
/// and the two of a move as they were at the same stage of it.
pub async fn snapshot(
    objects: &dyn Objects,
    mut keep: impl FnMut(&str, &[u8]) -> std::io::Result<()>,
) -> Result<Snapshot, Error> {
    // A move has marked both heads before it writes either state.
    let stages = |roots: &BTreeMap<String, Stored>| {
        let stage = |head: Head| {
            (head.transferred, head.giving, head.applying.and_then(|applying| applying.transfer))
        };
        let all = roots
            .iter()
            .filter_map(|(key, root)| Some((key.clone(), stage(head(key, &root.bytes)?))));
        Vec::from_iter(all.filter(|(_, stage)| *stage != (None, None, None)))
    };
    let (mut kept, mut roots) = (BTreeSet::new(), read_roots(objects).await?);
    loop {
        let (mut copy, before) = (Snapshot::default(), stages(&roots));
        for (key, root) in roots {
            let mut root = Some(root.bytes);
            while let Some(bytes) = root.take() {
                let Ok(wanted) =
                    without_plans(&key, &bytes).and_then(|kept| Ok((parts(&key, &kept)?, kept)))
                else {
                    copy.damaged.push(key.clone());
                    break;
                };
                let (mut missing, stripped) = wanted;
                missing.retain(|part| !kept.contains(part));
                for (part, stored) in get_all(objects, missing.clone()).await? {
                    keep(&part, &stored.bytes)?;
                    kept.insert(part);
                }
                missing.retain(|part| !kept.contains(part));
                // A part is deleted just after its root stops naming it, so a missing part may mean that the
                // root has changed.
                if !missing.is_empty() {
                    root = objects.get(&key).await?.map(|live| live.bytes);
                    if root.take_if(|live| *live == bytes).is_none() {
                        continue;
                    }
                }
                copy.damaged.extend(missing);
                copy.roots.insert(key.clone(), stripped);
            }
        }
        roots = read_roots(objects).await?;
        if stages(&roots) == before {
            return Ok(copy);
        }
    }
}

/// Returns the root without its waiting plan and its pull request previews. Their ids depend on the Stack's
/// UID, which a restore changes.
fn without_plans(key: &str, root: &[u8]) -> Result<Vec<u8>, Error> {
    if !is_head(key) {
        return Ok(root.into());
    }
    to_json(&Head { plan: None, previews: None, ..parse_head(key, root)? })
}

/// What a store has under the key of a root that is to be copied into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// Nothing worth keeping.
    Vacant,
    /// The same state store or trail, as it was earlier or later.
    Same,
    /// Another, which has something in it.
    Other,
}

/// Compares a root with what another store has under its key.
pub fn standing(key: &str, root: &[u8], there: Option<&[u8]>) -> Standing {
    let Some(there) =
        there.filter(|there| parts(key, there).is_ok() && *there != relocation::MOVED)
    else {
        return Standing::Vacant;
    };
    let is_same = match (head(key, root), head(key, there)) {
        (Some(own), Some(theirs)) if own.key == theirs.key => true,
        (_, Some(theirs)) if is_unused(&theirs) => return Standing::Vacant,
        (_, Some(_)) => false,
        _ if is_trail(key) => {
            let origin = |bytes| TrailHead::parse(key, bytes).ok().map(|head| head.origin);
            origin(root) == origin(there)
        }
        _ => true,
    };
    if is_same { Standing::Same } else { Standing::Other }
}

/// Whether nothing would be lost with it.
fn is_unused(head: &Head) -> bool {
    head.versions.iter().all(|version| version.is_empty())
        && head.summary().is_none()
        && head.applied.is_none()
        && !head.is_busy()
}

/// Writes a root whose parts are there already. If it is a trail, and the store has another under that
/// key, the other's entries are recorded again after its own.
async fn put_root(
    objects: &Arc<dyn Objects>,
    key: &str,
    root: &[u8],
    there: Option<&Stored>,
    now: Timestamp,
) -> Result<(), Error> {
    let (trail, version) =
        (Trail::named(objects.clone(), key.into()), there.map(|there| there.version.as_str()));
    if !is_trail(key) || standing(key, root, there.map(|there| &there.bytes[..])) != Standing::Other
    {
        return objects.put(key, root, version).await;
    }
    let theirs = trail.read(None, true, 0).await?;
    objects.put(key, root, version).await?;
    for entry in theirs.entries {
        let diff = entry.diff_digest.as_ref().and_then(|digest| theirs.diffs.get(digest)?.as_ref());
        trail.record(&[entry], diff, 0, now).await?;
    }
    Ok(())
}

/// A backup's roots, sorted by what the store has in their place.
pub struct Restore {
    /// Those to write.
    pub missing: Roots,
    /// The state stores that the store has already, and keeps as they are.
    pub present: Vec<Head>,
    /// Those under whose name the store has another that is in use.
    pub conflicts: Vec<Head>,
    there: BTreeMap<String, Stored>,
}

impl Restore {
    /// Compares the roots with the store, and changes nothing.
    pub async fn plan(objects: &dyn Objects, roots: Roots) -> Result<Self, Error> {
        let there = get_all(
            objects,
            objects.list().await?.into_keys().filter(|key| is_root(key)).collect(),
        )
        .await?;
        let (mut missing, mut present, mut conflicts) = (Roots::new(), Vec::new(), Vec::new());
        for (key, root) in roots {
            match (
                standing(&key, &root, there.get(&key).map(|there| &there.bytes[..])),
                head(&key, &root),
            ) {
                (Standing::Same, head) => present.extend(head),
                (Standing::Other, Some(head)) => conflicts.push(head),
                _ => drop(missing.insert(key, root)),
            }
        }
        Ok(Self { missing, present, conflicts, there })
    }

    /// Writes the missing roots. Their parts must be written already. Three kinds of state are marked as
    /// possibly lacking resources: those that are restored, those that are still empty, and those that are
    /// created within the next day.
    pub async fn finish(self, objects: &Arc<dyn Objects>, now: Timestamp) -> Result<(), Error> {
        let until = now + CATCHING_UP;
        objects.overwrite(RESTORED, &to_json(&until)?).await?;
        let unused = self
            .there
            .iter()
            .filter(|(key, root)| head(key, &root.bytes).is_some_and(|head| is_unused(&head)));
        let mut roots =
            Roots::from_iter(unused.map(|(key, root)| (key.clone(), root.bytes.clone())));
        roots.extend(self.missing);
        let put = async |(key, root): (String, Vec<u8>)| {
            let root = match head(&key, &root) {
                Some(head) => {
                    to_json(&Head { incomplete: Some(Incomplete::Restored(until)), ..head })?
                }
                None => root,
            };
            loop {
                // A Stack that is there already goes on working meanwhile.
                let there = objects.get(&key).await?;
                let live = there.as_ref().and_then(|there| head(&key, &there.bytes));
                if let Some(live) = live.filter(|live| !is_unused(live)) {
                    return Err(Error::State(format!(
                        "The Stack {} has begun to apply during the restore",
                        live.stack
                    )));
                }
                match put_root(objects, &key, &root, there.as_ref(), now).await {
                    Err(Error::Conflict) => {}
                    written => return written,
                }
            }
        };
        futures::stream::iter(Vec::from_iter(roots.into_iter().map(put)))
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await
    }
}

/// The mark for a state store that is made now, if a backup has just been restored.
pub(crate) async fn recent_restore(
    objects: &dyn Objects,
    now: Timestamp,
) -> Result<Option<Incomplete>, Error> {
    let until =
        objects.get(RESTORED).await?.and_then(|stored| serde_json::from_slice(&stored.bytes).ok());
    Ok(until.filter(|until| now < *until).map(Incomplete::Restored))
}
