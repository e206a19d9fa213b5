//! What Furrow knows of Terragrunt without running it: its file names, and the forms of what it reads and prints.

use std::collections::BTreeMap;

use furrow_api::{Reason, StackKey, Subject, names};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::reconcile::dependencies::{follows_same_line, place};
use crate::{Json, Outputs, Problem};

/// The file that makes a folder a unit.
pub const UNIT_FILE: &str = "terragrunt.hcl";
/// The file from which Terragrunt generates units.
pub const STACK_FILE: &str = "terragrunt.stack.hcl";
/// The folder, beside that file, in which it puts them.
pub const GENERATED: &str = ".terragrunt-stack";
/// The folder, in a unit, below which it runs the engine.
pub const CACHE: &str = ".terragrunt-cache";

/// What a folder is to Terragrunt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// A unit in the source.
    Unit,
    /// A unit that the stack file in this folder generates.
    Generated(String),
    /// The folder of a stack file. Its plan only lists the units.
    Stack,
}

/// The inputs that only a unit has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UnitInputs {
    /// The units that it depends on, by their paths, each with the outputs that its Stack has stored.
    pub dependencies: BTreeMap<String, Option<Outputs>>,
    /// The keys for `sops_decrypt_file`.
    pub age_keys: Option<String>,
}

/// One entry of `terragrunt find --json`. Paths are from the folder in which that ran.
#[derive(Deserialize)]
pub struct Found {
    #[serde(rename = "type")]
    kind: String,
    /// Its folder.
    pub path: String,
    /// The units that it depends on.
    #[serde(default)]
    pub dependencies: Vec<String>,
}

impl Found {
    /// Reads the list at the end of that command's output. What `run_cmd` has printed comes before it.
    pub fn parse(printed: &str) -> Option<Vec<Self>> {
        let start = printed.rfind("\n[").map_or(0, |at| at + 1);
        serde_json::from_str(&printed[start..]).ok()
    }

    /// Whether it is a unit, and not a stack file.
    pub fn is_unit(&self) -> bool {
        self.kind == "unit"
    }
}

/// Whether the text is of a file that SOPS has encrypted, in any of its formats.
pub fn is_sops_file(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,") && text.contains("sops")
}

/// The outputs as `output -json` prints them.
pub fn as_the_engine_prints(outputs: &Outputs) -> String {
    let printed = outputs.0.iter().map(|(name, one)| {
        let fields = [
            ("sensitive", Json::Bool(one.sensitive)),
            ("type", one.kind.clone()),
            ("value", one.value.clone()),
        ];
        (name.clone(), Json::Object(fields.map(|(name, field)| (name.into(), field)).into()))
    });
    Json::Object(printed.collect()).to_string()
}

/// Returns a key that identifies the folder at `path` in the Stack's source, within the Stack's namespace and
/// workspace.
pub fn folder_key(stack: &Subject, path: &str) -> Option<StackKey> {
    stack.spec.as_stack()?;
    let (source, path) = (place(&stack.source_address()?), crate::joined("", path)?);
    let name = names::short_hash(&[&source, &path, stack.spec.workspace()], 16);
    Some(StackKey { name, ..stack.key() })
}

/// Which of these Stacks serves the unit at `path` for `reader`.
pub fn server<'a>(
    reader: &Subject,
    path: &str,
    stacks: &'a [Subject],
) -> Result<Option<&'a Subject>, Problem> {
    let wanted = folder_key(reader, path);
    let serves = |one: &&Subject| {
        wanted.is_some()
            && folder_key(one, one.spec.path()) == wanted
            && one.key() != reader.key()
            && follows_same_line(reader, one)
    };
    let all = Vec::from_iter(stacks.iter().filter(serves));
    let namespace = reader.key().namespace;
    let is_named =
        |one: &Subject| reader.spec.depends_on().iter().any(|to| to.key(&namespace) == one.key());
    let set = reader.labels().get(names::SET);
    let is_sibling = |one: &Subject| set.is_some() && one.labels().get(names::SET) == set;
    let only = |test: &dyn Fn(&Subject) -> bool| match Vec::from_iter(
        all.iter().copied().filter(|one| test(one)),
    )[..]
    {
        [one] => Some(one),
        _ => None,
    };
    match only(&|_| true).or(only(&is_named)).or(only(&is_sibling)) {
        None if !all.is_empty() => {
            let names = Vec::from_iter(all.iter().map(|one| one.name_any())).join(", ");
            let message = format!(
                "Several Stacks have the dependency {path}: {names}. Name one of them in spec.dependsOn"
            );
            Err(Problem::new(Reason::InvalidSpec, message))
        }
        found => Ok(found),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stack(name: &str, path: &str, git: Value, rest: Value) -> Subject {
        let mut spec = rest;
        (spec["source"], spec["path"]) = (json!({"git": git}), json!(path));
        serde_json::from_value(json!({"metadata": {"name": name, "namespace": "n"}, "spec": spec}))
            .unwrap()
    }

    #[test]
    fn a_unit_is_served_by_the_one_stack_on_its_folder_of_the_same_branch() {
        let git = || json!({"url": "https://example.com/a.git"});
        let found = |rest: Value, stacks: &[Subject]| {
            let found = server(&stack("reader", "app", git(), rest), "live/vpc", stacks);
            found.map(|one| one.map(ResourceExt::name_any)).map_err(|problem| problem.reason)
        };
        let vpc = stack("vpc", "./live/vpc/", json!({"url": "git@example.com:a"}), json!({}));
        let strangers = [
            stack("folder", "live/vpc2", git(), json!({})),
            stack("repository", "live/vpc", json!({"url": "https://example.com/b.git"}), json!({})),
            stack(
                "branch",
                "live/vpc",
                json!({"url": "https://example.com/a.git", "branch": "dev"}),
                json!({}),
            ),
            stack("workspace", "live/vpc", git(), json!({"workspace": "blue"})),
        ];
        assert_eq!(found(json!({}), &strangers), Ok(None));
        assert_eq!(
            found(json!({}), &[&strangers[..], std::slice::from_ref(&vpc)].concat()),
            Ok(Some("vpc".into()))
        );
        let twins = [vpc, stack("twin", "live/vpc", git(), json!({}))];
        assert_eq!(found(json!({}), &twins), Err(Reason::InvalidSpec));
        assert_eq!(
            found(json!({"dependsOn": [{"name": "twin"}]}), &twins),
            Ok(Some("twin".into()))
        );
    }

    #[test]
    fn the_list_of_units_is_read_after_whatever_a_command_has_printed() {
        let printed = "[1] ran\n[\n  {\n    \"type\": \"unit\",\n    \"path\": \"a\"\n  }\n]\n";
        assert_eq!(Found::parse(printed).unwrap()[0].path, "a");
    }
}
