//! `Database`: a database and its owner role on a shared server, and a Secret to reach it with.

mod password;
mod server;
mod tenant;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, ResourceExt,
    runtime::{Controller, reflector::ObjectRef, watcher},
};
use secrecy::ExposeSecret;

pub use self::server::run as run_servers;
use self::{server::Server, tenant::Tenant};
use super::{
    Context,
    reconcile::{Managed, Result, derived_name, drive, manage, ours, owned, secret_data, write_status},
};
use crate::crd::{Conditions, Database, DatabaseServer, DatabaseStatus, Progress, Size, Standing};

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let controller = Controller::new(Api::<Database>::all(client.clone()), watcher::Config::default());
    let databases = controller.store();
    let on_server = move |server: DatabaseServer| {
        let concerned = |database: &Arc<Database>| {
            database
                .status
                .as_ref()
                .and_then(|status| status.server.as_ref())
                .is_none_or(|name| *name == server.name_any())
        };
        databases
            .state()
            .into_iter()
            .filter(concerned)
            .map(|database| ObjectRef::from_obj(&*database))
            .collect::<Vec<_>>()
    };
    let controller = controller.owns(Api::<Secret>::all(client.clone()), ours()).watches(
        Api::all(client.clone()),
        watcher::Config::default(),
        on_server,
    );
    drive(controller, context, manage).await;
}

impl Managed for Database {
    fn conditions(status: &mut DatabaseStatus) -> &mut Conditions {
        &mut status.conditions
    }

    async fn apply(&self, context: &Context, status: &mut DatabaseStatus) -> Result<Standing> {
        let secret_name = format!("{}-credentials", self.name_any());
        context.own_secret(self, &secret_name).await?;
        let server = Server::find(context, status.server.as_deref().or(self.spec.server.as_deref())).await?;
        // Recorded first, so that clean-up knows where to look even after a crash.
        if status.server.replace(server.name.clone()).is_none() {
            let creating = Progress::Reconciling
                .because("Creating", format!("Making the database on server {}.", server.name));
            status.conditions = status.conditions.updated(self.metadata.generation, &creating);
            write_status(&context.beside(self), self, status).await?;
        }
        let tenant = self.tenant();
        let password = password::derive(context, &tenant.marker).await?;
        let limit = connection_limit(self.spec.size);
        tenant.provide(&server, &password, limit, status.database.is_some()).await?;
        (status.database, status.connection_limit) = (Some(tenant.name.clone()), Some(limit));
        (status.host, status.port) = (Some(server.spec.host.clone()), Some(server.spec.port));

        let mut secret = owned(self, "v1", "Secret", &secret_name);
        secret["data"] = secret_data(&connection_details(&server, &tenant.name, password.expose_secret()));
        context.apply(secret).await?;
        status.secret = Some(secret_name);
        Ok(Progress::Ready.because("Available", format!("The database accepts up to {limit} connections.")))
    }

    async fn clean_up(&self, context: &Context, status: &mut DatabaseStatus) -> Result<()> {
        let Some(server) = &status.server else { return Ok(()) };
        self.tenant().remove(&Server::find(context, Some(server)).await?).await
    }
}

impl Database {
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

fn connection_details(server: &Server, name: &str, password: &str) -> BTreeMap<String, String> {
    let (host, port, ssl_mode) = (&server.spec.host, server.spec.port, server.spec.ssl_mode);
    let authority = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let details = [
        ("uri", format!("postgresql://{name}:{password}@{authority}/{name}?sslmode={ssl_mode}")),
        ("host", host.clone()),
        ("port", port.to_string()),
        ("dbname", name.into()),
        ("username", name.into()),
        ("password", password.into()),
    ];
    details
        .into_iter()
        .chain(server.authority.clone().map(|pem| ("ca.crt", pem)))
        .map(|(key, value)| (key.into(), value))
        .collect()
}
