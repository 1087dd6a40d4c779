//! Lets a `Database` take over the data of an earlier object with its name, as after a restore of the cluster.
//!
//! The controller keeps an annotation on each object that names its data. An object that comes back to the same cluster
//! with that annotation takes the data over by itself, since its predecessor cannot still exist. In any other case a person
//! must set `spec.claim`, because another cluster that shares the server may still be using the data.

use kube::ResourceExt;

use crate::{
    controllers::{
        context::Context,
        credentials::tenant_of,
        error::Result,
        postgres::{Server, tenants_on},
        reconcile::write_status,
    },
    crd::{Database, DatabaseStatus, ExistingData, Progress},
};

/// Its value is `CLUSTER/SERVER/UID`, with the UID of the object that owns the data.
const ANNOTATION: &str = "automat.internal/data";

/// The server on which an earlier object in this cluster had its data. The default server may have changed since.
pub async fn earlier_server<'a>(context: &Context, database: &'a Database) -> Result<Option<&'a str>> {
    let cluster = context.cluster_id().await?;
    let claim = database.annotations().get(ANNOTATION).and_then(|claim| claim.strip_prefix(cluster));
    Ok(claim.and_then(|rest| rest.split('/').nth(1)))
}

/// Claims the data of an earlier object if the annotation or the spec allows that. Otherwise fails, and says how to claim it.
pub async fn take_over_existing(
    context: &Context,
    database: &Database,
    server: &Server,
    status: &mut DatabaseStatus,
) -> Result<()> {
    let uid = database.uid().unwrap_or_default();
    let annotation = database.annotations().get(ANNOTATION);
    if status.conditions.is_ready() && annotation == Some(&claim_for(context, server, &uid).await?) {
        return Ok(());
    }
    let tenant = tenant_of(database);
    let existing = tenants_on(server, Some(&tenant.name)).await?.pop().filter(|found| found.id != uid);
    status.existing = None;
    let Some(existing) = existing else { return Ok(()) };
    let has_come_back = annotation == Some(&claim_for(context, server, &existing.id).await?);
    if !has_come_back && database.spec.claim.as_ref() != Some(&existing.id) {
        let released = existing.released.is_some();
        let caution = if released { "" } else { " First make sure that no other cluster still uses it." };
        let message = format!(
            "The server still has the data of an earlier Database with this name.{caution} To take it over, run the action Claim the data, or set spec.claim to {}. For an empty database, use another name.",
            existing.id
        );
        status.existing = Some(ExistingData { id: existing.id, released });
        return Err(Progress::Stalled.because("ExistingData", message).into());
    }
    // Record first that there is data, so that no backup is restored over it after a crash.
    status.database = Some(tenant.name.clone());
    status.claimed_from = Some(existing.id);
    write_status(&context.namespaced_api(database), database, status).await?;
    tenant.claim(server).await
}

/// Names the object's own data in its annotation.
pub async fn record(context: &Context, database: &Database, server: &Server) -> Result<()> {
    let claim = claim_for(context, server, &database.uid().unwrap_or_default()).await?;
    context.annotate(database, ANNOTATION, &claim).await
}

async fn claim_for(context: &Context, server: &Server, uid: &str) -> Result<String> {
    Ok(format!("{}/{}/{uid}", context.cluster_id().await?, server.name))
}
