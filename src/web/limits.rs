//! Per-caller limits on the rate of writes and the number of open streams. Each replica counts separately.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use prometheus_client::metrics::gauge::Gauge;

use super::problem::{Problem, Result};

/// When the rate limiter tracks more callers than this, it drops the idle ones.
const MAX_TRACKED_CALLERS: usize = 4096;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// How many API requests other than GET one caller may send in a minute. 0 lifts the limit
    #[arg(long, env = "AUTOMAT_WRITES_PER_MINUTE", default_value = "1200", value_name = "COUNT")]
    writes_per_minute: u32,
    /// How many event streams one caller may hold open. 0 lifts the limit
    #[arg(long, env = "AUTOMAT_STREAMS_PER_CALLER", default_value = "500", value_name = "COUNT")]
    streams_per_caller: usize,
}

pub struct Limits {
    settings: Settings,
    writes: Option<DefaultKeyedRateLimiter<String>>,
    /// Each open stream holds a clone of its caller's `Arc`, so the strong count is the number of streams.
    streams: Mutex<HashMap<String, Weak<()>>>,
}

/// Counts as one open stream until it is dropped.
pub struct StreamPermit {
    _caller_count: Arc<()>,
    gauge: Gauge,
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let writes =
            NonZeroU32::new(settings.writes_per_minute).map(|max| RateLimiter::keyed(Quota::per_minute(max)));
        Self { settings: settings.clone(), writes, streams: Mutex::default() }
    }

    pub fn check_write_rate(&self, caller: String) -> Result<()> {
        let Some(writes) = &self.writes else { return Ok(()) };
        if writes.len() > MAX_TRACKED_CALLERS {
            writes.retain_recent();
        }
        writes.check_key(&caller).map_err(|denied| {
            let seconds = denied.wait_time_from(writes.clock().now()).as_secs().min(60) as u8 + 1;
            let max = self.settings.writes_per_minute;
            too_many_requests(
                "too_many_writes",
                format!("One caller may write {max} times a minute. Try again in {seconds} s."),
                seconds,
            )
        })
    }

    pub fn acquire_stream_permit(&self, caller: String, gauge: &Gauge) -> Result<StreamPermit> {
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.retain(|_, counter| counter.strong_count() > 0);
        let counter = streams.get(&caller).and_then(Weak::upgrade).unwrap_or_default();
        let max = self.settings.streams_per_caller;
        if max > 0 && Arc::strong_count(&counter) > max {
            return Err(too_many_requests(
                "too_many_streams",
                format!("One caller may hold {max} streams open. Close some."),
                5,
            ));
        }
        streams.insert(caller, Arc::downgrade(&counter));
        gauge.inc();
        Ok(StreamPermit { _caller_count: counter, gauge: gauge.clone() })
    }
}

fn too_many_requests(code: &'static str, detail: String, seconds: u8) -> Problem {
    Problem { retry_after: Some(seconds), ..Problem::new(StatusCode::TOO_MANY_REQUESTS, code, detail) }
}
