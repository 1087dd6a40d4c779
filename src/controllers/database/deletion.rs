//! Decides what becomes of a deleted `Database`'s data. Automat destroys no last copy.
//!
//! | The object goes | The database |
//! |---|---|
//! | With its namespace or its CRD | Stays on the server, released |
//! | With a waiver, or on a server that has no store | Is dropped |
//! | Otherwise | Is closed to applications, backed up, verified and then dropped. If that fails, it is opened again. |

use kube::ResourceExt;

use super::secret_copies;
use crate::{
    controllers::{
        backup::{FinalBackup, discard_final_backup, remove_grant, take_final_backup},
        context::Context,
        credentials::{find_server, tenant_login, tenant_of},
        error::{ReconcileError, Result},
        postgres::{Server, connection_limit},
        reconcile::write_status,
        units::{from_unix_seconds, now, seconds_since},
    },
    crd::{Database, DatabaseStatus, Progress, SKIP_FINAL_BACKUP},
};

/// Connections added to the limit, so that the last backup can connect.
const FINAL_BACKUP_CONNECTIONS: u16 = 5;
const MIN_RETRY_SECONDS: i64 = 60;
/// After a failure, the database stays open this many times as long as it was closed, so that its team can repair it.
const OPEN_TO_CLOSED_RATIO: i64 = 4;

pub async fn clean_up(context: &Context, database: &Database, status: &mut DatabaseStatus) -> Result<()> {
    let uid = database.uid().unwrap_or_default();
    context.logins.remove(&uid);
    context.restores.cancel(&uid).await;
    remove_grant(context, database).await?;
    if let Some(server) = status.server.clone() {
        let is_waived = database.annotations().get(SKIP_FINAL_BACKUP).is_some_and(|skip| skip == "true");
        let may_have_data = status.database.is_some() && !is_waived;
        if may_have_data && context.is_swept_away(database).await? {
            release(context, database, &server, status).await;
        } else {
            let server = find_server(context, Some(&server)).await?;
            let tenant = tenant_of(database);
            if may_have_data && server.spec.backup_store.is_some() && tenant.exists(&server).await? {
                back_up(context, database, &server, status).await?;
            }
            tenant.remove(&server).await?;
        }
    }
    context.final_verifications.cancel(&uid).await;
    secret_copies::remove_except(context, database, &[]).await
}

/// The data stays whether or not this succeeds, so a server that is down or gone does not hold up the deletion.
async fn release(context: &Context, database: &Database, server: &str, status: &DatabaseStatus) {
    let object = format!("{}/{}", database.namespace().unwrap_or_default(), database.name_any());
    let attempt =
        async { tenant_of(database).release(&find_server(context, Some(server)).await?, &object).await };
    let problem = attempt.await.err().map(|error| format!(" It is not marked as released: {error}"));
    tracing::warn!(
        "The Database {object} went with its namespace or CRD, so {} stays on the server {server}.{}",
        status.database.as_deref().unwrap_or_default(),
        problem.unwrap_or_default()
    );
}

/// Returns `Ok` only once a backup that has every committed row has been restored.
async fn back_up(
    context: &Context,
    database: &Database,
    server: &Server,
    status: &mut DatabaseStatus,
) -> Result<()> {
    let api = context.namespaced_api(database);
    if status.closed_at.is_none() {
        let is_due = status.retry_at.as_ref().is_none_or(|at| seconds_since(at) >= 0);
        if !is_due || !discard_final_backup(context, database).await? {
            set_password(context, database, server, status).await?;
            return Err(if status.retry_at.is_some() { blocked(status) } else { waiting("Taking") });
        }
        status.closed_at = from_unix_seconds(now());
        status.backup_failure = None;
        write_status(&api, database, status).await?;
    }
    set_password(context, database, server, status).await?;
    tenant_of(database).lock_out_applications(server).await?;
    match take_final_backup(context, database).await? {
        FinalBackup::Verified => Ok(()),
        FinalBackup::Dumping => Err(waiting("Taking")),
        FinalBackup::Verifying => Err(waiting("Verifying")),
        FinalBackup::Failed(cause) => {
            let closed_for = status.closed_at.take().map_or(0, |at| seconds_since(&at));
            status.retry_at =
                from_unix_seconds(now() + MIN_RETRY_SECONDS.max(closed_for * OPEN_TO_CLOSED_RATIO));
            status.backup_failure = Some(cause);
            // Record that the backup no longer counts before applications can write again.
            write_status(&api, database, status).await?;
            set_password(context, database, server, status).await?;
            Err(blocked(status))
        }
    }
}

/// Gives the owner the password that the status calls for, which closes the database or opens it.
async fn set_password(
    context: &Context,
    database: &Database,
    server: &Server,
    status: &DatabaseStatus,
) -> Result<()> {
    let login = tenant_login(context, database, server.clone(), status).await?;
    tenant_of(database)
        .ensure(&login, connection_limit(database.spec.size) + FINAL_BACKUP_CONNECTIONS, true)
        .await
}

fn waiting(activity: &str) -> ReconcileError {
    Progress::Reconciling
        .because("TakingLastBackup", format!("{activity} the last backup. Applications cannot connect."))
        .into()
}

fn blocked(status: &DatabaseStatus) -> ReconcileError {
    let message = format!(
        "The database stays, because it has no last backup. {} The backup is tried again. To delete the database without one, run the action Waive the last backup, or set the annotation {SKIP_FINAL_BACKUP}=true.",
        status.backup_failure.as_deref().unwrap_or_default()
    );
    Progress::Unavailable.because("LastBackupFailed", message).into()
}
