//! Keeping a folder of cached files within its budget.

use std::path::Path;
use std::{fs, io};

/// Removes the files that were modified longest ago, until the rest take at most `budget` bytes.
pub fn make_room(folder: &Path, budget: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut files = Vec::from_iter(fs::read_dir(folder)?.flatten().filter_map(describe));
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > budget {
            // Another process may have come first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_newest_files_that_fit_stay() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("a", 2), ("b", 3), ("c", 1)] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        make_room(folder.path(), 25).unwrap();
        assert_eq!(
            ["a", "b", "c"].map(|name| folder.path().join(name).exists()),
            [true, false, true]
        );
    }
}
