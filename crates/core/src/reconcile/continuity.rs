//! Telling whether a state follows from the one that a Stack last saw. A plan against one that
//! does not would make resources again, or destroy someone else's.

use furrow_api::{KnownState, Reason, Record, StackKey, Subject};

use crate::Problem;

/// Why the Stack must hold on finding this state. `changes` says whether a plan against it has any.
pub fn breach(
    stack: &Subject,
    known: &KnownState,
    found: &KnownState,
    changes: bool,
) -> Option<Problem> {
    let place = |state: &KnownState| {
        state.backend.as_ref().map_or("Furrow".into(), |kind| format!("the {kind} backend"))
    };
    let (same, count) = (found.lineage == known.lineage, known.resources);
    // Someone has destroyed it all by hand, which is what a deleted Stack wants.
    let emptied = same && found.serial > known.serial && stack.is_deleting();
    let back = "Undo the change, or bring the state there";
    let (what, fix) = if count == 0 || emptied {
        return None;
    } else if found.resources == 0 {
        (
            match count {
                1 => format!("lacks the one resource that the Stack last had in {}", place(known)),
                _ => format!(
                    "has none of the {count} resources that the Stack last had in {}",
                    place(known)
                ),
            },
            back,
        )
    } else if let Some(problem) = other_engine(stack, known, found) {
        return Some(problem);
    } else if changes && !same {
        (format!("has the lineage {}, and the Stack's has {}", found.lineage, known.lineage), back)
    } else if (changes || (same && found.backend.is_none())) && found.serial < known.serial {
        let what = format!(
            "is older (serial {}) than the Stack's (serial {}), as after a restore from a backup",
            found.serial, known.serial
        );
        (what, "Bring back the newer one")
    } else {
        return None;
    };
    let (place, workspace) = (place(found), stack.spec.workspace());
    let message = format!(
        "The state in {place}, workspace {workspace}, {what}. {fix} with furrow state push or the engine's `init -migrate-state`"
    );
    Some(hold(stack, &message))
}

/// Returns a problem if the state has resources and was last used by another engine than the Stack's. This is
/// the part of [`breach`] that does not need to inspect the resources.
pub fn other_engine(stack: &Subject, known: &KnownState, found: &KnownState) -> Option<Problem> {
    let engine = found.engine;
    let writer = found.writer.filter(|writer| Some(*writer) != known.writer);
    let other =
        [Some(known.engine), writer].into_iter().flatten().find(|other| *other != engine)?;
    let message = format!(
        "The state was last used by {other:?}, and spec.engine is {engine:?}, which would take it over"
    );
    (known.resources > 0).then(|| hold(stack, &message))
}

/// Why a Release must hold on finding its target at another address, with no Helm record there.
pub fn other_cluster(stack: &Subject, key: &StackKey, record: &Record) -> Option<Problem> {
    if crate::reconcile::ownership::is_new(record) {
        return None;
    }
    let cause = format!(
        "The target is now a cluster at another address, which has no release {key}. It would be installed a second time, and stay in the earlier cluster"
    );
    Some(hold(stack, &cause))
}

fn hold(stack: &Subject, cause: &str) -> Problem {
    let accept = stack.command("recover");
    Problem::new(
        Reason::StateConflict,
        format!("{cause}. To accept it as it is: {accept} --accept-state"),
    )
}

#[cfg(test)]
mod tests {
    use furrow_api::EngineName::{OpenTofu, Terraform};

    use super::*;

    #[test]
    fn only_a_state_that_follows_from_the_known_one_passes() {
        let stack = Subject::new(
            "s",
            furrow_api::SubjectSpec::Stack(serde_json::from_str(r#"{"source": {}}"#).unwrap()),
        );
        let known =
            KnownState { lineage: "a".into(), serial: 5, resources: 2, ..KnownState::default() };
        let like = || known.clone();
        for (found, changes, cause) in [
            (KnownState { serial: 9, resources: 1, writer: Some(OpenTofu), ..like() }, true, None),
            (KnownState { lineage: "b".into(), serial: 1, ..like() }, false, None),
            (KnownState { serial: 6, resources: 0, ..like() }, false, Some("none of the 2")),
            (KnownState { lineage: "b".into(), ..like() }, true, Some("lineage b")),
            (KnownState { serial: 4, ..like() }, true, Some("is older")),
            (KnownState { engine: Terraform, ..like() }, false, Some("used by OpenTofu")),
            (KnownState { writer: Some(Terraform), ..like() }, false, Some("used by Terraform")),
        ] {
            let message = breach(&stack, &known, &found, changes).map(|problem| problem.message);
            assert_eq!(message.is_some(), cause.is_some(), "{found:?}");
            assert!(message.zip(cause).is_none_or(|(message, cause)| message.contains(cause)));
        }
    }
}
