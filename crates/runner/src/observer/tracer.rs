//! The tracer, and the handshake by which a process puts itself under it.

use std::collections::HashSet;
use std::io::{self, Read as _, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use furrow_core::Read;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getppid};
use rustix::process::{PTracer, WaitOptions};

use super::calls::{self, Call};
use super::{Observer, Record, paths};

/// Starts a tracer, waits until it has attached to this process, and installs the filter.
pub(super) fn attach(observer: &Observer) -> io::Result<()> {
    // In a group of its own it outlasts an interrupt. With no tracer, every filtered call would fail.
    let mut command = observer.own_command("trace");
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut tracer = command.spawn()?;
    // Yama lets only an ancestor trace, unless it is told. Without Yama this fails, and is not needed.
    let _ =
        rustix::process::set_ptracer(PTracer::ProcessID(rustix::process::Pid::from_child(&tracer)));
    drop(tracer.stdin.take());
    tracer.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.read_exact(&mut [0])?;
    // A sandbox may take the filter, and then fail the calls in place of stopping them. A filter
    // can't be taken off, so it is first tried on a thread that then ends.
    let probe =
        std::thread::spawn(|| calls::install_filter().and_then(|()| std::fs::metadata("/")));
    probe.join().map_err(|_| io::ErrorKind::Other)??;
    calls::install_filter()
}

pub(super) fn trace(observer: &Observer) -> io::Result<()> {
    io::stdin().read_to_end(&mut Vec::new())?;
    let first = getppid();
    let follows = Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACEEXEC;
    ptrace::seize(first, follows | Options::PTRACE_O_TRACESECCOMP)?;
    io::stdout().write_all(b"\n").and_then(|()| io::stdout().flush())?;

    let mut tracer = Tracer { observer, first, known: HashSet::new() };
    let threads_too = WaitOptions::from_bits_retain(libc::__WALL as u32);
    loop {
        let (pid, status) = match rustix::process::wait(threads_too) {
            Ok(Some((pid, status))) => (Pid::from_raw(pid.as_raw_nonzero().get()), status),
            Ok(None) | Err(rustix::io::Errno::INTR) => continue,
            Err(_) => return Ok(()),
        };
        let Some(signal) = status.stopping_signal() else { continue };
        let deliver = match status.as_raw() >> 16 {
            libc::PTRACE_EVENT_SECCOMP => tracer.note_call(pid).map(|()| None)?,
            // A real-time signal has no name by which it could be passed on.
            0 => Signal::try_from(signal).map(Some).or_else(|_| tracer.give_up().map(|()| None))?,
            _ => None,
        };
        // It fails only if the process has been killed meanwhile.
        let _ = ptrace::cont(pid, deliver);
    }
}

struct Tracer<'a> {
    observer: &'a Observer,
    /// The process that started it.
    first: Pid,
    /// What is in the log already.
    known: HashSet<(PathBuf, u8)>,
}

impl Tracer<'_> {
    fn note_call(&mut self, pid: Pid) -> io::Result<()> {
        let Ok(number) = ptrace::getevent(pid) else { return Ok(()) };
        let found = calls::stopped_at(number).map(|call| (call, paths::named(pid, call.form)));
        match found {
            Some((call, Ok(Some(path)))) => self.note_path(call, &path),
            Some((_, Ok(None))) => Ok(()),
            // A process that is killed while it is stopped never makes its call.
            _ if ptrace::getevent(pid).is_err() => Ok(()),
            _ => self.note(&self.observer.root, Read::Whole),
        }
    }

    fn note_path(&mut self, call: Call, path: &Path) -> io::Result<()> {
        if [libc::SYS_execve, libc::SYS_execveat].contains(&call.number) && gains_rights(path) {
            return self.give_up();
        }
        let (reached, passed) = paths::follow(path);
        passed.iter().try_for_each(|path| self.note(path, Read::Checked))?;
        self.note(&reached, call.read)
    }

    fn note(&mut self, path: &Path, read: Read) -> io::Result<()> {
        let Ok(inside) = path.strip_prefix(&self.observer.root) else { return Ok(()) };
        if !self.known.insert((inside.into(), read as u8)) {
            return Ok(());
        }
        self.observer.write(&Record::Read(inside.to_string_lossy().into(), read))
    }

    fn give_up(&self) -> io::Result<()> {
        self.observer.write(&Record::Disturbed)?;
        // Once the first process has ended, its id may be another's.
        if getppid() == self.first {
            let _ = kill(self.first, Signal::SIGKILL);
        }
        Ok(())
    }
}

/// Whether the program is setuid or setgid, which takes no effect under a filter. Root gains nothing by it.
fn gains_rights(program: &Path) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    !is_root && program.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o6000 != 0)
}
