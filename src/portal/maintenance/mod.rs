//! Requests for many resources at once: expiring them, updating outdated ones, adopting existing objects, applying a
//! policy's lifetime, and passing a namespace to another team.

mod adoptions;
mod expiry;
mod expiry_hold;
mod outdated;
mod policies;
mod transfers;

pub use self::{
    adoptions::{BulkAdoptionResult, Candidates},
    expiry_hold::ExpiryHold,
    outdated::{BulkUpdate, BulkUpdateResult},
    policies::PolicyReport,
    transfers::{Stranded, Transfer},
};
