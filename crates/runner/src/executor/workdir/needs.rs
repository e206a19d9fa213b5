//! Reading what the modules in a working folder need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use furrow_core::Needs;
use serde_json::Value;

use crate::executor::Folder;

/// The override that gives the module the Stack's backend, or sends a `local` backend's state to
/// where the runner watches for it.
pub(crate) const OVERRIDE: &str = "zz_furrow_override.tf.json";
/// Where `init` lists the modules.
const MANIFEST: &str = ".terraform/modules/modules.json";

/// A folder that is not there has no code: an earlier `init` may have listed it.
fn code(folder: &Path) -> Option<Vec<(String, String)>> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    (names.filter(|name| name != OVERRIDE && furrow_core::formats::hcl::is_code(name)))
        .map(|name| {
            Some((name.clone(), furrow_core::decode(&fs::read(folder.join(name)).ok()?).ok()?))
        })
        .collect()
}

impl Folder {
    /// `init` notes where a link to a local module has led, and would never look again.
    pub(crate) fn forget_moved_modules(&mut self) -> io::Result<()> {
        let file = self.module().join(MANIFEST);
        let Ok(json) = fs::read(&file) else { return Ok(()) };
        let mut manifest: Value = serde_json::from_slice(&json).unwrap_or_default();
        let Some(modules) = manifest.get_mut("Modules").and_then(|all| all.as_array_mut()) else {
            return Ok(());
        };
        let has_moved = |module: &Value| {
            let [key, source, folder] =
                ["Key", "Source", "Dir"].map(|field| module[field].as_str().unwrap_or_default());
            let caller = key.rsplit_once('.').map_or("", |(caller, _)| caller);
            let from =
                modules.iter().find(|one| one["Key"] == caller).and_then(|one| one["Dir"].as_str());
            let place = |path: PathBuf| self.module().join(path).canonicalize().ok();
            source.starts_with('.')
                && place(Path::new(from.unwrap_or(".")).join(source)) != place(folder.into())
        };
        let (moved, kept): (Vec<_>, Vec<_>) = modules.iter().cloned().partition(has_moved);
        if moved.is_empty() {
            return Ok(());
        }
        *modules = kept;
        self.stamp.init.clear();
        fs::write(file, manifest.to_string())
    }

    /// The folders of the modules that `init` has listed, from the root module's.
    fn listed_modules(&self) -> Vec<String> {
        let manifest = fs::read(self.module().join(MANIFEST)).unwrap_or_default();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let listed = manifest["Modules"].as_array().into_iter().flatten();
        listed.filter_map(|one| one["Dir"].as_str()).map(String::from).collect()
    }

    /// Reads what the modules' code needs from `init`. Remote modules are covered only once `init` has fetched them.
    pub(crate) fn needs(&self) -> Option<Needs> {
        Needs::read(&self.listed_modules(), |folder| code(&self.module().join(folder)))
    }

    /// Every word in the modules' code. The name of each type that they use is among them, in HCL or in
    /// JSON, and whatever construct names it.
    pub(crate) fn words(&self) -> BTreeSet<String> {
        let mut words = BTreeSet::new();
        for folder in BTreeSet::from_iter(self.listed_modules().into_iter().chain([".".into()])) {
            for (_, text) in code(&self.module().join(folder)).unwrap_or_default() {
                let found = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
                words.extend(BTreeSet::from_iter(found).into_iter().map(String::from));
            }
        }
        words
    }
}
