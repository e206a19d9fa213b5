//! The objects in a plan: what writing or removing each would do to the live one.

use furrow_api::ChangeAction;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{Planner, Writer};
use crate::assumption::Fate;
use crate::change::Change;
use crate::cluster::is_held_by_flux;
use crate::dry_run::{DryRun, DryRunResult, Failure};
use crate::object::owner;
use crate::review::Reviewed;
use crate::{Assumption, Id, Object};

/// How many objects are asked about at once.
const AT_ONCE: usize = 8;

impl Planner<'_> {
    /// Adds what applying these would change, and returns those that it would.
    pub(super) async fn try_all(
        &mut self,
        targets: &[&Reviewed],
        writer: Writer,
    ) -> Result<Vec<Object>, String> {
        let lives = self.lives(targets.iter().map(|one| &one.object).collect()).await?;
        lives.iter().flatten().for_each(|live| self.seen.add_live(live));
        let is_held = |old: &&Object| {
            targets.iter().zip(&lives).any(|(one, live)| {
                one.object.id == old.id && live.as_ref().is_some_and(is_held_by_flux)
            })
        };
        self.intent.held.extend(
            self.stored.iter().filter(is_held).map(|old| old.owned_by(&self.order.inputs.key)),
        );
        let changes = match self.dry_runs(targets, &lives, writer).await {
            Err(Failure::Invalid(id, _)) if self.may_apply_client_side(&id, writer) => {
                self.intent.is_client_side = true;
                let mut changes = self.dry_runs(targets, &lives, writer).await?;
                let refused = targets.iter().zip(&mut changes).find(|(one, _)| one.object.id == id);
                if let Some(change) = refused.and_then(|(_, tried)| tried.change.as_mut()) {
                    change
                        .notes
                        .push("applied client-side, since a server-side apply refuses it".into());
                }
                changes
            }
            changes => changes?,
        };
        let mut changed = Vec::new();
        for ((Reviewed { object, .. }, live), tried) in targets.iter().zip(&lives).zip(changes) {
            let DryRunResult { change, shared, repaired, left } = tried;
            self.repaired.extend(repaired.into_iter().map(|one| one.key));
            self.left.extend(
                left.into_iter().map(|one| (one.key, format!("{} {}", object.id, one.path))),
            );
            if writer == Writer::Helm || change.is_some() {
                let recorded = self.stored.iter().find(|old| old.id == object.id);
                let mut assumption =
                    Assumption::new(object, Fate::Written, live.as_ref(), recorded);
                assumption.shared = shared;
                // A namespace or a CRD that is only made if it is missing may be made by anyone.
                let is_shared = writer == Writer::FurrowUnowned && live.is_none();
                self.intent.assumptions.extend((!is_shared).then_some(assumption));
            }
            let Some(change) = change else { continue };
            self.intent.moving.extend(change.moves().then(|| object.id.clone()));
            self.redefined
                .extend(object.defines().map(|(group, kind)| (group.into(), kind.into())));
            self.changes.push(change);
            changed.push(object.clone());
        }
        Ok(changed)
    }

    fn is_client_side(&self, writer: Writer) -> bool {
        writer != Writer::FurrowUnowned
            && (self.intent.is_client_side || self.history.is_client_side())
    }

    /// Whether to retry client-side when a server-side apply refuses the object. Not if its CRD is in the chart's
    /// `crds`: that CRD is then out of date, and a client-side apply would silently drop the new fields.
    fn may_apply_client_side(&self, id: &Id, writer: Writer) -> bool {
        let is_own_kind =
            self.own_kinds.iter().any(|(group, kind)| (group, kind) == (&id.group, &id.kind));
        writer != Writer::FurrowUnowned && !self.is_client_side(writer) && !is_own_kind
    }

    async fn dry_runs(
        &self,
        targets: &[&Reviewed],
        lives: &[Option<Value>],
        writer: Writer,
    ) -> Result<Vec<DryRunResult>, Failure> {
        let dry_run = DryRun {
            cluster: self.cluster,
            release: (writer != Writer::FurrowUnowned).then_some(&self.order.inputs.key),
            stored: &self.stored,
            ignore: &self.order.spec.ignore,
            take_ownership: self.order.spec.take_ownership,
            is_client_side: self.is_client_side(writer),
            is_direct: writer != Writer::Helm,
            redefined: &self.redefined,
            autoscalers: &self.autoscalers,
            given_up: self.given_up,
        };
        let dry_runs = Vec::from_iter(
            targets.iter().zip(lives).map(|(target, live)| dry_run.run(target, live.as_ref())),
        );
        stream::iter(dry_runs).buffered(AT_ONCE).try_collect().await
    }

    async fn lives(&self, objects: Vec<&Object>) -> Result<Vec<Option<Value>>, String> {
        let reads = Vec::from_iter(objects.into_iter().map(|object| self.cluster.live(object)));
        stream::iter(reads).buffered(AT_ONCE).try_collect().await
    }

    pub(super) async fn remove_all_but(&mut self, staying: &[&Reviewed]) -> Result<(), String> {
        let (mut going, mut all) = (Vec::<Object>::new(), self.stored.clone());
        for failed in &self.history.failed {
            all.extend(failed.objects(self.cluster).await?);
        }
        for old in all.into_iter().filter(|old| old.hook().is_none()) {
            if staying.iter().map(|one| &one.object).chain(&going).all(|other| other.id != old.id) {
                going.push(self.cluster.in_served_version(old.clone()).await?.unwrap_or(old));
            }
        }
        for (old, live) in going.iter().zip(self.lives(going.iter().collect()).await?) {
            let is_ours = |live: &Value| owner(live).as_ref() == Some(&self.order.inputs.key);
            let is_recorded = self.stored.iter().any(|one| one.id == old.id);
            let Some(live) = live else {
                self.intent
                    .assumptions
                    .extend(is_recorded.then(|| Assumption::new(old, Fate::Deleted, None, None)));
                continue;
            };
            if !is_recorded && !is_ours(&live) {
                continue;
            }
            // An uninstall goes by the record, and an upgrade by the live object.
            let is_kept = if self.intent.uninstall {
                old.has_resource_policy()
            } else {
                Object::new(live.clone(), "").is_kept()
            };
            let other = if !is_ours(&live) { owner(&live) } else { None };
            let (fate, action) = match is_kept || other.is_some() {
                true => (Fate::Spared, ChangeAction::Forget),
                false => (Fate::Deleted, ChangeAction::Delete),
            };
            self.intent.assumptions.push(Assumption::new(old, fate, Some(&live), None));
            self.intent.going.extend((!is_kept && is_ours(&live)).then(|| old.clone()));
            let mut change = Change::plain(&old.id, action);
            change.notes.extend(other.map(|other| format!("it is now of the release {other}")));
            self.changes.push(change);
        }
        Ok(())
    }
}
