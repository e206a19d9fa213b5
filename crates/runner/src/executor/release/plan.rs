//! Planning a Release. With nothing new, Helm is not run.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::terraform::convergence;
use furrow_core::{Checks, Hasher, Problem, Verdict};
use furrow_helm::{History, Intent, Plan, Planner, Review, Revision};

use super::render::Likeness;
use super::secrecy::{ALL_HIDDEN, Command};
use super::{Execution, Failure, Saved};
use crate::executor::rule_set;
use crate::protocol::{Changes, Finished, PlanOrder, fault};

/// The time between two renders, so that one with the time in it differs.
const APART: Duration = Duration::from_secs(1);

impl Execution<'_> {
    /// `earlier` is the saved plan, if this one is made again to be applied in its place.
    pub(super) async fn plan(
        &mut self,
        asked: &PlanOrder,
        given_up: &BTreeSet<String>,
        earlier: Option<Intent>,
        finished: &mut Finished,
    ) -> Result<(), Failure> {
        let (key, history) = (&self.release.inputs.key, self.history().await?);
        let location = Hasher::default()
            .part("helm")
            .part(&self.cluster.server)
            .part(key.to_string())
            .digest();
        (finished.init.backend, finished.init.location) =
            (Some("helm".into()), Some(location.to_string()));
        finished.plan.helm = history.newest.as_ref().map(|newest| newest.summary());
        self.report.text(&format!("Comparing the release {key} with {}", self.cluster.server));

        let mut planner = Planner::new(self.cluster, self.release, &history, given_up).await?;
        let planned = self.find_changes(&mut planner, &history, earlier).await;
        self.report.learn(&planner.seen.secrets());
        let is_told = self.judge_secrets(&planner, planned.is_ok(), &history, finished).await?;
        // Only now, when the most secrets are known. A chart that can't be packaged has failed already.
        if asked.checks && (planned.is_ok() || self.chart.is_some()) {
            let validate = Some(self.lint().await?);
            self.report.checks(&Checks { format: None, validate });
        }
        planned?;
        let (keys, names): (Vec<_>, Vec<_>) = planner.left.drain(..).unzip();
        finished.plan.left = keys;
        let repairs = std::mem::take(&mut planner.repaired);
        if !names.is_empty() {
            let words = "These fields came back after two repairs, so something else sets them, and they are left as they are";
            let warning = self.report.masker().mask(&format!("{words}: {}", names.join(", ")));
            finished.plan.warnings.push(Problem::new(Reason::NoDrift, warning).message);
        }
        let mut plan = planner.finish(&self.report.secrecy);
        if !is_told && let Some(plan) = plan.as_mut() {
            plan.diff.notes.push(ALL_HIDDEN.into());
        }
        // A repair gets its second try, whatever the first has asked for.
        let precedent = asked.precedent.as_ref().filter(|precedent| precedent.applies != 1);
        if let Some((found, precedent)) =
            plan.as_ref().filter(|plan| plan.intent.is_repair()).zip(precedent)
            && let convergence::Verdict::Unsettled(marks) =
                precedent.judge(&found.diff, Some(&found.diff))
        {
            finished.plan.warnings.push(convergence::warning(&found.diff));
            (finished.plan.unsettled, plan) = (marks, None);
        }
        finished
            .plan
            .warnings
            .iter()
            .for_each(|warning| self.report.text(&format!("Warning: {warning}")));
        match plan {
            Some(mut plan) => {
                let changes = std::mem::take(&mut plan.changes);
                rule_set::judge(self.task, &asked.rule_set, &self.report, &mut plan.diff, || {
                    changes
                })
                .await?;
                let only_drift = asked.baseline.is_some()
                    && (plan.intent.is_repair()
                        || self.undoes_others(&plan.intent, &history).await?);
                finished.plan.changes = Some(Changes { only_drift, repairs, ..self.save(plan)? });
            }
            None => self.report.text("No changes"),
        }
        Ok(())
    }

    /// Whether it is an upgrade to what Furrow had applied before someone else ran Helm.
    async fn undoes_others(&self, intent: &Intent, history: &History) -> Result<bool, String> {
        let own = history.own.filter(|own| Some(*own) != history.good);
        let Some((review, own)) = intent.upgrade.as_ref().zip(own) else { return Ok(false) };
        let Some(own) = Revision::read(self.cluster, &self.release.inputs.key.name, own).await?
        else {
            return Ok(false);
        };
        Ok(review.verify(&own.objects(self.cluster).await?).is_ok())
    }

    async fn find_changes(
        &mut self,
        planner: &mut Planner<'_>,
        history: &History,
        earlier: Option<Intent>,
    ) -> Result<(), Failure> {
        if self.order.setup.destroys {
            return Ok(planner.destroy().await?);
        }
        planner.prepare(self.crds().await?).await?;
        if history.is_of(&self.release.mark) && !self.order.upgrades() {
            return Ok(planner.repair().await?);
        }
        self.report.learn(&planner.seen.secrets());
        let first = match self.render(history).await {
            Err(Failure::Raw(error)) => {
                return Err(self.public_error(error, Command::Render(history)).await?.into());
            }
            rendered => rendered?,
        };
        planner.seen.add(&first.objects);
        if let Some(review) = earlier.and_then(|intent| intent.upgrade)
            && !matches!(self.likeness(&review, &first, history).await?, Likeness::Other(_))
        {
            planner.seen.add(&review.objects());
            return Ok(planner.converge(review, &first).await?);
        }
        tokio::time::sleep(APART).await;
        let second = self.render(history).await?;
        planner.seen.add(&second.objects);
        Ok(planner.converge(Review::new(first.objects.clone(), &second.objects)?, &first).await?)
    }

    /// Runs `helm lint`, and returns its errors if it fails.
    pub(super) async fn lint_errors(&mut self) -> Result<Option<String>, Failure> {
        let args = [&["lint".into(), "--quiet".into(), self.chart().await?][..], &self.helm.values]
            .concat();
        self.helm.faults(&args, &self.report).await
    }

    async fn lint(&mut self) -> Result<Verdict, Failure> {
        let Some(errors) = self.lint_errors().await? else { return Ok(Ok(()).into()) };
        let errors = self.public_error(errors, Command::Lint).await?;
        Ok(self.report.fault(&format!("helm lint: {errors}")))
    }

    fn save(&self, Plan { diff, content, intent, .. }: Plan) -> Result<Changes, Failure> {
        for entry in &diff.changes {
            self.report.text(&format!("{}: Plan to {}", entry.address, entry.action.verb()));
        }
        self.report.text(&format!("Plan: {}", diff.summary));
        let chart = self
            .chart
            .as_ref()
            .filter(|_| intent.upgrade.is_some())
            .map(std::fs::read)
            .transpose()
            .map_err(fault)?;
        let (secrets, findings) =
            (self.report.secrecy.learned().clone(), self.report.secrecy.for_apply());
        let saved = serde_json::to_vec(&Saved { intent, secrets, findings }).map_err(fault)?;
        let write = |bytes: &[u8]| self.task.blobs.write(bytes).map_err(fault);
        let diff = write(&serde_json::to_vec(&diff).map_err(fault)?)?;
        let bundle = write(&[saved, b"\n".into(), chart.unwrap_or_default()].concat())?;
        Ok(Changes::new(content, diff, bundle))
    }
}
