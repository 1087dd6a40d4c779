//! Totals over resources and requests. Triggers maintain them, so reading one stays fast as the tables grow.

use chrono::NaiveDate;
use sqlx::PgConnection;

use super::{Result, overview::DAYS};
use crate::{
    health::Health,
    model::{Placement, Usage},
};

/// The triggers add a row for each change. This merges those rows into one per total.
pub async fn compact(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("select from fold_tallies()").execute(db).await?;
    Ok(())
}

/// Usage by team and offering, including what open requests and stacks would add: a higher cost, or an adopted resource.
/// `offset 0` makes PostgreSQL fetch each request's resource by id instead of scanning them all for a join.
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
                 where open.finished_at is null and ($1 is null or open.team = any($1)) and r.phase <> 'deleted' and not r.finished and not r.is_stack
                 union all
                 select r.team, r.offering, 0, greatest(reserved.monthly_cost - greatest(r.monthly_cost, open.monthly_cost, 0), 0)::numeric
                 from reservations reserved cross join lateral (select * from resources where id = reserved.resource_id offset 0) r
                 left join requests open on open.resource_id = r.id and open.finished_at is null
                 where ($1 is null or r.team = any($1)) and r.phase <> 'deleted' and not r.finished) counted
           group by team, offering having sum(count) > 0 order by team, offering"#,
        teams,
    )
    .fetch_all(db)
    .await
}

/// Like [`usage`], for one namespace. It counts the resources, which only a stage with a quota of its own needs.
pub async fn usage_in(db: &mut PgConnection, place: &Placement) -> Result<Vec<Usage>> {
    sqlx::query_as!(
        Usage,
        r#"select r.team, r.offering, count(*) as "count!",
                  coalesce(sum(greatest(r.monthly_cost, open.monthly_cost, reserved.monthly_cost)) filter (where not r.is_stack), 0) as "monthly_cost!"
           from resources r left join reservations reserved on reserved.resource_id = r.id
           left join requests open on open.resource_id = r.id and open.finished_at is null
           where (r.team, r.cluster, r.namespace) = ($1, $2, $3) and r.phase <> 'deleted' and not r.finished
             and (r.managed or open.id is not null)
           group by 1, 2"#,
        place.team,
        place.cluster,
        place.namespace,
    )
    .fetch_all(db)
    .await
}

/// Serializes a team's quota checks. The lock lasts until the transaction ends.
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

/// The number of outdated resources of each offering.
pub async fn outdated_by_offering(db: &mut PgConnection) -> Result<Vec<(String, i64)>> {
    sqlx::query!(
        r#"select key[1] as "offering!", sum(amount)::int8 as "count!" from tallies
           where what = 'behind' group by 1 having sum(amount) > 0 order by 1"#
    )
    .map(|row| (row.offering, row.count))
    .fetch_all(db)
    .await
}

/// The number of requests on each day in UTC, oldest first.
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
