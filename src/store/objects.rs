//! The Kubernetes objects that make up resources. A row reserves the object's name for one resource, and holds the
//! object's last observed state.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;

use super::{Result, observer::Epoch};
use crate::{
    health::Health,
    model::{Kind, Object, ObservedState, Reference, ResourceId, Role},
};

macro_rules! objects {
    ($rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"select resource_id, cluster, api_version, kind, plural, namespace, name, role as "role: Role",
                      uid, health as "health: Health", reason, revision, outputs, manifest, drift, explanation, follows,
                      generation, awaited_generation, actions, claimed_at, finished, idle, look_at
               from objects "# + $rest
            $(, $argument)*
        )
        .map(|row| Object {
            resource_id: row.resource_id.into(),
            cluster: row.cluster,
            reference: Reference { kind: Kind::new(&row.api_version, &row.kind, &row.plural), namespace: row.namespace, name: row.name },
            role: row.role,

            uid: row.uid,
            observed: ObservedState { health: row.health, reason: row.reason, revision: row.revision, outputs: row.outputs, drift: row.drift, explanation: row.explanation, follows: row.follows, generation: row.generation, actions: row.actions, finished: row.finished, idle: row.idle },
            awaited_generation: row.awaited_generation,
            claimed_at: row.claimed_at,
            recheck_at: row.look_at,
            manifest: row.manifest,
        })
    };
}

/// Runs a query whose first five parameters are an object's key.
macro_rules! keyed {
    ($query:ident $(:: $more:ident)*, $sql:tt, $cluster:expr, $reference:expr $(, $($argument:tt)*)?) => {
        $query $(:: $more)*!($sql, $cluster, $reference.kind.target.group(), $reference.kind.target.kind, $reference.namespace, $reference.name $(, $($argument)*)?)
    };
}

