//! Checking what the plan assumed of the live objects, before the apply starts and as Helm writes.

use furrow_core::recovery::progress::Report;
use furrow_helm::{Guard, Guarded, Id, Intent};
use futures::{StreamExt, TryStreamExt, stream};

use super::watch::Watch;
use super::{Execution, Failure};
use crate::protocol::Event;

/// How many objects are looked at at once.
const AT_ONCE: usize = 8;

impl Execution<'_> {
    /// Fails if one of the plan's objects, or only this one, has changed so that the diff no longer holds.
    pub(super) async fn check_assumptions(
        &self,
        intent: &Intent,
        only: Option<&Id>,
    ) -> Result<(), String> {
        let (release, ignore) = (&self.release.inputs.key, &self.release.spec.ignore);
        let meant = intent.assumptions.iter().filter(|one| only.is_none_or(|id| one.id() == id));
        let checks = Vec::from_iter(meant.map(|one| one.check(self.cluster, release, ignore)));
        stream::iter(checks).buffered(AT_ONCE).try_collect().await
    }

    /// What tells the controller of each step of the apply.
    pub(super) fn step_reporter(&self) -> Box<dyn Fn(Report) + Send + Sync> {
        let events = self.task.events.clone();
        Box::new(move |step| events.emit(Event::Step(step)))
    }

    /// The conditions that the guard enforces while Helm applies this plan.
    pub(super) fn guarded(&self, intent: &Intent) -> Guarded {
        let mut objects = intent.upgrade.iter().flat_map(|review| review.objects());
        Guarded {
            release: self.release.inputs.key.clone(),
            assumptions: intent.assumptions.clone(),
            review: None,
            is_rollback: false,
            has_hooks: self.release.spec.hooks
                && objects.any(|object| object.hook().is_some_and(|at| at.contains("pre-"))),
            report: self.step_reporter(),
        }
    }

    /// Runs Helm behind a guard.
    pub(super) async fn run_guarded(
        &self,
        watch: &mut Watch<'_>,
        mut args: Vec<String>,
        guarded: Guarded,
    ) -> Result<(), Failure> {
        let guard = Guard::start(self.cluster, guarded).await?;
        let file = self.helm.configure("guard.kubeconfig", &guard.kubeconfig())?;
        args.extend([
            format!("--kubeconfig={}", file.display()),
            format!("--kube-context={}", Guard::CONTEXT),
        ]);
        watch.during(&args).await.map_err(|failure| match failure {
            Failure::Raw(why) => {
                Failure::Raw(why.replace(&guard.address, self.cluster.server.trim_end_matches('/')))
            }
            masked => masked,
        })
    }
}
