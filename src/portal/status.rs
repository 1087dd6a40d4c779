//! A resource's health, which follows from its phase and from what was last seen of its objects.

use serde_json::Value;
use sqlx::PgConnection;

use super::{Result, notices};
use crate::{
    crd::{Event, revision_of},
    health::{Health, Verdict, one_line},
    store::{
        ResourceId,
        news::{self, News},
        objects::{self, Object, Role},
        requests::{self, Failure, Operation, Request, State},
        resources::{self, Locked, Phase},
        revisions, timeline,
    },
};

/// Gives a request its final state, and moves its resource on accordingly.
pub(super) async fn end_request(
    tx: &mut PgConnection,
    request: &Request,
    state: State,
    error: Option<&Failure>,
) -> Result<()> {
    requests::set_state(tx, request.id, state, error).await?;
    if request.state == State::Checking {
        crate::store::checks::cancel_running(tx, request.id).await?;
    }
    let delivered = state == State::Delivered;
    // The target is the first step. Once it has the new revision, so has the resource.
    match request.revises.as_ref().filter(|_| request.steps_done > 0) {
        Some(revised) => {
            revisions::take_effect(tx, request.resource_id, request.revision, revised, request.monthly_cost)
                .await?
        }
        None if !delivered => objects::release_undelivered(tx, request.resource_id).await?,
        None => {}
    }
    let phase = match request.operation {
        Operation::Create if delivered || request.steps_done > 0 => Phase::Live,
        Operation::Create => Phase::Deleted,
        Operation::Delete if delivered && request.steps.is_empty() => Phase::Deleted,
        Operation::Delete if delivered => Phase::Deleting,
        _ => return Ok(()),
    };
    Ok(resources::set_phase(tx, request.resource_id, phase).await?)
}

/// Works the health out again, records a change, and wakes the pages that show the resource.
pub(super) async fn refresh(tx: &mut PgConnection, id: ResourceId) -> Result<()> {
    let resource = resources::lock(tx, id).await?;
    refresh_locked(tx, id, resource).await
}

/// The same, for a caller that has not changed the resource's row since it locked it.
pub(super) async fn refresh_locked(
    tx: &mut PgConnection,
    id: ResourceId,
    mut resource: Locked,
) -> Result<()> {
    let objects = objects::of(tx, id).await?;
    // What the portal does not manage is not missed when it goes, and nor is a run that its engine clears away.
    let may_go = resource.phase == Phase::Deleting
        || ((!resource.managed || resource.finished)
            && requests::latest(tx, id).await?.is_none_or(|latest| latest.is_final));
    if may_go && objects.iter().all(|object| object.seen.health == Some(Health::Missing)) {
        resource.phase = Phase::Deleted;
        resources::set_phase(tx, id, Phase::Deleted).await?;
    }
    let verdict = match resource.phase {
        Phase::Requested => match requests::latest(tx, id).await?.map(|request| request.state) {
            Some(State::AwaitingMerge) => {
                Health::Pending.because("Waiting for its pull request to be merged.")
            }
            Some(State::Checking) => Health::Pending.because("Its checks are running."),
            Some(State::AwaitingApproval) => Health::Pending.because("Waiting for approval."),
            _ => Health::Pending.because(resources::UNDELIVERED),
        },
        Phase::Live => match while_live(&resource, &objects) {
            // The watch can be quicker than the record of the delete that it reports.
            Verdict { health: Health::Missing | Health::Degraded, .. }
                if objects.iter().any(|object| object.seen.health == Some(Health::Missing))
                    && requests::latest(tx, id).await?.is_some_and(|latest| {
                        latest.operation == Operation::Delete
                            && (latest.state == State::AwaitingMerge
                                || (latest.state == State::Queued && latest.attempts > 0))
                    }) =>
            {
                Health::Deleting.because("It is being deleted.")
            }
            verdict => verdict,
        },
        Phase::Deleting => while_deleting(&resource, &objects),
        Phase::Deleted => {
            objects::release(tx, id).await?;
            Health::Deleted.because(epitaph(requests::latest(tx, id).await?))
        }
    };
    let seen = objects.first().map(|target| &target.seen);
    let finished = seen
        .filter(|seen| seen.health != Some(Health::Missing))
        .map_or(resource.finished, |seen| seen.finished && resource.phase == Phase::Live);
    if finished != resource.finished {
        resources::set_finished(tx, id, finished).await?;
    }
    let observed_revision = seen.and_then(|seen| seen.revision).or(resource.observed_revision);
    let no_outputs = Value::Object(Default::default());
    let outputs = seen.filter(|_| resource.phase != Phase::Deleted).map_or(&no_outputs, |seen| &seen.outputs);
    if verdict.health != resource.health {
        let entry =
            timeline::New { health: Some(verdict.health), ..timeline::Kind::Health.saying(&verdict.reason) };
        // The end must stand on its own line, however much came before it.
        let is_news = match verdict.health {
            Health::Deleted => timeline::add(tx, id, entry).await.map(|()| true)?,
            _ => timeline::add_observation(tx, id, entry).await?,
        };
        let is_first_ready = verdict.health.is_healthy() && requests::mark_ready(tx, id).await?;
        // Of a resource that flaps, people have heard enough.
        if is_news || is_first_ready {
            notices::of_health(tx, id, &verdict, is_first_ready).await?;
        }
    }
    let drifts = objects
        .iter()
        .filter(|object| {
            resource.phase == Phase::Live
                && (resource.git.is_none() || object.seen.revision >= Some(resource.revision))
        })
        .filter_map(|object| object.seen.drift.as_array());
    let drift: Value = drifts.flatten().cloned().collect();
    if drift != resource.drift && resource.phase == Phase::Live && verdict.health != Health::Missing {
        let words = drift_in_words(&drift);
        // The values stay in the portal.
        if timeline::add_observation(tx, id, timeline::Kind::Drift.saying(&words)).await?
            && resource.drift == serde_json::json!([])
        {
            let paths: Vec<_> =
                drift.as_array().into_iter().flatten().filter_map(|change| change["path"].as_str()).collect();
            notices::of_resource(
                tx,
                id,
                Event::Drifted,
                &one_line(&format!("It differs from what was approved in {}.", paths.join(", "))),
            )
            .await?;
        }
    }
    if drift != resource.drift
        || (verdict.health, &verdict.reason, observed_revision, outputs)
            != (resource.health, &resource.reason, resource.observed_revision, &resource.outputs)
    {
        resources::set_status(tx, id, &verdict, observed_revision, outputs, &drift).await?;
    }
    Ok(news::announce(tx, News::Resource { id, team: resource.team }).await?)
}

