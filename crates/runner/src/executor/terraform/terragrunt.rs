//! Running a unit of Terragrunt's, while Furrow still drives the engine.
//!
//! Terragrunt is given a [`shim`] in place of the engine. The shim tells the runner how it was called, and
//! waits. An order then goes like this:
//!
//! 1. `terragrunt render` says what the unit depends on, and whether it is excluded. If the order has other
//!    dependencies, it ends here, and the controller sends another.
//! 2. `terragrunt run` fetches the source and generates files. When it asks for a dependency's outputs, it
//!    gets those of that unit's Stack.
//! 3. It calls `init`. The runner does its own `init`, in that folder and with that environment, and replies.
//! 4. It runs its hooks and calls `plan` or `apply`. The runner does that too, and replies with the result.
//! 5. It runs the hooks that follow.
//!
//! So the engine is never Terragrunt's child, and Terragrunt can neither kill it nor run it again.

mod arguments;
mod config;
mod dependencies;
mod folders;
mod process;
mod secrets;
pub(crate) mod shim;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use furrow_api::Reason;
use furrow_core::terragrunt::{Role, UNIT_FILE};
use furrow_core::{Hasher, Json, Outputs, Problem};
use serde::{Deserialize, Serialize};

use self::arguments::Arguments;
use self::config::Config;
pub(super) use self::folders::clear_stale;
pub use self::folders::pass_for_repository;
use self::process::{Running, Terragrunt};
use self::shim::{Call, Reply};
use super::Execution;
use crate::executor::workdir::folder::remove;
use crate::protocol::{TerraformCommand, TerragruntOrder, fault};

/// The keys of an assumed role. They are new at each call, and `init` does not depend on them.
const ROLE_KEYS: [&str; 4] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"];

/// A unit that an order is at work in.
pub(crate) struct Unit {
    terragrunt: Terragrunt,
    /// `None` if Terragrunt could not render it.
    config: Option<Config>,
    /// The outputs that Terragrunt has been given, by the path of their unit.
    outputs: BTreeMap<String, Outputs>,
    secrets: secrets::Sources,
    /// The run, and its call that waits for a reply.
    paused: Option<(Running, Call)>,
    /// What that call has added to the engine's environment, and the changes that undo it.
    env: BTreeMap<String, String>,
    undo: Vec<(String, Option<String>)>,
    arguments: Arguments,
    /// The arguments of `init`, and a digest of all else that Terragrunt has prepared for it.
    backend_arguments: Vec<String>,
    prepared: String,
}

/// What a plan leaves for its apply.
#[derive(Default, Serialize, Deserialize)]
struct Handover {
    /// The engine's folder, from the source's root.
    folder: PathBuf,
    /// The arguments that gave variables. Terragrunt leaves them out of an apply, and OpenTofu needs them.
    variables: Vec<String>,
    /// The inputs that the plan has saved. The engines refuse other values, as of `timestamp()`.
    inputs: BTreeMap<String, String>,
}

fn unserved(what: &str) -> Problem {
    Problem::new(Reason::InvalidInput, format!("Furrow can't run this unit: {what}"))
}

impl Unit {
    pub fn backend_arguments(&self) -> &[String] {
        &self.backend_arguments
    }

    pub fn variable_arguments(&self) -> &[String] {
        &self.arguments.variables
    }

    pub fn parallelism(&self) -> Option<&str> {
        self.arguments.parallelism.as_deref()
    }

    /// Adds what `init` depends on.
    pub fn identify(&self, hasher: &mut Hasher) {
        hasher.part(&self.prepared);
    }

    /// Whether an apply runs any of its hooks.
    pub fn has_apply_hooks(&self) -> bool {
        self.config.as_ref().is_none_or(|config| config.has_hooks_for(&["apply"]))
    }

    /// The values that Terragrunt gives the module's variables.
    pub fn variables(&self) -> BTreeMap<String, Json> {
        let from_env = self
            .env
            .iter()
            .filter_map(|(name, text)| Some((name.strip_prefix("TF_VAR_")?, &**text)));
        let typed = |(name, text): (&str, &str)| {
            let input = self.config.as_ref().and_then(|config| config.inputs.get(name));
            let is_text = input.is_none_or(|input| input.as_str().is_some());
            let parsed = if is_text { None } else { Json::parse(text).ok() };
            (name.to_owned(), parsed.unwrap_or_else(|| Json::String(text.into())))
        };
        from_env.chain(self.arguments.assignments()).map(typed).collect()
    }
}

