//! Keeping secret values out of text.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::Json;

/// A form shorter than this is masked only where it is a whole word: a port of 80 must not eat
/// into every number.
const WORD_BELOW: usize = 6;
/// The shortest string inside a secret structure that is a secret by itself.
const MIN_PART: usize = 4;
/// The shortest line of a secret of several lines that is a secret by itself.
const MIN_LINE: usize = 8;
/// A long secret is found by this much of its start, and masked for as far as the text agrees with
/// it. That keeps the search small, and covers a secret that was cut short.
const START: usize = 96;
pub(crate) const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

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
pub struct Masker {
    forms: Vec<String>,
    /// Finds the start of each form. `None` if they are too many, and then nothing is shown.
    starts: Option<AhoCorasick>,
}

impl Masker {
    /// What stands in for a secret.
    pub const MASK: &str = "(sensitive)";

    /// A masker for these secrets.
    pub fn new(secrets: &Secrets) -> Self {
        let forms: BTreeSet<String> = secrets.expose().flat_map(forms).collect();
        let forms: Vec<String> = forms.into_iter().filter(|form| !form.is_empty()).collect();
        let starts = forms.iter().map(|form| &form[..form.floor_char_boundary(START)]);
        Self { starts: AhoCorasick::new(starts).ok(), forms }
    }

    /// Whether the text holds a secret.
    pub fn finds(&self, text: &str) -> bool {
        !self.ranges(text).is_empty()
    }

    /// The text without its secrets.
    pub fn mask(&self, text: &str) -> String {
        let parts = self.split(text).into_iter();
        parts.map(|(part, is_secret)| if is_secret { Self::MASK } else { part }).collect()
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
        let Some(starts) = &self.starts else {
            return std::iter::once(0..text.len()).collect();
        };
        let is_word = |range: &Range<usize>| {
            !text[..range.start].ends_with(char::is_alphanumeric)
                && !text[range.end..].starts_with(char::is_alphanumeric)
        };
        let whole = |found: aho_corasick::Match| {
            let pairs = self.forms[found.pattern()].bytes().zip(text[found.start()..].bytes());
            let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            found.start()..text.floor_char_boundary(found.start() + shared)
        };
        let mut ranges: Vec<_> = (starts.find_overlapping_iter(text).map(whole))
            .filter(|range| range.len() >= WORD_BELOW || is_word(range))
            .collect();
        ranges.sort_by_key(|range| range.start);
        ranges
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
    forms.extend(lines.map(str::to_owned));
    forms
}

fn json_escaped(text: &str) -> String {
    let quoted = Json::String(text.to_owned()).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The characters that the text alone decides when it lies anywhere in a longer base64 string.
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
        assert_eq!(masker(&["80"]).mask("port 80, not 8080"), "port (sensitive), not 8080");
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
