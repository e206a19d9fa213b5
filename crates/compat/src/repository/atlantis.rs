//! The projects of an `atlantis.yaml`, and what their workflows give the engine.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{ApplyBeforeMerge, EngineName, MergeMethod, PullRequests};
use globset::GlobBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::code::Module;
use super::project::{Project, values};
use super::{Repository, Stacks};
use crate::Level;
use crate::fields::entries;

pub(super) const FILE: &str = "atlantis.yaml";

/// Keys of a project that no field of a Stack has, and what takes their place.
const REPLACED: [(&str, &str); 3] = [
    ("branch", "set source.git.branch"),
    (
        "plan_requirements",
        "a pull request is planned at once if its author can write, and otherwise after /furrow plan",
    ),
    ("policy_check", "write a Policy, or an afterPlan hook"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    projects: Option<Vec<Entry>>,
    workflows: Value,
    autodiscover: Value,
    /// The whole file, for the keys that are only remarked on.
    #[serde(skip)]
    written: Value,
}

#[derive(Deserialize)]
struct Entry {
    dir: String,
    name: Option<String>,
    workspace: Option<String>,
    workflow: Option<String>,
    terraform_distribution: Option<String>,
    terraform_version: Option<String>,
    depends_on: Option<Vec<String>>,
    execution_order_group: Option<i64>,
    apply_requirements: Option<Vec<String>>,
}

fn has_known_forge(repository: &Repository) -> bool {
    let (pulls, git) = (
        serde_json::from_value::<PullRequests>(json!({})),
        serde_json::from_value(json!({"url": repository.url})),
    );
    pulls.ok().zip(git.ok()).is_some_and(|(pulls, git)| pulls.address(&git).is_ok())
}

impl Config {
    pub fn read(text: &str) -> Result<Self, String> {
        let read = |why| format!("{FILE} {why}");
        let config: Option<Self> = furrow_core::formats::yaml::parse(text).map_err(read)?;
        let written: Value = furrow_core::formats::yaml::parse(text).map_err(read)?;
        Ok(Self { written, ..config.unwrap_or_default() })
    }

    /// Whether Atlantis would also run the modules that it does not list.
    pub fn discovers(&self) -> bool {
        match self.autodiscover["mode"].as_str() {
            Some("enabled") => true,
            Some("disabled") => false,
            _ => self.projects.iter().flatten().next().is_none(),
        }
    }

    /// The `pullRequests` of a Stack for the projects whose folders pass the test. Furrow always demands
    /// `approved` and `undiverged`. `None` with no such file, or if the address does not tell the forge.
    pub fn pull_requests(
        &self,
        repository: &Repository,
        is_own: impl Fn(&dyn Fn(&str) -> bool) -> bool,
    ) -> Option<Value> {
        let entries = self.projects.iter().flatten().filter(|entry| is_own(&entry.folders()));
        let mergeable = entries
            .flat_map(|entry| entry.apply_requirements.iter().flatten())
            .any(|one| one == "mergeable");
        let merge = (self.written["automerge"] == true).then_some(MergeMethod::Merge);
        let written = json!({"applyBeforeMerge": ApplyBeforeMerge { mergeable, merge }});
        (repository.files.contains_key(FILE) && has_known_forge(repository)).then_some(written)
    }

    /// What a person must add for pull requests to be planned and applied as they were.
    pub fn note_pull_requests(&self, repository: &Repository, stacks: &mut Stacks) {
        if !repository.files.contains_key(FILE) {
            return;
        }
        let text = match has_known_forge(repository) {
            true => {
                "pull requests are applied by /furrow apply, once a second person has approved and they are up to date. Name a Secret with the forge's token in source.git.secretRef"
            }
            false => {
                "the URL does not show whether this is GitHub, GitLab or Gitea, so pull requests are not planned. Add pullRequests, with forge and applyBeforeMerge"
            }
        };
        stacks.note(FILE, Level::Warning, text);
        if self.written["delete_source_branch_on_merge"] == true {
            stacks.note(
                FILE,
                Level::Warning,
                "delete_source_branch_on_merge is not carried over: turn that on at the forge",
            );
        }
    }

    /// Whether a project has this folder.
    pub fn lists(&self, folder: &str) -> bool {
        self.projects.iter().flatten().any(|entry| entry.folders()(folder))
    }

    /// Gives a unit the engine of the project that has its folder.
    pub fn give_engine(&self, unit: &mut Project) {
        if let Some(entry) =
            self.projects.iter().flatten().find(|entry| entry.folders()(unit.folder))
        {
            let module = Module::default();
            let Project { engine, version, .. } = entry.project(unit.folder, &module);
            (unit.engine, unit.version) = (engine, version);
        }
    }

    /// What the project in this folder gives Terragrunt beyond running it, if anything.
    pub fn unit_workflow(&self, folder: &str) -> Option<String> {
        let entry = self.projects.iter().flatten().find(|entry| entry.folders()(folder))?;
        if let Some(workspace) =
            entry.workspace.as_ref().filter(|name| !["", "default"].contains(&name.as_str()))
        {
            return Some(format!("the workspace {workspace}"));
        }
        let name = entry.workflow.as_ref()?;
        let Some(workflow) = self.workflows.get(name) else {
            return Some(format!("the server's workflow {name}"));
        };
        let is_for_running = |name: &str| {
            name.starts_with("TERRAGRUNT_") || name.starts_with("TG_") || name == "TF_IN_AUTOMATION"
        };
        let mut steps =
            workflow["plan"]["steps"].as_array().into_iter().flatten().flat_map(entries);
        steps.find_map(|(step, body)| match (step.as_str(), body["name"].as_str()) {
            ("env", Some(variable)) if is_for_running(variable) => None,
            ("env" | "multienv", variable) => Some(format!(
                "the variable {} in the workflow {name}",
                variable.unwrap_or("of a script")
            )),
            _ => ["-var", "-target", "TF_VAR_"]
                .into_iter()
                .find(|word| body.to_string().contains(word))
                .map(|word| format!("{word} in the workflow {name}")),
        })
    }

    pub fn projects<'a>(
        &self,
        repository: &Repository,
        modules: &'a BTreeMap<&str, Module>,
        stacks: &mut Stacks,
    ) -> Vec<Project<'a>> {
        let (mut projects, units) = (Vec::new(), repository.terragrunt_folders());
        for (index, entry) in self.projects.iter().flatten().enumerate() {
            let about = format!("{FILE}: {}", entry.name.as_ref().unwrap_or(&entry.dir));
            let mut remarks = BTreeSet::from_iter(REPLACED.iter().filter_map(|(key, instead)| {
                self.written["projects"][index].get(key)?;
                Some(format!("{key} is not carried over: {instead}"))
            }));
            let fits = entry.folders();
            let before = projects.len();
            for (folder, module) in modules.iter().filter(|(folder, _)| fits(folder)) {
                let mut project = entry.project(folder, module);
                let own = format!("env/{}.tfvars", project.workspace);
                if let Some(name) = &entry.workflow {
                    remarks.extend(self.follow(name, &mut project));
                }
                // Atlantis adds this file to every plan, after a workflow's own arguments.
                if let Some(given) = repository.file(folder, &own).map(values) {
                    project.vars.retain(|name, _| !given.contains_key(name));
                    project.var_files.retain(|file| *file != own);
                    project.var_files.push(own);
                }
                if project.is_incomplete {
                    let text = "its workflow may pass settings that the Stack lacks, so the Stack is suspended";
                    stacks.note(&about, Level::Error, text);
                }
                projects.push(project);
            }
            if projects.len() == before && !units.iter().any(|folder| fits(folder)) {
                stacks.note(&about, Level::Error, "its dir has no module that can be read");
            }
            remarks.into_iter().for_each(|text| stacks.note(&about, Level::Warning, text));
        }
        projects
    }

    /// Gives the project what the workflow gives its plan, and returns what can't be given.
    fn follow(&self, name: &str, project: &mut Project) -> Vec<String> {
        let Some(workflow) = self.workflows.get(name) else {
            project.is_incomplete = true;
            return vec![format!("the workflow {name} is the server's, and is not carried over")];
        };
        let is_step = |step: &Value, name: &str| step == name || step.get(name).is_some();
        // A script then runs the engine.
        project.is_incomplete = workflow["plan"]["steps"].as_array().is_some_and(|steps| {
            !["init", "plan"].iter().all(|name| steps.iter().any(|step| is_step(step, name)))
        });
        let mut left = Vec::new();
        for stage in ["plan", "apply"] {
            let steps = workflow[stage]["steps"].as_array().into_iter().flatten();
            for (step, body) in steps.flat_map(entries) {
                let untaken = match (stage, step.as_str()) {
                    ("plan", "init" | "plan") => take_arguments(&body["extra_args"], project),
                    ("plan", "env") if take_variable(body, project).is_some() => Vec::new(),
                    (_, "apply") => {
                        let words = body["extra_args"]
                            .as_array()
                            .into_iter()
                            .flatten()
                            .filter_map(Value::as_str);
                        words
                            .filter(|word| word.starts_with('-') && !is_needless(word))
                            .map(flag_name)
                            .collect()
                    }
                    _ => vec![String::new()],
                };
                project.is_incomplete |= !untaken.is_empty() && stage == "plan" && step != "run";
                for flag in untaken {
                    let what = if flag.is_empty() { flag } else { format!("{flag} of ") };
                    left.push(format!("{what}a step {step} in {name}'s {stage} is not carried over: see hooks and env"));
                }
            }
        }
        left
    }
}

