//! One Resource Definition.

use furrow_api::{FieldPath, ResourceDefinition, Step};
use furrow_core::resources::Recipe;
use furrow_core::resources::placeholder::{self, Part};
use serde_json::{Value, json};

use super::hcl::{SENSITIVE, UNKNOWN};
use super::{Conversion, Level, entries, module, object_name, template};
use crate::fields::is_blank;

const DRIVERS: [(&str, &str); 11] = [
    ("template", "Template"),
    ("terraform", "Terraform"),
    ("terraform-runner", "Terraform"),
    ("terraform-container-runner", "Terraform"),
    ("opentofu-container-runner", "OpenTofu"),
    ("echo", "Echo"),
    ("static", "Echo"),
    ("k8s-cluster-aks", "AKS"),
    ("k8s-cluster-eks", "EKS"),
    ("k8s-cluster-gke", "GKE"),
    ("k8s-cluster", "Kubernetes"),
];
const CRITERIA: [(&str, &str); 5] = [
    ("class", "class"),
    ("res_id", "id"),
    ("env_id", "env"),
    ("app_id", "app"),
    ("env_type", "envType"),
];
const FIELDS: [&str; 8] = [
    "name",
    "type",
    "driver_type",
    "driver_account",
    "driver_inputs",
    "provision",
    "criteria",
    "in_place_driver_change",
];

/// A definition in the making. Among its inputs, `{SECRET: …}` stands for a secret.
pub(super) struct Draft<'a> {
    pub into: &'a mut Conversion,
    pub name: String,
    pub entity: &'a Value,
    /// Every definition that is converted with it.
    pub others: &'a [&'a Value],
}

/// The key that marks an input as a secret. Its value has either `from`, which says where the secret is now, or the
/// `secret` and `key` that will hold it.
pub(super) const SECRET: &str = "\0secret";

/// A map that may be written as JSON, even twice over.
pub(super) fn decoded(value: &Value) -> Value {
    match value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()) {
        Some(inner @ (Value::Object(_) | Value::String(_))) => decoded(&inner),
        _ => value.clone(),
    }
}

/// Either spelling of `values` or `secrets`.
pub(super) fn given(entity: &Value, name: &str) -> Value {
    let inputs = &entity["driver_inputs"];
    decoded(
        inputs.get(name).filter(|one| !one.is_null()).unwrap_or(&inputs[format!("{name}_string")]),
    )
}

/// A definition's criteria, which may be in its entity or beside it.
pub(super) fn criteria_of(document: &Value) -> &Value {
    document["entity"].get("criteria").unwrap_or(&document["criteria"])
}

fn is_reference(text: &str) -> bool {
    matches!(placeholder::parse(text).as_deref(), Ok([Part::Placeholder(_)]))
}

/// Returns whether something was lost.
pub(super) fn merge(into: &mut Value, from: Value) -> bool {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) if !from.contains_key(SECRET) => {
            from.into_iter().fold(false, |lost, (key, value)| {
                merge(into.entry(key).or_insert(Value::Null), value) | lost
            })
        }
        (_, Value::Null) => false,
        (into, from) => !is_blank(&std::mem::replace(into, from)),
    }
}

