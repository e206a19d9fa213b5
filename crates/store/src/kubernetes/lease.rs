//! The Lease that the engines' `kubernetes` backend uses as its lock.

use furrow_api::names;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::backend::{labels, secret_name};
use crate::{Error, Place};

/// The annotation in which an engine says who holds the lock.
const INFO: &str = "app.terraform.io/lock-info";

async fn read(client: &Client, place: &Place) -> Result<(Api<Lease>, Lease), Error> {
    let api: Api<Lease> = Api::namespaced(client.clone(), &place.stack.namespace);
    let name = format!("lock-{}", secret_name(place));
    let mut lease = api.get_opt(&name).await?.unwrap_or_default();
    lease.metadata.name = Some(name);
    Ok((api, lease))
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// Fails if a plain engine holds the lock.
pub async fn check_free(client: &Client, place: &Place) -> Result<(), Error> {
    let (_, lease) = read(client, place).await?;
    match holder(&lease) {
        Some(holder) if info(&lease)["Who"] != names::MANAGER => {
            Err(Error::Locked(describe(&lease, holder)))
        }
        _ => Ok(()),
    }
}

pub async fn take(client: &Client, place: &Place, run: &str) -> Result<(), Error> {
    let (api, mut lease) = read(client, place).await?;
    match holder(&lease) {
        Some(holder) if holder == run => return Ok(()),
        Some(holder) => return Err(Error::Locked(describe(&lease, holder))),
        None => {}
    }
    let info = json!({
        "ID": run, "Operation": "OperationTypeApply", "Info": format!("Run {run}"),
        "Who": names::MANAGER, "Version": "", "Created": Timestamp::now(), "Path": "",
    });
    lease.labels_mut().extend(labels(place));
    lease.annotations_mut().insert(INFO.into(), info.to_string());
    lease.spec.get_or_insert_default().holder_identity = Some(run.into());
    super::swap(&api, &lease).await
}

pub async fn free(client: &Client, place: &Place, run: &str) -> Result<(), Error> {
    let (api, mut lease) = read(client, place).await?;
    if holder(&lease) != Some(run) {
        return Ok(());
    }
    lease.annotations_mut().remove(INFO);
    lease.spec.get_or_insert_default().holder_identity = None;
    super::swap(&api, &lease).await
}

fn info(lease: &Lease) -> Value {
    lease
        .annotations()
        .get(INFO)
        .and_then(|info| serde_json::from_str(info).ok())
        .unwrap_or_default()
}

fn describe(lease: &Lease, holder: &str) -> String {
    let info = info(lease);
    let who = info["Who"].as_str().unwrap_or("someone");
    let since = info["Created"].as_str().map(|time| format!(" since {time}")).unwrap_or_default();
    format!(
        "The state is locked by {who}{since} (lock {holder}). If that run is dead, delete the Lease {}",
        lease.name_any()
    )
}
