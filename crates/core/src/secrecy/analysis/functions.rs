//! The taint of a function's result.
//!
//! A function that is not listed here gives a secret if any argument has one. The listed ones only move
//! parts of their arguments around, so the public parts stay public.

use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::template::Template;

use super::expression::{Evaluation, Piece, concatenate, index, put};
use super::instances::entries;
use crate::secrecy::taint::{Object, Origin, Taint};

/// The binding that says that a template is being evaluated, since one may call `templatefile` on itself.
const IN_TEMPLATE: &str = "in a template";

impl Evaluation<'_, '_> {
    pub fn call(&mut self, call: &FuncCall) -> Taint {
        let mut args = Vec::from_iter(call.args.iter().map(|arg| self.operand(arg)));
        let (name, is_expanded) = (call.name.name.as_str(), call.args.expand_final());
        if let Some(last) = args.last_mut().filter(|_| is_expanded) {
            *last = last.element();
        }
        let is_provided = call.name.namespace.first().is_some_and(|first| first.as_str() != "core");
        match (name, &args[..]) {
            _ if is_provided => Taint::computed_from(&args),
            ("merge", _) => merge(call.args.iter().zip(&args)),
            ("concat" | "setunion", _) if args.iter().all(has_public_shape) => {
                Taint::list_of(args.iter().flat_map(elements))
            }
            ("try" | "coalesce" | "coalescelist", _) => Taint::any_of(&args),
            _ if is_expanded => Taint::computed_from(&args),
            ("templatefile", [path, variables]) => self.template_file(path, variables),
            ("file", [path]) => Taint::containing([&self.file(path)]),
            (_, [path, ..]) if name.starts_with("file") => {
                Taint::computed_from(args.iter().chain([&self.file(path)]))
            }
            _ => of_values(name, &args),
        }
    }

    /// The taint of a file's content.
    fn file(&self, path: &Taint) -> Taint {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let may_be = |secret: &String| match path {
            Taint::Constant(path) => name(path) == name(secret),
            _ => true,
        };
        let files = self.analysis.facts.inputs.files.iter().filter(|(path, _)| may_be(path));
        let origins =
            files.map(|(_, origin)| origin.clone()).chain(path.origin().map(Origin::derived));
        Origin::of_all(origins).map_or(Taint::Public, Taint::Secret)
    }

    fn template_file(&mut self, path: &Taint, variables: &Taint) -> Taint {
        let (content, facts) = (self.file(path), self.analysis.facts);
        let may_have_secret = variables.has_secret() || !facts.inputs.files.is_empty();
        let is_nested = self.bindings.iter().any(|(name, _)| name == IN_TEMPLATE);
        if let (Taint::Constant(path), Taint::Object(Object { fields, rest, keys: None })) =
            (path, variables)
            && (may_have_secret && !is_nested && !content.has_secret() && **rest == Taint::Absent)
            && let Some(template) =
                (facts.read)(path).and_then(|text| text.parse::<Template>().ok())
        {
            let own = fields.clone().into_iter().chain([(IN_TEMPLATE.into(), Taint::Absent)]);
            let outer = std::mem::replace(&mut self.bindings, own.collect());
            let text = self.template(template.iter().collect());
            self.bindings = outer;
            return text;
        }
        Taint::computed_from([&content, variables])
    }
}

