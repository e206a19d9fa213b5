//! What became of each Stack, in each form that it is told in.

use furrow_api::{Run, StackStatus, Summary};
use furrow_core::diff::Diff;
use furrow_core::forecast::PlannedOutputs;
use furrow_core::reconcile::preview::Outcome;
use furrow_core::{Checks, Digest};
use furrow_forge::Item;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::local::Entry;
use crate::terminal::diff::render_changes;
use crate::terminal::table::table;

pub struct Done<'a> {
    pub subject: &'a Entry,
    /// With its namespace, where that tells it from another.
    pub label: String,
    pub outcome: Outcome,
    /// Why it failed or waits.
    pub message: Option<String>,
    pub checks: Checks,
    /// The engine's warnings about the plan.
    pub warnings: Vec<String>,
    /// The digest by which a file of saved plans identifies this plan.
    pub essence: Option<Digest>,
    /// The plan that was shown, if it has changes.
    pub plan: Option<(Run, Diff)>,
    /// What it will change once the Stacks that it waits for are applied.
    pub forecast: Option<Diff>,
    /// The outputs that the plan or the forecast changes.
    pub planned_outputs: PlannedOutputs,
    pub status: StackStatus,
}

impl Done<'_> {
    fn summary(&self) -> Option<Summary> {
        self.plan.as_ref().map(|(_, diff)| diff.summary)
    }

    /// The outcome and the counts as a person is told them.
    fn shown(&self) -> (Outcome, Option<Summary>) {
        match &self.forecast {
            Some(diff) => (Outcome::Forecast, Some(diff.summary)),
            None => (self.outcome, self.summary()),
        }
    }

    pub fn item(&self) -> Item {
        let (outcome, summary) = self.shown();
        Item {
            name: self.label.clone(),
            link: None,
            outcome,
            checks: self.checks.clone(),
            summary,
            plan: self.plan.as_ref().map(|(run, _)| run.spec.plan.id.to_string()),
            notes: Vec::from_iter(self.message.clone()),
            warnings: self.warnings.clone(),
            diff: self
                .plan
                .as_ref()
                .map(|(_, diff)| diff)
                .or(self.forecast.as_ref())
                .map(render_changes)
                .unwrap_or_default(),
        }
    }

    fn to_json(&self) -> Value {
        let Entry { stack, member, .. } = self.subject;
        json!({
            "kind": stack.subject_kind(),
            "namespace": stack.namespace(),
            "name": stack.name_any(),
            "environment": member.as_ref().map(|member| &member.environment),
            "outcome": self.outcome,
            "message": self.message,
            "checks": self.checks,
            "warnings": self.warnings,
            "revision": self.status.revision,
            "diff": self.plan.as_ref().map(|(_, diff)| Diff { engine_text: None, ..diff.clone() }),
            "forecast": self.forecast.as_ref().map(|diff| Diff { engine_text: None, ..diff.clone() }),
            "outputs": self.status.outputs,
            "withheldOutputs": self.status.withheld_outputs,
        })
    }
}

pub fn to_json(all: &[Done]) -> Value {
    let summary: Summary = all.iter().filter_map(Done::summary).sum();
    json!({"summary": summary, "results": Vec::from_iter(all.iter().map(Done::to_json))})
}

pub fn to_table(all: &[Done]) -> String {
    let row = |done: &Done| {
        let (outcome, summary) = done.shown();
        vec![
            done.label.clone(),
            format!("{outcome:?}"),
            summary.map(|summary| summary.to_string()).unwrap_or_default(),
        ]
    };
    table(&["NAME", "OUTCOME", "CHANGES"], all.iter().map(row))
}
