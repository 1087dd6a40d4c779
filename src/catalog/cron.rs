//! Cron schedules, in the dialect of the engine that will run them.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use regex::Regex;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// That of the Go library robfig/cron, which Kubernetes, Argo Workflows and most operators use.
    Kubernetes,
    /// The same with a first field for seconds, as in CloudNativePG.
    WithSeconds,
    /// That of Automat's own backup schedules. It has `L`, `W`, `#` and the weekday 7, and no `@every`.
    Automat,
}

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// One field of a schedule.
struct Field {
    title: &'static str,
    min: u32,
    max: u32,
    /// The names of its values, from `min` on.
    names: &'static [&'static str],
}

const FIELDS: [Field; 6] = [
    Field { title: "second", min: 0, max: 59, names: &[] },
    Field { title: "minute", min: 0, max: 59, names: &[] },
    Field { title: "hour", min: 0, max: 23, names: &[] },
    Field { title: "day", min: 1, max: 31, names: &[] },
    Field { title: "month", min: 1, max: 12, names: &MONTHS },
    Field { title: "weekday", min: 0, max: 6, names: &WEEKDAYS },
];

impl Dialect {
    /// Validates a schedule. One that never runs, such as on 30 February, is an error. Gives `None` for a valid one whose
    /// times cannot be worked out here, such as `@every 5h`.
    pub fn parse(self, text: &str) -> Result<Option<Cron>, String> {
        let mut text = text.to_owned();
        if !text.starts_with('@') {
            self.check_count(&text)?;
        }
        if self != Self::Automat {
            if let Some(interval) = text.strip_prefix("@every ") {
                return check_interval(interval).map(|()| None);
            }
            if !text.starts_with('@') {
                let mut fields = FIELDS.iter().rev().zip(text.split_whitespace().rev());
                fields
                    .try_for_each(|(field, text)| text.split(',').try_for_each(|range| field.check(range)))?;
            } else if !DESCRIPTORS.contains(&text.as_str()) {
                return Err(format!(
                    "Write one of {}, or an interval like \"@every 90m\".",
                    DESCRIPTORS.join(", ")
                ));
            }
            text = text.replace('?', "*").replace("@midnight", "@daily");
        }
        let parser =
            CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true);
        match parser.build().parse(&text) {
            Ok(schedule) if schedule.iter_after(DateTime::<Utc>::UNIX_EPOCH).next().is_none() => {
                Err("This schedule never comes due. Check its day and month.".into())
            }
            Err(error) if self == Self::Automat => Err(format!("This is not a cron schedule: {error}")),
            schedule => Ok(schedule.ok()),
        }
    }

    /// Says in words when a valid schedule runs.
    pub fn describe(self, text: &str, now: DateTime<Utc>) -> Option<String> {
        let Some(schedule) = self.parse(text).ok()? else {
            return Some(format!(
                "Every {}, counted from when the engine reads it.",
                text.strip_prefix("@every ")?
            ));
        };
        let runs: Vec<_> =
            schedule.iter_after(now).take(3).map(|run| run.format("%a %-d %b %H:%M").to_string()).collect();
        Some(format!(
            "{} Next, in UTC: {}.",
            schedule.describe(),
            if runs.is_empty() { "never".into() } else { runs.join(", ") }
        ))
    }

    fn check_count(self, text: &str) -> Result<(), String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        Err(match (self == Self::WithSeconds, fields.len()) {
            _ if text.contains("TZ=") => "A schedule cannot name a time zone. Write only its fields.".into(),
            (true, 6) | (false, 5) => return Ok(()),
            (true, 5) => format!(
                "This schedule needs six fields, seconds first. Did you mean \"0 {}\"?",
                fields.join(" ")
            ),
            (false, 6) => format!(
                "This schedule has five fields and no seconds. Did you mean \"{}\"?",
                fields[1..].join(" ")
            ),
            (true, _) => {
                "Write six fields (second, minute, hour, day, month, weekday), like \"0 0 2 * * *\".".into()
            }
            (false, _) => "Write five fields (minute, hour, day, month, weekday), like \"0 2 * * *\".".into(),
        })
    }
}

/// An interval is a duration as Go writes it, which has no days.
fn check_interval(text: &str) -> Result<(), String> {
    static DURATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$")
            .expect("the pattern is written here")
    });
    if DURATION.is_match(text) {
        Ok(())
    } else {
        Err("Write the interval in hours, minutes and seconds, like \"@every 24h\" or \"@every 1h30m\"."
            .into())
    }
}

impl Field {
    /// Checks one item of the field's list, such as `*/5`, `3` or `mon-fri`.
    fn check(&self, item: &str) -> Result<(), String> {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        if !step.parse::<u32>().is_ok_and(|step| step > 0) {
            return Err(format!("The step in \"{item}\" must be a whole number of 1 or more."));
        }
        if range == "*" || range == "?" {
            return Ok(());
        }
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        if self.value(first)? > self.value(last)? {
            return Err(format!(
                "The range \"{range}\" runs backwards. Write it as two ranges, with a comma between them."
            ));
        }
        Ok(())
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let Self { title, min, max, names } = self;
        let named =
            (*min..).zip(*names).find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(value, _)| value);
        named.or(text.parse().ok()).filter(|value| (min..=max).contains(&value)).ok_or_else(|| {
            let remedy = match text {
                "7" if *names == WEEKDAYS => " Write 0 for Sunday.",
                _ if text.ends_with(['L', 'W']) || text.contains('#') => " This engine has no L, W or #.",
                _ => "",
            };
            format!("\"{text}\" is no {title}, which is a number from {min} to {max}.{remedy}")
        })
    }
}
