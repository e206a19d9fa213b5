//! The taint of an expression.

use std::collections::BTreeMap;
use std::rc::Rc;

use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, ObjectKey, Traversal,
    TraversalOperator,
};
use hcl_edit::template::{Directive, Element};

use super::instances::{Bindings, entries};
use super::{Analysis, ScopeId};
use crate::secrecy::findings::Place;
use crate::secrecy::pattern::{Part, Pattern};
use crate::secrecy::taint::{Object, Origin, Taint};

/// A loop goes through this many kinds of element one by one. More are joined, and gone through once.
const MAX_ROUNDS: usize = 64;
/// After this many expressions, every loop is gone through once. Nested loops could take for ever.
const MAX_STEPS: usize = 2_000_000;

/// The evaluation of one attribute.
pub(super) struct Evaluation<'e, 'a> {
    pub analysis: &'e Analysis<'a>,
    scope: ScopeId,
    pub bindings: Bindings,
    /// The secrets that it has referred to or given to a function, whether or not they are in its result.
    operands: Option<Origin>,
    /// Each reference in it, such as `var.env`, and whether that has a secret.
    references: BTreeMap<String, bool>,
}

impl Analysis<'_> {
    /// The entries to go through in a loop.
    pub(super) fn bounded(&self, entries: Vec<(Taint, Taint)>) -> Vec<(Taint, Taint)> {
        if entries.len() <= 1 || (entries.len() <= MAX_ROUNDS && self.steps.get() < MAX_STEPS) {
            return entries;
        }
        let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        vec![(Taint::any_of(&keys), Taint::any_of(&values))]
    }
}

impl<'e, 'a> Evaluation<'e, 'a> {
    pub fn new(analysis: &'e Analysis<'a>, scope: ScopeId, bindings: &Bindings) -> Self {
        let (operands, references) = Default::default();
        Self { analysis, scope, bindings: bindings.clone(), operands, references }
    }

    /// What an error in the attribute may quote, if that is any secret.
    pub fn into_place(self, result: &Taint) -> Option<Place> {
        let has_derived_operand = self.operands.as_ref().is_some_and(|origin| origin.is_derived);
        let origin = Origin::of_all(self.operands.into_iter().chain(result.origin()))?;
        Some(Place { has_derived_operand, references: self.references, ..Place::of(origin) })
    }

    /// Evaluates an expression whose value an error may quote.
    pub fn operand(&mut self, expression: &Expression) -> Taint {
        let taint = self.of(expression);
        self.touch(&taint);
        taint
    }

    fn touch(&mut self, taint: &Taint) {
        self.operands = Origin::of_all(self.operands.take().into_iter().chain(taint.origin()));
    }

    pub fn of(&mut self, expression: &Expression) -> Taint {
        self.analysis.steps.set(self.analysis.steps.get() + 1);
        match expression {
            Expression::Null(_) => Taint::Absent,
            Expression::Bool(value) => Taint::Constant(value.value().to_string()),
            Expression::Number(number) => Taint::Constant(number.value().to_string()),
            Expression::String(text) => Taint::Constant(text.value().clone()),
            Expression::Array(items) => {
                Taint::tuple(Vec::from_iter(items.iter().map(|item| self.of(item))))
            }
            Expression::Object(fields) => {
                let mut object = Object::default();
                for (key, value) in fields.iter() {
                    let key = match key {
                        ObjectKey::Ident(name) => Taint::Constant(name.as_str().into()),
                        ObjectKey::Expression(key) => self.operand(key),
                    };
                    put(&mut object, key, self.of(value.expr()));
                }
                Taint::Object(object)
            }
            Expression::StringTemplate(template) => self.template(template.iter().collect()),
            Expression::HeredocTemplate(heredoc) => {
                self.template(heredoc.template.iter().collect())
            }
            Expression::Parenthesis(inner) => self.of(inner.inner()),
            Expression::Variable(name) => self.reference(name.as_str(), &[]),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => self.call(call),
            Expression::UnaryOp(operation) => match self.operand(&operation.expr) {
                known if is(&known, true) => Taint::Constant("false".into()),
                known if is(&known, false) => Taint::Constant("true".into()),
                other => Taint::computed_from([&other]),
            },
            Expression::BinaryOp(operation) => self.operation(operation),
            Expression::ForExpr(for_each) => self.for_expression(for_each),
        }
    }

