//! Runs raw SQL, and classifies PostgreSQL's errors.

use std::time::Duration;

use postgres_protocol::escape::escape_identifier;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::{
    controllers::error::{ReconcileError, Result},
    crd::Progress,
};

const HAS_DEPENDENTS: &str = "2BP01";
const WRONG_PASSWORD: &str = "28P01";
const TOO_MANY_CONNECTIONS: &str = "53300";

/// Runs statements that cannot take bind parameters. The caller must pass every value through
/// `escape_identifier` or `escape_literal`.
pub async fn execute(db: &mut PgConnection, statements: impl Into<String>) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statements.into())).execute(db).await?;
    Ok(())
}

/// A role cannot be dropped while another tenant's database has a grant to it. It is then disabled and renamed, which
/// frees its name.
pub async fn drop_role(db: &mut PgConnection, role: &str) -> Result<()> {
    let name = escape_identifier(role);
    match sqlx::raw_sql(AssertSqlSafe(format!("drop role if exists {name}"))).execute(&mut *db).await {
        Err(error) if has_code(&error, HAS_DEPENDENTS) => {
            let new_name = format!("dropped_{}", uuid::Uuid::new_v4().simple());
            execute(
                db,
                format!("alter role {name} nologin password null; alter role {name} rename to {new_name}"),
            )
            .await
        }
        dropped => Ok(dropped.map(drop)?),
    }
}

/// Ends the role's connections, apart from those of the `spared` applications, and waits until they have gone.
pub async fn disconnect(db: &mut PgConnection, role: &str, spared: &[&str]) -> Result<()> {
    let terminate = "select count(pg_terminate_backend(pid)) from pg_stat_activity
                     where usename::text = $1 and application_name <> all($2)";
    while sqlx::query_scalar::<_, i64>(terminate).bind(role).bind(spared).fetch_one(&mut *db).await? > 0 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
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
