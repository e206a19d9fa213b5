//! The folder of `furrow up`.
//!
//! ```text
//! up.json       the version of this layout, and the API server's port
//! kubeconfig    there only while Furrow is up
//! credentials/  keys, certificates, and the kubeconfig that Furrow's own programs use
//! etcd/         every object, and so all state
//! logs/  repositories/  runners/    can be deleted once Furrow has stopped in good order
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_store::replace_file;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::credentials;
use crate::folders;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Settings {
    format: u32,
    port: u16,
}

/// The folder, locked.
pub struct Folder {
    pub path: PathBuf,
    settings: Option<Settings>,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let path = folders::private_folder(path)?;
        let lock = folders::lock(&path)?;
        let settings: Option<Settings> = crate::format::read(&path.join("up.json"), FORMAT)?;
        if settings.is_none() && path.join("kubeconfig").exists() {
            bail!(
                "{} has a kubeconfig that Furrow did not write; choose another --dir",
                path.display()
            );
        }
        let folder = Self { path, settings, _lock: lock };
        folder.withdraw_kubeconfig();
        Ok(folder)
    }

    pub fn last_port(&self) -> Option<u16> {
        self.settings.as_ref().map(|settings| settings.port)
    }

    pub fn credential(&self, name: &str) -> String {
        self.path.join("credentials").join(name).display().to_string()
    }

    pub fn own_kubeconfig(&self) -> PathBuf {
        self.credential("kubeconfig").into()
    }

    /// Makes all that the servers need, with the API server on `port`.
    pub fn prepare(&self, port: u16) -> Result<()> {
        for name in ["credentials", "etcd", "logs"] {
            folders::private_folder(&self.path.join(name))?;
        }
        replace_file(
            &self.path.join("up.json"),
            &serde_json::to_vec(&Settings { format: FORMAT, port })?,
        )?;
        // The kubeconfig is written last, so without it the set may be partial.
        if !self.own_kubeconfig().exists() {
            for (name, text) in credentials::generate()? {
                replace_file(self.credential(&name).as_ref(), text.as_bytes())?;
            }
        }
        let data = |name| {
            let path = self.credential(name);
            fs::read(&path)
                .map(|pem| STANDARD.encode(pem))
                .with_context(|| format!("can't read {path}"))
        };
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "furrow",
            "contexts": [{"name": "furrow", "context": {"cluster": "furrow", "user": "admin"}}],
            "clusters": [{"name": "furrow", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": data("ca.crt")?,
            }}],
            "users": [{"name": "admin", "user": {
                "client-certificate-data": data("admin.crt")?,
                "client-key-data": data("admin.key")?,
            }}],
        });
        Ok(replace_file(&self.own_kubeconfig(), serde_saphyr::to_string(&kubeconfig)?.as_bytes())?)
    }

    /// Writes the user's kubeconfig, which says that Furrow is ready.
    pub fn publish_kubeconfig(&self) -> Result<PathBuf> {
        let path = self.path.join("kubeconfig");
        replace_file(&path, &fs::read(self.own_kubeconfig())?)?;
        Ok(path)
    }

    fn withdraw_kubeconfig(&self) {
        // Most often there is none.
        let _ = fs::remove_file(self.path.join("kubeconfig"));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.withdraw_kubeconfig();
    }
}
