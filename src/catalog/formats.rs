//! String formats: quantities, durations, cron schedules and the OpenAPI formats.
//!
//! Each format can validate a value. Some can also describe it in words, for the form.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use regex::Regex;

use super::cron::Dialect;
use crate::values::{format_duration, parse_quantity, parse_time_zone};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Quantity,
    Duration,
    Cron,
    CronSeconds,
    /// What `cron` means in an offering of one of Automat's own kinds.
    OwnCron,
    Multiline,
    Date,
    DateTime,
    TimeOfDay,
    TimeZone,
    Byte,
    Ipv4,
    Ipv6,
}

impl Format {
    /// The error message if `text` is invalid, with a suggested correction where there is one.
    pub fn validation_error(self, text: &str) -> Option<String> {
        let (is_valid, message) = match self {
            Self::Quantity if parse_quantity(text).is_none() => return Some(quantity_error(text)),
            Self::Quantity | Self::Multiline => return None,
            Self::Duration => return duration_error(text),
            Self::Cron | Self::CronSeconds | Self::OwnCron => return self.cron_dialect().parse(text).err(),
            Self::TimeZone => return parse_time_zone(text).err(),
            Self::TimeOfDay => (
                NaiveTime::parse_from_str(text, "%H:%M").is_ok(),
                "Write a time on the 24-hour clock, like 08:00 or 19:30.",
            ),
            Self::Date => (text.parse::<NaiveDate>().is_ok(), "Write a date like 2030-01-31."),
            Self::DateTime => (
                DateTime::parse_from_rfc3339(text).is_ok(),
                "Write a date, a time and its zone, like 2030-01-31T14:00:00Z.",
            ),
            Self::Byte => (
                BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok(),
                "This must be base64. Encode the value first.",
            ),
            Self::Ipv4 => (text.parse::<Ipv4Addr>().is_ok(), "Write an IPv4 address like 192.0.2.1."),
            Self::Ipv6 => (text.parse::<Ipv6Addr>().is_ok(), "Write an IPv6 address like 2001:db8::1."),
        };
        if is_valid { None } else { Some(message.into()) }
    }

    /// Describes a valid value, such as "That is 1.5 GiB.", so that the requester can confirm it.
    pub fn describe(self, text: &str, now: DateTime<Utc>) -> Option<String> {
        match self {
            Self::Quantity => {
                let amount = parse_quantity(text)?;
                let units = [(4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")]
                    .map(|(power, unit)| (amount / 1024f64.powi(power), unit));
                let has_unit = text.ends_with(char::is_alphabetic);
                Some(match units.into_iter().find(|(scaled, _)| *scaled >= 1.0) {
                    Some((scaled, unit)) if has_unit => {
                        format!("That is {} {unit}.", (scaled * 100.0).round() / 100.0)
                    }
                    _ => format!("That is {amount}."),
                })
            }
            Self::Duration => Some(format!(
                "That is {}.",
                format_duration(humantime::parse_duration(text).ok()?.as_secs_f64())
            )),
            Self::Cron | Self::CronSeconds | Self::OwnCron => self.cron_dialect().describe(text, now),
            _ => None,
        }
    }

    /// Values to suggest, each with what it means if that is not obvious.
    pub fn usual_values(self) -> Vec<(String, String)> {
        let plain = |values: &[&str]| values.iter().map(|value| (value.to_string(), String::new())).collect();
        let schedules = |seconds: &str| {
            let usual = [
                ("0 * * * *", "Every hour"),
                ("0 2 * * *", "Every night at 02:00"),
                ("0 2 * * 0", "Sundays at 02:00"),
                ("0 2 1 * *", "On the first of the month"),
            ];
            usual.map(|(schedule, meaning)| (format!("{seconds}{schedule}"), meaning.into())).into()
        };
        match self {
            Self::Quantity => plain(&["500m", "1", "2", "256Mi", "512Mi", "1Gi", "4Gi", "10Gi", "100Gi"]),
            Self::Duration => plain(&["30s", "5m", "15m", "1h", "24h"]),
            Self::Cron | Self::OwnCron => schedules(""),
            Self::CronSeconds => schedules("0 "),
            _ => Vec::new(),
        }
    }

    /// Whether the API server is sure to refuse `text` where a CRD declares this format. It is more lenient than
    /// [`Self::validation_error`] in many ways, and ignores the formats that it does not know.
    pub(super) fn is_refused_by_api_server(self, text: &str) -> bool {
        match self {
            Self::Duration => !text.contains(|c: char| c.is_ascii_digit()),
            Self::Date => text.parse::<NaiveDate>().is_err(),
            Self::DateTime => {
                text.split_once(['T', 't']).is_none_or(|(date, _)| date.parse::<NaiveDate>().is_err())
            }
            Self::Byte => text.contains(|c: char| !c.is_ascii_alphanumeric() && !"+/=\r\n".contains(c)),
            Self::Ipv4 => !text.contains('.'),
            Self::Ipv6 => !text.contains(':'),
            _ => false,
        }
    }

    fn cron_dialect(self) -> Dialect {
        match self {
            Self::CronSeconds => Dialect::WithSeconds,
            Self::OwnCron => Dialect::Automat,
            _ => Dialect::Kubernetes,
        }
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is written in this file")
}

fn quantity_error(text: &str) -> String {
    static NEAR_MISS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\s*([0-9]+(?:[.,][0-9]+)?)\s*(?:([kmgtp])(i)?b?)?\s*$"));
    let Some(parts) = NEAR_MISS.captures(text) else {
        return "Write a quantity: a number with an optional unit, like 10Gi or 500m.".into();
    };
    let amount = parts[1].replace(',', ".");
    let unit = parts.get(2).map_or("", |unit| unit.as_str());
    let binary = unit.to_uppercase();
    let decimal = binary.replace('K', "k");
    let suggested = match unit {
        "" => amount,
        "m" if text.trim_end().ends_with('m') => format!("{amount}m"),
        _ if parts.get(3).is_some() => format!("{amount}{binary}i"),
        _ => format!("{amount}{binary}i (powers of 1024) or {amount}{decimal} (powers of 1000)"),
    };
    format!("\"{text}\" is not how Kubernetes writes a quantity. Did you mean {suggested}?")
}

fn duration_error(text: &str) -> Option<String> {
    static VALID: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(0|-?([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d|w))+)$"));
    static SPELLED_OUT_UNIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\s*(?:(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)eeks?)\s*|\s+")
    });
    if VALID.is_match(text) {
        return None;
    }
    let suggested =
        SPELLED_OUT_UNIT.replace_all(&text.to_lowercase().replace(',', "."), "$1$2$3$4$5").into_owned();
    Some(if VALID.is_match(&suggested) {
        format!("\"{text}\" is not how a duration is written. Did you mean {suggested}?")
    } else {
        "Write a duration with its unit, like 90s, 15m or 1h30m.".into()
    })
}
