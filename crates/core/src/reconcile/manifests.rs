//! What a pull request changes in manifests, and how much of that may be planned before its merge.
//!
//! The manifests before and after the pull request are compared, and only their difference is laid over the spec
//! in the cluster. So whatever Flux or Argo CD adds or substitutes on the way stays as it is. Only literal
//! variables and values and a chart's version are taken over: any other field could send a credential elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{StackKey, Subject, SubjectKind, names};
use serde_json::Value;

/// The fields in which a Release's source has its chart's version.
const VERSIONS: [(&str, &str); 4] =
    [("helm", "version"), ("oci", "tag"), ("oci", "semver"), ("oci", "digest")];

/// An object in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace, unless that is left to whoever applies it.
    pub namespace: Option<String>,
}

/// An object's manifest before and after. One that does not exist is `null`.
pub type Versions = [Value; 2];

/// The difference between two sets of manifests.
#[derive(Default)]
pub struct ManifestChanges {
    /// The objects that differ. Only Furrow's own keep their fields, and the others are `true` where they exist.
    pub changed: BTreeMap<ObjectName, Versions>,
    known: BTreeSet<ObjectName>,
}

impl ObjectName {
    /// Whether it may be this object in the cluster.
    pub fn is(&self, kind: &str, key: &StackKey) -> bool {
        self.kind == kind
            && self.name == key.bare()
            && self.namespace.as_ref().is_none_or(|own| *own == key.namespace)
    }
}

fn by_name(documents: Vec<Value>, objects: &mut BTreeMap<ObjectName, Value>) {
    for mut document in documents {
        let text = |value: &Value| value.as_str().map(String::from);
        let (metadata, kind) = (&document["metadata"], text(&document["kind"]).unwrap_or_default());
        match (text(&metadata["name"]), text(&metadata["namespace"])) {
            (Some(name), namespace) => {
                drop(objects.insert(ObjectName { kind, name, namespace }, document))
            }
            _ if kind.ends_with("List") => by_name(
                document["items"].as_array_mut().map(std::mem::take).unwrap_or_default(),
                objects,
            ),
            _ => {}
        }
    }
}

impl ManifestChanges {
    /// Compares the documents before with those after.
    pub fn between(documents: [Vec<Value>; 2]) -> Self {
        let mut both = documents.map(|documents| {
            let mut objects = BTreeMap::new();
            by_name(documents, &mut objects);
            objects
        });
        let known = BTreeSet::from_iter(both.iter().flat_map(BTreeMap::keys).cloned());
        let mut changed = BTreeMap::new();
        for name in &known {
            let versions = both.each_mut().map(|objects| objects.remove(name).unwrap_or_default());
            let kept = |version: Value| {
                if version.is_null() || version["apiVersion"] == names::API_VERSION {
                    version
                } else {
                    true.into()
                }
            };
            if versions[0] != versions[1] {
                changed.insert(name.clone(), versions.map(kept));
            }
        }
        Self { changed, known }
    }

    /// The manifests' name for an object in the cluster, if they have it.
    pub fn name_of(&self, kind: &str, key: &StackKey) -> Option<&ObjectName> {
        self.known.iter().rfind(|name| name.is(kind, key))
    }

    /// Its two versions, if they differ.
    pub fn of(&self, kind: &str, key: &StackKey) -> Option<&Versions> {
        self.changed.get(self.name_of(kind, key)?)
    }
}

/// A Stack with the changes to its manifest that may be planned.
pub struct Edited {
    /// The Stack.
    pub stack: Subject,
    /// The fields whose changes it has.
    pub planned: Vec<String>,
    /// Those whose changes it lacks.
    pub left_out: Vec<String>,
}

fn differing<'a>(before: &'a Value, after: &'a Value) -> BTreeSet<&'a String> {
    let keys =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    keys.filter(|key| before.get(key) != after.get(key)).collect()
}

