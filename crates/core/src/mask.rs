//! Searching text for secret values. It is the second line of defence, after [`crate::secrecy`].

mod aliases;
mod ordinary;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};

pub use self::aliases::Aliases;
pub use self::ordinary::is_setting;
pub(crate) use self::ordinary::{is_credential, is_name, is_ordinary};
use crate::formats::template::URL_ESCAPED;
use crate::{HashKey, Json};

/// A form shorter than this is masked only where it is a whole word.
const WORD_BELOW: usize = 6;
/// A value shorter than this is masked only where it is in quotes.
const QUOTED_BELOW: usize = 3;
/// The shortest string inside a secret structure that is a secret by itself.
const MIN_PART: usize = 4;
/// The shortest line of a secret of several lines that is a secret by itself.
const MIN_LINE: usize = 8;
/// A long secret is found by this much of its start, and masked for as far as the text agrees with
/// it. That keeps the search small, and covers a secret that was cut short.
const START: usize = 96;
/// Values known to be secret. The type can't be printed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds text that someone gave as a secret. If it is a JSON structure, so are its strings.
    pub fn add_text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.0.insert(text.to_owned());
        }
        if let Ok(structure @ (Json::Array(_) | Json::Object(_))) = Json::parse(text) {
            self.add_parts(&structure);
        }
    }

    /// Adds a value that someone gave as a secret.
    pub fn add_value(&mut self, value: &Json) {
        match value {
            Json::String(text) | Json::Number(text) => self.add_text(text),
            other => self.add_parts(other),
        }
    }

    /// Adds the strings and numbers in a value, but for those too short to tell from other text.
    pub fn add_parts(&mut self, value: &Json) {
        for leaf in value.leaves() {
            if let Json::String(text) | Json::Number(text) = leaf
                && text.trim().len() >= MIN_PART
            {
                self.0.insert(text.clone());
            }
        }
    }

    /// Adds all of another set.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Those that are not among `other`.
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The values, for the store or a runner.
    pub fn expose(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}

/// Replaces secrets in text: raw, trimmed, quoted, URL-escaped, in base64, or a line at a time.
#[derive(Clone)]
pub struct Masker {
    forms: Vec<String>,
    /// Finds the start of each form. `None` if they are too many, and then nothing is shown.
    starts: Option<AhoCorasick>,
    aliases: Aliases,
    alias_key: Option<HashKey>,
}

impl Default for Masker {
    fn default() -> Self {
        Self::new(&Secrets::default())
    }
}

impl Masker {
    /// What stands in for a secret.
    pub const MASK: &str = "(sensitive)";

    /// A masker for these secrets, but for ordinary values such as `true`, `5432` or `eu-west-1`.
    pub fn new(secrets: &Secrets) -> Self {
        Self::with_strict(secrets, &Secrets::default())
    }

    /// Creates a masker as `new` does, which also masks every value in `strict`, even an ordinary one such as
    /// `true`.
    pub(crate) fn with_strict(secrets: &Secrets, strict: &Secrets) -> Self {
        let searched =
            secrets.expose().filter(|secret| !is_ordinary(secret)).chain(strict.expose());
        let forms: BTreeSet<String> = searched.flat_map(forms).collect();
        let forms: Vec<String> = forms.into_iter().filter(|form| !form.is_empty()).collect();
        let starts = forms.iter().map(|form| &form[..form.floor_char_boundary(START)]);
        let starts = AhoCorasick::new(starts).ok();
        Self { starts, forms, aliases: Aliases::default(), alias_key: None }
    }

    /// The same masker, which also replaces these names with aliases that are made with `key`.
    pub fn with_aliases(self, aliases: Aliases, key: Option<HashKey>) -> Self {
        Self { aliases, alias_key: key, ..self }
    }

    /// Whether the text holds a secret.
    pub fn finds(&self, text: &str) -> bool {
        !self.ranges(text).is_empty()
    }

    /// The text without its secrets.
    pub fn mask(&self, text: &str) -> String {
        let (mut masked, mut done) = (String::new(), 0);
        let mut names = self.aliases.find(text);
        names.sort_by_key(|name| name.start);
        let search = |text: &str| {
            let parts = self.split(text).into_iter();
            String::from_iter(
                parts.map(|(part, is_secret)| if is_secret { Self::MASK } else { part }),
            )
        };
        let found = if names.is_empty() { Vec::new() } else { self.found(text) };
        for name in names {
            // A secret that has the name in it is masked as a whole.
            let is_in_more = |secret: &Range<usize>| {
                secret.start < name.end
                    && name.start < secret.end
                    && (secret.start < name.start || name.end < secret.end)
            };
            let is_whole = name.start >= done && !found.iter().any(is_in_more);
            if is_whole && let Some(key) = self.alias_key.as_ref() {
                masked += &search(&text[done..name.start]);
                masked += &aliases::alias(key, &text[name.clone()]);
                done = name.end;
            }
        }
        masked + &search(&text[done..])
    }

