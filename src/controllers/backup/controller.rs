//! Reconciles a `DatabaseBackup`: takes one dump, checks that its file stays in the store, and deletes it
//! when it expires.

use std::{sync::Arc, time::Duration};

use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, watcher},
};
use serde_json::json;

use super::{
    clients::Client,
    objects::{database_label, is_final},
    record::Record,
    retention::{expiry, is_expired, must_keep, retention_of},
    store::{self, BackupFile},
    transfer,
    verification::verify_in_background,
};
use crate::{
    controllers::{
        children::delete,
        context::Context,
        credentials::{find_server, tenant_login},
        error::Result,
        intervals::RESYNC_INTERVAL,
        reconcile::{Reconcile, reconcile_with_finalizer, related_objects, run_controller, write_status},
        units::{format_size, from_unix_seconds, now, seconds_since},
    },
    crd::{
        BackupPhase, Conditions, DATABASE_LABEL, Database, DatabaseBackup, DatabaseBackupStatus, Progress,
        ReconcileOutcome,
    },
};

/// How long a new backup waits for an unreachable database before it fails.
const DATABASE_TIMEOUT_SECONDS: i64 = 600;
/// There are many backups, and there is little to do between their completion and their expiry.
const MAX_RESYNC_INTERVAL: Duration = Duration::from_hours(1);

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let controller = Controller::new(Api::<DatabaseBackup>::all(client.clone()), watcher::Config::default());
    let by_database = related_objects(&controller, |backup, database: &Database| {
        backup.status.as_ref().is_some_and(|status| {
            is_of(status, database)
                && (status.database_uid != database.metadata.uid
                    || status.retention.as_deref() != Some(retention_of(database))
                    || is_expired(status))
        })
    });
    let verifier = verify_in_background(context, controller.store());
    let controller = controller.watches(Api::all(client.clone()), watcher::Config::default(), by_database);
    tokio::select! {
        () = run_controller(controller, context, reconcile_with_finalizer) => {}
        () = verifier => {}
    }
}

/// Whether the backup was taken of this database, or of the one whose data it has claimed.
fn is_of(backup: &DatabaseBackupStatus, database: &Database) -> bool {
    let claimed = database.status.as_ref().and_then(|status| status.claimed_from.as_ref());
    backup
        .database_uid
        .as_ref()
        .is_some_and(|uid| [database.metadata.uid.as_ref(), claimed].contains(&Some(uid)))
}

impl Reconcile for DatabaseBackup {
    fn conditions(status: &mut DatabaseBackupStatus) -> &mut Conditions {
        &mut status.conditions
    }

    fn resync_interval(status: &DatabaseBackupStatus) -> Duration {
        let remaining = status.expires_at.as_ref().and_then(|end| u64::try_from(-seconds_since(end)).ok());
        remaining
            .filter(|remaining| *remaining > 0)
            .map_or(RESYNC_INTERVAL, Duration::from_secs)
            .min(MAX_RESYNC_INTERVAL)
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseBackupStatus) -> Result<ReconcileOutcome> {
        let label = database_label(&self.spec.database);
        if self.labels().get(DATABASE_LABEL) != Some(&label) {
            let patch = Patch::Merge(json!({"metadata": {"labels": {DATABASE_LABEL: label}}}));
            context
                .namespaced_api::<Self>(self)
                .patch(&self.name_any(), &PatchParams::default(), &patch)
                .await?;
        }
        if let Some(record) = Record::of(self).filter(|_| !status.phase.is_finished()) {
            *status = record.status;
        }
        let database = context.namespaced_api::<Database>(self).get_opt(&self.spec.database).await?;
        let database = database.filter(|database| status.database_uid.is_none() || is_of(status, database));
        if let Some(database) = &database {
            status.database_uid = database.uid();
            status.last_copy_since = None;
            status.retention = Some(retention_of(database).into());
        }
        if !status.phase.is_finished() {
            let Some(state) = self.advance_dump(context, database.as_ref(), status).await? else {
                return Ok(dumping());
            };
            status.completed_at = from_unix_seconds(now());
            status.expires_at = expiry(status);
            return Ok(state);
        }
        status.expires_at = expiry(status);
        // If a missing file comes back, for example once its volume is mounted, the backup is usable again.
        let file_check = store::is_file_intact(context, self).await;
        if status.checksum.is_some()
            && let Ok(is_intact) = file_check
        {
            if is_intact {
                status.phase = BackupPhase::Completed;
                status.failure = None;
            } else {
                status.phase = BackupPhase::Failed;
                status.failure = Some("Its file is missing from the store, or has changed.".into());
            }
        }
        // Errors are ignored here: the next reconcile retries, and the backup stays usable until then.
        if is_expired(status)
            && matches!(must_keep(context, self, database.as_ref(), status).await, Ok(false))
        {
            _ = delete(&context.namespaced_api(self), self).await;
        }
        if !status.is_completed() {
            return Ok(failed(status.failure.clone().unwrap_or_default()));
        }
        if status.awaits_verification() {
            context.has_unverified_backup.notify_one();
        }
        Record::save(context, self, status).await?;
        Ok(completed(status))
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseBackupStatus) -> Result<()> {
        context.dumps.cancel(&self.uid().unwrap_or_default()).await;
        let cluster = context.cluster_id().await?;
        // The cluster that took the backup may still exist, and rely on the file.
        let is_borrowed = Record::of(self).is_some_and(|record| record.cluster != cluster);
        if is_borrowed || context.is_swept_away(self).await? {
            tracing::info!("The file of the backup {} stays in the store", self.name_any());
            return Ok(());
        }
        match store::file_of(context, self, status).await? {
            Some(file) => file.remove().await,
            None => Ok(()),
        }
    }
}

