//! Arranges a draft as sections and controls for the page, and attaches each error to its control.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Blank, Draft, Key, ParsedDraft, parse::choice_text};
use crate::{
    catalog::{Inputs, Schema, Shape, formats::Format},
    crd::Field,
    values::{display_value, humanize},
};

/// A required choice with at most this many options shows them side by side.
const MAX_SIDE_BY_SIDE_CHOICES: usize = 4;
/// Help text is collapsed after about this many characters.
const MAX_SHORT_HELP_LENGTH: usize = 160;

static EMPTY_DRAFT: LazyLock<Draft> = LazyLock::new(Draft::default);

/// A draft laid out for a page.
pub struct Layout {
    pub sections: Vec<Section>,
    /// Every error in page order, for the summary above the form.
    pub notices: Vec<ErrorSummaryEntry>,
}

pub struct Section {
    /// `None` for the first section, which has the inputs without a heading.
    pub title: Option<String>,
    pub controls: Vec<Control>,
    /// Whether the section starts expanded: it has an input that must be filled in, was changed or has an
    /// error.
    pub is_open: bool,
}

/// The current choices for each field that has a `pick`.
pub type Picks = std::collections::BTreeMap<String, Vec<String>>;

/// One entry in the error summary.
pub struct ErrorSummaryEntry {
    /// The control to jump to, and its label.
    pub about: Option<(Key, String)>,
    pub message: String,
}

pub struct Control {
    pub key: Key,
    pub label: String,
    pub help: String,
    pub more_help: String,
    pub required: bool,
    pub errors: Vec<String>,
    /// The value that applies if the control is left blank.
    pub default: Option<String>,
    pub blank: Blank,
    pub offers_empty: bool,
    pub offers_null: bool,
    /// The `when` condition, if it currently hides this control.
    pub hidden_by: Option<String>,
    pub is_row: bool,
    /// The key of a row in a map.
    pub row_name: Option<String>,
    pub widget: Widget,
}

pub enum Widget {
    Text {
        text: String,
        multiline: bool,
        numeric: bool,
        free: bool,
        format: Option<Format>,
        /// Usual values to pick from, each with what it means.
        suggestions: Vec<(String, String)>,
    },
    /// Options are pairs of value and label.
    Choice {
        chosen: String,
        options: Vec<(String, String)>,
        clearable: bool,
        side_by_side: bool,
    },
    Switch {
        on: bool,
    },
    Yaml {
        text: String,
    },
    /// The value of an immutable input. Empty if it is not set.
    Locked(String),
    /// The name of a secret input. Its value is never a part of the draft.
    Secret(String),
    Rows(Vec<Control>),
    Group(Vec<Control>),
    /// An optional object that is collapsed. Its controls are sent to the browser only when it is opened.
    Collapsed,
}

/// What a control's parent and its offering say about it, in addition to its own schema.
#[derive(Default)]
struct ControlContext<'a> {
    label: String,
    required: bool,
    offering_default: Option<&'a Value>,
    /// The offering's field, if the control is for a whole one.
    field: Option<&'a Field>,
    is_row: bool,
}

struct Builder {
    /// The errors that are not attached to a control yet.
    unattached_errors: Vec<(Key, String)>,
    notices: Vec<ErrorSummaryEntry>,
    /// The labels of the groups around the control that is being built.
    groups: Vec<String>,
}

impl Layout {
    pub fn of(
        inputs: &Inputs,
        draft: &Draft,
        hidden: &[&str],
        picks: &Picks,
        errors: Vec<(Key, String)>,
    ) -> Self {
        let mut builder = Builder { unattached_errors: errors, notices: Vec::new(), groups: Vec::new() };
        let root = Key::default();
        let mut sections = vec![Section { title: None, controls: Vec::new(), is_open: true }];
        if draft.is_yaml() || !matches!(inputs.schema.shape(), Shape::Object) {
            let context =
                ControlContext { label: "Inputs".into(), required: true, ..ControlContext::default() };
            // These come first, so that the YAML box does not take their errors.
            let secrets: Vec<_> =
                inputs.secret_fields().filter_map(|field| builder.secret(inputs, &field.name)).collect();
            sections[0].controls.push(builder.control(&inputs.schema, Some(draft), root, context));
            sections[0].controls.extend(secrets);
        } else {
            for (name, property) in &inputs.schema.properties {
                let field = inputs.field(name);
                let typed = draft.children.get(name);
                let offering_default = field.and_then(|field| field.default.as_ref());
                let context = ControlContext {
                    offering_default,
                    field,
                    ..ControlContext::of(name, property, &inputs.schema)
                };
                let needs_value = context.required && offering_default.is_none();
                let is_changed = typed.is_some_and(|typed| {
                    *typed != *EMPTY_DRAFT
                        && offering_default.is_none_or(|default| *typed != Draft::of(property, default))
                });
                let with_picks = picks.get(name).map(|names| with_choices(names, property));
                let earlier_errors = builder.notices.len();
                let mut control = builder.secret(inputs, name).unwrap_or_else(|| {
                    builder.control(with_picks.as_ref().unwrap_or(property), typed, root.child(name), context)
                });
                if let Some(value) = inputs.standing_value(name) {
                    control.widget =
                        Widget::Locked(if value.is_null() { String::new() } else { display_value(value) });
                }
                if hidden.contains(&name.as_str()) {
                    control.hidden_by = field.and_then(|field| field.when.clone());
                }
                let title = field.and_then(|field| field.section.clone());
                let at = sections.iter().position(|section| section.title == title).unwrap_or_else(|| {
                    sections.push(Section { title, controls: Vec::new(), is_open: false });
                    sections.len() - 1
                });
                sections[at].is_open |= needs_value || is_changed || builder.notices.len() > earlier_errors;
                sections[at].controls.push(control);
            }
        }
        let general = builder
            .unattached_errors
            .into_iter()
            .map(|(_, message)| ErrorSummaryEntry { about: None, message });
        Self { sections, notices: builder.notices.into_iter().chain(general).collect() }
    }
}

