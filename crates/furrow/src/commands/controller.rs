//! `furrow controller`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use furrow_api::names;
use furrow_client::orphans::STORE_NAMESPACE;
use furrow_controller::{Controller, PodConfig, Route, Runners, probes};
use serde_json::Value;

use crate::cluster::Flags;
use crate::failure::hinted;
use crate::service::{self, ControllerFlags};
use crate::{folders, logging, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Run plans and applies in pods or in local processes
    #[arg(long, value_enum, default_value_t = Place::Pod)]
    runners: Place,
    /// The Furrow image for runner pods, of the same version as the controller
    #[arg(long, value_name = "IMAGE")]
    runner_image: Option<String>,
    /// A file of default pod templates for runners. RunnerProfiles are merged over them
    #[arg(long, value_name = "FILE")]
    runner_template: Option<PathBuf>,
    /// How to connect to runner pods [default: direct inside a cluster, otherwise port-forward]
    #[arg(long, value_enum, value_name = "ROUTE")]
    runner_route: Option<Way>,
    #[command(flatten)]
    controller: ControllerFlags,
    /// The namespace in which Furrow stores state and saved plans
    #[arg(long, value_name = "NAME", default_value = STORE_NAMESPACE)]
    store_namespace: String,
    /// Reconcile only the Stacks in this namespace
    #[arg(long, value_name = "NAME", conflicts_with = "allow_cross_namespace_refs")]
    watch_namespace: Option<String>,
    /// Reconcile only Stacks and Releases labelled furrow.dev/shard=NAME [default: those without the label]
    #[arg(long, value_name = "NAME", value_parser = shard)]
    shard: Option<String>,
    /// Serve /healthz and /readyz on this port
    #[arg(long, value_name = "PORT")]
    probe_port: Option<u16>,
    /// The cache directory for repositories and working directories [default: under ~/.cache/furrow]
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Pod,
    Process,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Way {
    Direct,
    PortForward,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    logging::start(args.controller.log_format);
    furrow_http::gather_authorities()?;
    let stop = signals::stop_signal()?;
    let ready = match args.probe_port {
        Some(port) => Some(
            probes::serve(port).await.with_context(|| format!("can't listen on port {port}"))?,
        ),
        None => None,
    };
    let cluster = flags.config().await?;
    let url = cluster.cluster_url.to_string();
    let folder = match &args.dir {
        Some(folder) => folder.clone(),
        None => folders::user_folder("XDG_CACHE_HOME", ".cache")?
            .join(names::short_hash(&[&url, args.shard.as_deref().unwrap_or_default()], 12)),
    };
    let mut config = args
        .controller
        .config(&args.store_namespace, &folder, args.runners(&folder, flags)?)
        .await?;
    let platform = args.controller.platform_namespace.or(args.watch_namespace.clone());
    config.tenancy.platform = platform.unwrap_or(config.tenancy.platform);
    (config.tenancy.only, config.tenancy.shard) = (args.watch_namespace, args.shard);
    let controller = Controller::connect(furrow_client::connect(cluster)?, config).await?;
    ready.iter().for_each(|ready| ready.send_modify(|ready| *ready = true));
    tracing::info!(cluster = url, "watching Stacks");
    Ok(controller.run(stop).await?)
}

impl Args {
    fn runners(&self, folder: &Path, flags: &Flags) -> Result<Runners> {
        if self.runners == Place::Process {
            if self.runner_image.is_some()
                || self.runner_template.is_some()
                || self.runner_route.is_some()
            {
                bail!(
                    "--runner-image, --runner-template and --runner-route are only for runners in pods"
                );
            }
            return Ok(Runners::Processes(service::processes(folder, flags.helm_env()?)?));
        }
        let image = self.runner_image.clone().ok_or_else(|| {
            hinted("runners in pods need an image", "give --runner-image, or --runners process")
        })?;
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let route = match self.runner_route {
            Some(Way::Direct) => Route::Direct,
            None if in_pod => Route::Direct,
            Some(Way::PortForward) | None => Route::PortForward,
        };
        // A container that is started again has its pod's name, and need not wait for its own Lease.
        let identity = std::env::var("FURROW_POD").unwrap_or_else(|_| {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            format!("{host}-{:08x}", rand::random::<u32>())
        });
        let templates = self.runner_template.as_deref().map_or(Ok(Vec::new()), templates)?;
        Ok(Runners::Pods(PodConfig {
            identity,
            shard: self.shard.clone(),
            image,
            templates,
            route,
        }))
    }
}

fn shard(name: &str) -> Result<String, &'static str> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    let is_name = name.len() <= 20 && name.split('-').all(is_word);
    is_name
        .then(|| name.into())
        .ok_or("it must be up to 20 lower-case letters and digits, with single hyphens between")
}

fn templates(file: &Path) -> Result<Vec<Value>> {
    let templates = crate::manifest::File::read(file)?.documents()?;
    if !templates.iter().all(Value::is_object) {
        bail!("{} must have pod templates, each with metadata or spec", file.display());
    }
    Ok(templates)
}
