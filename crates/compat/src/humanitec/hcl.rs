//! Definitions as Humanitec's Terraform provider writes them, turned into the YAML form.

use std::collections::{BTreeMap, BTreeSet};

use furrow_core::formats::hcl::{parse_body, with_stack};
use hcl::eval::{Context, Evaluate, FuncArgs, FuncDef, ParamType};
use hcl::{Block, Body};
use serde_json::{Value, json};

use super::{Conversion, Level, entries};
use crate::fields::push;

/// The prefixes of the placeholders for a variable that has no value, and for a sensitive variable.
pub(super) const UNKNOWN: &str = "${var.";
pub(super) const SENSITIVE: &str = "${sensitive.";
const DEFINITION: &str = "humanitec_resource_definition";
const CRITERIA: &str = "humanitec_resource_definition_criteria";

/// Values for variables, which win over their defaults and over `.tfvars` files.
pub type Variables = BTreeMap<String, String>;

fn functions() -> Context<'static> {
    let mut context = Context::new();
    let encode = |args: FuncArgs| {
        serde_json::to_string(&args[0]).map(Into::into).map_err(|error| error.to_string())
    };
    let decode = |args: FuncArgs| {
        serde_json::from_str(args[0].as_str().unwrap_or_default())
            .map_err(|_| "its text is not JSON".into())
    };
    for name in ["jsonencode", "yamlencode"] {
        context.declare_func(name, FuncDef::new(encode, [ParamType::nullable(ParamType::Any)]));
    }
    context.declare_func("jsondecode", FuncDef::new(decode, [ParamType::String]));
    context
}

/// A block's attributes, and its inner blocks as lists. The error names the attribute.
fn evaluate(body: &Body, context: &Context) -> Result<Value, String> {
    let mut fields = json!({});
    for attribute in body
        .attributes()
        .filter(|attribute| attribute.key() != "depends_on" && attribute.key() != "provider")
    {
        // The error's own text goes on to quote the expression, which may be a secret.
        let value = attribute.expr().evaluate(context).map_err(|error| match error.kind() {
            kind @ (hcl::eval::ErrorKind::UndefinedVar(_)
            | hcl::eval::ErrorKind::UndefinedFunc(_)
            | hcl::eval::ErrorKind::NoSuchKey(_)) => {
                format!("{} can't be worked out: {kind}", attribute.key())
            }
            _ => format!("{} can't be worked out", attribute.key()),
        })?;
        fields[attribute.key()] = json!(value);
    }
    for block in body.blocks().filter(|block| block.identifier() == "criteria") {
        push(&mut fields["criteria"], evaluate(block.body(), context)?);
    }
    Ok(fields)
}

fn label(block: &Block, index: usize) -> &str {
    block.labels().get(index).map_or("", |label| label.as_str())
}

fn declare(context: &mut Context, name: &str, value: &Value) {
    context.declare_var(name, hcl::to_value(value).unwrap_or_default());
}

fn variables(files: &[(&str, &str, Body)], blocks: &[&Block], given: &Variables) -> Value {
    let (mut all, context) = (json!({}), functions());
    let used = files.iter().flat_map(|(_, text, _)| text.split("var.").skip(1));
    for name in used.filter_map(|rest| {
        rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').next()
    }) {
        all[name] = format!("{UNKNOWN}{name}}}").into();
    }
    let mut sensitive = BTreeSet::new();
    for block in blocks.iter().filter(|block| block.identifier() == "variable") {
        let read = |key: &str| {
            Some(json!(
                block
                    .body()
                    .attributes()
                    .find(|one| one.key() == key)?
                    .expr()
                    .evaluate(&context)
                    .ok()?
            ))
        };
        read("default").into_iter().for_each(|default| all[label(block, 0)] = default);
        sensitive.extend((read("sensitive") == Some(true.into())).then(|| label(block, 0)));
    }
    for attribute in files
        .iter()
        .filter(|(name, ..)| name.ends_with(".tfvars"))
        .flat_map(|(.., body)| body.attributes())
    {
        attribute
            .expr()
            .evaluate(&context)
            .into_iter()
            .for_each(|value| all[attribute.key()] = json!(value));
    }
    given.iter().for_each(|(name, text)| all[name] = text.as_str().into());
    sensitive.into_iter().for_each(|name| all[name] = format!("{SENSITIVE}{name}}}").into());
    all
}

