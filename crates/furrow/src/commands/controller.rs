//! `furrow controller`

use std::path::PathBuf;

use anyhow::Result;
use furrow_api::names;
use furrow_client::orphans::STORE_NAMESPACE;
use furrow_controller::{Config, Controller};
use furrow_source::LocalPaths;

use crate::cluster::Flags;
use crate::service::{self, RunnerFlags, StoreFlags};

#[derive(clap::Args)]
pub struct Args {
    /// Where plans and applies run
    #[arg(long, value_enum)]
    runners: Runners,
    #[command(flatten)]
    limits: RunnerFlags,
    #[command(flatten)]
    store: StoreFlags,
    /// The namespace in which state and saved plans are stored
    #[arg(long, value_name = "NAME", default_value = STORE_NAMESPACE)]
    store_namespace: String,
    /// Where repositories and working folders are cached [default: under ~/.cache/furrow]
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runners {
    Process,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let Runners::Process = args.runners;
    service::start_logging();
    let cluster = flags.config().await?;
    let url = cluster.cluster_url.to_string();
    let folder = match args.dir {
        Some(folder) => folder,
        None => {
            service::user_folder("XDG_CACHE_HOME", ".cache")?.join(names::short_hash(&[&url], 12))
        }
    };
    let config = Config {
        namespace: args.store_namespace,
        bucket: args.store.bucket().await?,
        budget: args.store.budget(),
        repositories: service::private_folder(&folder.join("repositories"))?,
        local_paths: LocalPaths::Refused,
        pool: service::pool(&folder, args.limits.max_runners, Vec::new())?,
    };
    let controller = Controller::connect(cluster.try_into()?, config).await?;
    let stop = service::stop_signal()?;
    tracing::info!(cluster = url, "watching Stacks");
    controller.run(stop).await;
    Ok(())
}
