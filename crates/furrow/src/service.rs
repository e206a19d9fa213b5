//! What the commands that run a flow share: the controller's flags, its runners and its store.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use furrow_api::{Span, names};
use furrow_compat::System;
use furrow_controller::{Config, Runners, Tenancy};
use furrow_runner::{Limits, Processes};
use furrow_source::LocalPaths;
use furrow_store::AuditBudget;
use furrow_store::{BucketObjects, Budget};

use crate::folders::private_folder;
use crate::logging::LogFormat;

/// What `up` and `controller` both take.
#[derive(clap::Args)]
pub struct ControllerFlags {
    /// The maximum number of runners, and so of plans and applies that run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    max_runners: u16,
    /// The maximum number of runners for one namespace [default: no separate limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_runners_per_namespace: Option<u16>,
    /// How long an idle runner is kept, unless its RunnerProfile sets idleTimeout
    #[arg(long, value_name = "TIME", default_value = "10m")]
    runner_idle_timeout: Span,
    /// Let Stacks refer to objects in other namespaces without a grant
    #[arg(long)]
    allow_cross_namespace_refs: bool,
    /// The namespace that contains ResourceDefinitions [default: furrow-platform, or the watched namespace]
    #[arg(long, value_name = "NAME")]
    pub platform_namespace: Option<String>,
    /// Also reconcile the Terraform objects of these systems: flux, galleybytes
    #[arg(long, value_name = "SYSTEMS", value_delimiter = ',')]
    pub compat: Vec<System>,
    /// Send events about objects with a Flux source to Flux's notification-controller at this URL
    #[arg(long, value_name = "URL")]
    events_addr: Option<reqwest::Url>,
    /// The shared dashboard's URL, for links in notifications, comments and commit statuses
    #[arg(long, value_name = "URL")]
    dashboard_url: Option<reqwest::Url>,
    /// Listen for Git webhooks on this address and port
    #[arg(long, value_name = "ADDRESS:PORT")]
    webhook_address: Option<SocketAddr>,
    /// The log format
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
    /// Serve Prometheus metrics on this address and port
    #[arg(long, value_name = "ADDRESS:PORT")]
    metrics_address: Option<SocketAddr>,
    /// Store state and saved plans in a bucket instead of Secrets: s3://BUCKET/PREFIX, gs://... or az://...
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// The storage limit for earlier state versions of each Stack
    #[arg(long, value_name = "MIB", default_value_t = Budget::EACH_MIB)]
    history_per_stack: u32,
    /// The storage limit for earlier state versions of all Stacks together
    #[arg(long, value_name = "MIB", default_value_t = Budget::ALL_MIB)]
    history_total: u32,
    /// How many days to keep audit trail entries
    #[arg(long, value_name = "DAYS", default_value_t = AuditBudget::DAYS, value_parser = clap::value_parser!(u16).range(1..))]
    audit_days: u16,
    /// The storage limit for the audit trail. The oldest diffs are deleted first, then the oldest entries
    #[arg(long, value_name = "MIB", default_value_t = AuditBudget::MIB, value_parser = clap::value_parser!(u32).range(1..))]
    audit_total: u32,
    /// Also print each audit trail entry to standard output as a line of JSON
    #[arg(long)]
    audit_log: bool,
}

impl ControllerFlags {
    /// A controller of all namespaces, at home in `home`, whose caches are in `folder`.
    pub async fn config(&self, home: &str, folder: &Path, runners: Runners) -> Result<Config> {
        let each = self.max_runners_per_namespace.unwrap_or(self.max_runners);
        let mut budget = Budget::mib(self.history_per_stack, self.history_total);
        budget.audit = AuditBudget::new(self.audit_days, self.audit_total);
        Ok(Config {
            tenancy: Tenancy {
                home: home.into(),
                only: None,
                shard: None,
                platform: self.platform_namespace.clone().unwrap_or(names::DEFAULT_PLATFORM.into()),
                allow_all: self.allow_cross_namespace_refs,
            },
            bucket: match &self.store {
                Some(url) => Some((url.clone(), open_bucket(url).await?)),
                None => None,
            },
            audit_log: self.audit_log,
            dashboard: self.dashboard_url.clone(),
            budget,
            repositories: private_folder(&folder.join("repositories"))?,
            packages: private_folder(&folder.join("packages"))?,
            serials: private_folder(&folder.join("serials"))?,
            local_paths: LocalPaths::Refused,
            runners,
            limits: Limits { all: self.max_runners.into(), each: each.into() },
            idle_time: self.runner_idle_timeout.duration(),
            webhooks: listen(self.webhook_address).await?,
            metrics: listen(self.metrics_address).await?,
            compat: Vec::from_iter(
                System::ALL.into_iter().filter(|system| self.compat.contains(system)),
            ),
            flux_events: self.events_addr.clone(),
            stands_in_for_flux: false,
            own_address: std::env::var("FURROW_POD_IP")
                .ok()
                .and_then(|address| address.parse().ok()),
        })
    }
}

/// The store in the bucket at this address.
pub async fn open_bucket(url: &str) -> Result<BucketObjects> {
    let opened =
        BucketObjects::open(url, names::STORE_VARIABLES, BucketObjects::environment()).await;
    opened.map_err(|why| anyhow::anyhow!("can't use {url} as the store: {why}"))
}

async fn listen(at: Option<SocketAddr>) -> Result<Option<tokio::net::TcpListener>> {
    let Some(at) = at else { return Ok(None) };
    let listener = furrow_controller::probes::listen(at).await;
    listener.map(Some).with_context(|| format!("can't listen on {at}"))
}

/// Runners that are this program, working under `folder`.
pub fn processes(folder: &Path, env: Vec<(String, OsString)>) -> Result<Processes> {
    let program = std::env::current_exe().context("can't find the furrow program")?;
    Ok(Processes { program, home: private_folder(&folder.join("runners"))?, env })
}
