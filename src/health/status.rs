//! Reads an object's status in the shapes that operators commonly use: conditions, phases, messages and
//! replica counts.

use serde_json::Value;

use super::{
    Health, Verdict,
    keywords::{Meaning, classify, split_words},
};
use crate::values::{Path, display_value};

pub struct ObjectStatus<'a> {
    pub object: &'a Value,
    /// The `status` field as JSON.
    pub raw: &'a Value,
    pub conditions: Vec<Condition<'a>>,
    /// The values of top-level state fields such as `phase`, each with its meaning.
    pub states: Vec<(&'a str, Meaning)>,
}

pub struct Condition<'a> {
    pub name: &'a str,
    /// The condition's status, or `None` if it is `Unknown`.
    pub is_true: Option<bool>,
    /// What the condition means when it is true.
    pub meaning: Option<Meaning>,
    pub reason: &'a str,
    pub message: &'a str,
    pub generation: Option<i64>,
}

impl<'a> ObjectStatus<'a> {
    pub fn of(object: &'a Value) -> Self {
        let status = &object["status"];
        let mut conditions: Vec<Condition> = Vec::new();
        // Some operators keep a history, in which the last entry of a type is the current one.
        for entry in status["conditions"].as_array().into_iter().flatten() {
            let text = |field: &str| entry[field].as_str().unwrap_or_default();
            conditions.retain(|earlier| earlier.name != text("type"));
            conditions.push(Condition {
                name: text("type"),
                // Some operators list only problems, with no `status`. Each such entry is true.
                is_true: if entry["status"].is_null() {
                    Some(true)
                } else {
                    display_value(&entry["status"]).to_lowercase().parse().ok()
                },
                meaning: classify(text("type")),
                reason: text("reason"),
                message: text("message"),
                generation: integer(&entry["observedGeneration"]),
            });
        }
        let fields = status.as_object().into_iter().flatten().filter(|(key, _)| is_state_field(key));
        let texts = fields.filter_map(|(_, value)| {
            value
                .as_str()
                .or_else(|| ["state", "status", "phase"].iter().find_map(|inner| value[inner].as_str()))
        });
        Self {
            object,
            raw: status,
            conditions,
            states: texts.filter_map(|text| Some((text, classify(text)?))).collect(),
        }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition<'a>> {
        self.conditions.iter().find(|condition| condition.name == name)
    }

    /// The true conditions that have this meaning.
    pub fn true_conditions(&self, meaning: Meaning) -> impl Iterator<Item = &Condition<'a>> {
        self.conditions
            .iter()
            .filter(move |condition| condition.is_true == Some(true) && condition.meaning == Some(meaning))
    }

    /// The condition that summarises the whole object, such as `Ready`.
    pub fn summary(&self) -> Option<&Condition<'a>> {
        ["Ready", "Available", "Healthy", "Succeeded"].iter().find_map(|name| self.condition(name))
    }

    pub fn is_declared_ready(&self) -> bool {
        self.summary().is_some_and(|summary| summary.is_true == Some(true))
    }

    /// A verdict of `health`, if one of the state fields has this meaning.
    pub fn verdict_if_state(&self, meaning: Meaning, health: Health) -> Option<Verdict> {
        let (word, _) = self.states.iter().find(|(_, found)| *found == meaning)?;
        Some(health.because(match self.message() {
            Some(message) => format!("{word}: {message}"),
            None => format!("Its state is \"{word}\"."),
        }))
    }

    /// The status's own message, or else the message of a summary condition that is not true.
    pub fn message(&self) -> Option<&str> {
        let fields = [
            "message",
            "failureMessage",
            "errorMessage",
            "error",
            "errorDescription",
            "phaseReason",
            "reason",
        ];
        let unmet =
            self.summary().filter(|summary| summary.is_true != Some(true)).map(|summary| summary.message);
        fields
            .iter()
            .filter_map(|field| self.raw[field].as_str())
            .chain(unmet)
            .find(|message| !message.is_empty())
    }

    /// The state fields and the false readiness flags that are nested in the status. Each comes with its
    /// path, its value and its meaning.
    pub fn nested_states(&self) -> Vec<(Path, String, Meaning)> {
        let mut found = Vec::new();
        let mut unvisited = vec![(Path::of(&["status"]), self.raw)];
        while let Some((path, value)) = unvisited.pop() {
            for (index, item) in value.as_array().into_iter().flatten().enumerate() {
                unvisited.push((path.index(index), item));
            }
            let is_nested = path.0.len() > 1;
            for (key, value) in value.as_object().into_iter().flatten() {
                if key == "conditions" || !describes_present(key) {
                    continue;
                }
                if is_nested && let Some(meaning) = nested_meaning(key, value) {
                    found.push((path.key(key), display_value(value), meaning));
                }
                unvisited.push((path.key(key), value));
            }
        }
        found
    }

    /// The first of these counts that the status has.
    pub fn count(&self, fields: &[&str]) -> Option<i64> {
        fields.iter().find_map(|field| integer(&self.raw[field]))
    }
}

impl Condition<'_> {
    /// A verdict of `health`, with this condition's message as the reason.
    pub fn verdict(&self, health: Health) -> Verdict {
        health.because(match (self.message, self.reason, self.is_true) {
            ("", "", Some(true)) => format!("It reports {}.", self.name),
            ("", "", _) => format!("It does not report {} yet.", self.name),
            ("", reason, _) => format!("{}: {reason}", self.name),
            (message, ..) => message.into(),
        })
    }
}

fn nested_meaning(key: &str, value: &Value) -> Option<Meaning> {
    match value {
        Value::String(word) if is_state_field(key) && word == "Unknown" => Some(Meaning::Working),
        Value::String(word) if is_state_field(key) => classify(word),
        Value::Bool(false) if ["ready", "healthy", "applied", "synced"].contains(&key) => {
            Some(Meaning::Working)
        }
        _ => None,
    }
}

/// Reads an integer. Some operators write integers as strings.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Whether a field with this name holds a state, as `phase` and `clusterStatus` do.
fn is_state_field(key: &str) -> bool {
    let words = split_words(key);
    let last = words.last().map_or("", String::as_str);
    describes_present(key)
        && words.len() <= 3
        && ["phase", "state", "status", "health", "result", "compliant"].contains(&last)
}

/// Whether a field describes the present. `desiredState` and `lastResult` do not.
fn describes_present(key: &str) -> bool {
    !split_words(key)
        .iter()
        .any(|word| ["desired", "target", "last", "previous", "history"].contains(&word.as_str()))
}
