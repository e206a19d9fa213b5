//! Code in JSON syntax. Only a schema tells a nested block from an attribute there, so all is read as
//! an attribute but the blocks of the language itself, and what has such a block in it.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::template::{StringTemplate, Template};

use super::{Attribute, Block, Lines};
use crate::Json;

/// The language's nested blocks, with the count of their labels.
const NESTED: [(&str, usize); 8] = [
    ("assert", 0),
    ("connection", 0),
    ("dynamic", 1),
    ("lifecycle", 0),
    ("postcondition", 0),
    ("precondition", 0),
    ("provisioner", 1),
    ("validation", 0),
];

/// `None` if the file, or a template in it, can't be parsed.
pub(super) fn blocks(path: &str, text: &str) -> Option<Vec<Block>> {
    let (json, mut all) = (Json::parse(text).ok()?, Vec::new());
    for (kind, content) in json.fields().filter(|(kind, _)| *kind != "//") {
        let labels = match kind.as_str() {
            "resource" | "data" | "ephemeral" | "action" => 2,
            "variable" | "output" | "module" | "provider" | "check" => 1,
            _ => 0,
        };
        all.extend(labelled(path, kind, labels, content)?);
    }
    Some(all)
}

/// The blocks under `count` more levels of labels. An array may wrap any level.
fn labelled(path: &str, kind: &str, count: usize, json: &Json) -> Option<Vec<Block>> {
    let mut all = Vec::new();
    match json {
        Json::Array(items) => {
            for item in items {
                all.extend(labelled(path, kind, count, item)?);
            }
        }
        _ if count == 0 => all.push(block(path, kind, json)?),
        _ => {
            for (label, content) in json.fields() {
                let mut blocks = labelled(path, kind, count - 1, content)?;
                blocks.iter_mut().for_each(|block| block.labels.insert(0, label.clone()));
                all.extend(blocks);
            }
        }
    }
    Some(all)
}

fn block(path: &str, kind: &str, json: &Json) -> Option<Block> {
    let (labels, attributes, blocks) = Default::default();
    let mut block =
        Block { kind: kind.into(), labels, attributes, blocks, lines: Lines::whole(path) };
    let has_blocks = !["locals", "module"].contains(&kind);
    for (name, content) in json.fields().filter(|(name, _)| *name != "//") {
        let labels = match (kind, name.as_str()) {
            _ if !has_blocks || content.as_str().is_some() => None,
            ("dynamic", "content") => Some(0),
            ("check", "data") => Some(2),
            ("variable", "default") => None,
            _ if has_dynamic(content) => Some(0),
            _ => NESTED.iter().find(|(nested, _)| nested == name).map(|(_, labels)| *labels),
        };
        if let Some(labels) = labels {
            block.blocks.extend(labelled(path, name, labels, content)?);
            continue;
        }
        let value = match (kind, name.as_str(), content) {
            ("variable", "type", Json::String(code))
            | ("dynamic", "iterator", Json::String(code))
            | ("import", "to", Json::String(code)) => code.parse().ok()?,
            ("variable", ..) => expression(content, false)?,
            _ => expression(content, true)?,
        };
        block.attributes.insert(name.clone(), Attribute { value, lines: Lines::whole(path) });
    }
    Some(block)
}

fn has_dynamic(json: &Json) -> bool {
    let is_dynamic = |(_, block): (&String, &Json)| *block.field("for_each") != Json::Null;
    json.field("dynamic").fields().any(is_dynamic)
        || json.fields().map(|(_, field)| field).chain(json.items()).any(has_dynamic)
}

fn expression(json: &Json, has_templates: bool) -> Option<Expression> {
    let text = |text: &String| match has_templates {
        true => Some(StringTemplate::from_iter(text.parse::<Template>().ok()?).into()),
        false => Some(Expression::from(text.as_str())),
    };
    match json {
        Json::Null => Some(Expression::null()),
        Json::Bool(value) => Some((*value).into()),
        Json::Number(number) => Some(number.as_str().into()),
        Json::String(written) => text(written),
        Json::Array(items) => {
            let items = items.iter().map(|item| expression(item, has_templates));
            Some(Expression::Array(items.collect::<Option<_>>()?))
        }
        Json::Object(fields) => {
            let field = |(key, field)| {
                Some((ObjectKey::Expression(text(key)?), expression(field, has_templates)?))
            };
            Some(Expression::Object(fields.iter().map(field).collect::<Option<_>>()?))
        }
    }
}
