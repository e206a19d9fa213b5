//! A plan's changes, field by field, as a viewer may see them.
//!
//! A planner turns each side of a change into a [`Value`], and a [`Comparison`] finds the [`Field`]s
//! in which the two differ. It hides secrets, and cuts nothing before it has compared. The resulting
//! [`Diff`] is stored once. The terminal, Markdown, JSON and the dashboard all show that one form.

mod alignment;
mod compare;
mod document;
mod field;
mod identity;
mod limit;
mod lines;
mod print;
mod rule_input;
mod stored;
mod text;
pub(crate) mod warning;

use furrow_api::{ApplyProgress, Change, ChangeAction, Plan, PlanId, Ruling, Summary};
use serde::{Deserialize, Serialize};

pub use self::compare::Comparison;
pub use self::field::{Element, Field, Shown};
pub use self::lines::{Line, LineKind};
pub use self::rule_input::change_for_rules;
pub use self::stored::Stored;
pub use self::text::{render_changes, render_entry};
use crate::formats::text::{printable, shortened};
pub use crate::value::Value;
use crate::{Digest, Masker, Warning};

/// The masked changes of one plan. A field that is added later must be left out when it is empty,
/// or the digests of stored diffs would change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// The plan.
    pub plan: PlanId,
    /// The counts, which cover all changes.
    pub summary: Summary,
    /// The changes that fit.
    pub changes: Vec<Entry>,
    /// How many did not.
    pub omitted: usize,
    /// What was changed by others since the last apply, where it has a bearing on the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<Entry>,
    /// What else the apply does, such as running a hook or using a newer provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The engine's warnings, failed checks among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// What each rule has said of the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Ruling>,
    /// The engine's own text of the plan, masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_text: Option<String>,
}

/// What happens to one resource, output, action or object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its address.
    pub address: String,
    /// What happens.
    pub action: ChangeAction,
    /// Whether a replacement makes the new resource before it deletes the old one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_before_destroy: bool,
    /// Whether it is a chart's hook.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hook: bool,
    /// What else is worth knowing, such as why it is deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The unchanged attributes that tell which resource it is, such as `id = "sg-1"`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub identity: String,
    /// The fields that change.
    pub fields: Vec<Field>,
    /// The attributes that an import takes over as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported: Vec<Field>,
    /// How many more fields there are than fit.
    #[serde(default)]
    pub omitted_fields: usize,
    /// How far an apply that failed came with it. This comes from the Run, and is not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ApplyResult>,
}

/// How far an apply that failed came with one change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApplyResult {
    /// The change was made.
    Done,
    /// It was started, and failed or was interrupted. Part of it may have been made.
    Unfinished,
    /// It was not made.
    NotDone,
}

impl ApplyResult {
    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Unfinished => "unfinished",
            Self::NotDone => "not done",
        }
    }
}

impl Entry {
    /// An entry with no fields, under a masked address.
    pub fn new(address: &str, action: ChangeAction, masker: &Masker) -> Self {
        Self {
            address: label(address, masker),
            action,
            create_before_destroy: false,
            hook: false,
            notes: Vec::new(),
            identity: String::new(),
            fields: Vec::new(),
            imported: Vec::new(),
            omitted_fields: 0,
            result: None,
        }
    }

    /// The sign before its address, which is the engines' where they have one.
    pub fn sign(&self) -> &'static str {
        match self.action {
            ChangeAction::Create => "+",
            ChangeAction::Update => "~",
            ChangeAction::Replace if self.create_before_destroy => "+/-",
            ChangeAction::Replace => "-/+",
            ChangeAction::Delete => "-",
            ChangeAction::Forget => ".",
            ChangeAction::Import => "<-",
            ChangeAction::Move => "->",
            ChangeAction::Read => "<=",
            ChangeAction::Invoke | ChangeAction::Run => "!",
            ChangeAction::Unrecognized => "?",
        }
    }
}

impl Diff {
    /// The digest of all that it shows.
    pub fn digest(&self) -> String {
        Digest::of(serde_json::to_vec(self).unwrap_or_default()).to_string()
    }

    /// Whether this is the plan's diff, unaltered. A Run from an earlier version of Furrow has no digest of its
    /// diff, so only the id, the counts, the list of changes and the verdicts are compared then.
    pub fn is_of(&self, plan: &Plan) -> bool {
        match &plan.diff_digest {
            Some(digest) => *digest == self.digest(),
            None => {
                self.plan == plan.id
                    && self.summary == plan.summary
                    && self.listed() == plan.changes
                    && self.verdicts == plan.verdicts
            }
        }
    }

    /// Marks each change with how far the apply came.
    pub fn show_progress(&mut self, progress: &ApplyProgress) {
        let results = [
            (&progress.done, ApplyResult::Done),
            (&progress.unfinished, ApplyResult::Unfinished),
            (&progress.not_done, ApplyResult::NotDone),
        ];
        for (places, result) in results {
            for place in places {
                if let Some(entry) = self.changes.get_mut(place.unsigned_abs() as usize) {
                    entry.result = Some(result);
                }
            }
        }
    }

    /// The names of the outputs that it shows a change of.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter_map(|entry| entry.address.strip_prefix("output."))
    }

    /// The change list of a Run.
    pub fn listed(&self) -> Vec<Change> {
        (self.changes.iter().take(Plan::MAX_CHANGES))
            .map(|entry| Change { address: entry.address.clone(), action: entry.action })
            .collect()
    }
}

/// A name that is safe to show.
pub fn label(text: &str, masker: &Masker) -> String {
    shortened(printable(&masker.mask(text)), 1024)
}
