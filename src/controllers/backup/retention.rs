//! When a backup expires, and when an expired backup must still be kept.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, ResourceExt, api::ListParams};

use super::{
    objects::{backups_by_uid, is_final, newest},
    source::grants_to,
    store,
};
use crate::{
    controllers::{
        context::Context,
        error::Result,
        units::{from_unix_seconds, now, seconds_since},
    },
    crd::{Database, DatabaseBackup, DatabaseBackupStatus, GRANT_ANNOTATION_PREFIX},
};

const DEFAULT_RETENTION: &str = "30d";

pub fn retention_of(database: &Database) -> &str {
    database.spec.backup.as_ref().and_then(|backup| backup.retention.as_deref()).unwrap_or(DEFAULT_RETENTION)
}

pub fn expiry(status: &DatabaseBackupStatus) -> Option<Time> {
    let retention =
        humantime::parse_duration(status.retention.as_deref().unwrap_or(DEFAULT_RETENTION)).ok()?;
    let since = status.last_copy_since.as_ref().or(status.completed_at.as_ref())?;
    from_unix_seconds(since.0.as_second().checked_add_unsigned(retention.as_secs())?)
}

pub fn is_expired(status: &DatabaseBackupStatus) -> bool {
    status.expires_at.as_ref().is_some_and(|end| seconds_since(end) >= 0)
}

/// Whether an expired backup stays. `database` is `None` once that has gone.
///
/// A database's newest backup, and its newest verified one, stay while it exists. If it goes without a last backup, they get
/// one more retention, which this records in `status`. A backup also stays while a restore waits for it.
pub async fn must_keep(
    context: &Context,
    backup: &DatabaseBackup,
    database: Option<&Database>,
    status: &mut DatabaseBackupStatus,
) -> Result<bool> {
    if status.checksum.is_none() {
        return Ok(false);
    }
    let has_had_its_time =
        status.last_copy_since.is_some() || (is_final(backup) && status.verified_at.is_some());
    if (database.is_some() || !has_had_its_time) && !is_replaced(context, backup, status).await? {
        if database.is_none() {
            status.last_copy_since = from_unix_seconds(now());
            status.expires_at = expiry(status);
        }
        return Ok(true);
    }
    is_awaited(context, backup).await
}

/// Whether a database waits to be restored from it, in its own namespace or in a stage that has a grant.
async fn is_awaited(context: &Context, backup: &DatabaseBackup) -> Result<bool> {
    let has_grant = backup.annotations().keys().any(|key| key.starts_with(GRANT_ANNOTATION_PREFIX));
    let databases: Api<Database> =
        if has_grant { Api::all(context.client.clone()) } else { context.namespaced_api(backup) };
    Ok(databases.list(&ListParams::default()).await?.iter().any(|database| {
        (database.namespace() == backup.namespace() || !grants_to(backup, database).is_empty())
            && database.spec.from_backup == backup.metadata.name
            && database.status.as_ref().is_none_or(|status| status.database.is_none())
    }))
}

/// Whether its database has a newer backup that is at least as good.
async fn is_replaced(
    context: &Context,
    backup: &DatabaseBackup,
    status: &DatabaseBackupStatus,
) -> Result<bool> {
    let can_replace = match status.verified_at {
        Some(_) => DatabaseBackupStatus::is_verified,
        None => DatabaseBackupStatus::is_completed,
    };
    let backups =
        backups_by_uid(context.namespaced_api(backup), &backup.spec.database, &status.database_uid).await?;
    Ok(match newest(&backups, can_replace) {
        Some((latest, _)) => latest.uid() != backup.uid() && store::is_file_intact(context, latest).await?,
        None => false,
    })
}
