//! What an order puts in and around its folder, and takes with it when it ends.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use furrow_api::Reason;
use furrow_core::Problem;

use super::folder::Folder;
use crate::private_files::write_private;
use crate::protocol::TerraformOrder;

impl Folder {
    /// The home folder that the order's programs get, if it has files for one.
    pub(crate) fn home(&self, order: &TerraformOrder) -> Option<PathBuf> {
        let shared = if !order.own_home {
            order.env.get("HOME").map(PathBuf::from).or(std::env::home_dir())
        } else {
            None
        };
        let is_used = order.files.keys().any(|name| name.starts_with("~/"));
        is_used.then(|| shared.unwrap_or_else(|| self.scratch().join("home")))
    }

    /// Writes the order's own files, which only this user can read.
    pub(crate) fn add_files(&mut self, order: &TerraformOrder) -> Result<(), Problem> {
        let home = self.home(order);
        for (name, content) in &order.files {
            let refuse = |why: String| {
                Problem::new(Reason::InvalidInput, format!("spec.files can't add {name:?}: {why}"))
            };
            let at_home =
                home.as_ref().zip(name.strip_prefix("~/")).map(|(home, name)| home.join(name));
            let path: PathBuf =
                at_home.unwrap_or_else(|| self.module().join(name)).components().collect();
            if path.is_dir() || self.has_committed(&path) {
                return Err(refuse("the source has something at that path".into()));
            }
            self.added.push(path.clone());
            write_private(&path, &content.0).map_err(|error| refuse(error.to_string()))?;
        }
        Ok(())
    }

    /// Makes the order's `source_root` lead to the source. The engines take `PWD` for their folder
    /// if it leads there, so `path.cwd` and `abspath` then start with it.
    pub(crate) fn link_root(&mut self, order: &TerraformOrder) -> Result<(), Problem> {
        let Some(root) = order.source_root.as_deref().map(Path::new) else { return Ok(()) };
        let is_busy = |source: PathBuf| {
            source != self.source()
                && File::open(source.with_file_name("lock"))
                    .is_ok_and(|lock| lock.try_lock().is_err())
        };
        if fs::read_link(root).is_ok_and(is_busy) {
            return Err(Problem::new(
                Reason::RunnerFailed,
                format!("Another Stack is at work in {}", root.display()),
            ));
        }
        // A link that a dead runner has left goes, and nothing else does.
        let cleared = if root.is_symlink() { fs::remove_file(root) } else { Ok(()) };
        cleared.and_then(|()| symlink(self.source(), root)).map_err(|error| {
            Problem::new(
                Reason::RunnerFailed,
                format!("The source can't be put at {}: {error}", root.display()),
            )
        })?;
        self.added.push(root.into());
        Ok(())
    }
}
