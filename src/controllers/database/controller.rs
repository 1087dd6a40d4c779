//! Reconciles a `Database`: creates or repairs its role, database and Secret, and drops them when it is
//! deleted.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, ResourceExt,
    runtime::{Controller, reflector::ObjectRef, watcher},
};
use sqlx::Connection;

use super::{
    claim, deletion, drift_check, logins,
    secret_copies::{self, COPY_LABEL},
    usage,
};
use crate::{
    controllers::{
        backup,
        children::{managed_objects, owned_manifest, secret_data},
        context::Context,
        credentials::{find_server, tenant_login, tenant_of},
        error::Result,
        intervals::SLOW_RESYNC_INTERVAL,
        postgres::{Server, connection_limit},
        reconcile::{Reconcile, reconcile_with_finalizer, related_objects, run_controller, write_status},
        units::seconds_since,
    },
    crd::{
        Conditions, Database, DatabaseBackup, DatabaseServer, DatabaseStatus, Progress, ReconcileOutcome,
        Team,
    },
};

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let all = watcher::Config::default;
    let controller = Controller::new(Api::<Database>::all(client.clone()), all());
    let by_server = related_objects(&controller, |database, server: &DatabaseServer| {
        let assigned = database.status.as_ref().and_then(|status| status.server.as_ref());
        assigned.is_none_or(|name| *name == server.name_any())
    });
    // An edit can also take a namespace away from a team, so it concerns every database that has a copy.
    let by_team = related_objects(&controller, |database, _: &Team| !database.spec.copy_to.is_empty());
    let by_copy = related_objects(&controller, |database, copy: &Secret| {
        database.metadata.uid.as_ref() == copy.labels().get(COPY_LABEL)
    });
    let by_backup =
        |backup: DatabaseBackup| Some(ObjectRef::new(&backup.spec.database).within(&backup.namespace()?));
    let drifted = drift_check::drifted_databases(context.clone(), controller.store());
    let controller = controller
        .reconcile_on(drifted)
        .owns(Api::<Secret>::all(client.clone()), managed_objects())
        .watches(Api::all(client.clone()), all(), by_server)
        .watches(Api::all(client.clone()), all(), by_team)
        .watches(Api::all(client.clone()), all().labels(COPY_LABEL), by_copy)
        .watches(Api::all(client.clone()), all(), by_backup);
    run_controller(controller, context, reconcile_with_finalizer).await;
}

impl Reconcile for Database {
    fn conditions(status: &mut DatabaseStatus) -> &mut Conditions {
        &mut status.conditions
    }

    /// Waits until the next scheduled backup at the latest. The drift check triggers an earlier reconcile if
    /// one is needed.
    fn resync_interval(status: &DatabaseStatus) -> Duration {
        let until_backup =
            status.next_backup_at.as_ref().and_then(|due| u64::try_from(1 - seconds_since(due)).ok());
        until_backup.map_or(SLOW_RESYNC_INTERVAL, Duration::from_secs).min(SLOW_RESYNC_INTERVAL)
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseStatus) -> Result<ReconcileOutcome> {
        // This comes first, because revoking access must not wait for a server that is down.
        let copy_to = secret_copies::remove_disallowed(context, self, status).await?;
        let secret_name = format!("{}-credentials", self.name_any());
        context.owned_secret(self, &secret_name).await?;
        let earlier = claim::earlier_server(context, self).await?;
        let server =
            find_server(context, status.server.as_deref().or(self.spec.server.as_deref()).or(earlier))
                .await?;
        status.backups = Some(server.spec.backup_store.is_some());
        self.record_intent(context, &server, status).await?;
        claim::take_over_existing(context, self, &server, status).await?;

        let login = tenant_login(context, self, server, status).await?;
        let limit = connection_limit(self.spec.size);
        let tenant = tenant_of(self);
        tenant.ensure(&login, limit, status.database.is_some()).await?;
        if status.database.is_some() {
            logins::disable_strays(context, self, &login).await?;
        } else {
            tenant.take_public_schema(&login).await?;
            if let Some(backup) = &self.spec.from_backup {
                logins::create_roles(context, self, &login).await?;
                backup::restore(context, self, &login, backup).await?;
                status.restored_from = Some(backup.clone());
            }
            // Record that there may be data before anyone gets the password. Without this, no last backup is taken.
            status.database = Some(login.name.clone());
            write_status(&context.namespaced_api(self), self, status).await?;
        }
        // The first Secret is recorded only after this, so a crash in between repeats it.
        if status.secret.is_none() {
            backup::remove_grant(context, self).await?;
        }
        claim::record(context, self, &login.server).await?;
        status.private_ca = Some(login.server.has_private_ca());
        status.connection_limit = Some(limit);
        status.host = Some(login.server.spec.host.clone());
        status.port = Some(login.server.spec.port);

        let mut secret = owned_manifest(self, "v1", "Secret", &secret_name);
        secret["data"] = secret_data(&login.secret_values());
        context.apply(secret).await?;
        let mut notes = secret_copies::ensure(context, self, &secret_name, &login, &copy_to, status).await;
        status.secret = Some(secret_name);

        notes.extend(login.set_up(&self.spec.extensions).await?);
        notes.extend(backup::follow_schedule(context, self, status).await?);
        let mut admin = login.server.connect_as_admin().await?;
        usage::update(self, &mut admin, status).await?;
        admin.close().await?;
        let message = format!("The database accepts up to {limit} connections. {}", notes.join(" "));
        status.notes = notes;
        context.logins.insert(self.uid().unwrap_or_default(), login);
        Ok(Progress::Ready.because("Available", message.trim_end()))
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseStatus) -> Result<()> {
        deletion::clean_up(context, self, status).await
    }
}

impl Database {
    /// Records a creation or a password rotation in the status before it starts, so that a crash can neither
    /// lose nor repeat it.
    async fn record_intent(
        &self,
        context: &Context,
        server: &Server,
        status: &mut DatabaseStatus,
    ) -> Result<()> {
        let requested = &self.spec.password_rotation;
        let intent = if status.server.is_none() {
            Progress::Reconciling
                .because("Creating", format!("Creating the database on server {}.", server.name))
        } else if requested.is_some() && *requested != status.password_rotation {
            // The password depends on a counter, so reusing an earlier `passwordRotation` value does not
            // bring an old password back.
            status.rotations = Some(status.rotations.unwrap_or_default().saturating_add(1));
            Progress::Reconciling.because("Rotating", "Changing the password.")
        } else {
            return Ok(());
        };
        status.server = Some(server.name.clone());
        status.password_rotation = requested.clone();
        status.conditions = status.conditions.updated(self.metadata.generation, &intent);
        write_status(&context.namespaced_api(self), self, status).await
    }
}
