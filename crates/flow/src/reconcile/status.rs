//! Writing what a reconcile has found into the Stack's status.

use furrow_api::{EngineStatus, Phase, Reason, StackStatus, StateStatus};
use furrow_core::reconcile::{account, notice};
use furrow_core::{Health, Outputs, Problem, Readiness, Toolchain};
use furrow_store::StateStore;
use kube::ResourceExt;

use super::{Reconcile, Resolution};
use crate::Error;
use crate::outputs::{self, Current};

impl Reconcile<'_> {
    pub(super) fn status(&mut self) -> &mut StackStatus {
        self.stack.status.get_or_insert_default()
    }

    pub(super) fn handled_sync(&mut self) {
        if let Some(token) = self.stack.sync_request().map(String::from) {
            self.status().last_handled_sync = Some(token);
        }
    }

    pub(super) fn handled_cancel(&mut self) {
        if let Some(token) = self.stack.cancel_request().map(String::from) {
            self.status().last_handled_cancel = Some(token);
        }
    }

    /// Fills in all but the conditions, and brings the objects with outputs up to date.
    pub(super) async fn describe(
        &mut self,
        resolution: &Resolution,
        state_store: &mut StateStore,
        approved: bool,
    ) -> Result<(), Problem> {
        let waiting = self.active().filter(|run| run.phase() == Phase::Waiting && !approved);
        let pending_plan = waiting.map(|run| run.spec.plan.id.clone());
        let last_run = self.runs.last().map(ResourceExt::name_any);
        let revision =
            self.memory.cache.checkout.as_ref().map(|checkout| checkout.revision.clone());
        let partial = self.record.unfinished || self.claimed().is_some();
        let trouble = self.runtime.troubles.lock().await.get(&self.stack.key()).cloned();
        let has_state = self.stack.subject_kind().has_state();
        let head = state_store.head();
        let held = head.backend.is_none();
        let state = StateStatus {
            backend: head.backend.clone(),
            secret: held.then(|| state_store.mirror_name()),
            secret_suffix: held.then(|| head.suffix.clone()),
            serial: head.current().map(|version| version.serial),
            rescued: head.rescued.is_some(),
        };
        head.toolchain.iter().for_each(|toolchain| self.show_versions(toolchain));
        let status = self.stack.status.get_or_insert_default();
        (status.pending_plan, status.last_run, status.state) =
            (pending_plan, last_run, has_state.then_some(state));
        status.host_keys = head.host_keys.fingerprints();
        status.revision = revision.or(status.revision.take());
        status.warnings =
            resolution.as_ref().map(|resolved| resolved.warnings.clone()).unwrap_or_default();
        status.warnings.extend(self.record.check.iter().flat_map(|check| check.warnings.clone()));
        status.warnings.extend(trouble);
        let failure = head
            .migration
            .as_ref()
            .and_then(|migration| migration.declined.as_ref()?.failure.as_ref());
        status
            .warnings
            .extend(failure.map(|why| format!("No migration of the state is offered: {why}")));
        if !self.runtime.parts.webhooks
            && self
                .stack
                .spec
                .source()
                .git
                .as_ref()
                .is_some_and(|git| git.webhook_secret_ref.is_some())
        {
            status.warnings.push("This controller takes no webhooks, so the source is only polled. Set webhooks.enabled in its chart, or --webhook-address".into());
        }

        let stored = state_store.outputs().await?;
        status.in_doubt = match &self.incident {
            Some(incident) => incident.listed(&state_store.masker().await?),
            None => Vec::new(),
        };
        (status.outputs, status.withheld_outputs) =
            stored.as_ref().map(Outputs::shown).unwrap_or_default();
        self.show_withheld(stored.as_ref());

        let current = stored.as_ref().map(|outputs| Current { outputs, partial });
        outputs::publish(
            &self.runtime.parts,
            &self.stack,
            &mut self.memory.cache.vault,
            state_store,
            current,
        )
        .await
    }

    /// Sets a condition while an output is withheld from a ConfigMap, and announces each new message of it.
    fn show_withheld(&mut self, stored: Option<&Outputs>) {
        let message =
            stored.and_then(|outputs| outputs::withheld_from_workloads(&self.stack, outputs));
        let message = message.map(|words| Problem::new(Reason::OutputsWithheld, words).message);
        let (generation, now) = (self.stack.metadata.generation, self.now);
        let conditions = &mut self.status().conditions;
        if Readiness::set_withheld(conditions, message.clone(), generation, now) {
            self.news.extend(message.map(|message| (Reason::OutputsWithheld, message)));
        }
    }

    /// Shows the versions in use, and announces each that is new.
    fn show_versions(&mut self, Toolchain { engine, providers, terragrunt }: &Toolchain) {
        self.status().terragrunt.clone_from(terragrunt);
        let status = self.stack.status.get_or_insert_default();
        let words = |engine: &EngineStatus| format!("{:?} {}", engine.name, engine.version);
        let before = status.engine.replace(engine.clone()).filter(|before| before != engine);
        let mut changes =
            Vec::from_iter(before.map(|before| ("The engine", words(&before), words(engine))));
        let versions =
            providers.0.iter().map(|(address, locked)| (address.clone(), locked.version.clone()));
        let mut before = std::mem::replace(&mut status.providers, versions.collect());
        for (address, version) in &status.providers {
            let before = before.remove(address).filter(|before| before != version);
            changes.extend(before.map(|before| (address.as_str(), before, version.clone())));
        }
        let news = |(what, before, now)| {
            (Reason::VersionChanged, format!("{what} is now {now}, and was {before}"))
        };
        self.news.extend(changes.into_iter().map(news));
    }

    /// Sets the conditions. `observedGeneration` moves to the current generation only if `observed`.
    pub(super) fn set_conditions(&mut self, readiness: &Readiness, observed: bool) {
        let (generation, now) = (self.stack.generation(), self.now);
        let readiness = readiness.clone().under(&self.stack, self.record.rollback.as_ref());
        let readiness = readiness.locked(self.record.locked_by.as_ref());
        account::reported(&mut self.record, readiness.cause.clone());
        let status = self.status();
        if observed {
            status.observed_generation = Some(generation);
        }
        status.conditions =
            readiness.conditions(&status.conditions, status.observed_generation, now);
    }

    /// Writes the status if it has changed, and then announces what is new in it.
    pub(super) async fn write_status(&mut self) -> Result<(), Error> {
        let status = self.stack.status.get_or_insert_default();
        let (health, run) = (Health::of(&status.conditions), status.last_run.as_ref());
        let topic = notice::advance(&mut self.record.notice, health, run);
        if let Some(topic) = topic {
            // This comes first, so that a crash between the two loses no notification.
            let id =
                notice::next_id(&mut self.record, &self.stack.uid().unwrap_or_default(), topic);
            self.runtime.parts.stack_api.notify(&self.stack, topic, &id, None).await;
        }
        if self.record.caught_up.is_some() {
            let rolled_back =
                self.record.rollback.as_ref().map(|rollback| rollback.revision.clone());
            let locked = self.record.locked_by.as_ref().map(|lock| lock.revision());
            self.record.matched = rolled_back.or(locked).or(self.status().revision.clone());
        }
        self.status().record = self.record.clone();
        if self.stack.status != self.before {
            self.runtime.parts.stack_api.write_status(&self.stack).await?;
        }
        // A former dependency may be waiting for this Stack before it can be deleted.
        let used = self.before.iter().flat_map(|status| &status.record.uses);
        for former in used.filter(|other| !self.record.uses.contains(other)) {
            self.runtime.wake(former.key(&self.stack.key().namespace));
        }
        let before = self.before.as_ref().and_then(|status| status.condition("Ready"));
        if let Some(ready) = self.stack.ready()
            && before.is_none_or(|before| {
                (&before.reason, &before.message) != (&ready.reason, &ready.message)
            })
            && let Some(reason) =
                Reason::named(&ready.reason).filter(|reason| *reason != Reason::Planning)
        {
            self.news.push((reason, ready.message.clone()));
        }
        self.announce().await;
        Ok(())
    }

    pub(super) async fn announce(&mut self) {
        for (reason, message) in std::mem::take(&mut self.news) {
            self.runtime.parts.stack_api.announce(&self.stack, reason, &message).await;
        }
    }

    /// Says in the status why a reconcile failed, and keeps none of what it had done.
    pub(super) async fn report_failed_reconcile(&mut self, error: &Error) {
        self.stack.status = self.before.clone();
        self.record = self.status().record.clone();
        self.news.clear();
        self.set_conditions(&Readiness::blocked(&Problem::from(error)), true);
        // A sync can't clear this error, so it is marked as handled, and `furrow sync --wait` returns.
        if self.stack.is_stalled() {
            self.handled_sync();
        }
        // The reconcile's own error is the one to report, and this may well fail the same way.
        let _ = self.write_status().await;
        let _ = self.refuse_state_operations(&Problem::from(error)).await;
    }
}
