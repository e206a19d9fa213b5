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
        if is_expanded && let Some(last) = args.last_mut() {
            *last = last.element();
        }
        let is_provided = call.name.namespace.first().is_some_and(|first| first.as_str() != "core");
        let end = written_end(call.args.get(0));
        match (name, &args[..]) {
            _ if is_provided => Taint::computed_from(&args),
            ("merge", _) => merge(call.args.iter().zip(&args)),
            ("concat", _) if args.iter().all(has_public_shape) => {
                Taint::sequence_of(args.iter().flat_map(elements))
            }
            ("setunion", _) if args.iter().all(has_public_shape) => {
                Taint::list_of(args.iter().flat_map(elements))
            }
            // Older engines refuse `nonsensitive` of a plain value, so modules fall back on the value itself.
            ("try", [Taint::Released, _]) if is_release_or_same(call) => Taint::Released,
            ("can", [Taint::Secret(origin)]) if !origin.is_derived && asks_for_type(call) => {
                Taint::Public
            }
            ("try" | "coalesce" | "coalescelist", _) => Taint::any_of(&args),
            _ if is_expanded => Taint::computed_from(&args),
            ("templatefile", [path, variables]) => {
                self.template_file(path, &self.file(path, end), variables)
            }
            ("file", [path]) => Taint::containing([&self.file(path, end)]),
            (_, [path, ..]) if name.starts_with("file") => {
                Taint::computed_from(args.iter().chain([&self.file(path, end)]))
            }
            _ => of_values(name, &args),
        }
    }

    /// The taint of a file's content. `end` is as much of the end of its path as is known.
    fn file(&self, path: &Taint, end: &str) -> Taint {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let may_be = |secret: &String| match path {
            Taint::Constant(path) => name(path) == name(secret),
            _ if end.contains('/') => name(end) == name(secret),
            _ => secret.ends_with(end),
        };
        let files = self.analysis.facts.inputs.files.iter().filter(|(path, _)| may_be(path));
        let origins =
            files.map(|(_, origin)| origin.clone()).chain(path.origin().map(Origin::derived));
        Origin::of_all(origins).map_or(Taint::Public, Taint::Secret)
    }

    fn template_file(&mut self, path: &Taint, content: &Taint, variables: &Taint) -> Taint {
        let facts = self.analysis.facts;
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
        Taint::computed_from([content, variables])
    }
}

/// Whether the call is `try(nonsensitive(x), x)`.
fn is_release_or_same(call: &FuncCall) -> bool {
    let written = |expression: &Expression| expression.to_string().trim().to_owned();
    let released =
        call.args.get(0).and_then(Expression::as_func_call).and_then(|inner| inner.args.get(0));
    released.map(written) == call.args.get(1).map(written)
}

/// Whether the call is `can(tostring(x))`, which tells a string from a collection.
fn asks_for_type(call: &FuncCall) -> bool {
    let inner = call.args.get(0).and_then(Expression::as_func_call);
    inner.is_some_and(|inner| inner.name.name.as_str() == "tostring")
}

/// The end of a path that is written as a template, such as `/policy.json`.
fn written_end(path: Option<&Expression>) -> &str {
    let last =
        path.and_then(Expression::as_string_template).and_then(|template| template.iter().last());
    last.and_then(|element| element.as_literal()).map_or("", |literal| literal.as_str())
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
                Taint::sequence_of(items)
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
        let own = match map {
            Taint::Object(object) => object.clone(),
            other => {
                let mut object = Object::default();
                entries(other).into_iter().for_each(|(key, value)| put(&mut object, key, value));
                object
            }
        };
        merged = merged.join(&own);
        // Only a map that is written out is sure to have its keys, and so to replace earlier values.
        if written.as_object().is_some() {
            merged.fields.extend(own.fields);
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
