//! Resources: the taint of their arguments, and of what other code reads from them.

use std::collections::BTreeMap;

use hcl_edit::expr::Expression;

use super::expression::Evaluation;
use super::instances::{Bindings, Group, entries, iterator};
use super::{Analysis, Instance, ScopeId};
use crate::formats::address::Address;
use crate::secrecy::code::{Block, Lines};
use crate::secrecy::conceal::field_taints;
use crate::secrecy::echo::{echoes, of_marks};
use crate::secrecy::findings::Place;
use crate::secrecy::taint::{Origin, Taint};
use crate::value::Value;

/// What a resource's block says to the engine, and not to its provider.
const META: [&str; 7] =
    ["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"];
/// The arguments of providers that end up in an attribute of every resource.
const INHERITED: [(&str, &str); 3] = [
    ("default_tags", "tags_all"),
    ("default_labels", "effective_labels"),
    ("default_labels", "terraform_labels"),
];

impl<'a> Analysis<'a> {
    /// The taint of a reference to a resource. Notes the taint of each instance's arguments.
    pub(super) fn resource(&self, scope: ScopeId, address: &str, block: &Block) -> Taint {
        let (repetition, full) =
            (self.repetition(scope, address, block), self.full_address(scope, address));
        let kind = block.labels.first().map_or("", String::as_str);
        let group = |(group, bindings): &(Group, Bindings)| {
            let mut arguments = self.arguments(scope, block, bindings, Some(&full));
            if block.kind == "action" {
                arguments = arguments.get("config").element();
            }
            if kind != "terraform_data" {
                arguments = arguments.unordered();
            }
            arguments = arguments.join(&self.given_elsewhere(&full));
            if block.kind == "ephemeral" {
                return Taint::Secret(Origin::new(address));
            }
            let mut read = arguments.clone();
            if kind == "terraform_data" {
                read =
                    read.join(&Taint::object([("output".into(), arguments.get("input").echoed())]));
            }
            for Instance { address: own, value } in self.instances_of(scope, &full, group) {
                let arguments = arguments.join(&self.still_held(block, &arguments, own, value));
                let added = echoes(kind, value, &[&arguments], self.facts.masker);
                read = Taint::any_of([
                    &read,
                    &arguments,
                    &added,
                    &of_marks(value, &Origin::new(address).marked()),
                ]);
                self.findings.borrow_mut().add_instance(own, value, arguments);
            }
            read.as_read()
        };
        repetition.collect(repetition.groups.iter().map(group).collect())
    }

    pub(super) fn full_address(&self, scope: ScopeId, address: &str) -> String {
        let calls = &self.scope(scope).calls;
        Vec::from_iter(calls.iter().map(|(name, _)| name.as_str()).chain([address])).join(".")
    }

