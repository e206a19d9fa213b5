//! Checking an install, as far as the user's rights show it.

mod exposure;

use std::collections::BTreeSet;

use furrow_api::{Policy, StackKey, Subject, names};
use furrow_core::reconcile::policy;
use furrow_core::{Health, Schedule};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Error, channels, lists, subjects};

const OLDEST_MINOR: u32 = 31;
/// A controller has seen a new Stack, and renewed its Lease, within this time.
const PROMPT: SignedDuration = SignedDuration::from_secs(30);
const REINSTALL: &str = "Upgrade the chart, or: furrow crds --with-policy | kubectl apply --server-side --force-conflicts -f -";

/// How bad a finding is.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Level {
    /// It is as it should be.
    Ok,
    /// The user may not look.
    Unknown,
    /// It deserves a look.
    Warning,
    /// Something can't work.
    Broken,
}

/// What one check has found.
#[derive(Serialize)]
pub struct Finding {
    /// How bad it is.
    pub level: Level,
    /// The check.
    pub check: &'static str,
    /// What it is.
    pub message: String,
    /// What to do about it.
    pub remedy: Option<String>,
}

/// The findings of one check, each as a level, a message and a remedy. An empty list means that the check passed.
type Faults = Result<Vec<(Level, String, String)>, Error>;

/// Runs every check. Stacks are looked at in `namespace`, or in all.
pub async fn run(client: &Client, home: &str, namespace: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |check, passed: &str, faults: Faults| match faults {
        Ok(faults) if faults.is_empty() => {
            findings.push(Finding { level: Level::Ok, check, message: passed.into(), remedy: None })
        }
        Ok(faults) => findings.extend(faults.into_iter().map(|(level, message, remedy)| Finding {
            level,
            check,
            message,
            remedy: (!remedy.is_empty()).then_some(remedy),
        })),
        Err(error) => {
            let is_refused = matches!(&error, Error::Api(cause) if matches!(&**cause, kube::Error::Api(status) if status.code == 403));
            let level = if is_refused { Level::Unknown } else { Level::Broken };
            findings.push(Finding { level, check, message: error.to_string(), remedy: None });
        }
    };
    let version = version(client).await;
    let is_reached = version.is_ok();
    add("Kubernetes", "it answers, and is new enough", version);
    if is_reached {
        add("Kinds", "all are served, with every field", kinds(client).await);
        add("Admission", "nobody can approve in another user's name", admission(client).await);
        add("Controller", "no pod or Lease of it is in trouble", controller(client, home).await);
        add(
            "Stacks",
            "all are being reconciled, and none is failing, held or behind",
            stacks(client, namespace).await,
        );
        add("Policies", "all can be read", policies(client, namespace).await);
        add("Notifications", "all channels can be read", notifications(client, home).await);
        add("Orphans", "every state has a Stack", exposure::orphans(client, home, namespace).await);
        add("Store", "it is in a bucket", exposure::store(client, home).await);
        add(
            "Network",
            "no runner's pod lacks a NetworkPolicy",
            exposure::network(client, home, namespace).await,
        );
    }
    findings
}

fn some(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let all = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
    let more = all.len().checked_sub(4).map(|more| format!(" and {} more", more + 1));
    (!all.is_empty()).then(|| all[..all.len().min(3)].join(", ") + &more.unwrap_or_default())
}

fn fault(
    level: Level,
    names: impl IntoIterator<Item = impl ToString>,
    what: &str,
    remedy: &str,
) -> Option<(Level, String, String)> {
    some(names).map(|names| (level, format!("{what}: {names}"), remedy.into()))
}

async fn version(client: &Client) -> Faults {
    let info = client.apiserver_version().await?;
    let is_old =
        info.minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor < OLDEST_MINOR);
    let remedy = format!("Upgrade it to 1.{OLDEST_MINOR} or later");
    Ok(Vec::from_iter(fault(Level::Broken, is_old.then_some(info.git_version), "too old", &remedy)))
}

/// Whether the live schema has every field of ours. The API server drops those that it lacks.
fn covers(live: &Value, ours: &Value) -> bool {
    let mut fields = ours["properties"].as_object().into_iter().flatten();
    fields.all(|(name, field)| live["properties"].get(name).is_some_and(|live| covers(live, field)))
        && ours.get("items").is_none_or(|items| covers(&live["items"], items))
}

async fn kinds(client: &Client) -> Faults {
    let (api, mut missing, mut old) =
        (Api::<CustomResourceDefinition>::all(client.clone()), Vec::new(), Vec::new());
    for ours in furrow_api::crds() {
        let name = ours["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        match api.get_opt(&name).await? {
            None => missing.push(name),
            Some(live) if !covers(&schema(&json!(live)), &schema(&ours)) => old.push(name),
            Some(_) => {}
        }
    }
    let faults = [(missing, "not installed"), (old, "older than this furrow")];
    Ok(faults
        .into_iter()
        .filter_map(|(names, what)| fault(Level::Broken, names, what, REINSTALL))
        .collect())
}

