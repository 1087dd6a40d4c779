//! Reads an object's status in the shapes that operators commonly use: conditions, states, flags and messages.

use serde_json::Value;

use super::{
    Health, Hints, Verdict,
    conditions::{self, Condition},
    keywords::{Meaning, classify, classify_state, has_any, split_words},
};
use crate::values::display_value;

/// The state fields that speak for the whole object, unlike `backupStatus`.
const MAIN_STATE_FIELDS: &str = "phase state status stage";

pub struct ObjectStatus<'a> {
    pub object: &'a Value,
    /// The `status` field as JSON.
    pub raw: &'a Value,
    pub conditions: Vec<Condition<'a>>,
    pub states: Vec<State<'a>>,
    pub flags: Vec<Flag>,
    /// The types of the conditions that the CRD shows in its columns.
    pub shown_conditions: &'a [String],
}

/// The value of a field such as `phase`.
pub struct State<'a> {
    pub word: &'a str,
    pub meaning: Option<Meaning>,
    pub is_main: bool,
}

/// A boolean whose name has a meaning, such as `ready` or `hasErrors`.
pub struct Flag {
    pub name: String,
    pub is_true: bool,
    /// What the flag means when it is true.
    pub meaning: Meaning,
    /// Whether it speaks for the whole object, unlike `backupReady`.
    pub is_main: bool,
}

impl<'a> ObjectStatus<'a> {
    pub fn of(object: &'a Value, hints: Option<&'a Hints>) -> Self {
        let mut status = Self::at(object, &object["status"]);
        let Some(hints) = hints else { return status };
        for hint in &hints.states {
            if let Some(word) = hint.path.get(object).and_then(Value::as_str).filter(|word| !word.is_empty())
            {
                let meaning =
                    classify_state(word).or((hint.good.as_deref() == Some(word)).then_some(Meaning::Good));
                let known = status.states.iter().position(|state| std::ptr::eq(state.word, word));
                let is_main = known.map(|at| status.states.remove(at)).is_some_and(|state| state.is_main);
                status.states.push(State { word, meaning, is_main });
            }
        }
        for (path, meaning) in &hints.flags {
            let flag = |is_true| Flag { name: path.to_string(), is_true, meaning: *meaning, is_main: true };
            status.flags.extend(path.get(object).and_then(boolean).map(flag));
        }
        if hints.has_condition_history && status.conditions.iter().all(|entry| entry.is_true == Some(true)) {
            status.conditions.drain(..status.conditions.len().saturating_sub(1));
        }
        Self { shown_conditions: &hints.conditions, ..status }
    }

    /// Reads `raw`, which is the object's status or a part of it.
    pub fn at(object: &'a Value, raw: &'a Value) -> Self {
        let fields = || raw.as_object().into_iter().flatten();
        let mut states: Vec<_> = fields().filter_map(|(key, value)| State::of(key, value)).collect();
        states.extend(State::of("status", raw).filter(|_| raw.is_string()));
        if states.is_empty() {
            states.extend(fields().find_map(|(key, value)| State::latest_in(key, value)));
        }
        let mut conditions = conditions::read(raw.get("conditions").unwrap_or(&raw["condition"]));
        let is_well = states.iter().any(|state| state.is_main && state.meaning.is_some_and(Meaning::is_good));
        conditions::drop_past_steps(&mut conditions, is_well);
        let flags = fields().filter_map(|(key, value)| Flag::of(key, value)).collect();
        Self { object, raw, conditions, states, flags, shown_conditions: &[] }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition<'a>> {
        self.conditions.iter().find(|condition| condition.is(name))
    }

    /// The true conditions that have this meaning.
    pub fn true_conditions(&self, meaning: Meaning) -> impl Iterator<Item = &Condition<'a>> {
        self.conditions
            .iter()
            .filter(move |condition| condition.is_true == Some(true) && condition.meaning == Some(meaning))
    }

    /// The condition that summarises the whole object, such as `Ready`.
    pub fn summary(&self) -> Option<&Condition<'a>> {
        let standard =
            ["Ready", "Available", "Healthy", "Succeeded"].iter().find_map(|name| self.condition(name));
        standard.or_else(|| self.conditions.iter().find(|condition| self.is_declared_vital(condition)))
    }

    /// Whether the CRD shows the condition in a column, and it is not one that is false when all is well.
    pub fn is_declared_vital(&self, condition: &Condition) -> bool {
        self.shown_conditions.iter().any(|name| condition.is(name))
            && condition.meaning.is_none_or(|meaning| meaning == Meaning::Good)
            && !condition.is("Active")
    }

    pub fn is_declared_ready(&self) -> bool {
        self.summary().is_some_and(|summary| summary.is_true == Some(true))
    }

    /// Whether the summary condition, a main state or a main flag says that the object works.
    pub fn has_good_news(&self) -> bool {
        self.is_declared_ready()
            || self.states.iter().any(|state| state.is_main && state.meaning == Some(Meaning::Good))
            || self.flags.iter().any(|flag| flag.is_main && flag.is_true && flag.meaning == Meaning::Good)
    }

    /// A verdict of `health`, if one of the state fields has this meaning.
    pub fn verdict_if_state(&self, meaning: Meaning, health: Health) -> Option<Verdict> {
        let word = self.states.iter().find(|state| state.meaning == Some(meaning))?.word;
        Some(health.because(match self.message() {
            Some(message) => format!("{word}: {message}"),
            None => format!("Its state is \"{word}\"."),
        }))
    }

    /// A verdict of `health`, if a true flag has this meaning.
    pub fn verdict_if_flag(&self, meaning: Meaning, health: Health) -> Option<Verdict> {
        let flag = self.flags.iter().find(|flag| flag.is_true && flag.meaning == meaning)?;
        Some(health.because(self.message().map_or_else(|| format!("It reports {}.", flag.name), Into::into)))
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

    /// The text of a field such as `error` or `validationErrors`. With `is_past`, of one such as `lastError`.
    pub fn error(&self, is_past: bool) -> Option<String> {
        let is_error_field = |key: &str| {
            let mut words = split_words(key);
            words.retain(|word| !["message", "msg", "description", "reason"].contains(&word.as_str()));
            describes_present(key) != is_past
                && words
                    .last()
                    .is_some_and(|last| ["error", "errors", "failure", "failures"].contains(&last.as_str()))
        };
        let mut errors = self.raw.as_object()?.iter().filter(|(key, _)| is_error_field(key));
        errors.find_map(|(_, value)| {
            let first = value.as_array().and_then(|all| all.first()).unwrap_or(value);
            let text = ["message", "description", "error"]
                .iter()
                .find_map(|field| first.get(field))
                .unwrap_or(first);
            // A count or a flag is no message.
            let is_text = text
                .as_str()
                .is_some_and(|text| !["", "none", "false", "0"].contains(&text.to_lowercase().as_str()));
            is_text.then(|| display_value(text))
        })
    }

    /// The first of these counts that the status has.
    pub fn count(&self, fields: &[&str]) -> Option<i64> {
        fields.iter().find_map(|field| integer(&self.raw[field]))
    }
}

