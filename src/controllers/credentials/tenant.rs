//! The role name and password of a `Database`. Both are derived from the object, so neither needs storing.

use kube::ResourceExt;

use super::password;
use crate::{
    controllers::{
        children::derived_name,
        context::Context,
        error::Result,
        postgres::{Login, Server, Tenant},
    },
    crd::{Database, DatabaseStatus},
};

pub fn tenant_of(database: &Database) -> Tenant {
    let namespace = database.namespace().unwrap_or_default();
    let name = database.name_any();
    // PostgreSQL reserves the names that begin with `pg_`.
    let is_reserved = name == "pg" || name.starts_with("pg-") || name.starts_with("pg.");
    let stem = if is_reserved { format!("db-{name}") } else { name.clone() };
    Tenant {
        name: derived_name(&stem, &[&namespace, &name]).replace('-', "_"),
        marker: format!("automat:{}", database.uid().unwrap_or_default()),
    }
}

pub async fn tenant_login(
    context: &Context,
    database: &Database,
    server: Server,
    status: &DatabaseStatus,
) -> Result<Login> {
    let tenant = tenant_of(database);
    let password = password::derive(context, &tenant.marker, status.rotations).await?;
    Ok(Login { server, name: tenant.name, password })
}
