//! Standing between Helm and the API server while Helm applies.
//!
//! Helm looks at who owns an object once, before its hooks, and then writes and deletes blindly. So
//! it gets a kubeconfig for a server on loopback that passes each request on. Before the first write,
//! that server compares what Helm has rendered with what was reviewed. Before each write or deletion
//! of one of the plan's objects, it checks the plan's [`Assumption`] about it, and gives the fields that
//! the release shares with others their live values. Only whoever can read
//! that kubeconfig knows the path under which it answers.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header, request};
use axum::response::{IntoResponse, Response};
use furrow_api::StackKey;
use furrow_core::recovery::progress::Report;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::assumption::Fate;
use crate::cluster::said;
use crate::object::{owner, text};
use crate::{Assumption, Cluster, Review, Revision};

/// An API server takes no larger request than 3 MiB.
const MAX_BODY: usize = 16 << 20;

/// What one run of Helm is held to.
pub struct Guarded {
    /// Helm's name for the release, and its namespace.
    pub release: StackKey,
    /// What the plan assumed.
    pub assumptions: Vec<Assumption>,
    /// The revision that Helm is about to record, and what that must have.
    pub review: Option<(i64, Review)>,
    /// Whether Helm rolls back. It then deletes all that the failed revision names, whoever has made it.
    pub is_rollback: bool,
    /// Whether a hook may have run before the first write.
    pub has_hooks: bool,
    /// Is told of each write as it starts, and when it has succeeded.
    pub report: Box<dyn Fn(Report) + Send + Sync>,
}

/// The running server. It ends when this is dropped.
pub struct Guard {
    /// Its address, which is secret while it runs.
    pub address: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Server {
    cluster: Cluster,
    guarded: Guarded,
    prefix: String,
    /// The place of each assumption, by its object's path in the API.
    places: HashMap<String, usize>,
    verified: OnceCell<Result<(), String>>,
}

/// Why a request is not passed on.
enum Refusal {
    Forbidden(String),
    /// The object must stay, and Helm goes on if it is told that there is none.
    Spared,
}

impl Guard {
    /// The name of the context in its kubeconfig.
    pub const CONTEXT: &str = "furrow";

    /// Starts the server.
    pub async fn start(cluster: &Cluster, guarded: Guarded) -> Result<Self, String> {
        let mut places = HashMap::new();
        for (place, Assumption { object, .. }) in guarded.assumptions.iter().enumerate() {
            let api = cluster.api(object).await?;
            places.extend(api.map(|api| {
                (versionless(&format!("{}/{}", api.resource_url(), object.id.name)), place)
            }));
        }
        let unable = |error| format!("Helm can't be given a server on loopback: {error}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unable)?;
        let prefix = format!("/{}", hex::encode(rand::random::<[u8; 24]>()));
        let address = format!("http://{}{prefix}", listener.local_addr().map_err(unable)?);
        let server =
            Server { cluster: cluster.clone(), guarded, prefix, places, verified: OnceCell::new() };
        let routes = axum::Router::new().fallback(answer).with_state(Arc::new(server));
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let serving = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, _server: AbortOnDropHandle::new(serving) })
    }

