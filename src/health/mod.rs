//! Pure: an object to a verdict and a reason, and what was approved against what is live.

pub mod drift;
mod facts;
mod rules;
pub mod why;
mod words;
mod workloads;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    sqlx::Type,
    utoipa::ToSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Health {
    /// Nothing has picked it up.
    Pending,
    Progressing,
    Ready,
    /// It ran to completion.
    Succeeded,
    Degraded,
    Failed,
    Suspended,
    Deleting,
    Deleted,
    /// It was removed behind the portal's back.
    Missing,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub reason: String,
}

impl Health {
    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Ready | Self::Succeeded)
    }

    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Degraded | Self::Failed | Self::Missing)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Pending | Self::Progressing)
    }

    pub fn because(self, reason: impl Into<String>) -> Verdict {
        Verdict { health: self, reason: one_line(&reason.into()) }
    }
}

/// Messages come from other people's controllers, and can be whole stack traces.
const LONGEST_REASON: usize = 600;

pub fn one_line(text: &str) -> String {
    let line = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    line.char_indices()
        .nth(LONGEST_REASON)
        .map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

/// What is known of an object besides what it says of itself.
#[derive(Default)]
pub struct Context {
    /// Its kind has no status, so there is nothing to wait for.
    pub is_statusless: bool,
    /// What its offering's own rules have found.
    pub declared: Option<Verdict>,
}

pub fn judge(object: &Value, context: Context) -> Verdict {
    let facts = facts::Facts::of(object);
    if let Some(deleting) = rules::deleting(&facts) {
        return deleting;
    }
    match context.declared {
        // Not even an offering may call old news ready.
        Some(declared) if declared.health.is_healthy() => rules::behind(&facts).unwrap_or(declared),
        Some(declared) => declared,
        None if context.is_statusless => {
            Health::Ready.because("It exists, and its kind reports nothing more.")
        }
        None => workloads::judge(&facts).unwrap_or_else(|| rules::judge(&facts)),
    }
}
