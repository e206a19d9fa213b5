//! What the command line asks the controller in a Query, and the answers. No type here can be printed.

use std::collections::BTreeMap;

use furrow_api::StackKey;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Log;
use crate::audit::Entry;
use crate::catalog::{Resource, Usage};
use crate::diff::{Diff, Stored};

/// One Query. An object holds about a mebibyte, so a larger payload or answer takes several.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Asks for the age recipient that payloads are encrypted to.
    Recipient,
    /// Brings a part of the payload of a question that is still to be asked.
    Upload {
        /// The question, which the asker must be allowed to ask.
        question: Question,
        /// What all parts of one payload share.
        id: String,
    },
    /// Asks, and brings the last part of the payload.
    Ask {
        /// The question.
        question: Question,
        /// The id of its earlier parts, and of its answer's later ones.
        id: String,
    },
    /// Asks for the next part of an answer.
    More {
        /// The id that the question had.
        id: String,
    },
}

/// Something that only the controller can tell or do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Question {
    /// Asks for a [`Listing`] of the audit trail.
    Audit(AuditFilter),
    /// Removes a plan's diff from a Stack's audit trail.
    Redact {
        /// The Stack.
        stack: StackKey,
        /// The plan's id.
        plan: String,
        /// Why.
        reason: String,
    },
    /// Asks what is [`Found`].
    Find {
        /// The text to look for.
        text: String,
        /// The one namespace to look in.
        namespace: Option<String>,
        /// The most resources to list.
        limit: usize,
    },
    /// Has the payload, which is a checkout's archive, [`Previewed`] for this Stack.
    Preview(StackKey),
    /// Works on a store that is in a bucket, for a backup or a restore.
    Store(StoreCall),
}

/// Which entries of the audit trail to list.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuditFilter {
    /// The one namespace.
    pub namespace: Option<String>,
    /// Only the trails of these names, with those of their earlier names.
    pub names: Vec<String>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The first time that is too late.
    pub until: Option<Timestamp>,
    /// Only what this user has done.
    pub by: Option<String>,
    /// Only these events, by their names.
    pub events: Vec<String>,
    /// Only what is about this plan, or this Run.
    pub plan: Option<String>,
    /// Whether to add the diffs.
    pub with_diffs: bool,
}

/// One call of the store's. Bytes go as the payload.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StoreCall {
    /// Reads an object. The answer is its version, if it exists.
    Get(String),
    /// Writes one that is at this version. The answer says whether it was.
    Put(String, Option<String>),
    /// Removes one.
    Delete(String),
    /// Lists all keys, with their times.
    List,
}

/// Entries of the audit trail.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// Their diffs by digest, as far as those are kept. One that has been redacted is `None`.
    pub diffs: BTreeMap<String, Option<Stored>>,
    /// What is wrong with the chains.
    pub gaps: Vec<String>,
}

/// What a search has found.
#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    /// The resources.
    pub resources: Vec<Owned<Resource>>,
    /// Whether there are more than the limit.
    pub truncated: bool,
    /// The engines, providers and modules.
    pub versions: Vec<Owned<Usage>>,
}

/// Something of a Stack's.
#[derive(Serialize, Deserialize)]
pub struct Owned<T> {
    /// The Stack's namespace.
    pub namespace: String,
    /// Its name, or that of the state if it has no Stack any more.
    pub stack: String,
    /// Whether it has none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphaned: bool,
    /// The thing.
    #[serde(flatten)]
    pub item: T,
}

/// The plan of a person's checkout.
#[derive(Serialize, Deserialize)]
pub struct Previewed {
    /// Its diff, if it has changes.
    pub diff: Option<Diff>,
    /// Why it failed, or would be denied.
    pub failure: Option<String>,
    /// Its log.
    pub log: Option<Log>,
}

impl AuditFilter {
    /// Whether it lets the entry through. The namespace and the names choose trails, and are not looked at.
    pub fn admits(&self, entry: &Entry) -> bool {
        let is_about = |plan: &String| {
            entry.plan.as_ref().is_some_and(|id| id.as_str() == plan)
                || entry.run.as_ref().is_some_and(|run| {
                    // A Run's name ends in the number that `furrow history` shows.
                    run == plan || run.rsplit('-').next() == Some(plan)
                })
        };
        self.since.is_none_or(|since| entry.time >= since)
            && self.until.is_none_or(|until| entry.time < until)
            && self.by.as_ref().is_none_or(|by| by.eq_ignore_ascii_case(&entry.by))
            && (self.events.is_empty()
                || self
                    .events
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&entry.event.to_string())))
            && self.plan.as_ref().is_none_or(is_about)
    }
}
