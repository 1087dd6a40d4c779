//! Plans a new revision of a resource. Drift, adoption and actions build on this.

use std::sync::Arc;

use serde_json::Value;

use super::origin::Origin;
use crate::{
    catalog::{Blueprint, Catalog, ExprContext, FieldError},
    model::{
        Actor, Effect, LiveResource, NewInputs, Operation, Placement, Plan, Resource, ResourceState, Result,
        Update, offering, promotion, render, routing,
    },
    portal::{ClusterHandle, Portal, offerings::tailored_inputs},
    store::revisions,
    values::{Path, storable},
};

/// A resource that is about to be changed, and everything that its planners need.
pub(super) struct Change {
    pub cluster: Arc<ClusterHandle>,
    /// The catalog as `cluster` serves it.
    pub catalog: Arc<Catalog>,
    pub blueprint: Arc<Blueprint>,
    pub live: LiveResource,
    pub origin: Origin,
    requester: Value,
}

impl Portal {
    /// Loads a live resource that has no open request and is at the revision `built_on`.
    ///
    /// Admission checks that too. It is checked first here, because a busy resource may have no objects to read yet.
    pub(super) async fn load_change(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        built_on: Option<i32>,
    ) -> Result<Change> {
        state.must_be_free_for(None, built_on.or(Some(resource.revision)))?;
        resource.phase.must_be_live()?;
        self.load_change_even_if_busy(actor, resource).await
    }

    pub(super) async fn load_change_even_if_busy(
        &self,
        actor: &Actor,
        resource: &Resource,
    ) -> Result<Change> {
        let cluster = self.clusters.get(&resource.cluster)?;
        let catalog = cluster.catalog();
        if !catalog.offerings.contains_key(&resource.offering) {
            return Err(offering::removed(&resource.offering));
        }
        let blueprint = offering::usable(offering::find(&catalog, actor, &resource.offering)?)?;
        resource.must_be_made_by(&blueprint)?;
        let mut live = self.read_live(&cluster, &resource.clone().with_current_names(&catalog)).await?;
        // An object that is not managed has only the inputs that can be read from it.
        if !resource.managed {
            live.resource.inputs = storable(blueprint.inputs_of(live.target_or_null()));
        }
        Ok(Change {
            cluster,
            catalog,
            blueprint,
            live,
            origin: Origin::default(),
            requester: actor.as_requester(),
        })
    }

    pub(super) async fn plan_update(&self, mut change: Change, update: &Update) -> Result<Plan> {
        // A revision that was promoted has still come through that stage when it is restored.
        if let NewInputs::OfRevision(number) = update.inputs {
            let earlier =
                revisions::get(&mut *self.db.acquire().await?, change.live.resource.id, number).await?;
            change.origin.promoted_from = earlier.and_then(|revision| revision.promoted_from);
        }
        self.plan_revision_of(&change, update).await
    }

    pub(super) async fn plan_revision_of(&self, change: &Change, update: &Update) -> Result<Plan> {
        let resource = &change.live.resource;
        let inputs = self.new_inputs(change, &update.inputs).await?;
        if resource.is_stack {
            return Ok(change
                .render_revision(Operation::Update, &inputs)
                .await?
                .applied_over_stack(resource));
        }
        let plan = change.plan_revision(Operation::Update, &inputs, !update.overwrite).await?;
        // Someone may have edited the files in Git, which only a delivery can find out.
        let overwrites_git = update.overwrite && resource.git.is_some();
        if !overwrites_git && self.is_noop(change, &plan).await? {
            return Ok(plan.into_noop());
        }
        Ok(plan)
    }

