//! Seeing which paths of the source a program reads, with all that it starts.
//!
//! `furrow observe run` starts `furrow observe trace`, which attaches to it with ptrace. It then
//! installs a seccomp filter that stops only the system calls that take a path or list a folder, and
//! becomes the program. So the program keeps its process id, its signals and its exit code. The
//! tracer appends each path to a log before the call goes on, so the log is whole whenever the
//! program ends. Unlike inotify, this also sees a look for a file that is not there.
//!
//! Two things can go wrong, and the log says so. Where tracing is not allowed the program runs
//! unwatched, and counts as having read everything. A program that can't work under a tracer, such
//! as `sudo`, is ended, and its order is carried out again unwatched.

#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod tracer;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use furrow_core::{Read, Reads};
use serde::{Deserialize, Serialize};

/// What is watched, and where that is written down.
#[derive(Clone)]
pub struct Observer {
    /// The source's root, with no link in its path.
    pub root: PathBuf,
    /// The log.
    pub log: PathBuf,
}

/// One line of the log.
#[derive(Serialize, Deserialize)]
enum Record {
    Read(String, Read),
    /// Something was done that could not be seen.
    Unseen,
    /// A program was kept from working as it would have.
    Disturbed,
}

/// What the log says.
#[derive(Default)]
pub(crate) struct Seen {
    pub reads: Reads,
    pub is_disturbed: bool,
}

impl Observer {
    /// The command that runs `program` under this observer. The program's arguments follow.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = self.own_command("run");
        command.arg("--").arg(program);
        command
    }

    fn own_command(&self, verb: &str) -> Command {
        let mut command = furrow_programs::own_command();
        command.args(["observe", verb]).arg(&self.root).arg(&self.log);
        command
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        File::options().append(true).create(true).open(&self.log)?.write_all(line.as_bytes())
    }

    pub(crate) fn seen(&self) -> Seen {
        let (log, mut seen) =
            (std::fs::read_to_string(&self.log).unwrap_or_default(), Seen::default());
        for line in log.lines() {
            match serde_json::from_str(line) {
                Ok(Record::Read(path, read)) => seen.reads.add(&path, read),
                Ok(Record::Disturbed) => seen.is_disturbed = true,
                Ok(Record::Unseen) | Err(_) => seen.reads.extend(&Reads::everything()),
            }
        }
        seen
    }

    /// Becomes the program, watched if that can be done. Returns only if it can't be run.
    pub fn run(&self, program: &OsString, args: &[OsString]) -> io::Error {
        #[cfg(target_os = "linux")]
        let is_watched = tracer::attach(self).is_ok();
        #[cfg(not(target_os = "linux"))]
        let is_watched = false;
        if !is_watched && let Err(error) = self.write(&Record::Unseen) {
            return error;
        }
        Command::new(program).args(args).exec()
    }

    /// Traces its parent, and all that this starts, until they have ended.
    pub fn trace(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        return tracer::trace(self);
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }
}
