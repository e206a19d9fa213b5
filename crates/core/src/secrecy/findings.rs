//! What following the secrets through a module or a chart has found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::code::Lines;
use super::taint::{Origin, Taint};
use crate::formats::address::Address;
use crate::mask::Aliases;
use crate::value::Value;

/// The findings. Addresses may have secret keys, so the type can't be printed.
#[derive(Clone, Default)]
pub struct Findings {
    /// The taint of each instance's arguments, of each output and of each object, by its address.
    pub values: BTreeMap<String, Taint>,
    /// The taint of whatever is not among those.
    pub unvisited: Taint,
    /// The names that are secret.
    pub aliases: Aliases,
    /// The lines of code that touch a secret.
    pub(super) places: BTreeMap<Lines, Place>,
    /// The secrets that each resource's provisioners are given, by the address of its block.
    pub(super) provisioners: BTreeMap<String, Origin>,
    /// For each resource's block, whether all the derived secrets in its arguments have been seen, so
    /// that a search can find them.
    pub(super) seen: BTreeMap<String, bool>,
}

/// What an error at some lines of code may quote.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    pub origin: Origin,
    /// Whether a function there is given a derived secret.
    pub has_derived_operand: bool,
    /// Each reference there, and whether it has a secret.
    pub references: BTreeMap<String, bool>,
    /// The blocks of the resources of which it is an argument.
    pub resources: BTreeSet<String>,
    /// The taint of its `error_message`, if it is a custom condition.
    pub message: Option<Taint>,
}

impl Place {
    pub fn of(origin: Origin) -> Self {
        let (references, resources, message) = Default::default();
        Self { has_derived_operand: origin.is_derived, origin, references, resources, message }
    }

    pub fn join(mut self, other: Self) -> Self {
        self.origin.inputs.extend(other.origin.inputs);
        self.origin.is_derived |= other.origin.is_derived;
        self.has_derived_operand |= other.has_derived_operand;
        for (reference, is_secret) in other.references {
            *self.references.entry(reference).or_default() |= is_secret;
        }
        self.resources.extend(other.resources);
        let messages = [self.message, other.message];
        self.message = messages.into_iter().flatten().reduce(|one, other| one.join(&other));
        self
    }
}

impl Findings {
    pub(super) fn at(&self, address: &str) -> &Taint {
        self.values.get(address).unwrap_or(&self.unvisited)
    }

    pub(super) fn add_place(&mut self, lines: &Lines, place: Place) {
        let joined = match self.places.remove(lines) {
            Some(known) => known.join(place),
            None => place,
        };
        self.places.insert(lines.clone(), joined);
    }

    pub(super) fn add_provisioner(&mut self, block: String, origin: Origin) {
        let all = Origin::of_all(self.provisioners.remove(&block).into_iter().chain([origin]));
        self.provisioners.extend(all.map(|origin| (block, origin)));
    }

    pub(super) fn add_instance(&mut self, address: &Address, value: &Value, arguments: Taint) {
        let mut is_seen = true;
        if let Taint::Object(object) = &arguments {
            let is_derived = |taint: &Taint| taint.origin().is_some_and(|origin| origin.is_derived);
            for (name, _) in object.fields.iter().filter(|(_, taint)| is_derived(taint)) {
                // A write-only argument is in no plan.
                is_seen &= !name.ends_with("_wo") && !value.field(name).has_unknown();
            }
        }
        *self.seen.entry(address.block()).or_insert(true) &= is_seen;
        self.values.insert(address.to_string(), arguments);
    }
}
