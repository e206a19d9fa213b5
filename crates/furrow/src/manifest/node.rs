//! YAML documents that remember where each part of them is.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

/// A line and a column, both from 1.
#[derive(Clone, Copy)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl From<Location> for Place {
    fn from(location: Location) -> Self {
        Self { line: location.line() as usize, column: location.column() as usize }
    }
}

pub enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

/// The documents in a file, read as kubectl reads them; or what is wrong, and where.
pub fn parse(text: &str) -> Result<Vec<Spanned<Node>>, (String, Option<Place>)> {
    let options = serde_saphyr::options! { with_snippet: false, legacy_octal_numbers: true };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let words = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let words = words.rsplit_once(" at line ").map_or(words.as_str(), |(words, _)| words);
        (format!("this is not valid YAML: {words}"), error.location().map(Place::from))
    })
}

/// The place of a field such as `spec.vars[1].name`, or of the nearest one around it that is there.
pub fn locate(document: &Spanned<Node>, field: &str) -> Place {
    let (mut node, mut place) = (document, document.referenced);
    for step in field.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let found = match &node.value {
            Node::Map(fields) => fields
                .iter()
                .find(|(key, _)| key.value == step)
                .map(|(key, value)| (value, key.referenced)),
            Node::List(items) => step
                .parse()
                .ok()
                .and_then(|index: usize| items.get(index))
                .map(|item| (item, item.referenced)),
            Node::Scalar(_) => None,
        };
        let Some(found) = found else { break };
        (node, place) = found;
    }
    place.into()
}

impl Node {
    pub fn field(&self, name: &str) -> Option<&Spanned<Node>> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(key, _)| key.value == name).map(|(_, value)| value)
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(|item| item.value.to_json()).collect(),
            Self::Map(fields) => fields
                .iter()
                .map(|(key, value)| (key.value.clone(), value.value.to_json()))
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, value: $scalar) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that Kubernetes can hold; quote a very large number")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Map)
    }
}
