//! Having the rules judge a plan. They are tenants' code too, so they run here and not in the controller.

use furrow_core::diff::Diff;
use furrow_core::reconcile::policy::RuleSet;
use furrow_core::{Json, Problem};

use super::{Report, Task};
use crate::protocol::fault;

/// Adds the verdicts to the diff. Rules that outlast the plan's timeout fail the plan.
pub(super) async fn judge(
    task: &Task,
    rule_set: &RuleSet,
    report: &Report,
    diff: &mut Diff,
    changes: impl FnOnce() -> Vec<Json>,
) -> Result<(), Problem> {
    if rule_set.rules.is_empty() {
        return Ok(());
    }
    let (changes, summary, masker) = (changes(), diff.summary, report.masker().clone());
    let rule_set = rule_set.clone();
    let judged = tokio::task::spawn_blocking(move || rule_set.judge(&changes, summary, &masker));
    diff.verdicts = tokio::select! {
        verdicts = judged => verdicts.map_err(fault)?,
        why = task.stop.requested() => return Err(why),
    };
    diff.verdicts.iter().for_each(|verdict| report.text(&verdict.to_string()));
    Ok(())
}
