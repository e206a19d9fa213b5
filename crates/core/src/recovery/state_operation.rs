//! What a person asks of the controller that needs the store or a runner, and the answers. Each
//! may come with a payload, which is a state file. No type here can be printed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::doubt::Answer;
use crate::Holder;

/// Something that a person asks.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum StateOperation {
    /// Hand over a state.
    Pull(Pull),
    /// Make the payload the current state.
    Push {
        /// Even if it is older, or of another lineage.
        force: bool,
    },
    /// List the stored versions.
    History,
    /// Make an earlier version the current state.
    Restore {
        /// Its number.
        version: u64,
    },
    /// Say who has the lock, or free it.
    Unlock {
        /// The lock to free.
        id: Option<String>,
    },
    /// Settle a hold.
    Recover(Answers),
    /// Open the initialised folder.
    Shell,
    /// Go back to what an earlier Run applied, and stay there.
    Rollback {
        /// That Run's number. The default is the last that applied something else.
        to: Option<i64>,
        /// Why.
        reason: Option<String>,
    },
    /// Follow the source again.
    ReleaseRollback {
        /// Why.
        reason: Option<String>,
    },
}

/// Which state to hand over.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Pull {
    /// The current one.
    Current,
    /// The version with this number.
    Version(u64),
    /// The one that could not be written where it belongs.
    Rescued,
    /// The one that Furrow holds under the Stack's name in another workspace.
    Workspace(String),
}

/// What a person says to a hold.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Answers {
    /// By the address that is in doubt.
    pub doubts: Vec<(String, Answer)>,
    /// That no other resource in doubt exists.
    pub create_rest: bool,
    /// Whether to write the rescued state, or else to drop it.
    pub push_rescued: Option<bool>,
    /// To go on with the state as it is found.
    pub accept_state: bool,
}

/// What came of a state operation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    /// It was not carried out, for this reason.
    Refused(String),
    /// It was.
    Done,
    /// It was, and this is what it did.
    Said(String),
    /// The stored versions, newest first.
    Versions(Vec<VersionInfo>),
    /// Who has the lock, or had the one that is now freed.
    Lock(Option<Holder>),
    /// The file through which the shell is entered, on the runner's machine.
    Shell(String),
}

/// One stored version of a state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionInfo {
    /// Its number, which counts up.
    pub version: u64,
    /// Its serial.
    pub serial: i64,
    /// Its lineage.
    pub lineage: String,
    /// How many resources it has; `None` if it is encrypted.
    pub resources: Option<usize>,
    /// Its size in the store.
    pub stored_bytes: u64,
    /// When it was stored.
    pub at: Timestamp,
    /// Where it came from.
    pub origin: String,
}

impl StateOperation {
    /// The word with which the state operation's id starts. The admission policy goes by it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Pull(_) => "pull",
            Self::Push { .. } => "push",
            Self::History => "history",
            Self::Restore { .. } => "restore",
            Self::Unlock { .. } => "unlock",
            Self::Recover(_) => "recover",
            Self::Shell => "shell",
            Self::Rollback { .. } | Self::ReleaseRollback { .. } => "rollback",
        }
    }
}
