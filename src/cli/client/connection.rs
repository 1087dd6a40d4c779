//! The HTTP client for the portal's REST API. It retries temporary failures, and its errors say what to do
//! next.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    args::{PlacementArgs, ResourceArgs},
    json::{full_name, items, place_flags, text},
    token_source::TokenSource,
    transport::http_client,
};
use crate::{
    catalog::names,
    values::{encode_segment, one_line},
};

/// The delays between attempts add up to about eight seconds.
const MAX_ATTEMPTS: u32 = 6;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PAGE_SIZE: usize = 500;

pub struct ApiClient {
    http: Client,
    pub url: String,
    token: TokenSource,
    /// The team to act for, if several trust a workload's token.
    team: Option<String>,
}

/// Every attempt failed: the portal did not respond, or was overloaded or unavailable.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// `None` if the response is not one of the portal's errors.
    code: Option<ErrorCode>,
    message: String,
    body: Value,
}

impl ApiError {
    /// The problem as the portal has sent it.
    pub fn problem(&self) -> Option<&Value> {
        self.code.map(|_| &self.body)
    }
}

/// The REST API's error codes that the client treats specially.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    Unauthenticated,
    ContestedField,
    Protected,
    OpenRequest,
    NotFound,
    #[serde(other)]
    Other,
}

pub fn has_error_code(error: &anyhow::Error, code: ErrorCode) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|api_error| api_error.code == Some(code))
}

impl ApiClient {
    pub fn new(url: &str, token: TokenSource, team: Option<String>) -> Result<Self> {
        Ok(Self { http: http_client(url)?, url: url.into(), token, team })
    }

