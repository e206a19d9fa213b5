//! One remote repository: its refs as last polled, its snapshots, and the stacks that watch it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use furrow_api::{GitSource, Reason, StackKey, VersionRange};
use furrow_core::Problem;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::Instant;

use crate::git::{self, Git};
use crate::{Checkout, Snapshot};

/// A repository that can't be read is tried at least this often.
const RETRY: Duration = Duration::from_secs(15);

/// A commit and its author.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    /// The full hash.
    pub id: String,
    /// `Name <address>`, as the commit claims.
    pub author: String,
}

#[derive(PartialEq)]
struct Refs {
    listing: String,
    commits: BTreeMap<String, String>,
}

struct Poll {
    started: Instant,
    refs: Result<Arc<Refs>, Problem>,
}

pub(crate) struct Repository {
    pub git: Git,
    /// The poll interval that each stack asks for.
    pub watchers: watch::Sender<HashMap<StackKey, Duration>>,
    wake: mpsc::UnboundedSender<StackKey>,
    /// Held during a fetch, so that all who ask meanwhile share the next one.
    fetching: Mutex<()>,
    poll: watch::Sender<Option<Poll>>,
    snapshots: Mutex<HashMap<String, Weak<Snapshot>>>,
}

impl Repository {
    /// A repository that polls itself for as long as anyone holds it.
    pub fn start(git: Git, wake: mpsc::UnboundedSender<StackKey>) -> Arc<Self> {
        let (watchers, changes) = watch::channel(HashMap::new());
        let repository = Arc::new(Self {
            git,
            watchers,
            wake,
            fetching: Mutex::default(),
            poll: watch::Sender::new(None),
            snapshots: Mutex::default(),
        });
        tokio::spawn(keep_polling(Arc::downgrade(&repository), changes));
        repository
    }

    fn polled_since(&self, since: Option<Instant>) -> Option<Result<Arc<Refs>, Problem>> {
        let poll = self.poll.borrow();
        let poll = poll.as_ref().filter(|poll| since.is_none_or(|since| poll.started >= since))?;
        Some(poll.refs.clone())
    }

    /// The refs from a poll that started no earlier than `since`.
    async fn refs(&self, since: Option<Instant>) -> Result<Arc<Refs>, Problem> {
        if let Some(refs) = self.polled_since(since) {
            return refs;
        }
        let _fetching = self.fetching.lock().await;
        if let Some(refs) = self.polled_since(since) {
            return refs;
        }
        let (started, before) = (Instant::now(), self.polled_since(None));
        let refs = self.fetch_if_changed(before.clone().and_then(Result::ok)).await;
        self.poll.send_replace(Some(Poll { started, refs: refs.clone() }));
        if before.is_some_and(|before| before != refs) {
            for stack in self.watchers.borrow().keys() {
                // Nobody listens only while Furrow stops.
                let _ = self.wake.send(stack.clone());
            }
        }
        refs
    }

    async fn fetch_if_changed(&self, known: Option<Arc<Refs>>) -> Result<Arc<Refs>, Problem> {
        if known.is_none() {
            self.git.open().await?;
        }
        let listing = self.git.list_remote().await?;
        if let Some(known) = known.filter(|known| known.listing == listing) {
            return Ok(known);
        }
        let has_head =
            listing.lines().any(|line| line.ends_with("\tHEAD") && !line.starts_with("ref:"));
        Ok(Arc::new(Refs { commits: self.git.fetch(has_head).await?, listing }))
    }

    pub async fn checkout(
        &self,
        source: &GitSource,
        since: Option<Instant>,
    ) -> Result<Checkout, Problem> {
        let refs = self.refs(since).await?;
        let (name, commit) = self.select(&refs, source).await?;
        let revision =
            name.map_or(format!("sha1:{commit}"), |name| format!("{name}@sha1:{commit}"));
        let mut snapshots = self.snapshots.lock().await;
        let snapshot = match snapshots.get(commit).and_then(Weak::upgrade) {
            Some(snapshot) => snapshot,
            None => Arc::new(self.git.snapshot(commit).await?),
        };
        snapshots.retain(|_, snapshot| snapshot.strong_count() > 0);
        snapshots.insert(commit.into(), Arc::downgrade(&snapshot));
        Ok(Checkout {
            revision,
            commit: Some(commit.into()),
            snapshot,
            host_keys: self.git.host_keys(),
        })
    }

