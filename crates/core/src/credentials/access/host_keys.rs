//! SSH host keys that were pinned on first use.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use furrow_api::{HostKey, Reason};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Prefix;
use crate::Problem;

/// Lines of a `known_hosts` file, each `HOST TYPE KEY`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HostKeys(BTreeSet<String>);

fn host(line: &str) -> &str {
    line.split(' ').next().unwrap_or_default()
}

impl HostKeys {
    pub(super) const CHANGED: &str = "The host key has changed. If that is expected, put the new key in the Secret's known_hosts";
    /// A module writes the file that these are read from.
    const MOST: usize = 64;

    /// The keys in a file that ssh wrote.
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().filter(|line| line.len() < 4096 && line.split(' ').count() == 3);
        Self(lines.take(Self::MOST).map(Into::into).collect())
    }

    /// The file's text.
    pub fn to_text(&self) -> String {
        self.0.iter().map(|line| format!("{line}\n")).collect()
    }

    /// The keys of the host in an address. A repository that stacks share must not pass on one
    /// stack's pins of other hosts to the rest.
    pub fn of(&self, url: &str) -> Self {
        let Some(Prefix::Ssh(prefix)) = Prefix::parse(url) else { return Self::default() };
        let name = match prefix
            .to_lowercase()
            .split('/')
            .next()
            .and_then(|address| address.rsplit_once(':'))
        {
            Some((name, "22")) => name.to_owned(),
            Some((name, port)) => format!("[{name}]:{port}"),
            None => String::new(),
        };
        Self(self.0.iter().filter(|line| host(line) == name).cloned().collect())
    }

    /// These keys with those of hosts that are new in `seen`. Fails if a known host has another key.
    pub fn with(&self, seen: &Self) -> Result<Self, Problem> {
        let mut all = self.clone();
        for line in seen.0.difference(&self.0) {
            let mut pinned = self.0.iter().filter(|pinned| host(pinned) == host(line)).peekable();
            if pinned.peek().is_none() {
                all.0.insert(line.clone());
            } else if !pinned.any(|pinned| seen.0.contains(pinned)) {
                return Err(Problem::new(
                    Reason::SourceUnavailable,
                    format!("Can't read {}: {}", host(line), Self::CHANGED),
                ));
            }
        }
        Ok(all)
    }

    /// Each key as `ssh-keygen -l` shows it.
    pub fn fingerprints(&self) -> Vec<HostKey> {
        let describe = |line: &String| {
            let key = STANDARD.decode(line.rsplit(' ').next()?).ok()?;
            let fingerprint = format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(key)));
            Some(HostKey { host: host(line).into(), fingerprint })
        };
        self.0.iter().filter_map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_host_is_pinned_and_a_known_one_with_another_key_is_refused() {
        let pinned = HostKeys::parse("a ssh-ed25519 AAAA\n");
        let both = pinned.with(&HostKeys::parse("b ssh-ed25519 BBBB\n")).unwrap();
        assert_eq!(both.to_text(), "a ssh-ed25519 AAAA\nb ssh-ed25519 BBBB\n");
        assert!(both.with(&HostKeys::parse("a ssh-rsa CCCC\n")).is_err());
    }
}
