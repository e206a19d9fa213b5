//! Reading what may hold a Stack back: the Stacks above it, those below it, its StackSet and its Policies.

use furrow_api::{Check, Finding, Phase, Reason};
use furrow_core::Problem;
use furrow_core::reconcile::dependencies::Upstream;
use furrow_core::reconcile::ordering::{self, Neighbourhood, Turn};
use furrow_core::reconcile::policy::ClosedWindow;
use furrow_store::StateStore;

use super::{RETRY, Reconcile, Resolution};
use crate::Error;

/// The most Stacks that one may depend on, directly or not.
const MOST: usize = 500;
impl Reconcile<'_> {
    /// Reads the Stacks above this one. It comes before their outputs are read: one that is caught
    /// up has then stored those that follow from its changes.
    pub(super) async fn upstream(&self) -> Result<Upstream, Problem> {
        let (own, mut upstream, mut unread) =
            (self.stack.key(), Upstream::new(), vec![self.stack.clone()]);
        while let Some(stack) = unread.pop() {
            for key in stack.dependencies() {
                if key == own || upstream.contains_key(&key) {
                    continue;
                }
                let found = match self.flow.parts.values.stack(&stack, &key).await {
                    // The Stack that is refused says so itself, and is not caught up.
                    Err(problem)
                        if problem.reason == Reason::ReferenceRefused
                            && (stack.key() != own || stack.is_deleting()) =>
                    {
                        continue;
                    }
                    found => found?,
                };
                unread.extend(found.clone());
                upstream.insert(key, found);
            }
            if upstream.len() > MOST {
                return Err(Problem::new(
                    Reason::InvalidSpec,
                    format!("The Stack depends on over {MOST} others, the limit"),
                ));
            }
        }
        Ok(upstream)
    }

    /// Has changes judged again whose rules are no longer the same, and says why the waiting Run may
    /// not be applied now. With no changes at hand, no Policy is read.
    pub(super) async fn check_policies(
        &mut self,
        state_store: &StateStore,
    ) -> Result<Option<ClosedWindow>, Error> {
        let is_judged =
            |check: &Check| matches!(check.finding, Finding::Offered | Finding::Reported);
        let has_changes =
            self.active().is_some() || self.record.check.as_ref().is_some_and(is_judged);
        if !has_changes || self.claimed().is_some() {
            return Ok(None);
        }
        let guards = match self.flow.parts.values.governance(&self.stack).await {
            Ok(guards) => guards,
            // This stops the apply, and not a rejection or a deletion.
            Err(error) => {
                let until = self.now.checked_add(RETRY).unwrap_or(self.now);
                return Ok(Some(ClosedWindow { problem: error.into(), until }));
            }
        };
        let rules = guards.rule_set(&self.stack).digest();
        self.record.check.take_if(|check| is_judged(check) && check.rules != rules);
        if self.active().is_some_and(|run| run.spec.plan.rules != rules) {
            self.close(Phase::Superseded, "The rules for it changed while it waited", state_store)
                .await?;
        }
        Ok(self.active().and_then(|run| guards.closed_window(run, self.now)))
    }

    /// Finds which other Stacks this one waits for, and notes in the record what they need to know.
    pub(super) async fn take_turn(
        &mut self,
        upstream: &Upstream,
        resolution: &mut Resolution,
    ) -> Result<(), Error> {
        let dependants = match self.stack.is_deleting() {
            true => self.flow.parts.stack_api.dependants(&self.stack).await?,
            false => Vec::new(),
        };
        let ahead_of = self.active().map(|run| run.ahead_of().to_vec()).unwrap_or_default();
        let around = Neighbourhood {
            stack: &self.stack,
            upstream,
            dependants: &dependants,
            ahead_of: &ahead_of,
            inputs: resolution
                .as_ref()
                .map(|resolved| (resolved.checkout.revision.as_str(), &resolved.plain)),
            is_applying: self.claimed().is_some(),
            has_incident: self.incident.is_some(),
            now: self.now,
        };
        let Turn { blocker, input_problem } = ordering::take_turn(&around, &mut self.record);
        self.blocker = blocker;
        if let Some(problem) = input_problem {
            *resolution = Err(problem);
        }
        Ok(())
    }
}
