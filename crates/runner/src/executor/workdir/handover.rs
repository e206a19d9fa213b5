//! Passing a large source from one working folder to the next, so that a runner holds it once.
//!
//! Only folders that are at work, and the last one that was, have the files of such a source. The next order
//! moves those that are as they were unpacked, mostly as whole folders. Links would be cheaper, but a module
//! that edits a file would then edit it for every Stack. What a module has made or edited stays where it is.
//!
//! `HOME/holders` has a file for each working folder that has such a source. Its time tells which files have changed
//! since. It lists the source's folders with their inodes, because renaming a folder does not change the files in it.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use furrow_core::Digest;
use walkdir::WalkDir;

use super::folder::{Folder, remove};

/// A source whose archive is smaller costs less to keep than to move.
pub(super) const LARGE: u64 = 1 << 20;

/// Takes the source out of every idle folder that has one. Files of this snapshot go to `taker`.
/// Returns the files and folders that it has got.
pub(super) fn take(
    home: &Path,
    taker: &Folder,
    snapshot: &Digest,
) -> io::Result<BTreeSet<PathBuf>> {
    let (holders, mut moved) = (home.join("holders"), BTreeSet::new());
    fs::create_dir_all(&holders)?;
    for holder in fs::read_dir(&holders)?.flatten() {
        let name = holder.file_name().to_string_lossy().into_owned();
        if !Folder::lock_files(home, &name).0.exists() {
            remove(&holder.path())?;
        }
        let Some(mut giver) = Folder::if_idle(home, &name) else { continue };
        let (kept, source) = (touched_paths(&giver, &holder.path()), giver.source());
        let target = (giver.give_up_source()? == snapshot.as_str()).then(|| taker.source());
        remove(&holder.path())?;
        if let Ok(kept) = kept {
            pass_on(&source, target.as_deref(), Path::new(""), &kept, &mut moved)?;
        }
    }
    Ok(moved)
}

/// Notes that the folder has a large source, which it has just unpacked.
pub(super) fn note_holder(home: &Path, folder: &Folder) -> io::Result<()> {
    let holder = home.join("holders").join(folder.lock_files.0.file_name().unwrap_or_default());
    let above = folder.stamp.files.iter().flat_map(|file| file.ancestors().skip(1));
    let mut listed = String::new();
    for path in BTreeSet::from_iter(above) {
        listed += &identity(path, &fs::symlink_metadata(folder.source().join(path))?);
    }
    fs::write(&holder, listed)?;
    // A file system's clock moves in steps. Whatever is written from now on must have a later time.
    let (unpacked, probe) = (change_time(&fs::metadata(&holder)?), folder.scratch().join("clock"));
    for _ in 0..2000 {
        fs::write(&probe, "x")?;
        if change_time(&fs::metadata(&probe)?) > unpacked {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    remove(&holder)
}

/// A folder's line in a holder's file.
fn identity(path: &Path, found: &fs::Metadata) -> String {
    format!("{} {path:?}\n", found.ino())
}

/// Unlike the time of modification, a program can't set this one back.
fn change_time(found: &fs::Metadata) -> (i64, i64) {
    (found.ctime(), found.ctime_nsec())
}

/// The paths in the folder's source that have changed since it was unpacked, and their parent folders.
fn touched_paths(folder: &Folder, holder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let (unpacked, listed) = (change_time(&fs::metadata(holder)?), fs::read_to_string(holder)?);
    let folders = BTreeSet::from_iter(listed.split_inclusive('\n'));
    let (source, mut touched) = (folder.source(), BTreeSet::new());
    let mut entries = WalkDir::new(&source).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let (path, found) =
            (entry.path().strip_prefix(&source).map_err(io::Error::other)?, entry.metadata()?);
        let is_intact = if found.is_dir() {
            folders.contains(identity(path, &found).as_str())
        } else {
            folder.stamp.files.contains(path) && change_time(&found) <= unpacked
        };
        if !is_intact && found.is_dir() {
            entries.skip_current_dir();
        }
        if !is_intact {
            touched.extend(path.ancestors().map(Path::to_path_buf));
        }
    }
    Ok(touched)
}

/// Moves what is below `folder` and not `kept` from one source to the other, or removes it if there is no other.
fn pass_on(
    from: &Path,
    to: Option<&Path>,
    folder: &Path,
    kept: &BTreeSet<PathBuf>,
    moved: &mut BTreeSet<PathBuf>,
) -> io::Result<()> {
    for entry in fs::read_dir(from.join(folder))? {
        let entry = entry?;
        let (path, is_folder) = (folder.join(entry.file_name()), entry.file_type()?.is_dir());
        let found = to.and_then(|to| fs::symlink_metadata(to.join(&path)).ok());
        // Where the taker has something else of its own, the archive decides.
        let to = to.filter(|_| found.as_ref().is_none_or(|found| is_folder && found.is_dir()));
        let has_kept_below =
            kept.range(path.clone()..).nth(1).is_some_and(|next| next.starts_with(&path));
        match to {
            _ if kept.contains(&path) && !(is_folder && has_kept_below) => {}
            Some(target) if kept.contains(&path) || found.is_some() => {
                fs::create_dir_all(target.join(&path))?;
                pass_on(from, to, &path, kept, moved)?;
            }
            Some(target) => {
                fs::rename(entry.path(), target.join(&path))?;
                moved.insert(path);
            }
            None if kept.contains(&path) => pass_on(from, None, &path, kept, moved)?,
            None => remove(&entry.path())?,
        }
    }
    Ok(())
}
