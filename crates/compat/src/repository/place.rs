//! Where a state is, as far as the code tells.

use std::collections::BTreeMap;

use serde_json::Value;

use super::code::bodies;

/// A backend's type, and those of its settings that tell one state from another.
pub(super) struct StateLocation {
    pub backend: String,
    workspace: String,
    settings: BTreeMap<&'static str, String>,
}

/// Returns the settings that identify a state in this backend. Without the first, the state can't be identified.
/// The others are often given only to `init`.
fn telling(backend: &str) -> &'static [&'static str] {
    match backend {
        "azurerm" => &["key", "container_name", "storage_account_name"],
        "consul" | "local" => &["path", "address"],
        "gcs" => &["prefix", "bucket"],
        "http" => &["address"],
        "kubernetes" => &["secret_suffix", "namespace"],
        "pg" => &["schema_name", "conn_str"],
        "remote" => &["name", "organization"],
        _ => &["key", "bucket", "prefix"],
    }
}

impl StateLocation {
    /// The place that a module in `folder` means by these settings.
    pub fn new(backend: &str, config: &Value, workspace: &str, folder: &str) -> Self {
        let text = |name: &str| {
            let inner = bodies(&config["workspaces"]).find_map(|one| one[name].as_str());
            config[name].as_str().or(inner).map(String::from)
        };
        let mut settings = BTreeMap::from_iter(
            telling(backend).iter().filter_map(|name| Some((*name, text(name)?))),
        );
        // Where a workspace is part of a state's name, a reader may write it either way.
        let named = match (backend, workspace) {
            ("local", "default") => {
                let path = text("path").unwrap_or("terraform.tfstate".into());
                Some(("path", furrow_core::joined(folder, &path).unwrap_or(path)))
            }
            ("local", _) => {
                let path = format!("terraform.tfstate.d/{workspace}/terraform.tfstate");
                furrow_core::joined(folder, &path).map(|path| ("path", path))
            }
            (_, "default") => None,
            ("s3", _) => {
                let prefix = text("workspace_key_prefix").unwrap_or("env:".into());
                text("key").map(|key| ("key", format!("{prefix}/{workspace}/{key}")))
            }
            ("remote", _) => {
                let prefix = text("prefix").unwrap_or_default();
                Some(("name", text("name").unwrap_or(prefix + workspace)))
            }
            _ => None,
        };
        let workspace = if named.is_some() { "default" } else { workspace }.into();
        settings.extend(named);
        Self { backend: backend.into(), workspace, settings }
    }

    pub fn is_local(&self) -> bool {
        self.backend == "local"
    }

    /// The file of a local state, from the repository's root.
    pub fn file(&self) -> Option<&str> {
        self.settings.get("path").filter(|_| self.is_local()).map(String::as_str)
    }

    /// The setting without which it could be any state of its backend.
    pub fn lacks(&self) -> Option<&'static str> {
        telling(&self.backend).first().copied().filter(|name| !self.settings.contains_key(name))
    }

    /// Whether both name a state, and agree in all that both say.
    pub fn is(&self, other: &Self) -> bool {
        let agrees = |(name, own)| other.settings.get(name).is_none_or(|theirs| theirs == own);
        (&self.backend, &self.workspace) == (&other.backend, &other.workspace)
            && self.lacks().or(other.lacks()).is_none()
            && self.settings.iter().all(agrees)
    }
}
