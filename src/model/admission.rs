//! The one check that every request passes. It looks at what a plan does, never at the route that built it.
//!
//! | The plan | Needs |
//! |---|---|
//! | Adds a resource | An offering that is open to the team, a placement that the team may use, and quota |
//! | Sets inputs | The offering's rules, cautions and approvals, and those of any action for the same change |
//! | Moves a live value back to an approved input | The rules and cautions of that move, and no second approval |
//! | Deletes an object, helps a deletion along, or gives an existing resource a lifetime | No protection, no user, and the approvals of a delete |
//! | Has a destructive caution | No protection |
//! | Runs code of the requester's choice, or copies credentials | A requester or an approver who may read the stage's credentials |
//! | Shares a resource, or takes data from another stage | A requester who may read those credentials |
//! | Sets a component's inputs, removes it, or changes its lifetime or protection | Its stack as the one who asks |
//! | Changes or removes a stack's components, or their lifetime or protection | All that each of those changes needs |
//! | Anything | The rules and approvals of every matching platform policy |
//!
//! [`admit`] runs at submission and again at a retry. Its hard checks, [`recheck`], are repeated under the
//! resource's lock when the request is stored, and once more when its last approval or check lets it into the queue.

use serde_json::{Value, json};

use super::{
    ActionRun, Actor, Conflict, Error, Operation, Plan, Removal, ResourceState, Result, WhoKind, allow,
    applier::Applier, lifetime::Limits, newer_policies, offering, placement, policies,
    stack::PlannedComponent, stack_guard,
};
use crate::{
    catalog::{Approvers, Blueprint, Catalog, ExprContext, FieldErrorKind, Inputs, Listing, Requirement},
    crd::{Approval, ApprovedOperation, Caution, OfferingSpec},
};

/// Today's configuration and state, which a plan is checked against.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The teams and offerings, from the local cluster.
    pub catalog: &'a Catalog,
    /// The names of the registered clusters.
    pub clusters: &'a [String],
    /// The plan's offering, as the plan's cluster serves it.
    pub listing: Option<&'a Listing>,
    /// The offering as it was last seen, even if it has been removed or is broken.
    pub last_seen: Option<&'a OfferingSpec>,
    /// `None` for a resource that does not exist yet.
    pub resource: Option<&'a ResourceState>,
}

impl Facts<'_> {
    /// `None` if the offering is gone or does not compile.
    fn blueprint(&self) -> Option<&Blueprint> {
        self.listing?.blueprint.as_deref()
    }

    fn limits(&self, plan: &Plan) -> Limits {
        Limits::of(self.catalog, &plan.context, self.last_seen)
    }
}

/// What an admitted plan needs, and what its reviewers must know.
#[derive(Debug, Default, PartialEq)]
pub struct Admission {
    pub approvals: Vec<Requirement>,
    pub cautions: Vec<String>,
    /// Whether the offering marks one of the cautions as destructive.
    pub destructive: bool,
    /// The policy by which a new resource starts protected. At a retry it may be newer than the plan.
    pub protected_by: Option<String>,
    /// The version of each policy that was applied.
    pub policies: std::collections::BTreeMap<String, String>,
}

impl Admission {
    pub fn apply_to(self, plan: &mut Plan) {
        plan.needs_approval = !self.approvals.is_empty();
        plan.approvals = self.approvals;
        plan.terms.policies = self.policies;
        plan.terms.cautions = self.cautions;
        plan.terms.destructive = self.destructive;
        if self.protected_by.is_some() {
            (plan.terms.protected_by, plan.terms.lifetime_seconds) = (self.protected_by, None);
        }
    }
}

