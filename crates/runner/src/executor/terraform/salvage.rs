//! Taking over from a runner that died in an apply: waiting until its engine has provably ended,
//! and passing on the state, the transcript and the journal that it left.

use std::fs;
use std::time::{Duration, Instant};

use furrow_api::Reason;
use furrow_core::{Problem, State};
use rustix::process::Signal;

use crate::executor::site::APPLY_GRACE;
use crate::executor::terraform::apply::ApplyOutput;
use crate::executor::workdir::lock_files::{LockFiles, boot, home_id};
use crate::executor::workdir::transcript_file;
use crate::executor::{Folder, Task};
use crate::protocol::{ApplyReport, Event, Salvage, fault};

/// How many records of the journal go in one event.
const BATCH: usize = 32;
const TICK: Duration = Duration::from_millis(100);
/// How long what a dead engine started may keep the folder locked after a cancel.
const LINGERING: Duration = Duration::from_secs(5);

/// Fails if there is no proof. The folder is returned if it has this apply's results.
pub(crate) async fn salvage(
    task: &Task,
    lost: &Salvage,
    left: &mut ApplyReport,
) -> Result<Option<Folder>, Problem> {
    let lock_files = Folder::lock_files(&task.home, &task.folder);
    if home_id(&task.home).map_err(fault)? != lost.home || !lock_files.0.join("lock").exists() {
        return Err(no_proof("its working folder is not here"));
    }
    lock_files.close(&lost.order).map_err(fault)?;
    let lock = lock_files.open("lock").map_err(fault)?;
    await_engine(task, &lock_files, || lock.try_lock().is_ok() && !lock_files.has_open_shell())
        .await?;
    let Some(marker) = lock_files.marker().filter(|marker| marker.order == lost.order) else {
        let began = lock_files.was_evicted(&lost.order);
        *left = ApplyReport {
            never_started: !began,
            unrecorded: began,
            gaps: began,
            ..ApplyReport::default()
        };
        return Ok(None);
    };
    let mut output = ApplyOutput::new(&marker);
    let transcript = fs::read(lock_files.transcript()).unwrap_or_default();
    // Nothing of it goes to the log: what to mask is not known here.
    for line in String::from_utf8_lossy(&transcript).split_inclusive('\n') {
        output.take(line, &task.events);
    }
    let records = furrow_proxy::journal::read(&lock_files.journal());
    for batch in records.chunks(BATCH) {
        task.events.emit(Event::Recorded(batch.into()));
    }
    let state = marker.state.as_ref().and_then(|file| State::parse(fs::read(file).ok()?).ok());
    if let Some(state) = state.filter(|state| state.serial > 0) {
        task.events.emit(Event::State(task.blobs.write(state.bytes()).map_err(fault)?));
    }
    let died = lock_files.last_alive().map(|time| time + 2 * TICK);
    let is_same_boot = marker.boot.is_some() && marker.boot == boot();
    let is_whole =
        is_same_boot && !output.is_torn && transcript_file::has_room(&lock_files.transcript());
    left.unrecorded = true;
    left.gaps = !is_whole;
    output.conclude(died.unwrap_or(marker.started), task, left)?;
    Ok(Some(Folder::salvaged(lock_files, lock)))
}

fn no_proof(why: &str) -> Problem {
    Problem::new(Reason::RunnerLost, format!("Nothing proves that its engine has ended: {why}"))
}

/// Waits until `is_free`. A cancel or a timeout is passed on to the engine, and nothing else is:
/// if Furrow stops, the next one takes over.
async fn await_engine(
    task: &Task,
    lock_files: &LockFiles,
    is_free: impl Fn() -> bool,
) -> Result<(), Problem> {
    let (mut interrupted, mut said) = (None::<Instant>, false);
    while !is_free() {
        let signal = match (task.stop.check(), interrupted) {
            (Err(why), _) if why.reason == Reason::Interrupted => return Err(why),
            (Err(_), None) => {
                interrupted = Some(Instant::now());
                Some(Signal::INT)
            }
            (_, Some(since)) if since.elapsed() > APPLY_GRACE => Some(Signal::KILL),
            _ => None,
        };
        if !lock_files.signal_orphan(signal)
            && interrupted.is_some_and(|since| since.elapsed() > LINGERING)
            && !is_free()
        {
            return Err(no_proof("something still has its working folder locked"));
        }
        if !std::mem::replace(&mut said, true) {
            task.events.emit(Event::Text(
                "Waiting for its engine to end. furrow cancel interrupts it".into(),
            ));
        }
        tokio::time::sleep(TICK).await;
    }
    Ok(())
}
