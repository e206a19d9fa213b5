//! Asking the API server what would become of one object. Helm's own dry run never sends it any.

use std::collections::BTreeSet;

use furrow_api::{ChangeAction, FieldPath, Ignored, StackKey, Step};
use kube::api::PatchParams;
use kube::core::Status;
use serde_json::{Value, json};

use crate::autoscalers::Autoscalers;
use crate::change::Change;
use crate::cluster::{MANAGER, Method, is_held_by_flux, said};
use crate::drift::{self, Difference};
use crate::fields::Fields;
use crate::managers::is_helm;
use crate::object::owner;
use crate::review::Reviewed;
use crate::shared::{Shared, at, dropped_keys};
use crate::{Cluster, Id, Object, fields};

/// What is the same for each object of one plan.
pub(crate) struct DryRun<'a> {
    pub cluster: &'a Cluster,
    /// `None` for objects that are no release's, as those in `crds` are.
    pub release: Option<&'a StackKey>,
    /// The objects that the release has now.
    pub stored: &'a [Object],
    pub ignore: &'a [Ignored],
    pub take_ownership: bool,
    /// Whether Helm merges on the client's side, as it goes on doing for a release of Helm 3's.
    pub is_client_side: bool,
    /// Whether Furrow will write the objects by itself, and not Helm.
    pub is_direct: bool,
    /// The groups and kinds whose CRDs the plan makes or changes.
    pub redefined: &'a [(String, String)],
    pub autoscalers: &'a Autoscalers,
    /// The keys of the fields that are no longer repaired.
    pub given_up: &'a BTreeSet<String>,
}

/// What would become of one object.
#[derive(Default)]
pub(crate) struct DryRunResult {
    pub change: Option<Change>,
    pub shared: Shared,
    /// The fields that the change repairs.
    pub repaired: Vec<Difference>,
    /// The fields that differ, but that Furrow has given up repairing.
    pub left: Vec<Difference>,
}

/// Why a dry run has failed.
pub(crate) enum Failure {
    /// The API server takes this object for invalid. It may yet take it in a client-side apply.
    Invalid(Id, String),
    Other(String),
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Other(why)
    }
}

impl From<Failure> for String {
    fn from((Failure::Invalid(_, why) | Failure::Other(why)): Failure) -> Self {
        why
    }
}

/// The causes in a refusal, which are shorter than its message.
fn causes(status: &Status) -> Vec<(&str, &str)> {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    causes.map(|cause| (cause.field.trim_start_matches('.'), cause.message.as_str())).collect()
}

/// The API server has no code for this, and each kind has its own words.
fn is_immutable(refusal: &str) -> bool {
    ["immutable", "are forbidden", "may not change"].iter().any(|words| refusal.contains(words))
}

fn refusal(object: &Object, status: &Status) -> String {
    // The value in the middle of a cause may be a whole template.
    let brief = |(field, cause): (&str, &str)| match cause.rsplit_once("}: ") {
        Some((_, end)) => format!("{field}: {end}"),
        None => format!("{field}: {cause}"),
    };
    let causes = Vec::from_iter(
        causes(status).into_iter().filter(|(field, _)| !field.is_empty()).map(brief),
    );
    let why = if causes.is_empty() { status.message.clone() } else { causes.join("; ") };
    let remedy = if is_immutable(&why) { ". Rename the object, or delete it by hand" } else { "" };
    format!("{} would be refused: {why}{remedy}", object.id)
}

/// The new fields of an object that are not in the API server's answer. It also leaves out empty values,
/// and the fields that it only takes in.
fn unknown_fields(rendered: &Fields, had: &Fields, result: &Value) -> Vec<String> {
    let kept = fields::of(result);
    let is_empty = |value: &Value| {
        [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value)
    };
    let is_input = |path: &FieldPath| {
        ["stringData", "status"].iter().any(|key| path.starts_with(&[key]))
            || path.starts_with(&["metadata", "namespace"])
    };
    let is_lost = |(path, value): &(&FieldPath, &Value)| {
        !had.contains_key(path)
            && !fields::reaches(&kept, path)
            && !fields::is_order(path)
            && !is_empty(value)
            && !is_input(path)
    };
    rendered.iter().filter(is_lost).map(|(path, _)| path.to_string()).collect()
}

