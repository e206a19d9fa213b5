//! Checking an object as the API server would, and as the controller would after it.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{
    ObjectKind, Policy, PolicySpec, ReleaseSpec, ResourceDefinition, ResourceDefinitionSpec,
    ResourceRequest, ResourceRequestSpec, RunnerProfileSpec, StackSet, StackSetSpec, StackSpec,
    Subject, SubjectSpec, names,
};
use furrow_core::Template;
use furrow_core::reconcile::policy;
use furrow_core::reconcile::set::expand;
use furrow_core::resources::Recipe;
use furrow_flow::Data;
use furrow_source::{Layout, Snapshot};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::node::Node;
use super::spelling;

/// A Secret or ConfigMap.
pub struct Object {
    pub kind: ObjectKind,
    pub namespace: Option<String>,
    pub name: String,
    pub data: Data,
}

pub enum Found {
    Stack(Box<Subject>),
    Set(Box<StackSet>),
    Object(Object),
    Policy(Box<Policy>),
    /// Another of Furrow's kinds, as `kind/name`.
    Other(String),
}

pub struct Mistake {
    pub field: String,
    pub message: String,
}

impl Mistake {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

/// The objects in a document: itself, or the items of a `List`.
pub fn flatten(document: &Spanned<Node>) -> Vec<&Spanned<Node>> {
    let items =
        if document.value.field("kind").is_some() { document.value.field("items") } else { None };
    match items.map(|items| &items.value) {
        Some(Node::List(items)) => items.iter().collect(),
        _ => vec![document],
    }
}

/// `None` for an object that is not Furrow's business.
pub fn read(object: &Value) -> Result<Option<Found>, Vec<Mistake>> {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let refuse = |field, message: String| Err(vec![Mistake::new(field, message)]);
    match (text("apiVersion"), text("kind")) {
        (names::API_VERSION, "Stack" | "Release") => {
            stack(object).map(|stack| Some(Found::Stack(Box::new(stack))))
        }
        (names::API_VERSION, "RunnerProfile") => {
            let (metadata, _) = document::<RunnerProfileSpec>(object, |_, spec| {
                spec.violations()
                    .into_iter()
                    .map(|broken| Mistake::new(broken.field, broken.message))
                    .collect()
            })?;
            Ok(Some(Found::Other(format!("runnerprofile/{}", metadata.name.unwrap_or_default()))))
        }
        (names::API_VERSION, "ResourceDefinition") => {
            let (metadata, _) = document::<ResourceDefinitionSpec>(object, |metadata, spec| {
                let definition =
                    ResourceDefinition { metadata: metadata.clone(), spec: spec.clone() };
                let mistake = Recipe::read(&definition).err();
                let broken = definition.violations().into_iter();
                broken
                    .map(|one| Mistake::new(one.field, one.message))
                    .chain(mistake.map(|one| Mistake::new(one.field, one.message)))
                    .collect()
            })?;
            Ok(Some(Found::Other(format!(
                "resourcedefinition/{}",
                metadata.name.unwrap_or_default()
            ))))
        }
        (names::API_VERSION, "ResourceRequest") => {
            let (metadata, _) = document::<ResourceRequestSpec>(object, |metadata, spec| {
                let request = ResourceRequest {
                    metadata: metadata.clone(),
                    spec: spec.clone(),
                    status: None,
                };
                let broken = request.violations().into_iter();
                broken.map(|one| Mistake::new(one.field, one.message)).collect()
            })?;
            Ok(Some(Found::Other(format!("resourcerequest/{}", metadata.name.unwrap_or_default()))))
        }
        (names::API_VERSION, "Policy") => {
            let (metadata, spec) = document::<PolicySpec>(object, |_, spec| {
                let broken = spec
                    .violations()
                    .into_iter()
                    .chain(policy::mistakes("spec.rules", &spec.rules));
                broken.map(|one| Mistake::new(one.field, one.message)).collect()
            })?;
            Ok(Some(Found::Policy(Box::new(Policy { metadata, spec }))))
        }
        (names::API_VERSION, "StackSet") => set(object).map(|set| Some(Found::Set(Box::new(set)))),
        (names::API_VERSION, "Run") => refuse("kind", "only the controller makes Runs".into()),
        (names::API_VERSION, kind) => refuse("kind", spelling::unknown_kind(kind)),
        (version, kind)
            if version.starts_with("furrow") || (kind == "Stack" && !version.contains('/')) =>
        {
            refuse("apiVersion", format!("must be {}", names::API_VERSION))
        }
        ("v1", "Secret") => values(object, ObjectKind::Secret, "data", "stringData"),
        ("v1", "ConfigMap") => values(object, ObjectKind::ConfigMap, "binaryData", "data"),
        _ => Ok(None),
    }
}

#[derive(Deserialize)]
struct Document<S> {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(rename = "kind")]
    _kind: String,
    metadata: ObjectMeta,
    spec: S,
}