impl Draft<'_> {
    pub fn note(&mut self, level: Level, text: impl Into<String>) {
        self.into.note(&self.name, level, text);
    }

    /// Secret inputs, with no literal left in them. `by_reference` is for the form of `secret_refs`.
    pub fn hidden(&mut self, value: &Value, place: &FieldPath, by_reference: bool) -> Value {
        let is_leaf = |fields: &serde_json::Map<_, _>| {
            by_reference
                && !fields.is_empty()
                && fields.iter().all(|(key, field): (&String, &Value)| {
                    ["store", "ref", "version", "value"].contains(&key.as_str())
                        && !field.is_object()
                })
        };
        let is_one_secret = place.0.len() == 2
            && ["variables", "files"].iter().any(|map| place.starts_with(&[map]))
            || value["private_key"].is_string();
        match value {
            Value::Null => Value::Null,
            Value::Object(fields) if is_leaf(fields) => {
                match (value["store"].as_str(), value["ref"].as_str()) {
                    _ if !value["value"].is_null() => self.hidden(&value["value"], place, false),
                    (Some(store), Some(name)) => {
                        json!({SECRET: {"from": format!("{name} in the store {store}")}})
                    }
                    _ => json!({SECRET: {}}),
                }
            }
            Value::Object(fields) if by_reference || !is_one_secret => fields
                .iter()
                .map(|(key, field)| {
                    (
                        key.clone(),
                        self.hidden(field, &place.then(Step::Key(key.clone())), by_reference),
                    )
                })
                .collect(),
            Value::String(text) if is_reference(text) => value.clone(),
            _ => {
                if ["${resources", "${context"]
                    .iter()
                    .any(|start| value.to_string().contains(start))
                {
                    self.note(Level::Error, format!("the secret input {place} mixes text with placeholders, and a Secret is not read for those. Write it in inputs, with its secret part from another resource"));
                }
                json!({SECRET: {}})
            }
        }
    }

    fn inputs(&mut self) -> Value {
        let (mut inputs, root) = (json!({}), FieldPath::default());
        merge(&mut inputs, given(self.entity, "values"));
        for (name, by_reference) in [("secrets", false), ("secret_refs", true)] {
            let mut secrets = given(self.entity, name);
            if let Some(runner) = secrets.get_mut("runner").filter(|runner| runner.is_string()) {
                *runner = decoded(runner);
                self.note(
                    Level::Warning,
                    "secrets.runner is JSON inside JSON, and is read as a map",
                );
            }
            if merge(&mut inputs, self.hidden(&secrets, &root, by_reference)) {
                self.note(
                    Level::Error,
                    format!(
                        "its {name} take the place of a value that is no map, which is left out"
                    ),
                );
            }
        }
        if !inputs.is_object() || inputs.get(SECRET).is_some() {
            self.note(
                Level::Error,
                "its driver_inputs are not maps, or JSON of them, and are left out",
            );
            return json!({});
        }
        inputs
    }

    /// Takes the secrets out of the inputs, and returns whether `value` is one.
    fn extract(
        &mut self,
        owner: &str,
        value: &mut Value,
        place: &FieldPath,
        found: &mut Vec<Value>,
    ) -> bool {
        let variable = value
            .as_str()
            .and_then(|text| text.strip_prefix(SENSITIVE)?.strip_suffix('}'))
            .filter(|name| !name.contains('}'));
        if let Some(name) = variable {
            *value = json!({SECRET: {"from": format!("var.{name}")}});
        }
        if let Some(how) = value.get(SECRET) {
            let key = String::from_iter(
                place
                    .to_string()
                    .chars()
                    .map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' }),
            );
            let (secret, key) =
                (how["secret"].as_str().unwrap_or(owner), how["key"].as_str().unwrap_or(&key));
            let from = how["from"].as_str().map(|from| format!(", now {from}")).unwrap_or_default();
            self.note(
                Level::Needs,
                format!("the key {key} in the Secret {secret}, for {place}{from}"),
            );
            found.push(json!({"path": place.to_string(), "secret": secret, "key": key}));
            return true;
        }
        if let Value::Object(fields) = value {
            let had = !fields.is_empty();
            fields.retain(|key, field| {
                !self.extract(owner, field, &place.then(Step::Key(key.clone())), found)
            });
            return had && fields.is_empty() && !place.0.is_empty();
        }
        false
    }

    /// Adds a manifest, and says what Furrow would refuse of it.
    pub fn finish(&mut self, name: &str, mut spec: Value, mut inputs: Value) {
        if spec["driver"] == "EKS"
            && ["account_id", "role_arn"].iter().all(|key| inputs.get(key).is_none())
        {
            self.note(
                Level::Needs,
                format!(
                    "account_id among the inputs of {name}, before modules can run in that cluster"
                ),
            );
        }
        let mut secrets = Vec::new();
        self.extract(name, &mut inputs, &FieldPath::default(), &mut secrets);
        (spec["inputs"], spec["secretInputs"]) = (inputs, secrets.into());
        let text = spec.to_string();
        let named = |start: &str| {
            std::collections::BTreeSet::from_iter(
                text.split(start).skip(1).filter_map(|rest| rest.split('}').next()),
            )
        };
        let (unknown, sensitive) =
            (Vec::from_iter(named(UNKNOWN)), Vec::from_iter(named(SENSITIVE)));
        if !unknown.is_empty() {
            self.note(Level::Error, format!("these variables have no value: {}. Give them with --var, or in a .tfvars file with -f", unknown.join(", ")));
        }
        if !sensitive.is_empty() {
            self.note(
                Level::Error,
                format!(
                    "these sensitive variables are inside other text, and are left out: {}",
                    sensitive.join(", ")
                ),
            );
        }
        if text.contains("context.res.guresid") || text.contains("context.org.id") {
            self.note(Level::Warning, "context.res.guresid and context.org.id are not Humanitec's, so a name or a state's key that is made of them changes");
        }
        let checked = serde_json::from_value(spec.clone())
            .map_err(|error| error.to_string())
            .and_then(|spec| {
                Recipe::read(&ResourceDefinition::new(name, spec))
                    .map(drop)
                    .map_err(|mistake| format!("{} {}", mistake.field, mistake.message))
            });
        if unknown.is_empty()
            && sensitive.is_empty()
            && let Some(why) = checked.err()
        {
            self.note(Level::Error, format!("it must be fixed by hand: {why}"));
        }
        self.into.push("ResourceDefinition", name, spec);
    }

    fn criteria(&mut self, given: &Value) -> Vec<Value> {
        let mut all = Vec::new();
        for entry in given.as_array().into_iter().flatten() {
            match entries(entry)
                .find(|(key, _)| *key != "id" && CRITERIA.iter().all(|(known, _)| known != key))
            {
                Some((key, _)) => self.note(
                    Level::Error,
                    format!("an entry of criteria has {key:?}, which is unknown, and is left out"),
                ),
                None => {
                    let set = CRITERIA.iter().filter(|(name, _)| !is_blank(&entry[name]));
                    all.push(
                        set.map(|(name, field)| {
                            (
                                (*field).to_owned(),
                                entry[name].as_str().map_or(entry[name].to_string(), Into::into),
                            )
                        })
                        .collect(),
                    );
                }
            }
        }
        if all.is_empty() {
            self.note(Level::Warning, "it has no criteria, so it is never chosen. criteria: [{}] matches the default class anywhere");
        }
        all
    }
}

