//! An offering's actions. Each is compiled once, and rendered with its inputs each time that it is run.

use serde_json::{Value, json};

use super::{
    Blueprint, ExprContext, Inputs, KindSchemas, Schema,
    blueprint::{ObjectTemplate, Source, apply_settings},
    compile::{Compiler, Part},
    expr::{Expr, Scope},
    names,
    policy::Policy,
    secrets,
};
use crate::{
    crd::{self, Target},
    values::{Path, Step, humanize, leaves},
};

pub struct Action {
    pub name: String,
    pub title: String,
    pub description: Option<String>,
    pub inputs: Inputs,
    pub policy: Policy,
    /// The names of the notes whose text must not change between submission and delivery.
    pub unless_changed: Vec<String>,
    /// Whether the action is a part of a deletion, and available only during one.
    pub while_deleting: bool,
    /// Such as `spec.actions[1]`.
    pub(super) place: String,
    when: Option<Expr>,
    effect: Effect,
}

enum Effect {
    Patch { of: Option<(Target, Expr)>, of_status: bool, settings: Vec<(Path, Source)>, removals: Vec<Path> },
    Create { object: ObjectTemplate, owned: bool },
    Delete { target: Target, name: Expr, recreated: bool },
    Request { name: Option<Expr>, inputs: Option<Expr> },
}

/// An action with all its expressions evaluated, ready to be planned.
pub enum RenderedAction {
    /// A JSON merge patch. `inputs` has the resource's new inputs, if the action changes any.
    Patch {
        of: Option<(Target, String)>,
        of_status: bool,
        patch: Value,
        inputs: Option<Value>,
    },
    Create {
        manifest: Value,
        owned: bool,
    },
    Delete {
        target: Target,
        name: String,
        recreated: bool,
    },
    Request {
        name: String,
        inputs: Value,
    },
}

impl Action {
    /// Whether the action writes to the cluster directly, rather than only changing the resource's inputs.
    pub fn writes_to_cluster(&self, offering: &Blueprint) -> bool {
        let Effect::Patch { of: None, of_status: false, settings, removals } = &self.effect else {
            return !self.creates_resource();
        };
        let is_an_input = |path: &Path| {
            path.strip_prefix(&Path::of(&["inputs"])).is_some()
                || offering.inputs.input_for_path(path).is_some()
                || offering.inputs.paths().any(|input| input.strip_prefix(path).is_some())
        };
        let written = || settings.iter().map(|(path, _)| path).chain(removals);
        // A field can be left empty, so a field whose path is not an input does not by itself need the
        // cluster.
        !written().all(is_an_input) || !written().chain(self.inputs.paths()).any(is_an_input)
    }

    /// If this action can make some of the change from `previous` to `next`, the inputs that it would be run with.
    /// Only the inputs whose path is one of the offering's are known.
    pub fn inputs_for_change(&self, offering: &Blueprint, previous: &Value, next: &Value) -> Option<Value> {
        let Effect::Patch { of: None, of_status: false, settings, removals } = &self.effect else {
            return None;
        };
        let defaults = Value::Object(offering.inputs.defaults());
        // A default that the offering has gained is not the requester's change.
        let has_changed = |input: &Path| {
            input.get(previous).or(input.get(&defaults)) != input.get(next).or(input.get(&defaults))
        };
        let changes = |path: &Path| {
            let below = offering.inputs.paths().filter(|filled| filled.strip_prefix(path).is_some());
            below.chain([path]).filter_map(|path| input_at(offering, path)).any(|input| has_changed(&input))
        };
        // An action that sets `paused` to true has no say in a change that sets it to false.
        let could_set = |path: &Path, source: &Source| match (source, input_at(offering, path)) {
            (Source::Fixed(value), Some(input)) if !value.is_object() => input.get(next) == Some(value),
            _ => true,
        };
        let could_remove = |path: &Path| {
            input_at(offering, path).is_none_or(|input| input.get(next) == input.get(&defaults))
        };
        let makes_change = self.inputs.paths().any(changes)
            || settings.iter().any(|(path, source)| changes(path) && could_set(path, source))
            || removals.iter().any(|path| changes(path) && could_remove(path));
        if !makes_change {
            return None;
        }
        let mut inputs = json!({});
        for path in self.inputs.paths() {
            if let Some(own) = self.inputs.input_for_path(path)
                && let Some(value) = input_at(offering, path).and_then(|input| input.get(next))
            {
                own.set(&mut inputs, value.clone());
            }
        }
        Some(inputs)
    }

