//! Finding what a release needs: nothing, a repair, an upgrade, or to be uninstalled.
//!
//! Only a chart that renders other objects than Helm has recorded is upgraded. Drift is repaired
//! from the record, so it makes no revision, runs no hook and draws no new random value.

mod hook_changes;
mod object_changes;

use std::collections::BTreeSet;

use furrow_api::{ChangeAction, CrdPolicy, FieldPath, Step};
use furrow_core::diff::Diff;
use furrow_core::secrecy::Secrecy;
use furrow_core::values::ReleaseOrder;
use furrow_core::{Digest, Hasher};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::autoscalers::Autoscalers;
use crate::change::{self, Change};
use crate::fields::{self, Fields};
use crate::review::Reviewed;
use crate::{Cluster, History, Intent, Object, Review, Rollout, SeenSecrets, history, hooks};

/// What Helm makes of a chart and its values. The type can't be printed.
pub struct Render {
    /// The objects, and then the hooks.
    pub objects: Vec<Object>,
    /// Helm's JSON for the release, if it gave that.
    release: Option<Value>,
}

impl Render {
    /// Reads the output of a dry run with `--output json`.
    pub async fn of_dry_run(cluster: &Cluster, json: &str) -> Result<Self, String> {
        let release: Value =
            serde_json::from_str(json).map_err(|_| "Helm's dry run can't be read")?;
        Ok(Self {
            objects: cluster.objects(&history::manifest(&release)).await?,
            release: Some(release),
        })
    }

    /// Reads the output of `helm template`.
    pub async fn of_template(cluster: &Cluster, manifest: &str) -> Result<Self, String> {
        Ok(Self { objects: cluster.objects(manifest).await?, release: None })
    }
}

/// A plan with changes.
pub struct Plan {
    /// The changes as rules see them, with their secrets.
    pub changes: Vec<furrow_core::Json>,
    /// What a viewer sees.
    pub diff: Diff,
    /// The digest of the changes, and of what they start from.
    pub content: Digest,
    /// What its apply does.
    pub intent: Intent,
}

/// Who writes some objects.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    /// Helm does, changed or not.
    Helm,
    /// Furrow writes those that have changed, as the release's.
    Furrow,
    /// Furrow writes the changed objects without marking them as the release's, as for those in `crds`.
    FurrowUnowned,
}

/// Makes one plan.
pub struct Planner<'a> {
    cluster: &'a Cluster,
    order: &'a ReleaseOrder,
    history: &'a History,
    /// The objects and hooks of the revision that an upgrade starts from.
    stored: Vec<Object>,
    changes: Vec<Change>,
    intent: Intent,
    redefined: Vec<(String, String)>,
    /// The groups and kinds that the chart's `crds` define.
    own_kinds: Vec<(String, String)>,
    /// What is in the Secrets that it has met.
    pub seen: SeenSecrets,
    autoscalers: Autoscalers,
    given_up: &'a BTreeSet<String>,
    /// The keys of the fields that it repairs.
    pub repaired: Vec<String>,
    /// The key and the name of each field that differs, and is no longer repaired.
    pub left: Vec<(String, String)>,
}

impl<'a> Planner<'a> {
    /// A planner that has found no changes yet. It repairs no field whose key is among `given_up`.
    pub async fn new(
        cluster: &'a Cluster,
        order: &'a ReleaseOrder,
        history: &'a History,
        given_up: &'a BTreeSet<String>,
    ) -> Result<Self, String> {
        let stored = match &history.current {
            Some(current) => current.objects(cluster).await?,
            None => Vec::new(),
        };
        let (intent, seen) = (
            Intent { base: history.number(), ..Intent::default() },
            SeenSecrets::new(&cluster.namespace, &stored),
        );
        Ok(Self {
            cluster,
            order,
            history,
            stored,
            changes: Vec::new(),
            intent,
            redefined: Vec::new(),
            own_kinds: Vec::new(),
            seen,
            autoscalers: Autoscalers::default(),
            given_up,
            repaired: Vec::new(),
            left: Vec::new(),
        })
    }

