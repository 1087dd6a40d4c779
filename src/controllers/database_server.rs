//! The `DatabaseServer` controller reports whether a server can take new databases and back them up, and which of its
//! databases no object owns. It also drops the scratch databases that a crash has left behind.

use std::{collections::HashSet, sync::Arc};

use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{Controller, controller::Action, watcher},
};
use sqlx::Connection;

use super::{
    backup::{Client, check_store},
    context::Context,
    credentials::load_server,
    error::Result,
    intervals::{RECONCILE_TIMEOUT, RESYNC_INTERVAL},
    postgres::{Server, Tenant, remove_abandoned_scratch_databases, tenants_on},
    reconcile::{requeue, run_controller, write_status},
};
use crate::crd::{
    DROP_UNCLAIMED, Database, DatabaseServer, DatabaseServerStatus, Progress, ReconcileOutcome,
    UnclaimedDatabase,
};

/// Bounds the size of the status.
const MAX_LISTED: usize = 200;

pub async fn run(context: &Arc<Context>) {
    run_controller(
        Controller::new(Api::all(context.client.clone()), watcher::Config::default()),
        context,
        reconcile,
    )
    .await;
}

async fn reconcile(server: Arc<DatabaseServer>, context: Arc<Context>) -> Result<Action> {
    let mut status = server.status.clone().unwrap_or_default();
    let state =
        match tokio::time::timeout(RECONCILE_TIMEOUT, check_server(&context, &server, &mut status)).await {
            Ok(checked) => checked.unwrap_or_else(|error| error.state()),
            Err(_) => {
                Progress::Unavailable.because("TimedOut", "The server or its backup store does not respond.")
            }
        };
    status.conditions = status.conditions.updated(server.metadata.generation, &state);
    write_status(&Api::all(context.client.clone()), &*server, &status).await?;
    Ok(requeue(&state, RESYNC_INTERVAL))
}

async fn check_server(
    context: &Context,
    server: &DatabaseServer,
    status: &mut DatabaseServerStatus,
) -> Result<ReconcileOutcome> {
    let loaded = load_server(context, server).await?;
    let mut db = loaded.connect_as_admin().await?;
    let row = sqlx::query!(
        r#"select current_setting('server_version') as "version!", current_setting('server_version_num')::int / 10000 as "major_version!",
                  rolsuper or (rolcreatedb and rolcreaterole) as "able!",
                  array(select datname::text from pg_database
                        where datallowconn and has_database_privilege('public', oid, 'connect') order by 1) as "open!"
           from pg_roles where rolname = current_user"#
    )
    .fetch_one(&mut db)
    .await?;
    db.close().await?;
    status.version = Some(row.version);
    status.open_databases = row.open;
    if !row.able {
        return Ok(Progress::Stalled.because("AdminTooWeak", "The admin role needs CREATEDB and CREATEROLE."));
    }
    remove_abandoned_scratch_databases(&loaded).await?;
    status.unclaimed_databases = unclaimed_databases(context, server, &loaded).await?;
    status.client_version = None;
    if let Some(store) = &server.spec.backup_store {
        status.client_version =
            Some(Client::find(&context.settings, row.major_version.unsigned_abs()).await?.major_version);
        // Stalled, so that a broken store is not tried every few seconds.
        check_store(context, store)
            .await
            .map_err(|error| Progress::Stalled.because("StoreUnavailable", error.to_string()))?;
    }
    if status.open_databases.is_empty() {
        return Ok(Progress::Ready.because("Available", "It takes new databases."));
    }
    let open = status.open_databases.join(", ");
    let message = format!(
        "Every tenant can connect to {open}. As their owner, REVOKE ALL ON DATABASE name FROM PUBLIC."
    );
    Ok(Progress::Ready.because("OpenDatabases", message))
}

/// Lists the databases that no object in this cluster owns, after dropping those that the server's annotation names.
async fn unclaimed_databases(
    context: &Context,
    object: &DatabaseServer,
    server: &Server,
) -> Result<Vec<UnclaimedDatabase>> {
    let mut unclaimed = tenants_on(server, None).await?;
    // The cache has every database that is ready, so a quiet server costs no API request.
    unclaimed.retain(|tenant| context.logins.get(&tenant.id).is_none());
    if !unclaimed.is_empty() {
        let databases =
            Api::<Database>::all(context.client.clone()).list_metadata(&ListParams::default()).await?;
        let owners: HashSet<_> = databases.iter().filter_map(ResourceExt::uid).collect();
        unclaimed.retain(|tenant| !owners.contains(&tenant.id));
    }
    let named = object.annotations().get(DROP_UNCLAIMED).map_or("", String::as_str);
    // A database that was not released may belong to another cluster.
    let is_doomed = |tenant: &mut UnclaimedDatabase| {
        named.split(',').any(|id| id.trim() == tenant.id) && tenant.released.is_some()
    };
    for tenant in unclaimed.extract_if(.., is_doomed).collect::<Vec<_>>() {
        tracing::warn!(
            "Dropping the unclaimed database {} on the server {}, as its annotation asks",
            tenant.name,
            server.name
        );
        Tenant::owned_by(tenant.name, &tenant.id).remove(server).await?;
    }
    unclaimed.truncate(MAX_LISTED);
    Ok(unclaimed)
}
