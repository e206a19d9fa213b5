//! Where in a snapshot a module or a chart is.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_api::{Subject, SubjectKind};
use furrow_core::formats::hcl::{parse_body, with_stack};
use furrow_core::terragrunt::{CACHE, STACK_FILE, UNIT_FILE};
use furrow_core::{Digest, Hasher};
use furrow_core::{Problem, Reads};

use crate::chart::{self, CHART};
use crate::file::File;
use crate::module::Scope;
use crate::snapshot::Submodule;
use crate::{Module, Reach, Snapshot};

/// Where a Stack's module, or a Release's chart, is.
#[derive(Clone, PartialEq)]
pub struct Layout {
    /// Which of the two.
    pub kind: SubjectKind,
    /// Its folder.
    pub path: String,
    /// Its files of variables or values, relative to that.
    pub files: Vec<String>,
}

fn code<'a>(snapshot: &'a Snapshot, path: &str) -> Vec<File<'a>> {
    let Some(folder) = snapshot.resolve("", path) else { return Vec::new() };
    let is_own = |file: &File| {
        let name = file.path[folder.len()..].trim_start_matches('/');
        !name.contains('/') && furrow_core::formats::hcl::is_code(name)
    };
    snapshot.under(&folder).filter(is_own).collect()
}

impl Layout {
    /// What the spec says.
    pub fn of(stack: &Subject) -> Self {
        Self {
            kind: stack.subject_kind(),
            path: stack.spec.path().to_owned(),
            files: stack.spec.input_files().to_vec(),
        }
    }

    /// Reads the module or the chart.
    pub fn read(&self, snapshot: &Snapshot) -> Result<Module, Problem> {
        match self.kind {
            SubjectKind::Stack => Module::read(snapshot, &self.path, &self.files),
            SubjectKind::Release => Module::read_chart(snapshot, &self.path, &self.files),
        }
    }

    /// Whether what was read from `old` is what would be read from `new`. It reads no file.
    pub fn stands(&self, module: &Module, old: &Snapshot, new: &Snapshot) -> bool {
        // A module or chart at the root uses every file, or is located by which folders exist, so it is always read
        // again.
        let is_below_root = new.resolve("", &self.path).is_some_and(|folder| !folder.is_empty());
        is_below_root && !module.scope.contains("") && old.is_alike(new, &module.scope)
    }

    /// Every folder of the snapshot, but its root, that has a module, or else a chart.
    pub fn folders(kind: SubjectKind, snapshot: &Snapshot) -> Vec<String> {
        let marks = |name: &str| match kind {
            SubjectKind::Stack => {
                furrow_core::formats::hcl::is_code(name) || [UNIT_FILE, STACK_FILE].contains(&name)
            }
            SubjectKind::Release => name == CHART,
        };
        let files = snapshot.under("").filter_map(|file| file.path.rsplit_once('/'));
        let folders: BTreeSet<_> = files
            .filter(|(folder, name)| marks(name) && !folder.contains(CACHE))
            .map(|(folder, _)| folder)
            .collect();
        folders.into_iter().map(Into::into).collect()
    }

    /// Whether anything that it uses, or was seen to read, may differ between two snapshots.
    pub fn differs(&self, reads: &Reads, one: &Snapshot, other: &Snapshot) -> bool {
        self.digest(reads, one) != self.digest(reads, other)
    }

    /// A digest of all that it uses or was seen to read, or of why that can't be told. It fetches no submodule.
    pub fn digest(&self, reads: &Reads, snapshot: &Snapshot) -> Digest {
        // One submodule may lead to another, so with any in use they all count.
        let used = self.missing_submodule(snapshot).map(|used| used.map(|_| &snapshot.submodules));
        let module = self.read(snapshot).and_then(|one| one.with_reads(snapshot, reads.clone()));
        Digest::of(format!("{:?}", (module.map(|module| module.digest), used)))
    }

    /// A digest of the files of code in the folder at `path`. It reads none of them.
    pub fn code_digest(snapshot: &Snapshot, path: &str) -> Digest {
        let mut hasher = Hasher::default();
        for file in code(snapshot, path) {
            hasher.part(file.path).part(&*file.entry.id);
        }
        hasher.digest()
    }

    /// The address of each resource and module call that the code in that folder has. `None` if some of
    /// that can't be read.
    pub fn blocks(snapshot: &Snapshot, path: &str) -> Option<BTreeSet<String>> {
        let mut blocks = BTreeSet::new();
        for file in code(snapshot, path) {
            let text = file.text().ok().filter(|_| !file.path.ends_with(".json"))?;
            let address = |block: &hcl_edit::structure::Block| match (
                block.ident.as_str(),
                &block.labels[..],
            ) {
                ("resource", [kind, name]) => Some(format!("{}.{}", kind.as_str(), name.as_str())),
                ("module", [name]) => Some(format!("module.{}", name.as_str())),
                _ => None,
            };
            blocks.extend(with_stack(|| {
                Some(Vec::from_iter(parse_body(&text).ok()?.blocks().filter_map(address)))
            })?);
        }
        Some(blocks)
    }

    /// Whether the snapshot has nothing at its path.
    pub fn is_missing(&self, snapshot: &Snapshot) -> bool {
        let folder = snapshot.resolve("", &self.path);
        folder.is_none_or(|folder| snapshot.under(&folder).next().is_none())
            && snapshot.terragrunt_role(&self.path).is_none()
            && self.missing_submodule(snapshot).is_ok_and(|used| used.is_none())
    }

    /// A submodule that has, or may have, some of its files.
    pub(crate) fn missing_submodule(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Option<Submodule>, Problem> {
        let folder = match self.kind {
            SubjectKind::Stack => snapshot.resolve("", &self.path),
            SubjectKind::Release => chart::folder(snapshot, &self.path),
        };
        if !snapshot.has_submodules() {
            return Ok(None);
        }
        let Some(folder) = folder else { return Ok(None) };
        let mut scope = Scope::new(snapshot);
        match self.kind {
            SubjectKind::Stack => drop(scope.add_modules(&folder)?),
            SubjectKind::Release => scope.add_charts(&folder)?,
        }
        self.files
            .iter()
            .filter_map(|name| snapshot.resolve(&folder, name))
            .for_each(|file| scope.add(file));
        if scope.reach == Reach::Outside || snapshot.terragrunt_role(&self.path).is_some() {
            scope.add(String::new());
        }
        let overlaps = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
        let is_used = |one: &&Submodule| {
            scope.paths.iter().any(|path| overlaps(path.as_ref(), one.path.as_ref()))
        };
        Ok(snapshot.submodules.iter().find(is_used).cloned())
    }
}
