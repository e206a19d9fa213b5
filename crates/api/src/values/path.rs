//! The way to a field of an object, or to one of a chart's values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Deeper paths are refused, since following one recurses.
const MAX_STEPS: usize = 64;

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// `.name`, or `["any text"]`.
    Key(String),
    /// `[0]`.
    Index(usize),
    /// `[web]`: the item with this `name`.
    Named(String),
    /// `[*]`: every item.
    Any,
}

/// Steps, such as `spec.containers[web].args[0]`. In a key, `\.` is a dot.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// Reads a path.
    pub fn parse(text: &str) -> Option<Self> {
        Self::steps(text).filter(|steps| steps.len() <= MAX_STEPS).map(Self)
    }

    /// What to say of a path that is refused only for its length.
    pub fn excess(text: &str) -> Option<String> {
        let count = Self::steps(text)?.len();
        (count > MAX_STEPS).then(|| format!("has {count} steps, and the limit is {MAX_STEPS}"))
    }

    fn steps(text: &str) -> Option<Vec<Step>> {
        let dotted = if text.starts_with('[') { text.into() } else { format!(".{text}") };
        let (mut rest, mut steps) = (dotted.as_str(), Vec::new());
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('[') {
                Some(inside) => bracketed(inside)?,
                None => key(rest.strip_prefix('.')?)?,
            };
            steps.push(step);
            rest = after;
        }
        Some(steps)
    }

    /// This path, one step further.
    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// Whether it is `other`, or leads through it.
    pub fn is_under(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Whether its first steps are these keys.
    pub fn starts_with(&self, keys: &[&str]) -> bool {
        let is = |(index, key): (usize, &&str)| matches!(self.0.get(index), Some(Step::Key(own)) if own == key);
        keys.iter().enumerate().all(is)
    }
}

fn key(text: &str) -> Option<(Step, &str)> {
    let (mut name, mut chars) = (String::new(), text.char_indices());
    let end = loop {
        match chars.next() {
            Some((_, '\\')) => name.push(chars.next()?.1),
            Some((at, '.' | '[')) => break at,
            Some((_, other)) => name.push(other),
            None => break text.len(),
        }
    };
    (!name.is_empty()).then(|| (Step::Key(name), &text[end..]))
}

fn bracketed(text: &str) -> Option<(Step, &str)> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter();
        let name = strings.next()?.ok()?;
        return Some((Step::Key(name), text[strings.byte_offset()..].strip_prefix(']')?));
    }
    let (inside, rest) = text.split_once(']').filter(|(inside, _)| !inside.is_empty())?;
    let named = || if inside == "*" { Step::Any } else { Step::Named(inside.into()) };
    Some((inside.parse().map_or_else(|_| named(), Step::Index), rest))
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        };
        self.0.iter().enumerate().try_for_each(|(place, step)| match step {
            Step::Key(name) if is_plain(name) => {
                write!(f, "{}{name}", if place == 0 { "" } else { "." })
            }
            Step::Key(name) => write!(f, "[{}]", serde_json::json!(name)),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Named(name) => write!(f, "[{name}]"),
            Step::Any => f.write_str("[*]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_as_a_diff_or_helm_writes_it() {
        let read = |text| FieldPath::parse(text).map(|path| path.to_string());
        for text in ["a.b[0][web].c[*]", r#"["a.b"].c["]\"é"]"#] {
            assert_eq!(read(text).as_deref(), Some(text));
        }
        assert_eq!(read(r"a.b\.c/d").as_deref(), Some(r#"a["b.c/d"]"#));
        for text in ["", "a..b", "a.", "a[", "a[]", "a[0]b", r#"a["b]"#, "a\\"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
