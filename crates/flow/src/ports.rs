//! What the flow needs of the place where Stacks live.

use std::collections::BTreeMap;

use async_trait::async_trait;
use furrow_api::{
    Delivery, FluxSource, NameRef, ObjectKind, PlanId, PlanSecret, Reason, Run, RunnerProfileSpec,
    Source, StackKey, Subject, Topic, Workload,
};
use furrow_core::diff::Diff;
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_core::reconcile::policy::Governance;
use furrow_core::recovery::state_operation::{Reply, StateOperation};
use furrow_core::{ClusterAccess, Log, Problem};
use furrow_source::FluxArtifact;

use crate::Error;

/// The keys and values of a Secret or ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

/// Reads and writes Stacks, their Runs, and their diffs and logs. A read is live unless the caller allows the
/// cache with [`furrow_store::cached_reads`]. Every write of a Stack or Run fails with [`Error::Conflict`] if
/// the object has changed since it was read.
#[async_trait]
pub trait StackApi: Send + Sync {
    /// The Stack, if it exists.
    async fn stack(&self, key: &StackKey) -> Result<Option<Subject>, Error>;

    /// Whether the Stack is this flow's to work on.
    fn serves(&self, _: &Subject) -> bool {
        true
    }

    /// Whether anything follows the Stack's pull requests, and would end a lock that one has taken.
    fn follows_pull_locks(&self, stack: &Subject) -> bool {
        stack.spec.apply_before_merge().is_some()
    }

    /// Adds Furrow's finalizer if it is missing, and returns the updated Stack.
    async fn add_finalizer(&self, stack: Subject) -> Result<Subject, Error>;

    /// Removes a deleted Stack's history, and then Furrow's finalizer.
    async fn remove_finalizer(&self, stack: &Subject) -> Result<(), Error>;

    /// Writes the Stack's status.
    async fn write_status(&self, stack: &Subject) -> Result<(), Error>;

    /// The Stacks that depend on this one, and may.
    async fn dependants(&self, stack: &Subject) -> Result<Vec<Subject>, Error>;

    /// The Stacks whose `spec.moves` name this one.
    async fn receivers(&self, _: &Subject) -> Result<Vec<Subject>, Error> {
        Ok(Vec::new())
    }

    /// The Stack's Runs, oldest first.
    async fn history(&self, stack: &Subject) -> Result<Vec<Run>, Error>;

    /// The last of those Runs: at least the newest, and all that its status does not reflect yet.
    async fn runs(&self, stack: &Subject) -> Result<Vec<Run>, Error> {
        self.history(stack).await
    }

    /// Makes a Run, without its status.
    async fn create_run(&self, stack: &Subject, run: &Run) -> Result<Run, Error>;

    /// Writes a Run's status.
    async fn write_run(&self, run: &Run) -> Result<Run, Error>;

    /// Removes a Run.
    async fn delete_run(&self, run: &Run) -> Result<(), Error>;

    /// One of the Stack's diffs.
    async fn diff(&self, stack: &Subject, name: &str) -> Result<Option<Diff>, Error>;

    /// Writes one of the Stack's diffs.
    async fn write_diff(&self, stack: &Subject, name: &str, diff: &Diff) -> Result<(), Error>;

    /// Writes a plan, in the engine's JSON, to the Secret that the spec names.
    async fn write_plan(
        &self,
        stack: &Subject,
        to: &PlanSecret,
        id: &PlanId,
        json: &[u8],
    ) -> Result<(), Error>;

    /// Removes the diff and the log of a Run or of a preview.
    async fn delete_texts(&self, stack: &Subject, of: &str) -> Result<(), Error>;

    /// One of the Stack's logs.
    async fn log(&self, stack: &Subject, name: &str) -> Result<Option<Log>, Error>;

    /// Writes one of the Stack's logs.
    async fn write_log(&self, stack: &Subject, name: &str, log: &Log) -> Result<(), Error>;

    /// The namespace or CRD whose deletion is deleting the Stack, if nobody asked to delete the Stack itself.
    async fn deleted_with(&self, _: &Subject) -> Result<Option<DeletedWith>, Error> {
        Ok(None)
    }

    /// Lists a state as having no Stack, with the manifest of the one that had it.
    async fn keep_orphan(&self, _: &UnmanagedState, _: Option<&Subject>) -> Result<(), Error> {
        Ok(())
    }

    /// Takes a state off that list.
    async fn forget_orphan(&self, _: &UnmanagedState) -> Result<(), Error> {
        Ok(())
    }

    /// The states in the Stack's namespace that have no Stack or are about to lose it, with those Stacks.
    async fn predecessors(
        &self,
        _: &Subject,
    ) -> Result<Vec<(UnmanagedState, Option<Subject>)>, Error> {
        Ok(Vec::new())
    }

    /// Tells people that something happened. It may be lost.
    async fn announce(&self, stack: &Subject, reason: Reason, message: &str);

