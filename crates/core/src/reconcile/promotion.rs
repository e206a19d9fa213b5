//! Letting a change through a StackSet's environments, in order and so many at once.
//!
//! A Stack with new inputs shows their digest in `record.wants`, and goes ahead only once its set has
//! written that digest into an annotation. So a Stack that its set has not seen yet waits.
//!
//! An earlier stage may not have noticed the same change yet, as when a Secret that all read is
//! edited. So it counts as done only once it has answered a roll call from after the change.

use std::collections::BTreeMap;
use std::fmt;

use furrow_api::{Promotion, Reason, Record, Subject, names};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::dependencies::{follows_its_source, is_caught_up, is_elsewhere};
use super::set::pattern;
use crate::{Problem, Readiness};

/// What a set tells a Stack that may not go ahead. Its annotation has this in JSON, in place of a digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "wait", rename_all = "camelCase")]
pub enum Wait {
    /// The set has not seen the Stack's change yet.
    Unseen,
    /// Too many environments have failed.
    Stopped(Environments),
    /// Earlier stages have not finished.
    Behind(Environments),
    /// As many environments are under way as may be.
    Full,
}

/// Some environments, of which only the first few are named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environments {
    names: Vec<String>,
    more: usize,
}

impl Wait {
    /// The value of the annotation that says so.
    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// What the Stack has last been told. An admission of earlier inputs says nothing of new ones.
    pub fn of(stack: &Subject) -> Self {
        let told = stack.annotations().get(names::PROMOTION);
        told.and_then(|json| serde_json::from_str(json).ok()).unwrap_or(Self::Unseen)
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseen => f.write_str("Waiting for its StackSet to promote the change"),
            Self::Stopped(failed) => {
                write!(f, "Promotion has stopped, since these have failed: {failed}")
            }
            Self::Behind(ahead) => write!(f, "These go first: {ahead}"),
            Self::Full => f.write_str("As many are under way as promotion.maxParallel allows"),
        }
    }
}

impl fmt::Display for Environments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names.join(", "))?;
        if self.more > 0 { write!(f, " and {} more", self.more) } else { Ok(()) }
    }
}

/// Why the Stack may not go ahead with these new inputs.
pub fn gate(stack: &Subject, inputs: &str) -> Option<Problem> {
    if stack.annotations().get(names::PROMOTION)? == inputs {
        return None;
    }
    let message = format!("The change waits for its turn. {}", Wait::of(stack));
    Some(Problem::new(Reason::AwaitingPromotion, message))
}

/// Whether the Stack's turn will not come until other environments are repaired.
pub fn has_stopped(stack: &Subject) -> bool {
    matches!(Wait::of(stack), Wait::Stopped(_))
}

fn environment(stack: &Subject) -> &str {
    stack.labels().get(names::ENVIRONMENT).map_or("", String::as_str)
}

/// The roll call that the Stack has been sent.
pub fn roll_call(stack: &Subject) -> Option<Timestamp> {
    stack.annotations().get(names::ROLL_CALL)?.parse().ok()
}

fn record(stack: &Subject) -> Option<&Record> {
    stack.status.as_ref().filter(|_| stack.is_observed()).map(|status| &status.record)
}

fn wants(stack: &Subject) -> Option<&String> {
    record(stack)?.wants.as_ref()
}

fn is_admitted(stack: &Subject) -> bool {
    wants(stack).is_some() && wants(stack) == stack.annotations().get(names::PROMOTION)
}

/// Whether something other than a wait keeps it from matching its inputs.
fn has_failed(stack: &Subject) -> bool {
    let ready = stack.ready().filter(|ready| ready.observed_generation == Some(stack.generation()));
    let reason = ready.and_then(|ready| Reason::named(&ready.reason));
    let is_wait = |reason: Reason| {
        reason.is_normal()
            || matches!(
                reason,
                Reason::RunnerPending | Reason::RolloutStuck | Reason::DriftDetected
            )
    };
    let is_retrying = is_admitted(stack) && record(stack).is_some_and(|record| record.failures > 0);
    is_retrying || reason.is_some_and(|reason| !is_wait(reason))
}

fn is_under_way(stack: &Subject) -> bool {
    let only_reports = stack.ready().is_some_and(|ready| Reason::PlanOnly.is(&ready.reason));
    is_admitted(stack) && !has_failed(stack) && !only_reports
}

fn listed<'a>(stacks: impl IntoIterator<Item = &'a Subject>) -> Environments {
    let mut all = stacks.into_iter().map(environment);
    let names = all.by_ref().take(5).map(String::from).collect();
    Environments { names, more: all.count() }
}

