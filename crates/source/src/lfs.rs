//! Files that a repository keeps in Git LFS.
//!
//! A snapshot has such a file under its real size and digest, which its pointer tells. Its bytes are
//! fetched when they are first needed, by the real `git lfs` and with the source's credentials.
//! A pointer is never handed on in place of its file.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use furrow_api::Reason;
use furrow_core::{Digest, Problem};
use tokio::runtime::Handle;

use crate::git::Git;

/// What stands in Git for a file in LFS.
#[derive(Clone)]
pub(crate) struct Pointer {
    pub digest: Digest,
    pub size: u64,
}

impl Pointer {
    /// The sizes that a pointer can have.
    pub const SIZES: std::ops::Range<u64> = 100..1024;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        let is_lfs = |version: &str| version.contains("git-lfs") || version.contains("hawser");
        text.lines().next()?.strip_prefix("version ").filter(|version| is_lfs(version))?;
        let digest = field("oid sha256:")
            .filter(|oid| oid.len() == 64 && oid.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some(Self {
            digest: digest.to_owned().try_into().ok()?,
            size: field("size ")?.parse().ok()?,
        })
    }
}

/// The LFS server of one commit, and the objects that have been fetched from it.
pub(crate) struct Lfs {
    git: Git,
    /// The server's address, if the commit's `.lfsconfig` names one.
    url: Option<String>,
    runtime: Handle,
}

/// One file in LFS.
#[derive(Clone)]
pub(crate) struct LargeFile {
    pub lfs: Arc<Lfs>,
    pub pointer: Pointer,
    /// The id of the pointer's blob.
    pub blob: String,
}

impl Lfs {
    pub fn new(git: Git, url: Option<String>) -> Arc<Self> {
        Arc::new(Self { git, url, runtime: Handle::current() })
    }
}

impl LargeFile {
    fn path(&self) -> PathBuf {
        let oid = self.pointer.digest.as_str();
        self.lfs.git.folder.join(format!("lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4]))
    }

    /// `git lfs` puts an object in its place only once it has checked its digest.
    pub fn is_fetched(&self) -> bool {
        self.path().metadata().is_ok_and(|found| found.len() == self.pointer.size)
    }

    /// Opens the file, and fetches it first if need be. This blocks.
    pub fn open(&self) -> io::Result<File> {
        if !self.is_fetched() {
            let (own, (send, fetched)) = (self.clone(), mpsc::channel());
            self.lfs.runtime.spawn(async move { send.send(fetch(&[&own]).await) });
            fetched
                .recv()
                .map_err(io::Error::other)?
                .map_err(|problem| io::Error::other(problem.message))?;
        }
        File::open(self.path())
    }
}

/// Fetches those of the files that are not here yet, with one request for each repository.
pub(crate) async fn fetch(files: &[&LargeFile]) -> Result<(), Problem> {
    let mut missing = Vec::from_iter(files.iter().copied().filter(|file| !file.is_fetched()));
    let mut outcome = Ok(());
    while let Some(lfs) = missing.first().map(|file| file.lfs.clone()) {
        let own = Vec::from_iter(missing.extract_if(.., |file| Arc::ptr_eq(&file.lfs, &lfs)));
        let blobs = Vec::from_iter(own.iter().map(|file| file.blob.as_str()));
        outcome = outcome.and(lfs.git.fetch_lfs(lfs.url.as_deref(), &blobs).await);
    }
    match files.iter().all(|file| file.is_fetched()) {
        true => Ok(()),
        false => {
            outcome.and(Err(Problem::new(Reason::SourceUnavailable, "git lfs has not fetched it")))
        }
    }
}
