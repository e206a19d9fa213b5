//! What a person can read of a plan or an apply while it runs, and after.

use std::collections::{BTreeMap, VecDeque};

use furrow_api::Reason;
use serde::{Deserialize, Serialize};

use crate::formats::text::{printable, shortened};
use crate::{Checks, Problem};

/// The last lines of an engine's masked output, and how far each resource has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Log {
    /// When the log began, which tells it from an earlier one under the same name.
    pub started_at: jiff::Timestamp,
    /// How many lines were dropped from the start.
    pub dropped: usize,
    /// The lines that are kept.
    pub lines: VecDeque<String>,
    /// The resources that the engine is working on.
    pub running: Vec<String>,
    /// How many resources it is done with.
    pub done: usize,
    /// The first of those, each with whether it has succeeded.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ended: BTreeMap<String, bool>,
    /// Whether no more lines will come.
    pub complete: bool,
    /// Whether the work failed.
    pub failed: bool,
    /// How the checks before a plan went, if they were asked for.
    pub checks: Checks,
    /// How many of the runner's events are in it, so that a new follower repeats none.
    pub events: u64,
    /// The size of the kept lines.
    bytes: usize,
}

/// News of one resource during an apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The resource's masked address.
    pub address: String,
    /// What happened.
    pub stage: Stage,
}

/// How far the engine has come with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has started.
    Started,
    /// It is done.
    Ended,
    /// It has failed.
    Failed,
}

impl Log {
    const MAX_BYTES: usize = 256 * 1024;
    const MAX_ENDED: usize = 1000;
    const MAX_LINE: usize = 4096;

    /// An empty log.
    pub fn new(started_at: jiff::Timestamp) -> Self {
        Self { started_at, ..Self::default() }
    }

    /// Adds text, and drops the oldest lines if the log is full.
    pub fn push(&mut self, text: &str) {
        for line in text.lines() {
            let line = shortened(printable(line), Self::MAX_LINE);
            self.bytes += line.len() + 1;
            self.lines.push_back(line);
        }
        while self.bytes > Self::MAX_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes = self.bytes.saturating_sub(oldest.len() + 1);
            self.dropped += 1;
        }
    }

    /// Takes note of news of a resource.
    pub fn advance(&mut self, progress: Progress) {
        let shown = shortened(printable(&progress.address), 256);
        self.running.retain(|address| *address != shown);
        // A replacement ends twice.
        self.ended.remove(&shown);
        if progress.stage == Stage::Started {
            return self.running.push(shown);
        }
        self.done += 1;
        if self.ended.len() < Self::MAX_ENDED {
            self.ended.insert(shown, progress.stage == Stage::Ended);
        }
    }

    /// Adds why the work failed, unless the engine's own errors have said so.
    pub fn conclude(&mut self, problem: &Problem) {
        self.failed = true;
        if !matches!(problem.reason, Reason::InitFailed | Reason::PlanFailed | Reason::ApplyFailed)
        {
            self.push(&problem.message);
        }
    }

    /// Says that no more lines will come.
    pub fn close(&mut self) {
        self.running.clear();
        self.complete = true;
    }

    /// How many lines the log has ever had.
    pub fn total(&self) -> usize {
        self.dropped + self.lines.len()
    }

    /// The kept lines that come after the first `seen`.
    pub fn after(&self, seen: usize) -> impl Iterator<Item = &String> {
        self.lines.iter().skip(seen.saturating_sub(self.dropped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_its_end_and_a_reader_keeps_its_place() {
        let mut log = Log::default();
        (0..10_000).for_each(|number| log.push(&format!("{number:099}")));
        assert_eq!(log.total(), 10_000);
        assert!(log.lines.len() * 100 <= Log::MAX_BYTES);
        assert_eq!(log.after(9_999).collect::<Vec<_>>(), [&format!("{:099}", 9_999)]);
    }

    #[test]
    fn escape_codes_never_reach_a_terminal() {
        let mut log = Log::default();
        log.push("a\x1b[2Jb");
        assert_eq!(log.lines[0], r"a\u001b[2Jb");
    }
}
