//! Pure: times and sizes as a status holds them.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

/// In whole seconds, as the API server stores times, so that an unchanged status compares equal.
pub fn now() -> i64 {
    Timestamp::now().as_second()
}

pub fn time(second: i64) -> Option<Time> {
    Timestamp::from_second(second).ok().map(Time)
}

/// Negative for a time to come.
pub fn seconds_since(time: &Time) -> i64 {
    now() - time.0.as_second()
}

pub fn size_in_words(bytes: u64) -> String {
    let units = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
