//! The one mutable object in a state store.

use furrow_api::StateAddress;
use furrow_api::{
    ApplyProgress, ClusterRef, EngineName, KnownState, ObjectKind, PlanId, Run, StackKey, Subject,
};
use furrow_core::credentials::access::HostKeys;
use furrow_core::reconcile::migration::Migration;
use furrow_core::reconcile::ownership::Incomplete;
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_core::reconcile::repairs::Repair;
use furrow_core::reconcile::rollback::Rollback;
use furrow_core::{Digest, HashKey, Problem, Reads, Toolchain};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Cataloged, Giving, RollbackPoint, Transferring};

/// What a state store holds. Everything large is in a [`Blob`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// The version of this format.
    pub format: u32,
    /// When it was made.
    pub created: Timestamp,
    /// The name of the Stack that uses it.
    #[serde(default)]
    pub owner: String,
    /// The namespace and the name of the state.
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
    /// The state as it was last seen, wherever that is.
    #[serde(default)]
    pub known: Option<KnownState>,
    /// How often that has changed.
    #[serde(default)]
    pub known_changes: u64,
    /// The digest of what the state in the module's own backend had at the last plan.
    #[serde(default)]
    pub content: Option<Digest>,
    /// The digest of the remote modules that the last plan had.
    #[serde(default)]
    pub remote_modules: Option<String>,
    /// The marks of the changes that come back in every plan.
    #[serde(default)]
    pub unsettled: Option<Blob>,
    /// The fields of a Release's objects that have lately been repaired.
    #[serde(default)]
    pub repairs: Vec<Repair>,
    /// A state that could not be written where it belongs.
    #[serde(default)]
    pub rescued: Option<Blob>,
    /// What an apply has left to settle.
    #[serde(default)]
    pub incident: Option<Blob>,
    /// The journal of the apply that is under way or has left that incident, in pieces, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub journal: Vec<Blob>,
    /// What the resources were last made to match, for destroying them.
    #[serde(default)]
    pub applied: Option<Applied>,
    /// The engine and the providers in use.
    #[serde(default)]
    pub toolchain: Option<Toolchain>,
    /// The engine and the providers with which the resources were last applied, or found to match.
    #[serde(default)]
    pub applied_toolchain: Option<Toolchain>,
    /// What plans were seen to read beyond the module's own files, once one has been watched.
    #[serde(default)]
    pub reads: Option<Reads>,
    /// The requests for a write of the state, or for a shell, that wait for others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consents: Vec<crate::Consent>,
    /// The newest merges' commits, each with the author of its pull request. They outlast the previews.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merges: Vec<(String, String)>,
    /// The units of Terragrunt's that plans were found to depend on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<crate::plans::Units>,
    /// The plan that waits.
    #[serde(default)]
    pub plan: Option<SavedPlan>,
    /// The plans for pull requests.
    #[serde(default)]
    pub previews: Option<Blob>,
    /// The lock of a pull request that is applied before its merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_lock: Option<crate::StoredPullLock>,
    /// The outputs that its forecast changes, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Blob>,
    /// The outputs, for as long as the resources last.
    #[serde(default)]
    pub outputs: Option<Blob>,
    /// The objects that Furrow has made of them.
    #[serde(default)]
    pub published: Vec<Published>,
    /// Secret values, present and previous, newest first.
    #[serde(default)]
    pub secrets: Option<Blob>,
    /// The paths in the resources that hold secrets, if any do.
    #[serde(default)]
    pub secret_paths: Option<Blob>,
    /// Whether those cover all that was ever applied.
    #[serde(default)]
    pub knows_secret_paths: bool,
    /// The SSH host keys that were pinned on first use.
    #[serde(default)]
    pub host_keys: HostKeys,
    /// The last sync that asked for an operation and was acted on. A Stack that is restored without
    /// its status still has that annotation, and must not run the operation again.
    #[serde(default)]
    pub spent_operation: Option<Digest>,
    /// The apply that is under way, from before its start until its lock is freed.
    #[serde(default)]
    pub applying: Option<Applying>,
    /// Its resources and modules, for a search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Cataloged>,
    /// What earlier Runs have applied, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rollback_points: Vec<RollbackPoint>,
    /// The rollback that is in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// Why the state may lack resources, so that a plan which makes any needs a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Incomplete>,
    /// The ids of the moves into this state that are complete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved: Vec<String>,
    /// The Run that is taking resources out of this state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub giving: Option<Giving>,
    /// A digest of the name of the last Run that carried resources into it or out of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transferred: Option<Digest>,
    /// The address of the state that the Stack used before. It is kept until a plan has found the resources
    /// here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub came_from: Option<StateAddress>,
    /// The migration that is offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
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
    /// Their size.
    pub bytes: u64,
}

