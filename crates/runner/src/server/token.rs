//! An order's token for a cluster, in a file that Kubernetes' clients read again every minute.

use std::fs::{self};
use std::io::{self};
use std::path::PathBuf;

use serde_json::Value;

use crate::event_log::EventLog;
use crate::private_files::write_private;
use crate::protocol::Kubeconfig;

const USER: &str = "/users/0/user";
const SERVER: &str = "/clusters/0/cluster/server";

/// The file goes when this is dropped.
pub struct TokenFile {
    path: PathBuf,
    server: Option<Value>,
    events: EventLog,
}

impl TokenFile {
    /// Moves the token from the order's kubeconfig to `path`, if it expires.
    pub fn take(
        kubeconfig: Option<&mut Kubeconfig>,
        path: PathBuf,
        events: &EventLog,
    ) -> io::Result<Option<Self>> {
        let Some(Kubeconfig { text, expires: true }) = kubeconfig else { return Ok(None) };
        let mut config: Value = serde_json::from_str(text)?;
        let file = Self { path, server: config.pointer(SERVER).cloned(), events: events.clone() };
        file.renew(text)?;
        let Some(user) = config.pointer_mut(USER).and_then(Value::as_object_mut) else {
            return Ok(None);
        };
        if user.remove("token").is_none() {
            return Ok(None);
        }
        user.insert("tokenFile".into(), file.path.to_string_lossy().into());
        *text = config.to_string();
        Ok(Some(file))
    }

    /// A token for another cluster must not be shown to this one.
    pub fn renew(&self, kubeconfig: &str) -> io::Result<()> {
        let config: Value = serde_json::from_str(kubeconfig)?;
        let token = config.pointer(USER).and_then(|user| user["token"].as_str());
        if config.pointer(SERVER) != self.server.as_ref() {
            return Ok(());
        }
        let Some(token) = token else {
            return Ok(());
        };
        self.events.hide(token);
        let next = self.path.with_extension("next");
        write_private(&next, token)?;
        fs::rename(next, &self.path)
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
