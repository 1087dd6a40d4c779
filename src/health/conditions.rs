//! Reads conditions, in the forms that operators write them.

use serde_json::Value;

use super::{
    Health, Verdict,
    keywords::{Meaning, classify, classify_state, split_words},
    status::{boolean, integer},
};

pub struct Condition<'a> {
    pub name: &'a str,
    /// The condition's status, or `None` if it is `Unknown`.
    pub is_true: Option<bool>,
    /// What the condition means when it is true.
    pub meaning: Option<Meaning>,
    pub reason: &'a str,
    pub message: &'a str,
    pub generation: Option<i64>,
    time: Option<&'a str>,
}

/// The current conditions in a list, or in a map by type.
pub fn read(conditions: &Value) -> Vec<Condition<'_>> {
    let entries: Vec<_> = match conditions {
        Value::Array(entries) => entries.iter().map(|entry| Condition::of(None, entry)).collect(),
        Value::Object(single) if single.contains_key("type") => vec![Condition::of(None, conditions)],
        Value::Object(by_type) => {
            by_type.iter().map(|(name, entry)| Condition::of(Some(name), entry)).collect()
        }
        _ => Vec::new(),
    };
    // Some operators keep a history, in which the latest entry of a type is the current one.
    let mut current: Vec<Condition> = Vec::new();
    for entry in entries {
        if !current.iter().any(|other| other.name == entry.name && entry.is_before(other)) {
            current.retain(|earlier| earlier.name != entry.name);
            current.push(entry);
        }
    }
    current
}

/// Drops the steps that an object has gone through, where its operator adds a true condition for each one and never
/// resets it. A past failure is dropped only if `is_well`: something else says that the object works.
pub fn drop_past_steps(conditions: &mut Vec<Condition>, is_well: bool) {
    let is_history = conditions.iter().all(|condition| condition.is_true == Some(true));
    let arrivals = conditions.iter().filter(|condition| {
        condition.meaning.is_some_and(Meaning::is_good) && split_words(condition.name).len() == 1
    });
    let Some(arrival) = arrivals.filter_map(|condition| condition.time).max().filter(|_| is_history) else {
        return;
    };
    conditions.retain(|condition| {
        let is_step = condition
            .meaning
            .is_some_and(|meaning| meaning == Meaning::Working || (is_well && meaning.is_bad()));
        // These two are standard conditions, which stay true from one rollout to the next.
        let is_standard = condition.is("Progressing") || condition.is("Reconciling");
        !is_step || is_standard || condition.time.is_none_or(|time| time >= arrival)
    });
}

impl<'a> Condition<'a> {
    fn of(name: Option<&'a str>, entry: &'a Value) -> Self {
        let text = |fields: &[&str]| fields.iter().find_map(|field| entry[field].as_str());
        let name = name.or(text(&["type", "condition", "name", "phase", "state"])).unwrap_or_default();
        let status = if entry.is_object() { &entry["status"] } else { entry };
        let mut condition = Self {
            name,
            // Some operators list only what is the case, with no `status`.
            is_true: if status.is_null() { Some(true) } else { boolean(status) },
            meaning: classify(name),
            reason: text(&["reason"]).unwrap_or_default(),
            message: text(&["message"]).unwrap_or_default(),
            generation: integer(&entry["observedGeneration"]),
            time: text(&["lastTransitionTime", "lastUpdateTime", "timestamp", "time"]),
        };
        // Others put a state, such as `Failed`, where true or false belongs.
        if condition.is_true.is_none()
            && let Some(meaning) = status.as_str().and_then(classify_state)
        {
            (condition.is_true, condition.meaning) = (Some(true), Some(meaning));
            if condition.reason.is_empty() {
                condition.reason = status.as_str().unwrap_or_default();
            }
        }
        condition
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Times in UTC compare as text.
    pub fn is_before(&self, other: &Self) -> bool {
        self.time.zip(other.time).is_some_and(|(own, other)| own < other)
    }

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
