//! The HTTP requests that Automat makes to a Git server itself. None follows a redirect, since each carries the token.

use std::time::Duration;

use reqwest::{Certificate, Client, header, redirect::Policy};

use super::{
    credentials::Credentials,
    error::{Error, Result},
    failure::is_temporary_status,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

pub(super) fn client(credentials: &Credentials) -> Result<Client> {
    let ca_certificates = credentials
        .ca_certificate
        .iter()
        .flat_map(|pem| Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default());
    let builder = Client::builder()
        .redirect(Policy::none())
        .timeout(REQUEST_TIMEOUT)
        .user_agent("automat")
        .tls_certs_merge(ca_certificates);
    builder
        .build()
        .map_err(|error| Error::Refused(format!("The ca.crt in its Secret cannot be used: {error}.")))
}

pub(super) fn outage(credentials: &Credentials, error: reqwest::Error) -> Error {
    Error::Outage(credentials.redact(&anyhow::Error::from(error).root_cause().to_string()), None)
}

/// The URL that the server redirects a repository to, as GitLab does for one without `.git`. git could follow the
/// redirect by itself, but would take the token to any host.
pub(super) async fn redirected_url(repository: &str, credentials: &Credentials) -> Result<String> {
    let client = client(credentials)?;
    let mut repository = repository.trim_end_matches('/').to_owned();
    for _ in 0..MAX_REDIRECTS {
        let mut request = client.get(format!("{repository}/info/refs?service=git-upload-pack"));
        if !credentials.token.is_empty() {
            request = request.header(header::AUTHORIZATION, format!("Basic {}", credentials.basic_auth()));
        }
        let response = request.send().await.map_err(|error| outage(credentials, error))?;
        if is_temporary_status(response.status().as_u16()) {
            return Err(Error::Outage(format!("it responded with {}", response.status()), None));
        }
        let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        let Some(mut target) = location.and_then(|location| response.url().join(location).ok()) else {
            return Ok(repository);
        };
        target.set_query(None);
        let moved_to = target.as_str().strip_suffix("/info/refs");
        match moved_to {
            Some(moved_to) if target.origin() == response.url().origin() => repository = moved_to.into(),
            _ => {
                return Err(Error::Refused(credentials.redact(&format!(
                    "It redirects to {}. Automat follows a redirect only to a repository on the same server, so correct the delivery's url.",
                    moved_to.unwrap_or(target.as_str())
                ))));
            }
        }
    }
    Err(Error::Refused("It redirects again and again. Correct the delivery's url.".into()))
}
