//! The checks for what is unprotected: state with no Stack or no second copy, and runners with no NetworkPolicy.

use std::collections::BTreeSet;

use furrow_api::Subject;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};

use super::{Faults, Level, fault};
use crate::{Error, apis, orphans, subjects};

/// The arguments of the controller, if it is installed in the cluster.
async fn controller_args(client: &Client, home: &str) -> Result<Option<Vec<String>>, Error> {
    let own = ListParams::default().labels("app.kubernetes.io/name=furrow");
    let found = Api::<Deployment>::namespaced(client.clone(), home).list(&own).await?;
    let pod = found.into_iter().find_map(|deployment| deployment.spec?.template.spec);
    Ok(pod.map(|pod| {
        pod.containers.into_iter().flat_map(|one| one.args.unwrap_or_default()).collect()
    }))
}

pub(super) async fn orphans(client: &Client, home: &str, namespace: Option<&str>) -> Faults {
    let found = orphans::list(client, home, namespace).await?;
    let remedy = "furrow get -A lists each, with the commands that restore, destroy or discard it";
    let keys = found.iter().map(|orphan| &orphan.state.key);
    Ok(Vec::from_iter(fault(Level::Warning, keys, "their resources have no Stack", remedy)))
}

/// Warns of states that would be lost with the store's namespace. A state normally has a copy beside its Stack, but
/// that is no backup if the Stack is in the store's namespace, or if the Stack's namespace is gone.
pub(super) async fn store(client: &Client, home: &str) -> Faults {
    let args = controller_args(client, home).await?.unwrap_or_default();
    if args.iter().any(|arg| arg == "--store" || arg.starts_with("--store=")) {
        return Ok(Vec::new());
    }
    let is_held = |stack: &&Subject| {
        stack.status.as_ref().and_then(|status| status.state.as_ref()?.serial).is_some()
    };
    let at_home = subjects::list(client, Some(home), None).await?.stacks;
    let mut exposed = Vec::from_iter(at_home.iter().filter(is_held).map(Subject::key));
    for orphan in orphans::list(client, home, None).await? {
        let namespace = &orphan.state.key.namespace;
        let has_copy = namespace != home
            && Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?.is_some();
        exposed.extend((!has_copy && orphan.state.backend.is_none()).then_some(orphan.state.key));
    }
    let what = format!("only a bucket would keep these states if {home} were deleted");
    let remedy = "Set store.bucket in the chart, or have their Stacks in another namespace";
    let limit = format!(
        "the store is in etcd. Each current state has a copy beside its Stack. Only a bucket (store.bucket) \
         keeps earlier versions if {home} is deleted, or any state if etcd is lost or restored"
    );
    let exposed = fault(Level::Warning, exposed, &what, remedy);
    Ok(exposed.into_iter().chain([(Level::Ok, limit, String::new())]).collect())
}

pub(super) async fn network(client: &Client, home: &str, namespace: Option<&str>) -> Faults {
    // A controller outside the cluster has no pods for runners.
    if controller_args(client, home).await?.is_none() {
        return Ok(Vec::new());
    }
    let policies =
        apis::within::<NetworkPolicy>(client, namespace).list(&ListParams::default()).await?;
    let is_for_runners = |policy: &&NetworkPolicy| {
        let spec = serde_json::json!(policy.spec);
        spec["podSelector"]["matchLabels"]["furrow.dev/controller"] == home
            && spec["policyTypes"].as_array().is_some_and(|types| types.contains(&"Egress".into()))
    };
    let covered = BTreeSet::from_iter(
        policies.iter().filter(is_for_runners).filter_map(ResourceExt::namespace),
    );
    let stacks = subjects::list(client, namespace, None).await?.stacks;
    let used = BTreeSet::from_iter(stacks.iter().filter_map(ResourceExt::namespace));
    Ok(Vec::from_iter(fault(
        Level::Warning,
        used.difference(&covered),
        "no NetworkPolicy keeps the runners from the node's metadata address in",
        "Add these namespaces to the chart's networkPolicy.runnerNamespaces",
    )))
}
