//! A provider's process: starting it as an engine would, and ending it.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::Mutex;

use crate::grpc::{Call, Client};

/// A provider refuses to serve without this, by which it knows that it is run as a plugin.
const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
/// The engines' own limits on a provider's start, and on its end.
const START: Duration = Duration::from_secs(60);
const END: Duration = Duration::from_secs(2);
/// How many lines of a crash are passed on.
const CRASH_LINES: usize = 100;

pub(crate) struct Process {
    /// The version of the plugin protocol.
    pub protocol: u32,
    pub client: Client,
    child: Mutex<Child>,
}

/// Reads a plugin's `1|PROTOCOL|NETWORK|ADDRESS|grpc`.
fn parse_handshake(line: &str) -> Option<(u32, &Path)> {
    match Vec::from_iter(line.split('|'))[..] {
        ["1", version @ ("5" | "6"), "unix", socket, "grpc", ..] => {
            Some((version.parse().ok()?, Path::new(socket)))
        }
        _ => None,
    }
}

/// A provider logs every call here, which the engines drop. Like them, this passes on only a crash.
async fn drain_log(log: ChildStderr) {
    let (mut lines, mut left) = (BufReader::new(log).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        if line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ") {
            left.get_or_insert(CRASH_LINES);
        }
        if let Some(left @ 1..) = &mut left {
            *left -= 1;
            let _ = writeln!(io::stderr(), "{}", String::from_utf8_lossy(&line));
        }
    }
}

/// What a provider prints goes to this stream, and blocks it unless someone reads that.
async fn drain_output(client: Client) {
    let Ok(response) = client.stream(Call::empty("/plugin.GRPCStdio/StreamStdio".into())).await
    else {
        return;
    };
    let mut body = response.into_body();
    while let Some(Ok(_)) = body.frame().await {}
}

impl Process {
    /// It inherits the proxy's environment, folder and input, which are the engine's.
    pub async fn start(program: &Path, sockets: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.envs([COOKIE, ("PLUGIN_PROTOCOL_VERSIONS", "5,6")]);
        command.env("PLUGIN_UNIX_SOCKET_DIR", sockets);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        let (output, log) =
            child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(drain_log(log));
        let (mut output, mut line) = (BufReader::new(output), String::new());
        tokio::time::timeout(START, output.read_line(&mut line)).await??;
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        let (protocol, socket) = parse_handshake(line.trim_end())
            .ok_or_else(|| io::Error::other("its handshake is not one that the proxy knows"))?;
        let client = Client::connect(socket).await?;
        tokio::spawn(drain_output(client.clone()));
        Ok(Self { protocol, client, child: Mutex::new(child) })
    }

    /// The path of one of the provider's methods.
    pub fn path(&self, method: &str) -> String {
        format!("/tfplugin{}.Provider/{method}", self.protocol)
    }

    pub fn schema_call(&self) -> Call {
        Call::empty(self.path(if self.protocol == 5 { "GetSchema" } else { "GetProviderSchema" }))
    }

    /// Asks it to end, and kills it if it does not.
    pub async fn end(&self) {
        let mut child = self.child.lock().await;
        let ended = async {
            // It closes the connection in place of a reply.
            let _ = self.client.call(Call::empty("/plugin.GRPCController/Shutdown".into())).await;
            child.wait().await
        };
        if tokio::time::timeout(END, ended).await.is_err() {
            let _ = child.kill().await;
        }
    }
}
