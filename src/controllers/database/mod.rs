//! `Database`: a database and its owner role on a shared server, and a Secret to reach it with.

mod copies;
mod login;
mod password;
mod patrol;
mod server;
mod tenant;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, ResourceExt,
    runtime::{Controller, reflector::ObjectRef, watcher},
};

use self::{copies::COPY_LABEL, tenant::Tenant};
pub use self::{
    login::Login,
    patrol::Logins,
    server::{Server, run as run_servers},
};
use super::{
    Context,
    backup::{policy, restore::restore},
    reconcile::{
        Managed, Result, SELDOM, derived_name, drive, manage, ours, owned, secret_data, those, write_status,
    },
    units::{now, seconds_since, size_in_words, time},
};
use crate::crd::{
    Conditions, Database, DatabaseBackup, DatabaseServer, DatabaseStatus, Progress, Size, Standing, Team,
};

/// In seconds.
const MEASURE_EVERY: i64 = 60;
const ROOM_FOR_LAST_BACKUP: u16 = 5;

pub async fn run(context: &Arc<Context>) {
    let (client, all) = (&context.client, watcher::Config::default);
    let controller = Controller::new(Api::<Database>::all(client.clone()), all());
    let on_server = those(&controller, |database, server: &DatabaseServer| {
        let chosen = database.status.as_ref().and_then(|status| status.server.as_ref());
        chosen.is_none_or(|name| *name == server.name_any())
    });
    let of_team = those(&controller, |database, team: &Team| {
        !database.spec.copy_to.is_empty()
            && database.metadata.namespace.as_ref() == Some(&team.spec.namespace)
    });
    let of_copy = those(&controller, |database, copy: &Secret| {
        database.metadata.uid.as_ref() == copy.labels().get(COPY_LABEL)
    });
    let of_backup =
        |backup: DatabaseBackup| Some(ObjectRef::new(&backup.spec.database).within(&backup.namespace()?));
    let findings = patrol::findings(context.clone(), controller.store());
    let controller = controller
        .reconcile_on(findings)
        .owns(Api::<Secret>::all(client.clone()), ours())
        .watches(Api::all(client.clone()), all(), on_server)
        .watches(Api::all(client.clone()), all(), of_team)
        .watches(Api::all(client.clone()), all().labels(COPY_LABEL), of_copy)
        .watches(Api::all(client.clone()), all(), of_backup);
    drive(controller, context, manage).await;
}

impl Managed for Database {
    fn conditions(status: &mut DatabaseStatus) -> &mut Conditions {
        &mut status.conditions
    }

    /// The patrol asks for a pass sooner, if there is cause.
    fn rest(status: &DatabaseStatus) -> Duration {
        let until_backup =
            status.next_backup_at.as_ref().and_then(|due| u64::try_from(1 - seconds_since(due)).ok());
        until_backup.map_or(SELDOM, Duration::from_secs).min(SELDOM)
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseStatus) -> Result<Standing> {
        // First, since taking access away must not wait for a server that is down.
        let copy_to = copies::withdraw(context, self, status).await?;
        let secret_name = format!("{}-credentials", self.name_any());
        context.own_secret(self, &secret_name).await?;
        let server = Server::find(context, status.server.as_deref().or(self.spec.server.as_deref())).await?;
        status.backups = Some(server.spec.backup_store.is_some());
        self.record_intent(context, &server, status).await?;

        let (login, limit) = (self.login(context, server, status).await?, connection_limit(self.spec.size));
        self.tenant().provide(&login, limit, status.database.is_some()).await?;
        if let (Some(backup), None) = (&self.spec.from_backup, &status.database) {
            restore(context, self, &login, backup).await?;
            status.restored_from = Some(backup.clone());
        }
        (status.database, status.connection_limit) = (Some(login.name.clone()), Some(limit));
        (status.host, status.port) = (Some(login.server.spec.host.clone()), Some(login.server.spec.port));

        let mut secret = owned(self, "v1", "Secret", &secret_name);
        secret["data"] = secret_data(&login.details());
        context.apply(secret).await?;
        let mut notes = copies::provide(context, self, &secret_name, &login, &copy_to, status).await;
        status.secret = Some(secret_name);

        notes.extend(login.install(&self.spec.extensions).await?);
        notes.extend(policy::follow_schedule(context, self, status).await?);
        self.measure(&login.server, status).await?;
        let message = format!("The database accepts up to {limit} connections. {}", notes.join(" "));
        status.notes = notes;
        context.logins.all().insert(self.uid().unwrap_or_default(), login);
        Ok(Progress::Ready.because("Available", message.trim_end()))
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseStatus) -> Result<()> {
        let uid = self.uid().unwrap_or_default();
        context.logins.all().remove(&uid);
        context.restores.cancel(&uid).await;
        let Some(server) = &status.server else { return Ok(()) };
        let (server, tenant) = (Server::find(context, Some(server)).await?, self.tenant());
        if self.needs_last_backup(context, &server, status).await? {
            // The tenant may have changed its password, and its applications may hold every connection.
            let login = self.login(context, server.clone(), status).await?;
            tenant.provide(&login, connection_limit(self.spec.size) + ROOM_FOR_LAST_BACKUP, true).await?;
            policy::take_last(context, self).await?;
        }
        tenant.remove(&server).await?;
        copies::remove_except(context, self, &[]).await
    }
}

