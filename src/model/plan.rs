//! A plan says what a request would do. Planning builds it, admission checks it, and submission stores it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::{
    ActionCall, CheckSpec, Conflict, Effect, Error, Growth, Labels, Object, Operation, Placement, Promotion,
    QuotaUsage, Removal, Request, RequestId, Resource, ResourceId, Revised, Role, Step, Terms, promotion,
};
use crate::catalog::{ExprContext, Inputs, Requirement, secrets::SecretValues};

/// What a request would do. Nothing of it is stored yet.
#[derive(Serialize, ToSchema)]
pub struct Plan {
    /// The target first. On submission each also gets the resource's id and revision.
    #[schema(value_type = Vec<Object>)]
    pub manifests: Vec<Value>,
    pub needs_approval: bool,
    /// Who would have to agree.
    pub approvals: Vec<Requirement>,
    pub monthly_cost: Option<f64>,
    /// The team's quota as it would be afterwards. Null if it has none.
    pub quota: Option<QuotaUsage>,
    /// The stage's own quota as it would be afterwards. Null if it has none.
    pub stage_quota: Option<QuotaUsage>,
    /// Null in a team without stages.
    pub stage: Option<String>,
    /// With the offering's defaults, and without hidden fields.
    #[schema(value_type = Object)]
    pub inputs: Value,
    #[serde(flatten)]
    pub terms: Terms,
    /// The titles of the checks that would run first.
    #[serde(serialize_with = "titles")]
    #[schema(value_type = Vec<String>)]
    pub checks: Vec<CheckSpec>,

    #[serde(skip)]
    pub id: RequestId,
    #[serde(skip)]
    pub operation: Operation,
    #[serde(skip)]
    pub resource_id: ResourceId,
    #[serde(skip)]
    pub offering: String,
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub placement: Placement,
    /// Those of a new resource.
    #[serde(skip)]
    pub labels: Labels,
    #[serde(skip)]
    pub steps: Vec<Step>,
    /// The revision that the plan was made from. `None` for a new resource.
    #[serde(skip)]
    pub built_on: Option<i32>,
    /// The resource's revision afterwards.
    #[serde(skip)]
    pub revision: i32,
    /// `None` if the plan makes no new revision.
    #[serde(skip)]
    pub revises: Option<Revised>,
    #[serde(skip)]
    pub drift: OverwrittenDrift,
    /// Whether the plan is an adoption that changes live values without the requester's `overwrite`. It can be
    /// reviewed, but not submitted.
    #[serde(skip)]
    pub lacks_overwrite: bool,
    /// The warnings about the companions that an adoption takes over from another tool.
    #[serde(skip)]
    pub takeover_warnings: Vec<String>,
    #[serde(skip)]
    pub action: Option<ActionRun>,
    #[serde(skip)]
    pub growth: Growth,
    /// Whether Automat deletes the resource because its lifetime has ended.
    #[serde(skip)]
    pub is_expiry: bool,
    /// Whether the resource's stack makes this change.
    #[serde(skip)]
    pub is_by_stack: bool,
    /// Whether the plan deletes or creates a stack's run in order to run it again. Policies take that as a change.
    #[serde(skip)]
    pub is_rerun: bool,
    /// What a stack's components add to the team's usage, each with its offering.
    #[serde(skip)]
    pub component_growths: Vec<(String, Growth)>,
    /// The steps of each new component, whose names submission reserves.
    #[serde(skip)]
    pub to_reserve: Vec<(ResourceId, Vec<Step>)>,
    /// What a stack's components need for the change of lifetime or protection that they inherit.
    #[serde(skip)]
    pub inherited_approvals: Vec<Requirement>,
    /// Where the resource counts as promoted from afterwards.
    #[serde(skip)]
    pub promoted_from: Option<Promotion>,
    /// Whether an admin made the stored request that someone else now retries.
    #[serde(skip)]
    pub is_by_admin: bool,
    #[serde(skip)]
    pub reason: Option<String>,
    /// The new values of secret inputs.
    #[serde(skip)]
    pub secrets: SecretValues,
    /// The API group and the kind of an existing resource.
    #[serde(skip)]
    pub kind: Option<(String, String)>,
    /// What the offering's expressions see.
    #[serde(skip)]
    pub context: ExprContext,
}

/// The live values that differ from what was approved, and that a plan would overwrite.
#[derive(Default)]
pub struct OverwrittenDrift {
    /// The approved inputs, with the live value of each that has drifted. `None` if none has.
    pub inputs: Option<Value>,
    /// The drifted paths that no input fills directly.
    pub other_paths: Vec<String>,
    /// Whether the plan reverts any drift at all.
    pub is_reverted: bool,
}

