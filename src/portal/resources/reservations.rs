//! Holds the names and the quota of a stack's components, from its request's submission until each has a request of its own.
//! Call these under the stack's lock.

use sqlx::PgConnection;

use super::status;
use crate::{
    model::{Labels, Phase, Placement, ResourceId, Result, Step, stack::PlannedComponent},
    store::{objects, requests, resources, stacks},
};

/// Adds the resource `id` as a component that has no request yet, and claims the names of the objects in `steps`.
pub async fn reserve_component(
    tx: &mut PgConnection,
    stack: ResourceId,
    place: &Placement,
    planned: &PlannedComponent,
    id: ResourceId,
    steps: &[Step],
) -> Result<()> {
    let target = steps.first().ok_or_else(|| anyhow::anyhow!("the plan for a new component has no steps"))?;
    let new = resources::New {
        id,
        offering: &planned.offering,
        team: &place.team,
        name: &planned.name,
        cluster: &place.cluster,
        namespace: &place.namespace,
        target: &target.object.kind.target,
        inputs: &planned.inputs,
        monthly_cost: planned.monthly_cost,
        owner: None,
        labels: &Labels::new(),
    };
    resources::insert(tx, &new).await?;
    stacks::attach(tx, id, stack, planned).await?;
    claim_names(tx, &place.cluster, id, steps).await
}

pub async fn claim_names(tx: &mut PgConnection, cluster: &str, id: ResourceId, steps: &[Step]) -> Result<()> {
    for step in steps {
        if let Some(manifest) = step.manifest()
            && !objects::claim(tx, cluster, &step.object, id, step.role, manifest).await?
        {
            return Err(step.object.name_taken());
        }
    }
    Ok(())
}

/// Keeps what the stack's rollout and its open request still need, and frees the rest.
pub async fn update_reservations(tx: &mut PgConnection, stack: ResourceId) -> Result<()> {
    let (rollout, open) = (stacks::rollout(tx, stack).await?, requests::open(tx, stack).await?);
    let ahead =
        rollout.iter().flat_map(|rollout| &rollout.components).filter(|progress| !progress.mark.is_applied);
    let requested = open.iter().flat_map(|request| request.terms.planned_components());
    let (ids, costs): (Vec<_>, Vec<_>) = ahead
        .map(|progress| (&progress.planned, progress.mark.resource_id))
        .chain(requested.map(|planned| (planned, planned.resource_id)))
        .filter(|(planned, _)| !planned.is_removal())
        .filter_map(|(planned, id)| Some((id?, planned.monthly_cost.unwrap_or_default())))
        .unzip();
    stacks::reserve_costs(tx, stack, &ids, &costs).await?;
    for id in stacks::unwanted_reservations(tx, stack, &ids).await? {
        resources::set_phase(tx, id, Phase::Deleted).await?;
        status::refresh(tx, id).await?;
    }
    Ok(())
}
