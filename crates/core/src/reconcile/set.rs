//! The Stacks that a StackSet stands for.

use std::collections::BTreeMap;

use furrow_api::{Folders, Reason, StackKey, StackSet, Subject, names};
use globset::{GlobBuilder, GlobMatcher};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::Problem;
use crate::formats::merge::{Shape, merge};

/// The most Stacks in one set.
const MOST: usize = 1000;
/// The fields of a source, and of one kind of source, of which only one may be set.
const SOURCES: [&str; 7] = ["git", "oci", "bucket", "helm", "flux", "configMap", "inline"];
const SELECTORS: [&str; 6] = ["branch", "tag", "ref", "commit", "semver", "digest"];

/// One Stack of a set.
pub struct Wanted {
    /// Its environment.
    pub environment: String,
    /// Its name.
    pub name: String,
    /// The Stack, which nothing has checked yet.
    pub manifest: Value,
}

fn invalid(message: String) -> Problem {
    Problem::new(Reason::InvalidSpec, message)
}

pub(crate) fn pattern(field: &str, text: &str) -> Result<GlobMatcher, Problem> {
    let glob = GlobBuilder::new(text.trim_start_matches("./").trim_end_matches('/'))
        .literal_separator(true)
        .build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| invalid(format!("spec.{field}: {error}")))
}

/// The name of the environment of each of `found` that matches: its path from the pattern's first
/// wildcard on, as a label.
fn of_folders<'a>(
    folders: &Folders,
    found: &'a [String],
    generated: &'a [String],
) -> Result<BTreeMap<String, &'a str>, Problem> {
    let wanted = pattern("folders.pattern", &folders.pattern)?;
    let unwanted = folders
        .exclude
        .iter()
        .map(|text| pattern("folders.exclude", text))
        .collect::<Result<Vec<_>, _>>()?;
    let fixed = wanted
        .glob()
        .glob()
        .split('/')
        .take_while(|part| !part.contains(['*', '?', '[', '{']))
        .count();
    let mut environments = BTreeMap::new();
    let matching = found.iter().filter(|path| wanted.is_match(path)).chain(generated);
    for path in matching.filter(|path| !unwanted.iter().any(|one| one.is_match(path))) {
        let own = path.splitn(fixed + 1, '/').last().unwrap_or_default();
        let own = own.replace(crate::terragrunt::GENERATED, "").to_lowercase();
        let words: Vec<_> = own
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let mut name = words.join("-");
        if name.len() > 63 {
            // The end of the path is the most specific part, so the start is cut off.
            name = format!(
                "{}-{}",
                name[name.len() - 54..].trim_start_matches('-'),
                furrow_api::names::short_hash(&[&name], 8)
            );
        }
        if name.is_empty() {
            return Err(invalid(format!(
                "The folder {path:?} has no letter or digit for a name. Rename it, or exclude it"
            )));
        }
        if let Some(other) = environments.insert(name.clone(), path.as_str()) {
            return Err(invalid(format!(
                "The folders {other:?} and {path:?} would both be the environment {name}. Rename one, or exclude it"
            )));
        }
    }
    Ok(environments)
}

/// `rivals` are fields of which only one may be set. If `patch` sets one of them, removes the others from
/// `base`.
fn give_way(base: Option<&mut Value>, patch: &Value, rivals: &[&str]) {
    let is_chosen = |name: &str| !patch[name].is_null();
    if rivals.iter().any(|name| is_chosen(name))
        && let Some(fields) = base.and_then(Value::as_object_mut)
    {
        fields.retain(|name, _| is_chosen(name) || !rivals.contains(&name.as_str()));
    }
}

fn substitute(value: &mut Value, name: &str, path: &str) {
    match value {
        Value::String(text) => {
            // A name can't hold a placeholder, so nothing is replaced twice.
            *text = text.replace("${environment.name}", name).replace("${environment.path}", path)
        }
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, name, path)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| substitute(field, name, path))
        }
        _ => {}
    }
}

fn stack(set: &StackSet, environment: &str, folder: Option<&str>, own: Option<&Value>) -> Wanted {
    let (template, name) = (&set.spec.template, format!("{}-{environment}", set.name_any()));
    let mut spec = template.spec.clone();
    if spec["path"].is_null()
        && let Some(folder) = folder
    {
        merge(&mut spec, &json!({"path": folder}), Shape::Stack);
    }
    if let Some(own) = own {
        give_way(spec.get_mut("source"), &own["source"], &SOURCES);
        for kind in SOURCES {
            give_way(
                spec.pointer_mut(&format!("/source/{kind}")),
                &own["source"][kind],
                &SELECTORS,
            );
        }
        merge(&mut spec, own, Shape::Stack);
    }
    let path = folder
        .or(spec["path"].as_str())
        .unwrap_or_default()
        .replace("${environment.name}", environment);
    let mut manifest = json!({"apiVersion": names::API_VERSION, "kind": template.kind, "metadata": template.metadata, "spec": spec});
    substitute(&mut manifest, environment, &path);
    let labels = json!({names::SET: set.name_any(), names::ENVIRONMENT: environment});
    let metadata = json!({"name": name, "namespace": set.namespace(), "labels": labels});
    merge(&mut manifest["metadata"], &metadata, Shape::Stack);
    Wanted { environment: environment.into(), name, manifest }
}

