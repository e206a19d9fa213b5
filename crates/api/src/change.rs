//! What a plan changes, and how far its apply came.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One thing that a plan changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// The resource's address. An output is `output.NAME`.
    pub address: String,
    /// The planned action.
    pub action: ChangeAction,
}

/// What a plan does to one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ChangeAction {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is deleted and made again, in either order.
    Replace,
    /// It is deleted.
    Delete,
    /// It stays, and is no longer managed.
    Forget,
    /// It exists, and becomes managed.
    Import,
    /// It gets another address.
    Move,
    /// It is read during the apply.
    Read,
    /// It is one of Terraform's actions, and is invoked.
    Invoke,
    /// It is a chart's hook that has not changed, and is run.
    Run,
    /// It is a part of the plan that Furrow does not understand.
    Unrecognized,
}

impl ChangeAction {
    /// Its name in a diff and in a rule.
    pub fn verb(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// How many changes there are of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    /// Resources to create.
    pub create: i32,
    /// Resources to update in place.
    pub update: i32,
    /// Resources to replace.
    pub replace: i32,
    /// Resources to delete.
    pub delete: i32,
    /// Resources to remove from the state without destroying.
    pub forget: i32,
    /// Resources to import.
    pub import: i32,
    /// Resources whose address changes.
    #[serde(rename = "move")]
    pub moves: i32,
    /// Outputs that change.
    pub outputs: i32,
    /// Terraform actions to invoke.
    #[serde(skip_serializing_if = "is_zero")]
    pub invoke: i32,
    /// Helm hooks to run.
    #[serde(skip_serializing_if = "is_zero")]
    pub hooks: i32,
    /// Parts of the plan that Furrow does not understand.
    #[serde(skip_serializing_if = "is_zero")]
    pub unrecognized: i32,
}

fn is_zero(count: &i32) -> bool {
    *count == 0
}

impl Summary {
    /// Whether the plan deletes, replaces or forgets a resource.
    pub fn is_deleting(&self) -> bool {
        self.delete + self.replace + self.forget > 0
    }
}

impl std::iter::Sum for Summary {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            create: sum.create + one.create,
            update: sum.update + one.update,
            replace: sum.replace + one.replace,
            delete: sum.delete + one.delete,
            forget: sum.forget + one.forget,
            import: sum.import + one.import,
            moves: sum.moves + one.moves,
            outputs: sum.outputs + one.outputs,
            invoke: sum.invoke + one.invoke,
            hooks: sum.hooks + one.hooks,
            unrecognized: sum.unrecognized + one.unrecognized,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count, one, many| (count, if count == 1 { one } else { many });
        let parts: Vec<_> = [
            (self.create, "to create"),
            (self.update, "to update"),
            (self.replace, "to replace"),
            (self.delete, "to delete"),
            (self.forget, "to forget"),
            (self.import, "to import"),
            (self.moves, "to move"),
            counted(self.invoke, "action to invoke", "actions to invoke"),
            counted(self.hooks, "hook to run", "hooks to run"),
            counted(self.outputs, "output to change", "outputs to change"),
            counted(self.unrecognized, "unrecognized part", "unrecognized parts"),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{count} {words}"))
        .collect();
        if parts.is_empty() { f.pad("no resource changes") } else { f.pad(&parts.join(", ")) }
    }
}

/// The progress of a failed apply. Each number is an index, from 0, into the plan's changes. The
/// outcome of an unlisted change is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplyProgress {
    /// The indexes of the completed changes.
    pub done: Vec<i32>,
    /// The indexes of failed or interrupted changes.
    pub unfinished: Vec<i32>,
    /// The indexes of changes that were not made.
    pub not_done: Vec<i32>,
}
