//! Plans a promotion, as an ordinary create or update in the target stage.

use std::sync::Arc;

use serde_json::Value;

use super::{forms::ChangeForm, origin::Origin};
use crate::{
    catalog::{Blueprint, Listing},
    model::{
        Actor, CreateResource, Error, NewInputs, Operation, Placement, Plan, Promote, Promotion, Resource,
        ResourceId, ResourceState, Result, Update, normalize_note, offering, promotion, render,
    },
    portal::{Portal, resources::read_state},
    store::resources,
};

/// The form that sets a promotion's per-stage inputs.
pub struct PromotionForm {
    /// It has the source as its resource, and the target stage's context.
    pub form: ChangeForm,
    pub stage: String,
    /// The target's own per-stage inputs. `None` if the stage does not have the resource yet.
    pub target_inputs: Option<Value>,
}

/// Where a promotion comes from, and where it goes.
struct Route {
    source: Resource,
    promotion: Promotion,
    place: Placement,
    /// The offering as the target's cluster serves it.
    listing: Listing,
    blueprint: Arc<Blueprint>,
    target: Option<Resource>,
}

impl Portal {
    /// Also gives the target, if it exists already.
    pub(super) async fn plan_promotion(
        &self,
        actor: &Actor,
        command: &Promote,
    ) -> Result<(Plan, Option<(Resource, ResourceState)>)> {
        let Route { source, promotion, place, listing, blueprint, target } =
            self.promotion_route(actor, command.source, command.stage.as_deref(), command.revision).await?;
        let own = target.as_ref().map_or(&Value::Null, |target| &target.inputs);
        let inputs = promotion::promoted_inputs(&blueprint.inputs, &source.inputs, own, &command.inputs)?;
        let origin = Origin { promoted_from: Some(promotion.clone()), ..Origin::default() };
        let as_promotion = |mut plan: Plan| {
            plan.terms.promotion = Some(promotion);
            plan
        };
        let Some(target) = target else {
            let Resource { name, labels, .. } = source;
            let create = CreateResource {
                name,
                inputs,
                labels: labels.0,
                reason: command.reason.clone(),
                ..CreateResource::default()
            };
            return Ok((
                as_promotion(self.plan_create_at(actor, &create, &listing, place, &origin).await?),
                None,
            ));
        };
        let reason = normalize_note("reason", command.reason.as_deref())?;
        let state = read_state(&mut *self.db.acquire().await?, target.id).await?;
        state.must_be_managed()?;
        let mut change = self.load_change(actor, &target, &state, None).await?;
        change.origin = origin;
        let update =
            Update { inputs: NewInputs::Whole(inputs), built_on: None, overwrite: command.overwrite };
        Ok((
            Plan { reason, ..as_promotion(self.plan_revision_of(&change, &update).await?) },
            Some((target, state)),
        ))
    }

    pub async fn promotion_form(
        &self,
        actor: &Actor,
        source: ResourceId,
        stage: &str,
    ) -> Result<PromotionForm> {
        let Route { source, promotion, place, listing, blueprint, target } =
            self.promotion_route(actor, source, Some(stage), None).await?;
        let catalog = self.catalog();
        let mut context = match &target {
            Some(target) => render::change_context(
                &catalog,
                target,
                &Value::Null,
                Operation::Update,
                actor.as_requester(),
            ),
            None => render::create_context(&catalog, &place, &source.offering, &source.name, actor),
        };
        context.promotion = promotion::variable(Some(&promotion));
        Ok(PromotionForm {
            stage: context.stage.clone().unwrap_or_default(),
            target_inputs: target
                .map(|target| promotion::part_of(&blueprint.inputs, &target.inputs, true).into()),
            form: ChangeForm { resource: source, listing, blueprint, context },
        })
    }

    /// It takes the target stage's permissions. Every member can see the source.
    async fn promotion_route(
        &self,
        actor: &Actor,
        source: ResourceId,
        stage: Option<&str>,
        seen: Option<i32>,
    ) -> Result<Route> {
        let source = self.resource(actor, source).await?;
        if !actor.acts_for(&source.team) {
            actor.must_request_in(&Placement::of(&source))?;
        }
        let catalog = self.catalog();
        let team = catalog.teams.get(&source.team).ok_or(Error::NotFound("team"))?;
        let place = Placement::of_stage(&source.team, promotion::target_stage(team, &source, stage)?);
        actor.must_request_in(&place)?;
        let promotion = Promotion::of(&source, seen)?;
        let local =
            catalog.offerings.get(&source.offering).ok_or_else(|| offering::removed(&source.offering))?;
        let namesakes = resources::namesakes(&mut *self.db.acquire().await?, &source).await?;
        let target = namesakes.into_iter().find(|resource| Placement::of(resource) == place);
        match &target {
            Some(target) => self.must_reach(actor, target.id).await?,
            None => place.must_be_open_to(local, &catalog, &self.clusters.names())?,
        }
        let listing =
            offering::find(&self.clusters.get(&place.cluster)?.catalog(), actor, &source.offering)?.clone();
        Ok(Route { blueprint: offering::usable(&listing)?, source, promotion, place, listing, target })
    }
}
