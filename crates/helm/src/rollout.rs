//! Watching a release's workloads and hooks, and finding what keeps them from being ready.

mod evidence;
mod pod;
mod workload;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use self::evidence::Finder;
use crate::{Cluster, Id, Object};

/// The most workloads whose pods are looked into at one time.
const MOST: usize = 8;

/// How far one workload has come.
pub struct Progress {
    /// Such as `Deployment/web`.
    pub address: String,
    /// Such as `1 of 3 ready`.
    pub words: String,
    /// Whether that is all the way.
    pub is_done: bool,
}

/// Something that Kubernetes has said, and that keeps a workload from being ready. It is not masked.
#[derive(Clone)]
pub struct Trouble {
    /// The workload.
    pub address: String,
    /// The pod, the reason, and the last line of its log.
    pub words: String,
    /// The events, and the last lines of the log.
    pub evidence: Vec<String>,
    /// Whether it may well pass by itself, as the want of a node does under an autoscaler.
    pub may_pass: bool,
}

/// What one look has shown.
#[derive(Default)]
pub struct View {
    /// Each workload, and each hook that has been started.
    pub progress: Vec<Progress>,
    /// The gravest trouble.
    pub trouble: Option<Trouble>,
}

/// The workloads of one apply.
pub struct Rollout<'a> {
    cluster: &'a Cluster,
    objects: Vec<Object>,
    /// The generation, before the apply, of each workload that will change. Its troubles at that generation are
    /// old, and are not reported.
    outgoing: BTreeMap<Id, Value>,
    /// A hook that is older is from an earlier revision.
    since: Timestamp,
}

impl<'a> Rollout<'a> {
    /// Call it before anything is applied. `moving` are those of `objects` whose spec will change.
    pub async fn before(
        cluster: &'a Cluster,
        objects: &[Object],
        moving: &[Id],
    ) -> Result<Self, String> {
        let mut outgoing = BTreeMap::new();
        for object in
            objects.iter().filter(|object| workload::is_one(object) && moving.contains(&object.id))
        {
            let generation =
                cluster.live(object).await?.map(|live| live["metadata"]["generation"].clone());
            outgoing.insert(object.id.clone(), generation.unwrap_or_default());
        }
        Ok(Self { cluster, objects: Vec::new(), outgoing, since: Timestamp::MAX })
    }

    /// Watches these from now on, with the hooks among them that were made `since`.
    pub fn watch(&mut self, objects: Vec<Object>, since: Timestamp) {
        // An object's time has whole seconds.
        let since = Timestamp::from_second(since.as_second()).unwrap_or(since);
        (self.objects, self.since) =
            (objects.into_iter().filter(workload::is_one).collect(), since);
    }

    /// Records that everything has been applied, so that no workload is expected to change any more. Returns
    /// whether any workload was expected to.
    pub fn applied(&mut self) -> bool {
        !std::mem::take(&mut self.outgoing).is_empty()
    }

    /// Looks at each workload.
    pub async fn look(&self) -> Result<View, String> {
        let (mut view, mut unready) = (View::default(), Vec::new());
        for object in &self.objects {
            let Some(live) = self.cluster.live(object).await? else { continue };
            let (metadata, is_hook) = (&live["metadata"], object.hook().is_some());
            let is_stale = match is_hook {
                true => workload::created(&live) < self.since,
                false => self.outgoing.get(&object.id) == Some(&metadata["generation"]),
            };
            if is_stale {
                continue;
            }
            let (words, is_done) = workload::progress(&live, is_hook);
            let address = format!("{}{}", if is_hook { "hook " } else { "" }, object.id);
            view.progress.push(Progress { address: address.clone(), words, is_done });
            unready.extend((!is_done).then_some((address, object, live)));
        }
        // A hook that is at work may be what the others lack.
        if unready.iter().any(|(_, object, _)| object.hook().is_some()) {
            unready.retain(|(_, object, _)| object.hook().is_some());
        }
        for (address, object, live) in unready.iter().take(MOST) {
            let finder = Finder {
                client: &self.cluster.client,
                namespace: self.cluster.namespace_of(object),
                address,
            };
            let found = finder.trouble(live).await?;
            view.trouble =
                view.trouble.into_iter().chain(found).min_by_key(|trouble| trouble.may_pass);
        }
        Ok(view)
    }
}
