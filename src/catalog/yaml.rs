//! Parses YAML into JSON values, and prints JSON values as YAML.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error};

/// How many keys and values a document's aliases may expand to. This stops a small document from filling
/// memory.
const MAX_ALIAS_EXPANSION: usize = 10_000;

/// Parses every document in `text`. An error message includes its line number.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    read(text, DuplicateKeyPolicy::Error)
}

/// Parses objects that are only inspected. If a key appears twice, the last one wins, as it does in kubectl.
pub fn documents_allowing_duplicate_keys(text: &str) -> Result<Vec<Value>, String> {
    read(text, DuplicateKeyPolicy::LastWins)
}

fn read(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Value>, String> {
    let aliases = serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EXPANSION };
    // `no` and `0123` stay strings: they may be a country code and a postcode.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, duplicate_keys: duplicate_keys, alias_limits: aliases };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| describe(&error))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

fn describe(error: &Error) -> String {
    if matches!(root_cause(error), Error::AliasReplayLimitExceeded { .. }) {
        return format!("Its aliases stand for more than {MAX_ALIAS_EXPANSION} keys and values. Use fewer.");
    }
    let message = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let Some(location) = error.location() else { return format!("This is not valid YAML: {message}.") };
    // The library puts the position at the end, and we put it first.
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("Line {}, column {}: {cause}.", location.line(), location.column())
}

fn root_cause(error: &Error) -> &Error {
    match error {
        Error::AliasError { error, .. } | Error::WithSnippet { error, .. } => root_cause(error),
        _ => error,
    }
}

/// The one document in `text`, or null if there is none.
pub fn parse(text: &str) -> Result<Value, String> {
    let mut documents = documents(text)?;
    if documents.len() > 1 {
        return Err(format!("There are {} YAML documents here. Keep only one.", documents.len()));
    }
    Ok(documents.pop().unwrap_or_default())
}

/// YAML with sorted keys, as kubectl prints it.
pub fn print(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    // Fall back to JSON if the YAML would not parse back to the same value. JSON is also valid YAML.
    let exact = serde_saphyr::to_string(&value).ok().filter(|text| parse(text).as_ref() == Ok(&value));
    exact.unwrap_or_else(|| format!("{value:#}\n"))
}

pub fn print_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(print).collect::<Vec<_>>().join("---\n")
}