/// The stage of each environment. A misspelt stage would put its environments last. So a name that matches
/// no environment is refused, and so is such a pattern unless every environment has a stage anyway.
pub fn stages(promotion: &Promotion, environments: &[&str]) -> Result<Vec<usize>, Problem> {
    let unlisted = promotion.order.len();
    let (mut stages, mut unmatched) = (vec![unlisted; environments.len()], None);
    let refuse =
        |why: String| Problem::new(Reason::InvalidSpec, format!("spec.promotion.order has {why}"));
    for (stage, text) in promotion.order.iter().enumerate().rev() {
        let fits = pattern("promotion.order", text)?;
        if !environments.iter().any(|name| fits.is_match(name)) {
            if !text.contains(['*', '?', '[', '{']) {
                return Err(refuse(format!("{text:?}, which is not an environment")));
            }
            unmatched = Some(text);
        }
        stages
            .iter_mut()
            .zip(environments)
            .filter(|(_, name)| fits.is_match(name))
            .for_each(|(own, _)| *own = stage);
    }
    match unmatched.zip(stages.iter().position(|stage| *stage == unlisted)) {
        Some((text, index)) => Err(refuse(format!(
            "{text:?}, which matches no environment, and nothing that matches {:?}. \
             Correct the pattern, or end the list with \"*\" if that environment is to go last",
            environments[index]
        ))),
        None => Ok(stages),
    }
}

/// Refuses an order under which two Stacks would wait for each other.
pub fn check(stacks: &[Subject], stages: &[usize]) -> Result<(), Problem> {
    let all: BTreeMap<_, _> = stacks.iter().zip(stages).map(|one| (one.0.key(), one)).collect();
    for (stack, stage) in all.values() {
        let needed = stack.dependencies();
        if let Some((other, _)) =
            needed.iter().filter_map(|key| all.get(key)).find(|(_, later)| later > stage)
        {
            let (own, other) = (environment(stack), environment(other));
            let message =
                format!("{own} depends on {other}, which spec.promotion.order puts after it");
            return Err(Problem::new(Reason::DependencyCycle, message));
        }
    }
    Ok(())
}

/// The annotations that are to change: on which Stack, the key, and the value.
pub fn admit<'a>(
    promotion: &Promotion,
    stacks: &'a [Subject],
    stages: &[usize],
) -> Vec<(&'a Subject, &'static str, String)> {
    let mut running = stacks.iter().filter(|stack| is_under_way(stack)).count();
    let (mut changes, mut order) = (Vec::new(), Vec::from_iter(0..stacks.len()));
    order.sort_by_key(|index| stages[*index]);
    for (stack, stage) in stacks.iter().zip(stages).filter(|(stack, _)| is_caught_up(stack)) {
        let later =
            stacks.iter().zip(stages).filter(|(other, own)| *own > stage && !is_admitted(other));
        let call = later.filter_map(|(other, _)| record(other)?.wanted_at).max();
        let call = call.filter(|call| Some(*call) > roll_call(stack));
        changes.extend(call.map(|call| (stack, names::ROLL_CALL, call.to_string())));
    }
    for index in order {
        let (stack, stage) = (&stacks[index], stages[index]);
        if is_admitted(stack) {
            continue;
        }
        let Some((inputs, own)) = wants(stack).zip(record(stack)) else {
            continue;
        };
        let revision = stack.status.as_ref().and_then(|status| status.revision.as_deref());
        let revision = if follows_its_source(own) { revision } else { None };
        let up_to = |last: usize| {
            stacks.iter().zip(stages).filter(move |(_, own)| **own < last).map(|(one, _)| one)
        };
        let is_stuck = |other: &Subject| has_failed(other) && !is_caught_up(other);
        let failed: Vec<_> = up_to(stage + 1)
            .filter(|other| is_stuck(other) && other.key() != stack.key())
            .collect();
        let lags = |other: &&Subject| {
            let has_answered =
                record(other).is_some_and(|theirs| theirs.roll_call >= own.wanted_at);
            revision.is_some_and(|revision| is_elsewhere(stack, revision, other))
                || !((is_caught_up(other) && has_answered) || is_stuck(other))
        };
        let ahead: Vec<_> = up_to(stage).filter(lags).collect();
        let value = if failed.len() > promotion.max_failures.unsigned_abs() as usize {
            Wait::Stopped(listed(failed)).annotation()
        } else if !ahead.is_empty() {
            Wait::Behind(listed(ahead)).annotation()
        } else if promotion.max_parallel.is_some_and(|most| running >= most.unsigned_abs() as usize)
        {
            Wait::Full.annotation()
        } else {
            running += 1;
            inputs.clone()
        };
        if Some(&value) != stack.annotations().get(names::PROMOTION) {
            changes.push((stack, names::PROMOTION, value));
        }
    }
    changes
}

