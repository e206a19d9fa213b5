//! Finding the pod that holds a workload up, with its events and its log.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{Api, ListParams, LogParams};
use kube::core::Selector;
use kube::{Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::workload::{condition, created};
use super::{Trouble, pod};
use crate::cluster::said;
use crate::object::{items, text};

const REVISION: &str = "deployment.kubernetes.io/revision";
/// How many of a workload's pods are looked into, and how many lines of a log are kept.
const PODS: usize = 3;
const LINES: i64 = 20;

pub(super) struct Finder<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    pub address: &'a str,
}

fn told(event: &Value) -> String {
    format!("Event {}: {}", text(&event["reason"]), text(&event["message"]))
}

impl Finder<'_> {
    async fn list<K>(&self, params: &ListParams) -> Result<Vec<Value>, String>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
            + Clone
            + Debug
            + Serialize
            + DeserializeOwned,
    {
        let found = Api::<K>::namespaced(self.client.clone(), self.namespace)
            .list(params)
            .await
            .map_err(said)?;
        Ok(found.iter().map(|one| json!(one)).collect())
    }

    /// Oldest first. A runner that may not read them goes on without.
    async fn warnings(&self, about: &Value) -> Vec<Value> {
        let fields = format!("type=Warning,involvedObject.uid={}", text(&about["metadata"]["uid"]));
        let mut events =
            self.list::<Event>(&ListParams::default().fields(&fields)).await.unwrap_or_default();
        events.sort_by_key(|event| text(&event["lastTimestamp"]).to_owned());
        events
    }

    /// Returns the owner of the workload's current pods, such as a ReplicaSet, and those pods, newest first.
    async fn pods(&self, workload: &Value) -> Result<(Value, Vec<Value>), String> {
        let selector: Option<LabelSelector> =
            serde_json::from_value(workload["spec"]["selector"].clone()).ok();
        let Some(selector) = selector.and_then(|selector| Selector::try_from(selector).ok()) else {
            return Ok((Value::Null, vec![workload.clone()]));
        };
        let (params, mut maker) = (ListParams::default().labels_from(&selector), workload.clone());
        let is_of = |one: &Value, owner: &Value| {
            items(&one["metadata"]["ownerReferences"])
                .iter()
                .any(|to| to["uid"] == owner["metadata"]["uid"])
        };
        if workload["kind"] == "Deployment" {
            let revision = |one: &Value| one["metadata"]["annotations"][REVISION].clone();
            let is_seen =
                workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
            let mut sets = self.list::<ReplicaSet>(&params).await?.into_iter();
            maker = sets
                .find(|set| is_seen && is_of(set, workload) && revision(set) == revision(workload))
                .unwrap_or_default();
        }
        let mut pods = self.list::<Pod>(&params).await?;
        pods.retain(|pod| is_of(pod, &maker) && pod["metadata"]["deletionTimestamp"].is_null());
        // Except in a Job, a failed pod, such as an evicted one, has already been replaced.
        pods.retain(|pod| workload["kind"] == "Job" || pod["status"]["phase"] != "Failed");
        pods.sort_by_key(|pod| std::cmp::Reverse(created(pod)));
        // Only a Job's newest pod matters, because it retries the earlier ones.
        pods.truncate(if workload["kind"] == "Job" { 1 } else { pods.len() });
        Ok((maker, pods))
    }

    /// The last lines of the container's last run that has any.
    async fn log(&self, pod: &str, container: String) -> Vec<String> {
        let api = Api::<Pod>::namespaced(self.client.clone(), self.namespace);
        let mut params = LogParams {
            container: Some(container),
            tail_lines: Some(LINES),
            limit_bytes: Some(64 << 10),
            ..LogParams::default()
        };
        for previous in [false, true] {
            params.previous = previous;
            let log = api.logs(pod, &params).await.unwrap_or_default();
            // The kubelet gives this in place of a log that has gone.
            if !log.trim().is_empty() && !log.starts_with("unable to retrieve container logs") {
                return log
                    .lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(Into::into)
                    .collect();
            }
        }
        Vec::new()
    }

    /// What keeps this workload, which is not ready, from being so.
    pub async fn trouble(&self, workload: &Value) -> Result<Option<Trouble>, String> {
        let ((maker, pods), address) = (self.pods(workload).await?, self.address.to_owned());
        let is_unready = |pod: &&Value| {
            condition(pod, "Ready", "True").is_none() && pod["status"]["phase"] != "Succeeded"
        };
        for pod in pods.iter().filter(is_unready).take(PODS) {
            let (name, events) = (text(&pod["metadata"]["name"]), self.warnings(pod).await);
            let Some(fault) = pod::fault(pod, &events) else { continue };
            let log = match fault.container {
                Some(container) => self.log(name, container).await,
                None => Vec::new(),
            };
            let (own, wanted) = (
                &pod["metadata"]["labels"]["controller-revision-hash"],
                &workload["status"]["updateRevision"],
            );
            let is_old = wanted.is_string() && own != wanted;
            let last =
                log.last().map(|line| format!(". Its last line: {line}")).unwrap_or_default();
            let evidence = events
                .iter()
                .map(told)
                .chain(log.iter().map(|line| format!("Log: {line}")))
                .collect();
            return Ok(Some(Trouble {
                address,
                words: format!("pod {name}: {}{last}", fault.words),
                evidence,
                may_pass: fault.may_pass || is_old,
            }));
        }
        let mut cause = condition(workload, "Failed", "True")
            .or(condition(&maker, "ReplicaFailure", "True"))
            .cloned();
        if cause.is_none() && pods.is_empty() && maker.is_object() {
            cause = self
                .warnings(&maker)
                .await
                .into_iter()
                .rfind(|event| event["reason"] == "FailedCreate");
        }
        let words =
            cause.map(|cause| format!("{}: {}", text(&cause["reason"]), text(&cause["message"])));
        Ok(words.map(|words| Trouble { address, words, evidence: Vec::new(), may_pass: false }))
    }
}
