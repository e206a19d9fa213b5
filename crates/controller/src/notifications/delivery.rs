//! Each channel's queue.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use furrow_client::channels::Channel;
use furrow_store::{Error, copying};
use reqwest::redirect;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::request::post;
use super::{BACKLOG, Notification, Outbox, WAIT};

const TIMEOUT: Duration = Duration::from_secs(10);
/// For how long one is tried, and the longest pause between tries. An entry of the audit trail is tried
/// for as long as its channel is there.
const PATIENCE: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// Hands what an earlier controller has left, and then each new notification, to its channel's queue.
pub(super) async fn sort(outbox: Outbox, mut all: mpsc::Receiver<Notification>) {
    let _ = outbox
        .channels
        .clone()
        .wait_for(|found| found.as_ref().is_some_and(|found| !found.is_empty()))
        .await;
    let left = left_behind(&outbox).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the notifications that an earlier controller has left can't be read");
        Vec::new()
    });
    let (mut queues, mut queued) =
        (HashMap::new(), HashSet::<String>::from_iter(left.iter().map(|one| one.key.clone())));
    let mut left = left.into_iter();
    loop {
        let next = match left.next() {
            Some(one) => one,
            None => match all.recv().await {
                Some(one) if queued.remove(&one.key) => continue,
                Some(one) => one,
                None => return,
            },
        };
        let queue = queues.entry(next.channel.clone()).or_insert_with(|| {
            let (sender, queue) = mpsc::channel(BACKLOG);
            tokio::spawn(deliver(outbox.clone(), queue));
            sender
        });
        let key = next.key.clone();
        if queue.try_send((next, Instant::now())).is_err() {
            outbox.settle(&key, "dropped").await;
        }
    }
}

/// Oldest first.
async fn left_behind(outbox: &Outbox) -> Result<Vec<Notification>, Error> {
    let list = async || {
        let keys =
            outbox.objects.list().await?.into_keys().filter(|key| key.starts_with(&outbox.prefix));
        copying::get_all(&*outbox.objects, keys.collect()).await
    };
    let found =
        backon::Retryable::retry(list, ExponentialBuilder::new().with_max_delay(WAIT)).await?;
    let mut left = Vec::from_iter(
        found
            .values()
            .filter_map(|stored| serde_json::from_slice::<Notification>(&stored.bytes).ok()),
    );
    left.sort_by_key(|one| one.made);
    Ok(left)
}

/// The channel as it is now: its address may have been fixed.
fn channel(outbox: &Outbox, name: &str) -> Option<Channel> {
    outbox.channels.borrow().iter().flatten().find(|(known, _)| known == name)?.1.clone().ok()
}

/// One after another, so that a recovery never comes before its failure.
async fn deliver(outbox: Outbox, mut queue: mpsc::Receiver<(Notification, Instant)>) {
    let client = furrow_http::client().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
    let Ok(client) = client else { return };
    while let Some((notification, queued)) = queue.recv().await {
        let mut pauses =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times().build();
        let result = loop {
            let Some(channel) = channel(&outbox, &notification.channel) else { break "dropped" };
            let Err((why, wait)) = post(&client, &channel, &notification.body).await else {
                break "sent";
            };
            tracing::warn!(secret = notification.channel, "a notification was not taken: {why}");
            let is_wanted = queued.elapsed() < PATIENCE || notification.body.get("entry").is_some();
            match wait.zip(pauses.next()) {
                Some((asked, pause)) if is_wanted => {
                    sleep(asked.max(pause).min(LONGEST_PAUSE)).await
                }
                _ => break "dropped",
            }
        };
        outbox.settle(&notification.key, result).await;
    }
}
