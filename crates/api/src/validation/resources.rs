//! The rules of definitions and requests, but for the placeholders in them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Rules, Violation, misnamed};
use crate::{ResourceDefinition, ResourceRequest};

impl ResourceDefinition {
    /// Every rule that its name, namespace and spec break.
    pub fn violations(&self) -> Vec<Violation> {
        let (mut rules, spec) = (Rules { broken: misnamed(&self.metadata) }, &self.spec);
        rules.resource_type(&spec.kind);
        rules.count("criteria", spec.criteria.len(), 256);
        for (index, entry) in spec.criteria.iter().enumerate() {
            let at = format!("criteria[{index}]");
            rules.class(&format!("{at}.class"), entry.class.as_deref());
            rules.resource_id(&format!("{at}.id"), entry.id.as_deref());
            for (field, name) in
                [("env", &entry.env), ("app", &entry.app), ("envType", &entry.env_type)]
            {
                name.iter().for_each(|name| rules.length(&format!("{at}.{field}"), name, 1..=63));
            }
        }
        rules.count("params", spec.params.len(), 256);
        let mut seen = BTreeSet::new();
        for (index, param) in spec.params.iter().enumerate() {
            rules.entry(&format!("params[{index}]"), ("name", &param.name), None, &mut seen);
        }
        rules.map("inputs", spec.inputs.as_ref());
        rules.count("secretInputs", spec.secret_inputs.len(), 256);
        for (index, input) in spec.secret_inputs.iter().enumerate() {
            rules.length(&format!("secretInputs[{index}].path"), &input.path, 1..=1024);
            rules.object_name(&format!("secretInputs[{index}].secret"), &input.secret);
            rules.length(&format!("secretInputs[{index}].key"), &input.key, 1..=253);
        }
        rules.count("provision", spec.provision.len(), 64);
        for (index, one) in spec.provision.iter().enumerate() {
            rules.length(&format!("provision[{index}].resource"), &one.resource, 1..=512);
            rules.map(&format!("provision[{index}].params"), one.params.as_ref());
        }
        rules.broken
    }
}

impl ResourceRequest {
    /// Every rule that its name, namespace and spec break.
    pub fn violations(&self) -> Vec<Violation> {
        let (mut rules, spec) = (Rules { broken: misnamed(&self.metadata) }, &self.spec);
        rules.resource_type(&spec.kind);
        rules.class("class", spec.class.as_deref());
        rules.resource_id("id", spec.id.as_deref());
        rules.class("workload", spec.workload.as_deref());
        rules.map("params", spec.params.as_ref());
        spec.secret_name.iter().for_each(|name| rules.object_name("secretName", name));
        rules.broken
    }
}

impl Rules {
    fn resource_type(&mut self, kind: &str) {
        let fits = kind.len() <= 127 && kind.splitn(2, '/').all(is_class);
        let message =
            "must be at most 127 lower-case letters, digits and -, such as postgres or acme/queue";
        self.hold("type", fits, message);
    }

    fn class(&mut self, field: &str, class: Option<&str>) {
        let fits = class.is_none_or(|class| class.len() <= 63 && is_class(class));
        self.hold(field, fits, "must be 1 to 63 lower-case letters, digits and -, with no - first");
    }

    fn resource_id(&mut self, field: &str, id: Option<&str>) {
        let is_part = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let fits = id.is_none_or(|id| {
            id.len() <= 253
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.split('.').all(is_part)
        });
        let message = "must be 1 to 253 letters, digits, - and _, in words parted by dots, with a letter or digit first";
        self.hold(field, fits, message);
    }

    fn map(&mut self, field: &str, value: Option<&Value>) {
        self.hold(field, value.is_none_or(Value::is_object), "must be a map");
    }
}

fn is_class(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || c == '-')
}
