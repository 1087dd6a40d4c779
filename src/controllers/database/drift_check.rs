//! Finds databases that have changed on their server since they were last reconciled.
//!
//! A database server cannot be watched, so every database is checked periodically, over one session for each server. The
//! check only reads, so it cannot race with a reconcile. Any difference triggers a reconcile, which repairs or reports it.

use std::{collections::BTreeMap, sync::Arc};

use futures::{Stream, StreamExt, stream};
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::usage;
use crate::{
    controllers::{
        context::Context,
        credentials::{is_admin_secret_unchanged, tenant_login, tenant_of},
        error::Result,
        intervals::{RECONCILE_TIMEOUT, RESYNC_INTERVAL},
        postgres::{Login, connection_limit},
    },
    crd::Database,
};

/// The password and the extensions can only be checked by logging in as the tenant. On a server with more databases than
/// this, they take turns.
const MAX_LOGINS_PER_ROUND: usize = 30;

/// Each with the login from its last successful reconcile.
type Reconciled = Vec<(Arc<Database>, Login)>;

/// An endless stream of the databases that need a reconcile.
pub fn drifted_databases(
    context: Arc<Context>,
    databases: Store<Database>,
) -> impl Stream<Item = ObjectRef<Database>> {
    let rounds = stream::iter(0..).then(async |round| {
        tokio::time::sleep(RESYNC_INTERVAL).await;
        round
    });
    let drifted = rounds.flat_map(move |round| {
        let mut all = databases.state();
        all.sort_by_key(|database| database.uid());
        context.logins.keep_only(&all.iter().filter_map(|database| database.uid()).collect());
        let mut unreconciled = Vec::new();
        let mut by_server = BTreeMap::<_, Reconciled>::new();
        for database in all {
            // The login of a database that is not ready can be out of date, and must not open the server's session.
            let is_ready = database.status.as_ref().is_some_and(|status| status.conditions.is_ready());
            match context.logins.get(&database.uid().unwrap_or_default()).filter(|_| is_ready) {
                Some(login) => {
                    by_server.entry(login.server.name.clone()).or_default().push((database, login))
                }
                None => unreconciled.push(database),
            }
        }
        let checks: stream::FuturesUnordered<_> = by_server
            .into_values()
            .map(|databases| drifted_on_server(context.clone(), databases, round))
            .collect();
        stream::iter(unreconciled).chain(checks.flat_map(stream::iter))
    });
    drifted.map(|database| ObjectRef::from_obj(&*database))
}

/// A check that fails or times out counts as a difference, so that the reconcile reports the cause.
async fn drifted_on_server(context: Arc<Context>, databases: Reconciled, round: usize) -> Vec<Arc<Database>> {
    let count = databases.len();
    let mut admin = match databases.first() {
        Some((_, login)) => login.server.connect_as_admin().await.ok(),
        None => None,
    };
    let mut drifted = Vec::new();
    for (position, (database, login)) in databases.into_iter().enumerate() {
        let should_log_in = has_turn(position, count, round);
        if let Some(session) = &mut admin {
            match timeout(RECONCILE_TIMEOUT, is_in_sync(&context, session, &database, &login, should_log_in))
                .await
            {
                Ok(Ok(true)) => continue,
                Ok(_) => {}
                Err(_) => admin = None,
            }
        }
        drifted.push(database);
    }
    if let Some(session) = admin {
        _ = session.close().await;
    }
    drifted
}

/// Whether this round logs in to the database at `position`, of `count` on its server.
fn has_turn(position: usize, count: usize, round: usize) -> bool {
    let turns = count.div_ceil(MAX_LOGINS_PER_ROUND);
    position % turns == round % turns
}

/// Whether a reconcile would change nothing, either on the server or in the status.
async fn is_in_sync(
    context: &Context,
    admin: &mut PgConnection,
    database: &Database,
    login: &Login,
    should_log_in: bool,
) -> Result<bool> {
    let Some(status) = &database.status else { return Ok(false) };
    let server = &login.server;
    let is_healthy = status.notes.is_empty()
        && is_admin_secret_unchanged(context, server).await?
        && tenant_login(context, database, server.clone(), status).await?.secret_values()
            == login.secret_values()
        && tenant_of(database).is_in_sync(admin, connection_limit(database.spec.size)).await?
        && (!should_log_in || login.has_extensions(&database.spec.extensions).await?);
    if !is_healthy {
        return Ok(false);
    }
    let mut updated = status.clone();
    usage::update(database, admin, &mut updated).await?;
    Ok(updated == *status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_has_few_logins_and_each_database_has_its_turn() {
        for (count, rounds) in [(1, 1), (30, 1), (31, 2), (300, 10)] {
            let logins =
                |round| (0..count).filter(|position| has_turn(*position, count, round)).collect::<Vec<_>>();
            let rounds: Vec<_> = (7..7 + rounds).map(logins).collect();
            assert!(rounds.iter().all(|logins| logins.len() <= 30), "{count}");
            let mut visited = rounds.concat();
            visited.sort();
            assert_eq!(visited, Vec::from_iter(0..count));
        }
    }
}
