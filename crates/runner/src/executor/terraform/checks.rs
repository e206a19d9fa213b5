//! Checking a module's format, and validating it. Neither keeps it from being planned.

use std::collections::BTreeSet;
use std::path::PathBuf;

use furrow_core::{Problem, State, Verdict};
use serde::Deserialize;

use super::Execution;
use super::diagnostic::Diagnostic;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Validation {
    diagnostics: Vec<Diagnostic>,
}

impl Execution<'_> {
    /// The module's folder, and those of the local modules that it calls.
    fn own_folders(&self) -> BTreeSet<PathBuf> {
        // The root stands for a scope that could not be told, and has others' files too.
        let paths = self.order.setup.source.scope.iter().filter(|path| !path.is_empty());
        let folders =
            paths.map(|path| self.folder.source().join(path)).filter(|path| path.is_dir());
        folders.chain([self.folder.module()]).collect()
    }

    /// `None` if a file can't be parsed, which `init` explains without quoting it.
    pub(crate) async fn check_format(&mut self) -> Result<Option<Verdict>, Problem> {
        let (source, mut files) = (self.folder.source(), BTreeSet::new());
        for folder in self.own_folders() {
            let args = [&format!("-chdir={}", folder.display()), "fmt", "-check", "-recursive"];
            let mut listed = Vec::new();
            let note =
                |line: Option<&str>| listed.extend(line.map(|line| folder.join(line.trim_end())));
            if !matches!(self.engine.run(&args, note).await?.code, Some(0 | 3)) {
                return Ok(None);
            }
            listed.retain(|file| self.folder.has_committed(file));
            files.extend(
                listed.iter().filter_map(|file| {
                    Some(file.strip_prefix(&source).ok()?.display().to_string())
                }),
            );
        }
        if files.is_empty() {
            return Ok(Some(Ok(()).into()));
        }
        let (program, files) = (self.engine.name.program(), Vec::from_iter(files).join(", "));
        Ok(Some(self.report.fault(&format!("{program} fmt would change {files}"))))
    }

    pub(crate) async fn validate(&mut self, state: &State) -> Result<Verdict, Problem> {
        let args = self.engine.with_variables(&["validate", "-json"], &[]);
        self.use_proxy(state).await;
        let (exit, json) = loop {
            let mut json = String::new();
            let exit = self.engine.run(&args, |line| json += line.unwrap_or_default()).await?;
            // A failure behind the proxy is retried without it, so that the module is not blamed for
            // the proxy's fault.
            if self.engine.proxy().take().is_none() || exit.code == Some(0) {
                break (exit, json);
            }
        };
        self.task.stop.check()?;
        if exit.code == Some(0) {
            return Ok(Ok(()).into());
        }
        let Validation { diagnostics } = serde_json::from_str(&json).unwrap_or_default();
        Ok(self.report.fault(&self.report.first_error(&diagnostics, &exit)))
    }
}
