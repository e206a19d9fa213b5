//! Builds the Stack, the RunnerProfile and the Secret for a resource from its inputs.

use std::collections::BTreeMap;

use furrow_api::{
    ApprovalMode, Dependency, Driver, GitSource, OnDelete, ReleaseSpec, RunnerProfileSpec,
    StackSpec, SubjectSpec,
};
use serde_json::{Value as Plain, json};

use super::placeholder::Part;
use super::recipe::{Form, input};
use super::{Descriptor, Graph, Identity, Marks, Mistake, Resolved, Value, cluster, template};
use crate::formats::yaml;
use crate::{Json, Problem};

const INPUTS: [&str; 8] =
    ["source", "script", "files", "variables", "env", "version", "runner", "appendLogsToError"];
const SOURCE: [&str; 7] = ["url", "path", "ref", "username", "password", "sshKey", "knownHosts"];
const RUNNER: [&str; 6] =
    ["profile", "cluster", "namespace", "serviceAccount", "image", "podTemplate"];
/// The inputs of `source` that are its Secret's keys, and their names there.
const GIT_KEYS: [(&str, &str); 4] = [
    ("username", "username"),
    ("password", "password"),
    ("sshKey", "identity"),
    ("knownHosts", "known_hosts"),
];

/// A file with the secrets that are inside other inputs. A Stack masks the strings in a secret file.
const MASKED: &str = ".furrow-masked.json";

/// What stands in the platform's namespace for one resource. The type can't be printed.
pub struct Blueprint {
    /// The spec of the Stack, or for templates of the Release.
    pub spec: SubjectSpec,
    /// The spec of a RunnerProfile that has the same name as the Stack.
    pub profile: Option<RunnerProfileSpec>,
    /// The data of the Secret that the two name.
    pub secret: BTreeMap<String, String>,
}

/// Refuses a key that is not among those known for its place.
fn check_keys(inputs: &Form, places: [(Option<&str>, &[&str]); 3]) -> Result<(), Mistake> {
    for (place, known) in places {
        let keys = match place.map_or(Some(inputs), |key| inputs.field(key)) {
            Some(Form::Map(fields)) => fields.keys(),
            Some(_) => return Err(Mistake::new(input(place.as_slice()), "must be a map")),
            None => continue,
        };
        if let Some(key) = keys.into_iter().find(|key| !known.contains(&key.as_str())) {
            return Err(Mistake::new(
                input(&[place.as_slice(), &[key]].concat()),
                format!("is not an input of this driver. Its inputs are: {}", known.join(", ")),
            ));
        }
    }
    Ok(())
}

/// Validates the inputs of the `Template` driver, as [`check`] does for a module's.
pub(super) fn check_template(inputs: &Form) -> Result<Option<Descriptor>, Mistake> {
    check_keys(
        inputs,
        [
            (None, &template::INPUTS),
            (Some("templates"), &template::TEMPLATES),
            (Some("runner"), &RUNNER),
        ],
    )?;
    check_runner(inputs)
}

/// Refuses an input that the driver does not have. Returns the resource that is the runners' cluster.
pub(super) fn check(inputs: &Form) -> Result<Option<Descriptor>, Mistake> {
    check_keys(inputs, [(None, &INPUTS), (Some("source"), &SOURCE), (Some("runner"), &RUNNER)])?;
    if ["source", "script", "files"].iter().all(|key| inputs.field(key).is_none()) {
        return Err(Mistake::new(input(&[]), "must have source, script or files"));
    }
    if inputs
        .field("appendLogsToError")
        .is_some_and(|flag| !matches!(flag, Form::Fixed(Json::Bool(_))))
    {
        return Err(Mistake::new(input(&["appendLogsToError"]), "must be true or false"));
    }
    check_runner(inputs)
}

