//! Copies of a database's Secret in the team's application namespaces.
//!
//! An owner reference across namespaces would get a copy collected, so a label holds the database's UID.

use std::collections::BTreeSet;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta, PostParams},
};
use serde_json::json;

use super::Login;
use crate::{
    controllers::{
        Context,
        reconcile::{FIELD_MANAGER, Result, delete, name_taken},
    },
    crd::{Database, DatabaseStatus, Team},
};

pub const COPY_LABEL: &str = "automat.internal/copy-of";

/// Removes the copies that may no longer be. Gives the namespaces that are to have one.
pub async fn withdraw(
    context: &Context,
    database: &Database,
    status: &mut DatabaseStatus,
) -> Result<Vec<String>> {
    // After an edit there may be a copy that a crash kept out of the status.
    let is_edited =
        status.conditions.observed_generation.is_some_and(|seen| Some(seen) != database.metadata.generation);
    if database.spec.copy_to.is_empty() && status.copied_to.is_empty() && !is_edited {
        return Ok(Vec::new());
    }
    let teams = Api::<Team>::all(context.client.clone()).list(&ListParams::default()).await?;
    // Deleting a team removes nothing, so the copies that there are stay.
    let listed = Team::owning(&database.namespace().unwrap_or_default(), &teams)
        .map_or(&status.copied_to, |team| &team.spec.application_namespaces);
    let mut allowed = database.spec.copy_to.clone();
    allowed.retain(|namespace| listed.contains(namespace) && *namespace != context.settings.namespace);
    remove_except(context, database, &allowed).await?;
    status.copied_to.retain(|namespace| allowed.contains(namespace));
    Ok(allowed)
}

pub async fn remove_except(context: &Context, database: &Database, kept: &[String]) -> Result<()> {
    let labelled =
        ListParams::default().labels(&format!("{COPY_LABEL}={}", database.uid().unwrap_or_default()));
    for copy in Api::<Secret>::all(context.client.clone()).list(&labelled).await? {
        if !kept.contains(&copy.namespace().unwrap_or_default()) {
            delete(&context.beside(&copy), &copy).await?;
        }
    }
    Ok(())
}

/// Gives a note for each copy that cannot be made.
pub async fn provide(
    context: &Context,
    database: &Database,
    name: &str,
    login: &Login,
    allowed: &[String],
    status: &mut DatabaseStatus,
) -> Vec<String> {
    let mut notes = Vec::new();
    status.copied_to.clear();
    let others =
        database.spec.copy_to.iter().filter(|wanted| Some(*wanted) != database.metadata.namespace.as_ref());
    for namespace in BTreeSet::from_iter(others) {
        let outcome = if allowed.contains(namespace) {
            write(context, database, name, login, namespace).await.map_err(|trouble| trouble.0.message)
        } else {
            Err("It is not one of the team's application namespaces".into())
        };
        match outcome {
            Ok(()) => status.copied_to.push(namespace.clone()),
            Err(cause) => notes
                .push(format!("The Secret is not copied to {namespace}. {}.", cause.trim_end_matches('.'))),
        }
    }
    notes
}

async fn write(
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
    let data = login.details().into_iter().map(|(key, value)| (key, ByteString(value.into()))).collect();
    let copy = Secret { metadata, data: Some(data), ..Secret::default() };
    match secrets.get_opt(name).await? {
        Some(found) if found.labels().get(COPY_LABEL) != database.metadata.uid.as_ref() => {
            return Err(name_taken("Secret", name));
        }
        Some(found) if found.data == copy.data => {}
        Some(_) => _ = context.apply(json!(copy)).await?,
        // Unlike an apply, this fails if another database has just taken the name.
        None => {
            _ = secrets
                .create(&PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false }, &copy)
                .await?
        }
    }
    Ok(())
}
