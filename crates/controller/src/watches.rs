//! Turning changes in the cluster into Stacks to wake.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use furrow_api::{
    FluxKind, Policy, Release, ResourceDefinition, ResourceRequest, Run, RunnerProfile, StackKey,
    StackSet, SubjectKind, names,
};
use furrow_client::apis;
use furrow_compat::System;
use furrow_source::{Urgency, Waker};
use furrow_store::SecretObjects;
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};

use crate::Tenancy;
use crate::readers::Readers;
use crate::resources::definitions_of;
use crate::target::{Scope, Target};

/// How long a kind of Flux's that is not served is left before it is looked for again.
const ABSENCE: Duration = Duration::from_secs(10);

/// Watches for as long as it is polled. The lists of what Stacks read are the longest, and so wait
/// until the Stacks themselves are `listed`.
pub(crate) async fn run(
    client: Client,
    tenancy: &Tenancy,
    systems: &[System],
    readers: &Readers,
    waker: &Waker,
    listed: impl Future<Output = ()>,
) {
    let watch = Watch { readers, waker };
    let runs =
        watch.some::<Run>(tenancy.served(&client), Config::default(), Urgency::Now, |run, gone| {
            // A Run's generation moves only with its decision, an approval or its override.
            let matters = gone || run.metadata.generation > Some(1);
            names::subject_of(run).filter(|_| matters).into_iter().collect()
        });
    let grants = async {
        if tenancy.only.is_none() {
            watch.readers_of::<Namespace>(Api::all(client.clone()), Config::default()).await;
        }
    };
    let objects = systems.iter().map(|system| {
        let api = dynamic(&client, tenancy, &system.resource());
        watch.each(api, |object, _| vec![Target::Front(*system, StackKey::of(object)).key()])
    });
    let requests = watch.each::<ResourceRequest>(tenancy.served(&client), |request, _| {
        vec![Scope::Namespace(StackKey::of(request).namespace).key()]
    });
    let definitions = watch.each::<ResourceDefinition>(tenancy.served(&client), |definition, _| {
        let (kind, all) = definitions_of(&StackKey::of(definition).namespace);
        readers.of(&kind, all)
    });
    let judged = |policy: &PartialObjectMeta<Policy>, _| {
        let (within, mut stacks) =
            (StackKey::of(policy).namespace, readers.of("Policy", StackKey::default()));
        stacks.retain(|stack| within == tenancy.home || within == stack.namespace);
        stacks
    };
    let operators = async {
        if tenancy.only.as_ref().is_some_and(|only| *only != tenancy.home) {
            watch.each(Api::namespaced(client.clone(), &tenancy.home), judged).await;
        }
    };
    let inputs = async {
        listed.await;
        let outside_store = Config::default().fields(&format!("type!={}", SecretObjects::TYPE));
        let outside_history = Config::default().labels(&format!("!{}", names::SUBJECT_UID));
        tokio::join!(
            watch.readers_of::<Secret>(tenancy.served(&client), outside_store),
            watch.readers_of::<ConfigMap>(tenancy.served(&client), outside_history),
            watch.readers_of::<RunnerProfile>(tenancy.served(&client), Config::default()),
        )
    };
    tokio::join!(
        requests,
        definitions,
        join_all(objects),
        join_all(FluxKind::ALL.map(|kind| watch.flux_sources(&client, tenancy, kind))),
        watch.subjects::<furrow_api::Stack>(SubjectKind::Stack, tenancy.served(&client)),
        watch.subjects::<Release>(SubjectKind::Release, tenancy.served(&client)),
        runs,
        grants,
        watch.each::<StackSet>(tenancy.served(&client), |set, _| vec![
            Target::Set(StackKey::of(set)).key()
        ]),
        inputs,
        operators,
        watch.each(tenancy.served(&client), judged),
    );
}

fn dynamic(
    client: &Client,
    tenancy: &Tenancy,
    resource: &ApiResource,
) -> Api<PartialObjectMeta<DynamicObject>> {
    apis::within_with(client, tenancy.only.as_deref(), resource)
}

struct Watch<'a> {
    readers: &'a Readers,
    waker: &'a Waker,
}

