//! Holds the names and the quota of a stack's components, from its request's submission until each has a request of its own.
//! Call these under the stack's lock.

use sqlx::PgConnection;

use super::status;
use crate::{
    model::{
        Conflict, Labels, Operation, Phase, Placement, Plan, ResourceId, Result, Step,
        stack::PlannedComponent,
    },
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
        requester: None,
        labels: &Labels::new(),
    };
    resources::insert(tx, &new).await?;
    stacks::attach(tx, id, stack, planned).await?;
    claim_names(tx, &place.cluster, id, steps).await
}

/// Fails if a new resource would have the name of another in its place. A namespaced target prevents that by its own name.
pub async fn lock_name(tx: &mut PgConnection, plan: &Plan) -> Result<()> {
    let Plan { placement, offering, name, .. } = plan;
    let is_cluster_scoped = plan.steps.first().is_some_and(|target| target.object.is_cluster_scoped());
    if plan.operation == Operation::Create
        && is_cluster_scoped
        && resources::lock_name(tx, placement, offering, name, plan.resource_id).await?
    {
        return Err(Conflict::NameTaken.because(format!(
            "There is already a {offering} {name} in {}. Choose another name.",
            placement.namespace
        )));
    }
    Ok(())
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
