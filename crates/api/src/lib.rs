//! Furrow's Kubernetes kinds, in the API group `furrow.dev/v1`.
//!
//! A [`Stack`] is one root module with one state, and a [`Release`] one Helm release. A [`Run`] is
//! one plan with changes, its approval and its result. A [`RunnerProfile`] says where that runs, and
//! a [`StackSet`] makes Stacks or Releases from a template. A [`ResourceRequest`] gets Stacks made
//! as a [`ResourceDefinition`] says, and a [`Policy`] says what may be applied, and when. Doc comments
//! on their fields are what `kubectl explain` prints.

mod change;
mod checks;
mod cloud;
mod cluster;
mod definition;
mod engine;
mod folder;
mod inputs;
mod key;
mod manifests;
pub mod names;
mod object_source;
mod operation;
mod outputs;
mod path;
mod policy;
mod profile;
mod pull_requests;
mod reason;
mod record;
mod reference;
mod release;
mod request;
mod rotation;
mod run;
mod schema;
mod set;
mod source;
mod span;
mod stack;
mod state;
mod status;
mod subject;
mod suspension;
mod uses;
mod validation;
mod vault;
mod versions;

pub use change::{ApplyProgress, Change, ChangeAction, Summary};
pub use checks::{HealthCheck, InventoryEntry, PlanSecret, PlanWebhook};
pub use cloud::{Aks, Cloud, Eks, Gke};
pub use cluster::ClusterRef;
pub use definition::{
    Criteria, Driver, Param, Provision, ResourceDefinition, ResourceDefinitionSpec, SecretInput,
};
pub use engine::{Constraint, Engine, EngineName, Version};
pub use folder::{Decryption, File, Hooks};
pub use inputs::{
    Env, EnvFrom, KeyRef, ObjectKind, ObjectRef, Origin, OutputRef, SelectedKey, Substitution,
    ValueFrom, Var, VarsFrom,
};
pub use key::StackKey;
pub use manifests::{admission_policy, crds};
pub use object_source::{ConfigMapSource, FluxKind, FluxSource};
pub use operation::Operation;
pub use outputs::{Delivery, OutputKey, Outputs, Workload, WorkloadKind};
pub use path::{FieldPath, Step};
pub use policy::{
    Day, Effect, Flaw, Freeze, Guards, Policy, PolicySpec, Rule, RuleResult, Ruling, Window,
    is_listed,
};
pub use profile::{Claim, Isolation, KeepProviders, Resources, RunnerProfile, RunnerProfileSpec};
pub use pull_requests::{ForgeAddress, ForgeKind, PullRequests};
pub use reason::Reason;
pub use record::{Check, Failure, Finding, Notice, Record, Streak, Topic};
pub use reference::{NameRef, grants};
pub use release::{CrdPolicy, HelmStatus, Ignored, Release, ReleaseSpec, ReleaseStatus, Setting};
pub use request::{
    Candidate, RequestContext, ResourceRequest, ResourceRequestSpec, ResourceRequestStatus,
    ResourceStatus,
};
pub use rotation::Rotation;
pub use run::{
    Action, Approval, ApprovalRoute, Decision, Override, Phase, Plan, PlanId, Run, RunSpec,
    RunStatus, RunnerCluster, RunnerRef, Subject, Verdict,
};
pub use set::{
    Environment, Folders, Member, Promotion, StackSet, StackSetSpec, StackSetStatus, Template,
    TemplateMetadata,
};
pub use source::{BucketSource, Credential, GitSource, HelmSource, Include, OciSource, Source};
pub use span::{InvalidSpan, Span};
pub use stack::{ApprovalMode, DriftMode, OnDelete, Retry, Stack, StackSpec, Timeouts};
pub use state::{Backend, DoubtStatus, Evidence, KnownState, StateAddress, StateName, StateStatus};
pub use status::{EngineStatus, HostKey, StackStatus};
pub use subject::{Dependency, SubjectKind};
pub use suspension::Suspension;
pub use validation::{Violation, is_reserved_env};
pub use vault::{Vault, VaultRef};
pub use versions::VersionRange;
