//! `DatabaseBackup`: takes one dump, and keeps it for the retention.
//!
//! A backup has no owner reference, since it must outlive its database.

pub mod policy;
pub mod restore;
mod store;
mod transfer;

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    runtime::{Controller, watcher},
};
use serde_json::json;

use self::store::File;
pub use self::transfer::Dump;
use super::{
    Context,
    database::Server,
    reconcile::{Managed, RESYNC, Result, Trouble, delete, derived_name, drive, manage, those, write_status},
    units::{now, seconds_since, size_in_words, time},
};
use crate::crd::{
    BackupPhase, Conditions, DATABASE_LABEL, Database, DatabaseBackup, DatabaseBackupStatus, DatabaseServer,
    Progress, Standing,
};

const DEFAULT_RETENTION: &str = "30d";
/// In seconds: how long a backup waits for a database that cannot be reached.
const LONGEST_WAIT: i64 = 600;
/// Backups are many, and between their end and their expiry there is nothing to do.
const LONGEST_REST: Duration = Duration::from_hours(1);

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let controller = Controller::new(Api::<DatabaseBackup>::all(client.clone()), watcher::Config::default());
    let of_database = those(&controller, |backup, database: &Database| {
        backup.status.as_ref().is_some_and(|status| {
            status.database_uid == database.metadata.uid
                && (status.retention.as_deref() != Some(retention(database)) || is_due(status))
        })
    });
    drive(
        controller.watches(Api::all(client.clone()), watcher::Config::default(), of_database),
        context,
        manage,
    )
    .await;
}

impl Managed for DatabaseBackup {
    fn conditions(status: &mut DatabaseBackupStatus) -> &mut Conditions {
        &mut status.conditions
    }

    fn rest(status: &DatabaseBackupStatus) -> Duration {
        let left = status.expires_at.as_ref().and_then(|end| u64::try_from(-seconds_since(end)).ok());
        left.filter(|left| *left > 0).map_or(RESYNC, Duration::from_secs).min(LONGEST_REST)
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseBackupStatus) -> Result<Standing> {
        let label = label_for(&self.spec.database);
        if self.labels().get(DATABASE_LABEL) != Some(&label) {
            let patch = Patch::Merge(json!({"metadata": {"labels": {DATABASE_LABEL: label}}}));
            context.beside::<Self>(self).patch(&self.name_any(), &PatchParams::default(), &patch).await?;
        }
        let database = context.beside::<Database>(self).get_opt(&self.spec.database).await?;
        let database = database
            .filter(|database| status.database_uid.is_none() || status.database_uid == database.metadata.uid);
        if let Some(database) = &database {
            (status.database_uid, status.retention) = (database.uid(), Some(retention(database).into()));
        }
        if !status.phase.is_over() {
            let Some(standing) = self.take(context, database.as_ref(), status).await? else {
                return Ok(dumping());
            };
            status.completed_at = time(now());
            status.expires_at = expiry(status);
            return Ok(standing);
        }
        status.expires_at = expiry(status);
        // A file that comes back, as with a folder that was not mounted, makes it good again.
        match self.has_its_file(context).await.ok().filter(|_| status.checksum.is_some()) {
            Some(true) => (status.phase, status.failure) = (BackupPhase::Completed, None),
            Some(false) => {
                (status.phase, status.failure) =
                    (BackupPhase::Failed, Some("Its file is missing from the store, or has changed.".into()))
            }
            None => {}
        }
        // If this fails it is tried again, and the backup is as good as it was.
        if is_due(status) && self.is_needed(context, database.as_ref()).await.is_ok_and(|needed| !needed) {
            _ = delete(&context.beside(self), self).await;
        }
        Ok(match status.phase {
            BackupPhase::Completed => completed(),
            _ => failed(status.failure.clone().unwrap_or_default()),
        })
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseBackupStatus) -> Result<()> {
        context.dumps.cancel(&self.uid().unwrap_or_default()).await;
        // Deleting a namespace drops its databases. That one slip must not take their dumps as well.
        if context.is_namespace_going(self).await? {
            tracing::info!(
                "The file of the backup {} stays in the store, as its namespace is being deleted",
                self.name_any()
            );
            return Ok(());
        }
        match self.file(context, status).await? {
            Some(file) => file.remove().await,
            None => Ok(()),
        }
    }
}

