//! Lists, names and creates the `DatabaseBackup` objects of a `Database`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::{
    controllers::{children::derived_name, context::Context, error::Result},
    crd::{BackupPhase, DATABASE_LABEL, Database, DatabaseBackup, DatabaseBackupSpec, DatabaseBackupStatus},
};

const FINAL_LABEL: &str = "automat.internal/last-backup";
const MAX_LABEL_LENGTH: usize = 63;

/// Lists a database's backups, oldest first. Backups of an earlier database with the same name are left out.
pub async fn backups_of(context: &Context, database: &Database) -> Result<Vec<DatabaseBackup>> {
    backups_by_uid(context.namespaced_api(database), &database.name_any(), &database.metadata.uid).await
}

/// Like [`backups_of`], for a database that may have gone.
pub async fn backups_by_uid(
    api: Api<DatabaseBackup>,
    database: &str,
    uid: &Option<String>,
) -> Result<Vec<DatabaseBackup>> {
    let labelled = ListParams::default().labels(&format!("{DATABASE_LABEL}={}", database_label(database)));
    let mut backups = api.list(&labelled).await?.items;
    backups.retain(|backup| {
        backup.metadata.deletion_timestamp.is_none()
            && backup.status.as_ref().is_some_and(|status| status.database_uid == *uid)
    });
    backups.sort_by_key(age_order);
    Ok(backups)
}

/// The key that sorts backups from the oldest to the newest.
pub fn age_order(backup: &DatabaseBackup) -> (Option<Time>, Option<Time>) {
    (backup.status.as_ref().and_then(|status| status.completed_at.clone()), backup.creation_timestamp())
}

/// The newest of the sorted backups whose status passes `test`.
pub fn newest(
    backups: &[DatabaseBackup],
    test: impl Fn(&DatabaseBackupStatus) -> bool,
) -> Option<(&DatabaseBackup, &DatabaseBackupStatus)> {
    backups
        .iter()
        .filter_map(|backup| Some((backup, backup.status.as_ref()?)))
        .rfind(|(_, status)| test(status))
}

/// Whether it is the last backup of a database that is being deleted.
pub fn is_final(backup: &DatabaseBackup) -> bool {
    backup.labels().contains_key(FINAL_LABEL)
}

/// Writes some fields of the status, unless a later object has taken the backup's name.
pub async fn patch_status(api: &Api<DatabaseBackup>, backup: &DatabaseBackup, status: Value) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"uid": backup.uid()}, "status": status}));
    api.patch_status(&backup.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}

/// Fails a backup whose file does not match its checksum. Without the checksum, it is never marked as completed again.
pub async fn mark_damaged(api: &Api<DatabaseBackup>, backup: &DatabaseBackup) -> Result<()> {
    let failure = "Its file has changed since it was created.";
    patch_status(api, backup, json!({"phase": BackupPhase::Failed, "checksum": null, "failure": failure}))
        .await
}

pub fn belongs_to(backup: &DatabaseBackup, database: &Database) -> bool {
    backup.status.as_ref().is_some_and(|status| status.database_uid == database.metadata.uid)
}

pub fn backup_name(database: &Database, suffix: impl std::fmt::Display) -> String {
    format!("{}-{suffix}", database_label(&database.name_any()))
}

/// Does nothing if the backup already exists.
pub async fn create_backup(context: &Context, database: &Database, name: &str, is_final: bool) -> Result<()> {
    let mut backup = DatabaseBackup::new(name, DatabaseBackupSpec { database: database.name_any() });
    backup.labels_mut().insert(DATABASE_LABEL.into(), database_label(&database.name_any()));
    if is_final {
        backup.labels_mut().insert(FINAL_LABEL.into(), "true".into());
    }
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
