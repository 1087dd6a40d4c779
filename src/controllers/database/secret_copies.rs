//! Copies of a database's Secret in the team's application namespaces.
//!
//! Kubernetes garbage-collects an object whose owner is in another namespace. So a copy has no owner
//! reference, and a label holds the database's UID instead.

use std::collections::BTreeSet;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta, PostParams},
};
use serde_json::json;

use crate::{
    controllers::{
        children::{FIELD_MANAGER, delete},
        context::Context,
        error::{Result, name_taken},
        postgres::Login,
    },
    crd::{Database, DatabaseStatus},
};

pub const COPY_LABEL: &str = "automat.internal/copy-of";

/// Deletes the copies that are no longer wanted or allowed. Returns the namespaces that should have a copy.
pub async fn remove_disallowed(
    context: &Context,
    database: &Database,
    status: &mut DatabaseStatus,
) -> Result<Vec<String>> {
    // Always check after a spec change: a crash may have left a copy that the status does not list.
    let spec_changed = status
        .conditions
        .observed_generation
        .is_some_and(|observed| Some(observed) != database.metadata.generation);
    if database.spec.copy_to.is_empty() && status.copied_to.is_empty() && !spec_changed {
        return Ok(Vec::new());
    }
    let namespace = database.namespace().unwrap_or_default();
    let team_namespaces = match context.team_of(&namespace).await? {
        Some(team) => team.spec.application_namespaces_at(&context.settings.cluster_name, &namespace),
        // Deleting a team removes nothing, so without a team the existing copies stay.
        None => status.copied_to.clone(),
    };
    let mut allowed = database.spec.copy_to.clone();
    allowed
        .retain(|namespace| team_namespaces.contains(namespace) && *namespace != context.settings.namespace);
    remove_except(context, database, &allowed).await?;
    status.copied_to.retain(|namespace| allowed.contains(namespace));
    Ok(allowed)
}

pub async fn remove_except(context: &Context, database: &Database, kept: &[String]) -> Result<()> {
    let labelled =
        ListParams::default().labels(&format!("{COPY_LABEL}={}", database.uid().unwrap_or_default()));
    for copy in Api::<Secret>::all(context.client.clone()).list(&labelled).await? {
        if !kept.contains(&copy.namespace().unwrap_or_default()) {
            delete(&context.namespaced_api(&copy), &copy).await?;
        }
    }
    Ok(())
}

/// Creates or updates the copies. Returns a status note for each one that cannot be written.
pub async fn ensure(
    context: &Context,
    database: &Database,
    name: &str,
    login: &Login,
    allowed: &[String],
    status: &mut DatabaseStatus,
) -> Vec<String> {
    let mut notes = Vec::new();
    status.copied_to.clear();
    let other_namespaces =
        database.spec.copy_to.iter().filter(|wanted| Some(*wanted) != database.metadata.namespace.as_ref());
    for namespace in BTreeSet::from_iter(other_namespaces) {
        let outcome = if allowed.contains(namespace) {
            write_copy(context, database, name, login, namespace).await.map_err(|error| error.to_string())
        } else {
            Err("It is not one of the application namespaces of the team or the stage".into())
        };
        match outcome {
            Ok(()) => status.copied_to.push(namespace.clone()),
            Err(cause) => notes
                .push(format!("The Secret is not copied to {namespace}. {}.", cause.trim_end_matches('.'))),
        }
    }
    notes
}

async fn write_copy(
    context: &Context,
    database: &Database,
    name: &str,
    login: &Login,
    namespace: &str,
) -> Result<()> {
    let secrets = Api::<Secret>::namespaced(context.client.clone(), namespace);
    let metadata = ObjectMeta {
        name: Some(name.into()),
        namespace: Some(namespace.into()),
        labels: Some([(COPY_LABEL.into(), database.uid().unwrap_or_default())].into()),
        ..ObjectMeta::default()
    };
    let data =
        login.secret_values().into_iter().map(|(key, value)| (key, ByteString(value.into()))).collect();
    let copy = Secret { metadata, data: Some(data), ..Secret::default() };
    match secrets.get_opt(name).await? {
        Some(found) if found.labels().get(COPY_LABEL) != database.metadata.uid.as_ref() => {
            return Err(name_taken("Secret", name));
        }
        Some(found) if found.data == copy.data => {}
        Some(_) => {
            context.apply(json!(copy)).await?;
        }
        // Unlike an apply, a create fails if another database has just taken the name.
        None => {
            let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false };
            secrets.create(&params, &copy).await?;
        }
    }
    Ok(())
}
