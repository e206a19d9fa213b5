//! Keeping the journal of an apply.
//!
//! A create begins only once the runner has taken note of it, and the engine hears a reply only once
//! the disk and the runner have its record. The runner in turn waits for the controller, within a limit.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use furrow_core::HashKey;
use furrow_core::recovery::journal::{Outcome, PlannedChange, Record};
use furrow_core::terraform::state::content_of;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use crate::binding::{Action, Binder, Unbound};
use crate::grpc::{Call, Client, Reply};
use crate::journal;
use crate::link::{Link, Notice};
use crate::messages::{ApplyReply, ChangeRequest, PlanReply, has_error};
use crate::object::ResourceType;
use crate::provider::Provider;
use crate::setup::JournalSetup;

/// How long a turn lasts if no call follows, as when the engine finds fault with the final plan.
const LONGEST_TURN: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    link: Arc<Link>,
    transcript: Mutex<Transcript>,
    writer: tokio::sync::Mutex<Writer>,
    /// The turns of each resource type of which the plan creates several resources.
    turns: HashMap<String, Turns>,
    calls: TaskTracker,
    is_interrupted: AtomicBool,
}

struct Transcript {
    file: BufReader<File>,
    /// The start of a line that the engine is still writing.
    line: Vec<u8>,
    binder: Binder,
}

struct Writer {
    file: Arc<File>,
    key: HashKey,
    count: u64,
    /// The changes that make no call, until they are written with the first record.
    uncalled: Vec<PlannedChange>,
}

/// Lets one create of a type at a time get from its final plan to its call, which takes a moment.
/// The calls themselves run side by side.
#[derive(Default)]
struct Turns {
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Ends the turn that is under way.
    end: Mutex<Arc<Notify>>,
}

impl Turns {
    async fn take(&self) {
        let (turn, end) = (self.turn.clone().lock_owned().await, Arc::<Notify>::default());
        *self.end.lock() = end.clone();
        tokio::spawn(async move {
            let _ = tokio::time::timeout(LONGEST_TURN, end.notified()).await;
            drop(turn);
        });
    }
}

fn action_of(request: &ChangeRequest) -> Action {
    match (request.prior_state.is_null(), request.planned_state.is_null()) {
        (_, true) => Action::Delete,
        (true, false) => Action::Create,
        (false, false) => Action::Update,
    }
}

impl Recorder {
    pub fn open(setup: JournalSetup, link: Arc<Link>) -> io::Result<Self> {
        let mut counts = HashMap::<_, usize>::new();
        for change in setup.changes.iter().filter(|change| change.does("create")) {
            *counts.entry(change.slot.kind.clone()).or_default() += 1;
        }
        let several = counts.into_iter().filter(|(_, count)| *count > 1);
        let uncalled = setup
            .changes
            .iter()
            .filter(|change| change.moved_from.is_some() || change.builtin.is_some());
        let file = File::create(&setup.file)?;
        File::open(setup.file.parent().unwrap_or(&setup.file))?.sync_all()?;
        let writer = Writer {
            file: file.into(),
            key: setup.key,
            count: 0,
            uncalled: uncalled.cloned().collect(),
        };
        let file = BufReader::new(File::open(&setup.transcript)?);
        Ok(Self {
            link,
            turns: several.map(|(kind, _)| (kind, Turns::default())).collect(),
            transcript: Mutex::new(Transcript {
                file,
                line: Vec::new(),
                binder: Binder::new(setup.changes),
            }),
            writer: writer.into(),
            calls: TaskTracker::new(),
            is_interrupted: AtomicBool::new(false),
        })
    }

    /// Notes that the engine has told a provider to stop.
    pub fn note_interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    /// Passes on the final plan of a change. The reply for a create waits for its turn.
    pub async fn plan(&self, client: &Client, call: Call) -> io::Result<Reply> {
        let request: Option<ChangeRequest> = call.decode();
        let reply = client.call(call).await?;
        if let Some(request) = request
            && action_of(&request) == Action::Create
            && let Some(turns) = self.turns.get(&request.type_name)
            && reply.decode().is_some_and(|reply: PlanReply| !has_error(&reply.diagnostics))
        {
            turns.take().await;
        }
        Ok(reply)
    }

