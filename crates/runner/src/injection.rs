//! Bringing Furrow into an image that does not have it.
//!
//! The image may have another C library, or none. So the program comes with its own libraries and
//! their loader, through which it is started.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use furrow_programs::{LOADER, packed_command_line};

/// Copies this program, and the libraries that it has loaded, into `folder`.
pub fn pack(folder: &Path) -> io::Result<()> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let files: BTreeSet<&str> =
        maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    for file in files {
        let name = file.rsplit('/').next().unwrap_or_default();
        if name.contains(".so") {
            fs::copy(file, folder.join(if name.starts_with("ld-") { LOADER } else { name }))?;
        }
    }
    if !folder.join(LOADER).exists() {
        return Err(io::Error::other("this furrow has no loader: it must be linked dynamically"));
    }
    fs::copy("/proc/self/exe", folder.join("furrow")).map(drop)
}

/// The command that starts the program in `folder`.
pub fn command(folder: &str) -> Vec<String> {
    let words = packed_command_line(Path::new(folder));
    words.iter().map(|word| word.display().to_string()).collect()
}
