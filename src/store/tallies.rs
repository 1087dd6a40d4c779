//! Totals over resources and requests. Triggers keep them, so reading one takes no longer as its table grows.

use chrono::NaiveDate;
use sqlx::PgConnection;

use super::{Result, overview::DAYS};
use crate::{health::Health, model::Usage};

/// Each change adds a row. This sums them up.
pub async fn fold(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("select from fold_tallies()").execute(db).await?;
    Ok(())
}

/// An open request counts for what it would add: a higher cost, or a resource that it adopts.
/// `offset 0` has PostgreSQL look up each one's resource, and not scan them all for a join.
pub async fn usage(db: &mut PgConnection, teams: Option<&[String]>) -> Result<Vec<Usage>> {
    sqlx::query_as!(
        Usage,
        r#"select team as "team!", offering as "offering!", sum(count)::int8 as "count!", coalesce(sum(cost), 0)::float8 as "monthly_cost!"
           from (select key[1] as team, key[2] as offering, case what when 'resources' then amount end as count,
                        case what when 'cost' then amount end as cost
                 from tallies where what in ('resources', 'cost') and ($1::text[] is null or key[1] = any($1))
                 union all
                 select r.team, r.offering, (not r.managed)::int,
                        greatest(r.monthly_cost, open.monthly_cost)::numeric - case when r.managed then coalesce(r.monthly_cost, 0)::numeric else 0 end
                 from requests open, lateral (select * from resources where id = open.resource_id offset 0) r
                 where open.finished_at is null and ($1 is null or open.team = any($1)) and r.phase <> 'deleted' and not r.finished) counted
           group by team, offering having sum(count) > 0 order by team, offering"#,
        teams,
    )
    .fetch_all(db)
    .await
}

/// Makes a team's requests count its usage one at a time, until the transaction ends.
pub async fn lock_usage(db: &mut PgConnection, team: &str) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(hashtext('automat.usage'), hashtext($1))", team)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn by_health(db: &mut PgConnection) -> Result<Vec<(Health, i64)>> {
    sqlx::query!(
        r#"select case when s.since is null then key[1] else 'unknown' end as "health!: Health", sum(amount)::int8 as "count!"
           from tallies left join stale_kinds s on key[2:] = array['live', s.cluster, s.api_group, s.kind]
           where what = 'health' group by 1 having sum(amount) > 0 order by 2 desc, 1"#
    )
    .map(|row| (row.health, row.count))
    .fetch_all(db)
    .await
}

/// Each offering with how many of its resources are behind it.
pub async fn behind_by_offering(db: &mut PgConnection) -> Result<Vec<(String, i64)>> {
    sqlx::query!(
        r#"select key[1] as "offering!", sum(amount)::int8 as "count!" from tallies
           where what = 'behind' group by 1 having sum(amount) > 0 order by 1"#
    )
    .map(|row| (row.offering, row.count))
    .fetch_all(db)
    .await
}

/// For each day in UTC, oldest first.
pub async fn requests_per_day(db: &mut PgConnection) -> Result<Vec<(NaiveDate, i64)>> {
    sqlx::query!(
        r#"select day as "day!", (select coalesce(sum(amount), 0)::int8 from tallies
                                  where what = 'requests' and key[1] = to_char(day, 'YYYY-MM-DD')) as "count!"
           from generate_series($1::int - 1, 0, -1) ago, lateral (select (clock() at time zone 'UTC')::date - ago as day) days"#,
        DAYS,
    )
    .map(|row| (row.day, row.count))
    .fetch_all(db)
    .await
}
