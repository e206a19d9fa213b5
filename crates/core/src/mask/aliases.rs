//! Names that come from a secret. Each is shown as an alias, so that two of them can be told apart, and
//! one can be followed from plan to plan.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::formats::address::{key_length, parse_key};
use crate::{Digest, HashKey};

const START: &str = "(sensitive ";

/// Which names are secret. The type can't be printed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aliases {
    /// The blocks whose `for_each` has secret keys, such as `module.people.aws_iam_user.all`. Each
    /// has the keys that are public all the same.
    blocks: BTreeMap<String, BTreeSet<String>>,
    /// The names of a Release's objects.
    names: BTreeSet<String>,
}

impl Aliases {
    pub(crate) fn add_block(&mut self, address: &str, public: &BTreeSet<String>) {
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
        let mut ranges = if self.blocks.is_empty() { Vec::new() } else { self.find_keys(text) };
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

impl Aliases {
    /// Where the addresses in the text have secret keys.
    fn find_keys(&self, text: &str) -> Vec<Range<usize>> {
        let (mut ranges, mut block, mut done) = (Vec::new(), String::new(), 0);
        while let Some(opening) = text[done..].find('[').map(|offset| done + offset) {
            let before = text[done..opening]
                .trim_end_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
            let words = &text[done + before.len()..opening];
            // After a module's key, the same address goes on.
            if !before.is_empty() || !words.starts_with('.') {
                block.clear();
            }
            block.push_str(words);
            let inside = &text[opening + 1..];
            let Some(length) = inside.strip_prefix('"').and_then(key_length) else {
                let index =
                    inside.len() - inside.trim_start_matches(|c: char| c.is_ascii_digit()).len();
                done = opening + 1 + if inside[index..].starts_with(']') { index + 1 } else { 0 };
                continue;
            };
            let (start, end) = (opening + 2, opening + 2 + length);
            let key = parse_key(&text[start - 1..=end]).to_text();
            if self.blocks.get(&block).is_some_and(|public| !public.contains(&key))
                && !key.starts_with(START)
            {
                ranges.push(start..end);
            }
            done = end + 2;
        }
        ranges
    }
}

/// The alias of a name. It is keyed, so it can't be used to guess the name.
pub(super) fn alias(key: &HashKey, name: &str) -> String {
    format!("{START}{:.8})", key.seal(&Digest::of(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_keys_of_that_very_block_are_found() {
        let mut aliases = Aliases::default();
        aliases.add_block("module.a.t.this", &["named".into()].into());
        let text = r#"module.a[0].t.this["x"] module.a["m"].t.this["y\""] module.a.t.this["named"] module.b.t.this["z"] t.this["w"]"#;
        assert_eq!(
            Vec::from_iter(aliases.find(text).into_iter().map(|key| &text[key])),
            ["x", "y\\\""]
        );
    }
}
