//! The names of the objects that Furrow makes for a subject.

use kube::ResourceExt;

use crate::Subject;
use crate::values::names::{SUBJECT_UID, short_hash, stem};

/// The value of the [`SUBJECT`] annotation.
pub fn subject(stack: &Subject) -> String {
    format!("{}/{}", stack.subject_kind(), stack.name_any())
}

/// The label selector for what belongs to a Stack's history.
pub fn selector(stack: &Subject) -> String {
    format!("{SUBJECT_UID}={}", stack.uid().unwrap_or_default())
}

fn prefix(stack: &Subject) -> String {
    let hash = short_hash(&[&stack.uid().unwrap_or_default()], 8);
    format!("{}-{hash}", stem(&stack.name_any(), 40))
}

/// The name of a Stack's Run. It is fixed by the number, so two controllers can't both make it.
pub fn run(stack: &Subject, number: i64) -> String {
    format!("{}-{number}", prefix(stack))
}

/// Returns the name that replaces a Run's name in the names of the diff and the log of a pull request's plan.
pub fn preview(stack: &Subject, pull: u64) -> String {
    aside(stack, &format!("pull-{pull}"))
}

/// Returns the name that replaces a Run's name for a forecast.
pub fn forecast(stack: &Subject) -> String {
    aside(stack, "forecast")
}

/// Returns the name that replaces a Run's name for any plan without a Run. `label` tells it from the Stack's other
/// such plans.
pub fn aside(stack: &Subject, label: &str) -> String {
    format!("{}-{label}", prefix(stack))
}

/// The ConfigMap with the log of a Stack's latest plan.
pub fn plan_log(stack: &Subject) -> String {
    format!("{}-plan-log", prefix(stack))
}
