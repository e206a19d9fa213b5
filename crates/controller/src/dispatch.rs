//! Running reconciles: one at a time for each Stack, StackSet, `Terraform` object and environment with
//! requests, when it is woken or due. Each urgency has a lane of its own, so an approval never waits
//! behind the ten thousand reconciles that a restart or a commit brings.

mod lanes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::StackKey;
use furrow_flow::{Error, Flow};
use furrow_source::{Urgency, Woken};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::time::{DelayQueue, delay_queue};

use self::lanes::Lanes;
use crate::fronts::Fronts;
use crate::metrics::Metrics;
use crate::resources::Resources;
use crate::sets::Sets;
use crate::target::Target;

/// The timer takes only so long a wait. A reconcile that comes early sets the next one.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// A reconcile that asks for another within this time has not finished what it was woken for.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// How many reconciles each lane runs at once.
const WIDTHS: [usize; 3] = [32, 8, 4];
/// A reconcile that takes this long waits for Git or a cloud, and leaves its room in the lane to another.
const SLOW: Duration = Duration::from_secs(1);

/// The reconciler of each kind.
pub(crate) struct Reconcilers {
    pub flow: Arc<Flow>,
    /// What makes Stacks, which is left to the main controller.
    pub makers: Option<Makers>,
}

/// The reconcilers of the kinds that make Stacks.
pub(crate) struct Makers {
    pub sets: Sets,
    pub fronts: Arc<Fronts>,
    pub resources: Resources,
}

type ReconcileResult = Result<Option<Timestamp>, Error>;

impl Reconcilers {
    async fn reconcile(&self, key: &StackKey) -> ReconcileResult {
        match (Target::of(key), &self.makers) {
            (Target::Subject(key), _) => self.flow.reconcile(&key).await,
            (Target::Set(set), Some(makers)) => makers.sets.reconcile(&set).boxed().await,
            (Target::Front(system, own), Some(makers)) => {
                makers.fronts.reconcile(system, &own).boxed().await
            }
            (Target::Requests(scope), Some(makers)) => {
                makers.resources.reconcile(&scope).boxed().await
            }
            (Target::Set(_) | Target::Front(..) | Target::Requests(_), None) => Ok(None),
        }
    }
}

#[derive(Default)]
struct KeyState {
    running: bool,
    /// Set if the key was woken while its reconcile was running, to the urgency of that wake-up.
    again: Option<Urgency>,
    errors: u32,
    timer: Option<delay_queue::Key>,
}

/// With no outcome, it has panicked.
type Reconciled = (StackKey, Urgency, Option<ReconcileResult>);

struct Dispatcher {
    reconcilers: Arc<Reconcilers>,
    metrics: Arc<Metrics>,
    keys: HashMap<StackKey, KeyState>,
    lanes: Lanes,
    reconciles: JoinSet<Reconciled>,
    timers: DelayQueue<(StackKey, Urgency)>,
}

/// Only the most urgent lane runs until all Stacks are `listed`.
pub(crate) async fn run(
    reconcilers: Reconcilers,
    metrics: Arc<Metrics>,
    mut woken: Woken,
    listed: impl Future<Output = ()>,
) {
    let (mut listed, mut is_listed) = (std::pin::pin!(listed), false);
    let (keys, lanes, reconciles, timers) = Default::default();
    let mut own =
        Dispatcher { reconcilers: reconcilers.into(), metrics, keys, lanes, reconciles, timers };
    let [now, soon, later] = WIDTHS.map(|width| Arc::new(Semaphore::new(width)));
    loop {
        own.metrics.passes_waiting.set(own.lanes.count() as i64);
        // While more urgent reconciles are running, a `Later` one takes all its lane's permits, so that only one
        // runs at a time.
        let is_quiet = now.available_permits() + soon.available_permits() == WIDTHS[0] + WIDTHS[1];
        let share = if is_quiet { 1 } else { WIDTHS[2] as u32 };
        let waits = [Urgency::Now, Urgency::Soon, Urgency::Later]
            .map(|lane| own.lanes.may_have(lane) && (is_listed || lane == Urgency::Now));
        tokio::select! {
            biased;
            () = &mut listed, if !is_listed => is_listed = true,
            Some(Ok(reconciled)) = own.reconciles.join_next() => own.reconciled(reconciled),
            Ok(room) = now.clone().acquire_owned(), if waits[0] => own.start(Urgency::Now, room),
            Ok(room) = soon.clone().acquire_owned(), if waits[1] => own.start(Urgency::Soon, room),
            Some((key, urgency)) = woken.recv() => own.wake(key, urgency),
            Some(due) = own.timers.next() => {
                let (key, urgency) = due.into_inner();
                own.keys.entry(key.clone()).or_default().timer = None;
                own.wake(key, urgency);
            }
            Ok(room) = later.clone().acquire_many_owned(share), if waits[2] => own.start(Urgency::Later, room),
            else => return,
        }
    }
}

impl Dispatcher {
    fn wake(&mut self, key: StackKey, urgency: Urgency) {
        match self.keys.get_mut(&key).filter(|state| state.running) {
            Some(state) => state.again = state.again.into_iter().chain([urgency]).min(),
            None => self.lanes.push(key, urgency),
        }
    }

    fn start(&mut self, urgency: Urgency, room: OwnedSemaphorePermit) {
        let Some(key) = self.lanes.pop(urgency) else { return };
        let state = self.keys.entry(key.clone()).or_default();
        state.running = true;
        if let Some(timer) = state.timer.take() {
            self.timers.remove(&timer);
        }
        let (reconcilers, metrics, begun) =
            (self.reconcilers.clone(), self.metrics.clone(), Instant::now());
        self.reconciles.spawn(async move {
            // One Stack's panic must not cost it its place, or stop the others.
            let mut reconcile =
                std::panic::AssertUnwindSafe(reconcilers.reconcile(&key)).catch_unwind().boxed();
            let quick = tokio::time::timeout(SLOW, &mut reconcile).await;
            drop(room);
            let outcome = match quick {
                Ok(outcome) => outcome.ok(),
                Err(_) => (&mut reconcile).await.ok(),
            };
            drop(reconcile);
            metrics.count_reconcile(
                matches!(outcome, Some(Ok(_) | Err(Error::Conflict))),
                begun.elapsed(),
            );
            (key, urgency, outcome)
        });
    }

    fn reconciled(&mut self, (key, urgency, outcome): Reconciled) {
        let state = self.keys.entry(key.clone()).or_default();
        state.running = false;
        let wait = match outcome {
            Some(Ok(due)) => {
                state.errors = 0;
                due.map(|due| {
                    Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default()
                })
            }
            failed => {
                if let Some(Err(error)) = failed
                    && !matches!(error, Error::Conflict)
                {
                    tracing::warn!(stack = %key, %error, "a reconcile failed");
                }
                state.errors += 1;
                Some(Duration::from_millis(25 << state.errors.min(10)))
            }
        };
        // The timer stands even if it was woken meanwhile, since that may be less urgent.
        if let Some(wait) = wait {
            let then = if wait <= SHORT_WAIT { urgency } else { Urgency::Later };
            state.timer = Some(self.timers.insert((key.clone(), then), wait.min(LONGEST_WAIT)));
        }
        match state.again.take() {
            Some(again) => self.lanes.push(key, again),
            None if wait.is_none() => drop(self.keys.remove(&key)),
            None => {}
        }
    }
}
