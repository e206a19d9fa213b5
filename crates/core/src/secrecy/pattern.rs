//! Finding the secret parts of a string that a template has made.
//!
//! Only the template's literal text is known. Each literal is placed as early and as late in the string
//! as it can be, and a secret is taken to reach from the earliest end of the literal before it to the
//! latest start of the one after it. So all that is shown is public, whatever the secret holds.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A shorter literal between two secrets, such as `:`, is too often in a secret to tell where one ends.
const MIN_ANCHOR: usize = 4;

/// One part of a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    /// Text that is written in it.
    Literal(String),
    /// A value that is not secret.
    Public,
    /// A secret.
    Secret,
}

/// The parts of a string, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern(Vec<Part>);

impl Pattern {
    /// The pattern with these parts.
    pub fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut all = Vec::<Part>::new();
        for part in parts {
            match (all.last_mut(), part) {
                (_, Part::Literal(text)) if text.is_empty() => {}
                (Some(Part::Literal(last)), Part::Literal(text)) => last.push_str(&text),
                (_, Part::Secret) => {
                    let is_anchor = |part: &Part| matches!(part, Part::Literal(text) if text.trim().len() >= MIN_ANCHOR);
                    let last = all.iter().rposition(|part| *part == Part::Secret);
                    match last.filter(|last| !all[*last..].iter().any(is_anchor)) {
                        Some(last) => all.truncate(last + 1),
                        None => all.push(Part::Secret),
                    }
                }
                (_, part) => all.push(part),
            }
        }
        Self(all)
    }

    /// The pattern of `text`, of which these ranges are secret.
    pub(super) fn of_text(text: &str, secrets: Vec<Range<usize>>) -> Self {
        Self::new(split(text, secrets).into_iter().map(|(part, is_secret)| match is_secret {
            true => Part::Secret,
            false => Part::Literal(part),
        }))
    }

    pub(super) fn parts(&self) -> &[Part] {
        &self.0
    }

    pub(super) fn count_secrets(&self) -> usize {
        self.0.iter().filter(|part| **part == Part::Secret).count()
    }

    /// Where the secrets may be in `text`. `None` if the template can't have made it.
    pub(super) fn find(&self, text: &str) -> Option<Vec<Range<usize>>> {
        let (mut starts, mut at) = (Vec::new(), 0);
        for (index, part) in self.0.iter().enumerate() {
            starts.push(at);
            if let Part::Literal(literal) = part {
                let offset = text[at..].find(literal).filter(|offset| index > 0 || *offset == 0)?;
                at += offset + literal.len();
            }
        }
        let (mut ranges, mut end) = (Vec::new(), text.len());
        for (index, part) in self.0.iter().enumerate().rev() {
            match part {
                Part::Literal(literal) => {
                    let is_placed =
                        |start: &usize| index + 1 < self.0.len() || start + literal.len() == end;
                    end = text[..end].rfind(literal).filter(is_placed)?;
                }
                Part::Secret => ranges.push(starts[index]..end),
                Part::Public => {}
            }
        }
        Some(ranges)
    }

    /// What to hide of a text that an earlier template has made. A line is shown if this template has
    /// it too, and so is the start of a line at which this template has a secret, such as `password=`.
    pub(super) fn find_by_lines(&self, text: &str) -> Vec<Range<usize>> {
        let written = String::from_iter(self.0.iter().map(|part| match part {
            Part::Literal(literal) => literal,
            _ => "\0",
        }));
        let starts =
            Vec::from_iter(written.lines().filter_map(|line| Some(line.split_once('\0')?.0)));
        let (mut ranges, mut at) = (Vec::<Range<usize>>::new(), 0);
        for line in text.split('\n') {
            let shared = starts.iter().filter(|start| line.starts_with(**start));
            let start = at + shared.map(|start| start.len()).max().unwrap_or_default();
            let end = at + line.len();
            let continued = ranges.last_mut().filter(|last| last.end + 1 == start);
            match continued {
                // The parser drops the carriage returns of an indented heredoc, and the engine keeps them.
                _ if written
                    .split('\n')
                    .any(|known| [line, line.trim_end_matches('\r')].contains(&known)) => {}
                Some(last) => last.end = end,
                None => ranges.push(start..end),
            }
            at = end + 1;
        }
        ranges
    }
}

/// The text in parts, each with whether it is secret. Ranges that touch are one part.
pub(super) fn split(text: &str, mut secrets: Vec<Range<usize>>) -> Vec<(String, bool)> {
    secrets.sort_by_key(|range| range.start);
    let (mut parts, mut done) = (Vec::<(String, bool)>::new(), 0);
    for Range { start, end } in secrets {
        match parts.last_mut() {
            Some((last, _)) if start <= done => last.push_str(&text[done..end.max(done)]),
            _ => parts.extend([(text[done..start].into(), false), (text[start..end].into(), true)]),
        }
        done = done.max(end);
    }
    parts.push((text[done..].into(), false));
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(text: &str, ranges: Vec<Range<usize>>) -> String {
        let parts = split(text, ranges).into_iter();
        parts.map(|(part, is_secret)| if is_secret { "*".into() } else { part }).collect()
    }

    fn literal(text: &str) -> Part {
        Part::Literal(text.into())
    }

    #[test]
    fn a_text_of_another_template_keeps_only_the_lines_and_keys_of_this_one() {
        let pattern = Pattern::new([literal("a=1\nkey="), Part::Secret, literal("\nb=2\n")]);
        let earlier = "a=1\nkey=old\nb=2\nunknown\nlines\n";
        assert_eq!(pattern.find(earlier), None);
        assert_eq!(shown(earlier, pattern.find_by_lines(earlier)), "a=1\nkey=*\nb=2\n*\n");
        let windows = "a=1\r\nkey=new\r\nb=2\r\n";
        assert_eq!(shown(windows, pattern.find_by_lines(windows)), "a=1\r\nkey=*\nb=2\r\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, ..Default::default() })]

        #[test]
        fn what_is_shown_does_not_depend_on_the_secrets(one in "[a:@/é]{0,6}", two in "[a:@/é]{0,6}") {
            let pattern = Pattern::new([
                literal("pg://"), Part::Public, literal(":"), Part::Secret, literal(":"), Part::Secret,
                literal("@"), Part::Public, literal("/db"),
            ]);
            let text = format!("pg://user:{one}:{two}@host/db");
            prop_assert_eq!(shown(&text, pattern.find(&text).unwrap()), "pg://user:*@host/db");
        }
    }
}
