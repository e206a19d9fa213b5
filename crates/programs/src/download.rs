//! Fetching a release, checking it, and unpacking its program.

use std::fs::{File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::release::{Packing, Release};

const MAX_TEXT: usize = 64 * 1024 * 1024;
pub(crate) const MAX_FILE: usize = 1024 * 1024 * 1024;

/// The official hosts, or a mirror that has each of them as a folder.
pub(crate) struct DownloadHost {
    base: String,
    client: reqwest::Client,
}

impl DownloadHost {
    pub fn new(mirror: Option<&str>) -> Result<Self, String> {
        let base =
            mirror.map_or("https://".into(), |url| format!("{}/", url.trim_end_matches('/')));
        Ok(Self {
            base,
            client: furrow_http::client().build().map_err(|error| furrow_http::cause(&error))?,
        })
    }

    /// The address without the mirror's user and password.
    fn shown(&self, address: &str) -> String {
        let (scheme, rest) = self.base.split_once("://").unwrap_or(("", &self.base));
        format!("{scheme}://{}{address}", rest.rsplit('@').next().unwrap_or_default())
    }

    /// Copies a file of at most `limit` bytes, and returns its SHA-256.
    pub async fn copy(
        &self,
        address: &str,
        limit: usize,
        to: &mut (impl Write + Send),
    ) -> Result<String, String> {
        let failed = |why: String| format!("{}: {why}", self.shown(address));
        let broke = |error: reqwest::Error| failed(furrow_http::cause(&error.without_url()));
        let request = self.client.get(format!("{}{address}", self.base));
        let mut response = request.send().await.map_err(broke)?;
        if !response.status().is_success() {
            return Err(failed(response.status().to_string()));
        }
        let (mut hash, mut size) = (Sha256::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            size += chunk.len();
            if size > limit {
                return Err(failed(format!("it is over {} MiB", limit >> 20)));
            }
            hash.update(&chunk);
            to.write_all(&chunk).map_err(|error| failed(error.to_string()))?;
        }
        Ok(hex::encode(hash.finalize()))
    }

    async fn bytes(&self, address: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        self.copy(address, MAX_TEXT, &mut bytes).await.map(|_| bytes)
    }

    /// The release's checksums, once their signature is found good.
    async fn checksums(
        &self,
        Release { checksums, signer, .. }: &Release,
    ) -> Result<String, String> {
        let (bytes, name) = (self.bytes(checksums).await?, self.shown(checksums));
        if let Some(signer) = signer {
            let (signature, key) =
                tokio::try_join!(self.bytes(&signer.signature), self.text(signer.key))?;
            signer.verify(&bytes, &signature, &key).await.map_err(|why| format!("{name} {why}"))?;
        }
        furrow_core::decode(&bytes).map_err(|why| format!("{name} {why}"))
    }

    pub async fn text(&self, address: &str) -> Result<String, String> {
        let bytes = self.bytes(address).await?;
        furrow_core::decode(&bytes).map_err(|why| format!("{} {why}", self.shown(address)))
    }

    /// Puts the release's program at `path`, whole and checked or not at all.
    pub async fn install(&self, release: Release, path: &Path) -> Result<(), String> {
        let name = release.file.rsplit('/').next().unwrap_or_default();
        let expected = checksum(&self.checksums(&release).await?, name).ok_or_else(|| {
            format!("{} has no checksum for {name}", self.shown(&release.checksums))
        })?;
        let (path, folder) = (path.to_owned(), path.parent().unwrap_or(path).to_owned());
        let mut packed = tempfile::tempfile_in(&folder).map_err(|error| error.to_string())?;
        if self.copy(&release.file, MAX_FILE, &mut packed).await? != expected {
            return Err(format!("{} does not match its checksum", self.shown(&release.file)));
        }
        let unpack = move || {
            packed.rewind()?;
            let mut program = tempfile::NamedTempFile::new_in(folder)?;
            unpack(packed, &release.packing, &mut program)?;
            program.as_file().set_permissions(Permissions::from_mode(0o755))?;
            program.as_file().sync_all()?;
            // Closed first: a file that is open for writing can't be run.
            Ok(program.into_temp_path().persist(path)?)
        };
        let unpacked: io::Result<()> =
            tokio::task::spawn_blocking(unpack).await.unwrap_or_else(|error| Err(error.into()));
        unpacked.map_err(|error| format!("{name} can't be unpacked: {error}"))
    }
}

/// The checksum of `name` in the output of `sha256sum`, or in a file that has it alone.
fn checksum(text: &str, name: &str) -> Option<String> {
    let of_name = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [sum] => Some(sum.to_lowercase()),
        [sum, file] if file.rsplit(['*', '/']).next() == Some(name) => Some(sum.to_lowercase()),
        _ => None,
    };
    text.lines().filter_map(of_name).find(|sum| sum.len() == 64)
}

fn unpack(mut packed: File, packing: &Packing, to: &mut impl Write) -> io::Result<u64> {
    match packing {
        Packing::Bare => io::copy(&mut packed, to),
        Packing::Zip(path) => io::copy(&mut zip::ZipArchive::new(packed)?.by_name(path)?, to),
        Packing::TarGz(path) => {
            for entry in tar::Archive::new(flate2::read::GzDecoder::new(packed)).entries()? {
                let mut entry = entry?;
                if entry.path()?.ends_with(path) {
                    return io::copy(&mut entry, to);
                }
            }
            Err(io::Error::other(format!("it has no {path}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_found_by_its_files_whole_name() {
        let [other, ours] = ["a", "B"].map(|digit| digit.repeat(64));
        let list = format!("{other}  old-tofu.zip\r\n{ours} *tofu.zip\r\n");
        assert_eq!(checksum(&list, "tofu.zip"), Some(ours.to_lowercase()));
        assert_eq!(checksum(&other, "kubectl"), Some(other));
        assert_eq!(checksum(&list, "tofu"), None);
        assert_eq!(checksum("<html>", "tofu"), None);
    }
}
