//! How often objects are reconciled, and how long one attempt may take.

use std::time::Duration;

/// For objects that depend on something that cannot be watched, such as a database server.
pub const RESYNC_INTERVAL: Duration = Duration::from_secs(30);
/// For all other objects, in case a watch missed an event. It is short enough to renew any token in time.
pub const SLOW_RESYNC_INTERVAL: Duration = Duration::from_mins(15);
/// For objects that are still in progress, or that had a temporary error.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(3);
/// Stops an object on a hung server from occupying a worker forever.
pub const RECONCILE_TIMEOUT: Duration = Duration::from_secs(60);
