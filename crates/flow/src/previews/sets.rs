//! What a pull request does to a StackSet: which of its Stacks change or go, and which new folders get one.
//!
//! A new folder's Stack is made from the set as it is in the cluster, and planned on a state store that is never kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use furrow_api::{Reason, StackKey, StackSet, Subject, names};
use furrow_core::Problem;
use furrow_core::diff::render_changes;
use furrow_core::forecast::Expected;
use furrow_core::reconcile::manifests::{ManifestChanges, Versions, edit};
use furrow_core::reconcile::preview::{Other, Outcome, Preview};
use furrow_core::reconcile::{dependencies, set};
use furrow_source::{Checkout, Layout};
use kube::ResourceExt;
use serde_json::Value;

use super::manifests::{self, NOT_PLANNED};
use super::{Surveys, conclude, is_source_proposed};
use crate::Flow;
use crate::aside::{Aside, Previewing};

/// The most new Stacks of one set that one commit has planned.
const MOST_NEW: usize = 20;
/// The most bytes that are kept of the diff of each.
const MOST_DIFF: usize = 64 * 1024;

/// What changes among a set's Stacks.
#[derive(Default)]
pub(super) struct SetChanges {
    /// The manifests of those that change or go, by name.
    pub members: BTreeMap<String, Versions>,
    pub new_stacks: Vec<NewStack>,
    /// What is only named.
    pub others: Vec<Other>,
}

/// The Stack that a new folder will get.
#[derive(Clone)]
pub(super) struct NewStack {
    stack: Subject,
    notes: Vec<String>,
}

type Manifests = BTreeMap<String, Value>;

fn expand(set: Option<&StackSet>, folders: &[String]) -> Result<Manifests, Problem> {
    let wanted = set.map(|set| set::expand(set, folders, &[])).transpose()?.unwrap_or_default();
    Ok(wanted.into_iter().map(|one| (one.name, one.manifest)).collect())
}

/// The Secrets, ConfigMaps, profiles, other Stacks and paths in Vault that a Stack reads, in words.
fn reads(stack: &Subject) -> BTreeSet<String> {
    let mut reader = stack.clone();
    // The objects that its outputs go to are only written.
    reader.spec.as_stack_mut().into_iter().for_each(|spec| spec.outputs = None);
    let objects =
        reader.spec.objects().into_iter().map(|(kind, name)| format!("the {kind} {name}"));
    let paths = reader
        .spec
        .values()
        .filter_map(|from| Some(format!("{} in Vault", from.vault.as_ref()?.path)));
    let role =
        reader.spec.vault().map(|vault| format!("the role {} at {}", vault.role, vault.address));
    objects.chain(paths).chain(role).collect()
}

impl SetChanges {
    /// `sets` are its manifests before and after, and `folders` those of its source.
    fn new(live: &StackSet, sets: [Option<&StackSet>; 2], folders: &[Vec<String>; 2]) -> Self {
        let mut changes = Self::default();
        // A set that is stuck as it is says so in its own status.
        let Ok(before) = expand(sets[0], &folders[0]) else { return changes };
        let after = match expand(sets[1], &folders[1]) {
            Ok(after) => after,
            Err(problem) => {
                changes.others.push(Other {
                    outcome: Outcome::Failed,
                    ..manifests::named("StackSet", &live.name_any(), problem.message)
                });
                return changes;
            }
        };
        for (name, old) in before.iter().filter(|(name, old)| after.get(*name) != Some(old)) {
            changes
                .members
                .insert(name.clone(), [old.clone(), after.get(name).cloned().unwrap_or_default()]);
        }
        if sets[0].zip(sets[1]).is_some_and(|(old, new)| old.spec.promotion != new.spec.promotion) {
            changes.others.push(manifests::named(
                "StackSet",
                &live.name_any(),
                "Its order of promotion changes".into(),
            ));
        }
        let [present, to_come, as_before] = [(Some(live), 0), (Some(live), 1), (sets[0], 1)]
            .map(|(set, side)| expand(set, &folders[side]).unwrap_or_default());
        let in_use = BTreeSet::from_iter(
            present
                .into_values()
                .filter_map(|one| Subject::from_manifest(one).ok())
                .flat_map(|stack| reads(&stack)),
        );
        for (name, new) in after.iter().filter(|(name, _)| !before.contains_key(*name)) {
            let made = match to_come.get(name).zip(as_before.get(name)) {
                _ if changes.new_stacks.len() >= MOST_NEW => {
                    Err(format!("It is new, and only {MOST_NEW} new ones are planned"))
                }
                Some((manifest, old)) => {
                    NewStack::new(manifest, &[old.clone(), new.clone()], &in_use)
                }
                None => Err(format!(
                    "It is new, and has no folder of the set as it is now, so it is {NOT_PLANNED}"
                )),
            };
            match made {
                Ok(stack) => changes.new_stacks.push(stack),
                Err(why) => changes.others.push(manifests::named(
                    &live.spec.template.kind.to_string(),
                    name,
                    why,
                )),
            }
        }
        changes
    }
}

