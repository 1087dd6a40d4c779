//! Errors from the API server, sorted into outages, which may be retried, and refusals, which may not.
//!
//! The API server distinguishes several cases only by the text of its message. They are recognised here.

use serde_json::Value;

const NO_VERSION: &str = "it serves no version of";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// There was no usable response. A retry may succeed.
    #[error("{0}")]
    Outage(String),
    /// The API server has no such kind in this version. That says nothing about any object.
    #[error("{0}")]
    NotServed(String),
    /// The API server refused the API request.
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
            Self::NotServed(_) => Some(404),
            Self::Refused { code, .. } => Some(*code),
        }
    }

    /// The validation errors in a refusal, as pairs of a field path and a message. The path may be empty.
    pub fn field_errors(self) -> Vec<(String, String)> {
        let Self::Refused { causes, .. } = &self else { return Vec::new() };
        let complaints: Vec<_> = causes
            .iter()
            .filter(|(_, message)| !message.contains("some validation rules were not checked"))
            .map(|(field, message)| (field.replace("<nil>", ""), strip_error_prefix(message).to_owned()))
            .collect();
        if complaints.is_empty() { vec![(String::new(), self.to_string())] } else { complaints }
    }

    /// The outage of a kind whose CRD exists, but serves no version.
    pub(super) fn no_version_served(kind: &str) -> Self {
        Self::Outage(format!("{NO_VERSION} {kind}"))
    }

    /// Whether the cluster answers, but not for this kind.
    pub fn is_unserved(&self) -> bool {
        matches!(self, Self::NotServed(_))
            || matches!(self, Self::Outage(cause) if cause.starts_with(NO_VERSION))
    }

    /// Whether this is a 403 from RBAC, and not from an admission policy or a quota.
    pub fn is_rbac_denial(&self) -> bool {
        self.code() == Some(403) && self.to_string().contains("\" cannot ")
    }

    /// Whether the API server answered that an aggregated API is down.
    pub(super) fn is_service_unavailable(&self) -> bool {
        matches!(self, Self::Outage(cause) if cause.contains("service unavailable"))
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            let root_cause = anyhow::Error::from(error).root_cause().to_string();
            return Self::Outage(root_cause);
        };
        // Server-side apply answers 500 to an unknown field or a wrong type, although that is invalid input.
        let code =
            if status.message.contains("failed to create typed patch object") { 422 } else { status.code };
        if matches!(code, 401 | 408 | 429 | 500..) && !status.message.contains("denied the request") {
            return Self::Outage(status.message);
        }
        // A 404 for an object or a namespace names it. One for an unknown path does not.
        if code == 404 && status.details.as_ref().is_none_or(|details| details.name.is_empty()) {
            return Self::NotServed(status.message);
        }
        let causes = status.details.into_iter().flat_map(|details| details.causes);
        Self::Refused {
            code,
            message: status.message,
            causes: causes.map(|cause| (cause.field, cause.message)).collect(),
        }
    }
}

/// Removes the error type and the rejected value, which the API server puts before a validation rule's own
/// message.
fn strip_error_prefix(message: &str) -> &str {
    let Some(rest) = message.strip_prefix("Invalid value: ") else {
        return message.trim_start_matches("Forbidden: ");
    };
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    match values.next() {
        Some(Ok(_)) => rest[values.byte_offset()..].strip_prefix(": ").unwrap_or(rest),
        _ => rest,
    }
}
