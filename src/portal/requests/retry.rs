//! Retrying a failed request, from the check or the step that failed.
//!
//! The stored manifests are not rendered again, but the request is admitted again under today's policy.

use sqlx::PgConnection;

use super::locks::{lock_actor, lock_request, reserve};
use crate::{
    model::{
        Actor, Conflict, Placement, Request, RequestId, ResourceState, Result,
        lifecycle::{self, Event},
        normalize_note,
    },
    portal::{Portal, planning::Quota, resources::lock_state},
    store::{checks, requests},
};

impl Portal {
    pub async fn retry(&self, actor: &Actor, id: RequestId, comment: Option<&str>) -> Result<Request> {
        let request = self.request(actor, id).await?;
        actor.must_be_able_to(request.operation, &Placement::of_request(&request))?;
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
        let mut plan = self.plan_retry(request).await?;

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
}

/// Fails unless the request has failed and is still its resource's latest. `None` if the resource was never created.
async fn retryable_state(db: &mut PgConnection, request: &Request) -> Result<Option<ResourceState>> {
    lifecycle::can_retry(request)?;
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
