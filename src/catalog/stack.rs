//! The components of a stack: their order, and the expressions that give their inputs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    compile::Compiler,
    expr::{EvalError, Expr, Scope},
    names,
};
use crate::crd::{self, OfferingSpec};

pub struct Stack {
    /// Each comes after those that it depends on.
    pub components: Vec<Component>,
}

pub struct Component {
    pub name: String,
    pub offering: String,
    pub inputs: Vec<(String, Expr)>,
    /// The components that it names in `after`, or refers to in an input.
    pub after: BTreeSet<String>,
    pub(super) when: Option<Expr>,
    /// Such as `spec.components[1]`.
    pub(super) place: String,
}

/// Why the expression for a component's input has no value.
#[derive(Debug, PartialEq)]
pub enum NoValue {
    /// It reads an output that a component does not have yet.
    MissingOutput {
        component: String,
        output: String,
    },
    Failed(String),
}

impl Stack {
    /// `None` for an offering with a target.
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec) -> Option<Self> {
        match (spec.is_stack(), spec.components.is_empty()) {
            (false, true) => return None,
            (false, false) => {
                compiler.error("spec.components", "Give either a target or components, and not both.");
                return None;
            }
            (true, true) => compiler.error("spec.target", "Give a target, or else components."),
            (true, false) => refuse_keys_for_objects(compiler, spec),
        }
        let mut components: Vec<Component> = Vec::new();
        for (index, declared) in spec.components.iter().enumerate() {
            let component = Component::compile(compiler, format!("spec.components[{index}]"), declared);
            if components.iter().any(|earlier| earlier.name == component.name) {
                compiler.error(&format!("{}.name", component.place), "Two components have this name.");
            }
            components.push(component);
        }
        Some(Self { components: in_order(compiler, components) })
    }

    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    /// The components whose `when` holds.
    pub fn enabled(&self, scope: &Scope) -> Result<Vec<&Component>, String> {
        let mut enabled = Vec::new();
        for component in &self.components {
            let failed =
                |failure| format!("The condition of the component {} failed: {failure}", component.name);
            if scope.eval_when(component.when.as_ref()).map_err(failed)? {
                enabled.push(component);
            }
        }
        Ok(enabled)
    }
}

impl Component {
    fn compile(compiler: &mut Compiler, place: String, declared: &crd::Component) -> Self {
        if let Some(message) = names::validation_error(&declared.name) {
            compiler.error(&format!("{place}.name"), message);
        }
        let when = compiler.optional_expr(&format!("{place}.when"), declared.when.as_deref());
        if when.as_ref().is_some_and(|when| !when.component_reads().is_empty()) {
            let message = "The review lists every component, so a condition cannot read components. Use the stack's inputs.";
            compiler.error(&format!("{place}.when"), message);
        }
        let mut after = BTreeSet::from_iter(declared.after.iter().cloned());
        let mut inputs = Vec::new();
        for (name, source) in &declared.inputs {
            let source = source.as_str().map_or_else(|| source.to_string(), Into::into);
            let Some(expr) = compiler.expr(&format!("{place}.inputs.{name}"), &source) else { continue };
            after.extend(
                expr.component_reads().iter().filter_map(|read| Some(read.fields.first()?.to_string())),
            );
            inputs.push((name.clone(), expr));
        }
        Self { name: declared.name.clone(), offering: declared.offering.clone(), inputs, after, when, place }
    }

    /// Whether the stack's input decides if the component exists.
    pub fn is_switched_by(&self, input: &str) -> bool {
        self.when.as_ref().is_some_and(|when| when.inputs().contains(input))
    }

    /// The stack's input that this input is computed from, if it is computed from just one.
    pub fn source_of(&self, input: &str) -> Option<&str> {
        let (_, expr) = self.inputs.iter().find(|(name, _)| name == input)?;
        let mut sources = expr.inputs();
        sources.pop_first().filter(|_| sources.is_empty())
    }
}

/// The name of a component's resource.
pub fn resource_name(stack: &str, component: &str) -> String {
    format!("{stack}-{component}")
}

