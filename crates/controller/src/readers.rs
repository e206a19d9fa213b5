//! Which Stacks a changed Secret or ConfigMap concerns.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use furrow_api::{ObjectKind, Stack, StackKey};

/// An object's kind, namespace and name.
type Object = (ObjectKind, String, String);

#[derive(Default)]
pub(crate) struct Readers(Mutex<Index>);

#[derive(Default)]
struct Index {
    stacks: HashMap<Object, BTreeSet<StackKey>>,
    objects: HashMap<StackKey, Vec<Object>>,
}

impl Readers {
    fn index(&self) -> MutexGuard<'_, Index> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes what the Stack reads and writes: its inputs, its outputs Secret and its state's copy.
    pub fn update(&self, key: &StackKey, stack: Option<&Stack>) {
        let mut index = self.index();
        for object in index.objects.remove(key).unwrap_or_default() {
            if index
                .stacks
                .get_mut(&object)
                .is_some_and(|stacks| stacks.remove(key) && stacks.is_empty())
            {
                index.stacks.remove(&object);
            }
        }
        let Some(stack) = stack else { return };
        let state =
            stack.status.as_ref().and_then(|status| status.state.as_ref()?.secret.as_deref());
        let keys = stack.spec.key_secrets().into_iter().map(|(_, name)| name);
        let secrets = keys
            .chain(stack.spec.outputs_secret())
            .chain(state)
            .map(|name| (ObjectKind::Secret, name));
        let objects: Vec<Object> = (stack.spec.references().into_iter().chain(secrets))
            .map(|(kind, name)| (kind, key.namespace.clone(), name.to_owned()))
            .collect();
        for object in &objects {
            index.stacks.entry(object.clone()).or_default().insert(key.clone());
        }
        index.objects.insert(key.clone(), objects);
    }

    pub fn of(&self, kind: ObjectKind, object: StackKey) -> Vec<StackKey> {
        self.index()
            .stacks
            .get(&(kind, object.namespace, object.name))
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Every Stack that is known.
    pub fn all(&self) -> Vec<StackKey> {
        self.index().objects.keys().cloned().collect()
    }
}
