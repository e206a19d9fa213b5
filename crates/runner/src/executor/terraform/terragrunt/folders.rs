//! The folders that Terragrunt makes: its cache, and the units of a stack file. Also which files of the
//! source a plan in the cache has read.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use furrow_api::Reason;
use furrow_core::terragrunt::{Found, STACK_FILE, UNIT_FILE};
use furrow_core::{Hasher, Problem, Read, Reads};
use walkdir::WalkDir;

use super::config::Config;
use super::process::Running;
use super::shim::Call;
use super::{Unit, unserved};
use crate::executor::Folder;
use crate::executor::terraform::{Execution, bundle};
use crate::executor::workdir::folder::remove;
use crate::executor::workdir::needs::OVERRIDE;
use crate::observer::Observer;
use crate::protocol::{TerraformOrder, fault};

pub(super) use furrow_core::terragrunt::CACHE;

/// Terragrunt calls `init` if it finds this in the engine's folder.
const INIT_REQUIRED: &str = ".terragrunt-init-required";
/// A Terragrunt that is killed leaves this, and it would win over the inputs of the next.
const NULL_INPUTS: &str = ".terragrunt-null-vars.auto.tfvars.json";
/// The commands whose hooks run with a plan.
const OF_PLAN: [&str; 4] = ["terragrunt-read-config", "init-from-module", "init", "plan"];

/// Makes the source an empty Git repository, for `get_repo_root()` and the like.
pub fn pass_for_repository(root: &Path) -> io::Result<()> {
    ["objects", "refs"]
        .iter()
        .try_for_each(|name| fs::create_dir_all(root.join(".git").join(name)))?;
    fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n")
}

/// Removes what Terragrunt has made from other inputs than the order's. It leaves a file whose `generate`
/// block is gone, and never fetches a branch again.
pub(crate) fn clear_stale(folder: &mut Folder, order: &TerraformOrder) -> io::Result<()> {
    let Some(asked) = &order.terragrunt else {
        folder.stamp.engine_folder = None;
        return Ok(());
    };
    let inputs =
        serde_json::to_vec(&(&asked.dependencies, &asked.version, &order.engine.providers))?;
    let key = Hasher::default()
        .part(order.setup.source.digest.as_str())
        .part(inputs)
        .digest()
        .to_string();
    let last = order.plan().and_then(|plan| plan.remote_modules.as_ref());
    let has_other_modules =
        last.is_some_and(|last| Some(last) != folder.stamp.remote_modules.as_ref());
    if folder.stamp.unit == key && !order.upgrades() && !has_other_modules {
        return Ok(());
    }
    remove(&folder.module().join(CACHE))?;
    bundle::clear_strays(folder)?;
    (folder.stamp.unit, folder.stamp.engine_folder) = (key, None);
    folder.stamp.init.clear();
    Ok(())
}

