//! Plans the adoption of an object that was created outside Automat.

use serde_json::{Value, json};

use super::update::Change;
use crate::{
    crd::home_namespace,
    model::{Adoption, Conflict, Object, Operation, Plan, Result, Role, Step, applier::Applier},
    portal::{Portal, resources::parent_of},
    values::storable,
};

impl Portal {
    pub(super) async fn plan_adopt(&self, mut change: Change, adoption: &Adoption) -> Result<Plan> {
        let resource = &change.live.resource;
        let live = change.must_be_adoptable()?;
        if let Some(parent) = parent_of(&self.db, &resource.cluster, live).await? {
            return Err(Conflict::WrongState
                .because(format!("This object belongs to the {parent}. Change that resource instead.")));
        }
        let inputs = storable(self.new_inputs(&change, &adoption.inputs).await?);
        let plan = change.render_revision(Operation::Adopt, &inputs).await?;
        for step in plan.steps.iter().filter(|step| step.role == Role::Companion) {
            change.take_over(step).await?;
        }
        let mut plan = plan.applied_over(&change.live, &change.catalog, false)?;
        let companions = change.live.objects.iter().skip(1);
        let warning = |(object, live): &(Object, Option<Value>)| {
            Some(format!("{}: {}", object.reference, Applier::of(live.as_ref()?)?.warning()))
        };
        plan.takeover_warnings = companions.filter_map(warning).collect();
        plan.lacks_overwrite = !adoption.overwrite && !plan.terms.live_changes.is_empty();
        self.limits(&change.live.resource).await?.apply_to_new(&mut plan.terms, None)?;
        Ok(plan)
    }
}

impl Change {
    /// Returns the live object.
    pub fn must_be_adoptable(&self) -> Result<&Value> {
        if self.live.resource.managed {
            return Err(Conflict::WrongState.because("This resource is managed here already."));
        }
        let target = self.live.target().map_err(|_| Conflict::WrongState.because("Its object has gone."))?;
        if home_namespace(target.1) != Some(&self.live.resource.namespace) {
            return Err(
                Conflict::WrongState.because("Its object is no longer labelled with this team's namespace.")
            );
        }
        Ok(target.1)
    }

    /// Adds the step's companion to the live objects, if it exists already.
    async fn take_over(&mut self, step: &Step) -> Result<()> {
        let found = self.cluster.client.get(step.object.address()).await?;
        let Some(live) = found else { return Ok(()) };
        if home_namespace(&live) != Some(&self.live.resource.namespace) {
            return Err(step.object.name_taken());
        }
        if !live["metadata"]["ownerReferences"].is_null() {
            return Err(Conflict::NameTaken.because(format!(
                "The offering needs a {}, and one exists that has another owner. Remove it or its owner reference first.",
                step.object
            )));
        }
        let companion = Object {
            reference: step.object.clone(),
            role: Role::Companion,
            manifest: json!({}),
            uid: live["metadata"]["uid"].as_str().map(Into::into),
            ..self.live.target()?.0.clone()
        };
        self.live.objects.push((companion, Some(live)));
        Ok(())
    }
}
