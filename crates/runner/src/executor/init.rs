//! Running `init` when something that it depends on has changed, and finding the backend.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use furrow_api::Reason;
use furrow_core::{Hasher, Problem, State};
use serde_json::{Value, json};

use super::folder::remove;
use super::{Execution, location, providers};
use crate::protocol::fault;

/// The override that sends a `local` backend's state to where the runner watches for it.
const OVERRIDE: &str = "zz_furrow_override.tf.json";
const FRESH_INIT: [&str; 3] = ["init", "-input=false", "-reconfigure"];

enum Backend {
    /// State in the default files.
    Local,
    /// State in a file of the module's choosing.
    Elsewhere(PathBuf),
    Remote(String),
}

impl Execution<'_> {
    /// Initialises the folder if need be, and reports the type of the module's own backend. If it
    /// has none, `held` is put in place as its state.
    pub(super) async fn init(&mut self, held: &State) -> Result<(), Problem> {
        let module = self.folder.module();
        let lock = fs::read(self.folder.lock_file()).ok();
        let cold = self.folder.stamp.init != self.init_digest()
            || !module.join(".terraform").exists()
            || !providers::are_present(&self.folder.providers());
        if cold {
            self.hook("beforeInit").await?;
            self.init_backend(held).await?;
        }
        // A provider that only the state still needs is found only once the engine sees that state.
        let (backend, again) = match self.backend() {
            Backend::Remote(kind) => (Some(kind), cold && self.task.order.workspace != "default"),
            _ => {
                fs::create_dir_all(module.join(".terraform")).map_err(fault)?;
                fs::write(module.join(".terraform/environment"), &self.task.order.workspace)
                    .map_err(fault)?;
                self.folder.place_state(held).map_err(fault)?;
                let locked =
                    fs::read_to_string(self.folder.lock_file()).unwrap_or_default().to_lowercase();
                (None, held.providers.iter().any(|name| !locked.contains(&format!("/{name}\""))))
            }
        };
        if again {
            // The first `init` drops such a provider's version from the lock file.
            lock.map(|lock| fs::write(self.folder.lock_file(), lock)).transpose().map_err(fault)?;
            self.install(&["init", "-input=false"], None).await?;
        }
        self.finished.backend = backend;
        self.finished.providers = self.lock().unwrap_or_default().to_text();
        if cold {
            self.hook("afterInit").await?;
        }
        if self.finished.backend.is_some() {
            let location =
                location::digest(&self.recorded_backend(), &self.task.order.workspace, |name| {
                    self.engine.variable(name)
                });
            self.finished.location = Some(location.to_string());
        }
        if cold || again || self.folder.stamp.providers != self.finished.providers {
            self.folder.stamp.providers.clone_from(&self.finished.providers);
            self.folder.stamp.init = self.init_digest();
            self.folder.save_stamp().map_err(fault)?;
        }
        Ok(())
    }

    /// Runs `init` with no local state in sight, which it would offer to migrate.
    async fn init_backend(&mut self, held: &State) -> Result<(), Problem> {
        self.refuse_unheld_state(self.folder.state_file(), held)?;
        for stale in [OVERRIDE, ".terraform/terraform.tfstate", ".terraform/environment"] {
            remove(&self.folder.module().join(stale)).map_err(fault)?;
        }
        self.install(&FRESH_INIT, None).await?;
        let workspace = &self.task.order.workspace;
        match self.backend() {
            Backend::Elsewhere(path) => self.bring_state_home(path, held).await,
            // `init` fails if TF_WORKSPACE names a workspace that the backend lacks.
            Backend::Remote(_) if workspace != "default" => {
                self.install(&["workspace", "select", "-or-create"], Some(workspace)).await
            }
            _ => Ok(()),
        }
    }

    fn init_digest(&self) -> String {
        let (order, mut hasher) = (&self.task.order, Hasher::default());
        self.engine.identify(&mut hasher);
        hasher.part(&order.module).part(&order.workspace);
        hasher.part(fs::read(self.folder.lock_file()).unwrap_or_default());
        // A backend takes settings from the environment.
        for (name, value) in order.env.iter().collect::<BTreeMap<_, _>>() {
            hasher.part(name).part(value);
        }
        hasher.part(order.cli_config.as_deref().unwrap_or_default());
        for (name, content) in order.files.iter().collect::<BTreeMap<_, _>>() {
            hasher.part(name).part(content);
        }
        for name in ["beforeInit", "afterInit"] {
            hasher.part(order.hooks.get(name).map_or("", String::as_str));
        }
        if self.engine.takes_variables_at_init() {
            hasher.part(&order.variables);
        }
        hasher.digest().to_string()
    }

    /// The backend that `init` settled on, whichever file or override declared it.
    fn recorded_backend(&self) -> Value {
        let file =
            fs::read(self.folder.module().join(".terraform/terraform.tfstate")).unwrap_or_default();
        serde_json::from_slice::<Value>(&file).unwrap_or_default()["backend"].take()
    }

    fn backend(&self) -> Backend {
        let backend = self.recorded_backend();
        let setting = |name: &str| {
            backend["config"][name].as_str().map(|path| self.folder.module().join(path))
        };
        let workspace = &self.task.order.workspace;
        let custom = match workspace.as_str() {
            "default" => setting("path"),
            _ => setting("workspace_dir")
                .map(|folder| folder.join(workspace).join("terraform.tfstate")),
        };
        match backend["type"].as_str() {
            None | Some("local") => custom.map_or(Backend::Local, Backend::Elsewhere),
            Some(kind) => Backend::Remote(kind.into()),
        }
    }

    async fn bring_state_home(&mut self, path: PathBuf, held: &State) -> Result<(), Problem> {
        self.refuse_unheld_state(path, held)?;
        let local = json!({"terraform": {"backend": {"local": {}}}});
        fs::write(self.folder.module().join(OVERRIDE), local.to_string()).map_err(fault)?;
        self.install(&FRESH_INIT, None).await?;
        match self.backend() {
            Backend::Local => Ok(()),
            _ => Err(Problem::new(
                Reason::InitFailed,
                "An override file or TF_CLI_ARGS_init sets the local backend's path, so Furrow can't hold the state. Remove that path",
            )),
        }
    }

    /// Starting from nothing beside a state file with resources would make them all again.
    fn refuse_unheld_state(&self, path: PathBuf, held: &State) -> Result<(), Problem> {
        let found = fs::read(&path).ok().and_then(|bytes| State::parse(bytes).ok());
        if held.serial > 0 || found.is_none_or(|found| found.resources == 0) {
            return Ok(());
        }
        let name = path.strip_prefix(self.folder.source()).unwrap_or(&path).display();
        let message = format!(
            "The module has its state in the file {name}, which Furrow does not use. \
             Move it to where status.state says with the engine's `init -migrate-state`, or remove the file"
        );
        Err(Problem::new(Reason::StateConflict, message))
    }
}
