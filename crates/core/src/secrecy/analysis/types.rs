//! What a variable's type does to its value: a set loses its order, and optional attributes get defaults.

use hcl_edit::expr::{Expression, ObjectKey};

use super::expression::Evaluation;
use crate::secrecy::taint::Taint;

impl Evaluation<'_, '_> {
    /// The taint of a value after it is converted to the type `kind`.
    pub fn convert(&mut self, taint: &Taint, kind: &Expression) -> Taint {
        let Expression::FuncCall(call) = kind else {
            let is_rewritten = |text: &String| match kind.as_variable().map(|name| name.as_str()) {
                Some("number") => {
                    text.parse::<i64>().ok().is_none_or(|whole| whole.to_string() != *text)
                }
                Some("bool") => text.parse::<bool>().is_err(),
                _ => false,
            };
            return match taint {
                Taint::Constant(text) if is_rewritten(text) => Taint::Public,
                _ => taint.clone(),
            };
        };
        let Some(inner) = call.args.get(0) else { return taint.clone() };
        match (call.name.name.as_str(), taint.clone()) {
            ("optional", _) => {
                let default = call.args.get(1).map(|default| self.of(default));
                self.convert(&taint.join(&default.unwrap_or_default()), inner)
            }
            (name @ ("list" | "set"), Taint::List(mut list)) => {
                list.items.iter_mut().for_each(|item| *item = self.convert(item, inner));
                list.is_ordered &= name == "list";
                list.may_be_set = name == "set";
                Taint::List(list)
            }
            ("map", Taint::Object(mut object)) => {
                object.fields.values_mut().for_each(|field| *field = self.convert(field, inner));
                *object.rest = self.convert(&object.rest, inner);
                Taint::Object(object)
            }
            ("object", Taint::Object(object)) => {
                let attribute = |(key, kind): (&ObjectKey, &hcl_edit::expr::ObjectValue)| {
                    let name = match key {
                        ObjectKey::Ident(name) => name.as_str(),
                        ObjectKey::Expression(key) => key.as_str().unwrap_or_default(),
                    };
                    (name.to_owned(), self.convert(object.field(name), kind.expr()))
                };
                let attributes =
                    inner.as_object().into_iter().flat_map(|attributes| attributes.iter());
                Taint::object(Vec::from_iter(attributes.map(attribute)))
            }
            ("tuple", other) => other.unordered().as_read(),
            (_, other) => other,
        }
    }
}
