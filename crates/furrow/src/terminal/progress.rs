//! A log as it grows, and on a terminal a live line for each resource that is being worked on.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anstyle::Style;
use furrow_core::Log;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::plain;
use super::style::{BAD, CHANGED, DIM};

/// The most resources that get a line of their own.
const MAX_LIVE: usize = 20;

/// Where the lines go. Live lines are always on standard error.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Progress {
    stream: Stream,
    /// How many lines have been shown of the log that started at each time.
    seen: HashMap<Timestamp, usize>,
    live: MultiProgress,
    resources: BTreeMap<String, ProgressBar>,
}

impl Progress {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            seen: HashMap::new(),
            live: MultiProgress::new(),
            resources: BTreeMap::new(),
        }
    }

    /// Takes what is in the log now as already shown.
    pub fn skip(&mut self, log: &Log) {
        self.seen.insert(log.started_at, log.total());
    }

    /// Shows what is new in the log.
    pub fn show(&mut self, log: &Log) {
        let seen = self.seen.entry(log.started_at).or_default();
        let mut text = match log.dropped.saturating_sub(*seen) {
            0 => String::new(),
            dropped => format!("{DIM}({dropped} lines were dropped){DIM:#}\n"),
        };
        for line in log.after(*seen) {
            let style = style_of(line);
            text += &format!("{style}{}{style:#}\n", plain(line));
        }
        *seen = log.total().max(*seen);
        self.live.suspend(|| match self.stream {
            Stream::Stdout => anstream::print!("{text}"),
            Stream::Stderr => anstream::eprint!("{text}"),
        });

        // A bar that is dropped clears its line.
        self.resources.retain(|address, _| log.running.contains(address));
        for address in log.running.iter().take(MAX_LIVE) {
            self.resources.entry(address.clone()).or_insert_with(|| {
                let style =
                    ProgressStyle::with_template("{spinner:.cyan} {elapsed:>4.dim} {wide_msg}");
                let bar = ProgressBar::hidden()
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
                let bar = self.live.add(bar.with_message(plain(address)));
                bar.enable_steady_tick(Duration::from_millis(100));
                bar
            });
        }
    }
}

fn style_of(line: &str) -> Style {
    match line.split_once(": ") {
        Some(("Error", _)) => BAD,
        Some(("Warning", _)) => CHANGED,
        _ => Style::new(),
    }
}
