//! Plans a new resource.

use crate::{
    catalog::{FieldError, Listing, TeamListing, names},
    model::{
        Actor, CreateResource, Error, Placement, Plan, Result, normalize_note, offering, placement, render,
    },
    portal::{Portal, offerings::tailored_inputs},
};

impl Portal {
    pub(super) async fn plan_create(&self, actor: &Actor, command: &CreateResource) -> Result<Plan> {
        let (team, listing) = self.team_and_offering(actor, command)?;
        let cluster =
            placement::choose_cluster(&team, &listing, &self.clusters.names(), command.cluster.as_deref())?;
        self.plan_create_on(actor, command, &cluster).await
    }

    /// Plans a new resource on `cluster`, whatever the command's own `cluster` says.
    pub(super) async fn plan_create_on(
        &self,
        actor: &Actor,
        command: &CreateResource,
        cluster: &str,
    ) -> Result<Plan> {
        let (team, listing) = self.team_and_offering(actor, command)?;
        let placement = Placement::new(&team, &listing, cluster, &self.clusters.names())?;
        let cluster = self.clusters.get(cluster)?;
        let catalog = cluster.catalog();
        let blueprint = offering::requestable(offering::find(&catalog, actor, &listing.name)?)?;
        let context = render::create_context(Some(&team), &cluster.name, &command.name, actor);

        let mut errors = Vec::new();
        errors.extend(
            names::validation_error(&context.name).map(|complaint| FieldError::on("name", complaint)),
        );
        let mut plan = Plan::for_new_resource(&listing.name, placement, context);
        match normalize_note("reason", command.reason.as_deref()) {
            Ok(reason) => plan.reason = reason,
            Err(error) => errors.push(error),
        }
        match blueprint.lifetime.grant(command.lifetime.as_deref()) {
            Ok(lifetime) => plan.terms.lifetime_seconds = lifetime.map(|lifetime| lifetime.as_secs()),
            Err(message) => errors.push(FieldError::on("lifetime", message)),
        }
        let declared = tailored_inputs(&cluster, &blueprint.inputs, &plan.context, &command.inputs).await?;
        plan.rendered(&catalog, &blueprint, &declared, &command.inputs, None, errors)
    }

    fn team_and_offering(&self, actor: &Actor, command: &CreateResource) -> Result<(TeamListing, Listing)> {
        if command.team.is_empty() {
            return Err(FieldError::on("team", "Choose a team.").into());
        }
        actor.must_act_for(&command.team, "team")?;
        let catalog = self.catalog();
        let team = catalog.teams.get(&command.team).ok_or(Error::NotFound("team"))?;
        let Ok(listing) = offering::find(&catalog, actor, &command.offering) else {
            let offerings = self.offerings(actor);
            let suggestion =
                names::suggestion(&command.offering, offerings.iter().map(|listing| listing.name.as_str()));
            let message =
                format!("There is no offering \"{}\" in the catalog.{suggestion}", command.offering);
            return Err(FieldError::on("offering", message).into());
        };
        Ok((team.clone(), listing.clone()))
    }
}
