//! One module in one workspace, and its Stack.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{EngineName, names};
use serde_json::{Value, json};

use super::code::{self, Module, Values};
use super::place::StateLocation;
use super::{Repository, is_loaded, split};
use crate::fields::trimmed;

pub(super) struct Project<'a> {
    pub folder: &'a str,
    module: &'a Module,
    /// The name of the project's Stack.
    pub name: String,
    /// Its name in `atlantis.yaml`, by which others come `after` it.
    pub label: Option<String>,
    pub after: Vec<String>,
    /// The project's group. It runs after every project in a group with a lower number.
    pub group: i64,
    pub workspace: String,
    pub engine: Option<EngineName>,
    pub version: Option<String>,
    pub var_files: Vec<String>,
    pub vars: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    /// What `init` is given by `-backend-config`: files, and settings as `NAME=VALUE`.
    pub backend_config: Vec<String>,
    /// Whether Atlantis gave its plans something that the Stack lacks.
    pub is_incomplete: bool,
    pub pull_requests: Option<Value>,
}

pub(super) fn values(text: &str) -> Values {
    code::parse(text).ok().and_then(|file| file.as_object().cloned()).unwrap_or_default()
}

impl<'a> Project<'a> {
    pub fn new(folder: &'a str, module: &'a Module) -> Self {
        let (name, label, after, engine, version, var_files, vars, env, backend_config) =
            Default::default();
        let (group, workspace) = (0, "default".into());
        Self {
            folder,
            module,
            name,
            label,
            after,
            group,
            workspace,
            engine,
            version,
            var_files,
            vars,
            env,
            backend_config,
            is_incomplete: false,
            pull_requests: None,
        }
    }

    /// Where its own state is.
    pub fn place(&self, repository: &Repository) -> StateLocation {
        let local = || ("local".into(), Values::new());
        let (backend, mut config) = self.module.backend.clone().unwrap_or_else(local);
        for given in &self.backend_config {
            match given.split_once('=') {
                Some((name, value)) => config.extend([(name.into(), value.into())]),
                None => {
                    config.extend(repository.file(self.folder, given).into_iter().flat_map(values))
                }
            }
        }
        let config = self.module.evaluate(&config, self.given(repository), &self.workspace);
        StateLocation::new(&backend, &config.unwrap_or_default(), &self.workspace, self.folder)
    }

    /// The label of each `terraform_remote_state`, and where it points if that can be told.
    pub fn remote_states(&self, repository: &Repository) -> Vec<(&String, Option<StateLocation>)> {
        let written = &self.module.remote_states;
        let known = self.module.evaluate(written, self.given(repository), &self.workspace);
        let place = |label: &String| {
            let (state, written) = (known.as_ref()?.get(label)?, &written[label]);
            // A setting that is computed must not be taken for one that has its default.
            let workspace = match written.get("workspace") {
                Some(_) => state["workspace"].as_str()?,
                None => "default",
            };
            let (backend, config) = (state["backend"].as_str()?, &state["config"]);
            (backend != "local" || config["path"].is_string())
                .then(|| StateLocation::new(backend, config, workspace, self.folder))
        };
        written.keys().map(|label| (label, place(label))).collect()
    }

    /// The variables that have a value in a file, or in the project itself.
    fn given(&self, repository: &Repository) -> Values {
        let beside = repository
            .files
            .keys()
            .map(|path| split(path))
            .filter(|(folder, _)| *folder == self.folder);
        let mut own = Vec::from_iter(beside.map(|(_, name)| name).filter(|name| is_loaded(name)));
        own.sort_by_key(|name| !name.starts_with("terraform.tfvars"));
        let files = own.into_iter().chain(self.var_files.iter().map(String::as_str));
        let from_env =
            self.env.iter().filter_map(|(name, to)| Some((name.strip_prefix("TF_VAR_")?, to)));
        let mut given = Values::from_iter(from_env.map(|(name, to)| (name.into(), json!(to))));
        given.extend(files.filter_map(|name| repository.file(self.folder, name)).flat_map(values));
        given.extend(self.vars.iter().map(|(name, to)| (name.clone(), json!(to))));
        given
    }

