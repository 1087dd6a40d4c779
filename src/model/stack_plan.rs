//! Works out what a stack's inputs mean for each of its components.

use serde_json::{Value, json};

use super::{
    ComponentResource, Conflict, Error, Operation, Phase, Plan, Result, offering,
    rollout::{ComponentState, StackState},
    stack::{ComponentChange, PlannedComponent},
};
use crate::{
    catalog::{
        Catalog, ExprContext, FieldError, Place, Stack,
        expr::Expr,
        immutable::gained_input_error,
        names,
        stack::{self, Component, NoValue},
    },
    values::{Path, Step, differences, display_value},
};

/// The components that the stack's rendered plan wants, in order. They have no approvals yet.
///
/// An output is read now only if its component is ready and stays as it is. Any other makes its input known later.
pub fn wanted_components(
    catalog: &Catalog,
    stack: &Stack,
    plan: &Plan,
    current: Option<&StackState>,
) -> Result<Vec<PlannedComponent>> {
    let scope = || plan.context.scope(&plan.inputs);
    let enabled = stack.enabled(&scope()).map_err(Error::offering_fault)?;
    let is_enabled = |name: &&String| enabled.iter().any(|other| other.name == **name);
    let mut variable = json!({});
    let mut unsettled = Vec::new();
    let mut wanted = Vec::new();
    for component in &enabled {
        let state = current.and_then(|current| current.component(&component.name));
        let mut planned = PlannedComponent {
            component: component.name.clone(),
            offering: component.offering.clone(),
            name: resource_name(&plan.name, component)?,
            after: component.after.iter().filter(is_enabled).cloned().collect(),
            inputs: json!({}),
            ..PlannedComponent::default()
        };
        for (input, expr) in &component.inputs {
            let waits = stack::outputs_read(expr).iter().any(|name| unsettled.contains(name));
            match if waits { None } else { Some(stack::evaluate(expr, scope(), &variable)) } {
                Some(Ok(Value::Null)) => {}
                Some(Ok(value)) => planned.inputs[input] = value,
                Some(Err(NoValue::Failed(cause))) => {
                    return Err(in_component(failed(input, &cause), component));
                }
                None | Some(Err(NoValue::MissingOutput { .. })) => {
                    _ = planned.known_later.insert(input.clone(), expr.source.clone())
                }
            }
        }
        compare(catalog, &plan.context, &mut planned, state)
            .map_err(|error| in_component(error, component))?;
        let settled = state.filter(|state| planned.change == ComponentChange::Unchanged && state.is_ready());
        unsettled.extend(settled.is_none().then_some(component.name.as_str()));
        variable[&component.name] =
            json!({"name": planned.name, "outputs": settled.map_or(json!({}), ComponentState::outputs)});
        wanted.push(planned);
    }
    if let Some((blueprint, current)) =
        catalog.blueprint(&plan.offering).zip(current).filter(|_| plan.is_change())
    {
        let declared = blueprint.inputs.for_change(&plan.context);
        let refuse = |input| Some(gained_input_error(input, &moved_by(input, stack, current, &wanted)?));
        Error::if_any(declared.gained().filter_map(refuse).collect())?;
    }
    Ok(wanted)
}

/// The existing component, or the value of one, that this input of the stack would remove or change.
fn moved_by(input: &str, stack: &Stack, current: &StackState, wanted: &[PlannedComponent]) -> Option<String> {
    stack.components.iter().find_map(|component| {
        current.component(&component.name)?.existing()?;
        let title = format!("the component {}", component.name);
        let Some(planned) = wanted.iter().find(|planned| planned.component == component.name) else {
            return component.is_switched_by(input).then_some(title);
        };
        let is_fed = |path: &str| {
            let fed = component.inputs.iter().filter(|(_, expr)| expr.inputs().contains(input));
            fed.map(|(name, _)| name).any(|name| path.split('.').next() == Some(name))
        };
        let change =
            planned.changes.iter().find(|change| !change.before.is_null() && is_fed(&change.path))?;
        Some(format!("{} of {title} at {}", change.path, display_value(&change.before)))
    })
}

/// The components that exist, and that `wanted` lacks. The last comes first.
pub fn unwanted<'a>(current: Option<&'a StackState>, wanted: &[PlannedComponent]) -> Vec<&'a ComponentState> {
    let all = current.into_iter().flat_map(|current| &current.components).rev();
    all.filter(|state| state.existing().is_some() && wanted.iter().all(|one| one.component != state.key()))
        .collect()
}

fn resource_name(stack: &str, component: &Component) -> Result<String> {
    let name = stack::resource_name(stack, &component.name);
    if name.len() <= names::MAX_NAME_LENGTH {
        return Ok(name);
    }
    let room = names::MAX_NAME_LENGTH.saturating_sub(component.name.len() + 1);
    Err(FieldError::on(
        "name",
        format!("Its components add to the name, so it has at most {room} characters."),
    )
    .into())
}

