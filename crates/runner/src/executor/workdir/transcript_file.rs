//! The file that takes an engine's output during an apply, and the proof that it has all of it.
//!
//! An engine ignores a write that fails, so on a full disk it goes on making resources and says
//! nothing of them. Room is therefore reserved ahead of its writes. The file counts as whole only if
//! some of that room is still unused, and none of its lines is torn.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

/// How much room is kept ahead of the end of the file.
const RESERVE: u64 = 1 << 20;
/// A file system may round a file's size up by this much without having reserved anything.
const ROUNDING: u64 = 128 << 10;

fn reserve(file: &File, end: u64) -> rustix::io::Result<()> {
    fallocate(file, FallocateFlags::KEEP_SIZE, end, RESERVE)
}

fn unused_room(file: &fs::Metadata) -> u64 {
    (file.blocks() * 512).saturating_sub(file.len())
}

/// Makes the file. It fails on a disk that is full already, before any resource is touched.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    match reserve(&file, 0) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error.into()),
        // On a file system that reserves nothing, the file never counts as whole.
        _ => Ok(file),
    }
}

/// Reserves more room as the file grows. Room that has run out stays so, since that is the sign
/// that a write may have failed.
pub(crate) fn extend(path: &Path) -> io::Result<()> {
    let found = fs::metadata(path)?;
    if (ROUNDING..RESERVE / 2).contains(&unused_room(&found)) {
        reserve(&File::options().append(true).open(path)?, found.len())?;
    }
    Ok(())
}

/// Whether the file has room left, so that no write can have failed for want of it.
pub(crate) fn has_room(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| unused_room(&found) >= ROUNDING)
}

/// Whether a line, with its newline, is what a failed write has left of a message.
pub(crate) fn is_torn(line: &str) -> bool {
    !line.ends_with('\n')
        || (line.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(line).is_err())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn room_that_has_once_run_out_is_never_counted_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let mut file = create(&path).unwrap();
        for _ in 0..4 {
            file.write_all(&vec![b'x'; 600 << 10]).unwrap();
            extend(&path).unwrap();
            assert!(has_room(&path));
        }
        file.write_all(&vec![b'x'; 2 << 20]).unwrap();
        extend(&path).unwrap();
        assert!(!has_room(&path));
    }

    #[test]
    fn a_message_that_is_cut_or_runs_into_the_next_is_torn() {
        assert!(!is_torn("{\"type\":\"log\"}\n") && !is_torn("Acquiring the lock\n"));
        assert!(is_torn("{\"type\":\"log\"}") && is_torn("{\"ty{\"type\":\"log\"}\n"));
    }
}
