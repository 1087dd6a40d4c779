//! Requests for many resources at once: expiring them, updating outdated ones, adopting existing objects, applying a
//! policy's lifetime, and passing a namespace to another team.

mod adoptions;
mod bulk_update;
mod expiry;
mod expiry_hold;
mod impact;
mod outdated;
mod policies;
mod selection;
mod transfers;

pub use self::{
    adoptions::{BulkAdoptionResult, Candidates},
    bulk_update::{BulkUpdate, BulkUpdateResult},
    expiry_hold::ExpiryHold,
    impact::Impact,
    policies::PolicyReport,
    selection::{BulkOperation, Reviewed},
    transfers::{Stranded, Transfer},
};
