//! Extends, updates or deletes a selection of resources after one review. Each gets an ordinary request.

use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexSet;

use super::bulk_update::{BulkUpdateResult, is_refusal, must_be_within_limit, must_not_need_review};
use crate::{
    model::{
        Actor, Command, Conflict, Plan, Resource, ResourceCommand, ResourceId, Result, Update,
        normalize_note, text_enum,
    },
    portal::Portal,
    store::idempotency::Key,
};

const CONCURRENT_PLANS: usize = 4;

text_enum! {
    pub enum BulkOperation {
        Extend,
        /// To the current version of the offering, with the same inputs.
        Update,
        Delete,
    }
}

/// One resource as the review showed it.
pub struct Reviewed {
    pub id: ResourceId,
    /// See [`Plan::digest`].
    pub digest: String,
    /// Its expiry time, in any form.
    pub end: String,
}

impl BulkOperation {
    fn command(self, resource: ResourceId, reason: Option<&str>) -> Command {
        let command = match self {
            Self::Extend => ResourceCommand::Extend(None),
            Self::Update => ResourceCommand::Update(Update::with_same_inputs()),
            Self::Delete => ResourceCommand::Delete { orphan: false },
        };
        command.on(resource, reason)
    }
}

impl Portal {
    /// Each resource with its plan, or with the reason why it would be refused.
    pub async fn plan_each(
        &self,
        actor: &Actor,
        operation: BulkOperation,
        ids: IndexSet<ResourceId>,
    ) -> Result<Vec<(Resource, std::result::Result<Plan, String>)>> {
        must_be_within_limit(ids.len())?;
        let plans = stream::iter(ids).map(|id| async move {
            let resource = self.resource(actor, id).await?;
            match self.plan_one(actor, operation, &resource).await {
                Err(error) if is_refusal(&error) => Ok((resource, Err(error.to_string()))),
                plan => plan.map(|plan| (resource, Ok(plan))),
            }
        });
        plans.buffered(CONCURRENT_PLANS).try_collect().await
    }

    async fn plan_one(&self, actor: &Actor, operation: BulkOperation, resource: &Resource) -> Result<Plan> {
        let is_update = operation == BulkOperation::Update;
        if is_update && resource.behind.is_none() {
            return Err(Conflict::WrongState.because("It is up to date with its offering."));
        }
        let plan = self.plan(actor, &operation.command(resource.id, None)).await?;
        if is_update { must_not_need_review(plan) } else { Ok(plan) }
    }

    /// Submits a request for each resource whose plan is still the one that was reviewed. One refusal stops no other request.
    pub async fn submit_each(
        &self,
        actor: &Actor,
        operation: BulkOperation,
        reviewed: Vec<Reviewed>,
        reason: &str,
    ) -> Result<Vec<BulkUpdateResult>> {
        must_be_within_limit(reviewed.len())?;
        normalize_note("reason", Some(reason))?;
        let mut resources = Vec::new();
        for one in &reviewed {
            resources.push(self.resource_to_change(actor, one.id).await?);
        }
        let mut results = Vec::new();
        for (resource, Reviewed { id, digest, end }) in resources.into_iter().zip(reviewed) {
            // Two reviews of the same expiry time extend it once. An open request already stops a second update or deletion.
            let key = if operation == BulkOperation::Extend { end } else { uuid::Uuid::new_v4().to_string() };
            let key = Key { route: format!("{operation} {id}"), key, body_hash: Vec::new() };
            let submitted =
                self.submit_reviewed(actor, &operation.command(id, Some(reason)), &key, &digest).await;
            results.push(BulkUpdateResult::of(resource, submitted)?);
        }
        Ok(results)
    }
}