impl Entry {
    /// Returns a predicate for the folders that the project's `dir` names, which may be a glob.
    fn folders(&self) -> impl Fn(&str) -> bool {
        let dir = furrow_core::joined("", &self.dir).unwrap_or_else(|| self.dir.clone());
        let is_pattern = dir.contains(['*', '?', '[', '{']);
        let pattern = is_pattern
            .then(|| GlobBuilder::new(&dir).literal_separator(true).build().ok())
            .flatten();
        let pattern = pattern.map(|pattern| pattern.compile_matcher());
        move |folder| folder == dir || pattern.as_ref().is_some_and(|one| one.is_match(folder))
    }

    fn project<'a>(&self, folder: &'a str, module: &'a Module) -> Project<'a> {
        let mut project = Project::new(folder, module);
        project.label.clone_from(&self.name);
        project.after = self.depends_on.clone().unwrap_or_default();
        project.group = self.execution_order_group.unwrap_or_default();
        if let Some(workspace) = self.workspace.clone().filter(|name| !name.is_empty()) {
            project.workspace = workspace;
        }
        project.engine = self.terraform_distribution.as_ref().map(|name| match name.as_str() {
            "opentofu" => EngineName::OpenTofu,
            _ => EngineName::Terraform,
        });
        project.version =
            self.terraform_version.as_ref().map(|text| text.trim_start_matches('v').into());
        project
    }
}

