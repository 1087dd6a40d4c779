//! The ends of a span of time in a filter, given as a moment or as a whole day.

use chrono::{DateTime, Days, NaiveDate, NaiveTime};
use serde::{Deserialize, Deserializer, de::Error};

use super::Time;

pub fn since<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Time>, D::Error> {
    parse(source, Days::new(0))
}

pub fn until<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Time>, D::Error> {
    parse(source, Days::new(1))
}

fn parse<'de, D: Deserializer<'de>>(source: D, after_day: Days) -> Result<Option<Time>, D::Error> {
    let text = String::deserialize(source)?;
    // A plus sign that was not escaped in the URL arrives as a space.
    let moment = DateTime::parse_from_rfc3339(&text)
        .or_else(|_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")));
    let day = || {
        Some(
            text.parse::<NaiveDate>()
                .ok()
                .filter(|_| text.len() == 10)?
                .checked_add_days(after_day)?
                .and_time(NaiveTime::MIN)
                .and_utc(),
        )
    };
    let time = moment.ok().map(|moment| moment.to_utc()).or_else(day);
    time.map(Some)
        .ok_or_else(|| D::Error::custom("write a day like 2030-01-31, or a time like 2030-01-31T14:00:00Z"))
}