/// The components whose outputs the expression can read.
pub fn outputs_read(expr: &Expr) -> Vec<&str> {
    let reads = expr.component_reads().into_iter().filter_map(|read| match read.fields[..] {
        [_] if read.is_test => None,
        [component] | [component, "outputs", ..] => Some(component),
        _ => None,
    });
    reads.collect()
}

/// Evaluates an input's expression. Null leaves the input out, and so does reading an input that is not set or a
/// component that is switched off.
pub fn evaluate(expr: &Expr, scope: Scope, components: &Value) -> Result<Value, NoValue> {
    let key = match scope.with("components", components).value(expr) {
        Ok(value) => return Ok(value),
        Err(EvalError::MissingField(key)) => key,
        Err(failure) => return Err(NoValue::Failed(failure.to_string())),
    };
    for read in expr.component_reads() {
        if let [component, "outputs", output, ..] = read.fields[..]
            && output == key
            && components[component].is_object()
            && components[component]["outputs"][output].is_null()
        {
            return Err(NoValue::MissingOutput { component: component.into(), output: key });
        }
    }
    Ok(Value::Null)
}

/// Keeps the written order where the dependencies allow it. An unknown name is reported by `Blueprint::check_components`.
fn in_order(compiler: &mut Compiler, mut left: Vec<Component>) -> Vec<Component> {
    let mut ordered = Vec::new();
    let waits = |component: &Component, left: &[Component]| {
        left.iter().any(|other| component.after.contains(&other.name))
    };
    while let Some(next) = left.iter().position(|component| !waits(component, &left)) {
        ordered.push(left.remove(next));
    }
    // Each that is left waits for another that is left, so following those leads into a cycle.
    let mut trail: Vec<&str> = Vec::new();
    let mut next = left.first();
    while let Some(component) = next {
        if let Some(start) = trail.iter().position(|name| *name == component.name) {
            let cycle = [&trail[start..], &[&component.name]].concat().join(" -> ");
            compiler.error(
                &component.place,
                format!("These components wait for each other in a cycle: {cycle}."),
            );
            break;
        }
        trail.push(&component.name);
        next = left.iter().find(|other| component.after.contains(&other.name));
    }
    ordered.extend(left);
    ordered
}

fn refuse_keys_for_objects(compiler: &mut Compiler, spec: &OfferingSpec) {
    let keys = [
        ("exposeSpec", spec.expose_spec),
        ("set", !spec.set.is_empty()),
        ("cost", spec.cost.is_some()),
        ("delivery", spec.delivery.is_some()),
        ("idleWhen", spec.idle_when.is_some()),
        ("companions", !spec.companions.is_empty()),
        ("generatedSecrets", !spec.generated_secrets.is_empty()),
        ("checks", !spec.checks.is_empty()),
        ("credentials", spec.credentials.is_some()),
        ("health", spec.health.is_some()),
        ("children", !spec.children.is_empty()),
        ("links", !spec.links.is_empty()),
        ("notes", !spec.notes.is_empty()),
        ("related", !spec.related.is_empty()),
        ("actions", !spec.actions.is_empty()),
        ("objectName", spec.object_name.is_some()),
        ("patchBeforeDelete", spec.patch_before_delete.is_some()),
    ];
    for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
        let message = "A stack has no object of its own, so it takes this from its components. Set it in their offerings.";
        compiler.error(&format!("spec.{key}"), message);
    }
    for (index, _) in spec.fields.iter().enumerate().filter(|(_, field)| field.path.is_some()) {
        let message = "A stack has no object to put this in. Pass it on under a component's inputs.";
        compiler.error(&format!("spec.fields[{index}].path"), message);
    }
    for (index, _) in spec.fields.iter().enumerate().filter(|(_, field)| field.secret) {
        let message = "A stack has no object to own a Secret, and passes no secret to its components. Request that resource on its own.";
        compiler.error(&format!("spec.fields[{index}].secret"), message);
    }
}
