//! Finds databases that have changed on their server since they were last reconciled.
//!
//! A database server cannot be watched, so every database is checked periodically. The check only reads, so
//! it cannot race with a reconcile. Any difference triggers a reconcile, which repairs or reports it.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};

use super::usage;
use crate::{
    controllers::{
        context::Context,
        credentials::{is_admin_secret_unchanged, tenant_login, tenant_of},
        error::Result,
        intervals::{RECONCILE_TIMEOUT, RESYNC_INTERVAL},
        postgres::connection_limit,
    },
    crd::Database,
};

const MAX_CONCURRENT_CHECKS: usize = 8;

/// An endless stream of the databases that need a reconcile.
pub fn drifted_databases(
    context: Arc<Context>,
    databases: Store<Database>,
) -> impl Stream<Item = ObjectRef<Database>> {
    let ticks = stream::repeat(()).then(|()| tokio::time::sleep(RESYNC_INTERVAL));
    let shared = context.clone();
    let rounds = ticks.flat_map(move |()| {
        let all = databases.state();
        shared.logins.keep_only(&all.iter().filter_map(|database| database.uid()).collect());
        stream::iter(all)
    });
    let checks = rounds.map(move |database| {
        let context = context.clone();
        async move {
            match tokio::time::timeout(RECONCILE_TIMEOUT, is_in_sync(&context, &database)).await {
                Ok(Ok(true)) => None,
                // A check that fails or times out also triggers a reconcile, which reports the cause.
                _ => Some(ObjectRef::from_obj(&*database)),
            }
        }
    });
    checks.buffer_unordered(MAX_CONCURRENT_CHECKS).filter_map(std::future::ready)
}

/// Whether a reconcile would change nothing, either on the server or in the status.
async fn is_in_sync(context: &Context, database: &Database) -> Result<bool> {
    let Some(login) = context.logins.get(&database.uid().unwrap_or_default()) else { return Ok(false) };
    let Some(status) = &database.status else { return Ok(false) };
    let server = &login.server;
    let is_healthy = status.conditions.is_true("Ready")
        && status.notes.is_empty()
        && is_admin_secret_unchanged(context, server).await?
        && tenant_login(context, database, server.clone(), status).await?.secret_values()
            == login.secret_values()
        && tenant_of(database).is_in_sync(server, connection_limit(database.spec.size)).await?
        && login.has_extensions(&database.spec.extensions).await?;
    if !is_healthy {
        return Ok(false);
    }
    let mut updated = status.clone();
    usage::update(database, server, &mut updated).await?;
    Ok(updated == *status)
}
