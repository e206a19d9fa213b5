//! Keeping runners warm between orders, and lending them out within the limits.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use furrow_api::{Isolation, RunnerRef, Span};
use furrow_core::{Placement, Problem};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::queue::{Limits, Priority, Queue, Turn};
use crate::{Connection, Fate, Launcher, Obstacle, Runner};

/// A person's wait for a turn is worth telling of once it has taken this long.
const PATIENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);
/// How many [`Slot`]s each namespace has for each priority.
const SLOTS: usize = 8;

/// Has runners started, and lends them out.
pub struct Pool {
    /// Where the runners live.
    pub launcher: Arc<dyn Launcher>,
    limits: Limits,
    /// How long a runner is kept with no order, unless its profile says.
    idle_time: Duration,
    queue: Queue,
    slots: [Queue; 3],
    /// Longest idle first.
    idle: Mutex<Vec<Idle>>,
    /// For a namespace, the time before which its runners must not have been launched to be used again.
    outdated: Mutex<HashMap<String, Instant>>,
}

struct Idle {
    runner: Runner,
    placement: Placement,
    /// The Stacks whose working folders it has.
    served: HashSet<String>,
    launched: Instant,
    until: Instant,
}

/// Permission to queue for a runner while holding an order's inputs in memory. A Stack without a slot queues by
/// name only, so ten thousand due checks take almost no memory.
pub struct Slot(#[expect(dead_code, reason = "it is only held")] Turn);

/// How busy a pool is.
pub struct Load {
    /// How many runners are at work.
    pub busy: usize,
    /// How many are kept warm.
    pub idle: usize,
    /// How many there may be.
    pub limit: usize,
    /// How many orders wait for one.
    pub waiting: [(Priority, usize); 3],
}

/// A borrowed runner. If the handle is dropped instead of given back, the runner is not reused.
pub struct RunnerHandle {
    runner: Runner,
    /// `None` if it is not known what the runner has served.
    placement: Option<Placement>,
    served: HashSet<String>,
    launched: Instant,
    turn: Turn,
}

/// Why an order has no runner yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// As many are at work as the limits allow.
    Turn,
    /// Its runner can't start.
    Start(Problem),
}

impl RunnerHandle {
    /// The way to the runner.
    pub fn connection(&self) -> &Connection {
        &self.runner.connection
    }
}

impl Pool {
    /// A pool with no runner yet.
    pub fn new(launcher: Arc<dyn Launcher>, limits: Limits, idle_time: Duration) -> Arc<Self> {
        let (queue, (idle, outdated)) = (Queue::new(limits), Default::default());
        let slots = Priority::ALL.map(|_| Queue::new(Limits { all: usize::MAX, each: SLOTS }));
        let pool = Arc::new(Self { launcher, limits, idle_time, queue, slots, idle, outdated });
        tokio::spawn(retire_idle(Arc::downgrade(&pool)));
        pool
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock()
    }

    fn idle_time(&self, placement: &Placement) -> Duration {
        placement.profile.spec.idle_timeout.map_or(self.idle_time, Span::duration)
    }

    /// Joins the line for a slot now. Dropping the future gives up the place.
    pub fn slot(&self, tenant: &str, priority: Priority) -> impl Future<Output = Slot> + use<> {
        futures::FutureExt::map(self.slots[priority as usize].wait(tenant, priority), Slot)
    }

    /// Takes a slot immediately, even if that exceeds the limit.
    pub fn slot_now(&self, tenant: &str, priority: Priority) -> Slot {
        Slot(self.slots[priority as usize].seize(tenant))
    }

    /// Whether an order of this namespace would have to wait.
    pub fn is_full(&self, tenant: &str) -> bool {
        let (all, own) = self.queue.taken(tenant);
        all >= self.limits.all || own >= self.limits.each
    }

    /// How busy it is.
    pub fn load(&self) -> Load {
        let waiting = |one| (one, self.queue.waiting(one) + self.slots[one as usize].waiting(one));
        let (busy, idle) = (self.queue.taken("").0, self.idle().len());
        Load { busy, idle, limit: self.limits.all, waiting: Priority::ALL.map(waiting) }
    }

    /// Waits for a turn, and lends a runner that has only ever served the placement's group. `tell`
    /// hears why that takes long.
    pub async fn lend(
        &self,
        placement: &Placement,
        priority: Priority,
        slot: Option<Slot>,
        tell: &(dyn Fn(Wait) + Sync),
    ) -> Result<RunnerHandle, Problem> {
        let mut turn = self.turn(placement, priority, tell).await;
        drop(slot);
        let now = Instant::now();
        let (runner, served, launched) = match self.warm(placement).await {
            Some(Idle { runner, served, launched, .. }) => (runner, served, launched),
            None => (self.launch(placement, &mut turn, tell).await?, HashSet::new(), now),
        };
        Ok(RunnerHandle { runner, placement: Some(placement.clone()), served, launched, turn })
    }

    async fn turn(&self, to: &Placement, priority: Priority, tell: &(dyn Fn(Wait) + Sync)) -> Turn {
        let mut turn = pin!(self.queue.wait(&to.tenant, priority));
        let patience = if priority == Priority::Routine { Duration::ZERO } else { PATIENCE };
        if let Ok(turn) = tokio::time::timeout(patience, &mut turn).await {
            return turn;
        }
        tell(Wait::Turn);
        turn.await
    }

