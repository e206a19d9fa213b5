//! State that no Stack manages, and what a person can do with it: restore, destroy, discard or adopt.
//!
//! The store is for the controller alone, so each such state is listed in a ConfigMap, with the
//! manifest of its last Stack. There is one in its namespace, which a team can read, and one in the
//! store's, which outlasts that namespace.

use std::collections::BTreeMap;

use furrow_api::{OnDelete, StackKey, Subject, names};
use furrow_core::reconcile::ownership::UnmanagedState;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta, Patch, PostParams};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::stacks::params;
use crate::{Error, Request, StackClient, apis, subjects};

const MANIFEST: &str = "stack.json";
const STATE: &str = "state.json";
/// The store's namespace, unless another is named.
pub const STORE_NAMESPACE: &str = "furrow-system";

/// One listed state.
#[derive(Clone)]
pub struct Orphan {
    /// Which it is.
    pub state: UnmanagedState,
    /// Its last Stack, if that is known.
    pub stack: Option<Subject>,
    /// When it was listed.
    pub since: Option<Time>,
    /// The ConfigMap.
    pub record: StackKey,
}

impl Orphan {
    fn read(record: &ConfigMap, home: &str) -> Option<Self> {
        let data = record.data.as_ref()?;
        let manifest = data.get(MANIFEST).and_then(|json| serde_json::from_str(json).ok());
        let stack = manifest.and_then(|manifest| Subject::from_manifest(manifest).ok());
        let state = data.get(STATE).and_then(|json| serde_json::from_str(json).ok());
        let state: UnmanagedState = state.or(stack.as_ref().map(UnmanagedState::of))?;
        // A tenant's ConfigMap speaks only for its own namespace.
        let (own, namespace) = (StackKey::of(record), &state.key.namespace);
        let is_its_own = stack.iter().all(|stack| stack.key().namespace == *namespace)
            && (own.namespace == home || own.namespace == *namespace);
        is_its_own.then(|| Self { state, stack, since: record.creation_timestamp(), record: own })
    }

    /// Returns the common prefix of the commands that a user can run to deal with this orphaned state.
    pub fn command(&self, home: &str) -> String {
        command(&self.state, home)
    }
}

fn command(state: &UnmanagedState, home: &str) -> String {
    let mut command = format!("furrow recover {} -n {}", state.key.name, state.key.namespace);
    if state.workspace != "default" {
        command += &format!(" --workspace {}", state.workspace);
    }
    if home != STORE_NAMESPACE {
        command += &format!(" --store-namespace {home}");
    }
    command
}

/// The ConfigMap for a state that `stack` has left, and what to tell people.
pub fn describe(
    state: &UnmanagedState,
    stack: Option<&Subject>,
    home: &str,
) -> (ConfigMap, String) {
    let (key, command) = (&state.key, command(state, home));
    let advice = match (stack.and_then(Subject::helm_key), stack) {
        (Some(own), _) => format!(
            "{key} went with its namespace, and Helm's release {own} stays. Apply its manifest again, \
             or run in its cluster: helm uninstall {} -n {}",
            own.name, own.namespace
        ),
        (None, Some(_)) => format!(
            "The state {key} has resources and no Stack. If you are renaming its Stack, create the new one. \
             To bring the Stack back: {command} --restore. \
             To destroy its resources: {command} --destroy. To drop the state: {command} --discard"
        ),
        (None, None) => format!(
            "The state {key} has resources and no Stack. To go on with it, give a Stack state.name {} and the \
             workspace {}. To drop the state: {command} --discard",
            key.name, state.workspace
        ),
    };
    let mut data = BTreeMap::from([
        (STATE.into(), json!(state).to_string()),
        ("advice".into(), advice.clone()),
    ]);
    data.extend(stack.map(|stack| (MANIFEST.into(), manifest(stack).manifest().to_string())));
    let metadata = ObjectMeta {
        name: Some(names::orphan(key, &state.workspace)),
        labels: Some([(names::ORPHAN.into(), key.namespace.clone())].into()),
        ..ObjectMeta::default()
    };
    (ConfigMap { metadata, data: Some(data), ..ConfigMap::default() }, advice)
}

