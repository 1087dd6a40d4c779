//! Records what has become of an object that an action created.

use crate::{
    health::Health,
    model::{ActionOutcome, Object, ObservedState, Result},
    portal::notifications::notices,
    store::{objects, requests, timeline},
};

/// Records the result of an action's object on its request and in the timeline, which outlast the object.
pub(super) async fn record_action_result(
    tx: &mut sqlx::PgConnection,
    object: &Object,
    observed: &ObservedState,
) -> Result<()> {
    // An object that is cleaned up after it has ended keeps its result.
    let has_ended = object.observed.health.is_some_and(|health| health.is_healthy() || health.is_unhealthy());
    let is_going = matches!(observed.health, Some(Health::Deleting | Health::Missing));
    let was_going = object.observed.health == Some(Health::Deleting);
    if let Some(health) = observed.health.filter(|_| !(is_going && (has_ended || was_going))) {
        let outcome = match is_going {
            true => Health::Missing.because("It was removed before it had finished."),
            false => health.because(&observed.reason),
        };
        let outcome = ActionOutcome {
            object: object.reference.to_string(),
            health: outcome.health,
            reason: outcome.reason,
        };
        requests::set_outcome(tx, object.resource_id, &object.reference, &outcome).await?;
    }
    match observed.health {
        Some(Health::Missing) => objects::release_one(tx, &object.cluster, &object.reference).await?,
        Some(health)
            if (health.is_healthy() || health.is_unhealthy())
                && object.observed.health != observed.health =>
        {
            let message = format!("{}: {}", object.reference, observed.reason);
            let entry = timeline::New { health: Some(health), ..timeline::Kind::Product.entry(&message) };
            if timeline::add_observation(tx, object.resource_id, entry).await? && health == Health::Failed {
                notices::of_resource(tx, object.resource_id, crate::crd::Event::Failed, &message).await?;
            }
        }
        _ => {}
    }
    Ok(())
}
