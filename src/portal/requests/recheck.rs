//! Repeats the hard checks when a waiting request is about to enter the queue, because the resource and the catalog
//! may have changed meanwhile.

use sqlx::PgConnection;

use crate::{
    model::{
        Plan, Request, Result, State, admission,
        lifecycle::{self, Event},
    },
    portal::{Portal, resources::lock_state},
    store::{self, resources},
};

impl Portal {
    /// The plan with the live objects, if the event queues the request and the hard checks depend on them.
    /// Call it before the transaction, which must not wait for the cluster.
    pub(super) async fn live_plan_if_needed(&self, request: &Request, event: &Event) -> Result<Option<Plan>> {
        // The hard checks refuse a request for an unregistered cluster without reading it.
        if !queues(request, event) || self.clusters.registration(&request.cluster).is_none() {
            return Ok(None);
        }
        let resource = resources::get(&mut *self.db.acquire().await?, request.resource_id).await?;
        let offering = self.offering_of(&resource).await?;
        if !offering.is_some_and(|offering| admission::needs_live_state(resource.protected, &offering.spec)) {
            return Ok(None);
        }
        self.stored_plan_with_live_state(request).await.map(Some)
    }

    /// Repeats the hard checks, if the event queues the request. `live_plan` is from [`Self::live_plan_if_needed`].
    pub(super) async fn recheck_before_queueing(
        &self,
        tx: &mut PgConnection,
        request: &Request,
        event: &Event,
        live_plan: Option<Plan>,
    ) -> Result<()> {
        if !queues(request, event) {
            return Ok(());
        }
        if let Some(share) = &request.terms.share {
            share.must_not_have_ended(store::now(tx).await?)?;
        }
        let plan = match live_plan {
            Some(plan) => plan,
            None => self.stored_plan(tx, request).await?,
        };
        let state = lock_state(tx, request.resource_id).await?;
        self.recheck(tx, &plan, Some(&state)).await
    }
}

fn queues(request: &Request, event: &Event) -> bool {
    lifecycle::next(request, event).is_ok_and(|next| next.state == State::Queued)
}
