//! Promotion carries the inputs of one revision of a resource to the resource of the same name in a later stage.

use serde_json::{Map, Value, json};

use super::{Conflict, Error, Promotion, Resource, Result, placement};
use crate::{
    catalog::{FieldError, Inputs, TeamListing, names},
    crd::Stage,
    values::Path,
};

/// What expressions see as `promotion`.
pub fn variable(promotion: Option<&Promotion>) -> Value {
    promotion.map_or(
        Value::Null,
        |Promotion { stage, revision, .. }| json!({"stage": stage, "revision": revision}),
    )
}

impl Promotion {
    /// Fails unless the resource can be promoted as it is. `seen` is the revision that the caller means.
    pub fn of(source: &Resource, seen: Option<i32>) -> Result<Self> {
        let Resource { id, name, revision, health, reason, .. } = source;
        source.must_be_managed()?;
        source.phase.must_be_live()?;
        if let Some(stack) = source.parent_id {
            return Err(Conflict::PartOfStack(stack)
                .because("This is a component of a stack. Promote the stack instead."));
        }
        let stage = source.stage.clone().ok_or_else(not_in_a_stage)?;
        if let Some(seen) = seen.filter(|seen| seen != revision) {
            return Err(Conflict::StaleRevision.because(format!(
                "This promotes revision {seen}, and {name} in {stage} is now at {revision}. Review it again."
            )));
        }
        if !health.is_healthy() {
            return Err(Conflict::NotHealthy.because(format!(
                "Only a healthy resource can be promoted, and {name} in {stage} is {health}: {reason}"
            )));
        }
        Ok(Self { resource_id: *id, revision: *revision, stage })
    }
}

fn not_in_a_stage() -> Error {
    Conflict::WrongState
        .because("This resource is in no stage, so it cannot be promoted. A Team lists its stages.")
}

/// The stage that was asked for, or else the one after the source's.
pub fn target_stage<'a>(team: &'a TeamListing, source: &Resource, asked: Option<&str>) -> Result<&'a Stage> {
    let stages = &team.team.spec.stages;
    let own = stages
        .iter()
        .position(|stage| Some(&stage.name) == source.stage.as_ref())
        .ok_or_else(not_in_a_stage)?;
    let (from, later) = (&stages[own].name, &stages[own + 1..]);
    let Some(asked) = asked.map(str::trim).filter(|asked| !asked.is_empty()) else {
        let last = || {
            FieldError::on("stage", format!("The stage {from} is the team's last, so there is no next one."))
                .into()
        };
        return later.first().ok_or_else(last);
    };
    let stage = placement::find_stage(team, "stage", asked)?;
    if !later.contains(stage) {
        return Err(FieldError::on(
            "stage",
            format!("A promotion goes to a later stage, and {asked} does not come after {from}."),
        )
        .into());
    }
    Ok(stage)
}

/// The inputs that a promotion carries, or else those that each stage keeps for itself.
pub fn part_of(declared: &Inputs, inputs: &Value, per_stage: bool) -> Map<String, Value> {
    let mut part = declared.with_current_names(inputs).as_object().cloned().unwrap_or_default();
    part.retain(|name, _| declared.is_per_stage(name) == per_stage);
    part
}

/// The source's inputs, with the target's own for each that is per stage. `given` replaces those, and null removes one.
pub fn promoted_inputs(
    declared: &Inputs,
    source: &Value,
    target: &Value,
    given: &Map<String, Value>,
) -> Result<Value> {
    let given = declared.given_with_current_names(&given.clone().into()).map_err(Error::Invalid)?;
    let given = given.as_object().cloned().unwrap_or_default();
    let known = || declared.schema.properties.keys().map(String::as_str);
    let refuse = |name: &String| {
        let message = if known().any(|known| known == name) {
            "A promotion carries this input over. Change it in the source, and promote that.".into()
        } else {
            format!("There is no input \"{name}\".{}", names::suggestion(name, known()))
        };
        FieldError::at(&Path::of(&[name]), message)
    };
    Error::if_any(given.keys().filter(|name| !declared.is_per_stage(name)).map(refuse).collect())?;
    let mut inputs = part_of(declared, source, false);
    inputs.extend(part_of(declared, target, true));
    inputs.extend(given.clone());
    // A secret input that is left out keeps its value, so it needs its null.
    inputs.retain(|name, value| !(value.is_null() && given.contains_key(name)) || declared.is_secret(name));
    Ok(inputs.into())
}

/// Where a changed resource still counts as promoted from. Changing only what is per stage keeps that.
pub fn kept(resource: &Resource, declared: &Inputs, inputs: &Value) -> Option<Promotion> {
    let is_same = part_of(declared, &resource.inputs, false) == part_of(declared, inputs, false);
    resource.promoted_from.as_deref().filter(|_| is_same).cloned()
}
