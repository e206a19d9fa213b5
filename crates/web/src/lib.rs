//! The dashboard: pages that are made on this machine, from what the user's own kubeconfig may read.
//!
//! Lists come from an index that watches keep, and every other page from live objects. A page is
//! plain HTML, and a small script fetches it again and replaces the parts that have changed.

mod access;
mod changes;
mod graph;
mod index;
mod layout;
mod overview;
mod request;
mod run;
mod subject;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use furrow_api::SubjectKind;
use furrow_client::{Error, StackClient, subjects};
use kube::api::ListParams;
use tokio::net::TcpListener;

use crate::access::AccessGuard;
use crate::index::Index;
use crate::layout::Trouble;

/// The dashboard of one user.
pub struct Dashboard {
    client: StackClient,
    user: String,
    index: Index,
    access: AccessGuard,
}

type Shared = axum::extract::State<Arc<Dashboard>>;

impl Dashboard {
    /// Whether the user may list the Stacks of this namespace, or of all.
    pub async fn may_list(client: &StackClient, namespace: Option<&str>) -> Result<(), Error> {
        let api = subjects::api(client.kube(), SubjectKind::Stack, namespace);
        Ok(api.list_metadata(&ListParams::default().limit(1)).await.map(drop)?)
    }

    /// One that lists this namespace, or all, and is served on this port of loopback.
    pub async fn new(client: StackClient, namespace: Option<String>, port: u16) -> Self {
        let (user, index) = (
            client.user().await.unwrap_or_default(),
            Index::start(client.kube(), namespace.as_deref()),
        );
        Self { client, user, index, access: AccessGuard::new(port) }
    }

    /// The address that lets a browser in.
    pub fn address(&self) -> String {
        self.access.address()
    }

    /// Serves for as long as it is polled.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let asset = |kind: &'static str, text: &'static str| {
            get(async move || ([(header::CONTENT_TYPE, kind)], text))
        };
        let own = Arc::new(self);
        let routes = Router::new()
            .route("/", get(overview::page))
            .route("/graph", get(graph::page))
            .route("/requests/{namespace}/{name}", get(request::page))
            .route("/runs/{namespace}/{name}", get(run::page).post(run::decide))
            .route("/stacks/{namespace}/{name}", get(subject::stack))
            .route("/releases/{namespace}/{name}", get(subject::release))
            .route("/style.css", asset("text/css", include_str!("../assets/style.css")))
            .route("/live.js", asset("text/javascript", include_str!("../assets/live.js")))
            .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
            .fallback(async || Trouble::missing("There is no such page"))
            .layer(axum::middleware::from_fn_with_state(own.clone(), access::guard))
            .with_state(own);
        let elsewhere =
            async || (StatusCode::UNAUTHORIZED, "Open the address that furrow ui has printed.\n");
        axum::serve(listener, Router::new().nest_service(&access::ROOT, routes).fallback(elsewhere))
            .await
    }
}
