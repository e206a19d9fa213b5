//! The units that a unit depends on: finding them, giving Terragrunt their outputs, and telling when it
//! has used mocks instead.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;

use furrow_api::Reason;
use furrow_core::terragrunt::{self, Found};
use furrow_core::{Outputs, Problem};
use tokio::process::Command;

use super::Unit;
use super::shim::{Call, Reply};
use crate::executor::terraform::Execution;
use crate::protocol::{TerragruntOrder, fault};

/// The path from the source's root of the unit that the one at `from` names so.
fn path_of(unit: &Unit, from: &str, named: &str) -> Option<String> {
    let named = Path::new(named);
    let folder =
        if named.extension().is_some_and(|end| end == "hcl") { named.parent()? } else { named };
    let whole = unit.terragrunt.root.join(from).join(folder);
    let whole = whole.canonicalize().unwrap_or(whole);
    furrow_core::joined("", whole.strip_prefix(&unit.terragrunt.root).ok()?.to_str()?)
}

impl Execution<'_> {
    /// Answers `init` or `output` for the unit at `path`. Without a Stack's outputs, the real engine does.
    pub(super) async fn answer_for_dependency(
        &mut self,
        unit: &mut Unit,
        path: String,
        call: &Call,
    ) -> Result<Reply, Problem> {
        let given = self.order.terragrunt.as_ref().and_then(|asked| asked.dependencies.get(&path));
        // The order is about to be sent again with that unit, so any answer will do.
        let is_new = given.is_none()
            && self.is_fresh_plan()
            && unit.paused.is_none()
            && unit.config.is_none()
            && !path.starts_with('/');
        let known = given
            .cloned()
            .flatten()
            .or(unit.outputs.get(&path).cloned())
            .or(is_new.then(Outputs::default));
        match (call.command(), known) {
            ("init", Some(_)) => Ok(Reply::default()),
            ("output", Some(outputs))
                if call.args.iter().skip(1).all(|word| word.starts_with('-') && word != "-raw") =>
            {
                let stdout = terragrunt::as_the_engine_prints(&unit.secrets.shown(&outputs));
                self.learn_of_outputs(&outputs);
                unit.outputs.insert(path, outputs);
                Ok(Reply { stdout, ..Reply::default() })
            }
            (command, _) => {
                let reply = self.run_for_dependency(call).await?;
                if let ("output", 0, Ok(mut outputs)) =
                    (command, reply.code, serde_json::from_str::<Outputs>(&reply.stdout))
                {
                    // Only the engine's own marks are known of a state that no Stack has.
                    outputs.0.values_mut().for_each(|one| one.secret_from = Some(String::new()));
                    self.learn_of_outputs(&outputs);
                    unit.outputs.insert(path, outputs);
                }
                Ok(reply)
            }
        }
    }

    async fn run_for_dependency(&self, call: &Call) -> Result<Reply, Problem> {
        let mut command = Command::new(self.engine.program());
        command.args(&call.args).current_dir(&call.folder).env_clear().envs(&call.env);
        let output = tokio::select! {
            why = self.task.stop.requested() => return Err(why),
            output = command.stdin(Stdio::null()).kill_on_drop(true).output() => output.map_err(fault)?,
        };
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ok(Reply { code: output.status.code().unwrap_or(1), stdout, stderr })
    }

    /// The units that the one at `path` names. Unlike a render, this needs none of their outputs.
    pub(super) async fn find_dependencies(
        &mut self,
        unit: &mut Unit,
        path: &str,
    ) -> Result<BTreeSet<String>, Problem> {
        let ended =
            self.ask_terragrunt(unit, path, &["find", "--json", "--dependencies"], None).await?;
        let own = Found::parse(&ended.printed)
            .unwrap_or_default()
            .into_iter()
            .find(|one| one.path == ".");
        Ok(own
            .iter()
            .flat_map(|own| &own.dependencies)
            .filter_map(|named| path_of(unit, path, named))
            .collect())
    }

    /// Ends the order if the unit depends on other units than the order says.
    pub(super) async fn check_dependencies(
        &mut self,
        unit: &mut Unit,
        asked: &TerragruntOrder,
    ) -> Result<(), Problem> {
        let known = BTreeSet::from_iter(asked.dependencies.keys().cloned());
        let own = &self.order.setup.source.path;
        let mut paths = match &unit.config {
            Some(config) => {
                let blocks = config.dependency.values().filter(|one| one.enabled != Some(false));
                let named = blocks.map(|one| &one.config_path).chain(&config.dependencies.paths);
                named.filter_map(|named| path_of(unit, own, named)).collect()
            }
            // Nothing is found in a file with a mistake, so what is known stays.
            None => &self.find_dependencies(unit, own).await? | &known,
        };
        paths.extend(unit.outputs.keys().filter(|path| !path.starts_with('/')).cloned());
        if paths == known {
            return Ok(());
        }
        self.finished.plan.terragrunt.dependencies = Some(paths);
        Err(Problem::new(Reason::Superseded, "The unit has other dependencies than were known"))
    }

    /// Terragrunt's error, or the plainer cause of it.
    pub(super) fn explain(&self, unit: &Unit, reason: Reason, error: &str) -> Problem {
        match unit.outputs.iter().find(|(_, outputs)| outputs.0.is_empty()) {
            Some((path, _)) if error.contains("no outputs") => Problem::new(
                Reason::InputNotFound,
                format!("The dependency {path} has no outputs yet"),
            ),
            _ => Problem::new(reason, self.report.secrecy.masker_for_scripts().mask(error)),
        }
    }

    /// Notes that the plan will have mock outputs, if it will. Terragrunt does not always say so itself.
    /// `render_error` is why the unit could not be rendered.
    pub(super) fn judge_mocks(
        &mut self,
        unit: &Unit,
        render_error: Option<String>,
    ) -> Result<(), Problem> {
        let empty = unit.outputs.iter().find(|(_, outputs)| outputs.0.is_empty());
        let merged = || {
            unit.config.as_ref()?.dependency.values().find_map(|block| {
                let path = path_of(unit, &self.order.setup.source.path, &block.config_path);
                let path = path.unwrap_or_else(|| block.config_path.clone());
                let name = block.merged_mock(unit.outputs.get(&path)?)?;
                Some(format!("{path} has no output {name}"))
            })
        };
        // Mocks that only a plan may use make no other command work.
        let unrendered = render_error.filter(|_| !unit.outputs.is_empty());
        let why = (empty.map(|(path, _)| format!("{path} has no outputs")).or_else(merged))
            .or(unrendered
                .map(|error| format!("the unit can't be rendered without them ({error})")));
        let Some(why) = why else { return Ok(()) };
        let words = format!(
            "The plan has mock outputs, and can't be applied: {}",
            self.report.masker().mask(&why)
        );
        if !self.is_fresh_plan() {
            return Err(Problem::new(Reason::MockOutputs, words));
        }
        self.report.text(&words);
        self.finished.plan.terragrunt.mocks = Some(words);
        Ok(())
    }
}
