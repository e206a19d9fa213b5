//! Reading HCL that a user wrote.

use std::collections::BTreeMap;
use std::ops::Range;

use hcl_edit::expr::{Expression, ObjectKey, UnaryOperator};
use hcl_edit::structure::Body;

use crate::Json;

/// The endings of a module's files of code.
pub const CODE: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// Whether a file of this name has code.
pub fn is_code(name: &str) -> bool {
    CODE.iter().any(|ending| name.ends_with(ending))
}

/// Whether the file at this path is an override file, which the engines merge into the others last.
pub fn is_override(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut stems = CODE.iter().filter_map(|ending| name.strip_suffix(ending));
    stems.any(|stem| stem == "override" || stem.ends_with("_override"))
}

/// The value of an expression that is `depth` levels down, if it is a constant.
pub fn constant(expression: &Expression, depth: usize) -> Option<Json> {
    let inner = |expression| constant(expression, depth + 1).filter(|_| depth < 64);
    Some(match expression {
        Expression::Null(_) => Json::Null,
        Expression::Bool(value) => Json::Bool(*value.value()),
        Expression::String(text) => Json::String(text.value().clone()),
        Expression::HeredocTemplate(heredoc) => {
            let parts = heredoc.template.iter().map(|element| Some(element.as_literal()?.as_str()));
            Json::String(parts.collect::<Option<_>>()?)
        }
        Expression::Number(number) => {
            let written = number.as_repr().and_then(|text| Json::parse(text).ok());
            written.unwrap_or_else(|| Json::Number(number.value().to_string()))
        }
        Expression::UnaryOp(operation) if *operation.operator.value() == UnaryOperator::Neg => {
            Json::parse(&format!("-{}", inner(&operation.expr)?)).ok()?
        }
        Expression::Array(items) => Json::Array(items.iter().map(inner).collect::<Option<_>>()?),
        Expression::Object(object) => {
            let field = |(key, value): (&ObjectKey, &hcl_edit::expr::ObjectValue)| {
                let key = match key {
                    ObjectKey::Ident(name) => name.as_str().to_owned(),
                    ObjectKey::Expression(key) => constant(key, depth + 1)?.to_text(),
                };
                Some((key, constant(value.expr(), depth + 1).filter(|_| depth < 64)?))
            };
            Json::Object(object.iter().map(field).collect::<Option<BTreeMap<_, _>>>()?)
        }
        _ => return None,
    })
}

/// Runs a parse on a stack that it can't overflow, which would end the whole process. The parser
/// bounds its depth, but at that depth needs more than a thread has. Unused stack is free.
pub fn with_stack<T: Send>(parse: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, parse).ok()?.join().ok()?)
}

/// Parses a file of code. The engines let the value of `{ for … }` go on over several lines, and the
/// parser does not. So a line break at which it stops becomes spaces, which keeps every offset.
/// The error is the line at which it stops for good.
pub fn parse_body(written: &str) -> Result<Body, usize> {
    const MOST_BREAKS: usize = 32;
    let (mut text, mut at) = (written.to_owned(), 0);
    for _ in 0..MOST_BREAKS {
        at = match text.parse::<Body>() {
            Ok(body) => return Ok(body),
            Err(error) => error.location().offset(),
        };
        let Some(line_break) = line_break_at(&text, at) else { break };
        let spaces = " ".repeat(line_break.len());
        text.replace_range(line_break, &spaces);
    }
    Err(written.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1)
}

/// The line break that starts or ends at this offset, with any comment before it.
fn line_break_at(text: &str, at: usize) -> Option<Range<usize>> {
    let (before, after) = text.split_at_checked(at)?;
    Some(match ["\n", "\r\n", "#", "//"].iter().any(|end| after.starts_with(end)) {
        true => at..at + after.find('\n')? + 1,
        false => before.trim_end_matches([' ', '\t']).strip_suffix('\n')?.trim_end().len()..at,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_file_is_known_by_all_of_its_name_before_the_ending() {
        for name in ["override.tf", "a/db.test_override.tf", "b_override.tf.json", "override.tofu"]
        {
            assert!(is_override(name), "{name}");
        }
        for name in ["override.test.tf", "no-override.tf", "a_override/main.tf", "override.tfvars"]
        {
            assert!(!is_override(name), "{name}");
        }
    }
}