fn check_runner(inputs: &Form) -> Result<Option<Descriptor>, Mistake> {
    let (runner, place) = (inputs.field("runner"), input(&["runner", "cluster"]));
    if let Some(Form::Map(fields)) = runner.filter(|runner| runner.field("profile").is_some())
        && fields.len() > 1
    {
        return Err(Mistake::new(
            input(&["runner"]),
            "must have profile alone, or else no profile",
        ));
    }
    match runner.and_then(|runner| runner.field("cluster")) {
        None => Ok(None),
        Some(Form::Text(parts)) if let [Part::Text(text)] = &parts[..] => {
            Descriptor::parse(text).map(Some).map_err(|why| Mistake::new(place, why))
        }
        Some(_) => Err(Mistake::new(place, "must name a resource, such as k8s-cluster.runner")),
    }
}

/// Reads inputs, and gathers the secret ones.
pub(super) struct Reader<'a> {
    inputs: &'a Value,
    /// The name of the Secret, and its data.
    pub secret: &'a str,
    pub data: BTreeMap<String, String>,
}

impl<'a> Reader<'a> {
    pub fn new(inputs: &'a Value, secret: &'a str) -> Self {
        Self { inputs, secret, data: BTreeMap::new() }
    }

    pub fn get(&self, keys: &[&str]) -> Option<&'a Value> {
        keys.iter().try_fold(self.inputs, |value, key| value.get(key))
    }

    /// An input that goes in a spec, where anyone who may see that can read it.
    pub fn plain(&self, keys: &[&str]) -> Result<Option<String>, Mistake> {
        match self.get(keys) {
            Some(value) if value.marks().secret => {
                Err(Mistake::new(input(keys), "can't be secret"))
            }
            found => Ok(found.map(|value| value.json().to_text())),
        }
    }

    pub fn needed(&self, keys: &[&str]) -> Result<String, Mistake> {
        self.plain(keys)?.ok_or_else(|| Mistake::new(input(keys), "is missing"))
    }

    /// Puts an input in the Secret under this key, and returns whether there is one.
    pub fn hide(&mut self, keys: &[&str], key: &str) -> bool {
        self.get(keys).map(|value| self.data.insert(key.into(), value.json().to_text())).is_some()
    }

    /// The entries of a map of inputs, each with a `value` or a `valueFrom`.
    fn entries(
        &mut self,
        map: &str,
        plain: fn(Json) -> Plain,
    ) -> Result<Vec<(String, Plain)>, Mistake> {
        let Some(found) = self.get(&[map]) else { return Ok(Vec::new()) };
        if !matches!(found.json(), Json::Object(_)) {
            return Err(Mistake::new(input(&[map]), "must be a map"));
        }
        let set = found.entries().filter(|(name, _)| found.get(name).is_some());
        Ok(set
            .map(|(name, value)| (name.clone(), self.entry(&[map, name], value, plain)))
            .collect())
    }

    fn entry(&mut self, keys: &[&str], value: &Value, plain: fn(Json) -> Plain) -> Plain {
        let key = format!("{}-{}", keys[0], furrow_api::names::short_hash(keys, 12));
        if !value.marks().secret {
            return json!({"value": plain(value.json())});
        }
        self.data.insert(key.clone(), value.json().to_text());
        json!({"valueFrom": {"secretKeyRef": {"name": self.secret, "key": key}}})
    }

    fn git(&mut self) -> Result<Plain, Mistake> {
        let mut git = json!({"url": self.needed(&["source", "url"])?});
        if let Some(name) = self.plain(&["source", "ref"])? {
            let is_commit = GitSource::is_hash(&name);
            let full = [("branch", "refs/heads/"), ("tag", "refs/tags/")]
                .into_iter()
                .find_map(|(field, start)| Some((field, name.strip_prefix(start)?)));
            let (field, name) = full.unwrap_or((if is_commit { "commit" } else { "ref" }, &name));
            git[field] = name.into();
        }
        if GIT_KEYS.map(|(name, key)| self.hide(&["source", name], key)).contains(&true) {
            git["secretRef"] = json!({"name": self.secret});
        }
        Ok(git)
    }

    fn stack(&mut self) -> Result<Plain, Mistake> {
        let (mut spec, text) = (json!({}), |json: Json| Plain::from(json.to_text()));
        let (mut files, has_source) =
            (self.entries("files", text)?, self.get(&["source"]).is_some());
        if let Some(script) = self.get(&["script"]) {
            let name = if has_source { "script_override.tf" } else { "script.tf" };
            files.push((name.into(), self.entry(&["script"], script, text)));
        }
        files
            .iter_mut()
            .filter(|(name, _)| name == ".gitconfig")
            .for_each(|(name, _)| name.insert_str(0, "~/"));
        let buried = Json::Array(self.inputs.buried());
        if !buried.items().is_empty() {
            let all = Value::Leaf(buried, Marks { secret: true, requested: false });
            files.push((MASKED.into(), self.entry(&["masked"], &all, text)));
        }
        if has_source {
            let git = self.git()?;
            if let Some(secret) = git.get("secretRef") {
                // The module may call others in its own repository.
                spec["credentials"] = json!([{"url": git["url"], "secretRef": secret}]);
            }
            (spec["source"], spec["path"]) =
                (json!({"git": git}), self.plain(&["source", "path"])?.unwrap_or_default().into());
        } else {
            let inline = files.extract_if(.., |(name, file)| {
                file.get("value").is_some() && !name.starts_with("~/")
            });
            // A source needs a file of code, and all the others may be secret.
            let inline = [("furrow.tf".into(), "".into())]
                .into_iter()
                .chain(inline.map(|(name, mut file)| (name, file["value"].take())));
            spec["source"] = json!({"inline": Plain::Object(inline.collect())});
        }
        let lists = [
            ("files", "path", files),
            ("vars", "name", self.entries("variables", |json| json.to_kubernetes())?),
            ("env", "name", self.entries("env", text)?),
        ];
        for (field, key, entries) in lists {
            let named = entries.into_iter().map(|(name, mut entry)| {
                entry[key] = name.into();
                entry
            });
            spec[field] = named.collect();
        }
        Ok(spec)
    }

    /// A Release whose chart prints the objects that templates have given. It stays in the platform's namespace
    /// with Helm's records, since a repair applies what those say.
    fn release(&mut self) -> Result<Plain, Mistake> {
        let chart = json!({
            "Chart.yaml": "apiVersion: v2\nname: objects\nversion: 1.0.0\n",
            "templates/objects.yaml": "{{- range .Values.objects }}\n---\n{{ toJson . }}\n{{- end }}\n",
        });
        let takes = self.plain(&["takeOwnership"])?.as_deref() == Some("true");
        // A claim may not be bound until a pod uses it, and that pod waits for the outputs.
        let mut spec = json!({"source": {"inline": chart}, "wait": false, "takeOwnership": takes});
        let objects = self.get(&["objects"]).cloned().unwrap_or(Value::List(Vec::new()));
        let mut entry =
            self.entry(&["objects"], &Value::Map([("objects".into(), objects)].into()), |json| {
                json.to_kubernetes()
            });
        match entry.get("valueFrom") {
            Some(from) => spec["valuesFrom"] = json!([from]),
            None => spec["values"] = entry["value"].take(),
        }
        Ok(spec)
    }

    fn profile(&self) -> Result<Plain, Mistake> {
        let (mut profile, template) = (json!({}), ["runner", "podTemplate"]);
        for (name, field) in [
            ("namespace", "namespace"),
            ("serviceAccount", "serviceAccountName"),
            ("image", "image"),
        ] {
            self.plain(&["runner", name])?
                .into_iter()
                .for_each(|text| profile[field] = text.into());
        }
        if let Some(text) = self.plain(&template)? {
            let read =
                yaml::documents(&text).map_err(|why| Mistake::new(input(&template), why))?.pop();
            let map = read.map(|(_, map)| map).filter(Plain::is_object);
            profile["podTemplate"] =
                map.ok_or_else(|| Mistake::new(input(&template), "must be a map, or YAML of one"))?;
        }
        Ok(profile)
    }
}

