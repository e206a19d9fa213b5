//! Filling in a resource's inputs. Each text is read once, so nothing that is put in is read again.

use std::collections::BTreeMap;

use furrow_api::{Driver, FieldPath, Reason, SecretInput, Step};
use kube::ResourceExt;

use super::placeholder::{Part, Placeholder};
use super::recipe::{Form, input, provision};
use super::value::is_too_deep;
use super::{Graph, Identity, Marks, Mistake, Recipe, Value};
use crate::{Json, Problem};

/// The most bytes that placeholders may put in one resource's inputs. An object holds no more.
const MAX_BYTES: usize = 1024 * 1024;

/// What is known so far.
#[derive(Default)]
pub struct Resolved {
    /// The outputs of each resource that is as its definition says.
    pub outputs: BTreeMap<Identity, Value>,
    /// The data of the Secrets that the definitions name, of those that exist.
    pub secrets: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
}

struct Filler<'a> {
    graph: &'a Graph<'a>,
    known: &'a Resolved,
    own: &'a Identity,
    recipe: &'a Recipe<'a>,
    params: Value,
    room: usize,
}

impl<'a> Graph<'a> {
    /// The resource's inputs, once all that it needs has outputs. A problem's words follow its name.
    pub fn inputs(&self, resource: &Identity, known: &Resolved) -> Result<Value, Problem> {
        let Some(recipe) = self.recipe(resource) else { return Ok(Value::default()) };
        let mut filler = self.filler(resource, &recipe, known, &[])?;
        let mut inputs = filler.fill(&recipe.inputs, &input(&[]))?;
        if let Value::Map(fields) = &mut inputs
            && recipe.definition.spec.driver == Driver::Template
        {
            let id = Value::Leaf(Json::String(resource.guresid(&self.context)), Marks::default());
            fields.extend([("id".into(), id), ("resource".into(), filler.params)]);
            if !inputs.is_inert() {
                let message = format!(
                    "the ResourceDefinition {} uses a request's value in a template. Such a value may contain only letters, digits and _ - . : / @, and no ..",
                    recipe.definition.name_any()
                );
                return Err(Problem::new(Reason::InvalidInput, message));
            }
        }
        Ok(inputs)
    }

    /// `asking` are the resources whose parameters wait for this one's.
    fn filler<'f>(
        &'f self,
        own: &'f Identity,
        recipe: &'f Recipe<'a>,
        known: &'f Resolved,
        asking: &[&Identity],
    ) -> Result<Filler<'f>, Problem> {
        let (node, definition) = (&self.nodes[own], recipe.definition);
        let requested = |(name, value): (&String, &Json)| {
            (name.clone(), Value::marked(value, Marks { requested: true, secret: false }))
        };
        let mut given =
            BTreeMap::from_iter(node.params.iter().flat_map(|(_, params)| params).map(requested));
        // Parameters from the platform's definitions override those from a request.
        for (sponsor, index) in
            node.sponsors.iter().filter(|(sponsor, _)| sponsor != own && !asking.contains(&sponsor))
        {
            let waits = || {
                Problem::new(
                    Reason::Provisioning,
                    format!("its parameters come from {sponsor}, which has a problem"),
                )
            };
            let (theirs, place) =
                (self.recipe(sponsor).ok_or_else(waits)?, provision(*index, "params"));
            let params = self
                .filler(sponsor, &theirs, known, &[asking, &[own]].concat())?
                .fill(&theirs.provisions[*index].1, &place)?;
            if let Some((name, _)) = params
                .entries()
                .find(|(name, _)| definition.spec.params.iter().all(|param| param.name != **name))
            {
                let why = format!(
                    "has {name:?}, which is not in the spec.params of {}",
                    definition.name_any()
                );
                return Err(Mistake::new(place, why).of(theirs.definition));
            }
            given.extend(params.entries().map(|(name, value)| (name.clone(), value.clone())));
        }
        for param in &definition.spec.params {
            match (given.contains_key(&param.name), &param.default) {
                (true, _) => {}
                (_, Some(default)) => {
                    drop(given.insert(
                        param.name.clone(),
                        Value::marked(&default.into(), Marks::default()),
                    ))
                }
                _ => {
                    let message = format!(
                        "the ResourceDefinition {} needs the parameter {:?}. Give it in spec.params",
                        definition.name_any(),
                        param.name
                    );
                    return Err(Problem::new(Reason::InvalidSpec, message));
                }
            }
        }
        Ok(Filler { graph: self, known, own, recipe, params: Value::Map(given), room: MAX_BYTES })
    }
}

