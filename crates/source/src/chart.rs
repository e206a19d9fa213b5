//! What one Helm chart uses of a snapshot.

use std::collections::BTreeSet;

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::formats::yaml;

use crate::file::File;
use crate::module::Scope;
use crate::snapshot::Snapshot;
use crate::{Module, VarFile, sops};

pub(crate) const CHART: &str = "Chart.yaml";

fn file<'a>(snapshot: &'a Snapshot, folder: &str, name: &str) -> Option<File<'a>> {
    snapshot.file(&snapshot.resolve(folder, name)?)
}

/// The chart's folder. A packaged chart has all its files in one, which is named after it.
pub(crate) fn folder(snapshot: &Snapshot, path: &str) -> Option<String> {
    let folder = snapshot.resolve("", path)?;
    if !folder.is_empty() {
        return Some(folder);
    }
    let tops: BTreeSet<_> =
        snapshot.under("").map(|file| file.path.split_once('/').map(|(top, _)| top)).collect();
    let only = if tops.len() == 1 { tops.first().copied().flatten() } else { None };
    Some(only.map_or(folder, Into::into))
}

impl Scope<'_> {
    /// Adds the chart in `root`, and those that it names by a `file://` address.
    pub(crate) fn add_charts(&mut self, root: &str) -> Result<(), Problem> {
        self.is_chart = true;
        let (mut ahead, mut seen) = (vec![root.to_owned()], BTreeSet::new());
        while let Some(folder) = ahead.pop() {
            if !seen.insert(folder.clone()) {
                continue;
            }
            self.add(folder.clone());
            let snapshot = self.snapshot;
            for file in snapshot.under(&folder) {
                let (own, name) = file.path.rsplit_once('/').unwrap_or(("", file.path));
                if ![CHART, "requirements.yaml"].contains(&name) {
                    continue;
                }
                let chart = yaml::first(&file.text()?).unwrap_or_default();
                let named = chart["dependencies"].as_array().into_iter().flatten();
                let local =
                    named.filter_map(|one| one["repository"].as_str()?.strip_prefix("file://"));
                ahead.extend(
                    local.filter_map(|path| snapshot.resolve("", &furrow_core::joined(own, path)?)),
                );
            }
        }
        Ok(())
    }
}

impl Module {
    /// Reads the chart at `path`, whose files of values are relative to it.
    pub(crate) fn read_chart(
        snapshot: &Snapshot,
        path: &str,
        files: &[String],
    ) -> Result<Self, Problem> {
        let not_found = |message: String| Problem::new(Reason::PathNotFound, message);
        let place = if path.is_empty() { "the source's root".into() } else { format!("{path:?}") };
        let folder =
            folder(snapshot, path).filter(|folder| file(snapshot, folder, CHART).is_some());
        let folder = folder
            .ok_or_else(|| not_found(format!("There is no {CHART} in {place}. Check spec.path")))?;
        let (mut scope, mut var_files) = (Scope::new(snapshot), Vec::new());
        scope.add_charts(&folder)?;
        for name in files {
            let file = file(snapshot, &folder, name).ok_or_else(|| {
                not_found(format!("There is no file of values {name:?}. Check spec.valuesFiles, which is relative to the chart"))
            })?;
            let text = file.text()?;
            scope.add(file.path.into());
            if let Err(why) = yaml::documents(&text) {
                return Err(Problem::new(
                    Reason::InvalidInput,
                    format!("The file of values {name:?} {why}"),
                ));
            }
            let (encrypted, plain) =
                if sops::is_encrypted(&text) { (Some(text), None) } else { (None, Some(text)) };
            var_files.push(VarFile { name: name.clone(), encrypted, plain, sets: BTreeSet::new() });
        }
        let digest = scope.digest(&folder, files)?;
        Ok(Self {
            reach: scope.reach,
            reads: Default::default(),
            code: digest.clone(),
            digest,
            folder,
            scope: scope.paths,
            var_files,
            variables: Default::default(),
            secrets: Default::default(),
            encrypts_state: false,
            terragrunt: None,
            fully_read: true,
            required: Default::default(),
        })
    }
}