/// Decides whether `actor` may submit or retry the plan.
pub fn admit(actor: &Actor, plan: &Plan, facts: Facts) -> Result<Admission> {
    if actor.who.kind != WhoKind::System {
        authorize(actor, plan, facts)?;
    }
    hard_checks(plan, facts)?;
    let mut admission = Admission::default();
    if plan.operation == Operation::Reapply && plan.revises.is_none() {
        check_move_from_live(plan, facts)?;
    } else if plan.needs_offering() {
        admission.approvals = apply_offering(actor, plan, facts)?;
    }
    let cautions = cautions(plan, facts);
    admission.destructive = plan.terms.destructive || cautions.iter().any(|caution| caution.destructive);
    admission.cautions = cautions.iter().map(|caution| caution.message.clone()).collect();
    for PlannedComponent { component, approvals, cautions, .. } in plan.terms.planned_components() {
        admission.approvals.extend_from_slice(approvals);
        admission.cautions.extend(cautions.iter().map(|caution| format!("{component}: {caution}")));
    }
    admission.approvals.extend_from_slice(&plan.inherited_approvals);
    admission.approvals.extend(removal_approvals(actor, plan, facts)?);
    admission.approvals.extend(operation_approvals(plan, facts)?);
    admission.approvals.extend(credential_reader_approval(actor, plan, facts));
    let (of_policies, versions) = policies::apply(plan, facts.catalog, facts.last_seen)?;
    admission.approvals.extend(of_policies);
    admission.policies = versions;
    admission.approvals = Requirement::union(admission.approvals);
    if let Some(approved) = &plan.terms.stack {
        let cost = plan.monthly_cost.filter(|_| plan.revises.is_some());
        admission.approvals = approved.still_needed(admission.approvals, cost, &cautions);
    }
    if plan.starts_own_lifetime() {
        admission.protected_by = facts.limits(plan).protected_by;
    }
    if let Some(resource) = facts.resource.filter(|_| !admission.approvals.is_empty()) {
        resource.must_be_free_for(Some(plan.id), None)?;
    }
    for quota in plan.quota.iter().chain(&plan.stage_quota) {
        plan.must_fit(quota)?;
    }
    Ok(admission)
}

fn authorize(actor: &Actor, plan: &Plan, facts: Facts) -> Result<()> {
    actor.must_see(&plan.placement.team, "resource")?;
    actor.must_be_able_to(plan.operation, &plan.placement)?;
    let Some(source) = &plan.terms.source_stage else { return Ok(()) };
    actor.must_read_credentials_in(&plan.placement.sibling(facts.catalog, "stage", source)?)
}

/// Decides whether an admitted plan may still go ahead.
pub fn recheck(plan: &Plan, facts: Facts) -> Result<()> {
    hard_checks(plan, facts)?;
    newer_policies::must_be_met(plan, facts.catalog, facts.last_seen)
}

/// The checks that no approval can override.
fn hard_checks(plan: &Plan, facts: Facts) -> Result<()> {
    if let Some(resource) = facts.resource {
        check_resource(plan, resource, facts)?;
    }
    // The offering or the live objects may have changed since the plan was marked as destructive or not.
    if facts.resource.is_some_and(|resource| resource.protected)
        && let Some(caution) = cautions(plan, facts).into_iter().find(|caution| caution.destructive)
    {
        return Err(Conflict::Protected.because(format!(
            "{} This would destroy data of a protected resource. Lift its protection first.",
            caution.message
        )));
    }
    if let Some(removal) = plan.removal() {
        check_removal(removal, facts.resource)?;
    }
    if !plan.needs_offering() {
        return Ok(());
    }
    let Some(listing) = facts.catalog.offerings.get(&plan.offering) else {
        return Err(offering::removed(&plan.offering));
    };
    plan.placement.must_exist(facts.catalog, facts.clusters)?;
    if plan.operation.adds_resource() {
        plan.placement.must_be_open_to(listing, facts.catalog, facts.clusters)?;
    }
    Ok(())
}

/// Whether [`recheck`] needs the live objects. They decide if a destructive caution applies, which protection refuses.
pub fn needs_live_state(is_protected: bool, offering: &OfferingSpec) -> bool {
    is_protected && offering.cautions.iter().any(|caution| caution.destructive)
}

fn check_resource(plan: &Plan, resource: &ResourceState, facts: Facts) -> Result<()> {
    if plan.operation != Operation::Adopt {
        resource.must_be_managed()?;
    }
    if !plan.is_by_stack {
        stack_guard::check(plan, resource, facts.blueprint())?;
    }
    // A request that waits for approval is open, even if it would otherwise be carried out at once.
    if plan.needs_approval && plan.operation.is_immediate() {
        resource.must_be_free_for(Some(plan.id), None)?;
    }
    match plan.operation {
        Operation::Extend => resource.end_of_lifetime().map(drop),
        Operation::Protect => {
            resource.must_be_protectable()?;
            facts.limits(plan).must_allow_protection(resource.expires_at)
        }
        Operation::SetLifetime => resource.must_be_staying(),
        Operation::Unprotect | Operation::Share => resource.phase.must_be_live(),
        Operation::Delete if plan.is_expiry && !plan.is_by_stack && !resource.expired => {
            Err(Conflict::WrongState.because("The resource is no longer past its end, so it stays."))
        }
        Operation::Create | Operation::Delete => resource.must_be_free_for(Some(plan.id), plan.built_on),
        Operation::Action if plan.terms.while_deleting => {
            resource.must_be_free_for(Some(plan.id), plan.built_on)
        }
        Operation::Update
        | Operation::Action
        | Operation::Reapply
        | Operation::AcceptDrift
        | Operation::Adopt => {
            resource.must_be_free_for(Some(plan.id), plan.built_on)?;
            resource.phase.must_be_live()
        }
    }
}