impl DatabaseBackup {
    /// Moves towards an end, and gives the standing once it has reached one.
    async fn take(
        &self,
        context: &Context,
        database: Option<&Database>,
        status: &mut DatabaseBackupStatus,
    ) -> Result<Option<Standing>> {
        let uid = self.uid().unwrap_or_default();
        let may_wait =
            self.metadata.creation_timestamp.as_ref().is_some_and(|made| seconds_since(made) < LONGEST_WAIT);
        let started =
            if context.dumps.has(&uid) { Ok(()) } else { self.start(context, database, status).await };
        let outcome = match started {
            Ok(()) => context.dumps.outcome(&uid).await,
            Err(trouble) if may_wait && trouble.0.progress != Progress::Stalled => return Err(trouble),
            Err(trouble) => Err(trouble),
        };
        Ok(match outcome {
            Ok(None) => None,
            Ok(Some(dump)) => {
                status.phase = BackupPhase::Completed;
                (status.size, status.checksum) = (Some(size_in_words(dump.bytes)), Some(dump.checksum));
                Some(completed())
            }
            Err(Trouble(standing)) => {
                context.dumps.cancel(&uid).await;
                (status.phase, status.failure) = (BackupPhase::Failed, Some(standing.message.clone()));
                Some(failed(standing.message))
            }
        })
    }

    async fn start(
        &self,
        context: &Context,
        database: Option<&Database>,
        status: &mut DatabaseBackupStatus,
    ) -> Result<()> {
        let database = database
            .ok_or_else(|| failed(format!("There is no Database called {} here.", self.spec.database)))?;
        let made = database.status.as_ref().filter(|made| made.database.is_some());
        let made = made.ok_or_else(|| {
            Progress::Reconciling.because("WaitingForDatabase", "Waiting for the database to be made.")
        })?;
        let login =
            database.login(context, Server::find(context, made.server.as_deref()).await?, made).await?;
        let store = login.server.spec.backup_store.as_ref();
        let store = store
            .ok_or_else(|| failed(format!("The server {} has no store for backups.", login.server.name)))?;
        let file = File::of(context, self, store).await?;
        login.check().await?;
        // Recorded first, so that clean-up knows where to look even after a crash.
        (status.phase, status.server) = (BackupPhase::Running, Some(login.server.name.clone()));
        status.conditions = status.conditions.updated(self.metadata.generation, &dumping());
        write_status(&context.beside(self), self, status).await?;
        let dump = transfer::dump(context.settings.tools_dir.clone(), login, file);
        context.dumps.start(&self.uid().unwrap_or_default(), dump);
        Ok(())
    }

    /// Whether it is the last good one of a database that still exists, or a restore is waiting for it.
    async fn is_needed(&self, context: &Context, database: Option<&Database>) -> Result<bool> {
        if self.status.as_ref().is_none_or(|status| status.checksum.is_none()) {
            return Ok(false);
        }
        if let Some(database) = database {
            match policy::last_good(&policy::backups_of(context, database).await?) {
                Some(last) if last.uid() != self.uid() && last.has_its_file(context).await? => {}
                _ => return Ok(true),
            }
        }
        let databases = context.beside::<Database>(self).list(&ListParams::default()).await?;
        Ok(databases.iter().any(|database| {
            database.spec.from_backup == self.metadata.name
                && database.status.as_ref().is_none_or(|status| status.database.is_none())
        }))
    }

    async fn has_its_file(&self, context: &Context) -> Result<bool> {
        let status = self.status.clone().unwrap_or_default();
        match self.file(context, &status).await? {
            Some(file) => file.has_size(status.size.as_deref()).await,
            None => Ok(false),
        }
    }

    /// `None` if no dump was begun, or its store is no longer registered.
    async fn file(&self, context: &Context, status: &DatabaseBackupStatus) -> Result<Option<File>> {
        let Some(server) = &status.server else { return Ok(None) };
        let server = Api::<DatabaseServer>::all(context.client.clone()).get_opt(server).await?;
        match server.and_then(|server| server.spec.backup_store) {
            Some(store) => File::of(context, self, &store).await.map(Some),
            None => Ok(None),
        }
    }

    fn phase(&self) -> BackupPhase {
        self.status.as_ref().map(|status| status.phase).unwrap_or_default()
    }
}

fn dumping() -> Standing {
    Progress::Reconciling.because("Dumping", "The database is being dumped.")
}

fn completed() -> Standing {
    Progress::Ready.because("Completed", "The backup can be restored.")
}

fn failed(cause: String) -> Standing {
    Progress::Stalled.because("BackupFailed", cause)
}

/// A name can be longer than a label may be.
fn label_for(database: &str) -> String {
    if database.len() <= 63 { database.into() } else { derived_name(database, &[database]) }
}

fn retention(database: &Database) -> &str {
    database.spec.backup.as_ref().and_then(|backup| backup.retention.as_deref()).unwrap_or(DEFAULT_RETENTION)
}

fn expiry(status: &DatabaseBackupStatus) -> Option<Time> {
    let retention =
        humantime::parse_duration(status.retention.as_deref().unwrap_or(DEFAULT_RETENTION)).ok()?;
    time(status.completed_at.as_ref()?.0.as_second().checked_add_unsigned(retention.as_secs())?)
}

fn is_due(status: &DatabaseBackupStatus) -> bool {
    status.expires_at.as_ref().is_some_and(|end| seconds_since(end) >= 0)
}
