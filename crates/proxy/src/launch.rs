//! Starting the proxy, and becoming the engine.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// The variable that tells an engine where its providers listen already.
pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";

/// Starts the proxy with the [`Setup`](crate::Setup) in this file, and becomes the engine. If the proxy does
/// not come up, the engine runs without it. Returns only if the engine can't be run.
pub fn launch(setup: &Path, engine: &OsString, args: &[OsString]) -> io::Error {
    let mut command = Command::new(engine);
    if let Ok(providers) = start_proxy(setup) {
        command.env(REATTACH, providers);
    }
    command.args(args).exec()
}

/// Returns the value for [`REATTACH`], which is the proxy's one line of output.
fn start_proxy(setup: &Path) -> io::Result<String> {
    let mut command = furrow_programs::own_command();
    let mut proxy = command.args(["proxy", "serve"]).arg(setup).stdout(Stdio::piped()).spawn()?;
    let output = proxy.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    BufReader::new(output).lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}
