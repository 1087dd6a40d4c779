//! The path of every page, defined once. The router, links and redirects all come from here.
//!
//! The portal can be served under a sub-path, its *root*, such as `/tools/portal`. A link is a [`Url`].
//! Only [`Urls`] can build one, and it always puts the root in front.
//!
//! ```text
//! router     get(pattern::RESOURCE, resources::show)
//! template   <a href="{{ frame.urls.resource(resource.id) }}">
//! handler    Ok(ctx.urls().resource(&id).redirect())
//! ```

use std::{fmt, sync::Arc};

use axum::response::Redirect;

use super::assets;
use crate::{
    model::{AnnouncementId, PersonId, RequestId, ResourceId, TokenId},
    values::encode_segment,
};

pub const API_PREFIX: &str = "/api/v1";
pub const MCP_PATH: &str = "/mcp";
pub const ACCENT_PATH: &str = "/accent.css";
pub const ASSET_PATTERN: &str = "/static/{*file}";

/// Declares, for each page, a constant in [`pattern`] and a method of [`Urls`]. The path is both the
/// router's pattern and a format string, so the compiler checks that its parameters match the method's.
macro_rules! pages {
    ($($constant:ident, $method:ident($($parameter:ident: $type:ty),*) = $path:literal;)*) => {
        /// Patterns for the router. They do not include the root, so they are not links.
        pub mod pattern {
            $(pub const $constant: &str = $path;)*
        }

        impl Urls {
            $(pub fn $method(&self, $($parameter: &$type),*) -> Url {
                self.url(format!($path, $($parameter = encode_segment(&$parameter.to_string())),*))
            })*
        }
    };
}

pages! {
    HOME, home() = "/";
    SEARCH, search() = "/search";
    CATALOG, catalog() = "/offerings";
    OFFERING, offering(name: str) = "/offerings/{name}";

    REQUESTS, requests() = "/requests";
    REQUEST, request(id: RequestId) = "/requests/{id}";
    APPROVE, approve(id: RequestId) = "/requests/{id}/approve";
    BREAK_GLASS, break_glass(id: RequestId) = "/requests/{id}/break-glass";
    REJECT, reject(id: RequestId) = "/requests/{id}/reject";
    CANCEL, cancel(id: RequestId) = "/requests/{id}/cancel";
    RETRY, retry(id: RequestId) = "/requests/{id}/retry";
    APPROVALS, approvals() = "/approvals";

    RESOURCES, resources() = "/resources";
    RESOURCE, resource(id: ResourceId) = "/resources/{id}";
    CREDENTIALS, credentials(id: ResourceId) = "/resources/{id}/credentials";
    TREE, tree(id: ResourceId) = "/resources/{id}/tree";
    LOGS, logs(id: ResourceId) = "/resources/{id}/logs";
    EDIT, edit(id: ResourceId) = "/resources/{id}/edit";
    ACTION, action(id: ResourceId, action: str) = "/resources/{id}/actions/{action}";
    REVISIONS, revisions(id: ResourceId) = "/resources/{id}/revisions";
    ROLL_BACK, roll_back(id: ResourceId) = "/resources/{id}/roll-back";
    PROMOTE, promote(id: ResourceId) = "/resources/{id}/promote";
    STAGES, stages(id: ResourceId) = "/resources/{id}/stages";
    EXTEND, extend(id: ResourceId) = "/resources/{id}/extend";
    PROTECT, protect(id: ResourceId) = "/resources/{id}/protect";
    MANAGE, manage(id: ResourceId) = "/resources/{id}/manage";
    REAPPLY, reapply(id: ResourceId) = "/resources/{id}/reapply";
    ACCEPT_DRIFT, accept_drift(id: ResourceId) = "/resources/{id}/accept-drift";
    ADOPT, adopt(id: ResourceId) = "/resources/{id}/adopt";
    SELECTION, selection() = "/bulk";
    ADOPTIONS, adoptions() = "/adoptions";
    DELETE, delete(id: ResourceId) = "/resources/{id}/delete";

    TEAMS, teams() = "/teams";
    TEAM, team(name: str) = "/teams/{name}";
    COSTS, costs() = "/costs";

    NOTIFICATIONS, notifications() = "/notifications";
    API_REFERENCE, api_reference() = "/reference";
    TOKENS, tokens() = "/tokens";
    REVOKE_TOKEN, revoke_token(id: TokenId) = "/tokens/{id}/revoke";
    CLI_LOGIN, cli_login() = "/cli-login";
    AUDIT, audit() = "/audit";

    ADMIN, admin() = "/admin";
    ADMIN_TEAMS, admin_teams() = "/admin/teams";
    ADMIN_OFFERINGS, admin_offerings() = "/admin/offerings";
    CLUSTERS, clusters() = "/admin/clusters";
    ACTIVITY, activity() = "/admin/activity";
    ANNOUNCEMENTS, announcements() = "/admin/announcements";
    REMOVE_ANNOUNCEMENT, remove_announcement(id: AnnouncementId) = "/admin/announcements/{id}/remove";
    PAUSE, pause() = "/admin/pause";
    RESUME, resume() = "/admin/resume";
    SENT_NOTIFICATIONS, sent_notifications() = "/admin/notifications";
    OUTDATED, outdated(name: str) = "/admin/behind/{name}";
    POLICIES, policies() = "/admin/policies";
    POLICY_LIFETIMES, policy_lifetimes(name: str) = "/admin/policies/{name}/lifetimes";
    TRANSFER, transfer() = "/admin/transfer";
    ENGINES, engines() = "/admin/engines";
    SHIPPED_OFFERING, shipped_offering(name: str) = "/admin/shipped/{name}";
    CRDS, crds() = "/admin/crds";
    CRD, crd(name: str) = "/admin/crds/{name}";
    RESUME_EXPIRY, resume_expiry() = "/admin/expiry/resume";
    DATABASE_SERVERS, database_servers() = "/admin/databases";
    PEOPLE, people() = "/admin/people";
    PERSON, person(id: PersonId) = "/admin/people/{id}";
    OFFBOARD, offboard(id: PersonId) = "/admin/people/{id}/offboard";
    REINSTATE, reinstate(id: PersonId) = "/admin/people/{id}/reinstate";

    SIGN_IN, sign_in() = "/sign-in";
    SIGN_IN_DEV, sign_in_dev() = "/sign-in/dev";
    SIGN_IN_START, sign_in_start() = "/sign-in/start";
    SIGN_IN_CALLBACK, sign_in_callback() = "/sign-in/callback";
    SIGN_OUT, sign_out() = "/sign-out";
}

