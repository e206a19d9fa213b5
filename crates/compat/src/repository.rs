//! A repository of Terraform code as Stacks.
//!
//! Each root module, or each project of an `atlantis.yaml`, is a `Project` and gives one Stack. A
//! project depends on the one whose backend its `terraform_remote_state` points at.

mod atlantis;
mod code;
mod place;
mod project;
mod terragrunt;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{EngineName, names};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use self::code::Module;
use self::place::StateLocation;
use self::project::Project;
use crate::fields::object_name;
use crate::{Level, Note};

/// Folders under which a module with no backend is there to be called or copied, and not run.
const LIBRARIES: [&str; 9] = [
    "modules", "examples", "example", "tests", "test", "fixtures", "testdata", "vendor", "wrappers",
];

/// What is known of a repository.
pub struct Repository {
    /// Its address.
    pub url: String,
    /// The branch to follow, if not the remote's HEAD.
    pub branch: Option<String>,
    /// The engine for every Stack, whatever the files suggest.
    pub engine: Option<EngineName>,
    /// The text of each file that is [`wanted`], by its path from the root.
    pub files: BTreeMap<String, String>,
}

/// The result of converting a repository.
#[derive(Default)]
pub struct Stacks {
    /// The Stacks, and a StackSet for Terragrunt's units, with no namespace.
    pub manifests: Vec<Value>,
    /// What a person should know or do.
    pub notes: Vec<Note>,
}

/// Whether the file at this path can say anything about a Stack.
pub fn wanted(path: &str) -> bool {
    let (folder, name) = split(path);
    let ends = [".tfvars", ".tfvars.json", ".tfbackend", ".hcl", ".conf", ".config", "-version"];
    !folder.split('/').any(|part| part.starts_with('.'))
        && (code::is_code(name)
            || path == atlantis::FILE
            || ends.iter().any(|end| name.ends_with(end)))
}

/// Whether the engine loads a file of variables with this name by itself.
pub fn is_loaded(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// A path's folder and name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Stacks {
    fn note(&mut self, about: &str, level: Level, text: impl Into<String>) {
        let about = if about.is_empty() { "." } else { about }.into();
        self.notes.push(Note { about, level, text: text.into() });
    }
}

impl Repository {
    /// The Stacks. It fails only if `atlantis.yaml` can't be read.
    pub fn stacks(&self) -> Result<Stacks, String> {
        let mut stacks = Stacks::default();
        let modules = self.modules(&mut stacks);
        let mut projects = self.projects(&modules, &mut stacks)?;
        self.name(&mut projects);
        let places = Vec::from_iter(projects.iter().map(|one| one.place(self)));
        for (project, own) in projects.iter().zip(&places) {
            let mut above = atlantis::above(project, &projects, &mut stacks);
            for (label, wanted) in project.remote_states(self) {
                let owns = |place| wanted.as_ref().is_some_and(|wanted| wanted.is(place));
                let owners = projects.iter().zip(&places).filter(|(_, place)| owns(*place));
                let about = format!("data.terraform_remote_state.{label}");
                let (level, text) = match Vec::from_iter(owners)[..] {
                    [(owner, place)] => {
                        above.insert(&owner.name);
                        if !place.is_local() {
                            continue;
                        }
                        let advice = "Move that state to a backend, or read it with stackOutput";
                        (Level::Needs, format!("{about} reads a file that no runner has. {advice}"))
                    }
                    _ => {
                        let advice = "If a Stack makes that state, add it to dependsOn";
                        (Level::Warning, format!("{about} fits no single Stack. {advice}"))
                    }
                };
                stacks.note(&project.name, level, text);
            }
            above.remove(project.name.as_str());
            for need in project.needs(self, own) {
                stacks.note(&project.name, Level::Needs, need);
            }
            let is_twin = |(other, place): &(&Project, &StateLocation)| {
                other.name != project.name && own.is(place)
            };
            let twin = projects.iter().zip(&places).find(is_twin);
            if let Some((other, _)) = twin {
                let text =
                    format!("it seems to have the state of {}, so it is suspended", other.name);
                stacks.note(&project.name, Level::Error, text);
            }
            // With another state or other variables, its first plan could make or destroy everything.
            let is_ready = !own.is_local()
                && own.lacks().is_none()
                && twin.is_none()
                && !project.is_incomplete;
            stacks.manifests.push(project.manifest(self, is_ready, &above));
        }
        Ok(stacks)
    }

