//! Helm's errors about a chart, which can quote anything that a template has made of a secret.

use super::Secrecy;
use super::conceal::conceal;
use super::difference::{Variant, of_variants};
use super::taint::Origin;
use crate::Masker;
use crate::value::Value;

const SCHEMA: &str = "values don't meet the specifications";

/// The start of an error, up to the end of the template's name or the value's path that it gives.
fn heading(error: &str) -> &str {
    let after = |at: usize, end: &[char]| {
        error[at..].find(end).map_or(error.len(), |length| at + length + 1)
    };
    match (error.find("/templates/"), error.find("- at '")) {
        (Some(at), _) => &error[..after(at, &[' ', '\n'])],
        (None, Some(at)) if error.contains(SCHEMA) => &error[..after(at, &[':'])],
        _ => "",
    }
}

impl Secrecy {
    /// The error without what comes from a secret. `others` are Helm's errors for stand-ins.
    pub fn refusal(&self, error: &str, others: &[String], all: &Origin) -> String {
        let start = heading(error);
        let alike = others.iter().filter(|other| heading(other) == start);
        let alike = Vec::from_iter(alike.map(|other| Value::Text(other.clone())));
        if !alike.is_empty() {
            let (own, variants) = (
                Value::Text(error.into()),
                alike.iter().map(|value| Variant { value, input: None }),
            );
            return conceal(&own, &[&of_variants(&own, &Vec::from_iter(variants), all)])
                .to_masked_text();
        }
        // Only the real secret fails here. The chart's own words are all that is known to be public.
        let rest = &error[start.len()..];
        let ends = rest.match_indices(' ').map(|(at, _)| at).chain([rest.len()]);
        let own = ends.map(|end| &rest[..end]).take_while(|words| self.is_public(words)).last();
        match own.filter(|words| words.contains(' ')).unwrap_or_default() {
            own if own == rest => error.into(),
            own => format!(
                "{start}{own} {}: the rest is withheld, since it depends on {all}",
                Masker::MASK
            ),
        }
    }
}
