//! The watch of Stacks and Releases. Its first list tells the controller what each of them reads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use furrow_api::{StackKey, Subject, SubjectKind, names};
use furrow_client::subjects;
use furrow_compat::System;
use furrow_source::Urgency;
use kube::api::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use kube::{Client, ResourceExt};

use super::Watch;
use crate::Tenancy;
use crate::read_cache::Place;
use crate::readers::GIVER;
use crate::target::{Scope, Target};

/// How many sources are polled before the Stacks at rest have their first reconcile.
const EARLY_SOURCES: usize = 100;
/// How many Stacks are in a page of the list. A parsed page takes over ten times the room of its JSON.
const PAGE: u32 = 200;

fn is_at_rest(stack: &Subject) -> bool {
    let reconciling = stack.status.as_ref().and_then(|status| status.condition("Reconciling"));
    reconciling.is_some_and(|condition| condition.status == "False")
        && stack.is_observed()
        && !stack.is_deleting()
        && stack.state_operations().next().is_none()
}

/// Returns the fields whose change should wake a Stack. The status is left out, so that the controller's own writes
/// do not wake it.
fn requests(stack: &DynamicObject) -> impl Hash {
    let annotations = [
        names::SYNC,
        names::CANCEL,
        names::SUSPEND,
        names::SUSPEND_UNTIL,
        names::PROMOTION,
        names::ROLL_CALL,
        names::DISMISSED,
        names::FILLED_FROM,
    ]
    .map(|name| stack.annotations().get(name));
    let state_operations = Vec::from_iter(
        stack.annotations().keys().filter(|key| key.starts_with(names::STATE_OPERATION)),
    );
    (
        stack.uid(),
        stack.metadata.generation,
        annotations,
        state_operations,
        stack.finalizers(),
        stack.labels(),
    )
}

impl Watch<'_> {
    /// Wakes each Stack or Release that is asked for something, and whatever else its change concerns.
    pub(super) async fn subjects(&self, client: &Client, tenancy: &Tenancy, kind: SubjectKind) {
        let api = subjects::api(client, kind, tenancy.only.as_deref());
        let collection = Place::of(api.resource_url());
        let (mut seen, hasher) = (HashMap::new(), RandomState::new());
        let (mut is_listed, mut sources) = (false, HashSet::new());
        let concerned = |event: &Event<DynamicObject>| {
            let (stack, is_gone) = match event {
                Event::Apply(stack) | Event::InitApply(stack) => (stack, false),
                Event::Delete(stack) => (stack, true),
                Event::Init => return Vec::new(),
                Event::InitDone => {
                    is_listed = true;
                    self.readers.note_listed(kind);
                    return Vec::new();
                }
            };
            let key = kind.key(StackKey::of(stack));
            let mark = (!is_gone).then(|| hasher.hash_one(requests(stack)));
            let before = match mark {
                Some(mark) => seen.insert(key.clone(), mark),
                None => seen.remove(&key),
            };
            if !is_listed {
                self.note_listed(&key, stack, &mut sources);
            } else if !self.readers.serves(stack) {
                self.note_foreign(&key, stack, before.is_some());
            } else if let (Event::Apply(_), Some(collection)) = (event, &collection) {
                self.cache.note_object(collection, &stack.metadata, stack);
            }
            let mut woken = self.others_concerned(&key, stack, is_gone);
            woken.extend((before != mark).then_some(key));
            woken
        };
        self.follow(api, Config::default().page_size(PAGE), Urgency::Soon, concerned).await
    }

    /// Notes what the Stack reads, and wakes it early if it has something to do.
    fn note_listed(
        &self,
        key: &StackKey,
        object: &DynamicObject,
        sources: &mut HashSet<Option<String>>,
    ) {
        // One that can't be read must not hide the others.
        let stack = match subjects::parse(object.clone()) {
            Ok(stack) => stack,
            Err(one) => return self.readers.note_unreadable(key, &one),
        };
        self.readers.update(key, Some(&stack));
        if !self.readers.serves(&stack) {
            return;
        }
        self.parts.sources.note_listed(&stack);
        // Its reconcile starts the polls that tell the others of a commit.
        let is_first = sources.len() < EARLY_SOURCES && sources.insert(stack.source_address());
        if is_first || !is_at_rest(&stack) {
            self.send(vec![key.clone()], Urgency::Soon);
        }
    }

    /// Takes in a change of another shard's Stack, which may compare its revision with those above it.
    fn note_foreign(&self, key: &StackKey, object: &DynamicObject, was_known: bool) {
        if was_known && names::shard(object).is_some() {
            self.readers.changed_elsewhere.lock().insert(key.clone());
        }
        if let Ok(stack) = subjects::parse(object.clone()) {
            self.readers.update(key, Some(&stack));
        }
        let (mut ahead, mut seen) = (vec![key.clone()], BTreeSet::new());
        while let Some(next) = ahead.pop() {
            for above in self.readers.read_by(&next, "Stack") {
                if seen.insert(above.clone()) {
                    self.parts.sources.keep_awake(&above);
                    ahead.push(above);
                }
            }
        }
    }

    /// Returns what else to wake when a Stack changes: its dependants, the other sides of its moves, whatever
    /// generated it and, if it is gone, its twins (Stacks with the same code and inputs).
    fn others_concerned(
        &self,
        key: &StackKey,
        stack: &DynamicObject,
        is_gone: bool,
    ) -> Vec<StackKey> {
        let readers = self.readers;
        let mut others = [
            readers.of("Stack", key.clone()),
            readers.of(GIVER, key.clone()),
            readers.read_by(key, GIVER),
            if is_gone { readers.twins(key) } else { Vec::new() },
        ]
        .concat();
        others.retain(|other| other != key);
        others.extend(readers.of_folder(key));
        let set = stack
            .labels()
            .get(names::SET)
            .map(|name| StackKey { name: name.clone(), ..key.clone() });
        others.extend(set.map(|set| Target::Set(set).key()));
        others.extend(Scope::of(stack).map(|scope| scope.key()));
        if key.kind() == SubjectKind::Stack {
            // Any Stack's going may end a clash of names.
            let systems = System::ALL
                .into_iter()
                .filter(|system| is_gone || System::of(stack) == Some(*system));
            others.extend(systems.map(|system| Target::Front(system, key.clone()).key()));
        }
        others
    }
}