impl Execution<'_> {
    /// The command that Terragrunt is told to run. Work on the state is a `refresh` to it, which gets the
    /// unit's variable files, and none of the hooks of a plan.
    fn terragrunt_command(&self) -> &'static str {
        match self.order.command {
            TerraformCommand::Plan(_) => "plan",
            TerraformCommand::Apply(_) => "apply",
            TerraformCommand::Shell | TerraformCommand::State(_) => "refresh",
        }
    }

    /// Whether the order is a plan of the spec as it is, which may find that there is nothing to plan.
    fn is_fresh_plan(&self) -> bool {
        self.order.plan().is_some()
            && self.order.saved_plan().is_none()
            && !self.order.setup.destroys
    }

    /// Has Terragrunt prepare the unit up to its `init`. Returns whether the order goes on.
    pub(super) async fn open_unit(&mut self, asked: &TerragruntOrder) -> Result<bool, Problem> {
        let terragrunt = self.find_terragrunt(asked).await?;
        let (config, outputs, secrets, paused, env, undo) = Default::default();
        let (arguments, backend_arguments, prepared) = Default::default();
        let mut unit = Unit {
            terragrunt,
            config,
            outputs,
            secrets,
            paused,
            env,
            undo,
            arguments,
            backend_arguments,
            prepared,
        };
        match &asked.role {
            Role::Stack => return self.list_units(&mut unit).await.map(|()| false),
            Role::Generated(stack) => self.generate_unit(&mut unit, stack).await?,
            Role::Unit => {}
        }
        // An earlier order may have generated a dependency, from files that this one is not seen to read.
        let is_generated = |path: &String| {
            let file = self.folder.source().join(path).join(UNIT_FILE);
            file.exists() && !self.folder.has_committed(&file) && asked.role == Role::Unit
        };
        self.watching.has_gaps |= asked.dependencies.keys().any(is_generated);
        let mut failure = self.render(&mut unit).await?;
        if failure.is_some() && self.generate_dependencies(&mut unit).await? {
            failure = self.render(&mut unit).await?;
        }
        if self.is_fresh_plan() {
            self.check_dependencies(&mut unit, asked).await?;
        }
        if let Some(config) = &unit.config {
            config.check(self.engine.name)?;
            if self.order.plan().is_some() && config.is_excluded(self.order.setup.destroys) {
                return self.exclude().map(|()| false);
            }
        }
        self.trace_secrets(&mut unit).await?;

        let (handover, planned_lock) = self.handover();
        let mut running = self.start_run(&mut unit)?;
        let Some(call) = self.await_call(&mut unit, &mut running, "init").await? else {
            return self.exclude().map(|()| false);
        };
        unit.terragrunt.withdraw_access();
        self.enter_engine_folder(&unit, &call)?;
        if let Some(lock) = planned_lock {
            let file = self.folder.lock_file();
            remove(&file).and_then(|()| fs::write(file, lock)).map_err(fault)?;
        }
        self.take_call(&mut unit, &call, &handover)?;
        unit.backend_arguments.clone_from(&unit.arguments.backend);
        unit.prepared = self.digest_of_preparation(&unit);
        running.release_log(&self.report);
        if self.order.plan().is_some() {
            self.judge_mocks(&unit, failure)?;
        }
        unit.paused = Some((running, call));
        self.unit = Some(unit);
        Ok(true)
    }

    /// Tells Terragrunt that `init` is done, and waits for it to call the order's own command.
    pub(super) async fn resume_unit(&mut self) -> Result<(), Problem> {
        let Some(mut unit) = self.unit.take() else { return Ok(()) };
        let (mut running, init) = unit.paused.take().ok_or_else(|| fault("Terragrunt is gone"))?;
        init.reply(&Reply::default()).await;
        let call = self.await_call(&mut unit, &mut running, self.terragrunt_command()).await?;
        let call =
            call.ok_or_else(|| unserved("Terragrunt ended after init, and gave no reason"))?;
        self.take_call(&mut unit, &call, &self.handover().0)?;
        self.refuse_other_workspace()?;
        if let Some(saved) = self.order.saved_plan().filter(|_| unit.has_apply_hooks()) {
            super::bundle::restore_zips(&self.task.blobs.path(saved), self.folder)
                .map_err(fault)?;
        }
        unit.paused = Some((running, call));
        // A hook may have written code.
        (self.unit, self.code) = (Some(unit), None);
        self.engine.set_variables(self.variable_args()?);
        Ok(())
    }

    /// Fails if a hook has selected another workspace, since Furrow would not store, lock or show its state.
    fn refuse_other_workspace(&mut self) -> Result<(), Problem> {
        let file = self.folder.module().join(".terraform/environment");
        let Ok(selected) = fs::read_to_string(&file) else { return Ok(()) };
        if ["", &self.order.state.workspace].contains(&selected.trim()) {
            return Ok(());
        }
        remove(&file).map_err(fault)?;
        self.folder.stamp.init.clear();
        Err(unserved(&format!(
            "a hook selects the workspace {:?}. Set spec.workspace instead of using that hook",
            selected.trim()
        )))
    }

    /// Tells Terragrunt how the engine has fared, and waits for the hooks that follow.
    pub(super) async fn close_unit(&mut self, failure: Option<&Problem>) -> Result<(), Problem> {
        let Some(mut unit) = self.unit.take() else { return Ok(()) };
        let closed = self.run_last_hooks(&mut unit, failure).await;
        self.unit = Some(unit);
        closed
    }

    async fn run_last_hooks(
        &mut self,
        unit: &mut Unit,
        failure: Option<&Problem>,
    ) -> Result<(), Problem> {
        let Some((mut running, call)) = unit.paused.take() else { return Ok(()) };
        // A hook may print the state, or its outputs.
        if unit.config.as_ref().is_none_or(|config| config.has_hooks_for(&["plan", "apply"])) {
            self.pull_secrets().await;
        }
        if let Some(out) = unit.arguments.out.as_ref().filter(|_| failure.is_none()) {
            fs::copy(self.folder.plan_file(), self.folder.module().join(out)).map_err(fault)?;
        }
        let stderr = failure.map(|problem| format!("{}\n", problem.message)).unwrap_or_default();
        call.reply(&Reply { code: failure.is_some().into(), stderr, ..Reply::default() }).await;
        running.is_quiet_on_errors = failure.is_some();
        // A second call would be a retry, and ends Terragrunt unanswered.
        if self.attend(unit, &mut running).await?.is_none() && !running.has_succeeded() {
            return Err(self.report.error(Reason::HookFailed, &running.first_error()));
        }
        self.code = None;
        Ok(())
    }

    /// Writes what the apply needs beside the plan, whose JSON this is.
    pub(super) fn hand_over_unit(&self, plan: &[u8]) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct Shown {
            #[serde(default)]
            variables: BTreeMap<String, serde_json::Value>,
        }
        let Some(unit) = &self.unit else { return Ok(()) };
        let Shown { variables } =
            serde_json::from_slice(plan).map_err(|_| fault("the engine's plan can't be read"))?;
        // An ephemeral variable has no value in the plan, and none is kept here.
        let is_saved = |name: &str| variables.get(name).is_some_and(|one| !one["value"].is_null());
        let mut inputs = unit.env.clone();
        inputs.retain(|name, _| name.strip_prefix("TF_VAR_").is_some_and(is_saved));
        let folder = self.folder.stamp.engine_folder.clone().unwrap_or_default();
        let handover = Handover { folder, variables: unit.arguments.variables.clone(), inputs };
        fs::write(self.folder.unit_file(), serde_json::to_vec(&handover).map_err(fault)?)
            .map_err(fault)
    }

    /// What the saved plan has left, and its lock file, which Terragrunt may be about to overwrite.
    fn handover(&self) -> (Handover, Option<Vec<u8>>) {
        let saved = fs::read(self.folder.unit_file()).ok();
        let Some(handover) = saved.and_then(|json| serde_json::from_slice::<Handover>(&json).ok())
        else {
            return Default::default();
        };
        let lock =
            fs::read(self.folder.source().join(&handover.folder).join(".terraform.lock.hcl")).ok();
        (handover, lock)
    }

    fn exclude(&mut self) -> Result<(), Problem> {
        if !self.is_fresh_plan() {
            return Err(unserved("its exclude block forbids this"));
        }
        self.report.text("The unit is excluded");
        self.finished.plan.terragrunt.is_excluded = true;
        Ok(())
    }

    fn start_run(&mut self, unit: &mut Unit) -> Result<Running, Problem> {
        self.ask_for_init();
        let plan = self.folder.plan_file().display().to_string();
        let mut args = vec!["run", "--", self.terragrunt_command()];
        match self.order.command {
            // Terragrunt refuses this if the unit has `prevent_destroy`.
            TerraformCommand::Plan(_) if self.order.setup.destroys => args.push("-destroy"),
            TerraformCommand::Apply(_) => args.push(&plan),
            _ => {}
        }
        let observer = self.observer_of_run(unit);
        unit.terragrunt.start(&self.order.setup.source.path, &args, observer.as_ref())
    }

    /// Waits for Terragrunt to call `command` for the unit. `None` if it has ended well without that.
    async fn await_call(
        &mut self,
        unit: &mut Unit,
        running: &mut Running,
        command: &str,
    ) -> Result<Option<Call>, Problem> {
        let attended = self.attend(unit, running).await;
        if !matches!(attended, Ok(Some(_))) {
            running.release_log(&self.report);
        }
        match attended? {
            Some(call) if call.command() == command => Ok(Some(call)),
            Some(call) => Err(unserved(&format!(
                "Terragrunt called {} in place of {command}",
                call.command()
            ))),
            None if running.has_succeeded() => Ok(None),
            None => {
                let reason =
                    if command == "init" { Reason::InitFailed } else { Reason::HookFailed };
                Err(self.explain(unit, reason, &running.first_error()))
            }
        }
    }

    /// Gives the engine the environment and the arguments of this call.
    fn take_call(
        &mut self,
        unit: &mut Unit,
        call: &Call,
        handover: &Handover,
    ) -> Result<(), Problem> {
        self.engine.change_env(std::mem::take(&mut unit.undo));
        unit.env = unit.terragrunt.additions(&call.env);
        if let Some(name) = unit.env.keys().find(|name| furrow_api::is_reserved_env(name)) {
            return Err(unserved(&format!(
                "extra_arguments sets {name}, which is Furrow's to set"
            )));
        }
        let plan = self.folder.plan_file().display().to_string();
        let is_own =
            |word: &&String| **word == plan || (*word == "-destroy" && self.order.setup.destroys);
        let words = Vec::from_iter(call.args.iter().skip(1).filter(|word| !is_own(word)).cloned());
        unit.arguments = Arguments::parse(call.command(), &words)?;
        for flag in &unit.arguments.ignored {
            self.report.text(&format!(
                "Furrow leaves out {flag}, which extra_arguments gives to {}",
                call.command()
            ));
        }
        if self.order.is_apply() {
            unit.env.extend(handover.inputs.clone());
            if call.command() == "apply" {
                unit.arguments.variables.clone_from(&handover.variables);
            }
        }
        self.learn_of_inputs(unit);
        let changes = unit.env.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        unit.undo = self.engine.change_env(changes.collect());
        Ok(())
    }

    fn digest_of_preparation(&self, unit: &Unit) -> String {
        let mut hasher = Hasher::default();
        for (name, value) in unit.env.iter().filter(|(name, _)| !ROLE_KEYS.contains(&name.as_str()))
        {
            hasher.part(name).part(value);
        }
        let mut code = super::secrecy::files_of_code(&self.folder.module(), self.engine.name);
        code.retain(|(name, _)| name != crate::executor::workdir::needs::OVERRIDE);
        code.sort();
        hasher.part(format!(
            "{:?}",
            (code, &unit.arguments.backend, &unit.arguments.variables, self.folder.module())
        ));
        hasher.digest().to_string()
    }
}
