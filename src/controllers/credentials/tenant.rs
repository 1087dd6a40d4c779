//! The role names and passwords of a `Database` and its logins. They are derived from the objects, so none needs storing.

use kube::ResourceExt;

use super::password;
use crate::{
    controllers::{
        children::derived_name,
        context::Context,
        error::Result,
        postgres::{ExtraRole, Login, Server, Tenant},
    },
    crd::{Database, DatabaseLogin, DatabaseStatus},
};

pub fn tenant_of(database: &Database) -> Tenant {
    let name = tenant_name(&database.namespace().unwrap_or_default(), &database.name_any());
    Tenant::owned_by(name, &database.uid().unwrap_or_default())
}

fn tenant_name(namespace: &str, name: &str) -> String {
    // PostgreSQL reserves the names that begin with `pg_`.
    let is_reserved = name == "pg" || name.starts_with("pg-") || name.starts_with("pg.");
    let stem = if is_reserved { format!("db-{name}") } else { name.into() };
    derived_name(&stem, &[namespace, name]).replace('-', "_")
}

/// While the database is closed for its last backup, the owner has a password that no Secret holds.
pub async fn tenant_login(
    context: &Context,
    database: &Database,
    server: Server,
    status: &DatabaseStatus,
) -> Result<Login> {
    let Tenant { name, marker } = tenant_of(database);
    let subject = match (&status.closed_at, status.rotations) {
        (Some(_), _) => format!("{marker}/closed"),
        (None, Some(count)) => format!("{marker}/{count}"),
        (None, None) => marker,
    };
    Ok(Login { server, database: name.clone(), name, password: password::derive(context, &subject).await? })
}

pub fn extra_role_of(login: &DatabaseLogin) -> ExtraRole {
    let namespace = login.namespace().unwrap_or_default();
    let name = login.name_any();
    let database = &login.spec.database;
    ExtraRole {
        name: derived_name(&format!("login-{name}"), &[&namespace, database, &name]).replace('-', "_"),
        database: tenant_name(&namespace, database),
    }
}

pub async fn extra_login(context: &Context, login: &DatabaseLogin, server: Server) -> Result<Login> {
    let ExtraRole { name, database } = extra_role_of(login);
    let password = password::derive(context, &format!("login:{}", login.uid().unwrap_or_default())).await?;
    Ok(Login { server, name, database, password })
}
