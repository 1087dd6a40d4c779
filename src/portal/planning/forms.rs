//! What a request form needs before it can be filled in: the offering, the teams and clusters, and a context.

use std::sync::Arc;

use crate::{
    catalog::{Blueprint, ExprContext, Listing, TeamListing},
    crd::LOCAL_CLUSTER,
    model::{Actor, Error, Operation, RequestId, Resource, ResourceId, Result, offering, placement, render},
    portal::Portal,
};

/// The form for a new resource.
pub struct CreateForm {
    /// The offering as `cluster` serves it.
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    /// The teams for which the actor may request the offering.
    pub teams: Vec<TeamListing>,
    /// The chosen team, or the only one.
    pub team: Option<TeamListing>,
    /// The clusters on which `team` may have the offering.
    pub clusters: Vec<String>,
    /// The chosen cluster, or else the first of `clusters` where the offering works.
    pub cluster: Option<String>,
    /// The cluster whose schema the form shows.
    served_by: String,
}

/// The form that changes a resource, or runs one of its actions.
pub struct ChangeForm {
    pub resource: Resource,
    pub listing: Listing,
    pub blueprint: Arc<Blueprint>,
    pub context: ExprContext,
}

impl CreateForm {
    pub fn context(&self, actor: &Actor, name: &str) -> ExprContext {
        render::create_context(self.team.as_ref(), &self.served_by, name, actor)
    }
}

impl Portal {
    /// `team` and `cluster` are what the form holds so far, and may be empty.
    pub fn create_form(
        &self,
        actor: &Actor,
        offering: &str,
        team: &str,
        cluster: &str,
    ) -> Result<CreateForm> {
        let mut listing = self.offering(actor, offering)?;
        let mut teams = self.teams(actor);
        teams.retain(|team| actor.acts_for(&team.name) && listing.offering.spec.is_open_to(&team.name));
        let team = match &teams[..] {
            [] => {
                let message = "Requests are made for a team, and you cannot act for one that may have this.";
                return Err(Error::Forbidden(message.into()));
            }
            [only] if team.is_empty() => Some(only.clone()),
            _ => teams.iter().find(|listing| listing.name == team).cloned(),
        };
        let registered = self.clusters.names();
        let clusters = team
            .as_ref()
            .map(|team| placement::open_clusters(team, &listing, &registered))
            .unwrap_or_default();
        let working_on = |name: &str| {
            self.clusters
                .get(name)
                .ok()?
                .catalog()
                .offerings
                .get(offering)
                .filter(|served| served.is_working())
                .cloned()
        };
        let chosen = clusters.iter().find(|name| *name == cluster);
        let cluster = chosen.or_else(|| clusters.iter().find(|name| working_on(name).is_some())).cloned();
        let mut served_by = LOCAL_CLUSTER.to_owned();
        if let Some(name) = &cluster
            && let Some(served) = working_on(name)
        {
            listing = served;
            served_by.clone_from(name);
        }
        Ok(CreateForm {
            blueprint: offering::requestable(&listing)?,
            listing,
            teams,
            team,
            clusters,
            cluster,
            served_by,
        })
    }

    /// The form opens even while the resource has an open request, and then says so.
    pub async fn change_form(
        &self,
        actor: &Actor,
        id: ResourceId,
        action: Option<&str>,
    ) -> Result<ChangeForm> {
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
        resource.must_be_managed()?;
        let change = self.load_change_even_if_busy(actor, &resource).await?;
        let action = action.map(|name| offering::action(&change.blueprint, name)).transpose()?;
        if action.is_none_or(|action| !action.while_deleting) {
            resource.phase.must_be_live()?;
        }
        change.live.target()?;
        let mut context = change.context(Operation::Update);
        if action.is_some() {
            context = render::action_context(context, RequestId::generate(), chrono::Utc::now());
        }
        let listing = offering::find(&change.catalog, actor, &resource.offering)?.clone();
        Ok(ChangeForm { resource, listing, blueprint: change.blueprint, context })
    }

    /// The form that adopts a resource. The resource's inputs are those that its live object has.
    pub async fn adoption_form(&self, actor: &Actor, id: ResourceId) -> Result<ChangeForm> {
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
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
        cluster: Option<&str>,
    ) -> Result<(Listing, ExprContext)> {
        let listing = self.offering(actor, name)?;
        let Some(team) = self.teams(actor).into_iter().find(|listing| Some(listing.name.as_str()) == team)
        else {
            return Ok((listing, render::create_context(None, LOCAL_CLUSTER, "", actor)));
        };
        let cluster = placement::choose_cluster(&team, &listing, &self.clusters.names(), cluster)?;
        let served = offering::find(&self.clusters.get(&cluster)?.catalog(), actor, name)?.clone();
        Ok((served, render::create_context(Some(&team), &cluster, "", actor)))
    }
}