pub(super) fn convert(into: &mut Conversion, document: &Value, others: &[&Value]) {
    let (entity, name) =
        (&document["entity"], object_name(document["metadata"]["id"].as_str().unwrap_or_default()));
    if let Some(id) = document["metadata"]["id"].as_str().filter(|id| id.contains("${")) {
        return into.note(
            id,
            Level::Error,
            "its id has a variable with no value. Give that with --var",
        );
    }
    if name.is_empty() {
        return into.note("a Definition", Level::Error, "has no metadata.id");
    }
    let (mut draft, kind) = (
        Draft { into, name: name.clone(), entity, others },
        entity["driver_type"].as_str().unwrap_or_default(),
    );
    let Some((_, driver)) =
        DRIVERS.into_iter().find(|(known, _)| kind.strip_prefix("humanitec/") == Some(known))
    else {
        return draft.note(Level::Error, format!("Furrow has no driver like {kind:?}, so it is not converted. Echo with placeholders, or a module, may do its work"));
    };
    for (key, _) in entries(entity).filter(|(key, _)| !FIELDS.contains(&key.as_str())) {
        draft.note(Level::Warning, format!("entity.{key} is unknown, and is left out"));
    }
    let provision = entries(&entity["provision"]).map(|(resource, how)| {
        let fields = [
            ("isDependent", how["is_dependent"].clone()),
            ("matchDependents", how["match_dependents"].clone()),
            ("params", decoded(&how["params"])),
        ];
        let set = fields.into_iter().filter(|(_, value)| *value != false && !is_blank(value));
        Value::from_iter(set.chain([("resource", json!(resource))]))
    });
    let criteria = draft.criteria(criteria_of(document));
    let mut spec = json!({"type": entity["type"], "driver": driver, "criteria": criteria, "provision": Vec::from_iter(provision)});
    if entity["type"] == "workload" {
        return draft.note(Level::Error, "it changes how Humanitec deploys a workload, and Furrow deploys none. Put that in the workload's chart");
    }
    if driver == "Template" {
        let inputs = template::inputs(&mut draft, &mut spec);
        return draft.finish(&name, spec, inputs);
    }
    let mut inputs = draft.inputs();
    if ["Terraform", "OpenTofu"].contains(&driver) {
        inputs = module::inputs(&mut draft, inputs, kind.contains("container"));
        // With a new state, an unseen plan would make everything a second time.
        spec["approval"] = "Manual".into();
        draft.note(Level::Warning, "its approval is Manual, so that you can see that each resource's state is found. Remove that afterwards");
    } else {
        module::without_agent(&mut draft, &mut inputs);
        if driver != "Echo"
            && let Some(account) = entity["driver_account"].as_str()
        {
            draft.note(Level::Needs, format!("service_account or credentials among its inputs, in place of the cloud account {account}"));
        }
    }
    draft.finish(&name, spec, inputs);
}
