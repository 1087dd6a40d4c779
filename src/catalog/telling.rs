//! What an offering adds to a resource's page: notes, and lists of related objects.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    compile::Compiler,
    expr::{Expr, Scope},
    yaml,
};
use crate::crd::{self, OfferingSpec, Target};

pub struct Telling {
    notes: Vec<(crd::Note, Option<Expr>, Expr)>,
    pub related: Vec<Related>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Note {
    pub title: Option<String>,
    pub text: String,
    /// Whether the text is YAML to copy, rather than a sentence.
    pub is_code: bool,
}

pub struct Related {
    pub title: String,
    pub target: Target,
    belongs: Expr,
    outputs: Vec<(String, Expr)>,
    start_from: Option<(String, Expr)>,
}

impl Telling {
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec) -> Self {
        let notes = spec.notes.iter().enumerate().filter_map(|(index, note)| {
            let when = compiler.optional_expr(&format!("spec.notes[{index}].when"), note.when.as_deref());
            Some((note.clone(), when, compiler.expr(&format!("spec.notes[{index}].expr"), &note.expr)?))
        });
        let notes = notes.collect();
        let related = spec.related.iter().enumerate().filter_map(|(index, related)| {
            let place = format!("spec.related[{index}]");
            if related.target.kind == "Secret" {
                compiler.mistake(&format!("{place}.kind"), "Secrets cannot be listed.");
            }
            Some(Related {
                title: related.title.clone(),
                target: related.target.clone(),
                outputs: compiler.outputs(&place, &related.outputs),
                start_from: related.start_from.as_ref().and_then(|start| {
                    Some((
                        start.title.clone(),
                        compiler.expr(&format!("{place}.startFrom.inputs"), &start.inputs)?,
                    ))
                }),
                belongs: compiler.expr(&format!("{place}.where"), &related.where_)?,
            })
        });
        Self { notes, related: related.collect() }
    }

    /// A note that reaches for an absent field is left out.
    pub fn notes(&self, scope: &Scope, before_delete: bool) -> Vec<Note> {
        let due = self.notes.iter().filter(|(note, when, _)| {
            note.before_delete == before_delete && scope.allows(when.as_ref()).unwrap_or(false)
        });
        due.filter_map(|(note, _, expr)| {
            let value = scope.value(expr).ok().filter(|value| !value.is_null() && value != "")?;
            let text = value.as_str().map_or_else(|| yaml::print(&value), Into::into);
            Some(Note { title: note.title.clone(), text, is_code: !value.is_string() })
        })
        .collect()
    }
}

/// Each takes a scope with `item`.
impl Related {
    pub fn includes(&self, scope: &Scope) -> bool {
        scope.truth(&self.belongs).unwrap_or(false)
    }

    pub fn outputs(&self, scope: &Scope) -> Map<String, Value> {
        scope.values(&self.outputs)
    }

    /// The title of the button, and the inputs that its form opens with.
    pub fn start_from(&self, scope: &Scope, inputs: &Value) -> Option<(String, Value)> {
        let (title, expr) = self.start_from.as_ref()?;
        let mut inputs = inputs.clone();
        json_patch::merge(&mut inputs, &scope.value(expr).ok()?);
        Some((title.clone(), inputs))
    }
}
