//! Which versions of an engine a module and the local modules that it calls allow.

use std::collections::BTreeMap;

use furrow_api::{Constraint, EngineName};
use furrow_core::formats::hcl::is_override;

use super::{Module, parent};
use crate::hcl::Required;

/// From this version on, OpenTofu reads `language` blocks, and no `required_version` in a `.tf` file.
const NEWER_OPENTOFU: &str = ">= 1.12";

/// The name of the file that OpenTofu reads in place of this one, if this is one that Terraform reads.
fn tofu_twin(path: &str) -> Option<String> {
    match path.rsplit_once(".tf") {
        Some((stem, ending @ ("" | ".json"))) => Some(format!("{stem}.tofu{ending}")),
        _ => None,
    }
}

fn all_of<'a>(texts: impl Iterator<Item = &'a str>) -> Constraint {
    texts.filter_map(Constraint::parse).fold(Constraint::default(), |all, one| all.and(&one))
}

/// The `required_version`s of these files. In each folder, an override file's take the place of the others.
fn versions<'a>(
    files: impl Iterator<Item = (&'a String, &'a Required)>,
) -> impl Iterator<Item = &'a str> {
    let mut files = Vec::from_iter(files.filter(|(_, required)| !required.versions.is_empty()));
    files.sort_by_key(|(path, _)| is_override(path));
    let mut folders = BTreeMap::<&str, Vec<&str>>::new();
    for (path, required) in files {
        let known = folders.entry(parent(path)).or_default();
        if is_override(path) {
            known.clear();
        }
        known.extend(required.versions.iter().map(String::as_str));
    }
    folders.into_values().flatten()
}

impl Module {
    fn files_of(&self, engine: EngineName) -> impl Iterator<Item = (&String, &Required)> {
        self.required.iter().filter(move |(path, _)| match tofu_twin(path) {
            Some(twin) => engine == EngineName::Terraform || !self.required.contains_key(&twin),
            None => engine == EngineName::OpenTofu,
        })
    }

    /// The versions of this engine that the module asks for.
    pub fn required_version(&self, engine: EngineName) -> Constraint {
        let has_language = self.files_of(engine).any(|(_, required)| !required.language.is_empty());
        if engine == EngineName::OpenTofu && has_language {
            return self.required_by_newer_opentofu();
        }
        all_of(versions(self.files_of(engine)))
    }

    /// The versions of OpenTofu that run the module whatever its `.tf` files ask for.
    pub fn required_by_newer_opentofu(&self) -> Constraint {
        let files = || self.files_of(EngineName::OpenTofu);
        let own = versions(files().filter(|(path, _)| tofu_twin(path).is_none()));
        let language = files().flat_map(|(_, required)| &required.language).map(String::as_str);
        all_of(own.chain(language).chain([NEWER_OPENTOFU]))
    }
}
