//! What the two state stores of a move or a migration know of it.
//!
//! The receiver's head has the Run as its apply, with the plan and the [`Stage`]. The giver's head is
//! marked as [`Giving`], which keeps its own Runs from starting. Only the receiver's head says whether
//! the transfer is under way, so a mark that it does not bear out is stale.

use furrow_api::{KnownState, StateAddress};
use furrow_core::catalog::Resource;
use furrow_core::reconcile::migration::Migration;
use furrow_core::reconcile::ownership::Incomplete;
use furrow_core::terraform::transfer::{Giver, Pairs};
use furrow_core::{Digest, Problem, State};
use serde::{Deserialize, Serialize};

use crate::{ApplyOutcome, Blob, Error, Head, StateStore, VersionOrigin};

/// A transfer that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transferring {
    /// Its plan.
    pub plan: Blob,
    /// How far it has come.
    pub stage: Stage,
}

/// How far a transfer has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// No state has been written, so it can still be given up.
    Claimed,
    /// The receiver's state may have been written.
    Copying,
    /// The receiver's state has been written, and the givers' states may have been.
    Removing,
}

/// The Run that is taking resources out of a state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Giving {
    /// Its name.
    pub run: String,
    /// The name of its Stack.
    pub stack: String,
    /// Where that Stack's state store is.
    pub receiver: StateAddress,
}

impl Head {
    /// The transfer of this Run, unless that has ended.
    pub fn transfer(&self, run: &str) -> Option<&Transferring> {
        self.applying.as_ref().filter(|applying| applying.awaits(run))?.transfer.as_ref()
    }

    fn gives_to(&self, run: &str) -> bool {
        self.giving.as_ref().is_some_and(|giving| giving.run == run)
    }

    fn end_transfer(&mut self, problem: Option<Problem>) {
        if let Some(applying) = &mut self.applying {
            applying.outcome = Some(ApplyOutcome { problem, progress: None });
        }
    }
}

impl StateStore {
    /// Notes where its Stack had its resources before, or that they have been found here.
    pub async fn set_came_from(&mut self, address: Option<&StateAddress>) -> Result<(), Error> {
        self.set(|head| head.came_from = address.cloned()).await
    }

    /// Notes the migration that is offered, or that none is.
    pub async fn set_migration(&mut self, migration: Option<Migration>) -> Result<(), Error> {
        self.set(|head| head.migration.clone_from(&migration)).await
    }

    /// Makes these the ids of the moves that are complete.
    pub async fn set_moved(&mut self, ids: Vec<String>) -> Result<(), Error> {
        self.set(|head| head.moved.clone_from(&ids)).await
    }

    /// Marks the state as giving resources up, unless something else is at work on it.
    pub async fn begin_giving(&mut self, giving: &Giving) -> Result<(), Error> {
        self.update(|head| {
            if !head.gives_to(&giving.run) && (head.is_busy() || head.incident.is_some()) {
                return Err(Error::Locked(format!(
                    "The state {} has another Run under way, or one to recover from",
                    head.stack.name
                )));
            }
            head.giving = Some(giving.clone());
            Ok(())
        })
        .await
    }

    /// Frees the lock that this Run has taken, and then takes its mark off.
    pub async fn end_giving(&mut self, run: &str) -> Result<(), Error> {
        self.unlock(run).await?;
        self.set(|head| drop(head.giving.take_if(|giving| giving.run == run))).await
    }

    /// Takes the Run's transfer to this stage. It is a conflict if the transfer has ended.
    pub async fn advance(&mut self, run: &str, stage: Stage) -> Result<(), Error> {
        self.update(|head| {
            let applying = head.applying.as_mut().filter(|applying| applying.awaits(run));
            let transfer =
                applying.and_then(|applying| applying.transfer.as_mut()).ok_or(Error::Conflict)?;
            transfer.stage = transfer.stage.max(stage);
            Ok(())
        })
        .await
    }

