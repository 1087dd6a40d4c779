//! The REST API. The OpenAPI document is generated from the same list as the routes.

mod access;
mod announcements;
mod audit;
mod catalog;
mod changes;
mod csv;
pub(super) mod examples;
mod logins;
mod logs;
mod notifications;
mod ownership;
mod policies;
mod promotion;
mod requests;
mod resources;
mod strict;
mod teams;

use std::sync::LazyLock;

use axum::{Json, Router, middleware::from_fn};
use serde_json::{Value, json};
use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, problem::Problem, urls::API_PREFIX};
use crate::{catalog::FieldError, model::Error, store::Page};

#[derive(OpenApi)]
#[openapi(
    info(title = "Automat", description = "Request resources, follow them and read their history. Enums may gain values."),
    components(schemas(Problem, crate::model::Plan)),
    security(("token" = []))
)]
struct Document;

/// The paging parameters that `ListQuery` parses, for the OpenAPI document.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the parameters")]
struct Paging {
    /// How many items to give.
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<u16>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// Wraps a list that is always short enough for one page.
fn single_page<T>(items: Vec<T>) -> Json<Page<T>> {
    Json(Page { items, next: None })
}

fn private() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(catalog::me))
        .routes(routes!(teams::list_teams))
        .routes(routes!(teams::get_team))
        .routes(routes!(teams::get_costs))
        .routes(routes!(catalog::list_offerings))
        .routes(routes!(catalog::get_offering))
        .routes(routes!(requests::create_resource, requests::list_requests))
        .routes(routes!(requests::get_request))
        .routes(routes!(requests::get_outcome))
        .routes(routes!(requests::list_inbox))
        .routes(routes!(requests::approve_request))
        .routes(routes!(requests::break_glass))
        .routes(routes!(requests::reject_request))
        .routes(routes!(requests::cancel_request))
        .routes(routes!(requests::retry_request))
        .routes(routes!(resources::list_resources))
        .routes(routes!(
            resources::get_resource,
            changes::patch_resource,
            changes::put_resource,
            changes::delete_resource
        ))
        .routes(routes!(changes::roll_back))
        .routes(routes!(changes::run_action))
        .routes(routes!(changes::extend))
        .routes(routes!(changes::set_lifetime))
        .routes(routes!(changes::protect))
        .routes(routes!(changes::reapply))
        .routes(routes!(changes::accept_drift))
        .routes(routes!(changes::adopt))
        .routes(routes!(changes::adopt_in_bulk))
        .routes(routes!(changes::raise_updates))
        .routes(routes!(catalog::try_offering))
        .routes(routes!(resources::list_revisions))
        .routes(routes!(resources::list_actions))
        .routes(routes!(resources::list_products))
        .routes(routes!(resources::list_users))
        .routes(routes!(resources::list_components))
        .routes(routes!(promotion::promote))
        .routes(routes!(promotion::list_stages))
        .routes(routes!(resources::get_tree))
        .routes(routes!(resources::get_diagnosis))
        .routes(routes!(resources::get_timeline))
        .routes(routes!(resources::follow_resource))
        .routes(routes!(resources::read_credentials))
        .routes(routes!(ownership::set_owner))
        .routes(routes!(ownership::change_labels))
        .routes(routes!(ownership::list_shares, ownership::share))
        .routes(routes!(ownership::unshare))
        .routes(routes!(ownership::list_stranded, ownership::transfer))
        .routes(routes!(policies::list_policies))
        .routes(routes!(policies::list_lacking_lifetime, policies::apply_lifetime))
        .routes(routes!(logs::list_pods))
        .routes(routes!(logs::read_log))
        .routes(routes!(audit::list_audit))
        .routes(routes!(access::list_tokens, access::create_token))
        .routes(routes!(access::revoke_token))
        .routes(routes!(access::list_people))
        .routes(routes!(access::get_person))
        .routes(routes!(access::offboard))
        .routes(routes!(access::reinstate))
        .routes(routes!(access::list_pauses, access::pause))
        .routes(routes!(access::resume))
        .routes(routes!(announcements::list_announcements, announcements::create_announcement))
        .routes(routes!(announcements::remove_announcement))
        .routes(routes!(access::get_expiry_hold))
        .routes(routes!(access::resume_expiry))
        .routes(routes!(access::list_clusters))
        .routes(routes!(notifications::list_notifications))
        .routes(routes!(notifications::get_preferences, notifications::change_preferences))
        .routes(routes!(notifications::list_dispatches, notifications::send_test))
}

fn public() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(logins::start_login))
        .routes(routes!(logins::finish_login))
        .route_layer(from_fn(strict::reject_undocumented_input))
        .routes(routes!(get_openapi))
}

pub(super) fn router() -> Router<App> {
    Router::new().nest(API_PREFIX, private().into()).route_layer(from_fn(strict::reject_undocumented_input))
}

pub(super) fn public_router() -> Router<App> {
    Router::new().nest(API_PREFIX, public().into())
}

pub(super) static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = json!(build_document());
    examples::add_to(&mut document);
    document
});

pub fn openapi() -> &'static Value {
    &DOCUMENT
}

fn build_document() -> openapi::OpenApi {
    let mut document = OpenApiRouter::with_openapi(Document::openapi())
        .nest(API_PREFIX, private().merge(public()))
        .into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let problem = |description: &str, example: Problem| {
        let content =
            Content::builder().schema(Some(Ref::from_schema_name("Problem"))).example(Some(json!(example)));
        ResponseBuilder::new()
            .description(description)
            .content("application/problem+json", content.build())
            .build()
    };
    let problems = [
        (
            "4XX",
            problem(
                "A refusal, after RFC 9457. Its `code` is stable.",
                FieldError::on("name", "Enter a name.").into(),
            ),
        ),
        (
            "5XX",
            problem(
                "Trouble on the portal's side.",
                Error::ClusterUnreachable("connection refused".into()).into(),
            ),
        ),
    ];
    for item in document.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete]
            .into_iter()
            .flatten()
        {
            operation.tags = None;
            operation
                .responses
                .responses
                .extend(problems.clone().map(|(class, problem)| (class.into(), problem.into())));
        }
    }
    document
}

/// This document
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn get_openapi() -> Json<&'static Value> {
    Json(openapi())
}
