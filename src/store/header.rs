//! The banners and counts in every page's header. One query reads them all, because it runs on every page.

use sqlx::{PgConnection, types::Json};

use super::{Result, announcements::Announcement, pauses::Pause, requests::Decider};
use crate::model::PersonId;

#[derive(Default)]
pub struct HeaderStatus {
    pub pauses: Vec<Pause>,
    pub announcements: Vec<Announcement>,
    /// Requests that wait for this person's decision.
    pub undecided: i64,
    /// Unread notifications, counted up to 100.
    pub unread: i64,
}

pub async fn of(
    db: &mut PgConnection,
    reader: Option<PersonId>,
    teams: Option<&[String]>,
    decider: Option<&Decider>,
) -> Result<HeaderStatus> {
    // `viewer` hides the parameters from the planner, which would otherwise plan the query anew for each page.
    // The row comparison keeps it to the primary key. By `notification_id` alone, it may read everyone's notifications.
    sqlx::query!(
        r#"with viewer as materialized (select $2::uuid as id, $3::bool as is_admin, $4::text[] as approver_of, $6::text[] as groups,
                                               $7::text[] as teams, $8::text[] as aliases, $1::uuid as reader, $5::text[] as visible)
           select (select coalesce(jsonb_agg(p order by offering nulls first, at), '[]') from pauses p) as "pauses!: Json<Vec<Pause>>",
                  (select coalesce(jsonb_agg(a order by starts_at, id), '[]') from announcements a
                   where starts_at <= clock() and ends_at > clock()) as "announcements!: Json<Vec<Announcement>>",
                  case when v.id is null then 0
                       else (select count(*) from inbox(v.id, v.is_admin, v.approver_of, v.groups, v.teams, v.aliases)) end as "undecided!",
                  (select count(*) from (select from recipients
                                         where person_id = v.reader and not is_read
                                           and (person_id, notification_id) > (v.reader, (select read_up_to from people where id = v.reader))
                                           and (is_guest or coalesce((select team from notifications where id = notification_id) = any(v.visible), true))
                                         limit 100) few) as "unread!"
           from viewer v"#,
        reader as _,
        decider.map(|decider| decider.person.0),
        decider.map(|decider| decider.is_admin),
        decider.map(|decider| &decider.approver_of[..]),
        teams,
        decider.map(|decider| &decider.groups[..]),
        decider.map(|decider| &decider.teams[..]),
        decider.map(|decider| &decider.aliases[..]),
    )
    .map(|row| HeaderStatus { pauses: row.pauses.0, announcements: row.announcements.0, undecided: row.undecided, unread: row.unread })
    .fetch_one(db)
    .await
}
