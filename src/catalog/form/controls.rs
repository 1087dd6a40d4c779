use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Blank, Draft, Key, reading::choice_text};
use crate::{
    catalog::{Inputs, Schema, Shape, formats::Format, plain},
    values::in_words,
};

/// Up to this many choices are laid side by side, when one of them must be made.
const FEW_CHOICES: usize = 4;
/// Help beyond about this many characters is folded.
const SHORT_HELP: usize = 160;

static UNTOUCHED: LazyLock<Draft> = LazyLock::new(Draft::default);

/// A draft laid out for a page.
pub struct Layout {
    pub sections: Vec<Section>,
    /// Every error, in the order of the page.
    pub notices: Vec<Notice>,
}

pub struct Section {
    /// `None` for the inputs that stand under no heading, which come first.
    pub title: Option<String>,
    pub controls: Vec<Control>,
    /// Whether it holds something that must be filled in, was changed, or is wrong.
    pub is_open: bool,
}

/// The names that each picking field can take just now.
pub type Picks = std::collections::BTreeMap<String, Vec<String>>;

pub struct Notice {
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
    /// What applies when the control is left blank.
    pub default: Option<String>,
    pub blank: Blank,
    pub offers_empty: bool,
    pub offers_null: bool,
    /// The condition that hides it just now.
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
    /// A value that a change cannot touch. Empty where there is none.
    Locked(String),
    Rows(Vec<Control>),
    Group(Vec<Control>),
    /// An optional object that nobody has opened. Its controls are sent only on demand.
    Folded,
}

/// Where a control stands, which its schema alone does not say.
#[derive(Default)]
struct Position<'a> {
    label: String,
    required: bool,
    offered_default: Option<&'a Value>,
    is_row: bool,
}

struct Builder {
    unplaced: Vec<(Key, String)>,
    notices: Vec<Notice>,
}

impl Layout {
    pub fn of(
        inputs: &Inputs,
        draft: &Draft,
        hidden: &[&str],
        picks: &Picks,
        previous: Option<&Value>,
        errors: Vec<(Key, String)>,
    ) -> Self {
        let mut builder = Builder { unplaced: errors, notices: Vec::new() };
        let root = Key::default();
        let mut sections = vec![Section { title: None, controls: Vec::new(), is_open: true }];
        if draft.is_yaml() || !matches!(inputs.schema.shape(), Shape::Object) {
            let position = Position { label: "Inputs".into(), required: true, ..Position::default() };
            sections[0].controls.push(builder.control(&inputs.schema, Some(draft), root, position));
        } else {
            for (name, property) in &inputs.schema.properties {
                let (field, typed) = (inputs.field(name), draft.children.get(name));
                let offered_default = field.and_then(|field| field.default.as_ref());
                let position = Position { offered_default, ..Position::of(name, property, &inputs.schema) };
                let is_due = position.required && offered_default.is_none();
                let is_changed = typed.is_some_and(|typed| {
                    *typed != *UNTOUCHED
                        && offered_default.is_none_or(|default| *typed != Draft::of(property, default))
                });
                let picking = picks.get(name).map(|names| picking_from(names, property));
                let noticed = builder.notices.len();
                let mut control =
                    builder.control(picking.as_ref().unwrap_or(property), typed, root.child(name), position);
                if let Some(previous) =
                    previous.filter(|previous| inputs.locked(previous).any(|locked| locked == name))
                {
                    control.widget = Widget::Locked(previous.get(name).map(plain).unwrap_or_default());
                }
                let hidden_by =
                    field.and_then(|field| field.when.clone()).filter(|_| hidden.contains(&name.as_str()));
                let title = field.and_then(|field| field.section.clone());
                let at = sections.iter().position(|section| section.title == title).unwrap_or_else(|| {
                    sections.push(Section { title, controls: Vec::new(), is_open: false });
                    sections.len() - 1
                });
                sections[at].is_open |= is_due || is_changed || builder.notices.len() > noticed;
                sections[at].controls.push(Control { hidden_by, ..control });
            }
        }
        let general = builder.unplaced.into_iter().map(|(_, message)| Notice { about: None, message });
        Self { sections, notices: builder.notices.into_iter().chain(general).collect() }
    }
}

impl Position<'_> {
    fn of(name: &str, property: &Schema, parent: &Schema) -> Self {
        let label = property.title.clone().unwrap_or_else(|| in_words(name));
        Self { label, required: parent.demands(name), ..Self::default() }
    }
}

