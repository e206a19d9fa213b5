//! The controller: the flow, fed by a cluster's watches and writing to its API.
//!
//! Watches carry metadata only, and do nothing but wake Stacks. Every pass reads live objects.

mod dispatch;
mod errands;
mod ledger;
mod readers;
mod values;
mod watches;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Run, Stack};
use furrow_flow::{Flow, Parts};
use furrow_runner::{Pool, PoolConfig};
use furrow_source::{LocalPaths, Sources};
use furrow_store::{BackendMirror, BucketObjects, Budget, SecretObjects, Store};
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;
use kube::api::{Api, ListParams, ObjectMeta, PostParams};
use tokio::sync::mpsc;

use crate::errands::ClusterErrands;
use crate::ledger::ClusterLedger;
use crate::readers::Readers;
use crate::values::ClusterValues;

/// How a controller is set up.
pub struct Config {
    /// The namespace of the store.
    pub namespace: String,
    /// The bucket that is the store instead. The namespace then has only manifests of orphans.
    pub bucket: Option<BucketObjects>,
    /// How much room earlier versions of states may take.
    pub budget: Budget,
    /// Where copies of repositories are kept.
    pub repositories: PathBuf,
    /// Whether a source may be a path on this machine.
    pub local_paths: LocalPaths,
    /// How to start runners.
    pub pool: PoolConfig,
}

/// A controller that has checked its cluster, and is ready to run.
pub struct Controller {
    client: Client,
    config: Config,
}

impl Controller {
    /// Checks that the cluster serves Furrow's kinds, and makes the store's namespace if need be.
    pub async fn connect(client: Client, config: Config) -> Result<Self, furrow_client::Error> {
        let one = ListParams::default().limit(1);
        Api::<Stack>::all(client.clone()).list_metadata(&one).await?;
        Api::<Run>::all(client.clone()).list_metadata(&one).await?;
        let namespaces: Api<Namespace> = Api::all(client.clone());
        if namespaces.get_metadata_opt(&config.namespace).await?.is_none() {
            let metadata =
                ObjectMeta { name: Some(config.namespace.clone()), ..ObjectMeta::default() };
            namespaces
                .create(&PostParams::default(), &Namespace { metadata, ..Namespace::default() })
                .await?;
        }
        Ok(Self { client, config })
    }

    /// Runs until `stop`, then interrupts every engine and waits until their states are stored.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { client, config } = self;
        let (wake, woken) = mpsc::unbounded_channel();
        let readers = Arc::new(Readers::default());
        let store = Store {
            objects: match config.bucket {
                Some(bucket) => Arc::new(bucket),
                None => Arc::new(SecretObjects::new(client.clone(), &config.namespace)),
            },
            mirror: Arc::new(BackendMirror::new(client.clone())),
            budget: config.budget,
        };
        let flow = Flow::new(Parts {
            ledger: Arc::new(ClusterLedger::new(client.clone(), readers.clone(), config.namespace)),
            values: Arc::new(ClusterValues::new(client.clone())),
            errands: Arc::new(ClusterErrands(client.clone())),
            store: store.clone(),
            sources: Sources::new(config.repositories, config.local_paths, wake.clone()),
            pool: Pool::new(config.pool),
            wake: wake.clone(),
        });
        tokio::select! {
            () = watches::run(client, &readers, &wake) => {}
            () = dispatch::run(flow.clone(), woken) => {}
            () = keep_tidy(&store) => {}
            () = stop => {}
        }
        if flow.is_busy() {
            tracing::info!("interrupting the engines, and storing their states");
        }
        flow.stop().await;
    }
}

/// Tidies the store at the start, whenever it is over its budget, and every hour.
async fn keep_tidy(store: &Store) {
    loop {
        if let Err(error) = store.tidy(store.budget.all).await {
            tracing::warn!(%error, "the store was not tidied");
        }
        let _ = tokio::time::timeout(Duration::from_secs(3600), store.budget.exceeded()).await;
    }
}