/// An object's metadata and spec, if neither their form nor `check` finds a mistake.
fn document<S: DeserializeOwned>(
    object: &Value,
    check: impl FnOnce(&ObjectMeta, &S) -> Vec<Mistake>,
) -> Result<(ObjectMeta, S), Vec<Mistake>> {
    let (kind, mut object) = (&object["kind"], object.clone());
    drop_nulls(&mut object);
    object.as_object_mut().map(|fields| fields.remove("status"));
    let mut mistakes = Vec::new();
    let mut unknown = |path: serde_ignored::Path| {
        let field = written(&path);
        // Searching for the right spelling is only worthwhile for the mistakes that will be shown.
        if mistakes.len() < super::MAX_SHOWN {
            mistakes.push(Mistake::new(&field, spelling::unknown_field(kind, &field)));
        }
    };
    let document: Result<Document<S>, _> =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(object, &mut unknown));
    let Document { metadata, spec, .. } = match document {
        Ok(document) => document,
        Err(error) => {
            let field = error.path().to_string();
            mistakes.push(Mistake::new(field.trim_matches('.'), error.inner().to_string()));
            return Err(mistakes);
        }
    };
    mistakes.extend(check(&metadata, &spec));
    if mistakes.is_empty() { Ok((metadata, spec)) } else { Err(mistakes) }
}

/// Checks a Stack's or a Release's form and rules.
fn subject(object: &Value) -> Result<Subject, Vec<Mistake>> {
    fn read<S: DeserializeOwned + Clone + Into<SubjectSpec>>(
        object: &Value,
    ) -> Result<Subject, Vec<Mistake>> {
        let join = |metadata: &ObjectMeta, spec: &S| Subject {
            metadata: metadata.clone(),
            spec: spec.clone().into(),
            status: None,
        };
        let (metadata, spec) = document(object, |metadata, spec| {
            let stack = join(metadata, spec);
            let rules = stack.spec.policy().map_or(&[][..], |guards| &guards.rules);
            let broken = stack
                .violations()
                .into_iter()
                .chain(policy::mistakes("spec.policy.rules", rules))
                .map(|broken| Mistake::new(broken.field, broken.message));
            broken.chain(templates(&stack.spec)).collect()
        })?;
        Ok(join(&metadata, &spec))
    }
    if object["kind"] == "Release" {
        read::<ReleaseSpec>(object)
    } else {
        read::<StackSpec>(object)
    }
}

pub fn stack(object: &Value) -> Result<Subject, Vec<Mistake>> {
    let stack = subject(object)?;
    if let Some(files) = &stack.spec.source().inline {
        Snapshot::inline(files)
            .and_then(|snapshot| Layout::of(&stack).read(&snapshot))
            .map_err(|problem| vec![Mistake::new("spec.source.inline", problem.message)])?;
    }
    Ok(stack)
}

