//! Lengths of time, written as Kubernetes writes them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A length of time of at least a second, such as `90s`, `30m` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(Duration);

/// Text that is not a [`Span`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a time of a second or more, such as 30s, 10m or 1h30m")]
pub struct InvalidSpan(String);

impl Span {
    /// A span of whole seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// The span as a standard duration.
    pub const fn duration(self) -> Duration {
        self.0
    }
}

impl FromStr for Span {
    type Err = InvalidSpan;

    fn from_str(text: &str) -> Result<Self, InvalidSpan> {
        let part = |part: &str| {
            let (number, unit) = [("h", 3600), ("m", 60), ("s", 1)]
                .into_iter()
                .find_map(|(suffix, unit)| Some((part.strip_suffix(suffix)?, unit)))?;
            let plain = number.len() <= 5 && number.bytes().all(|byte| byte.is_ascii_digit());
            Some(number.parse::<u64>().ok().filter(|_| plain)? * unit)
        };
        let parts: Option<Vec<u64>> = text.split_inclusive(['h', 'm', 's']).map(part).collect();
        parts
            .filter(|parts| parts.len() <= 3)
            .map(|parts| parts.iter().sum())
            // With more hours, it would be written in a form that can't be read.
            .filter(|seconds| (1..100_000 * 3600).contains(seconds))
            .map(Self::seconds)
            .ok_or_else(|| InvalidSpan(text.to_owned()))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.as_secs();
        [(total / 3600, 'h'), (total / 60 % 60, 'm'), (total % 60, 's')]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl TryFrom<String> for Span {
    type Error = InvalidSpan;

    fn try_from(text: String) -> Result<Self, InvalidSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 18,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) < duration('100000h')",
                "message": "must be a time of a second or more, such as 30s, 10m or 1h30m",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_and_print_in_kubernetes_form() {
        for (text, printed) in [("90s", "1m30s"), ("1h0m0s", "1h"), ("30m", "30m")] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "0s", "10", "1d", "-1s", "+1s", "500ms", "m", "1 m", "999999h", "99999h60m", "é"]
        {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
