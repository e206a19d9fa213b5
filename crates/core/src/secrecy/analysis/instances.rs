//! `count` and `for_each`: which instances a block has, as far as they differ in what is secret.

use std::collections::{BTreeMap, BTreeSet};

use super::{Analysis, ScopeId};
use crate::Json;
use crate::secrecy::code::Block;
use crate::secrecy::taint::{Object, Origin, Taint};

/// The names that are bound around an expression, such as `each`. Later ones win.
pub(super) type Bindings = Vec<(String, Taint)>;

/// Some instances of one block.
#[derive(Clone)]
pub(super) enum Group {
    /// The one with this key, which the code names.
    Key(String),
    /// All but those with these keys.
    Others(BTreeSet<String>),
}

enum Kind {
    Single,
    Count,
    /// With the origin of the keys that the code does not name, if they are secret.
    ForEach(Option<Origin>),
}

pub(super) struct Repetition {
    kind: Kind,
    pub groups: Vec<(Group, Bindings)>,
}

impl Group {
    pub fn has(&self, key: &Json) -> bool {
        match self {
            Self::Key(own) => key.as_str() == Some(own),
            Self::Others(named) => key.as_str().is_none_or(|key| !named.contains(key)),
        }
    }
}

impl Repetition {
    /// The single instance of a block that has neither `count` nor `for_each`.
    pub fn single() -> Self {
        Self { kind: Kind::Single, groups: vec![(Group::Others(BTreeSet::new()), Bindings::new())] }
    }

    /// The taint of a reference to the block, from that of each group's instances.
    pub fn collect(&self, instances: Vec<Taint>) -> Taint {
        let keys = match &self.kind {
            Kind::Single => return Taint::any_of(&instances),
            Kind::Count => return Taint::sequence_of(instances),
            Kind::ForEach(keys) => keys.clone(),
        };
        let mut object = Object { keys, ..Object::default() };
        for ((group, _), taint) in self.groups.iter().zip(instances) {
            match group {
                Group::Key(key) => drop(object.fields.insert(key.clone(), taint)),
                Group::Others(_) => *object.rest = taint,
            }
        }
        Taint::Object(object)
    }
}

/// The key and the value of each kind of element in a collection.
pub(super) fn entries(collection: &Taint) -> Vec<(Taint, Taint)> {
    match collection {
        Taint::Absent => Vec::new(),
        Taint::Object(Object { fields, rest, keys }) => {
            let named =
                fields.iter().map(|(key, field)| (Taint::Constant(key.clone()), field.clone()));
            let other = (keys.clone().map_or(Taint::Public, Taint::Secret), Taint::clone(rest));
            named.chain((**rest != Taint::Absent || keys.is_some()).then_some(other)).collect()
        }
        // The key is an index in a list, and the element itself in a set.
        Taint::List(list) => {
            let key = |item: &Taint| {
                if list.may_be_set { item.join(&Taint::Public) } else { Taint::Public }
            };
            list.items.iter().map(|item| (key(item), item.clone())).collect()
        }
        // A search knows the values in a secret, and not its keys.
        other => vec![(Taint::computed_from([other]), other.element())],
    }
}

/// The value of `each`, or of a `dynamic` block's iterator.
pub(super) fn iterator(key: Taint, value: Taint) -> Taint {
    Taint::object([("key".into(), key), ("value".into(), value)])
}

impl Analysis<'_> {
    /// Evaluates a block's `count` or `for_each`, and notes it if the keys of its instances are secret.
    pub(super) fn repetition(&self, scope: ScopeId, address: &str, block: &Block) -> Repetition {
        let evaluate = |name| {
            let attribute = block.attributes.get(name)?;
            Some(self.attribute(scope, attribute, &Bindings::new(), None))
        };
        let Some(collection) = evaluate("for_each") else {
            let kind = if evaluate("count").is_some() { Kind::Count } else { Kind::Single };
            return Repetition { kind, ..Repetition::single() };
        };
        let entries = match &collection {
            Taint::List(set) => set.items.iter().map(|item| (item.clone(), item.clone())).collect(),
            other => entries(other),
        };
        let (mut named, mut other) = (BTreeMap::new(), (Taint::Absent, Taint::Absent));
        let is_mixed = collection.has_secret();
        for (key, value) in entries {
            match key {
                Taint::Constant(key) if is_mixed => drop(named.insert(key, value)),
                _ => other = (other.0.join(&key), other.1.join(&value)),
            }
        }
        let (names, keys) = (BTreeSet::from_iter(named.keys().cloned()), other.0.origin());
        if keys.is_some() {
            self.findings
                .borrow_mut()
                .aliases
                .add_block(&self.full_address(scope, address), &names);
        }
        let each = |key, value| vec![("each".to_owned(), iterator(key, value))];
        let group = |(key, value): (String, Taint)| {
            (Group::Key(key.clone()), each(Taint::Constant(key), value))
        };
        let mut groups = Vec::from_iter(named.into_iter().map(group));
        groups.push((Group::Others(names), each(other.0, other.1)));
        Repetition { kind: Kind::ForEach(keys), groups }
    }
}
