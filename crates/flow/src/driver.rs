//! All that the flow does differently for each kind of work.
//!
//! The flow asks a subject's [`Driver`] and never looks at its kind. The driver gathers the inputs
//! that only its kind has, and writes the order for the runner's driver of the same engine.

mod helm;
mod terraform;

use async_trait::async_trait;
use furrow_api::{PlanSecret, Record, StackKey, Subject, SubjectSpec};
use furrow_core::reconcile::policy::RuleSet;
use furrow_core::{Digest, Inputs, Problem, Reads};
use furrow_runner::Blobs;
use furrow_runner::protocol::{PlanOrder, Setup, StateCommand, Work};
use furrow_source::Module;
use furrow_store::StateStore;

use crate::lookup::Lookup;
use crate::lookup::decryption::Plaintexts;
use crate::resolved::Resolved;

/// The driver of the subject's kind.
pub(crate) fn of(stack: &Subject) -> Box<dyn Driver + '_> {
    match &stack.spec {
        SubjectSpec::Stack(spec) => Box::new(terraform::Terraform { stack, spec }),
        SubjectSpec::Release(spec) => Box::new(helm::Helm { stack, spec }),
    }
}

/// What differs between the kinds of work.
#[async_trait]
pub(crate) trait Driver: Send + Sync {
    /// Fails if no engine could run this module.
    fn check_module(&self, module: &Module) -> Result<(), Problem>;

    /// Adds the inputs that only this kind has, and returns warnings about them.
    async fn gather(
        &self,
        lookup: &mut Lookup<'_>,
        module: &Module,
        decrypted: &Plaintexts,
        inputs: &mut Inputs,
    ) -> Result<Vec<String>, Problem>;

    /// The advice for a user who has put a dynamic secret in a place where it would be stored.
    fn advice_on_dynamic_secrets(&self) -> &'static str;

    /// What its plans read beyond the module's own files, if that is known without watching them.
    fn fixed_reads(&self) -> Option<Reads>;

    /// Whether a saved plan has every file that its apply can read. Otherwise the source is kept with it.
    fn saves_whole_source(&self) -> bool;

    /// Whether something may follow a path that climbs out of the module's folder.
    fn may_leave_folder(&self, resolved: &Resolved) -> bool;

    /// Whether the spec has scripts that run with each apply.
    fn has_apply_hooks(&self) -> bool;

    /// The Secret that gets each plan in the engine's JSON.
    fn plan_secret(&self) -> Option<&PlanSecret>;

    /// Writes what a runner is to do, and adds the blobs that only this kind needs.
    async fn work(&self, draft: Draft<'_>, blobs: &mut Blobs) -> Result<Work, Problem>;

    /// The message that refuses state operations, if this kind has no state, lock or working folder to offer.
    fn refusal_of_state_operations(&self) -> Option<&'static str>;

    /// The error message for when `holder` has already claimed the state, or the release, that a plan has found.
    fn conflict_with(&self, holder: &StackKey) -> String;

    /// The problem that blocks the Stack when its backend has a new address with nothing at it. `None`
    /// if the Stack may go on.
    fn refusal_of_empty_target(&self, record: &Record) -> Option<Problem>;

    /// Whether it has resources that outlast its namespace, and that no state lists.
    fn leaves_unlisted_resources(&self, record: &Record) -> bool;
}

/// What an order is for.
pub(crate) enum Purpose<'a> {
    /// A plan, in the folder of an earlier saved plan if there is one.
    Plan { saved: Option<&'a [u8]>, rule_set: RuleSet },
    /// The apply of this saved plan.
    Apply(&'a [u8]),
    /// A person's shell.
    Shell,
    /// Work on the state.
    State(StateCommand),
}

/// A [`Purpose`] with digests in place of bytes, and with the options that every kind's plan has.
pub(crate) enum Command {
    Plan(Box<PlanOrder>),
    Apply(Digest),
    Shell,
    State(StateCommand),
}

/// An order as far as it is the same for all kinds.
pub(crate) struct Draft<'a> {
    pub setup: Setup,
    pub command: Command,
    /// The inputs, with their dynamic secrets.
    pub inputs: Inputs,
    pub resolved: &'a Resolved,
    pub state_store: &'a StateStore,
    /// Whether it runs beside the Stack's own jobs, as a preview does.
    pub is_preview: bool,
    /// Whether it plans the spec as it is, in a fresh folder: no preview, destroy or operation.
    pub is_check: bool,
    /// Whether the controller has a cache of public providers' packages.
    pub has_package_cache: bool,
    /// The most bytes in the runner's provider cache, if no other runner shares that.
    pub provider_cache_budget: Option<u64>,
    /// Whether runners are pods, and so share nothing with a person or with each other.
    pub has_pods: bool,
}
