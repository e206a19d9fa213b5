//! What Terragrunt runs in place of the engine: `furrow shim`, which passes the call on to the runner
//! and ends as the runner says.

use std::collections::BTreeMap;
use std::fs::{self};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, kill_current_process_group};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::executor::terraform::engine::Engine;
use crate::private_files;

#[derive(Serialize, Deserialize)]
struct Request {
    folder: PathBuf,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

/// One call of the engine, which waits for its reply.
pub(super) struct Call {
    pub folder: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    stream: UnixStream,
}

/// The exit code and the output that the shim gives Terragrunt as if they were the engine's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reply {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Call {
    pub async fn read(mut stream: UnixStream) -> io::Result<Self> {
        let mut json = Vec::new();
        stream.read_to_end(&mut json).await?;
        let Request { folder, args, env } = serde_json::from_slice(&json)?;
        Ok(Self { folder, args, env, stream })
    }

    pub fn command(&self) -> &str {
        self.args.first().map_or("", String::as_str)
    }

    /// If the shim is gone, Terragrunt has seen the call fail, and says so.
    pub async fn reply(mut self, reply: &Reply) {
        let _ = self.stream.write_all(&serde_json::to_vec(reply).unwrap_or_default()).await;
    }
}

/// Writes the script that Terragrunt takes for the engine. A hook that calls it gets the real one.
pub(super) fn write_script(file: &Path, socket: &Path, engine: &Engine) -> io::Result<()> {
    let quoted = |words: &[PathBuf]| {
        let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy()));
        shlex::try_join(words.iter().map(|word| &**word)).map_err(io::Error::other)
    };
    let mut shim =
        Vec::from_iter(furrow_programs::command_line_for_others().into_iter().map(PathBuf::from));
    shim.extend(["shim".into(), socket.into()]);
    let (shim, real) = (quoted(&shim)?, quoted(&[engine.program().into()])?);
    let script = format!(
        "#!/bin/sh\n\
         [ -z \"$TG_CTX_HOOK_NAME\" ] || exec {real} \"$@\"\n\
         [ \"$1\" != -version ] || exec echo '{:?} v{}'\n\
         {shim} $$ -- \"$@\"\n\
         exit\n",
        engine.name, engine.version
    );
    private_files::write_script(file, script)
}

/// Passes a call to the runner at `socket`, and returns the exit code that it gives. `shell` is the id of
/// the script's process. The environment is read from there, since a shell does not pass on a name such
/// as `TF_VAR_my-name`.
pub fn pass_on_call(socket: &Path, shell: u32, args: Vec<String>) -> io::Result<i32> {
    let environ = fs::read(format!("/proc/{shell}/environ"))?;
    let variables = environ
        .split(|byte| *byte == 0)
        .filter_map(|one| str::from_utf8(one).ok()?.split_once('='));
    let env = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let request = Request { folder: std::env::current_dir()?, args, env };
    let exchange = || {
        let (mut stream, mut json) = (std::os::unix::net::UnixStream::connect(socket)?, Vec::new());
        stream.write_all(&serde_json::to_vec(&request)?)?;
        stream.shutdown(std::net::Shutdown::Write)?;
        stream.read_to_end(&mut json)?;
        Ok::<Reply, io::Error>(serde_json::from_slice(&json)?)
    };
    // The runner has died, and its engine may still be at work. Terragrunt must run no more hooks.
    let reply = exchange().inspect_err(|_| _ = kill_current_process_group(Signal::KILL))?;
    io::stdout().write_all(reply.stdout.as_bytes())?;
    io::stdout().flush()?;
    io::stderr().write_all(reply.stderr.as_bytes())?;
    Ok(reply.code)
}
