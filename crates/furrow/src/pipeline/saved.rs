//! The file in which `plan --out` tells a later `apply --plan` what was reviewed.
//!
//! It has a keyed digest of each plan, and no plan. The engines' own have every secret and the whole
//! state in the clear, and credentials that may have expired by then.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use furrow_api::Subject;
use furrow_core::reconcile::preview::Outcome;
use furrow_core::{Digest, HashKey};
use serde::{Deserialize, Serialize};

use super::results::Done;
use crate::failure::hinted;

const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    salt: HashKey,
    /// By namespace and name.
    plans: BTreeMap<String, Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    outcome: Outcome,
    /// `None` if it had no changes that can be applied.
    digest: Option<String>,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl Saved {
    pub fn of<'a>(all: impl Iterator<Item = &'a Done<'a>>) -> Self {
        let salt = HashKey::new(rand::random());
        let entry = |done: &Done| {
            let digest = done
                .essence
                .as_ref()
                .filter(|_| done.outcome == Outcome::Planned)
                .map(|essence| salt.seal(essence));
            (done.subject.stack.key().to_string(), Entry { outcome: done.outcome, digest })
        };
        let plans = all.map(entry).collect();
        Self { format: FORMAT, salt, plans }
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let json = serde_json::to_string_pretty(self)? + "\n";
        std::fs::write(file, json).with_context(|| format!("can't write {}", file.display()))
    }

    pub fn clear(file: &Path) -> Result<()> {
        std::fs::write(file, "").with_context(|| format!("can't write {}", file.display()))
    }

    pub fn read(file: &Path) -> Result<Self> {
        let (name, unread) = (file.display(), || format!("can't read {}", file.display()));
        ensure!(
            file.metadata().with_context(unread)?.len() <= MOST_BYTES,
            "{name} is over 16 MiB, the limit"
        );
        let text =
            furrow_core::decode(&std::fs::read(file).with_context(unread)?).with_context(unread)?;
        let other = || format!("{name} is not from a furrow plan --out that ran to its end");
        let Version { format } = serde_json::from_str(&text).with_context(other)?;
        ensure!(format == FORMAT, "{name} was made by another version of Furrow");
        serde_json::from_str(&text).with_context(other)
    }

    pub fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }

    pub fn has(&self, stack: &Subject) -> bool {
        self.plans.contains_key(&stack.key().to_string())
    }

    /// Returns the key of a Stack that is in the file but not among `stacks`, if there is one.
    pub fn stranger<'a>(&self, stacks: impl Iterator<Item = &'a Subject>) -> Option<&String> {
        let known = Vec::from_iter(stacks.map(|stack| stack.key().to_string()));
        self.plans.keys().find(|key| !known.contains(key))
    }

    /// Whether the file approves the plan whose digest is `essence`. It returns false for a Stack that is not in
    /// the file or that had to wait, and fails if the plan differs from the saved one.
    pub fn approves(&self, stack: &Subject, essence: Option<&Digest>) -> Result<bool> {
        let Some(Entry { outcome, digest }) = self.plans.get(&stack.key().to_string()) else {
            return Ok(false);
        };
        let why = match outcome {
            Outcome::Waiting => return Ok(false),
            _ if digest.is_some() && *digest == essence.map(|essence| self.salt.seal(essence)) => {
                return Ok(true);
            }
            Outcome::Planned => {
                "the changes, the inputs or the state are not those of the saved plan"
            }
            Outcome::Unchanged | Outcome::Excluded => "the saved plan had no changes",
            _ => "the saved plan had failed",
        };
        Err(hinted(format!("{why}, so nothing was applied"), "plan again, and review that"))
    }
}
