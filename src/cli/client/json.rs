//! Helpers for reading the REST API's responses.

use serde_json::Value;

/// A value as text. Null becomes the empty string.
pub fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { crate::values::display_value(value) }
}

/// `OFFERING/NAME`, of a resource or a request.
pub fn full_name(item: &Value) -> String {
    format!("{}/{}", text(&item["offering"]), text(&item["name"]))
}

/// The items of a list, or of a page.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().or(list["items"].as_array()).into_iter().flatten()
}

/// The flags that name the place of a resource or a request.
pub fn place_flags(item: &Value) -> String {
    let key = if item["stage"].is_string() { "stage" } else { "cluster" };
    format!("--team {} --{key} {}", text(&item["team"]), text(&item[key]))
}

/// " in STAGE", or nothing in a team without stages.
pub fn in_stage(item: &Value) -> String {
    item["stage"].as_str().map(|stage| format!(" in {stage}")).unwrap_or_default()
}

/// The source of a promotion, such as "dev, revision 3". `None` for null.
pub fn promotion_source(from: &Value) -> Option<String> {
    from.is_object().then(|| format!("{}, revision {}", text(&from["stage"]), from["revision"]))
}
