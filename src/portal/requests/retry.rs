//! Retrying a failed request, from the check or the step that failed.
//!
//! The stored manifests are not rendered again, but the request is admitted again under today's policy.

use serde_json::Value;
use sqlx::PgConnection;

use super::locks::{lock_actor, lock_request, reserve};
use crate::{
    model::{
        ActionRun, Actor, Conflict, Operation, Plan, Request, RequestId, Resource, ResourceState, Result,
        changes::drifted_inputs,
        lifecycle::{self, Event},
        normalize_note, offering, render,
    },
    portal::{
        ClusterHandle, Portal,
        planning::{Quota, render_checks},
        resources::lock_state,
    },
    store::{checks, requests},
};

impl Portal {
    pub async fn retry(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_act_for(&request.team, "request")?;
        let comment = normalize_note("comment", comment)?;
        let retried = self.readmit(actor, &request, comment.as_deref()).await;
        if let Err(error) = &retried {
            self.record_quota_refusal(actor, (&request).into(), "retry", error).await?;
        }
        retried
    }

    async fn readmit(&self, actor: &Actor, request: &Request, comment: Option<&str>) -> Result<Request> {
        // This is repeated under the lock. Checking first spares the cluster, and gives the clearer error.
        retryable_state(&mut *self.db.acquire().await?, request).await?;
        let mut plan = self.plan_retry(actor, request).await?;

        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        let request = lock_request(&mut tx, request).await?;
        let state = retryable_state(&mut tx, &request).await?;
        self.admit(&mut tx, actor, &mut plan, state.as_ref(), Quota::Skip).await?;
        reserve(&mut tx, &plan).await?;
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

    /// The request's plan, with what its expressions see today.
    async fn plan_retry(&self, actor: &Actor, request: &Request) -> Result<Plan> {
        let resource = self.resource(actor, request.resource_id).await?;
        let requester = request.requester().unwrap_or_else(|| actor.as_requester());
        let catalog = self.catalog();
        let context =
            render::change_context(&catalog, &resource, &Value::Null, request.operation, requester.clone());
        let mut plan = Plan::of_request(request, &resource, context);
        if !plan.needs_offering() {
            return Ok(plan);
        }
        let cluster = self.clusters.get(&request.cluster)?;
        // Admission refuses a request whose offering is gone or broken.
        let Some(blueprint) = cluster.catalog().blueprint(&request.offering).cloned() else {
            return Ok(plan);
        };
        if request.operation != Operation::Create {
            let live = self.read_live(&cluster, &resource).await?;
            plan.context.object = live.target().map(|(_, target)| target.clone()).unwrap_or_default();
            plan.live_inputs = drifted_inputs(&live, &blueprint, &plan.steps);
        }
        if let Some((name, call)) = request.action_call() {
            let subject = self.resource(actor, call.resource).await?;
            let object = if subject.id == resource.id {
                plan.context.object.clone()
            } else {
                self.live_target(&cluster, &subject).await?
            };
            let context = render::change_context(&catalog, &subject, &object, Operation::Action, requester);
            let context = render::action_context(context, request.id, request.created_at);
            if request.operation == Operation::Action && request.steps_done == 0 {
                offering::must_be_available(offering::action(&blueprint, &name)?, &context, &subject)?;
            }
            plan.action = Some(ActionRun { name, call, context });
        }
        if let Some(revised) = &plan.revises {
            plan.checks = render_checks(&cluster, &blueprint, &plan.context, &revised.inputs).await?;
        }
        Ok(plan)
    }

    /// The resource's target object, or null if it has gone.
    async fn live_target(&self, cluster: &ClusterHandle, resource: &Resource) -> Result<Value> {
        let Some(target) = self.objects(resource).await?.into_iter().next() else { return Ok(Value::Null) };
        Ok(cluster
            .client
            .get(target.reference.address())
            .await?
            .filter(|live| target.is(live))
            .unwrap_or_default())
    }
}

/// Fails unless the request has failed and is still its resource's latest. `None` if the resource was never created.
async fn retryable_state(db: &mut PgConnection, request: &Request) -> Result<Option<ResourceState>> {
    lifecycle::can_retry(request)?;
    request.must_be_readable()?;
    if request.never_created() {
        return Ok(None);
    }
    let state = lock_state(db, request.resource_id).await?;
    state.must_be_free_for(None, None)?;
    if requests::latest(db, request.resource_id).await?.is_some_and(|latest| latest.id != request.id) {
        return Err(Conflict::StaleRevision
            .because("The resource has had another request since. Make a new one instead."));
    }
    Ok(Some(state))
}