impl Watch<'_> {
    /// Wakes each Stack or Release that is asked for something, its dependants and its set.
    async fn subjects<K>(&self, kind: SubjectKind, api: Api<PartialObjectMeta<K>>)
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
    {
        let (mut seen, hasher) = (HashMap::new(), RandomState::new());
        self.each(api, |stack, gone| {
            // The controller's own writes of the status must not wake it.
            let requests = [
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
            let state_operations: Vec<_> = stack
                .annotations()
                .keys()
                .filter(|key| key.starts_with(names::STATE_OPERATION))
                .collect();
            let mark = hasher.hash_one((
                stack.uid(),
                stack.metadata.generation,
                requests,
                state_operations,
                stack.finalizers(),
                stack.labels(),
            ));
            let key = kind.key(StackKey::of(stack));
            let before = if gone { seen.remove(&key) } else { seen.insert(key.clone(), mark) };
            let changed = if gone { before.is_some() } else { before != Some(mark) };
            if before.is_some() && names::shard(stack).is_some() && !self.readers.serves(stack) {
                self.readers.changed_elsewhere.lock().insert(key.clone());
            }
            let set = stack
                .labels()
                .get(names::SET)
                .map(|name| StackKey { name: name.clone(), ..key.clone() });
            let others =
                self.readers.of("Stack", key.clone()).into_iter().filter(|other| *other != key);
            others
                .chain(
                    self.readers
                        .of(crate::readers::GIVER, key.clone())
                        .into_iter()
                        .filter(|other| *other != key),
                )
                .chain(self.readers.of_folder(&key))
                .chain(self.readers.givers_of(&key).into_iter().filter(|other| *other != key))
                .chain(set.map(|set| Target::Set(set).key()))
                .chain(Scope::of(stack).map(|scope| scope.key()))
                // Any Stack's going may end a clash of names.
                .chain(
                    System::ALL
                        .into_iter()
                        .filter(|_| kind == SubjectKind::Stack)
                        .filter(|system| gone || System::of(stack) == Some(*system))
                        .map(|system| Target::Front(system, key.clone()).key()),
                )
                .chain(changed.then_some(key.clone()))
                .collect()
        })
        .await
    }

    /// Wakes the Stacks that read each object that changes or is gone.
    async fn readers_of<K>(&self, api: Api<PartialObjectMeta<K>>, which: Config)
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
    {
        self.some(api, which, Urgency::Soon, |object, _| {
            self.readers.of(&K::kind(&()), StackKey::of(object))
        })
        .await
    }

    /// The same for one of Flux's kinds, which may come, go and change its versions at any time.
    async fn flux_sources(&self, client: &Client, tenancy: &Tenancy, kind: FluxKind) {
        loop {
            for resource in kind.resources() {
                let mut events =
                    std::pin::pin!(watcher(dynamic(client, tenancy, &resource), Config::default()));
                let mut was_served = false;
                while let Some(Ok(event)) = events.next().await {
                    was_served |= matches!(event, Event::InitDone);
                    let (object, urgency) = match event {
                        Event::Apply(object) | Event::Delete(object) => (object, Urgency::Soon),
                        Event::InitApply(object) => (object, Urgency::Later),
                        Event::Init | Event::InitDone => continue,
                    };
                    self.send(self.readers.of(&kind.to_string(), StackKey::of(&object)), urgency);
                }
                if was_served {
                    break;
                }
            }
            tokio::time::sleep(ABSENCE).await;
        }
    }

    fn send(&self, stacks: Vec<StackKey>, urgency: Urgency) {
        stacks.into_iter().for_each(|stack| self.waker.wake(stack, urgency));
    }

    /// Wakes the Stacks that `concerned` names for each object that changes or is gone.
    async fn each<K>(
        &self,
        api: Api<PartialObjectMeta<K>>,
        concerned: impl FnMut(&PartialObjectMeta<K>, bool) -> Vec<StackKey>,
    ) where
        K: Resource + Clone + Debug + Send + 'static,
    {
        self.some(api, Config::default(), Urgency::Soon, concerned).await
    }

    /// The same for the objects that `which` selects. Being in a list is no news, and wakes them later.
    async fn some<K>(
        &self,
        api: Api<PartialObjectMeta<K>>,
        which: Config,
        urgency: Urgency,
        mut concerned: impl FnMut(&PartialObjectMeta<K>, bool) -> Vec<StackKey>,
    ) where
        K: Resource + Clone + Debug + Send + 'static,
    {
        let path = api.resource_url().to_owned();
        let mut events = std::pin::pin!(watcher(api, which).default_backoff());
        let (mut listed_before, is_furrows) = (false, path.contains(names::API_VERSION));
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(object)) => self.send(concerned(&object, false), urgency),
                Ok(Event::Delete(object)) => self.send(concerned(&object, true), urgency),
                // It may have been decided on or changed while the watch was broken.
                Ok(Event::InitApply(object)) if listed_before && is_furrows => {
                    self.send(concerned(&object, false), Urgency::Soon)
                }
                Ok(Event::InitApply(object)) => {
                    self.send(concerned(&object, false), Urgency::Later)
                }
                // A new list doesn't tell what was deleted while the watch was broken.
                Ok(Event::InitDone) if std::mem::replace(&mut listed_before, true) => {
                    self.send(self.readers.all(), Urgency::Later)
                }
                Ok(Event::Init | Event::InitDone) => {}
                Err(error) => tracing::warn!(path, %error, "a watch failed, and is tried again"),
            }
        }
    }
}
