//! Applying a Release's saved plan.

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::recovery::progress::Report;
use furrow_helm::{Guarded, History, Intent, Object, Review, Revision, Rollout};
use jiff::Timestamp;

use super::render::Likeness;
use super::watch::{Until, Watch};
use super::{Execution, Failure};
use crate::protocol::fault;

impl Execution<'_> {
    pub(super) async fn apply(&mut self, intent: Intent) -> Result<(), Failure> {
        let (cluster, spec, mut history) =
            (self.cluster, &self.release.spec, self.history().await?);
        if history.number() != intent.base {
            let (now, then) = (history.number(), intent.base);
            return Err(format!("Helm's newest revision is {now}, and the plan was made for {then}. Nothing was changed").into());
        }
        self.check_assumptions(&intent, None)
            .await
            .map_err(|how| format!("{how}. Nothing was changed"))?;
        self.folder.begin(&self.task.id, false).map_err(fault)?;
        if intent.uninstall {
            if let Some(newest) = history.newest.clone() {
                newest.update_apis(cluster).await?;
            }
            self.uninstall(&intent, &history).await?;
            return self.sweep(&intent).await;
        }
        if let Some(dead) = history.newest.clone().filter(Revision::is_pending) {
            self.report.text(&format!(
                "Revision {} was left {}, and is now marked as failed",
                dead.number,
                dead.status()
            ));
            dead.fail(cluster, "Its Helm did not finish").await?;
            history = self.history().await?;
        }
        let rollout = Rollout::before(cluster, &intent.direct, &intent.moving).await?;
        // An object may be refused only because another is still missing, such as its webhook's Deployment.
        let mut refusal = Ok(());
        for object in &intent.direct {
            self.task.stop.check()?;
            self.check_assumptions(&intent, Some(&object.id)).await?;
            let is_client_side = intent.upgrade.is_none()
                && (intent.is_client_side || history.is_client_side())
                && object.is_owned();
            let sharing = (&spec.ignore[..], &intent.shared(&object.id));
            let applied =
                self.step(object, false, cluster.apply(object, sharing, is_client_side)).await;
            applied.iter().for_each(|()| self.report.text(&format!("{}: applied", object.id)));
            refusal = refusal.and(applied);
        }
        refusal?;
        if let Some(review) = &intent.upgrade {
            if let Some(current) = history.current.clone() {
                current.update_apis(cluster).await?;
            }
            self.upgrade(review, &intent, &history).await?;
            return self.sweep(&intent).await;
        }
        let (mut watch, current) = (Watch::new(self, rollout, None), history.current.as_ref());
        let watched = match current.filter(|_| intent.recheck) {
            Some(current) => current.objects(cluster).await?,
            None => intent.direct.clone(),
        };
        watch.rollout.watch(watched, Timestamp::now());
        let settled = self.settle(&mut watch, Until::Ready, intent.recheck).await;
        Ok(settled.map_err(|failure| watch.explain(failure))?)
    }

    /// Writes or deletes an object, and says so.
    async fn step(
        &self,
        object: &Object,
        deletes: bool,
        write: impl Future<Output = Result<(), String>>,
    ) -> Result<(), String> {
        let report = |is_done| {
            self.step_reporter()(Report { address: object.id.to_string(), deletes, is_done })
        };
        report(false);
        write.await.inspect(|()| report(true))
    }

    async fn uninstall(&self, intent: &Intent, history: &History) -> Result<(), Failure> {
        let mut watch = Watch::new(self, Rollout::before(self.cluster, &[], &[]).await?, None);
        if let Some(newest) = &history.newest {
            let hooks = newest
                .objects(self.cluster)
                .await?
                .into_iter()
                .filter(|object| object.hook().is_some());
            watch.rollout.watch(hooks.collect(), Timestamp::now());
        }
        self.report.text("Uninstalling");
        let mut args = self.command("uninstall", Vec::new());
        // Helm would wait for ever for another release's object to go.
        if intent.assumptions.iter().any(|one| one.is_anothers(&self.release.inputs.key)) {
            args.push("--wait=hookOnly".into());
        }
        let done = self.run_guarded(&mut watch, args, self.guarded(intent)).await;
        Ok(done.map_err(|failure| watch.explain(failure))?)
    }

    async fn sweep(&self, intent: &Intent) -> Result<(), Failure> {
        for object in &intent.going {
            self.check_assumptions(intent, Some(&object.id)).await?;
            self.step(object, true, self.cluster.delete(object)).await?;
        }
        Ok(())
    }

    /// The flags that say how to wait, and whether to run hooks.
    fn conduct(&self) -> Vec<String> {
        let spec = &self.release.spec;
        let wait = if spec.wait { "--wait=watcher" } else { "--wait=hookOnly" };
        let flags = [self.timeout(), wait.into()].into_iter();
        flags.chain((!spec.hooks).then(|| "--no-hooks".into())).collect()
    }

    fn timeout(&self) -> String {
        format!("--timeout={}s", self.release.spec.timeout.duration().as_secs())
    }

    fn command(&self, verb: &str, more: Vec<String>) -> Vec<String> {
        [vec![verb.into(), self.release.inputs.key.name.clone()], more, self.conduct()].concat()
    }

    /// The flags of an install, of an upgrade from `other`, or of a rollback to it.
    /// The plan has shown each conflict.
    fn revising(&self, other: Option<&Revision>) -> Vec<String> {
        let spec = &self.release.spec;
        let flags = [
            (other.is_none_or(Revision::is_server_side), "--force-conflicts"),
            (spec.wait, "--wait-for-jobs"),
        ];
        let flags = flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.into());
        flags.chain(other.map(|_| format!("--history-max={}", spec.history_limit.max(2)))).collect()
    }

    async fn upgrade(
        &mut self,
        review: &Review,
        intent: &Intent,
        history: &History,
    ) -> Result<(), Failure> {
        let (chart, again) = (self.chart().await?, self.render(history).await?);
        let (objects, is_aged) = match self.likeness(review, &again, history).await? {
            Likeness::Same => (again.objects, false),
            Likeness::Aged => (review.objects(), true),
            Likeness::Other(how) => {
                return Err(format!(
                    "The chart no longer renders what was reviewed: {how}. It was not applied"
                )
                .into());
            }
        };
        // Helm renders once more by itself, and by then the minute may be another.
        let is_pinned = is_aged || self.may_call("now").await?;
        let (cluster, name, number) =
            (self.cluster, &self.release.inputs.key.name, intent.base + 1);
        let mut flags = [
            self.conduct(),
            self.revising(history.newest.as_ref().filter(|_| history.is_installed)),
        ]
        .concat();
        let labels =
            Revision::labels(&self.release.mark, number, !self.release.inputs.secrets.is_empty());
        flags.push(format!("--labels={labels}"));
        if intent.is_client_side {
            flags.retain(|flag| flag != "--force-conflicts");
            flags.push("--server-side=false".into());
        }
        let (manifest, has_ignored) = cluster.keeping(&objects, &self.release.spec.ignore).await?;
        let mut guarded = self.guarded(intent);
        if is_pinned || has_ignored {
            flags.push(self.helm.replacing(&manifest)?);
        } else {
            guarded.review = Some((number, review.clone()));
        }
        for object in &intent.held {
            cluster
                .take_from_flux(object, (&self.release.spec.ignore, &intent.shared(&object.id)))
                .await?;
        }
        if !history.is_installed {
            history
                .prune(cluster, name, self.release.spec.history_limit.unsigned_abs() as usize)
                .await?;
        }
        self.report.text(&format!("Making revision {number} of {name}"));
        let mut watch = Watch::new(
            self,
            Rollout::before(cluster, &objects, &intent.moving).await?,
            Some(number),
        );
        let rolled_out = async {
            self.run_guarded(&mut watch, self.upgrade_args(&chart, history, flags), guarded)
                .await?;
            self.settle(&mut watch, Until::Steady, true).await
        };
        let Err(failure) = rolled_out.await else {
            self.report.text(&format!("Revision {number} is deployed"));
            return Ok(());
        };
        let problem = watch.explain(failure);
        let made = Revision::read(cluster, name, number).await.unwrap_or_else(|why| {
            // The rollout's cause matters more, and the revision may be someone else's.
            self.report
                .text(&format!("Revision {number} can't be read, and is left as it is: {why}"));
            None
        });
        if !made.is_some_and(|made| made.is_ours()) {
            return Err(problem.into());
        }
        // Helm has not marked it, if it was killed or had called the revision good.
        self.mark_as_failed(number, &problem.message).await;
        let good = if self.release.spec.rollback && self.task.stop.check().is_ok() {
            history.good
        } else {
            None
        };
        let Some(good) = good else { return Err(problem.into()) };
        let then = match self.roll_back(intent, good, number + 1).await {
            Ok(()) => format!("Rolled back to revision {good}"),
            Err(why) => {
                // Helm may leave the rollback pending, and the revision that it was leaving as superseded.
                self.mark_as_failed(number, &problem.message).await;
                self.mark_as_failed(number + 1, &why.message).await;
                format!("The rollback failed too: {why}")
            }
        };
        self.report.text(&then);
        Err(Problem::new(
            Reason::RolloutFailed,
            format!("{:.600}. {then}", problem.message.trim_end_matches('.')),
        )
        .into())
    }

    /// Marks a revision that this apply has made, if it is there. The rollout's cause matters more than a failure of this.
    async fn mark_as_failed(&self, number: i64, why: &str) {
        let marked = async {
            match Revision::read(self.cluster, &self.release.inputs.key.name, number).await? {
                Some(made) if made.status() != "failed" => made.fail(self.cluster, why).await,
                _ => Ok(()),
            }
        };
        if let Err(why) = marked.await {
            self.report.text(&format!("Revision {number} can't be marked as failed: {why}"));
        }
    }

    /// Waits for the workloads, and with `tests` runs those, as far as the spec asks for either.
    async fn settle(&self, watch: &mut Watch<'_>, goal: Until, tests: bool) -> Result<(), Failure> {
        if self.release.spec.wait {
            watch.until(goal).await?;
        }
        if tests && self.release.spec.test {
            self.report.text("Running the chart's tests");
            watch
                .during(&["test".into(), self.release.inputs.key.name.clone(), self.timeout()])
                .await?;
        }
        Ok(())
    }

    async fn roll_back(&self, intent: &Intent, good: i64, number: i64) -> Result<(), Problem> {
        self.report.text(&format!("Rolling back to revision {good}"));
        let failed = |why: String| self.report.error(Reason::ApplyFailed, &why);
        let target = Revision::read(self.cluster, &self.release.inputs.key.name, good)
            .await
            .map_err(failed)?;
        let mut watch = Watch::new(
            self,
            Rollout::before(self.cluster, &[], &[]).await.map_err(failed)?,
            Some(number),
        );
        let more = [vec![good.to_string()], self.revising(target.as_ref())].concat();
        let guarded = Guarded { is_rollback: true, report: Box::new(drop), ..self.guarded(intent) };
        let done = self.run_guarded(&mut watch, self.command("rollback", more), guarded).await;
        done.map_err(|failure| watch.explain(failure))
    }
}
