//! Turning changes in the cluster into Stacks to wake. Each watch first tells the cache of reads.

mod service_accounts;
mod subjects;

use std::fmt::Debug;
use std::time::Duration;

use furrow_api::{
    FluxKind, Phase, Policy, ResourceDefinition, ResourceRequest, Run, RunnerProfile, StackKey,
    StackSet, SubjectKind, names,
};
use furrow_client::apis;
use furrow_compat::System;
use furrow_flow::Parts;
use furrow_source::Urgency;
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use crate::Tenancy;
use crate::read_cache::{Place, ReadCache};
use crate::readers::Readers;
use crate::resources::definitions_of;
use crate::target::{Scope, Target};

/// How long a kind of Flux's that is not served is left before it is looked for again.
const ABSENCE: Duration = Duration::from_secs(10);

/// Watches for as long as it is polled. The lists of what Stacks read are the longest, and so wait
/// until the Stacks themselves are listed.
pub(crate) async fn run(
    client: Client,
    tenancy: &Tenancy,
    systems: &[System],
    readers: &Readers,
    parts: &Parts,
    cache: &ReadCache,
) {
    let watch = Watch { readers, parts, cache };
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
    let is_away_from_home = tenancy.only.as_ref().is_some_and(|only| *only != tenancy.home);
    let operators = async {
        if is_away_from_home {
            watch.each(Api::namespaced(client.clone(), &tenancy.home), judged).await;
        }
    };
    let inputs = async {
        readers.await_complete().await;
        let outside_history = Config::default().labels(&format!("!{}", names::SUBJECT_UID));
        // This one is only for the cache.
        let store = async {
            if is_away_from_home {
                watch
                    .each::<Secret>(Api::namespaced(client.clone(), &tenancy.home), |_, _| {
                        Vec::new()
                    })
                    .await;
            }
        };
        tokio::join!(
            store,
            runs,
            watch.service_accounts(tenancy.served(&client)),
            watch.readers_of::<Secret>(tenancy.served(&client), Config::default()),
            watch.readers_of::<ConfigMap>(tenancy.served(&client), outside_history),
            watch.readers_of::<RunnerProfile>(tenancy.served(&client), Config::default()),
        )
    };
    tokio::join!(
        requests,
        definitions,
        join_all(objects),
        join_all(FluxKind::ALL.map(|kind| watch.flux_sources(&client, tenancy, kind))),
        join_all(SubjectKind::ALL.map(|kind| watch.subjects(&client, tenancy, kind))),
        watch.wake_approved(tenancy.served(&client)),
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
    parts: &'a Parts,
    cache: &'a ReadCache,
}

impl Watch<'_> {
    /// Wakes the Stacks whose apply is approved or under way, so that they need not wait for the list of all.
    /// If this fails, that list wakes them.
    async fn wake_approved(&self, api: Api<Run>) {
        for phase in [Phase::Applying, Phase::Waiting] {
            // From the API server's cache. From etcd, the list would cost as much as one of all Runs.
            let which =
                ListParams::default().fields(&format!("status.phase={phase:?}")).match_any();
            for run in api.list_metadata(&which).await.into_iter().flatten() {
                if phase == Phase::Applying || run.metadata.generation > Some(1) {
                    self.send(names::subject_of(&run).into_iter().collect(), Urgency::Now);
                }
            }
        }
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

    /// Wakes the Stacks that read each changed Flux source of this kind. The kind may be installed, be removed or
    /// change its versions at any time.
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
        stacks.into_iter().for_each(|stack| self.parts.waker.wake(stack, urgency));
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

    /// Like `each`, for the objects that `which` selects. An object in the initial list has not changed, so its
    /// Stacks are woken with the lowest urgency.
    async fn some<K>(
        &self,
        api: Api<PartialObjectMeta<K>>,
        which: Config,
        urgency: Urgency,
        mut concerned: impl FnMut(&PartialObjectMeta<K>, bool) -> Vec<StackKey>,
    ) where
        K: Resource + Clone + Debug + Send + 'static,
    {
        self.follow(api, which, urgency, |event| match event {
            Event::Apply(object) | Event::InitApply(object) => concerned(object, false),
            Event::Delete(object) => concerned(object, true),
            Event::Init | Event::InitDone => Vec::new(),
        })
        .await
    }

    /// Wakes the Stacks that `concerned` names for each event of a watch.
    async fn follow<K>(
        &self,
        api: Api<K>,
        which: Config,
        urgency: Urgency,
        mut concerned: impl FnMut(&Event<K>) -> Vec<StackKey>,
    ) where
        K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let path = api.resource_url().to_owned();
        // The cache can't tell which objects a selector leaves out.
        let collection = Place::of(&path).filter(|_| which.label_selector.is_none());
        let mut events = std::pin::pin!(watcher(api, which).default_backoff());
        let (mut listed_before, is_furrows) = (false, path.contains(names::API_VERSION));
        while let Some(event) = events.next().await {
            let woken = event.as_ref().map(&mut concerned).unwrap_or_default();
            if let Some(collection) = &collection {
                match &event {
                    Ok(Event::Apply(object) | Event::Delete(object)) => {
                        self.cache.note_change(collection, object.meta())
                    }
                    Ok(Event::InitDone) => self.cache.note_watched(collection),
                    Ok(Event::Init) | Err(_) => self.cache.note_broken(collection),
                    Ok(Event::InitApply(_)) => {}
                }
            }
            match event {
                Ok(Event::Apply(_) | Event::Delete(_)) => self.send(woken, urgency),
                // It may have been decided on or changed while the watch was broken.
                Ok(Event::InitApply(_)) if listed_before && is_furrows => {
                    self.send(woken, Urgency::Soon)
                }
                Ok(Event::InitApply(_)) => self.send(woken, Urgency::Later),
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
