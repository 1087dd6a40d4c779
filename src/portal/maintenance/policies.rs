//! The platform policies as admins see them, and applying a policy's lifetime to the resources that are older than it.

use serde::Serialize;
use utoipa::ToSchema;

use super::bulk_update::{BulkUpdate, BulkUpdateResult, MAX_BULK_UPDATES};
use crate::{
    catalog::{Listing, PolicyListing, Requirement},
    crd::PlatformPolicySpec,
    model::{Actor, Error, Operation, Resource, ResourceCommand, ResourceId, Result},
    portal::Portal,
    store::{Page, Window, people, resources},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Policy)]
pub struct PolicyReport {
    pub name: String,
    #[schema(value_type = Object)]
    pub spec: PlatformPolicySpec,
    /// Why it is broken, and so blocks the requests that it matches.
    pub problem: Option<String>,
    /// Why it may do less than it should.
    pub warnings: Vec<String>,
}

impl Portal {
    pub async fn policies(&self, actor: &Actor) -> Result<Vec<PolicyReport>> {
        actor.must_see_everything()?;
        let (catalog, db) = (self.catalog(), &mut *self.db.acquire().await?);
        let mut reports = Vec::new();
        for policy in &catalog.policies {
            let mut warnings =
                [policy.unknown_names(&catalog), policy.missed_production_stages(&catalog)].concat();
            for approval in &policy.spec.approvals {
                let groups = Requirement::of(&approval.agreement).groups;
                if !groups.is_empty() && people::in_groups(db, &groups, 1).await?.is_empty() {
                    warnings.push(format!(
                        "Nobody in {} has signed in, so nobody can be asked to approve.",
                        groups.join(" or ")
                    ));
                }
            }
            let problem = policy.problem().map(|problem| problem.message);
            reports.push(PolicyReport {
                name: policy.name.clone(),
                spec: policy.spec.clone(),
                problem,
                warnings,
            });
        }
        Ok(reports)
    }

    /// The resources that would have got a lifetime from the policy, had they been created after it. A page can be short,
    /// because those that another policy protects are left out of it.
    pub async fn lacking_lifetime(
        &self,
        actor: &Actor,
        policy: &str,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        actor.must_see_everything()?;
        let catalog = self.catalog();
        let policy: &PolicyListing = catalog.policy(policy).ok_or(Error::NotFound("policy"))?;
        let matches = &policy.spec.matches;
        let is_matched = |listing: &Listing| {
            policy.matches_offering(&listing.name, listing.offering.spec.category.as_deref())
        };
        let offerings = catalog.offerings.values().filter(|listing| {
            let components = listing.offering.spec.components.iter();
            let mut components =
                components.filter_map(|component| catalog.offerings.get(&component.offering));
            policy.lifetime.default.is_some() && (is_matched(listing) || components.any(is_matched))
        });
        let offerings: Vec<_> = offerings.map(|listing| listing.name.clone()).collect();
        let Page { items, next } =
            resources::without_lifetime(&mut *self.db.acquire().await?, matches, &offerings, window).await?;
        let mut lacking = Vec::new();
        for resource in items {
            if self.limits(&resource).await?.protected_by.is_none() {
                lacking.push(resource);
            }
        }
        Ok(Page { items: lacking, next })
    }

    /// Requests its default lifetime for each resource, with the approvals of a delete. One refusal stops no other request.
    pub async fn apply_lifetime(
        &self,
        actor: &Actor,
        policy: &str,
        bulk: &BulkUpdate,
    ) -> Result<Vec<BulkUpdateResult>> {
        actor.must_administer()?;
        bulk.must_be_within_limit()?;
        let usual_reason = format!("The policy {policy} gives it a lifetime.");
        let reason = bulk.reason_or(&usual_reason);
        let mut results = Vec::new();
        let mut window = Window::first(MAX_BULK_UPDATES);
        loop {
            let Page { items, next } = self.lacking_lifetime(actor, policy, window).await?;
            for resource in items {
                if bulk.resources.as_ref().is_some_and(|chosen| !chosen.contains(&resource.id)) {
                    continue;
                }
                let outcome = match self.latest_request(&resource).await? {
                    Some(open) if open.operation == Operation::SetLifetime => Ok(open),
                    _ => {
                        self.submit(
                            actor,
                            &ResourceCommand::SetLifetime(None).on(resource.id, Some(reason)),
                            None,
                        )
                        .await
                    }
                };
                results.push(BulkUpdateResult::of(resource, outcome)?);
            }
            window.after = next.and_then(|next| next.parse().ok());
            let requested = results.iter().filter(|result| result.request_id.is_some()).count();
            if window.after.is_none() || requested >= MAX_BULK_UPDATES.into() {
                return Ok(results);
            }
        }
    }
}
