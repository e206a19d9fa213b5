//! What a simulated runner does for each kind of order.

use furrow_api::Reason;
use furrow_core::recovery::doubt::{Answer, Doubt, Entry, Mark};
use furrow_core::{Digest, Incident, Masker, Problem, State};
use furrow_runner::protocol::event::Kind;
use furrow_runner::protocol::{Changes, Event, Failure, Finished, Order, Work};
use furrow_runner::{Examination, StateCommand};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Disk, Running, disturb};
use crate::engine::{self, Change, Plan, Snapshot, Wanted};
use crate::promises;
use crate::world::World;

/// One order on one runner.
struct Job {
    world: World,
    runner: usize,
    order: Order,
}

pub(super) fn is_finished(running: &Running) -> bool {
    matches!(running.events.last(), Some(Event { kind: Some(Kind::Finished(_)), .. }))
}

pub(super) async fn carry_out(world: World, runner: usize, order: Order) {
    let job = Job { world, runner, order };
    job.world.pause(20..300).await;
    job.maybe_disturb(0.2);
    let finished = match job.order.work() {
        Work::Plan | Work::PlanDestroy => job.plan().await,
        Work::Apply => job.apply().await,
        Work::Salvage => job.salvage().await,
        _ => job.examine(),
    };
    job.emit(Kind::Finished(finished));
}

fn parse<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> T {
    serde_json::from_slice(json.as_ref()).expect("the controller passes on what it was given")
}

fn failed(reason: Reason, message: &str) -> Option<Failure> {
    Some(Problem::new(reason, message).into())
}

impl Job {
    fn emit(&self, kind: Kind) {
        if let Some(running) = &mut self.world.state().runners.all[self.runner].order {
            running.events.push(Event { number: running.events.len() as u64, kind: Some(kind) });
        }
        self.world.runner_changed().notify_waiters();
    }

    fn blob(&self, digest: &str) -> std::sync::Arc<[u8]> {
        self.world.state().runners.blobs[digest].clone()
    }

    fn put(&self, json: serde_json::Value) -> String {
        self.world.state().runners.put(json.to_string().into_bytes())
    }

    fn put_state(&self, state: &State) -> String {
        self.world.state().runners.put(state.bytes().clone())
    }

    fn stored_state(&self) -> State {
        State::parse(self.blob(&self.order.state)).expect("the controller gives whole states")
    }

    fn with_disk<T>(&self, change: impl FnOnce(&mut Disk) -> T) -> T {
        let runners = &mut self.world.state().runners;
        change(&mut runners.disks[runners.all[self.runner].disk])
    }

    fn is_dead(&self) -> bool {
        self.world.state().runners.all[self.runner].died.is_some()
    }

    fn cancelled(&self) -> Option<Failure> {
        self.world.state().runners.all[self.runner].order.as_ref()?.cancelled.clone()
    }

    /// Whether something goes wrong now, at this share of the history's rate.
    fn goes_wrong(&self, share: f64) -> bool {
        let rate = self.world.state().rates.engine;
        self.world.chance(rate * share)
    }

    fn maybe_disturb(&self, share: f64) {
        if self.goes_wrong(share) {
            disturb(&self.world, self.runner);
        }
    }

    /// The end of an order that has left this state.
    fn with_state(&self, state: &State) -> Finished {
        let mut outputs = state.outputs.clone();
        if !outputs.0.is_empty() {
            outputs.judge_by_search(&Masker::default());
        }
        let outputs = serde_json::to_vec(&outputs).expect("outputs are JSON");
        Finished {
            engine_version: "1.11.5".into(),
            known: engine::known(state),
            outputs: Some(self.world.state().runners.put(outputs)),
            ..Finished::default()
        }
    }

    async fn plan(&self) -> Finished {
        let (state, variables) =
            (self.stored_state(), parse::<serde_json::Value>(&self.order.variables));
        let wanted = match self.order.work() {
            Work::PlanDestroy => Wanted::new(),
            _ => parse(variables["wanted"].as_str().unwrap_or_default()),
        };
        let plan = Plan::new(&state, &self.world.state().cloud, &wanted);
        self.world.pause(50..1500).await;
        if let Some(why) = self.cancelled() {
            return Finished { failure: Some(why), ..Finished::default() };
        }
        let changes = (!plan.changes.is_empty()).then(|| Changes {
            content: Digest::of(json!(plan).to_string()).to_string(),
            diff: self.put(json!(plan.diff())),
            bundle: self.put(json!(plan)),
            creations: Some(self.put(json!(plan.effects(&state)))),
            ..Changes::default()
        });
        Finished { changes, ..self.with_state(&state) }
    }

