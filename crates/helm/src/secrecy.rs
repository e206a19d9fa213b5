//! Finding what in a chart's objects comes from a secret: it is what differs in a render with stand-ins.

use furrow_core::Json;
use furrow_core::diff::Value as Side;
use furrow_core::secrecy::{Findings, Origin, Secrecy, Variant, of_variants};

use crate::fields::{self, Fields};
use crate::review::Reviewed;
use crate::{Object, Review};

/// The fields that say which object or which item of a list something is.
const IDENTIFYING: [&str; 3] = ["apiVersion", "kind", "name"];

/// A render without some of the secrets. The type can't be printed.
pub struct Substitute {
    /// Its objects.
    pub objects: Vec<Object>,
    /// The one input that it lacks. `None` if it lacks all.
    pub input: Option<String>,
}

fn assembled(fields: Fields) -> Side {
    fields::assemble(
        fields.into_iter().map(|(path, value)| (path, Side::from(&Json::from(&value)))).collect(),
    )
}

/// Whether each word of a name is in the chart or in its plain values.
fn is_public_name(name: &str, secrecy: &Secrecy) -> bool {
    name.split(|c: char| !c.is_alphanumeric())
        .all(|word| word.is_empty() || secrecy.is_public(word))
}

/// What is sure to be public of a value that can't be compared with another: its keys and its names.
fn outline(value: &Side, secrecy: &Secrecy) -> Side {
    match value {
        Side::Map(fields) => {
            let public = fields.iter().filter(|(key, _)| is_public_name(key, secrecy));
            let field = |(key, field): (&String, &Side)| match field.scalar() {
                Some(name)
                    if IDENTIFYING.contains(&key.as_str()) && is_public_name(name, secrecy) =>
                {
                    (key.clone(), field.clone())
                }
                _ => (key.clone(), outline(field, secrecy)),
            };
            Side::Map(public.map(field).collect())
        }
        Side::List(items) => Side::List(items.iter().map(|item| outline(item, secrecy)).collect()),
        _ => Side::Unknown,
    }
}

impl Review {
    /// Finds the object in another render that corresponds to `own`: the one with the same id, or else the one at
    /// the same position among the unmatched objects of its kind.
    fn counterpart<'o>(&self, own: &Object, others: &'o [Object]) -> Option<&'o Object> {
        if let Some(same) = others.iter().find(|other| other.id == own.id) {
            return Some(same);
        }
        let is_unpaired = |object: &&Object| {
            let is_in_both = others.iter().any(|other| other.id == object.id)
                && self.0.iter().any(|one| one.object.id == object.id);
            object.id.kind == own.id.kind && !is_in_both
        };
        let mut ours = self.0.iter().map(|one| &one.object).filter(is_unpaired);
        others.iter().filter(is_unpaired).nth(ours.position(|object| object.id == own.id)?)
    }

    /// Tells `secrecy` which parts of the objects are secret. `all` names the secret values, if there are
    /// any. If no substitute lacks all of those, nothing is known, and every value is secret.
    pub fn find_secrets(
        &self,
        substitutes: &[Substitute],
        all: Option<&Origin>,
        secrecy: &mut Secrecy,
    ) {
        let is_blind = all.is_some() && substitutes.iter().all(|one| one.input.is_some());
        let mut findings = Findings::default();
        for one in &self.0 {
            let (own, mut others) = (one.stable_part(&one.object), Vec::new());
            let mut is_renamed = is_blind;
            for Substitute { objects, input } in substitutes {
                match self.counterpart(&one.object, objects) {
                    Some(other) => others.push((one.stable_part(other), input.as_deref())),
                    None if input.is_none() => others.push((outline(&own, secrecy), None)),
                    None => continue,
                }
                is_renamed |= objects.iter().all(|other| other.id != one.object.id);
            }
            others.extend(is_blind.then(|| (outline(&own, secrecy), None)));
            if is_renamed && one.has_stable_name() && !is_public_name(&one.object.id.name, secrecy)
            {
                findings.aliases.add_name(&one.object.id.name);
            }
            let variants = Vec::from_iter(
                others.iter().map(|(value, input)| Variant { value, input: *input }),
            );
            let taint = of_variants(&own, &variants, &all.cloned().unwrap_or_default());
            findings.values.insert(one.object.id.to_string(), taint.unordered());
        }
        secrecy.adopt(findings);
        self.learn_secrets(secrecy);
    }

    /// Has `secrecy` search for what it hides in the objects.
    pub fn learn_secrets(&self, secrecy: &mut Secrecy) {
        let values = Vec::from_iter(self.0.iter().map(|one| one.stable_part(&one.object)));
        secrecy
            .learn_hidden(self.0.iter().map(|one| one.object.id.to_string()).zip(&values), false);
    }
}

impl Reviewed {
    /// A render of the object, as far as it is the same each time.
    fn stable_part(&self, render: &Object) -> Side {
        let mut fields = fields::of(&render.value);
        fields.retain(|path, value| match self.texts.iter().find(|(known, _)| known == path) {
            Some((_, text)) => {
                let shown = value.as_str().and_then(|render| text.shown_of(render));
                shown.into_iter().for_each(|shown| *value = shown.into());
                true
            }
            None => !self.unstable.iter().any(|unstable| path.is_under(unstable)),
        });
        assembled(fields)
    }
}
