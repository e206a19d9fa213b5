//! When a Stack's resources are next rotated.

use furrow_api::{Phase, Record, Rotation, Run, SubjectSpec};
use jiff::Timestamp;

/// When the next rotation is due.
pub fn due(record: &Record, spec: &SubjectSpec) -> Option<Timestamp> {
    let next = record.rotated?.checked_add(spec.rotation()?.interval?.duration()).ok()?;
    Some(record.rotation_deferred.map_or(next, |deferred| deferred.max(next)))
}

/// Starts the clock, or the rotation that is due. Call it only for a Stack that is at rest.
pub fn advance(record: &mut Record, spec: &SubjectSpec, now: Timestamp) {
    let Some(rotation) = spec.rotation() else {
        (record.rotated, record.rotation_deferred) = (None, None);
        return;
    };
    record.rotated.get_or_insert(now);
    if due(record, spec).is_none_or(|due| due > now) {
        return;
    }
    (record.operation, record.rotating) = (Some(rotation.operation()), true);
    // If its plan finds nothing to replace, no Run says when to try again.
    record.rotation_deferred = now.checked_add(spec.retry().max_interval.duration()).ok();
}

/// Drops a scheduled rotation that the spec no longer asks for.
pub fn revise(record: &mut Record, spec: &SubjectSpec) {
    if record.rotating && record.operation != spec.rotation().map(Rotation::operation) {
        (record.operation, record.rotating) = (None, false);
    }
}

/// Takes in a finished Run. A rotation that a person turns down is skipped, and one that fails is
/// offered again.
pub(crate) fn ended(record: &mut Record, spec: &SubjectSpec, run: &Run, now: Timestamp) {
    let operation = run.spec.plan.operation.as_ref();
    let Some(rotation) =
        spec.rotation().filter(|rotation| operation.is_some_and(|one| rotation.is_done_by(one)))
    else {
        return;
    };
    let at = run.status.as_ref().and_then(|status| status.finished_at).unwrap_or(now);
    let wait = match run.phase() {
        Phase::Applied => return (record.rotated, record.rotation_deferred) = (Some(at), None),
        Phase::Rejected | Phase::Cancelled | Phase::Reported => rotation.interval,
        _ => Some(spec.retry().max_interval),
    };
    record.rotation_deferred = wait.and_then(|wait| at.checked_add(wait.duration()).ok());
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_rotation_is_due_an_interval_after_the_last_and_one_that_is_rejected_is_skipped() {
        let rotation = json!({"resources": ["a.b"], "interval": "10h"});
        let spec: SubjectSpec = SubjectSpec::Stack(
            serde_json::from_value(json!({"source": {}, "rotation": rotation})).unwrap(),
        );
        let hour = |count: u64| Timestamp::UNIX_EPOCH + Duration::from_secs(count * 3600);
        let mut record = Record::default();
        for now in [0, 9, 10] {
            advance(&mut record, &spec, hour(now));
            assert_eq!(record.operation.is_some(), now == 10);
        }
        let mut revised = record.clone();
        revise(&mut revised, &spec);
        assert_eq!(revised, record);
        revise(
            &mut revised,
            &SubjectSpec::Stack(serde_json::from_value(json!({"source": {}})).unwrap()),
        );
        assert_eq!(revised.operation, None);

        let plan = furrow_api::Plan { operation: record.operation.clone(), ..Default::default() };
        let run = furrow_api::RunSpec {
            subject: Default::default(),
            number: 1,
            plan,
            decision: None,
            approvals: Vec::new(),
            emergency: None,
        };
        for (phase, expected) in [
            (Phase::Failed, hour(12) + spec.retry().max_interval.duration()),
            (Phase::Rejected, hour(22)),
            (Phase::Applied, hour(22)),
        ] {
            let status = Some(furrow_api::RunStatus { phase, ..Default::default() });
            ended(&mut record, &spec, &Run { status, ..Run::new("run", run.clone()) }, hour(12));
            assert_eq!(due(&record, &spec), Some(expected), "{phase:?}");
            assert_eq!(record.rotated, Some(hour(if phase == Phase::Applied { 12 } else { 0 })));
        }
    }
}
