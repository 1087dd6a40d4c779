//! Turns the errors of PostgreSQL and the API server into the portal's.

use crate::{
    cluster,
    model::{Conflict, Error},
};

const DEADLOCK_DETECTED: &str = "40P01";

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code().map(String::from));
        // Classes 08, 53 and 57: connection, resources, and shutting down or starting up. 25006: read-only, as in a failover.
        let is_outage = code
            .as_ref()
            .is_some_and(|code| ["08", "53", "57", "25006"].iter().any(|class| code.starts_with(class)));
        match error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {
                Self::DatabaseUnreachable(error.into())
            }
            // A request locks its own resource before those that it refers to, so no order of locks rules out a deadlock.
            _ if code.as_deref() == Some(DEADLOCK_DETECTED) => {
                tracing::warn!("PostgreSQL has ended a transaction: {error}");
                Conflict::ConcurrentChange.because(
                "A related resource was being changed at the same moment, so nothing was done. Try again.",
            )
            }
            _ if is_outage => Self::DatabaseUnreachable(error.into()),
            _ => Self::Internal(error.into()),
        }
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Outage(cause) => Self::ClusterUnreachable(cause),
            refusal => Conflict::TeamNotReady.because(format!(
                "The portal is not set up for this in the team's namespace. Tell the platform team: {refusal}"
            )),
        }
    }
}
