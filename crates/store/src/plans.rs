//! What a state store keeps of plans: the one that waits, and what earlier ones have shown.

use std::collections::BTreeSet;

use furrow_core::forecast::PlannedOutputs;
use furrow_core::reconcile::plan_result::PlanResult;
use furrow_core::reconcile::preview::Previews;
use furrow_core::reconcile::repairs;
use furrow_core::secrecy::SecretPaths;
use furrow_core::terraform::convergence::Marks;
use furrow_core::{Digest, Reads, Toolchain};
use jiff::Timestamp;

use crate::{Applied, Error, SavedPlan, StateStore};

/// The units that a Stack depends on.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Units {
    /// Their paths in the source.
    pub paths: BTreeSet<String>,
    /// The revision at which they were first found.
    pub revision: String,
}

impl StateStore {
    /// Makes this the plan that waits.
    pub async fn save_plan(&mut self, plan: SavedPlan) -> Result<(), Error> {
        self.set(|head| head.plan = Some(plan.clone())).await
    }

    /// Marks the waiting plan as expired, so that it is made again before it is applied.
    pub async fn expire_plan(&mut self) -> Result<(), Error> {
        self.set(|head| head.plan.iter_mut().for_each(|saved| saved.at = SavedPlan::EXPIRED)).await
    }

    /// Drops the saved plan, which no Run waits with any more.
    pub async fn drop_plan(&mut self) -> Result<(), Error> {
        self.set(|head| head.plan = None).await
    }

    /// Notes that this plan is about to be applied, with its versions and its repairs.
    pub async fn adopt_plan(&mut self, saved: &SavedPlan) -> Result<(), Error> {
        let now = self.store.environment.now();
        self.set(|head| {
            head.toolchain.clone_from(&saved.toolchain);
            head.applied_toolchain.clone_from(&saved.toolchain);
            repairs::count(&mut head.repairs, &saved.repairs, now);
        })
        .await
    }

    /// Takes in the versions and the secret paths of a plan that ran to its end.
    pub async fn note_plan(
        &mut self,
        plan: &PlanResult<'_>,
        toolchain: Option<&Toolchain>,
        secret_paths: Option<&SecretPaths>,
    ) -> Result<(), Error> {
        let secret_paths = match secret_paths {
            Some(paths) => Some(self.put_secret_paths(paths).await?),
            None => None,
        };
        self.set(|head| {
            if let Some(paths) = &secret_paths {
                paths.put_in(head);
            }
            if plan.finds_all_destroyed() {
                head.applied = None;
                head.secrets = None;
            }
            if plan.settles_versions() {
                let earlier = std::mem::replace(&mut head.toolchain, toolchain.cloned());
                head.applied_toolchain = if plan.is_clean() {
                    toolchain.cloned()
                } else {
                    head.applied_toolchain.take().or(earlier)
                };
            }
        })
        .await
    }

    /// Forgets old repairs, but for those of the fields that a plan has just found `differing`.
    pub async fn expire_repairs(
        &mut self,
        differing: &[String],
        now: Timestamp,
    ) -> Result<(), Error> {
        self.set(|head| repairs::expire(&mut head.repairs, differing, now)).await
    }

    /// Notes what plans read beyond the module's own files.
    pub async fn set_reads(&mut self, reads: &Reads) -> Result<(), Error> {
        self.set(|head| head.reads = Some(reads.clone())).await
    }

    /// Notes the units that the Stack depends on at this revision.
    pub async fn set_units(
        &mut self,
        paths: BTreeSet<String>,
        revision: &str,
    ) -> Result<(), Error> {
        let units = (!paths.is_empty()).then(|| Units { paths, revision: revision.into() });
        self.set(|head| head.units.clone_from(&units)).await
    }

    /// Notes the digest of the remote modules that the next plan should have too.
    pub async fn set_remote_modules(&mut self, digest: Option<String>) -> Result<(), Error> {
        self.set(|head| head.remote_modules.clone_from(&digest)).await
    }

    /// Keeps what a destroy will be planned from.
    pub async fn set_applied(&mut self, applied: Option<Applied>) -> Result<(), Error> {
        self.set(|head| head.applied.clone_from(&applied)).await
    }

    /// Notes that the operation of the sync with this token has been taken on.
    pub async fn spend_operation(&mut self, token: Option<&String>) -> Result<(), Error> {
        self.set(|head| head.spent_operation = token.map(Digest::of)).await
    }

    /// The marks of the changes that never settle. If they are damaged, one more apply finds them again.
    pub async fn unsettled(&self) -> Result<Marks, Error> {
        match self.latest(|head| head.unsettled.as_ref()).await {
            Err(Error::Damaged(_)) => Ok(Marks::new()),
            found => Ok(found?.unwrap_or_default()),
        }
    }

    /// Stores them.
    pub async fn set_unsettled(&mut self, marks: &Marks) -> Result<(), Error> {
        if self.head().unsettled.is_some() != marks.is_empty() && self.unsettled().await? == *marks
        {
            return Ok(());
        }
        let blob = match marks.is_empty() {
            true => None,
            false => Some(self.put_json(marks, None).await?),
        };
        self.set(|head| head.unsettled.clone_from(&blob)).await
    }

    /// The outputs that its forecast changes, or else those of the plan that waits.
    pub async fn planned_outputs(&self) -> Result<PlannedOutputs, Error> {
        let found = self
            .latest(|head| head.forecast.as_ref().or_else(|| head.plan.as_ref()?.outputs.as_ref()))
            .await;
        Ok(found?.unwrap_or_default())
    }

    /// Stores those of a forecast, or drops them.
    pub async fn set_forecast(&mut self, outputs: Option<&PlannedOutputs>) -> Result<(), Error> {
        let blob = match outputs {
            Some(outputs) => Some(self.put_json(outputs, self.head().forecast.as_ref()).await?),
            None => None,
        };
        self.set(|head| head.forecast.clone_from(&blob)).await
    }

    /// The plans for pull requests. Those that are damaged count as never made.
    pub async fn previews(&self) -> Result<Previews, Error> {
        match self.latest(|head| head.previews.as_ref()).await {
            Err(Error::Damaged(_)) => Ok(Previews::new()),
            found => Ok(found?.unwrap_or_default()),
        }
    }

    /// Stores them.
    pub async fn set_previews(&mut self, previews: &Previews) -> Result<(), Error> {
        let blob = match previews.is_empty() {
            true => None,
            false => Some(self.put_json(previews, None).await?),
        };
        self.set(|head| {
            head.previews.clone_from(&blob);
            crate::consents::note_merges(head, previews);
        })
        .await
    }
}
