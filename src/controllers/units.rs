//! Times and sizes in the form that a status stores them.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

/// The Unix time in whole seconds. The API server drops fractions, so with them an unchanged status would not
/// compare equal.
pub fn now() -> i64 {
    Timestamp::now().as_second()
}

pub fn from_unix_seconds(second: i64) -> Option<Time> {
    Timestamp::from_second(second).ok().map(Time)
}

/// The result is negative if `time` is in the future.
pub fn seconds_since(time: &Time) -> i64 {
    now() - time.0.as_second()
}

pub fn format_size(bytes: u64) -> String {
    let units = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
