//! Plans the request of one of a stack's components, for the stack's review or for its rollout.

use serde_json::{Value, json};

use super::origin::Origin;
use crate::{
    model::{
        Actor, ComponentResource, CreateResource, NewInputs, Phase, Placement, Plan, Promotion, Result,
        Update, offering,
        stack::{ComponentChange, PlannedComponent},
    },
    portal::Portal,
    store::resources,
};

/// A component that is to get these inputs.
pub(in crate::portal) struct ComponentRevision<'a> {
    pub planned: &'a PlannedComponent,
    pub inputs: Value,
    pub place: &'a Placement,
    pub promoted_from: Option<&'a Promotion>,
    /// The resource that it keeps. `None` if it gets a new one.
    pub resource: Option<&'a ComponentResource>,
    /// `None` in the rollout, when every input is known and every earlier component exists.
    pub reviewed_after: Option<&'a [PlannedComponent]>,
}

impl Portal {
    /// The plan is not admitted yet.
    pub(in crate::portal) async fn plan_component(
        &self,
        actor: &Actor,
        revision: ComponentRevision<'_>,
    ) -> Result<Plan> {
        let ComponentRevision { planned, inputs, place, promoted_from, resource, reviewed_after } = revision;
        let mut origin =
            Origin { promoted_from: promoted_from.cloned(), is_by_stack: true, ..Origin::default() };
        if let Some(earlier) = reviewed_after {
            let later = self.catalog().with_current_names(&planned.offering, &json!(planned.known_later));
            origin.known_later =
                later.as_object().into_iter().flat_map(|later| later.keys().cloned()).collect();
            origin.upcoming = earlier.iter().map(|one| (one.offering.clone(), one.name.clone())).collect();
        }
        let catalog = self.catalog();
        let (plan, git) = match resource {
            Some(live) if live.phase == Phase::Live => {
                let resource = resources::get(&mut *self.db.acquire().await?, live.id).await?;
                let mut change = self.load_change_even_if_busy(actor, &resource).await?;
                change.origin = origin;
                let update =
                    Update { inputs: NewInputs::Whole(inputs), built_on: None, overwrite: planned.overwrite };
                (self.plan_revision_of(&change, &update).await?, resource.git)
            }
            reserved => {
                origin.reserved = reserved.map(|resource| resource.id);
                let listing = catalog
                    .offerings
                    .get(&planned.offering)
                    .ok_or_else(|| offering::removed(&planned.offering))?;
                let command =
                    CreateResource { name: planned.name.clone(), inputs, ..CreateResource::default() };
                (self.plan_create_at(actor, &command, listing, place.clone(), &origin).await?, None)
            }
        };
        let plan = Plan { is_rerun: planned.change == ComponentChange::Replace, ..plan };
        self.with_source(plan)?.routed(&catalog, git.as_deref())
    }
}
