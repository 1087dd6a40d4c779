//! Plans a new resource.

use sqlx::PgConnection;

use super::origin::Origin;
use crate::{
    catalog::{FieldError, Listing, TeamListing, names},
    model::{
        Actor, CreateResource, Error, Placement, Plan, Result, lifetime::Limits, normalize_note, offering,
        ownership::check_labels, render,
    },
    portal::{Portal, offerings::tailored_inputs},
    store::resources,
};

pub(super) async fn count_predecessors(db: &mut PgConnection, plan: &mut Plan) -> Result<()> {
    plan.context.predecessors =
        resources::predecessors(db, &plan.placement, &plan.offering, &plan.name, plan.resource_id).await?;
    Ok(())
}

impl Portal {
    pub(super) async fn plan_create(&self, actor: &Actor, command: &CreateResource) -> Result<Plan> {
        let (team, listing) = self.team_and_offering(actor, command)?;
        let (stage, cluster) = (command.stage.as_deref(), command.cluster.as_deref());
        let placement = Placement::choose(&team, &listing, &self.clusters.names(), stage, cluster)?;
        self.plan_create_at(actor, command, &listing, placement, &Origin::default()).await
    }

    /// Plans a new resource at `placement`, whatever the command's own `team`, `stage` and `cluster` say.
    pub(super) async fn plan_create_at(
        &self,
        actor: &Actor,
        command: &CreateResource,
        listing: &Listing,
        placement: Placement,
        origin: &Origin,
    ) -> Result<Plan> {
        let local = self.catalog();
        if !origin.is_by_stack {
            actor.limits.must_cover_offering(&listing.name)?;
        }
        placement.must_be_open_to(listing, &local, &self.clusters.names())?;
        actor.must_request_in(&placement)?;
        let cluster = self.clusters.get(&placement.cluster)?;
        let catalog = cluster.catalog();
        let blueprint = offering::requestable(offering::find(&catalog, actor, &listing.name)?)?;

        let context = render::create_context(&local, &placement, &listing.name, &command.name, actor);
        let mut errors = Vec::new();
        errors.extend(
            names::validation_error(&context.name).map(|complaint| FieldError::on("name", complaint)),
        );
        let mut plan = origin.applied_to(Plan::for_new_resource(&listing.name, placement, context));
        match normalize_note("reason", command.reason.as_deref()) {
            Ok(reason) => plan.reason = reason,
            Err(error) => errors.push(error),
        }
        if !plan.is_by_stack {
            let limits = Limits::of(&local, &plan.context, Some(&listing.offering.spec));
            errors.extend(limits.apply_to_new(&mut plan.terms, command.lifetime.as_deref()).err());
        }
        errors.extend(check_labels(&command.labels).err());
        plan.labels.clone_from(&command.labels);
        if blueprint.reads_variable("predecessors") {
            count_predecessors(&mut *self.db.acquire().await?, &mut plan).await?;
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
