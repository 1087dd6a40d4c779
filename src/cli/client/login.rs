//! Which portal to call, and with which token.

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

use super::connection::Portal;

#[derive(Serialize, Deserialize)]
struct Saved {
    url: String,
    token: String,
}

/// The variables come before the login. A saved token goes only to the portal that it was saved for.
pub fn configured() -> Result<Portal> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let saved: Option<Saved> =
        saved_at().ok().and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
    let url = variable("AUTOMAT_URL").map(|url| tidy(&url)).or(saved.as_ref().map(|saved| saved.url.clone()));
    let url =
        url.context("No portal is set. Run automat login URL, or set AUTOMAT_URL and AUTOMAT_TOKEN.")?;
    let token = variable("AUTOMAT_TOKEN").or(saved.filter(|saved| saved.url == url).map(|saved| saved.token));
    Portal::new(
        &url,
        token
            .with_context(|| {
                format!("There is no token for {url}. Run automat login {url}, or set AUTOMAT_TOKEN.")
            })?
            .trim(),
    )
}

fn saved_at() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = variable("XDG_CONFIG_HOME").or(variable("HOME").map(|home| home.join(".config")));
    Ok(folder
        .context("There is no home folder to keep the login in. Set AUTOMAT_URL and AUTOMAT_TOKEN instead.")?
        .join("automat/login.json"))
}

/// An address as people type or paste it.
fn tidy(url: &str) -> String {
    let url = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
    let scheme = if url.starts_with("localhost") || url.starts_with("127.") { "http" } else { "https" };
    if url.contains("://") { url.into() } else { format!("{scheme}://{url}") }
}

/// Checks the token before it is kept. Gives whom it belongs to.
pub async fn log_in(url: &str, token: Option<String>) -> Result<Value> {
    let url = tidy(url);
    let saved = Saved { token: token.map_or_else(|| ask_for_token(&url), Ok)?.trim().into(), url };
    ensure!(!saved.token.is_empty(), "No token was given. Make one at {}/tokens.", saved.url);
    let me = Portal::new(&saved.url, &saved.token)?.get("/me").await?;
    let (path, written) =
        saved_at().map(|path| (path.clone(), path.with_extension(std::process::id().to_string())))?;
    let keep = || {
        path.parent()
            .map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .transpose()?;
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&written)?
            .write_all(json!(saved).to_string().as_bytes())?;
        fs::rename(&written, &path)
    };
    keep().with_context(|| format!("Cannot write {}", path.display()))?;
    Ok(me)
}

fn ask_for_token(url: &str) -> Result<String> {
    let shown = tcgetattr(stdin()).ok().filter(|_| stdin().is_terminal());
    if let Some(mut hidden) = shown.clone() {
        eprint!("Paste a token from {url}/tokens: ");
        hidden.local_flags = (hidden.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
        tcsetattr(stdin(), SetArg::TCSANOW, &hidden)?;
    }
    let mut token = String::new();
    let read = stdin().read_line(&mut token);
    shown.map(|shown| tcsetattr(stdin(), SetArg::TCSANOW, &shown)).transpose()?;
    Ok(read.map(|_| token.trim_start_matches('\u{feff}').into())?)
}
