//! A job's log, which is written in order and beside the job's own work.

use std::sync::Arc;

use furrow_api::Subject;
use furrow_core::Log;
use futures::future::OptionFuture;
use tokio::task::JoinHandle;

use super::Context;
use crate::StackApi;

/// A log, and where people read it.
pub(super) struct JobLog {
    pub log: Log,
    /// `None` for a log that nobody reads while it is written.
    pub name: Option<String>,
    stack: Arc<Subject>,
    stack_api: Arc<dyn StackApi>,
    /// The last write, which the next one follows.
    writing: Option<JoinHandle<()>>,
}

impl JobLog {
    pub fn new(context: &Context, name: Option<String>, log: Log) -> Self {
        let (stack, stack_api) = (context.stack.clone(), context.runtime.parts.stack_api.clone());
        Self { log, name, stack, stack_api, writing: None }
    }

    /// Starts to write the log. No plan or apply fails for want of one.
    pub fn post(&mut self) {
        let Some(name) = self.name.clone() else { return };
        let (stack, stack_api, log) =
            (self.stack.clone(), self.stack_api.clone(), self.log.clone());
        let earlier = OptionFuture::from(self.writing.take());
        self.writing = Some(tokio::spawn(async move {
            earlier.await;
            if let Err(error) = stack_api.write_log(&stack, &name, &log).await {
                tracing::warn!(stack = %stack.key(), %error, "a log was not written");
            }
        }));
    }

    /// Starts to write the log, and waits for the write to end.
    pub async fn flush(&mut self) {
        self.post();
        self.await_write().await;
    }

    /// Waits for the write that is under way, if there is one.
    pub async fn await_write(&mut self) {
        OptionFuture::from(self.writing.take()).await;
    }
}
