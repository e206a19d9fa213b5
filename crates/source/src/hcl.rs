//! Reading a module's variables, module calls and required engine versions, and its variable files.
//!
//! The engine is the judge of the code. What can't be read here is only not known.

use furrow_core::Json;
use furrow_core::formats::hcl::{constant, parse_body, with_stack};
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Body};

/// What a module says of one of its variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    /// How text must be read to give a value of its type.
    pub shape: Shape,
    /// Whether its value is secret.
    pub sensitive: bool,
    /// Whether its value stays out of the plan.
    pub ephemeral: bool,
    /// Whether Terraform needs its value to load the module.
    pub constant: bool,
}

impl Declaration {
    /// Whether the variable's value must never be shown.
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral
    }
}

/// The kind of a variable's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A string, or any type.
    #[default]
    Text,
    /// A number or a boolean.
    Scalar,
    /// A list, set, tuple, map or object.
    Collection,
}

impl Shape {
    fn of(written: &str) -> Self {
        match written.trim().trim_matches('"').split('(').next().unwrap_or_default().trim() {
            "number" | "bool" => Self::Scalar,
            "list" | "set" | "tuple" | "map" | "object" => Self::Collection,
            _ => Self::Text,
        }
    }
}

/// What one file requires of the engine's version.
#[derive(Clone, Debug, Default)]
pub(crate) struct Required {
    /// Each `required_version`.
    pub versions: Vec<String>,
    /// What each `language` block requires of OpenTofu.
    pub language: Vec<String>,
}

/// What one file declares.
#[derive(Default)]
pub(crate) struct Outline {
    pub variables: Vec<(String, Declaration)>,
    /// Whether it has OpenTofu encrypt the state.
    pub encrypts_state: bool,
    pub required: Required,
    /// The defaults that are constants.
    pub defaults: Vec<(String, Json)>,
    /// The source of each module call; `None` where it is not a literal.
    pub calls: Vec<Option<String>>,
}

impl Outline {
    pub fn read(path: &str, text: &str) -> Option<Self> {
        if path.ends_with(".json") {
            return Json::parse(text).ok().map(|json| Self::of_json(&json));
        }
        with_stack(|| parse_body(text).ok().map(|body| Self::of_body(&body)))
    }

    fn of_body(body: &Body) -> Self {
        let mut outline = Self::default();
        for block in body.blocks() {
            let value = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
            let flag = |name| value(name).and_then(Expression::as_bool) == Some(true);
            match (block.ident.as_str(), block.labels.first()) {
                ("variable", Some(name)) => {
                    let shape = match value("type") {
                        Some(Expression::FuncCall(call)) => Shape::of(call.name.name.as_str()),
                        Some(Expression::Variable(name)) => Shape::of(name.as_str()),
                        _ => Shape::Text,
                    };
                    let declaration = Declaration {
                        shape,
                        sensitive: flag("sensitive"),
                        ephemeral: flag("ephemeral"),
                        constant: flag("const"),
                    };
                    outline.variables.push((name.as_str().into(), declaration));
                    let default = value("default").and_then(|default| constant(default, 0));
                    outline.defaults.extend(default.map(|default| (name.as_str().into(), default)));
                }
                ("module", _) => outline
                    .calls
                    .extend(value("source").map(|source| source.as_str().map(Into::into))),
                ("language", _) => {
                    let wanted = block
                        .body
                        .get_blocks("compatible_with")
                        .filter_map(|block| block.body.get_attribute("opentofu")?.value.as_str());
                    outline.required.language.extend(wanted.map(Into::into));
                }
                ("terraform", _) => {
                    outline.required.versions.extend(
                        value("required_version").and_then(Expression::as_str).map(Into::into),
                    );
                    let mut settings = block.body.get_blocks("encryption");
                    outline.encrypts_state |= settings.any(|block| block.body.has_blocks("state"));
                }
                _ => {}
            }
        }
        outline
    }

    fn of_json(json: &Json) -> Self {
        let declare = |(name, block): (&String, &Json)| {
            let flag = |name| *block.field(name) == Json::Bool(true);
            let shape = Shape::of(block.field("type").as_str().unwrap_or_default());
            (
                name.clone(),
                Declaration {
                    shape,
                    sensitive: flag("sensitive"),
                    ephemeral: flag("ephemeral"),
                    constant: flag("const"),
                },
            )
        };
        let source = |(_, block): (&String, &Json)| {
            block.field("source").as_str().filter(|source| !source.contains("${")).map(Into::into)
        };
        let variables = json_blocks(json.field("variable"));
        let settings = json_bodies(json.field("terraform"));
        let languages = json_bodies(json.field("language"))
            .flat_map(|block| json_bodies(block.field("compatible_with")));
        Self {
            required: Required {
                versions: settings
                    .filter_map(|block| block.field("required_version").as_str())
                    .map(Into::into)
                    .collect(),
                language: languages
                    .filter_map(|block| block.field("opentofu").as_str())
                    .map(Into::into)
                    .collect(),
            },
            encrypts_state: *json.field("terraform").field("encryption").field("state")
                != Json::Null,
            defaults: variables
                .iter()
                .map(|(name, block)| ((*name).clone(), block.field("default").clone()))
                .collect(),
            variables: variables.into_iter().map(declare).collect(),
            calls: json_blocks(json.field("module")).into_iter().map(source).collect(),
        }
    }
}