impl<'a> State<'a> {
    fn of(key: &str, value: &'a Value) -> Option<Self> {
        let words = split_words(key);
        // A field such as `ready` can hold a word instead of a boolean.
        let is_worded_flag = words.len() == 1 && has_any(&words, "ready healthy") && boolean(value).is_none();
        if !is_state_field(key) && !is_worded_flag {
            return None;
        }
        let inner = || ["state", "status", "phase", "type"].iter().find_map(|inner| value[inner].as_str());
        let word = value.as_str().or_else(inner).filter(|word| !word.is_empty())?;
        // `stageStatus` speaks only for the current stage.
        let nouns: Vec<_> = words.iter().filter(|word| *word != "current").cloned().collect();
        let is_main = nouns.len() == 1 && has_any(&nouns, MAIN_STATE_FIELDS);
        Some(Self { word, meaning: classify_state(word), is_main })
    }

    /// The latest entry of a list of past phases.
    fn latest_in(key: &str, value: &'a Value) -> Option<Self> {
        let entries = value.as_array().filter(|_| {
            is_history(key, value) && has_any(&split_words(key), "phase phases state states status")
        })?;
        let time = |entry: &&'a Value| {
            entry.as_object()?.iter().find(|(key, _)| is_time_field(key)).and_then(|(_, time)| time.as_str())
        };
        let latest = entries.iter().max_by_key(time)?;
        Self::of("phase", latest)
    }
}

impl Flag {
    fn of(key: &str, value: &Value) -> Option<Self> {
        let is_true = boolean(value).filter(|_| describes_present(key))?;
        let mut words = split_words(key);
        words.retain(|word| !["is", "has"].contains(&word.as_str()));
        // These name a setting, as `failOnError` and `syncEnabled` do, or an offer, as `updateAvailable` does.
        if has_any(&words, "on enabled allow allowed ignore skip auto should can")
            || (has_any(&words, "available") && has_any(&words, "update upgrade version"))
        {
            return None;
        }
        let meaning = match classify(key) {
            None if words.first().is_some_and(|first| first == "no") => Meaning::Impaired,
            None if ["health", "status"].contains(&words.concat().as_str()) => Meaning::Good,
            None if is_true => classify_state(key)?,
            meaning => meaning?,
        };
        Some(Self {
            name: key.into(),
            is_true,
            meaning,
            is_main: words.len() == 1 && !has_any(&words, "active running"),
        })
    }
}

/// Reads an integer. Some operators write integers as strings.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Reads a boolean. Conditions write theirs as strings.
pub fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
}

/// Whether a field with this name holds a state, as `phase` and `clusterStatus` do.
pub fn is_state_field(key: &str) -> bool {
    let words = split_words(key);
    let kinds = "phase state status stage health result outcome readiness compliant condition";
    describes_present(key) && words.len() <= 4 && has_any(&words[words.len().saturating_sub(1)..], kinds)
}

/// Whether a field describes the present. `desiredState` and `lastResult` do not.
pub fn describes_present(key: &str) -> bool {
    !has_any(&split_words(key), "desired target requested next last previous prev past old history")
}

/// Whether a list records what happened, by its name, or because its entries have a time and nothing that names a
/// part.
pub fn is_history(key: &str, list: &Value) -> bool {
    let is_step = |entry: &Value| {
        let Some(fields) = entry.as_object() else { return false };
        let is_detail = |key: &String| is_state_field(key) || ["message", "reason"].contains(&key.as_str());
        fields.keys().any(|key| is_time_field(key))
            && fields.keys().all(|key| is_time_field(key) || is_detail(key))
    };
    has_any(
        &split_words(key),
        "history histories transition transitions phases events timeline log logs attempts",
    ) || list.as_array().is_some_and(|entries| !entries.is_empty() && entries.iter().all(is_step))
}

fn is_time_field(key: &str) -> bool {
    has_any(&split_words(key), "time timestamp at date since")
}
