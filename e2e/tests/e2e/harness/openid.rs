//! A real OpenID provider. Its ID tokens last seconds, and each refresh token is good for one use.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::servers::await_port;
use super::{Process, command, free_port, scratch, tools};

pub struct OpenId {
    pub issuer: String,
    file: PathBuf,
    _process: Process,
}

impl OpenId {
    /// The secret of its one client, `furrow`.
    pub const SECRET: &str = "the-secret-of-the-tests";

    pub fn start(name: &str, callback: &str) -> Self {
        let (folder, port) = (scratch(&format!("openid-{name}")), free_port());
        let (file, mut node) = (folder.join("people.json"), command("node"));
        node.arg(xtask::root().join("e2e/tests/e2e/harness/openid.mjs"))
            .arg(tools().node_modules());
        let process = Process::start(
            node.args([&port.to_string(), callback, Self::SECRET, "8"]).arg(&file),
            &folder.join("log"),
        );
        await_port(port);
        Self { issuer: format!("http://127.0.0.1:{port}"), file, _process: process }
    }

    /// Gives this person these groups, or with `null` removes them, and has them be the next to sign in.
    pub fn set(&self, name: &str, groups: Value) {
        let mut all: Value =
            serde_json::from_slice(&fs::read(&self.file).unwrap_or_default()).unwrap_or_default();
        (all["next"], all["people"][name]) = (json!(name), groups);
        fs::write(self.file.with_extension("new"), all.to_string()).unwrap();
        fs::rename(self.file.with_extension("new"), &self.file).unwrap();
    }
}
