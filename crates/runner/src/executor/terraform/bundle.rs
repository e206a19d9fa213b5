//! A saved plan with its working folder. The plan alone lacks the scripts of fetched modules and
//! the files that were made while planning.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::terragrunt::CACHE;
use walkdir::{DirEntry, WalkDir};

use crate::executor::workdir::folder::{Folder, remove};
use crate::protocol::fault;

const MAX_BYTES: u64 = 256 * 1024 * 1024;
/// The archive's folder for what is not part of the source. Git allows no file of this name.
const OWN: &str = ".git";

/// Archives the plan and its secrets, the files in `scope`, and every file that is not as the snapshot has it.
pub fn pack(folder: &Folder, scope: &[String]) -> Result<Vec<u8>, Problem> {
    let (source, providers, state) = (folder.source(), folder.providers(), folder.state_file());
    let wanted = |entry: &DirEntry| {
        entry.path() != providers
            && entry.path() != state
            && entry.file_name() != OWN
            // The cache of a dependency, in which Terragrunt has only read outputs.
            && (entry.file_name() != CACHE || entry.path().parent() == Some(&folder.unit()))
            && !folder.added.iter().any(|file| file == entry.path())
    };
    let mut tar = tar::Builder::new(Vec::new());
    tar.follow_symlinks(false);
    let handover =
        [folder.handover_file(), folder.unit_file()].into_iter().filter(|file| file.exists());
    for file in [folder.plan_file(), folder.secrets_file(), folder.findings_file()]
        .into_iter()
        .chain(handover)
    {
        let name = Path::new(OWN).join(file.file_name().unwrap_or_default());
        tar.append_path_with_name(file, name).map_err(fault)?;
    }
    for entry in WalkDir::new(&source).into_iter().filter_entry(wanted) {
        let entry = entry.map_err(fault)?;
        let name = entry.path().strip_prefix(&source).map_err(fault)?;
        let used = !folder.stamp.files.contains(name)
            || scope.iter().any(|path| name.starts_with(path))
            || folder.is_edited(&entry.metadata().map_err(fault)?);
        if used && (entry.file_type().is_file() || entry.file_type().is_symlink()) {
            if tar.get_ref().len() as u64 + entry.metadata().map_err(fault)?.len() > MAX_BYTES {
                let message = format!(
                    "The module's files and its plan come to over {} MiB, the limit",
                    MAX_BYTES >> 20
                );
                return Err(Problem::new(Reason::SourceRefused, message));
            }
            tar.append_path_with_name(entry.path(), name).map_err(fault)?;
        }
    }
    tar.into_inner().map_err(fault)
}

/// Removes each file that is not from the snapshot, outside `.terraform`. The archive has those that
/// the plan saw, and any other is from a plan of another commit.
pub fn clear_strays(folder: &Folder) -> io::Result<()> {
    let files = WalkDir::new(folder.source()).into_iter();
    let kept = |entry: &DirEntry| entry.file_name() == ".terraform" || entry.file_name() == OWN;
    for entry in files.filter_entry(|entry| !kept(entry)) {
        let entry = entry?;
        if !entry.file_type().is_dir() && !folder.has_committed(entry.path()) {
            remove(entry.path())?;
        }
    }
    Ok(())
}

/// Lays the archive over the folder, in place of any modules fetched since.
pub fn unpack(archive: &Path, folder: &Folder) -> io::Result<()> {
    let of_unit = folder.stamp.engine_folder.as_ref().map(|path| folder.source().join(path));
    remove(&of_unit.unwrap_or(folder.module()).join(".terraform/modules"))?;
    for entry in tar::Archive::new(BufReader::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if path.starts_with(OWN) {
            entry.unpack(folder.scratch().join(path.file_name().unwrap_or_default()))?;
        } else {
            entry.unpack_in(folder.source())?;
        }
    }
    Ok(())
}

/// Puts back the zip files that the plan saw. A hook that packs a function again gets other bytes, since a
/// zip has its files' times, and the plan has the hash of the first.
pub fn restore_zips(archive: &Path, folder: &Folder) -> io::Result<()> {
    for entry in tar::Archive::new(BufReader::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        if entry.path()?.extension().is_some_and(|ending| ending == "zip" || ending == "jar") {
            entry.unpack_in(folder.source())?;
        }
    }
    Ok(())
}