    /// Passes on a call that changes a resource. It goes on, and is recorded, even if the engine dies.
    pub async fn apply(
        self: &Arc<Self>,
        provider: &Arc<Provider>,
        client: Client,
        call: Call,
    ) -> io::Result<Reply> {
        let (recorder, provider) = (self.clone(), provider.clone());
        self.calls
            .spawn(async move { recorder.record_call(&provider, &client, call).await })
            .await?
    }

    /// Waits until no call that changes a resource is under way.
    pub async fn await_calls(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    async fn record_call(
        &self,
        provider: &Provider,
        client: &Client,
        call: Call,
    ) -> io::Result<Reply> {
        let request: ChangeRequest = call.decode().ok_or(io::ErrorKind::InvalidData)?;
        let (action, kind) =
            (action_of(&request), ResourceType::of(&provider.schema, &request.type_name));
        let before = match &kind {
            Some(kind) if action != Action::Create => {
                kind.attributes(&request.prior_state).map(content_of)
            }
            _ => None,
        };
        let unbound =
            Unbound { provider: &provider.address, kind: &request.type_name, action, before };
        let (addresses, change) = self.bind(&unbound);
        if action == Action::Create {
            self.turns
                .get(&request.type_name)
                .iter()
                .for_each(|turns| turns.end.lock().notify_one());
            // Neither the engine nor the journal could record what this call would make.
            if addresses.len() > 1 && self.transcript.lock().binder.has_missed(&addresses) {
                return Err(io::Error::other(
                    "the engine can't write its output, so nothing more is created",
                ));
            }
            self.link.await_taken(self.link.send(&Notice::Creating(addresses)).await).await;
        }
        let reply = client.call(call).await?;
        if let (Some(mut change), Some(kind), Some(result)) = (change, kind, reply.decode())
            && let Some(outcome) = self.outcome(action, &change, &kind, &result)
        {
            if let Outcome::Created(object) | Outcome::Updated(object) = &outcome {
                change.shape = kind.shape(object);
            }
            self.write(Record::Call(change.into(), outcome)).await;
        }
        Ok(reply)
    }

    /// The addresses that the call may be for, and its change if that is certain.
    fn bind(&self, call: &Unbound) -> (Vec<String>, Option<PlannedChange>) {
        let Transcript { file, line, binder } = &mut *self.transcript.lock();
        while file.read_until(b'\n', line).is_ok() && line.ends_with(b"\n") {
            binder.read(line);
            line.clear();
        }
        let found = binder.bind(call);
        let change = if let [change] = found[..] { Some(change.clone()) } else { None };
        (found.iter().map(|change| change.address.clone()).collect(), change)
    }

    /// The outcome that the engine will record for this reply. `None` if the engine leaves the object
    /// unchanged, or if the outcome is uncertain.
    fn outcome(
        &self,
        action: Action,
        change: &PlannedChange,
        kind: &ResourceType,
        reply: &ApplyReply,
    ) -> Option<Outcome> {
        let has_failed = has_error(&reply.diagnostics);
        if reply.new_state.is_null() {
            // A provider that is told to stop gives up on a request that may still go through.
            let is_refused = has_failed && !self.is_interrupted.load(Ordering::Relaxed);
            return match action {
                Action::Create if is_refused => Some(Outcome::NotCreated),
                Action::Delete if !has_failed => Some(Outcome::Deleted),
                _ => None,
            };
        }
        let object = kind.object(reply, &change.sensitive)?;
        match action {
            Action::Create if has_failed => Some(Outcome::Tainted(object)),
            Action::Create => Some(Outcome::Created(object)),
            Action::Update => Some(Outcome::Updated(object)),
            Action::Delete => None,
        }
    }

    async fn write(&self, record: Record) {
        let mut writer = self.writer.lock().await;
        let uncalled = std::mem::take(&mut writer.uncalled);
        let mut sealed = Vec::new();
        for record in
            (!uncalled.is_empty()).then_some(Record::Uncalled(uncalled)).into_iter().chain([record])
        {
            sealed.extend(journal::seal(&writer.key, writer.count, &record));
            writer.count += 1;
        }
        let number = self.link.send(&Notice::Recorded(sealed.clone())).await;
        let file = writer.file.clone();
        // If the disk is full, the controller still has the records.
        let _ = tokio::task::spawn_blocking(move || journal::append(&file, &sealed)).await;
        drop(writer);
        self.link.await_taken(number).await;
    }
}
