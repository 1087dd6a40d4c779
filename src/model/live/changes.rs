//! Works out what an apply or a patch does to the values of a live object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    LiveObject,
    comparison::{Mismatch, compare},
    is_stamp,
    managers::{Writer, manager_of},
};
use crate::values::{Difference, Path, one_line};

/// A live value that delivery changes or removes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LiveChange {
    /// Its kind and name.
    pub object: String,
    pub path: String,
    pub live: Value,
    /// Null where it is removed.
    pub proposed: Value,
}

/// Lists changes in one line, as in `spec.size from 4 to 1, and spec.note from "a" to nothing`.
pub fn in_words<'a>(changes: impl IntoIterator<Item = &'a LiveChange>) -> String {
    let describe = |LiveChange { path, live, proposed, .. }: &LiveChange| match proposed {
        Value::Null => format!("{path} from {live} to nothing"),
        _ => format!("{path} from {live} to {proposed}"),
    };
    one_line(&changes.into_iter().map(describe).collect::<Vec<_>>().join(", and "))
}

/// What applying a manifest does to a live object.
pub struct Applied {
    pub changes: Vec<LiveChange>,
    /// The values that the live object does not have yet.
    pub additions: Vec<Difference>,
    /// The other values of the live spec, which stay.
    pub untouched: Vec<String>,
    /// The paths to remove before the apply, last first. An apply removes only what Automat alone manages.
    pub removals: Vec<Path>,
    /// Why the changes need `overwrite`, if one of them is to a value that someone else has written.
    pub contested: Option<String>,
    /// The paths of the drifted values that change and that no input fills.
    pub drift_outside_inputs: Vec<String>,
    pub reverts_drift: bool,
    /// The mismatches behind `changes`.
    changed: Vec<Mismatch>,
}