    /// Takes an idle runner of the placement's group. It prefers one that has just served the Stack,
    /// and then one that has the Stack's working folder.
    async fn warm(&self, placement: &Placement) -> Option<Idle> {
        let fitness = |(_, idle): &(usize, &Idle)| {
            (idle.placement.name == placement.name, idle.served.contains(&placement.name))
        };
        loop {
            let found = {
                let mut idle = self.idle();
                let own = idle
                    .iter()
                    .enumerate()
                    .filter(|(_, idle)| idle.placement.group == placement.group);
                let (index, _) = own.max_by_key(fitness)?;
                idle.remove(index)
            };
            let connection = &found.runner.connection;
            let outdated = self.outdated.lock().get(&placement.profile.namespace).copied();
            if outdated.is_none_or(|outdated| found.launched > outdated)
                && self.launcher.is_in_place(&connection.runner).await
                && connection.is_free().await
            {
                return Some(found);
            }
        }
    }

    async fn launch(
        &self,
        placement: &Placement,
        turn: &mut Turn,
        tell: &(dyn Fn(Wait) + Sync),
    ) -> Result<Runner, Problem> {
        self.make_room(&placement.tenant);
        let (obstacle, mut obstacles) = watch::channel(None::<Obstacle>);
        let mut launched = self.launcher.launch(placement, self.idle_time(placement), obstacle);
        loop {
            tokio::select! {
                biased;
                runner = &mut launched => {
                    turn.step_in();
                    self.make_room(&placement.tenant);
                    return runner;
                }
                Ok(()) = obstacles.changed() => {
                    // One namespace's broken profile must not hold up the others.
                    turn.step_aside();
                    obstacles.borrow().iter().for_each(|now| tell(Wait::Start(now.problem.clone())));
                }
                () = tokio::time::sleep(TICK) => {}
            }
            if obstacles.borrow().as_ref().is_some_and(|obstacle| obstacle.crowded) {
                self.idle()
                    .retain(|idle| idle.placement.profile.namespace != placement.profile.namespace);
            }
        }
    }

    /// Dismisses idle runners to stay within the limits, which count idle runners too.
    fn make_room(&self, tenant: &str) {
        let ((all, own), mut idle) = (self.queue.taken(tenant), self.idle());
        let is_own = |idle: &Idle| idle.placement.tenant == tenant;
        let mut over = (own + idle.iter().filter(|idle| is_own(idle)).count())
            .saturating_sub(self.limits.each);
        idle.retain(|idle| {
            let goes = over > 0 && is_own(idle);
            over -= usize::from(goes);
            !goes
        });
        let over = (all + idle.len()).saturating_sub(self.limits.all).min(idle.len());
        idle.drain(..over);
    }

    /// A handle on a runner that is at work already, whatever the limits.
    pub fn rejoin(&self, runner: &RunnerRef, tenant: &str) -> Result<RunnerHandle, Problem> {
        Ok(RunnerHandle {
            runner: self.launcher.reach(runner)?,
            placement: None,
            served: HashSet::new(),
            launched: Instant::now(),
            turn: self.queue.seize(tenant),
        })
    }

    /// Gives no more orders to the runners that a namespace has now. Those at work finish their orders.
    pub fn outdate(&self, namespace: &str) {
        self.outdated.lock().insert(namespace.into(), Instant::now());
    }

    /// Replaces a runner that is gone.
    pub async fn take_over(&self, runner_handle: &mut RunnerHandle) -> Result<(), Problem> {
        let replacement = self.launcher.replacement(&runner_handle.connection().runner).await?;
        (runner_handle.runner, runner_handle.placement) = (replacement, None);
        Ok(())
    }

    /// Tells the runner that all the order's results are stored, and returns whether it answered. If it
    /// has just died, its replacement in the same pod is told instead, since that would otherwise wait
    /// for a salvage.
    pub async fn acknowledge(&self, runner_handle: &RunnerHandle, order: &str) -> bool {
        let is_heard = runner_handle.connection().acknowledge(order).await.is_ok();
        let runner = runner_handle.connection().runner.clone();
        if !is_heard && runner.job().is_some() {
            let (launcher, order) = (self.launcher.clone(), order.to_owned());
            tokio::spawn(async move {
                launcher.replacement(&runner).await?.connection.acknowledge(&order).await
            });
        }
        is_heard
    }

    /// What ended a runner that gave `problem`, if more is known of that.
    pub async fn explain(&self, connection: &Connection, problem: Problem) -> Problem {
        match self.launcher.fate(&connection.runner).await {
            Ok(Fate::Survived(Some(why)) | Fate::Ended(why, _) | Fate::Unknown(why)) => why,
            _ => problem,
        }
    }

    /// Takes back a runner that has no order.
    pub fn give_back(&self, runner_handle: RunnerHandle) {
        let RunnerHandle { runner, placement, mut served, launched, turn } = runner_handle;
        if let Some(placement) = placement.filter(|to| to.profile.spec.isolation != Isolation::Run)
        {
            let until = Instant::now() + self.idle_time(&placement);
            served.insert(placement.name.clone());
            self.idle().push(Idle { runner, placement, served, launched, until });
        }
        // Only now, so that whoever is next finds the runner.
        drop(turn);
    }
}

async fn retire_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(TICK).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle().retain(|idle| idle.until > Instant::now());
    }
}
