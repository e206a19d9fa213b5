//! Masking the engine's own text of a plan.
//!
//! The engine hides what is marked as sensitive, and a masker finds any other secret that the engine
//! prints in one piece. But the engine lays out text by lines and JSON by structure, and has escapes
//! of its own. The plan's JSON tells which attributes have a secret that this could break up, and
//! those are withheld.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, SavedPlan};
use crate::diff::Value;
use crate::{Masker, printable_lines};

const WITHHELD: &str = "(withheld by Furrow: it has a secret that can't be masked here)";
const OUTPUTS: &str = "Changes to Outputs:";
/// The columns at which the engines start the name of an attribute and of an output.
const ATTRIBUTE_COLUMN: usize = 8;
const OUTPUT_COLUMN: usize = 4;

/// Whether the engine may print a secret in the value in a form that the masker does not know.
fn is_unsafe(value: &Value, masker: &Masker) -> bool {
    value.any(&|part| match part {
        Value::Text(text) => is_unsafe_text(text, masker),
        Value::Map(fields) => fields.keys().any(|key| is_unsafe_text(key, masker)),
        _ => false,
    })
}

fn is_unsafe_text(text: &str, masker: &Masker) -> bool {
    let is_json = text.trim_start().starts_with(['{', '[']);
    let is_kept = |c: char| match c {
        '"' | '\\' => false,
        ',' | ':' | '[' | ']' | '{' | '}' => !is_json,
        c => c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric(),
    };
    masker.split(text).iter().any(|(part, is_secret)| *is_secret && !part.chars().all(is_kept))
}

impl Change {
    fn unsafe_attributes(&self, masker: &Masker) -> Vec<&str> {
        let (before, after) = self.sides();
        let names = self.before.fields().chain(self.after.fields()).map(|(name, _)| name.as_str());
        names
            .filter(|name| [&before, &after].iter().any(|side| is_unsafe(side.field(name), masker)))
            .collect()
    }
}

/// The name of the attribute or the block that starts at this column of the line, after any sign.
fn name_at(line: &str, column: usize) -> Option<&str> {
    let (margin, rest) = line.split_at_checked(column)?;
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let name = rest.split(|c| !is_name(c)).next()?;
    let is_start = margin.chars().all(|c| " +-~/".contains(c))
        && rest.starts_with(|c: char| c.is_alphabetic() || c == '_');
    (is_start && name != "EOT").then_some(name)
}

/// Whether the line is further left than all that belongs to a name at this column.
fn is_outside(line: &str, column: usize) -> bool {
    line.chars().take(column - 2).any(|c| c != ' ')
}

impl SavedPlan {
    /// The output of `show`, without its secrets.
    pub fn mask_engine_text(&self, text: &str, masker: &Masker) -> String {
        let mut withheld = BTreeMap::<String, BTreeSet<&str>>::new();
        let changed = self.resources().map(|(resource, _)| resource);
        for resource in changed.chain(&self.resource_drift) {
            for name in resource.change.unsafe_attributes(masker) {
                withheld.entry(format!("  # {} ", resource.address)).or_default().insert(name);
            }
        }
        // If the layout is not the one that is known here, nothing tells where the secret is.
        let is_lost = |heading: &String| withheld.contains_key(heading) && !text.contains(heading);
        if self.resources().any(|(resource, _)| is_lost(&format!("  # {} ", resource.address))) {
            return format!("{WITHHELD}\n");
        }
        for (name, change, _) in self.outputs() {
            let (before, after) = change.sides();
            if is_unsafe(&before, masker) || is_unsafe(&after, masker) {
                withheld.entry(OUTPUTS.into()).or_default().insert(name);
            }
        }
        let hides_actions =
            self.action_invocations.iter().any(|action| is_unsafe(&action.arguments(), masker));
        printable_lines(&masker.mask(&withhold(text, &withheld, hides_actions))).trim().to_owned()
            + "\n"
    }
}

/// `withheld` has the names to withhold under each heading.
fn withhold(
    text: &str,
    withheld: &BTreeMap<String, BTreeSet<&str>>,
    hides_actions: bool,
) -> String {
    let (mut kept, mut names, mut column) = (String::new(), None, ATTRIBUTE_COLUMN);
    let (mut in_withheld, mut in_action) = (false, false);
    for line in text.lines() {
        let is_remark = line.starts_with("  # (") || line.starts_with("  # Warning");
        if line == OUTPUTS || (line.starts_with("  # ") && !is_remark) {
            names = withheld
                .iter()
                .find(|(heading, _)| line.starts_with(*heading))
                .map(|(_, names)| names);
            column = if line == OUTPUTS { OUTPUT_COLUMN } else { ATTRIBUTE_COLUMN };
        }
        if is_outside(line, column) {
            in_withheld = false;
            in_action = hides_actions && line.trim_start().starts_with("action \"");
        }
        if let Some(name) = name_at(line, column) {
            in_withheld = in_action || names.is_some_and(|names| names.contains(name));
            if in_withheld {
                kept += &format!("{} = {WITHHELD}\n", &line[..column + name.len()]);
            }
        }
        if !in_withheld {
            kept += line;
            kept.push('\n');
        }
    }
    kept
}
