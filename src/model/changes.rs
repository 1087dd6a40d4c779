//! Turns a rendered plan's steps into changes of the live objects, and says what those changes are.

use serde_json::Value;

use super::{
    Changes, Conflict, Effect, Fate, LiveResource, Object, ObjectChange, Operation, Plan, Reference,
    Resource, Result, Role, Step, Terms,
    live::{LiveChange, LiveObject, in_words},
    plan::OverwrittenDrift,
    render,
};
use crate::{
    catalog::{Catalog, ExprContext},
    crd::{RESOURCE_LABEL, REVISION_ANNOTATION, revision_of},
    values::{Difference, differences},
};

impl Plan {
    /// Turns the rendered steps into applies over the live objects, and deletes the companions that are dropped.
    /// With `yields`, a value that someone else has written stops the plan.
    pub fn applied_over(mut self, live: &LiveResource, catalog: &Catalog, yields: bool) -> Result<Self> {
        let resource = &live.resource;
        let approved: Vec<_> = live.objects.iter().map(|(object, _)| object).collect();
        let mut objects = object_changes(&approved, &self.steps);
        for step in &mut self.steps {
            let (Some((object, found)), Some(manifest)) = (live.find(catalog, &step.object), step.manifest())
            else {
                continue;
            };
            let applied = found.applying(manifest, !yields);
            // With Git delivery the sync manages the fields, and delivery looks for edits in the files instead.
            if let Some(contested) = applied.contested.filter(|_| yields && resource.git.is_none()) {
                return Err(Conflict::ContestedField.because(contested));
            }
            let mut takes_over = None;
            if self.operation == Operation::Adopt {
                takes_over = object.uid.clone().filter(|_| object.role == Role::Companion);
                // Nothing was approved before, so the object differs by what it gains.
                let title = step.object.to_string();
                objects.iter_mut().filter(|change| change.object == title).for_each(|change| {
                    change.fields.clone_from(&applied.additions);
                });
            }
            step.effect = Effect::Apply {
                manifest: manifest.clone(),
                untouched: applied.untouched,
                yields,
                takes_over,
            };
        }
        if self
            .steps
            .first()
            .zip(approved.first())
            .is_none_or(|(step, target)| !step.object.is_same(&target.reference))
        {
            return Err(Conflict::OfferingNotReady
                .because("The offering now creates another kind of object than this resource has."));
        }
        objects.retain(|change| change.fate != Fate::Changed || !change.fields.is_empty());
        self.terms.changes = Some(Changes {
            inputs: differences(&self.context.previous, &self.inputs),
            objects,
            // An adopted object has been running, and costing, all along.
            monthly_cost_before: if resource.managed { resource.monthly_cost } else { self.monthly_cost },
        });
        let deletions: Vec<_> = dropped(&approved, &self.steps)
            .map(|object| Step {
                object: object.reference.clone(),
                role: object.role,
                effect: Effect::Delete,
            })
            .collect();
        self.steps.extend(deletions);
        Ok(self.compared_with(live, catalog))
    }

    /// Compares a stack's rendered plan with its current revision. Its components are planned afterwards.
    pub fn applied_over_stack(mut self, stack: &Resource) -> Self {
        self.terms.changes = Some(Changes {
            inputs: differences(&self.context.previous, &self.inputs),
            objects: Vec::new(),
            monthly_cost_before: stack.monthly_cost,
        });
        self
    }

    /// A plan that applies the approved manifests again, over any drift. It works while the offering is broken.
    pub fn reapplication(live: &LiveResource, catalog: &Catalog, context: ExprContext) -> Self {
        let resource = &live.resource;
        let applies = live.objects.iter().map(|(object, _)| {
            let manifest = object.manifest.clone();
            let kind = object.reference.kind.in_version(manifest["apiVersion"].as_str().unwrap_or_default());
            let effect = match live.find(catalog, &object.reference) {
                Some((_, found)) => {
                    let untouched = found.applying(&manifest, true).untouched;
                    Effect::Apply { manifest, untouched, yields: false, takes_over: None }
                }
                None => Effect::Create { manifest },
            };
            Step { object: Reference { kind, ..object.reference.clone() }, role: object.role, effect }
        });
        let blueprint = resource.blueprint(catalog);
        let secrets =
            blueprint.map(|blueprint| render::secret_steps(blueprint, &resource.namespace, &resource.name));
        let steps: Vec<_> = applies.chain(secrets.unwrap_or_default()).collect();
        let plan = Self {
            manifests: steps.iter().filter_map(Step::manifest).cloned().collect(),
            monthly_cost: resource.monthly_cost,
            inputs: resource.inputs.clone(),
            steps,
            ..Self::on(resource, Operation::Reapply, context)
        };
        plan.compared_with(live, catalog)
    }

    fn compared_with(mut self, live: &LiveResource, catalog: &Catalog) -> Self {
        self.terms.live_changes = live_changes(live, catalog, &self.steps);
        self.drift = overwritten_drift(live, catalog, &self.steps);
        self
    }