/// Lays over `live` the difference between its two manifests. The error says why the result is no valid spec.
pub fn edit(live: &Subject, [before, after]: &Versions) -> Result<Edited, String> {
    let (mut manifest, mut planned) = (live.manifest(), Vec::new());
    let mut left_out = Vec::from_iter(
        differing(&before["metadata"], &after["metadata"])
            .into_iter()
            .map(|key| format!("metadata.{key}")),
    );
    let (before, after, is_release) =
        (&before["spec"], &after["spec"], live.subject_kind() == SubjectKind::Release);
    for field in differing(before, after) {
        let (own, mut results) = (&mut manifest["spec"], Vec::new());
        match (field.as_str(), is_release) {
            ("vars", false) => {
                results = edit_list(&mut own[field], "name", &before[field], &after[field])
            }
            ("set", true) => {
                results = edit_list(&mut own[field], "path", &before[field], &after[field])
            }
            ("values" | "unset", true) => {
                edit_field(own, field, before, after);
                results.push((String::new(), true));
            }
            ("source", true) => {
                results = edit_source(&mut own[field], &before[field], &after[field])
            }
            _ => results.push((String::new(), false)),
        }
        for (part, is_planned) in results {
            if is_planned { &mut planned } else { &mut left_out }
                .push(format!("spec.{field}{part}"));
        }
    }
    let stack = Subject::from_manifest(manifest).map_err(|error| error.to_string())?;
    match stack.violations().first() {
        Some(violation) => Err(violation.to_string()),
        None => Ok(Edited { stack, planned, left_out }),
    }
}

/// Makes in `live` the changes that the field `key` has between the two objects.
fn edit_field(live: &mut Value, key: &str, before: &Value, after: &Value) {
    match after.get(key) {
        Some(new) if new.is_object() && before[key].is_object() && live[key].is_object() => {
            differing(&before[key], new)
                .into_iter()
                .for_each(|inner| edit_field(&mut live[key], inner, &before[key], new))
        }
        Some(new) => live[key] = new.clone(),
        None => drop(live.as_object_mut().map(|fields| fields.remove(key))),
    }
}

/// Takes over the literal entries that change. Returns each changed entry, with whether it was taken.
fn edit_list(live: &mut Value, key: &str, before: &Value, after: &Value) -> Vec<(String, bool)> {
    let entries = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let (mut own, before, after) = (entries(live), entries(before), entries(after));
    let find = |list: &[Value], name: &str| list.iter().find(|entry| entry[key] == name).cloned();
    let is_literal = |entry: &Value| {
        entry
            .as_object()
            .is_some_and(|fields| fields.keys().all(|field| field == key || field == "value"))
    };
    let (mut results, mut seen) = (Vec::new(), BTreeSet::new());
    for name in after
        .iter()
        .chain(&before)
        .filter_map(|entry| entry[key].as_str())
        .filter(|name| seen.insert(*name))
    {
        let [old, new, now] = [&before, &after, &own].map(|list| find(list, name));
        if old == new {
            continue;
        }
        let is_taken = [&old, &new, &now].into_iter().flatten().all(is_literal);
        results.push((format!("[{name:?}]"), is_taken));
        if is_taken {
            let place = own.iter().position(|entry| entry[key] == name);
            own.splice(place.map_or(own.len()..own.len(), |at| at..at + 1), new);
        }
    }
    *live = own.into();
    results
}

