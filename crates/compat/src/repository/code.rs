//! What a module's code says of its state, its variables and the modules that it calls.
//!
//! Both syntaxes are read in the form of the JSON one, where each string is a template.

use std::collections::BTreeMap;

use furrow_core::formats::hcl::{parse_body, with_stack};
use hcl::eval::{Context, Evaluate};
use serde_json::{Map, Value};

use crate::fields::entries;

/// How many locals may stand between a value and its variables.
const MAX_STEPS: usize = 16;

pub(super) type Values = Map<String, Value>;

/// The files of one folder.
#[derive(Default)]
pub(super) struct Module {
    /// Its type and its settings.
    pub backend: Option<(String, Values)>,
    /// The sources of the local modules that it calls.
    pub calls: Vec<String>,
    /// Each variable, with its default.
    pub variables: BTreeMap<String, Option<Value>>,
    /// Each `terraform_remote_state` block.
    pub remote_states: Values,
    /// Whether it has a file that only OpenTofu reads.
    pub is_tofu: bool,
    locals: Values,
}

pub(super) fn is_code(name: &str) -> bool {
    !name.starts_with('.') && furrow_core::formats::hcl::is_code(name)
}

/// A file of code, of variables or of a backend's settings. The error quotes none of it.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    let unreadable = |line: usize| format!("line {line} can't be read");
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| unreadable(error.line()));
    }
    let read = with_stack(|| match parse_body(&text.replace("\r\n", "\n")) {
        Ok(body) => serde_json::to_value(hcl::Value::from(hcl::Body::from(body))).ok().map(Ok),
        Err(line) => Some(Err(unreadable(line))),
    });
    read.unwrap_or_else(|| Err("it can't be read".into()))
}

/// The bodies of a block, of which there may be several.
pub(super) fn bodies(block: &Value) -> impl Iterator<Item = &Value> {
    block.as_array().map_or(std::slice::from_ref(block), Vec::as_slice).iter()
}

/// The blocks of one type by their label, or the attributes of those that have none.
fn labelled(blocks: &Value) -> impl Iterator<Item = (&String, &Value)> {
    bodies(blocks).flat_map(entries)
}

fn first(block: &Value) -> &Value {
    bodies(block).next().unwrap_or(&Value::Null)
}

impl Module {
    /// Takes in one file. Later files win.
    pub fn add(&mut self, name: &str, text: &str) -> Result<(), String> {
        let file = parse(text)?;
        self.is_tofu |= name.trim_end_matches(".json").ends_with(".tofu");
        for settings in bodies(&file["terraform"]) {
            let cloud = settings.get("cloud").map(|body| ("remote", body));
            let backends = labelled(&settings["backend"]).map(|(kind, body)| (&**kind, body));
            if let Some((kind, body)) = backends.chain(cloud).last() {
                let body = first(body).as_object().cloned().unwrap_or_default();
                self.backend = Some((kind.into(), body));
            }
        }
        let sources =
            labelled(&file["module"]).filter_map(|(_, one)| first(one)["source"].as_str());
        self.calls.extend(sources.filter(|source| source.starts_with('.')).map(Into::into));
        for (name, body) in labelled(&file["variable"]) {
            let known = self.variables.entry(name.clone()).or_default();
            *known = first(body).get("default").cloned().or(known.take());
        }
        self.locals.extend(labelled(&file["locals"]).map(|(name, to)| (name.clone(), to.clone())));
        let states = bodies(&file["data"]).flat_map(|one| labelled(&one["terraform_remote_state"]));
        self.remote_states.extend(states.map(|(name, body)| (name.clone(), first(body).clone())));
        Ok(())
    }

    /// Each of the values with its templates filled. What needs a function or a resource is left out.
    pub fn evaluate(&self, values: &Values, given: Values, workspace: &str) -> Option<Value> {
        let defaults =
            self.variables.iter().filter_map(|(name, to)| Some((name.clone(), to.clone()?)));
        let variables = Value::from_iter(defaults.chain(given));
        with_stack(|| {
            let mut context = Context::new();
            context.declare_var("var", hcl::to_value(variables).ok()?);
            context.declare_var("path", hcl::value!({ module = ".", root = ".", cwd = "." }));
            context.declare_var("terraform", hcl::value!({ workspace = (workspace) }));
            let mut locals = Values::new();
            for _ in 0..MAX_STEPS {
                let known = filled(&self.locals, &context);
                if known == locals {
                    break;
                }
                context.declare_var("local", hcl::to_value(&known).ok()?);
                locals = known;
            }
            Some(filled(values, &context).into())
        })
    }
}

fn filled(values: &Values, context: &Context) -> Values {
    let fill = |value: &Value| match value {
        Value::String(text) => {
            let result = hcl::TemplateExpr::QuotedString(text.clone()).evaluate(context);
            serde_json::to_value(result.ok()?).ok()
        }
        Value::Object(fields) => Some(filled(fields, context).into()),
        other => Some(other.clone()),
    };
    values.iter().filter_map(|(name, value)| Some((name.clone(), fill(value)?))).collect()
}
