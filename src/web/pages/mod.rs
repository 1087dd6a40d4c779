//! Server-rendered pages. Each handler fills a struct that is declared beside it, and every task works
//! without JavaScript.

mod admin;
mod audit;
mod catalog;
mod definitions;
mod delete;
mod engines;
mod filters;
mod notifications;
mod order;
mod people;
mod reference;
mod requests;
mod resources;
mod revise;
mod script;
mod sign_in;
mod titles;
mod tokens;
mod upkeep;
mod visit;

use askama::Template;
use axum::{
    Router,
    handler::Handler,
    http::{Method, StatusCode, Uri},
    response::{Html, IntoResponse, Response},
    routing::{self, MethodRouter},
};

use self::visit::{Frame, Section, Visit};
use super::{App, extract::Caller, problem::Problem, urls::pattern};

type Route = (Method, &'static str, MethodRouter<App>);

fn get<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::GET, path, routing::get(handler))
}

fn post<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::POST, path, routing::post(handler))
}

fn private() -> Vec<Route> {
    vec![
        get(pattern::CATALOG, catalog::show),
        get(pattern::OFFERING, order::open),
        post(pattern::OFFERING, order::handle),
        get(pattern::REQUESTS, requests::list),
        get(pattern::REQUEST, requests::show),
        get(pattern::APPROVALS, requests::inbox),
        post(pattern::APPROVE, requests::approve),
        post(pattern::REJECT, requests::reject),
        post(pattern::CANCEL, requests::cancel),
        post(pattern::RETRY, requests::retry),
        get(pattern::RESOURCES, resources::list),
        get(pattern::RESOURCE, resources::show),
        post(pattern::CREDENTIALS, resources::reveal),
        get(pattern::TREE, resources::tree),
        get(pattern::EDIT, order::open),
        post(pattern::EDIT, order::handle),
        get(pattern::ACTION, order::open),
        post(pattern::ACTION, order::handle),
        get(pattern::REVISIONS, upkeep::revisions),
        post(pattern::ROLL_BACK, upkeep::roll_back),
        post(pattern::EXTEND, upkeep::extend),
        post(pattern::PROTECT, upkeep::protect),
        get(pattern::REAPPLY, revise::review),
        post(pattern::REAPPLY, revise::submit),
        get(pattern::ACCEPT_DRIFT, revise::review),
        post(pattern::ACCEPT_DRIFT, revise::submit),
        get(pattern::ADOPT, revise::review),
        post(pattern::ADOPT, revise::submit),
        get(pattern::DELETE, delete::confirm),
        post(pattern::DELETE, delete::submit),
        get(pattern::NOTIFICATIONS, notifications::list),
        post(pattern::NOTIFICATIONS, notifications::change),
        get(pattern::SENT_NOTIFICATIONS, notifications::dispatches),
        post(pattern::SENT_NOTIFICATIONS, notifications::send_test),
        get(pattern::API_REFERENCE, reference::show),
        get(pattern::TOKENS, tokens::list),
        post(pattern::TOKENS, tokens::create),
        post(pattern::REVOKE_TOKEN, tokens::revoke),
        get(pattern::AUDIT, audit::list),
        get(pattern::ADMIN, admin::show),
        post(pattern::PAUSE, admin::pause),
        post(pattern::RESUME, admin::resume),
        get(pattern::OUTDATED, upkeep::behind),
        post(pattern::OUTDATED, upkeep::raise_updates),
        get(pattern::ENGINES, engines::guide),
        get(pattern::SHIPPED_OFFERING, engines::shipped),
        get(pattern::CRDS, definitions::list),
        get(pattern::CRD, definitions::show),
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
        post(pattern::SIGN_IN_DEV, sign_in::as_sample),
        get(pattern::SIGN_IN_START, sign_in::start),
        get(pattern::SIGN_IN_CALLBACK, sign_in::finish),
    ]
}

/// Every page's method and path.
pub fn routes() -> Vec<(Method, &'static str)> {
    private().into_iter().chain(public()).map(|(method, path, _)| (method, path)).collect()
}

pub(super) fn router() -> Router<App> {
    router_of(private())
}

pub(super) fn public_router() -> Router<App> {
    // Without a fallback of its own, an unknown address would miss the layer that words problems.
    router_of(public()).fallback(async || StatusCode::NOT_FOUND)
}

fn router_of(routes: Vec<Route>) -> Router<App> {
    routes.into_iter().fold(Router::new(), |router, (_, path, handler)| router.route(path, handler))
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    frame: Frame,
    problem: &'a Problem,
}

pub(super) fn show_problem(
    app: &App,
    caller: Option<Caller>,
    method: &Method,
    uri: &Uri,
    problem: Problem,
) -> Response {
    if problem.status() == StatusCode::UNAUTHORIZED {
        let mut sign_in = app.urls.sign_in();
        // The browser comes back with a GET, and goes to the catalog by default.
        if method == Method::GET && uri != pattern::CATALOG {
            sign_in = sign_in.query("next", uri);
        }
        return sign_in.redirect().into_response();
    }
    match (ProblemPage { frame: Frame::plain(app, caller.map(|caller| caller.actor)), problem: &problem })
        .render()
    {
        Ok(page) => (problem.status(), Html(page)).into_response(),
        Err(_) => problem.into_response(),
    }
}
