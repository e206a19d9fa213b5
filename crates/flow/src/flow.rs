//! The flow, and what it keeps in memory for each Stack.

use std::collections::HashMap;
use std::sync::Arc;

use furrow_api::{StackKey, Subject, SubjectKind};
use furrow_core::credentials::access::HostKeys;
use furrow_core::{ClusterAccess, Outputs, Problem};
use furrow_source::{Freshness, Layout, Snapshot, Sources};
use furrow_store::cached_reads;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tracing::Instrument;

use crate::inputs::fetcher::SourceFetcher;
use crate::lookup::cluster;
use crate::parts::Parts;
use crate::reconcile::{Memory, Reconcile};
use crate::runtime::Runtime;
use crate::{Error, Meters, Values};

/// Reconciles Stacks, moving each from its current state towards its spec.
pub struct Flow {
    /// What it works with.
    pub parts: Arc<Parts>,
    /// What it has counted.
    pub meters: Arc<Meters>,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) memories: Mutex<HashMap<StackKey, Arc<Mutex<Memory>>>>,
}

impl Flow {
    /// A flow that has nothing running.
    pub fn new(parts: Parts) -> Arc<Self> {
        let runtime = Runtime::new(parts);
        Arc::new(Self {
            parts: runtime.parts.clone(),
            meters: runtime.meters.clone(),
            runtime: runtime.into(),
            memories: Mutex::default(),
        })
    }

    /// Takes the Stack one step on, and returns when it next needs a reconcile if nothing wakes it.
    /// After an error, another reconcile picks up where this one stopped.
    pub async fn reconcile(self: &Arc<Self>, key: &StackKey) -> Result<Option<Timestamp>, Error> {
        let memory = self.memories.lock().await.entry(key.clone()).or_default().clone();
        let mut memory = memory.lock().await;
        if let Some(job_result) =
            memory.job.as_mut().and_then(|job| job.job_result(self.runtime.now()))
        {
            (memory.job, memory.job_result) = (None, Some(Arc::new(job_result)));
        }
        let stack_api = &self.parts.stack_api;
        self.parts.sources.note_awake(key);
        let stack = cached_reads::allow_if(memory.left_as.is_some(), stack_api.stack(key)).await?;
        match (stack.filter(|stack| stack_api.serves(stack)), &memory.job) {
            // Unboxed, its future is copied on the stack of each caller, and can overflow that.
            (Some(stack), _) => {
                let reconcile = Box::pin(Reconcile::new(&self.runtime, &mut memory, stack).run());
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

    /// Lists the folders for `kind` in the source of `template`, a Stack that represents a StackSet's
    /// template. The template's key is woken whenever the folders may have changed, until it is passed
    /// to [`Self::forget_source`].
    pub async fn folders(
        &self,
        template: &Subject,
        kind: SubjectKind,
        freshness: Freshness,
        pinned: &mut HostKeys,
    ) -> Result<Vec<String>, Problem> {
        let Parts { values, sources, .. } = &*self.parts;
        Ok(Layout::folders(
            kind,
            &*snapshot(&**values, sources, template, freshness, pinned).await?,
        ))
    }

    /// The Stack's outputs as they are stored, and what knows its secrets.
    pub async fn outputs(&self, stack: &Subject) -> Result<Outputs, Problem> {
        crate::lookup::stored_outputs(&self.parts, stack).await
    }

    /// The access details of the cluster that a RunnerProfile currently names, if it names one.
    pub async fn runners_cluster(
        &self,
        profile: &StackKey,
    ) -> Result<Option<ClusterAccess>, Problem> {
        cluster::of_runners(&self.parts, profile).await
    }

    /// Returns `access` with an address and a fresh token, if a cloud provider issues those.
    pub async fn enter(&self, access: ClusterAccess) -> Result<ClusterAccess, Problem> {
        cluster::enter(&self.parts, access).await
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
        !self.runtime.jobs.is_empty()
    }

    /// Interrupts every engine, and waits until their states are stored.
    pub async fn stop(&self) {
        self.runtime.stopping.cancel();
        self.runtime.jobs.close();
        self.runtime.jobs.wait().await;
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
