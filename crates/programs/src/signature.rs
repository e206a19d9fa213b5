//! Checking that an engine's checksums are signed by its makers, with `gpgv`.
//!
//! The public key is downloaded like the release, perhaps from a mirror. Only its fingerprint is trusted.

use std::fs;
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::process::Command;

/// Further fingerprints to trust, with commas, for engines that are built and signed in house.
const SIGNERS: &str = "FURROW_PROGRAMS_SIGNERS";

/// Who must have signed a release's checksums. Addresses lack their `https://`.
pub(crate) struct Signer {
    pub signature: String,
    pub key: &'static str,
    /// The fingerprint of the primary key, whose subkeys may change.
    pub fingerprint: &'static str,
}

/// The keys in an armored file, in the binary form that `gpgv` reads.
fn keyring(armored: &str) -> Vec<u8> {
    let blocks = armored.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1);
    let bytes = |block: &str| {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        STANDARD
            .decode(String::from_iter(lines.filter(|line| !line.contains(':'))))
            .unwrap_or_default()
    };
    // Reverse the order: `gpgv` uses the first copy of a key, and HashiCorp's file has listed the expired copy
    // before the renewed one.
    Vec::from_iter(blocks.map(bytes)).into_iter().rev().flatten().collect()
}

/// The fingerprints of the armored `keys` that have signed `signed`. An error is worded to follow the name of
/// the signed file in a sentence.
pub async fn valid_signers(
    signed: &[u8],
    signature: &[u8],
    keys: &str,
) -> Result<Vec<String>, String> {
    let unchecked =
        |error: std::io::Error| format!("can't be checked, since gpgv can't be run: {error}");
    let home = tempfile::tempdir().map_err(unchecked)?;
    for (name, bytes) in
        [("keys.gpg", &keyring(keys)[..]), ("signature", signature), ("signed", signed)]
    {
        fs::write(home.path().join(name), bytes).map_err(unchecked)?;
    }
    let mut gpgv = Command::new("gpgv");
    gpgv.current_dir(&home).env("GNUPGHOME", home.path()).stdin(Stdio::null()).kill_on_drop(true);
    gpgv.args(["--status-fd=1", "--keyring=./keys.gpg", "signature", "signed"]);
    let output = gpgv.output().await.map_err(unchecked)?;
    let status = String::from_utf8_lossy(&output.stdout);
    // The line of a valid signature ends with the fingerprint of the signer's primary key.
    let valid = status
        .lines()
        .filter_map(|line| line.strip_prefix("[GNUPG:] VALIDSIG ")?.rsplit(' ').next());
    Ok(if status.contains("[GNUPG:] REVKEYSIG") {
        Vec::new()
    } else {
        valid.map(String::from).collect()
    })
}

impl Signer {
    /// Checks the signature of `checksums`. An error is worded to follow that file's name in a sentence.
    pub async fn verify(
        &self,
        checksums: &[u8],
        signature: &[u8],
        key: &str,
    ) -> Result<(), String> {
        let more = std::env::var(SIGNERS).unwrap_or_default();
        let is_trusted = |primary: &String| {
            more.split(',')
                .chain([self.fingerprint])
                .any(|one| one.trim().eq_ignore_ascii_case(primary))
        };
        match valid_signers(checksums, signature, key).await?.iter().any(is_trusted) {
            true => Ok(()),
            false => Err(format!("is not signed by the key {}", self.fingerprint)),
        }
    }
}