/// A note for each field that another manager has.
fn conflicts(status: &Status) -> Vec<String> {
    let note = |(field, cause): (&str, &str)| {
        let manager = cause.split('"').nth(1).unwrap_or(cause);
        (!is_helm(manager)).then(|| format!("takes {field} from the manager {manager}"))
    };
    causes(status).into_iter().filter_map(note).collect()
}

impl DryRun<'_> {
    /// What applying `target` over `live` would do, with the fields that it shares left as they are.
    pub async fn run(
        &self,
        target: &Reviewed,
        live: Option<&Value>,
    ) -> Result<DryRunResult, Failure> {
        let (wanted, mut tried) = (&target.object, DryRunResult::default());
        let stored = self.stored.iter().find(|old| old.id == wanted.id);
        // An object that is taken over has no record, and so no field that the chart has changed.
        let recorded = &stored.unwrap_or(wanted).value;
        if let Some(live) = live {
            tried.shared = Shared::new(recorded, &wanted.value);
            tried.shared.left.extend(self.autoscaled(wanted, recorded, live).await?);
        }
        tried.change = self.compare(target, live, &tried.shared).await?;
        let (Some(live), Some(change)) = (live, &tried.change) else { return Ok(tried) };
        let differences = drift::differences(change, recorded, wanted, live);
        if differences.is_empty()
            || change.action == ChangeAction::Import
            || (stored.is_none() && !self.is_direct)
        {
            return Ok(tried);
        }
        let (new, shared) =
            (drift::as_if_new(self.cluster, wanted).await?, tried.shared.left.len());
        for difference in differences {
            let found = at(live, &difference.path);
            if !found.is_null()
                && new.as_ref().is_some_and(|new| at(new, &difference.path) == found)
            {
                tried.shared.left.push(difference.path);
            } else if self.given_up.contains(&difference.key) {
                tried.shared.left.push(difference.path.clone());
                tried.left.push(difference);
            } else {
                tried.repaired.push(difference);
            }
        }
        if tried.shared.left.len() > shared {
            tried.change = self.compare(target, Some(live), &tried.shared).await?;
        }
        if self.is_direct
            && let Some(change) = tried.change.as_mut()
        {
            drift::drop_admissions(self.cluster, wanted, change).await?;
        }
        tried.change.take_if(|change| change.deltas.is_empty());
        let deltas = tried.change.as_ref().map_or(&[][..], |change| &change.deltas);
        tried.repaired.retain(|one| deltas.iter().any(|delta| delta.path.is_under(&one.path)));
        Ok(tried)
    }

    /// The path of the object's replicas, if the chart has not changed them and an autoscaler sets them.
    async fn autoscaled(
        &self,
        wanted: &Object,
        recorded: &Value,
        live: &Value,
    ) -> Result<Option<FieldPath>, String> {
        let path = FieldPath(["spec", "replicas"].map(|key| Step::Key(key.into())).into());
        let own = at(&wanted.value, &path);
        // A check of replicas that are as the chart has them needs no look at the autoscalers.
        if own.is_null() || own != at(recorded, &path) || (self.is_direct && own == at(live, &path))
        {
            return Ok(None);
        }
        Ok(self.autoscalers.target(self.cluster, wanted, self.stored).await?.then_some(path))
    }

    async fn compare(
        &self,
        target: &Reviewed,
        live: Option<&Value>,
        shared: &Shared,
    ) -> Result<Option<Change>, Failure> {
        let (id, stored) =
            (&target.object.id, self.stored.iter().find(|old| old.id == target.object.id));
        let mut object = live.map_or_else(
            || target.object.clone(),
            |live| target.object.yielding_to(live, self.ignore),
        );
        object = self.release.map_or_else(|| object.clone(), |release| object.owned_by(release));
        live.into_iter().for_each(|live| shared.keep(&mut object.value, live));
        let rendered = fields::of(&object.value);
        let recorded =
            stored.zip(live).map(|(stored, live)| stored.yielding_to(live, self.ignore).value);
        let had = recorded.as_ref().map(fields::of).unwrap_or_default();
        // A dry run on the server's side drops only the fields that Helm alone has applied there.
        let is_dropped = |path: &_| {
            had.contains_key(path) && !fields::reaches(&rendered, path) && !fields::is_order(path)
        };
        let keeps_dropped =
            !self.is_client_side && live.is_some_and(is_held_by_flux) && had.keys().any(is_dropped);
        let method = match (self.is_client_side, self.is_direct) {
            (false, _) => Method::ServerSide,
            (true, true) => Method::ClientSideRepair,
            // Helm takes an object that it adopts as having been recorded just as it is now.
            (true, false) => {
                Method::ClientSide { recorded: recorded.as_ref().unwrap_or(&object.value) }
            }
        };
        let (result, mut notes) = self.dry_run((&object, live), method, keeps_dropped).await?;
        let unknown = result.iter().filter(|_| self.is_client_side && !self.is_direct);
        let unknown =
            Vec::from_iter(unknown.flat_map(|result| unknown_fields(&rendered, &had, result)));
        if !unknown.is_empty() {
            notes.push(format!(
                "the API server drops what it does not know: {}",
                unknown.join(", ")
            ));
        }
        let Some(live) = live else { return Ok(Some(Change { notes, ..Change::create(target) })) };

        let before = fields::of(live);
        let news = rendered.iter().filter(|(path, value)| had.get(*path) != Some(*value));
        let mut after = match &result {
            Some(result) => fields::of(result),
            None => before
                .iter()
                .chain(news)
                .map(|(path, value)| (path.clone(), value.clone()))
                .collect(),
        };
        after.retain(|path, _| !((keeps_dropped || result.is_none()) && is_dropped(path)));
        for key in recorded.iter().flat_map(|recorded| dropped_keys(recorded, &object.value, live))
        {
            after.remove(&FieldPath(vec![Step::Key("data".into()), Step::Key(key)]));
        }
        let change = Change { notes, ..Change::update(target, &before, &after) };
        // Prefer the live object's owner, because a failed revision also records objects that it could not write.
        let is_own = owner(live).map_or(stored.is_some(), |owner| Some(&owner) == self.release);
        if is_own || self.release.is_none() {
            return Ok((!change.deltas.is_empty() || !unknown.is_empty()).then_some(change));
        }
        let whose =
            owner(live).map_or("no release's".into(), |other| format!("of the release {other}"));
        match self.take_ownership {
            true => Ok(Some(Change { action: ChangeAction::Import, ..change })),
            false => {
                Err(format!("{id} exists, and is {whose}. To take it over, set spec.takeOwnership")
                    .into())
            }
        }
    }

    /// The object as it would be, unless that can't be told yet, and notes on it.
    async fn dry_run(
        &self,
        (object, live): (&Object, Option<&Value>),
        method: Method<'_>,
        keeps_dropped: bool,
    ) -> Result<(Option<Value>, Vec<String>), Failure> {
        let id = &object.id;
        let is_redefined =
            self.redefined.iter().any(|(group, kind)| (group, kind) == (&id.group, &id.kind));
        let unchecked = |why: &str| Ok((None, vec![format!("not checked, since {why}")]));
        let Some(api) = self.cluster.api(object).await? else {
            let missing = format!(
                "{id} is of a kind that the cluster does not have: {}",
                object.value["apiVersion"]
            );
            return if is_redefined {
                unchecked("its CRD comes with it")
            } else {
                Err(missing.into())
            };
        };
        let (mut params, mut notes) = (PatchParams::apply(MANAGER).dry_run(), Vec::new());
        loop {
            let status = match self.cluster.send(&api, (object, live), method, &params).await {
                Ok(result) => return Ok((Some(result), notes)),
                Err(kube::Error::Api(status)) => status,
                Err(error) => return Err(said(error).into()),
            };
            // Admission errors have no distinct status code for a missing object or for an unreachable webhook.
            let lacks = status.code == 404 || status.message.ends_with("not found");
            match status.code {
                409 if !params.force => (params.force, notes) = (true, conflicts(&status)),
                _ if live.is_none() && lacks => return unchecked(&status.message),
                _ if is_redefined => return unchecked("its CRD changes with it"),
                422 if keeps_dropped && !is_immutable(&status.message) => {
                    return unchecked("a dry run would keep the fields that it drops");
                }
                // The webhook may be the chart's own, and this may be the plan that fixes it.
                _ if status.message.contains("failed calling webhook") => {
                    return unchecked("a webhook does not answer");
                }
                // A field that is unknown or given twice gets a 500.
                code if matches!(code, 400 | 422)
                    || status.message.contains("typed patch object") =>
                {
                    return Err(Failure::Invalid(id.clone(), refusal(object, &status)));
                }
                _ => return Err(refusal(object, &status).into()),
            }
        }
    }
}
