//! Verifies a backup by restoring it into a scratch database on its server.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{Api, ResourceExt, runtime::reflector::Store};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{
    objects::{age_order, is_final, mark_damaged, patch_status},
    store, transfer,
};
use crate::{
    controllers::{
        context::Context,
        credentials::find_server,
        error::{ReconcileError, Result},
        jobs::JOB_TIMEOUT,
        panics::catch_panic,
        postgres::with_scratch_database,
        units::{from_unix_seconds, now},
    },
    crd::{DatabaseBackup, DatabaseBackupStatus, Progress},
};

/// The wait before a verification is repeated that failed for a reason outside the backup.
const RETRY_INTERVAL: Duration = Duration::from_mins(1);

/// Prepares a verification. The job records the result on the backup, and fails only if it could not get one.
pub async fn verify(
    context: &Context,
    backup: &DatabaseBackup,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let status = backup.status.clone().unwrap_or_default();
    let server = find_server(context, status.server.as_deref()).await?;
    let file = store::file_of(context, backup, &status).await?;
    let file = file.ok_or_else(|| {
        Progress::Stalled.because("NoStore", "Its server no longer has a store for backups.")
    })?;
    let settings = context.settings.clone();
    let backups: Api<DatabaseBackup> = context.namespaced_api(backup);
    let backup = backup.clone();
    Ok(async move {
        let restore = |login| transfer::restore(settings, login, file, status);
        let result = match with_scratch_database(&server, restore).await {
            Ok(()) => json!({"verifiedAt": from_unix_seconds(now())}),
            Err(ReconcileError::ProgramFailed(cause)) => json!({"verificationFailure": cause}),
            Err(ReconcileError::ChecksumMismatch) => return mark_damaged(&backups, &backup).await,
            Err(error) => return Err(error),
        };
        patch_status(&backups, &backup, result).await
    })
}

/// Verifies the newest backup of each database. To bound the load on the servers, it does one at a time, and rests for as
/// long as each one took.
pub async fn verify_in_background(context: &Context, backups: Store<DatabaseBackup>) {
    let mut attempted = HashMap::<_, Instant>::new();
    loop {
        attempted.retain(|_, at| at.elapsed() < RETRY_INTERVAL);
        let mut due = due_for_verification(backups.state());
        due.retain(|backup| !attempted.contains_key(&backup.metadata.uid));
        let Some(backup) = due.first() else {
            _ = timeout(RETRY_INTERVAL, context.has_unverified_backup.notified()).await;
            continue;
        };
        let started = Instant::now();
        let attempt = catch_panic(async { verify(context, backup).await?.await });
        let failure = match timeout(JOB_TIMEOUT, attempt).await {
            Ok(outcome) => outcome.err().map(|error| error.to_string()),
            Err(elapsed) => Some(elapsed.to_string()),
        };
        if let Some(failure) = failure {
            let namespace = backup.namespace().unwrap_or_default();
            tracing::warn!("Could not verify the backup {namespace}/{}: {failure}", backup.name_any());
        }
        sleep(started.elapsed()).await;
        attempted.insert(backup.metadata.uid.clone(), Instant::now());
    }
}

/// Each database's newest completed backup, if it awaits verification. The one that has waited longest comes first.
fn due_for_verification(mut backups: Vec<Arc<DatabaseBackup>>) -> Vec<Arc<DatabaseBackup>> {
    let is = |backup: &DatabaseBackup, test: fn(&DatabaseBackupStatus) -> bool| {
        backup.status.as_ref().is_some_and(test)
    };
    backups.retain(|backup| {
        backup.metadata.deletion_timestamp.is_none() && is(backup, DatabaseBackupStatus::is_completed)
    });
    backups.sort_by_key(|backup| age_order(backup));
    let database_of =
        |backup: &DatabaseBackup| backup.status.as_ref().and_then(|status| status.database_uid.clone());
    let newest: HashMap<_, _> = backups.into_iter().map(|backup| (database_of(&backup), backup)).collect();
    let mut due: Vec<_> = newest.into_values().collect();
    // A last backup is verified by the deletion that waits for it.
    due.retain(|backup| is(backup, DatabaseBackupStatus::awaits_verification) && !is_final(backup));
    due.sort_by_key(|backup| age_order(backup));
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_backup_of_each_database_is_due_and_the_oldest_goes_first() {
        let backup = |name: &str, day: u8, mut status: serde_json::Value| {
            let database = &name[..1];
            let completed =
                json!({"databaseUid": database, "completedAt": format!("2030-01-0{day}T00:00:00Z")});
            json_patch::merge(&mut status, &completed);
            let object =
                json!({"metadata": {"name": name}, "spec": {"database": database}, "status": status});
            Arc::new(serde_json::from_value::<DatabaseBackup>(object).unwrap())
        };
        let completed = || json!({"phase": "Completed"});
        let due = due_for_verification(vec![
            backup("a-new", 5, completed()),
            backup("a-old", 1, completed()),
            backup("b-failed", 4, json!({"phase": "Failed"})),
            backup("b-good", 3, completed()),
            backup("c-verified", 2, json!({"phase": "Completed", "verifiedAt": "2030-01-02T00:00:00Z"})),
            backup("c-old", 1, completed()),
            backup("d-unrestorable", 2, json!({"phase": "Completed", "verificationFailure": "No."})),
        ]);
        assert_eq!(due.iter().map(|backup| backup.name_any()).collect::<Vec<_>>(), ["b-good", "a-new"]);
    }
}