/// A block with no label in JSON syntax, or each of an array of them.
fn json_bodies(json: &Json) -> impl Iterator<Item = &Json> {
    std::iter::once(json).chain(json.items())
}

/// Labelled blocks in JSON syntax, where an array may wrap either level.
fn json_blocks(json: &Json) -> Vec<(&String, &Json)> {
    match json {
        Json::Array(items) => items.iter().flat_map(json_blocks).collect(),
        Json::Object(blocks) => blocks
            .iter()
            .map(|(name, block)| (name, block.items().first().unwrap_or(block)))
            .collect(),
        _ => Vec::new(),
    }
}

/// The values in a variable file, as far as they can be read.
pub fn assignments(text: &str) -> Vec<(String, Json)> {
    read_assignments(text).into_iter().flatten().flatten().collect()
}

/// The values in a variable file; `None` unless all of it can be read.
pub fn all_assignments(text: &str) -> Option<Vec<(String, Json)>> {
    read_assignments(text)?.into_iter().collect()
}

fn read_assignments(text: &str) -> Option<Vec<Option<(String, Json)>>> {
    if let Ok(Json::Object(values)) = Json::parse(text) {
        return Some(values.into_iter().map(Some).collect());
    }
    let value = |attribute: &Attribute| {
        Some((attribute.key.as_str().into(), constant(&attribute.value, 0)?))
    };
    let read =
        || Some(parse_body(text).ok()?.iter().map(|part| value(part.as_attribute()?)).collect());
    with_stack(read)
}

/// Reads text as a JSON value or a constant HCL expression.
pub fn parse_literal(text: &str) -> Option<Json> {
    let text = text.trim();
    Json::parse(text).ok().or_else(|| with_stack(|| constant(&text.parse().ok()?, 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_for_expressions_value_may_have_several_lines() {
        let read = |value: &str| {
            let code = format!(
                "locals {{\n a = {{ for k in l : k => {value} }}\n}}\nvariable \"v\" {{}}\n"
            );
            Outline::read("main.tf", &code).map(|outline| outline.variables.len())
        };
        for value in ["a ? b :\n c", "a\r\n ? b\r\n : c", "a && # why\n b"] {
            assert_eq!(read(value), Some(1), "{value}");
        }
        assert_eq!(read("a ?\n"), None);
    }

    #[test]
    fn both_syntaxes_give_the_same_outline() {
        let native = "variable \"v\" {\r\n  type = list(string)\r\n  sensitive = true\r\n}\r\nmodule \"m\" { source = \"../m\" }";
        let json = r#"{"variable": [{"v": {"type": "list(string)", "sensitive": true}}], "module": {"m": {"source": "../m"}}}"#;
        for (path, text) in [("main.tf", native), ("main.tf.json", json)] {
            let outline = Outline::read(path, text).unwrap();
            let declared =
                Declaration { shape: Shape::Collection, sensitive: true, ..Declaration::default() };
            assert_eq!(outline.variables, [("v".to_owned(), declared)]);
            assert_eq!(outline.calls, [Some("../m".to_owned())]);
        }
    }

    #[test]
    fn a_literal_is_json_or_constant_hcl() {
        let read = |text| parse_literal(text).map(|json| json.to_string());
        assert_eq!(
            read("{ a = [1, -2.5, true], \"b c\" = null }\n").unwrap(),
            r#"{"a":[1,-2.5,true],"b c":null}"#
        );
        assert_eq!(read("[12345678901234567891]").unwrap(), "[12345678901234567891]");
        assert_eq!(read("[file(\"x\")]"), None);
    }

    #[test]
    fn a_variable_file_is_read_whole_or_not_at_all() {
        let read = all_assignments("a = <<-END\n    one\n      two\n    END\n").unwrap();
        assert_eq!(read, [("a".into(), Json::String("one\n  two\n".into()))]);
        for text in ["a = 1\nb = 1 + 1", "a = 1\nb = \"", "a = 1\nb {}"] {
            assert_eq!(all_assignments(text), None, "{text}");
        }
    }

    #[test]
    fn a_long_file_is_read_however_many_dashes_its_comments_have() {
        let text =
            format!("# {}\n", "-".repeat(80)).repeat(1000) + "variable \"v\" { sensitive = true }";
        assert!(Outline::read("main.tf", &text).unwrap().variables[0].1.sensitive);
    }

    #[test]
    fn deeply_nested_code_does_not_end_the_process() {
        for open in ["(", "[", "!", "{a=", "\"${", "f("] {
            assert!(
                Outline::read("main.tf", &format!("a = {}", open.repeat(1000))).is_none(),
                "{open}"
            );
        }
        assert!(Outline::read("main.tf", &format!("a = {}", "(".repeat(1_000_000))).is_none());
    }
}