    /// The name and the commit that a source asks for.
    async fn select<'a>(
        &self,
        refs: &'a Refs,
        source: &'a GitSource,
    ) -> Result<(Option<&'a str>, &'a str), Problem> {
        let url = self.git.shown_url();
        let missing = |message: String| Problem::new(Reason::RevisionNotFound, message);
        let named = |what: &str, prefix: &str, name: &'a str| match refs
            .commits
            .get(&format!("{prefix}{name}"))
        {
            Some(commit) => Ok((Some(name), commit.as_str())),
            None => Err(missing(format!(
                "There is no {what} {name:?} in {url}. It has: {}",
                refs.names(prefix)
            ))),
        };
        if let Some(range) = &source.semver {
            let tags = refs.commits.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
            return match VersionRange::parse(range).and_then(|range| range.highest(tags)) {
                Some(tag) => named("tag", "refs/tags/", tag),
                None => Err(missing(format!(
                    "No tag of {url} is in the range {range:?}. It has: {}",
                    refs.names("refs/tags/")
                ))),
            };
        }
        match (&source.branch, &source.tag, &source.commit) {
            (Some(branch), _, _) => named("branch", "refs/heads/", branch),
            (_, Some(tag), _) => named("tag", "refs/tags/", tag),
            (_, _, Some(commit)) if self.git.has_commit(commit).await => Ok((None, commit)),
            (_, _, Some(commit)) => {
                Err(missing(format!("Commit {commit} is on no branch or tag of {url}")))
            }
            _ => match refs.commits.get(git::HEAD) {
                Some(commit) => Ok((Some(refs.head()), commit)),
                None => Err(missing(format!(
                    "{url} has no default branch. Push one, or set source.git.branch. It has: {}",
                    refs.names("refs/heads/")
                ))),
            },
        }
    }
}

impl Refs {
    fn head(&self) -> &str {
        let branch =
            |line: &'_ str| line.starts_with("ref: refs/heads/") && line.ends_with("\tHEAD");
        let line = self.listing.lines().find(|line| branch(line));
        line.map_or("HEAD", |line| &line["ref: refs/heads/".len()..line.len() - "\tHEAD".len()])
    }

    fn names(&self, prefix: &str) -> String {
        let all: Vec<_> =
            self.commits.keys().filter_map(|name| name.strip_prefix(prefix)).collect();
        match all.len() {
            0 => "none".into(),
            1..=5 => all.join(", "),
            count => format!("{} and {} more", all[..5].join(", "), count - 5),
        }
    }
}

async fn keep_polling(
    repository: Weak<Repository>,
    mut watchers: watch::Receiver<HashMap<StackKey, Duration>>,
) {
    let mut last = Instant::now();
    let Some(mut polls) = repository.upgrade().map(|repository| repository.poll.subscribe()) else {
        return;
    };
    loop {
        let mut interval = watchers.borrow_and_update().values().copied().min().unwrap_or(RETRY);
        if let Some(poll) = polls.borrow_and_update().as_ref() {
            last = last.max(poll.started);
            if poll.refs.is_err() {
                interval = interval.min(RETRY);
            }
        }
        tokio::select! {
            changed = watchers.changed() => if changed.is_err() { return },
            changed = polls.changed() => if changed.is_err() { return },
            () = tokio::time::sleep_until(last + interval) => {
                let Some(repository) = repository.upgrade() else { return };
                // The watchers are woken, and each reports a failure in its own status.
                let _ = repository.refs(Some(Instant::now())).await;
                last = Instant::now();
            }
        }
    }
}
