//! Stacks: their rollouts, their components' resources, what they have reserved, and the wake-ups of their worker.

use std::time::Duration;

use serde_json::{Value, json};
use sqlx::{PgConnection, types::Json};

use super::Result;
use crate::model::{
    ComponentResource, Placement, ResourceId, rollout::Rollout, stack::PlannedComponent,
    status::AWAITING_STACK,
};

/// After this long, another worker takes over the stack. That is safe, because each step is checked under the stack's lock.
const LEASE_DURATION: Duration = Duration::from_secs(20);

/// `None` until the stack's first request has been delivered.
pub async fn rollout(db: &mut PgConnection, stack: ResourceId) -> Result<Option<Rollout>> {
    let query = sqlx::query_scalar!(
        r#"select progress as "progress: Json<Rollout>" from rollouts where stack_id = $1"#,
        stack.0
    );
    Ok(query.fetch_optional(db).await?.map(|progress| progress.0))
}

pub async fn put_rollout(db: &mut PgConnection, stack: ResourceId, rollout: &Rollout) -> Result<()> {
    sqlx::query!(
        "insert into rollouts values ($1, $2) on conflict (stack_id) do update set progress = excluded.progress",
        stack.0,
        json!(rollout)
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn component(db: &mut PgConnection, id: ResourceId) -> Result<ComponentResource> {
    sqlx::query_as!(
        ComponentResource,
        r#"select id, phase as "phase: _", inputs, health as "health: _", reason, outputs, monthly_cost, succeeded,
                  exists (select from requests where resource_id = r.id and steps_done > 0) as "was_delivered!",
                  coalesce((select state <> 'delivered' from requests where resource_id = r.id and finished_at is not null and steps_done > 0
                              and (revises is not null or operation = 'reapply') order by finished_at desc limit 1), false) as "is_half_delivered!"
           from resources r where id = $1"#,
        id.0
    )
    .fetch_one(db)
    .await
}

/// Makes a resource that has just been inserted a component, with its stack's owner and labels.
pub async fn attach(
    db: &mut PgConnection,
    id: ResourceId,
    stack: ResourceId,
    planned: &PlannedComponent,
) -> Result<()> {
    sqlx::query!(
        "update resources r set parent_id = s.id, component = $3, is_run = $4, reason = $5,
                                owner_id = s.owner_id, owner_name = s.owner_name, labels = s.labels
         from resources s where r.id = $1 and s.id = $2",
        id.0,
        stack.0,
        planned.component,
        planned.is_run,
        AWAITING_STACK,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The stack's components that are only reserved, apart from `wanted`.
pub async fn unwanted_reservations(
    db: &mut PgConnection,
    stack: ResourceId,
    wanted: &[ResourceId],
) -> Result<Vec<ResourceId>> {
    sqlx::query_scalar!(
        r#"select id as "id: ResourceId" from resources r where parent_id = $1 and phase = 'requested' and id <> all($2)
             and not exists (select from requests where resource_id = r.id and finished_at is null) order by id"#,
        stack.0,
        wanted as _,
    )
    .fetch_all(db)
    .await
}

/// Replaces the costs that the stack has reserved. Of two for one component, the higher counts.
pub async fn reserve_costs(
    db: &mut PgConnection,
    stack: ResourceId,
    ids: &[ResourceId],
    costs: &[f64],
) -> Result<()> {
    sqlx::query!("delete from reservations where stack_id = $1", stack.0).execute(&mut *db).await?;
    sqlx::query!(
        "insert into reservations select id, $1, max(cost) from unnest($2::uuid[], $3::float8[]) given (id, cost) group by id having max(cost) > 0",
        stack.0,
        ids as _,
        costs,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_totals(
    db: &mut PgConnection,
    stack: ResourceId,
    outputs: &Value,
    monthly_cost: Option<f64>,
) -> Result<()> {
    sqlx::query!(
        "update resources set outputs = $2, monthly_cost = $3 where id = $1 and (outputs, monthly_cost) is distinct from ($2, $3)",
        stack.0,
        outputs,
        monthly_cost,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn is_name_taken(db: &mut PgConnection, place: &Placement, name: &str) -> Result<bool> {
    sqlx::query_scalar!(
        r#"select exists (select from resources where (cluster, namespace, name) = ($1, $2, $3) and is_stack and phase <> 'deleted') as "exists!""#,
        place.cluster,
        place.namespace,
        name,
    )
    .fetch_one(db)
    .await
}

pub async fn wake(db: &mut PgConnection, stack: ResourceId, after: Duration) -> Result<()> {
    sqlx::query!(
        "insert into stack_wakeups (stack_id, due_at) values ($1, now() + make_interval(secs => $2))",
        stack.0,
        after.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A stack with the wake-ups that one look at it answers.
pub struct Claim {
    pub stack: ResourceId,
    wakeups: Vec<i64>,
}

/// Claims the stack that has been due for longest, apart from those in `busy`.
pub async fn claim(db: &mut PgConnection, busy: &[ResourceId]) -> Result<Option<Claim>> {
    let rows = sqlx::query!(
        "update stack_wakeups set due_at = now() + make_interval(secs => $2)
         where id in (select id from stack_wakeups
                      where stack_id = (select stack_id from stack_wakeups where due_at <= now() and stack_id <> all($1) order by due_at limit 1)
                      for update skip locked)
         returning id, stack_id",
        busy as _,
        LEASE_DURATION.as_secs_f64(),
    );
    let rows = rows.fetch_all(db).await?;
    Ok(rows.first().map(|first| Claim {
        stack: first.stack_id.into(),
        wakeups: rows.iter().map(|row| row.id).collect(),
    }))
}

pub async fn release(db: &mut PgConnection, claim: &Claim) -> Result<()> {
    sqlx::query!("delete from stack_wakeups where id = any($1)", &claim.wakeups).execute(db).await?;
    Ok(())
}
