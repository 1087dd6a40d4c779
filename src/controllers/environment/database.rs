//! An environment's optional `Database`.
//!
//! It is created in the team's namespace, next to the `DevEnvironment`, so that deleting the environment's
//! own namespace does not delete the data.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::manifests::{DATABASE_SECRET, ENVIRONMENT_LABEL, Manifests, namespace_name};
use crate::{
    controllers::{
        children::{delete, is_owned_by, owned_manifest},
        context::Context,
        error::{ReconcileError, Result, name_taken},
    },
    crd::{Database, DevEnvironment, DevEnvironmentStatus, Progress, SKIP_FINAL_BACKUP},
};

/// Creates or deletes the database to match the spec. Returns its Secret, or `None` if no database is wanted.
pub async fn ensure(
    context: &Context,
    environment: &DevEnvironment,
    status: &mut DevEnvironmentStatus,
) -> Result<Option<Secret>> {
    if !environment.spec.database {
        remove(context, environment).await?;
        status.database = None;
        return Ok(None);
    }
    let name = namespace_name(environment);
    match context.namespaced_api::<Database>(environment).get_opt(&name).await? {
        Some(database) if !is_owned_by(&database, environment) => Err(name_taken("Database", &name)),
        Some(database) if database.metadata.deletion_timestamp.is_none() => {
            status.database = Some(name);
            secret_when_ready(context, &database).await.map(Some)
        }
        _ if status.database.is_some() => {
            let message = format!(
                "The Database {name} was deleted. It is not recreated, since it would be empty. Turn the database off and on for a new one."
            );
            Err(Progress::Stalled.because("DatabaseMissing", message).into())
        }
        // The previous database is still being deleted.
        Some(_) => Err(waiting()),
        None => {
            let mut manifest = owned_manifest(environment, "automat.internal/v1alpha1", "Database", &name);
            manifest["spec"] = match &environment.spec.from_backup {
                Some(backup) => json!({"fromBackup": backup}),
                None => json!({}),
            };
            context.apply(manifest).await?;
            status.database = Some(name);
            Err(waiting())
        }
    }
}

async fn secret_when_ready(context: &Context, database: &Database) -> Result<Secret> {
    let Some(status) = &database.status else { return Err(waiting()) };
    let conditions = &status.conditions;
    if conditions.conditions.is_empty() || conditions.is_true("Reconciling") {
        return Err(waiting());
    }
    if conditions.is_ready()
        && let Some(name) = &status.secret
    {
        return context.owned_secret(database, name).await?.ok_or_else(|| {
            Progress::Unavailable.because("WaitingForDatabase", "Waiting for the database's Secret.").into()
        });
    }
    if conditions.is_true("Stalled") {
        Err(Progress::Stalled.because("DatabaseFailed", conditions.message()).into())
    } else {
        Err(Progress::Unavailable.because("DatabaseUnavailable", conditions.message()).into())
    }
}

fn waiting() -> ReconcileError {
    Progress::Reconciling.because("WaitingForDatabase", "Waiting for the database.").into()
}

/// Returns a status note if `fromBackup` had no effect. A backup is restored only into a new database, so
/// that setting the field can never overwrite data.
pub async fn unrestored_backup_note(
    context: &Context,
    environment: &DevEnvironment,
) -> Result<Option<String>> {
    let spec = &environment.spec;
    let Some(backup) = &spec.from_backup else { return Ok(None) };
    let cause =
        match context.namespaced_api::<Database>(environment).get_opt(&namespace_name(environment)).await? {
            Some(database) if spec.database && database.spec.from_backup == spec.from_backup => {
                return Ok(None);
            }
            Some(_) if spec.database => {
                "the database was there already. Turn the database off and on to start from it"
            }
            _ => "the environment has no database",
        };
    Ok(Some(format!("The backup {backup} is not restored, since {cause}.")))
}

/// Starts deleting the database. Returns it for as long as it still exists.
pub async fn remove(context: &Context, environment: &DevEnvironment) -> Result<Option<Database>> {
    let databases = context.namespaced_api::<Database>(environment);
    match databases.get_opt(&namespace_name(environment)).await? {
        Some(database) if is_owned_by(&database, environment) => {
            if let Some(waiver) = environment.annotations().get(SKIP_FINAL_BACKUP) {
                context.annotate(&database, SKIP_FINAL_BACKUP, waiver).await?;
            }
            delete(&databases, &database).await?;
            Ok(Some(database))
        }
        _ => Ok(None),
    }
}

/// Deletes the copy of the database's Secret inside the environment.
pub async fn remove_secret(context: &Context, manifests: &Manifests) -> Result<()> {
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &manifests.namespace);
    match secrets.get_opt(DATABASE_SECRET).await? {
        Some(secret) if secret.labels().get(ENVIRONMENT_LABEL) == Some(&manifests.uid) => {
            delete(&secrets, &secret).await
        }
        _ => Ok(()),
    }
}
