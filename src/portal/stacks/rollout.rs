//! One look at a stack: it records what has become ready, and takes each step that can be taken.

use std::time::Duration;

use serde_json::json;
use sqlx::PgConnection;

use super::submit::Decision;
use crate::{
    model::{
        Actor, Conflict, Error, Phase, RequestId, ResourceId, Result, describe_outage, render,
        rollout::{ComponentState, Mark, NextStep, Obstacle, StackState},
        stack::total_cost,
    },
    portal::{
        Portal,
        resources::{stack_state, status, update_reservations},
    },
    store::{
        requests, resources,
        stacks::{self, Claim},
    },
};

/// The wait before a step is tried again, if its obstacle can pass by itself.
const RETRY_INTERVAL: Duration = Duration::from_secs(3);
/// The wait after meeting the same obstacle again. A change of any component ends it early.
const LONG_RETRY_INTERVAL: Duration = Duration::from_secs(15);

impl Portal {
    pub async fn claim_stack(&self, busy: &[ResourceId]) -> Result<Option<Claim>> {
        Ok(stacks::claim(&mut *self.db.acquire().await?, busy).await?)
    }

    /// If this fails, the claim runs out and the stack is looked at again.
    pub async fn roll_out(&self, claim: &Claim) -> Result<()> {
        if let Some(state) = self.record_progress(claim.stack).await? {
            for component in &state.components {
                match state.next_step(component) {
                    Some(NextStep::Supersede(request)) => self.supersede(request).await?,
                    Some(NextStep::Apply | NextStep::Remove) => {
                        self.take_step(claim.stack, &state, component).await?
                    }
                    Some(NextStep::Finish) | None => {}
                }
            }
        }
        Ok(stacks::release(&mut *self.db.acquire().await?, claim).await?)
    }

    /// Marks the components that are done, and brings the stack's outputs, cost and health up to date.
    async fn record_progress(&self, id: ResourceId) -> Result<Option<StackState>> {
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, id).await?;
        let stack = resources::find(&mut tx, id).await?.filter(|stack| stack.phase != Phase::Deleted);
        let Some((stack, mut state)) = stack.zip(stack_state(&mut tx, id).await?) else { return Ok(None) };
        let catalog = self.clusters.catalog_or_local(&stack.cluster);
        let listing = catalog.offerings.get(&stack.offering);
        // The stack must not turn ready without its outputs, which a replica that has just started cannot evaluate.
        if listing.is_some_and(|listing| listing.blueprint.is_none() && listing.problem.is_none()) {
            stacks::wake(&mut tx, id, RETRY_INTERVAL).await?;
            status::refresh(&mut tx, id).await?;
            return Ok(tx.commit().await.map(|()| None)?);
        }
        let is_finishing = |one: &ComponentState| state.next_step(one) == Some(NextStep::Finish);
        let finishing: Vec<_> = state.components.iter().map(is_finishing).collect();
        if finishing.contains(&true) {
            for (component, finishes) in state.components.iter_mut().zip(finishing) {
                component.progress.mark.is_done |= finishes;
            }
            stacks::put_rollout(&mut tx, id, &state.rollout()).await?;
        }
        let outputs = match catalog.blueprint(&stack.offering) {
            _ if stack.phase == Phase::Deleting => json!({}),
            Some(blueprint) => {
                let scope = render::resource_context(&catalog, &stack, &json!({})).scope(&stack.inputs);
                blueprint.outputs(&scope.with("components", &state.variable())).into()
            }
            None => stack.outputs.clone(),
        };
        let total = total_cost(state.wanted().map(|one| one.resource.as_ref()?.monthly_cost));
        let cost = if state.is_done() && stack.phase == Phase::Live { total } else { stack.monthly_cost };
        stacks::set_totals(&mut tx, id, &outputs, cost).await?;
        status::refresh(&mut tx, id).await?;
        tx.commit().await?;
        Ok(Some(state))
    }

    async fn supersede(&self, id: RequestId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let request = requests::get(&mut tx, id).await?;
        self.cancel_if_possible(
            &mut tx,
            &Actor::system(),
            &request,
            "A later request of its stack replaces it.",
        )
        .await?;
        Ok(tx.commit().await?)
    }

    /// Plans outside any transaction, which must not wait for the cluster. A refusal becomes the component's obstacle.
    async fn take_step(
        &self,
        stack: ResourceId,
        state: &StackState,
        component: &ComponentState,
    ) -> Result<()> {
        let taken = match self.decide_step(state, component).await {
            Ok(decision) => self.commit_step(stack, state, component, Ok(decision)).await,
            Err(error) => Err(error),
        };
        let Err(error) = taken else { return Ok(()) };
        let obstacle = obstacle_of(error)?;
        if component.progress.mark.obstacle.as_ref() == Some(&obstacle) {
            return Ok(stacks::wake(&mut *self.db.acquire().await?, stack, LONG_RETRY_INTERVAL).await?);
        }
        self.commit_step(stack, state, component, Err(obstacle)).await
    }

    /// Does nothing if another replica, a retry or a later revision has moved the component since `seen` was read.
    async fn commit_step(
        &self,
        stack: ResourceId,
        seen: &StackState,
        component: &ComponentState,
        outcome: std::result::Result<Decision, Obstacle>,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, stack).await?;
        let Some(mut rollout) =
            stacks::rollout(&mut tx, stack).await?.filter(|now| now.request_id == seen.request_id)
        else {
            return Ok(());
        };
        let before = &component.progress;
        let unmoved = rollout
            .components
            .iter_mut()
            .find(|now| now.planned.component == before.planned.component && now.mark == before.mark);
        let Some(progress) = unmoved else { return Ok(()) };
        progress.mark = match outcome {
            Ok(decision) => self.submit_step(&mut tx, stack, component, decision).await?,
            Err(obstacle) => Mark { obstacle: Some(obstacle), ..before.mark.clone() },
        };
        wake_for(&mut tx, stack, &progress.mark).await?;
        stacks::put_rollout(&mut tx, stack, &rollout).await?;
        update_reservations(&mut tx, stack).await?;
        status::refresh(&mut tx, stack).await?;
        Ok(tx.commit().await?)
    }
}

async fn wake_for(tx: &mut PgConnection, stack: ResourceId, mark: &Mark) -> Result<()> {
    match mark.obstacle {
        None => status::wake_stack(tx, stack).await,
        Some(Obstacle::Passing(_)) => Ok(stacks::wake(tx, stack, RETRY_INTERVAL).await?),
        Some(Obstacle::Refusal(_)) => Ok(()),
    }
}

/// An error in Automat or its database is no obstacle of the component's, and is returned.
fn obstacle_of(error: Error) -> Result<Obstacle> {
    use Conflict::*;
    match error {
        Error::Internal(_) | Error::DatabaseUnreachable(_) => Err(error),
        Error::ClusterUnreachable(cause) => {
            Ok(Obstacle::Passing(format!("{} Automat keeps trying.", describe_outage(&cause))))
        }
        Error::Conflict(
            OpenRequest(_) | StaleRevision | WrongState | InUse | OfferingNotReady | TeamNotReady
            | PolicyNotReady | ConcurrentChange,
            why,
        ) => Ok(Obstacle::Passing(why)),
        invalid @ Error::Invalid(_) => Ok(Obstacle::Refusal(format!(
            "{invalid} A retry uses the expressions that were reviewed. If the stack's offering is wrong, update the stack once that is fixed."
        ))),
        refusal => Ok(Obstacle::Refusal(refusal.to_string())),
    }
}