/// Where a set stands. `leaving` are the Stacks of environments that it no longer has.
pub fn readiness(stacks: &[Subject], leaving: &[Subject]) -> Readiness {
    let is_ready = |stack: &&Subject| {
        stack.is_observed() && stack.ready().is_some_and(|ready| ready.status == "True")
    };
    let ready = stacks.iter().filter(is_ready).count();
    let kind = stacks.iter().chain(leaving).next().map(Subject::subject_kind).unwrap_or_default();
    let mut message = format!("{ready} of {} {kind}s are ready", stacks.len());
    let failed: Vec<_> = stacks.iter().filter(|stack| has_failed(stack)).collect();
    let others: Vec<_> =
        stacks.iter().filter(|stack| !is_ready(stack) && !has_failed(stack)).collect();
    for (heading, some) in
        [("Failed", &failed), ("Not yet", &others), ("Leaving", &leaving.iter().collect())]
    {
        if !some.is_empty() {
            message += &format!(". {heading}: {}", listed(some.iter().copied()));
        }
    }
    let waiting = leaving
        .iter()
        .filter(|stack| stack.status.iter().any(|status| status.pending_plan.is_some()));
    if waiting.clone().next().is_some() {
        message += &format!(". Their destroys wait for approval: {}", listed(waiting));
    }
    match (failed.is_empty(), others.is_empty() && leaving.is_empty()) {
        (true, true) => Readiness::at_rest(true, Reason::StacksReady, message),
        (true, false) => Readiness::working(Reason::RollingOut, message),
        (false, _) => Readiness::blocked(&Problem::new(Reason::StacksFailed, message)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const CHANGED: &str = "2026-01-01T00:00:00Z";

    /// Returns the environments that may go ahead, and those that are sent a roll call, which get a `?` after
    /// their name. The state `stale` means done with an older commit, and `unasked` means not checked since the
    /// change.
    fn admitted(promotion: Value, states: [(&str, &str); 3]) -> Vec<String> {
        let stack = |(name, state): (&str, &str)| {
            let (reason, record, value) = match state {
                "done" | "stale" => ("NoDrift", json!({"caughtUp": 1, "rollCall": CHANGED}), "old"),
                "unasked" => ("NoDrift", json!({"caughtUp": 1}), "old"),
                "retrying" => ("Applying", json!({"wants": "new", "failures": 1}), "new"),
                "reporting" => ("PlanOnly", json!({"wants": "new"}), "new"),
                "failed" => ("ApplyFailed", json!({"wants": "new"}), "new"),
                "running" => ("Applying", json!({"wants": "new"}), "new"),
                _ => ("AwaitingPromotion", json!({"wants": "new", "wantedAt": CHANGED}), "old"),
            };
            let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
            let revision = if state == "stale" { "main@sha1:1" } else { "main@sha1:2" };
            serde_json::from_value(json!({
                "metadata": {"name": name, "generation": 1, "labels": {names::ENVIRONMENT: name}, "annotations": {names::PROMOTION: value, names::ROLL_CALL: record["rollCall"].as_str().unwrap_or_default()}},
                "spec": {"source": {"git": {"url": "https://example.com/a"}}},
                "status": {"observedGeneration": 1, "revision": revision, "conditions": [ready], "record": record},
            }))
            .unwrap()
        };
        let promotion: Promotion = serde_json::from_value(promotion).unwrap();
        let stages = stages(&promotion, &states.map(|(name, _)| name)).unwrap();
        let said = |(stack, _, value): (&Subject, _, String)| match value.as_str() {
            "new" => Some(stack.name_any()),
            CHANGED => Some(stack.name_any() + "?"),
            _ => None,
        };
        admit(&promotion, &states.map(stack), &stages).into_iter().filter_map(said).collect()
    }

    #[test]
    fn a_pattern_that_matches_nothing_is_refused_if_it_may_have_put_an_environment_last() {
        let stages = |order: [&str; 2]| {
            let promotion = serde_json::from_value(json!({"order": order})).unwrap();
            stages(&promotion, &["dev-eu", "prod"]).map_err(|problem| problem.message)
        };
        assert_eq!(stages(["dev-*", "prod"]), Ok(vec![0, 1]));
        assert_eq!(stages(["preview-*", "*"]), Ok(vec![1, 1]));
        let refusal = stages(["dve-*", "prod"]).unwrap_err();
        assert!(
            refusal.contains(
                r#""dve-*", which matches no environment, and nothing that matches "dev-eu""#
            ),
            "{refusal}"
        );
    }

    #[test]
    fn a_stage_starts_once_the_one_before_has_the_same_commit_and_within_the_limits() {
        let (ordered, tolerant) =
            (json!({"order": ["dev"]}), json!({"order": ["dev"], "maxFailures": 1}));
        for (promotion, [dev, eu], expected) in [
            (&ordered, ["waits", "waits"], &["dev"][..]),
            (&ordered, ["running", "waits"], &[]),
            (&ordered, ["stale", "waits"], &[]),
            (&ordered, ["unasked", "waits"], &["dev?"]),
            (&ordered, ["done", "retrying"], &[]),
            (&json!({"maxParallel": 1}), ["reporting", "waits"], &["eu"]),
            (&ordered, ["done", "waits"], &["eu", "us"]),
            (&ordered, ["failed", "waits"], &[]),
            (&ordered, ["done", "failed"], &[]),
            (&ordered, ["waits", "failed"], &["dev"]),
            (&tolerant, ["failed", "waits"], &["eu", "us"]),
            (&tolerant, ["failed", "failed"], &[]),
            (&json!({"maxParallel": 2}), ["running", "waits"], &["eu"]),
        ] {
            let admitted = admitted(promotion.clone(), [("dev", dev), ("eu", eu), ("us", "waits")]);
            assert_eq!(admitted, expected, "{promotion} {dev} {eu}");
        }
    }
}