    fn operation(&mut self, BinaryOp { lhs_expr, operator, rhs_expr, .. }: &BinaryOp) -> Taint {
        let sides = [self.operand(lhs_expr), self.operand(rhs_expr)];
        let compares = matches!(operator.value(), BinaryOperator::Eq | BinaryOperator::NotEq);
        // Whether an input is set at all is in the Stack's spec.
        let asks_if_set = compares && (lhs_expr.is_null() || rhs_expr.is_null());
        let [left, right] = &sides;
        let known = match operator.value() {
            BinaryOperator::Eq if are_unequal(left, right) => false,
            BinaryOperator::NotEq if are_unequal(left, right) => true,
            BinaryOperator::And if is(left, false) || is(right, false) => false,
            BinaryOperator::Or if is(left, true) || is(right, true) => true,
            _ => {
                let has_shape = |side: &Taint| !matches!(side, Taint::Secret(_));
                return match Taint::containing(&sides) {
                    _ if asks_if_set && sides.iter().all(has_shape) => Taint::Public,
                    Taint::Secret(origin) if asks_if_set && !origin.is_derived => Taint::Public,
                    _ => Taint::computed_from(&sides),
                };
            }
        };
        Taint::Constant(known.to_string())
    }

    fn conditional(&mut self, conditional: &Conditional) -> Taint {
        let condition = self.operand(&conditional.cond_expr);
        let (yes, no) = (self.of(&conditional.true_expr), self.of(&conditional.false_expr));
        // The result takes a type that fits both branches, which may be a set.
        let chosen =
            |own: Taint, other: &Taint| if *other == Taint::Absent { own } else { own.unordered() };
        match &condition {
            known if is(known, true) => chosen(yes, &no),
            known if is(known, false) => chosen(no, &yes),
            _ if condition.has_secret() => Taint::computed_from([&condition, &yes, &no]),
            _ => yes.join(&no),
        }
    }

    /// Evaluates something for each kind of element of a collection.
    fn for_each<T>(
        &mut self,
        key_name: Option<&str>,
        value_name: &str,
        collection: &Taint,
        mut body: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        let (depth, mut results) = (self.bindings.len(), Vec::new());
        for (key, value) in self.analysis.bounded(entries(collection)) {
            self.bindings.extend(key_name.map(|name| (name.into(), key)));
            self.bindings.push((value_name.into(), value));
            results.push(body(self));
            self.bindings.truncate(depth);
        }
        results
    }

    fn for_expression(&mut self, for_each: &ForExpr) -> Taint {
        let (intro, collection) = (&for_each.intro, self.operand(&for_each.intro.collection_expr));
        let key_name = intro.key_var.as_ref().map(|name| name.as_str());
        let rounds = self.for_each(key_name, intro.value_var.as_str(), &collection, |inner| {
            let condition = for_each.cond.as_ref().map(|cond| inner.operand(&cond.expr));
            let key = for_each.key_expr.as_ref().map(|key| inner.operand(key));
            [condition.unwrap_or_default(), key.unwrap_or_default(), inner.of(&for_each.value_expr)]
        });
        let has_secret_shape = matches!(collection, Taint::Secret(_))
            || rounds.iter().any(|[condition, ..]| condition.has_secret());
        if has_secret_shape {
            let all = rounds.iter().flatten().chain([&collection]);
            return Taint::containing(all);
        }
        if for_each.key_expr.is_none() {
            return Taint::sequence_of(rounds.into_iter().map(|[.., value]| value));
        }
        let mut object = Object::default();
        for [_, key, value] in rounds {
            put(&mut object, key, if for_each.grouping { Taint::list_of([value]) } else { value });
        }
        Taint::Object(object)
    }