fn check_removal(removal: Removal, resource: Option<&ResourceState>) -> Result<()> {
    let Some(resource) = resource else { return Ok(()) };
    if resource.protected {
        let what = match removal {
            Removal::Resource | Removal::Orphan | Removal::Lifetime => "This resource is protected.",
            Removal::Part => "This would delete a part of a protected resource.",
            Removal::Data => "This would destroy data of a protected resource.",
        };
        return Err(Conflict::Protected.because(format!("{what} Lift its protection first.")));
    }
    let consequence = match removal {
        Removal::Resource => "it stays",
        Removal::Part => "no part of it can be deleted",
        Removal::Lifetime => "it cannot be given a lifetime",
        // Every object stays in the cluster, so references to the resource keep working.
        Removal::Orphan | Removal::Data => return Ok(()),
    };
    if resource.users.is_empty() {
        return Ok(());
    }
    let users: Vec<_> =
        resource.users.iter().map(|user| format!("{}/{}", user.offering, user.name)).collect();
    Err(Conflict::InUse.because(format!(
        "It is in use by {}, so {consequence}. Change or delete what uses it first.",
        users.join(", ")
    )))
}

/// Checks the rules of the offering and its action, and gives their approvals.
fn apply_offering(actor: &Actor, plan: &Plan, facts: Facts) -> Result<Vec<Requirement>> {
    let listing = facts.listing.ok_or_else(|| offering::removed(&plan.offering))?;
    allow(
        offering::is_visible(actor, listing),
        placement::not_on_offer(&plan.offering, &plan.placement.team),
    )?;
    let blueprint = if plan.operation.adds_resource() {
        offering::requestable(listing)?
    } else {
        offering::usable(listing)?
    };
    if plan.starts_own_lifetime() {
        facts.limits(plan).must_be_within_max(plan.terms.lifetime_seconds)?;
    }
    let mut approvals = Vec::new();
    if let Some(revised) = &plan.revises {
        let declared = plan.applicable(&blueprint.inputs, &revised.inputs);
        if revised.offering_version != blueprint.version {
            check_field_limits(&revised.inputs, &declared)?;
        }
        let violations = blueprint.policy.violations(&declared, &revised.inputs, &plan.context);
        Error::if_any(violations.map_err(Error::offering_fault)?)?;
        check_move_from_live(plan, facts)?;
        approvals = input_approvals(plan, &revised.inputs, &blueprint)?;
    }
    if let Some(run) = &plan.action
        && !plan.terms.unchanged
    {
        approvals.extend(action_approvals(run, &blueprint)?);
    }
    Ok(approvals)
}

/// Checks inputs that were validated against an earlier version of the offering, for a lowered `maximum` or the like.
/// Inputs that the offering has gained or lost since do not count, because the stored manifests do not change.
fn check_field_limits(inputs: &Value, declared: &Inputs) -> Result<()> {
    let mut errors = declared.check(&declared.with_current_names(inputs), &[]);
    errors.retain(|error| error.kind == FieldErrorKind::Invalid);
    Error::if_any(errors)
}

/// Refuses what a rule such as "storage can only grow" forbids, when the live value has drifted.
///
/// Only the move counts: inputs that were approved before a rule was added can still be restored. A rule that
/// cannot be evaluated is ignored, because a malformed live value must not prevent its own repair.
fn check_move_from_live(plan: &Plan, facts: Facts) -> Result<()> {
    let (Some(blueprint), Some(inputs), Some(_)) =
        (facts.blueprint(), plan.proposed_inputs(), &plan.drift.inputs)
    else {
        return Ok(());
    };
    let broken = |context: &ExprContext| {
        blueprint.policy.violations(&blueprint.inputs, inputs, context).unwrap_or_default()
    };
    let broken_anyway = broken(&plan.context);
    let mut errors = broken(&plan.context_from_live());
    errors.retain(|error| !broken_anyway.contains(error));
    Error::if_any(errors)
}