    /// Plans to uninstall.
    pub async fn destroy(&mut self) -> Result<(), String> {
        if self.history.current.is_some() {
            self.changes.push(Change::plain(self.address(), ChangeAction::Delete));
            self.intent.uninstall = true;
        }
        self.remove_all_but(&[]).await?;
        if self.intent.uninstall
            && self.order.spec.hooks
            && let Some(newest) = self.history.newest.as_ref()
        {
            self.name_recorded_hooks(newest, &hooks::DELETE).await?;
        }
        Ok(())
    }

    /// Plans what must be there before Helm starts: the namespace, and the chart's `crds`.
    pub async fn prepare(&mut self, mut crds: Vec<Object>) -> Result<(), String> {
        let (spec, name) = (&self.order.spec, &self.cluster.namespace);
        if spec.create_namespace {
            crds.insert(
                0,
                Object::new(
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
                    name,
                ),
            );
        }
        let mut wanted = Vec::<Reviewed>::new();
        for object in crds {
            self.own_kinds
                .extend(object.defines().map(|(group, kind)| (group.into(), kind.into())));
            let is_updated = spec.crds == CrdPolicy::Update && object.defines().is_some();
            if wanted.iter().all(|one| one.object.id != object.id)
                && (is_updated || !self.cluster.has(&object).await?)
            {
                wanted.push(Reviewed::fixed(object));
            }
        }
        let changed = self.try_all(&Vec::from_iter(&wanted), Writer::FurrowUnowned).await?;
        self.intent.direct.extend(changed);
        Ok(())
    }

    /// Plans to make the live objects as Helm has recorded them.
    pub async fn repair(&mut self) -> Result<(), String> {
        let stored = Vec::from_iter(
            self.stored
                .iter()
                .filter(|object| object.hook().is_none() && !object.expires())
                .cloned()
                .map(Reviewed::fixed),
        );
        let changed = self.try_all(&Vec::from_iter(&stored), Writer::Furrow).await?;
        self.intent
            .direct
            .extend(changed.iter().map(|object| object.owned_by(&self.order.inputs.key)));
        if self.order.unfinished {
            let (spec, mut rollout) =
                (&self.order.spec, Rollout::before(self.cluster, &[], &[]).await?);
            rollout.watch(self.stored.clone(), Timestamp::MAX);
            let is_unready =
                spec.wait && !rollout.look().await?.progress.iter().all(|one| one.is_done);
            self.intent.recheck = is_unready || (spec.test && self.history.is_of(&self.order.mark));
            let again = Change::plain(self.address(), ChangeAction::Update)
                .noting("its last rollout did not succeed, and is waited for again");
            self.changes.extend(self.intent.recheck.then_some(again));
            if self.intent.recheck
                && spec.test
                && let Some(current) = self.history.current.as_ref()
            {
                self.name_recorded_hooks(current, &hooks::TEST).await?;
            }
        }
        Ok(())
    }

