//! What an object says of itself, in the shapes that operators commonly use.

use serde_json::Value;

use super::{
    Health, Verdict,
    words::{Sense, sense, split},
};
use crate::values::{Path, plain};

pub struct Facts<'a> {
    pub object: &'a Value,
    pub status: &'a Value,
    pub conditions: Vec<Condition<'a>>,
    /// The words for the state of the whole, such as `phase`.
    pub states: Vec<(&'a str, Sense)>,
}

pub struct Condition<'a> {
    pub name: &'a str,
    /// `None` for Unknown.
    pub holds: Option<bool>,
    /// What it would mean if it held.
    pub sense: Option<Sense>,
    pub reason: &'a str,
    pub message: &'a str,
    pub generation: Option<i64>,
}

impl<'a> Facts<'a> {
    pub fn of(object: &'a Value) -> Self {
        let status = &object["status"];
        let mut conditions: Vec<Condition> = Vec::new();
        // Some operators keep a history, in which the last entry of a type is the current one.
        for entry in status["conditions"].as_array().into_iter().flatten() {
            let text = |field: &str| entry[field].as_str().unwrap_or_default();
            conditions.retain(|earlier| earlier.name != text("type"));
            conditions.push(Condition {
                name: text("type"),
                // A list of problems has no status on its entries.
                holds: if entry["status"].is_null() {
                    Some(true)
                } else {
                    plain(&entry["status"]).to_lowercase().parse().ok()
                },
                sense: sense(text("type")),
                reason: text("reason"),
                message: text("message"),
                generation: whole(&entry["observedGeneration"]),
            });
        }
        let fields = status.as_object().into_iter().flatten().filter(|(key, _)| names_a_state(key));
        let texts = fields.filter_map(|(_, value)| {
            value
                .as_str()
                .or_else(|| ["state", "status", "phase"].iter().find_map(|inner| value[inner].as_str()))
        });
        Self {
            object,
            status,
            conditions,
            states: texts.filter_map(|text| Some((text, sense(text)?))).collect(),
        }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition<'a>> {
        self.conditions.iter().find(|condition| condition.name == name)
    }

    pub fn holding(&self, sense: Sense) -> impl Iterator<Item = &Condition<'a>> {
        self.conditions
            .iter()
            .filter(move |condition| condition.holds == Some(true) && condition.sense == Some(sense))
    }

    /// The condition that speaks for the whole.
    pub fn summary(&self) -> Option<&Condition<'a>> {
        ["Ready", "Available", "Healthy", "Succeeded"].iter().find_map(|name| self.condition(name))
    }

    pub fn is_declared_ready(&self) -> bool {
        self.summary().is_some_and(|summary| summary.holds == Some(true))
    }

    pub fn in_state(&self, sense: Sense, health: Health) -> Option<Verdict> {
        let (word, _) = self.states.iter().find(|(_, found)| *found == sense)?;
        Some(
            health.because(
                self.message().map_or_else(
                    || format!("Its state is \"{word}\"."),
                    |message| format!("{word}: {message}"),
                ),
            ),
        )
    }

    /// A message outside the conditions, or else that of a condition which does not hold.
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
            self.summary().filter(|summary| summary.holds != Some(true)).map(|summary| summary.message);
        fields
            .iter()
            .filter_map(|field| self.status[field].as_str())
            .chain(unmet)
            .find(|message| !message.is_empty())
    }

    /// The state words and good-news flags of what is nested in the status, each with its path.
    pub fn parts(&self) -> Vec<(Path, String, Sense)> {
        let (mut found, mut unvisited) = (Vec::new(), vec![(Path::of(&["status"]), self.status)]);
        while let Some((path, value)) = unvisited.pop() {
            unvisited.extend(
                value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .map(|(index, item)| (path.index(index), item)),
            );
            for (key, value) in value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| is_about_now(key) && *key != "conditions")
            {
                let meaning =
                    match value {
                        Value::String(word) if path.0.len() > 1 && names_a_state(key) => {
                            if word == "Unknown" { Some(Sense::Working) } else { sense(word) }
                        }
                        Value::Bool(false)
                            if path.0.len() > 1
                                && ["ready", "healthy", "applied", "synced"].contains(&key.as_str()) =>
                        {
                            Some(Sense::Working)
                        }
                        _ => None,
                    };
                found.extend(meaning.map(|meaning| (path.key(key), plain(value), meaning)));
                unvisited.push((path.key(key), value));
            }
        }
        found
    }

    /// The first of these counts that the status has.
    pub fn count(&self, fields: &[&str]) -> Option<i64> {
        fields.iter().find_map(|field| whole(&self.status[field]))
    }
}

impl Condition<'_> {
    pub fn gives(&self, health: Health) -> Verdict {
        health.because(match (self.message, self.reason, self.holds) {
            ("", "", Some(true)) => format!("It reports {}.", self.name),
            ("", "", _) => format!("It does not report {} yet.", self.name),
            ("", reason, _) => format!("{}: {reason}", self.name),
            (message, ..) => message.into(),
        })
    }
}

pub fn whole(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// As `phase` and `clusterStatus` do.
fn names_a_state(key: &str) -> bool {
    let words = split(key);
    let last = words.last().map_or("", String::as_str);
    is_about_now(key)
        && words.len() <= 3
        && ["phase", "state", "status", "health", "result", "compliant"].contains(&last)
}

/// What is only wanted, or is past, says nothing of the present.
fn is_about_now(key: &str) -> bool {
    !split(key)
        .iter()
        .any(|word| ["desired", "target", "last", "previous", "history"].contains(&word.as_str()))
}