async fn admission(client: &Client) -> Faults {
    let mut missing = BTreeSet::new();
    for ours in furrow_api::admission_policy() {
        let name = ours["metadata"]["name"].as_str().unwrap_or_default();
        let live = match ours["kind"].as_str() {
            Some("ValidatingAdmissionPolicy") => {
                json!(Api::<ValidatingAdmissionPolicy>::all(client.clone()).get_opt(name).await?)
            }
            _ => json!(
                Api::<ValidatingAdmissionPolicyBinding>::all(client.clone()).get_opt(name).await?
            ),
        };
        let differs = |field: &&str| live["spec"][field] != ours["spec"][field];
        missing.extend(
            ["validations", "validationActions"].iter().any(differs).then(|| name.to_owned()),
        );
    }
    Ok(Vec::from_iter(fault(
        Level::Broken,
        missing,
        "an approver could give any name, since these are missing or differ",
        REINSTALL,
    )))
}

async fn controller(client: &Client, home: &str) -> Faults {
    let own = ListParams::default().labels("app.kubernetes.io/name=furrow");
    let pods = Api::<Pod>::namespaced(client.clone(), home).list(&own).await?;
    let is_ready = |pod: &Pod| {
        let mut conditions =
            pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|one| one.type_ == "Ready" && one.status == "True")
    };
    let leases =
        Api::<Lease>::namespaced(client.clone(), home).list(&ListParams::default()).await?;
    let has_lapsed = |lease: &&Lease| {
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
        lease.name_any().starts_with("furrow-leader")
            && renewed.is_none_or(|at| at.0 + PROMPT < Timestamp::now())
    };
    let (unready, logs) = (
        pods.iter().filter(|pod| !is_ready(pod)),
        format!("kubectl -n {home} describe pod NAME, and its logs"),
    );
    let restart = "Start that controller, or delete the Lease of a shard that is gone";
    let faults = [
        fault(Level::Broken, unready.map(ResourceExt::name_any), "not ready", &logs),
        fault(
            Level::Broken,
            leases.iter().filter(has_lapsed).map(ResourceExt::name_any),
            "nobody renews",
            restart,
        ),
    ];
    Ok(faults.into_iter().flatten().collect())
}

async fn stacks(client: &Client, namespace: Option<&str>) -> Faults {
    let subjects::Listed { stacks: all, unreadable } =
        subjects::list(client, namespace, None).await?;
    let now = Timestamp::now();
    let those = |test: &dyn Fn(&Subject) -> bool| {
        Vec::from_iter(all.iter().filter(|stack| test(stack)).map(Subject::key))
    };
    let is_unseen = |stack: &Subject| {
        stack.status.is_none()
            && stack.creation_timestamp().is_some_and(|made| made.0 + PROMPT < now)
    };
    let is_late =
        |stack: &Subject| Schedule::of(stack).is_some_and(|schedule| schedule.late <= now);
    let is_in = |health| move |stack: &Subject| Health::of_stack(stack) == health;
    let (start, shard) = (
        "Start one, or see that it serves their namespace",
        format!("Add the shard to the chart's shards, or remove the label {}", names::SHARD),
    );
    let faults = [
        fault(
            Level::Broken,
            unreadable.into_iter().map(|(key, _)| key),
            "can't be read",
            "furrow get -A says why. Fix it with kubectl",
        ),
        fault(
            Level::Broken,
            those(&|one| is_unseen(one) && names::shard(one).is_none()),
            "no controller has seen",
            start,
        ),
        fault(
            Level::Broken,
            those(&|one| is_unseen(one) && names::shard(one).is_some()),
            "no shard has seen",
            &shard,
        ),
        fault(
            Level::Warning,
            those(&is_in(Health::Failing)),
            "failing",
            "furrow get -A gives each cause",
        ),
        fault(
            Level::Warning,
            those(&is_in(Health::Held)),
            "held",
            "furrow get -A gives each next step",
        ),
        fault(
            Level::Warning,
            those(&is_late),
            "checks are behind",
            "If the controller runs, raise runners.max or lengthen driftInterval",
        ),
    ];
    Ok(faults.into_iter().flatten().collect())
}

async fn policies(client: &Client, namespace: Option<&str>) -> Faults {
    let found = lists::list::<Policy>(client, namespace, &ListParams::default()).await?;
    let effect = "Until it is fixed, it keeps every change from being applied";
    let broken = |one: &Policy| {
        let first = one
            .spec
            .violations()
            .into_iter()
            .chain(policy::mistakes("spec.rules", &one.spec.rules))
            .next()?;
        Some((Level::Broken, format!("{}: {first}", StackKey::of(one)), effect.to_owned()))
    };
    let unreadable =
        found.unreadable.iter().map(|one| (Level::Broken, one.to_string(), effect.to_owned()));
    Ok(found.items.iter().filter_map(broken).chain(unreadable).collect())
}

async fn notifications(client: &Client, home: &str) -> Faults {
    let broken = |(name, channel): (String, Result<_, String>)| {
        Some((
            Level::Broken,
            format!("{name}: {}", channel.err()?),
            format!("kubectl -n {home} edit secret {name}"),
        ))
    };
    Ok(channels::list(client, home).await?.into_iter().filter_map(broken).collect())
}