    fn instances_of(&self, scope: ScopeId, block: &str, own: &Group) -> Vec<&'a Instance> {
        let scope = self.scope(scope);
        let is_in_groups = |instance: &&Instance| {
            let groups = scope.calls.iter().map(|(_, group)| group).chain([own]);
            groups.zip(&instance.address.steps).all(|(group, (_, key))| group.has(key))
        };
        self.instances.get(block).into_iter().flatten().copied().filter(is_in_groups).collect()
    }

    /// The taint of a block's arguments and nested blocks.
    pub(super) fn arguments(
        &self,
        scope: ScopeId,
        block: &Block,
        bindings: &Bindings,
        resource: Option<&str>,
    ) -> Taint {
        let is_argument = |name: &str| {
            !META.contains(&name)
                || !["resource", "data", "ephemeral"].contains(&block.kind.as_str())
        };
        let mut fields = BTreeMap::<String, Taint>::new();
        for (name, attribute) in block.attributes.iter().filter(|(name, _)| is_argument(name)) {
            fields.insert(name.clone(), self.attribute(scope, attribute, bindings, resource));
        }
        for inner in block.blocks.iter().filter(|inner| is_argument(&inner.kind)) {
            let made = match inner.kind.as_str() {
                "dynamic" => self.dynamic(scope, inner, bindings, resource),
                _ => Taint::list_of([self.arguments(scope, inner, bindings, resource)]),
            };
            let known = fields.entry(inner.generated_kind().into()).or_default();
            *known = known.join(&made);
        }
        let arguments = Taint::object(fields);
        // An error about a block as a whole points at its first line. Provider blocks are exempt, because their
        // errors are about authentication and must stay readable.
        if block.kind != "provider"
            && let Some(origin) = arguments.origin()
        {
            let header = match block.lines.first {
                0 => block.lines.clone(),
                first => Lines { last: first, ..block.lines.clone() },
            };
            let resources = resource.into_iter().map(String::from).collect();
            self.note(&header, Place { resources, ..Place::of(origin) });
        }
        arguments
    }

    fn dynamic(
        &self,
        scope: ScopeId,
        block: &Block,
        bindings: &Bindings,
        resource: Option<&str>,
    ) -> Taint {
        let Some(for_each) = block.attributes.get("for_each") else { return Taint::Absent };
        let collection = self.attribute(scope, for_each, bindings, resource);
        let name = block.attribute("iterator").and_then(Expression::as_variable);
        let name = name.map_or(block.generated_kind(), |name| name.as_str());
        let mut made = Vec::new();
        for (key, value) in self.bounded(entries(&collection)) {
            let bindings = [&bindings[..], &[(name.into(), iterator(key, value))]].concat();
            made.extend(
                block.nested("content").map(|one| self.arguments(scope, one, &bindings, resource)),
            );
        }
        match collection {
            Taint::Secret(_) => Taint::computed_from(made.iter().chain([&collection])),
            _ => Taint::list_of(made),
        }
    }

    /// What a resource gets from outside its block: the id of an import, and a provider's default tags.
    fn given_elsewhere(&self, resource: &str) -> Taint {
        let (root, mut given) = (ScopeId(0), Taint::Absent);
        let mut add = |name: &str, taint: Taint| {
            if taint.has_secret() {
                given = given.join(&Taint::object([(name.to_owned(), taint)]));
            }
        };
        for block in &self.scope(root).module.others {
            let target = if block.kind == "import" { block.attribute("to") } else { None };
            if target.is_some_and(|to| Address::parse(to.to_string().trim()).block() == resource) {
                for (_, bindings) in &self.repetition(root, "import", block).groups {
                    let id = block
                        .attributes
                        .get("id")
                        .map(|id| self.attribute(root, id, bindings, None));
                    add("id", Taint::containing(&id));
                }
            }
            let has_prefix = |provider: &String| {
                Address::parse(resource).kind().starts_with(provider.trim_end_matches("-beta"))
            };
            if block.kind == "provider" && block.labels.first().is_some_and(has_prefix) {
                for (argument, attribute) in INHERITED {
                    let nested = block.nested(argument).filter_map(|inner| inner.attribute("tags"));
                    for tags in nested.chain(block.attribute(argument)) {
                        add(attribute, Evaluation::new(self, root, &Bindings::new()).of(tags));
                    }
                }
            }
        }
        given
    }

    /// The secrets that an instance was once given, and keeps although the code no longer gives them.
    fn still_held(
        &self,
        block: &Block,
        arguments: &Taint,
        address: &Address,
        value: &Value,
    ) -> Taint {
        let (Value::Map(fields), recorded) = (value, self.facts.recorded.at(&address.to_string()))
        else {
            return Taint::Absent;
        };
        let ignored =
            block.nested("lifecycle").filter_map(|inner| inner.attribute("ignore_changes"));
        let ignored = String::from_iter(ignored.map(ToString::to_string));
        let ignored = Vec::from_iter(ignored.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let held = |(name, field): (&String, &Value)| {
            let is_controlled = arguments.get(name) != Taint::Absent
                && !ignored.contains(&name.as_str())
                && !ignored.contains(&"all");
            let taint = Taint::any_of(field_taints(&recorded, name));
            (!is_controlled && !field.is_empty() && taint.has_secret())
                .then(|| (name.clone(), taint))
        };
        Taint::object(fields.iter().filter_map(held))
    }

    /// Also evaluates what runs after the resource is known, and may refer to it as `self`.
    pub(super) fn visit_resource(&self, scope: ScopeId, address: &str, block: &Block) {
        let all = self.value(scope, address);
        if !block.blocks.iter().any(|inner| META.contains(&inner.kind.as_str())) {
            return;
        }
        let is_repeated = ["count", "for_each"].iter().any(|name| block.attribute(name).is_some());
        let own = if is_repeated { all.element() } else { Taint::clone(&all) };
        for (_, bindings) in self.repetition(scope, address, block).groups {
            let bindings = [bindings, vec![("self".into(), own.clone())]].concat();
            self.visit_conditions(scope, block, &bindings);
            let scripts = block.nested("provisioner").chain(block.nested("connection"));
            let scripts =
                Vec::from_iter(scripts.map(|inner| self.arguments(scope, inner, &bindings, None)));
            if let Taint::Secret(origin) = Taint::containing(&scripts) {
                for inner in block.nested("provisioner") {
                    self.note(&inner.lines, Place::of(origin.clone()));
                }
                self.findings
                    .borrow_mut()
                    .add_provisioner(self.full_address(scope, address), origin);
            }
        }
    }
}
