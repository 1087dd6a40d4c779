//! Retrying a failed request, from the check or the step that failed.
//!
//! The stored manifests are not rendered again, but the request is admitted again under today's policy.

use serde_json::{Map, Value, json};
use sqlx::PgConnection;

use super::locks::{lock_actor, lock_request, reserve};
use crate::{
    model::{
        Actor, Conflict, Error, Placement, Request, RequestId, ResourceState, Result, State,
        lifecycle::{self, Event},
        normalize_note,
        rollout::ComponentState,
    },
    portal::{
        Portal,
        planning::Quota,
        resources::{lock_name, read_state, stack_state, status, update_reservations},
    },
    store::{audit::Action, checks, requests, resources, stacks, timeline},
};

impl Portal {
    /// `secrets` has the values of the secret inputs that the request has not delivered.
    pub async fn retry(
        &self,
        actor: &Actor,
        id: RequestId,
        comment: Option<&str>,
        secrets: &Map<String, Value>,
    ) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_be_able_to(request.operation, &Placement::of_request(&request))?;
        let comment = normalize_note("comment", comment)?;
        if request.terms.components.is_some() && request.state == State::Delivered {
            return self.retry_rollout(actor, request, comment.as_deref()).await;
        }
        let retried = self.readmit(actor, &request, comment.as_deref(), secrets).await;
        if let Err(error) = &retried {
            self.record_quota_refusal(actor, (&request).into(), "retry", error).await?;
        }
        retried
    }

    /// Lets a stack's rollout go on from each component that it has stopped at. Their requests are admitted anew.
    async fn retry_rollout(&self, actor: &Actor, request: Request, comment: Option<&str>) -> Result<Request> {
        let stack = request.resource_id;
        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        resources::lock(&mut tx, stack).await?;
        let state = stack_state(&mut tx, stack)
            .await?
            .filter(|state| state.request_id == request.id)
            .ok_or_else(superseded)?;
        let stopped: Vec<_> = state
            .components
            .iter()
            .filter(|one| one.stopped_by().is_some())
            .map(ComponentState::key)
            .collect();
        if stopped.is_empty() {
            return Err(Conflict::WrongState
                .because("The stack has not stopped at any component, so there is nothing to retry."));
        }
        stacks::put_rollout(&mut tx, stack, &state.retried()).await?;
        update_reservations(&mut tx, stack).await?;
        self.record(
            &mut tx,
            actor,
            Action::RequestRetried,
            (&request).into(),
            json!({"comment": comment, "components": stopped}),
        )
        .await?;
        let message = format!("Retried from {}. {}", stopped.join(" and "), comment.unwrap_or_default());
        let entry = timeline::Kind::Decision.entry(message.trim_end());
        timeline::add(
            &mut tx,
            stack,
            timeline::New { actor: Some(&actor.who.to_string()), request: Some(request.id), ..entry },
        )
        .await?;
        status::refresh(&mut tx, stack).await?;
        status::wake_stack(&mut tx, stack).await?;
        tx.commit().await?;
        Ok(request)
    }

    async fn readmit(
        &self,
        actor: &Actor,
        request: &Request,
        comment: Option<&str>,
        secrets: &Map<String, Value>,
    ) -> Result<Request> {
        // This is repeated under the lock. Checking first spares the cluster, and gives the clearer error.
        retryable_state(&mut *self.db.acquire().await?, request).await?;
        let secrets = self.secrets_for_retry(request, secrets)?;
        let mut plan = self.plan_retry(request).await?;

        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        let request = lock_request(&mut tx, request).await?;
        let state = retryable_state(&mut tx, &request).await?;
        self.admit(&mut tx, actor, &mut plan, state.as_ref(), Quota::Skip).await?;
        lock_name(&mut tx, &plan).await?;
        reserve(&mut tx, &plan).await?;
        self.hold_secrets(&mut tx, request.id, &secrets).await?;
        let mut has_checks_to_run = checks::rerun_unpassed(&mut tx, request.id).await?;
        for check in
            plan.checks.iter().filter(|check| request.checks.iter().all(|known| known.name != check.name))
        {
            checks::insert(&mut tx, request.id, check).await?;
            has_checks_to_run = true;
        }
        requests::set_terms(&mut tx, request.id, &plan.terms).await?;
        let event = Event::Retry { approvals: plan.approvals.clone(), has_checks_to_run };
        let request = self.transition(&mut tx, actor, &request, event, comment).await?;
        self.enforce_quota(&mut tx, &plan).await?;
        tx.commit().await?;
        Ok(request)
    }
}

fn superseded() -> Error {
    Conflict::StaleRevision
        .because("The stack has moved on since this request. Its page shows what there is to retry.")
}

/// Fails unless the request has failed and is still its resource's latest. `None` if the resource was never created.
async fn retryable_state(db: &mut PgConnection, request: &Request) -> Result<Option<ResourceState>> {
    lifecycle::can_retry(request)?;
    if let Some(approved) = &request.terms.stack {
        let components = stacks::rollout(db, approved.stack_id)
            .await?
            .map(|rollout| rollout.components)
            .unwrap_or_default();
        if components.iter().all(|progress| progress.mark.request_id != Some(request.id)) {
            return Err(superseded());
        }
    }
    if request.never_created() {
        return Ok(None);
    }
    let state = read_state(db, request.resource_id).await?;
    state.must_be_free_for(None, None)?;
    if requests::latest(db, request.resource_id).await?.is_some_and(|latest| latest.id != request.id) {
        return Err(Conflict::StaleRevision
            .because("The resource has had another request since. Submit a new one instead."));
    }
    Ok(Some(state))
}
