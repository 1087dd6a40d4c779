//! Pull requests on GitHub, GitLab and Gitea.

use std::time::Duration;

use reqwest::{Client, Method, header::HeaderMap};
use serde_json::{Value, json};
use url::Url;

use super::{
    credentials::Credentials,
    error::{Error, Result},
    failure::is_temporary_status,
    http,
    urls::without_git_suffix,
};
use crate::crd::{Provider, PullRequests};

const MAX_PAGES: usize = 20;
/// GitHub asks clients to wait at least this long when a rate limit response gives no time.
const DEFAULT_RATE_LIMIT_DELAY: Duration = Duration::from_secs(60);

pub struct Forge<'a> {
    provider: Provider,
    /// The API URL of the repository's pull requests.
    pulls_url: String,
    owner: String,
    http: Client,
    credentials: &'a Credentials,
}

pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
}

#[derive(PartialEq)]
pub enum PullRequestState {
    Open,
    /// Holds the resulting commit on the base branch, if the forge reports it.
    Merged(Option<String>),
    Closed,
}

impl<'a> Forge<'a> {
    pub fn new(repository: &str, settings: &PullRequests, credentials: &'a Credentials) -> Result<Self> {
        let unusable =
            |cause: &str| Error::Refused(format!("No pull request can be opened for {repository}: {cause}."));
        let url = Url::parse(without_git_suffix(repository)).map_err(|_| unusable("that is not a URL"))?;
        let origin = url.origin().ascii_serialization();
        let path = url.path().trim_matches('/');
        // Gitea may be served under a sub-path.
        let mut segments = path.rsplitn(3, '/');
        let (name, owner) =
            segments.next().zip(segments.next()).ok_or_else(|| unusable("it names no owner"))?;
        let root = segments.next().map(|root| format!("/{root}")).unwrap_or_default();
        let (default_api, pulls) = match settings.provider {
            Provider::GitHub if url.host_str() == Some("github.com") => {
                ("https://api.github.com".into(), format!("repos/{owner}/{name}/pulls"))
            }
            Provider::GitHub => (format!("{origin}/api/v3"), format!("repos/{owner}/{name}/pulls")),
            Provider::Gitea => (format!("{origin}{root}/api/v1"), format!("repos/{owner}/{name}/pulls")),
            Provider::GitLab => {
                let project = gitlab_project(path, settings.api_url.as_deref());
                (
                    format!("{origin}/api/v4"),
                    format!("projects/{}/merge_requests", project.replace('/', "%2F")),
                )
            }
        };
        Ok(Self {
            provider: settings.provider,
            pulls_url: format!(
                "{}/{pulls}",
                settings.api_url.as_deref().unwrap_or(&default_api).trim_end_matches('/')
            ),
            owner: owner.into(),
            http: http::client(credentials)?,
            credentials,
        })
    }

    /// Returns the pull request for the branch `head`, in any state. Opens one if there is none.
    pub async fn find_or_open(
        &self,
        head: &str,
        base: &str,
        title: &str,
        description: &str,
    ) -> Result<PullRequest> {
        if let Some(found) = self.find(head, base).await? {
            return Ok(found);
        }
        let body = match self.provider {
            Provider::GitLab => {
                json!({"source_branch": head, "target_branch": base, "title": title, "description": description})
            }
            _ => json!({"head": head, "base": base, "title": title, "body": description}),
        };
        match self.call_for_pull_request(Method::POST, &self.pulls_url, Some(body)).await {
            // Another worker may have opened it first.
            Err(refusal @ Error::Refused(_)) => self.find(head, base).await?.ok_or(refusal),
            opened => opened,
        }
    }

    async fn find(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        let mut next = Some(match self.provider {
            Provider::GitHub => format!("{}?state=all&head={}:{head}", self.pulls_url, self.owner),
            Provider::GitLab => format!("{}?state=all&source_branch={head}", self.pulls_url),
            Provider::Gitea => format!("{}/{}/{head}", self.pulls_url, base.replace('/', "%2F")),
        });
        for _ in 0..MAX_PAGES {
            let Some((found, headers)) = self.call(Method::GET, &next.unwrap_or_default(), None).await?
            else {
                break;
            };
            let all = found.as_array().map_or(std::slice::from_ref(&found), Vec::as_slice);
            if let Some(pull) = all.iter().find(|pull| {
                [&pull["head"]["ref"], &pull["head"]["label"], &pull["source_branch"]].contains(&&json!(head))
            }) {
                return self.parse_pull_request(pull).map(Some);
            }
            // Never send the token to another host.
            let is_same_origin = |next: &String| {
                Url::parse(next).ok().map(|url| url.origin())
                    == Url::parse(&self.pulls_url).ok().map(|url| url.origin())
            };
            next = next_page(&headers).filter(is_same_origin);
            if next.is_none() {
                break;
            }
        }
        Ok(None)
    }

    pub async fn get(&self, number: u64) -> Result<PullRequest> {
        self.call_for_pull_request(Method::GET, &format!("{}/{number}", self.pulls_url), None).await
    }

    /// Closes a pull request, and returns its state afterwards. That is `Merged` if someone merged it first.
    pub async fn close(&self, number: u64) -> Result<PullRequest> {
        let (method, body) = if self.provider == Provider::GitLab {
            (Method::PUT, json!({"state_event": "close"}))
        } else {
            (Method::PATCH, json!({"state": "closed"}))
        };
        let close_result =
            self.call_for_pull_request(method, &format!("{}/{number}", self.pulls_url), Some(body)).await;
        let current = self.get(number).await?;
        if current.state == PullRequestState::Open {
            close_result?;
        }
        Ok(current)
    }

