//! Turns at a limited number of runners, the most urgent first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

/// How urgent an order is. Earlier variants go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// An approved plan.
    Apply,
    /// A plan of something new, or one that a person asked for.
    Change,
    /// A check for drift, or a retry.
    Routine,
}

#[derive(Clone)]
pub(crate) struct Queue(Arc<Mutex<Line>>);

struct Line {
    free: usize,
    arrivals: u64,
    waiting: BTreeMap<(Priority, u64), oneshot::Sender<Turn>>,
}

/// The right to use one runner. Dropping it passes it on.
pub(crate) struct Turn(Option<Queue>);

impl Queue {
    pub fn new(turns: usize) -> Self {
        Self(Arc::new(Mutex::new(Line { free: turns, arrivals: 0, waiting: BTreeMap::new() })))
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Joins the line now. Dropping the future gives up the place.
    pub fn wait(&self, priority: Priority) -> impl Future<Output = Turn> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut line = self.line();
        line.arrivals += 1;
        let place = (priority, line.arrivals);
        line.waiting.insert(place, sender);
        self.serve(line);
        // A sender is only dropped with the queue, and then there is no limit to keep.
        async move { receiver.await.unwrap_or(Turn(None)) }
    }

    fn serve(&self, mut line: MutexGuard<'_, Line>) {
        while line.free > 0
            && let Some((_, waiter)) = line.waiting.pop_first()
        {
            match waiter.send(Turn(Some(self.clone()))) {
                Ok(()) => line.free -= 1,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(queue) = self.0.take() {
            let mut line = queue.line();
            line.free += 1;
            queue.serve(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn an_apply_overtakes_checks_and_a_waiter_that_left_costs_no_turn() {
        let queue = Queue::new(1);
        let first = queue.wait(Priority::Routine).now_or_never().unwrap();
        let mut routine = Box::pin(queue.wait(Priority::Routine));
        drop(queue.wait(Priority::Apply));
        let apply = queue.wait(Priority::Apply);
        drop(first);
        assert!((&mut routine).now_or_never().is_none());
        drop(apply.now_or_never().unwrap());
        assert!(routine.now_or_never().is_some());
    }
}
