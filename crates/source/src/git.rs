//! The one place that builds `git`'s commands for a copy of a remote repository.

mod lfs;
mod trees;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::credentials::access::{Grant, HostKeys, Setup, explain};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::watch;

use crate::github_app::{Rights, Tokens};
use crate::objects::Objects;
use crate::{Access, Commit, LocalPaths};

const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const FETCH_TIMEOUT: Duration = Duration::from_secs(600);
/// After so many fetches, the copy's loose objects are packed.
const FETCHES_PER_PACKING: usize = 16;
/// Where the remote's HEAD is kept, since it may be on no branch.
pub(crate) const HEAD: &str = "refs/furrow/HEAD";

/// A bare copy of one remote repository.
#[derive(Clone)]
pub(crate) struct Git {
    pub url: String,
    pub folder: PathBuf,
    local_paths: LocalPaths,
    grant: Option<Grant>,
    tokens: Arc<Tokens>,
    objects: Arc<Objects>,
    fetches: Arc<AtomicUsize>,
    /// The host keys that ssh goes by where the grant has no `known_hosts`.
    pinned: watch::Sender<HostKeys>,
}

fn command(folder: &Path, local_paths: LocalPaths) -> std::process::Command {
    let mut command = std::process::Command::new("git");
    // These are set inside a hook, and would point git at the hook's repository.
    for name in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    command.env("GIT_DIR", folder).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
    match local_paths {
        LocalPaths::Allowed => command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file"),
        // Where there are tenants, none of them gets this user's credential helpers or .netrc.
        LocalPaths::Refused => (command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("HOME", folder)
            .env_remove("NETRC"),
    };
    // A detached `gc` would outlive the command; a group of its own keeps ssh off the terminal.
    command.args(["-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"]);
    command.process_group(0);
    command
}

impl Git {
    pub fn new(
        url: String,
        folder: PathBuf,
        local_paths: LocalPaths,
        access: &Access,
        tokens: Arc<Tokens>,
    ) -> Self {
        // With `known_hosts`, one stack's old pin must not reach the others on this repository.
        let listed =
            access.grant.as_ref().is_some_and(|grant| grant.keys.contains_key("known_hosts"));
        let pinned = if listed { HostKeys::default() } else { access.pinned.of(&url) };
        let copy = folder.clone();
        Self {
            objects: Objects::new(move || command(&copy, local_paths)),
            url,
            folder,
            local_paths,
            grant: access.grant.clone(),
            tokens,
            fetches: Arc::default(),
            pinned: watch::Sender::new(pinned),
        }
    }

    /// Runs a command that reaches the remote. The grant is in files only for so long.
    async fn remote(&self, args: &[&str], timeout: Duration) -> Result<String, Problem> {
        let grant = match &self.grant {
            Some(grant) => Some(self.tokens.redeem(grant, Rights::Fetch).await?),
            None => None,
        };
        let unwritten = |error: io::Error| {
            self.unavailable(format!("git's settings can't be written: {error}"))
        };
        let private = Permissions::from_mode(0o700);
        let files = tempfile::Builder::new()
            .prefix("furrow-git-")
            .permissions(private.clone())
            .tempdir()
            .map_err(unwritten)?;
        let (path, ambient) =
            (files.path().to_string_lossy(), self.local_paths == LocalPaths::Allowed);
        let setup = Setup::new(&path, grant.as_slice(), &self.host_keys(), ambient, |name| {
            std::env::var(name).ok()
        });
        for (name, text) in &setup.files {
            let file = files.path().join(name);
            fs::write(&file, text)
                .and_then(|()| fs::set_permissions(&file, private.clone()))
                .map_err(unwritten)?;
        }
        let mut command = self.command();
        for (name, value) in &setup.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let output = self.complete(command.args(args), &[], timeout).await;
        let pinned = fs::read_to_string(files.path().join(Setup::PINNED)).map_err(unwritten)?;
        self.pinned.send_replace(HostKeys::parse(&pinned));
        Ok(String::from_utf8_lossy(&output?).into_owned())
    }

    /// The host keys that ssh goes by where the grant has no `known_hosts`.
    pub fn host_keys(&self) -> HostKeys {
        self.pinned.borrow().clone()
    }

    /// The address without a user's name and a query, either of which may be a token.
    pub fn shown_url(&self) -> String {
        match self.url.split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => {
                let rest = rest.split('?').next().unwrap_or(rest);
                let host =
                    rest.split('/').next().and_then(|text| text.rfind('@')).map_or(0, |at| at + 1);
                format!("{scheme}://{}", &rest[host..])
            }
            _ => self.url.clone(),
        }
    }

    fn unavailable(&self, cause: impl AsRef<str>) -> Problem {
        let url = self.shown_url();
        // Git leaves the user's name out of its own messages, but not the query.
        let query = self.url.find('?').map_or("", |at| &self.url[at..]);
        let cause = cause.as_ref().replace(&self.url, &url).replace(query, "");
        Problem::new(Reason::SourceUnavailable, format!("Can't read {url}: {cause}"))
    }

    fn command(&self) -> Command {
        let mut command = Command::from(command(&self.folder, self.local_paths));
        command.kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    async fn run(
        &self,
        args: &[&str],
        input: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>, Problem> {
        self.complete(self.command().args(args), input, timeout).await
    }

    async fn complete(
        &self,
        command: &mut Command,
        input: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>, Problem> {
        let spawned = command.spawn();
        let mut child =
            spawned.map_err(|error| self.unavailable(format!("git can't be run: {error}")))?;
        let (stdin, group) =
            (child.stdin.take(), child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit status says why.
                let _ = stdin.write_all(input).await;
            }
        };
        let both = async { tokio::join!(feed, child.wait_with_output()).1 };
        let mut both = std::pin::pin!(both);
        let output = (tokio::time::timeout(timeout, &mut both).await)
            // Kill git's whole process group, or its ssh or HTTP helper would keep waiting.
            .inspect_err(|_| {
                group
                    .into_iter()
                    .for_each(|group| kill_process_group(group, Signal::KILL).unwrap_or_default())
            })
            .map_err(|_| self.unavailable(format!("no answer in {} seconds", timeout.as_secs())))?
            .map_err(|error| self.unavailable(error.to_string()))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let first = stderr.lines().find(|line| !line.trim().is_empty());
            let cause = explain(&stderr).or(first).unwrap_or("git failed");
            return Err(self.unavailable(cause.trim_start_matches("fatal: ")));
        }
        Ok(output.stdout)
    }

    async fn text(&self, args: &[&str], timeout: Duration) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.run(args, &[], timeout).await?).into_owned())
    }

    /// Held while a git may have locks in the copy. Previews fetch beside the polls, and a copy has
    /// two pollers for a while after its credential is rotated.
    fn writing(&self) -> Option<File> {
        File::open(&self.folder).ok().filter(|folder| folder.lock_shared().is_ok())
    }

    /// Clears the locks of a git that was killed, unless they may be those of one that lives.
    fn clear_locks(&self) -> io::Result<()> {
        let folder = File::open(&self.folder)?;
        if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(());
        }
        for entry in walkdir::WalkDir::new(&self.folder).into_iter().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Makes the copy if it is new, and clears the locks of a git that was killed in it.
    pub async fn open(&self) -> Result<(), Problem> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| self.clear_locks())
            .map_err(|error| self.unavailable(error.to_string()))?;
        let _writing = self.writing();
        self.text(&["init", "--quiet", "--bare", "--template="], LIST_TIMEOUT).await.map(drop)
    }

    /// The remote's HEAD, branches and tags, as `ls-remote` prints them.
    pub async fn list_remote(&self) -> Result<String, Problem> {
        let args =
            ["ls-remote", "--symref", "--", &self.url, "HEAD", "refs/heads/*", "refs/tags/*"];
        self.remote(&args, LIST_TIMEOUT).await
    }

    /// Fetches every branch and tag, and returns the commit of each.
    pub async fn fetch(&self, with_head: bool) -> Result<BTreeMap<String, String>, Problem> {
        let head = format!("+HEAD:{HEAD}");
        let mut args =
            vec!["fetch", "--quiet", "--prune", "--no-tags", "--update-shallow", "--", &self.url];
        args.extend(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
        args.extend(with_head.then_some(head.as_str()));
        let _writing = self.writing();
        self.remote(&args, FETCH_TIMEOUT).await?;
        if self.fetches.fetch_add(1, Ordering::Relaxed) % FETCHES_PER_PACKING
            == FETCHES_PER_PACKING - 1
        {
            tokio::spawn(self.clone().pack());
        }
        let format = "--format=%(refname) %(objectname) %(*objectname)";
        let refs = self.text(&["for-each-ref", format], LIST_TIMEOUT).await?;
        // An annotated tag has its commit last.
        let pair = |line: &str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_owned(), words.last()?.to_owned()))
        };
        Ok(refs.lines().filter_map(pair).filter(|(name, _)| with_head || name != HEAD).collect())
    }

    /// Packs the loose objects, each of which takes a block of the disk. Git alone would wait for
    /// thousands of them.
    async fn pack(self) {
        let settings = [
            // Pull requests and their merges are on no ref, and would otherwise stay loose.
            "gc.cruftPacks=true",
            // The first clone is not written again.
            "gc.bigPackThreshold=16m",
            // A fetch may be changing the refs.
            "gc.packRefs=false",
            "gc.writeCommitGraph=false",
        ];
        let mut args = Vec::from_iter(settings.into_iter().flat_map(|setting| ["-c", setting]));
        args.extend(["gc", "--quiet"]);
        let _writing = self.writing();
        // A failure costs only room, until the next time.
        let _ = self.run(&args, &[], FETCH_TIMEOUT).await;
    }

    /// Fetches a commit that is on no branch or tag: by a ref, or by its hash if the server allows that.
    pub async fn fetch_commit(&self, commit: &str) -> Result<(), Problem> {
        let _writing = self.writing();
        self.remote(&["fetch", "--quiet", "--no-tags", "--", &self.url, commit], FETCH_TIMEOUT)
            .await
            .map(drop)
    }

    pub async fn has_commit(&self, commit: &str) -> bool {
        self.text(&["cat-file", "-e", &format!("{commit}^{{commit}}")], LIST_TIMEOUT).await.is_ok()
    }

    /// Whether HEAD, a branch or a tag leads to the commit. The copy also has those of pull requests.
    pub async fn is_on_a_ref(&self, commit: &str) -> bool {
        // One walk from all of them, however many tags there are.
        let (commit, head) = (format!("{commit}^{{commit}}"), format!("--glob={HEAD}*"));
        let args = ["rev-list", "--max-count=1", &commit, "--not", "--branches", "--tags", &head];
        self.text(&args, LIST_TIMEOUT).await.is_ok_and(|beyond| beyond.is_empty())
    }

    /// The tree that merging two commits gives, or the files in which they conflict.
    pub async fn merge(
        &self,
        base: &str,
        head: &str,
    ) -> Result<Result<String, Vec<String>>, Problem> {
        // Only with --stdin is a conflict no failure. It prints 1 or 0, the tree, and then those files.
        let args = [
            "merge-tree",
            "--stdin",
            "--name-only",
            "--no-messages",
            "--allow-unrelated-histories",
        ];
        let output = self.run(&args, format!("{base} {head}\n").as_bytes(), FETCH_TIMEOUT).await?;
        let output = String::from_utf8_lossy(&output);
        let mut parts = output.split('\0').filter(|part| !part.is_empty()).map(String::from);
        match (parts.next().as_deref(), parts.next()) {
            (Some("1"), Some(tree)) => Ok(Ok(tree)),
            _ => Ok(Err(parts.collect())),
        }
    }

    /// Whether `commit` is `tip`, or comes before it.
    pub async fn contains(&self, tip: &str, commit: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", "--", commit, tip], &[], LIST_TIMEOUT)
            .await
            .is_ok()
    }

    /// What a command that only reads the copy prints.
    pub async fn ask(&self, args: &[&str]) -> Result<Vec<u8>, Problem> {
        self.run(args, &[], LIST_TIMEOUT).await
    }

    /// The newest of the last commits up to `tip` that added `text`.
    pub async fn commit_adding(&self, tip: &str, text: &str) -> Option<Commit> {
        let recent =
            self.run(&["rev-list", "--max-count=200", tip], &[], LIST_TIMEOUT).await.ok()?;
        let search = format!("-S{text}");
        let args = [
            "log",
            "--stdin",
            "--no-walk=unsorted",
            "--no-patch",
            "--format=%H %an <%ae>",
            &search,
        ];
        let found = String::from_utf8(self.run(&args, &recent, LIST_TIMEOUT).await.ok()?).ok()?;
        let (id, author) = found.lines().next()?.split_once(' ')?;
        Some(Commit { id: id.into(), author: author.into() })
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_error_has_no_token_from_the_address() {
        let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let (folder, url) =
            (tempfile::tempdir().unwrap(), format!("http://hunter2@{closed}/a.git?key=hunter3"));
        let access = Access { grant: None, pinned: &HostKeys::default() };
        let git = Git::new(url, folder.path().into(), LocalPaths::Refused, &access, Arc::default());
        let message = git.list_remote().await.unwrap_err().message;
        assert!(message.contains("/a.git") && !message.contains("hunter"), "{message}");
    }

    #[tokio::test]
    async fn locks_are_cleared_only_while_nothing_fetches_into_the_copy() {
        let folder = tempfile::tempdir().unwrap();
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("git://{}/infra", server.local_addr().unwrap());
        let access = Access { grant: None, pinned: &HostKeys::default() };
        let [one, other] = [(); 2].map(|()| {
            Git::new(
                url.clone(),
                folder.path().into(),
                LocalPaths::Refused,
                &access,
                Arc::default(),
            )
        });
        let lock = folder.path().join("packed-refs.lock");
        one.open().await.unwrap();
        let meanwhile = async {
            let unanswered = server.accept().await.unwrap();
            fs::write(&lock, "").unwrap();
            other.open().await.unwrap();
            drop(unanswered);
        };
        tokio::select! {
            ended = one.fetch_commit("refs/pull/1/head") => panic!("{ended:?}"),
            () = meanwhile => {}
        }
        assert!(lock.exists());

        // A child of another test has this process's files open until it starts its program.
        let cleared = async {
            while lock.exists() {
                other.open().await.unwrap();
            }
        };
        tokio::time::timeout(LIST_TIMEOUT, cleared).await.unwrap();
    }
}
