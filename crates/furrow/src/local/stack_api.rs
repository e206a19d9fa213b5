//! One Stack and its Runs in a file, with logs shown as they are written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;
use async_trait::async_trait;
use furrow_api::{
    Decision, Phase, PlanId, PlanSecret, Reason, Run, StackKey, Subject, SubjectKind, Verdict,
    names,
};
use furrow_core::diff::Diff;
use furrow_core::{Checks, Log};
use furrow_flow::{Error, StackApi};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::terminal::progress::{Progress, Stream};

pub const FILE: &str = "ledger.json";
const FORMAT: u32 = 1;

/// The file's content.
#[derive(Serialize, Deserialize)]
pub struct Records {
    format: u32,
    #[serde(serialize_with = "as_stack")]
    pub stack: Subject,
    pub runs: Vec<Run>,
    pub diffs: BTreeMap<String, Diff>,
    logs: BTreeMap<String, Log>,
}

/// Format 1 has every subject as a Stack. The spec of any other kind comes from the files each time.
fn as_stack<S: Serializer>(subject: &Subject, serializer: S) -> Result<S::Ok, S::Error> {
    let mut manifest = subject.manifest();
    if subject.spec.as_stack().is_none() {
        manifest["kind"] = json!(SubjectKind::Stack);
        manifest["spec"] = json!({"source": subject.spec.source()});
    }
    manifest.serialize(serializer)
}

pub struct FileStackApi {
    path: PathBuf,
    opened: Timestamp,
    records: Mutex<Records>,
    progress: Mutex<Progress>,
    /// Once set, the only plan left to run is the check after the apply, whose log is not shown.
    approved: AtomicBool,
}

/// The file's content, if it exists.
pub fn read(path: &Path) -> anyhow::Result<Option<Records>> {
    crate::format::read(path, FORMAT)
}

impl FileStackApi {
    /// Opens the file at `path`, with `stack` as a new generation of the Stack that it has.
    pub fn open(path: PathBuf, mut stack: Subject) -> anyhow::Result<Self> {
        let opened = Timestamp::now();
        let now = opened.to_string();
        let mut records = read(&path)?.unwrap_or_else(|| {
            let mut first = Subject::new("", stack.spec.clone());
            first.metadata.uid = Some(names::short_hash(&[&path.to_string_lossy(), &now], 32));
            let (runs, diffs, logs) = Default::default();
            Records { format: FORMAT, stack: first, runs, diffs, logs }
        });
        let workspace = records.stack.spec.workspace();
        if workspace != stack.spec.workspace() {
            bail!(
                "spec.workspace was {workspace:?}, and can't be changed; use another name or another --dir"
            );
        }
        stack.metadata.uid = records.stack.uid();
        stack.metadata.generation = Some(records.stack.generation() + 1);
        stack.metadata.deletion_timestamp = None;
        // Each command is a sync.
        stack.metadata.annotations = Some([(names::SYNC.into(), now)].into());
        stack.status = records.stack.status.take();

        records.stack = stack;
        // An approval lasts no longer than the command that gave it.
        for run in records.runs.iter_mut().filter(|run| run.phase() == Phase::Waiting) {
            run.spec.decision = None;
        }
        let mut progress = Progress::new(Stream::Stderr);
        records.logs.values().for_each(|log| progress.skip(log));
        Ok(Self {
            path,
            opened,
            records: records.into(),
            progress: progress.into(),
            approved: false.into(),
        })
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock()
    }

    pub fn approve(&self, run: &Run, by: String) {
        self.approved.store(true, Ordering::Relaxed);
        for live in self.records().runs.iter_mut().filter(|live| live.name_any() == run.name_any())
        {
            live.spec.decision = Some(Decision {
                reason: None,
                ahead_of: Vec::new(),
                plan: run.spec.plan.id.clone(),
                verdict: Verdict::Approve,
                by: by.clone(),
            });
        }
    }

