//! Which parts of a value come from a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::pattern::Pattern;
use crate::Json;

/// A list with more kinds of element than this has them joined into one.
const MAX_ITEMS: usize = 256;
/// A stored taint is cut off at this depth, so that its JSON can be read again.
const MAX_STORED_DEPTH: usize = 24;
/// A longer constant is not stored. Constants only serve to tell the elements of a list apart.
const MAX_STORED_CONSTANT: usize = 128;

/// The secret inputs that a value comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Their names, such as `variable "token"`.
    pub inputs: BTreeSet<String>,
    /// Whether a function has changed the secret, so that a search for the input would miss it.
    pub is_derived: bool,
    /// Whether the engine marks it as sensitive too.
    pub is_marked: bool,
    /// Whether the apply generates it, so that no search knows it until the apply has ended.
    pub is_pending: bool,
}

impl Origin {
    /// The origin of an unchanged copy of this input.
    pub fn new(input: impl Into<String>) -> Self {
        Self { inputs: [input.into()].into(), ..Self::default() }
    }

    /// The origin of something that is computed from it.
    pub fn derived(self) -> Self {
        Self { is_derived: true, ..self }
    }

    /// The origin of something that the engine marks as sensitive.
    pub(super) fn marked(self) -> Self {
        Self { is_marked: true, ..self }
    }

    /// The origin of something that is made from all of these. `None` if there are none.
    pub fn of_all(origins: impl IntoIterator<Item = Self>) -> Option<Self> {
        origins.into_iter().reduce(|mut all, one| {
            all.inputs.extend(one.inputs);
            all.is_derived |= one.is_derived;
            all.is_marked &= one.is_marked;
            all.is_pending |= one.is_pending;
            all
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 3;
        let names = Vec::from_iter(self.inputs.iter().take(NAMED).map(String::as_str));
        match self.inputs.len() {
            0 => f.write_str("a secret"),
            1..=NAMED => f.write_str(&names.join(" and ")),
            count => write!(f, "{} and {} more", names.join(", "), count - NAMED),
        }
    }
}

/// What is known of a value without the value itself: its shape, and which parts of it are secret.
/// Where the code could give one of several values, the taint covers them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Taint {
    /// `null`, or an argument that is not set.
    #[default]
    Absent,
    /// Any value with no secret in it.
    Public,
    /// This string, number or boolean, which is not secret.
    Constant(String),
    /// A secret that `nonsensitive()` has made public.
    Released,
    /// A value that is secret as a whole, its shape included.
    Secret(Origin),
    /// A string of which some parts are secret.
    Text(Pattern, Origin),
    /// JSON or YAML for a value of this taint.
    Encoded(Box<Taint>),
    /// A map or an object.
    Object(Object),
    /// A list or a set.
    List(List),
}

/// The taint of a map or an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The values whose keys are known, and public.
    pub fields: BTreeMap<String, Taint>,
    /// The value at any other key.
    pub rest: Box<Taint>,
    /// Where those other keys come from, if they are secret.
    pub keys: Option<Origin>,
}

/// The taint of a list or a set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// The elements.
    pub items: Vec<Taint>,
    /// Whether they are exactly these, in this order. Otherwise each element is like one of them.
    pub is_ordered: bool,
    /// Whether it may be a set, in which the key of an element is the element itself.
    pub may_be_set: bool,
}

impl Object {
    /// The value at this key.
    pub fn field(&self, key: &str) -> &Taint {
        self.fields.get(key).unwrap_or(&self.rest)
    }

    pub(super) fn join(&self, other: &Self) -> Self {
        let names = BTreeSet::from_iter(self.fields.keys().chain(other.fields.keys()));
        let field = |name: &String| (name.clone(), self.field(name).join(other.field(name)));
        Self {
            fields: names.into_iter().map(field).collect(),
            rest: self.rest.join(&other.rest).into(),
            keys: Origin::of_all(self.keys.iter().chain(&other.keys).cloned()),
        }
    }
}

