//! Monitoring and a DNS name, which need CRDs that a cluster may lack.

use kube::api::ListParams;
use serde_json::Value;

use super::objects::{ENVIRONMENT_LABEL, Site};
use crate::{
    controllers::{
        Context,
        reconcile::{Result, delete},
    },
    crd::{DevEnvironment, DevEnvironmentStatus},
};

/// Gives a note for each that was asked for and cannot be had.
pub async fn provide(
    context: &Context,
    environment: &DevEnvironment,
    site: &Site,
    status: &mut DevEnvironmentStatus,
) -> Result<Vec<String>> {
    let (spec, settings, mut notes) = (&environment.spec, &context.settings, Vec::new());
    // After an edit there may be an object that a crash kept out of the status.
    let is_edited = status.conditions.observed_generation != environment.metadata.generation;
    if spec.monitoring || status.monitored || is_edited {
        status.monitored = keep(context, site, site.pod_monitor(), spec.monitoring).await?;
        if spec.monitoring && !status.monitored {
            notes.push("There is no monitoring, since this cluster does not have the Prometheus Operator's PodMonitor.".into());
        }
    }
    if spec.dns || status.hostname.is_some() || is_edited {
        let zone = settings.environment_domain.as_deref().zip(settings.environment_dns_target.as_deref());
        let (domain, target) = zone.unwrap_or_default();
        let hostname = format!("{}.{}", site.namespace, domain.trim_matches('.'));
        let is_published =
            keep(context, site, site.dns_endpoint(&hostname, target), spec.dns && zone.is_some()).await?;
        status.hostname = is_published.then_some(hostname);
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

/// Applies or removes the object. True if it is there now.
async fn keep(context: &Context, site: &Site, manifest: Value, wanted: bool) -> Result<bool> {
    let (api, _) = context.address_of(&manifest);
    let ours =
        match api.list(&ListParams::default().labels(&format!("{ENVIRONMENT_LABEL}={}", site.uid))).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(false),
            listed => listed?,
        };
    if wanted {
        context.apply(manifest).await?;
    } else {
        for object in ours {
            delete(&api, &object).await?;
        }
    }
    Ok(wanted)
}
