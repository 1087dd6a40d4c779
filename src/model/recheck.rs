//! How often the observer rechecks objects only to explain their health.
//!
//! One such recheck gets the object, and lists its possible children and their events: nine API requests. So they share one
//! budget, and the load on the clusters does not grow with the number of unhealthy resources.

use std::time::Duration;

/// The average time between two rechecks, once the burst is used up. It comes to four API requests a second.
const SPACING: Duration = Duration::from_millis(2250);
const BURST: u32 = 60;
const MIN_INTERVAL_SECONDS: f64 = 4.0;
/// This many objects are rechecked as often as one alone would be.
const FEW: i64 = 10;
/// A cause, such as a warning event, often appears only a little after the health has changed.
const FRESH_SECONDS: f64 = 60.0;

/// A token bucket, counted in time.
pub struct Budget(Duration);

impl Budget {
    pub fn full() -> Self {
        Self(SPACING * BURST)
    }

    pub fn refill(&mut self, elapsed: Duration) {
        self.0 = (self.0 + elapsed).min(SPACING * BURST);
    }

    pub fn available(&self) -> u32 {
        self.0.div_duration_f64(SPACING) as u32
    }

    pub fn spend(&mut self, rechecks: u32) {
        self.0 = self.0.saturating_sub(SPACING * rechecks);
    }
}

/// The seconds until an object's next recheck. They grow with the time for which its health has stayed the same. With many
/// objects `waiting`, they are long enough for each of those to get its turn, unless the health is fresh.
pub fn interval(unchanged_seconds: f64, waiting: i64) -> f64 {
    let round =
        if unchanged_seconds < FRESH_SECONDS { 0.0 } else { (waiting - FEW) as f64 * SPACING.as_secs_f64() };
    (unchanged_seconds / 4.0).max(round).max(MIN_INTERVAL_SECONDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_allows_a_burst_and_then_a_steady_rate() {
        let mut budget = Budget::full();
        budget.refill(Duration::from_secs(3600));
        assert_eq!(budget.available(), 60);
        budget.spend(60);
        let in_90_seconds = (0..90).map(|_| {
            budget.refill(Duration::from_secs(1));
            let available = budget.available();
            budget.spend(available);
            available
        });
        assert_eq!(in_90_seconds.sum::<u32>(), 40);
    }

    #[test]
    fn rechecks_slow_down_with_age_and_in_a_crowd() {
        assert_eq!([interval(1.0, 10), interval(400.0, 10), interval(60.0, 210)], [4.0, 100.0, 450.0]);
        assert_eq!(interval(1.0, 210), 4.0);
    }
}
