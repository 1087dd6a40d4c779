//! `DatabaseServer`: connecting to one, and reporting whether it is fit for tenants.

use std::{sync::Arc, time::Duration};

use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{Controller, controller::Action, watcher},
};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, Connection, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};

use crate::{
    cluster::secret_texts,
    controllers::{
        Context,
        reconcile::{RESYNC, Result, Trouble, drive, requeue, write_status},
    },
    crd::{DatabaseServer, DatabaseServerSpec, DatabaseServerStatus, Progress, SslMode, Standing},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub spec: DatabaseServerSpec,
    /// The certificate of a private authority, in PEM.
    pub authority: Option<String>,
    admin: (String, SecretString),
    secret_version: Option<String>,
}

impl From<sqlx::Error> for Trouble {
    fn from(error: sqlx::Error) -> Self {
        let standing = match error.as_database_error() {
            Some(refusal) => Progress::Unavailable
                .because("ServerRefused", format!("The database server said: {}.", refusal.message())),
            None => Progress::Unavailable.because(
                "ServerUnreachable",
                format!(
                    "The database server cannot be reached: {}.",
                    anyhow::Error::from(error).root_cause()
                ),
            ),
        };
        standing.into()
    }
}

impl Server {
    /// The server of that name, else the default one, else the only one.
    pub async fn find(context: &Context, name: Option<&str>) -> Result<Self> {
        let servers =
            Api::<DatabaseServer>::all(context.client.clone()).list(&ListParams::default()).await?.items;
        let found = match name {
            Some(name) => servers.iter().find(|server| server.name_any() == name),
            None => servers.iter().find(|server| server.spec.default || servers.len() == 1),
        };
        let wanted =
            name.map_or("default DatabaseServer".into(), |name| format!("DatabaseServer called {name}"));
        let found = found.ok_or_else(|| {
            Progress::Stalled
                .because("NoServer", format!("There is no {wanted}. Ask the platform team to register one."))
        })?;
        Self::of(context, found).await
    }

    async fn of(context: &Context, server: &DatabaseServer) -> Result<Self> {
        let (namespace, secret) = (&context.settings.namespace, &server.spec.admin_secret);
        let found = context.platform_secret(secret).await?;
        let mut values = found.as_ref().map(secret_texts).unwrap_or_default();
        let Some((username, password)) = values.remove("username").zip(values.remove("password")) else {
            let message = format!(
                "The Secret {secret} in namespace {namespace} must exist, with a username and a password."
            );
            return Err(Progress::Unavailable.because("NoAdminSecret", message).into());
        };
        // A value made with `echo` ends in a line break that nobody meant.
        let admin = (username.trim().into(), password.trim_end_matches(['\r', '\n']).into());
        Ok(Self {
            name: server.name_any(),
            spec: server.spec.clone(),
            authority: values.remove("ca.crt"),
            admin,
            secret_version: found.and_then(|secret| secret.resource_version()),
        })
    }

    pub async fn has_same_secret(&self, context: &Context) -> Result<bool> {
        let secret = context.platform_secret(&self.spec.admin_secret).await?;
        Ok(secret.and_then(|secret| secret.resource_version()) == self.secret_version)
    }

    /// The admin role never connects to a tenant's database, where the tenant could run code as it.
    pub async fn connect_as_admin(&self) -> sqlx::Result<PgConnection> {
        self.connect(&self.admin.0, &self.admin.1, &self.spec.admin_database).await
    }

    pub async fn connect(
        &self,
        role: &str,
        password: &SecretString,
        database: &str,
    ) -> sqlx::Result<PgConnection> {
        let ssl_mode = match self.spec.ssl_mode {
            SslMode::VerifyFull => PgSslMode::VerifyFull,
            SslMode::Disable => PgSslMode::Disable,
        };
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(&self.spec.host)
            .port(self.spec.port)
            .ssl_mode(ssl_mode)
            .username(role)
            .password(password.expose_secret())
            .database(database)
            .application_name("automat-controller")
            .disable_statement_logging();
        if let Some(authority) = &self.authority {
            options = options.ssl_root_cert_from_pem(authority.clone().into_bytes());
        }
        tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.map_err(std::io::Error::from)?
    }
}

pub async fn run(context: &Arc<Context>) {
    drive(Controller::new(Api::all(context.client.clone()), watcher::Config::default()), context, reconcile)
        .await;
}

async fn reconcile(server: Arc<DatabaseServer>, context: Arc<Context>) -> Result<Action> {
    let mut status = server.status.clone().unwrap_or_default();
    let standing = examine(&context, &server, &mut status).await.unwrap_or_else(|trouble| trouble.0);
    status.conditions = status.conditions.updated(server.metadata.generation, &standing);
    write_status(&Api::all(context.client.clone()), &*server, &status).await?;
    Ok(requeue(&standing, RESYNC))
}

async fn examine(
    context: &Context,
    server: &DatabaseServer,
    status: &mut DatabaseServerStatus,
) -> Result<Standing> {
    let mut db = Server::of(context, server).await?.connect_as_admin().await?;
    let facts = sqlx::query!(
        r#"select current_setting('server_version') as "version!",
                  rolsuper or (rolcreatedb and rolcreaterole) as "able!",
                  array(select datname::text from pg_database
                        where datallowconn and has_database_privilege('public', oid, 'connect') order by 1) as "open!"
           from pg_roles where rolname = current_user"#
    )
    .fetch_one(&mut db)
    .await?;
    db.close().await?;
    (status.version, status.open_databases) = (Some(facts.version), facts.open);
    Ok(match status.open_databases.join(", ").as_str() {
        _ if !facts.able => {
            Progress::Stalled.because("AdminTooWeak", "The admin role needs CREATEDB and CREATEROLE.")
        }
        "" => Progress::Ready.because("Available", "It takes new databases."),
        open => Progress::Ready.because(
            "OpenDatabases",
            format!(
                "Every tenant can connect to {open}. As their owner, REVOKE ALL ON DATABASE name FROM PUBLIC."
            ),
        ),
    })
}