impl NewStack {
    /// `in_use` is what the set's present Stacks read. A folder's name, as `${environment.name}`, must not choose another.
    fn new(
        manifest: &Value,
        versions: &Versions,
        in_use: &BTreeSet<String>,
    ) -> Result<Self, String> {
        let mistake = |why: String| format!("It is new, and its spec has a mistake: {why}");
        let stack =
            Subject::from_manifest(manifest.clone()).map_err(|error| mistake(error.to_string()))?;
        let edited = edit(&stack, versions).map_err(mistake)?;
        if let Some(what) = reads(&edited.stack).difference(in_use).next() {
            return Err(format!(
                "It is new, and would use {what}, which no Stack of its set does. So it is {NOT_PLANNED}"
            ));
        }
        Ok(Self {
            notes: [vec!["It is new".into()], manifests::notes(&edited)].concat(),
            stack: edited.stack,
        })
    }
}

impl Flow {
    /// `None` unless a StackSet has made the Stack.
    pub(super) async fn set_changes(
        &self,
        stack: &Subject,
        manifests: Option<&ManifestChanges>,
        both: &[Checkout; 2],
        surveys: &Surveys,
    ) -> Result<Option<Arc<SetChanges>>, Problem> {
        let Some(name) = stack.labels().get(names::SET) else { return Ok(None) };
        let own = StackKey { name: name.clone(), namespace: stack.key().namespace };
        let (key, mut known) = (format!("{own} {}", both[0].revision), surveys.sets.lock().await);
        if let Some(found) = known.get(&key) {
            return Ok(Some(found.clone()));
        }
        let Some(live) = self.parts.values.set(stack).await? else { return Ok(None) };
        let read = |manifest: &Value| match manifest {
            Value::Null => Ok(None),
            _ => serde_json::from_value(manifest.clone())
                .map(|set| Some(StackSet { metadata: live.metadata.clone(), ..set })),
        };
        let sets = match manifests.and_then(|changes| changes.of("StackSet", &own)) {
            Some([before, after]) => {
                let mistake = |error| {
                    Problem::new(
                        Reason::InvalidSpec,
                        format!("The manifest of the StackSet {name} has a mistake: {error}"),
                    )
                };
                [read(before).ok().flatten().or(Some(live.clone())), read(after).map_err(mistake)?]
            }
            None => [Some(live.clone()), Some(live.clone())],
        };
        let is_proposed = |template: Subject| {
            let place =
                |of: &Subject| of.source_address().map(|address| dependencies::place(&address));
            is_source_proposed(stack)
                && place(&template) == place(stack)
                && template.spec.source().selector() == stack.spec.source().selector()
        };
        let folders =
            match set::source_of_folders(&live, own.clone()).ok().flatten().map(is_proposed) {
                Some(true) => both
                    .each_ref()
                    .map(|one| Layout::folders(live.spec.template.kind, &one.snapshot)),
                Some(false) => {
                    self.folders_in_use(stack, &live).await.map(|found| [found.clone(), found])?
                }
                None => Default::default(),
            };
        let found = Arc::new(SetChanges::new(&live, sets.each_ref().map(Option::as_ref), &folders));
        known.insert(key, found.clone());
        Ok(Some(found))
    }

    /// The folders that the set's Stacks have now. `member` is one of them.
    async fn folders_in_use(
        &self,
        member: &Subject,
        set: &StackSet,
    ) -> Result<Vec<String>, Problem> {
        let mut folders = Vec::new();
        for one in set.status.iter().flat_map(|status| &status.stacks) {
            let key = set
                .spec
                .template
                .kind
                .key(StackKey { name: one.name.clone(), ..StackKey::of(set) });
            folders.extend(
                self.parts
                    .values
                    .stack(member, &key)
                    .await?
                    .map(|other| other.spec.path().to_owned()),
            );
        }
        Ok(folders)
    }

    /// Plans the Stack that a new folder would get. `host` is the existing Stack of the same set that reports it.
    pub(super) async fn plan_new_stack(
        &self,
        host: &Subject,
        new: &NewStack,
        (merged, label): (&Checkout, &str),
        shared: &Previewing,
    ) -> Result<Other, Problem> {
        let (mut stack, mut preview) = (new.stack.clone(), Preview::default());
        // So whatever a crash leaves of its log goes with the host.
        stack.metadata.uid = host.uid();
        let planning = async {
            let state_store = self.parts.detached_state_store(&stack).await?;
            if !state_store.head().owner.is_empty() {
                let message = format!(
                    "Its state is that of the {} {}",
                    stack.subject_kind(),
                    state_store.head().owner
                );
                return Err(Problem::new(Reason::StateConflict, message));
            }
            let aside = Aside {
                own: &stack,
                label: label.into(),
                checkout: merged.clone(),
                is_unmerged: true,
                expected: &Expected::default(),
            };
            let planned = self.runtime.plan_aside(&aside, state_store, shared, &mut preview).await;
            self.parts.sources.forget(&stack.key()).await;
            self.parts.stack_api.delete_texts(&stack, &names::aside(&stack, label)).await?;
            planned
        };
        let planned = planning.await;
        let mut diff = conclude(&mut preview, planned)?
            .filter(|_| preview.plan.is_some())
            .as_ref()
            .map(render_changes)
            .unwrap_or_default();
        if diff.len() > MOST_DIFF {
            diff.truncate(diff.floor_char_boundary(MOST_DIFF));
            diff += "\n(cut to fit)";
        }
        let notes = new
            .notes
            .iter()
            .cloned()
            .chain(preview.message)
            .chain(preview.checks.failures().map(Into::into));
        Ok(Other {
            name: names::subject(&stack).to_lowercase(),
            outcome: preview.outcome,
            notes: notes.collect(),
            summary: preview.plan.map(|(_, summary)| summary),
            diff,
        })
    }
}
