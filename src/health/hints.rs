//! What a CRD's author has declared about its status. Printer columns and enums say which fields matter, whatever
//! their names are.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    keywords::{Meaning, classify, classify_state, has_any, split_words},
    status::describes_present,
};
use crate::values::Path;

const MAX_ENUM_DEPTH: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    pub(super) states: Vec<StateHint>,
    /// Booleans, each with what it means when it is true.
    pub(super) flags: Vec<(Path, Meaning)>,
    /// The types of the conditions that are shown in columns.
    pub(super) conditions: Vec<String>,
    /// Whether a column shows the last condition, which makes the others history.
    pub(super) has_condition_history: bool,
}

/// A field that holds a state.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StateHint {
    pub path: Path,
    /// The one value of its enum that can mean that the object works.
    pub good: Option<String>,
}

impl Hints {
    /// `version` is an item of a CRD's `spec.versions`.
    pub fn of_crd_version(version: &Value) -> Self {
        let mut hints = Self::default();
        let schema = &version["schema"]["openAPIV3Schema"];
        hints.add_enums(&schema["properties"]["status"], &Path::of(&["status"]));
        for column in version["additionalPrinterColumns"].as_array().into_iter().flatten() {
            hints.add_column(column);
        }
        hints
    }

    /// An enum that has both good and bad values is a state.
    fn add_enums(&mut self, schema: &Value, path: &Path) {
        let values: Vec<_> =
            schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let has =
            |test: fn(Meaning) -> bool| values.iter().filter_map(|value| classify_state(value)).any(test);
        let is_unexplained = |value: &&&str| {
            classify_state(value).is_none() && !value.is_empty() && !value.eq_ignore_ascii_case("unknown")
        };
        if has(Meaning::is_bad) {
            let good = match values.iter().filter(is_unexplained).collect::<Vec<_>>()[..] {
                [only] if !has(Meaning::is_good) => Some((*only).to_owned()),
                _ => None,
            };
            self.states.push(StateHint { path: path.clone(), good });
        }
        let properties = schema["properties"].as_object().filter(|_| path.0.len() <= MAX_ENUM_DEPTH);
        for (key, property) in properties.into_iter().flatten().filter(|(key, _)| describes_present(key)) {
            self.add_enums(property, &path.key(key));
        }
    }

    fn add_column(&mut self, column: &Value) {
        static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^\.status\.conditions\[\?\(@\.type *== *["']([^"']+)["']\)\]\.status$"#)
                .expect("it is valid")
        });
        let text = |field: &str| column[field].as_str().unwrap_or_default().trim();
        let (name, source) = (text("name"), text("jsonPath"));
        if let Some(found) = CONDITION.captures(source) {
            // A column that `kubectl get` hides is a detail.
            if column["priority"].as_i64().unwrap_or(0) == 0 {
                self.conditions.push(found[1].into());
            }
            return;
        }
        self.has_condition_history |=
            source.starts_with(".status.conditions[-1") && source.ends_with("].type");
        let Some(path) = source.parse::<Path>().ok().filter(|path| path.starts_with(&Path::of(&["status"])))
        else {
            return;
        };
        let words = split_words(&name.to_lowercase());
        let meaning = classify(&name.to_lowercase()).or(has_any(&words, "health").then_some(Meaning::Good));
        if !describes_present(name) || source.contains(".conditions") {
            return;
        }
        if let Some(meaning) = meaning {
            self.flags.push((path.clone(), meaning));
        }
        let is_state = has_any(&words, "phase state status health result") || meaning == Some(Meaning::Good);
        if is_state && self.states.iter().all(|state| state.path != path) {
            self.states.push(StateHint { path, good: None });
        }
    }
}