    /// What a person must add before it can plan.
    pub fn needs(&self, repository: &Repository, place: &StateLocation) -> Vec<String> {
        let given = self.given(repository);
        let unset = self
            .module
            .variables
            .iter()
            .filter(|(name, to)| to.is_none() && !given.contains_key(*name));
        let unset = Vec::from_iter(unset.map(|(name, _)| name.as_str())).join(", ");
        let mut needs = Vec::new();
        if let Some(file) = place.file() {
            needs.push(format!(
                "its state is a file, so it is suspended. Run furrow state push {} {}, and then remove suspend",
                self.name,
                shlex::try_quote(file).unwrap_or_default()
            ));
        }
        if let Some(setting) = place.lacks() {
            needs.push(format!(
                "its {} backend has no {setting}, so it is suspended. Put what init was given in backend.config, and remove suspend",
                place.backend
            ));
        }
        needs.extend(
            (!unset.is_empty()).then(|| format!("a value for {unset}, in vars or varFiles")),
        );
        let is_spare = |path: &&String| {
            let (folder, name) = split(path);
            folder == self.folder && name.ends_with(".tfvars") && !is_loaded(name)
        };
        if self.var_files.is_empty()
            && let Some(file) = repository.files.keys().find(is_spare)
        {
            needs.push(format!("varFiles, if it was run with a file such as {file}"));
        }
        needs
    }

    /// The version in the nearest file of this name, as the engines' version managers keep it.
    pub fn pinned(&self, repository: &Repository, name: &str) -> Option<String> {
        let mut folders = std::path::Path::new(self.folder).ancestors();
        let text = folders.find_map(|folder| repository.file(folder.to_str()?, name))?.trim();
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        Some(if is_number { text } else { "" }.into())
    }

    /// Infers which engine has been managing the project's state, since another engine would be refused that state.
    pub fn engine(&self, repository: &Repository) -> Value {
        let lock = repository.file(self.folder, ".terraform.lock.hcl").unwrap_or_default();
        let [tofu, terraform] =
            [".opentofu-version", ".terraform-version"].map(|name| self.pinned(repository, name));
        let is_tofu =
            self.module.is_tofu || lock.contains("registry.opentofu.org/") || tofu.is_some();
        let found = if is_tofu { EngineName::OpenTofu } else { EngineName::Terraform };
        let name = repository.engine.or(self.engine).unwrap_or(found);
        let pinned = if name == EngineName::OpenTofu { tofu } else { terraform };
        let version =
            if self.engine.is_none_or(|own| own == name) { self.version.clone() } else { None };
        trimmed(json!({"name": name, "version": version.or(pinned)}))
    }

    pub fn manifest(
        &self,
        repository: &Repository,
        is_ready: bool,
        above: &BTreeSet<&str>,
    ) -> Value {
        let pairs = |all: &BTreeMap<String, String>| {
            Value::from_iter(all.iter().map(|(name, value)| json!({"name": name, "value": value})))
        };
        let mut env = self.env.clone();
        let flags =
            Vec::from_iter(self.backend_config.iter().map(|one| format!("-backend-config={one}")));
        if !flags.is_empty() {
            let flags = shlex::try_join(flags.iter().map(String::as_str)).unwrap_or_default();
            env.insert("TF_CLI_ARGS_init".into(), flags);
        }
        let git = trimmed(json!({"url": repository.url, "branch": repository.branch}));
        let mut spec = trimmed(json!({
            "source": {"git": git},
            "path": self.folder,
            "approval": "Manual",
            "engine": self.engine(repository),
            "workspace": Some(&self.workspace).filter(|name| *name != "default"),
            "varFiles": self.var_files,
            "vars": pairs(&self.vars),
            "env": pairs(&env),
            "dependsOn": Value::from_iter(above.iter().map(|name| json!({"name": name}))),
            "suspend": (!is_ready).then_some(true),
        }));
        if let Some(pulls) = &self.pull_requests {
            spec["pullRequests"] = pulls.clone();
        }
        json!({"apiVersion": names::API_VERSION, "kind": "Stack", "metadata": {"name": self.name}, "spec": spec})
    }
}
