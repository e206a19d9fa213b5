//! Names that come from a secret. Each is shown as an alias, so that two of them can be told apart, and
//! one can be followed from plan to plan.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::secrecy::{key_length, parse_key};
use crate::{Digest, HashKey};

const START: &str = "(sensitive ";

/// Which names are secret. The type can't be printed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aliases {
    /// The blocks whose `for_each` has secret keys, such as `aws_iam_user.all` or `module.tenant`. Each
    /// has the keys that are public all the same.
    blocks: BTreeMap<String, BTreeSet<String>>,
    /// The names of a Release's objects.
    names: BTreeSet<String>,
}

impl Aliases {
    pub(crate) fn add_block(&mut self, address: &str, public: &BTreeSet<String>) {
        let address = last_two_words(address);
        self.blocks.entry(address.into()).or_default().extend(public.iter().cloned());
    }

    /// Adds the name of an object.
    pub fn add_name(&mut self, name: &str) {
        self.names.extend((!name.is_empty()).then(|| name.into()));
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        other.blocks.iter().for_each(|(address, public)| self.add_block(address, public));
        self.names.extend(other.names.iter().cloned());
    }

    /// Where the text has secret names.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for (at, opening) in text.match_indices("[\"").take_while(|_| !self.blocks.is_empty()) {
            let start = at + opening.len();
            let Some(public) = self.blocks.get(last_two_words(&text[..at])) else { continue };
            let Some(end) = key_length(&text[start..]).map(|length| start + length) else {
                continue;
            };
            let key = parse_key(&text[start - 1..=end]).to_text();
            if !public.contains(&key) && !key.starts_with(START) {
                ranges.push(start..end);
            }
        }
        for name in &self.names {
            let is_in_name = |c: char| c.is_alphanumeric() || c == '-';
            let found = text.match_indices(name).map(|(at, _)| at..at + name.len());
            ranges.extend(found.filter(|range| {
                !text[..range.start].ends_with(is_in_name)
                    && !text[range.end..].starts_with(is_in_name)
            }));
        }
        ranges
    }
}

fn last_two_words(text: &str) -> &str {
    let before = text.trim_end_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
    let words = &text[before.len()..];
    words.rmatch_indices('.').nth(1).map_or(words, |(at, _)| &words[at + 1..])
}

/// The alias of a name. It is keyed, so it can't be used to guess the name.
pub(super) fn alias(key: &HashKey, name: &str) -> String {
    format!("{START}{:.8})", key.seal(&Digest::of(name)))
}
