//! Masking the engine's own text of a plan.
//!
//! The engine hides what is marked as sensitive, and a masker finds a copy of a secret input that the
//! engine prints in one piece. But the engine lays out text by lines and JSON by structure, and has
//! escapes of its own, and a derived value may be too short to search for. So any other attribute that
//! the diff hides something of is withheld.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::Step;

use super::SavedPlan;
use crate::diff::Value;
use crate::secrecy::{Address, Secrecy, Sides};
use crate::{Masker, printable_lines};

const WITHHELD: &str = "(withheld by Furrow: it has a secret that can't be masked here)";
const OUTPUTS: &str = "Changes to Outputs:";
/// The columns at which the engines start the name of an attribute and of an output.
const ATTRIBUTE_COLUMN: usize = 8;
const OUTPUT_COLUMN: usize = 4;
/// How much further right the keys of a map are than its name.
const INDENT: usize = 4;
/// A shorter secret is not found inside a longer word.
const MIN_FOUND: usize = 6;

/// The names from an attribute down through the keys of maps.
type Path = Vec<String>;

/// Whether the engine may print a secret in the value in a form that the masker does not know. `is_copy`
/// says whether its hidden parts are unchanged inputs.
fn is_unsafe(value: &Value, is_copy: bool, masker: &Masker) -> bool {
    value.any(&|part| match part {
        Value::Text(text) => is_unsafe_text(text, masker),
        Value::Partial(parts) => {
            let is_found =
                |secret: &String| secret.len() >= MIN_FOUND && masker.mask(secret) == Masker::MASK;
            !is_copy
                || parts.iter().any(|(text, is_secret)| *is_secret && !is_found(text))
                || is_unsafe_text(&part.to_json().to_text(), masker)
        }
        Value::Hidden(_) => true,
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

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// The paths to withhold at or under `path`, where the two sides have these values.
fn unsafe_paths(sides: &Sides, values: [&Value; 2], path: Path, masker: &Masker) -> Vec<Path> {
    let is_copy = sides.has_only_copies(&Vec::from_iter(path.iter().cloned().map(Step::Key)));
    if !values.iter().any(|value| is_unsafe(value, is_copy, masker)) {
        return Vec::new();
    }
    let mut keys = BTreeSet::new();
    for value in values {
        let is_plain =
            |key: &String| key.starts_with(char::is_alphabetic) && key.chars().all(is_name);
        match value {
            Value::Map(fields) if fields.keys().all(is_plain) => keys.extend(fields.keys()),
            Value::Null | Value::Unknown => {}
            _ => return vec![path],
        }
    }
    let under = |key: &String| {
        let path = [&path[..], std::slice::from_ref(key)].concat();
        unsafe_paths(sides, values.map(|value| value.field(key)), path, masker)
    };
    keys.into_iter().flat_map(under).collect()
}

fn to_withhold(sides: &Sides, masker: &Masker) -> Vec<Path> {
    unsafe_paths(sides, [&sides.before, &sides.after], Path::new(), masker)
}

/// The name of the attribute, the block or the key that starts at this column of the line, after any
/// sign. It is given as it is written, with any quotes.
fn name_at(line: &str, column: usize) -> Option<&str> {
    let (margin, rest) = line.split_at_checked(column)?;
    let name = rest.split(|c| !is_name(c) && c != '"').next()?;
    let is_start = margin.chars().all(|c| " +-~/".contains(c))
        && rest.trim_start_matches('"').starts_with(|c: char| c.is_alphabetic() || c == '_');
    (is_start && name != "EOT").then_some(name)
}

/// Whether the line is further left than all that belongs to a name at this column.
fn is_outside(line: &str, column: usize) -> bool {
    line.chars().take(column - 2).any(|c| c != ' ')
}

impl SavedPlan {
    /// The output of `show`, without its secrets.
    pub fn mask_engine_text(&self, text: &str, secrecy: &Secrecy) -> String {
        let (masker, mut withheld) = (secrecy.masker(), BTreeMap::<String, BTreeSet<Path>>::new());
        let heading = |address: &str| format!("  # {address} ");
        let mut add = |heading: String, paths: Vec<Path>| {
            for path in paths {
                withheld.entry(heading.clone()).or_default().insert(path);
            }
        };
        for (resource, _) in self.resources() {
            add(heading(&resource.address), to_withhold(&resource.concealed(secrecy), masker));
        }
        for resource in &self.resource_drift {
            let (address, (stored, found)) =
                (Address::parse(&resource.address).to_string(), resource.change.sides());
            for (own, other) in [(&stored, &found), (&found, &stored)] {
                add(
                    heading(&resource.address),
                    to_withhold(&secrecy.sides([&address; 2], own, other), masker),
                );
            }
        }
        for (name, change, _) in self.outputs() {
            let paths = to_withhold(&change.concealed_output(name, secrecy), masker).into_iter();
            add(OUTPUTS.into(), paths.map(|path| [vec![name.clone()], path].concat()).collect());
        }
        // If the layout is not the one that is known here, nothing tells where the secret is.
        let is_lost = |heading: &String| withheld.contains_key(heading) && !text.contains(heading);
        if self.resources().any(|(resource, _)| is_lost(&heading(&resource.address))) {
            return format!("{WITHHELD}\n");
        }
        let hides_actions = (self.action_invocations.iter())
            .any(|action| !to_withhold(&action.concealed(secrecy), masker).is_empty());
        let kept = withhold(text, &withheld, hides_actions, masker);
        printable_lines(&masker.mask(&kept)).trim().to_owned() + "\n"
    }
}

/// `withheld` has the paths to withhold under each heading. An empty path stands for every attribute.
fn withhold(
    text: &str,
    withheld: &BTreeMap<String, BTreeSet<Path>>,
    hides_actions: bool,
    masker: &Masker,
) -> String {
    let (mut kept, mut paths, mut column) = (String::new(), None, ATTRIBUTE_COLUMN);
    let (mut path, mut in_withheld, mut in_action) = (Path::new(), false, false);
    let mut has_secret_key = false;
    for line in text.lines() {
        let is_remark = line.starts_with("  # (") || line.starts_with("  # Warning");
        if line == OUTPUTS || (line.starts_with("  # ") && !is_remark) {
            paths = withheld
                .iter()
                .find(|(heading, _)| line.starts_with(*heading))
                .map(|(_, paths)| paths);
            column = if line == OUTPUTS { OUTPUT_COLUMN } else { ATTRIBUTE_COLUMN };
            has_secret_key = masker.finds(line);
        }
        // These remarks repeat the instance's key and its id.
        if (has_secret_key && line.starts_with("  # (because key "))
            || (paths.is_some() && line.starts_with("  # (imported from "))
        {
            continue;
        }
        while !path.is_empty() && is_outside(line, column + INDENT * (path.len() - 1)) {
            path.pop();
            in_withheld = false;
        }
        if is_outside(line, column) {
            in_action = hides_actions && line.trim_start().starts_with("action \"");
        }
        // A name is looked for at each level that is open, and one level down on the way to a secret.
        let leads_on = |other: &Path| other.len() > path.len() && other.starts_with(&path);
        let descends = path.is_empty()
            || (!in_withheld && paths.is_some_and(|paths| paths.iter().any(leads_on)));
        let mut depths = 0..path.len() + usize::from(descends);
        if let Some((depth, name)) =
            depths.find_map(|depth| Some((depth, name_at(line, column + INDENT * depth)?)))
        {
            path.truncate(depth);
            path.push(name.trim_matches('"').into());
            let is_listed =
                |paths: &BTreeSet<Path>| paths.contains(&path) || paths.contains(&Path::new());
            // A map that is written as JSON, or on one line, does not have its keys where they are looked for.
            let has_below = |other: &Path| other.len() > path.len() && other.starts_with(&path);
            let is_open = line.split(" # ").next().is_some_and(|code| code.ends_with('{'));
            let is_folded = !is_open && paths.is_some_and(|paths| paths.iter().any(has_below));
            in_withheld = in_action || is_folded || paths.is_some_and(is_listed);
            if in_withheld {
                kept +=
                    &format!("{} = {WITHHELD}\n", &line[..column + INDENT * depth + name.len()]);
            }
        }
        if !in_withheld {
            kept += line;
            kept.push('\n');
        }
    }
    kept
}
