//! The fixed reasons in conditions, Events and Runs.

use std::fmt;

/// Why a Stack or a Run stands as it does. The names are part of the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Reason {
    /// The last plan had no changes.
    NoDrift,
    /// The last plan found drift, and the spec says to ignore it.
    DriftIgnored,
    /// The last plan found drift, and the spec says only to report it.
    DriftDetected,
    /// The last plan has changes, and the spec says never to apply.
    PlanOnly,
    /// A plan is running or queued.
    Planning,
    /// A Stack that this one depends on has changes to apply first.
    AwaitingDependency,
    /// A deletion waits for the Stacks that depend on this one.
    AwaitingDependants,
    /// A change waits for its turn in its StackSet.
    AwaitingPromotion,
    /// A Policy demands a signature that the commit lacks.
    CommitNotSigned,
    /// Terragrunt's `exclude` block holds for the unit, so it is not planned.
    Excluded,
    /// The path has a stack file of Terragrunt's, whose units are in the status.
    UnitsListed,
    /// Terragrunt has planned with mock outputs, so the plan can't be applied.
    MockOutputs,
    /// Another Stack is to take resources from this one, or is taking them.
    AwaitingMove,
    /// A move can't be offered: what it names is not there, or the code does not match.
    MoveRefused,
    /// A person has asked for a rollback, or has released one.
    RolledBack,
    /// Stacks depend on each other.
    DependencyCycle,
    /// Every Stack of a StackSet is ready.
    StacksReady,
    /// Some are not yet.
    RollingOut,
    /// Some have failed.
    StacksFailed,
    /// Vault can't be reached, or has refused.
    VaultFailed,
    /// A cloud or another cluster can't be reached, or has refused.
    ClusterFailed,
    /// A request's resources are as their definitions say, and its outputs are written.
    Provisioned,
    /// Some of them are not yet.
    Provisioning,
    /// No ResourceDefinition matches a resource.
    NoDefinition,
    /// A ResourceDefinition has a mistake, or matches as well as another.
    InvalidDefinition,
    /// A plan waits for approval.
    AwaitingApproval,
    /// An approved plan waits for its window to open, or for a freeze to end.
    AwaitingWindow,
    /// A rule has denied the plan, or could not be evaluated.
    PolicyDenied,
    /// An approved plan is being applied.
    Applying,
    /// A plan was applied.
    Applied,
    /// The spec, or `furrow suspend`, says to start nothing.
    Suspended,
    /// A plan's inputs changed while it waited.
    Superseded,
    /// A person rejected the plan.
    Rejected,
    /// A person cancelled the plan or the apply.
    Cancelled,
    /// The same inputs still give changes after being applied twice.
    NotConverging,
    /// The spec can't be acted on.
    InvalidSpec,
    /// The repository can't be read.
    SourceUnavailable,
    /// The source is over a limit, or has a path that is not safe to unpack.
    SourceRefused,
    /// The branch, tag or commit is not in the repository.
    RevisionNotFound,
    /// The module's folder or a variable file is not in the source.
    PathNotFound,
    /// A Secret or ConfigMap, or a key of one, is missing.
    InputNotFound,
    /// A reference leads into a namespace that has not granted it.
    ReferenceRefused,
    /// A value can't be given to the engine.
    InvalidInput,
    /// A program is not installed, and can't be downloaded.
    ProgramNotFound,
    /// The engine or a provider has another version than before.
    VersionChanged,
    /// The engine's `init` failed.
    InitFailed,
    /// The engine's `plan` failed.
    PlanFailed,
    /// A plan webhook has refused the plan, or has not answered.
    PlanRefused,
    /// The resources match the source, and a health check fails.
    Unhealthy,
    /// Another system's object has become a Stack, in which something works differently.
    Translated,
    /// The controller that had the object before still runs.
    OldControllerActive,
    /// The engine's `apply` failed.
    ApplyFailed,
    /// A Release's rollout is still waited for, and Kubernetes has said what stands in its way.
    RolloutStuck,
    /// A Release's workloads, hooks or tests did not succeed.
    RolloutFailed,
    /// One of the Stack's hooks failed.
    HookFailed,
    /// The engine ran past its timeout.
    TimedOut,
    /// Furrow was stopped, and interrupted the engine.
    Interrupted,
    /// A runner's pod has not started, and Kubernetes has said why.
    RunnerPending,
    /// The runner, its engine or a provider ran out of memory and was killed.
    OutOfMemory,
    /// A runner could not do its part.
    RunnerFailed,
    /// An apply ended without storing its last state.
    RunnerLost,
    /// Furrow looks into what an apply that ended badly has left.
    Recovering,
    /// Some of that has been settled.
    Recovered,
    /// An apply may have made resources that no state records.
    ResourcesInDoubt,
    /// An apply's last state could not be written where it belongs, and Furrow has kept it.
    StateNotStored,
    /// A person has changed the state, or freed its lock.
    StateChanged,
    /// The workspace runs its plans and applies on HCP Terraform.
    RemoteExecution,
    /// The Stack went with its namespace, and its resources stay.
    NamespaceDeleted,
    /// Someone else holds the state's lock.
    StateLocked,
    /// There are two states, or a damaged one, and a person must choose.
    StateConflict,
    /// The outputs Secret can't be written.
    OutputsFailed,
    /// A ConfigMap lacks an output, because that is secret.
    OutputsWithheld,
    /// Furrow's store or the Kubernetes API refused a request.
    StorageFailed,
}

impl Reason {
    /// Whether `name` is this reason's name.
    pub fn is(self, name: &str) -> bool {
        self.to_string() == name
    }

    /// The reason with this name.
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// Whether trying again with nothing changed can't help.
    pub fn needs_a_person(self) -> bool {
        matches!(
            self,
            Self::Rejected
                | Self::Cancelled
                | Self::NotConverging
                | Self::PolicyDenied
                | Self::InvalidSpec
                | Self::NoDefinition
                | Self::InvalidDefinition
                | Self::SourceRefused
                | Self::RevisionNotFound
                | Self::PathNotFound
                | Self::InvalidInput
                | Self::ReferenceRefused
                | Self::DependencyCycle
                | Self::RemoteExecution
                | Self::StateConflict
        )
    }

    /// Whether it says nothing of the code that was to be planned, and ends with no word from anyone.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::SourceUnavailable
                | Self::VaultFailed
                | Self::ClusterFailed
                | Self::ProgramNotFound
                | Self::StorageFailed
                | Self::StateLocked
                | Self::Suspended
                | Self::Superseded
                | Self::Interrupted
        )
    }

    /// Whether an Event with this reason is of type `Normal`.
    pub fn is_normal(self) -> bool {
        matches!(
            self,
            Self::NoDrift
                | Self::DriftIgnored
                | Self::Excluded
                | Self::UnitsListed
                | Self::PlanOnly
                | Self::Planning
                | Self::AwaitingApproval
                | Self::AwaitingWindow
                | Self::AwaitingDependency
                | Self::AwaitingDependants
                | Self::AwaitingPromotion
                | Self::AwaitingMove
                | Self::RolledBack
                | Self::StacksReady
                | Self::Provisioned
                | Self::Provisioning
                | Self::RollingOut
                | Self::Applying
                | Self::Applied
                | Self::Suspended
                | Self::Superseded
                | Self::VersionChanged
                | Self::Recovering
                | Self::Recovered
                | Self::Translated
                | Self::StateChanged
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