    /// The file at `path` from `folder`.
    fn file(&self, folder: &str, path: &str) -> Option<&str> {
        self.files.get(&furrow_core::joined(folder, path)?).map(String::as_str)
    }

    /// Each folder's module, if all its files can be read.
    fn modules(&self, stacks: &mut Stacks) -> BTreeMap<&str, Module> {
        let (mut modules, mut unread) = (BTreeMap::<_, Module>::new(), BTreeSet::new());
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|(path, _)| furrow_core::formats::hcl::is_override(path));
        for (path, text) in files {
            let (folder, name) = split(path);
            if code::is_code(name)
                && let Err(why) = modules.entry(folder).or_default().add(name, text)
            {
                stacks.note(path, Level::Error, format!("{why}, so its folder has no Stack"));
                unread.insert(folder);
            }
        }
        modules.retain(|folder, _| !unread.contains(folder));
        let units = self.terragrunt_folders();
        if !units.is_empty() {
            modules.retain(|folder, module| {
                module.backend.is_some()
                    && !units.contains(folder)
                    && !self.is_named_by_terragrunt(folder)
            });
        }
        modules
    }

    fn projects<'a>(
        &self,
        modules: &'a BTreeMap<&str, Module>,
        stacks: &mut Stacks,
    ) -> Result<Vec<Project<'a>>, String> {
        let config = self.files.get(atlantis::FILE).map(|text| atlantis::Config::read(text));
        let config = config.transpose()?.unwrap_or_default();
        self.add_terragrunt(&config, stacks);
        let mut projects = config.projects(self, modules, stacks);
        let called = BTreeSet::from_iter(modules.iter().flat_map(|(folder, module)| {
            module.calls.iter().filter_map(|source| furrow_core::joined(folder, source))
        }));
        let mut passed_over = BTreeMap::<String, Vec<&str>>::new();
        for (folder, module) in modules {
            let is_called = called.contains(*folder) && module.backend.is_none();
            if is_called || projects.iter().any(|one| one.folder == *folder) {
                continue;
            }
            let library = folder.split('/').find(|part| LIBRARIES.contains(part));
            let why = match library.filter(|_| module.backend.is_none()) {
                Some(library) => format!("it is under {library} and has no backend"),
                None if !config.discovers() => format!("{} does not list it", atlantis::FILE),
                None => {
                    projects.push(Project::new(folder, module));
                    continue;
                }
            };
            passed_over.entry(why).or_default().push(folder);
        }
        for (why, folders) in passed_over {
            let others = match folders.len() - 1 {
                0 => String::new(),
                more => format!(". The same goes for {more} more"),
            };
            stacks.note(folders[0], Level::Warning, format!("gets no Stack, since {why}{others}"));
        }
        config.note_pull_requests(self, stacks);
        for project in &mut projects {
            project.pull_requests =
                config.pull_requests(self, |has_folder| has_folder(project.folder));
        }
        Ok(projects)
    }

    /// The last part of its address.
    fn own_name(&self) -> &str {
        let own = self.url.trim_end_matches('/').trim_end_matches(".git");
        own.rsplit(['/', ':']).next().unwrap_or_default()
    }

    /// Gives each a name that Kubernetes takes, and that no other has.
    fn name(&self, projects: &mut [Project]) {
        let (own, mut taken) = (self.own_name(), BTreeSet::new());
        for project in projects {
            let folder = if project.folder.is_empty() { own } else { project.folder };
            let words = match (&project.label, project.workspace.as_str()) {
                (Some(label), _) => label.clone(),
                (None, "default") => folder.into(),
                (None, workspace) => format!("{folder}-{workspace}"),
            };
            // The end of a long path tells more than its start.
            let whole = plain_name(&words);
            let mut ends =
                std::iter::successors(Some(&*whole), |rest| Some(rest.split_once('-')?.1));
            let end = ends.find(|end| end.len() <= 56).unwrap_or(&whole);
            let stem = if end.is_empty() { "stack".into() } else { names::stem(end, 56) };
            project.name = stem.clone();
            for number in 2.. {
                if taken.insert(project.name.clone()) {
                    break;
                }
                project.name = format!("{stem}-{number}");
            }
        }
    }
}

/// The words with one dash between them, and with no accents, which systems save in different ways.
fn plain_name(words: &str) -> String {
    let bare: String = words.nfkd().filter(|c| !is_combining_mark(*c)).collect();
    Vec::from_iter(object_name(&bare).split('-').filter(|word| !word.is_empty())).join("-")
}
