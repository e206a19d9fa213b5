//! The one place that runs `tofu` and `terraform`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use furrow_api::{Constraint, EngineName, Reason, Version};
use furrow_core::{Hasher, Problem, State};
use furrow_programs::{Finder, Found};
use furrow_proxy::REATTACH;
use rustix::process::{kill_process, kill_process_group};

use crate::executor::plugins::proxy::Proxy;
use crate::executor::site::{APPLY_GRACE, Exit, PLAN_GRACE, Site};
use crate::executor::{Folder, Report, Stop};
use crate::observer::Observer;
use crate::private_files::write_script;
use crate::protocol::{TerraformOrder, fault};

const PULL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Engine {
    pub name: EngineName,
    /// The arguments that give the variables.
    variables: Vec<String>,
    has_constants: bool,
    pub version: Version,
    program: PathBuf,
    site: Site,
}

impl Engine {
    pub async fn find(
        order: &TerraformOrder,
        folder: &Folder,
        stop: Stop,
        report: &Report,
    ) -> Result<Self, Problem> {
        let name = order.engine.name;
        let (finder, note) = (Finder::from_env(), |text: &str| report.text(text));
        let find = async {
            let mut first_problem = None;
            for wanted in order.engine.versions.iter().filter_map(|text| Constraint::parse(text)) {
                match finder.engine(name, &wanted, order.upgrades(), &note).await {
                    Ok(found) => return Ok(found),
                    Err(problem) => first_problem.get_or_insert(problem),
                };
            }
            Err(first_problem.unwrap_or_else(|| fault("it can't read the engine's versions")))
        };
        let Found { path: program, version } = tokio::select! {
            why = stop.requested() => Err(why),
            found = find => found.map_err(|problem| {
                let next = match order.engine.is_kept {
                    true => "That is the version in use. Install it, or move to another with spec.engine.version or furrow sync --upgrade",
                    false => "Install it, or change spec.engine",
                };
                Problem::new(problem.reason, format!("{problem}. {next}"))
            }),
        }?;
        let grace = if order.plan().is_some() { PLAN_GRACE } else { APPLY_GRACE };
        let mut site = Site::new(folder, folder.module(), grace, stop).map_err(fault)?;
        site.add_env(&order.env);
        site.aim_at(order.setup.kubeconfig.as_ref()).map_err(fault)?;
        let fixed =
            [("TF_IN_AUTOMATION", "1"), ("CHECKPOINT_DISABLE", "1"), ("GIT_TERMINAL_PROMPT", "0")];
        site.env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        site.env.extend(folder.home(order).map(|home| ("HOME".into(), home.into())));
        let seen = |root: &String| {
            Path::new(root).join(&order.setup.source.path).components().collect::<PathBuf>()
        };
        site.env.extend(order.source_root.iter().map(|root| ("PWD".into(), seen(root).into())));
        let has_constants = order.variables.has_constants;
        let mut engine =
            Self { name, variables: Vec::new(), has_constants, version, program, site };
        engine.write_settings(order).map_err(fault)?;
        Ok(engine)
    }

    /// Points the environment at the Stack's CLI configuration, and has scripts find this version.
    fn write_settings(&mut self, order: &TerraformOrder) -> io::Result<()> {
        let bin = self.site.scratch.join("bin");
        fs::create_dir(&bin)?;
        std::os::unix::fs::symlink(&self.program, bin.join(self.name.program()))?;
        let path = format!(
            "{}:{}",
            bin.display(),
            self.variable("PATH").unwrap_or("/usr/bin:/bin".into())
        );
        self.site.env.insert("PATH".into(), path.into());
        if let Some(config) = &order.engine.cli_config {
            let file = self.site.scratch.join("engine.tfrc");
            fs::write(&file, &config.0)?;
            self.site.env.insert("TF_CLI_CONFIG_FILE".into(), file.into());
        }
        Ok(())
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Has the next commands run in this folder.
    pub fn enter(&mut self, folder: PathBuf) {
        self.site.enter(folder);
    }

    fn is_tofu_from(&self, minor: u64) -> bool {
        self.name == EngineName::OpenTofu && (self.version.major, self.version.minor) >= (1, minor)
    }

    /// Has the next commands watched by this observer, and returns the one that watched the last.
    pub fn set_observer(&mut self, observer: Option<Observer>) -> Option<Observer> {
        std::mem::replace(&mut self.site.observer, observer)
    }

    /// The proxy that the next commands run behind, if any.
    pub fn proxy(&mut self) -> &mut Option<Proxy> {
        &mut self.site.proxy
    }

    /// Has an engine that a provisioner runs by its name start providers of its own. It would otherwise
    /// inherit the way to the proxy.
    pub fn shield_nested_engines(&self) -> io::Result<()> {
        for name in [EngineName::OpenTofu, EngineName::Terraform].map(EngineName::program) {
            let found = which::which_in(name, self.variable("PATH"), &self.site.scratch);
            let program =
                if name == self.name.program() { Ok(self.program.clone()) } else { found };
            let Ok(program) = program else { continue };
            let program = shlex::try_quote(&program.to_string_lossy())
                .map_err(io::Error::other)?
                .into_owned();
            let script = self.site.scratch.join("bin").join(name);
            write_script(&script, format!("#!/bin/sh\nunset {REATTACH}\nexec {program} \"$@\"\n"))?;
        }
        Ok(())
    }

    pub fn set_variables(&mut self, args: Vec<String>) {
        self.variables = args;
    }

    /// The arguments of a command other than a plan or an apply.
    pub fn with_variables(&self, command: &[&str], operands: &[&str]) -> Vec<String> {
        // Terraform has no flag for variables on these, which load no module.
        let is_refused = self.name == EngineName::Terraform
            && matches!(
                command,
                ["workspace" | "force-unlock" | "output" | "untaint", ..]
                    | ["state", "list" | "show", ..]
            );
        let variables =
            if self.takes_variables_at_init() && !is_refused { &self.variables[..] } else { &[] };
        command
            .iter()
            .copied()
            .chain(variables.iter().map(String::as_str))
            .chain(operands.iter().copied())
            .map(Into::into)
            .collect()
    }

    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        self.site.env.clone().into_iter().collect()
    }

