//! Plans the part of a request that picks an object from another stage, such as a backup.
//!
//! Admission checks the requester and the policies against that stage. Delivery then annotates the picked object with a
//! grant. A controller reads across namespaces only with that grant, which nobody can write without permissions there.

use serde_json::{Value, json};

use crate::{
    catalog::{Blueprint, FieldError, PickField},
    crd::GRANT_ANNOTATION_PREFIX,
    model::{Effect, Placement, Plan, Reference, Result, Role, Step},
    portal::{ClusterHandle, Portal},
};

impl Portal {
    /// Records the stage that the plan takes data from, if it does.
    pub(super) fn with_source(&self, mut plan: Plan) -> Result<Plan> {
        let served = self.clusters.catalog_or_local(&plan.placement.cluster);
        let Some(blueprint) = served.blueprint(&plan.offering) else { return Ok(plan) };
        let mut source = None;
        for (picking, _) in self.foreign_picks(blueprint, &plan)? {
            let stage = picking.stage(&plan.inputs).map(String::from);
            if source.is_some() && source != stage {
                return Err(FieldError::on(
                    picking.field,
                    "A request can take data from only one other stage.",
                )
                .into());
            }
            source = stage;
        }
        plan.terms.source_stage = source;
        Ok(plan)
    }

    /// Adds a step for each object that is picked from another stage.
    pub(super) async fn add_grants(&self, cluster: &ClusterHandle, plan: &mut Plan) -> Result<()> {
        let catalog = cluster.catalog();
        let Some(blueprint) = catalog.blueprint(&plan.offering) else { return Ok(()) };
        let grant = json!({format!("{GRANT_ANNOTATION_PREFIX}{}", plan.resource_id): format!("{}/{}", plan.placement.namespace, plan.name)});
        for (picking, source) in self.foreign_picks(blueprint, plan)? {
            let Some(target) = picking.from.target() else { continue };
            let Some((kind, _)) = cluster.cached_kind(&target).await? else { continue };
            for name in picking.picked(&plan.inputs) {
                let gone = || FieldError::on(picking.field, format!("{name} no longer exists."));
                let live =
                    cluster.client.get(kind.in_namespace(&source.namespace, name)).await?.ok_or_else(gone)?;
                let metadata = json!({"name": name, "namespace": source.namespace, "annotations": grant});
                let effect = Effect::Patch {
                    patch: json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata}),
                    of_status: false,
                    uid: live["metadata"]["uid"].as_str().unwrap_or_default().into(),
                    unless_changed: Vec::new(),
                };
                plan.steps.push(Step { object: Reference::to(&kind, &live), role: Role::Child, effect });
            }
        }
        Ok(())
    }

    /// The fields with which the plan newly picks something in another stage, each with that stage's place.
    fn foreign_picks<'a>(
        &self,
        blueprint: &'a Blueprint,
        plan: &Plan,
    ) -> Result<Vec<(PickField<'a>, Placement)>> {
        let Some(inputs) = plan.proposed_inputs() else { return Ok(Vec::new()) };
        let previous = if plan.creates_target() { &Value::Null } else { &plan.context.previous };
        let mut foreign = Vec::new();
        for picking in blueprint.inputs.picks() {
            let picked = picking.picked(inputs);
            let is_new =
                picked != picking.picked(previous) || picking.stage(inputs) != picking.stage(previous);
            if is_new && !picked.is_empty() {
                let source = plan.placement.of_pick(&self.catalog(), &picking, inputs)?;
                foreign.extend((source != plan.placement).then_some((picking, source)));
            }
        }
        Ok(foreign)
    }
}