/// A Stack under `key` with only the source that has the set's folders, if it has a pattern.
pub fn source_of_folders(set: &StackSet, key: StackKey) -> Result<Option<Subject>, Problem> {
    if set.spec.folders.is_none() {
        return Ok(None);
    }
    let unfit =
        |why: String| invalid(format!("Folders can't be listed in the template's source: {why}"));
    let stack = json!({"metadata": key, "spec": {"source": set.spec.template.spec["source"]}});
    let stack: Subject = serde_json::from_value(stack).map_err(|error| unfit(error.to_string()))?;
    match stack.spec.violations().first() {
        Some(violation) => Err(unfit(violation.to_string())),
        None => Ok(Some(stack)),
    }
}

/// Returns the units that the Terragrunt stack files among `wanted` generate, read from the status of the set's
/// `members`. Until a stack file's units have been listed, its existing Stacks count as its units, and so stay.
pub fn generated_units(wanted: &[Wanted], found: &[String], members: &[&Subject]) -> Vec<String> {
    let mut units = Vec::new();
    for one in wanted {
        let Some(folder) = one.manifest["spec"]["path"].as_str() else { continue };
        let member = members.iter().find(|member| member.name_any() == one.name);
        let status = member.and_then(|member| member.status.as_ref());
        match status.and_then(|status| status.units.clone()) {
            Some(listed) => units.extend(listed),
            None if status.is_some_and(|status| status.record.check.is_some()) => {}
            None => {
                let paths = members
                    .iter()
                    .filter(|member| !member.is_deleting())
                    .map(|member| member.spec.path());
                let is_generated = |path: &&str| {
                    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
                        && !found.iter().any(|known| known == path)
                };
                units.extend(paths.filter(is_generated).map(String::from));
            }
        }
    }
    units.sort();
    units.dedup();
    units
}

/// The set's Stacks. `found` has the folders of its source that are modules, and `generated` the units
/// that the stack files among its Stacks generate.
pub fn expand(
    set: &StackSet,
    found: &[String],
    generated: &[String],
) -> Result<Vec<Wanted>, Problem> {
    if set.name_any().len() > 63 {
        return Err(invalid(
            "A StackSet's name may have 63 characters, since it becomes a label".into(),
        ));
    }
    let mut folders = set
        .spec
        .folders
        .as_ref()
        .map(|folders| of_folders(folders, found, generated))
        .transpose()?
        .unwrap_or_default();
    let mut wanted = Vec::new();
    for listed in &set.spec.environments {
        let (folder, own) = (folders.remove(&listed.name), listed.spec.as_ref());
        // With no folder and no path, the Stack would plan the source's root against the state of the removed
        // folder.
        if set.spec.folders.is_some()
            && folder.is_none()
            && own.is_none_or(|own| own["path"].is_null())
        {
            return Err(invalid(format!(
                "The environment {} has no folder. Take it off the list, or give it a path",
                listed.name
            )));
        }
        wanted.push(stack(set, &listed.name, folder, own));
    }
    if wanted.len() + folders.len() > MOST {
        return Err(invalid(format!(
            "The set has {} environments; the limit is {MOST}",
            wanted.len() + folders.len()
        )));
    }
    wanted.extend(folders.iter().map(|(name, path)| stack(set, name, Some(path), None)));
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(spec: Value, found: &[&str]) -> Result<Vec<Wanted>, Problem> {
        let set = json!({"metadata": {"name": "app", "labels": {"own": "yes"}}, "spec": spec});
        expand(
            &serde_json::from_value(set).unwrap(),
            &Vec::from_iter(found.iter().map(|path| path.to_string())),
            &[],
        )
    }

    #[test]
    fn an_environment_replaces_variables_by_name_and_the_revision_whole() {
        let vars = json!([{"name": "a", "value": {"x": 1}}, {"name": "b", "value": "${environment.name} ${var.x}"}]);
        let template = json!({"source": {"git": {"url": "u", "branch": "main"}}, "vars": vars});
        let own =
            json!({"source": {"git": {"tag": "v1"}}, "vars": [{"name": "a", "value": {"y": 2}}]});
        let spec = json!({"template": {"spec": template}, "environments": [{"name": "prod", "spec": own}]});
        let stack = expanded(spec, &[]).unwrap().remove(0).manifest;
        let vars =
            json!([{"name": "a", "value": {"y": 2}}, {"name": "b", "value": "prod ${var.x}"}]);
        assert_eq!(
            stack["spec"],
            json!({"source": {"git": {"url": "u", "tag": "v1"}}, "vars": vars})
        );
        assert_eq!(
            stack["metadata"]["labels"],
            json!({names::SET: "app", names::ENVIRONMENT: "prod"})
        );
    }

    #[test]
    fn folders_are_named_from_the_first_wildcard_on_and_a_clash_is_refused() {
        let named = |pattern: &str, found: &[&str]| {
            let spec = json!({"template": {"spec": {}}, "folders": {"pattern": pattern, "exclude": ["**/modules"]}});
            expanded(spec, found).map(|all| Vec::from_iter(all.into_iter().map(|one| one.name)))
        };
        let found = ["tf/Dev_1", "tf/modules", "tf/eu/prod", "other"];
        assert_eq!(named("./tf/*/", &found).unwrap(), ["app-dev-1"]);
        assert_eq!(named("tf/**", &found).unwrap(), ["app-dev-1", "app-eu-prod"]);
        assert!(named("tf/*", &["tf/a_b", "tf/a-b"]).unwrap_err().message.contains("both"));
        let listed = json!({"template": {"spec": {}}, "folders": {"pattern": "tf/*"}, "environments": [{"name": "gone"}]});
        assert!(
            expanded(listed, &found).is_err_and(|problem| problem.message.contains("no folder"))
        );
        assert!(named("tf/[", &found).unwrap_err().message.contains("folders.pattern"));
    }
}
