//! Keeps a token that is limited to its own resources from getting at others through a pick. Otherwise it could request
//! a login to any database, or a copy of one.

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    catalog::{Catalog, Inputs},
    crd::Pick,
    model::{Actor, Plan, Result, allow},
    portal::Portal,
    store::{references, resources},
};

impl Portal {
    pub(super) async fn check_own_picks(
        &self,
        db: &mut PgConnection,
        actor: &Actor,
        plan: &Plan,
    ) -> Result<()> {
        let Some(creator) = actor.only_creator() else { return Ok(()) };
        let catalog = self.clusters.catalog_or_local(&plan.placement.cluster);
        let Some(blueprint) = catalog.blueprint(&plan.offering) else { return Ok(()) };
        let mut given: Vec<(&Inputs, &Value, &Value)> = Vec::new();
        given
            .extend(plan.proposed_inputs().map(|inputs| (&blueprint.inputs, inputs, &plan.context.previous)));
        given.extend(
            plan.action
                .as_ref()
                .and_then(|run| Some((&blueprint.action(&run.name)?.inputs, &run.call.inputs, &Value::Null))),
        );
        for (declared, inputs, previous) in given {
            for picking in declared.picks() {
                let kept = picking.picked(previous);
                for name in picking.picked(inputs).into_iter().filter(|name| !kept.contains(name)) {
                    let mut is_own = !is_of_backups(&catalog, picking.from);
                    let mut owners = references::picked(db, &plan.placement, picking.from, &[name]).await?;
                    if let Some(kind) = picking.from.target() {
                        owners.extend(references::holding(db, &plan.placement, &kind, name).await?);
                    }
                    for id in owners {
                        is_own &= resources::provenance(db, id).await?.creator == Some(creator);
                    }
                    let refusal = format!(
                        "This token is limited to the resources that it has created, so it cannot pick {name} for {}.",
                        picking.field
                    );
                    allow(is_own, refusal)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether the picked objects hold a resource's data, as those do that an offering can start a new resource from.
fn is_of_backups(catalog: &Catalog, pick: &Pick) -> bool {
    let Some(kind) = pick.target() else { return false };
    let mut related = catalog.offerings.values().flat_map(|listing| &listing.offering.spec.related);
    pick.stage_from.is_some()
        || related.any(|related| related.start_from.is_some() && related.target.is_same_kind(&kind))
}
