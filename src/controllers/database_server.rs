//! The `DatabaseServer` controller reports whether a server can take new databases.

use std::sync::Arc;

use kube::{
    Api,
    runtime::{Controller, controller::Action, watcher},
};
use sqlx::Connection;

use super::{
    context::Context,
    credentials::load_server,
    error::Result,
    intervals::RESYNC_INTERVAL,
    reconcile::{requeue, run_controller, write_status},
};
use crate::crd::{DatabaseServer, DatabaseServerStatus, Progress, ReconcileOutcome};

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
    let state = check_server(&context, &server, &mut status).await.unwrap_or_else(|error| error.state());
    status.conditions = status.conditions.updated(server.metadata.generation, &state);
    write_status(&Api::all(context.client.clone()), &*server, &status).await?;
    Ok(requeue(&state, RESYNC_INTERVAL))
}

async fn check_server(
    context: &Context,
    server: &DatabaseServer,
    status: &mut DatabaseServerStatus,
) -> Result<ReconcileOutcome> {
    let mut db = load_server(context, server).await?.connect_as_admin().await?;
    let row = sqlx::query!(
        r#"select current_setting('server_version') as "version!",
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
    if status.open_databases.is_empty() {
        return Ok(Progress::Ready.because("Available", "It takes new databases."));
    }
    let open = status.open_databases.join(", ");
    let message = format!(
        "Every tenant can connect to {open}. As their owner, REVOKE ALL ON DATABASE name FROM PUBLIC."
    );
    Ok(Progress::Ready.because("OpenDatabases", message))
}
