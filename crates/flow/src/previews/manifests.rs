//! Reading the manifests before and after a pull request, and wording what is not planned of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use furrow_api::{Reason, StackKey, Subject, names};
use furrow_core::Problem;
use furrow_core::formats::yaml;
use furrow_core::reconcile::manifests::{Edited, ManifestChanges, ObjectName, Versions};
use furrow_core::reconcile::preview::{Other, Outcome};
use furrow_source::{Checkout, Snapshot};
use furrow_store::StateStore;
use serde_json::Value;

use super::Surveys;
use crate::Flow;
use crate::job::Context;

/// The note for a change that is listed but not planned.
pub(super) const NOT_PLANNED: &str =
    "not planned before the merge. Only changes that can't redirect a credential are";

/// The documents at a path, and for each file that can't be read its path and why.
#[derive(Default)]
struct Documents {
    read: Vec<Value>,
    unread: Vec<(String, String)>,
}

impl Documents {
    fn add(&mut self, path: String, text: Result<String, Problem>) {
        match text
            .map_err(|problem| problem.message)
            .and_then(|text| yaml::documents(&text).map_err(|why| format!("{path} {why}")))
        {
            Ok(found) => self.read.extend(found.into_iter().map(|(_, document)| document)),
            Err(why) => self.unread.push((path, why)),
        }
    }
}

impl Flow {
    /// `None` unless the spec says where its manifests are.
    pub(super) async fn manifest_changes(
        &self,
        stack: &Subject,
        state_store: &StateStore,
        both: &[Checkout; 2],
        surveys: &Surveys,
    ) -> Result<Option<Arc<ManifestChanges>>, Problem> {
        let Some(path) = stack.spec.pull_requests().and_then(|pulls| pulls.manifests.as_ref())
        else {
            return Ok(None);
        };
        let (key, mut known) = (
            format!("{} {} {path}", stack.key().namespace, both[0].revision),
            surveys.manifests.lock().await,
        );
        if let Some(found) = known.get(&key) {
            return found.clone().map(Some);
        }
        let before = self.documents(stack, state_store, &both[0].snapshot, path).await?;
        let after = self.documents(stack, state_store, &both[1].snapshot, path).await?;
        // What could not be read before either, such as a chart's template, is not this pull request's doing.
        let broken =
            after.unread.iter().find(|(file, _)| before.unread.iter().all(|(old, _)| old != file));
        let found = match broken.or(after.unread.first().filter(|_| after.read.is_empty())) {
            Some((_, why)) => Err(Problem::new(
                Reason::InvalidInput,
                format!("The manifests can't be read: {why}"),
            )),
            None if before.read.is_empty() && after.read.is_empty() => Err(Problem::new(
                Reason::InvalidSpec,
                format!(
                    "pullRequests.manifests is {path:?}, and the repository has no manifest there"
                ),
            )),
            None => Ok(Arc::new(ManifestChanges::between([before.read, after.read]))),
        };
        known.insert(key, found.clone());
        found.map(Some)
    }

    async fn documents(
        &self,
        stack: &Subject,
        state_store: &StateStore,
        snapshot: &Arc<Snapshot>,
        path: &str,
    ) -> Result<Documents, Problem> {
        let (files, at) = (snapshot.clone(), path.to_owned());
        let read = move || {
            let (found, mut documents) = (files.manifests(&at), Documents::default());
            found.files.into_iter().for_each(|(path, text)| documents.add(path, text));
            Ok((documents, found.kustomizations))
        };
        let (mut documents, kustomizations) = crate::inputs::blocking(read).await?;
        if !kustomizations.is_empty() {
            let (context, _stop) =
                Context::new(&self.runtime, stack.clone(), state_store.clone().detached());
            match Box::pin(
                self.runtime.jobs.track_future(context.kustomize(snapshot, kustomizations)),
            )
            .await
            {
                Err(problem) if problem.reason != Reason::InvalidInput => return Err(problem),
                built => documents
                    .add(path.into(), built.map(|yaml| String::from_utf8_lossy(&yaml).into())),
            }
        }
        Ok(documents)
    }
}

pub(super) fn notes(edited: &Edited) -> Vec<String> {
    let planned = format!("Planned with its manifest's changes to {}", edited.planned.join(", "));
    let left_out =
        format!("Its manifest changes {}, which is {NOT_PLANNED}", edited.left_out.join(", "));
    let both = [(planned, &edited.planned), (left_out, &edited.left_out)];
    both.into_iter().filter(|(_, fields)| !fields.is_empty()).map(|(note, _)| note).collect()
}

/// A note on each changed Secret, ConfigMap or RunnerProfile that the Stack uses.
pub(super) fn changed_inputs(stack: &Subject, changes: &ManifestChanges) -> Vec<String> {
    let own = stack.key().namespace;
    let changed = stack
        .spec
        .objects()
        .into_iter()
        .filter(|(kind, to)| kind != "Stack" && changes.of(kind, &to.key(&own)).is_some());
    changed.map(|(kind, to)| format!("The {kind} {to} changes, which is {NOT_PLANNED}")).collect()
}

/// Furrow's objects that change, and that no preview tells of.
pub(super) fn others(changes: &ManifestChanges, members: &BTreeSet<StackKey>) -> Vec<Other> {
    let is_left = |(name, versions): &(&ObjectName, &Versions)| {
        let is_member = members.iter().any(|key| name.is(&key.kind().to_string(), key));
        versions.iter().any(|version| version["apiVersion"] == names::API_VERSION)
            && !is_member
            && !(name.kind == "StackSet" && reports(&versions[0]))
    };
    let other = |(name, [before, after]): (&ObjectName, &Versions)| {
        let what = match (before.is_null(), after.is_null()) {
            (true, _) => "is new",
            (_, true) => "is removed",
            _ => "changes",
        };
        named(&name.kind, &name.name, format!("It {what}, which is {NOT_PLANNED}"))
    };
    changes.changed.iter().filter(is_left).map(other).collect()
}

/// Whether the Stacks of the StackSet with this manifest tell of its changes.
fn reports(set: &Value) -> bool {
    set["spec"]["template"]["spec"]["pullRequests"]["manifests"].is_string()
}

/// An object that is named, and not planned.
pub(super) fn named(kind: &str, name: &str, why: String) -> Other {
    Other {
        name: format!("{}/{name}", kind.to_lowercase()),
        outcome: Outcome::Waiting,
        notes: vec![why],
        ..Other::default()
    }
}