/// The definitions in some `.tf` and `.tfvars` files, each given by its name and its text.
pub fn definitions(
    files: &[(String, String)],
    given: &Variables,
    into: &mut Conversion,
) -> Vec<(String, Value)> {
    let read = with_stack(|| Some(read(files, given, into)));
    read.unwrap_or_else(|| {
        into.note("the HCL", Level::Error, "is too large or too deeply nested to read");
        Vec::new()
    })
}

fn read(
    files: &[(String, String)],
    given: &Variables,
    into: &mut Conversion,
) -> Vec<(String, Value)> {
    let mut bodies = Vec::new();
    for (name, text) in files {
        match parse_body(text) {
            Ok(body) => bodies.push((name.as_str(), text.as_str(), Body::from(body))),
            Err(line) => {
                into.note(name, Level::Error, format!("can't be read as HCL at line {line}"))
            }
        }
    }
    let (blocks, mut context) =
        (Vec::from_iter(bodies.iter().flat_map(|(.., body)| body.blocks())), functions());
    let values = variables(&bodies, &blocks, given);
    declare(&mut context, "var", &values);
    let stands_in = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| [UNKNOWN, SENSITIVE].iter().any(|start| text.starts_with(start)))
    };
    let tests = Vec::from_iter(
        bodies
            .iter()
            .flat_map(|(_, text, _)| text.lines())
            .filter(|line| line.contains("==") || line.contains("!=")),
    );
    for (name, _) in entries(&values).filter(|(name, value)| {
        stands_in(value) && tests.iter().any(|line| line.contains(&format!("var.{name}")))
    }) {
        into.note(
            &format!("var.{name}"),
            Level::Error,
            "is compared, and has no value or is sensitive, so what follows from that may be wrong",
        );
    }
    let (locals, mut known) = (
        Vec::from_iter(
            blocks
                .iter()
                .filter(|block| block.identifier() == "locals")
                .flat_map(|block| block.body().attributes()),
        ),
        json!({}),
    );
    // Locals read each other in any order.
    loop {
        declare(&mut context, "local", &known);
        let new = locals.iter().filter(|local| known.get(local.key()).is_none());
        let Some((name, value)) = new
            .into_iter()
            .find_map(|local| Some((local.key(), local.expr().evaluate(&context).ok()?)))
        else {
            break;
        };
        known[name] = json!(value);
    }
    let (mut definitions, resources) =
        (json!({}), || blocks.iter().filter(|block| block.identifier() == "resource"));
    for kind in [DEFINITION, CRITERIA] {
        declare(&mut context, DEFINITION, &definitions);
        declare(&mut context, "resource", &json!({DEFINITION: definitions}));
        for block in resources().filter(|block| label(block, 0) == kind) {
            let is_repeated =
                block.body().attributes().any(|one| ["count", "for_each"].contains(&one.key()));
            let fields = if is_repeated {
                Err("has count or for_each, which are not worked out".into())
            } else {
                evaluate(block.body(), &context)
            };
            let placed = fields.and_then(|mut fields| {
                if kind == DEFINITION {
                    if definitions.get(label(block, 1)).is_some() {
                        return Err("is given twice, and only the first is converted".into());
                    }
                    definitions[label(block, 1)] = fields;
                    return Ok(());
                }
                let [id, _] = ["resource_definition_id", "force_delete"].map(|key| fields.as_object_mut().and_then(|fields| fields.remove(key)));
                let owner = definitions.as_object_mut().into_iter().flatten().find(|(_, one)| Some(&one["id"]) == id.as_ref());
                push(&mut owner.ok_or("names a definition that is not in these files")?.1["criteria"], fields);
                Ok(())
            });
            placed.err().into_iter().for_each(|why| {
                into.note(&format!("{kind}.{}", label(block, 1)), Level::Error, why)
            });
        }
    }
    for block in blocks.iter().filter(|block| {
        ["resource", "module"].contains(&block.identifier())
            && ![DEFINITION, CRITERIA].contains(&label(block, 0))
    }) {
        into.note(
            &format!("{} {}", block.identifier(), label(block, 0)),
            Level::Warning,
            "is no definition, and is left out",
        );
    }
    let document = |(name, fields): (&String, &Value)| {
        let entity = Value::from_iter(
            entries(fields)
                .filter(|(key, _)| !["id", "force_delete"].contains(&key.as_str()))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        (
            name.clone(),
            json!({"kind": "Definition", "metadata": {"id": fields["id"]}, "entity": entity}),
        )
    };
    entries(&definitions).map(document).collect()
}
