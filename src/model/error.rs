//! Why a use case did not succeed.

use super::{RequestId, ResourceId};
use crate::{catalog::FieldError, values::Path};

pub type Result<T> = std::result::Result<T, Error>;

/// The text of every variant but `Internal` is written for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Sign in, or send a valid token as \"Authorization: Bearer TOKEN\".")]
    SignedOut,
    /// Why a workload's OIDC token is not accepted.
    #[error("{0}")]
    Untrusted(String),
    #[error(
        "The keys of the issuer {0} cannot be fetched ({1}). Try again in a moment, and tell the platform team if it persists."
    )]
    IssuerUnreachable(String, String),
    #[error("{0}")]
    Forbidden(String),
    #[error(
        "This token's owner has not signed in for a long time, so their groups are not confirmed. It works again after they do."
    )]
    GroupsUnconfirmed,
    #[error("There is no such {0}, or it is not visible to you.")]
    NotFound(&'static str),
    /// The caller may not see the thing. They get the same response as for `NotFound`, and the refusal is audited.
    #[error("{}", Self::NotFound(.0))]
    Hidden(&'static str),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))]
    Invalid(Vec<FieldError>),
    #[error("{1}")]
    Conflict(Conflict, String),
    #[error("This Idempotency-Key was used for a different request. Send a new key with a new request.")]
    KeyReused,
    #[error("{} Nothing was changed. Try again in a moment.", describe_outage(.0))]
    ClusterUnreachable(String),
    #[error("The portal's database cannot be reached. Try again in a moment.")]
    DatabaseUnreachable(#[source] anyhow::Error),
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

/// The current state that prevents a request. Each variant is a stable `code` in the API.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Conflict {
    NameTaken,
    QuotaExceeded,
    /// Holds the request that is in the way.
    OpenRequest(RequestId),
    StaleRevision,
    WrongState,
    OfferingNotReady,
    OfferingDeprecated,
    TeamNotReady,
    PolicyNotReady,
    NoCredentials,
    NoLogs,
    NotManaged,
    ContestedField,
    WouldOverwrite,
    ActionUnavailable,
    Protected,
    InUse,
    HasLifetime,
    Expired,
    NotThroughGit,
    /// Holds the stack that the resource is a component of.
    PartOfStack(ResourceId),
    NotHealthy,
    ConcurrentChange,
}

impl Conflict {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error::Conflict(self, message.into())
    }
}

impl Error {
    /// An expression or a kind of the offering failed, which the requester cannot fix.
    pub fn offering_fault(cause: String) -> Self {
        let message = format!("The offering cannot handle these inputs. Tell the platform team: {cause}.");
        FieldError::at(&Path::default(), message).into()
    }

    /// The open request that caused this error, if one did.
    pub fn blocking_request(&self) -> Option<RequestId> {
        match self {
            Self::Conflict(Conflict::OpenRequest(id), _) => Some(*id),
            _ => None,
        }
    }

    /// The stack to go to instead, if the error is about one of its components.
    pub fn stack(&self) -> Option<ResourceId> {
        match self {
            Self::Conflict(Conflict::PartOfStack(id), _) => Some(*id),
            _ => None,
        }
    }

    /// Fails with all of `errors`, if there are any.
    pub fn if_any(errors: Vec<FieldError>) -> Result<()> {
        if errors.is_empty() { Ok(()) } else { Err(Self::Invalid(errors)) }
    }
}

impl From<FieldError> for Error {
    fn from(error: FieldError) -> Self {
        Self::Invalid(vec![error])
    }
}

/// Fails as forbidden, with the message `otherwise`, unless `allowed` is true.
pub fn allow(allowed: bool, otherwise: impl Into<String>) -> Result<()> {
    if allowed { Ok(()) } else { Err(Error::Forbidden(otherwise.into())) }
}

/// A sentence for an API request that got no usable response. The API server names a failing webhook only in its message.
pub fn describe_outage(cause: &str) -> String {
    match cause.split_once("failed calling webhook \"").and_then(|(_, rest)| rest.split_once("\": ")) {
        Some((webhook, error)) => {
            format!("The cluster's admission webhook {webhook} does not work ({error}).")
        }
        None if cause.to_lowercase().contains("too many requests") => {
            format!("The cluster's API server is overloaded ({cause}).")
        }
        None => format!("The cluster cannot be reached ({cause})."),
    }
}