/// The action that a plan runs, and what the action's expressions see.
pub struct ActionRun {
    pub name: String,
    pub call: ActionCall,
    pub context: ExprContext,
}

fn titles<S: serde::Serializer>(checks: &[CheckSpec], out: S) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(checks.iter().map(|check| &check.title))
}

impl Plan {
    /// A plan for a new resource, with no steps yet.
    pub fn for_new_resource(offering: &str, placement: Placement, context: ExprContext) -> Self {
        Self {
            manifests: Vec::new(),
            needs_approval: false,
            approvals: Vec::new(),
            monthly_cost: None,
            quota: None,
            stage_quota: None,
            stage: context.stage.clone(),
            labels: Labels::new(),
            inputs: json!({}),
            terms: Terms::default(),
            checks: Vec::new(),
            id: RequestId::generate(),
            operation: Operation::Create,
            resource_id: ResourceId::generate(),
            offering: offering.into(),
            name: context.name.clone(),
            placement,
            steps: Vec::new(),
            built_on: None,
            revision: 1,
            revises: None,
            drift: OverwrittenDrift::default(),
            lacks_overwrite: false,
            takeover_warnings: Vec::new(),
            action: None,
            growth: Growth::default(),
            is_expiry: false,
            is_by_stack: false,
            is_rerun: false,
            component_growths: Vec::new(),
            to_reserve: Vec::new(),
            inherited_approvals: Vec::new(),
            promoted_from: None,
            is_by_admin: false,
            reason: None,
            secrets: SecretValues::new(),
            kind: None,
            context,
        }
    }

    /// A plan for an existing resource, with no steps yet.
    pub fn on(resource: &Resource, operation: Operation, context: ExprContext) -> Self {
        Self {
            operation,
            resource_id: resource.id,
            name: resource.name.clone(),
            built_on: Some(resource.revision),
            kind: Some((resource.api_group.clone(), resource.kind.clone())),
            revision: resource.revision,
            ..Self::for_new_resource(&resource.offering, Placement::of(resource), context)
        }
    }

    /// The plan that a stored request carries out. Its manifests are not rendered again.
    pub fn of_request(request: &Request, resource: &Resource, mut context: ExprContext) -> Self {
        let target = request.steps.iter().find(|step| step.role == Role::Target);
        context.object_name = target.map(|target| target.object.name.clone());
        // After the first step, the resource has the request's cost and counts against the quota already.
        let growth = if request.steps_done > 0 || request.revises.is_none() {
            Growth::default()
        } else {
            Growth::of(request.operation, resource.monthly_cost, request.monthly_cost)
        };
        let plan = Self {
            id: request.id,
            manifests: request.manifests.clone(),
            monthly_cost: request.monthly_cost,
            inputs: request.inputs.clone(),
            terms: request.terms.clone(),
            steps: request.steps.clone(),
            revision: request.revision,
            revises: request.revises.clone(),
            growth,
            needs_approval: !request.approvals.is_empty(),
            approvals: request.approvals.clone(),
            is_expiry: request.is_expiry(),
            is_by_stack: request.terms.stack.is_some(),
            is_rerun: request.terms.stack.as_ref().is_some_and(|stack| stack.is_rerun),
            is_by_admin: request.context.is_by_admin,
            ..Self::on(resource, request.operation, context)
        };
        match &request.revises {
            Some(revised) => plan.counting_as(revised.promoted_from.clone()),
            None => plan,
        }
    }

    /// Call it before the plan is rendered, because expressions see this as `promotion`.
    pub fn counting_as(mut self, promotion: Option<Promotion>) -> Self {
        self.context.promotion = promotion::variable(promotion.as_ref());
        Self { promoted_from: promotion, ..self }
    }

    /// A plan that deletes the resource's objects: the companions first, and the target last.
    pub fn deletion(resource: &Resource, objects: Vec<Object>, context: ExprContext) -> Self {
        let delete =
            |object: Object| Step { object: object.reference, role: object.role, effect: Effect::Delete };
        Self {
            steps: objects.into_iter().rev().map(delete).collect(),
            inputs: resource.inputs.clone(),
            ..Self::on(resource, Operation::Delete, context)
        }
    }

    /// Has a deletion patch the target first. With Git delivery the portal only reads the cluster, so the patch is left out.
    pub fn prepared_by(mut self, patch: Option<&Value>, resource: &Resource) -> Self {
        let target = self.steps.last().filter(|_| resource.git.is_none());
        let step = target.zip(patch).map(|(target, patch)| Step {
            effect: Effect::Prepare { patch: patch.clone() },
            ..target.clone()
        });
        self.steps.splice(..0, step);
        self
    }

