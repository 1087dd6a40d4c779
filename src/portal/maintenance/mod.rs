//! Requests for many resources at once: expiring them, updating outdated ones, and adopting existing objects.

mod adoptions;
mod expiry;
mod outdated;

pub use self::{
    adoptions::{BulkAdoptionResult, Candidates},
    outdated::{BulkUpdate, BulkUpdateResult},
};