impl From<&Json> for Taint {
    /// The taint of a public value that is known.
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Absent,
            Json::Array(items) => Self::tuple(items.iter().map(Self::from)),
            Json::Object(fields) => {
                Self::object(fields.iter().map(|(key, field)| (key.clone(), field.into())))
            }
            scalar => Self::Constant(scalar.to_text()),
        }
    }
}

impl Taint {
    /// An object with only these fields.
    pub fn object(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::Object(Object { fields: fields.into_iter().collect(), ..Object::default() })
    }

    /// A list of exactly these elements.
    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(List { items: items.into_iter().collect(), is_ordered: true, may_be_set: false })
    }

    /// A list or a set of which each element is like one of these.
    pub fn list_of(kinds: impl IntoIterator<Item = Self>) -> Self {
        let mut items = Vec::new();
        for kind in kinds {
            if items.len() == MAX_ITEMS {
                items = vec![Self::any_of(&items)];
            }
            if !items.contains(&kind) {
                items.push(kind);
            }
        }
        Self::List(List { items, is_ordered: false, may_be_set: true })
    }

    /// Like `list_of`, for a value that is known to be a list and not a set.
    pub(super) fn sequence_of(kinds: impl IntoIterator<Item = Self>) -> Self {
        match Self::list_of(kinds) {
            Self::List(list) => Self::List(List { may_be_set: false, ..list }),
            other => other,
        }
    }

    /// A value that is one of these.
    pub fn any_of<'a>(taints: impl IntoIterator<Item = &'a Self>) -> Self {
        taints.into_iter().fold(Self::Absent, |all, one| all.join(one))
    }

    /// A value that is computed from these, in a way that is not followed.
    pub fn computed_from<'a>(operands: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        match Self::containing(operands) {
            Self::Secret(origin) => Self::Secret(origin.derived()),
            other => other,
        }
    }

    /// A value that has these in it unchanged, at places that are not known.
    pub fn containing<'a>(parts: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        match Origin::of_all(parts.clone().into_iter().filter_map(Self::origin)) {
            Some(origin) => Self::Secret(origin),
            None if parts.into_iter().any(Self::has_released) => Self::Released,
            None => Self::Public,
        }
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Encoded(inner) => vec![inner],
            Self::Object(object) => object.fields.values().chain([&*object.rest]).collect(),
            Self::List(list) => list.items.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Where its secrets come from. `None` if it has none.
    pub fn origin(&self) -> Option<Origin> {
        let own = match self {
            Self::Secret(origin) | Self::Text(_, origin) => Some(origin.clone()),
            Self::Object(object) => object.keys.clone(),
            _ => None,
        };
        Origin::of_all(own.into_iter().chain(self.children().into_iter().filter_map(Self::origin)))
    }

    /// Whether any part of it is secret.
    pub fn has_secret(&self) -> bool {
        matches!(
            self,
            Self::Secret(_) | Self::Text(..) | Self::Object(Object { keys: Some(_), .. })
        ) || self.children().into_iter().any(Self::has_secret)
    }

    pub(super) fn has_released(&self) -> bool {
        *self == Self::Released || self.children().into_iter().any(Self::has_released)
    }

    /// A value that is either this or the other.
    pub fn join(&self, other: &Self) -> Self {
        use Taint::{Absent, Constant, Encoded, Public, Released};
        match (self, other) {
            _ if self == other => self.clone(),
            (Absent, one) | (one, Absent) => one.clone(),
            (Self::Object(one), Self::Object(other)) => Self::Object(one.join(other)),
            (Self::List(one), Self::List(other)) => {
                Self::list_of(one.items.iter().chain(&other.items).cloned())
            }
            (Encoded(one), Encoded(other)) => Encoded(one.join(other).into()),
            (any @ (Public | Released | Constant(_)), one)
            | (one, any @ (Public | Released | Constant(_))) => match one {
                Self::Object(object) => Self::Object(
                    object.join(&Object { rest: any.clone().into(), ..Object::default() }),
                ),
                Self::List(list) => Self::list_of(list.items.iter().chain([any]).cloned()),
                Encoded(inner) => Encoded(inner.join(&Public).into()),
                _ => Self::containing([self, other]),
            },
            _ => Self::containing([self, other]),
        }
    }

    /// Its attribute or its element with this key.
    pub fn get(&self, key: &str) -> Self {
        match (self, key.parse::<usize>()) {
            // In JSON syntax, a block looks like an object, and is read as a list of one.
            (Self::Object(object), Ok(0)) if object.fields.keys().all(|name| name != key) => {
                self.join(&object.rest)
            }
            (Self::Object(object), _) => object.field(key).clone(),
            (Self::List(List { items, is_ordered: true, .. }), Ok(index)) => {
                items.get(index).cloned().unwrap_or_default()
            }
            // A single nested block is written like a list of them, and is read as an object.
            (Self::List(_), Err(_)) => self.element().get(key),
            _ => self.element(),
        }
    }

    /// Any one of its elements.
    pub fn element(&self) -> Self {
        match self {
            Self::Object(_) | Self::List(_) => Self::any_of(self.children()),
            Self::Absent => Self::Absent,
            other => Self::containing([other]),
        }
    }

    /// Returns this taint with `change` applied to each of its direct children.
    pub(super) fn map_children(&self, change: impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Encoded(inner) => Self::Encoded(change(inner).into()),
            Self::Object(Object { fields, rest, keys }) => Self::Object(Object {
                fields: fields.iter().map(|(key, field)| (key.clone(), change(field))).collect(),
                rest: change(rest).into(),
                keys: keys.clone(),
            }),
            Self::List(list) => {
                Self::List(List { items: list.items.iter().map(change).collect(), ..*list })
            }
            other => other.clone(),
        }
    }

    /// Returns this taint with the order of its lists forgotten, since a provider or an API server may reorder
    /// any list.
    pub fn unordered(&self) -> Self {
        match self {
            Self::List(list) => Self::list_of(list.items.iter().map(Self::unordered)),
            other => other.map_children(Self::unordered),
        }
    }

    /// Returns this taint as another resource reads the value. Constants and absent parts become `Public`,
    /// since the provider may have filled in or rewritten any part.
    pub(super) fn as_read(&self) -> Self {
        match self {
            Self::Absent | Self::Constant(_) => Self::Public,
            other => other.map_children(Self::as_read),
        }
    }

    /// Returns this taint without the secrets that the engine marks as sensitive, and therefore hides by
    /// itself.
    pub(super) fn without_marked(&self) -> Self {
        match self {
            Self::Secret(origin) | Self::Text(_, origin) if origin.is_marked => Self::Public,
            other => other.map_children(Self::without_marked),
        }
    }

    /// Returns the taint of a provider's copy of this value. The copy is still secret, but loses the engine's
    /// marks.
    pub(super) fn echoed(&self) -> Self {
        let unmarked = |origin: &Origin| Origin { is_marked: false, ..origin.clone() };
        match self {
            Self::Secret(origin) => Self::Secret(unmarked(origin)),
            Self::Text(pattern, origin) => Self::Text(pattern.clone(), unmarked(origin)),
            other => other.map_children(Self::echoed),
        }
    }

    /// Returns this taint reduced to what is needed to hide a value, for storing it.
    pub fn for_storage(&self) -> Self {
        self.pruned(0, false)
    }

    fn pruned(&self, depth: usize, is_in_list: bool) -> Self {
        match self {
            Self::Absent => Self::Absent,
            Self::Constant(text) if is_in_list && text.len() <= MAX_STORED_CONSTANT => self.clone(),
            Self::Constant(_) | Self::Released => Self::Public,
            _ if depth == MAX_STORED_DEPTH => Self::containing([self]),
            _ if !is_in_list && !self.has_secret() => Self::Public,
            other => {
                let is_in_list = is_in_list || matches!(other, Self::List(_));
                other.map_children(|child| child.pruned(depth + 1, is_in_list))
            }
        }
    }
}
