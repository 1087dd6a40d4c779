//! Finds drift: an approved value that is no longer live, or a value that someone has set in place of an input that
//! the requester left unset.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    LiveObject,
    comparison::{Mismatch, compare, locate},
    is_stamp,
    managers::{Manager, Writer, manager_of},
};
use crate::{catalog::is_bookkeeping, model::Time, values::Path};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Drift {
    pub path: String,
    /// Null if the request left it unset.
    pub approved: Value,
    /// Null if it was removed.
    pub live: Value,
    /// The field manager that wrote the live value. It is a program, not a person. Kubernetes does not record who
    /// removed a value.
    pub manager: Option<String>,
    /// When that field manager last changed the object.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub changed_at: Option<Time>,
    /// The companion that it is in, or null for the target.
    pub object: Option<String>,
}

impl<'a> LiveObject<'a> {
    pub fn drift(&self) -> Vec<Drift> {
        let describe = |mismatch: Mismatch| {
            let manager = self.manager_of(&mismatch);
            Drift {
                path: mismatch.path.to_string(),
                approved: self.shown(&mismatch.path, &mismatch.wanted),
                live: self.shown(&mismatch.path, &mismatch.live),
                changed_at: manager.as_ref().and_then(|manager| manager.time),
                manager: manager.map(|manager| manager.name.into()),
                object: None,
            }
        };
        self.drifted().into_iter().map(describe).collect()
    }

    /// The approved inputs, with the live value of each one that has drifted.
    pub fn drifted_inputs(&self, approved: &Value) -> Value {
        self.inputs_from_live(approved, self.approved, &self.drifted())
    }

    /// The approved inputs, with the live value of each one that differs for any reason, such as an action's patch.
    pub fn live_inputs(&self, approved: &Value) -> Value {
        let mut mismatches = self.against(self.approved);
        mismatches.retain(|mismatch| !mismatch.is_empty);
        self.inputs_from_live(approved, self.approved, &mismatches)
    }

    pub(super) fn against(&self, manifest: &Value) -> Vec<Mismatch> {
        compare(manifest, self.live, self.schema)
    }

    pub(super) fn drifted(&self) -> Vec<Mismatch> {
        let mut mismatches = self.against(self.approved);
        mismatches.retain(|mismatch| self.is_drift(mismatch));
        mismatches
    }

    /// `mismatch` is one between the approved manifest and the live object.
    pub(super) fn is_drift(&self, mismatch: &Mismatch) -> bool {
        if !mismatch.is_extra() {
            return self.writer_of(mismatch) != Some(Writer::Action);
        }
        self.is_set_by_others(mismatch)
            && (mismatch.is_replaced || self.is_at_input(mismatch) || self.changes_an_input(mismatch))
    }

    /// Whether some input's `from` would give another value without this extra one, and the group that came with it.
    fn changes_an_input(&self, extra: &Mismatch) -> bool {
        let Some(blueprint) = self.blueprint.filter(|_| !is_bookkeeping(&extra.path)) else { return false };
        let with = blueprint.inputs.read_back(self.live);
        // Nothing is approved yet for an object that is being adopted, so all of it would count as one group.
        if with.is_empty() || self.approved.get("kind").is_none() {
            return false;
        }
        let mut without = self.live.clone();
        extra.live_path.truncated(extra.shared_steps.max(1) + 1).remove(&mut without);
        blueprint.inputs.read_back(&without) != with
    }

    /// Whether someone chose this extra value. A value with no manager came from a default or a webhook.
    pub(super) fn is_set_by_others(&self, extra: &Mismatch) -> bool {
        // The schemas of built-in kinds do not list their defaults, and a sync tool comes to own them.
        let api_version = self.live["apiVersion"].as_str().unwrap_or_default();
        let is_built_in = !api_version.contains('.') || api_version.contains(".k8s.io/");
        match self.writer_of(extra) {
            None | Some(Writer::Automat | Writer::Action | Writer::Operator) => false,
            Some(Writer::Sync) if is_built_in => false,
            Some(Writer::Kubectl) => true,
            // A program in Go writes empty values without meaning to.
            Some(Writer::Sync | Writer::Other) => !extra.is_empty,
        }
    }

    pub(super) fn is_at_input(&self, mismatch: &Mismatch) -> bool {
        !is_bookkeeping(&mismatch.path)
            && self.blueprint.is_some_and(|blueprint| {
                let filled = blueprint.inputs.overlapping(&mismatch.path);
                // An input inside an extra list counts only if the list has a value for it.
                filled
                    .iter()
                    .any(|(_, path)| mismatch.path.starts_with(path) || path.get(self.live).is_some())
            })
    }

    pub(super) fn manager_of(&self, mismatch: &Mismatch) -> Option<Manager<'a>> {
        if mismatch.live.is_null() {
            return None;
        }
        manager_of(self.live, mismatch.surplus.first().unwrap_or(&mismatch.live_path))
    }

    pub(super) fn writer_of(&self, mismatch: &Mismatch) -> Option<Writer> {
        self.manager_of(mismatch).map(|manager| manager.writer)
    }

    /// Gives each input that fills one of the mismatches its live value. The mismatches are against `manifest`.
    pub(super) fn inputs_from_live(
        &self,
        inputs: &Value,
        manifest: &Value,
        mismatches: &[Mismatch],
    ) -> Value {
        let mut inputs = inputs.clone();
        let Some(blueprint) = self.blueprint else { return inputs };
        let paths = mismatches.iter().map(|mismatch| &mismatch.path).filter(|path| !is_bookkeeping(path));
        for (input, path) in paths.flat_map(|path| blueprint.inputs.overlapping(path)) {
            let live = locate(manifest, self.live, self.schema, &path).and_then(|path| path.get(self.live));
            match live {
                Some(value) => input.set(&mut inputs, value.clone()),
                None => input.remove(&mut inputs),
            }
        }
        if mismatches.iter().any(|mismatch| !is_stamp(&mismatch.path)) {
            let as_approved = blueprint.inputs.read_back(manifest);
            for (name, live) in blueprint.inputs.read_back(self.live) {
                if as_approved.get(&name) != Some(&live) {
                    Path::of(&[&name]).set(&mut inputs, live);
                }
            }
            blueprint.inputs.schema.prune_nulls(&mut inputs);
        }
        inputs
    }
}
