//! Starting Furrow itself again, as a helper of another program.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// The name of the loader in a folder that has Furrow with its own libraries.
pub const LOADER: &str = "loader";

/// The command line that starts the copy of Furrow in `folder` through its loader.
pub fn packed_command_line(folder: &Path) -> Vec<OsString> {
    vec![
        folder.join(LOADER).into(),
        "--library-path".into(),
        folder.into(),
        folder.join("furrow").into(),
    ]
}

/// The command line that starts this program. On Linux it still does after an upgrade has replaced its file.
pub fn own_command_line() -> Vec<OsString> {
    let running = std::env::current_exe().unwrap_or_default();
    match running.parent() {
        Some(folder) if running.ends_with(LOADER) => packed_command_line(folder),
        _ if cfg!(target_os = "linux") => vec!["/proc/self/exe".into()],
        _ => vec![running.into()],
    }
}

/// The command line by which another program can start this one.
pub fn command_line_for_others() -> Vec<OsString> {
    let running = std::env::current_exe().unwrap_or_default();
    match running.parent() {
        Some(folder) if running.ends_with(LOADER) => packed_command_line(folder),
        // After an upgrade has replaced its file, the new one is started.
        _ => vec![running.to_string_lossy().trim_end_matches(" (deleted)").into()],
    }
}

/// [`own_command_line`] as a command, to which its arguments can be added.
pub fn own_command() -> Command {
    let words = own_command_line();
    let mut command = Command::new(&words[0]);
    command.arg0("furrow").args(&words[1..]);
    command
}