    /// A kubeconfig that leads to it.
    pub fn kubeconfig(&self) -> String {
        let name = Self::CONTEXT;
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": self.address}}],
            "users": [{"name": name, "user": {}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        config.to_string()
    }
}

/// An object's path without the API's version, since any version leads to the same object.
fn versionless(path: &str) -> String {
    let mut parts = Vec::from_iter(path.split('/'));
    let version = if parts.get(1) == Some(&"apis") { 3 } else { 2 };
    parts.get_mut(version).into_iter().for_each(|part| *part = "");
    parts.join("/")
}

fn failure(code: StatusCode, message: &str) -> Response {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message});
    (code, [(header::CONTENT_TYPE, "application/json")], status.to_string()).into_response()
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let rest = head.uri.path_and_query().and_then(|all| all.as_str().strip_prefix(&server.prefix));
    let (Some(Ok(uri)), Ok(body)) =
        (rest.map(str::parse), axum::body::to_bytes(body, MAX_BODY).await)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    head.uri = uri;
    for name in [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    match server.pass_on(head, body).await {
        Ok(response) => response,
        Err(Refusal::Forbidden(why)) => failure(StatusCode::FORBIDDEN, &why),
        Err(Refusal::Spared) => failure(StatusCode::NOT_FOUND, "it is not this release's"),
    }
}

impl Server {
    async fn pass_on(&self, head: request::Parts, mut body: Bytes) -> Result<Response, Refusal> {
        if head.method == Method::GET {
            return Ok(self.send(head, body).await);
        }
        let mut path = percent_decode_str(head.uri.path()).decode_utf8_lossy().into_owned();
        let mut sent = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        if head.method == Method::POST {
            path += &format!("/{}", text(&sent["metadata"]["name"]));
        }
        // Helm does not send its release Secrets as JSON, so the path has no name when it creates one.
        if !path.ends_with("/secrets/") && !path.contains("/secrets/sh.helm.release.") {
            self.verified
                .get_or_init(|| self.verify())
                .await
                .clone()
                .map_err(Refusal::Forbidden)?;
        }
        let Some(place) = self.places.get(&versionless(&path)) else {
            return Ok(self.send(head, body).await);
        };
        let (assumption, deletes) =
            (&self.guarded.assumptions[*place], head.method == Method::DELETE);
        let live = self.cluster.live(&assumption.object).await.map_err(Refusal::Forbidden)?;
        let is_applied = head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind == "application/apply-patch+yaml");
        match &live {
            Some(live) => {
                self.check(assumption, live, deletes)?;
                if head.method == Method::PATCH && sent.is_object() {
                    let unshared = sent.clone();
                    assumption.shared.keep(&mut sent, live);
                    if sent != unshared {
                        body = sent.to_string().into();
                    }
                }
            }
            // No object has resource version 1, so the write fails if someone has created the object meanwhile.
            None if is_applied && sent["metadata"].is_object() => {
                sent["metadata"]["resourceVersion"] = "1".into();
                body = sent.to_string().into();
            }
            None => {}
        }
        let report = |is_done| Report { address: assumption.id().to_string(), deletes, is_done };
        (self.guarded.report)(report(false));
        let response = self.send(head, body).await;
        if response.status().is_success() {
            if !deletes && !self.guarded.is_rollback {
                self.cluster
                    .remove_keys(&assumption.object, &assumption.dropped_keys)
                    .await
                    .map_err(Refusal::Forbidden)?;
            }
            (self.guarded.report)(report(true));
        } else if response.status() == StatusCode::CONFLICT && live.is_none() {
            return Err(Refusal::Forbidden(format!(
                "{} has been made by someone else since the plan",
                assumption.id()
            )));
        }
        Ok(response)
    }

    fn check(&self, assumption: &Assumption, live: &Value, deletes: bool) -> Result<(), Refusal> {
        let Guarded { release, is_rollback, has_hooks, .. } = &self.guarded;
        let is_anothers = owner(live).is_some_and(|other| other != *release);
        match assumption.fate {
            _ if deletes && *is_rollback && owner(live).as_ref() != Some(release) => {
                Err(Refusal::Spared)
            }
            _ if *is_rollback && !is_anothers => Ok(()),
            Fate::Spared if deletes => Err(Refusal::Spared),
            _ => assumption.check_owner(live, release, *has_hooks).map_err(Refusal::Forbidden),
        }
    }

    /// Helm renders the chart once more by itself, and records that before it writes anything else.
    async fn verify(&self) -> Result<(), String> {
        let Some((number, review)) = &self.guarded.review else { return Ok(()) };
        let revision = Revision::read(&self.cluster, &self.guarded.release.name, *number).await?;
        let objects = revision
            .ok_or(format!("Helm has not recorded revision {number}"))?
            .objects(&self.cluster)
            .await?;
        review
            .verify(&objects)
            .map_err(|how| format!("The chart no longer renders what was reviewed: {how}"))
    }

    async fn send(&self, head: request::Parts, body: Bytes) -> Response {
        match self.cluster.client.send(Request::from_parts(head, body.into())).await {
            Ok(response) => response.map(Body::new),
            Err(error) => failure(StatusCode::BAD_GATEWAY, &said(error)),
        }
    }
}
