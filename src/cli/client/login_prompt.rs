//! Gets the token for `automat login`: through a code that is confirmed in a browser, or from standard input.

use std::{
    fs,
    io::{IsTerminal, stdin},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use reqwest::Method;
use serde_json::json;
use tokio::sync::oneshot;

use super::{
    connection::{ApiClient, ErrorCode, has_error_code},
    json::text,
    token_source::{TokenSource, variable},
};
use crate::values::one_line;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Token {
    pub secret: String,
    /// Set if the token was created for this login.
    pub id: Option<String>,
}

/// A pipe or a file on standard input holds the token, unless `in_browser` is set. A terminal offers both ways at once.
pub async fn get_token(url: &str, in_browser: bool) -> Result<Token> {
    let is_device =
        fs::File::from(stdin().as_fd().try_clone_to_owned()?).metadata()?.file_type().is_char_device();
    if !is_device && !in_browser {
        return Ok(Token { secret: read_token()?.unwrap_or_default(), id: None });
    }
    let portal = ApiClient::new(url, TokenSource::Anonymous, None)?;
    let client = nix::sys::utsname::uname()?.nodename().to_string_lossy().into_owned();
    let login = match portal.call(Method::POST, "/logins", Some(&json!({"client": client}))).await {
        // A portal of release 1 has no such route.
        Err(error) if has_error_code(&error, ErrorCode::NotFound) && stdin().is_terminal() => {
            return pasted(&format!("Paste a token from {url}/tokens")).await;
        }
        login => login?,
    };
    let code = one_line(&text(&login["code"]));
    let page = format!("{url}/cli-login?code={code}");
    eprintln!("Open this page in a browser, on any machine, and confirm the code {code}:\n\n  {page}\n");
    let confirmed = confirmed(&portal, text(&login["secret"]));
    if !stdin().is_terminal() {
        return confirmed.await;
    }
    // Over SSH, a browser would open on a screen that the user does not see.
    if variable("SSH_CONNECTION").is_none() {
        _ = open::that_detached(&page);
    }
    let prompt = format!("Or paste a token from {url}/tokens");
    tokio::select! {
        token = confirmed => token,
        token = pasted(&prompt) => token,
    }
}

async fn confirmed(portal: &ApiClient, secret: String) -> Result<Token> {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        match portal.call(Method::POST, "/logins/token", Some(&json!({"secret": secret}))).await {
            Ok(token) if token["secret"].is_string() => {
                return Ok(Token { secret: text(&token["secret"]), id: Some(text(&token["id"])) });
            }
            Ok(_) => {}
            Err(error) if has_error_code(&error, ErrorCode::NotFound) => {
                bail!("The login was denied, or its code has expired. Run automat login again.")
            }
            Err(error) => return Err(error),
        }
    }
}

/// The first line that is not blank.
fn read_token() -> std::io::Result<Option<String>> {
    let line = stdin().lines().find(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(line.transpose()?.map(|line| line.trim_start_matches('\u{feff}').into()))
}

async fn pasted(prompt: &str) -> Result<Token> {
    let _hidden = HiddenInput::start()?;
    eprintln!("{prompt}, and press Enter.");
    let (sender, receiver) = oneshot::channel();
    // The runtime would wait for a task of its own to finish reading, even after the browser has won.
    std::thread::spawn(move || sender.send(read_token()));
    tokio::select! {
        secret = receiver => Ok(Token { secret: secret??.context("The login was cancelled.")?, id: None }),
        _ = tokio::signal::ctrl_c() => bail!("The login was cancelled."),
    }
}

/// Turns off the terminal's echo until it is dropped.
struct HiddenInput(Termios);

impl HiddenInput {
    fn start() -> Result<Self> {
        let original = tcgetattr(stdin())?;
        let mut no_echo = original.clone();
        no_echo.local_flags -= LocalFlags::ECHO;
        tcsetattr(stdin(), SetArg::TCSANOW, &no_echo)?;
        Ok(Self(original))
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.0);
    }
}
