//! Runners as child processes, kept warm between orders.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::Duration;

use furrow_api::RunnerRef;
use furrow_core::Problem;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Connection;
use crate::executor::Folder;
use crate::protocol::fault;
use crate::queue::{Priority, Queue, Turn};

/// How long a runner waits for another order.
const IDLE: Duration = Duration::from_secs(600);

/// How to start runners.
pub struct PoolConfig {
    /// The `furrow` program.
    pub program: PathBuf,
    /// The absolute path under which each stack has its working folder.
    pub home: PathBuf,
    /// How many orders may run at once.
    pub size: usize,
    /// Environment variables for the engines, beyond those of this process.
    pub env: Vec<(String, OsString)>,
}

/// Starts runners and lends them out.
pub struct Pool {
    config: PoolConfig,
    queue: Queue,
    /// Longest idle first.
    idle: Mutex<Vec<(Instant, Process)>>,
}

/// A runner. Dropping it closes the runner's input, upon which the runner exits as soon as it has
/// no unacknowledged apply.
struct Process {
    group: String,
    child: Child,
    connection: Connection,
}

/// The use of one runner.
pub struct Loan {
    process: Process,
    _turn: Turn,
}

impl Loan {
    /// The way to the runner.
    pub fn connection(&self) -> &Connection {
        &self.process.connection
    }
}

impl Pool {
    /// A pool with no runner yet.
    pub fn new(config: PoolConfig) -> Arc<Self> {
        let pool =
            Arc::new(Self { queue: Queue::new(config.size), config, idle: Mutex::default() });
        tokio::spawn(retire_idle(Arc::downgrade(&pool)));
        pool
    }

    /// Waits for a turn, and lends a runner that has only ever served `group`.
    pub async fn lend(&self, group: &str, priority: Priority) -> Result<Loan, Problem> {
        let turn = self.queue.wait(priority).await;
        let warm = {
            let mut idle = self.idle.lock().await;
            idle.retain_mut(|(_, process)| matches!(process.child.try_wait(), Ok(None)));
            let found = idle.iter().rposition(|(_, process)| process.group == group);
            found.map(|index| idle.remove(index).1)
        };
        let process = match warm {
            Some(process) => process,
            None => self.spawn(group).await?,
        };
        Ok(Loan { process, _turn: turn })
    }

    /// Takes back a runner that has no order. One that is dropped instead is not used again.
    pub async fn give_back(&self, loan: Loan) {
        let mut idle = self.idle.lock().await;
        idle.push((Instant::now(), loan.process));
        if idle.len() > self.config.size * 2 {
            idle.remove(0);
        }
    }

    /// Removes the working folder of a stack that is gone.
    pub async fn forget(&self, folder: &str) {
        let (home, name) = (self.config.home.clone(), folder.to_owned());
        // It is a cache: one that stays costs room and nothing else.
        let _ = tokio::task::spawn_blocking(move || Folder::discard(&home, &name)).await;
    }

    async fn spawn(&self, group: &str) -> Result<Process, Problem> {
        let mut command = Command::new(&self.config.program);
        command.arg("runner").arg("--home").arg(&self.config.home).envs(self.config.env.clone());
        // A group of its own keeps Ctrl-C from it: the controller stops it, in good order.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(fault)?;
        let stdout = child.stdout.take().ok_or_else(|| fault("it has no output"))?;
        let line =
            BufReader::new(stdout).lines().next_line().await.map_err(fault)?.unwrap_or_default();
        let greeting: Result<RunnerRef, String> =
            serde_json::from_str(&line).map_err(|_| fault("it ended as it started"))?;
        Ok(Process {
            group: group.into(),
            child,
            connection: Connection::new(greeting.map_err(fault)?)?,
        })
    }
}

async fn retire_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE / 10).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle.lock().await.retain(|(since, _)| since.elapsed() < IDLE);
    }
}
