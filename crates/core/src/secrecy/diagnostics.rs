//! The engine's errors, its warnings and its provisioners' output.
//!
//! These are free text, so they are searched for secrets. A search finds a secret input, and any
//! derived value that a plan or a state has shown. It can't find a value that was derived and never
//! stored, as when `tonumber(upper(var.token))` fails. The place of the error tells when that may be
//! so, and then its text is withheld.

use super::Secrecy;
use super::conceal::conceal;
use super::findings::Place;
use super::taint::Origin;
use crate::Masker;
use crate::formats::address::Address;
use crate::value::Value;

/// The engines' errors whose text quotes no value.
const WITHOUT_VALUES: [&str; 14] = [
    "Attempt to get attribute from null value",
    "Attempt to index null value",
    "Call to unknown function",
    "Invalid count argument",
    "Invalid for_each argument",
    "Invalid index",
    "Invalid operand",
    "Invalid template interpolation value",
    "Missing required argument",
    "Not enough function arguments",
    "Output refers to sensitive values",
    "Too many function arguments",
    "Unsupported argument",
    "Unsupported attribute",
];
const OF_FUNCTIONS: [&str; 2] = ["Invalid function argument", "Error in function call"];
const OF_CONDITIONS: [&str; 5] = [
    "Check block assertion failed",
    "Invalid value for variable",
    "Module output value precondition failed",
    "Resource postcondition failed",
    "Resource precondition failed",
];
/// A failed validation points at the variable, and names its rule after these words.
const RULE_AT: &str = "\n\nThis was checked by the validation rule at ";

/// An error or a warning, as the engine gave it. The type can't be printed.
pub struct Diagnostic<'a> {
    /// Its first line.
    pub summary: &'a str,
    /// The rest of its text.
    pub detail: &'a str,
    /// The file and the line that it points at.
    pub place: Option<(&'a str, u32)>,
    /// The references in the code there, each with what the engine says of it, such as `is "prod"`.
    pub statements: Vec<(&'a str, &'a str)>,
    /// Whether it came from refreshing a resource, and so can only quote what the state has.
    pub is_of_refresh: bool,
}

/// An error or a warning with its secrets removed, which anyone may read.
pub struct PublicDiagnostic {
    /// Its first line.
    pub summary: String,
    /// The rest of its text.
    pub detail: String,
    /// Such as `var.env is "prod"`.
    pub statements: Vec<String>,
}

fn withheld(origin: &Origin) -> String {
    format!(
        "{}: the rest is withheld, since it may quote a value that is derived from {origin}",
        Masker::MASK
    )
}

impl Secrecy {
    fn place(&self, file: &str, line: u32) -> Option<Place> {
        let around = self.findings.places.iter().filter(|(lines, _)| lines.has(file, line));
        around.map(|(_, place)| place.clone()).reduce(Place::join)
    }

    /// Takes the secrets out of an error or a warning.
    pub fn diagnostic(&self, diagnostic: &Diagnostic) -> PublicDiagnostic {
        let rule = diagnostic.detail.rsplit_once(RULE_AT).and_then(|(_, place)| {
            let (file, position) = place.rsplit_once(':')?;
            Some((file, position.split(',').next()?.parse().ok()?))
        });
        let place = rule.or(diagnostic.place).and_then(|(file, line)| self.place(file, line));
        let statement = |(reference, statement): &(&str, &str)| {
            let is_public =
                place.as_ref().is_none_or(|place| place.references.get(*reference) == Some(&false));
            let statement =
                if is_public { statement.to_string() } else { format!("is {}", Masker::MASK) };
            self.masker.mask(&format!("{reference} {statement}"))
        };
        let (summary, detail) = match &place {
            Some(place) => self.words_at(place, diagnostic),
            None => (diagnostic.summary.into(), diagnostic.detail.into()),
        };
        PublicDiagnostic {
            summary: self.masker.mask(&summary),
            detail: self.masker.mask(&detail),
            statements: diagnostic.statements.iter().map(statement).collect(),
        }
    }

    /// The summary and the detail of a diagnostic about code that touches a secret.
    fn words_at(&self, place: &Place, diagnostic: &Diagnostic) -> (String, String) {
        let (summary, detail) = (diagnostic.summary, diagnostic.detail);
        let searched = || (self.strict.mask(summary), self.strict.mask(detail));
        if OF_CONDITIONS.contains(&summary)
            && let Some(message) = place.message.as_ref()
        {
            let (own, rule) = detail.split_at(detail.rfind(RULE_AT).unwrap_or(detail.len()));
            return (
                summary.into(),
                conceal(&Value::Text(own.into()), &[message]).to_masked_text() + rule,
            );
        }
        if WITHOUT_VALUES.contains(&summary) {
            return searched();
        }
        if OF_FUNCTIONS.contains(&summary) {
            // A function that does not quote its whole argument may quote a piece of it.
            let is_quoted = self.strict.mask(detail).contains(&format!("\"{}\"", Masker::MASK));
            if is_quoted && !place.has_derived_operand {
                return searched();
            }
            let which = detail.split_once(": ").map_or("", |(which, _)| which);
            return (summary.into(), format!("{which}: {}", withheld(&place.origin)));
        }
        let is_seen = |block: &String| self.findings.seen.get(block) == Some(&true);
        let is_seen = !place.resources.is_empty() && place.resources.iter().all(is_seen);
        if !place.origin.is_derived || is_seen || diagnostic.is_of_refresh {
            return searched();
        }
        // Older providers put all that they have to say in the summary.
        let is_title = !detail.is_empty()
            && summary.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
        let summary = if is_title {
            self.strict.mask(summary)
        } else {
            "The provider has reported a problem".into()
        };
        (summary, withheld(&place.origin))
    }

    /// A line that a provisioner of this resource has printed, without its secrets. If the provisioner
    /// is given a secret that no search can find, the error is what to print once in place of them all.
    pub fn provisioner_line(&self, address: &str, line: &str) -> Result<String, String> {
        match self.findings.provisioners.get(&Address::parse(address).block()) {
            None => Ok(self.for_scripts.mask(line)),
            // The engine withholds the output itself if it has marked the secret.
            Some(origin) if !origin.is_derived && (origin.is_marked || !origin.is_pending) => {
                Ok(self.strict.mask(&self.for_scripts.mask(line)))
            }
            Some(origin) => Err(format!(
                "The output is withheld, since it may have a value that comes from {origin}"
            )),
        }
    }
}