impl DatabaseBackup {
    /// Starts the dump, or checks on it. Returns its final state, or `None` while it runs.
    async fn advance_dump(
        &self,
        context: &Context,
        database: Option<&Database>,
        status: &mut DatabaseBackupStatus,
    ) -> Result<Option<ReconcileOutcome>> {
        let uid = self.uid().unwrap_or_default();
        // Applications are locked out during a last backup, so it gives up at once.
        let may_wait = !is_final(self)
            && self
                .metadata
                .creation_timestamp
                .as_ref()
                .is_some_and(|created| seconds_since(created) < DATABASE_TIMEOUT_SECONDS);
        let started = if context.dumps.contains(&uid) {
            Ok(())
        } else {
            self.start_dump(context, database, status).await
        };
        let outcome = match started {
            Ok(()) => context.dumps.outcome(&uid).await,
            Err(error) if may_wait && !error.is_stalled() => return Err(error),
            Err(error) => Err(error),
        };
        Ok(match outcome {
            Ok(None) => None,
            Ok(Some(dump)) => {
                status.phase = BackupPhase::Completed;
                status.size = Some(format_size(dump.bytes));
                status.checksum = Some(dump.checksum);
                Some(completed(status))
            }
            Err(error) => {
                context.dumps.cancel(&uid).await;
                status.phase = BackupPhase::Failed;
                status.failure = Some(error.to_string());
                Some(failed(error.to_string()))
            }
        })
    }

    async fn start_dump(
        &self,
        context: &Context,
        database: Option<&Database>,
        status: &mut DatabaseBackupStatus,
    ) -> Result<()> {
        let database = database
            .ok_or_else(|| failed(format!("There is no Database called {} here.", self.spec.database)))?;
        let Some(database_status) = database.status.as_ref().filter(|status| status.database.is_some())
        else {
            let message = "Waiting for the database to be created.";
            return Err(Progress::Reconciling.because("WaitingForDatabase", message).into());
        };
        let server = find_server(context, database_status.server.as_deref()).await?;
        let login = tenant_login(context, database, server, database_status).await?;
        let store = login.server.spec.backup_store.as_ref();
        let store = store
            .ok_or_else(|| failed(format!("The server {} has no store for backups.", login.server.name)))?;
        let file = BackupFile::new(context, self, store).await?;
        let description = login.describe().await?;
        if let tables @ [first, ..] = &description.forced_tables[..] {
            return Err(failed(format!(
                "FORCE ROW LEVEL SECURITY hides rows of {} from the owner, so a dump would leave them out. Run ALTER TABLE {first} NO FORCE ROW LEVEL SECURITY, and give applications a DatabaseLogin, to which the policies still apply.",
                tables.join(", ")
            ))
            .into());
        }
        let client = Client::find(&context.settings, description.major_version).await?;
        status.search_path = Some(description.search_path);
        // Record the server first, so that `clean_up` can find the file even after a crash.
        status.phase = BackupPhase::Running;
        status.server = Some(login.server.name.clone());
        status.conditions = status.conditions.updated(self.metadata.generation, &dumping());
        write_status(&context.namespaced_api(self), self, status).await?;
        let dump = transfer::dump(client, login, file);
        context.dumps.start(&self.uid().unwrap_or_default(), dump);
        Ok(())
    }
}

fn dumping() -> ReconcileOutcome {
    Progress::Reconciling.because("Dumping", "The database is being dumped.")
}

fn completed(status: &DatabaseBackupStatus) -> ReconcileOutcome {
    match (&status.verified_at, &status.verification_failure) {
        (Some(_), _) => Progress::Ready.because("Completed", "A test has restored the backup."),
        (None, Some(cause)) => {
            Progress::Stalled.because("Unrestorable", format!("The backup cannot be restored. {cause}"))
        }
        (None, None) => {
            Progress::Ready.because("Completed", "The dump is in the store. No test has restored it yet.")
        }
    }
}

fn failed(cause: String) -> ReconcileOutcome {
    Progress::Stalled.because("BackupFailed", cause)
}
