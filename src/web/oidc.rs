//! OpenID Connect sign-in: the authorization code flow with PKCE, state and nonce.
//!
//! All three values are derived from one secret that only the browser keeps, in a cookie. The provider's
//! callback therefore works only in the browser that started the sign-in, and the database holds nothing
//! that could finish one.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::future::BoxFuture;
use openidconnect::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, ProviderMetadataWithLogout, RedirectUrl, RequestTokenError, Scope,
    TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreJwsSigningAlgorithm},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use url::Url;

use super::urls::Urls;
use crate::{store::people::Identity, values::Path};

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// The OpenID Connect provider, exactly as its discovery document names it
    #[arg(long, env = "AUTOMAT_OIDC_ISSUER", value_name = "URL")]
    pub oidc_issuer: Option<String>,
    /// The portal's client id at the provider
    #[arg(long, env = "AUTOMAT_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,
    /// Its secret. Left out: a public client
    #[arg(long, env = "AUTOMAT_OIDC_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    oidc_client_secret: Option<SecretString>,
    /// The scopes to ask for besides openid
    #[arg(long, env = "AUTOMAT_OIDC_SCOPES", default_value = "profile,email", value_name = "SCOPES")]
    oidc_scopes: String,
    /// The claim with the groups. A dotted path reaches into a nested one
    #[arg(long, env = "AUTOMAT_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "CLAIM")]
    oidc_groups_claim: String,
    /// The claim with the username by which a pipeline's token names the person who started it
    #[arg(
        long,
        env = "AUTOMAT_OIDC_USERNAME_CLAIM",
        default_value = "preferred_username",
        value_name = "CLAIM"
    )]
    oidc_username_claim: String,
    /// Use email addresses that the provider marks as unverified. Only safe if people cannot set their own
    #[arg(long, env = "AUTOMAT_OIDC_TRUST_UNVERIFIED_EMAIL")]
    oidc_trust_unverified_email: bool,
}

impl Settings {
    /// Returns a message for each setting that is wrong or missing.
    pub fn validate(&self, portal_url: Option<&Url>) -> Vec<String> {
        let Some(issuer) = &self.oidc_issuer else { return Vec::new() };
        let mut errors = Vec::new();
        if Url::parse(issuer.trim()).is_err() {
            errors.push("AUTOMAT_OIDC_ISSUER must be a URL, like https://id.example.com.".into());
        }
        if self.oidc_client_id.is_none() {
            errors.push(
                "AUTOMAT_OIDC_CLIENT_ID is not set. Take it from the portal's client at the provider.".into(),
            );
        }
        if portal_url.is_none() {
            errors.push("AUTOMAT_URL is not set. The provider sends people back to it.".into());
        }
        errors
    }
}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    settings: Settings,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    http: reqwest::Client,
    /// The last discovery document. It is used only to build redirects, never to verify a token.
    cached_metadata: Mutex<Option<ProviderMetadataWithLogout>>,
}

impl Provider {
    pub fn new(settings: &Settings, portal_url: Option<&Url>) -> Result<Option<Self>> {
        let (Some(issuer), Some(portal_url)) = (&settings.oidc_issuer, portal_url) else { return Ok(None) };
        Ok(Some(Self {
            settings: settings.clone(),
            issuer: IssuerUrl::new(issuer.trim().into()).context("AUTOMAT_OIDC_ISSUER is not a URL")?,
            callback: RedirectUrl::new(Urls::new(portal_url.as_str()).sign_in_callback().to_string())?,
            http: reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(Duration::from_secs(10))
                .build()?,
            cached_metadata: Mutex::default(),
        }))
    }

    /// Checks that the provider is reachable. Returns a line for `automat doctor`.
    pub async fn check_discovery(&self) -> Result<String> {
        self.discover()
            .await
            .context("Check AUTOMAT_OIDC_ISSUER, and for a private certificate authority SSL_CERT_FILE")?;
        Ok(format!("reachable. Its client must allow the redirect to {}", self.callback.as_str()))
    }

