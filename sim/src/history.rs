//! One history: a stormy part with faults, and a calm one in which the Stack must become ready.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use furrow_api::{ApprovalMode, Reason};
use tokio::runtime::Builder;

use crate::controller;
use crate::engine::Wanted;
use crate::faults::{Faults, Rates};
use crate::person::Person;
use crate::world::World;

/// How many things the person does in the storm.
const ACTIONS: u64 = 10;
/// How often the person looks at the status after it, a few seconds apart, before giving up.
const PATIENCE: u64 = 400;
const LOCKED: &str = "a state is still locked";

static NOTE_PANICS: Once = Once::new();
thread_local! {
    /// What the history on this thread has panicked with.
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// What has happened in some histories.
#[derive(Clone, Default)]
pub struct Totals {
    pub histories: u64,
    /// The calls that controllers made.
    pub steps: u64,
    pub writes: u64,
    pub applies: u64,
    /// The calls that were made to fail.
    pub faults: u64,
    pub crashes: u64,
    /// The runners that were killed or cut off.
    pub kills: u64,
    pub full_disks: u64,
}

pub struct Outcome {
    pub totals: Totals,
    /// The promise that was broken, if one was.
    pub broken: Option<String>,
    pub trace: Vec<String>,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.histories += other.histories;
        self.steps += other.steps;
        self.writes += other.writes;
        self.applies += other.applies;
        self.faults += other.faults;
        self.crashes += other.crashes;
        self.kills += other.kills;
        self.full_disks += other.full_disks;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { histories, steps, applies, faults, crashes, kills, full_disks, .. } = self;
        write!(
            f,
            "{histories} histories: {steps} steps, {applies} applies, {faults} failed calls, {crashes} crashes of a controller, \
             {kills} runners killed or cut off, {full_disks} full disks"
        )
    }
}

/// Plays the history with this seed.
pub fn run(seed: u64, faults: Faults, trace: bool) -> Outcome {
    run_script(seed, faults, trace, async move |world| play(world, faults).await)
}

/// Plays a script on a thread of its own, with as much stack as the controller's threads have.
pub fn run_script(
    seed: u64,
    faults: Faults,
    trace: bool,
    script: impl AsyncFnOnce(&World) + Send + 'static,
) -> Outcome {
    NOTE_PANICS.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANIC.set(Some(panic.to_string()));
            print(panic);
        }));
    });
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    let thread = thread.spawn(move || run_here(seed, faults, trace, script));
    thread.expect("a thread can be started").join().expect("a history's panic is caught")
}

fn run_here(seed: u64, faults: Faults, trace: bool, script: impl AsyncFnOnce(&World)) -> Outcome {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
    let runtime = runtime.expect("a runtime with no threads can be made");
    let world = runtime.block_on(async { World::new(seed, faults, trace) });
    // The hook has noted any panic, also one in a task, which the runtime would swallow.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(script(&world))));
    drop(runtime);
    let mut state = world.state();
    let broken = PANIC.take().or(state.broken.take());
    Outcome { totals: state.totals.clone(), broken, trace: state.trace.take().unwrap_or_default() }
}

async fn play(world: &World, faults: Faults) {
    let mut person = Person::new(world);
    controller::start(world);
    person.push();
    let is_auto = matches!(faults, Faults::Random) && world.chance(0.6);
    person.create(if is_auto { ApprovalMode::Auto } else { ApprovalMode::Manual });
    match faults {
        Faults::Random => {
            for _ in 0..ACTIONS {
                let longest = if world.chance(0.3) { 400 } else { 9000 };
                world.pause(1..longest).await;
                person.act();
            }
            world.pause(1..9000).await;
            world.state().rates = Rates::default();
            person.settle_down();
        }
        Faults::AtWrite(..) => {
            await_ready(&mut person).await;
            person.push();
        }
    }
    await_ready(&mut person).await;
}

/// Does what the status asks for, until the Stack is ready and that is true.
pub async fn await_ready(person: &mut Person) {
    let world = person.world.clone();
    let mut lacking = "";
    for _ in 0..PATIENCE {
        world.pause(1000..4000).await;
        match what_is_lacking(person) {
            Some(what) if world.state().broken.is_none() => lacking = what,
            _ => return,
        }
        person.attend();
        if lacking == LOCKED {
            // A lock that a second leader has left is freed at the next check for drift.
            world.pause(10_000..20_000).await;
        }
    }
    let status = person.stack().and_then(|stack| Some(stack.ready()?.message.clone()));
    world.fail(format!("In the end {lacking}. The status says: {}", status.unwrap_or_default()));
}

/// The first thing that keeps the history from its end, if any does.
fn what_is_lacking(person: &Person) -> Option<&'static str> {
    let stack = person.stack();
    let is_ready = stack.as_ref().is_some_and(|stack| {
        let is_clean = stack.ready().is_some_and(|ready| Reason::NoDrift.is(&ready.reason));
        is_clean && stack.is_observed() && !stack.is_deleting()
    });
    let state = person.world.state();
    let real =
        Wanted::from_iter(state.cloud.resources.values().map(|one| (one.key.clone(), one.number)));
    let count = state.api.outputs.as_ref().and_then(|outputs| outputs.get("count"));
    let needs = [
        (is_ready, "the Stack is not ready"),
        (state.api.stacks.len() == 1, "a deleted Stack is still there"),
        (real == state.api.wanted, "the resources do not match the code"),
        (count == Some(&real.len().to_string()), "the outputs are wrong"),
        (state.storage.locks.is_empty(), LOCKED),
    ];
    needs.into_iter().find(|(holds, _)| !holds).map(|(_, lack)| lack)
}
