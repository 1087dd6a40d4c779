use crate::{catalog::FieldError, cluster};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a use case did not go through. The text of all but `Internal` is meant for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Sign in, or send a valid token as \"Authorization: Bearer TOKEN\".")]
    SignedOut,
    #[error("{0}")]
    Forbidden(String),
    #[error(
        "This token's owner has not signed in for a long time, so their groups are not confirmed. It works again after they do."
    )]
    GroupsUnconfirmed,
    #[error("There is no such {0}, or it is not visible to you.")]
    NotFound(&'static str),
    /// Not the caller's to see. To them it is the same as `NotFound`; to the audit log it is a refusal.
    #[error("{}", Self::NotFound(.0))]
    Hidden(&'static str),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))]
    Invalid(Vec<FieldError>),
    #[error("{1}")]
    Conflict(Conflict, String),
    #[error("This Idempotency-Key was used for a different request. Send a new key with a new request.")]
    KeyReused,
    #[error("The cluster cannot be reached ({0}). Nothing was changed. Try again in a moment.")]
    ClusterUnreachable(String),
    #[error("The portal's database cannot be reached. Try again in a moment.")]
    DatabaseUnreachable(#[source] sqlx::Error),
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

/// The state of things that stands in the way. Each is a stable `code` in the API.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Conflict {
    NameTaken,
    QuotaExceeded,
    OpenRequest,
    StaleRevision,
    WrongState,
    OfferingNotReady,
    OfferingDeprecated,
    TeamNotReady,
    NoCredentials,
    NotManaged,
    ContestedField,
    ActionUnavailable,
    Protected,
    InUse,
    HasLifetime,
    Expired,
    NotThroughGit,
}

impl Conflict {
    pub fn saying(self, message: impl Into<String>) -> Error {
        Error::Conflict(self, message.into())
    }
}

impl From<FieldError> for Error {
    fn from(error: FieldError) -> Self {
        Self::Invalid(vec![error])
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code());
        // Classes 08, 53 and 57: connection, resources, and shutting down or starting up.
        let is_outage =
            code.is_some_and(|code| ["08", "53", "57"].iter().any(|class| code.starts_with(class)));
        match error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {
                Self::DatabaseUnreachable(error)
            }
            _ if is_outage => Self::DatabaseUnreachable(error),
            _ => Self::Internal(error.into()),
        }
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Outage(cause) => Self::ClusterUnreachable(cause),
            refusal => Conflict::TeamNotReady.saying(format!(
                "The portal is not set up for this in the team's namespace. Tell the platform team: {refusal}"
            )),
        }
    }
}
