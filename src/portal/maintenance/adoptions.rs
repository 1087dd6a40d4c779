//! Adopts many objects at once. Only the clean ones are adopted: the rest need a person's review, one by one.

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    catalog::FieldError,
    model::{
        Actor, Adoption, Error, NewInputs, ObjectChange, Placement, RequestId, Resource, ResourceCommand,
        ResourceId, Result, State, live::LiveChange,
    },
    portal::Portal,
    store::{Page, Window, resources::Filter},
};

const MAX_BULK_ADOPTIONS: usize = 200;
/// Each adoption makes several API requests, and must leave database connections for other callers.
const CONCURRENT_ADOPTIONS: usize = 3;

/// The objects that a bulk adoption covers.
pub enum Candidates {
    Named(Vec<ResourceId>),
    /// One page of the resources that are not managed.
    Matching(Box<Filter>, Window<ResourceId>),
}

/// What a bulk adoption does, or would do, with one object.
#[derive(Serialize, ToSchema)]
pub struct BulkAdoptionResult {
    pub resource_id: ResourceId,
    pub offering: String,
    pub team: String,
    pub stage: Option<String>,
    pub name: String,
    /// Whether it can be adopted with no live value changed and no caution.
    pub clean: bool,
    pub live_changes: Vec<LiveChange>,
    /// The values and the companions that it gains.
    pub additions: Vec<ObjectChange>,
    /// The lifetime that it gets, after which it is deleted.
    pub lifetime_seconds: Option<u64>,
    pub cautions: Vec<String>,
    /// Why it cannot be adopted with the inputs that it has.
    pub refusal: Option<String>,
    /// Null in a dry run, and for an object that is not clean.
    pub request_id: Option<RequestId>,
    /// The state of that request, or of an open one that is in the way.
    pub state: Option<State>,
}

impl Portal {
    /// Requests an ordinary adoption of each clean object. One refusal stops no other adoption.
    pub async fn adopt_in_bulk(
        &self,
        actor: &Actor,
        candidates: Candidates,
        reason: Option<&str>,
        is_dry_run: bool,
    ) -> Result<Page<BulkAdoptionResult>> {
        let Page { items, next } = self.candidates(actor, candidates).await?;
        let results =
            stream::iter(items).map(|resource| self.adopt_if_clean(actor, resource, reason, is_dry_run));
        Ok(Page { items: results.buffered(CONCURRENT_ADOPTIONS).try_collect().await?, next })
    }

    async fn candidates(&self, actor: &Actor, candidates: Candidates) -> Result<Page<Resource>> {
        match candidates {
            Candidates::Matching(filter, window) => {
                let mut page =
                    self.resources(actor, &Filter { managed: Some(false), ..*filter }, window).await?;
                page.items.retain(|resource| actor.access(&Placement::of(resource)).requests);
                Ok(page)
            }
            Candidates::Named(ids) if ids.len() > MAX_BULK_ADOPTIONS => {
                Err(FieldError::on("resources", format!("Name at most {MAX_BULK_ADOPTIONS} at once.")).into())
            }
            Candidates::Named(ids) => {
                let mut items = Vec::new();
                for id in indexmap::IndexSet::<_>::from_iter(ids) {
                    items.push(self.resource_to_change(actor, id).await?);
                }
                Ok(Page { items, next: None })
            }
        }
    }

    async fn adopt_if_clean(
        &self,
        actor: &Actor,
        resource: Resource,
        reason: Option<&str>,
        is_dry_run: bool,
    ) -> Result<BulkAdoptionResult> {
        let adoption = Adoption { inputs: NewInputs::MergePatch(Value::Null), overwrite: false };
        let command = ResourceCommand::Adopt(adoption).on(resource.id, reason);
        let mut result = BulkAdoptionResult::of(resource);
        let attempt = async {
            let terms = self.plan(actor, &command).await?.terms;
            result.clean = terms.live_changes.is_empty() && terms.cautions.is_empty();
            result.live_changes = terms.live_changes;
            result.additions = terms.changes.map(|changes| changes.objects).unwrap_or_default();
            result.lifetime_seconds = terms.lifetime_seconds;
            result.cautions = terms.cautions;
            if result.clean && !is_dry_run {
                let request = self.submit(actor, &command, None).await?;
                (result.request_id, result.state) = (Some(request.id), Some(request.state));
            }
            Ok(())
        };
        match attempt.await {
            Ok(()) => Ok(result),
            Err(error @ (Error::Internal(_) | Error::DatabaseUnreachable(_))) => Err(error),
            Err(refusal) => {
                if let Some(open) = refusal.blocking_request() {
                    result.state = Some(self.request(actor, open).await?.state);
                }
                Ok(BulkAdoptionResult { clean: false, refusal: Some(refusal.to_string()), ..result })
            }
        }
    }
}

impl BulkAdoptionResult {
    fn of(Resource { id, offering, team, stage, name, .. }: Resource) -> Self {
        Self {
            resource_id: id,
            offering,
            team,
            stage,
            name,
            clean: false,
            live_changes: Vec::new(),
            additions: Vec::new(),
            lifetime_seconds: None,
            cautions: Vec::new(),
            refusal: None,
            request_id: None,
            state: None,
        }
    }
}
