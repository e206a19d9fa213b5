//! The flow, and what it keeps in memory for each Stack.

use std::collections::HashMap;
use std::sync::Arc;

use furrow_api::{StackKey, Subject, SubjectKind};
use furrow_cluster::SignIns;
use furrow_core::credentials::access::HostKeys;
use furrow_core::{Outputs, Problem, Secrets};
use furrow_runner::Pool;
use furrow_source::{Freshness, Layout, Snapshot, Sources, Urgency, Waker};
use furrow_store::{StateStore, Store};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::inputs::fetcher::SourceFetcher;
use crate::inputs::resolve::Cache;
use crate::job::{Job, JobResult};
use crate::reconcile::{CarriedOut, Reconcile, SlotWait};
use crate::{Error, Meters, OutputWriter, StackApi, StateOperations, Values};

/// What a flow works with.
pub struct Parts {
    /// Stacks and Runs.
    pub stack_api: Arc<dyn StackApi>,
    /// The objects that Stacks refer to.
    pub values: Arc<dyn Values>,
    /// Where outputs go.
    pub output_writer: Arc<dyn OutputWriter>,
    /// What people ask.
    pub state_operations: Arc<dyn StateOperations>,
    /// State, plans and outputs.
    pub store: Store,
    /// Repositories.
    pub sources: Sources,
    /// Clouds.
    pub sign_ins: SignIns,
    /// Runners.
    pub pool: Arc<Pool>,
    /// Whether the plan that a sync asks for checks the format and validates first.
    pub checks: bool,
    /// Values that the runners inherit, and that must be masked as a Stack's own are.
    pub secrets: Secrets,
    /// Whether anything takes webhooks.
    pub webhooks: bool,
    /// Asks for reconciles.
    pub waker: Waker,
}

impl Parts {
    /// The Stack's state store, once a reconcile has made it the Stack's.
    pub(crate) async fn own_state_store(
        &self,
        stack: &Subject,
    ) -> Result<Option<StateStore>, Error> {
        let state_store = self.store.find(&stack.state_key(), stack.spec.workspace()).await?;
        Ok(state_store.filter(|state_store| state_store.head().owner == stack.key().name))
    }
}

/// Takes Stacks from what they are to what they should be.
pub struct Flow {
    /// What it works with.
    pub parts: Parts,
    /// What it has counted.
    pub meters: Meters,
    pub(crate) jobs: TaskTracker,
    pub(crate) stopping: CancellationToken,
    /// What keeps a Stack's pull requests from being reported on, for its status.
    pub(crate) troubles: Mutex<HashMap<StackKey, String>>,
    memories: Mutex<HashMap<StackKey, Arc<Mutex<Memory>>>>,
}

/// Nothing here is needed after a restart.
#[derive(Default)]
pub(crate) struct Memory {
    pub job: Option<Job>,
    pub slot_wait: SlotWait,
    /// What the last job came to. It is kept until a status that reflects it has been written.
    pub job_result: Option<Arc<JobResult>>,
    /// The same for state operations, which must not be carried out twice.
    pub carried_out: Vec<CarriedOut>,
    pub cache: Cache,
}

impl Flow {
    /// A flow that has nothing running.
    pub fn new(parts: Parts) -> Arc<Self> {
        let (jobs, stopping) = (TaskTracker::new(), CancellationToken::new());
        Arc::new(Self {
            parts,
            meters: Meters::new(),
            jobs,
            stopping,
            troubles: Mutex::default(),
            memories: Mutex::default(),
        })
    }

    /// Takes the Stack one step on, and returns when it next needs a reconcile if nothing wakes it.
    /// After an error, another reconcile picks up where this one stopped.
    pub async fn reconcile(self: &Arc<Self>, key: &StackKey) -> Result<Option<Timestamp>, Error> {
        let memory = self.memories.lock().await.entry(key.clone()).or_default().clone();
        let mut memory = memory.lock().await;
        if let Some(job_result) = memory.job.as_mut().and_then(|job| job.job_result(self.now())) {
            (memory.job, memory.job_result) = (None, Some(Arc::new(job_result)));
        }
        let stack_api = &self.parts.stack_api;
        match (stack_api.stack(key).await?.filter(|stack| stack_api.serves(stack)), &memory.job) {
            // Unboxed, its future is copied on the stack of each caller, and can overflow that.
            (Some(stack), _) => {
                let reconcile = Box::pin(Reconcile::new(self, &mut memory, stack).run());
                return reconcile.instrument(tracing::info_span!("reconcile", stack = %key)).await;
            }
            // Someone removed the finalizer, or gave it to another shard. An apply still runs on, and its state is stored.
            (None, Some(job)) => job.abandon_if_check(),
            (None, None) => {
                self.parts.sources.forget(key).await;
                self.memories.lock().await.remove(key);
            }
        }
        Ok(None)
    }

    /// The folders for `kind` in the source of a Stack that stands for a StackSet's template. Its key
    /// is woken when they may have changed, until it is given to [`Self::forget_source`].
    pub async fn folders(
        &self,
        template: &Subject,
        kind: SubjectKind,
        freshness: Freshness,
        pinned: &mut HostKeys,
    ) -> Result<Vec<String>, Problem> {
        let Parts { values, sources, .. } = &self.parts;
        Ok(Layout::folders(
            kind,
            &*snapshot(&**values, sources, template, freshness, pinned).await?,
        ))
    }

    /// The Stack's outputs as they are stored, and what knows its secrets.
    pub async fn outputs(&self, stack: &Subject) -> Result<Outputs, Problem> {
        crate::inputs::lookup::stored_outputs(&self.parts, stack).await
    }

    /// Stops polling for this key.
    pub async fn forget_source(&self, key: &StackKey) {
        self.parts.sources.forget(key).await;
    }

    /// Whether the Stack has a job, which will wake it.
    pub async fn has_job(&self, key: &StackKey) -> bool {
        let Some(memory) = self.memories.lock().await.get(key).cloned() else { return false };
        memory.lock().await.job.is_some()
    }

    /// Whether any plan or apply is running or queued.
    pub fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Interrupts every engine, and waits until their states are stored.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.jobs.close();
        self.jobs.wait().await;
    }

    /// The time, by the clock that the flow was given.
    pub(crate) fn now(&self) -> Timestamp {
        self.parts.store.environment.now()
    }

    pub(crate) fn wake(&self, key: StackKey) {
        self.parts.waker.wake(key, Urgency::Now);
    }
}

/// The files in a Stack's source, for whoever needs them outside a reconcile. A new host's key is added to `pinned`.
pub async fn snapshot(
    values: &dyn Values,
    sources: &Sources,
    stack: &Subject,
    freshness: Freshness,
    pinned: &mut HostKeys,
) -> Result<Arc<Snapshot>, Problem> {
    let fetcher = SourceFetcher { values, sources, stack, pinned, freshness };
    let mut checkout = fetcher.checkout(None).await?;
    fetcher.include(&mut checkout, &mut None).await?;
    *pinned = pinned.with(&checkout.host_keys)?;
    Ok(checkout.snapshot)
}
