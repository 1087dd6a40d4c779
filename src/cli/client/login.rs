//! `automat login`, and the portal URL and token that the other commands use.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{IsTerminal, Write, stdin},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::ApiClient;

#[derive(Serialize, Deserialize)]
struct SavedLogin {
    url: String,
    token: String,
}

/// Environment variables take precedence over the saved login. A saved token is sent only to the portal that
/// it was saved for.
pub fn configured_client() -> Result<ApiClient> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let saved: Option<SavedLogin> =
        login_file().ok().and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
    let url = variable("AUTOMAT_URL")
        .map(|url| normalise_url(&url))
        .or(saved.as_ref().map(|saved| saved.url.clone()));
    let url =
        url.context("No portal is set. Run automat login URL, or set AUTOMAT_URL and AUTOMAT_TOKEN.")?;
    let token = variable("AUTOMAT_TOKEN").or(saved.filter(|saved| saved.url == url).map(|saved| saved.token));
    ApiClient::new(
        &url,
        token
            .with_context(|| {
                format!("There is no token for {url}. Run automat login {url}, or set AUTOMAT_TOKEN.")
            })?
            .trim(),
    )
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
    let scheme = if url.starts_with("localhost") || url.starts_with("127.") { "http" } else { "https" };
    if url.contains("://") { url.into() } else { format!("{scheme}://{url}") }
}

/// Verifies the token, then saves it. Returns the user that it belongs to.
pub async fn log_in(url: &str, token: Option<String>) -> Result<Value> {
    let url = normalise_url(url);
    let token = match token {
        Some(token) => token,
        None => ask_for_token(&url)?,
    };
    let saved = SavedLogin { token: token.trim().into(), url };
    ensure!(!saved.token.is_empty(), "No token was given. Make one at {}/tokens.", saved.url);
    let me = ApiClient::new(&saved.url, &saved.token)?.get("/me").await?;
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
    Ok(me)
}

fn ask_for_token(url: &str) -> Result<String> {
    let original = if stdin().is_terminal() { tcgetattr(stdin()).ok() } else { None };
    if let Some(mut no_echo) = original.clone() {
        eprint!("Paste a token from {url}/tokens: ");
        no_echo.local_flags = (no_echo.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
        tcsetattr(stdin(), SetArg::TCSANOW, &no_echo)?;
    }
    let mut token = String::new();
    let read = stdin().read_line(&mut token);
    if let Some(original) = original {
        tcsetattr(stdin(), SetArg::TCSANOW, &original)?;
    }
    read?;
    Ok(token.trim_start_matches('\u{feff}').into())
}
