//! Hiding the secrets in the two sides of a change.

use furrow_api::Step;

use super::Secrecy;
use super::conceal::{collect_hidden, conceal, keep_equal, origin_at};
use super::difference::of_old_value;
use super::echo::echoes;
use super::taint::{Origin, Taint};
use crate::formats::address::Address;
use crate::value::Value;

/// The two sides of a change, with their secrets marked as hidden. The type can't be printed.
pub struct Sides {
    /// The old value.
    pub before: Value,
    /// The new value.
    pub after: Value,
    /// Whether old values are hidden only because nothing tells where they came from.
    pub is_cautious: bool,
    /// The two values as they were given.
    raw: [Value; 2],
    /// The taints of each.
    taints: [Vec<Taint>; 2],
}

impl Sides {
    /// What a diff says if any of its changes [`is_cautious`](Self::is_cautious).
    pub const CAUTION: &str = "Old values are hidden. There are secret inputs, and no record yet of which old values came from one";

    /// Whether the resource's id is secret.
    pub(crate) fn hides_id(&self) -> bool {
        [(&self.before, &self.raw[0]), (&self.after, &self.raw[1])]
            .iter()
            .any(|(shown, raw)| shown.field("id") != raw.field("id"))
    }

    fn origin(&self, side: usize, path: &[Step]) -> Option<Origin> {
        origin_at(&self.raw[side], &Vec::from_iter(&self.taints[side]), path)
    }

    /// Says which inputs the hidden values at a path come from, if that is known. `hidden` says
    /// whether the old side and the new side have any.
    pub fn explain(&self, path: &[Step], hidden: [bool; 2]) -> Option<String> {
        let named = |side: usize| {
            self.origin(side, path).filter(|origin| hidden[side] && !origin.inputs.is_empty())
        };
        let now = named(1).map(|origin| format!("from {origin}"));
        now.or_else(|| named(0).map(|origin| format!("was from {origin}")))
    }

    /// Whether the secrets at a path are copies of inputs, which a search finds as they are.
    pub(crate) fn has_only_copies(&self, path: &[Step]) -> bool {
        [0, 1].iter().all(|side| self.origin(*side, path).is_none_or(|origin| !origin.is_derived))
    }

    pub(super) fn old_origin(&self) -> Option<Origin> {
        if self.before != self.raw[0] { self.origin(0, &[]) } else { None }
    }
}

/// The strings and numbers that these taints hide in a value.
pub(super) fn hidden_texts(value: &Value, taints: &[&Taint]) -> Vec<String> {
    let mut texts = Vec::new();
    collect_hidden(&conceal(value, taints), &mut texts);
    texts
}

impl Secrecy {
    /// Returns the `given` taints, plus a taint for the attributes in which the provider repeats their secrets.
    fn with_echoes(&self, address: &str, value: &Value, given: Vec<&Taint>) -> Vec<Taint> {
        let mut taints = Vec::from_iter(given.iter().copied().cloned());
        if given.iter().any(|taint| taint.has_secret()) && !address.starts_with("output.") {
            taints.push(echoes(Address::parse(address).kind(), value, &given, &self.masker));
        }
        taints
    }

    /// A value that the code or the chart now gives, with its secrets marked as hidden.
    pub fn conceal(&self, address: &str, value: &Value) -> Value {
        let taints = self.with_echoes(address, value, vec![self.findings.at(address)]);
        conceal(value, &Vec::from_iter(&taints))
    }

    /// Searches from now on for what is hidden in these values, each of which has its address.
    /// Values that `are_old` may be from earlier code.
    pub fn learn_hidden<'v>(
        &mut self,
        values: impl Iterator<Item = (String, &'v Value)>,
        are_old: bool,
    ) {
        let mut texts = Vec::new();
        for (address, value) in values {
            let mut given = if are_old { self.recorded().at(&address) } else { Vec::new() };
            let current = self.findings.at(&address);
            let current = if are_old { &current.without_marked() } else { current };
            given.push(current);
            if given.iter().any(|taint| taint.has_secret()) {
                texts.extend(hidden_texts(
                    value,
                    &Vec::from_iter(&self.with_echoes(&address, value, given)),
                ));
            }
        }
        self.hidden.extend(&texts.into_iter().collect());
        self.update_maskers();
    }

    /// Hides the secrets in a change that was made outside, of which both sides are old values.
    pub fn old_values(&self, address: &str, stored: &Value, found: &Value) -> (Value, Value) {
        let [mut old, mut new] = [(stored, found), (found, stored)]
            .map(|(own, other)| self.sides([address; 2], own, other).before);
        keep_equal([stored, found], &mut old, &mut new);
        (old, new)
    }

    /// Hides the secrets in a change. `addresses` are the old one and the new one.
    ///
    /// The old side is hidden wherever the new one is, since what a secret replaces is secret, and
    /// wherever the record says. With no complete record, all that changes in it is hidden.
    pub fn sides(&self, addresses: [&str; 2], before: &Value, after: &Value) -> Sides {
        let [old_address, address] = addresses;
        let current = self.findings.at(address);
        let recorded = addresses.iter().flat_map(|address| self.recorded().at(address));
        // The diff itself hides what a marked value replaces, and knows better which value that is.
        let unmarked = current.without_marked();
        let mut old_taints =
            self.with_echoes(old_address, before, recorded.chain([&unmarked]).collect());
        let new_taints = self.with_echoes(address, after, vec![current]);
        let mut old = conceal(before, &Vec::from_iter(&old_taints));
        let mut new = conceal(after, &Vec::from_iter(&new_taints));
        let mut is_cautious = false;
        if self.has_inputs && !self.recorded().is_complete {
            keep_equal([before, after], &mut old, &mut new);
            old_taints.push(of_old_value(before, &shown_of(after, &new, before)));
            let cautious = conceal(before, &Vec::from_iter(&old_taints));
            is_cautious = cautious != old;
            old = cautious;
        }
        keep_equal([before, after], &mut old, &mut new);
        let raw = [before.clone(), after.clone()];
        Sides { before: old, after: new, is_cautious, raw, taints: [old_taints, new_taints] }
    }
}

/// The new value as it is `concealed`, but with the parts that do not change as they are.
fn shown_of(after: &Value, concealed: &Value, before: &Value) -> Value {
    match concealed {
        _ if after == before => after.clone(),
        Value::Map(fields) => {
            let field = |(key, field): (&String, &Value)| {
                (key.clone(), shown_of(after.field(key), field, before.field(key)))
            };
            Value::Map(fields.iter().map(field).collect())
        }
        other => other.clone(),
    }
}