impl Graph<'_> {
    /// Builds the blueprint of a resource from its inputs, or returns `None` if the resource has no Stack.
    /// Secret inputs go into a Secret whose name is `secret`.
    pub fn blueprint(
        &self,
        resource: &Identity,
        inputs: &Value,
        known: &Resolved,
        secret: &str,
    ) -> Result<Option<Blueprint>, Problem> {
        if !self.has_stack(resource) {
            return Ok(None);
        }
        let Some(recipe) = self.recipe(resource) else {
            return Ok(None);
        };
        let (definition, mut reader) = (recipe.definition, Reader::new(inputs, secret));
        let own = |mistake: Mistake| mistake.of(definition);
        let is_template = definition.spec.driver == Driver::Template;
        let mut spec = if is_template { reader.release() } else { reader.stack() }.map_err(own)?;
        let mut profile = reader.profile().map_err(own)?;
        if let Some(other) = recipe.cluster.as_ref().map(|to| to.seen_from(resource)) {
            let unfit = || {
                own(Mistake::new(
                    input(&["runner", "cluster"]),
                    format!("names {other}, whose driver is not AKS, EKS, GKE or Kubernetes"),
                ))
            };
            let (theirs, outputs) =
                self.recipe(&other).zip(known.outputs.get(&other)).ok_or_else(unfit)?;
            let mut cluster = Reader::new(outputs, secret);
            let found = cluster::reference(theirs.definition.spec.driver, &mut cluster)
                .map_err(|mistake| mistake.of(theirs.definition))?;
            profile["cluster"] = found.ok_or_else(unfit)?;
            reader.data.extend(cluster.data);
        }
        let (given, has_profile) = (&definition.spec, profile != json!({}));
        let name = reader
            .plain(&["runner", "profile"])
            .map_err(own)?
            .or(has_profile.then(|| resource.stack(&self.context)));
        spec["runnerProfile"] = json!(name.map(|name| json!({"name": name})));
        let above = self
            .stacks_above(resource)
            .map(|above| Dependency::to(&self.stack_key(above), &self.context.platform));
        spec["dependsOn"] = json!(Vec::from_iter(above));
        spec["approval"] = json!(given.approval.unwrap_or(ApprovalMode::AutoUnlessDeleting));
        spec["onDelete"] = json!(given.on_delete.unwrap_or(OnDelete::Destroy));
        given.drift.iter().for_each(|drift| spec["drift"] = json!(drift));
        given.drift_interval.iter().for_each(|interval| spec["driftInterval"] = json!(interval));
        let unfit = |why: String| {
            own(Mistake::new(
                input(&[]),
                format!("give a Stack or a RunnerProfile that is not valid: {why}"),
            ))
        };
        let spec = if is_template {
            serde_json::from_value::<ReleaseSpec>(spec).map(SubjectSpec::from)
        } else {
            let engine = if given.driver == Driver::Terraform { "Terraform" } else { "OpenTofu" };
            spec["engine"] =
                json!({"name": engine, "version": reader.plain(&["version"]).map_err(own)?});
            serde_json::from_value::<StackSpec>(spec).map(SubjectSpec::from)
        };
        let spec = spec.map_err(|error| unfit(error.to_string()))?;
        let profile: RunnerProfileSpec =
            serde_json::from_value(profile).map_err(|error| unfit(error.to_string()))?;
        match spec.violations().iter().chain(&profile.violations()).next() {
            Some(violation) => Err(unfit(violation.to_string())),
            None => Ok(Some(Blueprint {
                spec,
                profile: has_profile.then_some(profile),
                secret: reader.data,
            })),
        }
    }
}
