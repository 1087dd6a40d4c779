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
    response::{Html, IntoResponse, Redirect, Response},
    routing::{self, MethodRouter},
};

use self::visit::{Frame, Section, Visit};
use super::{App, extract::Caller, problem::Problem};

type Route = (Method, &'static str, MethodRouter<App>);

fn get<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::GET, path, routing::get(handler))
}

fn post<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    (Method::POST, path, routing::post(handler))
}

fn private() -> Vec<Route> {
    vec![
        get("/", catalog::show),
        get("/offerings/{name}", order::open),
        post("/offerings/{name}", order::handle),
        get("/requests", requests::list),
        get("/requests/{id}", requests::show),
        get("/approvals", requests::inbox),
        post("/requests/{id}/approve", requests::approve),
        post("/requests/{id}/reject", requests::reject),
        post("/requests/{id}/cancel", requests::cancel),
        post("/requests/{id}/retry", requests::retry),
        get("/resources", resources::list),
        get("/resources/{id}", resources::show),
        post("/resources/{id}/credentials", resources::reveal),
        get("/resources/{id}/tree", resources::tree),
        get("/resources/{id}/edit", order::open),
        post("/resources/{id}/edit", order::handle),
        get("/resources/{id}/actions/{action}", order::open),
        post("/resources/{id}/actions/{action}", order::handle),
        get("/resources/{id}/revisions", upkeep::revisions),
        post("/resources/{id}/roll-back", upkeep::roll_back),
        post("/resources/{id}/extend", upkeep::extend),
        post("/resources/{id}/protect", upkeep::protect),
        get("/resources/{id}/reapply", revise::review),
        post("/resources/{id}/reapply", revise::submit),
        get("/resources/{id}/accept-drift", revise::review),
        post("/resources/{id}/accept-drift", revise::submit),
        get("/resources/{id}/adopt", revise::review),
        post("/resources/{id}/adopt", revise::submit),
        get("/resources/{id}/delete", delete::confirm),
        post("/resources/{id}/delete", delete::submit),
        get("/notifications", notifications::list),
        post("/notifications", notifications::change),
        get("/admin/notifications", notifications::dispatches),
        post("/admin/notifications", notifications::send_test),
        get("/reference", reference::show),
        get("/tokens", tokens::list),
        post("/tokens", tokens::create),
        post("/tokens/{id}/revoke", tokens::revoke),
        get("/audit", audit::list),
        get("/admin", admin::show),
        post("/admin/pause", admin::pause),
        post("/admin/resume", admin::resume),
        get("/admin/behind/{name}", upkeep::behind),
        post("/admin/behind/{name}", upkeep::raise_updates),
        get("/admin/engines", engines::guide),
        get("/admin/shipped/{name}", engines::shipped),
        get("/admin/crds", definitions::list),
        get("/admin/crds/{name}", definitions::show),
        get("/admin/people", people::list),
        get("/admin/people/{id}", people::show),
        post("/admin/people/{id}/offboard", people::offboard),
        post("/admin/people/{id}/reinstate", people::reinstate),
        post("/sign-out", sign_in::sign_out),
    ]
}

fn public() -> Vec<Route> {
    vec![
        get("/sign-in", sign_in::show),
        post("/sign-in/dev", sign_in::as_sample),
        get("/sign-in/start", sign_in::start),
        get(super::oidc::CALLBACK, sign_in::finish),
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
        let back = if method == Method::GET { uri.to_string() } else { "/".into() };
        return Redirect::to(&visit::link(
            "/sign-in",
            [("next", back.as_str())].into_iter().filter(|(_, back)| *back != "/"),
        ))
        .into_response();
    }
    match (ProblemPage { frame: Frame::plain(app, caller.map(|caller| caller.actor)), problem: &problem })
        .render()
    {
        Ok(page) => (problem.status(), Html(page)).into_response(),
        Err(_) => problem.into_response(),
    }
}
