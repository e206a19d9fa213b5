//! What a Stack waits for of those that it depends on, and of those that depend on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use furrow_api::{Cause, Dependency, NameRef, Reason, Record, StackKey, Subject, names};
use kube::ResourceExt;

use crate::Problem;

/// All that a Stack depends on, directly or not; `None` for one that does not exist.
pub type Upstream = BTreeMap<StackKey, Option<Subject>>;

/// `host/path`, however the address is written.
pub fn place(address: &str) -> String {
    let address = address.to_lowercase();
    let rest =
        address.split_once("://").map_or(address.replacen(':', "/", 1), |(_, rest)| rest.into());
    let rest = rest.split_once('@').map_or(&*rest, |(_, rest)| rest).trim_end_matches('/');
    rest.trim_end_matches(".git").into()
}

/// Whether `other` follows the same source and the same branch, tag or range as `stack`, but is at another
/// revision than `revision`.
pub fn is_elsewhere(stack: &Subject, revision: &str, other: &Subject) -> bool {
    let (source, place) = (stack.spec.source(), |of: &Subject| Some(place(&of.source_address()?)));
    let (own, theirs) =
        (place(stack), other.status.as_ref().and_then(|status| status.revision.as_deref()));
    let Some(theirs) = theirs.filter(|_| own.is_some() && own == place(other)) else {
        return false;
    };
    let name = |revision: &str| revision.rsplit_once('@').map(|(name, _)| name.to_owned());
    let is_same_line = source.selector() == other.spec.source().selector()
        || name(revision).is_some_and(|own| Some(own) == name(theirs));
    is_same_line && theirs != revision
}

/// Whether the two follow one branch, tag or range, however their specs say so.
pub fn follows_same_line(stack: &Subject, other: &Subject) -> bool {
    let name = |of: &Subject| {
        let revision =
            of.status.as_ref().and_then(|status| status.revision.as_ref()?.rsplit_once('@'));
        let branch = of.spec.source().git.as_ref().and_then(|git| git.branch.clone());
        branch.or(revision.map(|(name, _)| name.to_owned()))
    };
    stack.spec.source().selector() == other.spec.source().selector()
        || name(stack).is_some_and(|own| Some(own) == name(other))
}

/// Whether the Stack is where its source is, and not at a revision that a person has named.
pub fn follows_its_source(record: &Record) -> bool {
    record.operation.as_ref().is_none_or(|operation| operation.revision.is_none())
}

/// Whether the Stack has nothing to apply at its own revision.
pub fn is_caught_up(stack: &Subject) -> bool {
    let record = stack.status.as_ref().map(|status| &status.record);
    !stack.is_deleting()
        && record.is_some_and(|record| record.caught_up == Some(stack.generation()))
}

/// Returns the Stack's current entry for [`names::FILLED_FROM`]: its name and its count of applies, such as
/// `db=3`.
pub fn filling(stack: &Subject) -> String {
    format!(
        "{}={}",
        stack.name_any(),
        stack.status.as_ref().map_or(0, |status| status.record.applies)
    )
}

/// Whether the Stack's spec has outputs that `other` had before its last apply.
fn is_stale(stack: &Subject, other: &Subject) -> bool {
    let (name, now) = (format!("{}=", other.name_any()), filling(other));
    let mut entries =
        stack.annotations().get(names::FILLED_FROM).into_iter().flat_map(|list| list.split(','));
    entries.any(|entry| entry.starts_with(&name) && entry != now)
}

/// A chain of dependencies from the Stack back to itself.
pub fn cycle(stack: &Subject, upstream: &Upstream) -> Option<Problem> {
    let (own, mut seen) = (stack.key(), BTreeSet::new());
    let mut paths = VecDeque::from([(vec![own.clone()], stack)]);
    while let Some((path, last)) = paths.pop_front() {
        for next in last.dependencies() {
            let path = [&path[..], std::slice::from_ref(&next)].concat();
            if next == own {
                let names: Vec<_> =
                    path.iter().map(|key| NameRef::to(key, &own.namespace).to_string()).collect();
                let message = format!(
                    "These depend on each other: {}. Remove one of these dependencies",
                    names.join(" needs ")
                );
                return Some(Problem::new(Reason::DependencyCycle, message));
            }
            if let Some(Some(found)) = upstream.get(&next)
                && seen.insert(next.clone())
            {
                paths.push_back((path, found));
            }
        }
    }
    None
}

/// A dependency that holds a Stack back.
pub struct Lag {
    /// The dependency.
    pub dependency: Dependency,
    /// What the Stack says of it.
    pub problem: Problem,
    /// Whether it has stopped, so that it will not catch up in a moment.
    pub has_stopped: bool,
    /// Whether it is changing its resources. Nothing goes ahead of it then.
    pub is_applying: bool,
}

