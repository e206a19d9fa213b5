//! A checkout as it is on disk, recorded as a commit in a repository of Furrow's own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use furrow_api::{GitSource, Reason, Source};
use furrow_core::Problem;
use furrow_core::reconcile::dependencies::place;
use tokio::process::Command;

const BRANCH: &str = "working-tree";

/// The files that `git add --all` would take. Nothing is written in the user's repository.
pub struct WorkingTree {
    top: PathBuf,
    /// Furrow's own repository, which borrows the objects of the user's repository.
    repository: PathBuf,
    tree: String,
    remotes: Vec<String>,
}

fn failed(why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::SourceRefused, format!("The working tree can't be read: {why}"))
}

pub(crate) async fn output(command: &mut Command) -> Result<String, Problem> {
    let output = command.output().await.map_err(|error| failed(format!("git: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()),
        false => Err(failed(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

pub(crate) fn git(within: &Path, args: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(within).args(args).kill_on_drop(true);
    git
}

impl WorkingTree {
    /// Records the checkout that has `within`, but for the file `without`. The folder `repository` is made anew.
    pub async fn record(
        within: &Path,
        repository: PathBuf,
        without: Option<&Path>,
    ) -> Result<Self, Problem> {
        let top = PathBuf::from(output(&mut git(within, &["rev-parse", "--show-toplevel"])).await?);
        let objects =
            top.join(output(&mut git(&top, &["rev-parse", "--git-path", "objects"])).await?);
        let remotes = output(&mut git(&top, &["remote", "--verbose"])).await?;
        let remotes = remotes
            .lines()
            .filter_map(|line| Some(place(line.split_once('\t')?.1.rsplit_once(' ')?.0)));
        let mut own = Self { top, repository, tree: String::new(), remotes: remotes.collect() };

        if own.repository.exists() {
            std::fs::remove_dir_all(&own.repository).map_err(failed)?;
        }
        std::fs::create_dir_all(&own.repository).map_err(failed)?;
        output(&mut own.in_ours(&["init", "--bare", "--template=", "--initial-branch", BRANCH]))
            .await?;
        let alternates = own.repository.join("objects/info/alternates");
        std::fs::write(alternates, objects.as_os_str().as_encoded_bytes()).map_err(failed)?;

        // A file that is tracked stays, even if it is ignored.
        if output(&mut own.in_theirs(&["rev-parse", "--verify", "HEAD"])).await.is_ok() {
            output(&mut own.in_theirs(&["read-tree", "HEAD"])).await?;
        }
        output(&mut own.in_theirs(&["add", "--all"])).await?;
        if let Some(path) = without.and_then(|file| own.path_of(file)) {
            output(own.in_theirs(&["update-index", "--force-remove", "--"]).arg(path)).await?;
        }
        own.tree = output(&mut own.in_theirs(&["write-tree"])).await?;

        // Equal files give an equal commit.
        let mut commit = own.in_ours(&["commit-tree", "--no-gpg-sign", "-m", BRANCH, &own.tree]);
        for role in ["AUTHOR", "COMMITTER"] {
            let fields = [("NAME", "furrow"), ("EMAIL", "furrow"), ("DATE", "@0 +0000")];
            commit.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        let commit = output(&mut commit).await?;
        output(&mut own.in_ours(&["update-ref", "HEAD", &commit])).await?;
        Ok(own)
    }

    fn in_ours(&self, args: &[&str]) -> Command {
        let mut git = git(&self.repository, args);
        git.env("GIT_DIR", &self.repository).env_remove("GIT_WORK_TREE");
        git
    }

    /// With the user's settings and refs, and our index and objects.
    fn in_theirs(&self, args: &[&str]) -> Command {
        let lfs = format!("lfs.storage={}", self.repository.join("lfs").display());
        let mut git =
            git(&self.top, &[&["-c", "core.splitIndex=false", "-c", &lfs], args].concat());
        git.env("GIT_INDEX_FILE", self.repository.join("index"));
        git.env("GIT_OBJECT_DIRECTORY", self.repository.join("objects"));
        git
    }

    /// If `source` follows a branch of the user's repository, points it at this working tree. Returns whether it did.
    pub fn stand_in(&self, source: &mut Source) -> bool {
        let Some(git) = &mut source.git else { return false };
        let is_ours = Path::new(&git.url) == self.top || self.remotes.contains(&place(&git.url));
        let follows = is_ours
            && [&git.tag, &git.reference, &git.commit, &git.semver].iter().all(|one| one.is_none());
        if follows {
            let (url, branch) = (self.repository.display().to_string(), Some(BRANCH.into()));
            *git =
                GitSource { url, branch, secret_ref: None, proxy_secret_ref: None, ..git.clone() };
        }
        follows
    }

    /// Its files. They are read from a copy in `folder`, which must last as long as they are used.
    pub async fn snapshot(
        &self,
        folder: PathBuf,
    ) -> Result<std::sync::Arc<crate::Snapshot>, Problem> {
        let source = serde_json::json!({"git": {"url": self.repository, "branch": BRANCH}});
        let source: Source = serde_json::from_value(source).map_err(failed)?;
        std::fs::create_dir_all(&folder).map_err(failed)?;
        let sources =
            crate::Sources::new(folder, crate::LocalPaths::Allowed, crate::Waker::new().0);
        let access = crate::Access { grant: None, pinned: &Default::default() };
        Ok(sources
            .checkout(&Default::default(), &source, &access, crate::Freshness::Now)
            .await?
            .snapshot)
    }

    /// The checkout's root.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// A path's place in the checkout, unless it is outside or leads through a link.
    pub fn path_of(&self, path: &Path) -> Option<PathBuf> {
        let place = path.canonicalize().ok()?.strip_prefix(&self.top).ok()?.into();
        (!path.ancestors().any(Path::is_symlink)).then_some(place)
    }

    /// The files that were recorded.
    pub async fn files(&self) -> Result<BTreeSet<PathBuf>, Problem> {
        let names =
            output(&mut self.in_ours(&["ls-tree", "-r", "-z", "--name-only", &self.tree])).await?;
        Ok(names.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// The paths at which the tree differs from a commit of the user's.
    pub async fn changed_since(&self, revision: &str) -> Result<Vec<PathBuf>, Problem> {
        let name = format!("{revision}^{{tree}}");
        let base =
            output(&mut self.in_theirs(&["rev-parse", "--verify", "--end-of-options", &name]))
                .await;
        let base = base.map_err(|_| {
            let message = format!(
                "This checkout has no revision {revision:?}. A shallow clone must fetch it first"
            );
            Problem::new(Reason::RevisionNotFound, message)
        })?;
        let args = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", &base, &self.tree];
        let names = output(&mut self.in_theirs(&args)).await?;
        Ok(names.split_terminator('\0').map(PathBuf::from).collect())
    }
}
