//! An environment's optional monitoring and DNS name. Both need CRDs that a cluster may not have.

use kube::api::ListParams;
use serde_json::Value;

use super::manifests::{ENVIRONMENT_LABEL, Manifests};
use crate::{
    controllers::{children::delete, context::Context, error::Result},
    crd::{DevEnvironment, DevEnvironmentStatus},
};

/// Applies or deletes the add-ons to match the spec. Returns a status note for each one that is wanted but
/// unavailable.
pub async fn ensure(
    context: &Context,
    environment: &DevEnvironment,
    manifests: &Manifests,
    status: &mut DevEnvironmentStatus,
) -> Result<Vec<String>> {
    let spec = &environment.spec;
    let settings = &context.settings;
    let mut notes = Vec::new();
    // Always check after a spec change: a crash may have left an object that the status does not list.
    let spec_changed = status.conditions.observed_generation != environment.metadata.generation;
    if spec.monitoring || status.monitored || spec_changed {
        status.monitored =
            apply_or_delete(context, manifests, manifests.pod_monitor(), spec.monitoring).await?;
        if spec.monitoring && !status.monitored {
            notes.push("There is no monitoring, since this cluster does not have the Prometheus Operator's PodMonitor.".into());
        }
    }
    if spec.dns || status.hostname.is_some() || spec_changed {
        let zone = settings.environment_domain.as_deref().zip(settings.environment_dns_target.as_deref());
        let (domain, target) = zone.unwrap_or_default();
        let hostname = format!("{}.{}", manifests.namespace, domain.trim_matches('.'));
        let is_published = apply_or_delete(
            context,
            manifests,
            manifests.dns_endpoint(&hostname, target),
            spec.dns && zone.is_some(),
        )
        .await?;
        status.hostname = if is_published { Some(hostname) } else { None };
        if spec.dns && !is_published {
            let cause = match zone {
                Some(_) => "this cluster does not have external-dns's DNSEndpoint",
                None => "the platform team has not set a domain for environments",
            };
            notes.push(format!("There is no DNS name, since {cause}."));
        }
    }
    Ok(notes)
}

/// Returns whether the object exists afterwards, which is false if its CRD is not installed.
async fn apply_or_delete(
    context: &Context,
    manifests: &Manifests,
    manifest: Value,
    wanted: bool,
) -> Result<bool> {
    let (api, _) = context.api_and_name(&manifest);
    let existing = match api
        .list(&ListParams::default().labels(&format!("{ENVIRONMENT_LABEL}={}", manifests.uid)))
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(false),
        listed => listed?,
    };
    if wanted {
        context.apply(manifest).await?;
    } else {
        for object in existing {
            delete(&api, &object).await?;
        }
    }
    Ok(wanted)
}
