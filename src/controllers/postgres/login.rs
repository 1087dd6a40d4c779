//! SQL that runs inside a tenant's database. It always runs as the tenant, never as the admin.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use postgres_protocol::escape::{escape_identifier, escape_literal};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{Connection, PgConnection};

use super::{
    server::Server,
    sql::{execute, is_too_many_connections, is_wrong_password},
};
use crate::{
    controllers::error::Result,
    crd::{DatabaseServerSpec, Extension, SslMode},
};

#[derive(Clone)]
pub struct Login {
    pub server: Server,
    /// The name of the role.
    pub name: String,
    pub database: String,
    pub password: SecretString,
}

impl Login {
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        self.server.connect(&self.name, &self.password, &self.database).await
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

    /// Connects to change the database. A tenant may have made its sessions read-only.
    pub(super) async fn connect_to_change(&self) -> sqlx::Result<PgConnection> {
        let mut db = self.connect().await?;
        sqlx::raw_sql("set default_transaction_read_only = off; set lock_timeout = '5s'")
            .execute(&mut db)
            .await?;
        Ok(db)
    }

    /// Installs the extensions. Returns a status note for each thing that the owner cannot have.
    pub async fn set_up(&self, extensions: &[Extension]) -> Result<Vec<String>> {
        let mut db = match self.connect_to_change().await {
            Err(error) if is_too_many_connections(&error) => {
                let note = "Its extensions are not checked while every connection is in use.";
                return Ok(if extensions.is_empty() { Vec::new() } else { vec![note.into()] });
            }
            db => db?,
        };
        let mut notes = Vec::new();
        let is_closed = "select exists (select from pg_catalog.pg_namespace
                                        where nspname = 'public' and not has_schema_privilege(oid, 'create'))";
        if sqlx::query_scalar(is_closed).fetch_one(&mut db).await? {
            notes.push(format!(
                "Tables cannot be created in the schema public, because another role owns it. Create a schema of your own, or ask the server's admin to run this in the database: ALTER SCHEMA public OWNER TO {}.",
                escape_identifier(&self.name)
            ));
        }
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

    /// Whether the tenant owns nothing in its database, apart from the schema `public`. First ends any restore that a
    /// crashed controller left running, since that could still commit.
    pub async fn is_empty(&self) -> Result<bool> {
        let mut db = self.connect().await?;
        let terminate_restores = "select pg_terminate_backend(pid) from pg_stat_activity
                           where usename = current_user and application_name = 'automat-pg_restore'";
        execute(&mut db, terminate_restores).await?;
        let query = "select not exists (
                         select from pg_shdepend
                         where dbid = (select oid from pg_database where datname = current_database())
                           and refobjid = (select oid from pg_roles where rolname = current_user) and deptype = 'o'
                           and (classid <> 'pg_namespace'::regclass or objid is distinct from to_regnamespace('public')))";
        let is_empty = sqlx::query_scalar(query).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(is_empty)
    }

    /// What a dump or a restore must know about the database.
    pub async fn describe(&self) -> Result<Description> {
        let mut db = self.connect().await?;
        let query = "select current_setting('server_version_num')::int / 10000, current_setting('search_path'),
                            array(select oid::regclass::text from pg_catalog.pg_class
                                  where relrowsecurity and relforcerowsecurity and relkind = 'r' order by 1 limit 5),
                            array(select rolname::text from pg_catalog.pg_roles)";
        let (major_version, search_path, forced_tables, roles): (i32, _, _, _) =
            sqlx::query_as(query).fetch_one(&mut db).await?;
        db.close().await?;
        Ok(Description { major_version: major_version.unsigned_abs(), search_path, forced_tables, roles })
    }

    /// Makes `search_path` the default for every session in the database.
    pub async fn set_search_path(&self, search_path: &str) -> Result<()> {
        let mut db = self.connect_to_change().await?;
        sqlx::query("select set_config('search_path', $1, false)").bind(search_path).execute(&mut db).await?;
        let database = escape_identifier(&self.database);
        execute(&mut db, format!("alter database {database} set search_path from current")).await?;
        Ok(db.close().await?)
    }

    /// The password as a SCRAM verifier in an SQL literal, so that it never appears in the server's logs.
    pub(super) fn verifier(&self) -> String {
        escape_literal(&postgres_protocol::password::scram_sha_256(self.password.expose_secret().as_bytes()))
    }

    /// Sets the role's password through `admin`, unless it works already.
    pub(super) async fn repair_password(&self, admin: &mut PgConnection) -> Result<()> {
        match self.connect().await {
            Ok(connection) => Ok(connection.close().await?),
            // At the connection limit the server refuses before it checks the password, so the password may
            // be wrong too.
            Err(error) if is_too_many_connections(&error) || is_wrong_password(&error) => {
                let name = escape_identifier(&self.name);
                execute(admin, format!("alter role {name} password {}", self.verifier())).await
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The keys and values of the credentials Secret.
    pub fn secret_values(&self) -> BTreeMap<String, String> {
        let Self { name, database, server, .. } = self;
        let password = self.password.expose_secret();
        let DatabaseServerSpec { host, port, ssl_mode, .. } = &server.spec;
        let host_and_port =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let uri =
            |options: &str| format!("postgresql://{name}:{password}@{host_and_port}/{database}?{options}");
        let as_registered = uri(&format!("sslmode={ssl_mode}"));
        // A URI cannot hold a private CA. Channel binding authenticates the server without one.
        let self_contained = match ssl_mode {
            SslMode::Disable => as_registered.clone(),
            _ if server.has_private_ca() => uri("sslmode=require&channel_binding=require"),
            _ => uri("sslmode=verify-full&sslrootcert=system"),
        };
        let values = [
            ("uri", self_contained),
            ("host", host.clone()),
            ("port", port.to_string()),
            ("dbname", database.clone()),
            ("username", name.clone()),
            ("password", password.into()),
        ];
        values
            .into_iter()
            .chain((*ssl_mode != SslMode::Disable).then_some(("verified_uri", as_registered)))
            .chain(server.ca_certificate.clone().map(|pem| ("ca.crt", pem)))
            .map(|(key, value)| (key.into(), value))
            .collect()
    }
}

pub struct Description {
    pub major_version: u32,
    pub search_path: String,
    /// The first few tables whose row security also applies to their owner.
    pub forced_tables: Vec<String>,
    /// Every role on the server.
    pub roles: Vec<String>,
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

    /// Forgets the databases that are not among these. An object can go without its finalizer having run.
    pub fn keep_only(&self, uids: &HashSet<String>) {
        self.lock().retain(|uid, _| uids.contains(uid));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Login>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
