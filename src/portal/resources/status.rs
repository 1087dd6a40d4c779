//! Stores a resource's health, outputs and drift, and records their changes. `model::status` has the rules.

use std::time::Duration;

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::stack_state::stack_state;
use crate::{
    crd::Event,
    health::{Health, Verdict},
    model::{Object, Phase, ResourceId, Result, StoredResource, rollout::StackState, status},
    portal::{Portal, notifications::notices},
    store::{
        lifetimes, objects, requests, resources,
        signals::{self, ChangeSignal},
        stacks, timeline,
    },
    values::one_line,
};

/// How long a flapping resource must keep one health before that is notified.
const SETTLED_AFTER: Duration = Duration::from_secs(30);

/// Recomputes the status, records any change, and wakes the pages that show the resource.
pub async fn refresh(tx: &mut PgConnection, id: ResourceId) -> Result<()> {
    let resource = resources::lock(tx, id).await?;
    refresh_locked(tx, id, resource).await
}

/// Like [`refresh`], for a caller that has not changed the resource's row since it locked it.
pub async fn refresh_locked(
    tx: &mut PgConnection,
    id: ResourceId,
    mut resource: StoredResource,
) -> Result<()> {
    if resource.is_stack {
        return refresh_stack(tx, id, resource).await;
    }
    let objects = objects::of(tx, id).await?;
    if status::all_missing(&objects) && ends_with_its_objects(tx, id, &resource).await? {
        resource.phase = Phase::Deleted;
        resources::set_phase(tx, id, Phase::Deleted).await?;
    }
    if resource.phase == Phase::Deleted {
        objects::release(tx, id).await?;
    }
    let verdict = judge(tx, id, &resource, &objects).await?;
    let target = objects.first();
    if let Some(target) = target.filter(|target| !target.is_missing()) {
        let finished = target.observed.finished && resource.phase == Phase::Live;
        if finished != resource.finished {
            resources::set_finished(tx, id, finished).await?;
            resource.finished = finished;
        }
    }
    let is_idle = resource.phase == Phase::Live && target.is_some_and(|target| target.observed.idle);
    if is_idle != resource.is_idle {
        resources::set_idle(tx, id, is_idle).await?;
    }
    if resource.finished
        && resource.git.is_some()
        && let Some(delay) = target.and_then(status::retirement_delay)
    {
        lifetimes::retire_within(tx, id, delay).await?;
    }
    if verdict.health != resource.health {
        record_health(tx, id, &resource, &verdict).await?;
    }
    let drift = status::drift_of(&resource, &objects);
    if drift != resource.drift && resource.phase == Phase::Live && verdict.health != Health::Missing {
        record_drift(tx, id, &resource.drift, &drift).await?;
    }
    let observed_revision = target.and_then(|target| target.observed.revision).or(resource.observed_revision);
    let is_gone = resource.phase == Phase::Deleted || target.is_none_or(Object::is_missing);
    let outputs = match target {
        // A stack reads a run's outputs also after a TTL has removed it.
        _ if is_gone && resource.finished && resource.parent_id.is_some() => &resource.outputs,
        Some(target) if resource.phase != Phase::Deleted => &target.observed.outputs,
        _ => &json!({}),
    };
    let before =
        (resource.health, &resource.reason, resource.observed_revision, &resource.outputs, &resource.drift);
    if before != (verdict.health, &verdict.reason, observed_revision, outputs, &drift) {
        resources::set_status(tx, id, &verdict, observed_revision, outputs, &drift).await?;
    }
    // Even with the same status, because the rollout also waits for a component's request to end.
    if let Some(stack) = resource.parent_id {
        wake_stack(tx, stack).await?;
    }
    Ok(signals::send(tx, ChangeSignal::Resource { id, team: resource.team }).await?)
}

/// Has the stack worker look at the stack, once the transaction has committed.
pub async fn wake_stack(tx: &mut PgConnection, stack: ResourceId) -> Result<()> {
    stacks::wake(tx, stack, Duration::ZERO).await?;
    Ok(signals::send(tx, ChangeSignal::Stacks).await?)
}

/// A stack has no objects, so its health follows from its components. Its worker writes its outputs.
async fn refresh_stack(tx: &mut PgConnection, id: ResourceId, mut stack: StoredResource) -> Result<()> {
    let state = stack_state(tx, id).await?;
    let is_done = state.as_ref().is_some_and(StackState::is_done);
    if stack.phase == Phase::Deleting && is_done {
        stack.phase = Phase::Deleted;
        resources::set_phase(tx, id, Phase::Deleted).await?;
    }
    let verdict = match &state {
        Some(state) if stack.phase != Phase::Deleted => state.verdict(stack.phase),
        _ => judge(tx, id, &stack, &[]).await?,
    };
    if verdict.health != stack.health {
        record_health(tx, id, &stack, &verdict).await?;
    }
    let observed_revision = if is_done { Some(stack.revision) } else { stack.observed_revision };
    if (stack.health, &stack.reason, stack.observed_revision)
        != (verdict.health, &verdict.reason, observed_revision)
    {
        resources::set_status(tx, id, &verdict, observed_revision, &stack.outputs, &stack.drift).await?;
    }
    Ok(signals::send(tx, ChangeSignal::Resource { id, team: stack.team }).await?)
}

