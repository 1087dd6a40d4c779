//! Restores a backup into a new database.

use kube::ResourceExt;

use super::{objects::mark_damaged, source, store, transfer};
use crate::{
    controllers::{
        context::Context,
        error::{ReconcileError, Result},
        postgres::Login,
    },
    crd::{BackupPhase, Database, Progress},
};

/// Starts the restore, or checks on it. Returns `Ok` only once the data is in the database.
pub async fn restore(context: &Context, database: &Database, login: &Login, backup: &str) -> Result<()> {
    let uid = database.uid().unwrap_or_default();
    if !context.restores.contains(&uid) {
        // Nobody else has the password yet, and a restore is one transaction. So any data here is a complete
        // restore, by a controller that crashed before it could record that.
        if !login.is_empty().await? {
            return Ok(());
        }
        start(context, database, login, backup).await?;
    }
    let restoring =
        || Progress::Reconciling.because("Restoring", format!("Restoring the backup {backup}.")).into();
    let outcome = context.restores.outcome(&uid).await;
    if let Err(ReconcileError::ChecksumMismatch) = outcome {
        let backups = source::backups_for(context, database).await?;
        mark_damaged(&backups, &backups.get(backup).await?).await?;
    }
    outcome?.ok_or_else(restoring)
}

async fn start(context: &Context, database: &Database, login: &Login, name: &str) -> Result<()> {
    let unusable =
        |cause: &str| Progress::Stalled.because("BackupUnusable", format!("The backup {name} {cause}."));
    let backup = source::backups_for(context, database).await?.get_opt(name).await?;
    let backup = backup.filter(|backup| backup.metadata.deletion_timestamp.is_none());
    let backup = backup.ok_or_else(|| match &database.spec.from_stage {
        Some(stage) => unusable(&format!("does not exist in the stage {stage}")),
        None => unusable("does not exist in this namespace"),
    })?;
    source::must_be_readable(context, database, &backup, &login.server).await?;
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
    let file = store::file_of(context, &backup, &status)
        .await?
        .ok_or_else(|| unusable("is in a store that is no longer registered"))?;
    let work = transfer::restore(context.settings.clone(), login.clone(), file, status);
    context.restores.start(&database.uid().unwrap_or_default(), work);
    Ok(())
}
