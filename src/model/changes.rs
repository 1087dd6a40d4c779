//! Compares a rendered plan with what was approved and what is live, and turns its steps into changes.

use serde_json::{Value, json};

use super::{
    Changes, Conflict, Effect, Fate, LiveResource, Object, ObjectChange, Operation, Plan, Reference, Result,
    Role, Step, Terms, plan::OverwrittenDrift, render,
};
use crate::{
    catalog::{Blueprint, ExprContext},
    crd::{RESOURCE_LABEL, REVISION_ANNOTATION, revision_of},
    health::{drift, one_line},
    values::{Difference, Path, differences},
};

impl Plan {
    /// Turns the rendered steps into applies over the live objects, and deletes the companions that are dropped.
    /// With `yields`, a field that someone else manages stops the plan.
    pub fn applied_over(mut self, live: &LiveResource, blueprint: &Blueprint, yields: bool) -> Result<Self> {
        let resource = &live.resource;
        let approved: Vec<_> = live.objects.iter().map(|(object, _)| object).collect();
        self.terms.changes = Some(Changes {
            inputs: differences(&resource.inputs, &self.inputs),
            objects: object_changes(&approved, &self.steps),
            monthly_cost_before: resource.monthly_cost,
        });
        for step in &mut self.steps {
            let found = live.objects.iter().find(|(object, _)| object.reference.is_same(&step.object));
            let (Some((object, Some(live))), Some(manifest)) = (found, step.manifest()) else { continue };
            let held = drift::owned_by_others(&object.manifest, manifest, live);
            if yields && resource.git.is_none() && !held.is_empty() {
                return Err(Conflict::ContestedField.because(contested(&step.object, held)));
            }
            step.effect = write_effect(manifest.clone(), Some(live), &object.manifest, yields);
        }
        if self.steps.first().is_none_or(|target| !matches!(target.effect, Effect::Apply { .. })) {
            return Err(Conflict::OfferingNotReady
                .because("The offering now makes another kind of object than this resource has."));
        }
        let deletions: Vec<_> = dropped(&approved, &self.steps)
            .map(|object| Step {
                object: object.reference.clone(),
                role: object.role,
                effect: Effect::Delete,
            })
            .collect();
        self.steps.extend(deletions);
        self.drift = overwritten_drift(live, Some(blueprint), &self.steps);
        Ok(self)
    }

    /// A plan that applies the approved manifests again, over any drift. It works while the offering is broken.
    pub fn reapplication(live: &LiveResource, blueprint: Option<&Blueprint>, context: ExprContext) -> Self {
        let resource = &live.resource;
        let applies = live.objects.iter().map(|(object, live)| Step {
            object: object.reference.clone(),
            role: object.role,
            effect: write_effect(object.manifest.clone(), live.as_ref(), &Value::Null, false),
        });
        let secrets =
            blueprint.map(|blueprint| render::secret_steps(blueprint, &resource.namespace, &resource.name));
        let steps: Vec<_> = applies.chain(secrets.unwrap_or_default()).collect();
        Self {
            manifests: steps.iter().filter_map(Step::manifest).cloned().collect(),
            monthly_cost: resource.monthly_cost,
            inputs: resource.inputs.clone(),
            drift: overwritten_drift(live, blueprint, &steps),
            steps,
            ..Self::on(resource, Operation::Reapply, context)
        }
    }

    /// Whether the inputs, the cost, the manifests and the live objects are all as this update wants them.
    pub fn changes_nothing(&self, live: &LiveResource) -> bool {
        let is_as_approved = self.terms.changes.as_ref().is_some_and(|changes| {
            changes.inputs.is_empty()
                && changes.objects.is_empty()
                && changes.monthly_cost_before == self.monthly_cost
        });
        let has_not_drifted = |(object, found): &(Object, Option<Value>)| {
            let Some(found) = found else { return false };
            live.awaits_sync(object, found) || drift::between(&object.manifest, found).is_empty()
        };
        // A delivery that failed halfway leaves companions at an earlier revision.
        let is_whole = live.objects.iter().all(|(object, _)| revision_of(&object.manifest) == self.built_on);
        is_as_approved && is_whole && live.objects.iter().all(has_not_drifted)
    }

    /// Removes the steps and the revision from an update that changes nothing.
    pub fn into_noop(self) -> Self {
        Self {
            terms: Terms { unchanged: true, ..self.terms },
            steps: Vec::new(),
            revises: None,
            drift: OverwrittenDrift::default(),
            revision: self.built_on.unwrap_or(self.revision),
            ..self
        }
    }
}

