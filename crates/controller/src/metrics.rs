//! `GET /metrics`. No label has a name that a user has chosen, so the number of series is fixed.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use furrow_api::SubjectKind;
use furrow_core::Health;
use furrow_flow::Flow;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::readers::Readers;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

pub(crate) struct Metrics {
    pub passes_waiting: Gauge,
    passes: Labelled<Counter>,
    notifications: Labelled<Counter>,
    pass_seconds: Histogram,
    /// Set once this controller leads, and has listed the Stacks.
    work: Mutex<Option<(Arc<Flow>, Arc<Readers>)>>,
}

fn gauge(registry: &mut Registry, name: &str, help: &str, value: impl TryInto<i64>) {
    let gauge: Gauge = Gauge::default();
    gauge.set(value.try_into().unwrap_or(i64::MAX));
    registry.register(name, help, gauge);
}

fn gauges(
    registry: &mut Registry,
    name: &str,
    help: &str,
    values: impl IntoIterator<Item = (Vec<(&'static str, String)>, usize)>,
) {
    let family = Labelled::<Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX));
    }
    registry.register(name, help, family);
}

impl Metrics {
    pub fn new() -> Arc<Self> {
        let metrics = Self {
            passes_waiting: Gauge::default(),
            passes: Family::default(),
            notifications: Family::default(),
            pass_seconds: Histogram::new([0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 60.0]),
            work: Mutex::default(),
        };
        // A counter that starts with its first event has no rate.
        metrics.passes.get_or_create(&vec![("result", "failed".into())]).inc_by(0);
        metrics.notifications.get_or_create(&vec![("result", "dropped".into())]).inc_by(0);
        metrics.into()
    }

    pub fn attach(&self, flow: Arc<Flow>, readers: Arc<Readers>) {
        *self.work.lock() = Some((flow, readers));
    }

    pub fn count_reconcile(&self, succeeded: bool, took: Duration) {
        let result = if succeeded { "done" } else { "failed" };
        self.passes.get_or_create(&vec![("result", result.into())]).inc();
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn count_notification(&self, result: &str) {
        self.notifications.get_or_create(&vec![("result", result.into())]).inc();
    }

    /// Answers from now on.
    pub fn serve(self: Arc<Self>, listener: TcpListener) {
        let answer =
            move || std::future::ready(([(header::CONTENT_TYPE, OPEN_METRICS)], self.text()));
        tokio::spawn(
            axum::serve(listener, Router::new().route("/metrics", get(answer))).into_future(),
        );
    }

    fn text(&self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("furrow"), String::new());
        let work = self.work.lock().clone();
        gauge(&mut registry, "leader", "Whether this controller is at work", work.is_some());
        let version = vec![("version", env!("CARGO_PKG_VERSION").into())];
        gauges(&mut registry, "build_info", "Its version", [(version, 1)]);
        if let Some((flow, readers)) = work {
            self.add_work(&mut registry, &flow, &readers);
        }
        // Writing to a string can't fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }

    fn add_work(&self, registry: &mut Registry, flow: &Flow, readers: &Readers) {
        let (health_counts, load) = (&readers.health_counts, flow.parts.pool.load());
        let count = |kind: SubjectKind, health: Health| {
            (
                vec![("kind", kind.to_string()), ("state", health.name().into())],
                health_counts.count(kind, health),
            )
        };
        let counts = SubjectKind::ALL.map(|kind| Health::ALL.map(|health| count(kind, health)));
        gauges(registry, "stacks", "Stacks and Releases", counts.into_iter().flatten());
        let (late, lag) = health_counts.lag(Timestamp::now());
        gauge(registry, "checks_late", "Checks that have been due for half their interval", late);
        gauge(registry, "check_lag_seconds", "The longest that a check has been due", lag);
        let runners = [("busy", load.busy), ("idle", load.idle)];
        let runners = runners.map(|(state, count)| (vec![("state", state.into())], count));
        gauges(registry, "runners", "Runners", runners);
        gauge(registry, "runners_limit", "How many there may be", load.limit);
        let waiting = (load.waiting).map(|(priority, count)| {
            (vec![("priority", format!("{priority:?}").to_lowercase())], count)
        });
        gauges(registry, "orders_waiting", "Plans and applies that wait for one", waiting);
        flow.meters.register(registry);
        registry.register("notifications", "Notifications to channels", self.notifications.clone());
        registry.register("passes", "Reconciles that have ended", self.passes.clone());
        registry.register("pass_duration_seconds", "Their time", self.pass_seconds.clone());
        registry.register("passes_waiting", "Reconciles that wait", self.passes_waiting.clone());
    }
}
