//! Which backups a database may start from: those in its own namespace, and one in another stage that has a grant for it.
//! This is what limits a team to its own backups, and keeps production data in production.

use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use crate::{
    controllers::{
        context::Context, credentials::find_server, error::Result, postgres::Server, units::seconds_since,
    },
    crd::{Database, DatabaseBackup, GRANT_ANNOTATION_PREFIX, Progress},
};

/// The portal writes the grant just after it has created the database.
const GRANT_TIMEOUT_SECONDS: i64 = 60;

/// The backups in the namespace that the database names.
pub async fn backups_for(context: &Context, database: &Database) -> Result<Api<DatabaseBackup>> {
    let Some(name) = &database.spec.from_stage else { return Ok(context.namespaced_api(database)) };
    let missing = || {
        Progress::Stalled
            .because("BackupUnusable", format!("The team has no stage {name} on this cluster."))
            .into()
    };
    backups_in_stage(context, database, name).await?.ok_or_else(missing)
}

async fn backups_in_stage(
    context: &Context,
    database: &Database,
    name: &str,
) -> Result<Option<Api<DatabaseBackup>>> {
    let team = context.team_of(&database.namespace().unwrap_or_default()).await?;
    let stage = team.as_ref().and_then(|team| team.spec.stage(name));
    let stage = stage.filter(|stage| stage.cluster == context.settings.cluster_name);
    Ok(stage.map(|stage| Api::namespaced(context.client.clone(), &stage.namespace)))
}

pub(super) fn grants_to<'a>(backup: &'a DatabaseBackup, database: &Database) -> Vec<&'a String> {
    let grantee = format!("{}/{}", database.namespace().unwrap_or_default(), database.name_any());
    let grants = backup
        .annotations()
        .iter()
        .filter(|(key, value)| key.starts_with(GRANT_ANNOTATION_PREFIX) && **value == grantee);
    grants.map(|(key, _)| key).collect()
}

pub async fn must_be_readable(
    context: &Context,
    database: &Database,
    backup: &DatabaseBackup,
    server: &Server,
) -> Result<()> {
    if backup.namespace() == database.namespace() {
        return Ok(());
    }
    let name = backup.name_any();
    if grants_to(backup, database).is_empty() {
        let age = database.metadata.creation_timestamp.as_ref().map_or(0, seconds_since);
        let progress = if age < GRANT_TIMEOUT_SECONDS { Progress::Reconciling } else { Progress::Stalled };
        let message = format!(
            "The backup {name} is in another stage, and has no grant for this database. A request through the portal adds one."
        );
        return Err(progress.because("WaitingForGrant", message).into());
    }
    let Some(source) = backup.status.as_ref().and_then(|status| status.server.as_deref()) else {
        return Ok(());
    };
    if find_server(context, Some(source)).await?.spec.backup_store != server.spec.backup_store {
        let message = format!(
            "The backup {name} is in another stage, and in another backup store than that of the server {}.",
            server.name
        );
        return Err(Progress::Stalled.because("BackupUnusable", message).into());
    }
    Ok(())
}

/// A grant serves one restore, and not a later database with the same name.
pub async fn remove_grant(context: &Context, database: &Database) -> Result<()> {
    let (Some(name), Some(stage)) = (&database.spec.from_backup, &database.spec.from_stage) else {
        return Ok(());
    };
    // A stage that has been removed since must not hold up the database. Its grants serve nobody either.
    let Some(backups) = backups_in_stage(context, database, stage).await? else { return Ok(()) };
    let Some(backup) = backups.get_opt(name).await? else { return Ok(()) };
    for key in grants_to(&backup, database) {
        backups
            .patch(
                name,
                &PatchParams::default(),
                &Patch::Merge(json!({"metadata": {"annotations": {key: null}}})),
            )
            .await?;
    }
    Ok(())
}
