//! Requests that time or an edited offering calls for: expiring resources, and updating outdated ones.

mod expiry;
mod outdated;

pub use self::outdated::{BulkUpdate, BulkUpdateResult};
