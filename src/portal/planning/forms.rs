//! What a request form needs before it can be filled in: the offering, the teams and places, and a context.

use std::sync::Arc;

use crate::{
    catalog::{Blueprint, ExprContext, Listing, TeamListing},
    crd::{LOCAL_CLUSTER, Stage},
    model::{
        Actor, Error, Operation, Placement, RequestId, Resource, ResourceId, Result, lifetime::Limits,
        offering, placement, render,
    },
    portal::Portal,
};

/// The form for a new resource.
pub struct CreateForm {
    /// The offering as the cluster of `place` serves it.
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    /// The teams for which the actor may request the offering.
    pub teams: Vec<TeamListing>,
    /// The chosen team, or the only one.
    pub team: Option<TeamListing>,
    /// The stages in which the actor may request the offering for `team`.
    pub stages: Vec<Stage>,
    /// For a team without stages: the clusters on which it may have the offering.
    pub clusters: Vec<String>,
    /// The chosen place, or else the first where the offering works.
    pub place: Option<Placement>,
    /// What expressions see, apart from the name.
    pub context: ExprContext,
    pub limits: Limits,
}

/// The form that changes a resource, or runs one of its actions.
pub struct ChangeForm {
    pub resource: Resource,
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    pub context: ExprContext,
}

impl Portal {
    /// `team`, `stage` and `cluster` are what the form holds so far, and may be empty.
    pub fn create_form(
        &self,
        actor: &Actor,
        offering: &str,
        team: &str,
        stage: &str,
        cluster: &str,
    ) -> Result<CreateForm> {
        let mut listing = self.offering(actor, offering)?;
        let mut teams = self.teams(actor);
        teams.retain(|team| actor.acts_for(&team.name) && listing.offering.spec.is_open_to(&team.name));
        teams.retain(|team| {
            team.team.spec.stages.is_empty() || !open_stages(actor, team, &listing).is_empty()
        });
        let team = match &teams[..] {
            [] => {
                let message = "You are not in a team that can request this offering.";
                return Err(Error::Forbidden(message.into()));
            }
            [only] if team.is_empty() => Some(only.clone()),
            _ => teams.iter().find(|listing| listing.name == team).cloned(),
        };
        let stages = team.as_ref().map(|team| open_stages(actor, team, &listing)).unwrap_or_default();
        let mut clusters = Vec::new();
        let mut places = Vec::new();
        let mut chosen = None;
        if let Some(team) = &team {
            if team.team.spec.stages.is_empty() {
                clusters = placement::open_clusters(team, &listing, &self.clusters.names());
                places = clusters.iter().map(|cluster| Placement::own(team, cluster)).collect();
                chosen = places.iter().find(|place| place.cluster == cluster).cloned();
            } else {
                places = stages.iter().map(|stage| Placement::of_stage(&team.name, stage)).collect();
                chosen = stages
                    .iter()
                    .find(|open| open.name == stage)
                    .map(|open| Placement::of_stage(&team.name, open));
            }
        }
        let working_at = |place: &Placement| {
            let catalog = self.clusters.get(&place.cluster).ok()?.catalog();
            catalog.offerings.get(offering).filter(|served| served.is_working()).cloned()
        };
        let place = chosen.or_else(|| places.iter().find(|place| working_at(place).is_some()).cloned());
        listing = place.as_ref().and_then(working_at).unwrap_or(listing);
        let context = self.context_at(actor, place.as_ref(), offering);
        let limits = Limits::of(&self.catalog(), &context, Some(&listing.offering.spec));
        Ok(CreateForm {
            blueprint: offering::requestable(&listing)?,
            listing,
            teams,
            team,
            stages,
            clusters,
            place,
            context,
            limits,
        })
    }

    fn context_at(&self, actor: &Actor, place: Option<&Placement>, offering: &str) -> ExprContext {
        let nowhere = Placement { cluster: LOCAL_CLUSTER.into(), ..Placement::default() };
        render::create_context(&self.catalog(), place.unwrap_or(&nowhere), offering, "", actor)
    }

    /// The form opens even while the resource has an open request, and then says so.
    pub async fn change_form(
        &self,
        actor: &Actor,
        id: ResourceId,
        action: Option<&str>,
    ) -> Result<ChangeForm> {
        let resource = self.resource_to_change(actor, id).await?;
        resource.must_be_managed()?;
        let change = self.load_change_even_if_busy(actor, &resource).await?;
        let action = action.map(|name| offering::action(&change.blueprint, name)).transpose()?;
        if action.is_none_or(|action| !action.while_deleting) {
            resource.phase.must_be_live()?;
        }
        if !resource.is_stack {
            change.live.target()?;
        }
        let mut context = change.context(Operation::Update);
        if action.is_some() {
            context = render::action_context(context, RequestId::generate(), chrono::Utc::now());
        }
        let listing = offering::find(&change.catalog, actor, &resource.offering)?.clone();
        Ok(ChangeForm { resource, listing, blueprint: change.blueprint, context })
    }

    /// The form that adopts a resource. The resource's inputs are those that its live object has.
    pub async fn adoption_form(&self, actor: &Actor, id: ResourceId) -> Result<ChangeForm> {
        let resource = self.resource_to_change(actor, id).await?;
        let change = self.load_change_even_if_busy(actor, &resource).await?;
        change.must_be_adoptable()?;
        let context = change.context(Operation::Adopt);
        let listing = offering::find(&change.catalog, actor, &resource.offering)?.clone();
        Ok(ChangeForm { resource: change.live.resource, listing, blueprint: change.blueprint, context })
    }

    /// The offering as the team's cluster serves it, and what its expressions would see there.
    /// Without a team that the actor can see, the offering is the one that the catalog lists.
    pub fn offering_for_team(
        &self,
        actor: &Actor,
        name: &str,
        team: Option<&str>,
        stage: Option<&str>,
        cluster: Option<&str>,
    ) -> Result<(Listing, ExprContext)> {
        let listing = self.offering(actor, name)?;
        let Some(team) = self.teams(actor).into_iter().find(|listing| Some(listing.name.as_str()) == team)
        else {
            return Ok((listing, self.context_at(actor, None, name)));
        };
        let place = Placement::choose(&team, &listing, &self.clusters.names(), stage, cluster)?;
        let served = offering::find(&self.clusters.get(&place.cluster)?.catalog(), actor, name)?.clone();
        Ok((served, self.context_at(actor, Some(&place), name)))
    }
}

fn open_stages(actor: &Actor, team: &TeamListing, offering: &Listing) -> Vec<Stage> {
    let is_open = |stage: &&Stage| {
        offering.offering.spec.allows_cluster(&stage.cluster)
            && actor.access(&Placement::of_stage(&team.name, stage)).requests
    };
    team.team.spec.stages.iter().filter(is_open).cloned().collect()
}
