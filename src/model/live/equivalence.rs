//! Decides whether two values mean the same. Operators decode an object into Go types and write it back, which
//! changes how values are written and drops the empty ones.

use std::sync::LazyLock;

use chrono::{DateTime, SubsecRound};
use regex::Regex;
use serde_json::Value;

use crate::{
    catalog::{Schema, formats::Format},
    values::parse_quantity,
};

/// Whether two scalars mean the same, as `1Gi` and `1024Mi` do, or `4h` and `4h0m0s`.
pub fn are_equivalent(a: &Value, b: &Value, schema: Option<&Schema>) -> bool {
    if a == b || schema.is_some_and(|schema| !schema.choices.is_empty() && a.is_string()) {
        return a == b;
    }
    let is_quantity = schema.is_some_and(|schema| schema.known_format() == Some(Format::Quantity));
    let has_no_unit = |value: &Value| value.as_str().is_some_and(|text| !text.ends_with(char::is_alphabetic));
    // The versions `1.1` and `1.10` differ, and so do two large integers that round to one float.
    let is_exact = (has_no_unit(a) && has_no_unit(b) && !is_quantity) || (a.is_i64() && b.is_i64());
    let amount = |value: &Value| value.as_f64().or_else(|| parse_quantity(value.as_str()?));
    let duration = |value: &Value| nanoseconds(value.as_str()?);
    // Kubernetes writes a time in UTC, to the second.
    let time = |value: &Value| Some(DateTime::parse_from_rfc3339(value.as_str()?).ok()?.trunc_subsecs(0));
    (!is_exact && agree(amount, a, b)) || agree(duration, a, b) || agree(time, a, b)
}

/// Reads a duration as Go does, with the days and weeks that Prometheus adds.
fn nanoseconds(text: &str) -> Option<i128> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([0-9]*\.?[0-9]*)(ns|us|µs|μs|ms|s|m|h|d|w)").expect("it is valid"));
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut total = 0.0;
    loop {
        let (part, [amount, unit]) = PART.captures(rest)?.extract();
        let unit = humantime::parse_duration(&format!("1{}", unit.replace(['µ', 'μ'], "u"))).ok()?;
        total += amount.parse::<f64>().ok()? * unit.as_nanos() as f64;
        rest = &rest[part.len()..];
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total }.round() as i128);
        }
    }
}

fn agree<T: PartialEq>(read: impl Fn(&Value) -> Option<T>, a: &Value, b: &Value) -> bool {
    read(a).is_some_and(|a| read(b) == Some(a))
}

/// Whether Go leaves this value out when it is in a struct's field: a zero, or something with nothing in it.
pub fn is_empty(value: &Value, schema: Option<&Schema>) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_true) => !is_true,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty() || text == "0s",
        Value::Array(items) => items.is_empty(),
        // An object that can have no fields is a switch, such as `selfSigned: {}`.
        Value::Object(fields) => fields.is_empty() && !schema.is_some_and(Schema::has_no_fields),
    }
}
