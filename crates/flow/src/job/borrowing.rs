//! Borrowing a runner, and having it carry out an order that no other controller would follow.

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_runner::protocol::Finished;
use furrow_runner::{Connection, Loan, Priority, Wait};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Context;
use super::follower::{Follower, News};
use super::order::Parcel;
use super::transcript::Transcript;
use crate::profile;
use crate::resolve::Resolved;

/// What a job and its Stack's passes share while the job has no runner.
#[derive(Clone, Default)]
pub(super) struct Waiting {
    pub why: watch::Sender<Option<Wait>>,
    pub withdrawn: CancellationToken,
}

fn changed() -> Problem {
    Problem::new(Reason::Superseded, "The Stack or its RunnerProfile changed meanwhile")
}

impl Context {
    pub(super) async fn borrow_runner(
        &mut self,
        resolved: &Resolved,
        priority: Priority,
    ) -> Result<Loan, Problem> {
        let seat = self.seat.take();
        let note = |why: Option<Wait>| {
            // A routine check that waits for its turn is nothing that anyone waits for.
            let shown = |why: Option<Wait>| {
                why.filter(|why| *why != Wait::Turn || priority != Priority::Routine)
            };
            if shown(self.waiting.why.send_replace(why.clone())) != shown(why) {
                self.flow.wake(self.stack.key());
            }
        };
        let tell = |why| note(Some(why));
        let posting = resolved.profile.posting(&self.stack);
        let posting = if self.pull.is_some() { posting.apart() } else { posting };
        let loan = tokio::select! {
            biased;
            loan = self.stop.or(self.flow.parts.pool.lend(&posting, (priority, seat), &tell)) => loan,
            () = self.waiting.withdrawn.cancelled() => Err(changed()),
        };
        let (waited, parts) = (self.waiting.why.borrow().is_some(), &self.flow.parts);
        note(None);
        let loan = loan?;
        // An identity that was withdrawn meanwhile must not be used.
        if waited
            && profile::find(parts, &self.stack).await.ok().as_ref() != Some(&resolved.profile)
        {
            return Err(changed());
        }
        Ok(loan)
    }

    /// Starts the order and follows it to its end. After an error the runner can't be used again.
    pub(super) async fn carry_out(
        &self,
        connection: &Connection,
        (order, blobs): &Parcel,
        transcript: &mut Transcript,
    ) -> Result<Finished, Problem> {
        let followed = async {
            connection.start(order, blobs).await?;
            Follower::new(self, connection, &order.id, transcript).next().await
        };
        let news = followed.await;
        transcript.log.events = 0;
        match news {
            Ok(News::Finished(finished)) => Ok(*finished),
            Ok(_) => Err(Problem::new(Reason::RunnerFailed, "The runner did not finish")),
            Err(problem) => Err(self.flow.parts.pool.explain(connection, problem).await),
        }
    }

    /// Tells the runner that all the order made is stored, and gives it back.
    pub(super) async fn release(&self, loan: Loan, order: &str) {
        if self.flow.parts.pool.acknowledge(&loan, order).await {
            self.flow.parts.pool.give_back(loan);
        }
    }
}
