//! What a stack's request says about its components. It is stored as JSON, which must stay readable.
//!
//! The review plans and admits each component as a request of its own, and the stack's request needs all their approvals.
//! Once it is delivered, `rollout` submits those requests for real. What the stack's approval covers needs no second one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{RequestId, ResourceId, text_enum};
use crate::{
    catalog::{Approvers, Requirement},
    crd::Caution,
    values::Difference,
};

text_enum! {
    #[derive(Default)]
    pub enum ComponentChange {
        Create,
        Update,
        /// A run is deleted and created again.
        Replace,
        #[default]
        Unchanged,
        Delete,
        /// Automat stops managing it, and its objects stay.
        Orphan,
    }
}

/// What a stack's request does to one component.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct PlannedComponent {
    /// Its name in the stack.
    pub component: String,
    pub offering: String,
    /// Its resource's name.
    pub name: String,
    /// The resource that it has, or that is reserved for it. A run that is replaced gets another.
    pub resource_id: Option<ResourceId>,
    pub change: ComponentChange,
    /// The components that it waits for.
    pub after: Vec<String>,
    /// The inputs that are known, without its offering's defaults.
    #[schema(value_type = Object)]
    pub inputs: Value,
    /// The expression for each input that waits for another component's outputs.
    pub known_later: BTreeMap<String, String>,
    /// How its known inputs change.
    pub changes: Vec<Difference>,
    /// An input that is known later counts with its default, or with its current value.
    pub monthly_cost: Option<f64>,
    pub approvals: Vec<Requirement>,
    pub cautions: Vec<String>,
    /// Without the values that are known later.
    #[schema(value_type = Vec<Object>)]
    pub manifests: Vec<Value>,
    /// Whether it runs to an end.
    pub is_run: bool,
    /// Another of the team's stages, from which it takes data.
    pub source_stage: Option<String>,
    /// Whether it takes over the fields that someone else manages.
    pub overwrite: bool,
}

impl PlannedComponent {
    pub fn is_removal(&self) -> bool {
        matches!(self.change, ComponentChange::Delete | ComponentChange::Orphan)
    }

    /// The entry that removes this component. It has no approvals yet.
    pub fn removal(&self, change: ComponentChange, resource_id: Option<ResourceId>) -> Self {
        let Self { component, offering, name, after, is_run, .. } = self.clone();
        let inputs = serde_json::json!({});
        Self { component, offering, name, after, is_run, change, resource_id, inputs, ..Self::default() }
    }
}

/// What was approved for a component, with its stack's request.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StackApproval {
    pub stack_id: ResourceId,
    /// The stack's request.
    pub request_id: RequestId,
    pub approvals: Vec<Requirement>,
    pub monthly_cost: Option<f64>,
    pub cautions: Vec<String>,
    /// Whether the stack is deleted because its lifetime has ended.
    pub is_expiry: bool,
    /// Whether it belongs to running a run again.
    pub is_rerun: bool,
}

impl StackApproval {
    /// The approvals that the component still needs, out of those that admission requires of it today.
    pub(super) fn still_needed(
        &self,
        mut required: Vec<Requirement>,
        cost: Option<f64>,
        cautions: &[Caution],
    ) -> Vec<Requirement> {
        let approved_cost = self.monthly_cost.unwrap_or_default();
        let because = match cost {
            Some(cost) if cost > approved_cost + 0.005 => {
                format!("it costs {cost:.2} a month, and its stack's review showed {approved_cost:.2}")
            }
            _ if cautions
                .iter()
                .any(|caution| caution.destructive && !self.cautions.contains(&caution.message)) =>
            {
                "it destroys data, which its stack's review did not show".into()
            }
            _ => {
                required.retain(|requirement| !self.approvals.contains(requirement));
                return required;
            }
        };
        let by = if required.iter().any(|requirement| requirement.by == Approvers::Platform) {
            Approvers::Platform
        } else {
            Approvers::Team
        };
        required.push(Requirement { because: Some(because), ..Requirement::one(by) });
        required
    }
}

/// The sum of the costs. `None` if no component has one.
pub fn total_cost(costs: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    costs.into_iter().flatten().reduce(|sum, cost| sum + cost).map(crate::values::round_to_cents)
}