impl ControlContext<'_> {
    fn of(name: &str, property: &Schema, parent: &Schema) -> Self {
        let label = property.title.clone().unwrap_or_else(|| humanize(name));
        Self { label, required: parent.requires_value(name), ..Self::default() }
    }
}

impl Builder {
    /// `None` unless the input is secret.
    fn secret(&mut self, inputs: &Inputs, name: &str) -> Option<Control> {
        let property = inputs.schema.properties.get(name).filter(|_| inputs.is_secret(name))?;
        let control = self.control(
            property,
            None,
            Key::default().child(name),
            ControlContext::of(name, property, &inputs.schema),
        );
        let help = format!("{} It goes into a Secret, and is not shown again.", control.help).trim().into();
        Some(Control { widget: Widget::Secret(name.into()), help, ..control })
    }

    fn control(
        &mut self,
        schema: &Schema,
        draft: Option<&Draft>,
        key: Key,
        context: ControlContext,
    ) -> Control {
        let has_errors = self.unattached_errors.iter().any(|(at, _)| key.contains(at));
        let is_expanded = draft.is_some() || context.required || has_errors;
        let draft = draft.unwrap_or(&EMPTY_DRAFT);
        let widget = match (&draft.yaml, schema.shape()) {
            (Some(text), _) => Widget::Yaml { text: text.clone() },
            (None, Shape::Free) => Widget::Yaml { text: draft.text.clone() },
            (None, Shape::Object) if is_expanded => {
                Widget::Group(self.properties(schema, draft, &key, &context.label))
            }
            (None, Shape::Object) => Widget::Collapsed,
            (None, Shape::List(item)) => Widget::Rows(self.rows(item, draft, &key, &context.label, false)),
            (None, Shape::Map(item)) => Widget::Rows(self.rows(item, draft, &key, &context.label, true)),
            (None, _) => scalar_widget(schema, &draft.text, &context),
        };
        let errors: Vec<_> = self
            .unattached_errors
            .extract_if(.., |(at, _)| key.contains(at))
            .map(|(_, message)| message)
            .collect();
        // Two groups can each have a field of the same name, so the summary gives the whole path.
        let label =
            self.groups.iter().chain([&context.label]).map(String::as_str).collect::<Vec<_>>().join(" › ");
        let notice = |message: &String| ErrorSummaryEntry {
            about: Some((key.clone(), label.clone())),
            message: message.clone(),
        };
        self.notices.extend(errors.iter().map(notice));
        let is_group = matches!(widget, Widget::Group(_));
        let (help, more_help) = split_help(&help_text(schema, context.is_row, is_group));
        let has_controls = !matches!(widget, Widget::Yaml { .. } | Widget::Collapsed);
        Control {
            help,
            more_help,
            errors,
            default: context.offering_default.or(schema.default.as_ref()).map(display_value),
            blank: draft.blank,
            offers_empty: has_controls && schema.offers_empty() && !(is_group && context.required),
            // An offering's expressions are rarely written for null, and many CRDs are nullable without meaning anything by it.
            offers_null: has_controls
                && schema.nullable
                && (context.field.is_none() || draft.blank == Blank::Null),
            hidden_by: None,
            row_name: None,
            required: context.required || context.offering_default.is_some(),
            is_row: context.is_row,
            label: context.label,
            key,
            widget,
        }
    }

    fn properties(&mut self, schema: &Schema, draft: &Draft, key: &Key, label: &str) -> Vec<Control> {
        self.groups.push(label.into());
        let controls = schema.properties.iter().map(|(name, property)| {
            self.control(
                property,
                draft.children.get(name),
                key.child(name),
                ControlContext::of(name, property, schema),
            )
        });
        let controls = controls.collect();
        self.groups.pop();
        controls
    }