/// Builds links under the portal's root.
#[derive(Clone)]
pub struct Urls {
    root: Arc<str>,
}

impl Urls {
    /// `root` is empty, a sub-path, or the portal's full URL if the links must be absolute.
    pub fn new(root: &str) -> Self {
        Self { root: root.trim_end_matches('/').into() }
    }

    /// A link to a path that came with an HTTP request: the current page, or the `next` of a sign-in.
    /// Such a path is already encoded, and does not include the root.
    pub fn received(&self, path: &str) -> Url {
        self.url(path.into())
    }

    /// The URL changes with the file's content, so that browsers can cache the file forever.
    pub fn asset(&self, file: &str) -> Url {
        self.url(format!("/static/{}", encode_path(file))).query("v", assets::fingerprint(file))
    }

    /// Like an asset's, the URL changes with the content.
    pub fn accent(&self, colour: impl fmt::Display) -> Url {
        self.url(ACCENT_PATH.into()).query("v", colour)
    }

    // API routes are declared on their handlers. A test checks these against the OpenAPI document.

    pub fn api_request(&self, id: &RequestId) -> Url {
        self.url(format!("{API_PREFIX}/requests/{id}"))
    }

    pub fn api_logs(&self, id: &ResourceId) -> Url {
        self.url(format!("{API_PREFIX}/resources/{id}/logs"))
    }

    pub fn api_me(&self) -> Url {
        self.url(format!("{API_PREFIX}/me"))
    }

    pub fn api_audit(&self) -> Url {
        self.url(format!("{API_PREFIX}/audit"))
    }

    pub fn api_costs(&self) -> Url {
        self.url(format!("{API_PREFIX}/costs"))
    }

    pub fn api_document(&self) -> Url {
        self.url(format!("{API_PREFIX}/openapi.json"))
    }

    fn url(&self, path_and_query: String) -> Url {
        Url { root: self.root.clone(), path_and_query }
    }
}

/// A link to the portal. It is displayed with the root in front.
#[derive(Clone, PartialEq)]
pub struct Url {
    root: Arc<str>,
    path_and_query: String,
}

impl Url {
    /// Appends a query parameter.
    pub fn query(self, name: &str, value: impl fmt::Display) -> Self {
        let mut pair = form_urlencoded::Serializer::new(String::new());
        self.append(&pair.append_pair(name, &value.to_string()).finish())
    }