impl Builder {
    fn control(&mut self, schema: &Schema, draft: Option<&Draft>, key: Key, position: Position) -> Control {
        let has_errors = self.unplaced.iter().any(|(at, _)| key.contains(at));
        let unfolded = draft.is_some() || position.required || has_errors;
        let draft = draft.unwrap_or(&UNTOUCHED);
        let widget = match (&draft.yaml, schema.shape()) {
            (Some(text), _) => Widget::Yaml { text: text.clone() },
            (None, Shape::Free) => Widget::Yaml { text: draft.text.clone() },
            (None, Shape::Object) if unfolded => Widget::Group(self.properties(schema, draft, &key)),
            (None, Shape::Object) => Widget::Folded,
            (None, Shape::List(item)) => Widget::Rows(self.rows(item, draft, &key, &position.label, false)),
            (None, Shape::Map(item)) => Widget::Rows(self.rows(item, draft, &key, &position.label, true)),
            (None, _) => scalar(schema, &draft.text, &position),
        };
        let errors: Vec<_> =
            self.unplaced.extract_if(.., |(at, _)| key.contains(at)).map(|(_, message)| message).collect();
        let notice = |message: &String| Notice {
            about: Some((key.clone(), position.label.clone())),
            message: message.clone(),
        };
        self.notices.extend(errors.iter().map(notice));
        let has_more = schema.free_form && matches!(widget, Widget::Group(_));
        let description = [
            (schema.immutable && !position.is_row).then(|| "Cannot be changed afterwards.".into()),
            schema.choice_hint(),
            has_more.then(|| "For fields that are not listed, edit as YAML.".into()),
            schema.description.clone().filter(|_| !position.is_row),
        ];
        let (help, more_help) = split_help(&description.into_iter().flatten().collect::<Vec<_>>().join(" "));
        let is_group = matches!(widget, Widget::Group(_));
        let has_controls = !matches!(widget, Widget::Yaml { .. } | Widget::Folded);
        Control {
            help,
            more_help,
            errors,
            default: position.offered_default.or(schema.default.as_ref()).map(plain),
            blank: draft.blank,
            offers_empty: has_controls && schema.offers_empty() && !(is_group && position.required),
            offers_null: has_controls && schema.nullable,
            hidden_by: None,
            row_name: None,
            required: position.required || position.offered_default.is_some(),
            is_row: position.is_row,
            label: position.label,
            key,
            widget,
        }
    }

    fn properties(&mut self, schema: &Schema, draft: &Draft, key: &Key) -> Vec<Control> {
        let controls = schema.properties.iter().map(|(name, property)| {
            self.control(
                property,
                draft.children.get(name),
                key.child(name),
                Position::of(name, property, schema),
            )
        });
        controls.collect()
    }

    fn rows(&mut self, item: &Schema, draft: &Draft, key: &Key, label: &str, named: bool) -> Vec<Control> {
        let rows = draft.rows().into_iter().zip(1..).map(|((number, row), shown)| {
            let position =
                Position { label: format!("{label} {shown}"), is_row: true, ..Position::default() };
            let control = self.control(item, Some(row), key.child(&number.to_string()), position);
            // A named row that is blank is empty already.
            Control {
                row_name: named.then(|| row.name.clone()),
                offers_empty: control.offers_empty && !named,
                ..control
            }
        });
        rows.collect()
    }
}

fn picking_from(names: &[String], property: &Schema) -> Schema {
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

fn scalar(schema: &Schema, text: &str, position: &Position) -> Widget {
    let is_boolean = matches!(schema.shape(), Shape::Boolean);
    if is_boolean
        && schema.choices.is_empty()
        && !schema.nullable
        && let Some(default) = position.offered_default
    {
        return Widget::Switch { on: if text.is_empty() { default == true } else { text == "true" } };
    }
    let booleans = [json!(true), json!(false)];
    let choices = if is_boolean && schema.choices.is_empty() { &booleans[..] } else { &schema.choices[..] };
    if choices.is_empty() {
        let format = schema.known_format();
        let multiline = text.contains('\n') || format == Some(Format::Multiline);
        let numeric =
            matches!(schema.shape(), Shape::Integer) && schema.minimum.is_some_and(|least| least >= 0.0);
        return Widget::Text {
            text: text.into(),
            multiline,
            numeric,
            free: matches!(schema.shape(), Shape::Text) && format.is_none(),
            format,
        };
    }
    let label = |choice: &Value| match choice {
        Value::Bool(yes) => if *yes { "Yes" } else { "No" }.into(),
        _ if choice == "" => "(empty)".into(),
        _ => plain(choice),
    };
    let mut options: Vec<_> = choices
        .iter()
        .filter(|choice| !choice.is_null())
        .map(|choice| (choice_text(choice), label(choice)))
        .collect();
    let chosen =
        position.offered_default.filter(|_| text.is_empty()).map_or_else(|| text.into(), choice_text);
    // A value that is not on offer stays in the form, beside its error.
    if !chosen.is_empty() && !options.iter().any(|(value, _)| *value == chosen) {
        options.push((chosen.clone(), chosen.clone()));
    }
    let must_choose = (position.required || position.offered_default.is_some()) && !schema.nullable;
    let side_by_side = must_choose && options.len() <= FEW_CHOICES;
    Widget::Choice { clearable: !must_choose || chosen.is_empty(), chosen, options, side_by_side }
}

/// The first sentences of a description, and the rest.
fn split_help(description: &str) -> (String, String) {
    let text = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let ends = || {
        text.match_indices(". ")
            .map(|(at, _)| at + 1)
            .filter(|end| !text[..*end].ends_with(".g.") && !text[..*end].ends_with(".e."))
    };
    let end = ends().take_while(|end| *end <= SHORT_HELP).last().or_else(|| ends().next());
    let (help, more) = text.split_at(end.filter(|_| text.len() > SHORT_HELP).unwrap_or(text.len()));
    (help.into(), more.trim().into())
}
