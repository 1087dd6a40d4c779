//! Parses YAML into JSON values, and prints JSON values as YAML.

use serde_json::Value;
use serde_saphyr::{
    Budget, DuplicateKeyPolicy, Error,
    budget::BudgetBreach,
    granit_parser::{Event, Parser, ScalarStyle},
};

use crate::values::{MAX_NODES, Path, display_value};

/// How many keys and values a document's aliases may expand to. This stops a small document from filling
/// memory.
const MAX_ALIAS_EXPANSION: usize = 10_000;
/// How much text the aliases in a form may add, beyond doubling its size.
const MAX_ALIASED_KIB: usize = 64;

/// Parses every document in `text`. An error message includes its line number.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    documents_within(text, Some(Budget::default()))
}

fn documents_within(text: &str, budget: Option<Budget>) -> Result<Vec<Value>, String> {
    let documents = read(text, DuplicateKeyPolicy::Error, budget)?;
    // YAML takes a password or an expression that starts with `!` for a tag, and drops it.
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::Scalar(_, ScalarStyle::Plain, _, Some(tag)) if !tag.is_yaml_core_schema()) {
            return Err(format!("Line {}: a value that starts with ! needs quotes.", span.start.line()));
        }
    }
    Ok(documents)
}

/// Parses objects that are only inspected. If a key appears twice, the last one wins, as it does in kubectl.
pub fn documents_allowing_duplicate_keys(text: &str) -> Result<Vec<Value>, String> {
    read(text, DuplicateKeyPolicy::LastWins, Some(Budget::default()))
}

fn read(
    text: &str,
    duplicate_keys: DuplicateKeyPolicy,
    budget: Option<Budget>,
) -> Result<Vec<Value>, String> {
    let aliases = serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EXPANSION };
    // `no` and `0123` stay strings: they may be a country code and a postcode.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, duplicate_keys: duplicate_keys, alias_limits: aliases, budget: budget };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| describe(&error))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

fn describe(error: &Error) -> String {
    match root_cause(error) {
        Error::AliasReplayLimitExceeded { .. } => {
            return format!(
                "Its aliases stand for more than {MAX_ALIAS_EXPANSION} keys and values. Use fewer."
            );
        }
        Error::Budget { breach: BudgetBreach::Nodes { nodes }, .. } => {
            return format!("It has more than {} keys and values. Use fewer.", nodes.saturating_sub(1));
        }
        Error::Budget { breach: BudgetBreach::ScalarBytes { .. }, .. } => {
            return format!(
                "Its aliases stand for too much text. They may double its size, and add {MAX_ALIASED_KIB} KiB."
            );
        }
        _ => {}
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
    only(documents(text)?)
}

/// Like [`parse`], with the limits on what a caller sends.
pub fn parse_from_form(text: &str) -> Result<Value, String> {
    let budget = serde_saphyr::budget! {
        max_nodes: MAX_NODES,
        max_recorded_anchor_events: 2 * MAX_NODES,
        max_total_scalar_bytes: 2 * text.len() + MAX_ALIASED_KIB * 1024,
    };
    only(documents_within(text, budget)?)
}

fn only(mut documents: Vec<Value>) -> Result<Value, String> {
    if documents.len() > 1 {
        return Err(format!("There are {} YAML documents here. Keep only one.", documents.len()));
    }
    Ok(documents.pop().unwrap_or_default())
}

/// The text with quotes around every scalar that YAML may read as a number or a boolean. It parses to the same shape, with
/// each such value as it was written.
pub fn with_scalars_quoted(text: &str) -> String {
    let mut quoted = String::new();
    let mut copied = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Event::Scalar(scalar, ScalarStyle::Plain, _, None) = event else { continue };
        let is_word = scalar.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        let may_be_typed = scalar.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
            || ["true", "false"].contains(&scalar.to_lowercase().as_str());
        if let Some(range) = span.byte_range().filter(|range| {
            is_word && may_be_typed && range.start >= copied && text.get(range.clone()) == Some(&*scalar)
        }) {
            quoted += &format!("{}'{scalar}'", &text[copied..range.start]);
            copied = range.end;
        }
    }
    quoted + &text[copied..]
}

/// Puts back the spelling of each scalar that must be text and that YAML has changed, such as `+4915` or `1.10`. `written` is
/// the same document, parsed [`with_scalars_quoted`].
pub fn restore_spelling(value: &mut Value, written: &Value, must_be_text: &impl Fn(&Path) -> bool) {
    fn visit(value: &mut Value, written: &Value, path: Path, must_be_text: &impl Fn(&Path) -> bool) {
        match value {
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(key, value)| visit(value, &written[key], path.key(key), must_be_text)),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .for_each(|(index, item)| visit(item, &written[index], path.index(index), must_be_text)),
            Value::Number(_) | Value::Bool(_)
                if written.is_string() && *written != display_value(value) && must_be_text(&path) =>
            {
                *value = written.clone()
            }
            _ => {}
        }
    }
    visit(value, written, Path::default(), must_be_text);
}

/// Text that is no YAML mapping, with the value of each of these keys replaced by `note`. The result does not parse either, so
/// the values cannot go missing unnoticed.
pub fn with_values_struck(text: &str, keys: &[&str], note: &str) -> String {
    let mut lines = Vec::new();
    let mut struck_at = None;
    for line in text.lines() {
        let indent = line.len() - line.trim_start().len();
        if struck_at.is_some_and(|struck| indent > struck || line.trim().is_empty()) {
            continue;
        }
        let value_starts = keys.iter().flat_map(|key| line.match_indices(key)).filter_map(|(at, key)| {
            let rest = line[at + key.len()..].trim_start_matches(['"', '\'', ' ']).strip_prefix(':')?;
            (!line[..at].ends_with(|c: char| c.is_alphanumeric() || "_-".contains(c)))
                .then(|| line.len() - rest.len())
        });
        let value_start = value_starts.min();
        struck_at = value_start.map(|_| indent);
        lines.push(value_start.map_or(line.into(), |start| format!("{} @ {note}", &line[..start])));
    }
    lines.join("\n")
}

/// Whether Kubernetes' YAML parser refuses the character, or takes it for a line break.
fn must_be_escaped(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Escapes JSON text so that it means the same when Kubernetes reads it as YAML, as it does in a server-side apply.
pub fn escape_json(json: &str) -> String {
    json.chars()
        .map(|c| if must_be_escaped(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
        .collect()
}

/// YAML with sorted keys, as kubectl prints it.
pub fn print(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    // Fall back to JSON if the YAML would not parse back to the same value. JSON is also valid YAML.
    let exact = serde_saphyr::to_string(&value)
        .ok()
        .filter(|text| !text.contains(must_be_escaped) && parse(text).as_ref() == Ok(&value));
    exact.unwrap_or_else(|| escape_json(&format!("{value:#}\n")))
}

pub fn print_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(print).collect::<Vec<_>>().join("---\n")
}
