//! Text of which only some lines differ in every render, such as a file with a time stamp in it.

use std::collections::{BTreeMap, BTreeSet};

use furrow_core::Masker;
use furrow_core::diff::Shown;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

/// One render of such a text. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UnstableText {
    lines: Vec<String>,
    /// The place of each line that differs, with its key if that does not, such as `rendered=`.
    unstable: BTreeMap<usize, String>,
}

/// JSON on one line gets a line for each value.
pub(crate) fn lines(text: &str) -> Vec<String> {
    let json = serde_json::from_str::<Value>(text).ok();
    let json = json.filter(|json| json.is_object() && !text.trim().contains('\n'));
    json.map_or(text.into(), |json| format!("{json:#}")).split('\n').map(Into::into).collect()
}

/// The start of a line, up to its first `=` or `:` and any spaces after that.
fn key(line: &str) -> &str {
    let value = line.split_once(['=', ':']).map_or(line, |(_, value)| value.trim_start());
    &line[..line.len() - value.len()]
}

fn changes(before: &[String], after: &[String]) -> Vec<DiffOp> {
    let mut operations = similar::capture_diff_slices(Algorithm::Myers, before, after);
    operations.retain(|operation| operation.tag() != DiffTag::Equal);
    operations
}

impl UnstableText {
    /// `None` if the two renders have no line in common, or one has lines where the other has none.
    pub fn new(first: &str, second: &str) -> Option<Self> {
        let (lines, others, mut unstable) = (lines(first), lines(second), BTreeMap::new());
        for change in changes(&lines, &others) {
            if change.tag() != DiffTag::Replace {
                return None;
            }
            let keys = BTreeSet::from_iter(others[change.new_range()].iter().map(|line| key(line)));
            for place in change.old_range() {
                let own = key(&lines[place]);
                unstable.insert(place, if keys.contains(own) { own.into() } else { String::new() });
            }
        }
        let is_stable =
            |(place, line): (usize, &String)| !line.is_empty() && !unstable.contains_key(&place);
        lines.iter().enumerate().any(is_stable).then_some(Self { lines, unstable })
    }

    /// The text with a remark in the place of each run of lines that differ.
    pub fn shown(&self) -> String {
        let line = |(place, line): (usize, &String)| match self.unstable.get(&place) {
            Some(key) => format!("{key}{}", Shown::UNSTABLE),
            None => line.clone(),
        };
        let mut lines = Vec::from_iter(self.lines.iter().enumerate().map(line));
        lines.dedup_by(|line, last| line == last && line == Shown::UNSTABLE);
        lines.join("\n")
    }

    /// Like `shown`, but for another render of the text. Returns `None` if that has a different number of lines.
    pub fn shown_of(&self, other: &str) -> Option<String> {
        let other = Self { lines: lines(other), unstable: self.unstable.clone() };
        (other.lines.len() == self.lines.len()).then(|| other.shown())
    }

    pub fn is_unstable(&self, place: usize) -> bool {
        self.unstable.contains_key(&place)
    }

    /// Whether another render differs only in the lines that always do.
    pub fn matches(&self, other: &str) -> bool {
        changes(&self.lines, &lines(other)).iter().all(|change| {
            change.tag() == DiffTag::Replace
                && change.old_range().all(|place| self.unstable.contains_key(&place))
        })
    }

    /// An earlier text, without the lines that this one's unstable lines replace. Those may be
    /// secrets that nothing else knows of.
    pub fn hide_replaced(&self, earlier: &str) -> String {
        let mut old = lines(earlier);
        for change in changes(&old, &self.lines) {
            let drawn =
                BTreeSet::from_iter(self.unstable.range(change.new_range()).map(|(_, key)| &**key));
            let stable = change.new_range().filter(|place| !self.unstable.contains_key(place));
            let stable = BTreeSet::from_iter(stable.map(|place| key(&self.lines[place])));
            for line in &mut old[change.old_range()] {
                let own = key(line);
                if !own.is_empty() && drawn.contains(own) {
                    *line = format!("{own}{}", Masker::MASK);
                } else if drawn.contains("") && (own.is_empty() || !stable.contains(own)) {
                    *line = Masker::MASK.into();
                }
            }
        }
        old.dedup_by(|line, last| line == last && line == Masker::MASK);
        old.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_that_differ_are_left_out_with_those_that_they_replace() {
        let file = |at: &str, database: &str, key: &str| {
            format!("at={at}\ndatabase={database}\n-\n{key}\n{key}=\n")
        };
        let text = UnstableText::new(&file("1", "b", "AA"), &file("2", "b", "BB")).unwrap();
        assert_eq!(
            text.shown(),
            "at=(differs in every render)\ndatabase=b\n-\n(differs in every render)\n"
        );
        assert_eq!(
            text.hide_replaced(&file("0", "a", "CC")),
            "at=(sensitive)\ndatabase=a\n-\n(sensitive)\n"
        );
        assert!(text.matches(&file("3", "b", "DD")) && !text.matches(&file("3", "c", "DD")));
        assert!(UnstableText::new("one\n", "other\n").is_none());
    }

    #[test]
    fn json_on_one_line_is_told_apart_by_its_values() {
        let text = UnstableText::new(r#"{"at":1,"db":"b"}"#, r#"{"at":2,"db":"b"}"#).unwrap();
        assert_eq!(text.shown(), "{\n  \"at\": (differs in every render)\n  \"db\": \"b\"\n}");
    }
}
