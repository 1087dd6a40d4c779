//! Fills a new database from a backup.

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::transfer;
use crate::{
    controllers::{Context, database::Login, reconcile::Result},
    crd::{BackupPhase, Database, DatabaseBackup, Progress},
};

/// Succeeds once the data is there.
pub async fn restore(context: &Context, database: &Database, login: &Login, backup: &str) -> Result<()> {
    let uid = database.uid().unwrap_or_default();
    if !context.restores.has(&uid) {
        // Nobody has the password yet, and a restore is one transaction. So whatever is there is all of
        // it, from a controller that died before it could say so.
        if !login.is_empty().await? {
            return Ok(());
        }
        start(context, database, login, backup).await?;
    }
    let restoring =
        || Progress::Reconciling.because("Restoring", format!("Restoring the backup {backup}.")).into();
    let outcome = context.restores.outcome(&uid).await;
    if outcome.as_ref().is_err_and(|trouble| trouble.0.reason == transfer::FILE_DAMAGED) {
        // Without its checksum it never counts as good again.
        let status = json!({"status": {"phase": BackupPhase::Failed, "checksum": null, "failure": "Its file has changed since it was made."}});
        context
            .beside::<DatabaseBackup>(database)
            .patch_status(backup, &PatchParams::default(), &Patch::Merge(status))
            .await?;
    }
    outcome?.ok_or_else(restoring)
}

async fn start(context: &Context, database: &Database, login: &Login, name: &str) -> Result<()> {
    let unusable =
        |why: &str| Progress::Stalled.because("BackupUnusable", format!("The backup {name} {why}."));
    // Only ever from the database's own namespace, which is what keeps a team to its own backups.
    let backup = context.beside::<DatabaseBackup>(database).get_opt(name).await?;
    let backup = backup.filter(|backup| backup.metadata.deletion_timestamp.is_none());
    let backup = backup.ok_or_else(|| unusable("does not exist in this namespace"))?;
    let status = backup.status.clone().unwrap_or_default();
    match status.phase {
        BackupPhase::Completed => {}
        BackupPhase::Failed => {
            return Err(unusable(&format!(
                "cannot be restored: {}",
                status.failure.unwrap_or_default().trim_end_matches('.')
            ))
            .into());
        }
        BackupPhase::Pending | BackupPhase::Running => {
            return Err(Progress::Reconciling
                .because("WaitingForBackup", format!("Waiting for the backup {name}."))
                .into());
        }
    }
    let file = backup
        .file(context, &status)
        .await?
        .ok_or_else(|| unusable("is in a store that is no longer registered"))?;
    let work = transfer::restore(
        context.settings.tools_dir.clone(),
        login.clone(),
        file,
        status.checksum.unwrap_or_default(),
    );
    context.restores.start(&database.uid().unwrap_or_default(), work);
    Ok(())
}
