//! What can be done with a resource now, and within which limits.

use serde_json::Value;

use crate::{
    crd::OfferingSpec,
    model::{Actor, Placement, Resource, ResourceOperations, Result, lifetime::Limits, render},
    portal::Portal,
    store,
};

impl Portal {
    pub async fn operations(&self, actor: &Actor, resource: &Resource) -> Result<ResourceOperations> {
        let offering = self.offering_of(resource).await?;
        let spec = offering.as_ref().map(|offering| &offering.spec);
        let next_stage = Placement::of(resource).next_stage(&self.catalog());
        // Only an expiry time is compared with the clock, so other resources are spared the query.
        let now = match resource.expires_at {
            Some(_) => store::now(&mut *self.db.acquire().await?).await?,
            None => chrono::Utc::now(),
        };
        Ok(ResourceOperations::of(actor, resource, spec, &self.limits_with(resource, spec), next_stage, now))
    }

    /// The lifetime and the protection that the resource's offering and the policies set.
    pub async fn limits(&self, resource: &Resource) -> Result<Limits> {
        let offering = self.offering_of(resource).await?;
        Ok(self.limits_with(resource, offering.as_ref().map(|offering| &offering.spec)))
    }

    fn limits_with(&self, resource: &Resource, last_seen: Option<&OfferingSpec>) -> Limits {
        let catalog = self.catalog();
        Limits::of(&catalog, &render::resource_context(&catalog, resource, &Value::Null), last_seen)
    }
}
