//! Taking an object over from the controller that had it, and handing it on to a native Stack.

use std::collections::BTreeMap;
use std::fmt::Debug;

use furrow_api::{EngineName, StackKey, Subject, names};
use furrow_compat::{DETACHED, ENGINE, Front, PROFILE, SWITCHED, System, Translation};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, ServiceAccount};
use kube::api::{ListParams, Patch, PostParams};
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::apis::within;
use crate::stacks::params;
use crate::{fronts, lists, subjects};

/// Evidence that the old controller is still running.
#[derive(Clone, PartialEq)]
pub struct Sign {
    /// The namespace in which the evidence was found.
    pub namespace: String,
    /// A description of the evidence, such as a Deployment that has replicas.
    pub words: String,
}

/// What shows that the system's own controller runs, in one namespace or in any. A Deployment or a
/// Lease of its that can't be read counts, since nothing shows that it has stopped.
pub async fn old_controller(
    client: &Client,
    system: System,
    only: Option<&str>,
) -> kube::Result<Vec<Sign>> {
    let mut signs = Vec::new();
    let mut note = |key: StackKey, kind: &str, how: &str| {
        signs.push(Sign { words: format!("the {kind} {key} {how}"), namespace: key.namespace })
    };
    let (known, all) = (system.controllers(), ListParams::default());
    let named = known.iter().map(|name| all.clone().fields(&format!("metadata.name={name}")));
    let labelled = ["app.kubernetes.io/name", "control-plane", "app"]
        .map(|key| all.clone().labels(&format!("{key} in ({})", known.join(","))));
    for params in named.chain(labelled) {
        let runs = |one: &&Deployment| {
            one.spec
                .as_ref()
                .and_then(|spec| spec.replicas)
                .max(one.status.as_ref().and_then(|status| status.replicas))
                > Some(0)
        };
        let found = lists::list::<Deployment>(client, only, &params).await?;
        for one in found.items.iter().filter(runs) {
            note(StackKey::of(one), "Deployment", "has replicas");
        }
        found.unreadable.iter().for_each(|one| note(one.key(), "Deployment", "can't be read"));
    }
    let leading = all.fields(&format!("metadata.name={}", system.leader_lease()));
    let leases = lists::list::<Lease>(client, only, &leading).await?;
    leases.unreadable.iter().for_each(|one| note(one.key(), "Lease", "can't be read"));
    let is_held = |lease: &&Lease| {
        lease.spec.iter().any(|spec| {
            let lasts = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(15).into());
            let is_fresh = spec
                .renew_time
                .as_ref()
                .is_some_and(|at| Timestamp::now().duration_since(at.0) < lasts);
            is_fresh && spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty())
        })
    };
    leases
        .items
        .iter()
        .filter(is_held)
        .for_each(|lease| note(StackKey::of(lease), "Lease", "is held"));
    Ok(signs)
}

/// Notes on the object that it is taken over, and with which engine, for when its Stack is made again.
pub async fn mark(
    client: &Client,
    front: &mut Front,
    engine: Option<EngineName>,
) -> kube::Result<()> {
    let (mut annotations, engine) =
        (json!({SWITCHED: ""}), engine.filter(|_| !front.names_engine()));
    match engine {
        None if front.object.annotations().contains_key(SWITCHED) => return Ok(()),
        None => {}
        Some(engine) => annotations[ENGINE] = json!(engine),
    }
    fronts::patch(client, front, json!({"metadata": {"annotations": annotations}})).await
}

/// A pod of the old controller's that may still run an engine for the object.
pub async fn old_runner(client: &Client, front: &Front) -> kube::Result<Option<String>> {
    let key = front.key();
    let params = ListParams::default()
        .labels(front.system.runners())
        .fields("status.phase!=Succeeded,status.phase!=Failed");
    let pods = within::<Pod>(client, Some(&key.namespace)).list_metadata(&params).await?;
    let is_its = |pod: &&kube::core::PartialObjectMeta<Pod>| {
        pod.name_any() == format!("{}-tf-runner", key.name)
            || pod
                .owner_references()
                .iter()
                .any(|owner| Some(&owner.uid) == front.object.metadata.uid.as_ref())
    };
    Ok(pods.iter().find(is_its).map(ResourceExt::name_any))
}

/// Merges into an object's metadata what `change` makes of it, if the object exists.
async fn amend<K>(
    client: &Client,
    key: &StackKey,
    change: impl FnOnce(&kube::api::ObjectMeta) -> Option<Value>,
) -> kube::Result<()>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned,
{
    let api = within::<K>(client, Some(&key.namespace));
    let Some(found) = api.get_metadata_opt(&key.name).await? else { return Ok(()) };
    let Some(mut metadata) = change(&found.metadata) else { return Ok(()) };
    metadata["resourceVersion"] = json!(found.resource_version());
    api.patch_metadata(&key.name, &params(), &Patch::Merge(json!({"metadata": metadata})))
        .await
        .map(drop)
}

