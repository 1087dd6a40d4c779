//! Locks, adds and changes resources.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    crd::Target,
    health::Verdict,
    model::{Actor, InGit, Labels, Phase, Placement, ResourceId, StoredResource, status::UNDELIVERED},
    store::Result,
};

macro_rules! stored_resource {
    ($lock:tt, $id:expr) => {
        sqlx::query_as!(
            StoredResource,
            r#"select team, phase as "phase: _", revision, observed_revision, health as "health: _", reason, outputs, drift, managed,
                      case when parent_id is null or is_run then protected else (select protected from resources where id = r.parent_id) end as "protected!",
                      expires_at, expired, finished, git as "git: _", idle_since is not null as "is_idle!", notice_withheld, is_stack, parent_id as "parent_id: _"
               from resources r where id = $1 "# + $lock,
            $id
        )
    };
}

/// Whoever changes a resource, its objects or its requests takes this lock first.
pub async fn lock(db: &mut PgConnection, id: ResourceId) -> Result<StoredResource> {
    stored_resource!("for no key update", id.0).fetch_one(db).await
}

/// What [`lock`] returns, for a caller that changes nothing.
pub async fn stored(db: &mut PgConnection, id: ResourceId) -> Result<StoredResource> {
    stored_resource!("", id.0).fetch_one(db).await
}

pub struct New<'a> {
    pub id: ResourceId,
    pub offering: &'a str,
    pub team: &'a str,
    pub name: &'a str,
    pub cluster: &'a str,
    pub namespace: &'a str,
    pub target: &'a Target,
    pub inputs: &'a Value,
    pub monthly_cost: Option<f64>,
    /// Becomes its owner and its creator.
    pub requester: Option<&'a Actor>,
    pub labels: &'a Labels,
}

pub async fn insert(db: &mut PgConnection, new: &New<'_>) -> Result<()> {
    sqlx::query!(
        "insert into resources (id, offering, team, name, cluster, namespace, api_group, kind, inputs, monthly_cost,
                                phase, revision, health, reason, owner_id, owner_name, labels, is_stack, creator_id)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'requested', 1, 'pending', $11, $12, $13, $14, $15, $16)",
        new.id.0,
        new.offering,
        new.team,
        new.name,
        new.cluster,
        new.namespace,
        new.target.group(),
        new.target.kind,
        new.inputs,
        new.monthly_cost,
        UNDELIVERED,
        new.requester.map(|requester| requester.who.id),
        new.requester.map(|requester| &requester.who.name),
        serde_json::json!(new.labels),
        *new.target == Target::stack(),
        new.requester.map(Actor::creator_id),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Whether the place has another resource of this offering and name. The answer holds until the transaction ends.
pub async fn lock_name(
    db: &mut PgConnection,
    place: &Placement,
    offering: &str,
    name: &str,
    own: ResourceId,
) -> Result<bool> {
    let key = format!("automat.name {} {offering} {name}", place.namespace);
    sqlx::query!("select pg_advisory_xact_lock(hashtext($1))", key).execute(&mut *db).await?;
    let query = sqlx::query_scalar!(
        r#"select exists (select from resources where (team, offering, name, cluster, namespace) = ($1, $2, $3, $4, $5)
                            and phase <> 'deleted' and id <> $6) as "is_taken!""#,
        place.team,
        offering,
        name,
        place.cluster,
        place.namespace,
        own.0,
    );
    query.fetch_one(db).await
}

pub async fn set_phase(db: &mut PgConnection, id: ResourceId, phase: Phase) -> Result<()> {
    sqlx::query!("update resources set phase = $2 where id = $1 and phase <> $2", id.0, phase as _)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_status(
    db: &mut PgConnection,
    id: ResourceId,
    verdict: &Verdict,
    observed_revision: Option<i32>,
    outputs: &Value,
    drift: &Value,
) -> Result<()> {
    sqlx::query!(
        "update resources set health_since = case when health = $2 then health_since else clock() end,
                              succeeded = case when $2 in ('deleting', 'deleted', 'missing') then succeeded else $2 = 'succeeded' end,
                              health = $2, reason = $3, observed_revision = $4, outputs = $5, drift = $6
         where id = $1",
        id.0,
        verdict.health as _,
        verdict.reason,
        observed_revision,
        outputs,
        drift,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_unmanaged(db: &mut PgConnection, id: ResourceId, reappeared: bool) -> Result<()> {
    sqlx::query!(
        "update resources set managed = false, revision = 0, reappeared = $2 where id = $1",
        id.0,
        reappeared
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_orphaned(db: &mut PgConnection, id: ResourceId) -> Result<()> {
    sqlx::query!("update resources set orphaned = true where id = $1 and not orphaned", id.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_finished(db: &mut PgConnection, id: ResourceId, finished: bool) -> Result<()> {
    sqlx::query!("update resources set finished = $2 where id = $1", id.0, finished).execute(db).await?;
    Ok(())
}

pub async fn set_idle(db: &mut PgConnection, id: ResourceId, is_idle: bool) -> Result<()> {
    sqlx::query!(
        "update resources set idle_since = case when $2 then clock() end where id = $1",
        id.0,
        is_idle
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Returns true if the value changed.
pub async fn set_in_trouble(db: &mut PgConnection, id: ResourceId, in_trouble: bool) -> Result<bool> {
    let query = sqlx::query!(
        "update resources set in_trouble = $2 where id = $1 and in_trouble <> $2",
        id.0,
        in_trouble
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Records whether the notice of the resource's latest change of health was withheld.
pub async fn set_notice_withheld(db: &mut PgConnection, id: ResourceId, is_withheld: bool) -> Result<()> {
    sqlx::query!("update resources set notice_withheld = $2 where id = $1", id.0, is_withheld)
        .execute(db)
        .await?;
    Ok(())
}

/// Locks one resource whose notice was withheld, and whose health has been the same for `stable_for`.
pub async fn lock_settled(db: &mut PgConnection, stable_for: Duration) -> Result<Option<ResourceId>> {
    let query = sqlx::query_scalar!(
        "select id from resources where notice_withheld and health_since <= clock() - make_interval(secs => $1)
         limit 1 for no key update skip locked",
        stable_for.as_secs_f64(),
    );
    Ok(query.fetch_optional(db).await?.map(Into::into))
}

/// Updates the inputs that are read from the object of a resource that is not managed.
pub async fn set_found_inputs(db: &mut PgConnection, id: ResourceId, inputs: &Value) -> Result<()> {
    sqlx::query!("update resources set inputs = $2 where id = $1 and not managed", id.0, inputs)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_git(db: &mut PgConnection, id: ResourceId, git: &InGit) -> Result<()> {
    sqlx::query!("update resources set git = $2 where id = $1", id.0, serde_json::json!(git))
        .execute(db)
        .await?;
    Ok(())
}