fn while_live(resource: &Locked, objects: &[Object]) -> Verdict {
    let verdict_of = |object: &Object| match object.seen.health {
        _ if resource.git.is_some() && object.uid.is_none() => {
            Health::Pending.because(awaiting_sync(resource))
        }
        Some(health)
            if resource.git.is_some()
                && health != Health::Missing
                && object.seen.revision < Some(resource.revision) =>
        {
            Health::Progressing.because(awaiting_sync(resource))
        }
        None if !resource.managed => Health::Unknown.because("It has just been found, and not judged yet."),
        None if object.uid.is_none() => Health::Missing.because("It was never delivered. Retry the request."),
        None => Health::Pending.because("Delivered. Waiting for the cluster's first word on it."),
        Some(health) if health != Health::Missing && object.seen.revision < Some(resource.revision) => {
            Health::Progressing
                .because(format!("Waiting to see revision {} in the cluster.", resource.revision))
        }
        Some(health) if health != Health::Missing && object.seen.generation < object.awaited_generation => {
            Health::Progressing.because("Waiting to see the action's change in the cluster.")
        }
        Some(health) => health.because(object.seen.explanation.as_ref().unwrap_or(&object.seen.reason)),
    };
    let target = objects.first().map_or_else(|| Health::Unknown.because("It has no object."), verdict_of);
    let is_only_requested =
        |object: &Object| object.uid.is_none() && revision_of(&object.manifest) > Some(resource.revision);
    // Many companions never report readiness, so only plain trouble in one counts against the whole.
    let mut companions =
        objects.iter().filter(|object| object.role == Role::Companion && !is_only_requested(object));
    let is_unsynced =
        |object: &Object| object.uid.is_none() || object.seen.revision < Some(resource.revision);
    match companions
        .clone()
        .map(|object| (object, verdict_of(object)))
        .find(|(_, verdict)| verdict.health.is_trouble())
    {
        Some((companion, trouble)) if target.health.is_healthy() => {
            Health::Degraded.because(format!("{}: {}", companion.reference, trouble.reason))
        }
        _ if target.health.is_healthy() && resource.git.is_some() && companions.any(is_unsynced) => {
            Health::Progressing.because(awaiting_sync(resource))
        }
        _ => target,
    }
}

fn awaiting_sync(resource: &Locked) -> String {
    format!(
        "Waiting for the sync of commit {}.",
        resource.git.as_ref().and_then(|git| git.short_commit()).unwrap_or_default()
    )
}

fn while_deleting(resource: &Locked, objects: &[Object]) -> Verdict {
    if resource.git.is_some() && objects.iter().all(|object| object.seen.health != Some(Health::Deleting)) {
        return Health::Deleting
            .because(format!("{} It must prune what Git no longer has.", awaiting_sync(resource)));
    }
    let lingering = objects.iter().find(|object| object.seen.health == Some(Health::Deleting));
    Health::Deleting.because(lingering.map_or("It is being deleted.", |object| {
        object.seen.explanation.as_ref().unwrap_or(&object.seen.reason)
    }))
}

fn epitaph(last: Option<Request>) -> String {
    match last {
        Some(Request { operation: Operation::Create, state, steps_done: 0, .. }) => {
            format!("It was never made: the request ended as {state}.")
        }
        Some(Request { steps, .. }) if steps.is_empty() => {
            "The portal has let go of it. Its objects were left in the cluster.".into()
        }
        _ => "It has been deleted.".into(),
    }
}

fn drift_in_words(drift: &Value) -> String {
    let changes = drift.as_array().into_iter().flatten().map(|change| {
        let (path, by) =
            (change["path"].as_str().unwrap_or_default(), change["manager"].as_str().unwrap_or("Someone"));
        if change["live"].is_null() {
            format!("{path} was removed.")
        } else {
            format!("{by} changed {path} from {} to {}.", change["approved"], change["live"])
        }
    });
    let changes = one_line(&changes.collect::<Vec<_>>().join(" "));
    if changes.is_empty() { "It matches what was approved again.".into() } else { changes }
}