    async fn apply(&self) -> Finished {
        let (state, id) = (self.stored_state(), &self.order.id);
        let plan: Plan = parse(self.blob(self.order.bundle.as_deref().unwrap_or_default()));
        if self.is_dead() || self.with_disk(|disk| disk.closed.contains(id)) {
            return Finished::default();
        }
        promises::check_apply(&self.world, id, &plan, &state);
        self.with_disk(|disk| {
            let closed = std::mem::take(&mut disk.closed);
            *disk = Disk { order: Some(id.clone()), has_engine: true, closed, ..Disk::default() };
        });
        let finished = self
            .run_engine(
                &plan,
                Snapshot { resources: plan.refreshed.clone(), ..Snapshot::read(&state) },
            )
            .await;
        self.with_disk(|disk| disk.has_engine = false);
        self.world.runner_changed().notify_waiters();
        finished
    }

    async fn run_engine(&self, plan: &Plan, mut state: Snapshot) -> Finished {
        // A child process outlives its runner, and a container's does not.
        let outlives = self.world.chance(0.5);
        let is_gone = || self.with_disk(|disk| disk.is_lost) || (self.is_dead() && !outlives);
        let (mut failure, mut is_full) = (None, false);
        for change in &plan.changes {
            failure = self.cancelled();
            if failure.is_some() || is_gone() {
                break;
            }
            is_full |= self.goes_wrong(0.3);
            let is_creation = matches!(change, Change::Create(..));
            if is_creation {
                self.journal(change, Mark::Started, is_full);
            }
            self.maybe_disturb(0.5);
            self.world.pause(50..2000).await;
            if is_gone() {
                break;
            }
            if self.goes_wrong(0.5) {
                self.journal(change, Mark::Failed, is_full);
                failure = failed(Reason::ApplyFailed, "The cloud has refused");
                break;
            }
            self.world.log(format_args!("the engine of {} makes {change:?}", self.order.id));
            change.make(&mut self.world.state().cloud, &mut state);
            promises::check_resources(&self.world);
            self.maybe_disturb(0.5);
            if is_gone() {
                break;
            }
            if let Some(made) = state.resources.get(change.key()).filter(|_| is_creation) {
                self.journal(change, Mark::Made(made.id.clone()), is_full);
            }
            // OpenTofu writes the state only now and then.
            if !is_full && self.world.chance(0.5) {
                self.persist(&mut state);
            }
        }
        if is_full || is_gone() {
            self.world.state().totals.full_disks += u64::from(is_full);
            let failure =
                failed(Reason::RunnerLost, "The engine ended without writing its last state");
            return Finished { failure, unrecorded: true, gaps: is_full, ..Finished::default() };
        }
        Finished { failure, ..self.with_state(&self.persist(&mut state)) }
    }

    fn journal(&self, change: &Change, mark: Mark, is_full: bool) {
        let entry = Entry { address: engine::address(change.key()), mark };
        if is_full {
            return self.with_disk(|disk| disk.is_journal_torn = true);
        }
        self.emit(Kind::Entry(json!(entry).to_string()));
        self.with_disk(|disk| disk.journal.push(entry));
    }

    fn persist(&self, snapshot: &mut Snapshot) -> State {
        let state = snapshot.write();
        self.with_disk(|disk| disk.state = Some(state.clone()));
        self.emit(Kind::State(self.put_state(&state)));
        state
    }

    async fn salvage(&self) -> Finished {
        self.with_disk(|disk| disk.closed.insert(self.order.lost_order.clone()));
        while self.with_disk(|disk| disk.has_engine) {
            self.world.pause(100..101).await;
        }
        let left = self.with_disk(|disk| {
            let is_its = disk.order.as_ref() == Some(&self.order.lost_order);
            is_its.then(|| (disk.journal.clone(), disk.state.clone(), disk.is_journal_torn))
        });
        let Some((journal, state, gaps)) = left else {
            return Finished { never_started: true, ..Finished::default() };
        };
        journal.iter().for_each(|entry| self.emit(Kind::Entry(json!(entry).to_string())));
        state.iter().for_each(|state| self.emit(Kind::State(self.put_state(state))));
        Finished { unrecorded: true, gaps, ..Finished::default() }
    }

    /// Imports each resource in doubt whose id is known.
    fn examine(&self) -> Finished {
        let (StateCommand::Examine(incident), stored) =
            (parse(&self.order.state_command), self.stored_state())
        else {
            return Finished {
                failure: failed(Reason::RunnerFailed, "That is not simulated"),
                ..Finished::default()
            };
        };
        let (mut left, mut state): (Incident, _) = (*incident, Snapshot::read(&stored));
        Doubt::narrow(&mut left.doubts, &stored);
        let count = left.doubts.len();
        left.doubts.retain(|doubt| {
            let id = match &doubt.answer {
                Some(Answer::Import(id)) => Some(id),
                _ => doubt.id.as_ref(),
            };
            let found = id.and_then(|id| self.world.state().cloud.resources.get(id).cloned());
            found.map(|found| state.resources.insert(found.key.clone(), found)).is_none()
        });
        let state = (left.doubts.len() < count).then(|| self.put_state(&state.write()));
        let examination = Examination { left, news: Vec::new(), state };
        Finished { result: Some(self.put(json!(examination))), ..Finished::default() }
    }
}
