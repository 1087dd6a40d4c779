//! The backups that a `Database` asks for by itself: on its schedule, and before it is dropped.

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
};

use super::label_for;
use crate::{
    controllers::{
        Context,
        reconcile::{Result, delete, name_taken},
        units::{seconds_since, time},
    },
    crd::{
        BackupPhase, DATABASE_LABEL, Database, DatabaseBackup, DatabaseBackupSpec, DatabaseStatus, Progress,
    },
};

/// On a `Database`, lets it be dropped without a last backup.
pub const SKIP_LAST: &str = "automat.internal/skip-last-backup";
/// In seconds.
const RETRY_LAST_AFTER: i64 = 60;

/// Those of this very database, and not of an earlier one with its name.
pub async fn backups_of(context: &Context, database: &Database) -> Result<Vec<DatabaseBackup>> {
    let labelled =
        ListParams::default().labels(&format!("{DATABASE_LABEL}={}", label_for(&database.name_any())));
    let mut backups = context.beside::<DatabaseBackup>(database).list(&labelled).await?.items;
    backups.retain(|backup| backup.metadata.deletion_timestamp.is_none() && is_of(backup, database));
    backups.sort_by_key(|backup| {
        (backup.status.as_ref().and_then(|status| status.completed_at.clone()), backup.creation_timestamp())
    });
    Ok(backups)
}

pub fn last_good(backups: &[DatabaseBackup]) -> Option<&DatabaseBackup> {
    backups.iter().rfind(|backup| backup.phase() == BackupPhase::Completed)
}

fn is_of(backup: &DatabaseBackup, database: &Database) -> bool {
    backup.status.as_ref().is_some_and(|status| status.database_uid == database.metadata.uid)
}

/// Asks for a backup if one is due. Times that were missed make one backup between them.
pub async fn follow_schedule(
    context: &Context,
    database: &Database,
    status: &mut DatabaseStatus,
) -> Result<Vec<String>> {
    let backups = backups_of(context, database).await?;
    status.last_backup = last_good(&backups).map(ResourceExt::name_any);
    let newest = backups
        .last()
        .and_then(|newest| Some((newest.name_any(), newest.status.as_ref()?.failure.as_ref()?)));
    let mut notes =
        Vec::from_iter(newest.map(|(name, cause)| format!("The newest backup, {name}, failed. {cause}")));

    let now = Utc::now();
    let schedule = database.spec.backup.as_ref().and_then(|backup| backup.schedule.as_ref());
    let next = schedule.and_then(|schedule| {
        let next = match status.backups {
            Some(true) => next_time(schedule, now)
                .map_err(|error| format!("The backup schedule \"{schedule}\" is not followed: {error}")),
            _ => {
                Err("The backup schedule is not followed, since the server has no store for backups.".into())
            }
        };
        next.map_err(|note| notes.push(note)).ok()
    });
    let due =
        status.next_backup_at.as_ref().map(|due| due.0).filter(|due| due.as_second() <= now.timestamp());
    if let Some(due) = due.filter(|_| next.is_some() && backups.iter().all(|backup| backup.phase().is_over()))
    {
        // Named after its time, so that a repeated pass makes no second one.
        request(context, database, &name_for(database, due.strftime("%Y%m%d-%H%M"))).await?;
    }
    status.next_backup_at = next.and_then(time);
    Ok(notes)
}

fn next_time(schedule: &str, after: DateTime<Utc>) -> std::result::Result<i64, croner::errors::CronError> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    Ok(parser.build().parse(schedule)?.find_next_occurrence(&after, false)?.timestamp())
}

/// Succeeds once the last backup is good.
pub async fn take_last(context: &Context, database: &Database) -> Result<()> {
    let (backups, uid) = (context.beside::<DatabaseBackup>(database), database.uid().unwrap_or_default());
    let name = name_for(database, format!("last-{uid:.8}"));
    let waiting =
        || Progress::Reconciling.because("TakingLastBackup", format!("Taking the last backup, {name}."));
    let Some(backup) = backups.get_opt(&name).await? else {
        request(context, database, &name).await?;
        return Err(waiting().into());
    };
    let Some(state) = backup
        .status
        .as_ref()
        .filter(|_| backup.metadata.deletion_timestamp.is_none() || backup.phase() == BackupPhase::Failed)
    else {
        return Err(waiting().into());
    };
    let held_up = |cause: &str| {
        let message = format!(
            "The database stays until its last backup, {name}, succeeds. {cause} It is tried again. To delete the database without one, annotate it with {SKIP_LAST}=true."
        );
        Err(Progress::Unavailable.because("LastBackupFailed", message).into())
    };
    match state.phase {
        BackupPhase::Completed if is_of(&backup, database) => Ok(()),
        BackupPhase::Completed => Err(name_taken("DatabaseBackup", &name)),
        BackupPhase::Failed => {
            if state.completed_at.as_ref().is_none_or(|end| seconds_since(end) >= RETRY_LAST_AFTER) {
                delete(&backups, &backup).await?;
            }
            held_up(state.failure.as_deref().unwrap_or_default())
        }
        _ if state.conditions.holds("Reconciling") => Err(waiting().into()),
        _ => held_up(state.conditions.message()),
    }
}

fn name_for(database: &Database, suffix: impl std::fmt::Display) -> String {
    format!("{}-{suffix}", label_for(&database.name_any()))
}

async fn request(context: &Context, database: &Database, name: &str) -> Result<()> {
    let mut backup = DatabaseBackup::new(name, DatabaseBackupSpec { database: database.name_any() });
    backup.labels_mut().insert(DATABASE_LABEL.into(), label_for(&database.name_any()));
    match context.beside(database).create(&PostParams::default(), &backup).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => Ok(created.map(drop)?),
    }
}
