//! What the platform policies require of a plan. They only ever add requirements, and one that cannot be read or
//! evaluated blocks the plan.

use std::collections::BTreeMap;

use super::{Conflict, Error, Operation, Plan, Removal, Result};
use crate::{
    catalog::{Catalog, ExprContext, FieldError, PolicyListing, Requirement},
    crd::{ApprovedOperation, OfferingSpec},
    values::Path,
};

/// The offering is taken as it was last seen, because removing it must not lift a policy on its category.
fn subject(context: &ExprContext, last_seen: Option<&OfferingSpec>) -> ExprContext {
    ExprContext { category: last_seen.and_then(|spec| spec.category.clone()), ..context.clone() }
}

pub fn matching<'a>(
    catalog: &'a Catalog,
    context: &ExprContext,
    last_seen: Option<&OfferingSpec>,
) -> Vec<&'a PolicyListing> {
    if catalog.policies.is_empty() {
        return Vec::new();
    }
    let subject = subject(context, last_seen);
    catalog.policies.iter().map(AsRef::as_ref).filter(|policy| policy.matches(&subject)).collect()
}

/// What the plan counts as, by what it does. Expressions see the first as `operation`. None means that it is exempt.
pub(super) fn operations_of(plan: &Plan) -> Vec<ApprovedOperation> {
    use ApprovedOperation as As;
    if plan.is_expiry || plan.terms.unchanged {
        return Vec::new();
    }
    if plan.is_rerun {
        return vec![As::Update];
    }
    let own = match plan.operation {
        Operation::Extend | Operation::Protect => return Vec::new(),
        Operation::Create => As::Create,
        Operation::Adopt => As::Adopt,
        Operation::Action if plan.revises.is_none() => As::Action,
        Operation::Action | Operation::Update | Operation::Reapply | Operation::AcceptDrift => As::Update,
        Operation::Delete | Operation::SetLifetime => As::Delete,
        Operation::Unprotect => As::Unprotect,
        Operation::Share => As::Share,
    };
    let mut operations = vec![own];
    operations.extend(plan.terms.action.is_some().then_some(As::Action));
    operations.extend(plan.removal().is_some_and(|removal| removal != Removal::Data).then_some(As::Delete));
    operations.dedup();
    operations
}

/// The policies that match a plan in one stage, and what their expressions see.
pub(super) struct InStage<'a> {
    context: ExprContext,
    pub policies: Vec<&'a PolicyListing>,
}

/// A plan that takes data from another stage must satisfy that stage's policies too.
pub(super) fn for_plan<'a>(
    plan: &Plan,
    catalog: &'a Catalog,
    last_seen: Option<&OfferingSpec>,
) -> Vec<InStage<'a>> {
    let Some(operation) = operations_of(plan).first().map(ToString::to_string) else { return Vec::new() };
    let in_stage = |stage| {
        let context =
            ExprContext { stage, operation: operation.clone(), ..subject(&plan.context, last_seen) };
        InStage { policies: matching(catalog, &context, last_seen), context }
    };
    let source = plan.terms.source_stage.iter().cloned().map(Some);
    [plan.context.stage.clone()].into_iter().chain(source).map(in_stage).collect()
}

/// Checks the rules of every matching policy. Gives their approvals, and the version of each by its name.
pub(super) fn apply(
    plan: &Plan,
    catalog: &Catalog,
    last_seen: Option<&OfferingSpec>,
) -> Result<(Vec<Requirement>, BTreeMap<String, String>)> {
    if operations_of(plan).is_empty() {
        must_know_lifetimes(plan, catalog, last_seen)?;
    }
    let stages = for_plan(plan, catalog, last_seen);
    let policies = stages.iter().flat_map(|stage| &stage.policies);
    let versions = policies.map(|policy| (policy.name.clone(), policy.version.clone()));
    Ok((evaluate(plan, &stages)?, versions.collect()))
}

pub(super) fn evaluate(plan: &Plan, stages: &[InStage]) -> Result<Vec<Requirement>> {
    let operations = operations_of(plan);
    let mut requirements = Vec::new();
    let mut violations = Vec::new();
    for InStage { context, policies } in stages.iter().filter(|stage| !stage.policies.is_empty()) {
        let scope = context.scope(plan.proposed_inputs().unwrap_or(&context.previous));
        for policy in policies {
            if !policy.errors.is_empty() {
                return Err(blocked_by(policy, "it has an error"));
            }
            let blocked = |cause: String| blocked_by(policy, &cause);
            let broken = policy.violations(&scope, plan.revises.is_some()).map_err(blocked)?;
            violations.extend(
                broken.iter().map(|message| format!("The policy {} refuses this. {message}", policy.name)),
            );
            requirements.extend(policy.requirements(&operations, &scope).map_err(blocked)?);
        }
    }
    violations.dedup();
    Error::if_any(violations.into_iter().map(|message| FieldError::at(&Path::default(), message)).collect())?;
    Ok(requirements)
}

/// A broken policy does not keep a resource from being extended, unless its lifetime is the broken part. Expiry then waits too.
fn must_know_lifetimes(plan: &Plan, catalog: &Catalog, last_seen: Option<&OfferingSpec>) -> Result<()> {
    match matching(catalog, &plan.context, last_seen).into_iter().find(|policy| policy.has_broken_lifetime())
    {
        Some(policy) if !plan.terms.unchanged => Err(blocked_by(policy, "its lifetime cannot be read")),
        _ => Ok(()),
    }
}

fn blocked_by(policy: &PolicyListing, cause: &str) -> Error {
    Conflict::PolicyNotReady
        .because(format!("The policy {} blocks this until the platform team fixes it: {cause}.", policy.name))
}
