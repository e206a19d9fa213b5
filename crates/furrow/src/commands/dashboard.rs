//! `furrow dashboard`

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use furrow_api::Span;
use furrow_web::{Dashboard, SignOnConfig};
use tokio::net::TcpListener;

use crate::cluster::Flags;
use crate::logging::{self, LogFormat};
use crate::signals;

const SECRET: &str = "FURROW_OIDC_CLIENT_SECRET";

#[derive(clap::Args)]
pub struct Args {
    /// The dashboard's public URL, which may include a path
    #[arg(long, value_name = "URL")]
    url: reqwest::Url,
    /// Listen on this address and port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8733")]
    address: SocketAddr,
    /// The issuer URL of the OpenID Connect provider
    #[arg(long, value_name = "URL")]
    issuer: String,
    /// The OpenID Connect client id. Put the client secret in FURROW_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: String,
    /// The OpenID Connect scopes to request
    #[arg(
        long,
        value_name = "SCOPES",
        value_delimiter = ',',
        default_value = "email,profile,groups,offline_access"
    )]
    scopes: Vec<String>,
    /// The token claim that contains the user name
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    user_claim: String,
    /// The token claim that contains the user's groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    groups_claim: String,
    /// The prefix added to user names for Kubernetes RBAC
    #[arg(long, value_name = "TEXT", default_value = "oidc:")]
    user_prefix: String,
    /// The prefix added to group names for Kubernetes RBAC
    #[arg(long, value_name = "TEXT", default_value = "oidc:")]
    group_prefix: String,
    /// The maximum length of a login session
    #[arg(long, value_name = "TIME", default_value = "12h")]
    session_life: Span,
    /// The namespace in which login sessions are stored
    #[arg(long, value_name = "NAME", default_value = "furrow-system")]
    session_namespace: String,
    /// Show only this namespace
    #[arg(long, value_name = "NAME")]
    watch_namespace: Option<String>,
    /// The log format
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = LogFormat::Text)]
    log_format: LogFormat,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let Args {
        url,
        issuer,
        client_id,
        scopes,
        user_claim,
        groups_claim,
        user_prefix,
        group_prefix,
        session_namespace,
        ..
    } = args;
    logging::start(args.log_format);
    furrow_http::gather_authorities()?;
    let client_secret =
        std::env::var(SECRET).map_err(|_| anyhow!("{SECRET} is not set"))?.trim().into();
    let session_life = args.session_life.duration().try_into()?;
    let config = SignOnConfig {
        url,
        issuer,
        client_id,
        client_secret,
        scopes,
        user_claim,
        groups_claim,
        user_prefix,
        group_prefix,
        session_namespace,
        session_life,
    };
    let (stop, client, namespace) =
        (signals::stop_signal()?, flags.connect().await?.client, args.watch_namespace.as_deref());
    let dashboard = Dashboard::shared(&client, namespace, config).map_err(|why| anyhow!(why))?;
    Dashboard::may_list(&client, namespace).await?;
    let listener = TcpListener::bind(args.address)
        .await
        .with_context(|| format!("can't listen at {}", args.address))?;
    anstream::println!("{}", dashboard.address());
    tokio::select! {
        served = dashboard.serve(listener) => Ok(served?),
        () = stop => Ok(()),
    }
}
