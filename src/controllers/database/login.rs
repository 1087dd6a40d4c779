//! What is done inside a tenant's database, and therefore as the tenant.

use std::collections::BTreeMap;

use postgres_protocol::escape::escape_identifier as quoted;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{Connection, PgConnection};

use super::{
    server::Server,
    tenant::{is_full, run},
};
use crate::{controllers::reconcile::Result, crd::Extension};

#[derive(Clone)]
pub struct Login {
    pub server: Server,
    /// Of both the role and the database.
    pub name: String,
    pub password: SecretString,
}

impl Login {
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        self.server.connect(&self.name, &self.password, &self.name).await
    }

    pub async fn check(&self) -> Result<()> {
        Ok(self.connect().await?.close().await?)
    }

    /// Whether it can log in, and has all these there.
    pub async fn finds(&self, extensions: &[Extension]) -> Result<bool> {
        let (mut db, names) =
            (self.connect().await?, Vec::from_iter(extensions.iter().map(Extension::to_string)));
        let installed = "select $1 <@ array(select extname::text from pg_catalog.pg_extension)";
        let is_complete = sqlx::query_scalar(installed).bind(names).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(is_complete)
    }

    /// Gives a note for each extension that cannot be installed.
    pub async fn install(&self, extensions: &[Extension]) -> Result<Vec<String>> {
        if extensions.is_empty() {
            return Ok(Vec::new());
        }
        let mut db = match self.connect().await {
            Err(error) if is_full(&error) => {
                return Ok(vec!["Its extensions are not checked while every connection is in use.".into()]);
            }
            db => db?,
        };
        // A tenant may have made its sessions read-only.
        run(&mut db, "set default_transaction_read_only = off; set lock_timeout = '5s'").await?;
        let mut notes = Vec::new();
        for extension in extensions {
            let create = format!("create extension if not exists {}", quoted(&extension.to_string()));
            if let Err(trouble) = run(&mut db, create).await {
                notes.push(format!("The extension {extension} is not installed. {trouble}"));
            }
        }
        db.close().await?;
        Ok(notes)
    }

    /// Whether the tenant owns nothing in it. First ends any restore that a dead controller left running.
    pub async fn is_empty(&self) -> Result<bool> {
        let mut db = self.connect().await?;
        let end_orphans = "select pg_terminate_backend(pid) from pg_stat_activity
                           where usename = current_user and application_name = 'automat-pg_restore'";
        run(&mut db, end_orphans).await?;
        let is_empty = "select not exists (select from pg_shdepend join pg_database on oid = dbid
                                           where datname = current_database())";
        let is_empty = sqlx::query_scalar(is_empty).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(is_empty)
    }

    /// What the Secret holds.
    pub fn details(&self) -> BTreeMap<String, String> {
        let (spec, name, password) = (&self.server.spec, &self.name, self.password.expose_secret());
        let (host, port, ssl_mode) = (&spec.host, spec.port, spec.ssl_mode);
        let authority =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let details = [
            ("uri", format!("postgresql://{name}:{password}@{authority}/{name}?sslmode={ssl_mode}")),
            ("host", host.clone()),
            ("port", port.to_string()),
            ("dbname", name.clone()),
            ("username", name.clone()),
            ("password", password.into()),
        ];
        details
            .into_iter()
            .chain(self.server.authority.clone().map(|pem| ("ca.crt", pem)))
            .map(|(key, value)| (key.into(), value))
            .collect()
    }
}
