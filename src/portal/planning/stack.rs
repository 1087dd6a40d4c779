//! Plans and admits each component of a stack, so that one review shows all that the stack's request leads to.

use sqlx::PgConnection;

use super::{component::ComponentRevision, quota::Quota};
use crate::{
    catalog::Requirement,
    model::{
        Actor, Conflict, Error, Growth, Operation, Phase, Plan, Resource, ResourceId, ResourceState, Result,
        WhoKind,
        lifetime::Limits,
        rollout::{ComponentState, StackState},
        stack::{ComponentChange, PlannedComponent, total_cost},
        stack_plan,
    },
    portal::{
        Portal,
        resources::{read_state, stack_state},
    },
    store::{requests, resources, stacks},
};

/// How a stack's components are planned.
#[derive(Clone, Copy)]
pub(super) struct Review {
    /// Whether they take over the fields that someone else manages.
    pub overwrite: bool,
    /// Whether each is tried against the cluster. A preview skips that.
    pub has_dry_run: bool,
}

impl Portal {
    /// Adds what a plan for a stack means for its components. Any other plan stays as it is.
    pub(super) async fn with_components(
        &self,
        actor: &Actor,
        mut plan: Plan,
        review: Review,
    ) -> Result<Plan> {
        if matches!(plan.operation, Operation::SetLifetime | Operation::Unprotect) && !plan.terms.unchanged {
            return self.with_inherited_approvals(actor, plan).await;
        }
        let served = self.clusters.catalog_or_local(&plan.placement.cluster);
        let Some((blueprint, stack)) =
            served.blueprint(&plan.offering).and_then(|one| Some((one, one.stack.as_ref()?)))
        else {
            return Ok(plan);
        };
        if plan.revises.is_none() {
            return Ok(plan);
        }
        let mut db = self.db.acquire().await?;
        if plan.operation == Operation::Create
            && stacks::is_name_taken(&mut db, &plan.placement, &plan.name).await?
        {
            return Err(plan.stack_name_taken());
        }
        let current = stack_state(&mut db, plan.resource_id).await?;
        let current = current.as_ref();
        let wanted = stack_plan::wanted_components(&served, stack, &plan, current)?;
        if let Some(current) = current
            && is_noop(&mut db, &plan, &blueprint.version, current, &wanted).await?
        {
            return Ok(Plan {
                monthly_cost: plan.terms.changes.as_ref().and_then(|changes| changes.monthly_cost_before),
                ..plan
            }
            .into_noop());
        }
        drop(db);

        let catalog = self.catalog();
        let spec = catalog.offerings.get(&plan.offering).map(|listing| &listing.offering.spec);
        let limits = Limits::of(&catalog, &plan.context, spec);
        let mut components: Vec<PlannedComponent> = Vec::new();
        for (mut planned, declared) in wanted
            .into_iter()
            .filter_map(|one| stack.component(&one.component).map(|declared| (one, declared)))
        {
            planned.overwrite = review.overwrite;
            if planned.change == ComponentChange::Create {
                let refuse = |error| stack_plan::naming(error, &planned.component);
                limits.must_fit_component(&catalog, &planned.offering).map_err(refuse)?;
            }
            if planned.change != ComponentChange::Unchanged {
                self.review_component(actor, &mut plan, &mut planned, &components, current, review)
                    .await
                    .map_err(|error| stack_plan::in_component(error, declared))?;
            }
            components.push(planned);
        }
        plan.monthly_cost = total_cost(components.iter().map(|planned| planned.monthly_cost));
        plan.growth = plan.growth.with_costs_of(plan.component_growths.iter().map(|(_, growth)| *growth));
        let mut removals = self
            .review_removals(
                &mut *self.db.acquire().await?,
                actor,
                current,
                &components,
                ComponentChange::Delete,
            )
            .await?;
        for removal in removals.iter_mut().filter(|removal| !removal.is_run) {
            removal.cautions.push("This component is deleted, with the data in it.".into());
            plan.terms.destructive = true;
        }
        plan.terms.components = Some([components, removals].concat());
        Ok(plan)
    }

    /// The components inherit a lifetime or a loss of protection, so each needs what it would need for its own.
    async fn with_inherited_approvals(&self, actor: &Actor, mut stack: Plan) -> Result<Plan> {
        let db = &mut *self.db.acquire().await?;
        let current = stack_state(db, stack.resource_id).await?;
        for component in current.iter().flat_map(|current| &current.components) {
            let Some(existing) = component.existing() else { continue };
            let resource = resources::get(db, existing.id).await?;
            let mut plan =
                Plan { is_by_stack: true, ..self.plan_without_steps(actor, &resource, stack.operation) };
            plan.terms.lifetime_seconds = stack.terms.lifetime_seconds;
            // The stack's own admission has the hard checks, which would refuse a component that is still to come.
            self.admit(db, actor, &mut plan, None, Quota::Skip)
                .await
                .map_err(|error| stack_plan::naming(error, component.key()))?;
            stack.inherited_approvals.extend(plan.approvals);
        }
        Ok(stack)
    }