    /// Ends the Run's transfer as failed, unless it may have written a state.
    pub async fn abandon_transfer(&mut self, run: &str, why: &Problem) -> Result<(), Error> {
        self.update(|head| {
            let is_open = head.applying.as_ref().is_some_and(|applying| applying.awaits(run));
            if is_open && head.transfer(run).is_none_or(|transfer| transfer.stage == Stage::Claimed)
            {
                head.end_transfer(Some(why.clone()));
            }
            Ok(())
        })
        .await
    }

    /// Stores the state that the Run's transfer has made of the current one. It is a conflict if that has
    /// changed since the head was read, or the transfer has ended.
    pub async fn store_transferred(&mut self, state: &State, run: &str) -> Result<(), Error> {
        let seen = self.state_digest().cloned();
        let admit = |head: &Head| {
            let is_same = head.current().map(|current| &current.blob.digest) == seen.as_ref();
            let is_its = head.transfer(run).is_some() || head.gives_to(run);
            if is_same && is_its { Ok(true) } else { Err(Error::Conflict) }
        };
        self.add(state, VersionOrigin::Run { name: run.into(), event: 0 }, admit).await?;
        self.sync_copy().await
    }

    /// Copies what the giver's store knows of the resources: which of their values are secret, and which Runs
    /// made them. This is done before the resources are written to this state.
    pub async fn inherit(&mut self, giver: &mut Self, pairs: &Pairs) -> Result<(), Error> {
        let mut secrets = self.remember(None).await?;
        secrets.extend(&giver.remember(None).await?);
        self.remember(Some(&secrets)).await?;
        let mut paths = self.secret_paths().await?;
        paths.inherit(&giver.secret_paths().await?, pairs);
        let paths = self.put_secret_paths(&paths).await?;
        self.set(|head| paths.put_in(head)).await?;

        let mut catalog = self.catalog().await?;
        let arrived = std::collections::BTreeSet::from_iter(pairs.values());
        catalog.resources.retain(|own| !arrived.contains(&own.address));
        let renamed =
            |one: Resource| Some(Resource { address: pairs.get(&one.address)?.clone(), ..one });
        catalog.resources.extend(giver.catalog().await?.resources.into_iter().filter_map(renamed));
        self.edit_catalog(&catalog).await
    }

    /// When a whole state is migrated, copies from its `earlier` head the list of objects that hold its
    /// outputs, and the versions of the engine and the providers.
    pub async fn succeed(&mut self, earlier: &Head) -> Result<(), Error> {
        self.set(|head| {
            let others = earlier
                .published
                .iter()
                .filter(|theirs| head.published.iter().all(|own| own.uid != theirs.uid));
            head.published.extend(Vec::from_iter(others.cloned()));
            head.toolchain = earlier.toolchain.clone().or(head.toolchain.take());
            head.applied_toolchain.clone_from(&earlier.applied_toolchain);
        })
        .await
    }

    /// Notes that the Run has taken the giver's resources out of the state, which is now as `known` says.
    pub async fn note_given(
        &mut self,
        run: &str,
        giver: &Giver,
        known: KnownState,
    ) -> Result<(), Error> {
        let mut catalog = self.catalog().await?;
        catalog.resources.retain(|one| !giver.pairs.contains_key(&one.address));
        self.edit_catalog(&catalog).await?;
        self.set(|head| {
            if head.gives_to(run) {
                (head.known, head.transferred) = (Some(known.clone()), Some(Digest::of(run)));
                head.incomplete =
                    head.incomplete.or((!giver.is_proved).then_some(Incomplete::GaveResources));
            }
        })
        .await
    }

    /// Ends the Run's transfer as complete. The state is now as `known` says.
    pub async fn complete_transfer(
        &mut self,
        run: &str,
        givers: &[Giver],
        known: KnownState,
    ) -> Result<(), Error> {
        self.set(|head| {
            if head.transfer(run).is_some() {
                head.moved.extend(givers.iter().flat_map(|giver| giver.moves.clone()));
                (head.known, head.transferred) = (Some(known.clone()), Some(Digest::of(run)));
                (head.came_from, head.migration) = (None, None);
                head.end_transfer(None);
            }
        })
        .await
    }
}
