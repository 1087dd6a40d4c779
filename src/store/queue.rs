//! The delivery queue. A worker takes a lease on a queued request, and every later write checks that lease.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use super::Result;
use crate::model::{
    Destination, RequestId, ResourceId,
    delivery_slots::{Capacity, Delivery},
};

/// Longer than one Kubernetes API request may take. If a step outlasts it, another worker safely repeats the step.
const LEASE_DURATION: Duration = Duration::from_secs(20);

/// A worker's claim on a request. It is lost when another worker claims the request.
#[derive(Clone, Copy)]
pub struct Lease {
    pub request: RequestId,
    /// How many attempts there have been, counting this one.
    pub attempts: i32,
    token: Uuid,
}

/// Claims the oldest due requests in one commit: up to `capacity.batch` for each cluster, and one for each repository.
///
/// The SQL function `lane` gives a request's destination as text. The query reads only the first requests of each,
/// so a long queue does not slow it. A lease that was never given back means that a worker died or hung.
pub async fn claim(db: &mut PgConnection, capacity: &Capacity) -> Result<Vec<(Lease, Delivery)>> {
    let clusters: Vec<_> = capacity.full_shares.iter().map(|share| share.cluster.clone()).collect();
    let teams: Vec<_> = capacity.full_shares.iter().map(|share| share.team.clone()).collect();
    let offerings: Vec<_> = capacity.full_shares.iter().map(|share| share.offering.clone()).collect();
    let destinations: Vec<_> = capacity
        .full_destinations
        .iter()
        .map(|(Destination::Cluster(name) | Destination::Repository(name))| name.clone())
        .collect();
    let query = sqlx::query!(
        r#"with recursive lanes (name) as (
               values ('')
               union all
               select (select min(lane(terms, cluster)) from requests where state in ('queued', 'awaiting_merge') and lane(terms, cluster) > lanes.name)
               from lanes where name is not null)
           update requests set lease = gen_random_uuid(), due_at = now() + make_interval(secs => $1), attempts = attempts + 1,
                               delayed_by = case when lease is null then delayed_by else 'An attempt did not finish. Automat keeps trying.' end
           where id in (select * from few(array(
                       select distinct on (lanes.name, case when lanes.name = cluster then id end) id from lanes, lateral (
                           select id, cluster, due_at from requests
                           where state in ('queued', 'awaiting_merge') and lane(terms, cluster) = lanes.name and due_at <= now()
                             and (state = 'awaiting_merge' or not exists (select from pauses_of(requests.offering, requests.resource_id)))
                             and not exists (select from unnest($3::text[], $4::text[], $5::text[]) share (cluster, team, offering)
                                             where share.cluster = lanes.name and coalesce(share.team = requests.team, true)
                                               and coalesce(share.offering = requests.offering, true))
                           order by due_at limit (select $6::bigint) for update skip locked) head
                       where lanes.name <> '' and lanes.name <> all($2)
                       order by lanes.name, case when lanes.name = cluster then id end, due_at)))
           returning id, lease as "token!", attempts, cluster, team, offering, terms #>> '{git,destination,url}' as repository"#,
        LEASE_DURATION.as_secs_f64(),
        &destinations,
        &clusters,
        teams as _,
        offerings as _,
        i64::try_from(capacity.batch).unwrap_or(1),
    );
    let query = query.map(|row| {
        let destination = row.repository.map_or(Destination::Cluster(row.cluster), Destination::Repository);
        (
            Lease { request: row.id.into(), attempts: row.attempts, token: row.token },
            Delivery { destination, team: row.team, offering: row.offering },
        )
    });
    query.fetch_all(db).await
}

/// Releases the lease until the pull request's next poll. Returns false if the lease was lost.
pub async fn poll_later(db: &mut PgConnection, lease: Lease, wait: Duration) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set lease = null, delayed_by = null, due_at = now() + make_interval(secs => $3),
                             attempts = case when withdrawn then attempts else 0 end
         where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        wait.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Renews the lease, and records `steps_done` if it is given. Returns false if the lease was lost.
pub async fn advance(db: &mut PgConnection, lease: Lease, steps_done: Option<usize>) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set steps_done = coalesce($3, steps_done), due_at = now() + make_interval(secs => $4) where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        steps_done.map(|steps| i32::try_from(steps).unwrap_or(i32::MAX)),
        LEASE_DURATION.as_secs_f64(),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Releases the lease until the next attempt. Returns the request's resource and team, or `None` if the lease was
/// lost.
pub async fn postpone(
    db: &mut PgConnection,
    lease: Lease,
    wait: Duration,
    cause: &str,
) -> Result<Option<(ResourceId, String)>> {
    sqlx::query!(
        "update requests set lease = null, due_at = now() + make_interval(secs => $3), delayed_by = $4 where id = $1 and lease = $2
         returning resource_id, team",
        lease.request.0,
        lease.token,
        wait.as_secs_f64(),
        cause,
    )
    .map(|row| (row.resource_id.into(), row.team))
    .fetch_optional(db)
    .await
}

/// Records the `resourceVersion` that a patch is about to be sent for. Returns false if the lease was lost.
pub async fn set_sent_on(db: &mut PgConnection, lease: Lease, version: Option<&str>) -> Result<bool> {
    let query = sqlx::query!(
        "update requests set sent_on = $3 where id = $1 and lease = $2",
        lease.request.0,
        lease.token,
        version
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}
