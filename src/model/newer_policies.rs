//! Keeps a waiting request from escaping a policy that was added or edited after its admission.

use super::{
    Conflict, Error, Operation, Plan, Result,
    lifetime::Limits,
    policies::{evaluate, for_plan},
};
use crate::{
    catalog::{Catalog, Requirement},
    crd::OfferingSpec,
};

/// Fails if a policy that is new to the plan, or was edited since its admission, asks for more than the plan has.
pub(super) fn must_be_met(plan: &Plan, catalog: &Catalog, last_seen: Option<&OfferingSpec>) -> Result<()> {
    let mut newer = for_plan(plan, catalog, last_seen);
    for stage in &mut newer {
        stage.policies.retain(|policy| plan.terms.policies.get(&policy.name) != Some(&policy.version));
    }
    if newer.iter().all(|stage| stage.policies.is_empty()) {
        return Ok(());
    }
    let outdated = |why: String| {
        Conflict::WrongState.because(format!(
            "A policy has changed since this was requested, so cancel it and request it again. {why}"
        ))
    };
    let reworded = |error| {
        if let Error::Invalid(errors) = error {
            outdated(errors.into_iter().map(|error| error.message).collect::<Vec<_>>().join(" "))
        } else {
            error
        }
    };
    let is_lacking = |needed: &&Requirement| {
        Requirement::approvals_needed(&plan.approvals, needed.by, &needed.groups) < needed.count.into()
    };
    if let Some(lacking) = evaluate(plan, &newer).map_err(reworded)?.iter().find(is_lacking) {
        return Err(outdated(format!(
            "The policy {} requires {lacking}.",
            lacking.policy.as_deref().unwrap_or_default()
        )));
    }
    let limits = Limits::of(catalog, &plan.context, last_seen);
    match &limits.protected_by {
        Some(policy) if plan.starts_own_lifetime() && plan.terms.protected_by.is_none() => {
            Err(outdated(format!("The policy {policy} protects new resources.")))
        }
        _ if plan.starts_own_lifetime() || plan.operation == Operation::SetLifetime => {
            limits.must_be_within_max(plan.terms.lifetime_seconds).map_err(reworded)
        }
        _ => Ok(()),
    }
}
