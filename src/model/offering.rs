//! Who can see an offering, and whether it can be used.

use std::sync::Arc;

use serde_json::json;

use super::{Actor, Conflict, Error, Resource, Result};
use crate::catalog::{Action, Blueprint, Catalog, ExprContext, Listing};

/// Whether the offering is open to one of the actor's teams. Admins and auditors see every offering.
pub fn is_visible(actor: &Actor, listing: &Listing) -> bool {
    actor.sees_everything() || actor.teams.keys().any(|team| listing.offering.spec.is_open_to(team))
}

pub fn find<'a>(catalog: &'a Catalog, actor: &Actor, name: &str) -> Result<&'a Listing> {
    let listing = catalog.offerings.get(name).ok_or(Error::NotFound("offering"))?;
    if is_visible(actor, listing) { Ok(listing) } else { Err(Error::Hidden("offering")) }
}

/// The offering's blueprint, if the offering has no problem.
pub fn usable(listing: &Listing) -> Result<Arc<Blueprint>> {
    if let Some(problem) = &listing.problem {
        let title = &listing.offering.spec.title;
        return Err(Conflict::OfferingNotReady.because(format!(
            "{title} cannot be requested until the platform team fixes it. {}",
            problem.message
        )));
    }
    let blueprint = listing.blueprint.clone();
    blueprint.ok_or_else(|| Error::ClusterUnreachable("it has not yet given this offering's schema".into()))
}

/// The offering's blueprint, if the offering also takes new resources.
pub fn requestable(listing: &Listing) -> Result<Arc<Blueprint>> {
    let Some(deprecated) = &listing.offering.spec.deprecated else { return usable(listing) };
    let mut sentences = vec![format!("{} takes no new requests.", listing.name)];
    sentences.extend(deprecated.message.clone());
    sentences.extend(deprecated.replaced_by.as_ref().map(|other| format!("Use {other} instead.")));
    Err(Conflict::OfferingDeprecated.because(sentences.join(" ")))
}

pub fn action<'a>(blueprint: &'a Blueprint, name: &str) -> Result<&'a Action> {
    blueprint.action(name).ok_or(Error::NotFound("action"))
}

/// Fails unless the action's `when` holds for the resource.
pub fn must_be_available(action: &Action, context: &ExprContext, resource: &Resource) -> Result<()> {
    if action.is_available(&context.scope(&json!({})), &context.object) {
        return Ok(());
    }
    let message =
        format!("\"{}\" is not available while the resource is as it is: {}", action.title, resource.reason);
    Err(Conflict::ActionUnavailable.because(message))
}

/// The refusal for a request whose offering has been deleted.
pub fn removed(name: &str) -> Error {
    Conflict::OfferingNotReady.because(format!(
        "The offering {name} is no longer in the catalog, so this request cannot go ahead. Ask the platform team to restore it."
    ))
}