impl Database {
    pub(super) async fn login(
        &self,
        context: &Context,
        server: Server,
        status: &DatabaseStatus,
    ) -> Result<Login> {
        let tenant = self.tenant();
        let password = password::derive(context, &tenant.marker, status.rotations).await?;
        Ok(Login { server, name: tenant.name, password })
    }

    /// Writes down what is about to be done on the server, so that a crash cannot lose or repeat it.
    async fn record_intent(
        &self,
        context: &Context,
        server: &Server,
        status: &mut DatabaseStatus,
    ) -> Result<()> {
        let asked = &self.spec.password_rotation;
        let intent = if status.server.is_none() {
            Progress::Reconciling
                .because("Creating", format!("Making the database on server {}.", server.name))
        } else if asked.is_some() && *asked != status.password_rotation {
            // Counted, so that a value that comes back does not bring an old password with it.
            status.rotations = Some(status.rotations.unwrap_or_default().saturating_add(1));
            Progress::Reconciling.because("Rotating", "Changing the password.")
        } else {
            return Ok(());
        };
        (status.server, status.password_rotation) = (Some(server.name.clone()), asked.clone());
        status.conditions = status.conditions.updated(self.metadata.generation, &intent);
        write_status(&context.beside(self), self, status).await
    }

    /// Traffic changes the figures all the time, and each change would be a write.
    async fn measure(&self, server: &Server, status: &mut DatabaseStatus) -> Result<()> {
        if status.measured_at.as_ref().is_none_or(|then| seconds_since(then) >= MEASURE_EVERY) {
            let (bytes, connections) = self.tenant().measure(server).await?;
            let figures = (Some(size_in_words(bytes)), Some(connections));
            if (&status.size_on_disk, status.connections) != (&figures.0, figures.1) {
                ((status.size_on_disk, status.connections), status.measured_at) = (figures, time(now()));
            }
        }
        Ok(())
    }

    async fn needs_last_backup(
        &self,
        context: &Context,
        server: &Server,
        status: &DatabaseStatus,
    ) -> Result<bool> {
        Ok(status.database.is_some()
            && server.spec.backup_store.is_some()
            && self.annotations().get(policy::SKIP_LAST).is_none_or(|skip| skip != "true")
            // Nothing can be created in a namespace that is being deleted.
            && !context.is_namespace_going(self).await?
            && self.tenant().exists(server).await?)
    }

    fn tenant(&self) -> Tenant {
        let (namespace, name) = (self.namespace().unwrap_or_default(), self.name_any());
        // Names that begin with pg_ are PostgreSQL's own.
        let stem = if name == "pg" || name.starts_with("pg-") || name.starts_with("pg.") {
            format!("db-{name}")
        } else {
            name.clone()
        };
        Tenant {
            name: derived_name(&stem, &[&namespace, &name]).replace('-', "_"),
            marker: format!("automat:{}", self.uid().unwrap_or_default()),
        }
    }
}

fn connection_limit(size: Size) -> u16 {
    match size {
        Size::Small => 20,
        Size::Medium => 50,
        Size::Large => 100,
    }
}
