//! The content that an offering adds to a resource's page: notes, and lists of related objects.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    compile::Compiler,
    expr::{Expr, NamedExprs, Scope},
    yaml,
};
use crate::{
    crd::{self, OfferingSpec, Target},
    values::Path,
};

const MAX_LABEL_LENGTH: usize = 63;

pub struct PageContent {
    notes: Vec<CompiledNote>,
    pub related: Vec<Related>,
}

struct CompiledNote {
    spec: crd::Note,
    when: Option<Expr>,
    /// Returns the note's text. If the note has `from`, returns the name of the object that holds the text.
    expr: Expr,
}

/// A note whose text must be read from an object in the cluster.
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
    /// Whether the text is YAML or a command to copy, rather than a sentence.
    pub is_code: bool,
}

/// A list of objects that belong with a resource, such as its backups.
pub struct Related {
    pub title: String,
    pub target: Target,
    filter: Expr,
    /// A label, and the expression for its value.
    select_by: Option<(String, Expr)>,
    time: Option<Expr>,
    is_earlier: Option<Expr>,
    outputs: NamedExprs,
    start_from: Option<(String, Expr)>,
}

impl PageContent {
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
                    compiler.error(
                        &place,
                        "Give either expr, or from with a path in an object that is no Secret.",
                    );
                    None
                }
            };
            Some(CompiledNote { spec: note.clone(), when, expr: expr? })
        });
        let notes = notes.collect();
        for (index, action) in spec.actions.iter().enumerate() {
            let is_excerpt = |name: &&String| {
                spec.notes.iter().any(|note| note.name.as_ref() == Some(name) && note.from.is_some())
            };
            for name in action.unless_changed().filter(|name| !is_excerpt(name)) {
                compiler.error(
                    &format!("spec.actions[{index}]"),
                    format!("There is no note called \"{name}\" that has a from."),
                );
            }
        }
        let related = spec.related.iter().enumerate().filter_map(|(index, related)| {
            let place = format!("spec.related[{index}]");
            if related.target.kind == "Secret" {
                compiler.error(&format!("{place}.kind"), "Secrets cannot be listed.");
            }
            Some(Related {
                title: related.title.clone(),
                target: related.target.clone(),
                time: compiler.optional_expr(&format!("{place}.time"), related.time.as_deref()),
                is_earlier: compiler
                    .optional_expr(&format!("{place}.isEarlier"), related.is_earlier.as_deref()),
                outputs: compiler.outputs(&place, &related.outputs),
                start_from: related.start_from.as_ref().and_then(|start| {
                    Some((
                        start.title.clone(),
                        compiler.expr(&format!("{place}.startFrom.inputs"), &start.inputs)?,
                    ))
                }),
                select_by: related.select_by.as_ref().and_then(|by| {
                    if !is_label_text(&by.label.replacen('/', "", 1)) {
                        compiler.error(&format!("{place}.selectBy.label"), "This is not the key of a label.");
                    }
                    Some((by.label.clone(), compiler.expr(&format!("{place}.selectBy.value"), &by.value)?))
                }),
                filter: compiler.expr(&format!("{place}.where"), &related.where_)?,
            })
        });
        Self { notes, related: related.collect() }
    }

    /// The notes that apply, each with its value. A note that fails to evaluate or is empty is left out.
    fn applicable(&self, scope: &Scope) -> impl Iterator<Item = (&crd::Note, Value)> {
        self.notes.iter().filter_map(|note| {
            if !scope.eval_when(note.when.as_ref()).unwrap_or(false) {
                return None;
            }
            let value = scope.value(&note.expr).ok().filter(|value| !value.is_null() && value != "")?;
            Some((&note.spec, value))
        })
    }

    pub fn notes(&self, scope: &Scope, before_delete: bool) -> Vec<Note> {
        let notes = self
            .applicable(scope)
            .filter(|(note, _)| note.before_delete == before_delete && note.from.is_none());
        notes
            .map(|(note, value)| Note {
                title: note.title.clone(),
                text: value.as_str().map_or_else(|| yaml::print(&value), Into::into),
                is_code: note.code || !value.is_string(),
            })
            .collect()
    }

    pub fn excerpts(&self, scope: &Scope) -> Vec<Excerpt> {
        let excerpts = self.applicable(scope).filter_map(|(note, object)| {
            let from = note.from.as_ref()?;
            Some(Excerpt {
                name: note.name.clone(),
                title: note.title.clone(),
                target: from.object.target.clone(),
                object: crate::values::display_value(&object),
                path: from.path.parse().ok()?,
            })
        });
        excerpts.collect()
    }
}

fn is_label_text(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

impl Related {
    /// The label selectors that together cover the list. `None` selects every object.
    pub fn label_selectors(&self, scope: &Scope) -> Vec<Option<String>> {
        let selectors = self.select_by.as_ref().and_then(|(label, expr)| {
            let value = scope.value(expr).ok()?;
            let value =
                value.as_str().filter(|value| is_label_text(value) && value.len() <= MAX_LABEL_LENGTH)?;
            Some(vec![Some(format!("{label}={value}")), Some(format!("!{label}"))])
        });
        selectors.unwrap_or(vec![None])
    }

    /// This and the following methods need a scope in which `item` is the related object.
    pub fn includes(&self, scope: &Scope) -> bool {
        scope.eval_bool(&self.filter).unwrap_or(false)
    }

    pub fn outputs(&self, scope: &Scope) -> Map<String, Value> {
        scope.values(&self.outputs)
    }

    pub fn time(&self, scope: &Scope) -> Option<chrono::DateTime<chrono::Utc>> {
        scope.value(self.time.as_ref()?).ok()?.as_str()?.parse().ok()
    }

    pub fn is_earlier(&self, scope: &Scope) -> Option<bool> {
        scope.eval_bool(self.is_earlier.as_ref()?).ok()
    }

    pub fn can_start_from(&self) -> bool {
        self.start_from.is_some()
    }

    /// The title of the button, and the inputs that its form opens with.
    pub fn start_from(&self, scope: &Scope, inputs: &Value) -> Option<(String, Value)> {
        let (title, expr) = self.start_from.as_ref()?;
        let mut inputs = super::secrets::without_placeholders(inputs);
        json_patch::merge(&mut inputs, &scope.value(expr).ok()?);
        Some((title.clone(), inputs))
    }
}

impl Excerpt {
    pub fn read(&self, object: &Value) -> Option<Note> {
        Some(Note {
            title: self.title.clone(),
            text: crate::values::display_value(self.path.get(object)?).replace('\0', ""),
            is_code: true,
        })
    }
}
