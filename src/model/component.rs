//! The resource of a stack's component, and what it takes to give it new inputs.

use serde_json::Value;

use super::{Phase, ResourceId, stack::ComponentChange};
use crate::health::Health;

/// A component's resource, as it is stored.
#[derive(Clone, Debug)]
pub struct ComponentResource {
    pub id: ResourceId,
    pub phase: Phase,
    pub inputs: Value,
    pub health: Health,
    pub reason: String,
    pub outputs: Value,
    pub monthly_cost: Option<f64>,
    /// Whether it is a run that succeeded, even if its object has gone since.
    pub succeeded: bool,
    pub was_delivered: bool,
    /// Whether its latest revision was delivered only in part.
    pub is_half_delivered: bool,
}

impl ComponentChange {
    /// What it takes to give a component these inputs, which have their defaults.
    pub fn needed(resource: Option<&ComponentResource>, inputs: &Value, is_run: bool) -> Self {
        let Some(resource) = resource else { return Self::Create };
        let is_same = resource.inputs == *inputs && !resource.is_half_delivered;
        match resource.phase {
            Phase::Requested => Self::Create,
            _ if is_run && is_same && resource.succeeded => Self::Unchanged,
            Phase::Deleted if !is_run || !resource.was_delivered => Self::Create,
            Phase::Deleted | Phase::Deleting => Self::Replace,
            Phase::Live if is_run && (!is_same || resource.has_failed_as_run()) => Self::Replace,
            Phase::Live if is_same => Self::Unchanged,
            Phase::Live => Self::Update,
        }
    }
}

impl ComponentResource {
    pub(super) fn has_failed_as_run(&self) -> bool {
        !self.succeeded && matches!(self.health, Health::Failed | Health::Missing | Health::Deleted)
    }
}
