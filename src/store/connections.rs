//! Connection pools. The portal's outlasts a failover.
//!
//! sqlx ignores `target_session_attrs`, and has neither TCP keepalive nor a timeout for its own pings. A connection that
//! goes silent can therefore keep its place in a pool for ever, so after an outage the whole pool is replaced.

use std::{
    io,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use anyhow::Context;
use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool, PgTransaction, Postgres,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::Result;

/// A connection that has been idle for less than this is used without a ping.
const MAX_IDLE_WITHOUT_PING: Duration = Duration::from_secs(1);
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

/// The portal's pool. It opens only connections that can write.
#[derive(Clone)]
pub struct Pool(Arc<RwLock<PgPool>>);

impl Pool {
    pub fn new(url: &str) -> anyhow::Result<Self> {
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
                    if connection.idle_for > MAX_IDLE_WITHOUT_PING {
                        // An error makes the pool close the connection without waiting for the server.
                        tokio::time::timeout(PING_TIMEOUT, db.ping()).await.map_err(io::Error::from)??;
                    }
                    Ok(true)
                })
            });
        Ok(Self(Arc::new(pool.connect_lazy_with(options(url)?).into())))
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        self.current().acquire().await
    }

    pub async fn begin(&self) -> Result<PgTransaction<'static>> {
        self.current().begin().await
    }

    /// Stops using every connection that is open now. Work that holds one can still finish.
    pub fn reconnect(&self) {
        let fresh = self.separate();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = fresh;
    }

    /// An empty pool with the same settings.
    pub fn separate(&self) -> PgPool {
        let current = self.current();
        current.options().clone().connect_lazy_with((*current.connect_options()).clone())
    }

    fn current(&self) -> PgPool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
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
