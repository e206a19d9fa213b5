//! Which Stack a state in a module's own backend belongs to.
//!
//! A Stack claims the backend's settings, and once there is a state, its lineage too. Settings can
//! be spelt in many ways, and a lineage is the same however the state is reached. A state that was
//! copied to be split shares its lineage, so that claim holds only against the same content.

use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};

use furrow_api::StackKey;
use furrow_core::Digest;
use furrow_core::reconcile::ownership::UnmanagedState;

use crate::state_store::to_json;
use crate::{Error, Head, StateStore, Store};

/// What came of claiming a state.
pub enum Claim {
    /// It is this Stack's.
    Granted,
    /// The state is now this Stack's. Until now it was listed as this unmanaged state, which had no Stack.
    TakenOver(UnmanagedState),
    /// It is that Stack's.
    Refused(StackKey),
}

/// Whether the key is that of a claim.
pub(crate) fn is_claim(key: &str) -> bool {
    key.starts_with("backend-") || key.starts_with("lineage-")
}

fn location_key(location: &str) -> String {
    format!("backend-{location:.40}")
}

fn lineage_key(lineage: &str) -> String {
    format!("lineage-{:.40}", Digest::of(lineage).as_str())
}

impl Store {
    /// Removes each claim whose state store is gone, or has its state elsewhere by now. If one is taken
    /// over at that very moment, the next plan of its new Stack makes it again.
    pub(crate) async fn sweep_claims(
        &self,
        keys: &BTreeMap<String, Timestamp>,
        in_use: &BTreeSet<String>,
    ) -> Result<(), Error> {
        for key in keys.keys().filter(|key| is_claim(key) && !in_use.contains(*key)) {
            let holder = self.objects.get(key).await?.and_then(|stored| {
                serde_json::from_slice::<(StackKey, String)>(&stored.bytes).ok()
            });
            let Some((stack, workspace)) = holder else { continue };
            match self.find(&stack, &workspace).await {
                Ok(found)
                    if found.as_ref().is_none_or(|found| !found.head().claims().contains(key)) =>
                {
                    self.objects.delete(key).await?
                }
                Ok(_) | Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Head {
    /// The keys of the claims that it may have.
    pub(crate) fn claims(&self) -> Vec<String> {
        let Some(location) = &self.location else { return Vec::new() };
        self.known
            .iter()
            .map(|known| lineage_key(&known.lineage))
            .chain([location_key(location)])
            .collect()
    }
}

impl StateStore {
    /// Removes the claims that it has, before it is removed itself.
    pub(crate) async fn drop_claims(&self) -> Result<(), Error> {
        let own = to_json(&(&self.head().stack, &self.head().workspace))?;
        for key in self.head().claims() {
            if self.store.objects.get(&key).await?.is_some_and(|stored| stored.bytes == own) {
                self.store.objects.delete(&key).await?;
            }
        }
        Ok(())
    }

    /// Claims the state at `location`, with its lineage and the digest of its content if it has been
    /// written. A claim lapses once its Stack is gone, or has claimed another state.
    pub async fn claim<F>(
        &mut self,
        location: &str,
        written: Option<(&str, &Digest)>,
        exists: impl Fn(StackKey) -> F,
    ) -> Result<Claim, Error>
    where
        F: Future<Output = Result<bool, Error>>,
    {
        let content = written.map(|(_, content)| content.clone());
        let is_same = |head: &Head| {
            head.location.as_deref() == Some(location)
                || (head.location.is_some() && content.is_some() && head.content == content)
        };
        let lineage = written.map(|(lineage, _)| lineage_key(lineage));
        let ours = (self.head().stack.clone(), self.head().workspace.clone());
        let (mut unclaimed, mut lapsed) = (Vec::new(), None);
        for key in [location_key(location)].into_iter().chain(lineage) {
            let stored = self.store.objects.get(&key).await?;
            let holder: Option<(StackKey, String)> =
                stored.as_ref().and_then(|stored| serde_json::from_slice(&stored.bytes).ok());
            if holder.as_ref() == Some(&ours) {
                continue;
            }
            unclaimed.push((key, stored.map(|stored| stored.version)));
            let Some((stack, workspace)) = holder else { continue };
            let theirs = self.store.find(&stack, &workspace).await?;
            let Some(theirs) = theirs.filter(|state_store| is_same(state_store.head())) else {
                continue;
            };
            let owner = StackKey { name: theirs.head().owner.clone(), ..stack };
            if !owner.name.is_empty() && exists(owner.clone()).await? {
                return Ok(Claim::Refused(owner));
            }
            lapsed = Some(theirs);
        }
        // The head comes first, so that a claim is never seen without it.
        self.set(|head| (head.location, head.content) = (Some(location.into()), content.clone()))
            .await?;
        let json = serde_json::to_vec(&ours).map_err(std::io::Error::from)?;
        for (key, version) in unclaimed {
            self.store.objects.put(&key, &json, version.as_deref()).await?;
        }
        let Some(mut theirs) = lapsed else { return Ok(Claim::Granted) };
        let listed = theirs.head().summary();
        theirs.accept_any_state().await?;
        Ok(listed.map_or(Claim::Granted, Claim::TakenOver))
    }
}
