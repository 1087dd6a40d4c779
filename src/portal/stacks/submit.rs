//! Plans, admits and stores a component's request, under the approval of its stack's request.

use sqlx::PgConnection;

use crate::{
    model::{
        Actor, Growth, Operation, Phase, Plan, Request, ResourceId, Result, allow,
        rollout::{ComponentState, Mark, StackState},
        stack::{ComponentChange, PlannedComponent, StackApproval},
        stack_plan,
    },
    portal::{
        Portal,
        planning::{ComponentRevision, Quota},
        resources::{read_state, reserve_component},
    },
    store::{objects, requests, resources},
};

/// What a component needs next.
pub(super) enum Decision {
    /// It has its inputs already.
    Keep,
    Submit(Box<(Actor, Plan)>),
}

impl Portal {
    pub(super) async fn decide_step(
        &self,
        state: &StackState,
        component: &ComponentState,
    ) -> Result<Decision> {
        let planned = &component.progress.planned;
        let request = requests::get(&mut *self.db.acquire().await?, state.request_id).await?;
        let actor = Actor {
            triggered_by: request.triggered_by.clone(),
            ..Actor::standing_in(request.requester(), request.person)
        };
        let Some(mut plan) = self.plan_step(&actor, &request, state, component).await? else {
            return Ok(Decision::Keep);
        };
        // Whether the requester may read another stage was checked only for what the review knew.
        allow(
            plan.terms.source_stage.is_none() || plan.terms.source_stage == planned.source_stage,
            "It would take data from a stage that the stack's review did not show. Change the stack, so that it is reviewed again.",
        )?;
        plan.reason = Some(format!(
            "For revision {} of the stack {}, requested by {}.",
            request.revision, request.name, request.requested_by
        ));
        plan.is_expiry = request.is_expiry();
        plan.terms.stack = Some(StackApproval {
            stack_id: request.resource_id,
            request_id: request.id,
            approvals: planned.approvals.clone(),
            monthly_cost: planned.monthly_cost,
            cautions: planned.cautions.clone(),
            is_expiry: plan.is_expiry,
            is_rerun: plan.is_rerun,
        });
        let mut db = self.db.acquire().await?;
        let mut resource = None;
        if let Some(counted) = component.existing() {
            // The quota has room for what was reserved, even if it has been lowered since.
            let reserved =
                counted.monthly_cost.unwrap_or_default().max(planned.monthly_cost.unwrap_or_default());
            plan.growth = Growth::of(Operation::Update, Some(reserved), plan.monthly_cost);
            resource = Some(read_state(&mut db, counted.id).await?);
        }
        self.admit(&mut db, &actor, &mut plan, resource.as_ref(), Quota::Skip).await?;
        drop(db);
        if plan.revises.is_some() {
            self.verify(&mut plan).await?;
        }
        Ok(Decision::Submit(Box::new((actor, plan))))
    }

    /// `None` if the component has its inputs already.
    async fn plan_step(
        &self,
        actor: &Actor,
        request: &Request,
        state: &StackState,
        component: &ComponentState,
    ) -> Result<Option<Plan>> {
        let planned = &component.progress.planned;
        let existing = component.existing();
        let mut change = planned.change;
        if !planned.is_removal() {
            let stack = self.stored_plan(&mut *self.db.acquire().await?, request).await?;
            let inputs = stack_plan::final_inputs(planned, &stack, state)?;
            let catalog = self.clusters.get(&request.cluster)?.catalog();
            change = stack_plan::needed_change(
                &catalog,
                &stack.context,
                planned,
                &inputs,
                component.resource.as_ref(),
            )?
            .0;
            if change == ComponentChange::Unchanged {
                return Ok(None);
            }
            if change != ComponentChange::Replace || existing.is_none() {
                let revision = ComponentRevision {
                    planned,
                    inputs,
                    place: &stack.placement,
                    promoted_from: stack.promoted_from.as_ref(),
                    resource: existing,
                    reviewed_after: None,
                };
                return self.plan_component(actor, revision).await.map(Some);
            }
        }
        let Some(existing) = existing else { return Ok(None) };
        let db = &mut *self.db.acquire().await?;
        let resource = resources::get(db, existing.id).await?;
        self.plan_component_removal(db, actor, &resource, change).await.map(Some)
    }

    /// Stores the request, if there is one, and gives the component's mark afterwards. `tx` has locked the stack.
    pub(super) async fn submit_step(
        &self,
        tx: &mut PgConnection,
        stack: ResourceId,
        component: &ComponentState,
        decision: Decision,
    ) -> Result<Mark> {
        let resource_id = component.progress.mark.resource_id;
        let Decision::Submit(submission) = decision else {
            return Ok(Mark { resource_id, is_applied: true, ..Mark::default() });
        };
        let (actor, plan) = *submission;
        match component.existing().map(|resource| resource.phase) {
            None => {
                let planned = PlannedComponent {
                    monthly_cost: plan.monthly_cost,
                    ..component.progress.planned.clone()
                };
                reserve_component(tx, stack, &plan.placement, &planned, plan.resource_id, &plan.steps)
                    .await?;
            }
            // The names were claimed for the manifests of the review, which may have lacked values.
            Some(Phase::Requested) => {
                resources::lock(tx, plan.resource_id).await?;
                objects::release(tx, plan.resource_id).await?;
            }
            Some(_) => {}
        }
        self.store_request(tx, &actor, &plan).await?;
        Ok(Mark {
            resource_id: Some(plan.resource_id),
            request_id: Some(plan.id),
            is_applied: plan.operation != Operation::Delete,
            ..Mark::default()
        })
    }
}
