//! Asking an order to stop.

use std::time::Duration;

use furrow_core::Problem;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::protocol::fault;

/// A request to interrupt the engine. The first one stands.
#[derive(Clone, Default)]
pub(crate) struct Stop(watch::Sender<Option<Problem>>);

impl Stop {
    pub fn request(&self, why: Problem) {
        self.0.send_modify(|current| *current = current.take().or(Some(why)));
    }

    /// Makes the request after a time, unless the task is aborted.
    pub fn after(&self, time: Duration, why: Problem) -> JoinHandle<()> {
        let stop = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(time).await;
            stop.request(why);
        })
    }

    /// Waits for a request.
    pub async fn requested(&self) -> Problem {
        let mut requests = self.0.subscribe();
        let why = requests.wait_for(Option::is_some).await.ok().and_then(|why| why.clone());
        why.unwrap_or_else(|| fault("it is stopping"))
    }

    /// Fails with the reason, if there has been a request.
    pub fn check(&self) -> Result<(), Problem> {
        self.0.borrow().clone().map_or(Ok(()), Err)
    }
}
