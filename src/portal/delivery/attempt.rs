//! Claims queued requests, and makes one attempt to deliver each.

use std::{panic::AssertUnwindSafe, time::Instant};

use futures::FutureExt;

use crate::{
    model::{
        Error, Request, Result,
        delivery_slots::{Capacity, Delivery},
        lifecycle::Event,
        routing,
    },
    portal::Portal,
    store::{
        queue::{self, Lease},
        requests,
    },
};

impl Portal {
    /// Claims the oldest due requests that fit into `capacity`.
    pub async fn claim_deliveries(&self, capacity: &Capacity) -> Result<Vec<(Lease, Delivery)>> {
        Ok(queue::claim(&mut *self.db.acquire().await?, capacity).await?)
    }

    /// An attempt that fails or panics is postponed with a reason, so that the request shows it and can be cancelled.
    pub async fn deliver(&self, lease: Lease) -> Result<()> {
        let started = Instant::now();
        let outcome = AssertUnwindSafe(self.attempt(lease)).catch_unwind().await;
        self.metrics.time_delivery(started.elapsed());
        let error = match outcome {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error,
            Err(_) => anyhow::anyhow!("the attempt panicked").into(),
        };
        let cause = match &error {
            Error::DatabaseUnreachable(_) => "The portal's database could not be reached.",
            Error::ClusterUnreachable(_) => "The cluster could not be reached.",
            _ => {
                "Delivery failed because of an error in Automat. The portal's log has the cause, under this request's reference."
            }
        };
        // If this fails too, the lease runs out, and the next claim records that the attempt did not finish.
        _ = self.postpone(lease, cause, None).await;
        Err(error)
    }

    async fn attempt(&self, lease: Lease) -> Result<()> {
        let request = requests::get(&mut *self.db.acquire().await?, lease.request).await?;
        if request.is_unreadable {
            return Err(anyhow::anyhow!("its stored steps or terms cannot be parsed").into());
        }
        if request.operation.is_immediate() {
            return self.conclude(lease, &request, Event::Deliver).await;
        }
        // A stack's one step is to start its rollout.
        if request.terms.components.is_some() {
            let Some(held) = self.advance(lease, &request, 1).await? else { return Ok(()) };
            return self.finish(held, &Request { steps_done: 1, ..request }, Event::Deliver).await;
        }
        if let Some(failure) = routing::destination_changed(&self.catalog(), &request) {
            return self.conclude(lease, &request, Event::Fail(failure)).await;
        }
        if let Some(git) = request.terms.git.clone() {
            return self.deliver_to_git(lease, request, &git).await;
        }
        match self.clusters.get(&request.cluster) {
            Ok(cluster) => self.deliver_to_cluster(&cluster, lease, request).await,
            Err(_) if request.is_orphaning => self.conclude(lease, &request, Event::Deliver).await,
            Err(_) => {
                let cause = format!("The cluster {} is not registered, or cannot be used.", request.cluster);
                self.postpone(lease, &cause, None).await
            }
        }
    }
}
