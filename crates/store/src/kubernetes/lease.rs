//! The Lease that the engines' `kubernetes` backend uses as its lock.

use furrow_api::names;
use furrow_core::Holder;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::backend::{labels, secret_name};
use crate::{CopyLocation, Error};

/// The annotation in which an engine says who holds the lock.
const INFO: &str = "app.terraform.io/lock-info";

async fn read(client: &Client, place: &CopyLocation) -> Result<(Api<Lease>, Lease), Error> {
    let api: Api<Lease> = Api::namespaced(client.clone(), &place.stack.namespace);
    let name = format!("lock-{}", secret_name(place));
    let mut lease = api.get_opt(&name).await?.unwrap_or_default();
    lease.metadata.name = Some(name);
    Ok((api, lease))
}

fn holder_of(lease: &Lease) -> Option<Holder> {
    let id = lease.spec.as_ref()?.holder_identity.clone().filter(|id| !id.is_empty())?;
    let info: Value = lease
        .annotations()
        .get(INFO)
        .and_then(|info| serde_json::from_str(info).ok())
        .unwrap_or_default();
    let since = info["Created"].as_str().and_then(|time| time.parse().ok());
    Some(Holder { id, who: info["Who"].as_str().unwrap_or("someone").into(), since })
}

fn locked(holder: &Holder) -> Error {
    Error::Locked(format!("{holder}. If that run is dead, free it with furrow state unlock"))
}

pub async fn holder(client: &Client, place: &CopyLocation) -> Result<Option<Holder>, Error> {
    Ok(holder_of(&read(client, place).await?.1))
}

/// Fails if a plain engine holds the lock.
pub async fn check_free(client: &Client, place: &CopyLocation) -> Result<(), Error> {
    let foreign = holder(client, place).await?.filter(|holder| holder.who != names::MANAGER);
    foreign.map_or(Ok(()), |holder| Err(locked(&holder)))
}

pub async fn take(client: &Client, place: &CopyLocation, run: &str) -> Result<(), Error> {
    let (api, mut lease) = read(client, place).await?;
    match holder_of(&lease) {
        Some(holder) if holder.id == run => return Ok(()),
        Some(holder) => return Err(locked(&holder)),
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

pub async fn free(client: &Client, place: &CopyLocation, run: &str) -> Result<(), Error> {
    let (api, mut lease) = read(client, place).await?;
    if holder_of(&lease).is_none_or(|holder| holder.id != run) {
        return Ok(());
    }
    lease.annotations_mut().remove(INFO);
    lease.spec.get_or_insert_default().holder_identity = None;
    super::swap(&api, &lease).await
}