    /// The provider's sign-in URL for the browser that holds `secret`.
    pub async fn authorization_url(&self, secret: &SecretString) -> Result<Url> {
        let client = self.client(self.known_metadata().await?);
        let state = CsrfToken::new(state(secret));
        let nonce = Nonce::new(derive(secret, "nonce"));
        let scopes = self
            .settings
            .oidc_scopes
            .split([',', ' '])
            .filter(|scope| !["", "openid"].contains(scope))
            .map(|scope| Scope::new(scope.into()));
        let challenge = PkceCodeChallenge::from_code_verifier_sha256(&pkce_verifier(secret));
        Ok(client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
            .add_scopes(scopes)
            .set_pkce_challenge(challenge)
            .url()
            .0)
    }

    /// The URL that ends the session at the provider, if the provider has one. Okta refuses it without the session's ID token.
    pub async fn sign_out_url(&self, id_token: Option<&SecretString>) -> Option<String> {
        let metadata = self.known_metadata().await.ok()?;
        let mut url = metadata.additional_metadata().end_session_endpoint.as_ref()?.url().clone();
        url.query_pairs_mut()
            .append_pair("client_id", self.settings.oidc_client_id.as_deref()?)
            .extend_pairs(id_token.map(|token| ("id_token_hint", token.expose_secret())));
        Some(url.into())
    }

