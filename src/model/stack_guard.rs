//! What only a stack may do to its components, and what makes no sense for a stack itself. Admission applies this.

use serde_json::Value;

use super::{Conflict, Operation, Plan, ResourceState, Result};
use crate::catalog::Blueprint;

/// Checks a plan that does not come from the resource's stack.
pub(super) fn check(plan: &Plan, resource: &ResourceState, blueprint: Option<&Blueprint>) -> Result<()> {
    if resource.is_stack && plan.operation == Operation::Share {
        return Err(Conflict::WrongState
            .because("A stack has no credentials of its own. Share one of its components."));
    }
    let Some(stack) = &resource.stack else { return Ok(()) };
    let (consequence, remedy) = match plan.operation {
        // A finished run leaves Git by an expiry.
        Operation::Delete if plan.is_expiry => return Ok(()),
        Operation::Delete => ("it cannot be deleted alone", "Change or delete"),
        Operation::Extend | Operation::SetLifetime | Operation::Protect | Operation::Unprotect => {
            ("it has the stack's lifetime and protection", "Change that on")
        }
        _ if plan
            .revises
            .as_ref()
            .is_some_and(|revised| changes_inputs(plan, &revised.inputs, blueprint)) =>
        {
            ("its inputs come from the stack", "Change")
        }
        _ => return Ok(()),
    };
    Err(Conflict::PartOfStack(stack.id).because(format!(
        "{} is a component of {}/{}, so {consequence}. {remedy} the stack instead.",
        plan.name, stack.offering, stack.name
    )))
}

/// An update to a newer version of the component's offering can bring new defaults, which nobody has chosen.
fn changes_inputs(plan: &Plan, after: &Value, blueprint: Option<&Blueprint>) -> bool {
    let before = &plan.context.previous;
    let defaults =
        blueprint.map(|blueprint| plan.applicable(&blueprint.inputs, after).defaults()).unwrap_or_default();
    let mut after = after.as_object().cloned().unwrap_or_default();
    after.retain(|name, value| before.get(name).is_some() || defaults.get(name) != Some(value));
    before.as_object() != Some(&after)
}
