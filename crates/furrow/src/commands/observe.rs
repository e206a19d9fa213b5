//! `furrow observe`: a runner starts a plan's programs through it, to learn which files they read.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use furrow_runner::observer::Observer;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Become the program, under a tracer
    Run {
        #[command(flatten)]
        paths: Paths,
        #[arg(last = true, required = true)]
        program: Vec<OsString>,
    },
    /// Be that tracer
    Trace {
        #[command(flatten)]
        paths: Paths,
    },
}

#[derive(clap::Args)]
pub struct Paths {
    root: PathBuf,
    log: PathBuf,
}

impl Paths {
    fn observer(&self) -> Observer {
        Observer { root: self.root.clone(), log: self.log.clone() }
    }
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::Run { paths, program } => {
            let error = paths.observer().run(&program[0], &program[1..]);
            Err(anyhow::Error::from(error).context(program[0].display().to_string()))
        }
        Command::Trace { paths } => Ok(paths.observer().trace()?),
    }
}
