//! Runs raw SQL, and classifies PostgreSQL's errors.

use sqlx::{AssertSqlSafe, PgConnection};

use crate::{
    controllers::error::{ReconcileError, Result},
    crd::Progress,
};

const WRONG_PASSWORD: &str = "28P01";
const TOO_MANY_CONNECTIONS: &str = "53300";

/// Runs statements that cannot take bind parameters. The caller must pass every value through
/// `escape_identifier` or `escape_literal`.
pub async fn execute(db: &mut PgConnection, statements: impl Into<String>) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statements.into())).execute(db).await?;
    Ok(())
}

pub fn is_too_many_connections(error: &sqlx::Error) -> bool {
    has_code(error, TOO_MANY_CONNECTIONS)
}

pub fn is_wrong_password(error: &sqlx::Error) -> bool {
    has_code(error, WRONG_PASSWORD)
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).as_deref() == Some(code)
}

impl From<sqlx::Error> for ReconcileError {
    fn from(error: sqlx::Error) -> Self {
        let state = match error.as_database_error() {
            Some(server_error) => Progress::Unavailable
                .because("ServerRefused", format!("The database server said: {}.", server_error.message())),
            None => Progress::Unavailable.because(
                "ServerUnreachable",
                format!(
                    "The database server cannot be reached: {}.",
                    anyhow::Error::from(error).root_cause()
                ),
            ),
        };
        state.into()
    }
}
