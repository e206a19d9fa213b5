//! Telling people what has happened: in Kubernetes' Events, and through Flux's notification-controller.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use furrow_api::{Reason, StackKey, Subject, names};
use furrow_compat::{System, flux};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Client;
use kube::api::{Api, ObjectMeta};
use reqwest::{StatusCode, Url};
use tokio::sync::mpsc;

use crate::kubernetes::post_params;
use crate::notifications::Notifications;

/// How many events may wait for the notification-controller. Later ones are dropped.
const BACKLOG: usize = 1000;
/// The receiver gives each Alert 15 seconds, and stops serving the others once its caller has left.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Events {
    client: Client,
    flux: Option<mpsc::Sender<String>>,
    pub notifications: Notifications,
}

impl Events {
    /// `flux` is the address of the notification-controller.
    pub fn new(client: Client, flux: Option<Url>, notifications: Notifications) -> Self {
        let flux = flux.map(|url| {
            let (sender, events) = mpsc::channel(BACKLOG);
            tokio::spawn(post(url, events));
            sender
        });
        Self { client, flux, notifications }
    }

    /// Says it of the Stack, and of the object that the Stack was made for.
    pub async fn announce(&self, stack: &Subject, reason: Reason, message: &str) {
        if let Some(sender) = &self.flux
            && let Some(mut event) = flux::event(stack, reason, message, Timestamp::now())
        {
            event["reportingInstance"] =
                std::env::var("FURROW_POD").unwrap_or(names::MANAGER.into()).into();
            if sender.try_send(event.to_string()).is_err() {
                tracing::warn!(stack = %stack.key(), "an event for Flux was dropped: too many wait");
            }
        }
        for about in [stack.reference()].into_iter().chain(System::reference(stack)) {
            self.record(about, reason, message).await;
        }
    }

    /// Writes a Kubernetes Event. `kube`'s `Recorder` would fold it into an earlier one of the same
    /// reason, and so drop its message.
    pub async fn record(&self, about: ObjectReference, reason: Reason, message: &str) {
        let (now, key) = (
            Timestamp::now(),
            StackKey {
                namespace: about.namespace.clone().unwrap_or_default(),
                name: about.name.clone().unwrap_or_default(),
            },
        );
        let name = format!("{}.{:x}", names::stem(&key.name, 200), now.as_nanosecond());
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            involved_object: about,
            type_: Some(if reason.is_normal() { "Normal" } else { "Warning" }.into()),
            reason: Some(reason.to_string()),
            message: Some(message.into()),
            source: Some(EventSource { component: Some(names::MANAGER.into()), host: None }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        };
        if let Err(error) = Api::namespaced(self.client.clone(), &key.namespace)
            .create(&post_params(), &event)
            .await
        {
            tracing::debug!(about = %key, %error, "an Event was not written");
        }
    }
}

/// Sends events in their order, so that a commit's status ends as the last one says.
async fn post(url: Url, mut events: mpsc::Receiver<String>) {
    let Ok(client) = furrow_http::client().no_proxy().timeout(TIMEOUT).build() else { return };
    while let Some(event) = events.recv().await {
        let send = async || {
            let request = client.post(url.clone()).header("Content-Type", "application/json");
            match request.body(event.clone()).send().await.map(|answer| answer.status()) {
                // Flux's notification-controller answers 429 to an event that it has already received.
                Ok(status) if status.is_success() || status == StatusCode::TOO_MANY_REQUESTS => {
                    Ok(())
                }
                Ok(status) => Err(status.to_string()),
                Err(error) => Err(furrow_http::cause(&error)),
            }
        };
        if let Err(why) =
            send.retry(ExponentialBuilder::new().with_factor(4.0).with_max_times(2)).await
        {
            tracing::warn!(%why, "the notification-controller did not take an event");
        }
    }
}
