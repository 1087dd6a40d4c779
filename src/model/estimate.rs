//! What the catalog says of an offering before anything is filled in: its price, and whether it needs approval.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Actor, Placement};
use crate::{
    catalog::{Catalog, ExprContext, Listing, stack},
    crd::{ApprovedOperation, OfferingSpec},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Price {
    NotSet,
    /// A month, with the default inputs.
    ByDefault(f64),
    /// It depends on an input that has no default.
    Varies,
}

#[derive(Debug, Default, PartialEq)]
pub struct ApprovalNeed {
    /// With the default inputs, wherever the actor can request it.
    pub is_needed_everywhere: bool,
    /// The stages in which every request needs it.
    pub stages: IndexSet<String>,
    /// Whether some inputs, or some teams without stages, need it.
    pub is_needed_at_times: bool,
}

/// `context` is that of a new resource of this offering.
pub fn price(catalog: &Catalog, listing: &Listing, context: &ExprContext) -> Price {
    price_with(catalog, listing, context, &json!({}))
}

fn price_with(catalog: &Catalog, listing: &Listing, context: &ExprContext, given: &Value) -> Price {
    let Some(blueprint) = &listing.blueprint else { return Price::NotSet };
    let Ok((inputs, _)) = blueprint.inputs.resolve(given, |inputs| context.scope(inputs)) else {
        return Price::Varies;
    };
    let scope = context.scope(&inputs);
    let Some(stack) = &blueprint.stack else {
        return blueprint
            .policy
            .monthly_cost(&scope)
            .map_or(Price::Varies, |cost| cost.map_or(Price::NotSet, Price::ByDefault));
    };
    let Ok(components) = stack.enabled(&scope) else { return Price::Varies };
    let prices = components.into_iter().filter_map(|component| {
        let listing =
            catalog.offerings.get(&component.offering).filter(|listing| !listing.offering.spec.is_stack())?;
        let evaluate = |expr| {
            stack::evaluate(expr, context.scope(&inputs), &json!({})).ok().filter(|value| !value.is_null())
        };
        let given = component
            .inputs
            .iter()
            .filter_map(|(name, expr)| Some((name.clone(), evaluate(expr)?)))
            .collect();
        let context =
            ExprContext { offering: component.offering.clone(), ..context.clone() }.with_catalog(catalog);
        Some(price_with(catalog, listing, &context, &given))
    });
    prices.fold(Price::NotSet, |sum, price| match (sum, price) {
        (Price::ByDefault(sum), Price::ByDefault(cost)) => Price::ByDefault(sum + cost),
        (other, Price::NotSet) | (Price::NotSet, other) => other,
        _ => Price::Varies,
    })
}

impl ApprovalNeed {
    /// `places` are those where the actor could request the offering, and `context` is for one of them.
    pub fn of(
        catalog: &Catalog,
        listing: &Listing,
        context: &ExprContext,
        actor: &Actor,
        places: &[Placement],
    ) -> Self {
        let spec = &listing.offering.spec;
        // The offering and its components, each with whether it is always a part of the request.
        let components = spec.components.iter().filter_map(|component| {
            Some((
                &component.offering,
                &catalog.offerings.get(&component.offering)?.offering.spec,
                component.when.is_none(),
            ))
        });
        let parts: Vec<_> = [(&listing.name, spec, true)].into_iter().chain(components).collect();
        let mut need = Self::default();
        let mut is_any_place_free = places.is_empty();
        for place in places {
            // One item for each approval that could apply: whether it always does.
            let entries: Vec<_> = parts
                .iter()
                .flat_map(|(name, spec, is_always)| {
                    entries_at(catalog, name, spec, actor, place).map(move |always| always && *is_always)
                })
                .collect();
            match place.stage(catalog) {
                Some(stage) if entries.contains(&true) => _ = need.stages.insert(stage.name.clone()),
                _ => need.is_needed_at_times |= !entries.is_empty(),
            }
            is_any_place_free |= !entries.contains(&true);
        }
        need.is_needed_everywhere = !is_any_place_free || is_needed_by_default(listing, context);
        need
    }
}

/// For each approval that a new resource of the offering could need in this place: whether it has no condition.
fn entries_at<'a>(
    catalog: &'a Catalog,
    offering: &'a str,
    spec: &'a OfferingSpec,
    actor: &Actor,
    place: &'a Placement,
) -> impl Iterator<Item = bool> + use<'a> {
    let stage = place.stage(catalog);
    let own =
        spec.approvals.iter().filter(|approval| approval.operations.contains(&ApprovedOperation::Create));
    let policies = catalog.policies.iter().filter(move |policy| {
        policy.matches_offering(offering, spec.category.as_deref())
            && policy.matches_place(&place.team, stage.map(|stage| &stage.name))
    });
    let of_policies = policies.flat_map(|policy| &policy.spec.approvals).filter(|approval| {
        approval.operations.as_ref().is_none_or(|listed| listed.contains(&ApprovedOperation::Create))
    });
    let rules =
        own.map(|approval| &approval.agreement).chain(of_policies.map(|approval| &approval.agreement));
    let needs_reader = spec.runs_code
        && stage.is_some_and(|stage| stage.readers().is_some())
        && !actor.access(place).reads_credentials;
    rules.map(|rule| rule.when.is_none()).chain(needs_reader.then_some(true))
}

fn is_needed_by_default(listing: &Listing, context: &ExprContext) -> bool {
    listing.blueprint.as_ref().is_some_and(|blueprint| {
        let scope = context.scope(&blueprint.inputs.defaults().into());
        blueprint
            .policy
            .requirements(ApprovedOperation::Create, &scope)
            .is_ok_and(|needed| !needed.is_empty())
    })
}

impl std::fmt::Display for ApprovalNeed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let stages = self.stages.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        match (self.is_needed_everywhere, stages.is_empty(), self.is_needed_at_times) {
            (true, ..) => write!(out, "Needs approval"),
            (_, false, true) => write!(out, "Approval in {stages}, and for some choices"),
            (_, false, false) => write!(out, "Approval in {stages}"),
            (_, true, true) => write!(out, "Approval for some choices"),
            (_, true, false) => write!(out, "No approval"),
        }
    }
}