/// Returns the metadata patch that removes the owner reference to `front`, so that the object is not garbage
/// collected with it. Returns `None` if there is no such reference.
fn disowned(metadata: &kube::api::ObjectMeta, front: &Front) -> Option<Value> {
    let owners = metadata.owner_references.as_ref()?;
    let others = Vec::from_iter(
        owners.iter().filter(|owner| Some(&owner.uid) != front.object.metadata.uid.as_ref()),
    );
    (others.len() < owners.len()).then(|| json!({"ownerReferences": others}))
}

fn beside(front: &Front, manifest: &Value) -> StackKey {
    StackKey {
        name: manifest["metadata"]["name"].as_str().unwrap_or_default().into(),
        ..front.key()
    }
}

/// Undoes the old controller's ties to the object. The PersistentVolumeClaim with the state loses its owner
/// reference, since it must outlive the object. The Git Secrets lose their finalizer, since a destroy no longer
/// needs them.
pub async fn untie(client: &Client, front: &Front, translation: &Translation) -> kube::Result<()> {
    if let Some(claim) = &translation.claim {
        amend::<PersistentVolumeClaim>(client, &beside(front, claim), |found| {
            disowned(found, front)
        })
        .await?;
    }
    let (secrets, finalizer) = front.locked_secrets();
    // An object must not cause changes to Secrets in other namespaces.
    for secret in secrets.iter().filter(|secret| secret.namespace == front.key().namespace) {
        amend::<Secret>(client, secret, |found| {
            let all = found.finalizers.as_ref().filter(|all| all.contains(&finalizer))?;
            Some(json!({"finalizers": Vec::from_iter(all.iter().filter(|name| **name != finalizer))}))
        }).await?;
    }
    Ok(())
}

/// Puts labels on the Secret that has a Stack's state.
pub async fn label_state(
    client: &Client,
    stack: &Subject,
    translation: &Translation,
) -> kube::Result<()> {
    let (labels, name) = (
        &translation.state_labels,
        stack.status.as_ref().and_then(|status| status.state.as_ref()?.secret.clone()),
    );
    if labels.is_empty() {
        return Ok(());
    }
    let Some(name) = name else { return Ok(()) };
    amend::<Secret>(client, &StackKey { name, ..stack.key() }, |found| {
        let lacks = labels
            .iter()
            .any(|(key, value)| found.labels.as_ref().and_then(|own| own.get(key)) != Some(value));
        lacks.then(|| json!({"labels": labels}))
    })
    .await
}

/// A generated Stack as a person would keep it: nothing in it names the object.
pub fn native(mut stack: Subject) -> Subject {
    stack.labels_mut().retain(|key, _| ![names::FRONT, PROFILE].contains(&key.as_str()));
    stack.metadata.labels.take_if(|labels| labels.is_empty());
    stack.annotations_mut().remove(names::FRONT_UID);
    stack.annotations_mut().remove(names::FRONT_KEEP);
    let outputs = stack.spec.as_stack_mut().and_then(|spec| spec.outputs.as_mut());
    if let Some(secret) = outputs.and_then(|outputs| outputs.secret.as_mut()) {
        secret.owner = None;
    }
    stack
}

/// Leaves the object's resources, state and outputs to a native Stack of its name. Deleting the
/// object then destroys nothing, whichever controller sees it. It can be done again after a failure.
pub async fn detach(
    client: &Client,
    front: &mut Front,
    translation: &Translation,
) -> kube::Result<()> {
    let (key, marked) =
        (front.key(), json!({"metadata": {"annotations": {DETACHED: front.armed()}}}));
    fronts::patch(client, front, marked).await?;
    // The Stack first: one that still has the label goes when its object does.
    if let Some(stack) =
        subjects::find(client, &key).await?.filter(|stack| System::of(stack) == Some(front.system))
    {
        subjects::stacks(client, &key.namespace)
            .replace(&key.name, &PostParams::default(), &native(stack))
            .await?;
    }
    untie(client, front, translation).await?;
    if let Some(account) = &translation.account {
        amend::<ServiceAccount>(client, &beside(front, account), |found| disowned(found, front))
            .await?;
    }
    for (.., secret) in translation.stack.spec.deliveries() {
        amend::<Secret>(client, &StackKey { name: secret.name.clone(), ..key.clone() }, |found| {
            let mut change = disowned(found, front)?;
            change["annotations"] = json!({names::SUBJECT: names::subject(&translation.stack)});
            Some(change)
        })
        .await?;
    }
    let (finalizers, spec) =
        (fronts::other_finalizers(front), BTreeMap::from_iter(front.disarmed()));
    fronts::patch(client, front, json!({"metadata": {"finalizers": finalizers}, "spec": spec}))
        .await
}