/// The drift that the steps would overwrite.
pub fn overwritten_drift(
    live: &LiveResource,
    blueprint: Option<&Blueprint>,
    steps: &[Step],
) -> OverwrittenDrift {
    let mut inputs = live.resource.inputs.clone();
    let mut other_paths = Vec::new();
    for (object, found) in &live.objects {
        let proposed =
            steps.iter().find(|step| step.object.is_same(&object.reference)).and_then(Step::manifest);
        let (Some(found), Some(proposed)) = (found, proposed) else { continue };
        if live.awaits_sync(object, found) {
            continue;
        }
        let blueprint = blueprint.filter(|_| object.role == Role::Target);
        let input_at = |path: &Path| blueprint?.inputs.input_for_path(path);
        let overwritten = drift::between(proposed, found);
        for drift in drift::between(&object.manifest, found) {
            let path = drift.path.parse().unwrap_or_default();
            if let Some(input) = input_at(&path) {
                set_from_live(&mut inputs, &input, &path, &object.manifest, found);
            } else if !drift.path.contains("automat.internal/")
                && overwritten.iter().any(|other| other.path == drift.path)
            {
                other_paths.push(drift.path);
            }
        }
        // Someone may also have set a field that no earlier revision had.
        for path in overwritten.iter().filter_map(|drift| drift.path.parse().ok()) {
            if let Some(input) = input_at(&path)
                && Path(input.0[..first_index(&input)].to_vec()).get(&live.resource.inputs).is_none()
            {
                set_from_live(&mut inputs, &input, &path, proposed, found);
            }
        }
    }
    OverwrittenDrift { inputs: (inputs != live.resource.inputs).then_some(inputs), other_paths }
}

/// Copies the live value for `path` in `manifest` to `input`. A list is copied whole, because its live items may be in
/// other positions.
fn set_from_live(inputs: &mut Value, input: &Path, path: &Path, manifest: &Value, live: &Value) {
    let inside_list = input.0.len() - first_index(input);
    let input = Path(input.0[..first_index(input)].to_vec());
    match drift::live_value(manifest, live, &Path(path.0[..path.0.len() - inside_list].to_vec())) {
        Some(value) => input.set(inputs, value.clone()),
        None => input.remove(inputs),
    }
}

/// The position of the path's first list index, or its length if it has none.
fn first_index(path: &Path) -> usize {
    path.0.iter().position(|step| matches!(step, crate::values::Step::Index(_))).unwrap_or(path.0.len())
}

/// Gives the input that fills the drifted path its live value, if an input fills it.
pub fn set_input_from_live(inputs: &mut Value, blueprint: &Blueprint, drift: &drift::Drift) {
    let Some(input) = drift.path.parse().ok().and_then(|path| blueprint.inputs.input_for_path(&path)) else {
        return;
    };
    if drift.live.is_null() {
        input.remove(inputs);
    } else {
        input.set(inputs, drift.live.clone());
    }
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

/// Creates the object if it is missing, and otherwise applies over it.
/// Fields that `approved` has and `manifest` lacks are removed, so they are not listed as untouched.
fn write_effect(manifest: Value, live: Option<&Value>, approved: &Value, yields: bool) -> Effect {
    let Some(live) = live else { return Effect::Create { manifest } };
    // The live spec takes the place of what is approved, so that each field beyond the manifest shows as absent.
    let live_spec = json!({"apiVersion": live["apiVersion"], "spec": live["spec"]});
    let stays = |extra: &drift::Drift| {
        extra.live.is_null()
            && extra.path.parse::<Path>().ok().is_none_or(|path| path.get(approved).is_none())
    };
    let untouched = drift::between(&live_spec, &manifest)
        .into_iter()
        .filter(stays)
        .map(|extra| one_line(&format!("{}: {}", extra.path, extra.approved)))
        .collect();
    Effect::Apply { manifest, untouched, yields }
}

/// The message for fields that someone else manages. `held` pairs each field with its manager.
pub fn contested(object: &Reference, held: Vec<(String, String)>) -> String {
    let held = held.into_iter().filter(|(_, manager)| !drift::is_automat_manager(manager));
    let held: Vec<_> = held.map(|(field, manager)| format!("{manager} manages {field}")).collect();
    format!("In {object}, {}. Put that back or keep it first, or ask to overwrite it.", held.join(", and "))
}
