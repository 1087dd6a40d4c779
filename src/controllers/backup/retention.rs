//! When a backup expires, and when an expired backup must still be kept.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{ResourceExt, api::ListParams};

use super::{
    objects::{backups_of, newest},
    store,
};
use crate::{
    controllers::{
        context::Context,
        error::Result,
        units::{from_unix_seconds, seconds_since},
    },
    crd::{Database, DatabaseBackup, DatabaseBackupStatus},
};

const DEFAULT_RETENTION: &str = "30d";

pub fn retention_of(database: &Database) -> &str {
    database.spec.backup.as_ref().and_then(|backup| backup.retention.as_deref()).unwrap_or(DEFAULT_RETENTION)
}

pub fn expiry(status: &DatabaseBackupStatus) -> Option<Time> {
    let retention =
        humantime::parse_duration(status.retention.as_deref().unwrap_or(DEFAULT_RETENTION)).ok()?;
    from_unix_seconds(status.completed_at.as_ref()?.0.as_second().checked_add_unsigned(retention.as_secs())?)
}

pub fn is_expired(status: &DatabaseBackupStatus) -> bool {
    status.expires_at.as_ref().is_some_and(|end| seconds_since(end) >= 0)
}

/// Whether a backup is the newest, or the newest verified one, of a database that still exists, or a restore is waiting for it.
pub async fn must_keep(
    context: &Context,
    backup: &DatabaseBackup,
    database: Option<&Database>,
) -> Result<bool> {
    let Some(status) = backup.status.as_ref().filter(|status| status.checksum.is_some()) else {
        return Ok(false);
    };
    if let Some(database) = database {
        let can_replace = match status.verified_at {
            Some(_) => DatabaseBackupStatus::is_verified,
            None => DatabaseBackupStatus::is_completed,
        };
        let has_replacement = match newest(&backups_of(context, database).await?, can_replace) {
            Some((latest, _)) => {
                latest.uid() != backup.uid() && store::is_file_intact(context, latest).await?
            }
            None => false,
        };
        if !has_replacement {
            return Ok(true);
        }
    }
    let databases = context.namespaced_api::<Database>(backup).list(&ListParams::default()).await?;
    Ok(databases.iter().any(|database| {
        database.spec.from_backup == backup.metadata.name
            && database.status.as_ref().is_none_or(|status| status.database.is_none())
    }))
}
