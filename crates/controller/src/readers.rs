//! Which Stacks a changed object concerns.

use std::collections::{BTreeSet, HashMap};

use furrow_api::{Finding, NameRef, StackKey, Subject, SubjectKind, names};
use furrow_client::lists::Unreadable;
use furrow_client::subjects;
use furrow_core::reconcile::ownership;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::health_counts::HealthCounts;
use crate::repository_index::RepositoryIndex;

/// An object's kind, namespace and name.
pub(crate) type Object = (String, StackKey);

/// A Namespace, among the objects that are read.
pub(crate) fn namespace(name: &str) -> Object {
    ("Namespace".into(), StackKey { namespace: String::new(), name: name.into() })
}

pub(crate) struct Readers {
    index: Mutex<Index>,
    shard: Option<String>,
    unlisted: watch::Sender<Vec<SubjectKind>>,
    /// `update` passes each Stack that this controller serves on to this index and to `health_counts`.
    pub repository_index: RepositoryIndex,
    pub health_counts: HealthCounts,
    /// The Stacks of other shards that have changed, and whose catalogs may have.
    pub changed_elsewhere: Mutex<BTreeSet<StackKey>>,
}

/// The kind under which a Stack reads those that its moves name.
pub(crate) const GIVER: &str = "Giver";

/// The kinds under which a Stack is listed for the folder that it has, and for those of the units that it
/// depends on.
pub(crate) const FOLDER: &str = "Folder";
const UNIT: &str = "Unit";

/// The kind under which a Stack is listed with its twins.
const TWIN: &str = "Twin";

fn folders(stack: &Subject) -> impl Iterator<Item = Object> {
    let units = stack.status.iter().flat_map(|status| &status.record.units);
    let all = units.map(|unit| (UNIT, unit.path.as_str())).chain([(FOLDER, stack.spec.path())]);
    all.filter_map(|(kind, path)| {
        Some((kind.into(), furrow_core::terragrunt::folder_key(stack, path)?))
    })
}

fn givers(stack: &Subject) -> impl Iterator<Item = Object> {
    stack
        .spec
        .moves()
        .iter()
        .map(|one| (GIVER.into(), StackKey { name: one.stack.clone(), ..stack.key() }))
}

#[derive(Default)]
struct Index {
    stacks: HashMap<Object, BTreeSet<StackKey>>,
    /// Each list is sorted. A set of so few would take several times the room.
    objects: HashMap<StackKey, Box<[Object]>>,
}

impl Readers {
    pub fn new(repository_index: RepositoryIndex, shard: Option<String>) -> Self {
        Self {
            index: Mutex::default(),
            shard,
            unlisted: watch::Sender::new(SubjectKind::ALL.into()),
            repository_index,
            health_counts: HealthCounts::default(),
            changed_elsewhere: Mutex::default(),
        }
    }

    /// Whether the Stack or the Release is in this controller's shard.
    pub fn serves(&self, stack: &impl kube::ResourceExt) -> bool {
        names::shard(stack) == self.shard.as_deref()
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock()
    }

    /// Notes what the Stack reads and writes: its inputs and the Namespaces that grant them, its
    /// outputs and its state's copy. Of another shard's, only what it depends on matters here.
    pub fn update(&self, key: &StackKey, stack: Option<&Subject>) {
        let served = stack.filter(|stack| self.serves(*stack));
        self.repository_index.update(key, served);
        self.health_counts.update(key, served);
        let Some(stack) = served else {
            let supports = stack.iter().flat_map(|stack| stack.supports());
            let givers = stack.into_iter().flat_map(|stack| givers(stack).chain(folders(stack)));
            return self.note(key, supports.map(|to| ("Stack".into(), to)).chain(givers), true);
        };
        let state =
            stack.status.as_ref().and_then(|status| status.state.as_ref()?.secret.as_deref());
        let named = stack
            .spec
            .objects()
            .into_iter()
            .chain(
                stack
                    .supports()
                    .into_iter()
                    .map(|to| ("Stack".into(), NameRef::to(&to, &key.namespace))),
            )
            .chain(state.map(|name| ("Secret".into(), NameRef::local(name))));
        let mut objects = Vec::from_iter(givers(stack).chain(folders(stack)));
        objects.extend(ownership::twin_key(stack).map(|key| (TWIN.into(), key)));
        for (kind, to) in named {
            objects.push((kind, to.key(&key.namespace)));
            objects.extend(to.namespace.as_deref().map(namespace));
        }
        let check = stack.status.as_ref().and_then(|status| status.record.check.as_ref());
        // Only changes that are at hand are judged again. A plan that runs reads the Policies itself.
        if check.is_none_or(|check| check.finding != Finding::Clean) {
            objects.extend(stack.served_namespaces().iter().map(String::as_str).map(namespace));
            objects.push(("Policy".into(), StackKey::default()));
        }
        self.note(key, objects, true);
    }

