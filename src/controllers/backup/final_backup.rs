//! The backup that is taken before a `Database` is dropped.

use kube::ResourceExt;

use super::objects::{backup_name, belongs_to, create_backup};
use crate::{
    controllers::{
        children::delete,
        context::Context,
        error::{Result, name_taken},
        units::seconds_since,
    },
    crd::{BackupPhase, Database, DatabaseBackup, Progress},
};

/// This annotation lets a `Database` be dropped without a final backup.
pub const SKIP_FINAL_BACKUP: &str = "automat.internal/skip-last-backup";
const RETRY_INTERVAL_SECONDS: i64 = 60;

/// Starts the final backup, or checks on it. Returns `Ok` only once it has completed.
pub async fn take_final_backup(context: &Context, database: &Database) -> Result<()> {
    let backups = context.namespaced_api::<DatabaseBackup>(database);
    let uid = database.uid().unwrap_or_default();
    let name = backup_name(database, format!("last-{uid:.8}"));
    let waiting =
        || Progress::Reconciling.because("TakingLastBackup", format!("Taking the last backup, {name}."));
    let Some(backup) = backups.get_opt(&name).await? else {
        create_backup(context, database, &name).await?;
        return Err(waiting().into());
    };
    let Some(status) = &backup.status else { return Err(waiting().into()) };
    // A failed backup is deleted in order to retry. Keep reporting its failure until it is gone.
    if backup.metadata.deletion_timestamp.is_some() && status.phase != BackupPhase::Failed {
        return Err(waiting().into());
    }
    let blocked = |cause: &str| {
        let message = format!(
            "The database stays until its last backup, {name}, succeeds. {cause} It is tried again. To delete the database without one, annotate it with {SKIP_FINAL_BACKUP}=true."
        );
        Err(Progress::Unavailable.because("LastBackupFailed", message).into())
    };
    match status.phase {
        BackupPhase::Completed if belongs_to(&backup, database) => Ok(()),
        BackupPhase::Completed => Err(name_taken("DatabaseBackup", &name)),
        BackupPhase::Failed => {
            if status.completed_at.as_ref().is_none_or(|end| seconds_since(end) >= RETRY_INTERVAL_SECONDS) {
                delete(&backups, &backup).await?;
            }
            blocked(status.failure.as_deref().unwrap_or_default())
        }
        _ if status.conditions.is_true("Reconciling") => Err(waiting().into()),
        _ => blocked(status.conditions.message()),
    }
}
