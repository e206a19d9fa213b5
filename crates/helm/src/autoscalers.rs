//! Which objects have their replicas set by a HorizontalPodAutoscaler. KEDA works through one too.

use std::collections::HashMap;

use k8s_openapi::api::autoscaling::v1::HorizontalPodAutoscaler;
use kube::api::{Api, ListParams};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::cluster::said;
use crate::object::text;
use crate::{Cluster, Object};

/// The `scaleTargetRef` of each live autoscaler, by namespace, read once for each plan.
#[derive(Default)]
pub(crate) struct Autoscalers(Mutex<HashMap<String, Vec<Value>>>);

impl Autoscalers {
    /// Whether a live autoscaler targets the object. `release` has the release's own objects.
    pub async fn target(
        &self,
        cluster: &Cluster,
        object: &Object,
        release: &[Object],
    ) -> Result<bool, String> {
        let (namespace, mut known) = (cluster.namespace_of(object), self.0.lock().await);
        if !known.contains_key(namespace) {
            known.insert(namespace.into(), targets(cluster, namespace, release).await?);
        }
        let is_it = |target: &Value| {
            let group = text(&target["apiVersion"]).split_once('/').map(|(group, _)| group);
            target["kind"] == object.id.kind
                && target["name"] == object.id.name
                && group.is_none_or(|group| group == object.id.group)
        };
        Ok(known[namespace].iter().any(is_it))
    }
}

async fn targets(
    cluster: &Cluster,
    namespace: &str,
    release: &[Object],
) -> Result<Vec<Value>, String> {
    let api = Api::<HorizontalPodAutoscaler>::namespaced(cluster.client.clone(), namespace);
    let mut all = Vec::new();
    match api.list(&ListParams::default()).await {
        Ok(listed) => all.extend(listed.iter().map(|one| json!(one))),
        // A runner that may not list autoscalers may still be allowed to get the release's own.
        Err(kube::Error::Api(status)) if status.code == 403 => {
            let is_one = |one: &&Object| {
                one.id.kind == "HorizontalPodAutoscaler" && cluster.namespace_of(one) == namespace
            };
            for own in release.iter().filter(is_one) {
                all.extend(cluster.live(own).await?);
            }
        }
        Err(error) => return Err(said(error)),
    }
    all.retain(|one| one["metadata"]["deletionTimestamp"].is_null());
    Ok(all.iter().map(|one| one["spec"]["scaleTargetRef"].clone()).collect())
}