    /// Fills in what the component's own request would cost and need, and adds its manifests to the stack's plan.
    async fn review_component(
        &self,
        actor: &Actor,
        stack: &mut Plan,
        planned: &mut PlannedComponent,
        earlier: &[PlannedComponent],
        current: Option<&StackState>,
        review: Review,
    ) -> Result<()> {
        let state = current.and_then(|current| current.component(&planned.component));
        let existing = state.and_then(ComponentState::existing);
        let revision = ComponentRevision {
            planned,
            inputs: stack_plan::with_stand_ins(planned, state.and_then(|state| state.resource.as_ref())),
            place: &stack.placement,
            promoted_from: stack.promoted_from.as_ref(),
            resource: existing.filter(|resource| {
                planned.change == ComponentChange::Update || resource.phase == Phase::Requested
            }),
            reviewed_after: Some(earlier),
        };
        let mut plan = self.plan_component(actor, revision).await?;
        let mut db = self.db.acquire().await?;
        let resource = match existing.filter(|_| plan.operation != Operation::Create) {
            Some(resource) => Some(state_within(&mut db, resource.id, current).await?),
            None => None,
        };
        self.admit(&mut db, actor, &mut plan, resource.as_ref(), Quota::Skip).await?;
        if let Some(replaced) = state.filter(|_| planned.change == ComponentChange::Replace) {
            plan.approvals.extend(
                self.review_removal(&mut db, actor, replaced, current, ComponentChange::Replace)
                    .await?
                    .approvals,
            );
        }
        drop(db);
        if review.has_dry_run && plan.revises.is_some() {
            match self.verify(&mut plan).await {
                // The names are the component's own: its run is replaced, or its creation is under way.
                Err(Error::Conflict(Conflict::NameTaken, _))
                    if existing.is_some() && plan.operation == Operation::Create => {}
                verified => verified?,
            }
        }
        let growth = match existing {
            Some(counted) if !counted.succeeded => {
                Growth::of(Operation::Update, counted.monthly_cost, plan.monthly_cost)
            }
            _ => plan.growth,
        };
        stack.component_growths.push((planned.offering.clone(), growth));
        // A run that has gone stands for its success, unless it is certain to run again.
        if existing.is_none() && (planned.change == ComponentChange::Create || planned.known_later.is_empty())
        {
            planned.resource_id = Some(plan.resource_id);
            stack.to_reserve.push((plan.resource_id, plan.steps));
        }
        stack.manifests.extend_from_slice(&plan.manifests);
        stack.terms.record(&plan.terms.live_changes);
        stack.terms.destructive |= plan.terms.destructive;
        stack.drift.is_reverted |= plan.drift.is_reverted;
        planned.manifests = plan.manifests;
        planned.monthly_cost = plan.monthly_cost;
        planned.approvals = Requirement::union(plan.approvals);
        planned.cautions = plan.terms.cautions;
        planned.source_stage = plan.terms.source_stage;
        Ok(())
    }

    /// Like `plan_delete`, for any resource. A stack's plan gets the removal of each component.
    pub(in crate::portal) async fn plan_delete_with_components(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        resource: &Resource,
        orphan: bool,
    ) -> Result<Plan> {
        let mut plan = self.plan_delete(db, actor, resource, orphan).await?;
        if resource.is_stack {
            let change = if orphan { ComponentChange::Orphan } else { ComponentChange::Delete };
            // Admission refuses a protected stack in its own name, which says more than a component's refusal.
            let current = if resource.protected { None } else { stack_state(db, resource.id).await? };
            plan.terms.components =
                Some(self.review_removals(db, actor, current.as_ref(), &[], change).await?);
        }
        Ok(plan)
    }

    /// The entries that remove each component that `wanted` lacks, each admitted under its own guards.
    async fn review_removals(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        current: Option<&StackState>,
        wanted: &[PlannedComponent],
        change: ComponentChange,
    ) -> Result<Vec<PlannedComponent>> {
        let mut removals = Vec::new();
        for state in stack_plan::unwanted(current, wanted) {
            let reviewed = self.review_removal(db, actor, state, current, change).await;
            removals.push(reviewed.map_err(|error| stack_plan::naming(error, state.key()))?);
        }
        Ok(removals)
    }

    async fn review_removal(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        state: &ComponentState,
        current: Option<&StackState>,
        change: ComponentChange,
    ) -> Result<PlannedComponent> {
        let mut planned = state.progress.planned.removal(change, state.progress.mark.resource_id);
        planned.after = current.map(|current| current.existing_before(state)).unwrap_or_default();
        let Some(existing) = state.existing() else { return Ok(planned) };
        let resource = resources::get(db, existing.id).await?;
        let mut plan = self.plan_component_removal(db, actor, &resource, change).await?;
        plan.is_expiry = actor.who.kind == WhoKind::System;
        let resource = state_within(db, existing.id, current).await?;
        self.admit(db, actor, &mut plan, Some(&resource), Quota::Skip).await?;
        planned.approvals = plan.approvals;
        Ok(planned)
    }
}

/// A component's state as the rollout will find it: after its open request, and after the other components have let go of it.
async fn state_within(
    db: &mut PgConnection,
    id: ResourceId,
    stack: Option<&StackState>,
) -> Result<ResourceState> {
    let mut state = read_state(db, id).await?;
    let siblings =
        stack.iter().flat_map(|stack| &stack.components).filter_map(|one| one.progress.mark.resource_id);
    let siblings: Vec<_> = siblings.collect();
    state.users.retain(|user| !siblings.contains(&user.id));
    Ok(ResourceState { open_request: None, ..state })
}

/// Whether the stack has, or is on its way to, all that the plan asks for.
async fn is_noop(
    db: &mut PgConnection,
    plan: &Plan,
    version: &str,
    current: &StackState,
    wanted: &[PlannedComponent],
) -> Result<bool> {
    let has_same_inputs = plan.terms.changes.as_ref().is_some_and(|changes| changes.inputs.is_empty());
    if !has_same_inputs || current.is_stopped() {
        return Ok(false);
    }
    if current.is_done() {
        let is_unchanged = |planned: &PlannedComponent| planned.change == ComponentChange::Unchanged;
        return Ok(wanted.iter().all(is_unchanged) && current.differences_from(wanted).is_empty());
    }
    let under_way = requests::get(db, current.request_id).await?.revises;
    Ok(under_way.is_some_and(|revised| revised.offering_version == version))
}
