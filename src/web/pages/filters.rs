//! Askama filters and helper functions that format values for templates.

use askama::{Result, Values, filter_fn, filters::Safe};
use serde_json::Value;

use crate::{
    catalog::TeamListing,
    model::{Time, live::LiveChange},
    values::{Difference, display_value, humanize},
    web::urls::Urls,
};

const ICONS: [&str; 8] = ["box", "database", "terminal", "stream", "key", "cloud", "chart", "workflow"];

/// Renders a timestamp in UTC. `page.js` converts it to the viewer's time zone.
#[filter_fn]
pub fn time(at: &Time, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(time_element(at)))
}

/// Renders an output as a timestamp or as links if it is one of those, and as escaped text otherwise.
#[filter_fn]
pub fn output(text: &str, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(match text.parse() {
        Ok(at) => time_element(&at),
        Err(_) => with_links(text)?,
    }))
}

fn with_links(text: &str) -> Result<String> {
    let render = |part: &str| {
        let escaped = askama::filters::escape(part, askama::filters::Html)?;
        let is_url = (part.starts_with("https://") || part.starts_with("http://"))
            && !part.contains(char::is_whitespace)
            && url::Url::parse(part).is_ok();
        Ok(if is_url { format!(r#"<a href="{escaped}">{escaped}</a>"#) } else { escaped.to_string() })
    };
    Ok(text.split(", ").map(render).collect::<Result<Vec<_>>>()?.join(", "))
}

/// The first paragraph of an offering's description.
pub fn summary(description: &Option<String>) -> String {
    description.as_deref().map(super::markdown::summary).unwrap_or_default()
}

/// Renders a path so that a line can break after each dot, and not inside a name.
#[filter_fn]
pub fn breakable(path: &str, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(askama::filters::escape(path, askama::filters::Html)?.to_string().replace('.', ".<wbr>")))
}

fn time_element(at: &Time) -> String {
    // Avoid chrono's format strings: they are slow, and a list has many timestamps.
    let exact = at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let (day, time) = exact.split_once('T').unwrap_or_default();
    format!(r#"<time datetime="{exact}">{day} {time:.5} UTC</time>"#)
}

pub fn is_past(at: &Time) -> bool {
    *at < chrono::Utc::now()
}

pub fn duration(seconds: &u64) -> String {
    crate::values::format_duration_exact(std::time::Duration::from_secs(*seconds))
}

/// Renders a state or health as a label. It always has text and an icon, so it does not rely on colour.
#[filter_fn]
pub fn badge(state: impl std::fmt::Display, _: &dyn Values, urls: &Urls) -> Result<Safe<String>> {
    let state = state.to_string();
    let tone = tone_of(&state);
    Ok(Safe(format!(r#"<span class="badge {tone}">{}{}</span>"#, svg(urls, tone), humanize(&state))))
}

#[filter_fn]
pub fn tone(state: impl std::fmt::Display, _: &dyn Values) -> Result<&'static str> {
    Ok(tone_of(&state.to_string()))
}

/// The CSS class, and the icon's name, for a state or health.
fn tone_of(state: &str) -> &'static str {
    match state {
        "ready" | "succeeded" | "delivered" | "approved" | "active" | "added" | "current" | "requested"
        | "create" | "passed" | "sent" | "reachable" | "installed" | "in_the_catalog" => "good",
        "progressing" | "queued" | "deleting" | "checking" | "running" => "busy",
        "new" | "pending" | "awaiting_approval" | "awaiting_merge" | "waiting_for_its_engine" => "waiting",
        "near_its_quota" | "degraded" | "unknown" | "warning" | "drifted" | "expiring" | "update"
        | "replace" | "orphan" => "warn",
        "over_quota" | "failed" | "missing" | "rejected" | "refused" | "removed" | "delete" | "broken"
        | "unreachable" => "bad",
        _ => "quiet",
    }
}

/// Renders an offering's icon. A missing or unknown name gives the box icon.
#[filter_fn]
pub fn icon(name: &Option<String>, _: &dyn Values, urls: &Urls) -> Result<Safe<String>> {
    let known = ICONS.into_iter().find(|known| Some(*known) == name.as_deref());
    Ok(Safe(format!(r#"<span class="tile">{}</span>"#, svg(urls, known.unwrap_or("box")))))
}

pub fn svg(urls: &Urls, name: &str) -> String {
    format!(r#"<svg class="icon" aria-hidden="true"><use href="{}#{name}"/></svg>"#, urls.asset("icons.svg"))
}

#[filter_fn]
pub fn words(name: impl std::fmt::Display, _: &dyn Values) -> Result<String> {
    Ok(humanize(&name.to_string()))
}

/// Makes the first letter uppercase. Unlike `capitalize`, this does not lowercase the rest.
#[filter_fn]
pub fn sentence(text: impl std::fmt::Display, _: &dyn Values) -> Result<String> {
    let text = text.to_string();
    let mut letters = text.chars();
    Ok(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect())
}

/// The fields of a JSON object, as (name, text to display).
pub fn entries(object: &Value) -> Vec<(String, String)> {
    let text = |value: &Value| match value {
        Value::Array(items)
            if !items.is_empty()
                && items.iter().all(|item| item.as_str().is_some_and(|text| !text.contains([',', '\n']))) =>
        {
            items.iter().map(display_value).collect::<Vec<_>>().join(", ")
        }
        Value::Array(_) | Value::Object(_) => crate::catalog::yaml::print(value).trim_end().into(),
        _ if value == "" => "\"\"".into(),
        _ => display_value(value),
    };
    object.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value))).collect()
}

/// The options of a filter's drop-down: every variant of an enum, as (value, label).
pub fn choices<T: strum::VariantArray + ToString>() -> Vec<(String, String)> {
    T::VARIANTS.iter().map(|variant| (variant.to_string(), humanize(&variant.to_string()))).collect()
}

/// The options of a team picker, as (name, title), by title.
pub fn team_choices<'a>(teams: impl Iterator<Item = &'a TeamListing>) -> Vec<(String, String)> {
    let mut choices: Vec<(_, String)> = teams.map(|team| (team.name.clone(), team.title().into())).collect();
    choices.sort_by_cached_key(|(_, title)| title.to_lowercase());
    choices
}

/// Whether each word of `search` is a part of one of the texts, in any case.
pub fn has_every_word(texts: &[&str], search: &str) -> bool {
    let text = texts.join(" ").to_lowercase();
    search.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

pub fn has_choice(value: &str, choices: &[(String, String)]) -> bool {
    choices.iter().any(|(choice, _)| choice == value)
}

pub fn field(object: &Value, name: &str) -> String {
    object.get(name).map(display_value).unwrap_or_default()
}

/// Groups live changes by their object, as rows for a table of differences.
pub fn by_object(changes: &[LiveChange]) -> Vec<(&str, Vec<Difference>)> {
    let row = |change: &LiveChange| Difference {
        path: change.path.clone(),
        before: change.live.clone(),
        after: change.proposed.clone(),
    };
    let groups = changes.chunk_by(|a, b| a.object == b.object);
    groups.map(|group| (group[0].object.as_str(), group.iter().map(row).collect())).collect()
}
