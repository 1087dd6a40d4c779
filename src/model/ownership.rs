//! A resource's owner and labels, and how long it can be shared.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Time;
use crate::{catalog::FieldError, values::parse_lifetime};

const MAX_LABELS: usize = 32;
const MAX_KEY_LENGTH: usize = 63;
const MAX_VALUE_LENGTH: usize = 200;
const MAX_SHARE_DAYS: u64 = 90;

pub type Labels = BTreeMap<String, String>;

/// A person, or the team token that requested a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NamedPerson {
    pub id: Uuid,
    pub name: String,
}

pub fn check_labels(labels: &Labels) -> Result<(), FieldError> {
    let invalid = |message: String| Err(FieldError::on("labels", message));
    if labels.len() > MAX_LABELS {
        return invalid(format!("A resource has at most {MAX_LABELS} labels."));
    }
    for (key, value) in labels {
        let is_allowed = |letter: char| letter.is_alphanumeric() || "-_./".contains(letter);
        if !(1..=MAX_KEY_LENGTH).contains(&key.chars().count()) || !key.chars().all(is_allowed) {
            return invalid(format!(
                "The key \"{key:.70}\" must have 1 to {MAX_KEY_LENGTH} letters, digits or the characters - _ . /"
            ));
        }
        if value.chars().count() > MAX_VALUE_LENGTH || value.contains(char::is_control) {
            return invalid(format!(
                "The value of {key} must be one line of at most {MAX_VALUE_LENGTH} characters."
            ));
        }
    }
    Ok(())
}

/// Splits `KEY=VALUE`, or a `KEY` that stands alone.
pub fn split_label(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text.trim(), None), |(key, value)| (key.trim(), Some(value.trim())))
}

/// The end of a share. `until` is a time in RFC 3339, or a duration from now.
pub fn end_of_share(until: &str, now: Time) -> Result<Time, FieldError> {
    let invalid = |message: String| FieldError::on("until", message);
    let end = until.trim().parse::<Time>().or_else(|_| parse_lifetime(until).map(|length| now + length));
    let end = end.map_err(|_| {
        invalid("Write a duration such as 1d, or a time such as 2030-01-31T14:00:00Z.".into())
    })?;
    if end <= now || end > now + Duration::from_hours(24 * MAX_SHARE_DAYS) {
        return Err(invalid(format!(
            "A share ends in the future, and at most {MAX_SHARE_DAYS} days from now."
        )));
    }
    Ok(end)
}
