//! A Stack with no cluster.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{Run, Space, command, scratch};

/// One Stack in a folder, which `furrow plan` and `furrow apply` work on with no cluster.
pub struct Local {
    pub folder: PathBuf,
    pub spec: Value,
}

impl Local {
    pub fn new(name: &str, engine: &str) -> Self {
        Self {
            folder: scratch(&format!("local-{name}")),
            spec: json!({"engine": {"name": engine}}),
        }
    }

    /// The command, for a Stack that has this code.
    pub fn furrow(&self, code: &str, args: &[&str]) -> Command {
        let mut spec = self.spec.clone();
        spec["source"]["inline"]["main.tf"] = code.into();
        let stack = Space::manifest("s", spec);
        fs::write(self.folder.join("stack.json"), stack.to_string()).unwrap();
        let mut furrow = command("furrow");
        furrow.current_dir(&self.folder).args(args).args(["-f", "stack.json"]);
        furrow
    }

    #[track_caller]
    pub fn apply(&self, code: &str) {
        self.furrow(code, &["apply", "--yes"]).run().ok();
    }

    /// The diff as text, without its heading.
    #[track_caller]
    pub fn plan(&self, code: &str) -> String {
        self.furrow(code, &["plan"]).run().ok().split_once('\n').unwrap().1.into()
    }
}