    /// Notes what a Stack that can't be read depends on, as far as its spec tells, so that those wait
    /// for it to go.
    pub fn note_unreadable(&self, key: &StackKey, one: &Unreadable) {
        if let Ok(stack) = subjects::parse(one.without_status()) {
            self.note(key, stack.supports().into_iter().map(|to| ("Stack".into(), to)), false);
        }
    }

    /// Records that the reconcile of `key` reads these objects. With `only`, they replace those recorded earlier.
    pub fn note(&self, key: &StackKey, objects: impl IntoIterator<Item = Object>, only: bool) {
        let mut index = self.index();
        let mut all = BTreeSet::from_iter(index.objects.remove(key).unwrap_or_default());
        for object in if only { std::mem::take(&mut all) } else { BTreeSet::new() } {
            if index
                .stacks
                .get_mut(&object)
                .is_some_and(|stacks| stacks.remove(key) && stacks.is_empty())
            {
                index.stacks.remove(&object);
            }
        }
        for object in objects {
            index.stacks.entry(object.clone()).or_default().insert(key.clone());
            all.insert(object);
        }
        index.objects.extend((!all.is_empty()).then(|| (key.clone(), all.into_iter().collect())));
    }

    pub fn of(&self, kind: &str, object: StackKey) -> Vec<StackKey> {
        self.index().stacks.get(&(kind.into(), object)).into_iter().flatten().cloned().collect()
    }

    /// The Stacks that depend on the unit in this Stack's folder.
    pub fn of_folder(&self, key: &StackKey) -> Vec<StackKey> {
        let objects = self
            .index()
            .objects
            .get(key)
            .and_then(|all| all.iter().find(|(kind, _)| kind == FOLDER).cloned());
        objects.map(|(_, folder)| self.of(UNIT, folder)).unwrap_or_default()
    }

    /// The Stacks with this one's code and inputs, itself among them.
    pub fn twins(&self, key: &StackKey) -> Vec<StackKey> {
        self.read_by(key, TWIN).into_iter().flat_map(|shared| self.of(TWIN, shared)).collect()
    }

    /// The objects of this kind that the Stack reads.
    pub fn read_by(&self, key: &StackKey, kind: &str) -> Vec<StackKey> {
        let index = self.index();
        let objects = index.objects.get(key).into_iter().flatten().filter(|(own, _)| own == kind);
        objects.map(|(_, object)| object.clone()).collect()
    }

    /// Notes that every object of this kind has been given to [`Self::update`].
    pub fn note_listed(&self, kind: SubjectKind) {
        self.unlisted.send_modify(|kinds| kinds.retain(|other| *other != kind));
    }

    /// Whether every Stack and Release is known.
    pub fn is_complete(&self) -> bool {
        self.unlisted.borrow().is_empty()
    }

    /// Waits until every Stack and Release is known. Before that, a Stack's dependants may be missing.
    pub async fn await_complete(&self) {
        // The sender is here, so the channel can't close.
        let _ = self.unlisted.subscribe().wait_for(Vec::is_empty).await;
    }

    /// Every Stack that is known.
    pub fn all(&self) -> Vec<StackKey> {
        self.index().objects.keys().cloned().collect()
    }
}