fn of_values(name: &str, args: &[Taint]) -> Taint {
    match (name, args) {
        ("nonsensitive", [value]) if value.has_secret() => Taint::Released,
        ("sensitive", [value]) => Taint::Secret(value.origin().unwrap_or_default().marked()),
        ("issensitive", _) => Taint::Public,
        ("nonsensitive" | "tomap" | "tolist" | "ephemeralasnull", [value]) => value.clone(),
        ("jsonencode" | "yamlencode", [value]) if value.has_secret() && has_public_shape(value) => {
            Taint::Encoded(value.clone().into())
        }
        ("jsondecode" | "yamldecode", [Taint::Encoded(value)]) => Taint::clone(value),
        ("tostring" | "chomp" | "trimspace", [text @ (Taint::Text(..) | Taint::Encoded(_))]) => {
            text.clone()
        }
        // The search for a secret also knows its decoded parts.
        (
            "tostring" | "chomp" | "trimspace" | "jsondecode" | "yamldecode" | "base64decode",
            [Taint::Secret(_)],
        )
        | ("join", _) => Taint::containing(args),
        ("format", [Taint::Constant(layout), values @ ..]) => {
            format(layout, values).unwrap_or_else(|| Taint::computed_from(args))
        }
        ("lookup", [map, key, default @ ..]) => index(map, key).join(&Taint::any_of(default)),
        ("element", [list, at]) if !at.has_secret() => list.element(),
        ("one", [list]) => list.element(),
        ("length", [Taint::List(_) | Taint::Object(_)]) => Taint::Public,
        (
            "toset" | "distinct" | "compact" | "reverse" | "sort" | "slice" | "values",
            [all, bounds @ ..],
        ) if !bounds.iter().any(Taint::has_secret) => {
            if has_public_shape(all) {
                Taint::list_of(elements(all))
            } else {
                all.clone()
            }
        }
        ("flatten", [list]) if has_public_shape(list) => {
            // A derived secret may be a list, whose length would then show.
            let may_be_list =
                |item: &Taint| matches!(item, Taint::Secret(origin) if origin.is_derived);
            let items = flattened(list);
            if items.iter().any(may_be_list) {
                Taint::computed_from(args)
            } else {
                Taint::list_of(items)
            }
        }
        ("keys", [map @ Taint::Object(_)]) => {
            Taint::list_of(entries(map).into_iter().map(|(key, _)| key))
        }
        ("zipmap", [keys, values]) if has_public_shape(keys) => {
            let mut object = Object::default();
            for (at, key) in elements(keys).into_iter().enumerate() {
                let is_in_order = matches!(keys, Taint::List(list) if list.is_ordered);
                put(
                    &mut object,
                    key,
                    if is_in_order { values.get(&at.to_string()) } else { values.element() },
                );
            }
            Taint::Object(object)
        }
        _ => Taint::computed_from(args),
    }
}

fn has_public_shape(taint: &Taint) -> bool {
    !matches!(taint, Taint::Secret(_))
}

fn elements(collection: &Taint) -> Vec<Taint> {
    entries(collection).into_iter().map(|(_, value)| value).collect()
}

fn flattened(taint: &Taint) -> Vec<Taint> {
    match taint {
        Taint::List(list) => list.items.iter().flat_map(flattened).collect(),
        other => vec![other.clone()],
    }
}

fn merge<'t>(maps: impl Iterator<Item = (&'t Expression, &'t Taint)>) -> Taint {
    let mut merged = Object::default();
    for (written, map) in maps {
        // Only a map that is written out is sure to have its keys, and so to replace earlier values.
        let is_certain = written.as_object().is_some();
        if let Taint::Secret(_) = map {
            merged.fields.values_mut().for_each(|field| *field = field.join(map));
        }
        // A key that is not known may equal one of the earlier maps' keys, and none of this map's own.
        for (key, value) in entries(map).into_iter().rev() {
            match (key, map) {
                (Taint::Constant(key), _) if is_certain => drop(merged.fields.insert(key, value)),
                (key, _) => put(&mut merged, key, value),
            }
        }
    }
    Taint::Object(merged)
}

/// `None` if the layout has a verb that changes its value.
fn format(layout: &str, values: &[Taint]) -> Option<Taint> {
    let (mut pieces, mut values, mut parts) = (Vec::new(), values.iter(), layout.split('%'));
    pieces.push(Piece::Literal(parts.next()?.into()));
    for part in parts {
        let literal = part.strip_prefix(['s', 'd', 'v'])?;
        // A number may be written in another way than it was given.
        let value = Taint::containing([values.next()?]);
        pieces.extend([Piece::Value(value), Piece::Literal(literal.into())]);
    }
    Some(concatenate(pieces))
}
