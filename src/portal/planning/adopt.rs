//! Plans the adoption of an object that was created outside Automat.

use serde_json::Value;

use super::update::{Change, patched};
use crate::{
    model::{Conflict, Operation, Plan, Result, render},
    store::storable,
};

impl Change {
    /// `patch` is a merge patch over the inputs that are read from the object.
    pub async fn plan_adopt(&self, patch: &Value) -> Result<Plan> {
        let resource = &self.live.resource;
        if resource.managed {
            return Err(Conflict::WrongState.because("This resource is managed here already."));
        }
        let (_, live) =
            self.live.target().map_err(|_| Conflict::WrongState.because("Its object has gone."))?;
        let (inputs, _) =
            self.blueprint.extract(live, &render::resource_context(&self.catalog, resource, live));
        let mut plan = self.plan_revision(Operation::Adopt, &storable(patched(inputs, patch)), false).await?;
        plan.terms.changes = None;
        plan.terms.lifetime_seconds = self.blueprint.lifetime.default.map(|lifetime| lifetime.as_secs());
        Ok(plan)
    }
}
