//! Standing in for the public registries during an `init`, so that packages come from the controller's cache.
//!
//! The engine still chooses the version and checks the registry's signature. Of all that a registry says,
//! only the address of a package's archive is changed. Whatever can't be served here is redirected to
//! where the engine would have gone by itself.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use furrow_core::Digest;
use furrow_programs::{PROVIDERS_API, PUBLIC_REGISTRIES, Package};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;

use super::offers::Offers;
use crate::blob_folder::BlobFolder;
use crate::event_log::EventLog;
use crate::executor::Task;
use crate::protocol::Event;

/// An engine gives a registry ten seconds, and must have time left to follow a redirect.
const LISTING_PATIENCE: Duration = Duration::from_secs(4);
const LISTING_BYTES: usize = 1 << 20;
/// How long the controller has to download a package and hand it over.
const PACKAGE_PATIENCE: Duration = Duration::from_secs(120);

/// It serves until it is dropped.
pub(crate) struct LocalRegistry {
    address: SocketAddr,
    _server: AbortOnDropHandle<io::Result<()>>,
}

struct Served {
    address: SocketAddr,
    events: EventLog,
    offers: Offers,
    blobs: Arc<BlobFolder>,
    /// The packages that it has listed, by their digest, each with its real address.
    listed: Mutex<HashMap<String, (Package, String)>>,
}

impl LocalRegistry {
    pub async fn start(task: &Task) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let served = Served {
            address,
            events: task.events.clone(),
            offers: task.offers.clone(),
            blobs: task.blobs.clone(),
            listed: Mutex::default(),
        };
        let routes = Router::new()
            .route("/registries/{host}/{*path}", get(listing))
            .route("/packages/{digest}", get(archive))
            .with_state(Arc::new(served));
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, _server: AbortOnDropHandle::new(server) })
    }

    /// The blocks of a CLI configuration that send an engine here. They replace all of a host's services.
    pub fn cli_config(&self) -> String {
        let block = |host| {
            let providers =
                format!("\"providers.v1\" = \"http://{}/registries/{host}/\"", self.address);
            let modules = format!("\"modules.v1\" = \"https://{host}/v1/modules/\"");
            format!(
                "\nhost \"{host}\" {{\n  services = {{\n    {providers}\n    {modules}\n  }}\n}}\n"
            )
        };
        PUBLIC_REGISTRIES.map(block).concat()
    }
}

async fn listing(
    State(served): State<Arc<Served>>,
    Path((host, path)): Path<(String, String)>,
) -> Response {
    let url = format!("https://{host}/{PROVIDERS_API}/{path}");
    if PUBLIC_REGISTRIES.contains(&host.as_str())
        && path.contains("/download/")
        && let Some(listing) = served.relist(&url, host, path).await
    {
        return ([("content-type", "application/json")], listing.to_string()).into_response();
    }
    Redirect::temporary(&url).into_response()
}

async fn archive(State(served): State<Arc<Served>>, Path(digest): Path<String>) -> Response {
    let Some((package, url)) = served.listed.lock().get(&digest).cloned() else {
        return axum::http::StatusCode::NOT_FOUND.into_response();
    };
    let file = served.blobs.path(&package.digest);
    served.events.emit(Event::WantsPackage(package));
    served.offers.wait_for(&digest, PACKAGE_PATIENCE).await;
    let Ok(archive) = tokio::fs::File::open(&file).await else {
        return Redirect::temporary(&url).into_response();
    };
    Body::from_stream(ReaderStream::with_capacity(archive, 1 << 20)).into_response()
}

impl Served {
    /// What the registry says of a package, with the archive's address changed to one here.
    async fn relist(&self, url: &str, host: String, path: String) -> Option<Value> {
        let client = furrow_http::client().timeout(LISTING_PATIENCE).build().ok()?;
        let mut response = client.get(url).send().await.ok()?.error_for_status().ok()?;
        let base = response.url().clone();
        let body = furrow_http::body(&mut response, LISTING_BYTES).await.ok()??;
        let mut listing: Value = serde_json::from_slice(&body).ok()?;
        for name in ["download_url", "shasums_url", "shasums_signature_url"] {
            listing[name] = base.join(listing[name].as_str()?).ok()?.as_str().into();
        }
        let digest = Digest::try_from(listing["shasum"].as_str()?.to_owned()).ok()?;
        let real = listing["download_url"].as_str()?.to_owned();
        listing["download_url"] = format!("http://{}/packages/{digest}", self.address).into();
        self.listed.lock().insert(digest.to_string(), (Package { host, path, digest }, real));
        Some(listing)
    }
}