    /// Fails for an adoption that would change live values without the requester's `overwrite`.
    pub fn must_be_confirmed(&self) -> Result<()> {
        if !self.lacks_overwrite {
            return Ok(());
        }
        Err(Conflict::WouldOverwrite.because(format!(
            "Adopting it would change {}. Give inputs that keep those values, or ask to overwrite them. To keep a value that no input sets, use another offering.",
            in_words(&self.terms.live_changes)
        )))
    }

    /// Whether the inputs, the cost, the manifests and the live objects are all as this update wants them.
    pub fn changes_nothing(&self, live: &LiveResource) -> bool {
        let is_as_approved = self.terms.changes.as_ref().is_some_and(|changes| {
            changes.inputs.is_empty()
                && changes.objects.is_empty()
                && changes.monthly_cost_before == self.monthly_cost
        });
        // A delivery that failed halfway leaves companions at an earlier revision.
        let is_whole = |(object, found): &(Object, Option<Value>)| {
            found.is_some() && revision_of(&object.manifest) == self.built_on
        };
        is_as_approved && live.objects.iter().all(is_whole) && !self.drift.is_reverted
    }

    /// Removes the steps and the revision from an update that changes nothing.
    pub fn into_noop(self) -> Self {
        Self {
            terms: Terms { unchanged: true, live_changes: Vec::new(), components: None, ..self.terms },
            steps: Vec::new(),
            revises: None,
            drift: OverwrittenDrift::default(),
            revision: self.built_on.unwrap_or(self.revision),
            ..self
        }
    }
}

impl Step {
    /// The live values that this step changes or removes.
    pub fn live_changes(&self, found: LiveObject) -> Vec<LiveChange> {
        match &self.effect {
            Effect::Apply { manifest, yields, .. } => found.applying(manifest, !yields).changes,
            Effect::Patch { patch, .. } => found.patching(patch),
            Effect::Delete => found.deleting(),
            Effect::Create { .. }
            | Effect::Generate { .. }
            | Effect::StoreSecrets { .. }
            | Effect::Prepare { .. }
            | Effect::Discard { .. } => Vec::new(),
        }
    }
}

/// The live values of the resource's own objects that the steps change or remove.
pub fn live_changes(live: &LiveResource, catalog: &Catalog, steps: &[Step]) -> Vec<LiveChange> {
    let of_step = |step: &Step| Some(step.live_changes(live.find(catalog, &step.object)?.1));
    steps.iter().filter_map(of_step).flatten().collect()
}

/// The drift that the steps would overwrite.
pub fn overwritten_drift(live: &LiveResource, catalog: &Catalog, steps: &[Step]) -> OverwrittenDrift {
    let mut drift = OverwrittenDrift::default();
    // An object that is not managed has nothing approved to drift from.
    for step in steps.iter().filter(|_| live.resource.managed) {
        let (Some((object, found)), Effect::Apply { manifest, yields, .. }) =
            (live.find(catalog, &step.object), &step.effect)
        else {
            continue;
        };
        if live.awaits_sync(object, found.live) {
            continue;
        }
        let applied = found.applying(manifest, !yields);
        if object.role == Role::Target {
            let approved = &live.resource.inputs;
            drift.inputs =
                Some(found.inputs_before(approved, manifest, &applied)).filter(|live| live != approved);
        }
        drift.is_reverted |= applied.reverts_drift;
        drift.other_paths.extend(applied.drift_outside_inputs);
    }
    drift
}

fn dropped<'a>(approved: &'a [&Object], steps: &[Step]) -> impl Iterator<Item = &'a Object> {
    approved.iter().copied().filter(|object| steps.iter().all(|step| !step.object.is_same(&object.reference)))
}

/// How the steps' manifests differ from the ones that were approved last.
pub fn object_changes(approved: &[&Object], steps: &[Step]) -> Vec<ObjectChange> {
    let is_stamp = |difference: &Difference| {
        [REVISION_ANNOTATION, RESOURCE_LABEL].iter().any(|stamp| difference.path.contains(stamp))
    };
    let change = |object: &Reference, fate, fields| ObjectChange { object: object.to_string(), fate, fields };
    let mut changes = Vec::new();
    for step in steps {
        let Some(manifest) = step.manifest() else { continue };
        let Some(before) = approved.iter().find(|object| object.reference.is_same(&step.object)) else {
            changes.push(change(&step.object, Fate::Added, Vec::new()));
            continue;
        };
        let mut fields = differences(&before.manifest, manifest);
        fields.retain(|difference| !is_stamp(difference));
        if !fields.is_empty() {
            changes.push(change(&step.object, Fate::Changed, fields));
        }
    }
    changes
        .extend(dropped(approved, steps).map(|object| change(&object.reference, Fate::Removed, Vec::new())));
    changes
}
