//! What a diff says of a Stack's plan, beside what the engine says.

mod aws;
mod generated;
mod runs;
mod words;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Run, Space, command, inline, scratch};

/// One Stack in a folder, which `furrow plan` and `furrow apply` work on with no cluster.
struct Local {
    folder: PathBuf,
    spec: Value,
}

impl Local {
    fn new(name: &str, engine: &str) -> Self {
        Self {
            folder: scratch(&format!("review-{name}")),
            spec: json!({"engine": {"name": engine}}),
        }
    }

    /// The command, for a Stack that has this code.
    fn furrow(&self, code: &str, args: &[&str]) -> Command {
        let stack = Space::manifest("s", inline(code, self.spec.clone()));
        fs::write(self.folder.join("stack.json"), stack.to_string()).unwrap();
        let mut furrow = command("furrow");
        furrow.current_dir(&self.folder).args(args).args(["-f", "stack.json"]);
        furrow
    }

    #[track_caller]
    fn apply(&self, code: &str) {
        self.furrow(code, &["apply", "--yes"]).run().ok();
    }

    /// The diff as text, without its heading.
    #[track_caller]
    fn plan(&self, code: &str) -> String {
        self.furrow(code, &["plan"]).run().ok().split_once('\n').unwrap().1.into()
    }
}

/// The part of a diff that is about this address.
#[track_caller]
fn part<'a>(diff: &'a str, address: &str) -> &'a str {
    let is_it = |part: &&str| {
        part.trim_start().lines().next().unwrap_or_default().contains(&format!(" {address} "))
    };
    diff.split("\n\n").find(is_it).unwrap_or_else(|| panic!("{address} is not in:\n{diff}")).trim()
}
