//! The offerings and teams that an actor can see.

use crate::{
    catalog::{Listing, TeamListing},
    model::{Actor, Error, Result, offering},
    portal::Portal,
};

impl Portal {
    /// An offering that has a problem is listed only for admins and auditors.
    pub fn offerings(&self, actor: &Actor) -> Vec<Listing> {
        let catalog = self.catalog();
        let listings = catalog.offerings.values().map(|listing| self.for_browsing(actor, listing));
        let is_shown = |listing: &Listing| {
            actor.limits.cover_offering(&listing.name)
                && (actor.sees_everything()
                    || (listing.problem.is_none() && offering::is_visible(actor, listing)))
        };
        listings.filter(is_shown).collect()
    }

    /// An offering that waits for its CRD is found only by admins and auditors.
    pub fn offering(&self, actor: &Actor, name: &str) -> Result<Listing> {
        let listing = self.for_browsing(actor, offering::find(&self.catalog(), actor, name)?);
        if listing.is_waiting_for_crd() && !actor.sees_everything() {
            return Err(Error::NotFound("offering"));
        }
        actor.limits.must_cover_offering(name)?;
        Ok(listing)
    }

    /// The listing from a cluster where the offering works, among those that the actor's teams may use.
    fn for_browsing(&self, actor: &Actor, listing: &Listing) -> Listing {
        let catalog = self.catalog();
        self.clusters.first_working_listing(listing, |cluster| {
            catalog.teams.values().any(|team| actor.sees(&team.name) && team.team.spec.may_use(cluster))
        })
    }

    /// The names of the clusters on which the team may have resources.
    pub fn clusters_of(&self, team: &TeamListing) -> Vec<String> {
        self.clusters.names().into_iter().filter(|name| team.team.spec.may_use(name)).collect()
    }

    pub fn teams(&self, actor: &Actor) -> Vec<TeamListing> {
        self.catalog().teams.values().filter(|team| actor.sees(&team.name)).cloned().collect()
    }

    /// Like [`Self::teams`], with each team's problems on remote clusters too.
    pub fn teams_with_problems(&self, actor: &Actor) -> Vec<TeamListing> {
        let with_problem = |team| TeamListing { problem: self.clusters.team_problem(&team), ..team };
        self.teams(actor).into_iter().map(with_problem).collect()
    }
}
