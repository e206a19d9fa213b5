//! Telling the sources which commits concern a Stack.

use furrow_api::{StackKey, Subject};

use crate::{Sources, git};

fn normalized(paths: impl IntoIterator<Item = String>) -> Vec<String> {
    paths.into_iter().filter_map(|path| furrow_core::joined("", &path)).collect()
}

impl Sources {
    /// Notes a Stack that the controller has found at its start, before any poll.
    pub fn note_listed(&self, stack: &Subject) {
        let Some(git) = &stack.spec.source().git else { return };
        let paths = normalized([stack.spec.path().to_owned()]);
        self.source_waker.note_listed(stack.key(), git.url.clone(), paths);
    }

    /// Whether the Stack is known only from the controller's list at startup. Every poll is then newer
    /// than its status.
    pub fn was_listed(&self, stack: &StackKey) -> bool {
        self.source_waker.was_listed(stack)
    }

    /// Registers the Stack's paths, so that a commit which touches one wakes this Stack ahead of others.
    pub fn note_paths(&self, stack: &Subject, paths: impl IntoIterator<Item = String>) {
        let Some(git) = &stack.spec.source().git else { return };
        self.source_waker.note_paths(stack.key(), git.url.clone(), normalized(paths), None);
    }

    /// Marks the Stack as idle until [`Self::note_awake`], so that only a commit which touches `paths`
    /// wakes it. Returns whether its source allows that.
    pub fn note_idle(&self, stack: &Subject, paths: impl IntoIterator<Item = String>) -> bool {
        let Some(git) = &stack.spec.source().git else { return false };
        let followed = match (&git.branch, &git.tag) {
            // Any new tag may be in the range.
            _ if git.semver.is_some() => return false,
            (Some(branch), _) => format!("refs/heads/{branch}"),
            (_, Some(tag)) => format!("refs/tags/{tag}"),
            _ => git::HEAD.into(),
        };
        self.source_waker.note_paths(
            stack.key(),
            git.url.clone(),
            normalized(paths),
            Some(followed),
        );
        true
    }

    /// Makes every commit wake the Stack again. Call this before reading the Stack's source.
    pub fn note_awake(&self, stack: &StackKey) {
        self.source_waker.note_awake(stack);
    }

    /// Has every commit wake the Stack from now on, since another shard reads its revision and can't wake it.
    pub fn keep_awake(&self, stack: &StackKey) {
        self.source_waker.keep_awake(stack);
    }

    /// Wakes the Stack if it may have passed over a commit, and says whether it has.
    pub fn catch_up(&self, stack: &StackKey) -> bool {
        self.source_waker.catch_up(stack)
    }
}