/// Each dependency for which the Stack may not go ahead with `revision` yet, the direct ones first.
pub fn lags(stack: &Subject, revision: Option<&str>, upstream: &Upstream) -> Vec<Lag> {
    let (own, direct) = (stack.key().namespace, stack.dependencies());
    let lag = |key: &StackKey| {
        let why = match upstream.get(key)? {
            None => "does not exist".into(),
            Some(other) if other.is_deleting() => "is being deleted".into(),
            Some(other)
                if revision.is_some_and(|revision| is_elsewhere(stack, revision, other)) =>
            {
                "is at another revision of the same source".into()
            }
            Some(other) if is_caught_up(other) && is_stale(stack, other) => {
                "has outputs that its definition has not passed on yet".into()
            }
            Some(other) if is_caught_up(other) => return None,
            // Only the reason is quoted, since the dependency may be in another namespace whose messages this
            // Stack's users may not read.
            Some(other) => match other.ready().filter(|ready| ready.status != "True") {
                Some(ready) => format!("has not applied its changes ({})", ready.reason),
                None => "has not applied its changes".into(),
            },
        };
        let dependency = Dependency::to(key, &own);
        let cause = Cause {
            summary: format!("Waiting for the {} {}, which {why}", key.kind(), dependency.object()),
            kind: Some(key.kind().to_string()),
            object: Some(dependency.object()),
            field: None,
        };
        let other = upstream.get(key)?.as_ref();
        let ready = other.and_then(Subject::ready);
        let is_applying = ready.is_some_and(|ready| {
            Reason::Applying.is(&ready.reason) || Reason::RolloutStuck.is(&ready.reason)
        });
        let is_unready = ready.is_some_and(|ready| ready.status == "False");
        Some(Lag {
            dependency,
            problem: Problem::caused_by(Reason::AwaitingDependency, cause),
            has_stopped: other
                .is_none_or(|other| other.is_observed() && is_unready && !is_applying),
            is_applying,
        })
    };
    direct
        .iter()
        .chain(upstream.keys().filter(|key| !direct.contains(key)))
        .filter_map(lag)
        .collect()
}

/// Returns why the deleted Stack must still wait for the Stacks that depend on it. A Stack that destroys
/// nothing waits only so that its dependants are deleted before its dependencies.
pub fn deletion_gate(
    stack: &Subject,
    upstream: &Upstream,
    dependants: &[Subject],
) -> Option<Problem> {
    let above_goes = upstream.values().flatten().any(Subject::is_deleting);
    let holds = |other: &&Subject| {
        let record = other.status.as_ref().map(|status| &status.record);
        record.is_some_and(|record| record.runs > 0 || record.settled.is_some())
            // In a cycle each would wait for the other.
            && !upstream.contains_key(&other.key())
            && (stack.destroys() || other.is_deleting() || above_goes)
    };
    let own = stack.key().namespace;
    let (leaving, staying): (Vec<_>, Vec<_>) =
        dependants.iter().filter(holds).partition(|other| other.is_deleting());
    let names = |some: &[&Subject]| {
        Vec::from_iter(some.iter().map(|other| NameRef::to(&other.key(), &own).to_string()))
            .join(", ")
    };
    let next = match staying.is_empty() {
        true => format!(
            "These are being deleted first, and their status says what each waits for: {}",
            names(&leaving)
        ),
        false => format!("Delete these, or remove their dependency: {}", names(&staying)),
    };
    let message = format!("The deletion waits until nothing depends on this. {next}");
    (!leaving.is_empty() || !staying.is_empty())
        .then(|| Problem::new(Reason::AwaitingDependants, message))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn gate(stack: &Subject, revision: Option<&str>, upstream: &Upstream) -> Option<Problem> {
        lags(stack, revision, upstream).into_iter().next().map(|lag| lag.problem)
    }

    #[test]
    fn a_spec_that_is_filled_from_earlier_outputs_waits_for_the_new_ones() {
        let status = json!({"record": {"applies": 2, "caughtUp": 1}});
        let above = json!({"metadata": {"name": "a", "generation": 1}, "spec": {"source": {}}, "status": status});
        let above: Subject = serde_json::from_value(above).unwrap();
        let waits = |from: &str| {
            let own = json!({"metadata": {"annotations": {names::FILLED_FROM: from}}, "spec": {"source": {}, "dependsOn": [{"name": "a"}]}});
            gate(
                &serde_json::from_value(own).unwrap(),
                None,
                &[(above.key(), Some(above.clone()))].into(),
            )
            .is_some()
        };
        assert!(waits("b=2,a=1") && !waits("aa=1,a=2") && !waits(""));
    }

    #[test]
    fn revisions_are_compared_only_on_one_line_of_one_repository() {
        let source = json!({"git": {"url": "https://example.com/a/b.git"}});
        let own = Subject::new(
            "own",
            furrow_api::SubjectSpec::Stack(
                serde_json::from_value(json!({"source": source})).unwrap(),
            ),
        );
        let elsewhere = |git: Value, revision: &str| {
            let other = json!({"metadata": {}, "spec": {"source": {"git": git}}, "status": {"revision": revision}});
            is_elsewhere(&own, "main@sha1:2", &serde_json::from_value(other).unwrap())
        };
        assert!(elsewhere(json!({"url": "https://example.com/a/b"}), "main@sha1:1"));
        assert!(elsewhere(
            json!({"url": "git@example.com:a/b.git", "branch": "main"}),
            "main@sha1:1"
        ));
        assert!(!elsewhere(json!({"url": "https://example.com/a/b.git"}), "main@sha1:2"));
        assert!(!elsewhere(
            json!({"url": "https://example.com/a/b.git", "tag": "v1"}),
            "v1@sha1:1"
        ));
        assert!(!elsewhere(json!({"url": "https://example.com/a/c.git"}), "main@sha1:1"));
    }

    #[test]
    fn what_a_gate_waits_for_is_read_back_from_its_message() {
        for namespace in ["own", "other"] {
            let spec = json!({"source": {}, "dependsOn": [{"name": "a", "namespace": namespace}]});
            let stack = json!({"metadata": {"name": "s", "namespace": "own"}, "spec": spec});
            let stack: Subject = serde_json::from_value(stack).unwrap();
            let missing: Upstream =
                stack.dependencies().into_iter().map(|key| (key, None)).collect();
            let awaited = gate(&stack, None, &missing).unwrap().cause.unwrap().object.unwrap();
            assert_eq!(awaited.key("own").to_string(), format!("{namespace}/a"));
        }
    }
}
