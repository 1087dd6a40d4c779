//! The locks that a change to a request takes. Take them in the order of this file, which keeps deadlocks rare.

use sqlx::PgConnection;

use crate::{
    model::{Actor, Conflict, Error, Plan, Request, Result},
    portal::resources::{claim_names, reserve_component},
    store::{people, references, requests, resources},
};

/// Keeps the actor from being offboarded until the transaction ends. Fails if that has happened already.
pub(super) async fn lock_actor(tx: &mut PgConnection, actor: &Actor) -> Result<()> {
    match actor.as_person() {
        Some(person) if !people::lock_if_active(tx, person).await? => Err(Error::SignedOut),
        _ => Ok(()),
    }
}

/// Locks the request and its resource against workers and other people, and reads the request again.
pub async fn lock_request(tx: &mut PgConnection, request: &Request) -> Result<Request> {
    resources::lock(tx, request.resource_id).await?;
    Ok(requests::lock(tx, request.id).await?)
}

/// Keeps the resources that the plan refers to from being deleted, and claims the names of its objects and components.
pub(super) async fn reserve(tx: &mut PgConnection, plan: &Plan) -> Result<()> {
    if let Some(revised) = plan.revises.as_ref().filter(|revised| !revised.refers_to.is_empty())
        && let Some(name) =
            references::lock_against_deletion(tx, &revised.refers_to, plan.resource_id).await?
    {
        return Err(Conflict::WrongState
            .because(format!("This refers to {name}, which is being deleted. Pick another.")));
    }
    claim_names(tx, &plan.placement.cluster, plan.resource_id, &plan.steps).await?;
    for planned in plan.terms.planned_components() {
        if let Some((id, steps)) = plan.to_reserve.iter().find(|(id, _)| planned.resource_id == Some(*id)) {
            reserve_component(tx, plan.resource_id, &plan.placement, planned, *id, steps).await?;
        }
    }
    Ok(())
}