impl Execution<'_> {
    /// Runs a command of Terragrunt's, and returns what it has read.
    pub(super) async fn ask_watched(
        &mut self,
        unit: &mut Unit,
        folder: &str,
        args: &[&str],
    ) -> Result<(Running, Reads), Problem> {
        let observer = Observer {
            root: unit.terragrunt.root.clone(),
            log: self.folder.scratch().join("terragrunt.reads"),
        };
        remove(&observer.log).map_err(fault)?;
        let mut ended = self.ask_terragrunt(unit, folder, args, Some(&observer)).await?;
        let mut seen = observer.seen();
        if seen.is_disturbed {
            ended = self.ask_terragrunt(unit, folder, args, None).await?;
            seen.reads = Reads::everything();
        }
        self.watching.more.extend(&seen.reads);
        Ok((ended, seen.reads))
    }

    async fn generate(&mut self, unit: &mut Unit, stack: &str) -> Result<(), Problem> {
        let (mut ended, reads) = self.ask_watched(unit, stack, &["stack", "generate"]).await?;
        self.learn_of_reads(unit, &reads).await?;
        if ended.has_succeeded() {
            return Ok(());
        }
        ended.release_log(&self.report);
        Err(self.explain(unit, Reason::InitFailed, &ended.first_error()))
    }

    /// Generates the units of the stack file in the folder `stack`, unless this one is there.
    pub(super) async fn generate_unit(
        &mut self,
        unit: &mut Unit,
        stack: &str,
    ) -> Result<(), Problem> {
        let file = self.folder.module().join(UNIT_FILE);
        if file.exists() {
            self.watching.has_gaps = true;
            return Ok(());
        }
        self.generate(unit, stack).await?;
        if !file.exists() {
            let path = &self.order.setup.source.path;
            return Err(Problem::new(
                Reason::PathNotFound,
                format!("The stack file in {stack:?} generates no unit {path:?}"),
            ));
        }
        self.folder.add_files(self.order)
    }

    /// Generates the units that this one depends on, directly or not, and that other stack files have.
    /// Returns whether there were any.
    pub(super) async fn generate_dependencies(&mut self, unit: &mut Unit) -> Result<bool, Problem> {
        if !self.folder.stamp.files.iter().any(|file| file.ends_with(STACK_FILE)) {
            return Ok(false);
        }
        let (root, mut generated) = (unit.terragrunt.root.clone(), BTreeSet::new());
        let (mut unread, mut seen) = (vec![self.order.setup.source.path.clone()], BTreeSet::new());
        while let Some(path) = unread.pop() {
            let exists = || root.join(&path).join(UNIT_FILE).exists();
            let mut above = Path::new(&path).ancestors().filter_map(Path::to_str);
            let stack = above.find(|one| {
                self.folder.has_committed(&self.folder.source().join(one).join(STACK_FILE))
            });
            if let Some(stack) =
                stack.filter(|stack| !exists() && generated.insert(stack.to_string()))
            {
                self.generate(unit, stack).await?;
            }
            if exists() && seen.insert(path.clone()) {
                unread.extend(self.find_dependencies(unit, &path).await?);
            }
        }
        Ok(!generated.is_empty())
    }

    /// Reports the units that the stack file in the order's folder generates.
    pub(super) async fn list_units(&mut self, unit: &mut Unit) -> Result<(), Problem> {
        if !self.is_fresh_plan() {
            return Err(unserved(
                "it is a stack file, which has no state. Each of its units has its own",
            ));
        }
        let order = self.order;
        let stack = &order.setup.source.path;
        self.generate(unit, stack).await?;
        let ended = self.ask_terragrunt(unit, stack, &["find", "--json"], None).await?;
        let found = Found::parse(&ended.printed)
            .ok_or_else(|| self.explain(unit, Reason::InitFailed, &ended.first_error()))?;
        let paths = found
            .iter()
            .filter(|one| one.is_unit())
            .filter_map(|one| furrow_core::joined(stack, &one.path));
        let is_generated = |path: &String| {
            !self.folder.has_committed(&self.folder.source().join(path).join(UNIT_FILE))
        };
        self.finished.plan.terragrunt.units = Some(paths.filter(is_generated).collect());
        Ok(())
    }

    /// Has Terragrunt call `init` in a folder that it has prepared before. Only that call has the backend's settings.
    pub(super) fn ask_for_init(&self) {
        let folders = WalkDir::new(self.folder.module().join(CACHE)).into_iter();
        let folders = folders.filter_entry(|entry| {
            entry.file_name() != ".git"
                && !entry.path().parent().is_some_and(|up| up.ends_with(".terraform"))
        });
        for entry in folders.flatten().filter(|entry| entry.file_name() == ".terraform") {
            // If this fails, so does the wait for that call.
            let _ = fs::write(entry.path().with_file_name(INIT_REQUIRED), "");
            let _ = remove(&entry.path().with_file_name(NULL_INPUTS));
        }
    }

    /// The folder of the source that Terragrunt copies, and the module's path in it, if the source is local.
    fn local_source(&self, unit: &Unit, config: &Config) -> Option<(String, String)> {
        let source = config.terraform.source.as_str();
        let (copied, module) = source.split_once("//").unwrap_or((source, ""));
        let is_local = source.is_empty() || source.starts_with(['.', '/']);
        let copied = unit
            .terragrunt
            .root
            .join(&self.order.setup.source.path)
            .join(copied)
            .canonicalize()
            .ok()
            .filter(|_| is_local)?;
        Some((copied.strip_prefix(&unit.terragrunt.root).ok()?.to_str()?.into(), module.into()))
    }

    /// The observer for `terragrunt run`, if that may read more than `render` has. Otherwise it would only
    /// be seen to copy a whole folder of modules, of which the engine reads one.
    pub(super) fn observer_of_run(&mut self, unit: &Unit) -> Option<Observer> {
        let is_mapped = unit
            .terragrunt
            .env()
            .keys()
            .any(|name| name.to_string_lossy().starts_with("TG_SOURCE"));
        let Some(config) =
            unit.config.as_ref().filter(|config| !is_mapped && !config.has_hooks_for(&OF_PLAN))
        else {
            // With a cache, it does not read the source again.
            self.watching.has_gaps |= self.folder.module().join(CACHE).exists();
            return self.watching.observer.clone();
        };
        let own = unit.terragrunt.root.join(&self.order.setup.source.path);
        for file in
            config.terraform.extra_arguments.values().flat_map(|one| &one.optional_var_files)
        {
            let file = own.join(file);
            let path = file
                .strip_prefix(&unit.terragrunt.root)
                .ok()
                .and_then(|path| furrow_core::joined("", path.to_str()?));
            path.iter().for_each(|path| self.watching.more.add(path, Read::Opened));
        }
        if let Some((copied, module)) = self.local_source(unit, config) {
            furrow_core::joined(&copied, &module)
                .iter()
                .for_each(|path| self.watching.more.add(path, Read::Whole));
        }
        None
    }

    /// Moves the order's work to the folder in which Terragrunt has called the engine.
    pub(super) fn enter_engine_folder(&mut self, unit: &Unit, call: &Call) -> Result<(), Problem> {
        let path = call.folder.strip_prefix(&unit.terragrunt.root).map_err(fault)?;
        self.folder.enter_engine_folder(path);
        self.engine.enter(self.folder.module());
        // Terragrunt has copied the order's own files, and those copies must go with the order too.
        self.folder.add_files(self.order)?;
        let Some(config) = &unit.config else { return Ok(()) };
        // The cache has two levels of folders that are named by hashes.
        let depth = Path::new(&self.order.setup.source.path).components().count() + 3;
        let fetched = PathBuf::from_iter(path.components().take(depth));
        match self.local_source(unit, config) {
            Some((copied, module)) => {
                self.report.folder = furrow_core::joined(&copied, &module).unwrap_or_default();
                self.watching.copy = Some((fetched, copied));
            }
            None => {
                let made = config
                    .generated_files()
                    .chain([OVERRIDE])
                    .map(|name| self.folder.module().join(name));
                let own = fs::read_dir(self.folder.unit())
                    .map_err(fault)?
                    .flatten()
                    .map(|file| self.folder.module().join(file.file_name()));
                self.folder.fetched_source =
                    Some((self.folder.source().join(fetched), made.chain(own).collect()));
            }
        }
        Ok(())
    }
}
