//! Following an order: keeping its log, passing on a request to stop, and connecting again.

use std::time::Duration;

use furrow_core::recovery::doubt::Entry;
use furrow_core::recovery::journal::Sealed;
use furrow_core::recovery::progress::Report;
use furrow_core::{Digest, Problem, Progress, Stage};
use furrow_runner::protocol::{Event, Finished};
use furrow_runner::{Connection, Events};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::job_log::JobLog;
use super::supplier::Supplier;
use super::{Context, Stop, renewal};

/// The least time between two writes of a log.
const FLUSH: Duration = Duration::from_millis(500);
/// How long records of the journal gather, so that calls which end together cost one write.
const BATCH: Duration = Duration::from_millis(5);
/// How often, and how far apart, a runner that doesn't answer is tried.
const ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(500);

/// An event that the job must act on.
pub(super) enum News {
    /// A state's blob, and the event's number.
    State(Digest, u64),
    Entry(Entry),
    /// An event can't be read, so the transcript may lack an entry.
    Gap,
    Step(Report),
    /// The proxy keeps a journal, whose events must be confirmed.
    JournalOpened,
    /// The addresses that a create may be for, and the number of the event to confirm.
    Creating(Vec<String>, u64),
    /// Records of the journal, and the number of the event to confirm.
    Recorded(Vec<Sealed>, u64),
    /// A moment has passed since the first records that are not yet stored.
    TimeToStore,
    ShellFile(String),
    /// What a Release's apply waits for.
    Waits(Problem),
    Finished(Box<Finished>),
    /// The runner was never given the order, and will not take it now.
    NeverStarted,
}

pub(super) struct Follower<'a> {
    connection: &'a Connection,
    id: &'a str,
    job_log: &'a mut JobLog,
    /// `None` once the request has been passed on.
    stop: Option<Stop>,
    events: Option<Events>,
    next: u64,
    flush_at: Option<Instant>,
    store_at: Option<Instant>,
    supplier: Supplier,
    _renewal: Option<AbortOnDropHandle<()>>,
}

impl<'a> Follower<'a> {
    pub fn new(
        context: &Context,
        connection: &'a Connection,
        id: &'a str,
        job_log: &'a mut JobLog,
    ) -> Self {
        Self {
            connection,
            id,
            job_log,
            stop: Some(context.stop.clone()),
            events: None,
            next: 0,
            flush_at: None,
            store_at: None,
            supplier: Supplier::new(context, connection, id),
            _renewal: renewal::start(context, connection, id),
        }
    }

    /// The next news. An error means that the runner is out of reach.
    pub async fn next(&mut self) -> Result<News, Problem> {
        let mut attempt = 1;
        loop {
            let from = self.next;
            match self.listen().await {
                Ok(news) => return Ok(news),
                Err(problem) if attempt == ATTEMPTS => return Err(problem),
                Err(_) => attempt = if self.next > from { 1 } else { attempt + 1 },
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn listen(&mut self) -> Result<News, Problem> {
        let events = match self.events.take() {
            Some(events) => Some(events),
            None => self.connection.follow(self.id, self.next).await?,
        };
        let Some(mut events) = events else { return Ok(News::NeverStarted) };
        loop {
            let stop = self.stop.clone();
            tokio::select! {
                biased;
                Some(why) = async { Some(stop?.asked().await) } => {
                    self.connection.cancel(self.id, why).await?;
                    self.stop = None;
                }
                () = tokio::time::sleep_until(self.flush_at.unwrap_or_else(Instant::now)), if self.flush_at.is_some() => {
                    self.flush_at = None;
                    // A slow API server must not have writes pile up.
                    self.job_log.await_write().await;
                    self.job_log.post();
                }
                () = tokio::time::sleep_until(self.store_at.unwrap_or_else(Instant::now)), if self.store_at.is_some() => {
                    self.store_at = None;
                    self.events = Some(events);
                    return Ok(News::TimeToStore);
                }
                // It comes last, so that a flood of events holds up none of the others.
                event = events.next() => if let Some(news) = self.take(event?) {
                    self.events = Some(events);
                    return Ok(news);
                },
            }
        }
    }

    /// Adds the event to the log, unless it is news for the job.
    fn take(&mut self, numbered: (u64, Option<Event>)) -> Option<News> {
        let (number, event) = numbered;
        self.next = number + 1;
        let log = &mut self.job_log.log;
        let Some(event) = event else { return Some(News::Gap) };
        match event {
            Event::State(blob) => return Some(News::State(blob, number)),
            Event::Entry(entry) => return Some(News::Entry(entry)),
            Event::Step(step) => return Some(News::Step(step)),
            Event::JournalOpened => return Some(News::JournalOpened),
            Event::Creating(addresses) => return Some(News::Creating(addresses, number)),
            Event::Recorded(records) => {
                self.store_at.get_or_insert_with(|| Instant::now() + BATCH);
                return Some(News::Recorded(records, number));
            }
            Event::ShellFile(file) => return Some(News::ShellFile(file)),
            Event::Waits(problem) => return Some(News::Waits(problem)),
            Event::Finished(finished) => return Some(News::Finished(finished)),
            // An earlier follower has dealt with it.
            _ if number < log.events => return None,
            Event::WantsSchema(key) => self.supplier.offer_schema(key),
            Event::LearnedSchema(key, gzip) => self.supplier.keep_schema(key, gzip),
            Event::WantsPackage(package) => self.supplier.offer_package(package),
            Event::Checks(checks) => log.checks = checks,
            Event::Text(text) => log.push(&text),
            Event::Started(address) => log.advance(Progress { address, stage: Stage::Started }),
            Event::Ended(address) => log.advance(Progress { address, stage: Stage::Ended }),
            Event::Failed(address) => log.advance(Progress { address, stage: Stage::Failed }),
        }
        log.events = self.next;
        self.flush_at.get_or_insert_with(|| Instant::now() + FLUSH);
        None
    }
}
