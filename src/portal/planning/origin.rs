//! What a promotion or a stack adds to the plan of an ordinary create or update.

use crate::model::{Plan, Promotion, ResourceId};

#[derive(Clone, Default)]
pub(super) struct Origin {
    /// Where the inputs were promoted from: now, earlier for a rollback, or as a part of their stack.
    pub promoted_from: Option<Promotion>,
    pub is_by_stack: bool,
    /// The resource that a stack has reserved for a new component.
    pub reserved: Option<ResourceId>,
    /// See `ExprContext` for these two.
    pub known_later: Vec<String>,
    pub upcoming: Vec<(String, String)>,
}

impl Origin {
    /// Call it before the plan is rendered, because expressions see some of this.
    pub fn applied_to(&self, mut plan: Plan) -> Plan {
        plan = plan.counting_as(self.promoted_from.clone());
        plan.context.known_later.clone_from(&self.known_later);
        plan.context.upcoming.clone_from(&self.upcoming);
        Plan { is_by_stack: self.is_by_stack, resource_id: self.reserved.unwrap_or(plan.resource_id), ..plan }
    }
}
