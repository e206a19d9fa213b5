//! The record of where a Stack's state, or a Release's objects, have secrets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::taint::Taint;
use crate::mask::Aliases;

/// How many plans' taints are kept apart for one address. Earlier ones are joined.
const MAX_VERSIONS: usize = 4;

/// The paths that hold secrets, or will if a plan is applied. With it, an old value stays hidden after
/// the code that made it has changed. Addresses may have secret keys, so the type can't be printed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretPaths {
    /// Whether it covers all that was ever applied. It does not on a machine that has never seen the
    /// resources match their code.
    pub is_complete: bool,
    /// For a Release: the mark of the inputs that were rendered to get this record, if it comes from only one
    /// render.
    pub rendered_from: Option<String>,
    /// For a Release: the record that takes its place once the last plan is applied.
    pub after_apply: Option<Box<SecretPaths>>,
    /// The names that are secret.
    pub aliases: Aliases,
    values: BTreeMap<String, Vec<Taint>>,
}

impl SecretPaths {
    /// Whether the record holds nothing, apart from `is_complete`.
    pub fn is_empty(&self) -> bool {
        *self == Self { is_complete: self.is_complete, ..Self::default() }
    }

    /// Returns the findings from rendering the inputs with this mark, if this record or `after_apply` has them.
    pub fn findings_of(&self, mark: &str) -> Option<Findings> {
        let mut records = self.after_apply.as_deref().into_iter().chain([self]);
        let record = records.find(|record| record.rendered_from.as_deref() == Some(mark))?;
        let values =
            record.values.iter().map(|(address, taints)| (address.clone(), Taint::any_of(taints)));
        Some(Findings {
            values: values.collect(),
            aliases: record.aliases.clone(),
            ..Findings::default()
        })
    }

    /// Adds what `other` has of the resources that come from its state. `moved` has their new
    /// addresses by their old ones.
    pub fn inherit(&mut self, other: &Self, moved: &BTreeMap<String, String>) {
        self.is_complete &= other.is_complete;
        self.aliases.extend(&other.aliases);
        for (from, to) in moved {
            self.values.extend(other.values.get(from).map(|taints| (to.clone(), taints.clone())));
        }
    }

    pub(super) fn at(&self, address: &str) -> Vec<&Taint> {
        self.values.get(address).into_iter().flatten().collect()
    }

    pub(super) fn copy(&mut self, from: &str, to: &str) {
        if !self.values.contains_key(to)
            && let Some(taints) = self.values.get(from)
        {
            self.values.insert(to.into(), taints.clone());
        }
    }

    pub(super) fn add(&mut self, findings: &Findings) {
        self.aliases.extend(&findings.aliases);
        for (address, taint) in findings.values.iter().filter(|(_, taint)| taint.has_secret()) {
            let (versions, taint) =
                (self.values.entry(address.clone()).or_default(), taint.for_storage());
            if versions.contains(&taint) {
                continue;
            }
            if versions.len() == MAX_VERSIONS {
                *versions = vec![Taint::any_of(&*versions)];
            }
            versions.push(taint);
        }
    }
}
