//! All the sources that one controller reads.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use furrow_api::{GitSource, Reason, Source, Span, StackKey};
use furrow_core::credentials::access::{Grant, HostKeys};
use furrow_core::{Digest, Hasher, Problem};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::artifact::Artifact;
use crate::git::Git;
use crate::github_app::{Rights, Tokens};
use crate::packing::Archives;
use crate::poller::Poller;
use crate::repository::Repository;
use crate::source_waker::SourceWaker;
use crate::waker::Waker;
use crate::watched::{Watch, Watched};
use crate::{FluxArtifact, Snapshot};

/// Whether a source may be a path on this machine. With several tenants, that would let one read another's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalPaths {
    /// Local paths are allowed, because there are no tenants.
    Allowed,
    /// Local paths are refused, because tenants share the machine.
    Refused,
}

/// How recent a repository's refs must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// As of the last poll.
    Polled,
    /// As of now.
    Now,
    /// At least as recent as this instant. Callers that pass the same instant share one poll.
    Since(Instant),
}

impl Freshness {
    fn since(self) -> Option<Instant> {
        match self {
            Self::Polled => None,
            Self::Now => Some(Instant::now()),
            Self::Since(moment) => Some(moment),
        }
    }
}

/// Whether git takes the address for a path: it does unless a colon comes before any slash.
pub fn is_path(url: &str) -> bool {
    url.split('/').next().is_none_or(|start| !start.contains(':'))
}

/// A revision and its files.
#[derive(Clone)]
pub struct Checkout {
    /// The revision, such as `main@sha1:…` or `inline@sha256:…`.
    pub revision: String,
    /// The commit, if the source is Git.
    pub commit: Option<String>,
    /// The files.
    pub snapshot: Arc<Snapshot>,
    /// The host keys that the repository was trusted by.
    pub host_keys: HostKeys,
}

impl Checkout {
    /// Creates a checkout of a source that is not Git.
    pub fn of(revision: String, snapshot: Arc<Snapshot>) -> Self {
        Self { revision, commit: None, snapshot, host_keys: HostKeys::default() }
    }
}

/// How a stack reaches its repository.
pub struct Access<'a> {
    /// Its credentials.
    pub grant: Option<Grant>,
    /// The host keys that it has pinned.
    pub pinned: &'a HostKeys,
}

/// Fetches sources, polls them, and wakes the stacks whose repository has changed.
pub struct Sources {
    pub(crate) folder: PathBuf,
    local_paths: LocalPaths,
    pub(crate) source_waker: Arc<SourceWaker>,
    pub(crate) archives: Mutex<Archives>,
    watched: Mutex<Watched>,
    tokens: Arc<Tokens>,
    /// For each copy of a submodule, the snapshots that it has been added to.
    pub(crate) submodules: Mutex<HashMap<PathBuf, Arc<Mutex<Grafts>>>>,
}

type Grafts = HashMap<Digest, Weak<Snapshot>>;

pub(crate) fn changed() -> Problem {
    Problem::new(Reason::Superseded, "The source has changed meanwhile")
}

impl Sources {
    /// Sources whose copies of repositories are kept in `folder`.
    pub fn new(folder: PathBuf, local_paths: LocalPaths, waker: Waker) -> Self {
        Self {
            folder,
            local_paths,
            source_waker: Arc::new(SourceWaker::new(waker)),
            archives: Mutex::default(),
            watched: Mutex::default(),
            tokens: Arc::default(),
            submodules: Mutex::default(),
        }
    }

    /// The grant as git or an API can use it: with a token in place of a GitHub App's keys.
    pub async fn redeem(&self, grant: &Grant, rights: Rights) -> Result<Grant, Problem> {
        self.tokens.redeem(grant, rights).await
    }

    pub(crate) fn git(
        &self,
        url: String,
        folder: PathBuf,
        access: &Access,
    ) -> Result<Git, Problem> {
        self.admit(&url)?;
        Ok(Git::new(url, folder, self.local_paths, access, self.tokens.clone()))
    }

    /// The files that `source` names. From now on `stack` is woken when they may have changed.
    pub async fn checkout(
        &self,
        stack: &StackKey,
        source: &Source,
        access: &Access<'_>,
        freshness: Freshness,
    ) -> Result<Checkout, Problem> {
        self.checkout_in((stack, 0), source, access, freshness).await
    }

    /// Returns the files of an artifact that Flux has published, and watches it for `stack`. The
    /// artifact is fetched once for all the Stacks that name it.
    pub async fn published(
        &self,
        stack: &StackKey,
        artifact: FluxArtifact,
        freshness: Freshness,
    ) -> Result<Checkout, Problem> {
        let key = Digest::of(format!("{artifact:?}"));
        let start =
            || Watch::Artifact(Poller::start(Artifact::Flux(artifact), self.source_waker.clone()));
        let Watch::Artifact(poller) = self.join((stack, 0), key, Span::seconds(3600), start).await
        else {
            return Err(changed());
        };
        let fetched = poller.seen(freshness.since()).await?;
        Ok(Checkout::of(fetched.revision.clone(), fetched.snapshot.clone()))
    }