/// Fills in how the component differs from the resource that it has.
fn compare(
    catalog: &Catalog,
    context: &ExprContext,
    planned: &mut PlannedComponent,
    state: Option<&ComponentState>,
) -> Result<()> {
    if let Some(other) = state
        .filter(|state| state.existing().is_some() && state.progress.planned.offering != planned.offering)
    {
        return Err(Conflict::OfferingNotReady.because(format!(
            "It is a {}, and the stack now asks for a {}. The platform team must give the new component another name.",
            other.progress.planned.offering, planned.offering
        )));
    }
    let resource = state
        .filter(|state| state.progress.planned.offering == planned.offering)
        .and_then(|state| state.resource.as_ref());
    let (change, inputs) =
        needed_change(catalog, context, planned, &with_stand_ins(planned, resource), resource)?;
    planned.is_run = catalog.blueprint(&planned.offering).is_some_and(|blueprint| blueprint.is_run());
    planned.change = match change {
        ComponentChange::Unchanged if planned.known_later.is_empty() => change,
        ComponentChange::Unchanged if planned.is_run => ComponentChange::Replace,
        ComponentChange::Unchanged => ComponentChange::Update,
        _ => change,
    };
    planned.resource_id = resource.map(|resource| resource.id);
    if let Some(resource) = resource.filter(|_| change != ComponentChange::Create) {
        planned.changes =
            differences(&catalog.with_current_names(&planned.offering, &resource.inputs), &inputs);
        planned.monthly_cost = resource.monthly_cost;
    }
    Ok(())
}

/// The known inputs, with the current value in place of each that is known later.
pub fn with_stand_ins(planned: &PlannedComponent, resource: Option<&ComponentResource>) -> Value {
    let mut inputs = planned.inputs.clone();
    for name in planned.known_later.keys() {
        if let Some(current) = resource.and_then(|resource| resource.inputs.get(name)) {
            inputs[name] = current.clone();
        }
    }
    inputs
}

/// What it takes to give the component these inputs, and the inputs with their defaults. `stack` is the stack's context.
pub fn needed_change(
    catalog: &Catalog,
    stack: &ExprContext,
    planned: &PlannedComponent,
    given: &Value,
    resource: Option<&ComponentResource>,
) -> Result<(ComponentChange, Value)> {
    let listing =
        catalog.offerings.get(&planned.offering).ok_or_else(|| offering::removed(&planned.offering))?;
    let blueprint = offering::usable(listing)?;
    let resource = resource.map(|resource| ComponentResource {
        inputs: blueprint.inputs.with_current_names(&resource.inputs),
        ..resource.clone()
    });
    let resource = resource.as_ref();
    let context = ExprContext {
        name: planned.name.clone(),
        offering: planned.offering.clone(),
        operation: if resource.is_some() { Operation::Update } else { Operation::Create }.to_string(),
        previous: resource.map(|resource| resource.inputs.clone()).unwrap_or_default(),
        ..stack.clone()
    };
    let context = context.with_catalog(catalog);
    // A run is replaced, and not changed.
    let is_change = resource.is_some_and(|resource| resource.phase == Phase::Live) && !blueprint.is_run();
    let declared = if is_change { &blueprint.inputs.for_change(&context) } else { &blueprint.inputs };
    let (inputs, _) =
        declared.resolve(given, |inputs| context.scope(inputs)).map_err(Error::offering_fault)?;
    Ok((ComponentChange::needed(resource, &inputs, blueprint.is_run()), inputs))
}

/// All of a component's inputs, once the components before it are ready. `stack` is the plan of the stack's request.
pub fn final_inputs(planned: &PlannedComponent, stack: &Plan, state: &StackState) -> Result<Value> {
    let mut inputs = planned.inputs.clone();
    for (input, source) in &planned.known_later {
        let expr = Expr::compile(source).map_err(|cause| failed(input, &cause))?;
        match stack::evaluate(&expr, stack.context.scope(&stack.inputs), &state.variable()) {
            Ok(Value::Null) => {}
            Ok(value) => inputs[input] = value,
            Err(NoValue::Failed(cause)) => return Err(failed(input, &cause)),
            Err(NoValue::MissingOutput { component, output }) => {
                return Err(
                    Conflict::WrongState.because(format!("It waits for the output {output} of {component}."))
                );
            }
        }
    }
    Ok(inputs)
}

fn failed(input: &str, cause: &str) -> Error {
    Error::offering_fault(format!("The expression for the input {input} failed: {cause}"))
}

/// Words a component's refusal for the stack's form. An error goes on the stack's input that the value came from.
pub fn in_component(error: Error, component: &Component) -> Error {
    let Error::Invalid(errors) = error else { return naming(error, &component.name) };
    let reworded = errors.into_iter().map(|error| {
        let source = match &error.place {
            Place::Parameter(field) if field == "name" => return error,
            Place::Input(Path(steps)) => match steps.first() {
                Some(Step::Key(input)) => component.source_of(input),
                _ => None,
            },
            Place::Parameter(_) => None,
        };
        match source {
            Some(input) => FieldError {
                place: Place::Input(Path::of(&[input])),
                message: format!("For the component {}: {}", component.name, error.message),
                ..error
            },
            None => {
                FieldError::at(&Path::default(), format!("For the component {}: {error}", component.name))
            }
        }
    });
    Error::Invalid(reworded.collect())
}

/// Says which component a refusal is about.
pub fn naming(error: Error, component: &str) -> Error {
    let about = |message: String| format!("For the component {component}: {message}");
    match error {
        Error::Conflict(conflict @ Conflict::ContestedField, message) => conflict.because(about(format!(
            "{message} Revert that on the component, or overwrite it. A component's drift cannot be accepted."
        ))),
        Error::Conflict(conflict, message) => conflict.because(about(message)),
        Error::Forbidden(message) => Error::Forbidden(about(message)),
        Error::Hidden("offering") => Error::Forbidden(about("Its offering is not open to your team.".into())),
        other => other,
    }
}
