//! Sending notifications. Each channel has a queue of its own, so one that is down holds up no
//! other, and none holds up a reconcile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{Subject, Topic, names};
use furrow_client::channels::{self, Channel, Form};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use reqwest::{StatusCode, header, redirect};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::metrics::Metrics;

/// How many may wait for each channel. Later ones are dropped.
const BACKLOG: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// For how long one is tried, and the longest pause between tries.
const PATIENCE: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

struct Notification {
    topic: Topic,
    body: Value,
    made: Instant,
}

#[derive(Clone)]
pub(crate) struct Notifications(mpsc::Sender<Notification>, Arc<Metrics>);

impl Notifications {
    pub fn start(client: Client, home: String, metrics: Arc<Metrics>) -> Self {
        let (sender, all) = mpsc::channel(BACKLOG);
        tokio::spawn(sort(client, home, metrics.clone(), all));
        Self(sender, metrics)
    }

    pub fn send(&self, stack: &Subject, topic: Topic) {
        let (status, ready) = (stack.status.as_ref(), stack.ready());
        let version = [stack.uid(), stack.resource_version()].map(Option::unwrap_or_default);
        let body = json!({
            "id": names::short_hash(&[&version[0], &version[1]], 32),
            "topic": topic,
            "time": Timestamp::now(),
            "kind": stack.subject_kind(),
            "namespace": stack.key().namespace,
            "name": stack.name_any(),
            "reason": ready.map(|ready| &ready.reason),
            "message": ready.map(|ready| &ready.message),
            "revision": status.and_then(|status| status.revision.as_ref()),
            "run": status.and_then(|status| status.last_run.as_ref()),
            "pendingPlan": status.and_then(|status| status.pending_plan.as_ref()),
        });
        if self.0.try_send(Notification { topic, body, made: Instant::now() }).is_err() {
            self.1.count_notification("dropped");
        }
    }
}

async fn sort(
    client: Client,
    home: String,
    metrics: Arc<Metrics>,
    mut all: mpsc::Receiver<Notification>,
) {
    let (mut queues, mut batch) = (HashMap::new(), Vec::new());
    while all.recv_many(&mut batch, BACKLOG).await > 0 {
        let found = loop {
            match channels::list(&client, &home).await {
                Ok(found) => break found,
                Err(error) => {
                    tracing::warn!(%error, "the channels for notifications can't be listed")
                }
            }
            sleep(TIMEOUT).await;
        };
        queues.retain(|name, _| found.iter().any(|(known, _)| known == name));
        let batch = Vec::from_iter(batch.drain(..).map(Arc::new));
        for (name, channel) in found {
            let channel = match channel {
                Ok(channel) => Arc::new(channel),
                Err(why) => {
                    tracing::warn!(secret = name, "no notification goes to it: {why}");
                    metrics.count_notification("dropped");
                    continue;
                }
            };
            let queue = queues.entry(name.clone()).or_insert_with(|| {
                let (sender, queue) = mpsc::channel(BACKLOG);
                tokio::spawn(deliver(client.clone(), home.clone(), name, metrics.clone(), queue));
                sender
            });
            let wanted = |one: &&Arc<Notification>| {
                channel.wants(one.topic, one.body["namespace"].as_str().unwrap_or_default())
            };
            for one in batch.iter().filter(wanted) {
                if queue.try_send((channel.clone(), one.clone())).is_err() {
                    metrics.count_notification("dropped");
                }
            }
        }
    }
}

/// One after another, so that a recovery never comes before its failure.
async fn deliver(
    cluster: Client,
    home: String,
    name: String,
    metrics: Arc<Metrics>,
    mut queue: mpsc::Receiver<(Arc<Channel>, Arc<Notification>)>,
) {
    let client = furrow_http::client().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
    let Ok(client) = client else { return };
    while let Some((mut channel, notification)) = queue.recv().await {
        let mut pauses =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times().build();
        let result = loop {
            let Err((why, wait)) = post(&client, &channel, &notification.body).await else {
                break "sent";
            };
            tracing::warn!(secret = name, "a notification was not taken: {why}");
            let is_wanted = notification.made.elapsed() < PATIENCE && !queue.is_closed();
            match wait.zip(pauses.next()) {
                Some((asked, pause)) if is_wanted => {
                    sleep(asked.max(pause).min(LONGEST_PAUSE)).await
                }
                _ => break "dropped",
            }
            // Its address may have been fixed.
            let mut all = channels::list(&cluster, &home).await.into_iter().flatten();
            if let Some((_, Ok(newer))) = all.find(|(known, _)| *known == name) {
                channel = Arc::new(newer);
            }
        };
        metrics.count_notification(result);
    }
}

/// The error has the least time before another try, if one may help.
async fn post(
    client: &reqwest::Client,
    channel: &Channel,
    body: &Value,
) -> Result<(), (String, Option<Duration>)> {
    let request = client.post(&channel.url).header(header::CONTENT_TYPE, "application/json");
    let request = match &channel.form {
        Form::Slack => request.body(for_slack(body).to_string()),
        Form::Webhook(token) => {
            let (id, time) =
                (body["id"].as_str().unwrap_or_default(), Timestamp::now().as_second());
            let signature = sign(token, &format!("{id}.{time}.{body}"));
            let request = request.header("webhook-id", id).header("webhook-timestamp", time);
            request.header("webhook-signature", signature).body(body.to_string())
        }
    };
    // Slack's address is its secret.
    let answer = request
        .send()
        .await
        .map_err(|error| (furrow_http::cause(&error.without_url()), Some(Duration::ZERO)))?;
    let (status, asked) = (answer.status(), answer.headers().get(header::RETRY_AFTER));
    let wait =
        Duration::from_secs(asked.and_then(|text| text.to_str().ok()?.parse().ok()).unwrap_or(0));
    let passes = status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    if status.is_success() { Ok(()) } else { Err((status.to_string(), passes.then_some(wait))) }
}

/// As Standard Webhooks has it, whose libraries take a key in base64 after `whsec_`.
fn sign(token: &str, text: &str) -> String {
    let key = token.strip_prefix("whsec_").and_then(|rest| STANDARD.decode(rest).ok());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_deref().unwrap_or(token.as_bytes()));
    let mac = mac.expect("HMAC takes a key of any length").chain_update(text);
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}

/// A module's words are plain text, so they can't mention anyone or hide a link.
fn for_slack(body: &Value) -> Value {
    let field = |name: &str| body[name].as_str().unwrap_or_default();
    let title =
        format!("{} {}/{}: {}", field("kind"), field("namespace"), field("name"), field("topic"));
    let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
    let context = format!("{} {}", field("reason"), field("revision"));
    let blocks = json!([
        {"type": "section", "text": {"type": "mrkdwn", "text": format!("*{title}*"), "verbatim": true}},
        {"type": "section", "text": plain(field("message"))},
        {"type": "context", "elements": [plain(&context)]},
    ]);
    json!({"text": title, "blocks": blocks})
}
