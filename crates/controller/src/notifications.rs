//! Notifications, and the audit trail's way out.
//!
//! A notification is written to the store, once for each channel that wants it, before the status that it
//! is about. It stays there until it is delivered, so a controller that starts sends what the last one
//! left. Each channel has a queue of its own, and one that is down holds up no other and no reconcile.

mod delivery;
mod request;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Run, StackKey, Subject, Topic, names};
use furrow_client::channels::{self, Channel};
use furrow_core::audit::Entry;
use furrow_store::Objects;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::Tenancy;
use crate::links::Links;
use crate::metrics::Metrics;

/// How many may wait for each channel. Later ones are dropped.
const BACKLOG: usize = 10_000;
/// How long a reconcile waits for the channels to be listed, or for the store.
const WAIT: Duration = Duration::from_secs(5);

/// Each channel by its Secret's name, or what is wrong with it. `None` until they have been listed.
type Channels = Option<Vec<(String, Result<Channel, String>)>>;

/// What is to go to one channel.
#[derive(Serialize, Deserialize)]
struct Notification {
    /// Its key in the store.
    key: String,
    channel: String,
    made: Timestamp,
    body: Value,
}

#[derive(Clone)]
pub(crate) struct Notifications {
    outbox: Outbox,
    queue: mpsc::Sender<Notification>,
    /// The last ids, as a set and in order.
    recent: Arc<Mutex<(HashSet<String>, VecDeque<String>)>>,
    prints_audit: bool,
    links: Links,
}

/// What sending and delivering share.
#[derive(Clone)]
struct Outbox {
    objects: Arc<dyn Objects>,
    /// The start of this shard's keys.
    prefix: String,
    channels: watch::Receiver<Channels>,
    metrics: Arc<Metrics>,
}

impl Notifications {
    pub fn start(
        client: Client,
        tenancy: &Tenancy,
        objects: Arc<dyn Objects>,
        metrics: Arc<Metrics>,
        prints_audit: bool,
        links: Links,
    ) -> Self {
        let ((queue, queued), (found, channels)) = (mpsc::channel(BACKLOG), watch::channel(None));
        let prefix = format!(
            "notice-{}-",
            names::short_hash(&[tenancy.shard.as_deref().unwrap_or_default()], 8)
        );
        let outbox = Outbox { objects, prefix, channels, metrics };
        tokio::spawn(follow_channels(client, tenancy.home.clone(), found));
        tokio::spawn(delivery::sort(outbox.clone(), queued));
        Self { outbox, queue, recent: Arc::default(), prints_audit, links }
    }

    /// Tells of the Stack's state, or of a Run of its that has been applied.
    pub async fn send(&self, stack: &Subject, topic: Topic, id: &str, run: Option<&Run>) {
        let (status, ready) = (stack.status.clone().unwrap_or_default(), stack.ready());
        let details = match run {
            Some(run) => json!({
                "reason": run.phase(), "message": run.message(), "revision": run.spec.plan.revision,
                "run": run.name_any(), "plan": run.spec.plan.id, "pendingPlan": null,
            }),
            None => json!({
                "reason": ready.map(|ready| &ready.reason), "message": ready.map(|ready| &ready.message),
                "revision": status.revision, "run": status.last_run, "pendingPlan": status.pending_plan,
            }),
        };
        if self.is_new(id) {
            self.post(&stack.key(), topic, id, details).await;
        }
    }

    /// Prints the entries, and sends them to the channels that want the audit trail.
    pub async fn export(&self, entries: &[Entry]) {
        for entry in entries.iter().filter(|entry| self.is_new(&entry.hash)) {
            if self.prints_audit {
                anstream::println!(
                    "{}",
                    furrow_core::printable(&json!({"audit": entry}).to_string())
                );
            }
            let message = if entry.by.is_empty() {
                entry.message.clone()
            } else {
                format!("{}: {}", entry.by, entry.message)
            };
            let details = json!({"reason": entry.event, "message": message, "revision": entry.revision, "run": entry.run, "entry": entry});
            self.post(&entry.stack, Topic::Audit, &format!("{:.32}", entry.hash), details).await;
        }
    }

    fn is_new(&self, id: &str) -> bool {
        let (set, order) = &mut *self.recent.lock();
        if !set.insert(id.into()) {
            return false;
        }
        order.push_back(id.into());
        if order.len() > BACKLOG {
            order.pop_front().into_iter().for_each(|oldest| _ = set.remove(&oldest));
        }
        true
    }

    async fn post(&self, about: &StackKey, topic: Topic, id: &str, mut body: Value) {
        let (Outbox { objects, prefix, channels, metrics }, made) =
            (&self.outbox, Timestamp::now());
        let _ = tokio::time::timeout(WAIT, async {
            channels.clone().wait_for(Option::is_some).await.is_ok()
        })
        .await;
        let is_of_run =
            body["pendingPlan"].is_string() || body["plan"].is_string() || topic == Topic::Audit;
        let run =
            body["run"].as_str().filter(|_| is_of_run).and_then(|run| self.links.run(about, run));
        if let Some(url) = run.or_else(|| self.links.subject(about)) {
            body["url"] = url.into();
        }
        let fields = json!({"id": id, "topic": topic, "time": made, "kind": about.kind(), "namespace": about.namespace, "name": about.bare()});
        body.as_object_mut()
            .into_iter()
            .for_each(|body| body.extend(fields.as_object().cloned().unwrap_or_default()));
        let all = channels.borrow().clone().unwrap_or_default();
        for (name, channel) in all {
            match channel {
                Ok(channel) if channel.wants(topic, &about.namespace) => {}
                Err(why) if topic != Topic::Audit => {
                    tracing::warn!(secret = name, "no notification goes to it: {why}");
                    metrics.count_notification("dropped");
                    continue;
                }
                _ => continue,
            }
            let key = format!("{prefix}{}", names::short_hash(&[id, &name], 24));
            let notification =
                Notification { key: key.clone(), channel: name, made, body: body.clone() };
            // If the store is down, that may be the very news. It is then sent from memory.
            let _ = tokio::time::timeout(
                WAIT,
                objects.put(&key, json!(notification).to_string().as_bytes(), None),
            )
            .await;
            if self.queue.try_send(notification).is_err() {
                self.outbox.settle(&key, "dropped").await;
            }
        }
    }
}

impl Outbox {
    /// Counts a notification that has been sent or dropped, and takes it out of the store.
    async fn settle(&self, key: &str, result: &'static str) {
        self.metrics.count_notification(result);
        if let Err(error) = self.objects.delete(key).await {
            tracing::warn!(%error, "a notification stays in the store, and will be sent again after a restart");
        }
    }
}

/// Lists the channels whenever one has changed.
async fn follow_channels(client: Client, home: String, found: watch::Sender<Channels>) {
    let api = Api::<PartialObjectMeta<Secret>>::namespaced(client.clone(), &home);
    let mut events = std::pin::pin!(
        watcher(api, watcher::Config::default().labels(names::NOTIFY)).default_backoff()
    );
    while let Some(event) = events.next().await {
        let is_listed = found.borrow().is_some();
        if matches!(event, Ok(watcher::Event::Init | watcher::Event::InitApply(_)))
            || (event.is_err() && is_listed)
        {
            continue;
        }
        loop {
            match channels::list(&client, &home).await {
                Ok(all) => break drop(found.send_replace(Some(all))),
                Err(error) => {
                    tracing::warn!(%error, "the channels for notifications can't be listed")
                }
            }
            tokio::time::sleep(WAIT).await;
        }
    }
}
