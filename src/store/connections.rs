//! Connection pools that outlast a failover.
//!
//! sqlx ignores `target_session_attrs`, and has neither TCP keepalive nor a timeout for its own pings. So the hooks here
//! drop each connection that has become read-only or silent.

use std::{io, time::Duration};

use anyhow::Context;
use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::Result;

/// A connection that has been idle for less than this is used without a ping.
const MAX_IDLE_WITHOUT_PING: Duration = Duration::from_millis(100);
/// A connection that is only slow is replaced too, which does no harm.
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A caller is better served by a quick 503 than by a long wait.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) fn options(url: &str) -> anyhow::Result<PgConnectOptions> {
    let options: PgConnectOptions =
        url.parse().context("The database URL is not of the form postgres://USER:PASSWORD@HOST/DATABASE")?;
    Ok(options.application_name("automat").disable_statement_logging())
}

pub fn is_database_url(url: &str) -> bool {
    url.starts_with("postgres") && options(url).is_ok()
}

/// For a command, which may read from a standby.
pub fn pool(url: &str) -> anyhow::Result<PgPool> {
    let pool =
        PgPoolOptions::new().acquire_timeout(ACQUIRE_TIMEOUT).after_connect(|db, _| Box::pin(configure(db)));
    Ok(pool.connect_lazy_with(options(url)?))
}

/// For the portal. It holds only connections that can write.
pub fn pool_of_primary(url: &str) -> anyhow::Result<PgPool> {
    let pool = PgPoolOptions::new()
        .max_connections(15)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(|db, _| {
            Box::pin(async move {
                configure(db).await?;
                must_be_writable(db).await
            })
        })
        .test_before_acquire(false)
        .before_acquire(|db, connection| {
            Box::pin(async move {
                if connection.idle_for < MAX_IDLE_WITHOUT_PING { Ok(true) } else { in_time(db.ping()).await }
            })
        })
        .after_release(|db, _| Box::pin(in_time(must_be_writable(db))));
    Ok(pool.connect_lazy_with(options(url)?))
}

/// A frozen replica must not keep its locks. No query here runs long enough to gain from JIT compilation.
async fn configure(db: &mut PgConnection) -> Result<()> {
    db.execute("set idle_in_transaction_session_timeout = '10s'; set jit = off").await.map(drop)
}

pub async fn must_be_writable(db: impl Executor<'_, Database = Postgres>) -> Result<()> {
    let query =
        sqlx::query_scalar!(r#"select current_setting('transaction_read_only') = 'off' as "is_writable!""#);
    if query.fetch_one(db).await? { Ok(()) } else { Err(io::Error::other("the server is read-only").into()) }
}

/// An error makes the pool close the connection without waiting for the server.
async fn in_time(check: impl Future<Output = Result<()>>) -> Result<bool> {
    tokio::time::timeout(PING_TIMEOUT, check).await.map_err(io::Error::from)??;
    Ok(true)
}