    /// Exchanges the authorization code for the person's identity. Error messages never contain a token.
    pub async fn identify(&self, secret: &SecretString, code: &str) -> Result<Identity> {
        // Fetch the signing keys for every sign-in, so that adding or revoking a key takes effect at once.
        let metadata = self.discover().await?;
        let is_asymmetric = |algorithm: &CoreJwsSigningAlgorithm| {
            use CoreJwsSigningAlgorithm::{HmacSha256, HmacSha384, HmacSha512, None};
            !matches!(algorithm, None | HmacSha256 | HmacSha384 | HmacSha512)
        };
        let algorithms: Vec<_> = metadata
            .id_token_signing_alg_values_supported()
            .iter()
            .filter(|algorithm| is_asymmetric(algorithm))
            .cloned()
            .collect();
        let client = self.client(metadata);
        let exchange = client
            .exchange_code(AuthorizationCode::new(code.into()))?
            .set_pkce_verifier(pkce_verifier(secret));
        let tokens = exchange.request_async(self).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(response) => {
                anyhow!("The provider refused the code: {}", response.error())
            }
            RequestTokenError::Request(error) => anyhow!("The provider cannot be reached: {error}"),
            RequestTokenError::Parse(cause, _) => {
                anyhow!("The provider's response could not be read: {:.200}", cause.to_string())
            }
            RequestTokenError::Other(cause) => anyhow!("The provider's response could not be read: {cause}"),
        })?;
        let token = tokens.id_token().context("The provider sent no ID token")?;
        let payload =
            BASE64_URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1).unwrap_or_default())?;
        let mut claims: Value = serde_json::from_slice(&payload)?;
        // Zitadel adds its project to the audiences. `azp` then says which client the token was issued to.
        let is_issued_to_portal = claims["azp"] == client.client_id().as_str();
        let id_token_verifier = client
            .id_token_verifier()
            .set_allowed_algs(algorithms)
            .set_other_audience_verifier_fn(move |_| is_issued_to_portal);
        let subject = token
            .claims(&id_token_verifier, &Nonce::new(derive(secret, "nonce")))
            .map_err(|error| anyhow!("The ID token was refused. {:#}", anyhow!(error)))?
            .subject()
            .to_string();

        let claim = &self.settings.oidc_groups_claim;
        // Microsoft Entra's "group overage": for a person in too many groups, the token has no group list.
        // It only says where to query the groups.
        let is_withheld =
            |claims: &Value| !claims["_claim_names"][claim].is_null() || claims["hasgroups"] == true;
        let needs_userinfo = groups_in(&claims, claim).is_none() && !is_withheld(&claims);
        if needs_userinfo && let Some(url) = client.user_info_url() {
            let response = self
                .http
                .get(url.url().clone())
                .bearer_auth(tokens.access_token().secret())
                .send()
                .await
                .and_then(|response| response.error_for_status());
            let mut userinfo: Value = response
                .context("The provider's userinfo cannot be reached")?
                .json()
                .await
                .context("The provider's userinfo is not JSON")?;
            ensure!(userinfo["sub"] == subject, "The provider's userinfo is about someone else");
            json_patch::merge(&mut userinfo, &claims);
            claims = userinfo;
        }
        ensure!(!claims.to_string().contains("\\u0000"), "The provider's claims hold a NUL character");
        let text = |claim: &str| claims[claim].as_str().filter(|text| !text.is_empty()).map(String::from);
        let groups = groups_in(&claims, claim);
        let is_unverified = claims["email_verified"] == false || claims["email_verified"] == "false";
        let email = text("email").filter(|_| !is_unverified || self.settings.oidc_trust_unverified_email);
        if email.is_none() && text("email").is_some() {
            tracing::warn!(
                subject,
                "The provider has not verified this person's address, so they get no email. See AUTOMAT_OIDC_TRUST_UNVERIFIED_EMAIL."
            );
        }
        Ok(Identity {
            issuer: self.issuer.to_string(),
            name: ["name", "preferred_username", "email"]
                .into_iter()
                .find_map(text)
                .unwrap_or_else(|| subject.clone()),
            other_names: [&self.settings.oidc_username_claim, "email"].into_iter().filter_map(text).collect(),
            email,
            groups_withheld: groups.is_none() && is_withheld(&claims),
            groups: groups.unwrap_or_default(),
            subject,
            id_token: Some(token.to_string().into()),
        })
    }

    async fn known_metadata(&self) -> Result<ProviderMetadataWithLogout> {
        let cached = self.cached_metadata.lock().await.clone();
        match cached {
            Some(metadata) => Ok(metadata),
            None => self.discover().await,
        }
    }

    async fn discover(&self) -> Result<ProviderMetadataWithLogout> {
        let metadata = ProviderMetadataWithLogout::discover_async(self.issuer.clone(), self).await;
        let metadata = metadata.with_context(|| {
            format!("The identity provider {} could not be discovered", self.issuer.as_str())
        })?;
        *self.cached_metadata.lock().await = Some(metadata.clone());
        Ok(metadata)
    }

    fn client(&self, metadata: ProviderMetadataWithLogout) -> Client {
        let supports_basic_auth = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.settings.oidc_client_id.clone().unwrap_or_default());
        let secret = self
            .settings
            .oidc_client_secret
            .as_ref()
            .map(|secret| ClientSecret::new(secret.expose_secret().trim().into()));
        let client =
            CoreClient::from_provider_metadata(metadata, id, secret).set_redirect_uri(self.callback.clone());
        client.set_auth_type(if supports_basic_auth { AuthType::BasicAuth } else { AuthType::RequestBody })
    }
}

/// Lets `openidconnect` use our HTTP client. Its built-in client would add an older version of reqwest.
impl<'c> AsyncHttpClient<'c> for Provider {
    type Error = reqwest::Error;
    type Future = BoxFuture<'c, reqwest::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let received = self.http.execute(request.try_into()?).await?;
            let mut response = HttpResponse::default();
            *response.status_mut() = received.status();
            *response.headers_mut() = received.headers().clone();
            *response.body_mut() = received.bytes().await?.into();
            Ok(response)
        })
    }
}

fn groups_in(claims: &Value, claim: &str) -> Option<Vec<String>> {
    match Path::from_api_server(claim, claims).get(claims)? {
        Value::String(only) => Some(vec![only.clone()]),
        Value::Array(groups) => Some(groups.iter().map(crate::values::display_value).collect()),
        _ => None,
    }
}

fn derive(secret: &SecretString, purpose: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{purpose}:{}", secret.expose_secret())))
}

pub fn state(secret: &SecretString) -> String {
    derive(secret, "state")
}

fn pkce_verifier(secret: &SecretString) -> PkceCodeVerifier {
    PkceCodeVerifier::new(derive(secret, "pkce"))
}