    pub(super) async fn new_inputs(&self, change: &Change, inputs: &NewInputs) -> Result<Value> {
        let resource = &change.live.resource;
        Ok(match inputs {
            NewInputs::Whole(inputs) => inputs.clone(),
            NewInputs::MergePatch(patch) => change.patched(patch)?,
            NewInputs::OfRevision(number) => {
                let found = revisions::get(&mut *self.db.acquire().await?, resource.id, *number).await?;
                let found = found.ok_or_else(|| {
                    FieldError::on("to", format!("This resource has no revision {number}."))
                })?;
                // Earlier values of secret inputs are not kept, so the current ones stay.
                let mut inputs = change.blueprint.inputs.with_current_names(&found.inputs);
                change
                    .blueprint
                    .inputs
                    .secret_fields()
                    .for_each(|field| Path::of(&[&field.name]).remove(&mut inputs));
                inputs
            }
        })
    }

    /// Whether delivering the revision would leave the cluster and Git exactly as they are.
    pub(super) async fn is_noop(&self, change: &Change, plan: &Plan) -> Result<bool> {
        let resource = &change.live.resource;
        let moves_to_git = resource.git.is_none()
            && routing::declared_git(&self.catalog(), &resource.offering, &Placement::of(resource)).is_some();
        if moves_to_git || !plan.changes_nothing(&change.live) {
            return Ok(false);
        }
        for step in plan.steps.iter().filter(|step| matches!(step.effect, Effect::Generate { .. })) {
            if change.cluster.client.get(step.object.address()).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Change {
    /// What expressions see. While the target is missing, `object` is empty.
    pub fn context(&self, operation: Operation) -> ExprContext {
        let target = self.live.target_or_null();
        let context = render::change_context(
            &self.catalog,
            &self.live.resource,
            target,
            operation,
            self.requester.clone(),
        );
        ExprContext {
            object_name: self.live.objects.first().map(|(target, _)| target.reference.name.clone()),
            ..context
        }
    }

    /// The resource's inputs with a JSON merge patch applied. A null patch changes nothing.
    pub fn patched(&self, patch: &Value) -> Result<Value> {
        let declared = &self.blueprint.inputs;
        let patch = render::named_inputs(declared, patch)?;
        let mut inputs = self.live.resource.inputs.clone();
        json_patch::merge(&mut inputs, &patch);
        // A secret input that is left out keeps its value, so it needs its null.
        for field in declared.secret_fields().filter(|field| patch.get(&field.name) == Some(&Value::Null)) {
            inputs[&field.name] = Value::Null;
        }
        Ok(inputs)
    }

    /// Plans the next revision. With `yields`, a value that someone else has written stops it.
    pub async fn plan_revision(&self, operation: Operation, inputs: &Value, yields: bool) -> Result<Plan> {
        self.render_revision(operation, inputs).await?.applied_over(&self.live, &self.catalog, yields)
    }

    pub async fn render_revision(&self, operation: Operation, inputs: &Value) -> Result<Plan> {
        let resource = &self.live.resource;
        if operation != Operation::Reapply && !resource.is_stack {
            self.live.target()?;
        }
        let mut plan = self.origin.applied_to(Plan {
            revision: resource.revision + 1,
            ..Plan::on(resource, operation, self.context(operation))
        });
        let declared = tailored_inputs(&self.cluster, &self.blueprint.inputs, &plan.context, inputs).await?;
        if plan.promoted_from.is_none() {
            let declared = plan.applicable(&declared, inputs);
            let resolved = declared.resolve(inputs, |inputs| plan.context.scope(inputs));
            let kept = resolved.ok().and_then(|(inputs, _)| promotion::kept(resource, &declared, &inputs));
            plan = plan.counting_as(kept);
        }
        let plan = plan.rendered(
            &self.catalog,
            &self.blueprint,
            &declared,
            inputs,
            resource.monthly_cost,
            Vec::new(),
        )?;
        let existing: Vec<_> = self
            .live
            .objects
            .iter()
            .map(|(object, live)| live.as_ref().unwrap_or(&object.manifest))
            .collect();
        plan.must_keep_gained_inputs(&self.blueprint, &existing)?;
        Ok(plan)
    }
}
