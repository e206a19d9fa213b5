//! A *forecast* is a plan with the outputs that a Stack's dependencies will have once their own plans are
//! applied. It is never applied itself.
//!
//! An output that is not known until then reaches a module's variable as a value that the engine itself
//! takes for unknown; see [`variables`]. Helm and Terragrunt have no such value. They plan twice, each
//! time with another stand-in, and whatever differs between the two plans is shown as not known.

mod stand_ins;
pub mod variables;

use std::collections::BTreeMap;
use std::fmt;

use furrow_api::{NameRef, StackKey, Subject};
use serde::{Deserialize, Serialize};

pub use self::stand_ins::known_in_both;
use crate::{Digest, Hasher, Json, Output, Outputs};

/// An output as an apply will leave it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedOutput {
    /// The output, with `null` for each part that is not known yet.
    pub output: Output,
    /// The engine's marks, which have the value's shape and are `true` at those parts.
    pub unknown: Json,
}

/// The outputs that a plan changes. `None` stands for one that it removes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PlannedOutputs(pub BTreeMap<String, Option<PlannedOutput>>);

/// The outputs that one Stack reads, and that its dependencies' plans change.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    changes: BTreeMap<StackKey, PlannedOutputs>,
    /// Whether what is not known gets the second of its two stand-ins.
    pub is_second: bool,
}

/// Only the names, since a value may be secret.
impl fmt::Debug for PlannedOutputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

fn has_unknown(marks: &Json) -> bool {
    marks.leaves().contains(&&Json::Bool(true))
}

impl PlannedOutputs {
    /// Marks all the `present` outputs as unknown. This is for a Stack whose inputs change and that can't be
    /// forecast, since any of its outputs may change.
    pub fn all_unknown(present: Option<Outputs>) -> Self {
        let unknown = |output| PlannedOutput {
            output: Output { value: Json::Null, ..output },
            unknown: Json::Bool(true),
        };
        Self(
            present
                .into_iter()
                .flat_map(|all| all.0)
                .map(|(name, output)| (name, Some(unknown(output))))
                .collect(),
        )
    }
}

impl PlannedOutput {
    /// Whether all of it is known.
    pub fn is_known(&self) -> bool {
        !has_unknown(&self.unknown)
    }
}

impl Expected {
    /// `planned` gives the changed outputs of any dependency that has a plan.
    pub fn of<'a>(
        stack: &Subject,
        planned: impl Fn(&StackKey) -> Option<&'a PlannedOutputs>,
    ) -> Self {
        let mut changes = BTreeMap::new();
        for key in stack.dependencies() {
            let Some(PlannedOutputs(all)) = planned(&key) else { continue };
            // Only Terragrunt knows which of a unit's outputs are read.
            let reads_all = stack.unit_dependencies().any(|unit| unit == key);
            let mut read = all.clone();
            read.retain(|name, _| reads_all || stack.outputs_read_of(&key).any(|one| one == name));
            if !read.is_empty() {
                changes.insert(key, PlannedOutputs(read));
            }
        }
        Self { changes, is_second: false }
    }

    /// Whether nothing that the Stack reads changes.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The Stacks whose outputs change.
    pub fn stacks(&self) -> impl Iterator<Item = &StackKey> {
        self.changes.keys()
    }

    /// It changes with any of the values. Since those may be secret, it must be keyed before anyone sees it.
    pub fn digest(&self) -> Option<Digest> {
        let mut hasher = Hasher::default();
        for (key, outputs) in &self.changes {
            hasher.part(key.to_string()).part(serde_json::to_vec(outputs).unwrap_or_default());
        }
        (!self.is_empty()).then(|| hasher.digest())
    }

    /// Whether this output of the Stack's changes.
    pub fn changes(&self, stack: &StackKey, name: &str) -> bool {
        self.changes.get(stack).is_some_and(|outputs| outputs.0.contains_key(name))
    }

    /// The output, if some of it is not known until its Stack is applied.
    pub fn unknown(&self, stack: &StackKey, name: &str) -> Option<&PlannedOutput> {
        self.changes.get(stack)?.0.get(name)?.as_ref().filter(|planned| !planned.is_known())
    }

    /// Whether any output of the Stack is at least partly unknown until the Stack is applied.
    pub fn has_unknown(&self, stack: &StackKey) -> bool {
        let mut names = self.changes.get(stack).into_iter().flat_map(|outputs| outputs.0.keys());
        names.any(|name| self.unknown(stack, name).is_some())
    }

    /// The Stack's outputs as they will be, with stand-ins for what is not known. `stored` are those of now.
    pub fn outputs(&self, stack: &StackKey, stored: Option<Outputs>) -> Option<Outputs> {
        let Some(PlannedOutputs(changes)) = self.changes.get(stack) else { return stored };
        let mut outputs = stored.unwrap_or_default();
        for (name, planned) in changes {
            let old = outputs.0.remove(name).map(|output| output.value).unwrap_or_default();
            let Some(PlannedOutput { output, unknown }) = planned else { continue };
            let value = stand_ins::fill(&output.value, unknown, &old, self.is_second);
            outputs
                .0
                .insert(name.clone(), Output { kind: type_of(&value), value, ..output.clone() });
        }
        Some(outputs)
    }

    /// A sentence on each Stack's changed outputs, for a reader in `namespace`.
    pub fn notes(&self, namespace: &str) -> Vec<String> {
        let note = |(key, PlannedOutputs(outputs)): (&StackKey, &PlannedOutputs)| {
            let words = outputs.iter().map(|(name, planned)| match planned {
                None => format!("{name:?} is removed"),
                Some(planned) if planned.is_known() => format!("{name:?} changes"),
                Some(planned) if planned.unknown == Json::Bool(true) => {
                    format!("{name:?} is not known until then")
                }
                Some(_) => format!("part of {name:?} is not known until then"),
            });
            format!(
                "It reads outputs of the Stack {}, which is applied first: {}",
                NameRef::to(key, namespace),
                Vec::from_iter(words).join(", ")
            )
        };
        self.changes.iter().map(note).collect()
    }
}

/// A value's type, as the engines write one. A plan does not give that of an output.
fn type_of(value: &Json) -> Json {
    let named = |name: &str| Json::String(name.into());
    match value {
        Json::Null | Json::String(_) => named("string"),
        Json::Bool(_) => named("bool"),
        Json::Number(_) => named("number"),
        Json::Array(items) => {
            Json::Array(vec![named("tuple"), Json::Array(items.iter().map(type_of).collect())])
        }
        Json::Object(fields) => {
            let types = fields.iter().map(|(key, field)| (key.clone(), type_of(field)));
            Json::Array(vec![named("object"), Json::Object(types.collect())])
        }
    }
}
