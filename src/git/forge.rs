//! Pull requests on GitHub, GitLab and Gitea.

use std::time::Duration;

use reqwest::{Certificate, Client, Method, header::HeaderMap, redirect::Policy};
use serde_json::{Value, json};
use url::Url;

use super::{Credentials, Error, Result, without_suffix};
use crate::crd::{Provider, PullRequests};

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_PAGES: usize = 20;
/// GitHub asks for at least this where it names no time.
const AFTER_A_LIMIT: Duration = Duration::from_secs(60);

pub struct Forge<'a> {
    provider: Provider,
    /// The address of the repository's pull requests.
    pulls: String,
    owner: String,
    http: Client,
    credentials: &'a Credentials,
}

pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub fate: Fate,
}

#[derive(PartialEq)]
pub enum Fate {
    Open,
    /// With the commit that it became on the base branch, where the forge names one.
    Merged(Option<String>),
    Closed,
}

impl<'a> Forge<'a> {
    pub fn new(repository: &str, settings: &PullRequests, credentials: &'a Credentials) -> Result<Self> {
        let unusable =
            |why: &str| Error::Refused(format!("No pull request can be opened for {repository}: {why}."));
        let url = Url::parse(without_suffix(repository)).map_err(|_| unusable("that is no address"))?;
        let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_matches('/'));
        // Gitea can live under a path of its own.
        let mut steps = path.rsplitn(3, '/');
        let (name, owner) = steps.next().zip(steps.next()).ok_or_else(|| unusable("it names no owner"))?;
        let root = steps.next().map(|root| format!("/{root}")).unwrap_or_default();
        let (usual_api, pulls) = match settings.provider {
            Provider::GitHub if url.host_str() == Some("github.com") => {
                ("https://api.github.com".into(), format!("repos/{owner}/{name}/pulls"))
            }
            Provider::GitHub => (format!("{origin}/api/v3"), format!("repos/{owner}/{name}/pulls")),
            Provider::Gitea => (format!("{origin}{root}/api/v1"), format!("repos/{owner}/{name}/pulls")),
            Provider::GitLab => {
                (format!("{origin}/api/v4"), format!("projects/{}/merge_requests", path.replace('/', "%2F")))
            }
        };
        let authorities = credentials
            .authority
            .iter()
            .flat_map(|pem| Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default());
        let http = Client::builder()
            .redirect(Policy::none())
            .timeout(PATIENCE)
            .user_agent("automat")
            .tls_certs_merge(authorities);
        Ok(Self {
            provider: settings.provider,
            pulls: format!(
                "{}/{pulls}",
                settings.api_url.as_deref().unwrap_or(&usual_api).trim_end_matches('/')
            ),
            owner: owner.into(),
            http: http.build().map_err(|error| unusable(&error.to_string()))?,
            credentials,
        })
    }

    /// The one from `head`, in whatever state. It is opened if there is none.
    pub async fn ensure(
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
        match self.one(Method::POST, &self.pulls, Some(body)).await {
            // Another worker may have been first.
            Err(refusal @ Error::Refused(_)) => self.find(head, base).await?.ok_or(refusal),
            opened => opened,
        }
    }

    async fn find(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        let mut next = Some(match self.provider {
            Provider::GitHub => format!("{}?state=all&head={}:{head}", self.pulls, self.owner),
            Provider::GitLab => format!("{}?state=all&source_branch={head}", self.pulls),
            Provider::Gitea => format!("{}/{}/{head}", self.pulls, base.replace('/', "%2F")),
        });
        for _ in 0..MOST_PAGES {
            let Some((found, headers)) = self.call(Method::GET, &next.unwrap_or_default(), None).await?
            else {
                break;
            };
            let all = found.as_array().map_or(std::slice::from_ref(&found), Vec::as_slice);
            if let Some(ours) = all.iter().find(|one| {
                [&one["head"]["ref"], &one["head"]["label"], &one["source_branch"]].contains(&&json!(head))
            }) {
                return self.read(ours).map(Some);
            }
            // The token goes to no other host.
            let is_ours = |next: &String| {
                Url::parse(next).ok().map(|url| url.origin())
                    == Url::parse(&self.pulls).ok().map(|url| url.origin())
            };
            next = next_page(&headers).filter(is_ours);
            if next.is_none() {
                break;
            }
        }
        Ok(None)
    }

    pub async fn get(&self, number: u64) -> Result<PullRequest> {
        self.one(Method::GET, &format!("{}/{number}", self.pulls), None).await
    }

    /// Gives it as it is afterwards, which is merged if that came first.
    pub async fn close(&self, number: u64) -> Result<PullRequest> {
        let (method, body) = if self.provider == Provider::GitLab {
            (Method::PUT, json!({"state_event": "close"}))
        } else {
            (Method::PATCH, json!({"state": "closed"}))
        };
        let closing = self.one(method, &format!("{}/{number}", self.pulls), Some(body)).await;
        let now = self.get(number).await?;
        if now.fate == Fate::Open { closing.map(|_| now) } else { Ok(now) }
    }

    async fn one(&self, method: Method, url: &str, body: Option<Value>) -> Result<PullRequest> {
        let absent = || {
            Error::Refused(format!(
                "{url} was not found. Check the address, and that the token may see the repository."
            ))
        };
        self.read(&self.call(method, url, body).await?.ok_or_else(absent)?.0)
    }

    fn read(&self, found: &Value) -> Result<PullRequest> {
        let text = |fields: &[&str]| fields.iter().find_map(|field| found[field].as_str()).map(String::from);
        let number = found[if self.provider == Provider::GitLab { "iid" } else { "number" }].as_u64();
        let fate = match found["state"].as_str() {
            state if state == Some("merged") || found["merged"] == true || found["merged_at"].is_string() => {
                let commit = text(&["merge_commit_sha", "squash_commit_sha", "sha"]);
                Fate::Merged(
                    commit
                        .filter(|commit| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit())),
                )
            }
            Some("closed") => Fate::Closed,
            _ => Fate::Open,
        };
        let number = number.ok_or_else(|| {
            Error::Refused(format!("{} does not answer as that provider does. Check apiUrl.", self.pulls))
        })?;
        Ok(PullRequest {
            number,
            url: text(&["html_url", "web_url"]).filter(|url| url.starts_with("http")).unwrap_or_default(),
            fate,
        })
    }

    /// `None` for a 404.
    async fn call(
        &self,
        method: Method,
        url: &str,
        body: Option<Value>,
    ) -> Result<Option<(Value, HeaderMap)>> {
        let mut call = self.http.request(method, url).bearer_auth(&self.credentials.token);
        if self.provider == Provider::GitHub {
            call = call
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28");
        }
        let outage = |error: reqwest::Error| {
            Error::Outage(self.credentials.redact(&anyhow::Error::from(error).root_cause().to_string()), None)
        };
        let answer =
            if let Some(body) = body { call.json(&body) } else { call }.send().await.map_err(outage)?;
        let (status, headers) = (answer.status(), answer.headers().clone());
        let found: Value = serde_json::from_slice(&answer.bytes().await.map_err(outage)?).unwrap_or_default();
        let words = [&found["message"], &found["error"], &found["errors"]]
            .into_iter()
            .filter(|words| !words.is_null())
            .map(crate::values::plain);
        let said = self
            .credentials
            .redact(&format!("its API answered {status}: {}", words.collect::<Vec<_>>().join(" ")));
        let wait =
            limited_for(&headers).or((status == 429 || said.contains("rate limit")).then_some(AFTER_A_LIMIT));
        match status.as_u16() {
            200..300 => Ok(Some((found, headers))),
            404 => Ok(None),
            403 | 429 if wait.is_some() => Err(Error::Outage(said, wait)),
            500.. => Err(Error::Outage(said, None)),
            _ => Err(Error::Refused(said)),
        }
    }
}

fn next_page(headers: &HeaderMap) -> Option<String> {
    let link = headers.get("link")?.to_str().ok()?.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(link.split(['<', '>']).nth(1)?.into())
}

fn limited_for(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let until_reset = |prefix| {
        number(&format!("{prefix}ratelimit-reset"))
            .filter(|_| number(&format!("{prefix}ratelimit-remaining")) == Some(0))
    };
    let seconds = number("retry-after").or(until_reset("x-")
        .or(until_reset(""))
        .map(|reset| reset.saturating_sub(chrono::Utc::now().timestamp())))?;
    Some(Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs()))
}
