//! Reading blobs from a copy of a repository, through one `git cat-file` that goes when it is idle.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Starting git costs more than reading a module, and a commit has many modules read in a row.
const IDLE: Duration = Duration::from_secs(2);

/// The blobs of one repository. Reading blocks.
pub(crate) struct Objects {
    git: Box<dyn Fn() -> Command + Send + Sync>,
    batch: Mutex<Option<Batch>>,
}

struct Batch {
    child: Child,
    asks: ChildStdin,
    answers: BufReader<ChildStdout>,
    used: Instant,
}

impl Drop for Batch {
    fn drop(&mut self) {
        // Both fail only if it has ended.
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Objects {
    /// `git` makes a command for the repository.
    pub fn new(git: impl Fn() -> Command + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { git: Box::new(git), batch: Mutex::default() })
    }

    fn batch(&self) -> MutexGuard<'_, Option<Batch>> {
        self.batch.lock()
    }

    fn start(self: &Arc<Self>) -> io::Result<Batch> {
        let mut git = (self.git)();
        // By default git maps a whole pack, which counts against the controller's pod.
        git.args(["-c", "core.packedGitLimit=64m", "-c", "core.packedGitWindowSize=8m"]);
        git.args(["cat-file", "--batch=%(objectsize)"]);
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (asks, answers) = pipes.ok_or_else(|| io::Error::other("git has no pipes"))?;
        let batch = Batch { child, asks, answers: BufReader::new(answers), used: Instant::now() };
        let objects = Arc::downgrade(self);
        std::thread::Builder::new().spawn(move || end_when_idle(&objects))?;
        Ok(batch)
    }

    /// Gives `take` the bytes of the blob, which must be as many as `size`.
    pub fn read<T>(
        self: &Arc<Self>,
        id: &str,
        size: u64,
        take: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut kept = self.batch();
        // After an error it is not put back, since it may be in the middle of an answer.
        let mut batch = kept.take().map_or_else(|| self.start(), Ok)?;
        let mut header = String::new();
        batch.asks.write_all(format!("{id}\n").as_bytes())?;
        batch.answers.read_line(&mut header)?;
        if header.trim_end().parse() != Ok(size) {
            return Err(io::Error::other("the local copy of the repository is damaged"));
        }
        let mut blob = (&mut batch.answers).take(size);
        let taken = take(&mut blob)?;
        io::copy(&mut blob, &mut io::sink())?;
        // Only a whole blob is followed by its newline.
        batch.answers.read_exact(&mut [0])?;
        batch.used = Instant::now();
        *kept = Some(batch);
        Ok(taken)
    }
}

fn end_when_idle(objects: &Weak<Objects>) {
    loop {
        std::thread::sleep(IDLE);
        let Some(objects) = objects.upgrade() else { return };
        let mut batch = objects.batch();
        batch.take_if(|batch| batch.used.elapsed() >= IDLE);
        if batch.is_none() {
            return;
        }
    }
}