/// The offering's cautions for the plan. They describe what happens in the cluster, so they start from the live values.
pub fn cautions(plan: &Plan, facts: Facts) -> Vec<Caution> {
    let warning = |message| Caution { when: String::new(), message, destructive: false };
    let mut cautions: Vec<_> = adoption_warnings(plan, facts).into_iter().map(warning).collect();
    let declared = facts.last_seen.map_or(&[][..], |spec| &spec.cautions);
    if declared.is_empty() {
        return cautions;
    }
    if let (Some(blueprint), Some(inputs)) = (facts.blueprint(), plan.proposed_inputs()) {
        let mut context = plan.context_from_live();
        if plan.is_recreation() {
            context.operation = "recreate".into();
        }
        cautions.extend(blueprint.policy.cautions(&context.scope(inputs)).into_iter().cloned());
    }
    if !plan.drift.other_paths.is_empty() {
        cautions.push(Caution {
            when: String::new(),
            message: format!(
                "This overwrites the live {}, and Automat cannot tell whether the offering's cautions apply to that.",
                plan.drift.other_paths.join(", ")
            ),
            // Breaking an offering must not lift what protection covers.
            destructive: facts.blueprint().is_none() && declared.iter().any(|caution| caution.destructive),
        });
    }
    if plan.creates_target() {
        cautions.iter_mut().for_each(|caution| caution.destructive = false);
    }
    cautions
}

/// What an adoption risks without changing a live value.
fn adoption_warnings(plan: &Plan, facts: Facts) -> Vec<String> {
    if plan.operation != Operation::Adopt {
        return Vec::new();
    }
    let mut warnings = Vec::from_iter(Applier::of(&plan.context.object).map(|applier| applier.warning()));
    warnings.extend_from_slice(&plan.takeover_warnings);
    // Where the object sets nothing, its operator has a default of its own, which may not be the offering's.
    let filled_in = facts.blueprint().into_iter().flat_map(|blueprint| blueprint.inputs.readable_defaults());
    let filled_in: Vec<_> = filled_in
        .filter(|(name, default)| plan.context.previous.get(name).is_none() && plan.inputs[name] == **default)
        .map(|(name, default)| format!("{name} {default}"))
        .collect();
    if !filled_in.is_empty() {
        warnings.push(format!(
            "The object does not set every input, and gets the offering's defaults: {}. Check that it runs that way today.",
            filled_in.join(", ")
        ));
    }
    warnings
}

/// The approvals for giving the resource these inputs.
pub fn input_approvals(plan: &Plan, inputs: &Value, blueprint: &Blueprint) -> Result<Vec<Requirement>> {
    let operation = match plan.operation {
        Operation::Create => ApprovedOperation::Create,
        Operation::Adopt => ApprovedOperation::Adopt,
        _ => ApprovedOperation::Update,
    };
    let approvals = blueprint.policy.requirements(operation, &plan.context.scope(inputs));
    let mut approvals = approvals.map_err(Error::offering_fault)?;
    // An action's own approvals say what its change needs. Any other edit must not bypass them.
    if plan.operation != Operation::Create && plan.action.is_none() {
        let context = ExprContext { request: Some(json!({})), ..plan.context.clone() };
        for action in &blueprint.actions {
            if let Some(action_inputs) = action.inputs_for_change(blueprint, &plan.context.previous, inputs) {
                approvals.extend(action.policy.possible_requirements(&context.scope(&action_inputs)));
            }
        }
    }
    Ok(approvals)
}

