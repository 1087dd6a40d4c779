//! The error type of every handler. The API sends it as RFC 9457 JSON, and pages show it as an error page.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    catalog::FieldError,
    model::{Error, RequestId, ResourceId},
};

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    pub title: &'static str,
    pub status: u16,
    /// Stable, for programs to tell problems apart.
    #[schema(example = "invalid_input")]
    pub code: &'static str,
    /// The cause and the remedy, for people.
    pub detail: String,
    /// With 422: everything that is wrong with the input. With 401: what is wrong with a workload's token.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<InvalidField>,
    /// With `open_request`: the request that is in the way. Wait for it to end, or cancel it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<Box<RequestId>>,
    /// With `part_of_stack`: the stack to change instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_id: Option<Box<ResourceId>>,
    /// The internal cause. It is logged, and never sent to the caller.
    #[serde(skip)]
    pub cause: Option<Box<str>>,
    /// Whether the caller lacked a permission. Such errors are written to the audit log.
    #[serde(skip)]
    pub is_access_denied: bool,
    /// The value of the `Retry-After` header, in seconds.
    #[serde(skip)]
    pub retry_after: Option<u8>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct InvalidField {
    /// An input's name or dotted path, or a field of the call. Empty where no single one is at fault.
    pub field: String,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            errors: Vec::new(),
            request_id: None,
            stack_id: None,
            cause: None,
            retry_after: None,
            is_access_denied: status == StatusCode::FORBIDDEN,
        }
    }

    pub fn bad_request(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, detail)
    }

    /// Describes an error for which the router or a middleware gave only a status code.
    pub fn from_status(status: StatusCode) -> Self {
        let (code, detail) = match status {
            StatusCode::FORBIDDEN => {
                ("cross_site", "This was sent from another site. Open the portal itself and try again there.")
            }
            StatusCode::NOT_FOUND => ("not_found", "There is nothing at this URL."),
            StatusCode::METHOD_NOT_ALLOWED => ("method_not_allowed", "This URL does not take that method."),
            StatusCode::PAYLOAD_TOO_LARGE => ("too_large", "The body is larger than 1 MiB."),
            StatusCode::REQUEST_TIMEOUT => ("too_slow", "The body did not arrive within 30 seconds."),
            _ if status.is_client_error() => ("bad_request", "The request could not be read."),
            _ => (
                "internal",
                "Something went wrong on our side. Try again, and tell the platform team if it persists.",
            ),
        };
        Self::new(status, code, detail)
    }

    /// The detail, with the fields named as a form labels them.
    pub fn for_people(&self) -> String {
        let sentence = |error: &InvalidField| match error.field.as_str() {
            "" => error.message.clone(),
            field => format!("{}: {}", crate::values::humanize(field), error.message),
        };
        if self.code != "invalid_input" {
            return self.detail.clone();
        }
        self.errors.iter().map(sentence).collect::<Vec<_>>().join(" ")
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::SignedOut | Error::Untrusted(_) => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::GroupsUnconfirmed => (StatusCode::UNAUTHORIZED, "groups_unconfirmed"),
            Error::NotFound(_) | Error::Hidden(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid_input"),
            Error::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
            Error::Conflict(conflict, _) => (StatusCode::CONFLICT, conflict.into()),
            Error::ClusterUnreachable(_) => (StatusCode::SERVICE_UNAVAILABLE, "cluster_unreachable"),
            Error::IssuerUnreachable(..) => (StatusCode::SERVICE_UNAVAILABLE, "issuer_unreachable"),
            Error::DatabaseUnreachable(_) => (StatusCode::SERVICE_UNAVAILABLE, "database_unreachable"),
            Error::Internal(cause) => {
                return Self {
                    cause: Some(format!("{cause:#}").into()),
                    ..Self::from_status(StatusCode::INTERNAL_SERVER_ERROR)
                };
            }
        };
        let mut problem = Self::new(status, code, error.to_string());
        problem.request_id = error.blocking_request().map(Box::new);
        problem.stack_id = error.stack().map(Box::new);
        match error {
            Error::Invalid(errors) => {
                problem.errors = errors
                    .into_iter()
                    .map(|error| InvalidField { field: error.field(), message: error.message })
                    .collect()
            }
            Error::KeyReused => {
                problem.errors =
                    vec![InvalidField { field: "Idempotency-Key".into(), message: problem.detail.clone() }]
            }
            Error::Untrusted(why) => {
                problem.errors = vec![InvalidField { field: "Authorization".into(), message: why }]
            }
            Error::Hidden(_) => problem.is_access_denied = true,
            Error::DatabaseUnreachable(cause) => problem.cause = Some(cause.to_string().into()),
            _ => {}
        }
        problem
    }
}

impl From<FieldError> for Problem {
    fn from(error: FieldError) -> Self {
        Error::from(error).into()
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Error::Internal(error.into()).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status(), [(header::CONTENT_TYPE, "application/problem+json")], Json(&self))
            .into_response();
        if self.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // `middleware::process_request` reads this extension, to log the problem and to render the error page.
        response.extensions_mut().insert(self);
        response
    }
}
