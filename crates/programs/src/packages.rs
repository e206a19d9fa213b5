//! The controller's cache of public providers' packages.
//!
//! A runner only names a package. The cache asks the registry itself, with no credentials, so it never has a
//! private package, and nothing that a runner says can get into it. A file is named by its SHA-256, which
//! the engine that gets it checks against the registry's signed list.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use furrow_core::Digest;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::download::{DownloadHost, MAX_FILE};
use crate::room::make_room;

/// The registries that anyone can download from.
pub const PUBLIC_REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
/// Where both serve the provider registry protocol.
pub const PROVIDERS_API: &str = "v1/providers";
/// The most that the cache holds. The packages that have been unused for the longest go first.
const BUDGET: u64 = 2 << 30;

/// One package in a registry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Package {
    /// The registry.
    pub host: String,
    /// `NAMESPACE/TYPE/VERSION/download/OS/ARCH`.
    pub path: String,
    /// The SHA-256 of its zip archive.
    pub digest: Digest,
}

/// The cache.
pub struct Packages {
    folder: PathBuf,
    /// Held for a download, so that runners which ask at once share it.
    downloading: Mutex<()>,
}

#[derive(Deserialize)]
struct Listing {
    download_url: String,
    shasum: String,
}

impl Package {
    /// Where the registry describes it, without the scheme. `None` unless it is in a public registry.
    fn listing(&self) -> Option<String> {
        let is_plain = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        let parts = Vec::from_iter(self.path.split('/'));
        let is_package =
            matches!(parts[..], [_, _, _, "download", _, _]) && parts.iter().all(is_plain);
        (is_package && PUBLIC_REGISTRIES.contains(&self.host.as_str()))
            .then(|| format!("{}/{PROVIDERS_API}/{}", self.host, self.path))
    }
}

impl Packages {
    /// A cache in this folder, which is there.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, downloading: Mutex::default() }
    }

    /// The package's archive, downloaded if need be.
    pub async fn get(&self, package: &Package) -> Result<File, String> {
        if let Some(file) = self.open(package) {
            return Ok(file);
        }
        let _turn = self.downloading.lock().await;
        match self.open(package) {
            Some(file) => Ok(file),
            None => self.download(package).await,
        }
    }

    fn open(&self, package: &Package) -> Option<File> {
        let file = File::open(self.folder.join(package.digest.as_str())).ok()?;
        file.set_modified(SystemTime::now()).ok().map(|()| file)
    }

    async fn download(&self, package: &Package) -> Result<File, String> {
        let address = package.listing().ok_or("it is not in a public registry")?;
        let hosts = DownloadHost::new(None)?;
        let listing: Listing = serde_json::from_str(&hosts.text(&address).await?)
            .map_err(|error| error.to_string())?;
        if listing.shasum != package.digest.as_str() {
            return Err("the registry gives it another checksum".into());
        }
        let archive =
            listing.download_url.strip_prefix("https://").ok_or("its address is not HTTPS")?;
        let failed = |error: std::io::Error| error.to_string();
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(failed)?;
        if hosts.copy(archive, MAX_FILE, &mut file).await? != listing.shasum {
            return Err("it does not match its checksum".into());
        }
        file.as_file().sync_all().map_err(failed)?;
        let (file, written) = file.into_parts();
        fs::rename(written, self.folder.join(listing.shasum)).map_err(failed)?;
        make_room(&self.folder, BUDGET).map_err(failed)?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_can_have_nothing_asked_for_but_a_package_of_a_public_registry() {
        let (host, path) = (PUBLIC_REGISTRIES[0], "hashicorp/aws/6.0.0-rc1/download/linux/amd64");
        let listing = |host: &str, path: &str| {
            Package { host: host.into(), path: path.into(), digest: Digest::of("") }.listing()
        };
        assert_eq!(listing(host, path), Some(format!("{host}/v1/providers/{path}")));
        assert_eq!(listing("registry.internal", path), None);
        for path in [
            "a/../1/download/linux/amd64",
            "a/b/1/download/linux/amd64?x",
            "a/b/versions",
            "/b/1/download/c/d",
        ] {
            assert_eq!(listing(host, path), None, "{path}");
        }
    }
}
