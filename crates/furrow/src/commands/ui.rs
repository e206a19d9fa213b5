//! `furrow ui`

use std::net::Ipv4Addr;

use anyhow::Result;
use furrow_web::Dashboard;
use tokio::net::TcpListener;

use crate::cluster::Flags;
use crate::failure::hinted;
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on at 127.0.0.1, or 0 for any free port
    #[arg(long, default_value_t = 8733)]
    port: u16,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let (stop, cluster) = (signals::stop_signal()?, flags.connect().await?);
    // Whoever may not list every namespace still has their own.
    let everywhere =
        flags.namespace.is_none() && Dashboard::may_list(&cluster.client, None).await.is_ok();
    let namespace = (!everywhere).then_some(cluster.namespace);
    Dashboard::may_list(&cluster.client, namespace.as_deref()).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await.map_err(|error| {
        hinted(format!("can't listen on port {}: {error}", args.port), "choose another with --port")
    })?;
    let dashboard =
        Dashboard::local(cluster.client, namespace.as_deref(), listener.local_addr()?.port()).await;
    anstream::println!("{}", dashboard.address());
    anstream::eprintln!(
        "Open this address. It acts as you, so keep it to yourself. Stop with Ctrl-C."
    );
    tokio::select! {
        served = dashboard.serve(listener) => Ok(served?),
        () = stop => Ok(()),
    }
}
