//! How long a resource may live. A resource has a lifetime or protection, never both.

use std::time::Duration;

use super::{Conflict, Error, Result, Time};
use crate::{
    catalog::{FieldError, Lifetime},
    crd::OfferingSpec,
    values::{format_duration_exact, parse_duration},
};

/// What an extension adds if the offering has no default lifetime.
const DEFAULT_EXTENSION: Duration = Duration::from_hours(24);
/// An extension that would add less than this is refused.
const MIN_EXTENSION: Duration = Duration::from_secs(60);

/// Takes the offering as it was last seen, because removing or breaking it must not lift its maximum.
fn limits(last_seen: Option<&OfferingSpec>) -> Lifetime {
    last_seen.and_then(|spec| spec.lifetime.as_ref()).map(Lifetime::of).unwrap_or_default()
}

/// The end after adding `by`. Without `by`, the default lifetime is added, as far as the maximum allows.
pub fn extended(last_seen: Option<&OfferingSpec>, end: Time, by: Option<&str>, now: Time) -> Result<Time> {
    let limits = limits(last_seen);
    let invalid = |message| Error::from(FieldError::on("lifetime", message));
    let wanted =
        by.filter(|text| !text.trim().is_empty()).map(parse_duration).transpose().map_err(invalid)?;
    let new_end = end.max(now) + wanted.or(limits.default).unwrap_or(DEFAULT_EXTENSION);
    let Some(max) = limits.max.filter(|max| new_end > now + *max) else { return Ok(new_end) };
    let room = (now + max - end).to_std().unwrap_or_default();
    let remedy = if room < MIN_EXTENSION {
        "Try again nearer the end.".into()
    } else if wanted.is_some() {
        format!("You can add up to {}.", format_duration_exact(room))
    } else {
        return Ok(now + max);
    };
    Err(invalid(format!("The end can be at most {} away. {remedy}", format_duration_exact(max))))
}

/// Protection ends a lifetime, so it must not bypass the offering's maximum.
pub(super) fn must_allow_protection(
    last_seen: Option<&OfferingSpec>,
    expires_at: Option<Time>,
) -> Result<()> {
    if expires_at.is_none() || limits(last_seen).max.is_none() {
        return Ok(());
    }
    Err(Conflict::HasLifetime
        .because("Its offering limits how long it lives, so it cannot be protected. Extend it instead."))
}

/// A retried request may have been made before the offering had its maximum.
pub(super) fn must_be_within_max(limits: &Lifetime, seconds: Option<u64>) -> Result<()> {
    match limits.max {
        Some(max) if seconds.is_none_or(|seconds| seconds > max.as_secs()) => {
            let message = format!(
                "The offering now allows a lifetime of at most {}. Make a new request.",
                format_duration_exact(max)
            );
            Err(FieldError::on("lifetime", message).into())
        }
        _ => Ok(()),
    }
}
