//! Shows a refusal at the top of the page that it came from, so that no button leads to a dead end.
//!
//! A handler only returns its [`Problem`]. The middleware here then renders the page that the browser was on, or else the
//! nearest page above the refused path, and keeps the problem's status.

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use crate::web::{
    App,
    extract::{Caller, Fields},
    has_content_type,
    problem::Problem,
    urls::{Url, Urls},
};

/// A message above a page's own content.
#[derive(Clone)]
pub struct Notice {
    pub is_refusal: bool,
    pub message: String,
    pub way_forward: Option<WayForward>,
    /// The form that was refused, for the page to fill in again.
    pub sent: Fields,
}

/// A link beside a refusal. A handler that knows a better one than the default adds it to its response.
#[derive(Clone)]
pub struct WayForward {
    pub title: &'static str,
    pub url: Url,
}

/// The form that a response answers.
#[derive(Clone)]
pub struct SentForm(pub Fields);

impl Notice {
    pub fn repeated() -> Self {
        let message = "This form has been sent already, so nothing was done a second time.".into();
        Self { is_refusal: false, message, way_forward: None, sent: Fields::default() }
    }

    fn of_refusal(problem: &Problem, response: &Response, urls: &Urls) -> Self {
        let open_request = problem
            .request_id
            .as_ref()
            .map(|id| WayForward { title: "See that request", url: urls.request(id) });
        let stack = problem
            .stack_id
            .as_ref()
            .map(|id| WayForward { title: "Open the stack", url: urls.resource(id) });
        Self {
            is_refusal: true,
            message: problem.for_people(),
            way_forward: open_request.or(stack).or(response.extensions().get().cloned()),
            sent: response.extensions().get().map(|SentForm(fields)| fields.clone()).unwrap_or_default(),
        }
    }
}

impl IntoResponse for Notice {
    fn into_response(self) -> Response {
        (Extension(self.clone()), self.message).into_response()
    }
}

impl WayForward {
    pub fn after(self, refusal: impl Into<Problem>) -> Response {
        (Extension(self), refusal.into()).into_response()
    }
}

/// `pages` has the pages without this middleware.
pub async fn show_on_origin(
    State(pages): State<Router>,
    caller: Caller,
    request: Request,
    next: Next,
) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let came_from = referring_page(&caller.app, request.headers());
    let is_from_script = request.headers().contains_key("hx-request");
    let mut response = next.run(request).await;
    if !is_from_script
        && !has_content_type(&response, "text/html")
        && let Some((notice, origins)) =
            notice_and_origins(&response, &method, &uri, came_from, caller.urls())
    {
        for origin in origins {
            if let Some(mut page) = render(&pages, &caller, &origin, &notice).await {
                *page.status_mut() = response.status();
                // The problem is still logged and audited.
                *page.extensions_mut() = std::mem::take(response.extensions_mut());
                response = page;
                break;
            }
        }
    }
    if method == Method::POST && has_content_type(&response, "text/html") {
        // Back must show this page again, and a browser does not repeat a POST to get it.
        response
            .headers_mut()
            .entry(header::CACHE_CONTROL)
            .or_insert(HeaderValue::from_static("private, no-cache"));
    }
    response
}

/// The notice for a response that is not a page, and the paths of the pages that could show it, the best first.
fn notice_and_origins(
    response: &Response,
    method: &Method,
    uri: &Uri,
    came_from: Option<String>,
    urls: &Urls,
) -> Option<(Notice, Vec<String>)> {
    let came_from = came_from.filter(|page| method == Method::POST || uri != page.as_str());
    let above = std::path::Path::new(uri.path()).ancestors().map(|path| path.display().to_string());
    if let Some(notice) = response.extensions().get::<Notice>() {
        return Some((notice.clone(), came_from.into_iter().chain(above).collect()));
    }
    let problem = response.extensions().get::<Problem>()?;
    let origins = match problem.status() {
        StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY | StatusCode::SERVICE_UNAVAILABLE => {
            came_from.into_iter().chain(above).collect()
        }
        // Someone who follows a link to what they may not see gets an error page instead.
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if method == Method::POST => Vec::from_iter(came_from),
        _ => return None,
    };
    Some((Notice::of_refusal(problem, response, urls), origins))
}

/// `None` if there is no such page, or if it fails too.
async fn render(pages: &Router, caller: &Caller, path: &str, notice: &Notice) -> Option<Response> {
    let request = Request::get(path).extension(Some(caller.clone())).extension(notice.clone());
    let Ok(page) =
        TowerToHyperService::new(pages.clone()).call(request.body(axum::body::Body::empty()).ok()?).await;
    Some(page).filter(|page| page.status() == StatusCode::OK)
}

/// The path and query of the portal's page that the browser was on, without the root.
pub fn referring_page(app: &App, headers: &HeaderMap) -> Option<String> {
    let referrer: url::Url = headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
    let settings = &app.portal.settings;
    let is_own = headers.get(header::HOST).is_some_and(|host| host == referrer.authority())
        || settings.url.as_ref().is_some_and(|own| own.origin() == referrer.origin());
    let page =
        referrer[url::Position::BeforePath..url::Position::AfterQuery].strip_prefix(settings.root())?;
    (is_own && page.starts_with('/') && !page.starts_with("//")).then(|| page.into())
}