/// The text with Atlantis' own variables filled in, unless it needs more of a shell.
fn expanded(text: &str, project: &Project) -> Option<String> {
    let label = project.label.as_deref().unwrap_or_default();
    let mut text = text.to_owned();
    for (name, value) in [("WORKSPACE", project.workspace.as_str()), ("PROJECT_NAME", label)] {
        text = text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value);
    }
    (!text.contains(['$', '`'])).then_some(text)
}

fn take_variable(step: &Value, project: &mut Project) -> Option<()> {
    let (name, value) = (step["name"].as_str()?, step["value"].as_str()?);
    (!furrow_api::is_reserved_env(name)).then(|| project.env.extend([(name.into(), value.into())]))
}

/// Whether an argument changes neither the state that a plan starts from nor what is planned.
fn is_needless(word: &str) -> bool {
    let flags = [
        "-input",
        "-no-color",
        "-reconfigure",
        "-lock",
        "-lock-timeout",
        "-upgrade",
        "-lockfile",
        "-parallelism",
        "-compact-warnings",
        "-concise",
    ];
    let defaults = ["backend", "backend=true", "get", "get=true", "refresh", "refresh=true"];
    flags.contains(&flag_name(word).as_str()) || defaults.contains(&word.trim_start_matches('-'))
}

/// The flag in an argument, without its value, which may be secret.
fn flag_name(word: &str) -> String {
    format!("-{}", word.trim_start_matches('-').split('=').next().unwrap_or_default())
}

/// Gives the project these arguments, and returns the flags that it can't have. An empty one has no name.
fn take_arguments(arguments: &Value, project: &mut Project) -> Vec<String> {
    let given = arguments.as_array().into_iter().flatten().filter_map(Value::as_str);
    // Atlantis joins them, and has a shell split them again.
    let Some(words) = shlex::split(&Vec::from_iter(given).join(" ")) else {
        return vec![String::new()];
    };
    let (mut words, mut untaken) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            untaken.push(String::new());
            continue;
        }
        let (flag, value) =
            (flag_name(&word), word.split_once('=').map(|(_, value)| value.to_owned()));
        let value = value.or_else(|| words.next_if(|next| !next.starts_with('-')));
        match (flag.as_str(), value.and_then(|value| expanded(&value, project)).as_deref()) {
            _ if is_needless(&word) => {}
            ("-var-file", Some(file)) => project.var_files.push(file.into()),
            ("-backend-config", Some(given)) => project.backend_config.push(given.into()),
            ("-var", Some(pair)) if let Some((name, value)) = pair.split_once('=') => {
                project.vars.insert(name.into(), value.into());
            }
            _ => untaken.push(flag),
        }
    }
    untaken
}

/// The Stacks that a project comes after: those that it names, and the group before its own.
pub(super) fn above<'a>(
    project: &Project,
    all: &'a [Project],
    stacks: &mut Stacks,
) -> BTreeSet<&'a str> {
    let group = all.iter().map(|one| one.group).filter(|group| *group < project.group).max();
    let is_named = |one: &Project, name: &String| one.label.as_ref() == Some(name);
    for name in project.after.iter().filter(|name| !all.iter().any(|one| is_named(one, name))) {
        stacks.note(
            &project.name,
            Level::Warning,
            format!("depends_on has {name}, which is not a project"),
        );
    }
    let is_above = |one: &&Project| {
        Some(one.group) == group || project.after.iter().any(|name| is_named(one, name))
    };
    all.iter().filter(is_above).map(|one| one.name.as_str()).collect()
}