fn templates(spec: &SubjectSpec) -> Vec<Mistake> {
    let keys = spec.deliveries().flat_map(|(at, _, to)| {
        to.keys
            .iter()
            .enumerate()
            .map(move |(index, key)| (format!("spec.{at}.keys[{index}].template"), key))
    });
    keys.filter_map(|(field, key)| {
        Some(Mistake::new(field, Template::parse(key.template.as_ref()?).err()?))
    })
    .collect()
}

/// Checks the Stack of each listed environment, and that of a folder.
fn set(object: &Value) -> Result<StackSet, Vec<Mistake>> {
    let (metadata, spec) = document::<StackSetSpec>(object, |_, _| Vec::new())?;
    let written = StackSet { metadata, spec, status: None };
    let mut set = written.clone();
    let unfit = |problem: furrow_core::Problem| vec![Mistake::new("spec", problem.message)];
    let listed = Vec::from_iter(written.spec.environments.iter().map(|one| one.name.as_str()));
    let mut found = Vec::new();
    if let Some(folders) = &mut set.spec.folders {
        let mut unlisted = written.clone();
        unlisted.spec.environments.clear();
        expand(&unlisted, &[], &[]).map_err(unfit)?;
        // The source is not at hand, so each listed environment is taken to have its folder.
        (folders.pattern, folders.exclude) = ("*".into(), Vec::new());
        let names = BTreeSet::from_iter(listed.iter().copied().chain(["folder"]));
        found.extend(names.into_iter().map(String::from));
    }
    let wanted = expand(&set, &found, &[]).map_err(unfit)?;
    if let (None, Some(promotion)) = (&set.spec.folders, &set.spec.promotion) {
        furrow_core::reconcile::promotion::stages(promotion, &listed).map_err(unfit)?;
    }
    for (index, one) in wanted.iter().enumerate() {
        let own = set.spec.environments.get(index).and_then(|listed| listed.spec.as_ref());
        let place = |Mistake { field, message }| {
            let top = field.split(['.', '[']).nth(1).unwrap_or_default();
            match own.is_some_and(|own| !own[top].is_null()) {
                true => Mistake::new(format!("spec.environments[{index}].{field}"), message),
                false => Mistake::new(format!("spec.template.{field}"), message),
            }
        };
        subject(&one.manifest)
            .map_err(|mistakes| Vec::from_iter(mistakes.into_iter().map(place)))?;
    }
    Ok(written)
}

/// The API server takes an empty field for a missing one, except inside a value.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .iter_mut()
                .filter(|(name, _)| *name != "value" && *name != "values")
                .for_each(|(_, field)| drop_nulls(field));
        }
        _ => {}
    }
}

fn written(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", written(parent)),
        Path::Map { parent, key } => {
            format!("{}.{key}", written(parent)).trim_start_matches('.').into()
        }
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => written(parent),
    }
}

/// Reads a Secret or ConfigMap. No message quotes a value.
fn values(
    object: &Value,
    kind: ObjectKind,
    encoded: &str,
    plain: &str,
) -> Result<Option<Found>, Vec<Mistake>> {
    let (mut data, mut mistakes) = (Data::new(), Vec::new());
    for field in [encoded, plain] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            let bytes = match value.as_str().or(value.is_null().then_some("")) {
                Some(text) if field == plain => Ok(text.into()),
                Some(text) => {
                    STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| "must be base64")
                }
                None => Err("must be a string; put it in quotes"),
            };
            match bytes {
                Ok(bytes) => drop(data.insert(key.clone(), bytes)),
                Err(message) => mistakes.push(Mistake::new(format!("{field}.{key}"), message)),
            }
        }
    }
    let metadata = |field: &str| object["metadata"][field].as_str().map(String::from);
    let object = Object {
        kind,
        namespace: metadata("namespace"),
        name: metadata("name").unwrap_or_default(),
        data,
    };
    if mistakes.is_empty() { Ok(Some(Found::Object(object))) } else { Err(mistakes) }
}
