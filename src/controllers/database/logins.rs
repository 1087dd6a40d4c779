//! What the `Database` controller does about a database's further logins. Each also has a controller of its own.

use kube::{ResourceExt, api::ListParams};
use sqlx::Connection;

use crate::{
    controllers::{
        context::Context,
        credentials::{extra_login, extra_role_of},
        error::Result,
        postgres::{ExtraRole, Login},
    },
    crd::{Database, DatabaseLogin},
};

/// Creates the roles before a restore, so that the policies of a recreated database still name them.
pub async fn create_roles(context: &Context, database: &Database, owner: &Login) -> Result<()> {
    for login in logins_of(context, database).await? {
        extra_role_of(&login).ensure(&extra_login(context, &login, owner.server.clone()).await?).await?;
    }
    Ok(())
}

/// Disables each role whose object has gone without its finalizer, as in a restore of the cluster.
pub async fn disable_strays(context: &Context, database: &Database, owner: &Login) -> Result<()> {
    let mut db = owner.server.connect_as_admin().await?;
    let roles = ExtraRole::all_of(&mut db, &owner.database).await?;
    if !roles.is_empty() {
        let logins = logins_of(context, database).await?;
        for role in
            roles.iter().filter(|role| logins.iter().all(|login| extra_role_of(login).name != role.name))
        {
            role.disable(&mut db).await?;
        }
    }
    Ok(db.close().await?)
}

async fn logins_of(context: &Context, database: &Database) -> Result<Vec<DatabaseLogin>> {
    let mut logins =
        context.namespaced_api::<DatabaseLogin>(database).list(&ListParams::default()).await?.items;
    logins.retain(|login| {
        login.spec.database == database.name_any() && login.metadata.deletion_timestamp.is_none()
    });
    Ok(logins)
}