/// Builds the manifest from which the Stack is recreated. It no longer refers to any object that generated the
/// Stack, since that object is gone too.
fn manifest(stack: &Subject) -> Subject {
    let key = stack.key();
    let mut manifest = Subject::new(key.bare(), stack.spec.clone());
    (manifest.metadata.namespace, manifest.metadata.labels) =
        (Some(key.namespace), stack.metadata.labels.clone());
    let suspension = stack.annotations().iter().filter(|(key, _)| key.starts_with(names::SUSPEND));
    manifest.annotations_mut().extend(suspension.map(|(key, value)| (key.clone(), value.clone())));
    // A Stack that inherited its state, and never claimed it, must not become its owner by being restored.
    let has_found = stack.status.as_ref().is_some_and(|status| status.record.inherited);
    if !has_found || stack.annotations().contains_key(names::OWNS_STATE) {
        manifest.annotations_mut().insert(names::OWNS_STATE.into(), "true".into());
    }
    manifest.labels_mut().retain(|key, _| key != names::SET && key != names::RESOURCE);
    crate::takeover::native(manifest)
}

/// Lists the records of orphaned states. `within` is the namespace of the ConfigMaps, and `of` is the namespace of
/// the states that they describe. For either, `None` means all namespaces.
pub async fn records(
    client: &Client,
    home: &str,
    within: Option<&str>,
    of: Option<&str>,
) -> kube::Result<Vec<Orphan>> {
    let selector =
        of.map_or(names::ORPHAN.into(), |namespace| format!("{}={namespace}", names::ORPHAN));
    let found = apis::within::<ConfigMap>(client, within)
        .list(&ListParams::default().labels(&selector))
        .await?;
    Ok(found.iter().filter_map(|record| Orphan::read(record, home)).collect())
}

/// The listed states of one namespace or of all, each once, from whichever records the user may read.
pub async fn list(
    client: &Client,
    home: &str,
    namespace: Option<&str>,
) -> Result<Vec<Orphan>, Error> {
    let (central, beside) = tokio::join!(
        records(client, home, Some(home), namespace),
        records(client, home, namespace, namespace)
    );
    let mut all = match (central, beside) {
        (Err(_), Err(error)) => return Err(error.into()),
        (central, beside) => Vec::from_iter(central.into_iter().chain(beside).flatten()),
    };
    all.sort_by_key(|one| (one.state.key.clone(), one.state.workspace.clone()));
    all.dedup_by(|later, first| later.state.is(&first.state));
    Ok(all)
}

impl StackClient {
    /// The listed state that is kept under this name, or that a Stack of this name has left.
    pub async fn orphan(
        &self,
        key: &StackKey,
        workspace: Option<&str>,
        home: &str,
    ) -> Result<Orphan, Error> {
        let mut found = list(&self.client, home, Some(&key.namespace)).await?;
        found.retain(|one| {
            let is_named = one.state.key == *key
                || one.stack.as_ref().is_some_and(|stack| stack.key() == *key);
            is_named && workspace.is_none_or(|workspace| workspace == one.state.workspace)
        });
        if found.len() > 1 {
            let all =
                Vec::from_iter(found.iter().map(|one| one.state.workspace.as_str())).join(", ");
            return Err(Error::Refused(format!(
                "{key} has left a state in several workspaces. Choose one with --workspace: {all}"
            )));
        }
        found.pop().ok_or_else(|| {
            Error::Refused(format!("Furrow has no manifest of {key}, and lists no such state. furrow get -A shows those that it lists"))
        })
    }

    /// Makes the state's Stack again, and its namespace if need be. With `destroy` it is then deleted,
    /// and destroys its resources from what it last applied.
    pub async fn revive(&self, orphan: &Orphan, destroy: bool) -> Result<StackKey, Error> {
        let UnmanagedState { key, workspace, .. } = &orphan.state;
        let mut stack = orphan.stack.clone().ok_or_else(|| {
            Error::Refused(format!(
                "Furrow has no manifest for {key}. Make a Stack with state.name {} and the workspace {workspace}, which can then destroy it too",
                key.name
            ))
        })?;
        if destroy {
            *stack.spec.editable().on_delete = OnDelete::Destroy;
            let deleted = self.create_deleted(stack.clone()).await?;
            self.request(&deleted, &Request::Resume).await?;
        } else {
            self.create(&stack).await?;
        }
        Ok(stack.key())
    }