/// A resource's target and companions, with the target first.
pub async fn of(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Object>> {
    objects!("where resource_id = $1 and role <> 'product' order by role <> 'target', name", resource.0)
        .fetch_all(db)
        .await
}

/// The newest 20 objects that the resource's actions have created.
pub async fn created_by_actions(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Object>> {
    objects!("where resource_id = $1 and role = 'product' order by claimed_at desc limit 20", resource.0)
        .fetch_all(db)
        .await
}

pub async fn await_generation(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    generation: Option<i64>,
) -> Result<()> {
    let query = keyed!(
        sqlx::query,
        "update objects set awaited_generation = $6 where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference,
        generation,
    );
    query.execute(db).await?;
    Ok(())
}

pub async fn find(db: &mut PgConnection, cluster: &str, reference: &Reference) -> Result<Option<Object>> {
    keyed!(
        objects,
        "where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference
    )
    .fetch_optional(db)
    .await
}

/// The rows for those `references` that belong to a resource. All of them must be of `kind`.
pub async fn among(
    db: &mut PgConnection,
    cluster: &str,
    kind: &Kind,
    references: &[Reference],
) -> Result<Vec<Object>> {
    let (namespaces, names): (Vec<_>, Vec<_>) =
        references.iter().map(|reference| (reference.namespace.as_str(), reference.name.as_str())).unzip();
    objects!(
        "join unnest($4::text[], $5::text[]) wanted (namespace, name) using (namespace, name) where (cluster, api_group, kind) = ($1, $2, $3)",
        cluster,
        kind.target.group(),
        kind.target.kind,
        namespaces as _,
        names as _,
    )
    .fetch_all(db)
    .await
}

/// Reserves an object's name for a resource. Returns false if another resource has it.
pub async fn claim(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    resource: ResourceId,
    role: Role,
    manifest: &Value,
) -> Result<bool> {
    let query = keyed!(
        sqlx::query,
        "insert into objects (cluster, api_group, kind, namespace, name, api_version, plural, resource_id, role, manifest)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (cluster, api_group, kind, namespace, name) do update set role = objects.role
         where objects.resource_id = excluded.resource_id",
        cluster,
        reference,
        reference.kind.target.api_version,
        reference.kind.plural,
        resource.0,
        role as _,
        manifest,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Frees all the names that a resource has reserved.
pub async fn release(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!("delete from objects where resource_id = $1", resource.0).execute(db).await?;
    Ok(())
}

/// What brings an object's health up to date after a write.
#[derive(Clone, Copy, PartialEq)]
pub enum AssessedBy {
    Watch,
    /// For a write that the watch may not report, or may have reported before it was recorded.
    UrgentRecheck,
}

/// Records a write to the cluster.
pub async fn record_write(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    uid: Option<&str>,
    manifest: Option<&Value>,
    assessed_by: AssessedBy,
) -> Result<()> {
    let query = keyed!(
        sqlx::query,
        "update objects set awaited_generation = case when $6::text is null or uid = $6 then awaited_generation end,
                            uid = coalesce($6, uid), manifest = coalesce($7, manifest),
                            api_version = coalesce($7 ->> 'apiVersion', api_version),
                            (look_at, urgent) = (select case when is_due then now() else look_at end, urgent or is_due
                                                 from coalesce($8 or health = 'missing', false) is_due),
                            health = case when $6 is null then health else nullif(health, 'missing') end
         where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference,
        uid,
        manifest,
        assessed_by == AssessedBy::UrgentRecheck,
    );
    query.execute(db).await?;
    Ok(())
}

/// When to read an object again.
#[derive(Clone, Copy)]
pub enum Recheck {
    /// It may change the health.
    Urgent(Duration),
    /// It only explains the health, and so waits for [`admit_rechecks`] too.
    Explaining(Duration),
}

/// Stores an object's observed state. `is_conclusive` cancels the recheck that `object` was due for. Returns false
/// if another replica has become the observer since `epoch`.
pub async fn set_observed(
    db: &mut PgConnection,
    epoch: Epoch,
    object: &Object,
    uid: Option<&str>,
    observed: &ObservedState,
    is_conclusive: bool,
    recheck: Option<Recheck>,
) -> Result<bool> {
    let cancelled_recheck = if is_conclusive { object.recheck_at } else { None };
    let query = keyed!(
        sqlx::query,
        "update objects set uid = coalesce($7, uid), health = $8, reason = $9, revision = $10, outputs = $11,
                            look_at = least(nullif(look_at, $13), now() + make_interval(secs => $12)),
                            urgent = $22 or urgent and look_at is distinct from $13,
                            drift = $14, explanation = $15, follows = $16, generation = $17, actions = $18, finished = $19, idle = $21
         where (cluster, api_group, kind, namespace, name, resource_id) = ($1, $2, $3, $4, $5, $6) and $20 = (select epoch from observer)",
        object.cluster,
        object.reference,
        object.resource_id.0,
        uid,
        observed.health as _,
        observed.reason,
        observed.revision,
        observed.outputs,
        recheck.map(|(Recheck::Urgent(wait) | Recheck::Explaining(wait))| wait.as_secs_f64()),
        cancelled_recheck,
        observed.drift,
        observed.explanation,
        observed.follows,
        observed.generation,
        &observed.actions,
        observed.finished,
        epoch.0,
        observed.idle,
        matches!(recheck, Some(Recheck::Urgent(_))),
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// The object of this kind whose urgent recheck comes next, if one is due.
pub async fn next_due(db: &mut PgConnection, cluster: &str, kind: &Kind) -> Result<Option<Object>> {
    objects!(
        "where look_at <= now() and (cluster, api_group, kind) = ($1, $2, $3) and urgent order by look_at limit 1",
        cluster,
        kind.target.group(),
        kind.target.kind,
    )
    .fetch_optional(db)
    .await
}

/// Makes up to `limit` explaining rechecks urgent, and returns how many. The latest change of health goes first, so that a new
/// failure does not wait behind a backlog.
///
/// With a join instead of the subquery, a plan that was cached while few were due is very slow in a backlog.
pub async fn admit_rechecks(db: &mut PgConnection, limit: u32) -> Result<u32> {
    let query = sqlx::query!(
        "update objects set urgent = true
         where ctid = any(array(select o.ctid from objects o
                                where look_at <= now() and not urgent
                                  and (o.cluster, o.api_group, o.kind) not in (select cluster, api_group, kind from stale_kinds)
                                order by (select health_since from resources where id = o.resource_id) desc
                                limit $1 for no key update skip locked))",
        i64::from(limit),
    );
    Ok(query.execute(db).await?.rows_affected().try_into().unwrap_or(limit))
}

/// How many objects wait for a recheck, whether it is due or not.
pub async fn count_rechecks(db: &mut PgConnection) -> Result<i64> {
    sqlx::query_scalar!(r#"select count(*) as "count!" from objects where look_at is not null"#)
        .fetch_one(db)
        .await
}

/// The kinds that have an urgent recheck due, each as its cluster and its full name.
pub async fn kinds_due(db: &mut PgConnection) -> Result<Vec<(String, String)>> {
    let query = sqlx::query!(
        "select distinct cluster, api_version, kind, plural from objects where look_at <= now() and urgent"
    );
    query
        .map(|row| (row.cluster, Kind::new(&row.api_version, &row.kind, &row.plural).full_name()))
        .fetch_all(db)
        .await
}

/// The objects that should exist, but whose UIDs are not in `listed`.
pub async fn absent(
    db: &mut PgConnection,
    cluster: &str,
    kind: &Kind,
    listed: &[String],
) -> Result<Vec<Reference>> {
    sqlx::query!(
        "select namespace, name from objects
         where (cluster, api_group, kind) = ($1, $2, $3) and uid is not null and health is distinct from 'missing'
           and not exists (select from unnest($4::text[]) as listed (uid) where listed.uid = objects.uid)",
        cluster,
        kind.target.group(),
        kind.target.kind,
        listed,
    )
    .map(|row| Reference { kind: kind.clone(), namespace: row.namespace, name: row.name })
    .fetch_all(db)
    .await
}

/// The kinds that resources have, whether or not they are still on offer.
pub async fn kinds(db: &mut PgConnection) -> Result<Vec<(String, Kind)>> {
    let query = sqlx::query!("select distinct cluster, api_version, kind, plural from objects");
    query.map(|row| (row.cluster, Kind::new(&row.api_version, &row.kind, &row.plural))).fetch_all(db).await
}

/// Frees one name: of a companion that a revision dropped, or of an action's object that no longer exists.
pub async fn release_one(db: &mut PgConnection, cluster: &str, reference: &Reference) -> Result<()> {
    keyed!(
        sqlx::query,
        "delete from objects where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Frees the names that a request claimed and never used.
pub async fn release_undelivered(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!(
        "delete from objects o using resources r where r.id = $1 and o.resource_id = r.id and uid is null
           and (role = 'product' or (manifest #>> array['metadata', 'annotations', $2])::int > r.revision)",
        resource.0,
        crate::crd::REVISION_ANNOTATION,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Schedules a recheck of the target within 3 seconds. Further calls in that time add none.
pub async fn recheck_soon(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!(
        "update objects set look_at = now() + interval '3 seconds'
         where resource_id = $1 and role = 'target' and uid is not null and (look_at is null or look_at > now() + interval '3 seconds')",
        resource.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Schedules an urgent recheck of the objects that take their health from `child`.
pub async fn recheck_followers(db: &mut PgConnection, namespace: &str, child: &str) -> Result<()> {
    sqlx::query!(
        "update objects set look_at = now(), urgent = true where namespace in ($1, '') and follows = $2",
        namespace,
        child
    )
    .execute(db)
    .await?;
    Ok(())
}
