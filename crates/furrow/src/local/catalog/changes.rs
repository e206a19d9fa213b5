//! Which Stacks differ from what they were at an earlier revision.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use furrow_source::{Layout, Reach};

use super::{Catalog, Entry, Files};
use crate::cluster::Flags;
use crate::local::{Purpose, Session, Stop};

impl Catalog {
    /// For each subject, whether it may differ from what it was at `revision`. Where only a plan can
    /// tell what it reads, it is planned for that.
    pub async fn changed_since(
        &self,
        revision: &str,
        files: &Files,
        flags: &Flags,
        stop: &Stop,
    ) -> Result<Vec<bool>> {
        let tree = self.tree.as_ref().context("--changed-since needs --working-tree")?;
        let changed = tree.changed_since(revision).await?;
        let differs =
            |path: &Path| changed.iter().any(|one| one.starts_with(path) || path.starts_with(one));
        // Of a file that Git does not see, nothing is known.
        let recorded = tree.files().await?;
        let is_edited = |file: &String| {
            tree.path_of(file.as_ref())
                .is_none_or(|path| !recorded.contains(&path) || differs(&path))
        };
        let is_manifest = |path: &Path| {
            path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
        };
        let gone = Vec::from_iter(
            changed.iter().filter(|path| !recorded.contains(*path) && is_manifest(path)),
        );
        let has_lost = |folder: PathBuf| gone.iter().any(|path| path.starts_with(&folder));
        let all = self.object_files.iter().any(is_edited)
            || files.paths.iter().filter_map(|path| tree.path_of(path)).any(has_lost);
        let mut found = Vec::new();
        // Keeping the snapshot alive between iterations means that it is built only once.
        let mut snapshot = None;
        for subject @ Entry { stack, file, reads_tree, .. } in &self.subjects {
            if all || is_edited(file) || !reads_tree {
                found.push(all || is_edited(file) || stack.spec.source().inline.is_none());
                continue;
            }
            found.push(
                match Layout::of(stack).read(snapshot.insert(self.snapshot(stack).await?)) {
                    // A module that can't be read counts as changed, so that its plan reports the error.
                    Err(_) => true,
                    Ok(module) if module.scope.iter().any(|path| differs(path.as_ref())) => true,
                    Ok(module) if changed.is_empty() || stays_in_scope(subject, module.reach) => {
                        false
                    }
                    Ok(_) => {
                        anstream::eprintln!(
                            "Planning {} to see which files it reads",
                            subject.name()
                        );
                        let mut session =
                            Session::open(self, subject, flags, Purpose::Plan, stop.clone())?;
                        let reads = session.observe().await;
                        session.close().await;
                        reads?.is_none_or(|reads| {
                            reads.iter().any(|(path, _)| differs(path.as_ref()))
                        })
                    }
                },
            );
        }
        Ok(found)
    }
}

/// Whether nothing in the code or in the spec could read a file outside the module's own. Helm reads only the chart.
fn stays_in_scope(Entry { stack, .. }: &Entry, reach: Reach) -> bool {
    let Some(spec) = stack.spec.as_stack() else { return true };
    let given = serde_json::json!((&spec.vars, &spec.env, &spec.files, &spec.backend)).to_string();
    reach == Reach::Scope && spec.hooks.is_none() && Reach::of(&given, 0) == Reach::Scope
}