    /// Whether the plan gives other inputs to a resource that has some. A reapply does that only to recreate an object, which
    /// can then have other immutable inputs.
    pub fn is_change(&self) -> bool {
        !self.operation.adds_resource() && self.operation != Operation::Reapply
    }

    /// The inputs as they apply to this plan. In a change, each immutable one is fixed. In a recreation, those that `given`
    /// leaves as they are stand.
    pub fn applicable<'a>(&self, declared: &'a Inputs, given: &Value) -> Cow<'a, Inputs> {
        match self.operation {
            _ if self.is_change() => Cow::Owned(declared.for_change(&self.context)),
            Operation::Reapply => Cow::Owned(declared.for_recreation(&self.context, given)),
            _ => Cow::Borrowed(declared),
        }
    }

    /// Deleting or sharing a resource, and changing its lifetime or protection, work even if its offering or team is gone.
    pub fn needs_offering(&self) -> bool {
        self.operation != Operation::Delete && !self.operation.is_immediate()
    }

    /// Whether the plan creates the missing target of an existing resource.
    pub fn is_recreation(&self) -> bool {
        self.operation.is_recreation(&self.steps)
    }

    /// Whether the plan creates the target, for a new resource or a missing one.
    pub fn creates_target(&self) -> bool {
        self.operation == Operation::Create || self.is_recreation()
    }

    /// Whether the plan adds a resource that has a lifetime or protection of its own. A component has its stack's.
    pub fn starts_own_lifetime(&self) -> bool {
        self.growth.adds_resource && !self.is_by_stack
    }

    /// What the plan adds to its team's usage, by offering.
    pub fn growths(&self) -> impl Iterator<Item = (&str, Growth)> {
        let components = self
            .component_growths
            .iter()
            .map(|(offering, growth)| (offering.as_str(), growth.without_cost()));
        [(self.offering.as_str(), self.growth)].into_iter().chain(components)
    }

    /// `usage` counts the plan already.
    pub fn must_fit(&self, usage: &QuotaUsage) -> super::Result<()> {
        self.growths().try_for_each(|(offering, growth)| usage.must_fit(offering, growth))
    }

    pub fn stack_name_taken(&self) -> Error {
        Conflict::NameTaken.because(format!(
            "There is already a stack {} in {}. Choose another name.",
            self.name, self.placement.namespace
        ))
    }

    pub fn removal(&self) -> Option<Removal> {
        Removal::of(self.operation, &self.steps, &self.terms)
    }

    /// The inputs that the plan brings the live objects to, if it changes any.
    pub fn proposed_inputs(&self) -> Option<&Value> {
        match &self.revises {
            Some(revised) => Some(&revised.inputs),
            None if self.is_recreation() => Some(&self.inputs),
            None if self.operation == Operation::Reapply && self.drift.inputs.is_some() => Some(&self.inputs),
            None => None,
        }
    }

    /// The context in which `previous` has the live value of each drifted input.
    pub fn context_from_live(&self) -> ExprContext {
        let previous = self.drift.inputs.as_ref().unwrap_or(&self.context.previous).clone();
        ExprContext { previous, ..self.context.clone() }
    }

    /// A plan that has a caution, or that reverts drift, must not be submitted by a single click.
    pub fn needs_review(&self) -> bool {
        !self.terms.cautions.is_empty() || self.drift.is_reverted
    }

    /// A hash that shows whether the plan has changed between its review and its submission.
    pub fn digest(&self) -> String {
        // What an action sends contains the request's id and time, which differ in each plan.
        let sent = if self.action.is_some() {
            json!([self.steps.len(), self.terms.evidence])
        } else {
            json!(self.manifests)
        };
        let Terms { lifetime_seconds, protected_by, cautions, live_changes, .. } = &self.terms;
        let live: Vec<_> = live_changes.iter().map(|change| (&change.path, &change.live)).collect();
        let mut plan = json!([
            sent,
            live,
            self.approvals,
            self.monthly_cost,
            lifetime_seconds,
            protected_by,
            cautions,
            self.built_on,
            self.terms.promotion,
            self.terms.components.as_ref().map(|all| all
                .iter()
                .map(|one| json!([one.name, one.change, one.inputs]))
                .collect::<Value>()),
        ]);
        plan.sort_all_objects();
        hex::encode(Sha256::digest(plan.to_string()))
    }
}
