//! Telling which Stacks a commit should wake, and in what order.

use std::collections::{BTreeSet, HashMap};

use furrow_api::StackKey;
use parking_lot::Mutex;

use crate::{Urgency, Waker};

/// What has changed in a repository, on any branch or tag.
#[derive(Default)]
pub(crate) struct Changes {
    pub url: String,
    pub paths: BTreeSet<String>,
    /// The refs that are gone.
    pub deleted: BTreeSet<String>,
    /// Whether a change can alter what other paths mean, as that of a link or a submodule can.
    pub is_far_reaching: bool,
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

/// What is known of one stack on a Git repository.
#[derive(Default)]
struct Interest {
    url: String,
    paths: Vec<String>,
    /// While the stack is idle, the ref that it follows. `paths` are then all that matter to it.
    idle_on: Option<String>,
    /// Whether a commit may have come for which it has not been woken.
    is_behind: bool,
    /// Whether it is known only from the list at the controller's start, which is older than any poll.
    is_only_listed: bool,
}

/// Wakes every stack on a source that has changed, but for the idle ones that the change does not touch.
pub(crate) struct SourceWaker {
    waker: Waker,
    interests: Mutex<HashMap<StackKey, Interest>>,
    /// The stacks that every commit wakes, idle or not.
    kept_awake: Mutex<BTreeSet<StackKey>>,
}

impl SourceWaker {
    pub fn new(waker: Waker) -> Self {
        Self { waker, interests: Mutex::default(), kept_awake: Mutex::default() }
    }

    /// Notes a stack that has had no reconcile yet.
    pub fn note_listed(&self, stack: StackKey, url: String, paths: Vec<String>) {
        let listed = Interest { url, paths, idle_on: None, is_behind: true, is_only_listed: true };
        self.interests.lock().entry(stack).or_insert(listed);
    }

    pub fn was_listed(&self, stack: &StackKey) -> bool {
        self.interests.lock().get(stack).is_some_and(|interest| interest.is_only_listed)
    }

    pub fn note_paths(
        &self,
        stack: StackKey,
        url: String,
        paths: Vec<String>,
        idle_on: Option<String>,
    ) {
        self.interests
            .lock()
            .insert(stack, Interest { url, paths, idle_on, ..Interest::default() });
    }

    pub fn note_awake(&self, stack: &StackKey) {
        if let Some(interest) = self.interests.lock().get_mut(stack) {
            (interest.idle_on, interest.is_behind) = (None, false);
        }
    }

    pub fn forget(&self, stack: &StackKey) {
        self.interests.lock().remove(stack);
        self.kept_awake.lock().remove(stack);
    }

    pub fn keep_awake(&self, stack: &StackKey) {
        self.kept_awake.lock().insert(stack.clone());
        self.catch_up(stack);
    }

    /// Wakes the stack if it is behind, and says whether it was.
    pub fn catch_up(&self, stack: &StackKey) -> bool {
        let mut interests = self.interests.lock();
        let was_behind =
            interests.get_mut(stack).is_some_and(|one| std::mem::take(&mut one.is_behind));
        if was_behind {
            self.waker.wake(stack.clone(), Urgency::Soon);
        }
        was_behind
    }