    /// The text in parts, each with whether it is a secret. Secrets that overlap are one part.
    pub(crate) fn split<'a>(&self, text: &'a str) -> Vec<(&'a str, bool)> {
        let mut merged = Vec::<Range<usize>>::new();
        for range in self.ranges(text) {
            match merged.last_mut() {
                Some(last) if range.start < last.end => last.end = last.end.max(range.end),
                _ => merged.push(range),
            }
        }
        let (mut parts, mut done) = (Vec::new(), 0);
        for range in merged {
            parts.extend([(&text[done..range.start], false), (&text[range.clone()], true)]);
            done = range.end;
        }
        parts.push((&text[done..], false));
        parts
    }

    fn ranges(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = [self.found(text), self.aliases.find(text)].concat();
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// Where the text has one of the forms.
    fn found(&self, text: &str) -> Vec<Range<usize>> {
        let Some(starts) = &self.starts else {
            return std::iter::once(0..text.len()).collect();
        };
        let stands_apart = |range: &Range<usize>| {
            let (before, after) = (&text[..range.start], &text[range.end..]);
            match range.len() {
                WORD_BELOW.. => true,
                QUOTED_BELOW.. => {
                    !before.ends_with(char::is_alphanumeric)
                        && !after.starts_with(char::is_alphanumeric)
                }
                _ => {
                    range.len() == text.len()
                        || (before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']))
                }
            }
        };
        let whole = |found: aho_corasick::Match| {
            let pairs = self.forms[found.pattern()].bytes().zip(text[found.start()..].bytes());
            let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            found.start()..text.floor_char_boundary(found.start() + shared)
        };
        starts.find_overlapping_iter(text).map(whole).filter(stands_apart).collect()
    }
}

fn forms(secret: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for text in BTreeSet::from([secret, secret.trim()]) {
        let quoted = json_escaped(text);
        // Go's encoder, which the engines use, also escapes what is special in HTML.
        let html = quoted.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let url = utf8_percent_encode(text, URL_ESCAPED).to_string();
        forms.extend([
            text.to_owned(),
            // Engines wrap their messages, and a status is one line.
            text.split_whitespace().collect::<Vec<_>>().join(" "),
            quoted.replace("${", "$${").replace("%{", "%%{"),
            json_escaped(&quoted),
            json_escaped(&html),
            url.replace("%20", "+"),
            STANDARD.encode(text),
            quoted,
            html,
            url,
        ]);
        forms.extend(inside_base64(text));
    }
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE);
    forms.extend(lines.filter(|line| !is_ordinary(line)).map(str::to_owned));
    forms
}

fn json_escaped(text: &str) -> String {
    let quoted = Json::String(text.to_owned()).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Returns the base64 fragments that appear when the text is encoded as part of a longer string, for each of
/// the three alignments. The characters at the edges depend on the neighbouring bytes, and are left out.
fn inside_base64(text: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for offset in 0..3 {
        let bytes = [&[0; 2][..offset], text.as_bytes()].concat();
        let decided = (offset * 8).div_ceil(6)..bytes.len() * 8 / 6;
        if decided.len() >= WORD_BELOW {
            forms.push(STANDARD_NO_PAD.encode(&bytes)[decided.clone()].to_owned());
            forms.push(URL_SAFE_NO_PAD.encode(&bytes)[decided].to_owned());
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn masker(values: &[&str]) -> Masker {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add_text(value));
        Masker::new(&secrets)
    }

    #[test]
    fn a_secret_is_masked_however_it_is_escaped() {
        let masker = masker(&["p\"a<s s/${w}\n"]);
        for text in [
            "p\"a<s s/${w}",
            r#"p\"a<s s/${w}\n"#,
            r#"p\"a\u003cs s/${w}"#,
            r#"p\"a<s s/$${w}"#,
            r#"p\\\"a<s s/${w}"#,
            "p%22a%3Cs%20s%2F%24%7Bw%7D",
            "p%22a%3Cs+s%2F%24%7Bw%7D",
            "cCJhPHMgcy8ke3d9",
        ] {
            assert_eq!(masker.mask(&format!("[{text}]")), "[(sensitive)]", "{text}");
        }
    }

    #[test]
    fn overlapping_secrets_leave_no_piece_of_either() {
        assert_eq!(masker(&["abcdefgh", "efghijkl"]).mask("1 abcdefghijkl 2"), "1 (sensitive) 2");
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_whole_word() {
        assert_eq!(masker(&["abc"]).mask("key abc, not abcd"), "key (sensitive), not abcd");
    }

    #[test]
    fn an_ordinary_value_is_not_masked_because_a_secret_has_the_same_text() {
        let text = "https://sqs.eu-west-1.example.com:443 is true";
        assert_eq!(masker(&["eu-west-1", "443", "true"]).mask(text), text);
    }

    #[test]
    fn each_line_of_a_key_and_each_string_of_a_document_is_masked() {
        let masker = masker(&["first-line\nsecond-line", r#"{"token": "inner-value"}"#]);
        assert_eq!(masker.mask("second-line inner-value"), "(sensitive) (sensitive)");
    }

    #[test]
    fn a_long_secret_is_masked_whole_or_cut_short() {
        let secret: String = (0..2000).map(|number| format!("é{number}")).collect();
        let cut = &secret[..secret.floor_char_boundary(500)];
        assert_eq!(
            masker(&[&secret]).mask(&format!("[{secret}] [{cut}è]")),
            "[(sensitive)] [(sensitive)è]"
        );
    }

    #[test]
    fn an_empty_secret_masks_nothing() {
        assert_eq!(masker(&["", " \n"]).mask("a b\n"), "a b\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..Default::default() })]

        #[test]
        fn no_secret_survives_in_text_or_inside_base64(
            secret in "[!-~é]{8,24}", before in "\\PC{0,8}", after in "\\PC{0,8}",
        ) {
            let masker = masker(&[&secret]);
            let text = format!("{before}{secret}{after}");
            prop_assert!(!masker.mask(&text).contains(&secret));
            prop_assert!(masker.finds(&STANDARD.encode(&text)));
            prop_assert!(masker.finds(&URL_SAFE_NO_PAD.encode(&text)));
        }
    }
}
