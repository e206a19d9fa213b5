//! What a state store knows of the apply that is under way, its lock, and what it leaves unsettled.

use furrow_api::{Run, SubjectKind, names};
use furrow_core::recovery::doubt::Effect;
use furrow_core::{Holder, Incident, Rescue};
use kube::ResourceExt;

use crate::{Applying, Error, StateStore};

impl StateStore {
    /// Notes that the claimed Run is about to start, so that it is followed to its end even if the
    /// Run, the Stack or the cluster is gone by then.
    pub async fn begin(&mut self, run: &Run) -> Result<(), Error> {
        let mut kept = Run::new(&run.name_any(), run.spec.clone());
        kept.status.clone_from(&run.status);
        kept.spec.plan.changes.clear();
        self.update(|head| {
            let plan = head.plan.as_ref().filter(|saved| saved.id == run.spec.plan.id);
            let creations = plan.and_then(|saved| saved.creations.clone());
            let applying = head.applying.get_or_insert(Applying {
                run: kept.clone(),
                creations,
                vault: None,
                outcome: None,
            });
            if applying.run.name_any() == kept.name_any() { Ok(()) } else { Err(Error::Conflict) }
        })
        .await
    }

    /// What an earlier apply has left to settle.
    pub async fn incident(&self) -> Result<Option<Incident>, Error> {
        match self.latest(|head| head.incident.as_ref()).await {
            // A person must then vouch for whatever it had.
            Err(Error::Damaged(_)) => {
                let rescue = self.head().rescued.as_ref().map(|_| Rescue::Offered);
                Ok(Some(Incident {
                    run: "unknown".into(),
                    unproven: true,
                    unlisted: true,
                    rescue,
                    ..Incident::default()
                }))
            }
            incident => incident,
        }
    }

    /// The addresses of the resources that may exist although the state lacks them: those that an apply
    /// is making, and those that one has left in doubt.
    pub async fn unrecorded(&self) -> Result<Vec<String>, Error> {
        let effects = self.latest(|head| head.applying.as_ref()?.creations.as_ref()).await?;
        let (making, _) = Effect::split(effects.unwrap_or_default());
        let doubts = self.incident().await?.into_iter().flat_map(|incident| incident.doubts);
        let creations = making.into_iter().chain(doubts.map(|doubt| doubt.creation));
        Ok(creations.map(|creation| creation.address).collect())
    }

    /// Stores the incident, or drops it if it is settled, unless the stored one has changed since
    /// the head was read.
    pub async fn set_incident(&mut self, incident: &Incident) -> Result<(), Error> {
        let seen = self.head().incident.clone();
        let blob = match incident.is_settled() {
            true => None,
            false => Some(self.put_json(incident, seen.as_ref()).await?),
        };
        self.update(|head| {
            if head.incident != seen {
                return Err(Error::Conflict);
            }
            head.incident.clone_from(&blob);
            head.rescued.take_if(|_| incident.rescue.is_none());
            Ok(())
        })
        .await
    }

    /// Whether an engine of Furrow's may be at work on the state, other than for `holder`.
    async fn is_busy_but_for(&self, holder: Option<&str>) -> Result<bool, Error> {
        let applying = self.head().applying.as_ref();
        Ok(applying.is_some_and(|applying| applying.run.metadata.name.as_deref() != holder)
            || self.incident().await?.is_some_and(|incident| incident.unproven))
    }

    /// Takes the state's lock in this name. A module's own backend has a lock of its own.
    pub async fn lock(&mut self, holder: &str) -> Result<(), Error> {
        if self.head().backend.is_some() {
            return Ok(());
        }
        self.free_stale_lock(Some(holder)).await?;
        self.store.mirror.lock(&self.place(), holder).await
    }

    /// Frees a lock that Furrow took for something that never started an engine, or whose engine has
    /// ended. One in the name `but` stays.
    pub async fn free_stale_lock(&mut self, but: Option<&str>) -> Result<(), Error> {
        if self.head().backend.is_some() {
            return Ok(());
        }
        let is_stale =
            |found: &Holder| found.who == names::MANAGER && Some(found.id.as_str()) != but;
        if let Some(found) = self.holder().await?.filter(is_stale) {
            self.refresh().await?;
            if !self.is_busy_but_for(but).await? {
                self.store.mirror.unlock(&self.place(), &found.id).await?;
            }
        }
        Ok(())
    }

    /// Frees the state's lock if it has this name, unless an engine may still be at work.
    pub async fn unlock(&self, holder: &str) -> Result<(), Error> {
        match self.incident().await? {
            Some(incident) if incident.unproven => Ok(()),
            _ if self.head().stack.kind() == SubjectKind::Release => Ok(()),
            _ => self.store.mirror.unlock(&self.place(), holder).await,
        }
    }

    /// Who has the lock of the state that Furrow holds.
    pub async fn holder(&self) -> Result<Option<Holder>, Error> {
        self.store.mirror.holder(&self.place()).await
    }
}