/// A Secret or ConfigMap with outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// Its kind.
    pub kind: ObjectKind,
    /// Its namespace and name.
    pub object: StackKey,
    /// The address of its cluster, and how that was reached, if it is another.
    pub cluster: Option<(String, ClusterRef)>,
    /// Its UID.
    pub uid: String,
    /// A digest of the values that its workloads were last restarted for, or started with.
    pub values: Option<String>,
}

/// One version of the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Its number, which counts up.
    pub number: u64,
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
    /// Whether it is encrypted, so that the two counts mean nothing.
    pub encrypted: bool,
    /// The engine whose registry its providers name.
    pub writer: Option<EngineName>,
    /// Where it came from.
    pub origin: VersionOrigin,
    /// The digests of earlier states whose serials do not show that they are earlier. That happens because
    /// Terraform does not raise the serial for a write that equals the state that it started from, and because
    /// a person may restore an old state.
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
    /// The resources that it makes or moves, if there are any.
    pub creations: Option<Blob>,
    /// The outputs that it changes, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Blob>,
    /// What it was planned with, if it is a Stack's.
    pub toolchain: Option<Toolchain>,
    /// A digest of the plan's content and pinned inputs. Unlike the id, it is the same in every store.
    #[serde(default)]
    pub essence: Option<Digest>,
    /// The source that it was planned in, if that has more than the archive.
    #[serde(default)]
    pub tree: Option<Tree>,
    /// The keys of the fields that it repairs, if it is a Release's.
    #[serde(default)]
    pub repairs: Vec<String>,
    /// When it was planned, or [`Self::EXPIRED`].
    pub at: Timestamp,
}

/// All the files of the source that a plan was made in, which its apply must have too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The digest of the snapshot.
    pub digest: Digest,
    /// The commit, if that has just these files.
    pub commit: Option<String>,
    /// Otherwise the files as a tar archive, if they are few enough.
    pub archive: Option<Blob>,
}

/// Where a version came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum VersionOrigin {
    /// A Run wrote it.
    Run {
        /// The Run.
        name: String,
        /// The number of the event that brought it.
        event: u64,
    },
    /// A plain engine wrote it beside the Stack.
    Engine,
    /// In words.
    Other(String),
}

/// The source and the inputs that the resources last matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    /// The digests of their pinned inputs and of their credentials.
    pub digests: (String, String),
    /// The digest of the module's files.
    pub module: Digest,
    /// The inputs as a line of JSON, and then the module's files as a tar archive.
    pub recipe: Blob,
    /// The working folder of a plan of that module, which has the remote modules that it calls.
    pub bundle: Option<Blob>,
    /// Whether it ran under a RunnerProfile.
    #[serde(default)]
    pub has_profile: bool,
}

/// An apply that is under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applying {
    /// The Run as it was claimed.
    pub run: Run,
    /// The resources that its plan makes or moves.
    pub creations: Option<Blob>,
    /// Its session with Vault, for whoever must renew and revoke that.
    #[serde(default)]
    pub vault: Option<Blob>,
    /// Its plan and how far it has come, if it is a move or a migration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transferring>,
    /// How it ended. It is stored before the runner is told that it may forget.
    pub outcome: Option<ApplyOutcome>,
}

/// How an apply ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApplyOutcome {
    /// Why it failed, if it did.
    pub problem: Option<Problem>,
    /// Which changes it had made by then.
    #[serde(default)]
    pub progress: Option<ApplyProgress>,
}

impl PartialEq for Applying {
    fn eq(&self, other: &Self) -> bool {
        (&self.run.metadata, &self.vault, &self.transfer, &self.outcome)
            == (&other.run.metadata, &other.vault, &other.transfer, &other.outcome)
    }
}

impl SavedPlan {
    /// The `at` of a plan that must be made again before it is applied.
    pub const EXPIRED: Timestamp = Timestamp::UNIX_EPOCH;
}

impl Applying {
    /// Whether it is this Run's, and has not ended.
    pub fn awaits(&self, run: &str) -> bool {
        self.run.metadata.name.as_deref() == Some(run) && self.outcome.is_none()
    }
}

impl VersionOrigin {
    pub(crate) fn run(&self) -> Option<&str> {
        match self {
            Self::Run { name, .. } => Some(name),
            _ => None,
        }
    }
}

impl Version {
    /// The digests of this state and of those that it replaces.
    pub(crate) fn digests(&self) -> impl DoubleEndedIterator<Item = &Digest> {
        self.replaces.iter().chain([&self.blob.digest])
    }

    /// Whether it has no resource and no output.
    pub fn is_empty(&self) -> bool {
        self.resources == 0 && self.outputs == 0 && !self.encrypted
    }
}

