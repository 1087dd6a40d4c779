//! Where the client's token comes from. A workload's token is short-lived, so it is read again while a command runs.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::transport::http_client;
use crate::cli::files::read_text;

/// GitHub's tokens last for five minutes.
const GITHUB_TOKEN_REUSE: Duration = Duration::from_mins(1);
const GITHUB_TIMEOUT: Duration = Duration::from_secs(30);

pub enum TokenSource {
    /// For the routes that need no token.
    Anonymous,
    Fixed(String),
    /// Kubernetes replaces the token in a projected file before it expires.
    File(PathBuf),
    GitHubActions(GitHubActions),
}

pub struct GitHubActions {
    url: String,
    request_token: String,
    latest: Mutex<Option<(String, Instant)>>,
}

/// An environment variable, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl TokenSource {
    /// The first of: `AUTOMAT_TOKEN`, `AUTOMAT_TOKEN_FILE`, the saved login, and the identity of a GitHub Actions job.
    pub fn find(saved: Option<String>) -> Option<Self> {
        let github = || {
            let url = variable("ACTIONS_ID_TOKEN_REQUEST_URL")?;
            let request_token = variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?;
            Some(Self::GitHubActions(GitHubActions { url, request_token, latest: Mutex::default() }))
        };
        let file = variable("AUTOMAT_TOKEN_FILE").map(|path| Self::File(path.into()));
        variable("AUTOMAT_TOKEN").map(Self::Fixed).or(file).or(saved.map(Self::Fixed)).or_else(github)
    }

    /// `audience` is the portal's URL.
    pub async fn token(&self, audience: &str) -> Result<Option<String>> {
        let token = match self {
            Self::Anonymous => return Ok(None),
            Self::Fixed(token) => token.clone(),
            Self::File(path) => {
                let token = read_text(path).context("AUTOMAT_TOKEN_FILE")?;
                ensure!(
                    token.split_whitespace().count() == 1,
                    "AUTOMAT_TOKEN_FILE: {} must hold one token and nothing else.",
                    path.display()
                );
                token
            }
            Self::GitHubActions(github) => {
                github.token(audience).await.context("GitHub Actions gave no OIDC token")?
            }
        };
        Ok(Some(token.trim().into()))
    }
}

impl GitHubActions {
    async fn token(&self, audience: &str) -> Result<String> {
        let mut latest = self.latest.lock().await;
        if let Some((token, _)) = latest.as_ref().filter(|(_, at)| at.elapsed() < GITHUB_TOKEN_REUSE) {
            return Ok(token.clone());
        }
        let url = Url::parse_with_params(&self.url, [("audience", audience)])?;
        let request =
            http_client(&self.url)?.get(url).bearer_auth(&self.request_token).timeout(GITHUB_TIMEOUT);
        let response: Value = request.send().await?.error_for_status()?.json().await?;
        let token = response["value"].as_str().context("its response has no value")?;
        *latest = Some((token.into(), Instant::now()));
        Ok(token.into())
    }
}