/// The offering's approvals for sharing, for lifting protection, and for all of its actions.
fn operation_approvals(plan: &Plan, facts: Facts) -> Result<Vec<Requirement>> {
    let declared = facts.last_seen.map_or(&[][..], |spec| &spec.approvals);
    let mut approvals = Vec::new();
    for operation in policies::operations_of(plan) {
        let is_declared = |approval: &&Approval| approval.operations.contains(&operation);
        let is_other = matches!(
            operation,
            ApprovedOperation::Action | ApprovedOperation::Share | ApprovedOperation::Unprotect
        );
        match facts.blueprint() {
            _ if !is_other => {}
            Some(blueprint) => {
                let context = ExprContext { operation: operation.to_string(), ..plan.context.clone() };
                let scope = context.scope(plan.proposed_inputs().unwrap_or(&context.previous));
                approvals
                    .extend(blueprint.policy.requirements(operation, &scope).map_err(Error::offering_fault)?);
            }
            // Their conditions cannot be evaluated while the offering is gone or broken, so all of them apply.
            None => approvals.extend(
                declared.iter().filter(is_declared).map(|approval| Requirement::of(&approval.agreement)),
            ),
        }
    }
    Ok(approvals)
}

/// Someone who may not read the stage's credentials must not get at them through a workload or a copy.
fn credential_reader_approval(actor: &Actor, plan: &Plan, facts: Facts) -> Option<Requirement> {
    let readers = plan.placement.stage(facts.catalog)?.readers()?;
    let chooses =
        plan.revises.is_some() || plan.action.as_ref().is_some_and(|run| run.call.inputs != json!({}));
    if !chooses || plan.terms.unchanged || actor.access(&plan.placement).reads_credentials {
        return None;
    }
    let because = if facts.last_seen?.runs_code {
        "it runs code that can read the stage's Secrets".into()
    } else {
        let inputs = &facts.blueprint()?.inputs;
        let mut exposing = inputs.newly_exposing(plan.proposed_inputs()?, &plan.context.previous);
        // Automat itself submits the value when it is known, so it must be approved now, whatever it will be.
        let later = plan.context.known_later.iter().map(String::as_str);
        exposing
            .extend(later.filter(|name| inputs.field(name).is_some_and(|field| field.exposes_credentials)));
        format!("{} makes its credentials readable elsewhere", exposing.first()?)
    };
    let who =
        if readers.is_empty() { Requirement::one(Approvers::Platform) } else { Requirement::one_of(readers) };
    Some(Requirement { because: Some(because), ..who })
}

/// Checks an action's field limits and rules, and gives its approvals.
fn action_approvals(run: &ActionRun, blueprint: &Blueprint) -> Result<Vec<Requirement>> {
    let action = offering::action(blueprint, &run.name)?;
    check_field_limits(&run.call.inputs, &action.inputs)?;
    let scope = run.context.scope(&run.call.inputs);
    Error::if_any(
        action
            .policy
            .violations(&action.inputs, &run.call.inputs, &run.context)
            .map_err(Error::offering_fault)?,
    )?;
    action.policy.requirements(ApprovedOperation::Update, &scope).map_err(Error::offering_fault)
}

/// The approvals of a delete, for a plan that removes something. Expiry was approved with the lifetime.
fn removal_approvals(actor: &Actor, plan: &Plan, facts: Facts) -> Result<Vec<Requirement>> {
    let removal = match plan.removal() {
        None | Some(Removal::Data) => return Ok(Vec::new()),
        Some(_) if plan.is_expiry => return Ok(Vec::new()),
        Some(removal) => removal,
    };
    let mut approvals = Vec::new();
    let mut needs_admin = false;
    if let Some(blueprint) = facts.blueprint() {
        let operation = Operation::Delete.to_string();
        let scope = ExprContext { operation, object: Value::Null, ..plan.context.clone() }
            .scope(&plan.context.previous);
        approvals = blueprint
            .policy
            .requirements(ApprovedOperation::Delete, &scope)
            .map_err(Error::offering_fault)?;
    } else {
        // Removing or breaking an offering must not let a deletion bypass its approvals.
        let mut declared = facts.last_seen.iter().flat_map(|spec| &spec.approvals);
        needs_admin = declared.any(|approval| approval.operations.contains(&ApprovedOperation::Delete));
    }
    if removal == Removal::Orphan {
        // An orphaned object keeps running, which would bypass the quota or the lifetime.
        let team = facts.catalog.teams.get(&plan.placement.team);
        needs_admin |= team.is_some_and(|listing| listing.team.spec.quota.is_some());
        needs_admin |= plan.placement.stage(facts.catalog).is_some_and(|stage| stage.quota.is_some());
        needs_admin |= facts.resource.is_some_and(|resource| resource.expires_at.is_some());
    }
    if needs_admin && !actor.overrides_as_admin() && !plan.is_by_admin {
        approvals.push(Requirement::one(Approvers::Platform));
    }
    Ok(approvals)
}