    pub fn queries<'a>(self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        pairs.into_iter().fold(self, |url, (name, value)| url.query(name, value))
    }

    /// Appends the `next` parameter: the page to open after signing in. The root is left out of it,
    /// because the redirect after the sign-in adds the root.
    pub fn next_page(self, page: Self) -> Self {
        self.append(&format!("next={}", encode_path(&page.path_and_query)))
    }

    /// The value for a `next` field, which must not include the root.
    pub fn without_root(&self) -> &str {
        &self.path_and_query
    }

    /// A "303 See Other" response that leads here.
    pub fn redirect(&self) -> Redirect {
        Redirect::to(&self.to_string())
    }

    fn append(mut self, encoded_pair: &str) -> Self {
        let separator = if self.path_and_query.contains('?') { '&' } else { '?' };
        self.path_and_query.push(separator);
        self.path_and_query.push_str(encoded_pair);
        self
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.root, self.path_and_query)
    }
}

/// Like [`encode_segment`], but keeps slashes.
fn encode_path(path: &str) -> String {
    path.split('/').map(encode_segment).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use axum::response::IntoResponse;
    use regex::Regex;

    use super::*;

    /// An attribute, or a string in a template expression, that starts with a slash.
    const ROOT_RELATIVE_LINK: &str = r#"=\s*["']?/|[(,{]\s*"/"#;

    #[test]
    fn links_start_with_the_root() {
        let id = ResourceId::generate();
        for (root, prefix) in [("", ""), ("/", ""), ("/tools/portal", "/tools/portal")] {
            let urls = Urls::new(root);
            assert_eq!(urls.home().to_string(), format!("{prefix}/"));
            assert_eq!(urls.edit(&id).to_string(), format!("{prefix}/resources/{id}/edit"));
            assert_eq!(
                urls.received("/resources?q=a%20b").to_string(),
                format!("{prefix}/resources?q=a%20b")
            );
            let script = urls.asset("vendor/htmx.min.js").to_string();
            assert!(script.starts_with(&format!("{prefix}/static/vendor/htmx.min.js?v=")), "{script}");
            let response = urls.tokens().redirect().into_response();
            assert_eq!(response.headers()["location"], format!("{prefix}/tokens"));
        }
    }

    #[test]
    fn segments_and_query_values_are_encoded() {
        let urls = Urls::new("");
        assert_eq!(urls.offering("a/b?c#d é%").to_string(), "/offerings/a%2Fb%3Fc%23d%20%C3%A9%25");
        assert_eq!(urls.crd("my-kinds.example.com").to_string(), "/admin/crds/my-kinds.example.com");
        assert_eq!(
            urls.resources().query("q", "a&b=c d").queries([("team", "#?"), ("health", "")]).to_string(),
            "/resources?q=a%26b%3Dc+d&team=%23%3F&health="
        );
    }

    #[test]
    fn the_next_page_leaves_out_the_root() {
        let urls = Urls::new("/portal");
        let url = urls.sign_in().next_page(urls.requests().query("state", "failed"));
        assert_eq!(url.to_string(), "/portal/sign-in?next=/requests%3Fstate%3Dfailed");
    }

    #[test]
    fn api_links_lead_to_documented_routes() {
        let urls = Urls::new("");
        let id = RequestId::generate();
        for url in [
            urls.api_request(&id),
            urls.api_logs(&id.0.into()),
            urls.api_me(),
            urls.api_audit(),
            urls.api_costs(),
            urls.api_document(),
        ] {
            let pattern = url.to_string().replace(&id.to_string(), "{id}");
            assert!(crate::web::openapi()["paths"][&pattern]["get"].is_object(), "{pattern}");
        }
    }

    #[test]
    fn no_template_has_a_hand_written_link() {
        let link = Regex::new(ROOT_RELATIVE_LINK).unwrap();
        for bad in [r#"<a href="/">"#, "<form action='/tokens'>", "<img src=/a>", r#"{{ tab("/admin") }}"#] {
            assert!(link.is_match(bad), "{bad}");
        }
        let found = matching_lines("templates", &link);
        assert!(found.is_empty(), "these links break under a sub-path, so use `frame.urls`: {found:#?}");
    }

    #[test]
    fn no_handler_has_a_hand_written_link() {
        let link = Regex::new(r#"(Redirect::\w+\(|received\(|LOCATION, |href=)&?(format!\()?"/"#).unwrap();
        let mut found = matching_lines("src/web", &link);
        found.retain(|line| !line.contains("urls.rs:"));
        assert!(found.is_empty(), "these links break under a sub-path, so use `Urls`: {found:#?}");
    }

    /// Searches a folder of the package recursively. Returns `file:number: text` for each match.
    fn matching_lines(folder: &str, regex: &Regex) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            for (number, line) in (1..).zip(fs::read_to_string(&path).unwrap().lines()) {
                if regex.is_match(line) {
                    found.push(format!("{}:{number}: {line}", path.display()));
                }
            }
        }
        found
    }
}