impl LiveObject<'_> {
    /// With `overwrite`, the values that others have set in place of unset inputs are removed too.
    pub fn applying(&self, manifest: &Value, overwrite: bool) -> Applied {
        let before = self.against(self.approved);
        let (extras, mut changed): (Vec<_>, Vec<_>) =
            self.against(manifest).into_iter().partition(Mismatch::is_extra);
        let (going, staying): (Vec<_>, Vec<_>) =
            extras.into_iter().partition(|extra| self.is_removed(extra, &before, overwrite));
        let removals = self.removals(&changed, &going, &staying);
        // An empty value means nothing, unless a person has set it.
        changed.extend(going.into_iter().filter(|extra| !extra.is_empty || self.is_set_by_others(extra)));
        let (added, changed): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|mismatch| mismatch.live.is_null());

        let is_changed = |earlier: &&Mismatch| {
            changed.iter().chain(&added).any(|change| change.live_path.overlaps(&earlier.live_path))
        };
        let overwritten: Vec<_> = before.iter().filter(is_changed).collect();
        let outside_inputs = overwritten.iter().filter(|earlier| {
            self.is_drift(earlier) && !self.is_filled_by_input(earlier) && !is_stamp(&earlier.path)
        });
        let is_shown = |mismatch: &&Mismatch| !is_stamp(&mismatch.path);
        let in_spec = staying.iter().filter(|extra| extra.path.starts_with(&Path::of(&["spec"])));
        Applied {
            changes: changed.iter().filter(is_shown).map(|mismatch| self.live_change(mismatch)).collect(),
            additions: added.iter().filter(is_shown).map(|mismatch| self.addition(mismatch)).collect(),
            untouched: in_spec.map(|extra| one_line(&format!("{}: {}", extra.path, extra.live))).collect(),
            removals,
            contested: self.contested(&overwritten),
            drift_outside_inputs: outside_inputs.map(|earlier| earlier.path.to_string()).collect(),
            reverts_drift: overwritten.iter().any(|earlier| self.is_drift(earlier)),
            changed,
        }
    }

    /// The live values that a JSON merge patch changes or removes.
    pub fn patching(&self, patch: &Value) -> Vec<LiveChange> {
        let mut patched = self.live.clone();
        json_patch::merge(&mut patched, patch);
        let mismatches = compare(&patched, self.live, self.schema);
        let changed = mismatches.iter().filter(|mismatch| !mismatch.live.is_null() && !mismatch.is_empty);
        changed.map(|mismatch| self.live_change(mismatch)).collect()
    }

    /// The live values that go when the object is deleted.
    pub fn deleting(&self) -> Vec<LiveChange> {
        let values = self.against(&Value::Null);
        let content = values.iter().filter(|value| !value.path.starts_with(&Path::of(&["metadata"])));
        content.map(|value| LiveChange { proposed: Value::Null, ..self.live_change(value) }).collect()
    }

    /// The approved inputs, with the live value of each that has drifted or that `manifest` replaces.
    pub fn inputs_before(&self, approved: &Value, manifest: &Value, applied: &Applied) -> Value {
        let before = self.against(self.approved);
        let was_unset = |change: &&Mismatch| {
            before
                .iter()
                .any(|earlier| earlier.is_extra() && change.live_path.starts_with(&earlier.live_path))
        };
        let filled_in: Vec<_> = applied.changed.iter().filter(was_unset).cloned().collect();
        self.inputs_from_live(&self.drifted_inputs(approved), manifest, &filled_in)
    }

    /// Whether a live value that the new manifest lacks goes. `before` compares the approved manifest.
    fn is_removed(&self, extra: &Mismatch, before: &[Mismatch], overwrite: bool) -> bool {
        let Some(earlier) = before
            .iter()
            .find(|earlier| earlier.is_extra() && extra.live_path.starts_with(&earlier.live_path))
        else {
            // The approved manifest has the value, so the new one drops it.
            return true;
        };
        let is_adoption = self.approved.get("kind").is_none();
        if extra.is_replaced {
            // What a default or a webhook added to Automat's own value is added again.
            return is_adoption || self.writer_of(extra).is_some_and(|writer| writer != Writer::Automat);
        }
        // A sync removes only what it applied itself.
        overwrite
            && !self.is_in_git
            && (self.is_drift(earlier) || (is_adoption && !extra.is_empty && self.is_at_input(extra)))
    }

    fn removals(&self, changed: &[Mismatch], going: &[Mismatch], staying: &[Mismatch]) -> Vec<Path> {
        // A group whose values all go is removed whole, since an empty group can be invalid or act as a switch.
        let with_emptied_groups = |extra: &Mismatch| {
            let mut groups = (extra.shared_steps + 1..).map(|length| extra.live_path.truncated(length));
            let is_emptied = |group: &Path| {
                *group == extra.live_path
                    || !staying.iter().any(|other| !other.is_empty && other.live_path.starts_with(group))
            };
            groups.find(is_emptied)
        };
        let is_ours =
            |path: &Path| manager_of(self.live, path).is_some_and(|by| by.writer == Writer::Automat);
        let held = going.iter().filter(|extra| !extra.is_replaced && !is_ours(&extra.live_path));
        let members = changed.iter().filter(|set| !set.is_replaced).flat_map(|set| &set.surplus);
        let mut removals: Vec<_> = held.filter_map(with_emptied_groups).collect();
        removals.extend(members.filter(|member| !is_ours(member)).cloned());
        // Removing a list item moves those after it.
        removals.sort_by(|a, b| b.cmp(a));
        removals.dedup();
        removals
    }

    fn contested(&self, overwritten: &[&Mismatch]) -> Option<String> {
        let is_contested = |earlier: &&&Mismatch| match earlier.is_extra() {
            true => self.is_set_by_others(earlier),
            false => !matches!(self.writer_of(earlier), None | Some(Writer::Automat | Writer::Action)),
        };
        let contested: Vec<_> = overwritten.iter().filter(is_contested).collect();
        let held = contested.iter().filter_map(|earlier| {
            Some(format!("{} manages {}", self.manager_of(earlier)?.name, earlier.path))
        });
        let remedy = if contested.iter().all(|earlier| self.is_drift(earlier)) {
            "Revert or accept that change first, or ask to overwrite it."
        } else {
            "Ask to overwrite it, or remove it from the object first."
        };
        let held = held.collect::<Vec<_>>().join(", and ");
        (!held.is_empty()).then(|| format!("In {}, {held}. {remedy}", self.title()))
    }

    fn is_filled_by_input(&self, mismatch: &Mismatch) -> bool {
        self.blueprint.is_some_and(|blueprint| blueprint.inputs.input_for_path(&mismatch.path).is_some())
    }

    fn live_change(&self, mismatch: &Mismatch) -> LiveChange {
        let proposed = if mismatch.is_extra() { &mismatch.default } else { &mismatch.wanted };
        LiveChange {
            object: self.title(),
            path: mismatch.path.to_string(),
            live: self.shown(&mismatch.path, &mismatch.live),
            proposed: self.shown(&mismatch.path, proposed),
        }
    }

    fn addition(&self, mismatch: &Mismatch) -> Difference {
        let after = self.shown(&mismatch.path, &mismatch.wanted);
        Difference { path: mismatch.path.to_string(), before: Value::Null, after }
    }
}
