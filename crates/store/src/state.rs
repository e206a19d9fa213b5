//! Storing versions of the state, and keeping the mirror's copy and the store in step.

use furrow_core::{Digest, State};
use jiff::Timestamp;

use crate::{Copy, Error, Head, Shelf, Version};

/// How many versions a shelf keeps.
const VERSIONS: usize = 5;

/// What to do about the mirror's copy.
#[derive(Debug, PartialEq)]
enum Verdict {
    Agrees,
    /// Someone wrote it with a plain engine.
    Adopt,
    /// It is missing, behind or damaged.
    Restore,
    Conflict,
}

fn judge(head: &Head, copy: &Copy) -> Verdict {
    let Some(current) = head.current() else {
        return match &copy.state {
            Some(_) => Verdict::Adopt,
            // Starting from nothing would make every resource again.
            None if copy.unreadable || copy.marker.is_some() => Verdict::Conflict,
            None => Verdict::Agrees,
        };
    };
    let Some(state) = &copy.state else {
        let marked = copy.marker.as_deref() == Some(current.blob.digest.as_str());
        return if marked && copy.intact { Verdict::Agrees } else { Verdict::Restore };
    };
    if state.digest == current.blob.digest {
        if copy.intact { Verdict::Agrees } else { Verdict::Restore }
    } else if head.versions.iter().flat_map(Version::digests).any(|known| *known == state.digest) {
        Verdict::Restore
    } else if state.lineage == current.lineage {
        if state.serial >= current.serial { Verdict::Adopt } else { Verdict::Restore }
    } else if state.is_empty() {
        // A plain `init` writes a new, empty state where it finds none.
        Verdict::Restore
    } else if current.is_empty() {
        Verdict::Adopt
    } else {
        Verdict::Conflict
    }
}

impl Shelf {
    /// The current state, if Furrow holds it and there is one.
    pub async fn state(&self) -> Result<Option<State>, Error> {
        let Some(version) = self.head().current() else { return Ok(None) };
        let state = State::parse(self.get(&version.blob).await?);
        state.map(Some).map_err(|_| Error::Damaged(format!("State {}", version.serial)))
    }

    /// The digest of the current state.
    pub fn state_digest(&self) -> Option<&Digest> {
        self.head().current().map(|version| &version.blob.digest)
    }

    /// Adopts a newer state from the mirror, or restores the mirror from the store.
    pub async fn reconcile(&mut self) -> Result<(), Error> {
        if self.head().backend.is_some() {
            return Ok(());
        }
        let (mirror, place) = (self.store.mirror.clone(), self.place());
        let copy = mirror.read(&place).await?;
        match (judge(self.head(), &copy), &copy.state) {
            (Verdict::Adopt, Some(state)) => self.push(state, None, |_| Ok(())).await,
            (Verdict::Restore, _) => match self.state().await? {
                Some(state) => mirror.write(&place, &state, &copy).await,
                None => Ok(()),
            },
            (Verdict::Conflict, Some(state)) => Err(Error::State(format!(
                "{} has another state (lineage {}) than the one that Furrow holds. \
                 Save a copy of it, then delete it to go on with Furrow's",
                mirror.name(&place),
                state.lineage
            ))),
            (Verdict::Conflict, None) => Err(Error::State(format!(
                "{} does not hold a state that Furrow can read. Mend it, or delete it to start from nothing",
                mirror.name(&place)
            ))),
            _ => Ok(()),
        }
    }

    /// Stores a state that a Run wrote, unless it is older than the current one or not its heir.
    /// Such a one is set aside in the head. Storing the current one again changes nothing.
    pub async fn commit(&mut self, state: &State, run: &str) -> Result<(), Error> {
        let descends = |current: Option<&Version>| match current {
            Some(current) if current.lineage != state.lineage || current.serial > state.serial => {
                Err(Error::State(format!(
                    "Run {run} wrote a state (serial {}, lineage {}) that does not follow the stored one \
                     (serial {}, lineage {})",
                    state.serial, state.lineage, current.serial, current.lineage
                )))
            }
            _ => Ok(()),
        };
        let pushed = self.push(state, Some(run), descends).await;
        if let Err(Error::State(_)) = pushed {
            let blob = self.put(state.bytes()).await?;
            self.set(|head| head.refused = Some(blob.clone())).await?;
        }
        pushed
    }

