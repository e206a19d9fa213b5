//! Following an order: keeping its log, passing on a request to stop, and connecting again.

use std::time::Duration;

use furrow_core::recovery::doubt::Entry;
use furrow_core::recovery::progress::Report;
use furrow_core::{Problem, Progress, Stage};
use furrow_runner::protocol::event::Kind;
use furrow_runner::protocol::{Event, Finished};
use furrow_runner::{Connection, Events};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::job_log::JobLog;
use super::results::parse;
use super::{Context, Stop, renewal};

/// The least time between two writes of a log.
const FLUSH: Duration = Duration::from_millis(500);
/// How often, and how far apart, a runner that doesn't answer is tried.
const ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(500);

/// An event that the job must act on.
pub(super) enum News {
    /// A state's blob, and the event's number.
    State(String, u64),
    Entry(Entry),
    /// An event can't be read, so the journal may lack an entry.
    Gap,
    Step(Report),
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
                // It comes last, so that a flood of events holds up neither of the others.
                event = events.next() => if let Some(news) = self.take(event?) {
                    self.events = Some(events);
                    return Ok(news);
                },
            }
        }
    }

    fn take(&mut self, event: Event) -> Option<News> {
        self.next = event.number + 1;
        let log = &mut self.job_log.log;
        let Some(kind) = event.kind else { return Some(News::Gap) };
        match kind {
            Kind::State(digest) => return Some(News::State(digest, event.number)),
            Kind::Entry(json) => return Some(parse(json).map_or(News::Gap, News::Entry)),
            Kind::Step(json) => return Some(parse(json).map_or(News::Gap, News::Step)),
            Kind::ShellFile(file) => return Some(News::ShellFile(file)),
            Kind::Waits(waits) => return Some(News::Waits(waits.into())),
            Kind::Finished(finished) => return Some(News::Finished(Box::new(finished))),
            _ if event.number < log.events => return None,
            Kind::Checks(json) => log.checks = parse(json).unwrap_or_default(),
            Kind::Text(text) => log.push(&text),
            Kind::Started(address) => log.advance(Progress { address, stage: Stage::Started }),
            Kind::Ended(address) => log.advance(Progress { address, stage: Stage::Ended }),
        }
        log.events = self.next;
        self.flush_at.get_or_insert_with(|| Instant::now() + FLUSH);
        None
    }
}