    pub fn template(&mut self, elements: Vec<&Element>) -> Taint {
        if let [Element::Interpolation(only)] = elements[..] {
            return self.of(&only.expr);
        }
        // A strip marker takes white space from the literals beside it.
        let strips = elements.iter().any(|element| match element {
            Element::Interpolation(one) => one.strip.strip_start() || one.strip.strip_end(),
            other => other.is_directive(),
        });
        let mut pieces = Vec::new();
        for element in elements {
            match element {
                Element::Literal(text) if strips => pieces.extend([
                    Piece::Value(Taint::Public),
                    Piece::Literal(text.trim().into()),
                    Piece::Value(Taint::Public),
                ]),
                Element::Literal(text) => pieces.push(Piece::Literal(text.as_str().into())),
                Element::Interpolation(one) => pieces.push(Piece::Value(self.of(&one.expr))),
                Element::Directive(directive) => {
                    pieces.push(Piece::Value(self.directive(directive)))
                }
            }
        }
        concatenate(pieces)
    }

    fn directive(&mut self, directive: &Directive) -> Taint {
        let (steering, texts) = match directive {
            Directive::If(one) => {
                let branches = one.else_expr.iter().map(|other| &other.template);
                let branches = branches.chain([&one.if_expr.template]);
                let texts =
                    Vec::from_iter(branches.map(|text| self.template(text.iter().collect())));
                (self.operand(&one.if_expr.cond_expr), texts)
            }
            Directive::For(one) => {
                let (intro, collection) =
                    (&one.for_expr, self.operand(&one.for_expr.collection_expr));
                let key_name = intro.key_var.as_ref().map(|name| name.as_str());
                let texts =
                    self.for_each(key_name, intro.value_var.as_str(), &collection, |inner| {
                        inner.template(intro.template.iter().collect())
                    });
                (collection, texts)
            }
        };
        match steering {
            Taint::Secret(_) => Taint::computed_from(texts.iter().chain([&steering])),
            _ => Taint::containing(&texts),
        }
    }

    fn traversal(&mut self, traversal: &Traversal) -> Taint {
        let operators = Vec::from_iter(traversal.operators.iter().map(|operator| operator.value()));
        match &traversal.expr {
            Expression::Variable(root) => self.reference(root.as_str(), &operators),
            other => {
                let start = self.operand(other);
                self.follow(&start, &operators, None)
            }
        }
    }

    /// A reference, such as `var.users["a"].name`, from its first word and the rest.
    fn reference(&mut self, root: &str, operators: &[&TraversalOperator]) -> Taint {
        let bound = self.bindings.iter().rev().find(|(name, _)| name == root);
        let length = match root {
            _ if bound.is_some() => 0,
            "data" | "ephemeral" => 2,
            _ => 1,
        };
        let names = operators.iter().take(length).map_while(|operator| match operator {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            TraversalOperator::Index(key) => key.as_str(),
            _ => None,
        });
        let names = Vec::from_iter([root].into_iter().chain(names));
        let (address, rest) = (names.join("."), &operators[names.len() - 1..]);
        let start = match (bound, root) {
            (Some((_, taint)), _) => Rc::new(taint.clone()),
            _ if address == "path.module" => {
                Rc::new(Taint::Constant(self.analysis.scope(self.scope).module.folder.clone()))
            }
            _ if address == "path.root" => Rc::new(Taint::Constant(".".into())),
            (_, "path" | "terraform" | "tofu" | "count") => Rc::new(Taint::Public),
            (_, "module") => Rc::new(self.module(&address, rest)),
            _ => self.analysis.value(self.scope, address.trim_start_matches("resource.")),
        };
        let taint = self.follow(&start, rest, Some(address));
        self.touch(&taint);
        taint
    }

    fn module(&self, address: &str, rest: &[&TraversalOperator]) -> Taint {
        let call = self.analysis.scope(self.scope).module.blocks.get(address);
        let is_repeated = ["count", "for_each"]
            .iter()
            .any(|name| call.is_some_and(|call| call.attribute(name).is_some()));
        let only = match rest.get(usize::from(is_repeated)) {
            Some(TraversalOperator::GetAttr(name)) => Some(name.as_str()),
            _ => None,
        };
        self.analysis.module(self.scope, address, only)
    }