    /// OpenTofu allows variables in a backend, in a module's source and in the state's encryption.
    /// Terraform allows those with `const` in a module's source and version.
    pub fn takes_variables_at_init(&self) -> bool {
        match self.name {
            EngineName::OpenTofu => self.is_tofu_from(8),
            EngineName::Terraform => {
                self.has_constants && (self.version.major, self.version.minor) >= (1, 15)
            }
        }
    }

    /// Whether a destroy fails for a resource that it was told to forget, unless it gets a flag.
    pub fn fails_on_forgotten_resources(&self) -> bool {
        self.is_tofu_from(12)
    }

    /// OpenTofu reads `*.auto.tfvars` again, and refuses the plan unless it is given what overrode
    /// them. Earlier versions refuse any variable beside a saved plan.
    pub fn takes_variables_at_apply(&self) -> bool {
        self.is_tofu_from(11)
    }

    /// One of the engine's environment variables.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.site.env.get(OsStr::new(name))?.to_str().map(Into::into)
    }

    /// Sets or removes environment variables, and returns the changes that undo it.
    pub fn change_env(
        &mut self,
        changes: Vec<(String, Option<String>)>,
    ) -> Vec<(String, Option<String>)> {
        let change = |(name, value): (String, Option<String>)| {
            let before = self.variable(&name);
            match value {
                Some(value) => self.site.env.insert(name.clone().into(), value.into()),
                None => self.site.env.remove(OsStr::new(&name)),
            };
            (name, before)
        };
        let undo: Vec<_> = changes.into_iter().map(change).collect();
        undo.into_iter().rev().collect()
    }

    /// Hashes the program's path, size and modification time, so that the digest changes if the program is replaced.
    pub fn identify(&self, hasher: &mut Hasher) {
        let file = fs::metadata(&self.program).map(|file| (file.len(), file.modified().ok()));
        hasher.part(format!("{:?} {:?}", self.program, file.ok()));
    }

    /// Runs a command that needs no watching, and returns its output.
    pub async fn query(
        &self,
        args: &[impl AsRef<OsStr>],
        report: &mut Report,
    ) -> Result<Vec<u8>, Problem> {
        let mut output = Vec::new();
        let exit =
            self.run(args, |line| output.extend(line.unwrap_or_default().as_bytes())).await?;
        if exit.code != Some(0) {
            return Err(self.failure(Reason::RunnerFailed, &exit, report));
        }
        Ok(output)
    }

    /// The backend's state, if it can be had soon. It is asked for even after an interruption.
    pub async fn pull_state(&mut self) -> Option<State> {
        let own = Stop::default();
        let timer = own.after(PULL_TIMEOUT, fault("the backend did not answer"));
        let (asked, mut json) = (std::mem::replace(&mut self.site.stop, own), Vec::new());
        let exit = self
            .run(&self.with_variables(&["state", "pull"], &[]), |line| {
                json.extend(line.unwrap_or_default().as_bytes())
            })
            .await;
        timer.abort();
        self.site.stop = asked;
        exit.ok().and_then(|_| State::parse(json).ok())
    }

    /// Why a command failed: the request that interrupted it, or else what it said.
    pub fn failure(&self, reason: Reason, exit: &Exit, report: &mut Report) -> Problem {
        let said = report.conclude(exit);
        self.site.stop.check().err().unwrap_or_else(|| Problem::new(reason, said))
    }

    /// Runs a command to its end. `watch` gets each line of output, and `None` at each tick.
    pub async fn run(
        &self,
        args: &[impl AsRef<OsStr>],
        watch: impl FnMut(Option<&str>),
    ) -> Result<Exit, Problem> {
        self.site.run(&self.program, args, &self.site.stop, watch).await
    }

    /// Runs a command to its end, with its output in the transcript file, which outlasts this runner.
    pub async fn run_with_transcript(
        &self,
        args: &[String],
        watch: impl FnMut(Option<&str>),
    ) -> Result<Exit, Problem> {
        self.site
            .launch(
                &self.program,
                args,
                self.site.lock_files.transcript(),
                kill_process,
                &self.site.stop,
                watch,
            )
            .await
    }

    /// Runs a shell script in the same way, with the engine's folder and environment.
    pub async fn run_script(
        &self,
        script: &Path,
        watch: impl FnMut(Option<&str>),
    ) -> Result<Exit, Problem> {
        let (args, site) = (["-e".as_ref(), script.as_os_str()], &self.site);
        site.launch(
            Path::new("/bin/sh"),
            &args,
            site.scratch.join("stdout"),
            kill_process_group,
            &site.stop,
            watch,
        )
        .await
    }
}

/// The value of a `TF_CLI_ARGS` variable that has these arguments.
pub(crate) fn cli_args(words: &[String]) -> Result<String, Problem> {
    shlex::try_join(words.iter().map(String::as_str)).map_err(fault)
}
