//! Migrates the database, and grants the portal's role only the privileges that it needs.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, migrate::Migrator, postgres::PgConnectOptions,
};
use tokio::time::timeout;

use super::options;

static MIGRATIONS: Migrator = sqlx::migrate!();

/// Migrates the schema, one replica at a time. With `owner_url`, that role owns the tables, so the role in `url`
/// cannot remove the audit log's protection.
pub async fn migrate(url: &str, owner_url: Option<&str>) -> Result<()> {
    let setting = if owner_url.is_some() { "AUTOMAT_MIGRATION_DATABASE_URL" } else { "AUTOMAT_DATABASE_URL" };
    let owner_options = options(owner_url.unwrap_or(url))?;
    let mut db = connect(&owner_options, setting).await?;
    sqlx::raw_sql("select pg_advisory_lock(hashtext('automat.schema'))").execute(&mut db).await?;
    if needs_migration(&mut db).await? {
        MIGRATIONS
            .run(&mut db)
            .await
            .with_context(|| format!("Cannot migrate the database as the role in {setting}"))?;
    }
    // Tenants may share this server, and a new database is open to every role.
    sqlx::raw_sql(
        "do $$ begin execute format('revoke all on database %I from public', current_database()); end $$",
    )
    .execute(&mut db)
    .await?;
    let role = options(url)?.get_username().to_owned();
    if role != owner_options.get_username() {
        grant(&mut db, &role)
            .await
            .with_context(|| format!("Cannot give the role {role} its permissions"))?;
    }
    Ok(db.close().await?)
}

/// Reports whether the database is reachable and migrated. Changes nothing.
pub async fn check_schema(url: &str, setting: &str) -> Result<String> {
    let mut db = connect(&options(url)?, setting).await?;
    Ok(if needs_migration(&mut db).await? {
        "reachable. The next start migrates it"
    } else {
        "reachable and up to date"
    }
    .into())
}

async fn connect(options: &PgConnectOptions, setting: &str) -> Result<PgConnection> {
    let connected = async { anyhow::Ok(timeout(Duration::from_secs(10), options.connect()).await??) };
    connected.await.with_context(|| format!("Cannot connect to PostgreSQL. Check {setting}"))
}

/// Fails if the schema is newer than this binary knows.
async fn needs_migration(db: &mut PgConnection) -> Result<bool> {
    let known = MIGRATIONS.iter().map(|migration| migration.version).max();
    // The table does not exist in a new database, so this query is not checked at compile time.
    let applied =
        sqlx::query_scalar("select max(version) from _sqlx_migrations").fetch_one(db).await.unwrap_or(None);
    if applied > known {
        bail!(
            "The database is at schema version {}, which this Automat does not know. Run a newer one.",
            applied.unwrap_or_default()
        );
    }
    Ok(applied < known)
}

async fn grant(db: &mut PgConnection, role: &str) -> sqlx::Result<()> {
    let statements = sqlx::query_scalar!(
        r#"select format('grant connect on database %1$I to %3$I;
                          grant usage on schema %2$I to %3$I;
                          grant usage on all sequences in schema %2$I to %3$I;
                          grant select, insert, update, delete on all tables in schema %2$I to %3$I;
                          revoke update, delete on audit, audit_seals from %3$I;
                          revoke insert, update, delete on _sqlx_migrations from %3$I',
                         current_database(), current_schema(), $1::text) as "statements!""#,
        role,
    );
    sqlx::raw_sql(AssertSqlSafe(statements.fetch_one(&mut *db).await?)).execute(db).await.map(drop)
}