    async fn push(
        &mut self,
        state: &State,
        run: Option<&str>,
        admit: impl Fn(Option<&Version>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.state_digest() == Some(&state.digest) {
            return Ok(());
        }
        let seen = self.state_digest().cloned();
        let version = Version {
            blob: self.put(state.bytes()).await?,
            serial: state.serial,
            lineage: state.lineage.clone(),
            resources: state.resources,
            outputs: state.outputs.0.len(),
            at: Timestamp::now(),
            run: run.map(Into::into),
            replaces: Vec::new(),
        };
        let pushed = self.update(|head| {
            admit(head.current())?;
            if run.is_none() && head.current().map(|current| &current.blob.digest) != seen.as_ref()
            {
                return Err(Error::Conflict);
            }
            // Only a Run's last write is worth keeping.
            let earlier =
                head.versions.extract_if(.., |older| run.is_some() && older.run == version.run);
            let twins: Vec<Version> =
                earlier.filter(|older| older.serial == version.serial).collect();
            let replaces = twins.iter().flat_map(Version::digests).cloned().collect();
            head.versions.insert(0, Version { replaces, ..version.clone() });
            head.versions.truncate(VERSIONS);
            Ok(())
        });
        let pushed = pushed.await;
        // After any other error the head may point at the blob all the same.
        if matches!(pushed, Err(Error::State(_) | Error::Conflict)) {
            self.discard(&version.blob).await;
        }
        pushed
    }

    /// Takes the state's lock in a Run's name. A module's own backend has a lock of its own.
    pub async fn lock(&self, run: &str) -> Result<(), Error> {
        match self.head().backend {
            None => self.store.mirror.lock(&self.place(), run).await,
            Some(_) => Ok(()),
        }
    }

    /// Frees the state's lock, if that Run has it.
    pub async fn unlock(&self, run: &str) -> Result<(), Error> {
        self.store.mirror.unlock(&self.place(), run).await
    }

    /// The name under which people find the mirror's copy.
    pub fn mirror_name(&self) -> String {
        self.store.mirror.name(&self.place())
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;
    use std::sync::Arc;

    use furrow_api::StackKey;
    use furrow_core::Secrets;
    use serde_json::json;

    use super::*;
    use crate::{FileMirror, FolderObjects, Store};

    fn state(lineage: &str, serial: i64, output: Option<&str>) -> State {
        let outputs = output.map_or(json!({}), |value| json!({"o": {"value": value}}));
        let file = json!({"version": 4, "lineage": lineage, "serial": serial, "outputs": outputs});
        State::parse(file.to_string().into_bytes()).unwrap()
    }

    async fn shelf(folder: &tempfile::TempDir) -> (Shelf, PathBuf) {
        let store = Store {
            objects: Arc::new(FolderObjects::new(folder.path().join("store"))),
            mirror: Arc::new(FileMirror::new(folder.path().into())),
        };
        let stack = StackKey { namespace: "n".into(), name: "s".into() };
        let shelf = store.open(&stack, "default").await.unwrap();
        let copy = shelf.mirror_name().into();
        (shelf, copy)
    }

    #[tokio::test]
    async fn a_newer_copy_is_adopted_and_any_other_is_restored_or_held() {
        let ours = state("a", 5, Some("ours"));
        for (copy, expected) in [
            (state("a", 6, Some("newer")), Some(state("a", 6, Some("newer")))),
            (state("a", 6, None), Some(state("a", 6, None))),
            (state("a", 4, Some("older")), Some(ours.clone())),
            (state("b", 1, None), Some(ours.clone())),
            (state("b", 9, Some("another")), None),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let (mut shelf, path) = shelf(&folder).await;
            shelf.commit(&ours, "r").await.unwrap();
            std::fs::write(&path, copy.bytes()).unwrap();
            assert_eq!(shelf.reconcile().await.is_ok(), expected.is_some(), "{copy:?}");
            assert_eq!(shelf.state_digest(), Some(&expected.as_ref().unwrap_or(&ours).digest));
            assert_eq!(std::fs::read(&path).unwrap(), **expected.unwrap_or(copy).bytes());
        }
    }

    #[tokio::test]
    async fn a_runs_own_earlier_write_with_the_same_serial_is_not_taken_for_a_persons() {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, path) = shelf(&folder).await;
        let last = state("a", 4, Some("last"));
        for written in [&state("a", 4, Some("partial")), &last] {
            shelf.commit(written, "r").await.unwrap();
            shelf.reconcile().await.unwrap();
        }
        assert_eq!(shelf.state_digest(), Some(&last.digest));
        assert_eq!(std::fs::read(path).unwrap(), **last.bytes());
    }

    #[tokio::test]
    async fn an_unreadable_copy_is_never_taken_for_no_state() {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, path) = shelf(&folder).await;
        std::fs::write(path, "{\"version\": 4, \"seri").unwrap();
        assert!(matches!(shelf.reconcile().await, Err(Error::State(_))));
    }

    #[tokio::test]
    async fn a_stale_writer_cannot_store_an_older_state_or_another_lineage() {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, _) = shelf(&folder).await;
        let mut stale = shelf.clone();
        shelf.commit(&state("a", 5, None), "r1").await.unwrap();
        assert!(matches!(stale.commit(&state("a", 4, None), "r2").await, Err(Error::State(_))));
        assert!(matches!(stale.commit(&state("b", 6, None), "r2").await, Err(Error::State(_))));
        assert_eq!(stale.head().refused.as_ref().unwrap().digest, state("b", 6, None).digest);
    }

    #[tokio::test]
    async fn large_states_come_back_whole_old_ones_go_and_damage_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, _) = shelf(&folder).await;
        for serial in 0..8 {
            shelf.commit(&state("a", serial, None), &format!("r{serial}")).await.unwrap();
        }
        let noise: String =
            (0..40_000).map(|n: u32| Digest::of(n.to_be_bytes()).to_string()).collect();
        let large = state("a", 9, Some(&noise));
        shelf.commit(&large, "r9").await.unwrap();
        assert_eq!(shelf.state().await.unwrap().unwrap().digest, large.digest);

        let files = std::fs::read_dir(folder.path().join("store")).unwrap();
        let files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 1 + (VERSIONS - 1) + 2);
        let chunk = files.iter().find(|path| path.to_str().unwrap().ends_with("-1")).unwrap();
        std::fs::write(chunk, "damaged").unwrap();
        assert!(matches!(shelf.state().await, Err(Error::Damaged(_))));
    }

    #[tokio::test]
    async fn previous_secrets_are_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, _) = shelf(&folder).await;
        shelf.remember(Some(&Secrets::from_iter(["old".to_owned()]))).await.unwrap();
        let all = shelf.remember(Some(&Secrets::from_iter(["new".to_owned()]))).await.unwrap();
        assert_eq!(all.expose().collect::<Vec<_>>(), ["new", "old"]);
    }
}