    async fn call_for_pull_request(
        &self,
        method: Method,
        url: &str,
        body: Option<Value>,
    ) -> Result<PullRequest> {
        let not_found = || {
            Error::Refused(format!(
                "{url} was not found. Check that the token may see the repository. If the server is under a sub-path, set apiUrl."
            ))
        };
        self.parse_pull_request(&self.call(method, url, body).await?.ok_or_else(not_found)?.0)
    }

    fn parse_pull_request(&self, found: &Value) -> Result<PullRequest> {
        let text = |fields: &[&str]| fields.iter().find_map(|field| found[field].as_str()).map(String::from);
        let number = found[if self.provider == Provider::GitLab { "iid" } else { "number" }].as_u64();
        let fate = match found["state"].as_str() {
            state if state == Some("merged") || found["merged"] == true || found["merged_at"].is_string() => {
                let commit = text(&["merge_commit_sha", "squash_commit_sha", "sha"]);
                PullRequestState::Merged(
                    commit
                        .filter(|commit| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit())),
                )
            }
            Some("closed") => PullRequestState::Closed,
            _ => PullRequestState::Open,
        };
        let number = number.ok_or_else(|| {
            Error::Refused(format!(
                "{} does not respond as that provider does. Check apiUrl.",
                self.pulls_url
            ))
        })?;
        Ok(PullRequest {
            number,
            url: text(&["html_url", "web_url"]).filter(|url| url.starts_with("http")).unwrap_or_default(),
            state: fate,
        })
    }

    /// Sends an API request. Returns `None` for a 404.
    async fn call(
        &self,
        method: Method,
        url: &str,
        body: Option<Value>,
    ) -> Result<Option<(Value, HeaderMap)>> {
        let mut request = self.http.request(method, url).bearer_auth(&self.credentials.token);
        if self.provider == Provider::GitHub {
            request = request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28");
        }
        let outage = |error| http::outage(self.credentials, error);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.map_err(outage)?;
        let status = response.status();
        let headers = response.headers().clone();
        let found: Value =
            serde_json::from_slice(&response.bytes().await.map_err(outage)?).unwrap_or_default();
        let details = [&found["message"], &found["error"], &found["errors"]]
            .into_iter()
            .filter(|details| !details.is_null())
            .map(crate::values::display_value);
        let message = self
            .credentials
            .redact(&format!("its API responded with {status}: {}", details.collect::<Vec<_>>().join(" ")));
        let mut delay = rate_limit_delay(&headers);
        // GitHub reports a secondary rate limit as a 403 that differs from others only in its message.
        if delay.is_none() && (status == 429 || message.contains("rate limit")) {
            delay = Some(DEFAULT_RATE_LIMIT_DELAY);
        }
        match status.as_u16() {
            200..300 => Ok(Some((found, headers))),
            404 => Ok(None),
            403 | 429 if delay.is_some() => Err(Error::Outage(message, delay)),
            300..400 => Err(Error::Refused(format!(
                "{message} The repository may have moved. Correct the delivery's url."
            ))),
            status if is_temporary_status(status) => Err(Error::Outage(message, None)),
            _ => Err(Error::Refused(message)),
        }
    }
}

/// A GitLab project's path. Groups can nest, so only the API's URL tells which part of `path` is the server's sub-path.
fn gitlab_project<'a>(path: &'a str, api_url: Option<&str>) -> &'a str {
    let without_root = || {
        let api_url = Url::parse(api_url?).ok()?;
        let root = api_url.path().trim_matches('/').strip_suffix("api/v4")?;
        path.strip_prefix(root)
    };
    without_root().unwrap_or(path)
}

fn next_page(headers: &HeaderMap) -> Option<String> {
    let link = headers.get("link")?.to_str().ok()?.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(link.split(['<', '>']).nth(1)?.into())
}

/// How long the rate limit headers tell us to wait.
fn rate_limit_delay(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let until_reset = |prefix| {
        if number(&format!("{prefix}ratelimit-remaining")) != Some(0) {
            return None;
        }
        let reset = number(&format!("{prefix}ratelimit-reset"))?;
        Some(reset.saturating_sub(chrono::Utc::now().timestamp()))
    };
    let seconds = number("retry-after").or(until_reset("x-")).or(until_reset(""))?;
    Some(Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gitlab_sub_path_is_no_part_of_the_project() {
        let cases = [
            ("https://h/group/sub/live", None, "https://h/api/v4/projects/group%2Fsub%2Flive"),
            (
                "https://h/group/live.git",
                Some("https://api.h/api/v4"),
                "https://api.h/api/v4/projects/group%2Flive",
            ),
            (
                "https://h/git/group/live.git",
                Some("https://h/git/api/v4/"),
                "https://h/git/api/v4/projects/group%2Flive",
            ),
            (
                "https://h/gitops/live.git",
                Some("https://h/git/api/v4"),
                "https://h/git/api/v4/projects/gitops%2Flive",
            ),
        ];
        for (repository, api_url, project) in cases {
            let settings = PullRequests { provider: Provider::GitLab, api_url: api_url.map(Into::into) };
            let pulls_url = Forge::new(repository, &settings, &Credentials::default()).unwrap().pulls_url;
            assert_eq!(pulls_url, format!("{project}/merge_requests"));
        }
    }
}
