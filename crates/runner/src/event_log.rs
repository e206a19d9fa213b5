//! An order's numbered events, which any number of followers read from any point.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::LazyLock;

use furrow_api::names;
use furrow_core::{Masker, Secrets};
use futures::Stream;
use tokio::sync::watch;

use crate::protocol;
use crate::protocol::wire::event::Kind;
use crate::protocol::wire::{Event, Finished};

/// Past this, the oldest text is dropped. No other event ever is.
const MAX_TEXT: usize = 16 * 1024 * 1024;

static PRINTS: LazyLock<bool> = LazyLock::new(|| std::env::var_os(names::PRINT_LOGS).is_some());

#[derive(Default)]
struct Entries {
    events: VecDeque<Event>,
    next: u64,
    text_bytes: usize,
    /// The secrets that came after the order, and so are not masked where its events are made.
    late: Option<(Secrets, Masker)>,
}

#[derive(Clone, Default)]
pub struct EventLog(watch::Sender<Entries>);

fn text_bytes(event: &Event) -> Option<usize> {
    if let Some(Kind::Text(text)) = &event.kind {
        Some(text.len() + size_of::<Event>())
    } else {
        None
    }
}

fn is_last(event: &Event) -> bool {
    matches!(event.kind, Some(Kind::Finished(_)))
}

impl EventLog {
    /// Masks this too, from now on.
    pub fn hide(&self, secret: &str) {
        self.0.send_modify(|entries| {
            let mut secrets = entries.late.take().map(|(secrets, _)| secrets).unwrap_or_default();
            secrets.add_text(secret);
            entries.late = Some((secrets.clone(), Masker::new(&secrets)));
        });
    }

    pub fn emit(&self, event: protocol::Event) {
        self.emit_counted(event);
    }

    /// Adds an event to the log, and returns the number of events up to and including it.
    pub fn emit_counted(&self, event: protocol::Event) -> u64 {
        let mut kind = Kind::from(event);
        let text = match &mut kind {
            Kind::Text(text) | Kind::Checks(text) => Some(text),
            Kind::Waits(failure) | Kind::Finished(Finished { failure: Some(failure), .. }) => {
                Some(&mut failure.message)
            }
            _ => None,
        };
        if let Some((text, (_, masker))) = text.zip(self.0.borrow().late.as_ref()) {
            *text = masker.mask(text);
        }
        if let (Kind::Text(text), true) = (&kind, *PRINTS) {
            // The order goes on whether or not anyone reads along.
            let _ = writeln!(std::io::stdout(), "{text}");
        }
        let mut count = 0;
        self.0.send_modify(|entries| {
            let event = Event { number: entries.next, kind: Some(kind) };
            entries.next += 1;
            count = entries.next;
            entries.text_bytes += text_bytes(&event).unwrap_or_default();
            entries.events.push_back(event);
            if entries.text_bytes > MAX_TEXT {
                let left = &mut entries.text_bytes;
                entries.events.retain(|event| match text_bytes(event) {
                    Some(bytes) if *left > MAX_TEXT / 2 => {
                        *left -= bytes;
                        false
                    }
                    _ => true,
                });
            }
        });
        count
    }

    pub fn is_finished(&self) -> bool {
        self.0.borrow().events.back().is_some_and(is_last)
    }

    /// The events from number `from` to the last.
    pub fn follow(&self, from: u64) -> impl Stream<Item = Event> + use<> {
        futures::stream::unfold(Some((self.0.subscribe(), from)), |place| async move {
            let (mut entries, from) = place?;
            let event = {
                let has_more = |entries: &Entries| {
                    entries.next > from || entries.events.back().is_some_and(is_last)
                };
                let events = &entries.wait_for(has_more).await.ok()?.events;
                events.get(events.partition_point(|event| event.number < from))?.clone()
            };
            let next = (!is_last(&event)).then_some((entries, event.number + 1));
            Some((event, next))
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_late_follower_of_a_chatty_order_misses_only_old_text() {
        let events = EventLog::default();
        events.emit(protocol::Event::State(furrow_core::Digest::of("first")));
        (0..40).for_each(|_| events.emit(protocol::Event::Text("x".repeat(1 << 20))));
        events.emit(protocol::Event::Finished(Default::default()));
        let numbers: Vec<_> = events.follow(0).map(|event| event.number).collect().await;
        assert!(numbers.len() < 20 && numbers.starts_with(&[0]) && numbers.ends_with(&[40, 41]));
        assert_eq!(events.follow(41).count().await, 1);
    }
}
