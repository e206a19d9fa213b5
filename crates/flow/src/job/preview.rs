//! Planning a pull request's code against the Stack's state, on a state store that keeps no change.

use furrow_api::{Reason, Ruling, Subject, names};
use furrow_core::diff::Diff;
use furrow_core::reconcile::account;
use furrow_core::reconcile::continuity;
use furrow_core::reconcile::preview::{Outcome, Preview};
use furrow_core::{Log, Problem, Profile};
use furrow_runner::{Priority, Wait};
use furrow_source::Checkout;
use kube::ResourceExt;
use tokio::sync::watch;

use super::Context;
use super::job_log::JobLog;
use crate::inputs::resolve::resolve_at;
use crate::lookup::{lacks_output, profile};
use crate::resolved::Resolved;

impl Context {
    /// Fills in `preview` as far as it gets. `own` is the Stack under its own profile, and `label`, such as
    /// `pull-7`, tells the preview from the Stack's others.
    pub(crate) async fn preview(
        mut self,
        own: &Subject,
        label: &str,
        checkout: Checkout,
        why: watch::Sender<Option<Wait>>,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        (self.aside, self.is_unmerged, self.waiting.why) = (Some(label.into()), true, why);
        loop {
            let known = self.state_store.head().units.clone();
            let planned = self.preview_once(own, label, checkout.clone(), preview).await;
            // The code of a unit may have other dependencies than the Stack's own has.
            if self.state_store.head().units == known {
                return planned;
            }
            let units =
                crate::units::dependencies(&self.runtime.parts, own, &self.state_store).await?;
            account::depends_on_units(
                &mut std::sync::Arc::make_mut(&mut self.stack)
                    .status
                    .get_or_insert_default()
                    .record,
                units,
            );
        }
    }

    async fn preview_once(
        &mut self,
        own: &Subject,
        label: &str,
        checkout: Checkout,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        let (runtime, stop) = (self.runtime.clone(), self.stop.clone());
        let resolved = match stop
            .or(resolve_at(&runtime.parts, &self.stack, checkout, &mut self.state_store))
            .await
        {
            Err(problem)
                if problem.reason == Reason::InputNotFound
                    && lacks_output(&runtime.parts, own).await =>
            {
                return Err(Problem::new(Reason::AwaitingDependency, problem.message));
            }
            resolved => resolved?,
        };
        let volume = |profile: &Profile| {
            profile.spec.state_volume.clone().zip(Some(profile.namespace.clone()))
        };
        if volume(&resolved.profile) != volume(&profile::find(&runtime.parts, own).await?) {
            let message = "pullRequests.runnerProfile must have the stateVolume of the Stack's own profile, or the plan would see another state";
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        let launcher = &runtime.parts.pool.launcher;
        launcher.forget(&self.folder()).await;
        let planned = self.plan_apart(&resolved, &names::aside(own, label), preview).await;
        self.leave_leases().await;
        launcher.forget(&self.folder()).await;
        planned
    }

    async fn plan_apart(
        &mut self,
        resolved: &Resolved,
        name: &str,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        let mut job_log = JobLog::new(self, Some(names::log(name)), Log::new(self.runtime.now()));
        let planned =
            self.plan_with_log(resolved, Priority::Change, &mut job_log, names::log(name)).await;
        preview.checks = job_log.log.checks;
        let (planned, head) = (planned?, self.state_store.head());
        let resolved = self.observed.as_deref().unwrap_or(resolved);
        let states = head.known.as_ref().zip(planned.state.known.as_ref());
        let breach = states.and_then(|(known, found)| {
            continuity::breach(&self.stack, known, found, planned.changes.is_some())
        });
        breach.map_or(Ok(()), Err)?;
        let mut diff = Diff::default();
        (preview.outcome, preview.warnings) = (Outcome::Unchanged, planned.report.warnings);
        if planned.report.terragrunt.is_excluded {
            preview.outcome = Outcome::Excluded;
        }
        if let Some(changes) = planned.changes {
            let applies = self.stack.status.as_ref().map_or(0, |status| status.record.applies);
            let id = resolved.fingerprint.plan_id(
                &head.key,
                &changes.report.content,
                &self.stack.uid().unwrap_or_default(),
                applies,
            );
            diff = Diff { plan: id.clone(), ..changes.diff };
            (preview.outcome, preview.plan) = (Outcome::Planned, Some((id, diff.summary)));
            preview.diff_digest = Some(diff.digest());
            preview.outputs = diff.outputs().map(Into::into).collect();
            preview.message = Ruling::worst(&diff.verdicts)
                .map(ToString::to_string)
                .or(planned.report.terragrunt.mocks);
            if Ruling::denial(&diff.verdicts).is_some() {
                preview.outcome = Outcome::Failed;
            }
        }
        Ok(self.runtime.parts.stack_api.write_diff(&self.stack, &names::diff(name), &diff).await?)
    }
}