/// The part of a value that `path` leads to. The error ends a sentence about the placeholder.
fn part_of(whole: &Value, path: &[String], what: &str, of: &str) -> Result<Value, String> {
    let step = |value: &'_ Value, (depth, step): (usize, &String)| match value {
        Value::Map(fields) if fields.contains_key(step) => Ok(fields[step].clone()),
        _ => value.get(step).cloned().ok_or_else(|| {
            let names = Vec::from_iter(whole.entries().map(|(name, _)| name.as_str()));
            let others = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!(
                "reads the {what} {:?}, which {of} does not have. It has: {others}",
                path[..=depth].join(".")
            )
        }),
    };
    path.iter().enumerate().try_fold(whole.clone(), |value, next| step(&value, next))
}

/// Whether HCL that ends in these parts is within a string on its last line, and not within an
/// expression in that string.
fn is_in_quotes(parts: &[Value]) -> bool {
    let text = String::from_iter(parts.iter().map(|part| part.json().to_text()));
    let line = text.rsplit('\n').next().unwrap_or_default();
    let escapes = ["\\\\", "\\\"", "$${", "%%{"];
    let line = escapes.iter().fold(line.to_owned(), |line, escape| line.replace(escape, " "));
    let (mut open, mut before) = (Vec::new(), ' ');
    for next in line.chars() {
        match (open.last(), next) {
            (Some('"'), '"') | (Some('{'), '}') => drop(open.pop()),
            (Some('"'), '{') if !matches!(before, '$' | '%') => {}
            (_, '"' | '{') => open.push(next),
            _ => {}
        }
        before = next;
    }
    open.last() == Some(&'"')
}

