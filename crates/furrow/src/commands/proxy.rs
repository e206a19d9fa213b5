//! `furrow proxy`: a runner starts an engine through it, to stand between that and its providers.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the proxy, and become the engine
    Launch {
        setup: PathBuf,
        #[arg(last = true, required = true)]
        engine: Vec<OsString>,
    },
    /// Be that proxy
    Serve { setup: PathBuf },
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::Launch { setup, engine } => {
            let error = furrow_proxy::launch(setup, &engine[0], &engine[1..]);
            Err(anyhow::Error::from(error).context(engine[0].display().to_string()))
        }
        Command::Serve { setup } => Ok(furrow_proxy::serve(setup)?),
    }
}
