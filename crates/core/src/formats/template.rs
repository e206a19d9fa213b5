//! Text with outputs in it: `${name}`, `${name.field.0}` and `${name | urlencode}`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Json;

/// The characters that are escaped in a URL.
pub(crate) const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Text, read once.
#[derive(Debug, PartialEq)]
pub struct Template<'a>(Vec<Part<'a>>);

#[derive(Debug, PartialEq)]
enum Part<'a> {
    Text(&'a str),
    Value { path: &'a str, filters: Vec<Filter> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Filter {
    UrlEncode,
    Base64,
    Json,
}

impl<'a> Template<'a> {
    /// Parses a template. The error is a phrase to put after the template's name, such as `has a ${ with no }`.
    pub fn parse(mut text: &'a str) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.extend([Part::Text(before), Part::Text("${")]);
                text = after;
                continue;
            }
            let (inside, rest) =
                after.split_once('}').ok_or("has a ${ with no }. Write $${ for the text itself")?;
            let mut words = inside.split('|').map(str::trim);
            let path = words
                .next()
                .filter(|path| !path.is_empty())
                .ok_or("has a ${} with no output in it")?;
            let filter = |name| match name {
                "urlencode" => Ok(Filter::UrlEncode),
                "base64" => Ok(Filter::Base64),
                "json" => Ok(Filter::Json),
                _ => Err(format!(
                    "has the filter {name:?}, and there are only urlencode, base64 and json"
                )),
            };
            parts.extend([
                Part::Text(before),
                Part::Value { path, filters: words.map(filter).collect::<Result<_, _>>()? },
            ]);
            text = rest;
        }
        parts.push(Part::Text(text));
        Ok(Self(parts))
    }

    /// The text, with the outputs that `find` gives by their names.
    pub fn fill<'v>(
        &self,
        find: impl Fn(&str) -> Result<&'v Json, String>,
    ) -> Result<String, String> {
        let fill = |part: &Part| match part {
            Part::Text(text) => Ok((*text).to_owned()),
            Part::Value { path, filters } => {
                let mut steps = path.split('.');
                let step = |value: &'v Json, step: &str| match (value, step.parse()) {
                    (Json::Array(_), Ok(index)) => value.item(index),
                    _ => value.field(step),
                };
                let whole = find(steps.next().unwrap_or_default())?;
                match steps.fold(whole, step) {
                    Json::Null => Err(format!("needs {path}, which has no value")),
                    value => Ok(filters
                        .iter()
                        .fold(value.clone(), |value, filter| filter.apply(&value))
                        .to_text()),
                }
            }
        };
        self.0.iter().map(fill).collect()
    }
}

/// The value with each of its strings filled as a template. The error is as a [`Template`]'s.
pub fn substitute<'v>(
    value: &Json,
    find: &impl Fn(&str) -> Result<&'v Json, String>,
) -> Result<Json, String> {
    let field = |(key, value): (&String, &Json)| Ok((key.clone(), substitute(value, find)?));
    Ok(match value {
        Json::String(text) => Json::String(Template::parse(text)?.fill(find)?),
        Json::Array(items) => {
            Json::Array(items.iter().map(|item| substitute(item, find)).collect::<Result<_, _>>()?)
        }
        Json::Object(fields) => {
            Json::Object(fields.iter().map(field).collect::<Result<_, String>>()?)
        }
        other => other.clone(),
    })
}

impl Filter {
    fn apply(self, value: &Json) -> Json {
        Json::String(match self {
            Self::UrlEncode => utf8_percent_encode(&value.to_text(), URL_ESCAPED).to_string(),
            Self::Base64 => STANDARD.encode(value.to_text()),
            Self::Json => value.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> Result<String, String> {
        let outputs = Json::parse(r#"{"a": "p@ss/${a}", "db": {"ports": [5432]}}"#).unwrap();
        Template::parse(text)?.fill(|name| Ok(outputs.field(name)))
    }

    #[test]
    fn values_are_put_in_once_and_filtered_in_order() {
        assert_eq!(filled("${a}:${ db.ports.0 } $${a} $ {}").unwrap(), "p@ss/${a}:5432 ${a} $ {}");
        assert_eq!(filled("${a | urlencode}").unwrap(), "p%40ss%2F%24%7Ba%7D");
        assert_eq!(
            filled("${db.ports|base64|json} ${db}").unwrap(),
            r#""WzU0MzJd" {"ports":[5432]}"#
        );
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, why) in [
            ("${a", "no }"),
            ("${}", "no output"),
            ("${a|upper}", "upper"),
            ("${db.host}", "db.host"),
        ] {
            assert!(filled(text).unwrap_err().contains(why), "{text}");
        }
    }
}