    /// Plans an upgrade to the objects in `review`, or only a repair if Helm has already recorded those objects.
    /// `first` is one of the renders that the review was made from.
    pub async fn converge(&mut self, review: Review, first: &Render) -> Result<(), String> {
        let own = self.own_change(first.release.as_ref());
        let is_used = |object: &Object| self.order.spec.hooks || object.hook().is_none();
        let used = Vec::from_iter(review.0.iter().filter(|one| is_used(&one.object)));
        let is_recorded = used.len() == self.stored.iter().filter(|old| is_used(old)).count()
            && used.iter().all(|one| self.is_stored(one));
        // Two renders can't show that a salted hash is of another password.
        let may_hide = !review.is_stable()
            && self.history.current.as_ref().is_some_and(|current| {
                current.mark().is_some_and(|label| self.order.mark.has_changed_since(label))
                    || first.release.as_ref().is_none_or(|new| {
                        fields::of(&new["config"]) != fields::of(&current.release["config"])
                    })
            });
        if self.history.current.is_some() && own.deltas.is_empty() && is_recorded && !may_hide {
            return self.repair().await;
        }

        self.intent.upgrade = Some(review.clone());
        let objects = Vec::from_iter(used.into_iter().filter(|one| one.object.hook().is_none()));
        let (crds, others): (Vec<_>, Vec<_>) =
            objects.iter().partition(|one| one.object.defines().is_some());
        // Helm can't read an object whose CRD is only among the same templates.
        for crd in self.try_all(&crds, Writer::Helm).await? {
            let is_its = |one: &&Reviewed| {
                crd.defines() == Some((&one.object.id.group, &one.object.id.kind))
            };
            if others.iter().any(is_its) {
                self.intent.direct.push(crd.owned_by(&self.order.inputs.key));
            }
        }
        self.try_all(&others, Writer::Helm).await?;
        self.remove_all_but(&objects).await?;
        let hooks = self.hook_changes(&review).await?;
        if !own.deltas.is_empty() {
            self.changes.insert(0, own);
        } else if self.changes.is_empty()
            && hooks.iter().all(|hook| hook.action == ChangeAction::Run)
        {
            self.changes.push(own.noting("only Helm's record of it changes"));
        }
        self.changes.extend(hooks);
        self.name_rollback_hooks().await
    }

    /// Whether it has found changes.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// What it upgrades to, if it does.
    pub fn upgrade(&self) -> Option<&Review> {
        self.intent.upgrade.as_ref()
    }

    /// The objects as Helm has recorded them.
    pub fn recorded(&self) -> Review {
        Review(self.stored.iter().cloned().map(Reviewed::fixed).collect())
    }

    /// The plan, if it has changes.
    pub fn finish(self, secrecy: &Secrecy) -> Option<Plan> {
        let (Self { changes, intent, .. }, mut hasher) = (self, Hasher::default());
        hasher.part(json!([intent.base, intent.upgrade.as_ref().map(Review::digest)]).to_string());
        // A hook that has not changed is in the review or in Helm's record, and so in the id already.
        let counts =
            |change: &&Change| change.action != ChangeAction::Run || !change.deltas.is_empty();
        changes.iter().filter(counts).for_each(|change| change.hash_into(&mut hasher));
        (!changes.is_empty()).then(|| Plan {
            changes: changes.iter().map(Change::for_rules).collect(),
            diff: change::diff(&changes, secrecy),
            content: hasher.digest(),
            intent,
        })
    }

    fn address(&self) -> String {
        format!("release/{}", self.order.inputs.key.name)
    }

    /// What changes in the release itself.
    fn own_change(&self, rendered: Option<&Value>) -> Change {
        let mut change = Change::plain(self.address(), ChangeAction::Update);
        let Some((newest, current)) =
            self.history.newest.as_ref().zip(self.history.current.as_ref())
        else {
            return change;
        };
        let chart =
            rendered.map(|new| ("chart", history::chart(&current.release), history::chart(new)));
        let (mut found, mut result) = (Fields::new(), Fields::new());
        for (name, before, after) in
            chart.into_iter().chain([("status", newest.status().into(), "deployed".into())])
        {
            let path = FieldPath(vec![Step::Key(name.into())]);
            found.insert(path.clone(), before.into());
            result.insert(path, after.into());
        }
        change.replace_fields_under(&[], found, result);
        change
    }

    fn is_stored(&self, one: &Reviewed) -> bool {
        let may_be = |old: &&Object| {
            old.id == one.object.id || (!one.has_stable_name() && old.id.kind == one.object.id.kind)
        };
        let is_same = |old: &Object| {
            let ignore = &self.order.spec.ignore;
            let own = one.object.yielding_to(&old.value, ignore);
            one.differences(&own, &old.yielding_to(&own.value, ignore)).is_empty()
        };
        self.stored.iter().filter(may_be).any(is_same)
    }
}
