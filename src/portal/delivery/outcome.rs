//! Records how far a delivery has come, and how an attempt ended. A worker that has lost its lease writes nothing.

use std::time::Duration;

use sqlx::PgTransaction;

use crate::{
    model::{Actor, Phase, Request, Result, StoredResource, lifecycle::Event},
    portal::Portal,
    store::{
        queue::{self, Lease},
        requests, resources,
        signals::{self, ChangeSignal},
    },
};

const MAX_BACKOFF: Duration = Duration::from_secs(10);

/// An open transaction that has locked the resource, and has confirmed that the lease is still this worker's.
pub(super) struct Held {
    pub tx: PgTransaction<'static>,
    resource: StoredResource,
}

impl Portal {
    /// Records the number of steps done and renews the lease. `None` if the lease has been lost.
    pub(super) async fn advance(
        &self,
        lease: Lease,
        request: &Request,
        steps_done: usize,
    ) -> Result<Option<Held>> {
        let mut tx = self.db.begin().await?;
        let resource = resources::lock(&mut tx, request.resource_id).await?;
        let is_held = queue::advance(&mut tx, lease, Some(steps_done)).await?;
        Ok(is_held.then_some(Held { tx, resource }))
    }

    /// Gives the lease back. Without `wait`, the time until the next attempt doubles with each one.
    pub(super) async fn postpone(&self, lease: Lease, cause: &str, wait: Option<Duration>) -> Result<()> {
        let backoff = Duration::from_millis(500 << lease.attempts.clamp(0, 8)).min(MAX_BACKOFF);
        let db = &mut *self.db.acquire().await?;
        let cause = format!("{cause} Automat keeps trying.");
        if let Some((id, team)) = queue::postpone(db, lease, wait.unwrap_or(backoff), &cause).await? {
            signals::send(db, ChangeSignal::Resource { id, team }).await?;
        }
        Ok(())
    }

    /// Ends the request with `event`, at the step that was recorded last.
    pub(super) async fn conclude(&self, lease: Lease, request: &Request, event: Event) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let resource = resources::lock(&mut tx, request.resource_id).await?;
        if !queue::advance(&mut tx, lease, None).await? {
            return Ok(());
        }
        let request = requests::lock(&mut tx, request.id).await?;
        self.finish(Held { tx, resource }, &request, event).await
    }

    pub(super) async fn finish(
        &self,
        Held { mut tx, resource }: Held,
        request: &Request,
        event: Event,
    ) -> Result<()> {
        // The lifetime starts with the first delivered step, and not again when the rest is retried.
        if request.steps_done > 0 && (resource.phase == Phase::Requested || !resource.managed) {
            self.start_lifetime_or_protection(&mut tx, request.resource_id, &request.terms).await?;
        }
        let ended = self.transition(&mut tx, &Actor::system(), request, event, None).await?;
        tx.commit().await?;
        self.metrics.count_delivery(ended.state);
        Ok(())
    }
}
