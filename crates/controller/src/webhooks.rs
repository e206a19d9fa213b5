//! `POST /webhooks/NAMESPACE/SECRET`. One that the Secret signs starts a poll, and does nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::post;
use furrow_api::{ObjectKind, Reason, StackKey};
use furrow_core::Problem;
use furrow_flow::{Error, Flow};
use furrow_forge::Webhook;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use crate::readers::Readers;

const MOST_BYTES: usize = 5 << 20;
const MOST_AT_ONCE: usize = 16;
/// Forges give up after about this long.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A header on what a standby has passed on, which goes no further.
const PASSED_ON: &str = "furrow-passed-on";

/// Who acts on webhooks.
#[derive(Clone, Default)]
pub(crate) enum WebhookReceiver {
    #[default]
    Nobody,
    /// The controller that listens at this address.
    Leader(String),
    This(Arc<Flow>, Arc<Readers>),
}

struct Server {
    webhook_receiver: watch::Receiver<WebhookReceiver>,
    turns: Semaphore,
}

type Answer = (StatusCode, String);

fn answer(status: StatusCode, words: &str) -> Answer {
    (status, format!("{words}\n"))
}

fn unavailable() -> Answer {
    answer(StatusCode::SERVICE_UNAVAILABLE, "Furrow can't take a webhook just now, and will poll")
}

/// The response to a missing or wrong signature. A Secret that does not exist gets the same response.
fn unsigned() -> Answer {
    answer(
        StatusCode::UNAUTHORIZED,
        "This is not signed with the token of a Secret that a source.git.webhookSecretRef names",
    )
}

/// Answers from now on.
pub(crate) fn serve(listener: TcpListener, webhook_receiver: watch::Receiver<WebhookReceiver>) {
    let server = Arc::new(Server { webhook_receiver, turns: Semaphore::new(MOST_AT_ONCE) });
    let routes =
        Router::new().route("/webhooks/{namespace}/{secret}", post(receive)).with_state(server);
    tokio::spawn(axum::serve(listener, routes).into_future());
}

async fn receive(
    State(server): State<Arc<Server>>,
    Path((namespace, name)): Path<(String, String)>,
    request: Request,
) -> Answer {
    let (parts, body) = request.into_parts();
    if !(Webhook { headers: &parts.headers, body: &[] }).has_signature() {
        return unsigned();
    }
    let work = async {
        let _turn = server.turns.acquire().await;
        let Ok(body) = axum::body::to_bytes(body, MOST_BYTES).await else {
            return answer(
                StatusCode::PAYLOAD_TOO_LARGE,
                "The body is cut short, or is over 5 MiB, the limit",
            );
        };
        let webhook_receiver = server.webhook_receiver.borrow().clone();
        match webhook_receiver {
            WebhookReceiver::This(flow, readers) => {
                let webhook = Webhook { headers: &parts.headers, body: &body };
                act(&flow, &readers, &StackKey { namespace, name }, &webhook)
                    .await
                    .unwrap_or_else(|_| unavailable())
            }
            WebhookReceiver::Leader(address) if !parts.headers.contains_key(PASSED_ON) => {
                pass_on(&address, parts, body).await.unwrap_or_else(|_| unavailable())
            }
            _ => unavailable(),
        }
    };
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| unavailable())
}

async fn pass_on(leader: &str, mut parts: Parts, body: Bytes) -> reqwest::Result<Answer> {
    for name in [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::EXPECT] {
        parts.headers.remove(name);
    }
    let request = furrow_http::client()
        .no_proxy()
        .build()?
        .post(format!("http://{leader}{}", parts.uri.path()));
    let response = request.headers(parts.headers).header(PASSED_ON, "1").body(body).send().await?;
    Ok((response.status(), response.text().await?))
}

async fn act(
    flow: &Flow,
    readers: &Readers,
    secret: &StackKey,
    webhook: &Webhook<'_>,
) -> Result<Answer, Problem> {
    let mut stacks = readers.repository_index.hooked(secret);
    // The Secret is read as each namespace would read it, so one that has no grant hears nothing.
    let (mut tried, mut signed) = (BTreeSet::<String>::new(), BTreeSet::new());
    for key in stacks.keys() {
        if tried.contains(&key.namespace) {
            continue;
        }
        // If this Stack is gone or unreadable, the next Stack in its namespace is tried instead.
        let stack = match flow.parts.stack_api.stack(key).await {
            Err(Error::Api(cause)) if matches!(*cause, kube::Error::SerdeError(_)) => continue,
            found => found?,
        };
        let Some(stack) = stack else { continue };
        tried.insert(key.namespace.clone());
        let named = furrow_api::NameRef::to(secret, &key.namespace);
        let data = match flow.parts.values.read(&stack, ObjectKind::Secret, &named).await {
            Err(problem) if problem.reason == Reason::ReferenceRefused => continue,
            data => data?.unwrap_or_default(),
        };
        if !data.get("token").is_some_and(|token| {
            furrow_core::decode(token).is_ok_and(|token| webhook.is_signed_with(&token))
        }) {
            break;
        }
        signed.insert(key.namespace.clone());
    }
    if signed.is_empty() {
        return Ok(unsigned());
    }
    let named = webhook.repository();
    stacks.retain(|key, repository| {
        signed.contains(&key.namespace) && named.as_ref().is_none_or(|named| named == repository)
    });
    let stacks = Vec::from_iter(stacks.into_keys());
    flow.parts.sources.poll(&stacks).await;
    readers.repository_index.ring(&stacks);
    Ok(answer(
        StatusCode::ACCEPTED,
        &format!("Stacks and Releases on this repository: {}", stacks.len()),
    ))
}
