//! Prometheus metrics. Every label takes its values from a fixed set, and none names a team or a resource.

use std::{collections::BTreeMap, sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use strum::VariantArray;

use crate::{
    health::Health,
    model::{Result, State, Time},
    store::{
        self, Pool, lifetimes,
        overview::{self, BackupState},
        tallies,
    },
};

/// A backup that is this overdue has been missed, as when the controller is down.
const MAX_BACKUP_DELAY: Duration = Duration::from_mins(10);

type Labels<const N: usize> = [(&'static str, String); N];

/// What this process has counted since it started.
pub struct Metrics {
    http_requests: Family<Labels<3>, Counter>,
    http_request_duration: Histogram,
    deliveries: Family<Labels<1>, Counter>,
    delivery_duration: Histogram,
    pub streams: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.001, 3.0, 11));
        Self {
            http_requests: Family::default(),
            http_request_duration: seconds(),
            deliveries: Family::default(),
            delivery_duration: seconds(),
            streams: Gauge::default(),
        }
    }
}

impl Metrics {
    /// `route` is the pattern, never the path itself.
    pub fn count_http_request(&self, method: &str, route: &str, status: u16, duration: Duration) {
        let method = if ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].contains(&method) {
            method
        } else {
            "other"
        };
        self.http_requests
            .get_or_create(&[
                ("method", method.into()),
                ("route", route.into()),
                ("status", status.to_string()),
            ])
            .inc();
        self.http_request_duration.observe(duration.as_secs_f64());
    }

    pub(super) fn count_delivery(&self, outcome: State) {
        self.deliveries.get_or_create(&[("outcome", outcome.to_string())]).inc();
    }

    pub(super) fn time_delivery(&self, duration: Duration) {
        self.delivery_duration.observe(duration.as_secs_f64());
    }

    /// Encodes the metrics as OpenMetrics text. Those that come from PostgreSQL are left out while it is
    /// unreachable.
    pub(super) async fn as_text(&self, db: &Pool) -> Result<String> {
        let mut registry = Registry::with_prefix("automat");
        registry.register("http_requests", "HTTP requests served", self.http_requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time until the response began",
            self.http_request_duration.clone(),
        );
        registry.register("deliveries", "Deliveries that reached their end", self.deliveries.clone());
        registry.register(
            "delivery_duration_seconds",
            "Time of one attempt at a delivery",
            self.delivery_duration.clone(),
        );
        registry.register("open_streams", "Event streams that are open", self.streams.clone());
        let is_up = Self::register_stored(db, &mut registry).await.is_ok();
        registry.register("database_up", "Whether PostgreSQL responds", gauge(is_up.into()));
        let mut text = String::new();
        encode(&mut text, &registry).map_err(anyhow::Error::from)?;
        Ok(text)
    }

    async fn register_stored(db: &Pool, registry: &mut Registry) -> Result<()> {
        let db = &mut *db.acquire().await?;
        let lags = overview::lags(db).await?;
        registry.register(
            "queue_age_seconds",
            "Wait of the oldest queued request that no pause holds",
            gauge(lags.queue),
        );
        registry.register(
            "watch_lag_seconds",
            "Time since the longest lost watch was current",
            gauge(lags.watch),
        );
        let open = [State::Checking, State::AwaitingApproval, State::Queued, State::AwaitingMerge];
        registry.register(
            "requests",
            "Open requests",
            gauges_by_label("state", &open, &overview::open_by_state(db).await?),
        );
        registry.register(
            "resources",
            "Live resources",
            gauges_by_label("health", Health::VARIANTS, &tallies::by_health(db).await?),
        );
        let ages = oldest_backups(&overview::backup_states(db).await?, store::now(db).await?);
        registry.register(
            "last_good_backup_age_seconds",
            "Age of the oldest last good backup, among the resources whose schedule is kept or missed",
            gauges_by_label("schedule", &["kept", "missed"], &ages),
        );
        let is_held = lifetimes::held_since(db).await?.is_some();
        registry.register("expiry_held", "Whether expiry waits for an admin's review", gauge(is_held.into()));
        Ok(())
    }
}

/// The greatest age in seconds of a last good backup, for the schedules that are kept and for those that are missed. A weekly
/// backup is old without anything being wrong.
fn oldest_backups(states: &[BackupState], now: Time) -> Vec<(&'static str, i64)> {
    let time = |text: &Option<String>| text.as_ref()?.parse::<Time>().ok();
    let mut oldest = BTreeMap::new();
    for state in states {
        let is_missed = state.health.is_unhealthy()
            || time(&state.next_backup).is_some_and(|due| due + MAX_BACKUP_DELAY < now);
        let age = (now - time(&state.last_good_backup).unwrap_or(state.created_at)).num_seconds();
        let greatest = oldest.entry(if is_missed { "missed" } else { "kept" }).or_insert(0);
        *greatest = age.max(*greatest);
    }
    oldest.into_iter().collect()
}

fn gauge(value: f64) -> Gauge<f64, AtomicU64> {
    let gauge = Gauge::<f64, AtomicU64>::default();
    gauge.set(value);
    gauge
}

/// One gauge for each value in `all`. Values that were not found get zero, so that no series disappears.
fn gauges_by_label<T: PartialEq + ToString>(
    label: &'static str,
    all: &[T],
    found: &[(T, i64)],
) -> Family<Labels<1>, Gauge> {
    let family = Family::<Labels<1>, Gauge>::default();
    for value in all {
        let count = found.iter().find(|(found, _)| found == value).map_or(0, |(_, count)| *count);
        family.get_or_create(&[(label, value.to_string())]).set(count);
    }
    family
}
