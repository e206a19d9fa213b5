//! Running a Stack's hooks.

use std::fs;

use furrow_api::Reason;
use furrow_core::Problem;

use super::Execution;
use crate::protocol::fault;

impl Execution<'_> {
    /// Runs the hook with this name, if the order has it.
    pub(crate) async fn hook(&mut self, name: &str) -> Result<(), Problem> {
        let Some(script) = self.order.hooks.get(name) else { return Ok(()) };
        // A hook may print the state, or its outputs.
        self.pull_secrets().await;
        let file = self.folder.scratch().join(name);
        fs::write(&file, format!("exec 2>&1; {}", script.replace("\r\n", "\n"))).map_err(fault)?;
        self.report.text(&format!("Running the {name} hook"));
        let plan = Some(self.folder.plan_file()).filter(|plan| plan.exists());
        let action = if self.order.setup.destroys { "Destroy" } else { "Apply" };
        let undo = self.engine.change_env(vec![
            ("FURROW_PLAN".into(), plan.map(|plan| plan.display().to_string())),
            ("FURROW_ACTION".into(), Some(action.into())),
        ]);
        let mut last = String::new();
        let watch = |line: Option<&str>| {
            if let Some(line) = line.filter(|line| !line.trim().is_empty()) {
                last = self.report.secrecy.masker_for_scripts().mask(line);
                self.report.text(&last);
            }
        };
        let exit = self.engine.run_script(&file, watch).await;
        self.engine.change_env(undo);
        // It may have written code.
        self.code = None;
        match exit?.code {
            Some(0) => Ok(()),
            code => {
                let how =
                    code.map_or("was killed".into(), |code| format!("exited with code {code}"));
                Err(self.task.stop.check().err().unwrap_or(Problem::new(
                    Reason::HookFailed,
                    format!("The {name} hook {how}. {last}"),
                )))
            }
        }
    }
}