    async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let mut request = self.http.request(method, format!("{}/api/v1{path}", self.url));
        if let Some(token) = self.token.token(&self.url).await? {
            request = request.bearer_auth(token);
        }
        if let Some(team) = &self.team {
            request = request.header("automat-team", encode_segment(team));
        }
        Ok(request)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        Ok(self.call_with_headers(method, path, body).await?.0)
    }

    /// The sign before costs. A portal of release 1 does not say it.
    pub async fn currency(&self) -> Result<String> {
        Ok(text(&self.get("/me").await?["currency"]))
    }

    /// Sends an API request. Every attempt has the same idempotency key, so a lost response cannot cause a
    /// duplicate.
    pub async fn call_with_headers(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(Value, HeaderMap)> {
        let key = uuid::Uuid::new_v4().to_string();
        let mut attempt = 1;
        loop {
            let mut request = self
                .request(method.clone(), path)
                .await?
                .header("idempotency-key", &key)
                .timeout(REQUEST_TIMEOUT);
            if let Some(body) = body {
                request = request.json(body);
            }
            let response = async {
                let response = request.send().await?;
                reqwest::Result::Ok((response.status(), response.headers().clone(), response.text().await?))
            };
            let (cause, retry_after) = match response.await {
                Ok((status, headers, text)) if status.is_success() => {
                    return Ok((serde_json::from_str(&text).unwrap_or(text.into()), headers));
                }
                Ok((status, headers, text)) if matches!(status.as_u16(), 429 | 502..=504) => {
                    let seconds =
                        headers.get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
                    (self.api_error(status, &text).message, seconds.map(Duration::from_secs))
                }
                Ok((status, _, text)) => bail!(self.api_error(status, &text)),
                Err(error) if error.is_builder() => {
                    bail!("The URL {} or the token cannot be used. Run automat login again.", self.url)
                }
                Err(error) => (self.unreachable(error), None),
            };
            ensure!(attempt < MAX_ATTEMPTS, Unreachable(cause));
            tokio::time::sleep(
                retry_after.unwrap_or(Duration::from_millis(125 << attempt)).min(MAX_RETRY_DELAY),
            )
            .await;
            attempt += 1;
        }
    }

    /// Starts a GET whose response may stay open for any time.
    pub async fn stream(&self, path: &str) -> Result<reqwest::Response> {
        let request = self.request(Method::GET, path).await?;
        let response = request.send().await.map_err(|error| Unreachable(self.unreachable(error)))?;
        let status = response.status();
        if !status.is_success() {
            bail!(self.api_error(status, &response.text().await.unwrap_or_default()));
        }
        Ok(response)
    }

    fn unreachable(&self, error: reqwest::Error) -> String {
        format!(
            "Cannot reach the portal at {} ({}). Check the address, and that it is running.",
            self.url,
            anyhow!(error).root_cause()
        )
    }

    fn api_error(&self, status: reqwest::StatusCode, response: &str) -> ApiError {
        let problem: Value = serde_json::from_str(response).unwrap_or_default();
        let errors = problem["errors"].as_array().into_iter().flatten();
        let errors: Vec<_> = errors
            .map(|error| {
                one_line(
                    format!("{}: {}", text(&error["field"]), text(&error["message"]))
                        .trim_start_matches(": "),
                )
            })
            .collect();
        let code = ErrorCode::deserialize(&problem["code"]).ok();
        let detail = one_line(&text(&problem["detail"]));
        let message = match code {
            None => {
                format!("{} responded with {status}, and not as the portal does. Check the URL.", self.url)
            }
            // The portal says what is wrong with a workload's token.
            Some(ErrorCode::Unauthenticated) if !errors.is_empty() => errors.join("\n"),
            Some(ErrorCode::Unauthenticated) => format!(
                "The token is wrong, revoked or expired. Create one at {0}/tokens, and run automat login {0}.",
                self.url
            ),
            Some(ErrorCode::ContestedField) => {
                format!("{detail}\nUse automat reapply, automat accept-drift, or --overwrite.")
            }
            Some(ErrorCode::Protected) => format!("{detail}\nUse automat protect --lift."),
            Some(ErrorCode::OpenRequest) => {
                format!(
                    "{detail}\nIts requester or a platform admin can cancel it with: automat cancel {}",
                    problem["request_id"].as_str().unwrap_or("ID")
                )
            }
            Some(ErrorCode::NotFound) => {
                format!("{detail}\nautomat catalog and automat list show what there is.")
            }
            Some(ErrorCode::Other) if errors.is_empty() => detail,
            Some(ErrorCode::Other) => errors.join("\n"),
        };
        ApiError { code, message, body: problem }
    }

    /// Lists up to `limit` items, following pagination. Null filters are omitted.
    pub async fn items(&self, path: &str, filters: &Value, limit: usize) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let mut query = filters.clone();
        while items.len() < limit {
            query["limit"] = json!((limit - items.len()).min(MAX_PAGE_SIZE));
            let page = self.get(&with_query(path, &query)).await?;
            items.extend(
                page["items"]
                    .as_array()
                    .with_context(|| {
                        format!("{} does not respond as the portal does. Check the URL.", self.url)
                    })?
                    .clone(),
            );
            query["after"] = page["next"].clone();
            if page["next"].is_null() {
                break;
            }
        }
        Ok(items)
    }

    /// Returns the chosen team, or else the caller's only team.
    pub async fn team(&self, chosen: Option<&String>) -> Result<String> {
        if let Some(team) = chosen {
            return Ok(team.clone());
        }
        let teams: Vec<_> = self.get("/me").await?["teams"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|team| text(&team["name"]))
            .collect();
        match &teams[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                "You are in no team. An admin names one with --team; anyone else asks the platform team."
            ),
            _ => bail!("You are in several teams. Add --team with one of {}.", teams.join(", ")),
        }
    }

    /// Says on standard error if a list may be empty because its team or its stage is mistyped.
    pub async fn warn_of_unknown(&self, team: Option<&str>, stage: Option<&str>) -> Result<()> {
        let teams = json!(self.items("/teams", &json!({}), usize::MAX).await?);
        let stages = json!(items(&teams).flat_map(|team| items(&team["stages"])).collect::<Vec<_>>());
        for (what, wanted, known) in [("team", team, &teams), ("stage", stage, &stages)] {
            let known: Vec<_> = items(known).filter_map(|item| item["name"].as_str()).collect();
            if let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty() && !known.contains(wanted)) {
                eprintln!("You have no {what} \"{wanted}\".{}", names::suggestion(wanted, known));
            }
        }
        Ok(())
    }

    pub async fn find_resource(
        &self,
        offering: &str,
        name: &str,
        place: &PlacementArgs,
    ) -> Result<Option<Value>> {
        let filters = place.with(json!({"offering": offering, "name": name}));
        let mut found = self.items("/resources", &filters, MAX_PAGE_SIZE).await?;
        must_be_in_one_place(&found)?;
        Ok(found.pop())
    }

    pub async fn open_request(&self, resource: &Value) -> Result<Option<Value>> {
        let filters = json!({"offering": resource["offering"], "name": resource["name"], "team": resource["team"], "stage": resource["stage"]});
        Ok(self
            .items("/requests", &filters, 50)
            .await?
            .into_iter()
            .find(|request| request["final"] == false && request["resource_id"] == resource["id"]))
    }

    /// The path of one of the target's routes, such as `/resources/ID/shares`.
    pub async fn path_of(&self, target: &ResourceArgs, route: &str) -> Result<String> {
        let resource = self.resource(&target.resource, &target.scope.place).await?;
        Ok(format!("/resources/{}/{route}", text(&resource["id"])))
    }

    /// Finds a resource by `OFFERING/NAME` or by id. The error suggests a similar name.
    pub async fn resource(&self, reference: &str, place: &PlacementArgs) -> Result<Value> {
        if reference.parse::<uuid::Uuid>().is_ok() {
            return self.get(&format!("/resources/{reference}")).await;
        }
        if let Some((offering, name)) =
            reference.split_once('/').filter(|(offering, name)| !offering.is_empty() && !name.is_empty())
            && let Some(resource) = self.find_resource(offering, name, place).await?
        {
            return Ok(resource);
        }
        let all: Vec<_> = self
            .items("/resources", &json!({"team": place.team}), MAX_PAGE_SIZE)
            .await?
            .iter()
            .map(full_name)
            .collect();
        let exact = all
            .iter()
            .find(|known| known.ends_with(&format!("/{reference}")))
            .map(|known| format!(" Did you mean \"{known}\"?"));
        if all.iter().any(|known| known == reference) {
            bail!(
                "{reference} exists, but not in that stage or on that cluster. automat list shows where it is."
            );
        }
        let suggestion =
            exact.unwrap_or_else(|| names::suggestion(reference, all.iter().map(String::as_str)));
        bail!("There is no resource {reference}.{suggestion} automat list shows each as OFFERING/NAME.")
    }
}

/// Takes resources or requests that have the same `OFFERING/NAME`.
pub fn must_be_in_one_place(found: &[Value]) -> Result<()> {
    let place = |item: &Value| ["team", "cluster", "namespace"].map(|key| text(&item[key]));
    let Some(other) = found.iter().find(|item| place(item) != place(&found[0])) else { return Ok(()) };
    // No flag names a namespace that is in no stage.
    let way_to = |item: &Value| {
        let is_beside = |other: &Value| place(other) != place(item) && place(other)[..2] == place(item)[..2];
        if item["stage"].is_null() && found.iter().any(is_beside) {
            format!("the id {} in place of the name", text(&item["id"]))
        } else {
            place_flags(item)
        }
    };
    let ways: std::collections::BTreeSet<_> = found.iter().map(way_to).collect();
    bail!("There are several of {}. Give {}.", full_name(other), Vec::from_iter(ways).join(", or "))
}

pub fn with_query(path: &str, query: &Value) -> String {
    let pairs = query
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name, text(value)));
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
        .trim_end_matches('?')
        .into()
}
