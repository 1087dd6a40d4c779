//! Generates an example for each body in the OpenAPI document. Examples are built from the schemas, so they
//! cannot go out of date.

use serde_json::{Value, json};

/// A typical value for a field with this name. It is used when the field's schema has no example.
fn typical_value(name: &str) -> Option<Value> {
    Some(match name {
        "offering" => json!("database"),
        "team" => json!("payments"),
        "name" => json!("orders"),
        "title" => json!("PostgreSQL database"),
        "cluster" => json!("local"),
        "namespace" => json!("team-payments"),
        "kind" => json!("Database"),
        "api_version" => json!("automat.internal/v1alpha1"),
        "inputs" => json!({"size": "small"}),
        "reason" | "comment" => json!("For the checkout service."),
        "monthly_cost" => json!(10),
        "path" => json!("spec.size"),
        "status" => json!(422),
        "detail" | "message" => json!("This is required."),
        _ => return None,
    })
}

/// Follows `$ref`, and takes the first `oneOf` alternative that is not null.
pub fn resolved<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let referred =
        schema["$ref"].as_str().and_then(|reference| document.pointer(reference.strip_prefix('#')?));
    let chosen =
        schema["oneOf"].as_array().and_then(|choices| choices.iter().find(|choice| choice["type"] != "null"));
    referred.or(chosen).map_or(schema, |inner| resolved(document, inner))
}

/// The schema's properties, including those under `allOf`, as (name, schema, is required).
pub fn properties<'a>(document: &'a Value, schema: &'a Value) -> Vec<(&'a str, &'a Value, bool)> {
    let schema = resolved(document, schema);
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
    let own = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, property)| (name.as_str(), property, is_required(name)));
    own.chain(schema["allOf"].as_array().into_iter().flatten().flat_map(|part| properties(document, part)))
        .collect()
}

pub fn example(document: &Value, name: &str, schema: &Value) -> Value {
    let fields = properties(document, schema);
    let schema = resolved(document, schema);
    let kind = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("object");
    let matches_type = |value: &Value| {
        value.is_string() == (kind == "string")
            && value.is_object() == (kind == "object")
            && fields.is_empty()
    };
    let declared = [&schema["example"], &schema["examples"][0], &schema["enum"][0]]
        .into_iter()
        .find(|value| !value.is_null());
    declared.cloned().or(typical_value(name).filter(matches_type)).unwrap_or_else(|| {
        match (kind, schema["format"].as_str()) {
            ("string", Some("uuid")) => json!("0194a3c2-5e00-7000-8000-3f2a9c1d7b42"),
            ("string", Some("date-time")) => json!("2030-01-31T14:00:00Z"),
            ("string", _) => json!(name),
            ("integer" | "number", _) => json!(1),
            ("boolean", _) => json!(false),
            ("array", _) => json!([example(document, name, &schema["items"])]),
            _ => {
                let shown = fields
                    .into_iter()
                    .filter(|(name, _, is_required)| *is_required || typical_value(name).is_some());
                shown.map(|(name, property, _)| (name, example(document, name, property))).collect()
            }
        }
    })
}

/// Adds an example to every JSON request body and response that has none.
pub fn add_to(document: &mut Value) {
    let components = json!({"components": document["components"]});
    let operations = document["paths"]
        .as_object_mut()
        .into_iter()
        .flatten()
        .flat_map(|(_, item)| item.as_object_mut().into_iter().flatten());
    for (_, operation) in operations {
        for (part, value) in operation.as_object_mut().into_iter().flatten() {
            let bodies: Vec<_> = match part.as_str() {
                "requestBody" => vec![value],
                "responses" => {
                    value.as_object_mut().into_iter().flatten().map(|(_, response)| response).collect()
                }
                _ => continue,
            };
            let media = bodies.into_iter().flat_map(|body| {
                body.get_mut("content").and_then(Value::as_object_mut).into_iter().flatten()
            });
            for (_, content) in
                media.filter(|(kind, content)| kind.ends_with("json") && content["example"].is_null())
            {
                content["example"] = example(&components, "", &content["schema"]);
            }
        }
    }
}
