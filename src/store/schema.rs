//! Migrating the database, and giving the portal's role no more than it needs.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, migrate::Migrator, postgres::PgConnectOptions,
};
use tokio::time::timeout;

use super::options;

static MIGRATIONS: Migrator = sqlx::migrate!();

/// Brings the schema up to date. Replicas that start together take turns. With `owner_url`, that role
/// owns the tables, so the one in `url` cannot lift the audit log's protection.
pub async fn migrate(url: &str, owner_url: Option<&str>) -> Result<()> {
    let setting = if owner_url.is_some() { "AUTOMAT_MIGRATION_DATABASE_URL" } else { "AUTOMAT_DATABASE_URL" };
    let connecting = options(owner_url.unwrap_or(url))?;
    let mut db = connect(&connecting, setting).await?;
    sqlx::raw_sql("select pg_advisory_lock(hashtext('automat.schema'))").execute(&mut db).await?;
    if is_behind(&mut db).await? {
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
    if role != connecting.get_username() {
        grant(&mut db, &role).await.with_context(|| format!("Cannot give the role {role} its rights"))?;
    }
    Ok(db.close().await?)
}

/// Says how the database stands, and changes nothing.
pub async fn examine(url: &str, setting: &str) -> Result<String> {
    let mut db = connect(&options(url)?, setting).await?;
    Ok(if is_behind(&mut db).await? {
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

/// One that is ahead is an error.
async fn is_behind(db: &mut PgConnection) -> Result<bool> {
    let known = MIGRATIONS.iter().map(|migration| migration.version).max();
    // This fails where there is no such table yet, so the compiler cannot check it.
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
