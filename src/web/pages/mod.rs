//! Server-rendered pages. Each handler fills a template struct that is declared next to it. Every task works
//! without JavaScript.

mod adoptions;
mod announcements;
mod audit;
mod bulk;
mod catalog;
mod charts;
mod cli_login;
mod concerns;
mod context;
mod costs;
mod crds;
mod database_servers;
mod delete;
mod drift;
mod engines;
mod filters;
mod frame;
mod home;
mod lifetime;
mod logs;
mod manage;
mod markdown;
mod notice;
mod notifications;
mod obstacle;
mod once;
mod overview;
mod pauses;
mod people;
mod platform;
mod policies;
mod reference;
mod request_form;
mod requests;
mod resource_list;
mod resources;
mod revisions;
mod script;
mod search;
mod secret_fields;
mod selection;
mod sign_in;
mod stack_graph;
mod stages;
mod teams;
mod titles;
mod tokens;

use askama::Template;
use axum::{
    Router,
    handler::Handler,
    http::{Method, StatusCode, Uri},
    middleware::{from_fn, from_fn_with_state},
    response::{Html, IntoResponse, Response},
    routing::{self, MethodRouter},
};

pub(super) use self::notice::referring_page;
use self::{
    context::PageContext,
    drift::Resolution,
    frame::{Frame, Section},
};
use super::{
    App,
    extract::Caller,
    problem::Problem,
    urls::{Url, pattern},
};

type Route = (Method, &'static str, MethodRouter<App>);

fn get<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::GET, path, routing::get(handler))
}

fn post<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::POST, path, routing::post(handler))
}

fn private() -> Vec<Route> {
    vec![
        get(pattern::HOME, home::show),
        get(pattern::SEARCH, search::show),
        get(pattern::CATALOG, catalog::show),
        get(pattern::OFFERING, request_form::open),
        post(pattern::OFFERING, request_form::handle),
        get(pattern::REQUESTS, requests::list),
        get(pattern::REQUEST, requests::show),
        get(pattern::APPROVALS, requests::approvals),
        post(pattern::APPROVE, requests::approve),
        post(pattern::BREAK_GLASS, requests::break_glass),
        post(pattern::REJECT, requests::reject),
        post(pattern::CANCEL, requests::cancel),
        post(pattern::RETRY, requests::retry),
        get(pattern::RESOURCES, resource_list::show),
        get(pattern::SELECTION, selection::review),
        post(pattern::SELECTION, selection::submit),
        get(pattern::RESOURCE, resources::show),
        post(pattern::CREDENTIALS, resources::reveal),
        get(pattern::TREE, resources::tree),
        get(pattern::LOGS, logs::show),
        get(pattern::EDIT, request_form::open),
        post(pattern::EDIT, request_form::handle),
        get(pattern::ACTION, request_form::open),
        post(pattern::ACTION, request_form::handle),
        get(pattern::REVISIONS, revisions::list),
        post(pattern::ROLL_BACK, revisions::roll_back),
        get(pattern::PROMOTE, request_form::open_promotion),
        post(pattern::PROMOTE, request_form::handle_promotion),
        get(pattern::STAGES, stages::show),
        post(pattern::EXTEND, lifetime::extend),
        post(pattern::PROTECT, lifetime::protect),
        get(pattern::MANAGE, manage::open),
        post(pattern::MANAGE, manage::handle),
        get(pattern::REAPPLY, |ctx, id| drift::review(ctx, id, Resolution::Reapply)),
        post(pattern::REAPPLY, |ctx, id, form| drift::submit(ctx, id, form, Resolution::Reapply)),
        get(pattern::ACCEPT_DRIFT, |ctx, id| drift::review(ctx, id, Resolution::AcceptDrift)),
        post(pattern::ACCEPT_DRIFT, |ctx, id, form| drift::submit(ctx, id, form, Resolution::AcceptDrift)),
        get(pattern::ADOPT, request_form::open_adoption),
        post(pattern::ADOPT, request_form::handle_adoption),
        get(pattern::ADOPTIONS, adoptions::review),
        post(pattern::ADOPTIONS, adoptions::submit),
        get(pattern::DELETE, delete::confirm),
        post(pattern::DELETE, delete::submit),
        get(pattern::TEAMS, teams::list),
        get(pattern::TEAM, teams::show),
        get(pattern::COSTS, costs::show),
        get(pattern::NOTIFICATIONS, notifications::list),
        post(pattern::NOTIFICATIONS, notifications::set_preferences),
        get(pattern::SENT_NOTIFICATIONS, notifications::list_sent),
        post(pattern::SENT_NOTIFICATIONS, notifications::send_test),
        get(pattern::API_REFERENCE, reference::show),
        get(pattern::TOKENS, tokens::list),
        post(pattern::TOKENS, tokens::create),
        post(pattern::REVOKE_TOKEN, tokens::revoke),
        get(pattern::CLI_LOGIN, cli_login::show),
        post(pattern::CLI_LOGIN, cli_login::decide),
        get(pattern::AUDIT, audit::list),
        get(pattern::ADMIN, overview::show),
        post(pattern::RESUME_EXPIRY, overview::resume_expiry),
        get(pattern::ADMIN_TEAMS, platform::teams),
        get(pattern::ADMIN_OFFERINGS, platform::offerings),
        get(pattern::CLUSTERS, platform::clusters),
        get(pattern::ACTIVITY, platform::activity),
        get(pattern::PAUSE, pauses::show),
        post(pattern::PAUSE, pauses::pause),
        post(pattern::RESUME, pauses::resume),
        get(pattern::ANNOUNCEMENTS, announcements::list),
        post(pattern::ANNOUNCEMENTS, announcements::create),
        post(pattern::REMOVE_ANNOUNCEMENT, announcements::remove),
        get(pattern::DATABASE_SERVERS, database_servers::list),
        get(pattern::OUTDATED, bulk::list_outdated),
        post(pattern::OUTDATED, bulk::request_updates),
        get(pattern::POLICIES, policies::list),
        get(pattern::POLICY_LIFETIMES, bulk::list_lacking_lifetime),
        post(pattern::POLICY_LIFETIMES, bulk::request_lifetimes),
        post(pattern::TRANSFER, platform::transfer),
        get(pattern::ENGINES, engines::guide),
        get(pattern::SHIPPED_OFFERING, engines::shipped),
        get(pattern::CRDS, crds::list),
        get(pattern::CRD, crds::show),
        get(pattern::PEOPLE, people::list),
        get(pattern::PERSON, people::show),
        post(pattern::OFFBOARD, people::offboard),
        post(pattern::REINSTATE, people::reinstate),
        post(pattern::SIGN_OUT, sign_in::sign_out),
    ]
}

