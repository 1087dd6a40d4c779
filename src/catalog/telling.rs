//! What an offering adds to a resource's page: notes, and lists of related objects.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Path,
    compile::Compiler,
    expr::{Expr, Named, Scope},
    yaml,
};
use crate::crd::{self, OfferingSpec, Target};

pub struct Telling {
    /// Each with its condition, and its text or the name of the object that holds that.
    notes: Vec<(crd::Note, Option<Expr>, Expr)>,
    pub related: Vec<Related>,
}

/// A note whose text has to be read from the cluster.
pub struct Excerpt {
    pub name: Option<String>,
    pub title: Option<String>,
    pub target: Target,
    pub object: String,
    pub path: Path,
}

#[derive(Clone, Debug, Serialize, serde::Deserialize, utoipa::ToSchema)]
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
    outputs: Named,
    start_from: Option<(String, Expr)>,
}

impl Telling {
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec) -> Self {
        let notes = spec.notes.iter().enumerate().filter_map(|(index, note)| {
            let place = format!("spec.notes[{index}]");
            let when = compiler.optional_expr(&format!("{place}.when"), note.when.as_deref());
            let expr = match (&note.expr, &note.from) {
                (Some(expr), None) => compiler.expr(&format!("{place}.expr"), expr),
                (None, Some(from))
                    if from.object.target.kind != "Secret" && from.path.parse::<Path>().is_ok() =>
                {
                    compiler.expr(&format!("{place}.from.name"), &from.object.name)
                }
                _ => {
                    compiler.mistake(
                        &place,
                        "Give either expr, or from with a path in an object that is no Secret.",
                    );
                    None
                }
            };
            Some((note.clone(), when, expr?))
        });
        let notes = notes.collect();
        for (index, action) in spec.actions.iter().enumerate() {
            let is_excerpt = |name: &&String| {
                spec.notes.iter().any(|note| note.name.as_ref() == Some(name) && note.from.is_some())
            };
            for name in action.unless_changed().filter(|name| !is_excerpt(name)) {
                compiler.mistake(
                    &format!("spec.actions[{index}]"),
                    format!("There is no note called \"{name}\" that has a from."),
                );
            }
        }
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
    fn due(&self, scope: &Scope) -> impl Iterator<Item = (&crd::Note, Value)> {
        let due = self.notes.iter().filter(|(_, when, _)| scope.allows(when.as_ref()).unwrap_or(false));
        due.filter_map(|(note, _, expr)| {
            Some((note, scope.value(expr).ok().filter(|value| !value.is_null() && value != "")?))
        })
    }

    pub fn notes(&self, scope: &Scope, before_delete: bool) -> Vec<Note> {
        let notes =
            self.due(scope).filter(|(note, _)| note.before_delete == before_delete && note.from.is_none());
        notes
            .map(|(note, value)| Note {
                title: note.title.clone(),
                text: value.as_str().map_or_else(|| yaml::print(&value), Into::into),
                is_code: !value.is_string(),
            })
            .collect()
    }

    pub fn excerpts(&self, scope: &Scope) -> Vec<Excerpt> {
        let excerpts = self.due(scope).filter_map(|(note, object)| {
            let from = note.from.as_ref()?;
            Some(Excerpt {
                name: note.name.clone(),
                title: note.title.clone(),
                target: from.object.target.clone(),
                object: super::plain(&object),
                path: from.path.parse().ok()?,
            })
        });
        excerpts.collect()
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

impl Excerpt {
    pub fn read(&self, object: &Value) -> Option<Note> {
        Some(Note {
            title: self.title.clone(),
            text: super::plain(self.path.get(object)?).replace('\0', ""),
            is_code: true,
        })
    }
}
