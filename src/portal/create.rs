//! Planning a new resource.

use serde::Deserialize;
use serde_json::Value;

use super::{Actor, Conflict, Error, Plan, Portal, Result, actor::allow, plan::Subject, submit::tidy_note};
use crate::{
    catalog::{Catalog, Circumstances, FieldError, ProblemReason, TeamListing, names},
    store::{ResourceId, requests::Operation},
};

/// A request for a new resource.
#[derive(Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    #[schema(example = "database")]
    pub offering: String,
    #[schema(example = "payments")]
    pub team: String,
    #[schema(example = "orders")]
    pub name: String,
    /// As the offering's `schema` describes.
    #[serde(default)]
    #[schema(value_type = Option<Object>, example = json!({"size": "small"}))]
    pub inputs: Value,
    pub reason: Option<String>,
    /// How long it lives, such as `3d`. Left out: as the offering says.
    pub lifetime: Option<String>,
    pub cluster: Option<String>,
}

impl Portal {
    /// What expressions see while an order is filled in.
    pub fn circumstances(&self, actor: &Actor, order: &Order) -> Circumstances {
        let base = Circumstances {
            name: order.name.trim().into(),
            cluster: self.cluster_name.clone(),
            operation: Operation::Create.to_string(),
            requester: actor.as_requester(),
            ..Circumstances::default()
        };
        let catalog = self.catalog();
        base.within(catalog.teams.get(&order.team).filter(|team| actor.sees(&team.name)))
    }

    pub(super) async fn sketch_create(&self, actor: &Actor, order: &Order) -> Result<Plan> {
        let catalog = self.catalog();
        let team = usable_team(&catalog, actor, &order.team)?;
        let listing = self.offering(actor, &order.offering).map_err(|_| {
            let offerings = self.offerings(actor);
            let suggestion =
                names::suggestion(&order.offering, offerings.iter().map(|listing| listing.name.as_str()));
            FieldError::on(
                "offering",
                format!("There is no offering \"{}\" in the catalog.{suggestion}", order.offering),
            )
        })?;
        allow(
            listing.offering.spec.is_open_to(&team.name),
            format!("{} is not on offer to team {}.", listing.name, team.name),
        )?;
        let blueprint = self.requestable(&listing)?;
        let circumstances = self.circumstances(actor, order);
        let mut errors: Vec<_> = names::complaint(&circumstances.name)
            .map(|complaint| FieldError::on("name", complaint))
            .into_iter()
            .collect();
        let reason = tidy_note("reason", order.reason.as_deref()).unwrap_or_else(|error| {
            errors.push(error);
            None
        });
        let lifetime = blueprint.lifetime.grant(order.lifetime.as_deref()).unwrap_or_else(|message| {
            errors.push(FieldError::on("lifetime", message));
            None
        });
        let subject = Subject {
            id: ResourceId::generate(),
            offering: listing.name,
            team: team.name.clone(),
            name: circumstances.name.clone(),
            cluster: self.cluster_name.clone(),
            namespace: circumstances.namespace.clone(),
            revision: None,
            monthly_cost: None,
        };
        let mut plan = Plan { reason, ..Plan::blank(subject, Operation::Create) };
        plan.terms.lifetime_seconds = lifetime.map(|lifetime| lifetime.as_secs());
        let declared = self.tailored(&blueprint.inputs, &circumstances, &order.inputs).await?;
        plan.rendered(&catalog, &blueprint, &declared, &order.inputs, circumstances, errors)
    }
}

fn usable_team<'a>(catalog: &'a Catalog, actor: &Actor, name: &str) -> Result<&'a TeamListing> {
    if name.is_empty() {
        return Err(FieldError::on("team", "Choose a team.").into());
    }
    actor.must_act_for(name, "team")?;
    let team = catalog.teams.get(name).ok_or(Error::NotFound("team"))?;
    // Other problems may have been mended a moment ago, so those are left to the dry run.
    match team.problem.as_ref().filter(|problem| problem.reason == ProblemReason::NamespaceTaken) {
        Some(problem) => Err(Conflict::TeamNotReady
            .saying(format!("The platform team must mend team {name} first. {}", problem.message))),
        None => Ok(team),
    }
}
