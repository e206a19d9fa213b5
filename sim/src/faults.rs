//! The way from a controller to the world, on which calls take time and fail, and the controller crashes.

use std::fmt::Display;

use furrow_store::Error;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::world::{State, World};
use crate::{controller, promises};

/// The longest that a call takes on each of its two ways, in milliseconds.
pub const LATENCY: u64 = 20;

/// Which faults a history has.
#[derive(Clone, Copy)]
pub enum Faults {
    /// Any, at random.
    Random,
    /// Only this one, at the write with this number. The person only pushes and approves.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "only a test goes through the writes in turn")
    )]
    AtWrite(u64, Fault),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    FailBefore,
    /// The call takes effect, and its caller is told that it has failed.
    FailAfter,
    CrashBefore,
    CrashAfter,
}

impl Fault {
    pub const ALL: [Self; 4] =
        [Self::FailBefore, Self::FailAfter, Self::CrashBefore, Self::CrashAfter];
}

/// How likely each kind of fault is. A history has few of some kinds and many of others, since a
/// storm of all at once would seldom let an apply get far.
#[derive(Clone, Copy, Default)]
pub struct Rates {
    /// For each read.
    pub read: f64,
    /// For each write.
    pub write: f64,
    /// For each step of an engine.
    pub engine: f64,
}

impl Rates {
    pub fn new(faults: Faults, random: &mut StdRng) -> Self {
        let mut one_of = |rates: [f64; 3]| rates.choose(random).copied().unwrap_or_default();
        match faults {
            Faults::Random => Self {
                read: one_of([0.0, 0.002, 0.02]),
                write: one_of([0.0, 0.02, 0.08]),
                engine: one_of([0.0, 0.05, 0.2]),
            },
            Faults::AtWrite(..) => Self::default(),
        }
    }
}

/// One controller's way to the world.
#[derive(Clone)]
pub struct Link {
    pub world: World,
    /// The controller's number. `None` is the way of a check, which takes no time and never fails.
    pub controller: Option<usize>,
}

fn unavailable() -> Error {
    std::io::Error::other("the call has failed").into()
}

impl Link {
    pub async fn read<T>(
        &self,
        what: impl Display,
        call: impl FnOnce(&mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let rate = self.world.state().rates.read;
        let fails = self.controller.is_some() && self.world.chance(rate);
        self.call(what, fails.then_some(Fault::FailBefore), false, call).await
    }

    pub async fn write<T>(
        &self,
        what: impl Display,
        call: impl FnOnce(&mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let fault = self.choose_fault();
        self.call(what, fault, true, call).await
    }

    fn choose_fault(&self) -> Option<Fault> {
        let (faults, rate, number) = {
            let mut state = self.world.state();
            state.totals.writes += 1;
            (state.faults, state.rates.write, state.totals.writes - 1)
        };
        match faults {
            Faults::AtWrite(at, fault) => (at == number).then_some(fault),
            Faults::Random => {
                self.world.chance(rate).then(|| Fault::ALL[self.world.number(0..4) as usize])
            }
        }
    }

    async fn call<T>(
        &self,
        what: impl Display,
        fault: Option<Fault>,
        is_write: bool,
        call: impl FnOnce(&mut State) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(number) = self.controller else { return call(&mut self.world.state()) };
        self.travel().await;
        let result = match fault {
            Some(Fault::FailBefore | Fault::CrashBefore) => Err(unavailable()),
            _ => call(&mut self.world.state()),
        };
        self.world.state().totals.steps += 1;
        match (&result, fault) {
            (_, Some(fault)) => {
                self.world.log(format_args!("controller {number}: {what}: {fault:?}"))
            }
            (Err(error), _) => self.world.log(format_args!("controller {number}: {what}: {error}")),
            (Ok(_), _) => self.world.log(format_args!("controller {number}: {what}")),
        }
        if is_write {
            promises::check_resources(&self.world);
        }
        if matches!(fault, Some(Fault::CrashBefore | Fault::CrashAfter)) {
            controller::crash(&self.world, number);
        }
        self.travel().await;
        if fault.is_some() {
            self.world.state().totals.faults += 1;
            return Err(unavailable());
        }
        result
    }

    /// Takes a moment. For a controller that has crashed it never ends, which stops all its tasks.
    pub async fn travel(&self) {
        self.world.pause(1..LATENCY).await;
        if !self.is_alive() {
            std::future::pending().await
        }
    }

    pub fn is_alive(&self) -> bool {
        self.controller.is_none_or(|number| self.world.state().controllers[number].is_some())
    }
}