    /// Applies attributes, indexes and splats. `written` is the reference so far, while it is plain.
    fn follow(
        &mut self,
        start: &Taint,
        operators: &[&TraversalOperator],
        written: Option<String>,
    ) -> Taint {
        if let Some(written) = &written {
            *self.references.entry(written.clone()).or_default() |= start.has_secret();
        }
        let Some((operator, rest)) = operators.split_first() else { return start.clone() };
        let (next, step) = match operator {
            TraversalOperator::GetAttr(name) => {
                (start.get(name.as_str()), Some(format!(".{}", name.as_str())))
            }
            TraversalOperator::LegacyIndex(index) => {
                (start.get(&index.value().to_string()), Some(format!("[{}]", index.value())))
            }
            TraversalOperator::Index(key) => {
                (index(start, &self.operand(key)), Some(format!("[{}]", key.to_string().trim())))
            }
            TraversalOperator::FullSplat(_) => return self.splat(start, rest),
            TraversalOperator::AttrSplat(_) => {
                let is_inside = |one: &&&TraversalOperator| {
                    matches!(one, TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                };
                let (inside, after) = rest.split_at(rest.iter().take_while(is_inside).count());
                let all = self.splat(start, inside);
                return self.follow(&all, after, None);
            }
        };
        self.follow(&next, rest, written.zip(step).map(|(written, step)| written + &step))
    }

    fn splat(&mut self, start: &Taint, operators: &[&TraversalOperator]) -> Taint {
        let items = match start {
            Taint::List(list) => &list.items[..],
            Taint::Secret(_) => return self.follow(start, operators, None),
            // Any other value is taken as a list of one.
            other => std::slice::from_ref(other),
        };
        Taint::list_of(Vec::from_iter(items.iter().map(|item| self.follow(item, operators, None))))
    }
}

fn is(taint: &Taint, value: bool) -> bool {
    matches!(taint, Taint::Constant(known) if known.parse() == Ok(value))
}

/// Whether two values are sure to differ. Two that look equal may still differ in type, or be `null`.
fn are_unequal(one: &Taint, other: &Taint) -> bool {
    let (Taint::Constant(one), Taint::Constant(other)) = (one, other) else { return false };
    let are_numbers = one.parse::<f64>().is_ok() && other.parse::<f64>().is_ok();
    one != other && one.is_ascii() && other.is_ascii() && !are_numbers
}

/// The element of a collection at a key.
pub(super) fn index(collection: &Taint, key: &Taint) -> Taint {
    match key {
        Taint::Constant(key) => collection.get(key),
        _ if key.has_secret() => Taint::computed_from([collection, key]),
        _ => collection.element(),
    }
}

/// Adds an entry to a map. A key that is not known may be any of those that are.
pub(super) fn put(object: &mut Object, key: Taint, value: Taint) {
    if let Taint::Constant(key) = key {
        let value = object.field(&key).join(&value);
        object.fields.insert(key, value);
        return;
    }
    object.keys = Origin::of_all(object.keys.take().into_iter().chain(key.origin()));
    object.fields.values_mut().for_each(|field| *field = field.join(&value));
    *object.rest = object.rest.join(&value);
}

/// A part of a string.
pub(super) enum Piece {
    Literal(String),
    Value(Taint),
}

/// The string that is made of these parts.
pub(super) fn concatenate(pieces: Vec<Piece>) -> Taint {
    // Modules write a JSON list of one as `"[${jsonencode(x)}]"`.
    if let [Piece::Literal(open), Piece::Value(Taint::Encoded(item)), Piece::Literal(close)] =
        &pieces[..]
        && (open.trim(), close.trim()) == ("[", "]")
    {
        return Taint::Encoded(Taint::tuple([Taint::clone(item)]).into());
    }
    let (mut parts, mut values, mut constant) = (Vec::new(), Vec::new(), Some(String::new()));
    for piece in &pieces {
        constant = match piece {
            Piece::Literal(text) | Piece::Value(Taint::Constant(text)) => {
                constant.map(|start| start + text)
            }
            Piece::Value(_) => None,
        };
        match piece {
            Piece::Literal(text) => parts.push(Part::Literal(text.clone())),
            Piece::Value(Taint::Text(pattern, _)) => parts.extend_from_slice(pattern.parts()),
            Piece::Value(value) if value.has_secret() => parts.push(Part::Secret),
            // The pattern must also fit the old value, which had another constant here.
            Piece::Value(_) => parts.push(Part::Public),
        }
        if let Piece::Value(value) = piece {
            values.push(value);
        }
    }
    match (constant, Taint::containing(values)) {
        (Some(text), _) => Taint::Constant(text),
        (None, Taint::Secret(origin)) => Taint::Text(Pattern::new(parts), origin),
        (None, other) => other,
    }
}
