//! Finding what holds a Stack back: the Stacks above it, those below it, its StackSet and its Policies.

use std::time::Duration;

use furrow_api::{Check, Dependency, Finding, Phase, Reason, Stack};
use furrow_core::Problem;
use furrow_core::reconcile::dependencies::{self, Upstream};
use furrow_core::reconcile::policy::ClosedWindow;
use furrow_core::reconcile::{account, promotion};
use furrow_store::StateStore;

use super::{RETRY, Reconcile, Resolution};
use crate::Error;

/// The most Stacks that one may depend on, directly or not.
const MOST: usize = 500;
/// How long a Stack waits for a dependency that is at work, before it is planned all the same.
const PATIENCE: Duration = Duration::from_secs(25);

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

    /// Sets the gates, and what the record tells other Stacks. A lagging dependency takes the place
    /// of the problem that its output is missing.
    pub(super) async fn set_gates(
        &mut self,
        upstream: &Upstream,
        resolution: &mut Resolution,
    ) -> Result<(), Error> {
        let ahead_of = self.active().map(|run| run.ahead_of().to_vec()).unwrap_or_default();
        let (is_applying, stack, record) =
            (self.claimed().is_some(), &self.stack, &mut self.record);
        // An apply that is only followed has no inputs, and keeps its place among those under way.
        let wanted =
            record.wants.take_if(|_| !is_applying).zip(record.wanted_at.take_if(|_| !is_applying));
        (record.caught_up, record.roll_call) = (None, promotion::roll_call(stack));
        record.awaits.clear();
        if stack.is_deleting() {
            record.provisional = false;
            let dependants: Vec<Stack> = self.flow.parts.stack_api.dependants(stack).await?;
            self.gates = Vec::from_iter(dependencies::deletion_gate(stack, upstream, &dependants));
            return Ok(());
        }
        let revision = resolution.as_ref().ok().map(|resolved| resolved.checkout.revision.as_str());
        let revision = revision.filter(|_| dependencies::follows_its_source(record));
        let mut lags = dependencies::lags(stack, revision, upstream);
        lags.retain(|lag| lag.is_applying || !ahead_of.contains(&lag.dependency));
        // A dependency that is at work is mostly done in a moment, and a plan made meanwhile would be wasted.
        let has_waited = stack.ready().is_some_and(|ready| {
            Reason::AwaitingDependency.is(&ready.reason)
                && ready.last_transition_time.0 + PATIENCE <= self.now
        });
        if has_waited || lags.iter().all(|lag| lag.has_stopped) {
            record.awaits = lags.iter().map(|lag| lag.dependency.clone()).collect();
        }
        self.gates = Vec::from_iter(lags.into_iter().next().map(|lag| lag.problem));
        if record.provisional && self.gates.is_empty() && resolution.is_ok() {
            record.check = None;
            record.failure.take_if(|failure| !failure.is_by_a_person());
        }
        let mut uses = stack.supports();
        match (dependencies::cycle(stack, upstream), &resolution, self.gates.first()) {
            (Some(cycle), ..) => *resolution = Err(cycle),
            (_, Err(problem), Some(gate)) if problem.reason == Reason::InputNotFound => {
                *resolution = Err(gate.clone())
            }
            (_, Ok(resolved), None) if account::is_drift(record, &resolved.plain) => {
                record.caught_up = self.incident.is_none().then(|| stack.generation());
                uses = stack.dependencies();
            }
            (_, Ok(resolved), None) => {
                let inputs = &resolved.plain.inputs;
                let since =
                    wanted.filter(|(before, _)| before == inputs).map_or(self.now, |(_, at)| at);
                (record.wants, record.wanted_at) = (Some(inputs.clone()), Some(since));
                self.gates.extend(promotion::gate(stack, inputs));
            }
            _ => return Ok(()),
        }
        record.uses = uses.iter().map(|to| Dependency::to(to, &stack.key().namespace)).collect();
        Ok(())
    }
}
