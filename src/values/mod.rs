//! Pure: places in JSON values, quantities, and putting values into words.

mod diff;
mod path;

use std::time::Duration;

use serde_json::Value;

pub use diff::{Difference, differences, leaves};
pub use path::{Path, Step};

/// The amount that a Kubernetes quantity such as `1.5Gi` or `250m` stands for.
pub fn quantity(text: &str) -> Option<f64> {
    let (digits, suffix) =
        text.split_at(text.find(|c: char| !"+-.0123456789".contains(c)).unwrap_or(text.len()));
    let amount: f64 = digits.parse().ok()?;
    let power =
        |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|position| position as i32);
    if let Some(power) = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return Some(amount * 1024f64.powi(power));
    }
    let exponent = match power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        Some(power) => (power - 3) * 3,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    // Parsed as one literal, so that 100m and 0.1 are the very same number.
    format!("{digits}e{exponent}").parse().ok()
}

/// A value as people write it: text without quotes, anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// `maxSyncReplicas` as "Max sync replicas", and `serverCASecret` as "Server CA secret".
pub fn in_words(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let is = |at: usize, test: fn(char) -> bool| letters.get(at).copied().is_some_and(test);
    let mut words = String::new();
    for (at, letter) in letters.iter().copied().enumerate() {
        let after_small = at > 0 && is(at - 1, char::is_lowercase);
        // The "s" of "URLs" belongs to the abbreviation.
        let plural = is(at + 1, |c| c == 's') && !is(at + 2, char::is_lowercase) && !after_small;
        let starts_word = letter.is_uppercase() && is(at + 1, char::is_lowercase) && !plural;
        match letter {
            '_' | '-' => words.push(' '),
            _ if at == 0 => words.extend(letter.to_uppercase()),
            _ if starts_word => words.extend([' '].into_iter().chain(letter.to_lowercase())),
            _ if letter.is_uppercase() && after_small => words.extend([' ', letter]),
            _ => words.push(letter),
        }
    }
    words
}

/// A length of time, as precisely as anyone cares: "0.4 s", "12 min", "3.5 h".
pub fn span(seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "days"), (5400.0, 3600.0, "h"), (90.0, 60.0, "min")];
    let (_, length, unit) = units.into_iter().find(|(from, ..)| seconds >= *from).unwrap_or((0.0, 1.0, "s"));
    let amount = (seconds / length).max(0.1);
    format!("{} {unit}", if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() })
}

/// A length of time as people type it: `90m`, `3d`, `1 week`, `2 Days 12h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const TEN_YEARS: Duration = Duration::from_secs(3650 * 86400);
    let read = humantime::parse_duration(&text.trim().to_lowercase()).ok();
    read.filter(|time| (Duration::from_secs(1)..=TEN_YEARS).contains(time))
        .ok_or_else(|| "Write a time with its unit, like 30m, 12h or 7d, up to ten years.".into())
}

/// A length of time to the second, in a form that [`duration`] reads: "14d", "1d 12h".
pub fn exact_span(time: Duration) -> String {
    let seconds = time.as_secs();
    let parts =
        [(seconds / 86400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let parts =
        parts.into_iter().filter(|(amount, _)| *amount > 0).map(|(amount, unit)| format!("{amount}{unit}"));
    parts.collect::<Vec<_>>().join(" ")
}

/// The text as one word for a shell, quoted only where it must be.
pub fn shell_word(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@,+=".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
