//! The folders in which commands keep their data.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::hinted;

/// Makes a folder that only this user can enter, unless it exists, and returns its absolute path.
pub fn private_folder(path: &Path) -> Result<PathBuf> {
    (DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize()))
        .with_context(|| format!("can't use the folder {}", path.display()))
}

/// Keeps other Furrows out of a folder until the file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join("lock"))
        .with_context(|| format!("can't write in {}", folder.display()))?;
    let busy = |_| {
        hinted(
            format!("another furrow is using {}", folder.display()),
            "stop it, or choose another --dir",
        )
    };
    file.try_lock().map_err(busy)?;
    Ok(file)
}

/// A folder of this user's, by the XDG variable that names it or else by its usual place.
pub fn user_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = named.or_else(|| Some(std::env::home_dir()?.join(usual)));
    Ok(base
        .ok_or_else(|| hinted("this user has no home folder", "choose a folder with --dir"))?
        .join("furrow"))
}
