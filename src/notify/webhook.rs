//! Sends notifications to webhooks, in Slack's format or as signed Standard Webhooks events.

use std::{collections::BTreeMap, sync::LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, StatusCode, redirect::Policy};
use serde_json::json;
use sha2::Sha256;

use super::{
    attempt::{SEND_TIMEOUT, SendError},
    message::Message,
};
use crate::{crd::WebhookFormat, model::DispatchId};

static CLIENT: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| Client::builder().redirect(Policy::none()).timeout(SEND_TIMEOUT).build());

/// Returns a description of the response. `secret` must have the key `url`, and for the standard format also
/// `signingSecret`.
pub async fn send(
    id: DispatchId,
    format: WebhookFormat,
    secret: &BTreeMap<String, String>,
    message: &Message<'_>,
) -> Result<String, SendError> {
    let value = |key: &str| {
        secret
            .get(key)
            .map(|value| value.trim())
            .ok_or_else(|| SendError::Transient(format!("Its Secret has no key \"{key}\".")))
    };
    let url = url::Url::parse(value("url")?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| SendError::Transient("The url in its Secret is no http or https address.".into()))?;
    let client = CLIENT.as_ref().map_err(|error| SendError::Transient(error.to_string()))?;
    let request = client.post(url).header("content-type", "application/json");
    let request = match format {
        WebhookFormat::Slack => request.body(slack_body(message)),
        WebhookFormat::Standard => {
            let key = BASE64_STANDARD
                .decode(value("signingSecret")?.trim_start_matches("whsec_"))
                .ok()
                .filter(|key| key.len() >= 24);
            let invalid_secret = || {
                SendError::Transient(
                    "Its signingSecret must be whsec_ and then 24 bytes or more in base64.".into(),
                )
            };
            let signer =
                key.and_then(|key| Hmac::<Sha256>::new_from_slice(&key).ok()).ok_or_else(invalid_secret)?;
            let body = event_body(message);
            let now = chrono::Utc::now().timestamp();
            let signature = BASE64_STANDARD
                .encode(signer.chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes());
            request
                .header("webhook-id", id.to_string())
                .header("webhook-timestamp", now)
                .header("webhook-signature", format!("v1,{signature}"))
                .body(body)
        }
    };
    // Do not use reqwest's message, which can contain the secret URL.
    let status = request.send().await.map(|response| response.status()).map_err(|error| {
        SendError::Transient(if error.is_timeout() {
            format!("No response within {} s.", SEND_TIMEOUT.as_secs())
        } else {
            "No connection could be made.".into()
        })
    })?;
    match status {
        _ if status.is_success() => Ok(format!("It responded with {status}.")),
        _ if status.is_redirection() => Err(SendError::Transient(format!(
            "It responded with {status}, and redirects are not followed. Put the final URL in its Secret."
        ))),
        StatusCode::GONE => Err(SendError::Permanent(format!("It responded with {status}."))),
        _ => Err(SendError::Transient(format!("It responded with {status}."))),
    }
}

fn slack_body(message: &Message) -> String {
    let text = format!("{}\n\n{}", message.title(), message.body())
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({"text": text, "unfurl_links": false}).to_string()
}

fn event_body(message: &Message) -> String {
    let notification = message.notification;
    let data = json!({"team": notification.team, "count": notification.count, "items": notification.items, "portal": message.portal_url});
    json!({"type": format!("automat.{}", notification.event), "timestamp": notification.at, "data": data})
        .to_string()
}
