//! What people read. Colour is dropped when output is not a terminal, or `NO_COLOR` is set.

pub mod diff;
pub mod notes;
pub mod progress;
pub mod remote;
pub mod table;

use std::io::{IsTerminal, Write};

use anyhow::Result;
pub use furrow_core::formats::style;
pub use furrow_core::printable as plain;
use serde::Serialize;

use crate::failure::hinted;

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON instead of text
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

impl Output {
    pub fn is_json(&self) -> bool {
        self.output.is_some()
    }

    /// Prints `value` as JSON if that was asked for, and otherwise `text`.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let printed = match self.is_json() {
            true => furrow_core::printable_lines(&serde_json::to_string_pretty(value)?) + "\n",
            false => text(),
        };
        anstream::print!("{printed}");
        Ok(())
    }
}

/// Asks a question, and returns the line that is typed; `None` if there is nobody to ask.
pub async fn ask(question: &str) -> Result<Option<String>> {
    let (bold, mut stderr) = (style::BOLD, anstream::stderr());
    write!(stderr, "{bold}{question}{bold:#} ")?;
    let answer =
        tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?.transpose()?;
    if answer.is_none() || !std::io::stdin().is_terminal() {
        writeln!(stderr)?;
    }
    Ok(answer.map(|answer| answer.trim().into()))
}

/// Asks a question, and fails unless the answer is yes. `instead` says how to do without it.
pub async fn confirm(question: &str, instead: &str) -> Result<()> {
    match ask(&format!("\n{question} [y/N]")).await?.map(|answer| answer.to_lowercase()).as_deref()
    {
        Some("y" | "yes") => Ok(()),
        Some(_) => anyhow::bail!("the answer was not yes, so nothing was done"),
        None => Err(hinted("there is nobody to ask, so nothing was done", instead)),
    }
}
