//! One resource across its team's stages.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    model::{Actor, Error, Placement, Resource, ResourceId, Result},
    portal::Portal,
    store::resources,
};

#[derive(Serialize, ToSchema)]
pub struct AcrossStages {
    /// In the order of promotion. Empty in a team without stages.
    pub items: Vec<InStage>,
    /// The inputs whose values differ between the stages that have the resource.
    pub differing_inputs: Vec<String>,
    /// The inputs that a promotion does not carry over.
    pub per_stage_inputs: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct InStage {
    pub stage: String,
    /// The resource of the same offering and name, if the stage has one within the caller's limits.
    pub resource: Option<Resource>,
    /// Whether the caller can open a promotion of it to the next stage.
    pub can_promote: bool,
    /// Whether the next stage has all the inputs that a promotion would carry.
    pub is_promoted: bool,
}

impl Portal {
    pub async fn across_stages(&self, actor: &Actor, id: ResourceId) -> Result<AcrossStages> {
        let resource = self.resource(actor, id).await?;
        // A share covers one resource, and not its namesakes.
        actor.must_see(&resource.team, "resource")?;
        let catalog = self.catalog();
        let all = resources::namesakes(&mut *self.db.acquire().await?, &resource).await?;
        let mut namesakes = Vec::new();
        for one in all {
            match self.must_reach(actor, one.id).await {
                Err(Error::Forbidden(_)) => {}
                reached => namesakes.push(reached.map(|()| one.with_current_names(&catalog))?),
            }
        }
        let spec = catalog.offerings.get(&resource.offering).map(|listing| &listing.offering.spec);
        let fields = spec.map_or(&[][..], |spec| &spec.fields);
        let per_stage_inputs = spec.map(|spec| spec.per_stage_inputs()).unwrap_or_default();
        let stages = catalog.teams.get(&resource.team).map_or(&[][..], |listing| &listing.team.spec.stages);
        let found: Vec<_> = stages
            .iter()
            .map(|stage| {
                namesakes.iter().find(|one| Placement::of(one) == Placement::of_stage(&resource.team, stage))
            })
            .collect();
        let mut items = Vec::new();
        for (position, stage) in stages.iter().enumerate() {
            let can_promote = match found[position] {
                Some(own) => self.operations(actor, own).await?.promote,
                None => false,
            };
            let pair = found[position].zip(found.get(position + 1).copied().flatten());
            let is_promoted = pair.is_some_and(|(own, next)| {
                differing(&[&own.inputs, &next.inputs]).iter().all(|name| per_stage_inputs.contains(name))
            });
            items.push(InStage {
                stage: stage.name.clone(),
                resource: found[position].cloned(),
                can_promote,
                is_promoted,
            });
        }
        let mut differing_inputs =
            differing(&found.iter().flatten().map(|one| &one.inputs).collect::<Vec<_>>());
        differing_inputs
            .sort_by_key(|name| fields.iter().position(|field| field.name == *name).unwrap_or(usize::MAX));
        Ok(AcrossStages { items, differing_inputs, per_stage_inputs })
    }
}

fn differing(all: &[&Value]) -> Vec<String> {
    let names: indexmap::IndexSet<_> =
        all.iter().filter_map(|inputs| inputs.as_object()).flat_map(|inputs| inputs.keys()).collect();
    names
        .into_iter()
        .filter(|name| all.windows(2).any(|pair| pair[0][*name] != pair[1][*name]))
        .cloned()
        .collect()
}
