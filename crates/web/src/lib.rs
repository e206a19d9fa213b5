//! The dashboard: pages that are made from what their reader may read in the cluster.
//!
//! It serves one person on their own machine, or a team that signs in. Lists come from an index that
//! watches keep, and every other page from live objects. A page is plain HTML, and a small script
//! fetches it again and replaces the parts that have changed.

mod access;
mod changes;
mod index;
mod layers;
mod layout;
mod pages;
mod viewer;
mod writes;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use furrow_api::SubjectKind;
use furrow_client::{Error, StackClient, subjects};
use kube::api::ListParams;
use tokio::net::TcpListener;

pub use crate::access::SignOnConfig;
use crate::access::{Access, LocalAccess, SignOn};
use crate::index::Index;
use crate::layout::Trouble;
use crate::pages::{
    account, audit, find, graph, inbox, overview, request, review, run, sets, subject,
};
use crate::viewer::Viewer;

/// The dashboard. A process has one.
pub struct Dashboard {
    index: Index,
    access: Access,
    /// The one namespace that it shows, if not all.
    only: Option<String>,
}

type Shared = axum::extract::State<Arc<Dashboard>>;

impl Dashboard {
    /// Whether the user may list the Stacks of this namespace, or of all.
    pub async fn may_list(client: &StackClient, namespace: Option<&str>) -> Result<(), Error> {
        let api = subjects::api(client.kube(), SubjectKind::Stack, namespace);
        Ok(api.list_metadata(&ListParams::default().limit(1)).await.map(drop)?)
    }

    /// Creates a dashboard for the client's own user, on this loopback port. It lists one namespace, or all.
    pub async fn local(client: StackClient, namespace: Option<&str>, port: u16) -> Self {
        let index = Index::start(client.kube(), namespace);
        Self {
            index,
            only: namespace.map(Into::into),
            access: Access::Local(LocalAccess::new(Viewer::own(client).await, port)),
        }
    }

    /// Creates a dashboard for a team that signs in. The client's own identity fills the index, stores the sessions
    /// and impersonates each user.
    pub fn shared(
        client: &StackClient,
        namespace: Option<&str>,
        config: SignOnConfig,
    ) -> Result<Self, String> {
        let access = Access::SignOn(SignOn::start(client.kube(), config)?.into());
        Ok(Self {
            index: Index::start(client.kube(), namespace),
            only: namespace.map(Into::into),
            access,
        })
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
            .route("/account", get(account::page))
            .route("/alive", get(account::alive))
            .route("/audit", get(audit::page))
            .route("/find", get(find::page))
            .route("/graph", get(graph::page))
            .route("/inbox", get(inbox::page))
            .route("/review", get(review::page).post(writes::approve_all))
            .route("/sets", get(sets::list))
            .route("/sets/{namespace}/{name}", get(sets::page))
            .route("/requests/{namespace}/{name}", get(request::page))
            .route("/runs/{namespace}/{name}", get(run::page).post(writes::decide))
            .route("/stacks/{namespace}/{name}", get(subject::page).post(writes::act))
            .route("/releases/{namespace}/{name}", get(subject::page).post(writes::act))
            .route("/stacks/{namespace}/{name}/forecast", get(pages::forecast::page))
            .route("/releases/{namespace}/{name}/forecast", get(pages::forecast::page))
            .route("/stacks/{namespace}/{name}/pulls/{number}", get(pages::pull::page))
            .route("/releases/{namespace}/{name}/pulls/{number}", get(pages::pull::page))
            .route("/sign-out", post(access::sign_out))
            .fallback(async || Trouble::missing("There is no such page"))
            .layer(axum::middleware::from_fn_with_state(own.clone(), access::guard))
            // These are for anyone.
            .route("/callback", get(access::callback))
            .route("/signed-out", get(account::signed_out))
            .route("/style.css", asset("text/css", include_str!("../assets/style.css")))
            .route("/live.js", asset("text/javascript", include_str!("../assets/live.js")))
            .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
            .layer(axum::middleware::map_response(access::harden))
            .with_state(own.clone());
        let is_ready = async move || {
            if own.index.is_listed() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let outer = Router::new().route("/readyz", get(is_ready));
        let elsewhere = async || {
            (StatusCode::UNAUTHORIZED, "Open the address that the dashboard has printed.\n")
        };
        let outer = match &*access::at("") {
            "" => outer.fallback_service(routes),
            root => outer.nest_service(root, routes).fallback(elsewhere),
        };
        axum::serve(listener, outer).await
    }
}
