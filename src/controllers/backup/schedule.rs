//! Scheduled backups of a `Database`.

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use kube::ResourceExt;

use super::objects::{backup_name, backups_of, create_backup, latest_completed, phase_of};
use crate::{
    controllers::{context::Context, error::Result, units::from_unix_seconds},
    crd::{Database, DatabaseStatus},
};

/// Creates a backup if one is due. Several missed times result in one backup. Returns notes for the status.
pub async fn follow_schedule(
    context: &Context,
    database: &Database,
    status: &mut DatabaseStatus,
) -> Result<Vec<String>> {
    let backups = backups_of(context, database).await?;
    status.last_backup = latest_completed(&backups).map(ResourceExt::name_any);
    let mut notes = Vec::new();
    if let Some(newest) = backups.last()
        && let Some(cause) = newest.status.as_ref().and_then(|status| status.failure.as_ref())
    {
        notes.push(format!("The newest backup, {}, failed. {cause}", newest.name_any()));
    }

    let now = Utc::now();
    let mut next = None;
    if let Some(schedule) = database.spec.backup.as_ref().and_then(|backup| backup.schedule.as_ref()) {
        if status.backups == Some(true) {
            match next_time(schedule, now) {
                Ok(second) => next = Some(second),
                Err(error) => {
                    notes.push(format!("The backup schedule \"{schedule}\" is not followed: {error}"))
                }
            }
        } else {
            notes.push(
                "The backup schedule is not followed, since the server has no store for backups.".into(),
            );
        }
    }
    let is_backup_running = backups.iter().any(|backup| !phase_of(backup).is_finished());
    if next.is_some()
        && !is_backup_running
        && let Some(due) = &status.next_backup_at
        && due.0.as_second() <= now.timestamp()
    {
        // The name contains the scheduled time, so a repeated reconcile does not create a second backup.
        create_backup(context, database, &backup_name(database, due.0.strftime("%Y%m%d-%H%M"))).await?;
    }
    status.next_backup_at = next.and_then(from_unix_seconds);
    Ok(notes)
}

fn next_time(schedule: &str, after: DateTime<Utc>) -> std::result::Result<i64, croner::errors::CronError> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    Ok(parser.build().parse(schedule)?.find_next_occurrence(&after, false)?.timestamp())
}
