//! Moving the store to another place.
//!
//! Each root is copied, and then replaced by a marker in a guarded write. So a controller of another
//! shard that still uses the old store either gets its write copied, or has it refused.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::{
    AT_ONCE, RESTORED, Standing, get_all, head, is_root, is_unused, parts, put_root, read_roots,
    standing,
};
use crate::{Error, Objects, Stored};

/// What stands in the place of a root that has been moved. Nothing reads it as a head.
pub(super) const MOVED: &[u8] = b"moved";

/// Fails if the two stores have different states in use under one name.
pub async fn check_relocation(from: &dyn Objects, to: &dyn Objects) -> Result<(), Error> {
    let roots = read_roots(from).await?;
    for (key, there) in get_all(to, roots.keys().cloned().collect()).await? {
        let own = &roots[&key].bytes;
        if let Some(head) = head(&key, own).filter(|head| !is_unused(head))
            && standing(&key, own, Some(&there.bytes)) == Standing::Other
        {
            return Err(Error::State(format!(
                "both stores have a state for {}, and they are not the same",
                head.stack
            )));
        }
    }
    Ok(())
}

/// Moves all that `from` has into `to`, and returns how many roots that was. It can be run again after a crash.
pub async fn relocate(
    from: &dyn Objects,
    to: &Arc<dyn Objects>,
    now: Timestamp,
) -> Result<usize, Error> {
    let roots = read_roots(from).await?;
    let others =
        from.list().await?.into_keys().filter(|key| key == RESTORED || key.starts_with("notice-"));
    for (key, stored) in get_all(from, others.collect()).await? {
        to.overwrite(&key, &stored.bytes).await?;
        from.delete(&key).await?;
    }
    let count = roots.len();
    let moves = Vec::from_iter(
        roots.into_iter().map(|(key, root)| relocate_root(from, to, key, root, now)),
    );
    futures::stream::iter(moves).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    Ok(count)
}

async fn relocate_root(
    from: &dyn Objects,
    to: &Arc<dyn Objects>,
    key: String,
    mut root: Stored,
    now: Timestamp,
) -> Result<(), Error> {
    loop {
        // A root that is damaged is moved as it is, so that its Stack goes on saying so.
        let (there, own) = (to.get(&key).await?, parts(&key, &root.bytes).unwrap_or_default());
        let is_other = standing(&key, &root.bytes, there.as_ref().map(|there| &there.bytes[..]))
            == Standing::Other;
        if !(is_other && head(&key, &root.bytes).is_some_and(|head| is_unused(&head))) {
            for part in &own {
                if let Some(stored) = from.get(part).await? {
                    to.overwrite(part, &stored.bytes).await?;
                }
            }
            put_root(to, &key, &root.bytes, there.as_ref(), now).await?;
        }
        match from.put(&key, MOVED, Some(&root.version)).await {
            Err(Error::Conflict) => match from.get(&key).await? {
                Some(live) if live.bytes != MOVED => root = live,
                Some(_) => return Ok(()),
                None => return to.delete(&key).await,
            },
            marked => return marked,
        }
    }
}

/// Removes the parts of the roots that have been moved, and unless `keeps_markers`, their markers too.
pub async fn remove_relocated(from: &dyn Objects, keeps_markers: bool) -> Result<(), Error> {
    let keys = from.list().await?;
    let roots = get_all(from, keys.keys().filter(|key| is_root(key)).cloned().collect()).await?;
    for key in roots.iter().filter(|(_, root)| root.bytes == MOVED).map(|(key, _)| key) {
        let prefix = format!("{key}-");
        for (part, _) in
            keys.range(prefix.clone()..).take_while(|(part, _)| part.starts_with(&prefix))
        {
            if !is_root(part) {
                from.delete(part).await?;
            }
        }
        if !keeps_markers {
            from.delete(key).await?;
        }
    }
    Ok(())
}
