//! The API reference page, generated from the OpenAPI document.

use askama::Template;
use axum::{http::StatusCode, response::Response};
use serde_json::Value;

use super::{Frame, PageContext, Section, context::respond};
use crate::{
    values::display_value,
    web::{
        api::{DOCUMENT, examples},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "reference.html")]
struct ReferencePage {
    frame: Frame,
    routes: Vec<Route>,
    problem: Body,
}

struct Route {
    id: String,
    method_and_path: String,
    summary: String,
    query_parameters: Vec<Field>,
    headers: Vec<Field>,
    bodies: Vec<Body>,
}

struct Body {
    title: String,
    fields: Vec<Field>,
    example: Option<String>,
}

struct Field {
    name: String,
    kind: String,
    help: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn field(name: &str, definition: &Value, schema: &Value, is_required: bool) -> Field {
    let schema = examples::resolved(&DOCUMENT, schema);
    let kinds = [&schema["enum"], &schema["type"]].into_iter().find(|kinds| !kinds.is_null());
    let kinds = kinds.map_or(vec!["any".into()], |kinds| {
        kinds.as_array().map_or(vec![display_value(kinds)], |kinds| kinds.iter().map(display_value).collect())
    });
    Field {
        name: name.into(),
        kind: format!("{}{}", kinds.join(" | "), if is_required { ", required" } else { "" }),
        help: text(&definition["description"]),
    }
}

fn body(title: String, definition: &Value) -> Body {
    let content =
        definition["content"].as_object().and_then(|content| content.values().next()).unwrap_or(&Value::Null);
    let fields = examples::properties(&DOCUMENT, &content["schema"]).into_iter();
    Body {
        title,
        fields: fields
            .map(|(name, property, is_required)| field(name, property, property, is_required))
            .collect(),
        example: content.get("example").map(|example| format!("{example:#}")),
    }
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let paths = DOCUMENT["paths"].as_object().into_iter().flatten();
    let operations = paths.flat_map(|(path, item)| {
        item.as_object().into_iter().flatten().map(move |(method, operation)| (path, method, operation))
    });
    let routes = operations.map(|(path, method, operation)| {
        let parameters_in = |place: &str| {
            let all = operation["parameters"].as_array().into_iter().flatten();
            all.filter(|parameter| parameter["in"] == place)
                .map(|parameter| field(&text(&parameter["name"]), parameter, &parameter["schema"], false))
                .collect()
        };
        let responses = operation["responses"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(status, _)| status.starts_with('2'));
        let responses = responses.map(|(status, response)| {
            body(format!("{status}: {}", text(&response["description"])), response)
        });
        Route {
            id: text(&operation["operationId"]),
            method_and_path: format!("{} {path}", method.to_uppercase()),
            summary: text(&operation["summary"]),
            query_parameters: parameters_in("query"),
            headers: parameters_in("header"),
            bodies: operation
                .get("requestBody")
                .map(|request_body| body("Body".into(), request_body))
                .into_iter()
                .chain(responses)
                .collect(),
        }
    });
    let routes = routes.collect();
    // Every route has the same error response, so any route will do.
    let problem = body("Errors".into(), &DOCUMENT["paths"]["/api/v1/me"]["get"]["responses"]["4XX"]);
    respond(StatusCode::OK, ReferencePage { frame: ctx.frame(Section::Tokens).await?, routes, problem })
}
