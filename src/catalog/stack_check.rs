//! Checks a stack against the offerings of its components.

use super::{
    Blueprint, Catalog, Diagnostic, Listing, Problem,
    compile::UsedExpr,
    expr::{Expr, Scope},
    names,
    references::ComponentRead,
    stack::{Component, Stack},
};
use crate::values::Path;

impl Blueprint {
    /// The mistakes that show only beside the other offerings. An offering that is no stack has none.
    pub fn check_components(&self, catalog: &Catalog) -> Vec<Diagnostic> {
        let Some(stack) = &self.stack else { return Vec::new() };
        let mut mistakes = Vec::new();
        for component in &stack.components {
            let mut error = |key: &str, message| {
                mistakes.push(Diagnostic { place: format!("{}.{key}", component.place), message });
            };
            let is_read = |name: &str| {
                let mut reads = component.inputs.iter().flat_map(|(_, expr)| expr.component_reads());
                reads.any(|read| read.fields.first() == Some(&name))
            };
            for name in
                component.after.iter().filter(|name| stack.component(name).is_none() && !is_read(name))
            {
                error("after", unknown_component(stack, name));
            }
            match catalog.offerings.get(&component.offering) {
                None => {
                    let suggestion =
                        names::suggestion(&component.offering, catalog.offerings.keys().map(String::as_str));
                    error(
                        "offering",
                        format!("There is no offering \"{}\".{suggestion}", component.offering),
                    );
                }
                Some(listing) if listing.offering.spec.is_stack() => {
                    error(
                        "offering",
                        "A stack cannot contain a stack. List that one's components here instead.".into(),
                    );
                }
                Some(listing) => check_inputs(component, listing, error),
            }
        }
        for UsedExpr { place, source, .. } in
            self.expressions.iter().filter(|used| used.variables.iter().any(|name| name == "components"))
        {
            let Ok(expr) = Expr::compile(source) else { continue };
            for read in expr.component_reads() {
                let message = check_read(stack, catalog, place, &read);
                mistakes.extend(message.map(|message| Diagnostic { place: place.clone(), message }));
            }
        }
        mistakes
    }
}

impl Catalog {
    /// The problem of an offering that a stack needs. A component with a `when` stops only the requests that need it.
    pub(super) fn component_problem(&self, listing: &Listing) -> Option<Problem> {
        let mut needed = listing
            .blueprint
            .as_ref()?
            .stack
            .as_ref()?
            .components
            .iter()
            .filter(|component| component.when.is_none());
        needed.find_map(|Component { name, offering, .. }| {
            let Problem { reason, message } = self.offerings.get(offering)?.problem.as_ref()?;
            Some(reason.because(format!("The component {name} needs the offering {offering}. {message}")))
        })
    }
}

fn unknown_component(stack: &Stack, name: &str) -> String {
    let known = stack.components.iter().map(|component| component.name.as_str());
    // CEL reads the hyphen in `components.my-db` as a minus.
    if let Some(whole) = known.clone().find(|whole| whole.starts_with(&format!("{name}-"))) {
        return format!("There is no component \"{name}\". In an expression, write components['{whole}'].");
    }
    format!("There is no component \"{name}\".{}", names::suggestion(name, known))
}

fn check_inputs(component: &Component, listing: &Listing, mut error: impl FnMut(&str, String)) {
    let Some(inputs) = listing.blueprint.as_ref().map(|blueprint| &blueprint.inputs) else { return };
    let offering = &listing.name;
    for (name, _) in component
        .inputs
        .iter()
        .filter(|(name, _)| inputs.schema.property(inputs.current_name(name)).is_none())
    {
        let suggestion = names::suggestion(name, inputs.schema.properties.keys().map(String::as_str));
        error(
            &format!("inputs.{name}"),
            format!("The offering {offering} has no input \"{name}\".{suggestion}"),
        );
    }
    for (name, _) in component.inputs.iter().filter(|(name, _)| inputs.is_secret(inputs.current_name(name))) {
        error(
            &format!("inputs.{name}"),
            "This is a secret input, and a stack passes no secret to its components.".into(),
        );
    }
    for (name, expr) in component.inputs.iter().filter(|(_, expr)| expr.variables().is_empty()) {
        let Some((schema, value)) =
            inputs.schema.property(inputs.current_name(name)).zip(Scope::default().value(expr).ok())
        else {
            continue;
        };
        if let Some(refusal) = schema.check(&value, &Path::default()).first().filter(|_| !value.is_null()) {
            error(
                &format!("inputs.{name}"),
                format!("The offering {offering} refuses this value. {refusal}"),
            );
        }
    }
    for required in inputs
        .required()
        .filter(|required| component.inputs.iter().all(|(name, _)| inputs.current_name(name) != *required))
    {
        error("inputs", format!("The offering {offering} requires the input \"{required}\"."));
    }
}

/// What is wrong with reading these fields under `components`, in the expression at `place`.
fn check_read(stack: &Stack, catalog: &Catalog, place: &str, read: &ComponentRead) -> Option<String> {
    if !place.starts_with("spec.components") && !place.starts_with("spec.outputs") {
        return Some("Only a component's inputs and the stack's outputs can read components.".into());
    }
    let [name, rest @ ..] = &read.fields[..] else {
        return Some(
            "Name the component, as in components.db.name, so that the order follows from it.".into(),
        );
    };
    let Some(component) = stack.component(name) else { return Some(unknown_component(stack, name)) };
    match rest {
        [] if !read.is_test => {
            Some(format!("Say which part of {name} to read: its name, or one of its outputs."))
        }
        [] | ["name", ..] | ["outputs"] => None,
        ["outputs", output, ..] => {
            let declared = &catalog.offerings.get(&component.offering)?.offering.spec.outputs;
            // An output with `each` takes its names from the live object, so any name may be right.
            let known = declared.iter().map(|output| output.name.as_deref()).collect::<Option<Vec<_>>>()?;
            (!known.contains(output)).then(|| {
                let suggestion = names::suggestion(output, known);
                format!("The offering {} has no output \"{output}\".{suggestion}", component.offering)
            })
        }
        [other, ..] => Some(format!(
            "A component has only name and outputs, and no {other}. To use its credentials, pass on its name or its Secret's name."
        )),
    }
}