    /// How the checks of this command's last plan went.
    pub fn checks(&self) -> Checks {
        let records = self.records();
        let log = records
            .logs
            .get(&names::plan_log(&records.stack))
            .filter(|log| log.started_at >= self.opened);
        log.map(|log| log.checks.clone()).unwrap_or_default()
    }

    /// Whether nothing has been approved yet.
    pub fn is_first_report(&self) -> bool {
        !self.approved.load(Ordering::Relaxed)
    }

    fn change(&self, change: impl FnOnce(&mut Records)) -> Result<(), Error> {
        let mut records = self.records();
        change(&mut records);
        Ok(furrow_store::replace_file(
            &self.path,
            &serde_json::to_vec(&*records).map_err(std::io::Error::from)?,
        )?)
    }
}

/// One process has the file, so no write can conflict.
#[async_trait]
impl StackApi for FileStackApi {
    async fn stack(&self, _: &StackKey) -> Result<Option<Subject>, Error> {
        Ok(Some(self.records().stack.clone()))
    }

    async fn add_finalizer(&self, stack: Subject) -> Result<Subject, Error> {
        Ok(stack)
    }

    async fn remove_finalizer(&self, _: &Subject) -> Result<(), Error> {
        Ok(std::fs::remove_file(&self.path)?)
    }

    async fn write_status(&self, stack: &Subject) -> Result<(), Error> {
        self.change(|records| records.stack.status.clone_from(&stack.status))
    }

    async fn dependants(&self, _: &Subject) -> Result<Vec<Subject>, Error> {
        Ok(Vec::new())
    }

    async fn history(&self, _: &Subject) -> Result<Vec<Run>, Error> {
        Ok(self.records().runs.clone())
    }

    async fn create_run(&self, _: &Subject, run: &Run) -> Result<Run, Error> {
        self.change(|records| records.runs.push(run.clone())).map(|()| run.clone())
    }

    async fn write_run(&self, run: &Run) -> Result<Run, Error> {
        self.change(|records| {
            for live in records.runs.iter_mut().filter(|live| live.name_any() == run.name_any()) {
                live.status.clone_from(&run.status);
            }
        })?;
        Ok(run.clone())
    }

    async fn delete_run(&self, run: &Run) -> Result<(), Error> {
        self.change(|records| records.runs.retain(|live| live.name_any() != run.name_any()))
    }

    async fn diff(&self, _: &Subject, name: &str) -> Result<Option<Diff>, Error> {
        Ok(self.records().diffs.get(name).cloned())
    }

    /// Keeps the diff in memory. Like a log, it is saved to the file when its Run is written.
    async fn write_diff(&self, _: &Subject, name: &str, diff: &Diff) -> Result<(), Error> {
        self.records().diffs.insert(name.into(), diff.clone());
        Ok(())
    }

    async fn write_plan(
        &self,
        _: &Subject,
        _: &PlanSecret,
        _: &PlanId,
        _: &[u8],
    ) -> Result<(), Error> {
        Err(Error::State("it is only written by a controller".into()))
    }

    async fn delete_texts(&self, _: &Subject, of: &str) -> Result<(), Error> {
        let mut records = self.records();
        records.diffs.remove(&names::diff(of));
        records.logs.remove(&names::log(of));
        Ok(())
    }

    async fn log(&self, _: &Subject, name: &str) -> Result<Option<Log>, Error> {
        Ok(self.records().logs.get(name).cloned())
    }

    /// The log reaches the file with the next write of the status or of a Run.
    async fn write_log(&self, stack: &Subject, name: &str, log: &Log) -> Result<(), Error> {
        let mut progress = self.progress.lock();
        if name == names::plan_log(stack) && self.approved.load(Ordering::Relaxed) {
            progress.skip(log);
        }
        progress.show(log);
        self.records().logs.insert(name.into(), log.clone());
        Ok(())
    }

    /// The command itself says what happened.
    async fn announce(&self, _: &Subject, _: Reason, _: &str) {}
}
