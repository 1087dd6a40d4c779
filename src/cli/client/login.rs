//! `automat login` and `automat logout`, and the portal URL and token that the other commands use.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    connection::{ApiClient, ErrorCode, has_error_code},
    login_prompt::{self, Token},
    token_source::{TokenSource, variable},
};
use crate::values::is_loopback_host;

#[derive(Serialize, Deserialize)]
struct SavedLogin {
    url: String,
    token: String,
    /// Set if the token was created for this login, and so is revoked when that ends.
    token_id: Option<String>,
}

impl SavedLogin {
    fn read() -> Option<Self> {
        serde_json::from_slice(&fs::read(login_file().ok()?).ok()?).ok()
    }

    fn client(&self) -> Result<ApiClient> {
        ApiClient::new(&self.url, TokenSource::Fixed(self.token.clone()), None)
    }

    async fn revoke(&self) -> Result<()> {
        let Some(id) = &self.token_id else { return Ok(()) };
        match self.client()?.call(Method::DELETE, &format!("/tokens/{id}"), None).await {
            Err(error) if !has_error_code(&error, ErrorCode::Unauthenticated) => Err(error),
            _ => Ok(()),
        }
    }
}

/// Environment variables take precedence over the saved login. A saved token is sent only to the portal that
/// it was saved for.
pub fn configured_client(team: Option<String>) -> Result<ApiClient> {
    let saved = SavedLogin::read();
    let url = variable("AUTOMAT_URL")
        .map(|url| normalise_url(&url))
        .or(saved.as_ref().map(|saved| saved.url.clone()));
    let url =
        url.context("No portal is set. Run automat login URL, or set AUTOMAT_URL and AUTOMAT_TOKEN.")?;
    let token = TokenSource::find(saved.filter(|saved| saved.url == url).map(|saved| saved.token));
    let token = token.with_context(|| match variable("GITHUB_ACTIONS") {
        Some(_) => format!("There is no token for {url}. Give the job the permission id-token: write. A pull request from a fork cannot have it."),
        None => format!("There is no token for {url}. Run automat login {url}, or set AUTOMAT_TOKEN or AUTOMAT_TOKEN_FILE."),
    })?;
    ApiClient::new(&url, token, team)
}

fn login_file() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = variable("XDG_CONFIG_HOME").or(variable("HOME").map(|home| home.join(".config")));
    Ok(folder
        .context("There is no home folder to keep the login in. Set AUTOMAT_URL and AUTOMAT_TOKEN instead.")?
        .join("automat/login.json"))
}

/// Turns a URL as people type or paste it into the portal's base URL.
fn normalise_url(url: &str) -> String {
    let url = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
    let is_local = url::Url::parse(&format!("http://{url}"))
        .is_ok_and(|url| url.host_str().is_some_and(is_loopback_host));
    let scheme = if is_local { "http" } else { "https" };
    if url.contains("://") { url.into() } else { format!("{scheme}://{url}") }
}

/// Verifies the token, then saves it. Returns the user that it belongs to.
pub async fn log_in(url: &str, token: Option<String>, in_browser: bool) -> Result<Value> {
    let url = normalise_url(url);
    let Token { secret, id } = match token {
        Some(secret) => Token { secret, id: None },
        None => login_prompt::get_token(&url, in_browser).await?,
    };
    let saved = SavedLogin { token: secret.trim().into(), token_id: id, url };
    ensure!(!saved.token.is_empty(), "No token was given. Create one at {}/tokens.", saved.url);
    let me = saved.client()?.get("/me").await?;
    let replaced = SavedLogin::read().filter(|replaced| replaced.token != saved.token);
    let path = login_file()?;
    let temporary = path.with_extension(std::process::id().to_string());
    let save = || {
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&temporary)?
            .write_all(json!(saved).to_string().as_bytes())?;
        fs::rename(&temporary, &path)
    };
    save().with_context(|| format!("Cannot write {}", path.display()))?;
    if let Some(replaced) = replaced
        && replaced.revoke().await.is_err()
    {
        eprintln!("The token of your earlier login still works. Revoke it at {}/tokens.", replaced.url);
    }
    Ok(me)
}

/// Returns what to tell the user.
pub async fn log_out() -> Result<String> {
    let Some(saved) = SavedLogin::read() else { return Ok("You are not logged in.".into()) };
    let path = login_file()?;
    fs::remove_file(&path).with_context(|| format!("Cannot remove {}", path.display()))?;
    let url = &saved.url;
    saved.revoke().await.with_context(|| {
        format!("You are logged out, but the token still works. Revoke it at {url}/tokens")
    })?;
    Ok(match saved.token_id {
        Some(_) => format!("Logged out of {url}, and revoked the token."),
        None => {
            format!("Logged out of {url}. The token that you gave works until you revoke it at {url}/tokens.")
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_loopback_host_gets_plain_http() {
        for host in ["localhost:8080", "127.0.0.1", "[::1]:8080"] {
            assert_eq!(super::normalise_url(host), format!("http://{host}"));
        }
        for host in ["localhost-portal.example.com", "127.example.com", "portal.example.com/automat"] {
            assert_eq!(super::normalise_url(host), format!("https://{host}"));
        }
    }
}
