//! A repository of Terragrunt's as one StackSet. Its files are only searched for words, and a person reads
//! the result before anything runs.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_api::{EngineName, names};
use furrow_core::terragrunt::{STACK_FILE, UNIT_FILE};
use serde_json::{Value, json};

use super::atlantis::Config;
use super::code::{self, Module};
use super::project::Project;
use super::{Repository, Stacks, plain_name, split};
use crate::Level;
use crate::fields::trimmed;

/// Folders under which a unit or a stack file is a template for others, or a test.
const CATALOGS: [&str; 7] =
    ["catalog", "units", "modules", "examples", "test", "tests", "fixtures"];
/// The most patterns that a StackSet may exclude.
const MAX_EXCLUDED: usize = 64;

fn is_below(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

/// Whether an expression reads what a stack file would give the unit.
fn reads_values(text: &str) -> bool {
    let code = text
        .lines()
        .filter_map(|line| line.split('#').next())
        .filter(|line| !line.trim_start().starts_with("//"));
    code.into_iter().any(|line| {
        line.match_indices("values.").any(|(at, word)| {
            let is_part =
                line[..at].ends_with(|c: char| c.is_alphanumeric() || "\"/._-".contains(c));
            !is_part && line[at + word.len()..].starts_with(char::is_alphabetic)
        })
    })
}

impl Repository {
    fn terragrunt_files(&self) -> impl Iterator<Item = (&str, &str, &String)> {
        let files = self.files.iter().map(|(path, text)| (split(path), text));
        files
            .filter(|((_, name), _)| name.ends_with(".hcl") && !name.starts_with('.'))
            .map(|((folder, name), text)| (folder, name, text))
    }

    /// Every folder with a unit or a stack file.
    pub(super) fn terragrunt_folders(&self) -> BTreeSet<&str> {
        let marked =
            self.terragrunt_files().filter(|(_, name, _)| [UNIT_FILE, STACK_FILE].contains(name));
        marked.map(|(folder, ..)| folder).collect()
    }

    /// Whether one of Terragrunt's files may have this folder as a source.
    pub(super) fn is_named_by_terragrunt(&self, folder: &str) -> bool {
        let name = format!("/{}", split(folder).1);
        self.terragrunt_files().any(|(.., text)| text.contains(&name))
    }

    /// Those of the folders that are there to be run.
    fn live_folders(&self, config: &Config) -> BTreeSet<&str> {
        let all = self.terragrunt_folders();
        let is_live = |folder: &&str| {
            if !config.discovers() {
                return config.lists(folder);
            }
            let text =
                self.file(folder, UNIT_FILE).or(self.file(folder, STACK_FILE)).unwrap_or_default();
            let has_code = self
                .files
                .keys()
                .map(|path| split(path))
                .any(|(own, name)| own == *folder && code::is_code(name));
            let has_units_below =
                all.iter().any(|other| other != folder && is_below(other, folder));
            let is_only_included = has_units_below
                && !has_code
                && !["source", "include"].iter().any(|word| text.contains(word));
            let is_template =
                reads_values(text) && self.file(folder, "terragrunt.values.hcl").is_none();
            !is_only_included && !is_template
        };
        let live = BTreeSet::from_iter(all.iter().copied().filter(is_live));
        let is_plain = |folder: &str| !folder.split('/').any(|part| CATALOGS.contains(&part));
        // A folder has a twin if a live folder differs from it only where it says `test`, as `envs/prod/app` does
        // from `envs/test/app`.
        let has_twin = |folder: &str| {
            let parts = Vec::from_iter(folder.split('/'));
            live.iter()
                .filter(|other| is_plain(other) && other.split('/').count() == parts.len())
                .any(|other| {
                    other
                        .split('/')
                        .zip(&parts)
                        .all(|(theirs, own)| theirs == *own || *own == "test")
                })
        };
        let is_in_catalog =
            |folder: &str| config.discovers() && !is_plain(folder) && !has_twin(folder);
        let own = BTreeSet::from_iter(live.iter().copied().filter(|folder| !is_in_catalog(folder)));
        if own.is_empty() { live } else { own }
    }

    /// Patterns for the folders below `top` that a StackSet would take, and that are not `live`.
    fn excluded(&self, top: &str, live: &BTreeSet<&str>) -> BTreeSet<String> {
        let with_code =
            self.files.keys().map(|path| split(path)).filter(|(_, name)| code::is_code(name));
        let found = with_code.map(|(folder, _)| folder).chain(self.terragrunt_folders());
        let mut patterns = BTreeSet::new();
        for folder in
            found.filter(|folder| *folder != top && is_below(folder, top) && !live.contains(folder))
        {
            let above = Path::new(folder).ancestors().filter_map(Path::to_str);
            let widest =
                above.take_while(|one| !live.iter().any(|unit| is_below(unit, one))).last();
            patterns.insert(match widest {
                Some(widest) if widest != folder => format!("{}/**", globset::escape(widest)),
                _ => globset::escape(folder),
            });
        }
        patterns
    }

    fn terragrunt_engine(&self, folder: &str, config: &Config) -> Value {
        let module = Module::default();
        let mut project = Project::new(folder, &module);
        config.give_engine(&mut project);
        let lines = self.terragrunt_files().flat_map(|(.., text)| text.lines());
        if let Some(line) =
            lines.into_iter().find(|line| line.trim_start().starts_with("terraform_binary"))
        {
            project.engine = Some(if line.contains("tofu") {
                EngineName::OpenTofu
            } else {
                EngineName::Terraform
            });
        }
        let lock = self.file(folder, ".terraform.lock.hcl").unwrap_or_default();
        let has_had_terraform = lock.contains("registry.terraform.io/")
            || project.version.is_some()
            || project.pinned(self, ".terraform-version").is_some();
        // Terragrunt runs OpenTofu unless it is told otherwise.
        project.engine = project.engine.or((!has_had_terraform).then_some(EngineName::OpenTofu));
        let mut engine = project.engine(self);
        engine["terragrunt"] = json!(
            project.pinned(self, ".terragrunt-version").filter(|text| text.starts_with("1."))
        );
        trimmed(engine)
    }

    /// Adds a StackSet for the units and the stack files, and a Stack for a unit at the root.
    pub(super) fn add_terragrunt(&self, config: &Config, stacks: &mut Stacks) {
        let mut live = self.live_folders(config);
        let Some(first) = live.first().copied() else { return };
        let name = names::stem(&plain_name(self.own_name()), 30);
        let name = if name.is_empty() { "units".into() } else { name };
        let has_backend = self.terragrunt_files().any(|(.., text)| text.contains("backend"))
            || self
                .files
                .iter()
                .any(|(path, text)| code::is_code(split(path).1) && text.contains("backend \""));
        let has_local_backend =
            self.terragrunt_files().any(|(.., text)| text.contains("\"local\""));
        let is_ready = has_backend && !has_local_backend;
        if !is_ready {
            let text = "its states seem to be files, so it is suspended. Run furrow state push for each unit that has one, and then remove suspend";
            stacks.note(&name, Level::Needs, text);
        }
        let unmet = Vec::from_iter(
            live.iter().filter_map(|folder| Some((*folder, config.unit_workflow(folder)?))),
        );
        for (folder, what) in &unmet {
            stacks.note(folder, Level::Error, format!("Atlantis gives it {what}, so the StackSet is suspended. Put that in environments, and remove suspend"));
        }
        let is_ready = is_ready && unmet.is_empty();
        let left_out = self.terragrunt_folders().into_iter().filter(|folder| {
            !live.contains(folder) && !live.iter().any(|unit| is_below(unit, folder))
        });
        if let all @ [_, ..] = &Vec::from_iter(left_out)[..] {
            let text = format!(
                "{} folders are left out as templates, tests or no projects, such as {}. See folders.exclude",
                all.len(),
                all[..all.len().min(5)].join(", ")
            );
            stacks.note(&name, Level::Warning, text);
        }
        let git = trimmed(json!({"url": self.url, "branch": self.branch}));
        let engine = self.terragrunt_engine(first, config);
        let mut spec = trimmed(
            json!({"source": {"git": git}, "approval": "Manual", "engine": engine, "suspend": (!is_ready).then_some(true)}),
        );
        if let Some(pulls) =
            config.pull_requests(self, |has_folder| live.iter().any(|unit| has_folder(unit)))
        {
            spec["pullRequests"] = pulls;
        }
        let manifest = |kind, spec| json!({"apiVersion": names::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
        if live.remove("") {
            stacks.manifests.push(manifest("Stack", spec.clone()));
        }
        let Some(first) = live.first() else { return };
        let above = Path::new(first).ancestors().skip(1).filter_map(Path::to_str);
        let top = above
            .into_iter()
            .find(|one| live.iter().all(|unit| unit != one && is_below(unit, one)))
            .unwrap_or_default();
        let pattern = Path::new(&globset::escape(top)).join("**");
        let excluded = self.excluded(top, &live);
        if excluded.len() > MAX_EXCLUDED {
            stacks.note(&name, Level::Error, format!("over {MAX_EXCLUDED} folders among its units are no units. Split it by narrower patterns"));
        }
        let others = live.iter().filter(|folder| self.terragrunt_engine(folder, config) != engine);
        if let Some(folder) = others.into_iter().next() {
            stacks.note(folder, Level::Needs, "it seems to use another engine or version than the StackSet has. Give it that in environments");
        }
        let folders = trimmed(json!({"pattern": pattern, "exclude": excluded}));
        stacks
            .manifests
            .push(manifest("StackSet", json!({"folders": folders, "template": {"spec": spec}})));
    }
}