impl Head {
    pub(crate) const FORMAT: u32 = 1;

    /// The apply that is under way, if it is of this Run.
    pub fn applying_for(&self, run: &str) -> Option<&Applying> {
        self.applying.as_ref().filter(|applying| applying.run.metadata.name.as_deref() == Some(run))
    }

    /// Its name and its workspace.
    pub fn address(&self) -> StateAddress {
        StateAddress { name: self.stack.name.clone(), workspace: self.workspace.clone() }
    }

    /// Whether a Run, of its own Stack or of another, is at work on the state.
    pub fn is_busy(&self) -> bool {
        self.applying.is_some() || self.giving.is_some()
    }

    /// The current state, if Furrow holds it and there is one.
    pub fn current(&self) -> Option<&Version> {
        if self.backend.is_none() { self.versions.first() } else { None }
    }

    /// What to remember of the current state, if Furrow holds it and can read it.
    pub fn held_for(&self, stack: &Subject) -> Option<KnownState> {
        let engine = stack.spec.as_stack()?.engine.name;
        let Version { lineage, serial, resources, writer, .. } =
            self.current().filter(|current| !current.encrypted)?.clone();
        Some(KnownState {
            backend: None,
            lineage,
            serial,
            resources: resources as i64,
            engine,
            writer,
        })
    }

    /// Whether a plan with the remote modules of this digest has others than the last plan had.
    pub fn has_other_modules(&self, digest: Option<&String>) -> bool {
        self.remote_modules.as_ref().zip(digest).is_some_and(|(last, now)| last != now)
    }

    /// What a listing says of the state, unless it has no resources and none are in doubt.
    pub fn summary(&self) -> Option<UnmanagedState> {
        let known = self.known.as_ref().map_or(0, |known| known.resources);
        let held = self.current().filter(|current| !current.encrypted);
        let resources = held.map_or(known, |current| current.resources as i64);
        let is_in_use = resources > 0 || self.incident.is_some();
        (is_in_use && self.stack.kind().has_state()).then(|| UnmanagedState {
            key: self.stack.clone(),
            workspace: self.workspace.clone(),
            backend: self.backend.clone(),
            resources: Some(resources),
        })
    }

    pub(crate) fn blobs(&self) -> Vec<&Blob> {
        // A blob that is left out here is deleted as garbage. So every field is named, and a new one
        // does not compile until it has been thought of.
        let Self {
            versions,
            plan,
            applying,
            applied,
            unsettled,
            previews,
            pull_lock,
            forecast,
            incident,
            journal,
            rescued,
            outputs,
            secrets,
            secret_paths,
            catalog,
            rollback_points,
            rollback: _,
            incomplete: _,
            moved: _,
            giving: _,
            transferred: _,
            came_from: _,
            units: _,
            consents: _,
            merges: _,
            migration: _,
            format: _,
            created: _,
            owner: _,
            stack: _,
            workspace: _,
            key: _,
            suffix: _,
            backend: _,
            location: _,
            known: _,
            known_changes: _,
            content: _,
            remote_modules: _,
            repairs: _,
            toolchain: _,
            applied_toolchain: _,
            reads: _,
            published: _,
            knows_secret_paths: _,
            host_keys: _,
            spent_operation: _,
        } = self;
        let mut blobs = Vec::from_iter(versions.iter().map(|version| &version.blob));
        blobs.extend(journal);
        let locks = std::iter::successors(pull_lock.as_ref(), |stored| stored.earlier.as_deref());
        blobs.extend(locks.flat_map(|stored| &stored.files.archive));
        blobs.extend(catalog.iter().flat_map(|catalog| &catalog.blob));
        blobs.extend(rollback_points.iter().map(|point| &point.blob));
        blobs.extend(
            [unsettled, previews, forecast, incident, rescued, outputs, secrets, secret_paths]
                .into_iter()
                .flatten(),
        );
        if let Some(SavedPlan {
            bundle,
            creations,
            outputs,
            tree,
            id: _,
            toolchain: _,
            essence: _,
            repairs: _,
            at: _,
        }) = plan
        {
            blobs.push(bundle);
            blobs.extend(
                creations.iter().chain(outputs).chain(tree.iter().flat_map(|tree| &tree.archive)),
            );
        }
        if let Some(Applying { creations, vault, transfer, run: _, outcome: _ }) = applying {
            blobs.extend(creations.iter().chain(vault));
            blobs.extend(transfer.iter().map(|transfer| &transfer.plan));
        }
        if let Some(Applied { recipe, bundle, digests: _, module: _, has_profile: _ }) = applied {
            blobs.extend(bundle.iter().chain([recipe]));
        }
        blobs
    }
}
