//! A definition, read once: its placeholders, and all that can be checked without a request.

use std::collections::BTreeMap;

use furrow_api::{Driver, FieldPath, Reason, ResourceDefinition, SecretInput, Step};
use kube::ResourceExt;

use super::placeholder::{self, Part, Placeholder};
use super::{Descriptor, blueprint};
use crate::{Json, Problem};

/// A field of a definition that is wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    /// The field.
    pub field: String,
    /// Words that follow its name.
    pub message: String,
}

/// Inputs as they are written.
pub(super) enum Form<'a> {
    Fixed(Json),
    Text(Vec<Part>),
    Secret(&'a SecretInput),
    List(Vec<Form<'a>>),
    Map(BTreeMap<String, Form<'a>>),
}

/// A definition with no mistake in its form.
pub struct Recipe<'a> {
    /// The definition.
    pub definition: &'a ResourceDefinition,
    pub(super) inputs: Form<'a>,
    /// Each of `spec.provision`, and its parameters.
    pub(super) provisions: Vec<(Descriptor, Form<'a>)>,
    /// The resource that describes the cluster in which its module runs.
    pub(super) cluster: Option<Descriptor>,
}

pub(super) fn at(keys: &[&str]) -> FieldPath {
    FieldPath(keys.iter().map(|key| Step::Key((*key).into())).collect())
}

/// The place of one of the inputs.
pub(super) fn input(keys: &[&str]) -> FieldPath {
    at(&[&["spec", "inputs"], keys].concat())
}

pub(super) fn provision(index: usize, field: &str) -> FieldPath {
    at(&["spec", "provision"]).then(Step::Index(index)).then(Step::Key(field.into()))
}

impl Mistake {
    pub(super) fn new(field: impl ToString, message: impl Into<String>) -> Self {
        Self { field: field.to_string(), message: message.into() }
    }

    /// Turns the mistake into the problem that a request reports, which names the definition and the field.
    pub fn of(&self, definition: &ResourceDefinition) -> Problem {
        let message = format!(
            "in the ResourceDefinition {}, {} {}",
            definition.name_any(),
            self.field,
            self.message
        );
        Problem::new(Reason::InvalidDefinition, message)
    }
}

impl<'a> Form<'a> {
    fn read(value: Option<&serde_json::Value>, place: &FieldPath) -> Result<Self, Mistake> {
        use serde_json::Value;
        Ok(match value {
            None => Self::Map(BTreeMap::new()),
            Some(Value::String(text)) => {
                Self::Text(placeholder::parse(text).map_err(|why| Mistake::new(place, why))?)
            }
            Some(Value::Array(items)) => {
                let item = |(index, item)| Self::read(Some(item), &place.then(Step::Index(index)));
                Self::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Some(Value::Object(fields)) => {
                let field = |(key, field): (&String, _)| {
                    Ok((key.clone(), Self::read(Some(field), &place.then(Step::Key(key.clone())))?))
                };
                Self::Map(fields.iter().map(field).collect::<Result<_, Mistake>>()?)
            }
            Some(other) => Self::Fixed(other.into()),
        })
    }

    /// `None` if something is there already.
    fn put(&mut self, path: &[Step], secret: &'a SecretInput) -> Option<()> {
        match (self, path) {
            (Self::Map(fields), [Step::Key(key)]) => {
                fields.insert(key.clone(), Self::Secret(secret)).is_none().then_some(())
            }
            (Self::Map(fields), [Step::Key(key), rest @ ..]) => fields
                .entry(key.clone())
                .or_insert_with(|| Self::Map(BTreeMap::new()))
                .put(rest, secret),
            _ => None,
        }
    }

    pub(super) fn field(&self, key: &str) -> Option<&Self> {
        if let Self::Map(fields) = self { fields.get(key) } else { None }
    }

    /// Each placeholder in it, and its place.
    fn placeholders<'f>(&'f self, place: FieldPath, found: &mut Vec<(FieldPath, &'f Placeholder)>) {
        match self {
            Self::Text(parts) => found.extend(parts.iter().filter_map(|part| match part {
                Part::Placeholder(placeholder) => Some((place.clone(), placeholder)),
                Part::Text(_) => None,
            })),
            Self::List(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| item.placeholders(place.then(Step::Index(index)), found)),
            Self::Map(fields) => fields.iter().for_each(|(key, field)| {
                field.placeholders(place.then(Step::Key(key.clone())), found)
            }),
            Self::Fixed(_) | Self::Secret(_) => {}
        }
    }
}

impl<'a> Recipe<'a> {
    /// Fails with the first mistake.
    pub fn read(definition: &'a ResourceDefinition) -> Result<Self, Mistake> {
        let spec = &definition.spec;
        let mut inputs = Form::read(spec.inputs.as_ref(), &input(&[]))?;
        for (index, secret) in spec.secret_inputs.iter().enumerate() {
            let put = FieldPath::parse(&secret.path).and_then(|path| inputs.put(&path.0, secret));
            let rule =
                "must be a path of keys, such as variables.password, that no other input uses";
            put.ok_or_else(|| {
                let why = FieldPath::excess(&secret.path).unwrap_or_else(|| rule.into());
                Mistake::new(format!("spec.secretInputs[{index}].path"), why)
            })?;
        }
        let mut provisions = Vec::new();
        for (index, one) in spec.provision.iter().enumerate() {
            let resource = Descriptor::parse(&one.resource)
                .map_err(|why| Mistake::new(provision(index, "resource"), why))?;
            provisions
                .push((resource, Form::read(one.params.as_ref(), &provision(index, "params"))?));
        }
        let conduct = [
            ("approval", spec.approval.is_some()),
            ("onDelete", spec.on_delete.is_some()),
            ("drift", spec.drift.is_some()),
            ("driftInterval", spec.drift_interval.is_some()),
        ];
        let cluster = match conduct.iter().find(|(_, is_set)| *is_set) {
            _ if spec.driver.applies() => blueprint::check(&inputs)?,
            _ if spec.driver == Driver::Template => blueprint::check_template(&inputs)?,
            Some((field, _)) => {
                return Err(Mistake::new(
                    at(&["spec", field]),
                    "is only for the drivers OpenTofu, Terraform and Template",
                ));
            }
            None => None,
        };
        let recipe = Self { definition, inputs, provisions, cluster };
        for (place, placeholder) in recipe.placeholders() {
            if let Placeholder::Param(path) = placeholder
                && let Some(name) =
                    path.first().filter(|name| spec.params.iter().all(|param| param.name != **name))
            {
                return Err(Mistake::new(
                    place,
                    format!("reads the parameter {name:?}, which is not in spec.params"),
                ));
            }
        }
        Ok(recipe)
    }

    pub(super) fn placeholders(&self) -> Vec<(FieldPath, &Placeholder)> {
        let mut found = Vec::new();
        self.inputs.placeholders(input(&[]), &mut found);
        for (index, (_, params)) in self.provisions.iter().enumerate() {
            params.placeholders(provision(index, "params"), &mut found);
        }
        found
    }

    /// Whether a request is shown why its module has failed.
    pub fn shows_logs(&self) -> bool {
        matches!(self.inputs.field("appendLogsToError"), Some(Form::Fixed(Json::Bool(true))))
    }
}
