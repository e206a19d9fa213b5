//! A saved plan as a diff: each change with its fields, and with what the engine's text says of it.

use furrow_api::ChangeAction;

use super::{Resource, SavedPlan};
use crate::diff::{Comparison, Diff, Entry, Value, label};
use crate::secrecy::{Secrecy, Sides};
use crate::{Json, Masker};

impl SavedPlan {
    /// The changes as a viewer may see them. The diff is not yet [bounded](Diff::bounded).
    pub fn diff(&self, secrecy: &Secrecy) -> Diff {
        let (masker, mut is_cautious) = (secrecy.masker(), false);
        let mut changes = Vec::from_iter(self.unrecognized.iter().map(|part| part.entry(masker)));
        changes.extend(self.action_invocations.iter().map(|action| action.entry(secrecy)));
        for (resource, action) in self.resources() {
            let sides = resource.concealed(secrecy);
            changes.push(resource.entry(action, &self.provisioners(resource), &sides, masker));
            is_cautious |= sides.is_cautious;
        }
        for (name, change, action) in self.outputs() {
            let sides = change.concealed_output(name, secrecy);
            changes.push(output_entry(name, &sides, action, masker));
            is_cautious |= sides.is_cautious;
        }
        let notes = Vec::from_iter(is_cautious.then(|| Sides::CAUTION.into()));
        Diff {
            summary: self.summary(),
            changes,
            outside: self.outside(secrecy),
            notes,
            ..Diff::default()
        }
    }
}

fn output_entry(name: &str, sides: &Sides, action: ChangeAction, masker: &Masker) -> Entry {
    let mut entry = Entry::new(&format!("output.{name}"), action, masker);
    entry.fields = Comparison::new(masker).of_sides(sides);
    if entry.fields.is_empty() && action == ChangeAction::Update {
        entry.notes.push(
            "its value stays the same, and its type or whether it is sensitive changes".into(),
        );
    }
    entry
}

impl Resource {
    fn entry(
        &self,
        action: ChangeAction,
        provisioners: &[&str],
        sides: &Sides,
        masker: &Masker,
    ) -> Entry {
        let (mut entry, Sides { before, after, .. }) =
            (Entry::new(&self.address, action, masker), sides);
        let forcing = self.change.replace_paths.items();
        let comparison = Comparison { forcing, ..Comparison::new(masker) };
        if action == ChangeAction::Forget {
            entry.identity = comparison.identity(before, before);
        } else {
            entry.fields = comparison.of_sides(sides);
        }
        if self.imports() {
            entry.imported =
                Comparison::new(masker).fields(&Value::Null, &unchanged(before, after));
            entry.imported.retain(|field| !field.is_noise());
        } else if action != ChangeAction::Forget {
            entry.identity = comparison.identity(before, after);
        }
        if matches!(action, ChangeAction::Replace | ChangeAction::Delete) {
            entry.fields.retain(|field| field.after.is_some() || !field.is_noise());
        }
        entry.create_before_destroy = self.change.actions == ["create", "delete"];
        let mut notes = self.notes(action, sides, masker);
        if action == ChangeAction::Update && entry.fields.is_empty() {
            notes.push("no attribute in the plan changes: a write-only one, or a type, may".into());
        }
        if !entry.fields.iter().any(|field| field.forces_replacement) {
            let name = |path: &Json| Vec::from_iter(path.items().iter().take(1).map(Json::to_text));
            notes.extend(forcing.iter().flat_map(name).map(|name| format!("forced by {name}")));
        }
        notes.extend(provisioners.iter().map(|kind| format!("has a {kind} provisioner")));
        entry.notes = notes.iter().map(|note| label(note, masker)).collect();
        entry
    }

    fn notes(&self, action: ChangeAction, sides: &Sides, masker: &Masker) -> Vec<String> {
        let (mut notes, importing) = (Vec::new(), &self.change.importing);
        notes.extend(self.moved_from().map(|previous| format!("was {previous}")));
        if self.imports() {
            notes.push(match (importing.field("id"), importing.field("identity")) {
                (Json::Null, Json::Null) => "imported".into(),
                _ if sides.hides_id() => "imported".into(),
                (Json::Null, from) | (from, _) => format!("imported from {}", from.to_text()),
            });
        }
        if self.imports() && action == ChangeAction::Replace {
            notes.push("this will destroy the imported resource".into());
        }
        if let Some(key) = &self.deposed {
            notes.push(format!("deposed object {key}, left over from a failed replacement"));
        }
        let has = |word: &str| self.change.actions.iter().any(|one| one == word);
        if self.change.actions == ["create", "delete"] {
            notes.push("the new one is created first".into());
        } else if has("forget") && has("create") {
            notes.push("the old one is forgotten, and not deleted".into());
        }
        notes.extend(self.reason(masker));
        notes
    }

    /// Why the engine does this. A reason that it adds later is given in its own words.
    fn reason(&self, masker: &Masker) -> Option<String> {
        let (block, index) = (format!("{}.{}", self.kind, self.name), &self.index);
        let because = match self.action_reason.as_deref()? {
            "replace_because_cannot_update" => return None,
            "replace_because_tainted" => return Some("tainted".into()),
            "replace_by_request" => return Some("as requested".into()),
            "replace_by_triggers" => "of replace_triggered_by".into(),
            "delete_because_no_resource_config" => format!("{block} is not in the configuration"),
            "delete_because_no_module" => {
                format!("{} is not in the configuration", self.module_address)
            }
            "delete_because_no_move_target" => {
                "it was moved to an address that is not in the configuration".into()
            }
            "delete_because_wrong_repetition" => match index {
                Json::Null => "the resource now uses count or for_each".into(),
                Json::Number(_) => "the resource does not use count".into(),
                _ => "the resource does not use for_each".into(),
            },
            "delete_because_count_index" => format!("index [{index}] is out of range for count"),
            "delete_because_each_key" if masker.finds(&self.address) => {
                "its key is not in the for_each map".into()
            }
            "delete_because_each_key" => format!("key [{index}] is not in the for_each map"),
            "delete_because_enabled_false" => "enabled is false".into(),
            "read_because_config_unknown" => {
                "its configuration refers to values that are not yet known".into()
            }
            "read_because_dependency_pending" => {
                "it depends on a resource or a module with changes pending".into()
            }
            "read_because_check_nested" => "a check block verifies it".into(),
            other => return Some(other.replace('_', " ")),
        };
        Some(format!("because {because}"))
    }
}

/// The attributes that are the same on both sides.
fn unchanged(before: &Value, after: &Value) -> Value {
    let Value::Map(fields) = before else { return Value::Null };
    let mut fields = fields.clone();
    fields.retain(|name, value| value == after.field(name));
    Value::Map(fields)
}