    fn rows(&mut self, item: &Schema, draft: &Draft, key: &Key, label: &str, named: bool) -> Vec<Control> {
        let rows = draft.rows().into_iter().zip(1..).map(|((number, row), shown)| {
            let context = ControlContext {
                label: format!("{label} {shown}"),
                is_row: true,
                ..ControlContext::default()
            };
            let control = self.control(item, Some(row), key.child(&number.to_string()), context);
            // A blank row in a map already means an empty value, so it needs no "empty" checkbox.
            Control {
                row_name: named.then(|| row.name.clone()),
                offers_empty: control.offers_empty && !named,
                ..control
            }
        });
        rows.collect()
    }
}

fn help_text(schema: &Schema, is_row: bool, is_group: bool) -> String {
    let mut sentences = Vec::new();
    if schema.immutable && !is_row {
        sentences.push("Cannot be changed afterwards.".to_owned());
    }
    sentences.extend(schema.choice_hint());
    if schema.free_form && is_group {
        sentences.push("For fields that are not listed, edit as YAML.".into());
    }
    if !is_row {
        sentences.extend(schema.description.clone());
    }
    sentences.join(" ")
}

/// The schema of a field with a `pick`, limited to the current choices.
fn with_choices(names: &[String], property: &Schema) -> Schema {
    let mut schema = property.clone();
    if names.is_empty() {
        schema.description =
            Some(format!("There is nothing to pick from yet. {}", schema.description.unwrap_or_default()));
    }
    let choices = names.iter().map(|name| json!(name)).collect();
    match &mut schema.items {
        Some(item) => item.choices = choices,
        None => schema.choices = choices,
    }
    schema
}

/// The field's own suggestions, or else the usual values of its format that the schema accepts.
fn suggestions(schema: &Schema, field: Option<&Field>) -> Vec<(String, String)> {
    let mut suggestions = match field {
        Some(field) if !field.suggestions.is_empty() => {
            field.suggestions.iter().map(|value| (value.clone(), String::new())).collect()
        }
        _ => schema.known_format().map(Format::usual_values).unwrap_or_default(),
    };
    suggestions
        .retain(|(value, _)| ParsedDraft::scalar(schema, value).is_some_and(|value| schema.accepts(&value)));
    suggestions
}

fn scalar_widget(schema: &Schema, text: &str, context: &ControlContext) -> Widget {
    let is_boolean = matches!(schema.shape(), Shape::Boolean);
    if is_boolean
        && schema.choices.is_empty()
        && !schema.nullable
        && let Some(default) = context.offering_default
    {
        return Widget::Switch { on: if text.is_empty() { default == true } else { text == "true" } };
    }
    let booleans = [json!(true), json!(false)];
    let choices = if is_boolean && schema.choices.is_empty() { &booleans[..] } else { &schema.choices[..] };
    if choices.is_empty() {
        let format = schema.known_format();
        let multiline = text.contains('\n') || format == Some(Format::Multiline);
        let numeric =
            matches!(schema.shape(), Shape::Integer) && schema.minimum.is_some_and(|min| min >= 0.0);
        return Widget::Text {
            text: text.into(),
            multiline,
            numeric,
            free: matches!(schema.shape(), Shape::Text) && format.is_none(),
            format,
            suggestions: suggestions(schema, context.field),
        };
    }
    let label = |choice: &Value| match choice {
        Value::Bool(yes) => if *yes { "Yes" } else { "No" }.into(),
        _ if choice == "" => "(empty)".into(),
        _ => display_value(choice),
    };
    let mut options: Vec<_> = choices
        .iter()
        .filter(|choice| !choice.is_null())
        .map(|choice| (choice_text(choice), label(choice)))
        .collect();
    let chosen = match context.offering_default {
        Some(default) if text.is_empty() => choice_text(default),
        _ => text.into(),
    };
    // A value that is not one of the options stays in the form, next to its error.
    if !chosen.is_empty() && !options.iter().any(|(value, _)| *value == chosen) {
        options.push((chosen.clone(), chosen.clone()));
    }
    let must_choose = (context.required || context.offering_default.is_some()) && !schema.nullable;
    let side_by_side = must_choose && options.len() <= MAX_SIDE_BY_SIDE_CHOICES;
    Widget::Choice { clearable: !must_choose || chosen.is_empty(), chosen, options, side_by_side }
}

/// Splits a description into its first sentences and the rest. "e.g." and "i.e." do not end a sentence.
fn split_help(description: &str) -> (String, String) {
    let text = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.len() <= MAX_SHORT_HELP_LENGTH {
        return (text, String::new());
    }
    let ends = || {
        text.match_indices(". ")
            .map(|(at, _)| at + 1)
            .filter(|end| !text[..*end].ends_with(".g.") && !text[..*end].ends_with(".e."))
    };
    let end = ends().take_while(|end| *end <= MAX_SHORT_HELP_LENGTH).last().or_else(|| ends().next());
    let (help, more) = text.split_at(end.unwrap_or(text.len()));
    (help.into(), more.trim().into())
}
