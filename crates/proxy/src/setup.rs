//! What the runner tells the proxy before a command.

use std::collections::BTreeSet;
use std::path::PathBuf;

use furrow_core::HashKey;
use furrow_core::recovery::journal::PlannedChange;
use serde::{Deserialize, Serialize};

/// All that the proxy needs for one command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// The providers. The runner has checked their packages against the lock file.
    pub providers: Vec<ProviderSetup>,
    /// The types to keep in a schema, or `None` for all. It may have words that name no type.
    pub types: Option<BTreeSet<String>>,
    /// Whether to start the providers before they are needed. `show` needs only their schemas.
    pub starts_ahead: bool,
    /// A private folder for the sockets, with a short path. The runner's own is there already.
    pub sockets: PathBuf,
    /// Set for an apply.
    pub journal: Option<JournalSetup>,
}

/// One provider.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProviderSetup {
    /// Its address, as the lock file has it.
    pub address: String,
    /// Its program.
    pub program: PathBuf,
    /// Its schema in the cache. The proxy writes the file if it is missing.
    pub schema_file: PathBuf,
}

/// What the proxy needs to keep an apply's journal.
#[derive(Clone, Serialize, Deserialize)]
pub struct JournalSetup {
    /// The journal's file.
    pub file: PathBuf,
    /// The key of its records.
    pub key: HashKey,
    /// The file that takes the engine's output.
    pub transcript: PathBuf,
    /// What the plan does.
    pub changes: Vec<PlannedChange>,
}

impl Setup {
    /// Where the runner listens for notices.
    pub fn runner_socket(&self) -> PathBuf {
        self.sockets.join("runner")
    }
}
