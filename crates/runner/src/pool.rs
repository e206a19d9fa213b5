//! Keeping runners warm between orders, and lending them out within the limits.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use furrow_api::{Isolation, RunnerRef, Span};
use furrow_core::{Posting, Problem};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::queue::{Limits, Priority, Queue, Turn};
use crate::{Connection, Fate, Launcher, Obstacle, Runner};

/// A person's wait for a turn is worth telling of once it has taken this long.
const PATIENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);
/// How many [`Seat`]s each namespace has for each priority.
const SEATS: usize = 8;

/// Has runners started, and lends them out.
pub struct Pool {
    /// Where the runners live.
    pub launcher: Arc<dyn Launcher>,
    limits: Limits,
    /// How long a runner is kept with no order, unless its profile says.
    idle_time: Duration,
    queue: Queue,
    seats: [Queue; 3],
    /// Longest idle first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    runner: Runner,
    posting: Posting,
    /// The Stacks whose working folders it has.
    served: HashSet<String>,
    until: Instant,
}

/// The right to wait for a turn with all that an order is made from. Whoever has none waits with
/// only a name, so that ten thousand checks that are due take no memory to speak of.
pub struct Seat(#[expect(dead_code, reason = "it is only held")] Turn);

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

/// The use of one runner. One that is dropped instead of given back is not used again.
pub struct Loan {
    runner: Runner,
    /// `None` if it is not known what the runner has served.
    posting: Option<Posting>,
    served: HashSet<String>,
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

impl Loan {
    /// The way to the runner.
    pub fn connection(&self) -> &Connection {
        &self.runner.connection
    }
}

impl Pool {
    /// A pool with no runner yet.
    pub fn new(launcher: Arc<dyn Launcher>, limits: Limits, idle_time: Duration) -> Arc<Self> {
        let (queue, idle) = (Queue::new(limits), Mutex::default());
        let seats = Priority::ALL.map(|_| Queue::new(Limits { all: usize::MAX, each: SEATS }));
        let pool = Arc::new(Self { launcher, limits, idle_time, queue, seats, idle });
        tokio::spawn(retire_idle(Arc::downgrade(&pool)));
        pool
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock()
    }

    fn idle_time(&self, posting: &Posting) -> Duration {
        posting.profile.spec.idle_timeout.map_or(self.idle_time, Span::duration)
    }

    /// Joins the line for a seat now. Dropping the future gives up the place.
    pub fn seat(&self, tenant: &str, priority: Priority) -> impl Future<Output = Seat> + use<> {
        futures::FutureExt::map(self.seats[priority as usize].wait(tenant, priority), Seat)
    }

    /// A seat now, even past their number.
    pub fn seat_now(&self, tenant: &str, priority: Priority) -> Seat {
        Seat(self.seats[priority as usize].seize(tenant))
    }

    /// Whether an order of this namespace would have to wait.
    pub fn is_full(&self, tenant: &str) -> bool {
        let (all, own) = self.queue.taken(tenant);
        all >= self.limits.all || own >= self.limits.each
    }

    /// How busy it is.
    pub fn load(&self) -> Load {
        let waiting = |one| (one, self.queue.waiting(one) + self.seats[one as usize].waiting(one));
        let (busy, idle) = (self.queue.taken("").0, self.idle().len());
        Load { busy, idle, limit: self.limits.all, waiting: Priority::ALL.map(waiting) }
    }

    /// Waits for a turn, and lends a runner that has only ever served the posting's group. `tell`
    /// hears why that takes long.
    pub async fn lend(
        &self,
        posting: &Posting,
        (priority, seat): (Priority, Option<Seat>),
        tell: &(dyn Fn(Wait) + Sync),
    ) -> Result<Loan, Problem> {
        let mut turn = self.turn(posting, priority, tell).await;
        drop(seat);
        let (runner, served) = match self.warm(posting).await {
            Some(Idle { runner, served, .. }) => (runner, served),
            None => (self.launch(posting, &mut turn, tell).await?, HashSet::new()),
        };
        Ok(Loan { runner, posting: Some(posting.clone()), served, turn })
    }

    async fn turn(&self, to: &Posting, priority: Priority, tell: &(dyn Fn(Wait) + Sync)) -> Turn {
        let mut turn = pin!(self.queue.wait(&to.tenant, priority));
        let patience = if priority == Priority::Routine { Duration::ZERO } else { PATIENCE };
        if let Ok(turn) = tokio::time::timeout(patience, &mut turn).await {
            return turn;
        }
        tell(Wait::Turn);
        turn.await
    }

    /// The best is the one that has just served the Stack, and then one that has its folder.
    async fn warm(&self, posting: &Posting) -> Option<Idle> {
        let fitness = |(_, idle): &(usize, &Idle)| {
            (idle.posting.name == posting.name, idle.served.contains(&posting.name))
        };
        loop {
            let found = {
                let mut idle = self.idle();
                let own =
                    idle.iter().enumerate().filter(|(_, idle)| idle.posting.group == posting.group);
                let (index, _) = own.max_by_key(fitness)?;
                idle.remove(index)
            };
            let connection = &found.runner.connection;
            if self.launcher.is_in_place(&connection.runner).await && connection.is_free().await {
                return Some(found);
            }
        }
    }

    async fn launch(
        &self,
        posting: &Posting,
        turn: &mut Turn,
        tell: &(dyn Fn(Wait) + Sync),
    ) -> Result<Runner, Problem> {
        self.make_room(&posting.tenant);
        let (obstacle, mut obstacles) = watch::channel(None::<Obstacle>);
        let mut launched = self.launcher.launch(posting, self.idle_time(posting), obstacle);
        loop {
            tokio::select! {
                biased;
                runner = &mut launched => {
                    turn.step_in();
                    self.make_room(&posting.tenant);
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
                    .retain(|idle| idle.posting.profile.namespace != posting.profile.namespace);
            }
        }
    }

    /// Idle runners count against the limits too.
    fn make_room(&self, tenant: &str) {
        let ((all, own), mut idle) = (self.queue.taken(tenant), self.idle());
        let is_own = |idle: &Idle| idle.posting.tenant == tenant;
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

    /// The loan of a runner that is at work already, whatever the limits.
    pub fn rejoin(&self, runner: &RunnerRef, tenant: &str) -> Result<Loan, Problem> {
        Ok(Loan {
            runner: self.launcher.reach(runner)?,
            posting: None,
            served: HashSet::new(),
            turn: self.queue.seize(tenant),
        })
    }

    /// Puts its heir in the place of a runner that is gone.
    pub async fn take_over(&self, loan: &mut Loan) -> Result<(), Problem> {
        let heir = self.launcher.heir(&loan.connection().runner).await?;
        (loan.runner, loan.posting) = (heir, None);
        Ok(())
    }

    /// Tells the runner that all of the order is stored, and returns whether it heard. If it has just
    /// died, the one that replaces it in its pod is told, which would otherwise wait for a salvage.
    pub async fn acknowledge(&self, loan: &Loan, order: &str) -> bool {
        let is_heard = loan.connection().acknowledge(order).await.is_ok();
        let runner = loan.connection().runner.clone();
        if !is_heard && runner.job().is_some() {
            let (launcher, order) = (self.launcher.clone(), order.to_owned());
            tokio::spawn(async move {
                launcher.heir(&runner).await?.connection.acknowledge(&order).await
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
    pub fn give_back(&self, Loan { runner, posting, mut served, turn }: Loan) {
        if let Some(posting) = posting.filter(|to| to.profile.spec.isolation != Isolation::Run) {
            let until = Instant::now() + self.idle_time(&posting);
            served.insert(posting.name.clone());
            self.idle().push(Idle { runner, posting, served, until });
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
