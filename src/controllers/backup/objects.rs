//! Lists, names and creates the `DatabaseBackup` objects of a `Database`.

use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
};

use crate::{
    controllers::{children::derived_name, context::Context, error::Result},
    crd::{BackupPhase, DATABASE_LABEL, Database, DatabaseBackup, DatabaseBackupSpec},
};

const MAX_LABEL_LENGTH: usize = 63;

/// Lists a database's backups, oldest first. Backups of an earlier database with the same name are left out.
pub async fn backups_of(context: &Context, database: &Database) -> Result<Vec<DatabaseBackup>> {
    let labelled =
        ListParams::default().labels(&format!("{DATABASE_LABEL}={}", database_label(&database.name_any())));
    let mut backups = context.namespaced_api::<DatabaseBackup>(database).list(&labelled).await?.items;
    backups.retain(|backup| backup.metadata.deletion_timestamp.is_none() && belongs_to(backup, database));
    backups.sort_by_key(|backup| {
        (backup.status.as_ref().and_then(|status| status.completed_at.clone()), backup.creation_timestamp())
    });
    Ok(backups)
}

pub fn latest_completed(backups: &[DatabaseBackup]) -> Option<&DatabaseBackup> {
    backups.iter().rfind(|backup| phase_of(backup) == BackupPhase::Completed)
}

pub fn belongs_to(backup: &DatabaseBackup, database: &Database) -> bool {
    backup.status.as_ref().is_some_and(|status| status.database_uid == database.metadata.uid)
}

pub fn backup_name(database: &Database, suffix: impl std::fmt::Display) -> String {
    format!("{}-{suffix}", database_label(&database.name_any()))
}

/// Does nothing if the backup already exists.
pub async fn create_backup(context: &Context, database: &Database, name: &str) -> Result<()> {
    let mut backup = DatabaseBackup::new(name, DatabaseBackupSpec { database: database.name_any() });
    backup.labels_mut().insert(DATABASE_LABEL.into(), database_label(&database.name_any()));
    match context.namespaced_api(database).create(&PostParams::default(), &backup).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => Ok(created.map(drop)?),
    }
}

/// The value of `DATABASE_LABEL` for a database. An object's name can be too long for a label value.
pub fn database_label(database: &str) -> String {
    if database.len() <= MAX_LABEL_LENGTH { database.into() } else { derived_name(database, &[database]) }
}

pub fn phase_of(backup: &DatabaseBackup) -> BackupPhase {
    backup.status.as_ref().map(|status| status.phase).unwrap_or_default()
}
