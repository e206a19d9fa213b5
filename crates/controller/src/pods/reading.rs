//! Reading from a pod's status why its runner has not started, or how it has ended.

use std::time::Duration;

use furrow_api::{Reason, names};
use furrow_core::Problem;
use furrow_runner::{Fate, Obstacle};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Event, Pod, PodCondition,
};
use kube::ResourceExt;

/// A pod that is still there this long after its grace period is on a node that does not answer.
const OVERDUE: Duration = Duration::from_secs(120);

fn runner(pod: &Pod) -> Option<&ContainerStatus> {
    let statuses = pod.status.as_ref()?.container_statuses.as_ref()?;
    statuses.iter().find(|status| status.name == names::RUNNER_CONTAINER)
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|one| one.type_ == kind && one.status == status)
}

/// How the container ended, even if it has been started again.
fn end(status: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    [&status.last_state, &status.state]
        .into_iter()
        .flatten()
        .find_map(|state| state.terminated.as_ref())
}

fn said(reason: &Option<String>, message: &Option<String>) -> String {
    let words: Vec<&str> = [reason, message]
        .into_iter()
        .flatten()
        .map(|text| text.trim().trim_end_matches('.'))
        .collect();
    words.join(": ")
}

pub(super) fn pending(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        Reason::RunnerPending,
        format!("The runner can't start: {why}. Fix that, or the RunnerProfile"),
    )
}

/// Whether the runner's container is running for the first time.
pub(super) fn is_fresh(pod: &Pod) -> bool {
    runner(pod).is_some_and(|status| status.restart_count == 0 && is_running(status))
}

fn is_running(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.running.is_some())
}

/// Builds an obstacle from a message. Kubernetes has no code for a lack of capacity, so the text is searched.
fn hindered(why: &str) -> Obstacle {
    let signs =
        ["Insufficient", "Too many pods", "exceeded quota", "Multi-Attach", "ReadWriteOncePod"];
    Obstacle { problem: pending(why), crowded: signs.iter().any(|sign| why.contains(sign)) }
}

/// What the pod's status says holds it up.
pub(super) fn obstacle(pod: &Pod) -> Option<Obstacle> {
    if let Some(found) = condition(pod, "PodScheduled", "False") {
        // The scheduler's thoughts on preemption follow, and help nobody.
        let why = said(&found.reason, &found.message);
        return why.split(". preemption:").next().map(hindered);
    }
    let status = pod.status.as_ref()?;
    let trouble = |status: &ContainerStatus| {
        let failed = end(status).filter(|end| end.exit_code != 0);
        let waiting =
            status.state.as_ref()?.waiting.as_ref().filter(|waiting| waiting.message.is_some());
        let why = failed.map(|end| said(&end.reason, &end.message));
        let why = why.or(waiting.map(|waiting| said(&waiting.reason, &waiting.message)))?;
        Some(Obstacle {
            problem: pending(format!("container {}: {why}", status.name)),
            crowded: false,
        })
    };
    [&status.init_container_statuses, &status.container_statuses]
        .into_iter()
        .flatten()
        .flatten()
        .find_map(trouble)
}

/// What a warning about the Job or its pod says holds it up.
pub(super) fn warning(event: &Event) -> Obstacle {
    // The part before has the name of the pod, which differs at each attempt.
    let message = event
        .message
        .as_ref()
        .map(|text| text.split("is forbidden: ").last().unwrap_or(text).into());
    hindered(&said(&event.reason, &message))
}

fn cause(pod: &Pod, end: Option<&ContainerStateTerminated>) -> Problem {
    let (name, status) = (pod.name_any(), pod.status.clone().unwrap_or_default());
    let (reason, what) = match (end, condition(pod, "DisruptionTarget", "True")) {
        (Some(end), _) if end.reason.as_deref() == Some("OOMKilled") => (
            Reason::OutOfMemory,
            "was OOMKilled. Raise resources.limits.memory in the RunnerProfile".into(),
        ),
        _ if status.reason.is_some() => {
            (Reason::RunnerFailed, format!("failed: {}", said(&status.reason, &status.message)))
        }
        (_, Some(found)) => {
            (Reason::Interrupted, format!("was stopped: {}", said(&found.reason, &found.message)))
        }
        (Some(end), _) if pod.metadata.deletion_timestamp.is_none() => (
            Reason::RunnerFailed,
            format!("exited with code {}: {}", end.exit_code, said(&end.reason, &end.message)),
        ),
        _ => (Reason::Interrupted, "was deleted".into()),
    };
    Problem::new(reason, format!("The runner's pod {name} {what}"))
}

/// Determines from the pod's status what happened to the runner that first ran in it.
pub(super) fn fate(pod: Option<&Pod>, now: Timestamp) -> Fate {
    let Some(pod) = pod else {
        return Fate::Unknown(Problem::new(Reason::Interrupted, "The runner's pod is gone"));
    };
    let (end, deadline) = (runner(pod).and_then(end), pod.metadata.deletion_timestamp.as_ref());
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_over = matches!(phase, Some("Succeeded" | "Failed"));
    match end {
        Some(end) if is_over || deadline.is_some() && !runner(pod).is_some_and(is_running) => {
            Fate::Ended(cause(pod, Some(end)), end.finished_at.as_ref().map_or(now, |time| time.0))
        }
        Some(end) => Fate::Survived(Some(cause(pod, Some(end)))),
        // Only the kubelet knows whether the container has ended, and it has not reported that.
        None if is_over || deadline.is_some_and(|time| time.0 + OVERDUE < now) => {
            Fate::Unknown(cause(pod, None))
        }
        None => Fate::OutOfReach,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_kubelets_word_on_the_container_proves_an_end() {
        let fate = |deleted: Option<&str>, phase: &str, state: &Value| {
            let container = json!({"name": "runner", "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0});
            let pod = json!({"metadata": {"deletionTimestamp": deleted}, "status": {"phase": phase, "containerStatuses": [container]}});
            fate(
                Some(&serde_json::from_value(pod).unwrap()),
                "2026-01-01T01:00:00Z".parse().unwrap(),
            )
        };
        let (running, ended) = (json!({"running": {}}), json!({"terminated": {"exitCode": 137}}));
        let (just, long_ago) = (Some("2026-01-01T00:59:30Z"), Some("2026-01-01T00:00:00Z"));
        assert_eq!(fate(None, "Running", &running), Fate::OutOfReach);
        assert_eq!(fate(just, "Running", &running), Fate::OutOfReach);
        assert!(matches!(fate(long_ago, "Running", &running), Fate::Unknown(_)));
        assert!(matches!(fate(None, "Failed", &running), Fate::Unknown(_)));
        assert!(matches!(fate(None, "Running", &ended), Fate::Survived(_)));
        assert!(matches!(fate(just, "Running", &ended), Fate::Ended(..)));
    }
}