    /// Has the controller remove the state for good. The resources stay.
    pub async fn discard(&self, state: &UnmanagedState) -> Result<StackKey, Error> {
        // The request is an annotation on a temporary Stack, which is deleted at once and plans nothing.
        let name =
            format!("discard-{}", names::short_hash(&[&state.key.name, &state.workspace], 12));
        let annotations =
            json!({names::DISCARD_STATE: state.backend.as_deref().unwrap_or_default()});
        let spec = json!({"source": {"inline": {"main.tf": ""}}, "state": {"name": state.key.name}, "workspace": state.workspace});
        let stack = json!({"metadata": {"name": name, "namespace": state.key.namespace, "annotations": annotations}, "spec": spec});
        let stack = serde_json::from_value(stack).map_err(kube::Error::SerdeError)?;
        Ok(self.create_deleted(stack).await?.key())
    }

    /// Has `stack` go on with the state that the Stack `old` has left, or is leaving. Returns that state's name.
    pub async fn adopt(&self, stack: &Subject, old: &str, home: &str) -> Result<String, Error> {
        let own = stack.key();
        let (key, stacks) =
            (StackKey { name: old.into(), ..own.clone() }, self.stacks(&own.namespace));
        let known = stack.status.as_ref().and_then(|status| status.record.known.as_ref());
        if !stack.subject_kind().has_state() || known.is_some_and(|known| known.resources > 0) {
            return Err(Error::Refused(format!(
                "{} has resources of its own, so it can adopt no state",
                own.name
            )));
        }
        let others = subjects::list(&self.client, Some(&own.namespace), None).await?.stacks;
        let earlier = others.into_iter().find(|other| {
            other.key() != own
                && (other.key() == key || (other.state_key() == key && other.is_deleting()))
        });
        let name = earlier.as_ref().map_or(old.into(), ResourceExt::name_any);
        let state = match earlier {
            Some(earlier) if !earlier.is_deleting() => {
                return Err(Error::Refused(format!(
                    "{old} still exists. Delete it first, with onDelete: Keep"
                )));
            }
            Some(earlier) => UnmanagedState::of(&earlier),
            None => self.orphan(&key, None, home).await?.state,
        };
        if let Some(kind) = &state.backend {
            return Err(Error::Refused(format!(
                "that state is in a {kind} backend. Give {} the same backend",
                own.name
            )));
        }
        if state.workspace != stack.spec.workspace() {
            return Err(Error::Refused(format!(
                "that state is in the workspace {}. Give {} the same",
                state.workspace, own.name
            )));
        }
        match stacks
            .patch(&name, &params(), &Patch::Merge(json!({"spec": {"onDelete": OnDelete::Keep}})))
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            kept => drop(kept?),
        }
        let patch = json!({"spec": {"state": {"name": state.key.name}}});
        stacks.patch(&own.name, &params(), &Patch::Merge(patch)).await?;
        Ok(state.key.name)
    }

    fn stacks(&self, namespace: &str) -> Api<Subject> {
        subjects::stacks(&self.client, namespace)
    }

    async fn create(&self, stack: &Subject) -> Result<Subject, Error> {
        let namespace = stack.key().namespace;
        let create = async || self.stacks(&namespace).create(&PostParams::default(), stack).await;
        match create().await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                apis::ensure_namespace(&self.client, &namespace).await?;
                Ok(create().await?)
            }
            created => Ok(created?),
        }
    }

    /// Makes a Stack and deletes it. It is suspended, so it applies nothing in between.
    async fn create_deleted(&self, mut stack: Subject) -> Result<Subject, Error> {
        stack.annotations_mut().remove(names::SUSPEND_UNTIL);
        stack.annotations_mut().insert(names::SUSPEND.into(), "about to be deleted".into());
        stack.finalizers_mut().push(names::FINALIZER.into());
        let made = self.create(&stack).await?;
        self.stacks(&made.key().namespace)
            .delete(&made.name_any(), &DeleteParams::default())
            .await?;
        Ok(made)
    }
}
