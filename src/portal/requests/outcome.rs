//! Waiting for what a request asked for.

use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use crate::{
    model::{Actor, Outcome, RequestId, Resource, Result, State},
    portal::{Portal, Topic},
};

/// Some changes send no signal, such as a lost watch.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Serialize, ToSchema)]
pub struct RequestOutcome {
    pub outcome: Outcome,
    /// Whether the outcome will stay as it is. If not, ask again.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// One line on why.
    pub reason: String,
    /// The request's.
    pub state: State,
    pub resource: Resource,
}

impl Portal {
    pub async fn outcome(&self, actor: &Actor, id: RequestId) -> Result<RequestOutcome> {
        // The request is read first, so that the resource's health is not from before its delivery.
        let request = self.request(actor, id).await?;
        let resource = self.resource(actor, request.resource_id).await?;
        let (outcome, reason) = Outcome::of(&request, resource.health, &resource.reason);
        Ok(RequestOutcome { outcome, is_final: outcome.is_final(), reason, state: request.state, resource })
    }

    /// Returns when the outcome is final, or else after `wait`.
    pub async fn wait_for_outcome(&self, actor: &Actor, id: RequestId, wait: Duration) -> Result<()> {
        let deadline = Instant::now() + wait;
        let mut changes = self.subscribe(Topic::Resource(self.request(actor, id).await?.resource_id));
        while Instant::now() < deadline && !self.outcome(actor, id).await?.is_final {
            _ = timeout_at(deadline.min(Instant::now() + RECHECK_INTERVAL), changes.changed()).await;
        }
        Ok(())
    }
}
