//! Scheduled backups of a `Database`.

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use kube::ResourceExt;

use super::objects::{backup_name, backups_of, create_backup, newest, phase_of};
use crate::{
    controllers::{context::Context, error::Result, units::from_unix_seconds},
    crd::{Database, DatabaseBackup, DatabaseBackupStatus, DatabaseStatus},
};

/// Creates a backup if one is due. Several missed times result in one backup. Returns notes for the status.
pub async fn follow_schedule(
    context: &Context,
    database: &Database,
    status: &mut DatabaseStatus,
) -> Result<Vec<String>> {
    let backups = backups_of(context, database).await?;
    let usable = newest(&backups, |backup| backup.is_completed() && backup.verification_failure.is_none());
    status.last_backup = usable.map(|(backup, _)| backup.name_any());
    let verified = newest(&backups, DatabaseBackupStatus::is_verified);
    status.last_good_backup_at = verified.and_then(|(_, backup)| backup.completed_at.clone());
    let mut notes = Vec::from_iter(latest_failure(&backups));

    let now = Utc::now();
    let schedule = database.spec.backup.as_ref().and_then(|backup| backup.schedule.as_ref());
    let mut next = None;
    match schedule.map(|schedule| (schedule, next_time(schedule, now))) {
        None => {}
        Some(_) if status.backups != Some(true) => notes
            .push("The backup schedule is not followed, since the server has no store for backups.".into()),
        Some((schedule, Err(error))) => {
            notes.push(format!("The backup schedule \"{schedule}\" is not followed: {error}"))
        }
        Some((_, Ok(second))) => next = Some(second),
    }
    // A team that has a schedule relies on it. This field makes the portal show the database as degraded.
    status.backup_failure = notes.last().filter(|_| schedule.is_some()).cloned();

    let is_backup_running = backups.iter().any(|backup| !phase_of(backup).is_finished());
    if next.is_some()
        && !is_backup_running
        && let Some(due) = &status.next_backup_at
        && due.0.as_second() <= now.timestamp()
    {
        // The name contains the scheduled time, so a repeated reconcile does not create a second backup.
        create_backup(context, database, &backup_name(database, due.0.strftime("%Y%m%d-%H%M")), false)
            .await?;
    }
    status.next_backup_at = next.and_then(from_unix_seconds);
    Ok(notes)
}

/// Why the newest backup failed, or else why the newest one that was tested cannot be restored.
fn latest_failure(backups: &[DatabaseBackup]) -> Option<String> {
    let (backup, status) = newest(backups, |backup| backup.phase.is_finished())?;
    if let Some(cause) = &status.failure {
        return Some(format!("The newest backup, {}, failed. {cause}", backup.name_any()));
    }
    let (backup, status) = newest(backups, |backup| backup.is_completed() && !backup.awaits_verification())?;
    Some(format!(
        "The backup {} cannot be restored. {}",
        backup.name_any(),
        status.verification_failure.as_ref()?
    ))
}

fn next_time(schedule: &str, after: DateTime<Utc>) -> std::result::Result<i64, croner::errors::CronError> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    Ok(parser.build().parse(schedule)?.find_next_occurrence(&after, false)?.timestamp())
}
