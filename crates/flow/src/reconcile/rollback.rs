//! Putting a rollback in force, and releasing it, when a person asks.

use furrow_api::{Phase, Reason, RolledBack};
use furrow_core::Problem;
use furrow_core::reconcile::rollback::{self, Rollback};
use furrow_store::StateStore;

use super::Reconcile;

fn refused(why: String) -> Problem {
    Problem::new(Reason::InvalidInput, why)
}

impl Reconcile<'_> {
    /// Goes back to the Run with this number, or else to the last that applied something else. Returns
    /// what it did, in words.
    pub(super) async fn roll_back(
        &self,
        to: Option<i64>,
        by: &str,
        state_store: &mut StateStore,
    ) -> Result<String, Problem> {
        if self.stack.is_deleting() || self.stack.spec.destroy() {
            return Err(refused("it is being destroyed".into()));
        }
        let (runs, earlier) = (
            self.runtime.parts.stack_api.history(&self.stack).await?,
            state_store.head().rollback.clone(),
        );
        let history = self.stack.command("history");
        let run = match to {
            Some(number) => runs
                .iter()
                .find(|run| run.spec.number == number)
                .ok_or_else(|| refused(format!("there is no Run {number}. See {history}")))?,
            None => rollback::default_target(&runs, earlier.as_ref().map(|earlier| &earlier.to))
                .ok_or_else(|| {
                    refused(format!("no earlier Run has applied anything else. See {history}"))
                })?,
        };
        let (number, plan) = (run.spec.number, &run.spec.plan);
        if run.phase() != Phase::Applied || plan.action != furrow_api::Action::Apply {
            return Err(refused(format!("Run {number} has not applied a revision. See {history}")));
        }
        let Some(plain_inputs) = plan
            .plain_inputs
            .clone()
            .filter(|digest| state_store.head().rollback_point(digest).is_some())
        else {
            return Err(refused(format!(
                "the files and the inputs of Run {number} are not kept. To plan its commit once with today's inputs: {} --revision COMMIT",
                self.stack.command("sync")
            )));
        };
        let to = RolledBack {
            run: number,
            revision: plan.revision.clone(),
            plain_inputs,
            by: by.into(),
        };
        // Of several that were asked for in a row, only one that has begun is ever in force again.
        let earlier = earlier.and_then(|earlier| {
            if earlier.has_begun { Some(Box::new(earlier)) } else { earlier.earlier }
        });
        state_store
            .set_rollback(Some(Rollback {
                to,
                since: self.record.runs,
                over: None,
                has_begun: false,
                earlier,
            }))
            .await?;
        Ok(format!("asked for a rollback to Run {number} ({})", plan.revision))
    }

    /// Has the Stack follow its source again.
    pub(super) async fn release_rollback(
        &self,
        state_store: &mut StateStore,
    ) -> Result<String, Problem> {
        let in_force = state_store
            .head()
            .rollback
            .clone()
            .ok_or_else(|| refused("it is not rolled back".into()))?;
        state_store.set_rollback(None).await?;
        Ok(format!("released the rollback to Run {}", in_force.to.run))
    }
}
