//! Reconciles a `DatabaseLogin`: creates or repairs its role, privileges and Secret, and drops the role when it is deleted.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, ResourceExt,
    runtime::{Controller, watcher},
};
use sqlx::Connection;

use super::{
    children::{managed_objects, owned_manifest, secret_data},
    context::Context,
    credentials::{extra_login, extra_role_of, find_server, tenant_login},
    error::Result,
    postgres::{ExtraRole, Login},
    reconcile::{Reconcile, reconcile_with_finalizer, related_objects, run_controller, write_status},
};
use crate::crd::{
    Conditions, Database, DatabaseLogin, DatabaseLoginStatus, DatabaseServer, Progress, ReconcileOutcome,
};

/// How soon a change to the role or its privileges is reverted. Each check takes three connections.
const RESYNC_INTERVAL: Duration = Duration::from_mins(5);

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let all = watcher::Config::default;
    let controller = Controller::new(Api::<DatabaseLogin>::all(client.clone()), all());
    let by_database = related_objects(&controller, |login, database: &Database| {
        let is_ready = login.status.as_ref().is_some_and(|status| status.conditions.is_ready());
        (&login.metadata.namespace, Some(&login.spec.database))
            == (&database.metadata.namespace, database.metadata.name.as_ref())
            && !(is_ready && is_usable(database))
    });
    let by_server = related_objects(&controller, |login, server: &DatabaseServer| {
        login.status.as_ref().is_some_and(|status| status.server == server.metadata.name)
    });
    let controller = controller
        .owns(Api::<Secret>::all(client.clone()), managed_objects())
        .watches(Api::all(client.clone()), all(), by_database)
        .watches(Api::all(client.clone()), all(), by_server);
    run_controller(controller, context, reconcile_with_finalizer).await;
}

fn is_usable(database: &Database) -> bool {
    database.metadata.deletion_timestamp.is_none()
        && database.status.as_ref().is_some_and(|status| status.conditions.is_ready())
}

impl Reconcile for DatabaseLogin {
    fn conditions(status: &mut DatabaseLoginStatus) -> &mut Conditions {
        &mut status.conditions
    }

    fn resync_interval(_: &DatabaseLoginStatus) -> Duration {
        RESYNC_INTERVAL
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseLoginStatus) -> Result<ReconcileOutcome> {
        let secret_name = format!("{}-login", self.name_any());
        context.owned_secret(self, &secret_name).await?;
        let owner = self.owner(context).await?;
        let role = extra_role_of(self);
        let is_granted =
            status.conditions.is_ready() && status.conditions.observed_generation == self.metadata.generation;
        // Record the server first, so that `clean_up` finds the role even after a crash.
        status.server = Some(owner.server.name.clone());
        // A status without conditions would read as unknown.
        if status.conditions.conditions.is_empty() {
            let intent = Progress::Reconciling.because("Creating", "Creating the login.");
            status.conditions = status.conditions.updated(self.metadata.generation, &intent);
        }
        write_status(&context.namespaced_api(self), self, status).await?;

        let login = extra_login(context, self, owner.server.clone()).await?;
        role.ensure(&login).await?;
        match role.grant(&owner, self.spec.access).await? {
            Some(notes) => status.notes = notes,
            None if is_granted => {}
            None => {
                let message =
                    "Its privileges cannot be set while every connection of the database's owner is in use.";
                return Ok(Progress::Unavailable.because("NoFreeConnection", message));
            }
        }
        let mut secret = owned_manifest(self, "v1", "Secret", &secret_name);
        secret["data"] = secret_data(&login.secret_values());
        context.apply(secret).await?;
        status.username = Some(role.name);
        status.secret = Some(secret_name);
        status.private_ca = Some(login.server.has_private_ca());
        let message = format!(
            "It has {} access to {}. {}",
            self.spec.access,
            self.spec.database,
            status.notes.join(" ")
        );
        Ok(Progress::Ready.because("Available", message.trim_end()))
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseLoginStatus) -> Result<()> {
        let Some(server) = &status.server else { return Ok(()) };
        let mut db = find_server(context, Some(server)).await?.connect_as_admin().await?;
        let role = extra_role_of(self);
        if ExtraRole::all_of(&mut db, &role.database).await?.iter().any(|found| found.name == role.name) {
            role.disable(&mut db).await?;
            // The role can no longer log in. If it keeps its privileges, it is renamed, and goes with the database.
            if let Err(error) = async { role.revoke(&self.owner(context).await?).await }.await {
                tracing::info!("The disabled role {} keeps its privileges: {error}", role.name);
            }
            role.remove(&mut db).await?;
        }
        Ok(db.close().await?)
    }
}

impl DatabaseLogin {
    /// The login of the database's owner. Only a database in the same namespace counts, which limits a team to its own.
    async fn owner(&self, context: &Context) -> Result<Login> {
        let name = &self.spec.database;
        let Some(database) = context.namespaced_api::<Database>(self).get_opt(name).await? else {
            return Err(Progress::Stalled
                .because("NoDatabase", format!("There is no Database called {name} here."))
                .into());
        };
        if database.metadata.deletion_timestamp.is_some() {
            return Err(Progress::Stalled
                .because("NoDatabase", format!("The Database {name} is being deleted."))
                .into());
        }
        let status = database.status.clone().unwrap_or_default();
        if !is_usable(&database) {
            let is_on_its_way =
                status.conditions.conditions.is_empty() || status.conditions.is_true("Reconciling");
            let progress = if is_on_its_way { Progress::Reconciling } else { Progress::Unavailable };
            let message = format!("Waiting for the Database {name}. {}", status.conditions.message());
            return Err(progress.because("WaitingForDatabase", message.trim_end()).into());
        }
        let server = find_server(context, status.server.as_deref()).await?;
        tenant_login(context, &database, server, &status).await
    }
}
