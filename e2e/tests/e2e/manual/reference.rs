//! `docs/reference/api.md`, from the schemas that `furrow crds` prints.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::harness::{Run, assert_current, command, yaml};

const START: &str = "# API reference\n\n<!-- Generated from the CRDs. -->\n\n\
    Every kind is in `furrow.dev/v1`. `kubectl explain` prints the same, and [Limits](limits.md) has the\n\
    bounds. A type that several fields share is described once. Only `kubectl explain` has the fields of\n\
    `status.record`, which is the controller's working memory.\n";

/// The headings of types that many fields share, in place of the first path at which each is found.
const SHARED: [(&str, &str); 6] = [
    ("Stack.spec.cluster.certificateAuthority", "ValueFrom"),
    ("Stack.spec.runnerProfile", "ObjectRef"),
    ("Stack.spec.vault.caSecretRef", "KeyRef"),
    ("Stack.spec.include.git", "GitSource"),
    ("Stack.spec.outputs.configMap", "OutputObject"),
    ("Stack.status.conditions", "Condition"),
];

/// The page so far, and the heading of each form that it has or is about to have.
#[derive(Default)]
struct Page {
    text: String,
    headings: HashMap<String, String>,
    ahead: VecDeque<(String, Value)>,
}

fn words(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|")
}

impl Page {
    fn kind_of(&mut self, path: &str, schema: &Value) -> String {
        if let Some(values) = schema["enum"].as_array() {
            let values = values.iter().filter_map(Value::as_str).map(|one| format!("`{one}`"));
            return Vec::from_iter(values).join(", ");
        }
        match schema["type"].as_str().unwrap_or("any") {
            "array" => format!("list of {}", self.kind_of(path, &schema["items"])),
            "object" if path.ends_with(".status.record") => "object".into(),
            "object" if schema["properties"].is_object() => {
                let path =
                    SHARED.iter().find(|(first, _)| *first == path).map_or(path, |(_, name)| name);
                let heading =
                    self.headings.entry(schema["properties"].to_string()).or_insert_with(|| {
                        self.ahead.push_back((path.into(), schema.clone()));
                        path.into()
                    });
                format!("[object](#{})", heading.to_lowercase().replace('.', ""))
            }
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", self.kind_of(path, &schema["additionalProperties"]))
            }
            other => other.into(),
        }
    }

    fn add(&mut self, path: &str, schema: &Value) {
        self.text +=
            &format!("\n### {path}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n");
        for (name, field) in schema["properties"].as_object().unwrap() {
            let is_needed = schema["required"]
                .as_array()
                .is_some_and(|all| all.contains(&name.as_str().into()));
            let default = match &field["default"] {
                Value::Null if is_needed => "Required".into(),
                Value::Null | Value::Object(_) => String::new(),
                value => format!("`{value}`"),
            };
            let kind = self.kind_of(&format!("{path}.{name}"), field);
            self.text += &format!("| `{name}` | {kind} | {default} | {} |\n", words(field));
        }
    }
}

#[test]
fn the_api_reference_is_current() {
    let mut page = Page { text: START.into(), ..Page::default() };
    for crd in yaml(&command("furrow").arg("crds").run().ok()) {
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        page.text += &format!("\n## {kind}\n\n{}\n", words(schema));
        for (part, fields) in schema["properties"].as_object().unwrap() {
            page.kind_of(&format!("{kind}.{part}"), fields);
            while let Some((path, schema)) = page.ahead.pop_front() {
                page.add(&path, &schema);
            }
        }
    }
    assert_current("docs/reference/api.md", &page.text);
}
