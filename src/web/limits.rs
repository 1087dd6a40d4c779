//! How much one caller may ask of one replica.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use prometheus_client::metrics::gauge::Gauge;

use super::problem::{Problem, Result};

/// Past this many, callers who have gone quiet are forgotten.
const REMEMBERED: usize = 4096;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// How many calls other than GET one caller may make in a minute. 0 lifts the limit
    #[arg(long, env = "AUTOMAT_WRITES_PER_MINUTE", default_value = "1200", value_name = "COUNT")]
    writes_per_minute: u32,
    /// How many event streams one caller may hold open. 0 lifts the limit
    #[arg(long, env = "AUTOMAT_STREAMS_PER_CALLER", default_value = "500", value_name = "COUNT")]
    streams_per_caller: usize,
}

pub struct Limits {
    settings: Settings,
    writes: Option<DefaultKeyedRateLimiter<String>>,
    /// Each open stream holds its caller's `Arc`.
    streams: Mutex<HashMap<String, Weak<()>>>,
}

/// Counts as one open stream until it is dropped.
pub struct Seat {
    _callers: Arc<()>,
    all: Gauge,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.all.dec();
    }
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let writes = NonZeroU32::new(settings.writes_per_minute)
            .map(|most| RateLimiter::keyed(Quota::per_minute(most)));
        Self { settings: settings.clone(), writes, streams: Mutex::default() }
    }

    pub fn admit_write(&self, caller: String) -> Result<()> {
        let Some(writes) = &self.writes else { return Ok(()) };
        if writes.len() > REMEMBERED {
            writes.retain_recent();
        }
        writes.check_key(&caller).map_err(|refusal| {
            let seconds = refusal.wait_time_from(writes.clock().now()).as_secs().min(60) as u8 + 1;
            let most = self.settings.writes_per_minute;
            too_many(
                "too_many_writes",
                format!("One caller may write {most} times a minute. Try again in {seconds} s."),
                seconds,
            )
        })
    }

    pub fn admit_stream(&self, caller: String, all: &Gauge) -> Result<Seat> {
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.retain(|_, held| held.strong_count() > 0);
        let held = streams.get(&caller).and_then(Weak::upgrade).unwrap_or_default();
        let most = self.settings.streams_per_caller;
        if most > 0 && Arc::strong_count(&held) > most {
            return Err(too_many(
                "too_many_streams",
                format!("One caller may hold {most} streams open. Close some."),
                5,
            ));
        }
        streams.insert(caller, Arc::downgrade(&held));
        all.inc();
        Ok(Seat { _callers: held, all: all.clone() })
    }
}

fn too_many(code: &'static str, detail: String, seconds: u8) -> Problem {
    Problem { retry_after: Some(seconds), ..Problem::new(StatusCode::TOO_MANY_REQUESTS, code, detail) }
}