    /// Has people notified of the Stack's new state, or of a Run that has been applied. It returns once that
    /// would survive a restart, and does nothing for an `id` that it has just had.
    async fn notify(&self, _: &Subject, _: Topic, _id: &str, _: Option<&Run>) {}

    /// Passes entries of the audit trail on to the log and to webhooks, in the same way.
    async fn export(&self, _: &[furrow_core::audit::Entry]) {}
}

/// The object whose deletion has also deleted a Stack. No resources are destroyed then, whatever `onDelete` says.
#[derive(Clone, Copy, PartialEq)]
pub enum DeletedWith {
    /// Its namespace, in which no Run can be made or approved any longer.
    Namespace,
    /// The CustomResourceDefinition of its kind, as when Furrow is uninstalled.
    Kind,
}

/// A state operation that waits for its reply.
#[derive(Clone)]
pub struct OperationRequest {
    /// Its id.
    pub id: String,
    /// Who asks.
    pub by: String,
    /// What.
    pub state_operation: StateOperation,
}

/// What people ask of a Stack that needs the store or a runner.
#[async_trait]
pub trait StateOperations: Send + Sync {
    /// Lists the state operations that have no reply yet, and removes old ones.
    async fn open(&self, stack: &Subject) -> Result<Vec<OperationRequest>, Error>;

    /// The state that was sent with the state operation `id`.
    async fn payload(&self, stack: &Subject, id: &str) -> Result<Vec<u8>, Error>;

    /// Replies to the state operation `id`, unless the requester has left.
    async fn reply(
        &self,
        stack: &Subject,
        id: &str,
        reply: &Reply,
        payload: &[u8],
    ) -> Result<(), Error>;
}

/// The objects that a Stack refers to. Reading one in another namespace fails unless that is granted.
#[async_trait]
pub trait Values: Send + Sync {
    /// The object's data, if it exists.
    async fn read(
        &self,
        stack: &Subject,
        kind: ObjectKind,
        object: &NameRef,
    ) -> Result<Option<Data>, Problem>;

    /// The spec of the RunnerProfile that the Stack names, or of the default one, if it exists.
    async fn profile(&self, stack: &Subject) -> Result<Option<RunnerProfileSpec>, Problem>;

    /// The guards that hold for the Stack.
    async fn governance(&self, stack: &Subject) -> Result<Governance, Error>;

    /// Another Stack or Release, if it exists.
    async fn stack(&self, stack: &Subject, other: &StackKey) -> Result<Option<Subject>, Problem>;

    /// The Stacks that may have this path of the Stack's source.
    async fn stacks_at(&self, _: &Subject, _path: &str) -> Result<Vec<Subject>, Problem> {
        Ok(Vec::new())
    }

    /// The StackSet that has made the Stack, if one has.
    async fn set(&self, _: &Subject) -> Result<Option<furrow_api::StackSet>, Error> {
        Ok(None)
    }

    /// What a source object of Flux's has to give.
    async fn flux(&self, stack: &Subject, source: &FluxSource) -> Result<FluxOffer, Problem>;

    /// A short-lived token of a service account.
    async fn token(&self, account: &StackKey, audience: &str) -> Result<String, Problem>;
}

/// What a source object of Flux's has to give.
pub enum FluxOffer {
    /// The artifact that Flux has made of it.
    Artifact(FluxArtifact),
    /// Where there is no Flux, a source that says the same.
    Source(Box<Source>),
}

/// An object that outputs go to.
#[derive(Clone)]
pub struct Destination {
    /// Its kind.
    pub kind: ObjectKind,
    /// Its namespace and name.
    pub object: StackKey,
    /// Its cluster, if that is another.
    pub cluster: Option<ClusterAccess>,
}

/// What such an object should have.
pub struct Content<'a> {
    /// Its type, labels and annotations.
    pub delivery: &'a Delivery,
    /// Its data.
    pub data: BTreeMap<String, String>,
}

/// Where outputs go. An error ends a sentence about the object.
#[async_trait]
pub trait OutputWriter: Send + Sync {
    /// Makes the object have exactly `content`, unless it is someone else's, and returns its UID.
    /// `uid` is that of the one that Furrow made before.
    async fn publish(
        &self,
        stack: &Subject,
        to: &Destination,
        uid: Option<&str>,
        content: &Content,
    ) -> Result<String, String>;

    /// Removes the object, unless it is someone else's.
    async fn withdraw(&self, stack: &Subject, from: &Destination, uid: &str) -> Result<(), String>;

    /// Restarts a workload beside the object, unless it has already been restarted with this `mark`. If
    /// the object `is_new`, the workload is restarted only if it has ready pods.
    async fn restart(
        &self,
        stack: &Subject,
        beside: &Destination,
        workload: &Workload,
        mark: &str,
        is_new: bool,
    ) -> Result<(), String>;
}
