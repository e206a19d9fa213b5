//! `furrow up`

use std::path::PathBuf;

use anyhow::Result;
use furrow_client::orphans::STORE_NAMESPACE;
use furrow_controller::{Config, Controller, Runners};
use furrow_source::LocalPaths;

use crate::service::{self, ControllerFlags};
use crate::terminal::style::{BOLD, GOOD};
use crate::up::{ControlPlane, Folder};
use crate::{folders, logging, signals};

#[derive(clap::Args)]
pub struct Args {
    /// The data directory [default: ~/.local/share/furrow/up]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    controller: ControllerFlags,
    /// Start only the cluster, for use with terraform, tofu or a separate `furrow controller`
    #[arg(long)]
    no_controller: bool,
}

pub async fn run(args: Args) -> Result<()> {
    logging::start(args.controller.log_format);
    let mut stop = signals::stop_signal()?;
    let folder = Folder::open(&match &args.dir {
        Some(folder) => folder.clone(),
        None => folders::user_folder("XDG_DATA_HOME", ".local/share")?.join("up"),
    })?;
    let mut plane = ControlPlane::default();
    let result = async {
        let client = tokio::select! {
            client = plane.start(&folder, &args.controller.compat) => client?,
            () = &mut stop => return Ok(()),
        };
        let controller = match args.no_controller {
            true => None,
            false => Some(Controller::connect(client, config(&args, &folder).await?).await?),
        };
        let kubeconfig = folder.publish_kubeconfig()?;
        anstream::println!("{GOOD}Furrow is up.{GOOD:#} Stop it with Ctrl-C. In another shell:");
        anstream::println!(
            "  {BOLD}export KUBECONFIG={}{BOLD:#}",
            furrow_core::quoted(&kubeconfig.display().to_string())
        );
        let mut result = Ok(());
        let end = async {
            tokio::select! {
                error = plane.failure() => result = Err(error),
                () = stop => {}
            }
        };
        match controller {
            Some(controller) => controller.run(end).await?,
            None => end.await,
        }
        result
    }
    .await;
    plane.stop().await;
    result
}

async fn config(args: &Args, folder: &Folder) -> Result<Config> {
    // With these a module's providers, and its scripts, reach this cluster and not the user's own.
    let env = ["KUBE_CONFIG_PATH", "KUBECONFIG"]
        .map(|name| (name.to_owned(), folder.own_kubeconfig().into()));
    let runners = Runners::Processes(service::processes(&folder.path, env.into())?);
    let config = args.controller.config(STORE_NAMESPACE, &folder.path, runners).await?;
    Ok(Config { local_paths: LocalPaths::Allowed, stands_in_for_flux: true, ..config })
}
