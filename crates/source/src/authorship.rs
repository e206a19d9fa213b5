//! Who has signed commits. Git's own check reads the user's configuration and keyring, so the signature is
//! taken from the commit here, and given to `ssh-keygen` or `gpgv` with only a Policy's keys.

use std::collections::BTreeSet;
use std::process::Stdio;

use furrow_api::{Person, PlannedCommit, Reason};
use furrow_core::Problem;
use tokio::process::Command;

use crate::git::Git;

/// The most commits of one change that are looked at.
const MOST: usize = 100;
const PGP_KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// What was signed of a commit, and the signature.
fn split(commit: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut signed, mut signature) = (Vec::new(), Vec::new());
    let (mut is_in_header, mut is_in_signature) = (true, false);
    for line in commit.split_inclusive(|byte| *byte == b'\n') {
        is_in_header &= line != b"\n";
        let part = line
            .strip_prefix(if is_in_signature { &b" "[..] } else { b"gpgsig " })
            .filter(|_| is_in_header);
        is_in_signature = part.is_some();
        match part {
            Some(part) => signature.extend(part),
            None => signed.extend(line),
        }
    }
    (signed, signature)
}

fn unchecked(why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::ProgramNotFound, format!("A commit's signature {why}"))
}

async fn has_ssh_signature(key: &str, signed: &[u8], signature: &[u8]) -> std::io::Result<bool> {
    let folder = tempfile::tempdir()?;
    let allowed = format!("signer {}\n", key.trim().lines().next().unwrap_or_default());
    for (name, bytes) in
        [("allowed", allowed.as_bytes()), ("signature", signature), ("signed", signed)]
    {
        std::fs::write(folder.path().join(name), bytes)?;
    }
    let mut keygen = Command::new("ssh-keygen");
    keygen
        .args(["-Y", "verify", "-n", "git", "-I", "signer", "-f", "allowed", "-s", "signature"])
        .current_dir(&folder);
    keygen
        .stdin(std::fs::File::open(folder.path().join("signed"))?)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(keygen.kill_on_drop(true).status().await?.success())
}

impl Git {
    /// The name of the one of these people whose key has signed the commit.
    pub async fn signer(&self, commit: &str, people: &[Person]) -> Result<Option<String>, Problem> {
        let (signed, signature) = split(&self.ask(&["cat-file", "commit", commit]).await?);
        let is_by_ssh = signature.starts_with(b"-----BEGIN SSH SIGNATURE-----");
        let keys =
            people.iter().flat_map(|person| person.keys.iter().map(move |key| (person, key)));
        for (person, key) in Vec::from_iter(
            keys.filter(|(_, key)| !signature.is_empty() && key.contains(PGP_KEY) != is_by_ssh),
        ) {
            let is_theirs = match is_by_ssh {
                true => has_ssh_signature(key, &signed, &signature).await.map_err(|error| {
                    unchecked(format!("can't be checked, since ssh-keygen can't be run: {error}"))
                })?,
                false => !furrow_programs::valid_signers(&signed, &signature, key)
                    .await
                    .map_err(unchecked)?
                    .is_empty(),
            };
            if is_theirs {
                return Ok(Some(person.name.clone()));
            }
        }
        Ok(None)
    }

    async fn list(
        &self,
        options: &[&str],
        paths: &BTreeSet<String>,
    ) -> Result<Vec<String>, Problem> {
        let specs = Vec::from_iter(paths.iter().map(|path| format!(":(top,literal){path}")));
        let most = format!("--max-count={}", MOST + 1);
        let args = ["rev-list", &most]
            .into_iter()
            .chain(options.iter().copied())
            .chain(["--"])
            .chain(specs.iter().map(String::as_str));
        let listed = self.ask(&Vec::from_iter(args)).await?;
        Ok(String::from_utf8_lossy(&listed).lines().map(String::from).collect())
    }

    /// The branch's commits after `since` up to `tip` that change any of the paths, each with its signers. With
    /// no `since`, it is the newest alone. If there are too many to look at, the next counts as unsigned.
    pub async fn commits(
        &self,
        since: Option<&str>,
        tip: &str,
        paths: &BTreeSet<String>,
        people: &[Person],
    ) -> Result<Vec<PlannedCommit>, Problem> {
        let range = since.map_or(tip.into(), |since| format!("{since}..{tip}"));
        let mut ids = self.list(&["--first-parent", "--ignore-missing", &range], paths).await?;
        ids.truncate(if since.is_some() { MOST + 1 } else { 1 });
        let mut commits = Vec::new();
        for (place, id) in ids.into_iter().enumerate() {
            let (own, mut signers) = (
                self.list(&["--ignore-missing", &id, &format!("^{id}^")], paths).await?,
                BTreeSet::new(),
            );
            for one in &own {
                signers.insert(self.signer(one, people).await?);
            }
            let unsigned = place >= MOST || own.len() > MOST || signers.contains(&None);
            commits.push(PlannedCommit {
                id,
                signers: signers.into_iter().flatten().collect(),
                unsigned,
            });
        }
        Ok(commits)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_headers_signature_is_taken_out_of_a_commit() {
        let commit = "tree 1\ngpgsig BEGIN\n \n END\nother x\n y\n\ngpgsig in the message\n";
        let (signed, signature) = super::split(commit.as_bytes());
        assert_eq!(
            (&signed[..], &signature[..]),
            (&b"tree 1\nother x\n y\n\ngpgsig in the message\n"[..], &b"BEGIN\n\nEND\n"[..])
        );
    }
}
