//! What the index keeps of one object.

use std::collections::BTreeSet;

use furrow_api::{ResourceRequest, StackKey, StackSet, Subject, SubjectKind, names};
use furrow_client::subjects;
use furrow_core::Health;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use serde_json::Value;

use crate::access::at;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Stack,
    Release,
    Request,
    Set,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Stack, Self::Release, Self::Request, Self::Set];

    pub fn of(kind: SubjectKind) -> Self {
        if kind == SubjectKind::Stack { Self::Stack } else { Self::Release }
    }

    pub fn name(self) -> &'static str {
        ["Stack", "Release", "Request", "StackSet"][self as usize]
    }

    /// Its resource, as a role names it.
    pub fn plural(self) -> &'static str {
        ["stacks", "releases", "resourcerequests", "stacksets"][self as usize]
    }

    /// Kubernetes' names need no escaping in a path.
    pub fn link(self, key: &StackKey) -> String {
        at(&format!(
            "/{}/{}/{}",
            ["stacks", "releases", "requests", "sets"][self as usize],
            key.namespace,
            key.bare()
        ))
    }

    pub(super) fn resource(self) -> ApiResource {
        match self {
            Self::Stack => SubjectKind::Stack.resource(),
            Self::Release => SubjectKind::Release.resource(),
            Self::Request => ApiResource::erase::<ResourceRequest>(&()),
            Self::Set => ApiResource::erase::<StackSet>(&()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Row {
    pub kind: Kind,
    /// A Release's is as the flow has it.
    pub key: StackKey,
    pub health: Health,
    pub message: String,
    pub since: Option<Timestamp>,
    /// The Run whose plan waits for a person.
    pub waiting: Option<String>,
    /// Who has approved that so far.
    pub approvers: Vec<String>,
    /// Whether the last apply has failed, and nothing has made up for it.
    pub is_unfinished: bool,
    /// The revision that the resources last matched, and the newest that has been seen.
    pub running: Option<String>,
    pub newest: Option<String>,
    pub dependencies: BTreeSet<StackKey>,
    /// The name of its StackSet, and its environment there.
    pub member: Option<(String, String)>,
    labels: Vec<String>,
    /// All that a search looks through, in lower case.
    words: String,
}

impl Row {
    /// It goes by the status alone, so an object whose spec can't be read is still listed.
    pub(super) fn of(kind: Kind, object: &DynamicObject) -> Self {
        let (status, record) = (&object.data["status"], &object.data["status"]["record"]);
        let conditions: Vec<_> =
            serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
        let (health, own) = (Health::of(&conditions), StackKey::of(object));
        let ready = conditions.iter().find(|condition| condition.type_ == "Ready");
        let (reason, message) = ready
            .map_or(("", "Not seen by a controller yet"), |ready| (&ready.reason, &ready.message));
        let labels = Vec::from_iter(
            object.labels().iter().map(|(key, value)| format!("{key}={value}").to_lowercase()),
        );
        let waits =
            status["pendingPlan"].is_string() && matches!(health, Health::Waiting | Health::Held);
        let (text, label) = (
            |value: &Value| value.as_str().map(String::from),
            |name| object.labels().get(name).cloned(),
        );
        // Ready may have been false for long before the failure.
        let failed = record["failure"]["at"]
            .as_str()
            .and_then(|at| at.parse().ok())
            .filter(|_| health <= Health::Held);
        Self {
            kind,
            health,
            words: format!("{own} {reason} {message} {}", labels.join(" ")).to_lowercase(),
            labels,
            key: if kind == Kind::Release { SubjectKind::Release.key(own) } else { own },
            message: message.into(),
            since: failed.or(ready.map(|ready| ready.last_transition_time.0)),
            waiting: text(&status["lastRun"]).filter(|_| waits),
            approvers: serde_json::from_value(record["approvals"]["given"].clone())
                .unwrap_or_default(),
            is_unfinished: record["unfinished"] == true
                && health > Health::Held
                && health != Health::Working,
            running: text(&record["matched"]),
            newest: text(&status["revision"]),
            member: label(names::SET).zip(label(names::ENVIRONMENT)),
            dependencies: match kind {
                Kind::Request | Kind::Set => BTreeSet::new(),
                _ => subjects::read(object.clone())
                    .as_ref()
                    .map(Subject::dependencies)
                    .unwrap_or_default(),
            },
        }
    }

    /// Whether it has this word of a search, in lower case. One with `=` is a whole label, with or without its domain.
    pub fn has(&self, word: &str) -> bool {
        match word.split_once('=') {
            Some((_, value)) if !value.is_empty() => self.labels.iter().any(|label| {
                label.strip_suffix(word).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            }),
            _ => self.words.contains(word),
        }
    }
}
