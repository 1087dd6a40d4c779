//! Requests for many resources at once: expiring them, updating outdated ones, and adopting existing objects.

mod adoptions;
mod expiry;
mod expiry_hold;
mod outdated;

pub use self::{
    adoptions::{BulkAdoptionResult, Candidates},
    expiry_hold::ExpiryHold,
    outdated::{BulkUpdate, BulkUpdateResult},
};
