//! `automat api`: sends any API request, and prints the response.

use anyhow::Result;
use reqwest::Method;

use super::connection::ApiClient;
use crate::cli::output::print;

/// `words` are `[METHOD] PATH [BODY]`.
pub async fn run(portal: &ApiClient, words: &[String]) -> Result<()> {
    let (method, rest) = match words.split_first() {
        Some((method, rest)) if !method.contains('/') && !rest.is_empty() => {
            (Method::from_bytes(method.to_uppercase().as_bytes())?, rest)
        }
        _ => (if words.len() > 1 { Method::POST } else { Method::GET }, words),
    };
    let body =
        rest.get(1).map(|body| crate::catalog::yaml::parse(body)).transpose().map_err(anyhow::Error::msg)?;
    let path = format!("/{}", rest[0].trim_start_matches("/api/v1").trim_start_matches('/'));
    let response = portal.call(method, &path, body.as_ref()).await?;
    print(&response.as_str().map_or_else(|| format!("{response:#}\n"), Into::into))
}