/// An unmanaged object, or a finished run that its engine cleans up, is not reported as missing when it goes.
/// A run that is in Git ends only through a request that removes its files.
async fn ends_with_its_objects(
    tx: &mut PgConnection,
    id: ResourceId,
    resource: &StoredResource,
) -> Result<bool> {
    if resource.phase == Phase::Deleting {
        return Ok(true);
    }
    let is_over = resource.finished && resource.git.is_none();
    Ok((!resource.managed || is_over) && requests::open_state(tx, id).await?.is_none())
}

async fn judge(
    tx: &mut PgConnection,
    id: ResourceId,
    resource: &StoredResource,
    objects: &[Object],
) -> Result<Verdict> {
    Ok(match resource.phase {
        Phase::Requested => match requests::open_state(tx, id).await? {
            None if resource.parent_id.is_some() => Health::Pending.because(status::AWAITING_STACK),
            open => status::while_requested(open),
        },
        Phase::Live => {
            let verdict = status::while_live(resource, objects);
            let lacks_an_object = matches!(verdict.health, Health::Missing | Health::Degraded)
                && objects.iter().any(Object::is_missing);
            // The watch can report a deletion before delivery has recorded it.
            if lacks_an_object
                && requests::open(tx, id).await?.is_some_and(|open| status::is_delete_under_way(&open))
            {
                Health::Deleting.because("It is being deleted.")
            } else {
                verdict
            }
        }
        Phase::Deleting => status::while_deleting(resource, objects),
        Phase::Deleted => match requests::latest(tx, id).await? {
            None if resource.parent_id.is_some() => {
                Health::Deleted.because("It was never created, because its stack no longer needs it.")
            }
            latest => {
                if latest.as_ref().is_some_and(|latest| latest.is_orphaning) {
                    resources::set_orphaned(tx, id).await?;
                }
                Health::Deleted.because(status::deleted_reason(latest.as_ref()))
            }
        },
    })
}

async fn record_health(
    tx: &mut PgConnection,
    id: ResourceId,
    resource: &StoredResource,
    verdict: &Verdict,
) -> Result<()> {
    let entry =
        timeline::New { health: Some(verdict.health), ..timeline::Kind::Health.entry(&verdict.reason) };
    if verdict.health == Health::Deleted {
        // The deletion always gets an entry of its own, even if the health was flapping.
        return Ok(timeline::add(tx, id, entry).await?);
    }
    let is_flapping = !timeline::add_observation(tx, id, entry).await?;
    let is_first_ready = verdict.health.is_healthy() && requests::mark_ready(tx, id).await?;
    // The stack's own notice names the component.
    if resource.parent_id.is_some() {
        return Ok(());
    }
    let is_withheld = is_flapping && !is_first_ready;
    if is_withheld != resource.notice_withheld {
        resources::set_notice_withheld(tx, id, is_withheld).await?;
    }
    if !is_withheld {
        notices::of_health(tx, id, verdict, is_first_ready).await?;
    }
    Ok(())
}

impl Portal {
    /// Sends the notice for each flapping resource whose health has settled.
    pub async fn notify_settled(&self) -> Result<()> {
        loop {
            let mut tx = self.db.begin().await?;
            let Some(id) = resources::lock_settled(&mut tx, SETTLED_AFTER).await? else { return Ok(()) };
            let resource = resources::lock(&mut tx, id).await?;
            resources::set_notice_withheld(&mut tx, id, false).await?;
            notices::of_health(&mut tx, id, &resource.health.because(resource.reason), false).await?;
            tx.commit().await?;
        }
    }
}

async fn record_drift(tx: &mut PgConnection, id: ResourceId, before: &Value, drift: &Value) -> Result<()> {
    let is_flapping =
        !timeline::add_observation(tx, id, timeline::Kind::Drift.entry(&status::drift_in_words(drift)))
            .await?;
    if is_flapping || *before != json!([]) {
        return Ok(());
    }
    // A notification leaves the portal, so it names the paths and not their values.
    let paths: Vec<_> =
        drift.as_array().into_iter().flatten().filter_map(|change| change["path"].as_str()).collect();
    let detail = one_line(&format!("It differs from what was approved in {}.", paths.join(", ")));
    notices::of_resource(tx, id, Event::Drifted, &detail).await
}
