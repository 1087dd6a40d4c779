//! The backup that is taken, and verified, before a `Database` is dropped.

use kube::ResourceExt;

use super::{
    objects::{backup_name, belongs_to, create_backup},
    verification::verify,
};
use crate::{
    controllers::{
        children::delete,
        context::Context,
        error::{Result, name_taken},
    },
    crd::{Database, DatabaseBackup},
};

pub enum FinalBackup {
    Dumping,
    Verifying,
    Verified,
    /// Holds the cause.
    Failed(String),
}

fn name_of(database: &Database) -> String {
    backup_name(database, format!("last-{:.8}", database.uid().unwrap_or_default()))
}

/// Starts the last backup or its verification, or checks on them.
pub async fn take_final_backup(context: &Context, database: &Database) -> Result<FinalBackup> {
    let name = name_of(database);
    let Some(backup) = context.namespaced_api::<DatabaseBackup>(database).get_opt(&name).await? else {
        create_backup(context, database, &name, true).await?;
        return Ok(FinalBackup::Dumping);
    };
    let status = backup.status.as_ref().filter(|_| backup.metadata.deletion_timestamp.is_none());
    let Some(status) = status.filter(|status| status.phase.is_finished()) else {
        return Ok(FinalBackup::Dumping);
    };
    if let Some(cause) = &status.failure {
        return Ok(FinalBackup::Failed(format!("The backup {name} failed. {cause}")));
    }
    if !belongs_to(&backup, database) {
        return Ok(FinalBackup::Failed(name_taken("DatabaseBackup", &name).to_string()));
    }
    if let Some(cause) = &status.verification_failure {
        return Ok(FinalBackup::Failed(format!("The backup {name} cannot be restored. {cause}")));
    }
    if status.is_verified() {
        return Ok(FinalBackup::Verified);
    }
    let uid = database.uid().unwrap_or_default();
    let attempt = async {
        if !context.final_verifications.contains(&uid) {
            context.final_verifications.start(&uid, verify(context, &backup).await?);
        }
        context.final_verifications.outcome(&uid).await
    };
    // The job writes its result to the backup, which triggers the next reconcile.
    Ok(match attempt.await {
        Ok(_) => FinalBackup::Verifying,
        Err(error) => FinalBackup::Failed(format!("The backup {name} could not be verified. {error}")),
    })
}

/// Deletes an earlier attempt, which lacks what has been written since. Returns whether it is gone.
pub async fn discard_final_backup(context: &Context, database: &Database) -> Result<bool> {
    context.final_verifications.cancel(&database.uid().unwrap_or_default()).await;
    let backups = context.namespaced_api::<DatabaseBackup>(database);
    match backups.get_opt(&name_of(database)).await? {
        Some(backup) if backup.spec.database == database.name_any() => {
            delete(&backups, &backup).await.map(|()| false)
        }
        _ => Ok(true),
    }
}
