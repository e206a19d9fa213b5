//! What the reconciles and the jobs of all Stacks share.

use std::collections::HashMap;
use std::sync::Arc;

use furrow_api::{StackKey, Subject, names};
use furrow_core::reconcile::preview::Previews;
use furrow_source::Urgency;
use furrow_store::{Error, StateStore};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::meters::Meters;
use crate::parts::Parts;
use crate::schemas::Schemas;

pub(crate) struct Runtime {
    pub parts: Arc<Parts>,
    pub meters: Arc<Meters>,
    pub jobs: TaskTracker,
    pub schemas: Schemas,
    /// Cancelled when Furrow is asked to stop.
    pub stopping: CancellationToken,
    /// What keeps a Stack's pull requests from being reported on, for its status.
    pub troubles: Mutex<HashMap<StackKey, String>>,
}

impl Runtime {
    pub fn new(parts: Parts) -> Self {
        Self {
            parts: parts.into(),
            meters: Meters::new().into(),
            jobs: TaskTracker::new(),
            schemas: Schemas::default(),
            stopping: CancellationToken::new(),
            troubles: Mutex::default(),
        }
    }

    /// The time, by the clock that the flow was given.
    pub(crate) fn now(&self) -> Timestamp {
        self.parts.store.environment.now()
    }

    pub(crate) fn wake(&self, key: StackKey) {
        self.parts.waker.wake(key, Urgency::Now);
    }

    /// Stores these previews, and removes the diffs and the logs of any others.
    pub(crate) async fn replace_previews(
        &self,
        stack: &Subject,
        state_store: &mut StateStore,
        previews: &Previews,
    ) -> Result<(), Error> {
        for gone in state_store.previews().await?.keys().filter(|pull| !previews.contains_key(pull))
        {
            self.parts.stack_api.delete_texts(stack, &names::preview(stack, *gone)).await?;
        }
        state_store.set_previews(previews).await
    }
}
