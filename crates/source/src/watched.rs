//! Which Stacks watch which remote sources. A source is polled for as long as one does.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::StackKey;
use furrow_core::Digest;
use tokio::sync::watch;

use crate::artifact::Artifact;
use crate::poller::Poller;
use crate::repository::Repository;
use crate::watchers::Watchers;

#[derive(Default)]
pub(crate) struct Watched {
    /// By a digest of the copy and the grant. No Stack reads through another's credentials, or from
    /// a copy that another namespace's can fill.
    remotes: HashMap<Digest, Watch>,
    keys: BTreeMap<SourceIndex, Digest>,
}

/// A Stack and the index of one of its sources: 0 for its own, then one for each repository that it
/// includes, and one for that of its pull requests.
pub(crate) type SourceIndex = (StackKey, usize);

#[derive(Clone)]
pub(crate) enum Watch {
    Git(Arc<Poller<Repository>>),
    Artifact(Arc<Poller<Artifact>>),
}

impl Watch {
    fn watchers(&self) -> &watch::Sender<Watchers> {
        match self {
            Self::Git(poller) => &poller.watchers,
            Self::Artifact(poller) => &poller.watchers,
        }
    }
}

impl Watched {
    fn indexes(
        &self,
        stack: &StackKey,
        from: usize,
    ) -> impl Iterator<Item = (&SourceIndex, &Digest)> {
        self.keys.range((stack.clone(), from)..=(stack.clone(), usize::MAX))
    }

    pub fn get(&self, index: &SourceIndex) -> Option<&Watch> {
        self.remotes.get(self.keys.get(index)?)
    }

    /// Has the Stack watch the source with this key. The first to do so calls `start`.
    pub fn join(
        &mut self,
        index: &SourceIndex,
        key: Digest,
        interval: Duration,
        start: impl FnOnce() -> Watch,
    ) -> Watch {
        if self.keys.get(index) != Some(&key) {
            self.leave(index);
            self.keys.insert(index.clone(), key.clone());
        }
        let watch = self.remotes.entry(key).or_insert_with(start);
        watch.watchers().send_if_modified(|watchers| watchers.insert(&index.0, interval));
        watch.clone()
    }

    pub fn leave(&mut self, index @ (stack, _): &SourceIndex) {
        let key = self.keys.remove(index);
        let key = key.filter(|key| self.indexes(stack, 0).all(|(_, other)| other != key));
        let Some(key) = key else { return };
        let Some(watchers) = self.remotes.get(&key).map(Watch::watchers) else { return };
        watchers.send_if_modified(|watchers| watchers.remove(stack));
        if watchers.borrow().shortest_interval().is_none() {
            self.remotes.remove(&key);
        }
    }

    /// Has the Stack leave its sources from this index on.
    pub fn leave_from(&mut self, stack: &StackKey, first: usize) {
        let indexes = Vec::from_iter(self.indexes(stack, first).map(|(index, _)| index.clone()));
        indexes.iter().for_each(|index| self.leave(index));
    }
}
