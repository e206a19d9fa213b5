//! What a provider makes of a secret. It passes only into the attributes that repeat it: a database's
//! address is not secret because its password is, and its connection string is.

use std::collections::{BTreeMap, BTreeSet};

use super::conceal::{collect_hidden, conceal, element_taints, field_taints};
use super::taint::{Origin, Taint};
use crate::mask::is_ordinary;
use crate::value::Value;
use crate::{Masker, Secrets};

/// The name of a computed attribute that is a digest of arguments has one of these words.
const DIGESTS: [&str; 7] = ["md5", "sha1", "sha256", "sha512", "hash", "checksum", "etag"];
/// Data sources that render a template give it in this attribute, often compressed.
const RENDERED: &str = "rendered";
/// A shorter secret is in too many other strings by chance.
const MIN_CONTAINED: usize = 3;

/// The secrets in one resource's arguments, and in the order as a whole.
struct Echo<'a> {
    origin: Option<Origin>,
    texts: BTreeSet<String>,
    own: Masker,
    all: &'a Masker,
}

/// The taint of what the provider has added to a resource, whose arguments have these taints.
/// `all` finds the secrets that reach a provider in other ways, such as through its environment.
pub(super) fn echoes(kind: &str, value: &Value, arguments: &[&Taint], all: &Masker) -> Taint {
    let origin = Origin::of_all(arguments.iter().filter_map(|taint| taint.origin()));
    let mut certain = BTreeMap::new();
    if kind == "terraform_data" {
        let input = Taint::any_of(field_taints(arguments, "input"));
        certain.insert(
            "output".into(),
            input.join(&of_marks(value.field("input"), &Origin::default())),
        );
    }
    if let (Value::Map(fields), Some(origin)) = (value, &origin) {
        let is_digest = |name: &str| DIGESTS.iter().any(|word| name.contains(word));
        for name in fields.keys().filter(|name| *name == RENDERED || is_digest(name)) {
            if is_computed(&field_taints(arguments, name)) {
                certain.insert(name.clone(), Taint::Secret(origin.clone().derived()));
            }
        }
    }
    let (certain, mut texts) = (Taint::object(certain), Vec::new());
    if origin.is_some() {
        collect_hidden(&conceal(value, &[arguments, &[&certain]].concat()), &mut texts);
    }
    let contained = texts.iter().filter(|text| text.len() >= MIN_CONTAINED).cloned();
    let own = Masker::with_strict(&Secrets::default(), &Secrets::from_iter(contained));
    let echo = Echo { origin, texts: texts.into_iter().collect(), own, all };
    certain.join(&echo.find(value, &[arguments, &[&certain]].concat())).echoed()
}

fn is_computed(taints: &[&Taint]) -> bool {
    taints.iter().all(|taint| **taint == Taint::Absent)
}

impl Echo<'_> {
    fn find(&self, value: &Value, taints: &[&Taint]) -> Taint {
        let is_known = |taint: &&Taint| {
            matches!(
                taint,
                Taint::Secret(_) | Taint::Text(..) | Taint::Encoded(_) | Taint::Released
            )
        };
        match value {
            _ if taints.iter().any(is_known) => Taint::Absent,
            Value::Map(fields) => {
                let field = |(key, field): (&String, &Value)| {
                    (key.clone(), self.find(field, &field_taints(taints, key)))
                };
                let found = fields.iter().map(field).filter(|(_, taint)| taint.has_secret());
                only_if_secret(Taint::object(found))
            }
            Value::List(items) => {
                let each = Vec::from_iter(taints.iter().map(|taint| element_taints(items, taint)));
                only_if_secret(Taint::tuple(items.iter().enumerate().map(|(index, item)| {
                    self.find(item, &Vec::from_iter(each.iter().flat_map(|of| &of[index]).copied()))
                })))
            }
            Value::Literal(text) if is_ordinary(text) => Taint::Absent,
            Value::Text(text) | Value::Literal(text) if !text.is_empty() => {
                let repeats = self.texts.contains(text) || self.own.finds(text);
                match &self.origin {
                    Some(origin) if repeats && is_computed(taints) => Taint::Secret(origin.clone()),
                    _ if self.all.finds(text) => Taint::Secret(Origin::default()),
                    _ => Taint::Absent,
                }
            }
            _ => Taint::Absent,
        }
    }
}

fn only_if_secret(taint: Taint) -> Taint {
    if taint.has_secret() { taint } else { Taint::Absent }
}

/// The taint of the parts of a value that the engine marks as sensitive.
pub(super) fn of_marks(value: &Value, origin: &Origin) -> Taint {
    match value {
        Value::Sensitive(inner) => {
            Taint::Secret(Origin { is_pending: inner.has_unknown(), ..origin.clone() })
        }
        Value::Map(fields) => {
            let field = |(key, field): (&String, &Value)| (key.clone(), of_marks(field, origin));
            let marked = fields.iter().map(field).filter(|(_, taint)| taint.has_secret());
            only_if_secret(Taint::object(marked))
        }
        Value::List(items) => {
            only_if_secret(Taint::tuple(items.iter().map(|item| of_marks(item, origin))))
        }
        _ => Taint::Absent,
    }
}