    pub(super) fn compile(
        compiler: &mut Compiler,
        place: &str,
        spec: &crd::Action,
        target: &Schema,
        offered: &Schema,
        kinds: &KindSchemas,
    ) -> Option<Self> {
        if let Some(message) = names::validation_error(&spec.name) {
            compiler.error(&format!("{place}.name"), message);
        }
        for (index, _) in spec.fields.iter().enumerate().filter(|(_, field)| field.secret) {
            compiler.error(
                &format!("{place}.fields[{index}].secret"),
                "Only the offering's own fields can be secret.",
            );
        }
        let mut whole = target.clone();
        whole.properties.insert("inputs".into(), offered.clone().into());
        let anything = Schema::anything();
        let (effect, affected) =
            match (&spec.patch, &spec.patch_status, &spec.create, &spec.delete, &spec.request) {
                (Some(patch), None, None, None, None) => {
                    let schema = if patch.of.is_some() { anything } else { whole };
                    (compiler.patch(&format!("{place}.patch"), patch, &schema, Part::Object), schema)
                }
                (None, Some(patch), None, None, None) => {
                    if patch.of.is_some() {
                        compiler.error(
                            &format!("{place}.patchStatus.of"),
                            "Only the target's status can be patched.",
                        );
                    }
                    (
                        compiler.patch(&format!("{place}.patchStatus"), patch, target, Part::Status),
                        Schema::default(),
                    )
                }
                (None, None, Some(create), None, None) => {
                    let object =
                        compiler.object(&format!("{place}.create"), &create.target, &create.set, kinds);
                    let schema = (*object.schema).clone();
                    (Some(Effect::Create { object, owned: create.owned }), schema)
                }
                (None, None, None, Some(crd::Deletion { object, recreated }), None) => {
                    let name = compiler.expr(&format!("{place}.delete.name"), &object.name);
                    (
                        name.map(|name| Effect::Delete {
                            target: object.target.clone(),
                            name,
                            recreated: recreated.unwrap_or(object.target.kind == "Secret"),
                        }),
                        Schema::default(),
                    )
                }
                (None, None, None, None, Some(new)) => {
                    let name = compiler.optional_expr(&format!("{place}.request.name"), new.name.as_deref());
                    let inputs =
                        compiler.optional_expr(&format!("{place}.request.inputs"), new.inputs.as_deref());
                    (Some(Effect::Request { name, inputs }), whole)
                }
                _ => {
                    compiler
                        .error(place, "Give exactly one of patch, patchStatus, create, delete and request.");
                    (None, anything)
                }
            };
        let inputs = Inputs::compile(compiler, &format!("{place}.fields"), &spec.fields, &affected, None);
        Some(Self {
            name: spec.name.clone(),
            place: place.into(),
            title: spec.title.clone().unwrap_or_else(|| humanize(&spec.name)),
            description: spec.description.clone(),
            unless_changed: spec.unless_changed().cloned().collect(),
            policy: Policy::of_action(compiler, place, spec, &inputs.schema),
            when: compiler.optional_expr(&format!("{place}.when"), spec.when.as_deref()),
            while_deleting: spec.while_deleting,
            effect: effect?,
            inputs,
        })
    }

    /// Whether the state of the live `object` allows the action. `scope` must hold the resource's inputs, not the action's.
    pub fn is_available(&self, scope: &Scope, object: &Value) -> bool {
        (!self.while_deleting || object["metadata"]["deletionTimestamp"].is_string())
            && scope.eval_when(self.when.as_ref()).unwrap_or(false)
    }

    /// Whether the action requests a new resource. It then leaves this resource unchanged, so it can run
    /// while another request is open.
    pub fn creates_resource(&self) -> bool {
        matches!(self.effect, Effect::Request { .. })
    }