/// Copies a change of the chart's version into `live`, but only if nothing else in the source changes. Returns
/// each changed field, with whether it was copied.
fn edit_source(live: &mut Value, before: &Value, after: &Value) -> Vec<(String, bool)> {
    let kinds = differing(before, after).into_iter();
    let changed = Vec::from_iter(kinds.flat_map(|kind| {
        differing(&before[kind], &after[kind]).into_iter().map(move |field| (kind, field))
    }));
    let is_taken = changed
        .iter()
        .all(|(kind, field)| VERSIONS.contains(&(kind, field)) && live[kind].is_object());
    for (kind, field) in changed.iter().filter(|_| is_taken) {
        edit_field(&mut live[kind], field, &before[kind], &after[kind]);
    }
    changed.iter().map(|(kind, field)| (format!(".{kind}.{field}"), is_taken)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The spec that results, and the fields that are left out.
    fn edited(kind: &str, [live, before, after]: [Value; 3]) -> (Value, Vec<String>) {
        let manifest = |spec| json!({"apiVersion": names::API_VERSION, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        let result =
            edit(&Subject::from_manifest(manifest(live)).unwrap(), &[before, after].map(manifest))
                .unwrap();
        (result.stack.manifest()["spec"].take(), result.left_out)
    }

    #[test]
    fn only_literal_variables_are_taken_and_what_the_cluster_has_substituted_stays() {
        let literal = |name: &str, value: &str| json!({"name": name, "value": value});
        let secret = |name: &str, from: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": from, "key": "k"}}});
        let spec = |vars: Value, url: &str| json!({"source": {"git": {"url": url}}, "vars": vars});
        let live = json!([
            literal("region", "eu"),
            literal("size", "1"),
            literal("old", "x"),
            secret("token", "own"),
            secret("host", "own")
        ]);
        let before = json!([
            literal("region", "${region}"),
            literal("size", "1"),
            literal("old", "x"),
            secret("token", "own"),
            literal("host", "a")
        ]);
        let after = json!([
            literal("region", "${region}"),
            literal("size", "2"),
            literal("new", "y"),
            secret("token", "other"),
            literal("host", "b")
        ]);
        let (spec, left_out) = edited(
            "Stack",
            [spec(live, "https://a/b"), spec(before, "https://a/b"), spec(after, "https://c/d")],
        );
        assert_eq!(
            spec["vars"],
            json!([
                literal("region", "eu"),
                literal("size", "2"),
                secret("token", "own"),
                secret("host", "own"),
                literal("new", "y")
            ])
        );
        assert_eq!(spec["source"]["git"]["url"], "https://a/b");
        assert_eq!(left_out, ["spec.source", r#"spec.vars["token"]"#, r#"spec.vars["host"]"#]);
    }

    #[test]
    fn a_charts_version_is_taken_unless_its_repository_changes_too() {
        let spec = |host: &str, version: &str, values: Value| json!({"source": {"helm": {"repository": format!("https://{host}"), "chart": "c", "version": version}}, "values": values});
        let live = || spec("a", "1.0.0", json!({"db": {"host": "real", "size": 1, "old": 1}}));
        let before = || spec("a", "1.0.0", json!({"db": {"host": "${host}", "size": 1, "old": 1}}));
        let values = json!({"db": {"host": "${host}", "size": 2, "off": null}});
        let (same, left_out) =
            edited("Release", [live(), before(), spec("a", "2.0.0", values.clone())]);
        assert_eq!((&same["source"]["helm"]["version"], left_out.len()), (&json!("2.0.0"), 0));
        assert_eq!(same["values"], json!({"db": {"host": "real", "size": 2, "off": null}}));
        let (other, left_out) = edited("Release", [live(), before(), spec("b", "2.0.0", values)]);
        assert_eq!(
            [&other["source"]["helm"]["repository"], &other["source"]["helm"]["version"]],
            ["https://a", "1.0.0"]
        );
        assert_eq!(left_out, ["spec.source.helm.repository", "spec.source.helm.version"]);
    }

    #[test]
    fn objects_are_matched_in_lists_and_no_value_of_a_secret_is_kept() {
        let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": value}});
        let changes = ManifestChanges::between([
            vec![json!({"kind": "List", "items": [secret("old")]})],
            vec![secret("new")],
        ]);
        let key = StackKey { namespace: "shop".into(), name: "s".into() };
        assert_eq!(changes.of("Secret", &key), Some(&[json!(true), json!(true)]));
    }
}
