//! The one mutable object on a shelf.

use furrow_api::{PlanId, StackKey};
use furrow_core::access::HostKeys;
use furrow_core::{Digest, HashKey, Problem, Toolchain};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What a shelf holds. Everything large is in a [`Blob`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// The version of this format.
    pub format: u32,
    /// Whose shelf it is.
    pub stack: StackKey,
    /// The workspace.
    pub workspace: String,
    /// The key of the Stack's visible digests.
    pub key: HashKey,
    /// The suffix of the mirror's copy. It never changes once chosen.
    pub suffix: String,
    /// The type of the module's own backend, as the last plan found it.
    #[serde(default)]
    pub backend: Option<String>,
    /// A digest of where that backend keeps the state, which this Stack has claimed.
    #[serde(default)]
    pub location: Option<String>,
    /// The state's last versions, newest first.
    #[serde(default)]
    pub versions: Vec<Version>,
    /// How many resources the last plan found in the state, wherever that is.
    #[serde(default)]
    pub resources: u64,
    /// A state that a Run wrote, and that did not follow the stored one.
    #[serde(default)]
    pub refused: Option<Blob>,
    /// The engine and the providers in use.
    #[serde(default)]
    pub toolchain: Option<Toolchain>,
    /// The plan that waits.
    #[serde(default)]
    pub plan: Option<SavedPlan>,
    /// The outputs, for as long as the resources last.
    #[serde(default)]
    pub outputs: Option<Blob>,
    /// The outputs Secret that Furrow made: its name and UID.
    #[serde(default)]
    pub published: Option<(String, String)>,
    /// Secret values, present and previous, newest first.
    #[serde(default)]
    pub secrets: Option<Blob>,
    /// The SSH host keys that were pinned on first use.
    #[serde(default)]
    pub host_keys: HostKeys,
    /// The last sync that asked for an operation and was acted on. A Stack that is restored without
    /// its status still has that annotation, and must not run the operation again.
    #[serde(default)]
    pub spent_operation: Option<Digest>,
    /// How the last apply ended. It is stored before the runner is told that it may forget.
    #[serde(default)]
    pub outcome: Option<Outcome>,
}

/// Immutable bytes, compressed and in chunks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    /// The digest of the bytes before compression.
    pub digest: Digest,
    /// A name that no other blob has, so removing one never takes a chunk of another.
    pub name: String,
    /// How many chunks there are.
    pub chunks: usize,
}

/// One version of the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The file.
    pub blob: Blob,
    /// Its serial.
    pub serial: i64,
    /// Its lineage.
    pub lineage: String,
    /// How many resources it manages.
    pub resources: usize,
    /// How many outputs it has.
    pub outputs: usize,
    /// When it was stored.
    pub at: Timestamp,
    /// The Run that wrote it. `None` if it was adopted from the mirror.
    pub run: Option<String>,
    /// The digests of that Run's earlier writes with the same serial. Terraform does not raise the
    /// serial for a write that equals the state that it started from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Digest>,
}

/// A plan with its working folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedPlan {
    /// Its id.
    pub id: PlanId,
    /// The archive.
    pub bundle: Blob,
    /// What it was planned with.
    pub toolchain: Toolchain,
    /// When it was planned.
    pub at: Timestamp,
}

/// How an apply ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The Run.
    pub run: String,
    /// Why it failed, if it did.
    pub problem: Option<Problem>,
}

impl Version {
    /// The digests of this state and of those that it replaces.
    pub(crate) fn digests(&self) -> impl Iterator<Item = &Digest> {
        self.replaces.iter().chain([&self.blob.digest])
    }

    /// Whether it has no resource and no output.
    pub fn is_empty(&self) -> bool {
        self.resources == 0 && self.outputs == 0
    }
}

impl Head {
    pub(crate) const FORMAT: u32 = 1;

    /// The current state, if Furrow holds it and there is one.
    pub fn current(&self) -> Option<&Version> {
        self.versions.first().filter(|_| self.backend.is_none())
    }

    pub(crate) fn blobs(&self) -> Vec<&Blob> {
        (self.versions.iter().map(|version| &version.blob))
            .chain(self.plan.as_ref().map(|plan| &plan.bundle))
            .chain(&self.refused)
            .chain(&self.outputs)
            .chain(&self.secrets)
            .collect()
    }
}
