//! Reading the resources of the actor's teams.

use crate::{
    model::{
        Actor, Error, NamedResource, Object, Placement, Request, Resource, ResourceId, Result, TokenLimits,
    },
    portal::Portal,
    store::{
        Matching, Page, Window, objects, references, requests, resources,
        revisions::{self, Revision},
        timeline,
    },
};

impl Portal {
    pub async fn resources(
        &self,
        actor: &Actor,
        filter: &resources::Filter,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        if let Some(stage) = &filter.stage {
            actor.limits.must_cover_stage(Some(stage))?;
        }
        let catalog = self.catalog();
        let mut filter = filter.clone();
        if let (Some(text), Some(Matching::Part)) = (&filter.q, filter.matching) {
            let text = text.to_lowercase();
            let names = catalog
                .offerings
                .keys()
                .filter(|name| catalog.offering_title(name).to_lowercase().contains(&text));
            filter.offerings_matching_q = names.cloned().collect();
        }
        let filter = &filter;
        let Page { items, next } =
            resources::list(&mut *self.db.acquire().await?, actor, filter, window).await?;
        // A script that looks up a name must not take a resource outside its limits for one that does not exist.
        if items.is_empty() && filter.name.is_some() && actor.limits.narrow_reach() {
            let unlimited = Actor { limits: TokenLimits::default(), ..actor.clone() };
            let found =
                resources::list(&mut *self.db.acquire().await?, &unlimited, filter, Window::first(1)).await?;
            for resource in found.items {
                self.must_reach(actor, resource.id).await?;
            }
        }
        Ok(Page {
            items: items.into_iter().map(|resource| resource.with_current_names(&catalog)).collect(),
            next,
        })
    }

    /// The components of the stacks among `resources`.
    pub async fn components_of(&self, resources: &[Resource]) -> Result<Vec<Resource>> {
        let stacks: Vec<_> =
            resources.iter().filter(|resource| resource.is_stack).map(|stack| stack.id).collect();
        if stacks.is_empty() {
            return Ok(Vec::new());
        }
        Ok(resources::components_of(&mut *self.db.acquire().await?, &stacks).await?)
    }

    pub async fn resource(&self, actor: &Actor, id: ResourceId) -> Result<Resource> {
        let resource =
            resources::find(&mut *self.db.acquire().await?, id).await?.ok_or(Error::NotFound("resource"))?;
        if !actor.sees_resource(&resource) {
            return Err(Error::Hidden("resource"));
        }
        self.must_reach(actor, id).await?;
        Ok(resource.with_current_names(&self.catalog()))
    }

    /// Fails if the resource is outside the limits of the actor's token.
    pub(in crate::portal) async fn must_reach(&self, actor: &Actor, id: ResourceId) -> Result<()> {
        if !actor.limits.narrow_reach() {
            return Ok(());
        }
        let provenance = resources::provenance(&mut *self.db.acquire().await?, id).await?;
        actor.limits.must_cover(&provenance, actor.creator_id())
    }

    /// Fails unless the actor may make requests for the resource.
    pub(in crate::portal) async fn resource_to_change(
        &self,
        actor: &Actor,
        id: ResourceId,
    ) -> Result<Resource> {
        let resource = self.resource(actor, id).await?;
        actor.must_request_in(&Placement::of(&resource))?;
        Ok(resource)
    }

    // The methods below take a `Resource`, which a caller can only get through the access checks above.

    pub async fn latest_request(&self, resource: &Resource) -> Result<Option<Request>> {
        Ok(requests::latest(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn wait_for_readiness(&self, resource: &Resource) -> Result<Option<requests::ReadinessWait>> {
        Ok(requests::wait_for_readiness(&mut *self.db.acquire().await?, resource).await?)
    }

    pub async fn objects(&self, resource: &Resource) -> Result<Vec<Object>> {
        Ok(objects::of(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn revisions(&self, resource: &Resource, window: Window<i32>) -> Result<Page<Revision>> {
        Ok(revisions::list(&mut *self.db.acquire().await?, resource.id, window).await?)
    }

    pub async fn revision(&self, resource: &Resource, number: i32) -> Result<Option<Revision>> {
        Ok(revisions::get(&mut *self.db.acquire().await?, resource.id, number).await?)
    }

    /// The resources that refer to this one, and so block its deletion.
    pub async fn users(&self, resource: &Resource) -> Result<Vec<NamedResource>> {
        Ok(references::users_of(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn timeline(&self, resource: &Resource, window: Window<i64>) -> Result<Page<timeline::Entry>> {
        Ok(timeline::oldest_first(&mut *self.db.acquire().await?, resource.id, window).await?)
    }

    pub async fn recent_timeline(
        &self,
        resource: &Resource,
        window: Window<i64>,
    ) -> Result<Page<timeline::Entry>> {
        Ok(timeline::newest_first(&mut *self.db.acquire().await?, resource.id, window).await?)
    }
}