    /// A stack that the changes touch is woken even if it has had no reconcile yet, and so watches nothing.
    pub fn ring<'a>(
        &self,
        watchers: impl Iterator<Item = &'a StackKey>,
        changes: Option<&Changes>,
    ) {
        let Some(changes) = changes else {
            return watchers.for_each(|stack| self.waker.wake(stack.clone(), Urgency::Soon));
        };
        let mut interests = self.interests.lock();
        for (stack, interest) in interests.iter_mut().filter(|(_, one)| one.url == changes.url) {
            let has_lost_ref =
                interest.idle_on.as_ref().is_some_and(|name| changes.deleted.contains(name));
            if has_lost_ref || interest.paths.iter().any(|path| changes.touch(path)) {
                self.waker.wake(stack.clone(), Urgency::Soon);
            }
        }
        let kept_awake = self.kept_awake.lock();
        for stack in watchers {
            let is_concerned = changes.is_far_reaching || kept_awake.contains(stack);
            match interests.get_mut(stack).filter(|one| one.url == changes.url) {
                Some(one) if one.idle_on.is_some() && !is_concerned => one.is_behind = true,
                Some(one) => {
                    one.is_behind = true;
                    self.waker.wake(stack.clone(), Urgency::Later);
                }
                None => self.waker.wake(stack.clone(), Urgency::Soon),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Woken;

    fn key(name: &str) -> StackKey {
        StackKey { name: name.into(), ..Default::default() }
    }

    /// The most urgent wake of each stack.
    fn heard(woken: &mut Woken) -> Vec<String> {
        let mut all = BTreeMap::new();
        while let Ok((key, urgency)) = woken.try_recv() {
            all.entry(key.name).and_modify(|known| *known = urgency.min(*known)).or_insert(urgency);
        }
        all.iter().map(|(name, urgency)| format!("{name} {urgency:?}")).collect()
    }

    fn changes() -> Changes {
        Changes { url: "url".into(), paths: ["app/a.tf".into()].into(), ..Changes::default() }
    }

    #[test]
    fn an_idle_stack_that_is_kept_awake_is_woken_by_a_commit_that_comes_later() {
        let (waker, mut woken) = Waker::new();
        let (source_waker, stacks) = (SourceWaker::new(waker), [key("idle"), key("kept")]);
        source_waker.keep_awake(&stacks[1]);
        for stack in &stacks {
            source_waker.note_paths(
                stack.clone(),
                "url".into(),
                vec!["other".into()],
                Some("HEAD".into()),
            );
        }
        source_waker.ring(stacks.iter(), Some(&changes()));
        assert_eq!(heard(&mut woken), ["kept Later"]);
    }

    #[test]
    fn a_commit_wakes_every_busy_watcher_and_first_those_whose_paths_it_touches() {
        let (waker, mut woken) = Waker::new();
        let source_waker = SourceWaker::new(waker);
        for (name, path) in
            [("touched", "app"), ("whole", ""), ("near", "ap"), ("unseen", "app/a.tf")]
        {
            source_waker.note_paths(key(name), "url".into(), vec![path.into()], None);
        }
        source_waker
            .ring(["touched", "whole", "near", "unknown"].map(key).iter(), Some(&changes()));
        assert_eq!(
            heard(&mut woken),
            ["near Later", "touched Soon", "unknown Soon", "unseen Soon", "whole Soon"]
        );
    }

    #[test]
    fn an_idle_stack_is_woken_only_by_what_can_matter_to_it_or_to_catch_up() {
        let (waker, mut woken) = Waker::new();
        let (source_waker, watchers) = (SourceWaker::new(waker), [key("idle")]);
        let cases = [
            (Some(changes()), vec![]),
            (Some(Changes { deleted: ["other".into()].into(), ..changes() }), vec![]),
            (Some(Changes { deleted: ["main".into()].into(), ..changes() }), vec!["idle Soon"]),
            (Some(Changes { paths: ["db/a.tf".into()].into(), ..changes() }), vec!["idle Soon"]),
            (Some(Changes { is_far_reaching: true, ..changes() }), vec!["idle Later"]),
            (None, vec!["idle Soon"]),
        ];
        source_waker.note_paths(key("idle"), "url".into(), vec!["db".into()], Some("main".into()));
        for (changes, expected) in cases {
            source_waker.ring(watchers.iter(), changes.as_ref());
            assert_eq!(heard(&mut woken), expected);
        }
        assert_eq!([(); 2].map(|()| source_waker.catch_up(&watchers[0])), [true, false]);
        assert_eq!(heard(&mut woken), ["idle Soon"]);
        source_waker.note_awake(&watchers[0]);
        source_waker.ring(watchers.iter(), Some(&changes()));
        assert_eq!(heard(&mut woken), ["idle Later"]);
    }
}
