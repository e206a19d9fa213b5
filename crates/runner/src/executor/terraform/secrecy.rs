//! Giving the analysis of secrets the module's code, and each state and plan that the order meets.

use std::fs;
use std::path::Path;

use furrow_api::EngineName;
use furrow_core::formats::hcl;
use furrow_core::secrecy::{Code, Values};
use furrow_core::{Json, Problem, State, decode};
use serde::Deserialize;

use super::Execution;
use super::terragrunt::Unit;
use crate::protocol::fault;

/// Where `init` says which folder each module call has led to.
const MANIFEST: &str = ".terraform/modules/modules.json";
/// A larger template is not read, and its whole result is secret if any of its variables is.
const MAX_TEMPLATE: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<Call>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Call {
    key: String,
    dir: String,
    pub source: String,
    pub version: String,
}

/// The calls of modules that `init` has followed from the root module in `root`.
pub(super) fn module_calls(root: &Path) -> impl Iterator<Item = Call> {
    let manifest =
        fs::read(root.join(MANIFEST)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let Manifest { modules } = manifest.unwrap_or_default();
    modules.into_iter().filter(|call| !call.key.is_empty())
}

/// The code of the root module in `root`, and of all that it calls.
fn read_code(root: &Path, engine: EngineName) -> Code {
    let calls = module_calls(root).map(|call| (call.key, call.dir));
    let modules = calls.chain([(String::new(), ".".into())]).collect();
    Code::read(modules, |folder| files_of_code(&root.join(folder), engine))
}

/// The name and the text of each file that this engine loads from a folder.
pub(super) fn files_of_code(folder: &Path, engine: EngineName) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names =
        Vec::from_iter(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()));
    let is_loaded = |name: &&String| {
        let replacement =
            name.rsplit_once(".tf").map(|(stem, ending)| format!("{stem}.tofu{ending}"));
        let is_for_engine = match engine {
            EngineName::OpenTofu => replacement.is_none_or(|other| !names.contains(&other)),
            EngineName::Terraform => name.ends_with(".tf") || name.ends_with(".tf.json"),
        };
        hcl::is_code(name) && !name.starts_with('.') && is_for_engine
    };
    // The engines take any bytes in a comment.
    let read = |name: &String| {
        let bytes = fs::read(folder.join(name)).ok()?;
        Some((name.clone(), encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    };
    names.iter().filter(is_loaded).filter_map(read).collect()
}

impl Execution<'_> {
    /// Learns the secrets in a state, and what the code makes of them.
    pub(crate) fn learn_state(&mut self, state: &State) {
        self.report.learn(&state.secrets());
        self.follow_secrets(state.bytes(), || state.values());
    }

    /// Follows the secrets through the code to a state's or a plan's values. `json` is its text. With no
    /// secrets, the code is not even read.
    pub(crate) fn follow_secrets(&mut self, json: &[u8], values: impl FnOnce() -> Values) {
        let (order, root, secrecy) = (self.order, self.folder.module(), &mut self.report.secrecy);
        if !secrecy.needs_analysis(json) {
            return;
        }
        let mut variables = self.unit.as_ref().map(Unit::variables).unwrap_or_default();
        let given = Json::parse(&order.variables.text).unwrap_or_default();
        variables.extend(given.fields().map(|(name, value)| (name.to_owned(), value.clone())));
        let variables = Json::Object(variables);
        let code = self.code.get_or_insert_with(|| {
            let code = read_code(&root, self.engine.name);
            secrecy.add_inputs(
                &code,
                &variables,
                order.files.iter().map(|(name, content)| (name, &content.0)),
            );
            code
        });
        let read = |path: &str| {
            let file = root.join(path);
            fs::metadata(&file)
                .ok()
                .filter(|found| found.is_file() && found.len() <= MAX_TEMPLATE)?;
            decode(&fs::read(file).ok()?).ok()
        };
        secrecy.analyze(code, &variables, &values(), &read);
    }

    /// Reports the outputs of `state`, each with whether it is secret, and where else it has secrets.
    /// `planned` is what a plan with changes will make of it.
    pub(crate) fn report_secrecy(
        &mut self,
        state: &State,
        planned: Option<&Values>,
        matches_code: bool,
    ) -> Result<(), Problem> {
        let secrecy = &self.report.secrecy;
        let outputs =
            serde_json::to_vec(&secrecy.judge_outputs(&state.outputs, planned)).map_err(fault)?;
        self.finished.state.outputs = Some(self.task.blobs.write(&outputs).map_err(fault)?);
        self.finished.state.secret_paths = Some(secrecy.paths(matches_code));
        Ok(())
    }

    /// Writes what the plan has learned beside it, for its apply. The order's own secrets are left out,
    /// since the saved folder may outlast them.
    pub(crate) fn save_secrecy(&self) -> Result<(), Problem> {
        let secrecy = &self.report.secrecy;
        let learned = serde_json::to_vec(secrecy.learned()).map_err(fault)?;
        fs::write(self.folder.secrets_file(), learned).map_err(fault)?;
        let findings = serde_json::to_vec(&secrecy.for_apply()).map_err(fault)?;
        fs::write(self.folder.findings_file(), findings).map_err(fault)
    }

    /// Goes on from what the saved plan has learned. One that release 0.1 saved has no findings.
    pub(crate) fn resume_secrecy(&mut self) -> Result<(), Problem> {
        let damaged = |_| fault("the saved plan is damaged");
        let learned = fs::read(self.folder.secrets_file()).map_err(fault)?;
        self.report.learn(&serde_json::from_slice(&learned).map_err(damaged)?);
        if let Ok(findings) = fs::read(self.folder.findings_file()) {
            self.report.secrecy.resume(serde_json::from_slice(&findings).map_err(damaged)?);
        }
        Ok(())
    }
}