fn public() -> Vec<Route> {
    vec![
        get(pattern::SIGN_IN, sign_in::show),
        post(pattern::SIGN_IN_DEV, sign_in::dev_sign_in),
        get(pattern::SIGN_IN_START, sign_in::start),
        get(pattern::SIGN_IN_CALLBACK, sign_in::finish),
    ]
}

/// Every page's method and path.
pub fn routes() -> Vec<(Method, &'static str)> {
    private().into_iter().chain(public()).map(|(method, path, _)| (method, path)).collect()
}

pub(super) fn router(app: &App) -> Router<App> {
    let pages = build_router(private());
    pages
        .clone()
        .route_layer(from_fn(once::act_once))
        .route_layer(from_fn_with_state(pages.with_state(app.clone()), notice::show_on_origin))
}

pub(super) fn public_router() -> Router<App> {
    // Without an explicit fallback, an unknown path would bypass the middleware that renders error pages.
    build_router(public()).fallback(async || StatusCode::NOT_FOUND)
}

fn build_router(routes: Vec<Route>) -> Router<App> {
    routes.into_iter().fold(Router::new(), |router, (_, path, handler)| router.route(path, handler))
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    frame: Frame,
    problem: &'a Problem,
    came_from: Option<Url>,
}

impl ProblemPage<'_> {
    fn title(&self) -> &'static str {
        match self.problem.status() {
            StatusCode::FORBIDDEN => "You cannot do this",
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "Page not found",
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => "Try again in a moment",
            status if status.is_server_error() => "Something went wrong",
            _ => "That did not work",
        }
    }
}

/// Renders an error page, or redirects to the sign-in page if the problem is a 401.
pub(super) fn show_problem(
    app: &App,
    caller: Option<Caller>,
    method: &Method,
    uri: &Uri,
    came_from: Option<String>,
    problem: Problem,
) -> Response {
    if problem.status() == StatusCode::UNAUTHORIZED {
        // The browser comes back with a GET, so a form that was sent leads back to its own page.
        let sign_in = match came_from {
            _ if uri == pattern::HOME || uri == pattern::SIGN_OUT => app.urls.sign_in(),
            _ if method == Method::GET => app.urls.sign_in().query("next", uri),
            Some(page) => app.urls.sign_in().query("next", page).query("unsent", true),
            None => app.urls.sign_in(),
        };
        return sign_in.redirect().into_response();
    }
    let frame = Frame::new(app, caller.map(|caller| caller.actor));
    let page =
        ProblemPage { frame, problem: &problem, came_from: came_from.map(|page| app.urls.received(&page)) };
    match page.render() {
        Ok(html) => (problem.status(), Html(html)).into_response(),
        Err(_) => problem.into_response(),
    }
}
