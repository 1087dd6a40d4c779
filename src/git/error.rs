//! Errors from `git` and from forges.

use std::time::Duration;

/// The messages never contain a credential.
#[derive(Debug)]
pub enum Error {
    /// A retry may succeed. The duration is how long the server asked us to wait first.
    Outage(String, Option<Duration>),
    /// A retry will fail again, until someone changes the configuration or the repository.
    Refused(String),
}

pub type Result<T> = std::result::Result<T, Error>;
