//! Finding how a pull request affects a Stack, without planning it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use furrow_api::{StackKey, Subject};
use furrow_core::Problem;
use furrow_core::forecast::Expected;
use furrow_core::reconcile::manifests::{ManifestChanges, Versions};
use furrow_core::reconcile::preview::Other;
use furrow_source::{Checkout, Freshness, Proposal};
use tokio::sync::Mutex;

use super::sets::{NewStack, SetChanges};
use super::{files_digest, manifests};
use crate::Flow;

/// What has been found of one commit's manifests and StackSets, which all its Stacks share.
#[derive(Default)]
pub struct Surveys {
    pub(super) manifests: Mutex<HashMap<String, Result<Arc<ManifestChanges>, Problem>>>,
    pub(super) sets: Mutex<HashMap<String, Arc<SetChanges>>>,
}

/// What a Stack knows about the other Stacks that report on the same pull request.
pub struct Viewpoint {
    /// All the Stacks that report on the pull request.
    pub members: Arc<BTreeSet<StackKey>>,
    /// Whether this Stack is the one that reports the new Stacks of its StackSet.
    pub speaks_for_set: bool,
    /// Whether this Stack is the one that reports the other objects in its manifests.
    pub speaks_for_manifests: bool,
    /// The outputs that this Stack reads and that the other Stacks' plans change.
    pub expected: Expected,
}

/// How a pull request affects a Stack.
#[derive(Clone, Default)]
pub struct Effect {
    /// Whether it changes a file that the Stack uses.
    pub changes_files: bool,
    /// The outputs that the Stack reads, and that will change.
    pub expected: Expected,
    /// Whether outputs that it reads may have changed already, since the pull request is applied in part.
    pub follows_apply: bool,
    /// The Stack's manifest, if that changes.
    pub(super) manifest: Option<Versions>,
    /// What changes in the objects that it reads.
    pub(super) notes: Vec<String>,
    pub(super) new_stacks: Vec<NewStack>,
    /// The objects that are listed by name but not planned.
    pub(super) others: Vec<Other>,
}

impl Effect {
    /// The effect of a commit that changes the Stack's files but no manifest.
    pub fn on_files(expected: Expected) -> Self {
        Self { changes_files: true, expected, ..Self::default() }
    }

    pub(super) fn changes_manifest(&self) -> bool {
        self.manifest.is_some() || !self.notes.is_empty()
    }

    pub(super) fn is_on_stack(&self) -> bool {
        self.changes_inputs() || self.changes_manifest()
    }

    /// Whether it changes the Stack's files, or an output that it reads.
    pub(super) fn changes_inputs(&self) -> bool {
        self.changes_files || self.follows_apply || !self.expected.is_empty()
    }

    /// Whether there is nothing to plan or to tell.
    pub fn is_empty(&self) -> bool {
        !self.is_on_stack() && self.new_stacks.is_empty() && self.others.is_empty()
    }
}

impl Flow {
    /// While the checkouts are held, the next Stack on that repository needs no new ones.
    pub async fn effect(
        &self,
        stack: &Subject,
        proposal: &Proposal,
        viewpoint: Viewpoint,
        surveys: &Surveys,
        freshness: Freshness,
    ) -> Result<(Effect, [Checkout; 2]), Problem> {
        let (state_store, both) = self.proposed(stack, proposal, freshness).await?;
        let changes_files = files_digest(stack, &state_store, &both[0]).await?
            != files_digest(stack, &state_store, &both[1]).await?;
        let mut effect = Effect { changes_files, ..Effect::default() };
        let changes = self.manifest_changes(stack, &state_store, &both, surveys).await?;
        if let Some(changes) = &changes {
            effect.manifest = changes.of(&stack.subject_kind().to_string(), &stack.key()).cloned();
            effect.notes = manifests::changed_inputs(stack, changes);
            if viewpoint.speaks_for_manifests {
                effect.others = manifests::others(changes, &viewpoint.members);
            }
        }
        if let Some(set) = self.set_changes(stack, changes.as_deref(), &both, surveys).await? {
            effect.manifest = set.members.get(stack.key().bare()).cloned();
            if viewpoint.speaks_for_set {
                effect.new_stacks.clone_from(&set.new_stacks);
                effect.others.extend(set.others.clone());
            }
        }
        Ok((Effect { expected: viewpoint.expected, ..effect }, both))
    }
}