    /// Checks out one of a Stack's several sources, by its index. [`Self::checkout`] uses index 0.
    pub async fn checkout_in(
        &self,
        index: (&StackKey, usize),
        source: &Source,
        access: &Access<'_>,
        freshness: Freshness,
    ) -> Result<Checkout, Problem> {
        let since = freshness.since();
        let (revision, snapshot) = match (self.watch(index, source, access).await?, &source.git) {
            (Some(Watch::Git(poller)), Some(git)) => {
                return poller.remote.checkout(&*poller.seen(since).await?, git).await;
            }
            (Some(Watch::Artifact(poller)), _) => {
                let fetched = poller.seen(since).await?;
                (fetched.revision.clone(), fetched.snapshot.clone())
            }
            _ => {
                let snapshot =
                    Snapshot::inline(source.inline.as_ref().unwrap_or(&Default::default()))?;
                (format!("inline@sha256:{}", &snapshot.digest.as_str()[..12]), Arc::new(snapshot))
            }
        };
        Ok(Checkout::of(revision, snapshot))
    }

    fn admit(&self, url: &str) -> Result<(), Problem> {
        let remote = !is_path(url);
        let message = match self.local_paths {
            LocalPaths::Refused if !remote || url.starts_with("file:") => {
                "source.git.url is a local path, which only furrow up, plan and apply allow. \
                 Use an https, ssh or git address"
            }
            LocalPaths::Allowed if !remote && !url.starts_with('/') => {
                "source.git.url must be an address or an absolute path"
            }
            _ => return Ok(()),
        };
        Err(Problem::new(Reason::InvalidSpec, message))
    }

    /// `None` for a source that is not remote.
    async fn watch(
        &self,
        (stack, index): (&StackKey, usize),
        source: &Source,
        access: &Access<'_>,
    ) -> Result<Option<Watch>, Problem> {
        let (source_waker, grant) = (self.source_waker.clone(), access.grant.clone());
        let of_artifact = |artifact| Watch::Artifact(Poller::start(artifact, source_waker.clone()));
        let (name, interval, start): (_, Span, Box<dyn FnOnce() -> Watch + Send>) = match source
            .clone()
        {
            Source { git: Some(git), .. } => {
                let copy = self.git(git.url.clone(), self.folder_of(stack, &git), access)?;
                let name = copy.folder.display().to_string();
                (
                    name,
                    git.interval,
                    Box::new(|| {
                        Watch::Git(Poller::start(Repository::new(copy), source_waker.clone()))
                    }),
                )
            }
            Source { oci: Some(oci), .. } => {
                let name = format!("{:?}", (&oci.url, source.selector(), oci.insecure));
                (name, oci.interval, Box::new(|| of_artifact(Artifact::Oci(oci, grant))))
            }
            Source { bucket: Some(bucket), .. } => {
                let name = format!("{:?}", (source.address(), &bucket.region));
                (name, bucket.interval, Box::new(|| of_artifact(Artifact::Bucket(bucket, grant))))
            }
            Source { helm: Some(helm), .. } => {
                let name = format!("{:?}", (helm.address(), &helm.version, helm.insecure));
                (name, helm.interval, Box::new(|| of_artifact(Artifact::Chart(helm, grant))))
            }
            _ => {
                self.watched.lock().await.leave(&(stack.clone(), index));
                return Ok(None);
            }
        };
        let mut hasher = Hasher::default();
        access.grant.iter().for_each(|grant| grant.hash_into(&mut hasher));
        Ok(Some(self.join((stack, index), hasher.part(name).digest(), interval, start).await))
    }

    async fn join(
        &self,
        (stack, index): (&StackKey, usize),
        key: Digest,
        interval: Span,
        start: impl FnOnce() -> Watch,
    ) -> Watch {
        self.watched.lock().await.join(&(stack.clone(), index), key, interval.duration(), start)
    }

    /// The copy goes by the Secrets' names, so that rotating a credential needs no new clone.
    fn folder_of(&self, stack: &StackKey, source: &GitSource) -> PathBuf {
        let mut hasher = Hasher::default();
        for secret in [&source.secret_ref, &source.proxy_secret_ref].into_iter().flatten() {
            hasher.part(&stack.namespace).part(secret.to_string());
        }
        self.folder.join(&hasher.part(&source.url).digest().as_str()[..24])
    }

    /// Stops polling for `stack`.
    pub async fn forget(&self, stack: &StackKey) {
        self.source_waker.forget(stack);
        self.forget_from(stack, 0).await;
    }

    /// Stops polling the Stack's sources from index `first` on.
    pub async fn forget_from(&self, stack: &StackKey, first: usize) {
        self.watched.lock().await.leave_from(stack, first);
    }

    /// The repository that `stack` last checked out.
    pub(crate) async fn repository(&self, stack: &StackKey) -> Option<Arc<Poller<Repository>>> {
        self.repository_in((stack, 0)).await
    }

    pub(crate) async fn repository_in(
        &self,
        (stack, index): (&StackKey, usize),
    ) -> Option<Arc<Poller<Repository>>> {
        match self.watched.lock().await.get(&(stack.clone(), index))? {
            Watch::Git(poller) => Some(poller.clone()),
            Watch::Artifact(_) => None,
        }
    }

    /// Starts a poll of the repositories of these stacks, which wakes them if there is news.
    pub async fn poll(&self, stacks: &[StackKey]) {
        let (since, mut pollers) = (Instant::now(), Vec::new());
        for stack in stacks {
            let found = self.repository(stack).await;
            pollers.extend(
                found.filter(|found| !pollers.iter().any(|known| Arc::ptr_eq(known, found))),
            );
        }
        for poller in pollers {
            tokio::spawn(async move { drop(poller.seen(Some(since)).await) });
        }
    }
}

#[cfg(test)]
mod tests;
