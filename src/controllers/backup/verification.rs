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
        intervals::RETRY_INTERVAL,
        jobs::JOB_TIMEOUT,
        panics::catch_panic,
        postgres::with_scratch_database,
        units::{from_unix_seconds, now},
    },
    crd::{DatabaseBackup, DatabaseBackupStatus, Progress},
};

const MAX_RETRY_INTERVAL: Duration = Duration::from_mins(1);

/// When a backup may be tried again, after a verification that failed for a reason outside the backup.
struct Retry {
    at: Instant,
    delay: Duration,
}

impl Retry {
    /// The delay doubles, so that one dropped connection costs seconds and a long outage causes little load.
    fn after(previous: Option<&Self>) -> Self {
        let delay = previous.map_or(RETRY_INTERVAL, |retry| (retry.delay * 2).min(MAX_RETRY_INTERVAL));
        Self { at: Instant::now() + delay, delay }
    }
}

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
    let mut retries = HashMap::<_, Retry>::new();
    loop {
        let due = due_for_verification(backups.state());
        retries.retain(|uid, _| due.iter().any(|backup| backup.metadata.uid == *uid));
        let wait = |retry: &Retry| retry.at.saturating_duration_since(Instant::now());
        let next = due
            .iter()
            .find(|backup| retries.get(&backup.metadata.uid).is_none_or(|retry| wait(retry).is_zero()));
        let Some(backup) = next else {
            let wait = retries.values().map(wait).min().unwrap_or(MAX_RETRY_INTERVAL);
            _ = timeout(wait, context.has_unverified_backup.notified()).await;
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
        // After a success, the delay gives the watch time to report the result.
        let uid = &backup.metadata.uid;
        retries.insert(uid.clone(), Retry::after(retries.get(uid)));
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
    fn the_delay_of_a_retry_doubles_up_to_a_minute() {
        let retries =
            std::iter::successors(Some(Retry::after(None)), |retry| Some(Retry::after(Some(retry))));
        let delays: Vec<_> = retries.take(7).map(|retry| retry.delay.as_secs()).collect();
        assert_eq!(delays, [3, 6, 12, 24, 48, 60, 60]);
    }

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
