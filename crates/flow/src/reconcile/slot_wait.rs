//! Waiting for a runner with no job, where many wait already.

use furrow_core::Schedule;
use furrow_runner::{Priority, Slot};
use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::Reconcile;

/// What a Stack remembers of its wait.
#[derive(Default)]
pub(crate) struct SlotWait {
    pub reservation: Option<Reservation>,
    /// Whether the last reconcile that succeeded has left it in line.
    pub is_queued: bool,
    /// Whether its routine check gave up its slot only to look at what had woken it.
    pub has_yielded_slot: bool,
}

/// A place in the line for a slot. The Stack is woken when it has one, and decides anew.
pub(crate) struct Reservation {
    priority: Priority,
    pub slot: Option<Slot>,
    coming: Option<(oneshot::Receiver<Slot>, AbortOnDropHandle<()>)>,
}

impl Reconcile<'_> {
    /// Queues for a slot unless the Stack is already queued at this priority, and returns whether it has the slot.
    pub(super) fn has_slot(&mut self, priority: Priority) -> bool {
        let known = self.reservation.take().filter(|reservation| reservation.priority == priority);
        let reservation = known.unwrap_or_else(|| self.join_line(priority));
        let reservation = self.reservation.insert(reservation);
        if let Some(slot) = reservation.coming.as_mut().and_then(|(slot, _)| slot.try_recv().ok()) {
            reservation.slot = Some(slot);
        }
        reservation.slot.is_some()
    }

    fn join_line(&self, priority: Priority) -> Reservation {
        let (runtime, key) = (self.runtime.clone(), self.stack.key());
        let with_slot = |slot| Reservation { priority, slot: Some(slot), coming: None };
        if self.memory.slot_wait.has_yielded_slot && priority == Priority::Routine {
            return with_slot(runtime.parts.pool.slot_now(&key.namespace, priority));
        }
        let mut slot = runtime.parts.pool.slot(&key.namespace, priority).boxed();
        if let Some(slot) = (&mut slot).now_or_never() {
            return with_slot(slot);
        }
        let (sender, receiver) = oneshot::channel();
        let waiter = tokio::spawn(async move {
            if sender.send(slot.await).is_ok() {
                runtime.wake(key);
            }
        });
        Reservation {
            priority,
            slot: None,
            coming: Some((receiver, AbortOnDropHandle::new(waiter))),
        }
    }

    /// Warns if a routine check is overdue and no runner is free. If it is not overdue yet, returns when it will be.
    pub(super) fn warn_if_late(&mut self) -> Option<Timestamp> {
        if self.record.failure.is_some() {
            return None;
        }
        let last = self.record.check.as_ref()?;
        let schedule = Schedule::after(&self.stack, last)?;
        if schedule.late > self.now {
            return Some(schedule.late);
        }
        if self.runtime.parts.pool.is_full(&self.stack.key().namespace) {
            self.status().warnings.push(schedule.warning());
        }
        None
    }
}
