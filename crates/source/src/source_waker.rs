//! Asking for reconciles, and telling which stacks a commit should wake before the others.

use std::collections::{BTreeSet, HashMap};

use furrow_api::StackKey;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

/// How soon a reconcile is needed. Earlier variants go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A person has decided, or a runner has or wants work.
    Now,
    /// Its spec or an input has changed.
    Soon,
    /// Most likely nothing has.
    Later,
}

/// Asks for reconciles.
#[derive(Clone)]
pub struct Waker(mpsc::UnboundedSender<(StackKey, Urgency)>);

/// Gets the key of each stack that needs a reconcile.
pub type Woken = mpsc::UnboundedReceiver<(StackKey, Urgency)>;

impl Waker {
    /// A waker, and what hears it.
    pub fn new() -> (Self, Woken) {
        let (sender, woken) = mpsc::unbounded_channel();
        (Self(sender), woken)
    }

    /// Asks for one.
    pub fn wake(&self, key: StackKey, urgency: Urgency) {
        // Nobody listens only while Furrow stops.
        let _ = self.0.send((key, urgency));
    }
}

/// The paths that have changed in a repository, on any branch.
pub(crate) struct Changes {
    pub url: String,
    pub paths: BTreeSet<String>,
}

impl Changes {
    fn touch(&self, used: &str) -> bool {
        let folder = format!("{used}/");
        let below = self.paths.range(folder.clone()..).next();
        (used.is_empty() && !self.paths.is_empty())
            || below.is_some_and(|path| path.starts_with(&folder))
            || self.paths.contains(used)
    }
}

/// It decides only the order: every stack on a source that has changed is woken.
pub(crate) struct SourceWaker {
    waker: Waker,
    /// Each stack's repository, and the paths that it is known to use.
    uses: Mutex<HashMap<StackKey, (String, Vec<String>)>>,
}

impl SourceWaker {
    pub fn new(waker: Waker) -> Self {
        Self { waker, uses: Mutex::default() }
    }

    pub fn uses(&self) -> MutexGuard<'_, HashMap<StackKey, (String, Vec<String>)>> {
        self.uses.lock()
    }

    /// A stack that the changes touch is woken even if it has had no reconcile yet, and so watches nothing.
    pub fn ring<'a>(
        &self,
        watchers: impl Iterator<Item = &'a StackKey>,
        changes: Option<&Changes>,
    ) {
        let uses = self.uses();
        let is_on = |url: &String| changes.is_some_and(|changes| changes.url == *url);
        for (stack, (_, paths)) in uses.iter().filter(|(_, (url, _))| is_on(url)) {
            if changes.is_some_and(|changes| paths.iter().any(|path| changes.touch(path))) {
                self.waker.wake(stack.clone(), Urgency::Soon);
            }
        }
        for stack in watchers {
            let is_sorted = uses.get(stack).is_some_and(|(url, _)| is_on(url));
            self.waker.wake(stack.clone(), if is_sorted { Urgency::Later } else { Urgency::Soon });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_wakes_every_watcher_and_first_those_whose_paths_it_touches() {
        let (waker, mut woken) = Waker::new();
        let (source_waker, key) = (SourceWaker::new(waker), |name: &str| StackKey {
            name: name.into(),
            ..Default::default()
        });
        for (name, path) in
            [("touched", "app"), ("whole", ""), ("near", "ap"), ("unseen", "app/a.tf")]
        {
            source_waker.uses().insert(key(name), ("url".into(), vec![path.into()]));
        }
        let changes = Changes { url: "url".into(), paths: ["app/a.tf".into()].into() };
        source_waker.ring(["touched", "whole", "near", "unknown"].map(key).iter(), Some(&changes));
        let all = Vec::from_iter(std::iter::from_fn(|| woken.try_recv().ok()));
        let soon = all.iter().filter(|(_, urgency)| *urgency == Urgency::Soon);
        let soon = BTreeSet::from_iter(soon.map(|(key, _)| key.name.as_str()));
        assert_eq!(soon, ["touched", "unknown", "unseen", "whole"].into());
        assert!(all.contains(&(key("near"), Urgency::Later)));
    }
}
