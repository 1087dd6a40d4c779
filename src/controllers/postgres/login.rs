//! SQL that runs inside a tenant's database. It always runs as the tenant, never as the admin.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use postgres_protocol::escape::escape_identifier;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{Connection, PgConnection};

use super::{
    server::Server,
    sql::{execute, is_too_many_connections},
};
use crate::{
    controllers::error::Result,
    crd::{DatabaseServerSpec, Extension},
};

#[derive(Clone)]
pub struct Login {
    pub server: Server,
    /// The name of both the role and the database.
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

    /// Logs in, and returns whether all the extensions are installed.
    pub async fn has_extensions(&self, extensions: &[Extension]) -> Result<bool> {
        let mut db = self.connect().await?;
        let names = Vec::from_iter(extensions.iter().map(Extension::to_string));
        let query = "select $1 <@ array(select extname::text from pg_catalog.pg_extension)";
        let has_all = sqlx::query_scalar(query).bind(names).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(has_all)
    }

    /// Installs the extensions. Returns a status note for each one that cannot be installed.
    pub async fn install_extensions(&self, extensions: &[Extension]) -> Result<Vec<String>> {
        if extensions.is_empty() {
            return Ok(Vec::new());
        }
        let mut db = match self.connect().await {
            Err(error) if is_too_many_connections(&error) => {
                return Ok(vec!["Its extensions are not checked while every connection is in use.".into()]);
            }
            db => db?,
        };
        // A tenant may have made its sessions read-only.
        execute(&mut db, "set default_transaction_read_only = off; set lock_timeout = '5s'").await?;
        let mut notes = Vec::new();
        for extension in extensions {
            let create =
                format!("create extension if not exists {}", escape_identifier(&extension.to_string()));
            if let Err(error) = execute(&mut db, create).await {
                notes.push(format!("The extension {extension} is not installed. {error}"));
            }
        }
        db.close().await?;
        Ok(notes)
    }

    /// Whether the tenant owns no objects in its database. First terminates any restore that a crashed
    /// controller left running.
    pub async fn is_empty(&self) -> Result<bool> {
        let mut db = self.connect().await?;
        let terminate_restores = "select pg_terminate_backend(pid) from pg_stat_activity
                           where usename = current_user and application_name = 'automat-pg_restore'";
        execute(&mut db, terminate_restores).await?;
        let query = "select not exists (select from pg_shdepend join pg_database on oid = dbid
                                           where datname = current_database())";
        let is_empty = sqlx::query_scalar(query).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(is_empty)
    }

    /// The keys and values of the credentials Secret.
    pub fn secret_values(&self) -> BTreeMap<String, String> {
        let name = &self.name;
        let password = self.password.expose_secret();
        let DatabaseServerSpec { host, port, ssl_mode, .. } = &self.server.spec;
        let host_and_port =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let values = [
            ("uri", format!("postgresql://{name}:{password}@{host_and_port}/{name}?sslmode={ssl_mode}")),
            ("host", host.clone()),
            ("port", port.to_string()),
            ("dbname", name.clone()),
            ("username", name.clone()),
            ("password", password.into()),
        ];
        values
            .into_iter()
            .chain(self.server.ca_certificate.clone().map(|pem| ("ca.crt", pem)))
            .map(|(key, value)| (key.into(), value))
            .collect()
    }
}

/// The login from each database's last successful reconcile, keyed by the `Database`'s UID.
#[derive(Default)]
pub struct LoginCache(Mutex<HashMap<String, Login>>);

impl LoginCache {
    pub fn get(&self, uid: &str) -> Option<Login> {
        self.lock().get(uid).cloned()
    }

    pub fn insert(&self, uid: String, login: Login) {
        self.lock().insert(uid, login);
    }

    pub fn remove(&self, uid: &str) {
        self.lock().remove(uid);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Login>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
