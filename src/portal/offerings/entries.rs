//! The catalog as a person chooses from it: each offering with its price, its approvals and its usual time.

use crate::{
    catalog::{Listing, TeamListing},
    crd::LOCAL_CLUSTER,
    model::{
        Actor, Placement, Result,
        estimate::{self, ApprovalNeed, Price},
        render,
    },
    portal::Portal,
    store::requests,
};

pub struct CatalogEntry {
    pub listing: Listing,
    pub price: Price,
    pub approval: ApprovalNeed,
    /// Seconds from delivery to ready. `None` until a few have become ready.
    pub usual_wait: Option<f64>,
    pub can_request: bool,
}

impl Portal {
    pub async fn catalog_entries(&self, actor: &Actor, listings: Vec<Listing>) -> Result<Vec<CatalogEntry>> {
        let names: Vec<_> = listings.iter().map(|listing| listing.name.clone()).collect();
        let waits = requests::usual_waits(&mut *self.db.acquire().await?, &names).await?;
        let catalog = self.catalog();
        let visible: Vec<_> = self.teams(actor).iter().flat_map(places_of).collect();
        let own: Vec<_> = visible.iter().filter(|place| actor.access(place).requests).cloned().collect();
        let entry = |listing: Listing| {
            let spec = &listing.offering.spec;
            let open = |places: &[Placement]| {
                places.iter().filter(|place| spec.is_open_to(&place.team)).cloned().collect::<Vec<_>>()
            };
            let mut places = open(&own);
            let can_request = !places.is_empty() && listing.is_available();
            // An auditor sees what others would need.
            if places.is_empty() {
                places = open(&visible);
            }
            let context = render::create_context(
                &catalog,
                &places.first().cloned().unwrap_or_default(),
                &listing.name,
                "",
                actor,
            );
            CatalogEntry {
                price: estimate::price(&catalog, &listing, &context),
                approval: ApprovalNeed::of(&catalog, &listing, &context, actor, &places),
                usual_wait: waits.get(&listing.name).copied(),
                can_request,
                listing,
            }
        };
        Ok(listings.into_iter().map(entry).collect())
    }
}

fn places_of(team: &TeamListing) -> Vec<Placement> {
    match &team.team.spec.stages[..] {
        [] => vec![Placement::own(team, LOCAL_CLUSTER)],
        stages => stages.iter().map(|stage| Placement::of_stage(&team.name, stage)).collect(),
    }
}
