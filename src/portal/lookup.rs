//! Reading, within the actor's teams.

use std::sync::Arc;

use super::{Actor, Conflict, Error, Portal, Result};
use crate::{
    catalog::{Blueprint, Listing, TeamListing},
    store::{
        Page, RequestId, ResourceId, Window,
        objects::{self, Object},
        references,
        requests::{self, Request},
        resources::{self, Resource},
        revisions::{self, Revision},
        timeline,
    },
};

impl Portal {
    /// Offerings that have a problem show only to those who can mend them.
    pub fn offerings(&self, actor: &Actor) -> Vec<Listing> {
        let shown = |listing: &Listing| {
            actor.sees_everything() || (listing.problem.is_none() && is_open_to(actor, listing))
        };
        self.catalog()
            .offerings
            .values()
            .map(|listing| self.for_browsing(actor, listing))
            .filter(shown)
            .collect()
    }

    fn for_browsing(&self, actor: &Actor, listing: &Listing) -> Listing {
        let catalog = self.catalog();
        self.at_its_best(listing, |cluster| {
            catalog.teams.values().any(|team| actor.sees(&team.name) && team.team.spec.may_use(cluster))
        })
    }

    pub fn offering(&self, actor: &Actor, name: &str) -> Result<Listing> {
        let listing = self.catalog().offerings.get(name).cloned().ok_or(Error::NotFound("offering"))?;
        if actor.sees_everything() || is_open_to(actor, &listing) {
            Ok(listing)
        } else {
            Err(Error::Hidden("offering"))
        }
    }

    /// For showing it. One that waits for its CRD is there only for those who can install that.
    pub fn shown_offering(&self, actor: &Actor, name: &str) -> Result<Listing> {
        let listing = self.for_browsing(actor, &self.offering(actor, name)?);
        if listing.is_waiting() && !actor.sees_everything() {
            Err(Error::NotFound("offering"))
        } else {
            Ok(listing)
        }
    }

    /// The offering's blueprint, if it takes requests for new resources.
    pub fn requestable(&self, listing: &Listing) -> Result<Arc<Blueprint>> {
        let Some(deprecated) = &listing.offering.spec.deprecated else { return self.usable(listing) };
        let instead = deprecated.replaced_by.as_ref().map(|other| format!("Use {other} instead."));
        let said =
            [Some(format!("{} takes no new requests.", listing.name)), deprecated.message.clone(), instead];
        Err(Conflict::OfferingDeprecated.saying(said.into_iter().flatten().collect::<Vec<_>>().join(" ")))
    }

    /// The offering's blueprint, if it is in working order.
    pub fn usable(&self, listing: &Listing) -> Result<Arc<Blueprint>> {
        if let Some(problem) = &listing.problem {
            let title = &listing.offering.spec.title;
            return Err(Conflict::OfferingNotReady.saying(format!(
                "{title} cannot be requested until the platform team mends it. {}",
                problem.message
            )));
        }
        listing
            .blueprint
            .clone()
            .ok_or_else(|| Error::ClusterUnreachable("it has not yet given this offering's schema".into()))
    }

    pub fn teams(&self, actor: &Actor) -> Vec<TeamListing> {
        self.catalog().teams.values().filter(|team| actor.sees(&team.name)).cloned().collect()
    }

    pub async fn resources(
        &self,
        actor: &Actor,
        filter: &resources::Filter,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        Ok(resources::list(&mut *self.db.acquire().await?, actor.visible_teams().as_deref(), filter, window)
            .await?)
    }

    pub async fn resource(&self, actor: &Actor, id: ResourceId) -> Result<Resource> {
        let resource =
            resources::get(&mut *self.db.acquire().await?, id).await?.ok_or(Error::NotFound("resource"))?;
        actor.must_see(&resource.team, "resource")?;
        Ok(resource)
    }

    pub async fn requests(
        &self,
        actor: &Actor,
        filter: &requests::Filter,
        window: Window<RequestId>,
    ) -> Result<Page<Request>> {
        Ok(requests::list(&mut *self.db.acquire().await?, actor.visible_teams().as_deref(), filter, window)
            .await?)
    }

    pub async fn request(&self, actor: &Actor, id: RequestId) -> Result<Request> {
        let mut request =
            requests::get(&mut *self.db.acquire().await?, id).await?.ok_or(Error::NotFound("request"))?;
        actor.must_see(&request.team, "request")?;
        if request.state == requests::State::Queued
            && self
                .pauses(actor)
                .await?
                .iter()
                .any(|pause| pause.offering.as_ref().is_none_or(|paused| *paused == request.offering))
        {
            request.delayed_by = Some("It waits, because delivery is paused.".into());
        }
        Ok(request)
    }

    // The rest take a `Resource`, which the caller can only have got through a check above.

    pub async fn latest_request(&self, resource: &Resource) -> Result<Option<Request>> {
        Ok(requests::latest(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn wait_for_readiness(&self, resource: &Resource) -> Result<Option<requests::Wait>> {
        Ok(requests::wait_for_readiness(&mut *self.db.acquire().await?, resource).await?)
    }

    pub async fn objects(&self, resource: &Resource) -> Result<Vec<Object>> {
        Ok(objects::of(&mut *self.db.acquire().await?, resource.id).await?)
    }

    pub async fn revisions(&self, resource: &Resource, window: Window<i32>) -> Result<Page<Revision>> {
        Ok(revisions::list(&mut *self.db.acquire().await?, resource.id, window).await?)
    }

    /// The resources that refer to it, and so keep it from being deleted.
    pub async fn users(&self, resource: &Resource) -> Result<Vec<references::Named>> {
        Ok(references::to(&mut *self.db.acquire().await?, resource.id).await?)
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

fn is_open_to(actor: &Actor, listing: &Listing) -> bool {
    actor.teams.keys().any(|team| listing.offering.spec.is_open_to(team))
}
