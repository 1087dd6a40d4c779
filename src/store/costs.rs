//! What resources have cost. Each revision costs its monthly figure from its delivery until the next revision, or until
//! the resource ends, prorated by the second.

use std::{ops::Range, time::Duration};

use serde::Serialize;
use sqlx::PgConnection;

use super::Result;
use crate::model::{Time, text_enum};

text_enum! {
    #[derive(Default)]
    pub enum CostGrouping {
        #[default]
        Team,
        Stage,
        Offering,
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Cost {
    /// The team, the stage or the offering. Null for what is in no stage.
    pub key: Option<String>,
    /// Up to now, in a month that has not ended.
    pub cost: f64,
    /// For the whole month, if nothing changes and lifetimes end as planned.
    pub projected: f64,
}

/// The highest cost comes first. `teams` is `None` for every team.
pub async fn in_month(
    db: &mut PgConnection,
    teams: Option<&[String]>,
    month: Range<Time>,
    by: CostGrouping,
) -> Result<Vec<Cost>> {
    sqlx::query_as!(
        Cost,
        r#"with alive as (select id, team, cluster, namespace, offering,
                                 coalesce(ended_at, case when expires_at is not null then greatest(expires_at, clock()) end) as ends_at
                          from resources r where not is_stack and created_at < $3 and coalesce(ended_at > $2, true)
                            and ($1::text[] is null or team = any($1) or id in (select resource_id from transfers where from_team = any($1)))),
                revisions as (select resource_id, monthly_cost, since, lead(since) over (partition by resource_id order by since, id) as until
                              from requests, coalesce(took_effect_at, finished_at) since
                              where resource_id in (select id from alive) and revises is not null and steps_done > 0 and since is not null),
                holders as (select resource_id, team, lag(until) over (partition by resource_id order by until) as since, until
                            from (select resource_id, from_team as team, at as until from transfers
                                  union all select id, team, null from alive) held),
                spans as (select case $4 when 'team' then h.team when 'offering' then a.offering else s.name end as key, v.monthly_cost,
                                 greatest(v.since, h.since, $2) as since, least(v.until, h.until, a.ends_at, $3) as until
                          from alive a join revisions v on v.resource_id = a.id join holders h on h.resource_id = a.id
                          left join stages s on (s.team, s.cluster, s.namespace) = (a.team, a.cluster, a.namespace)
                          where v.monthly_cost is not null and ($1 is null or h.team = any($1)))
           select key,
                  round(sum(monthly_cost::numeric * greatest(extract(epoch from least(until, clock()) - since), 0))
                        / extract(epoch from $3 - $2), 2)::float8 as "cost!",
                  round(sum(monthly_cost::numeric * extract(epoch from until - since)) / extract(epoch from $3 - $2), 2)::float8 as "projected!"
           from spans where since < until group by key order by 2 desc, 3 desc, 1"#,
        teams,
        month.start,
        month.end,
        by as _,
    )
    .fetch_all(db)
    .await
}

/// How many resources have been idle for at least this long, and their monthly cost.
pub async fn of_idle(
    db: &mut PgConnection,
    teams: Option<&[String]>,
    idle_for: Duration,
) -> Result<(i64, f64)> {
    let query = sqlx::query!(
        r#"select count(*) as "count!", coalesce(sum(monthly_cost), 0) as "cost!" from resources
           where idle_since <= clock() - make_interval(secs => $2) and phase <> 'deleted' and not finished and ($1::text[] is null or team = any($1))"#,
        teams,
        idle_for.as_secs_f64(),
    );
    query.map(|row| (row.count, row.cost)).fetch_one(db).await
}
