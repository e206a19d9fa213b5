//! Files from a stranger's archive or listing, within the limits.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use furrow_api::Reason;
use furrow_core::Problem;
use tar::EntryType;

use crate::Snapshot;
use crate::file::Kind;
use crate::snapshot::{Builder, refused};

/// The most files and folders in one source.
const MAX_ENTRIES: usize = 100_000;

/// Counts what a source has, before any of it is held.
#[derive(Default)]
pub(crate) struct Tally {
    entries: usize,
    bytes: u64,
}

impl Tally {
    pub fn count(&mut self, size: u64) -> Result<(), Problem> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        let message = match (self.entries > MAX_ENTRIES, self.bytes > Snapshot::MAX_BYTES) {
            (true, _) => format!("The source has over {MAX_ENTRIES} entries, the limit"),
            (_, true) => format!(
                "The source's files come to over {} MiB, the limit",
                Snapshot::MAX_BYTES >> 20
            ),
            _ => return Ok(()),
        };
        Err(Problem::new(Reason::SourceRefused, message))
    }
}

/// The snapshot of these files, in whatever order they came.
pub(crate) fn snapshot(files: BTreeMap<Vec<u8>, (Kind, Vec<u8>)>) -> Result<Snapshot, Problem> {
    let mut builder = Builder::new();
    files.into_iter().try_for_each(|(path, (kind, content))| builder.add(&path, kind, &content))?;
    builder.finish(Vec::new())
}

/// The files in a gzipped tar archive.
pub(crate) fn unpack(archive: &[u8]) -> Result<Snapshot, Problem> {
    let unread = |error: io::Error| {
        refused("the archive", &format!("is damaged, or over the limit: {error}"))
    };
    // The library reads a long name whole, and so would a header that claims to be endless.
    let unpacked =
        MultiGzDecoder::new(archive).take(Snapshot::MAX_BYTES + MAX_ENTRIES as u64 * 2048);
    let (mut tally, mut files) = (Tally::default(), BTreeMap::new());
    for entry in tar::Archive::new(unpacked).entries().map_err(unread)? {
        let (mut entry, mut content) = (entry.map_err(unread)?, Vec::new());
        tally.count(entry.size())?;
        let path = entry.path_bytes().into_owned();
        let path = path.strip_prefix(b"./").unwrap_or(&path).to_vec();
        let kind = match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Symlink => Kind::Link,
            EntryType::Regular if entry.header().mode().map_err(unread)? & 0o100 != 0 => {
                Kind::Executable
            }
            EntryType::Regular => Kind::Plain,
            _ => {
                return Err(refused(
                    &String::from_utf8_lossy(&path),
                    "is neither a file nor a symbolic link",
                ));
            }
        };
        entry.read_to_end(&mut content).map_err(unread)?;
        let target = if kind == Kind::Link { entry.link_name_bytes() } else { None };
        files.insert(path, (kind, target.map_or(content, Into::into)));
    }
    snapshot(files)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    /// Entries with no content, whatever their headers say.
    fn unpacked<'a>(
        entries: impl IntoIterator<Item = (&'a str, EntryType, u64)>,
    ) -> Result<Snapshot, String> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, kind, size) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(kind);
            header.set_size(size);
            header.set_mode(0o644);
            header.set_link_name("/etc").unwrap();
            header.set_cksum();
            tar.append(&header, io::empty()).unwrap();
        }
        unpack(&tar.into_inner().unwrap().finish().unwrap()).map_err(|problem| problem.message)
    }

    #[test]
    fn an_entry_that_leaves_the_source_or_is_over_a_limit_is_refused() {
        let file = |path| (path, EntryType::Regular, 0);
        assert!(
            unpacked([("./", EntryType::Directory, 0), file("./a/b")])
                .unwrap()
                .file("a/b")
                .is_some()
        );
        for (entries, why) in [
            (vec![file("../a")], "not a plain relative path"),
            (vec![file("/a")], "not a plain relative path"),
            (vec![("a", EntryType::Symlink, 0), file("a/passwd")], "both a file and a folder"),
            (vec![("a", EntryType::Link, 0)], "neither a file"),
            (vec![("a", EntryType::Regular, 1 << 30)], "512 MiB"),
            (vec![("a", EntryType::Directory, 0); MAX_ENTRIES + 1], "100000 entries"),
        ] {
            assert!(unpacked(entries).is_err_and(|message| message.contains(why)), "{why}");
        }
    }
}
