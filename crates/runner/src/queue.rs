//! Turns at a limited number of runners. The most urgent order goes first; among equals, that of
//! the namespace with the fewest turns, and then of the one that was served longest ago.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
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

impl Priority {
    /// All, in order.
    pub const ALL: [Self; 3] = [Self::Apply, Self::Change, Self::Routine];
}

/// How many runners there may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The limit across all namespaces.
    pub all: usize,
    /// For the Stacks of one namespace.
    pub each: usize,
}

#[derive(Clone)]
pub(crate) struct Queue(Arc<Mutex<Line>>);

struct Line {
    limits: Limits,
    taken: usize,
    /// Counts arrivals and turns, to tell which came first.
    clock: u64,
    tenants: HashMap<String, Tenant>,
}

#[derive(Default)]
struct Tenant {
    taken: usize,
    served: u64,
    waiting: BTreeMap<(Priority, u64), oneshot::Sender<Turn>>,
}

/// The right to use one runner. Dropping it passes it on.
pub(crate) struct Turn {
    /// `None` for a turn that was never counted.
    queue: Option<Queue>,
    tenant: String,
    /// Whether it counts only against its namespace's limit.
    aside: bool,
}

impl Line {
    fn count(&mut self, tenant: &str) {
        (self.taken, self.clock) = (self.taken + 1, self.clock + 1);
        let tenant = self.tenants.entry(tenant.into()).or_default();
        (tenant.taken, tenant.served) = (tenant.taken + 1, self.clock);
    }

    fn next(&mut self) -> Option<(String, oneshot::Sender<Turn>)> {
        let may = |tenant: &Tenant| self.taken < self.limits.all && tenant.taken < self.limits.each;
        let (_, name, tenant) = (self.tenants.iter_mut().filter(|(_, tenant)| may(tenant)))
            .filter_map(|(name, tenant)| {
                let (priority, arrival) = *tenant.waiting.first_key_value()?.0;
                Some(((priority, tenant.taken, tenant.served, arrival), name, tenant))
            })
            .min_by_key(|(rank, ..)| *rank)?;
        Some((name.clone(), tenant.waiting.pop_first()?.1))
    }
}

impl Queue {
    pub fn new(limits: Limits) -> Self {
        Self(Arc::new(Mutex::new(Line { limits, taken: 0, clock: 0, tenants: HashMap::new() })))
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock()
    }

    fn turn(&self, tenant: &str) -> Turn {
        Turn { queue: Some(self.clone()), tenant: tenant.into(), aside: false }
    }

    /// How many turns are taken in all, and by `tenant`.
    pub fn taken(&self, tenant: &str) -> (usize, usize) {
        let line = self.line();
        (line.taken, line.tenants.get(tenant).map_or(0, |tenant| tenant.taken))
    }

    /// How many wait with this priority.
    pub fn waiting(&self, priority: Priority) -> usize {
        let (line, places) = (self.line(), (priority, 0)..=(priority, u64::MAX));
        let all = line.tenants.values().flat_map(|tenant| tenant.waiting.range(places.clone()));
        all.filter(|(_, waiter)| !waiter.is_closed()).count()
    }

    /// Joins the line now. Dropping the future gives up the place.
    pub fn wait(&self, tenant: &str, priority: Priority) -> impl Future<Output = Turn> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut line = self.line();
        line.clock += 1;
        let place = (priority, line.clock);
        line.tenants.entry(tenant.into()).or_default().waiting.insert(place, sender);
        self.serve(line);
        // A sender is only dropped with the queue, and then there is no limit to keep.
        async move {
            receiver.await.unwrap_or(Turn { queue: None, tenant: String::new(), aside: false })
        }
    }

    /// A turn now, even past the limits.
    pub fn seize(&self, tenant: &str) -> Turn {
        self.line().count(tenant);
        self.turn(tenant)
    }

    fn serve(&self, mut line: MutexGuard<'_, Line>) {
        while let Some((tenant, waiter)) = line.next() {
            match waiter.send(self.turn(&tenant)) {
                Ok(()) => line.count(&tenant),
                Err(mut unwanted) => unwanted.queue = None,
            }
        }
        line.tenants.retain(|_, tenant| tenant.taken > 0 || !tenant.waiting.is_empty());
    }
}

impl Turn {
    /// Counts this turn against the overall limit again, even if that exceeds the limit. If it had to queue
    /// again, the orders ahead of it could retire the runner that it has just started, and no new runner would
    /// ever be used.
    pub fn step_in(&mut self) {
        if let (Some(queue), true) = (&self.queue, std::mem::take(&mut self.aside)) {
            queue.line().taken += 1;
        }
    }

    /// Lets other namespaces have its place under the overall limit.
    pub fn step_aside(&mut self) {
        if let (Some(queue), false) = (&self.queue, std::mem::replace(&mut self.aside, true)) {
            let mut line = queue.line();
            line.taken -= 1;
            queue.serve(line);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(queue) = self.queue.take() {
            let mut line = queue.line();
            line.taken -= usize::from(!self.aside);
            line.tenants.entry(self.tenant.clone()).and_modify(|tenant| tenant.taken -= 1);
            queue.serve(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// The order in which one runner serves those who all waited for it.
    fn served(waiters: &[(&'static str, Priority)]) -> Vec<&'static str> {
        let queue = Queue::new(Limits { all: 1, each: 1 });
        let mut turn = queue.seize("first");
        let wait = |&(tenant, priority): &(&'static str, _)| {
            (tenant, queue.wait(tenant, priority).boxed())
        };
        let (mut waiting, mut order) = (waiters.iter().map(wait).collect::<Vec<_>>(), Vec::new());
        while !waiting.is_empty() {
            drop(turn);
            let ready =
                |(index, (_, wait)): (usize, &mut (_, futures::future::BoxFuture<Turn>))| {
                    Some((index, wait.now_or_never()?))
                };
            let index;
            (index, turn) = waiting.iter_mut().enumerate().find_map(ready).unwrap();
            order.push(waiting.remove(index).0);
        }
        order
    }

    #[test]
    fn approvals_and_commits_overtake_routine_checks() {
        let waiters = [("a", Priority::Routine), ("b", Priority::Change), ("c", Priority::Apply)];
        assert_eq!(served(&waiters), ["c", "b", "a"]);
    }

    #[test]
    fn a_namespace_with_many_orders_takes_turns_with_the_others() {
        let waiters = ["a", "a", "a", "b", "b", "c"].map(|tenant| (tenant, Priority::Change));
        assert_eq!(served(&waiters), ["a", "b", "c", "a", "b", "a"]);
    }

    #[test]
    fn a_namespace_at_its_limit_holds_up_nobody_else() {
        let queue = Queue::new(Limits { all: 2, each: 1 });
        let first = queue.seize("a");
        let mut second = queue.wait("a", Priority::Apply).boxed();
        assert!(queue.wait("b", Priority::Routine).now_or_never().is_some());
        assert!((&mut second).now_or_never().is_none());
        drop(first);
        assert!(second.now_or_never().is_some());
    }

    #[test]
    fn a_turn_that_steps_aside_and_a_waiter_that_left_cost_others_nothing() {
        let queue = Queue::new(Limits { all: 1, each: 1 });
        let mut stuck = queue.seize("a");
        drop(queue.wait("c", Priority::Apply));
        let (own, other) = (queue.wait("a", Priority::Apply), queue.wait("b", Priority::Routine));
        stuck.step_aside();
        assert!(other.now_or_never().is_some() && own.now_or_never().is_none());
        drop(stuck);
        assert_eq!(queue.taken("a"), (0, 0));
    }
}
