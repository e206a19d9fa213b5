//! The driver of Helm, whose records take the place of a state.

mod apply;
mod chart;
mod guard;
mod helm;
mod plan;
mod render;
mod secrecy;
mod subcharts;
mod watch;

use std::path::PathBuf;

use furrow_api::Reason;
use furrow_core::secrecy::{PlanSecrecy, Secrecy};
use furrow_core::values::ReleaseOrder;
use furrow_core::{Digest, Problem, Secrets};
use furrow_helm::{Cluster, History, Intent};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::helm::Helm;
use super::{Folder, Report, Task};
use crate::protocol::{Finished, HelmCommand, HelmOrder, fault};

/// The header of a saved plan. It is stored as a line of JSON, followed by the packaged chart if the
/// plan has an upgrade.
#[derive(Serialize, Deserialize)]
struct Saved {
    intent: Intent,
    /// The values that were masked in the plan, and so must be in its apply.
    secrets: Secrets,
    #[serde(default)]
    findings: PlanSecrecy,
}

/// A Release's order in its folder.
struct Execution<'a> {
    task: &'a Task,
    folder: &'a Folder,
    order: &'a HelmOrder,
    release: &'a ReleaseOrder,
    cluster: &'a Cluster,
    helm: Helm,
    report: Report,
    /// The packaged chart, once it is known.
    chart: Option<PathBuf>,
}

pub(super) async fn work(
    task: &Task,
    order: &HelmOrder,
    folder: &Folder,
    finished: &mut Finished,
) -> Result<(), Problem> {
    let release = &order.release;
    let secrecy = Secrecy::new(order.setup.secret_context.clone());
    let report = Report::new(task.events.clone(), &order.setup.source.path, secrecy);
    let reason = match order.command {
        HelmCommand::Plan { .. } => Reason::PlanFailed,
        HelmCommand::Apply(_) => Reason::ApplyFailed,
    };
    let kubeconfig = order.setup.kubeconfig.as_ref().map(|config| config.text.as_str());
    let cluster = Cluster::connect(kubeconfig, &release.inputs.key.namespace).await;
    let cluster = cluster.map_err(|why| report.error(reason, &why))?;
    let helm = Helm::new(task, folder, order)?;
    let mut execution =
        Execution { task, folder, order, release, cluster: &cluster, helm, report, chart: None };
    execution.expect_secrets();
    let done = match &order.command {
        HelmCommand::Plan { plan, given_up } => {
            let earlier = plan.saved.as_ref().map(|saved| execution.unpack(saved)).transpose()?;
            execution.plan(plan, given_up, earlier, finished).await
        }
        HelmCommand::Apply(saved) => {
            let intent = execution.unpack(saved)?;
            execution.apply(intent).await
        }
    };
    done.map_err(|failure| match (task.stop.check(), failure) {
        (Err(problem), _) | (_, Failure::Masked(problem)) => problem,
        // An API server quotes the values that it refuses, however short they are.
        (_, Failure::Raw(why)) => {
            execution.report.error(reason, &execution.report.secrecy.strict_masker().mask(&why))
        }
    })
}

/// Why an order has failed. Text is masked only at the end, when the most secrets are known.
enum Failure {
    Masked(Problem),
    Raw(String),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Masked(problem)
    }
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Raw(why)
    }
}

impl Execution<'_> {
    /// Lays out the saved plan in this blob.
    fn unpack(&mut self, digest: &Digest) -> Result<Intent, Problem> {
        let bytes = self.task.blobs.read(digest).map_err(fault)?;
        let (json, chart) =
            bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let saved: Saved =
            serde_json::from_slice(json).map_err(|_| fault("the saved plan is damaged"))?;
        self.report.learn(&saved.secrets);
        self.report.secrecy.resume(saved.findings);
        if !chart.is_empty() {
            std::fs::write(self.chart.insert(self.folder.scratch().join("chart.tgz")), chart)
                .map_err(fault)?;
        }
        Ok(saved.intent)
    }

    /// Reads Helm's records of the release, and fails if someone else's Helm may be changing them.
    /// Furrow's own Helm is no concern here, since Furrow starts no order while one may be running.
    async fn history(&self) -> Result<History, Failure> {
        let (name, patience) = (&self.release.inputs.key.name, self.release.spec.timeout);
        let history = History::read(self.cluster, name).await?;
        let pending =
            history.newest.as_ref().filter(|newest| newest.is_pending() && !newest.is_ours());
        if let Some(newest) = pending.filter(|newest| {
            Timestamp::now().duration_since(newest.created()).unsigned_abs() < patience.duration()
        }) {
            let message = format!(
                "Revision {} of {name} is {}, and is not Furrow's. It is taken for dead once it is {patience} old",
                newest.number,
                newest.status()
            );
            return Err(Problem::new(Reason::StateLocked, message).into());
        }
        Ok(history)
    }
}
