//! Adding what a plan was seen to read to what the code says that a module uses.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_core::{Digest, Hasher, Problem, Read, Reads};

use super::Module;
use super::scope::{is_kustomization, without_manifests};
use crate::file::File;
use crate::snapshot::Snapshot;

impl Module {
    fn covers(&self, path: &str) -> bool {
        self.scope.iter().any(|own| Path::new(path).starts_with(own))
    }

    /// The reads that [`Self::code`] does not account for: those outside the scope, and those of the
    /// manifests that it leaves out. This blocks.
    pub fn unaccounted(&self, snapshot: &Snapshot, reads: &Reads) -> Reads {
        reads.keeping(|path, read| match read {
            Read::Opened if self.covers(path) => snapshot.file(path).is_some_and(|file| {
                is_kustomization(path)
                    || without_manifests(&file, false).is_ok_and(|rest| rest.is_some())
            }),
            _ if self.covers(path) => false,
            // The folders above the module are there for as long as it is.
            Read::Checked | Read::Opened => {
                !self.scope.iter().any(|own| Path::new(own).starts_with(path))
            }
            Read::Listed | Read::Whole => true,
        })
    }

    /// The module, with these reads in its digest. A path that is not there adds nothing to that, so
    /// a look for a temporary file changes no plan's id. This blocks.
    pub fn with_reads(&self, snapshot: &Snapshot, reads: Reads) -> Result<Self, Problem> {
        let mut found = Vec::new();
        for (path, read) in reads.iter() {
            let Some(path) = snapshot.resolve("", path).map(|target| [path.to_owned(), target])
            else {
                // A link that leads out of the source.
                found.extend(snapshot.file(path).map(content).transpose()?);
                continue;
            };
            for path in BTreeSet::from(path) {
                found.extend(self.found_at(snapshot, &path, read)?);
            }
        }
        let mut hasher = Hasher::default();
        found.iter().fold(hasher.part(self.code.as_str()), Hasher::part);
        let digest = if found.is_empty() { self.code.clone() } else { hasher.digest() };
        Ok(Self { digest, reads, ..self.clone() })
    }

    /// What such a read of this path finds.
    fn found_at(
        &self,
        snapshot: &Snapshot,
        path: &str,
        read: Read,
    ) -> Result<Vec<String>, Problem> {
        let mut below = snapshot.under(path);
        Ok(match (read, snapshot.file(path)) {
            (Read::Whole, _) => {
                let outside = below.filter(|file| !self.covers(file.path));
                outside
                    .filter_map(|file| unless_manifest(file).transpose())
                    .collect::<Result<_, _>>()?
            }
            (Read::Checked, Some(File { entry, .. })) if entry.target().is_none() => {
                vec![format!("{path:?} {:?} {}", entry.kind, entry.size)]
            }
            (_, Some(file)) => vec![content(file)?],
            (Read::Listed, None) => {
                let names = below
                    .filter_map(|file| Path::new(file.path).strip_prefix(path).ok()?.iter().next());
                Vec::from_iter(
                    BTreeSet::from_iter(names).iter().map(|name| format!("{path:?} has {name:?}")),
                )
            }
            (_, None) => Vec::from_iter(below.next().map(|_| format!("{path:?} is a folder"))),
        })
    }

    /// The paths at or below which a change may matter to it.
    pub fn used_paths(&self) -> BTreeSet<String> {
        self.scope.iter().cloned().chain(self.reads.iter().map(|(path, _)| path.into())).collect()
    }

    /// The paths that the module uses, and the targets of any links among them.
    pub fn watched_paths(&self, snapshot: &Snapshot) -> BTreeSet<String> {
        let used = self.used_paths();
        let targets = Vec::from_iter(used.iter().filter_map(|path| snapshot.resolve("", path)));
        used.into_iter().chain(targets).collect()
    }

    /// The digest of the whole source but for Furrow's manifests, if the source has more than the module. This blocks.
    pub fn whole_source(&self, snapshot: &Snapshot) -> Result<Option<Digest>, Problem> {
        let whole = self.with_reads(snapshot, Reads::everything())?.digest;
        Ok((whole != self.code).then_some(whole))
    }
}

/// The text to hash for a file that a plan opened. The commit that approves a plan must not change that
/// plan's id, so a manifest is hashed without its `approvePlan:` line.
fn content(file: File) -> Result<String, Problem> {
    let digest = match without_manifests(&file, false)? {
        Some(_) => {
            let text = file.text()?;
            let lines = text.lines().filter(|line| !line.trim_start().starts_with("approvePlan:"));
            Digest::of(Vec::from_iter(lines).join("\n"))
        }
        None => file.digest()?.clone(),
    };
    Ok(format!("{:?} {:?} {digest}", file.path, file.entry.kind))
}

/// The text to hash for a file that a plan may or may not read. It leaves out kustomizations and Furrow's own
/// manifests, and uses any other file's id in place of its content.
fn unless_manifest(file: File) -> Result<Option<String>, Problem> {
    Ok(match without_manifests(&file, false)? {
        _ if is_kustomization(file.path) => None,
        Some(rest) if rest.trim().is_empty() => None,
        Some(rest) => Some(format!("{:?} {}", file.path, Digest::of(rest))),
        None => Some(format!("{:?} {:?} {}", file.path, file.entry.kind, file.entry.id)),
    })
}
