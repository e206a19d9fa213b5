//! Reading and writing other systems' `Terraform` objects, and finding what their translation needs.

use furrow_api::{EngineName, StackKey, Subject};
use furrow_compat::{Front, Surroundings, System};
use furrow_store::{BackendMirror, Copy, CopyLocation, Error, Mirror};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::{Api, DynamicObject, ListParams, Patch};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::apis;
use crate::stacks::params;

/// The API of a system's kind in one namespace, or in all.
pub fn api(client: &Client, system: System, namespace: Option<&str>) -> Api<DynamicObject> {
    apis::within_with(client, namespace, &system.resource())
}

/// The object, if it exists.
pub async fn find(client: &Client, system: System, key: &StackKey) -> kube::Result<Option<Front>> {
    let found = api(client, system, Some(&key.namespace)).get_opt(&key.name).await?;
    Ok(found.map(|object| Front { system, object }))
}

/// Merges a patch into it, unless it has changed since it was read.
pub async fn patch(client: &Client, front: &mut Front, mut patch: Value) -> kube::Result<()> {
    let (key, system) = (front.key(), front.system);
    patch["metadata"]["resourceVersion"] = json!(front.object.resource_version());
    front.object = api(client, system, Some(&key.namespace))
        .patch(&key.name, &params(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

/// Returns the object's finalizers, except those that belong to its own system.
pub fn other_finalizers(front: &Front) -> Vec<String> {
    let is_other = |name: &&String| *name != front.system.finalizer() && !front.is_leftover(name);
    front.object.finalizers().iter().filter(is_other).cloned().collect()
}

/// Where a generated Stack's state is, if that is in a Secret beside it.
pub fn place(stack: &Subject) -> Option<CopyLocation> {
    let (state, workspace) = (stack.spec.state()?, stack.spec.workspace().to_owned());
    state.exact_suffix.then(|| CopyLocation {
        stack: stack.state_key(),
        workspace,
        suffix: state.name.clone(),
    })
}

/// Reads the state at `place`, and returns it with the engine that wrote it, if that can be determined.
pub async fn left_state(
    client: &Client,
    place: &CopyLocation,
) -> Result<(Copy, Option<EngineName>), Error> {
    let mirror = BackendMirror::new(client.clone(), true);
    let (copy, secrets) = (
        mirror.read(place, None).await?,
        Api::<Secret>::namespaced(client.clone(), &place.stack.namespace),
    );
    // Only Terraform splits a state.
    let is_split =
        secrets.get_metadata_opt(&format!("{}-part-1", mirror.name(place))).await?.is_some();
    let writer = copy
        .state
        .as_ref()
        .and_then(|state| state.writer)
        .or(is_split.then_some(EngineName::Terraform));
    Ok((copy, writer))
}

/// Looks up what is needed to translate the object into a Stack. `stack` is the object's existing Stack, if any.
pub async fn surroundings(
    client: &Client,
    front: &Front,
    stack: Option<&Subject>,
    pods: bool,
) -> Result<Surroundings, Error> {
    let mut found = Surroundings {
        pods,
        engine: stack.and_then(|stack| Some(stack.spec.as_stack()?.engine.name)),
        account: None,
    };
    if pods {
        let ((fields, labels), namespace) = (front.usual_account(), front.key().namespace);
        let params = ListParams::default().fields(&fields).labels(&labels);
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &namespace)
            .list_metadata(&params)
            .await?;
        let newest = accounts
            .iter()
            .max_by_key(|account| (account.creation_timestamp(), account.name_any()));
        found.account = newest.map(ResourceExt::name_any);
    }
    let first = stack.is_none().then(|| front.translate(&found).ok()).flatten();
    if let Some(place) = first.and_then(|first| place(&first.stack)) {
        found.engine = left_state(client, &place).await?.1;
    }
    Ok(found)
}
