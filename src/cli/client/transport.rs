//! The HTTP client of the client commands.

use std::time::Duration;

use reqwest::{Client, redirect::Policy};

use crate::values::is_loopback_host;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A client for the server at `url`. It follows no redirect, since its requests carry a token.
pub fn http_client(url: &str) -> reqwest::Result<Client> {
    let http = Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // A company's proxy cannot reach the portal of `automat dev`.
    let is_local = url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_loopback_host));
    if is_local { http.no_proxy().build() } else { http.build() }
}
