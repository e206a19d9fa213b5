//! Comparing long text by lines, and marking the part of a long line that changes.

use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, DiffTag};

use super::print::safe;
use crate::formats::text::shortened;

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 2;
/// In a line of this many bytes, a change is hard to spot, and so is marked.
pub(super) const LONG: usize = 60;
/// In a longer line than this, most of each unchanged stretch is left out.
const VERY_LONG: usize = 300;
/// The bytes that stay at each end of such a stretch.
const MARGIN: usize = 48;
/// After this the comparison settles for a longer diff, which is still a right one.
const PATIENCE: Duration = Duration::from_secs(2);

/// One line of a long value. It is masked, and safe to print.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// What happens to it.
    pub kind: LineKind,
    /// Its text.
    pub text: String,
    /// The bytes of the text that change, if it is long and only partly changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Range<usize>>,
}

/// What happens to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LineKind {
    /// It stays.
    Same,
    /// It goes.
    Removed,
    /// It comes.
    Added,
    /// It stands for unchanged lines that are left out.
    Gap,
}

impl Line {
    pub(super) fn new(kind: LineKind, concealed: &str) -> Self {
        Self { kind, text: safe(concealed), marks: Vec::new() }
    }

    /// The text in pieces, each with whether it is marked.
    pub fn pieces(&self) -> Vec<(&str, bool)> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for mark in &self.marks {
            if let Some((plain, marked)) =
                self.text.get(done..mark.start).zip(self.text.get(mark.clone()))
            {
                pieces.extend([(plain, false), (marked, true)]);
                done = mark.end;
            }
        }
        pieces.push((&self.text[done..], false));
        pieces
    }

    /// Joins the pieces into a line. If the line is very long, the middle of each long unmarked piece is left
    /// out.
    fn of_pieces(kind: LineKind, pieces: &[(String, bool)]) -> Self {
        let is_very_long = pieces.iter().map(|(text, _)| text.len()).sum::<usize>() > VERY_LONG;
        let mut line = Self::new(kind, "");
        for (text, is_marked) in pieces {
            let start = line.text.len();
            if *is_marked {
                line.text += text;
                line.marks.extend((!text.is_empty()).then_some(start..line.text.len()));
            } else if is_very_long && text.len() > 3 * MARGIN {
                line.text += &text[..text.floor_char_boundary(MARGIN)];
                line.text += " … ";
                line.text += &text[text.floor_char_boundary(text.len() - MARGIN)..];
            } else {
                line.text += text;
            }
        }
        line
    }
}

pub(super) fn has_several(text: &str) -> bool {
    text.trim_end().contains('\n')
}

/// The shortest way from one sequence to the other.
pub(super) fn operations<T: Hash + Ord>(before: &[T], after: &[T]) -> Vec<DiffOp> {
    let deadline = Instant::now().checked_add(PATIENCE);
    similar::capture_diff_slices_deadline(Algorithm::Myers, before, after, deadline)
}

/// The changed lines of two concealed texts, of which one may be missing.
pub(super) fn of_texts(before: Option<&str>, after: Option<&str>) -> Vec<Line> {
    // Where only one ends with a newline, that shows as an empty line.
    let both_end_alike = before.into_iter().chain(after).all(|text| text.ends_with('\n'));
    let [before, after] = [before, after].map(|text| {
        let mut lines = Vec::from_iter(text.into_iter().flat_map(|text| text.split('\n')));
        if both_end_alike {
            lines.pop();
        }
        lines
    });
    compare(&before, &after)
}

/// The lines that change, with a few around them.
pub(super) fn compare<T: AsRef<str> + Hash + Ord>(before: &[T], after: &[T]) -> Vec<Line> {
    let gap = |count: usize| match count {
        0 => None,
        1 => Some(Line::new(LineKind::Gap, "1 unchanged line")),
        _ => Some(Line::new(LineKind::Gap, &format!("{count} unchanged lines"))),
    };
    let (mut lines, mut done) = (Vec::new(), 0);
    for operation in similar::group_diff_ops(operations(before, after), CONTEXT).concat() {
        let (tag, old, new) = operation.as_tag_tuple();
        lines.extend(gap(old.start.saturating_sub(done)));
        done = done.max(old.end);
        let of_kind = |kind, texts: &[T]| {
            Vec::from_iter(texts.iter().map(|text| Line::new(kind, text.as_ref())))
        };
        if tag == DiffTag::Equal {
            for line in of_kind(LineKind::Same, &before[old]) {
                lines.push(Line { text: shortened(line.text, VERY_LONG), ..line });
            }
            continue;
        }
        let mut removed = of_kind(LineKind::Removed, &before[old]);
        let mut added = of_kind(LineKind::Added, &after[new]);
        removed.iter_mut().zip(&mut added).for_each(|(old, new)| mark(old, new));
        lines.extend(removed.into_iter().chain(added));
    }
    lines.extend(gap(before.len() - done));
    lines
}

/// Runs of letters and digits, and each other character. A hash or base64 comes in short pieces.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let run = rest.chars().take(16).take_while(|c| c.is_alphanumeric()).map(char::len_utf8);
        let (word, after) = rest.split_at(run.sum::<usize>().max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// Marks what differs in two long lines, unless that is most of them.
fn mark(old: &mut Line, new: &mut Line) {
    if old.text.len().max(new.text.len()) < LONG || old.text == new.text {
        return;
    }
    let (before, after) = (words(&old.text), words(&new.text));
    let (mut olds, mut news, mut shared) = (Vec::new(), Vec::new(), 0);
    for operation in operations(&before, &after) {
        let (tag, old, new) = operation.as_tag_tuple();
        let (old, new) = (before[old].concat(), after[new].concat());
        if tag == DiffTag::Equal {
            shared += old.len();
        }
        olds.push((old, tag != DiffTag::Equal));
        news.push((new, tag != DiffTag::Equal));
    }
    if 2 * shared >= old.text.len().min(new.text.len()) {
        (*old, *new) = (Line::of_pieces(old.kind, &olds), Line::of_pieces(new.kind, &news));
    }
}
