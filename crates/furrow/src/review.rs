//! The plans of several Stacks, to be read and approved as one.

use std::collections::BTreeMap;

use anyhow::Result;
use furrow_api::{Finding, Phase, Run, Subject, names};
use furrow_core::diff::Diff;
use serde_json::{Value, json};

use crate::selection::Selected;
use crate::terminal::diff::{render, render_changes};
use crate::terminal::style::{BOLD, DIM};

/// A Stack's plan.
pub struct Item {
    pub stack: Subject,
    pub run: Run,
    pub diff: Diff,
}

/// The changes that stand between some Stacks' sources and their resources.
pub struct Review(pub Vec<Item>);

/// Whether the Run's changes are still what stands between the source and the resources.
fn is_outstanding(run: &Run, stack: &Subject) -> bool {
    let finding =
        stack.status.as_ref().and_then(|status| Some(status.record.check.as_ref()?.finding));
    match run.phase() {
        Phase::Waiting | Phase::Applying => true,
        Phase::Applied | Phase::Superseded => false,
        _ => !matches!(finding, Some(Finding::Clean | Finding::Ignored)),
    }
}

impl Item {
    fn waits(&self) -> bool {
        self.run.phase() == Phase::Waiting && self.run.spec.decision.is_none()
    }

    fn to_json(&self) -> Value {
        let key = self.stack.key();
        json!({"namespace": key.namespace, "name": key.name, "plan": self.diff.plan, "phase": self.run.phase()})
    }
}

impl Review {
    pub async fn gather(selected: &Selected) -> Result<Self> {
        let mut items = Vec::new();
        for stack in &selected.stacks {
            if let Some(run) =
                selected.client.runs(stack).await?.pop().filter(|run| is_outstanding(run, stack))
            {
                items.push(Item {
                    diff: selected.client.diff(stack, &run).await?,
                    stack: stack.clone(),
                    run,
                });
            }
        }
        Ok(Self(items))
    }

    /// Only the plans that wait for a decision.
    pub fn waiting(self) -> Self {
        Self(self.0.into_iter().filter(Item::waits).collect())
    }

    /// The id of the set of plans that wait. Any plan that joins, leaves or changes gives another.
    pub fn id(&self) -> Option<String> {
        let mut ids: Vec<&str> =
            self.0.iter().filter(|item| item.waits()).map(|item| item.diff.plan.as_str()).collect();
        ids.sort_unstable();
        (!ids.is_empty()).then(|| format!("set-{}", names::short_hash(&ids, 16)))
    }

    /// The plans, with those whose changes look the same together if `grouped`. A diff that leaves
    /// something out stands alone.
    fn groups(&self, grouped: bool) -> Vec<Vec<&Item>> {
        let (mut groups, mut places) = (Vec::<Vec<&Item>>::new(), BTreeMap::new());
        for item in &self.0 {
            let Diff { changes, outside, notes, warnings, .. } = &item.diff;
            let shown = json!([item.run.spec.plan.action, changes, outside, notes, warnings]);
            let place = match grouped && item.diff.is_whole() {
                true => *places.entry(shown.to_string()).or_insert(groups.len()),
                false => groups.len(),
            };
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(item);
        }
        groups
    }

    pub fn to_json(&self, grouped: bool) -> Value {
        let group = |items: Vec<&Item>| {
            let Diff { summary, changes, omitted, outside, notes, warnings, .. } = &items[0].diff;
            let stacks: Vec<Value> = items.iter().map(|item| item.to_json()).collect();
            json!({"stacks": stacks, "summary": summary, "changes": changes, "omitted": omitted, "outside": outside, "notes": notes, "warnings": warnings})
        };
        json!({"set": self.id(), "groups": self.groups(grouped).into_iter().map(group).collect::<Vec<_>>()})
    }

    pub fn render(&self, grouped: bool) -> String {
        let group = |items: Vec<&Item>| match items[..] {
            [item] => format!(
                "{BOLD}== {}{BOLD:#}\n{}\n",
                item.stack.key(),
                render(&item.run, &item.diff)
            ),
            _ => {
                let line = |item: &&Item| {
                    format!(
                        "   {} {DIM}plan {} ({:?}){DIM:#}\n",
                        item.stack.key(),
                        item.diff.plan,
                        item.run.phase()
                    )
                };
                let (count, names) = (items.len(), items.iter().map(line).collect::<String>());
                format!(
                    "{BOLD}== {count} Stacks with the same changes{BOLD:#}\n{names}{}\n",
                    render_changes(&items[0].diff)
                )
            }
        };
        let waiting = self.0.iter().filter(|item| item.waits()).count();
        let last = match self.id() {
            Some(id) => {
                format!("Plans that wait: {waiting}. Together they are {BOLD}{id}{BOLD:#}\n")
            }
            None => "No plan waits for approval.\n".into(),
        };
        self.groups(grouped).into_iter().map(group).chain([last]).collect()
    }
}
