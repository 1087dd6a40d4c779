//! Assesses the health of Kubernetes objects. This module does no I/O.
//!
//! [`assess`] turns an object into a [`Verdict`]: a health and a status reason. A deletion in progress comes
//! first, then the offering's own rules, then exact rules for built-in kinds (`workloads`), and last the
//! general rules for any other kind (`rules`).

mod conditions;
mod counts;
mod hints;
mod keywords;
mod parts;
mod pods;
pub mod reason;
mod rules;
mod status;
#[cfg(test)]
mod tests;
mod workloads;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::status::ObjectStatus;
pub use self::{hints::Hints, pods::failing_container};
use crate::values::one_line;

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

/// A health, and one line that gives the reason for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub reason: String,
}

impl Health {
    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Ready | Self::Succeeded)
    }

    pub fn is_unhealthy(self) -> bool {
        matches!(self, Self::Degraded | Self::Failed | Self::Missing)
    }

    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Pending | Self::Progressing)
    }

    pub fn because(self, reason: impl Into<String>) -> Verdict {
        Verdict { health: self, reason: one_line(&reason.into()) }
    }
}

/// What is known about an object apart from its own status.
#[derive(Default)]
pub struct Context<'a> {
    /// What the CRD of the object's kind declares.
    pub hints: Option<&'a Hints>,
    /// The object's kind has no status, so the object is ready as soon as it exists.
    pub is_statusless: bool,
    /// The verdict of the offering's own health rules, if one of them matched.
    pub declared: Option<Verdict>,
}

pub fn assess(object: &Value, context: Context) -> Verdict {
    let status = ObjectStatus::of(object, context.hints);
    if let Some(deleting) = rules::deleting(&status) {
        return deleting;
    }
    match context.declared {
        // A status from an earlier generation is never healthy, whatever the offering's rules say.
        Some(declared) if declared.health.is_healthy() => rules::stale(&status).unwrap_or(declared),
        Some(declared) => declared,
        None if context.is_statusless => {
            Health::Ready.because("It exists, and its kind reports nothing more.")
        }
        None => workloads::assess(&status).unwrap_or_else(|| rules::assess(&status)),
    }
}
