//! Parses a filter's `since` and `until`, each either an RFC 3339 time or a whole day, and its durations.

use chrono::{DateTime, Days, NaiveDate, NaiveTime};
use serde::{Deserialize, Deserializer, de::Error};

use super::Time;

pub fn since<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Time>, D::Error> {
    parse(source, Days::new(0))
}

pub fn until<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Time>, D::Error> {
    parse(source, Days::new(1))
}

/// Midnight in UTC, `offset` days after a date written as `YYYY-MM-DD`.
fn parse_day(text: &str, offset: Days) -> Option<Time> {
    if text.len() != 10 {
        return None;
    }
    let day = text.parse::<NaiveDate>().ok()?.checked_add_days(offset)?;
    Some(day.and_time(NaiveTime::MIN).and_utc())
}

fn parse<'de, D: Deserializer<'de>>(source: D, day_offset: Days) -> Result<Option<Time>, D::Error> {
    let text = String::deserialize(source)?;
    // A plus sign that was not escaped in the URL arrives as a space.
    let moment = DateTime::parse_from_rfc3339(&text)
        .or_else(|_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")));
    let time = match moment {
        Ok(moment) => Some(moment.to_utc()),
        Err(_) => parse_day(&text, day_offset),
    };
    time.map(Some)
        .ok_or_else(|| D::Error::custom("write a day like 2030-01-31, or a time like 2030-01-31T14:00:00Z"))
}

pub fn duration<'de, D: Deserializer<'de>>(source: D) -> Result<Option<std::time::Duration>, D::Error> {
    let parsed = crate::values::parse_duration(&String::deserialize(source)?);
    parsed.map(Some).map_err(|_| D::Error::custom("write a duration like 12h or 7d"))
}
