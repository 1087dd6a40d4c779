//! Kubernetes access for the portal: discovery, dry runs, applies and watches, on objects as plain JSON.

mod discovery;
mod watch;
mod write;

use std::{collections::BTreeMap, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, Config, api::GetParams, core::Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use discovery::{Finding, Kind, offerable_in};
pub use watch::{Change, Detail};
pub use write::{Claim, Mode};

/// A person may be waiting for the answer. It allows for one admission webhook's default of 10 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Cluster {
    client: Client,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No usable answer. Trying again may help.
    #[error("{0}")]
    Outage(String),
    /// The API server said no.
    #[error("{message}")]
    Refused {
        code: u16,
        message: String,
        /// Pairs of a field's path and what is wrong with it.
        causes: Vec<(String, String)>,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Outage(_) => None,
            Self::Refused { code, .. } => Some(*code),
        }
    }

    /// What a refusal objects to: pairs of a field's path, which may be empty, and a message.
    pub fn complaints(self) -> Vec<(String, String)> {
        let Self::Refused { causes, .. } = &self else { return Vec::new() };
        // The API server puts the kind of fault and the value before the words that a rule's author wrote.
        let words = |message: &str| {
            let Some(rest) = message.strip_prefix("Invalid value: ") else {
                return message.trim_start_matches("Forbidden: ").to_owned();
            };
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let after_value = values
                .next()
                .and_then(|value| value.ok())
                .and_then(|_| rest[values.byte_offset()..].strip_prefix(": "));
            after_value.unwrap_or(rest).to_owned()
        };
        let telling =
            causes.iter().filter(|(_, message)| !message.contains("some validation rules were not checked"));
        let complaints: Vec<_> =
            telling.map(|(field, message)| (field.replace("<nil>", ""), words(message))).collect();
        if complaints.is_empty() { vec![(String::new(), self.to_string())] } else { complaints }
    }

    /// The fields that stopped an apply, each with the manager that holds it.
    pub fn conflicts(&self) -> Vec<(String, String)> {
        let Self::Refused { code: 409, causes, .. } = self else { return Vec::new() };
        let held = causes.iter().filter_map(|(field, message)| {
            Some((
                field.trim_start_matches('.').into(),
                message.strip_prefix("conflict with \"")?.split('"').next()?.into(),
            ))
        });
        held.collect()
    }

    /// A 403 from RBAC, as opposed to one from an admission policy or a quota.
    pub fn is_lack_of_rights(&self) -> bool {
        self.code() == Some(403) && self.to_string().contains("\" cannot ")
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            let innermost = anyhow::Error::from(error).root_cause().to_string();
            return Self::Outage(innermost);
        };
        // Apply answers an unknown field or a wrong type with a 500, though it is plain bad input.
        let code =
            if status.message.contains("failed to create typed patch object") { 422 } else { status.code };
        if matches!(code, 401 | 408 | 429 | 500..) && !status.message.contains("denied the request") {
            return Self::Outage(status.message);
        }
        let causes = status.details.into_iter().flat_map(|details| details.causes);
        Self::Refused {
            code,
            message: status.message,
            causes: causes.map(|cause| (cause.field, cause.message)).collect(),
        }
    }
}

/// Where an object lives.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl Cluster {
    pub fn new(config: Config) -> Result<Self> {
        // Retrying is the callers' business: a request's worker backs off, and a person is told at once.
        let mut config = config;
        config.default_retry = false;
        Ok(Self { client: Client::try_from(config)? })
    }

    /// One that an admin has handed in. It must not make the portal run a program, or send a file of its own.
    /// No error repeats any of it.
    pub async fn of_kubeconfig(text: &str, allow_programs: bool) -> std::result::Result<Self, String> {
        let kubeconfig =
            kube::config::Kubeconfig::from_yaml(text).map_err(|_| "its kubeconfig cannot be read")?;
        let users = || kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
        if !allow_programs && users().any(|user| user.exec.is_some() || user.auth_provider.is_some()) {
            return Err("its kubeconfig would run a program, which takes --allow-kubeconfig-programs".into());
        }
        let names_authority = kubeconfig.clusters.iter().any(|named| {
            named.cluster.as_ref().is_some_and(|cluster| cluster.certificate_authority.is_some())
        });
        if !allow_programs
            && (names_authority
                || users().any(|user| {
                    user.token_file.is_some()
                        || user.client_key.is_some()
                        || user.client_certificate.is_some()
                }))
        {
            return Err("its kubeconfig names files. Put their content into it, as kubectl config view --flatten does".into());
        }
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        Self::new(config.map_err(|_| "its kubeconfig has no usable current context")?)
            .map_err(|_| "the credentials in its kubeconfig cannot be used".into())
    }

    pub async fn version(&self) -> Result<String> {
        Ok(timely(self.client.apiserver_version()).await?.git_version)
    }

    pub async fn get(&self, at: Address<'_>) -> Result<Option<Value>> {
        // A requester may have chosen the name, and it becomes part of a URL.
        if !at.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !at.name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
        {
            return Ok(None);
        }
        absent_is_none(self.call(at.kind.requests(at.namespace).get(at.name, &GetParams::default())).await)
    }

    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Secret>> {
        let found = self.get(Kind::of::<Secret>().named(namespace, name)).await?;
        Ok(found.and_then(|secret| serde_json::from_value(secret).ok()))
    }

    async fn call<T: DeserializeOwned>(&self, request: Built) -> Result<T> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        match timely(self.client.request(request.clone())).await {
            // An API server that is starting forbids everything until it has read its roles.
            Err(Error::Refused { code: 403, .. }) if self.is_ready().await => {
                timely(self.client.request(request)).await
            }
            Err(Error::Refused { code: 403, .. }) => Err(Error::Outage("its API server is not ready".into())),
            answer => answer,
        }
    }

    async fn is_ready(&self) -> bool {
        let Ok(request) = http::Request::get("/readyz").body(Vec::new()) else { return false };
        timely(self.client.request_text(request)).await.is_ok()
    }
}

type Built = std::result::Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Kind {
    fn requests(&self, namespace: Option<&str>) -> Request {
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        Request::new(format!("/{}{scope}/{}", discovery::api_path(&self.target), self.plural))
    }
}

async fn timely<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(CALL_TIMEOUT, call).await;
    Ok(answer.map_err(|_| Error::Outage(format!("no answer within {} s", CALL_TIMEOUT.as_secs())))??)
}

fn absent_is_none<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.code() == Some(404) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A Secret's values as text. One that is not text is given in base64.
pub fn secret_texts(secret: &Secret) -> BTreeMap<String, String> {
    let text =
        |bytes: &Vec<u8>| String::from_utf8(bytes.clone()).unwrap_or_else(|_| BASE64_STANDARD.encode(bytes));
    secret.data.iter().flatten().map(|(key, value)| (key.clone(), text(&value.0))).collect()
}

/// A kubeconfig with one context, which signs in with a token.
pub fn kubeconfig(name: &str, server: &str, authority: &str, token: &str, namespace: &str) -> String {
    crate::catalog::yaml::print(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority)}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
    }))
}
