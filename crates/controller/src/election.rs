//! Choosing one leader among controllers, by a Lease.
//!
//! Each goes by its own clock alone. A leader that has not renewed the Lease for [`PATIENCE`] stops,
//! and no other takes it before having seen it unchanged for the longer [`TERM`].

use std::time::Duration;

use furrow_flow::Error;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Tenancy;
use crate::kubernetes::post_params;

const NAME: &str = "furrow-leader";
/// An annotation on the Lease: where the leader takes webhooks.
const WEBHOOKS: &str = "furrow.dev/webhook-address";
const TERM: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Election {
    api: Api<Lease>,
    /// The Lease's. Each shard has its own.
    name: String,
    identity: String,
    /// Where this controller takes webhooks, and where the leader was last seen to.
    address: Option<String>,
    leaders_address: Option<String>,
    /// The Lease's version, and since when it has been seen so.
    seen: (Option<String>, Instant),
    /// When the last renewal that succeeded was begun.
    renewed: Instant,
}

impl Election {
    pub fn new(
        client: Client,
        tenancy: &Tenancy,
        identity: String,
        address: Option<String>,
    ) -> Self {
        let now = Instant::now();
        Self {
            api: Api::namespaced(client, &tenancy.home),
            name: tenancy.shard.as_ref().map_or(NAME.into(), |shard| format!("{NAME}-{shard}")),
            identity,
            address,
            leaders_address: None,
            seen: (None, now),
            renewed: now,
        }
    }

    /// Takes or renews the Lease, or returns who has it.
    async fn bid(&mut self) -> Result<Option<String>, Error> {
        let (begun, found) = (Instant::now(), self.api.get_opt(&self.name).await?);
        let (exists, mut lease) = (found.is_some(), found.unwrap_or_default());
        if lease.metadata.resource_version != self.seen.0 {
            self.seen = (lease.metadata.resource_version.clone(), Instant::now());
        }
        self.leaders_address = match self.address.clone() {
            Some(address) => lease.annotations_mut().insert(WEBHOOKS.into(), address),
            None => lease.annotations_mut().remove(WEBHOOKS),
        };
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        match spec.holder_identity.replace(self.identity.clone()) {
            Some(holder) if holder == self.identity => {}
            Some(holder) if self.seen.1.elapsed() < TERM => return Ok(Some(holder)),
            _ => {
                spec.acquire_time.clone_from(&now);
                spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
            }
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, TERM.as_secs().try_into().ok());
        lease.metadata.name = Some(self.name.clone());
        match exists {
            true => self.api.replace(&self.name, &post_params(), &lease).await?,
            false => self.api.create(&post_params(), &lease).await?,
        };
        self.renewed = begun;
        Ok(None)
    }

    /// Waits until this controller is the leader. Meanwhile, calls `tell` with the current leader's webhook
    /// address.
    pub async fn win(&mut self, tell: impl Fn(Option<String>)) {
        let mut known = None;
        loop {
            match timeout(PATIENCE / 2, self.bid()).await {
                Ok(Ok(None)) => return,
                Ok(Ok(Some(leader))) if known.replace(leader.clone()).as_ref() != Some(&leader) => {
                    tracing::info!(leader, "standing by");
                }
                Ok(Ok(Some(_)) | Err(Error::Conflict)) | Err(_) => {}
                Ok(Err(error)) => tracing::warn!(%error, "the leader's Lease can't be had"),
            }
            tell(self.leaders_address.clone());
            sleep(PAUSE).await;
        }
    }

    /// Renews the Lease for as long as it can, and says why it no longer could.
    pub async fn keep(&mut self) -> String {
        let mut why = "the API server does not answer".to_owned();
        loop {
            let deadline = self.renewed + PATIENCE;
            let renewal = async {
                sleep(PAUSE * 2).await;
                self.bid().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(leader))) => return format!("{leader} is"),
                Ok(Err(error)) => why = error.to_string(),
                Err(_) => return why,
            }
        }
    }

    /// Releases the Lease, so that the next leader need not wait for it to expire.
    pub async fn resign(&self) {
        let resign = async {
            let mut lease = self.api.get(&self.name).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.identity).is_some() {
                self.api.replace(&self.name, &post_params(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        let _ = timeout(PAUSE * 2, resign).await;
    }
}
