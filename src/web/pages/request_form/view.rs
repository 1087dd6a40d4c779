//! Renders a form's controls as HTML.

use askama::Template;

use crate::{
    catalog::{
        form::{Blank, Control, Key, Layout, Section, Widget},
        formats::Format,
    },
    web::pages::secret_fields::SecretControl,
};

#[derive(Template)]
#[template(path = "request_form/controls.html")]
pub struct Controls {
    pub layout: Layout,
    /// The control that a button has just added or opened.
    pub focus: Option<Key>,
    pub secrets: Vec<SecretControl>,
}

#[derive(Template)]
#[template(path = "request_form/control.html")]
struct ControlView<'a> {
    control: &'a Control,
    focus: Option<&'a Key>,
    secrets: &'a [SecretControl],
}

impl Controls {
    /// An empty form, for a read-only preview.
    pub fn blank(inputs: &crate::catalog::Inputs) -> Self {
        Self {
            layout: Layout::of(inputs, &Default::default(), &[], &Default::default(), Vec::new()),
            focus: None,
            secrets: Vec::new(),
        }
    }

    fn view<'a>(&'a self, control: &'a Control) -> ControlView<'a> {
        ControlView { control, focus: self.focus.as_ref(), secrets: &self.secrets }
    }

    fn is_open(&self, section: &Section) -> bool {
        section.is_open
            || self
                .focus
                .iter()
                .any(|focus| section.controls.iter().any(|control| control.key.contains(focus)))
    }
}

impl ControlView<'_> {
    fn view<'a>(&'a self, control: &'a Control) -> ControlView<'a> {
        ControlView { control, focus: self.focus, secrets: self.secrets }
    }

    /// `None` in a read-only preview.
    fn secret(&self, name: &str) -> Option<&SecretControl> {
        self.secrets.iter().find(|secret| secret.name == name)
    }

    fn has_focus(&self) -> bool {
        self.focus == Some(&self.control.key)
    }

    fn placeholder(&self, format: &Option<Format>, suggestions: &[(String, String)]) -> String {
        if let Some(default) = &self.control.default {
            return format!("Default: {default}");
        }
        match (format, suggestions) {
            (Some(Format::Cron | Format::OwnCron), _) => "minute hour day month weekday".into(),
            (Some(Format::CronSeconds), _) => "second minute hour day month weekday".into(),
            (_, [(first, _), .., (last, _)]) => format!("such as {first} or {last}"),
            (_, [(only, _)]) => format!("such as {only}"),
            (Some(Format::TimeZone), _) => "such as Europe/Berlin".into(),
            (Some(Format::Date), _) => "such as 2030-01-31".into(),
            (Some(Format::DateTime), _) => "such as 2030-01-31T14:00:00Z".into(),
            _ => String::new(),
        }
    }

    /// Explains a valid value in words, such as when a cron schedule runs.
    fn meaning(&self, format: &Option<Format>, text: &str) -> String {
        if !self.control.errors.is_empty() {
            return String::new();
        }
        format.and_then(|format| format.describe(text.trim(), chrono::Utc::now())).unwrap_or_default()
    }
}
