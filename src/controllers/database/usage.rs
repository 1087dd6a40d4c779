//! A database's size on disk and its number of connections, as shown in its status.

use sqlx::PgConnection;

use crate::{
    controllers::{
        credentials::tenant_of,
        error::Result,
        units::{format_size, from_unix_seconds, now, seconds_since},
    },
    crd::{Database, DatabaseStatus},
};

/// Traffic changes the figures constantly, and each change costs a status write.
const UPDATE_INTERVAL_SECONDS: i64 = 60;

/// Updates the figures in `status`, unless they were updated recently.
pub async fn update(
    database: &Database,
    admin: &mut PgConnection,
    status: &mut DatabaseStatus,
) -> Result<()> {
    if status.measured_at.as_ref().is_some_and(|at| seconds_since(at) < UPDATE_INTERVAL_SECONDS) {
        return Ok(());
    }
    let (bytes, connections) = tenant_of(database).measure(admin).await?;
    let size = Some(format_size(bytes));
    if status.size_on_disk != size || status.connections != Some(connections) {
        status.size_on_disk = size;
        status.connections = Some(connections);
        status.measured_at = from_unix_seconds(now());
    }
    Ok(())
}