    /// Evaluates the action. An error means that the offering is wrong, not the inputs. `suffix` makes the
    /// names of new objects and resources unique to this run.
    pub fn render(
        &self,
        offering: &Blueprint,
        inputs: &Value,
        context: &ExprContext,
        suffix: &str,
    ) -> Result<RenderedAction, String> {
        let scope = context.scope(inputs);
        let value = |expr: &Expr| {
            scope.value(expr).map_err(|failure| format!("The expression {} failed: {failure}", expr.source))
        };
        let text = |expr: &Expr| value(expr).map(|value| crate::values::display_value(&value));
        let mut placed = json!({});
        self.inputs.place(inputs, &mut placed);
        Ok(match &self.effect {
            Effect::Patch { of, of_status, settings, removals } => {
                apply_settings(settings, &mut placed, &scope)?;
                removals.iter().for_each(|path| path.set(&mut placed, Value::Null));
                let of = of
                    .as_ref()
                    .map(|(target, name)| text(name).map(|name| (target.clone(), name)))
                    .transpose()?;
                let (patch, inputs) = if of.is_some() {
                    (placed, None)
                } else {
                    split_patch(offering, &placed, &context.previous)
                };
                RenderedAction::Patch { of, of_status: *of_status, patch, inputs }
            }
            Effect::Create { object, owned } => {
                let mut manifest = object.skeleton();
                json_patch::merge(&mut manifest, &placed);
                let stem = context
                    .known_object_name()
                    .filter(|_| object.schema.is_cluster_scoped)
                    .unwrap_or(&context.name);
                let name =
                    names::with_suffix(&format!("{stem}-{}", self.name), suffix, names::MAX_LABEL_LENGTH);
                RenderedAction::Create {
                    manifest: offering.finish(object, manifest, &name, context, &scope)?,
                    owned: *owned,
                }
            }
            Effect::Delete { target, name, recreated } => {
                RenderedAction::Delete { target: target.clone(), name: text(name)?, recreated: *recreated }
            }
            Effect::Request { name, inputs } => {
                let mut whole = split_patch(offering, &placed, &context.previous)
                    .1
                    .unwrap_or_else(|| context.previous.clone());
                if let Some(inputs) = inputs {
                    json_patch::merge(&mut whole, &value(inputs)?);
                }
                let unnamed = || Ok(names::with_suffix(&context.name, suffix, names::MAX_NAME_LENGTH));
                RenderedAction::Request {
                    name: name.as_ref().map_or_else(unnamed, text)?,
                    inputs: secrets::without_placeholders(&whole),
                }
            }
        })
    }
}

/// Splits a patch into the part that goes to the object and, if it touches any input, the new inputs. A
/// direct patch of a path that an input controls would be undone by the next revision.
fn split_patch(offering: &Blueprint, whole: &Value, previous: &Value) -> (Value, Option<Value>) {
    let mut patch = json!({});
    let mut inputs = None;
    for (path, value) in leaves(whole) {
        match input_at(offering, &path) {
            Some(input) if value.is_null() => input.remove(inputs.get_or_insert_with(|| previous.clone())),
            Some(input) => input.set(inputs.get_or_insert_with(|| previous.clone()), value.clone()),
            None => path.set(&mut patch, value.clone()),
        }
    }
    (patch, inputs)
}

/// The offering's input that an action's path writes, either as `inputs.NAME` or by its path in the object.
fn input_at(offering: &Blueprint, path: &Path) -> Option<Path> {
    let named = path.strip_prefix(&Path::of(&["inputs"])).map(|rest| Path(rest.to_vec()));
    named.or_else(|| offering.inputs.input_for_path(path))
}

impl Compiler {
    /// The JSON merge patch. It has no expressions, because one that failed would stop a deletion.
    pub(super) fn fixed_patch(
        &mut self,
        place: &str,
        patch: &crd::FixedPatch,
        schema: &Schema,
    ) -> Option<Value> {
        let patch = crd::Patch {
            set: patch.set.clone(),
            remove: patch.remove.clone(),
            of: None,
            unless_changed: Vec::new(),
        };
        let Effect::Patch { settings, removals, .. } = self.patch(place, &patch, schema, Part::Object)?
        else {
            return None;
        };
        let mut merged = json!({});
        for (path, source) in settings {
            match source {
                Source::Fixed(value) => path.set(&mut merged, value),
                Source::Computed(_) => {
                    self.error(&format!("{place}.set"), format!("Give {path} a value, and no expr."))
                }
            }
        }
        removals.iter().for_each(|path| path.set(&mut merged, Value::Null));
        Some(merged)
    }

    fn patch(&mut self, place: &str, patch: &crd::Patch, schema: &Schema, part: Part) -> Option<Effect> {
        let settings = self.settings(&format!("{place}.set"), &patch.set, schema, part);
        let removals = patch.remove.iter().enumerate();
        let removals: Vec<_> = removals
            .filter_map(|(index, path)| self.path(&format!("{place}.remove[{index}]"), path, schema, part))
            .collect();
        let mut paths = settings.iter().map(|(path, _)| path).chain(&removals);
        if let Some(path) = paths.find(|path| path.0.iter().any(|step| matches!(step, Step::Index(_)))) {
            self.error(
                place,
                format!("A patch replaces a list whole, so it cannot reach {path}. Set the whole list."),
            );
        }
        let of = match &patch.of {
            Some(owned) => Some((owned.target.clone(), self.expr(&format!("{place}.of.name"), &owned.name)?)),
            None => None,
        };
        Some(Effect::Patch { of, of_status: part == Part::Status, settings, removals })
    }
}
