//! Scratch databases, in which backups are verified.
//!
//! Whoever uses one holds an advisory lock on its name. The server releases that lock when a controller dies, so any
//! controller can tell an abandoned scratch database from one that is in use, even by another cluster.

use sqlx::{Connection, PgConnection};

use super::{login::Login, server::Server, tenant::Tenant};
use crate::controllers::{
    error::{ReconcileError, Result},
    intervals::RESYNC_INTERVAL,
};

const MARKER: &str = "automat-scratch:";
const CONNECTION_LIMIT: u16 = 5;

/// Runs `work` as the owner of a new, empty database, and then drops that.
pub async fn with_scratch_database<F: Future<Output = Result<()>>>(
    server: &Server,
    work: impl FnOnce(Login) -> F,
) -> Result<()> {
    let id = hex::encode(rand::random::<[u8; 8]>());
    let tenant = Tenant { name: format!("automat_scratch_{id}"), marker: format!("{MARKER}{id}") };
    let password = hex::encode(rand::random::<[u8; 20]>()).into();
    let login =
        Login { server: server.clone(), name: tenant.name.clone(), database: tenant.name.clone(), password };
    let mut lock = server.connect_as_admin().await?;
    sqlx::query("select pg_advisory_lock(hashtext($1))").bind(&tenant.name).execute(&mut lock).await?;
    let attempt = async {
        tenant.ensure(&login, CONNECTION_LIMIT, false).await?;
        tenant.take_public_schema(&login).await?;
        work(login).await
    };
    let outcome = tokio::select! {
        outcome = attempt => outcome,
        error = keep_alive(&mut lock) => Err(error),
    };
    if let Err(error) = tenant.remove(server).await {
        tracing::warn!("The scratch database {} is dropped later: {error}", tenant.name);
    }
    // If the server has restarted meanwhile, a failure says nothing about the work.
    if outcome.is_err() {
        lock.ping().await?;
    }
    _ = lock.close().await;
    outcome
}

/// Keeps an idle timeout from closing the connection. Returns only if it is lost.
async fn keep_alive(db: &mut PgConnection) -> ReconcileError {
    loop {
        tokio::time::sleep(RESYNC_INTERVAL).await;
        if let Err(error) = db.ping().await {
            return error.into();
        }
    }
}

pub async fn remove_abandoned_scratch_databases(server: &Server) -> Result<()> {
    let mut db = server.connect_as_admin().await?;
    // The lock must be tried last, or it would be taken for every role.
    let query = sqlx::query_as!(
        Tenant,
        r#"with scratch as materialized (
               select rolname::text as name, shobj_description(oid, 'pg_authid') as marker from pg_roles
               where rolname ~ '^automat_scratch_' and pg_has_role(oid, 'member'))
           select name as "name!", marker as "marker!" from scratch
           where case when starts_with(marker, $1) then pg_try_advisory_lock(hashtext(name)) end"#,
        MARKER,
    );
    for tenant in query.fetch_all(&mut db).await? {
        tenant.remove(server).await?;
    }
    Ok(db.close().await?)
}
