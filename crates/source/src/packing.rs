//! Snapshots as tar archives, for runners and for the store. Equal files give equal bytes.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use furrow_api::Reason;
use furrow_core::{Digest, Problem};
use tokio::sync::OnceCell;

use crate::file::Kind;
use crate::snapshot::{Builder, refused};
use crate::{Snapshot, Sources, lfs, run_blocking};

/// How many archives are kept for the next order, and how many bytes of them.
const KEPT: (usize, u64) = (64, 512 << 20);

/// An archive, in a file that has no name.
#[derive(Clone)]
pub struct Archive {
    /// The digest of its bytes.
    pub digest: Digest,
    /// The file.
    pub file: Arc<File>,
}

/// By their snapshots' digests, with those snapshots' sizes, the last used first.
#[derive(Default)]
pub(crate) struct Archives(VecDeque<(Digest, u64, Arc<OnceCell<Archive>>)>);

impl Archives {
    fn cell(&mut self, snapshot: &Snapshot) -> Arc<OnceCell<Archive>> {
        let known = self.0.iter().position(|(digest, ..)| *digest == snapshot.digest);
        let cell = known.and_then(|at| self.0.remove(at)).map(|kept| kept.2).unwrap_or_default();
        self.0.push_front((snapshot.digest.clone(), snapshot.size, cell.clone()));
        while self.0.len() > 1
            && (self.0.len() > KEPT.0 || self.0.iter().map(|kept| kept.1).sum::<u64>() > KEPT.1)
        {
            self.0.pop_back();
        }
        cell
    }
}

fn unwritten(error: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::SourceUnavailable, format!("The source can't be archived: {error}"))
}

impl Sources {
    /// What a runner needs for a module that uses these paths, and may `climb` to any other: the whole
    /// source if it may have that, since a module can use files without naming them.
    pub async fn archive(
        &self,
        snapshot: &Arc<Snapshot>,
        paths: &BTreeSet<String>,
        climbs: bool,
    ) -> Result<Archive, Problem> {
        if let Some(file) = paths
            .iter()
            .flat_map(|path| snapshot.under(path))
            .find(|file| file.entry.is_bare_pointer())
        {
            return Err(refused(
                file.path,
                "is only a pointer to a file in Git LFS. Use source.git, which fetches such files",
            ));
        }
        let files = if snapshot.size <= Snapshot::MAX_BYTES || climbs {
            snapshot.clone()
        } else {
            snapshot.only(paths)?.into()
        };
        if files.size > Snapshot::MAX_BYTES {
            return Err(crate::module::too_large(files.size));
        }
        let files = files.with_large_files(paths).await?;
        let (cell, folder) = (self.archives.lock().await.cell(&files), self.folder.clone());
        let write = async || run_blocking(move || files.spool(&folder)).await.map_err(unwritten)?;
        cell.get_or_try_init(write).await.cloned()
    }
}

impl Snapshot {
    /// Fetches its files that are in Git LFS. One outside `paths` that can't be had is left out, so
    /// that it stops no module which does not read it.
    async fn with_large_files(
        self: Arc<Self>,
        paths: &BTreeSet<String>,
    ) -> Result<Arc<Self>, Problem> {
        let large = Vec::from_iter(self.under("").filter_map(|file| file.entry.large_file()));
        let Err(problem) = lfs::fetch(&large).await else { return Ok(self) };
        let is_missing = |file: &crate::file::File| {
            file.entry.large_file().is_some_and(|large| !large.is_fetched())
        };
        if let Some(file) = paths.iter().flat_map(|path| self.under(path)).find(is_missing) {
            let message =
                format!("The file {:?} is in Git LFS, and can't be fetched. {problem}", file.path);
            return Err(Problem::new(problem.reason, message));
        }
        let mut builder = Builder::new();
        for file in self.under("").filter(|file| !is_missing(file)) {
            builder.put(file.raw_path(), file.entry.clone())?;
        }
        Ok(builder.finish(Vec::new())?.into())
    }

    fn spool(&self, folder: &Path) -> Result<Archive, Problem> {
        let made = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        let mut file = made.map_err(unwritten)?;
        self.write_archive(BufWriter::new(&file))?;
        let digest = file.rewind().and_then(|()| Digest::of_all(&file)).map_err(unwritten)?;
        Ok(Archive { digest, file: file.into() })
    }

    /// Writes its archive. This blocks.
    pub fn write_archive(&self, to: impl Write) -> Result<(), Problem> {
        let mut tar = tar::Builder::new(to);
        for file in self.under("") {
            let (path, mut header) = (OsStr::from_bytes(file.raw_path()), tar::Header::new_gnu());
            header.set_mode(if file.entry.kind == Kind::Plain { 0o644 } else { 0o755 });
            if let Some(target) = file.entry.target() {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                (tar.append_link(&mut header, path, OsStr::from_bytes(target)))
                    .map_err(|error| refused(file.path, &format!("can't be archived: {error}")))?;
            } else {
                header.set_size(file.entry.size);
                file.stream(|bytes| tar.append_data(&mut header, path, bytes))?;
            }
        }
        tar.into_inner().and_then(|mut to| to.flush()).map_err(unwritten)
    }

    /// The snapshot in an archive that another one gave.
    pub fn from_archive(archive: &[u8]) -> Result<Self, Problem> {
        let unread = |error: io::Error| refused("the archive", &error.to_string());
        let mut builder = Builder::new();
        for entry in tar::Archive::new(archive).entries().map_err(unread)? {
            let (mut entry, mut content) = (entry.map_err(unread)?, Vec::new());
            entry.read_to_end(&mut content).map_err(unread)?;
            let is_plain = entry.header().mode().map_err(unread)? == 0o644;
            let kind = if is_plain { Kind::Plain } else { Kind::Executable };
            match entry.link_name_bytes() {
                Some(target) => builder.add(&entry.path_bytes(), Kind::Link, &target)?,
                None => builder.add(&entry.path_bytes(), kind, &content)?,
            }
        }
        builder.finish(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_gives_back_its_files_their_modes_and_their_odd_names() {
        let mut builder = Builder::new();
        builder.add(b"a/\xff.tf", Kind::Plain, b"text").unwrap();
        builder.add(b"a/run", Kind::Executable, b"").unwrap();
        builder.add(b"b", Kind::Link, b"a").unwrap();
        let (snapshot, mut archive) = (builder.finish(Vec::new()).unwrap(), Vec::new());
        snapshot.write_archive(&mut archive).unwrap();
        assert_eq!(Snapshot::from_archive(&archive).unwrap().digest, snapshot.digest);
    }
}