impl Filler<'_> {
    fn fill(&mut self, form: &Form, place: &FieldPath) -> Result<Value, Problem> {
        Ok(match form {
            Form::Fixed(json) => Value::Leaf(json.clone(), Marks::default()),
            Form::Secret(secret) => self.secret(secret)?,
            Form::Text(parts) => self.text(parts, place)?,
            Form::List(items) => {
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.fill(item, &place.then(Step::Index(index))));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            Form::Map(fields) => {
                let field = |(key, field): (&String, &Form)| {
                    Ok((key.clone(), self.fill(field, &place.then(Step::Key(key.clone())))?))
                };
                Value::Map(fields.iter().map(field).collect::<Result<_, Problem>>()?)
            }
        })
    }

    fn secret(&self, SecretInput { path, secret, key }: &SecretInput) -> Result<Value, Problem> {
        let refuse = |reason, why: &str| {
            let (name, platform) =
                (self.recipe.definition.name_any(), &self.graph.context.platform);
            Problem::new(
                reason,
                format!(
                    "in the ResourceDefinition {name}, the secret input {path} needs the key {key:?} of the Secret {platform}/{secret}, {why}"
                ),
            )
        };
        let bytes = self.known.secrets.get(secret).and_then(|data| data.get(key));
        let bytes = bytes.ok_or_else(|| {
            refuse(Reason::InputNotFound, "which is missing. Furrow goes on once it is there")
        })?;
        let text = str::from_utf8(bytes)
            .map_err(|_| refuse(Reason::InvalidInput, "which is not UTF-8 text"))?;
        Ok(Value::Leaf(Json::String(text.into()), Marks { secret: true, requested: false }))
    }

    fn text(&mut self, parts: &[Part], place: &FieldPath) -> Result<Value, Problem> {
        let (definition, mut values) = (self.recipe.definition, Vec::new());
        let is_code = definition.spec.driver.applies()
            && place.is_under(&input(&[]))
            && !place.is_under(&input(&["variables"]));
        let is_hcl = place.is_under(&input(&["script"]))
            || [".tf", ".tofu"].iter().any(|end| place.to_string().contains(end));
        for part in parts {
            let value = match part {
                Part::Text(text) => Value::Leaf(Json::String(text.clone()), Marks::default()),
                Part::Placeholder(placeholder) => self
                    .value(placeholder)
                    .map_err(|why| Mistake::new(place, why).of(definition))?,
            };
            let json = value.json();
            let is_inert =
                || value.is_word() && (!is_hcl || json.as_str().is_none() || is_in_quotes(&values));
            if is_code && value.marks().requested && !is_inert() {
                let name = definition.name_any();
                let message = format!(
                    "in the ResourceDefinition {name}, {place} uses a request's value. Outside variables, such a value may contain only letters, digits and _ - . : / @, and no .., and in HCL it must stand in quotes"
                );
                return Err(Problem::new(Reason::InvalidInput, message));
            }
            let too_large = || {
                Mistake::new(place, "takes the inputs past 1 MiB or 32 levels, the limits")
                    .of(definition)
            };
            self.room = self
                .room
                .checked_sub(json.to_text().len())
                .filter(|_| !is_too_deep(&json))
                .ok_or_else(too_large)?;
            values.push(value);
        }
        Ok(match <[Value; 1]>::try_from(values) {
            Ok([lone]) => lone,
            Err(parts) => Value::Joined(parts),
        })
    }

    /// Returns the value of a placeholder. The error is a phrase to put after the name of the field that has
    /// it.
    fn value(&self, placeholder: &Placeholder) -> Result<Value, String> {
        let (context, own) = (&self.graph.context, self.own);
        match placeholder {
            Placeholder::Context(name) => {
                let text = match *name {
                    "org.id" => context.platform.clone(),
                    "app.id" => context.app.clone(),
                    "env.id" => context.env.clone(),
                    "env.type" => context.env_type.clone().ok_or("reads context.env.type, and the Namespace has no label furrow.dev/env-type")?,
                    "res.id" => own.id.clone(),
                    "res.type" => own.kind.clone(),
                    "res.class" => own.class.clone(),
                    _ => own.guresid(context),
                };
                Ok(Value::Leaf(Json::String(text), Marks::default()))
            }
            Placeholder::Param(path) => part_of(&self.params, path, "parameter", "the request"),
            Placeholder::Output { of, plain, path } => {
                let read = |other: &Identity| {
                    let all = self
                        .known
                        .outputs
                        .get(other)
                        .ok_or(format!("reads {other}, which has no outputs yet"))?;
                    let kept = all.entries().filter(|(_, value)| !(*plain && value.marks().secret));
                    let outputs = Value::Map(
                        kept.map(|(name, value)| (name.clone(), value.clone())).collect(),
                    );
                    part_of(&outputs, path, "output", &other.to_string())
                };
                match self.graph.nodes[own].selected.iter().find(|(selector, _)| selector == of) {
                    Some((_, found)) => {
                        found.iter().map(read).collect::<Result<_, _>>().map(Value::List)
                    }
                    None => read(&of.start.seen_from(own)),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_within_a_string_is_not_in_quotes() {
        let quoted = |text: &str| {
            is_in_quotes(&[Value::Leaf(crate::Json::String(text.into()), Marks::default())])
        };
        for text in [r#"a = ""#, r#"a = { b = "\"${f("}")}-"#, r#"a = "$${"#, r#"a = "${f(""#] {
            assert!(quoted(text), "{text}");
        }
        for text in ["a = ", r#"a = "b" + "#, r#"a = "${upper("#, r#"a = "%{ if f("b", "#] {
            assert!(!quoted(text), "{text}");
        }
    }
}
