//! An OpenPGP key, for what engines and registries sign.

use std::path::PathBuf;
use std::process::Command;

use super::{Run, command, scratch};

/// A key of the test's own, which signs in the makers' place.
pub struct SigningKey(PathBuf);

impl SigningKey {
    pub fn new(name: &str) -> Self {
        let key = Self(scratch(name));
        key.gpg(&["--passphrase", "", "--quick-generate-key", "tests", "ed25519"]).run().ok();
        key
    }

    pub fn gpg(&self, args: &[&str]) -> Command {
        let mut gpg = command("gpg");
        gpg.env("GNUPGHOME", &self.0).args(["--batch", "--armor"]).args(args);
        gpg
    }

    /// Git in that repository, which signs with this key.
    pub fn signing(&self, repository: &super::Repository) -> Command {
        let mut git = command("git");
        git.env("GNUPGHOME", &self.0).current_dir(&repository.folder);
        git.args([
            "-c",
            "user.name=Tester",
            "-c",
            "user.email=tester@example.com",
            "-c",
            "user.signingKey=tests",
        ]);
        git
    }

    pub fn fingerprint(&self) -> String {
        let listed = self.gpg(&["--with-colons", "--list-keys"]).run().ok();
        listed.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().replace(':', "")
    }
}

impl Drop for SigningKey {
    fn drop(&mut self) {
        command("gpgconf").env("GNUPGHOME", &self.0).args(["--kill", "all"]).run();
    }
}
