//! Calling the portal, and saying what to do when that fails.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Method};
use serde_json::{Value, json};

use super::{Place, text};
use crate::{catalog::names, health::one_line};

/// The waits between attempts add up to about eight seconds.
const ATTEMPTS: u32 = 6;

pub struct Portal {
    http: Client,
    pub url: String,
    token: String,
}

/// The portal gave no answer, or asked for another try.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

#[derive(Debug, thiserror::Error)]
#[error("{said}")]
struct Refusal {
    code: String,
    said: String,
}

pub fn is_refused_as(error: &anyhow::Error, code: &str) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code)
}

impl Portal {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let http = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .timeout(Duration::from_secs(120));
        Ok(Self { http: http.build()?, url: url.into(), token: token.into() })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None).await
    }

    /// Every attempt carries the same idempotency key, so a request whose answer was lost is not made twice.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let (key, mut attempt) = (uuid::Uuid::new_v4().to_string(), 1);
        loop {
            let mut call = self
                .http
                .request(method.clone(), format!("{}/api/v1{path}", self.url))
                .bearer_auth(&self.token)
                .header("idempotency-key", &key);
            if let Some(body) = body {
                call = call.json(body);
            }
            let answer = async {
                let answer = call.send().await?;
                let wait = answer
                    .headers()
                    .get("retry-after")
                    .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
                reqwest::Result::Ok((answer.status(), wait.map(Duration::from_secs), answer.text().await?))
            };
            let (why, wait) = match answer.await {
                Ok((status, _, text)) if status.is_success() => {
                    return Ok(serde_json::from_str(&text).unwrap_or(text.into()));
                }
                Ok((status, wait, text)) if matches!(status.as_u16(), 429 | 502..=504) => {
                    (self.refusal(status, &text).said, wait)
                }
                Ok((status, _, text)) => bail!(self.refusal(status, &text)),
                Err(error) if error.is_builder() => {
                    bail!("The address {} or the token cannot be used. Run automat login again.", self.url)
                }
                Err(error) => (
                    format!(
                        "Cannot reach the portal at {} ({}). Check the address, and that it is running.",
                        self.url,
                        anyhow!(error).root_cause()
                    ),
                    None,
                ),
            };
            ensure!(attempt < ATTEMPTS, Unreachable(why));
            tokio::time::sleep(
                wait.unwrap_or(Duration::from_millis(125 << attempt)).min(Duration::from_secs(60)),
            )
            .await;
            attempt += 1;
        }
    }

    fn refusal(&self, status: reqwest::StatusCode, answer: &str) -> Refusal {
        let problem: Value = serde_json::from_str(answer).unwrap_or_default();
        let errors = problem["errors"].as_array().into_iter().flatten();
        let errors: Vec<_> = errors
            .map(|error| {
                one_line(
                    format!("{}: {}", text(&error["field"]), text(&error["message"]))
                        .trim_start_matches(": "),
                )
            })
            .collect();
        let said = match (problem["code"].as_str(), one_line(&text(&problem["detail"]))) {
            (None, _) => {
                format!("{} answered {status}, and not as the portal does. Check the address.", self.url)
            }
            (Some("unauthenticated"), _) => format!(
                "The token is wrong, revoked or expired. Make one at {0}/tokens, and run automat login {0}.",
                self.url
            ),
            (Some("contested_field"), detail) => {
                format!("{detail}\nUse automat reapply, automat accept-drift, or --overwrite.")
            }
            (Some("protected"), detail) => format!("{detail}\nUse automat protect --lift."),
            (Some("open_request"), detail) => {
                format!("{detail}\nUse automat history to see it, or automat cancel.")
            }
            (Some("not_found"), detail) => {
                format!("{detail}\nautomat catalog and automat list show what there is.")
            }
            (_, detail) if errors.is_empty() => detail,
            _ => errors.join("\n"),
        };
        Refusal { code: text(&problem["code"]), said }
    }

    /// Up to `most` items of a list, page after page. Null filters are left out.
    pub async fn items(&self, path: &str, filters: &Value, most: usize) -> Result<Vec<Value>> {
        let (mut items, mut query) = (Vec::new(), filters.clone());
        while items.len() < most {
            query["limit"] = json!((most - items.len()).min(500));
            let page = self.get(&with_query(path, &query)).await?;
            items.extend(
                page["items"]
                    .as_array()
                    .with_context(|| {
                        format!("{} does not answer as the portal does. Check the address.", self.url)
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

    pub async fn team(&self, chosen: Option<&String>) -> Result<String> {
        let Some(team) = chosen else {
            let teams: Vec<_> = self.get("/me").await?["teams"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|team| text(&team["name"]))
                .collect();
            return match &teams[..] {
                [only] => Ok(only.clone()),
                [] => bail!(
                    "You are in no team. An admin names one with --team; anyone else asks the platform team."
                ),
                _ => bail!("You are in several teams. Add --team with one of {}.", teams.join(", ")),
            };
        };
        Ok(team.clone())
    }

    pub async fn look_up(&self, offering: &str, name: &str, place: &Place) -> Result<Option<Value>> {
        let filters =
            json!({"offering": offering, "name": name, "team": place.team, "cluster": place.cluster});
        let mut found = self.items("/resources", &filters, 500).await?;
        let places: Vec<_> = found
            .iter()
            .map(|resource| {
                format!("--team {} --cluster {}", text(&resource["team"]), text(&resource["cluster"]))
            })
            .collect();
        ensure!(found.len() < 2, "There are several of {offering}/{name}. Add {}.", places.join(", or "));
        Ok(found.pop())
    }

    pub async fn open_request(&self, resource: &Value) -> Result<Option<Value>> {
        let filters =
            json!({"offering": resource["offering"], "name": resource["name"], "team": resource["team"]});
        Ok(self
            .items("/requests", &filters, 50)
            .await?
            .into_iter()
            .find(|request| request["final"] == false && request["resource_id"] == resource["id"]))
    }

    /// By `OFFERING/NAME`, or by its id.
    pub async fn resource(&self, named: &str, place: &Place) -> Result<Value> {
        if named.parse::<uuid::Uuid>().is_ok() {
            return self.get(&format!("/resources/{named}")).await;
        }
        if let Some((offering, name)) =
            named.split_once('/').filter(|(offering, name)| !offering.is_empty() && !name.is_empty())
            && let Some(resource) = self.look_up(offering, name, place).await?
        {
            return Ok(resource);
        }
        let all: Vec<_> = self
            .items("/resources", &json!({"team": place.team}), 500)
            .await?
            .iter()
            .map(full_name)
            .collect();
        let exact = all
            .iter()
            .find(|known| known.ends_with(&format!("/{named}")))
            .map(|known| format!(" Did you mean \"{known}\"?"));
        let suggestion = exact.unwrap_or_else(|| names::suggestion(named, all.iter().map(String::as_str)));
        bail!("There is no resource {named}.{suggestion} automat list shows each as OFFERING/NAME.")
    }
}

/// Of a resource or a request.
pub fn full_name(thing: &Value) -> String {
    format!("{}/{}", text(&thing["offering"]), text(&thing["name"]))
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

/// A name as one step of a path.
pub fn step(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect()
}
