//! Moving the store when `--store` has changed.
//!
//! A ConfigMap in Furrow's own namespace says where the store is. The main controller moves the store from
//! there before it does anything else, and then changes the ConfigMap. The other shards wait for that.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Release, Stack, names};
use furrow_client::Error;
use furrow_client::store_location::Location;
use furrow_store::{BucketObjects, Objects, SecretObjects, copying};
use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;

use crate::Tenancy;

fn words(location: &str) -> &str {
    if location.is_empty() { "Furrow's own Secrets" } else { location }
}

/// Returns once the store is at `wanted`, whose objects are these.
pub(crate) async fn settle(
    client: &Client,
    tenancy: &Tenancy,
    wanted: &str,
    objects: &Arc<dyn Objects>,
) -> Result<(), Error> {
    let (home, wanted) =
        (&tenancy.home, Location { bucket: wanted.trim_end_matches('/').into(), is_moving: false });
    if tenancy.shard.is_some() {
        while let Some(noted) = Location::read(client, home).await?.filter(|noted| *noted != wanted)
        {
            tracing::warn!(
                "waiting for the main controller to move the store from {} to {}",
                words(&noted.bucket),
                words(&wanted.bucket)
            );
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        return Ok(());
    }
    let from = match Location::read(client, home).await? {
        Some(noted) if noted == wanted => return Ok(()),
        Some(noted) if noted.bucket == wanted.bucket => {
            let message = "a move of the store to another location was interrupted, so this one is incomplete. Start with the new --store until the move is complete";
            return Err(Error::Refused(message.into()));
        }
        Some(noted) => Some(noted.bucket),
        // Release 0.1 kept no such ConfigMap. Any Secrets that it left beside a bucket in use are older than the bucket.
        None if wanted.bucket.is_empty() || has_states(&**objects).await? => None,
        None => Some(String::new()),
    };
    if let Some(from) = from {
        relocate(client, tenancy, &from, objects).await.map_err(|why| {
            Error::Refused(format!(
                "can't move the store from {} to {}: {why}. If the old one is lost, delete the ConfigMap {} in {home}",
                words(&from), words(&wanted.bucket), names::STORE_LOCATION
            ))
        })?;
    }
    Ok(wanted.write(client, home).await?)
}

async fn has_states(objects: &dyn Objects) -> Result<bool, Error> {
    let keys = objects
        .list()
        .await
        .map_err(|error| Error::Refused(format!("can't list the store: {error}")))?;
    Ok(keys.keys().any(|key| key.starts_with("stack-")))
}

async fn relocate(
    client: &Client,
    tenancy: &Tenancy,
    from: &str,
    to: &Arc<dyn Objects>,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let old: Box<dyn Objects> = match from {
        "" => Box::new(SecretObjects::new(client.clone(), &tenancy.home)),
        url => {
            let has_own = BucketObjects::environment()
                .any(|(name, _)| name.starts_with(names::OLD_STORE_VARIABLES));
            let variables =
                if has_own { names::OLD_STORE_VARIABLES } else { names::STORE_VARIABLES };
            Box::new(BucketObjects::open(url, variables, BucketObjects::environment()).await?)
        }
    };
    // Two addresses of one place would have each root replaced by its own marker.
    let probe = format!("probe-{:x}", rand::random::<u64>());
    to.put(&probe, b"1", None).await?;
    let is_same = old.get(&probe).await?.is_some();
    to.delete(&probe).await?;
    if is_same {
        return Ok(());
    }
    copying::check_relocation(&*old, &**to).await?;
    Location { bucket: from.into(), is_moving: true }.write(client, &tenancy.home).await?;
    let count = copying::relocate(&*old, to, Timestamp::now()).await?;
    // The markers stop a shard that still runs with the old flag.
    let sharded = ListParams::default().labels(names::SHARD).limit(1);
    let has_shards =
        !tenancy.served::<Stack>(client).list_metadata(&sharded).await?.items.is_empty()
            || !tenancy.served::<Release>(client).list_metadata(&sharded).await?.items.is_empty();
    copying::remove_relocated(&*old, has_shards).await?;
    if count > 0 {
        tracing::info!("the store has been moved from {}", words(from));
    }
    Ok(())
}
