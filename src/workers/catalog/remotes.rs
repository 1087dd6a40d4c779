//! Keeps a portal for each `RemoteCluster`. Each has a task of its own, so a slow one holds up no other.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kube::ResourceExt;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{inspector::Inspector, mirror::Mirror};
use crate::{
    catalog::{Catalog, Listing},
    cluster::{Cluster, WatchDetail, WriteMode, secret_values},
    crd::{Progress, ReconcileOutcome, RemoteCluster},
    health::drift::FIELD_MANAGER,
    model::Kind,
    portal::{ClusterHandle, ConfigKind, Registration},
    supervise::supervise,
    workers::context::{Context, logged},
};

/// The portal may not watch Secrets, so a rotated one is found by reading it again.
const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub async fn run(context: Context, selector: Option<String>) {
    let mut registered = Mirror::new(
        context.clusters.local().client.watch(
            Kind::of::<RemoteCluster>(),
            selector.clone(),
            WatchDetail::Full,
        ),
        Vec::new(),
    );
    let mut tasks = BTreeMap::<String, _>::new();
    loop {
        registered.changed().await;
        registered.drain();
        if !registered.is_current() {
            continue;
        }
        let wanted: BTreeMap<_, _> =
            registered.parsed::<RemoteCluster>().map(|remote| (remote.name_any(), remote)).collect();
        let identity = |remote: &RemoteCluster| (remote.uid(), remote.metadata.generation);
        let gone: Vec<_> = tasks
            .extract_if(.., |name, (known, _)| {
                wanted.get(name).is_none_or(|remote| identity(remote) != *known)
            })
            .collect();
        for (name, (_, task)) in gone {
            let task: AbortOnDropHandle<()> = task;
            task.abort();
            _ = task.await;
            context.clusters.register(&name, None);
        }
        for (name, remote) in wanted {
            tasks.entry(name).or_insert_with(|| {
                let context = context.clone();
                let identity = identity(&remote);
                let task =
                    supervise("task for a remote cluster", move || attend(context.clone(), remote.clone()));
                (identity, AbortOnDropHandle::new(tokio::spawn(task)))
            });
        }
        logged(
            "remember the clusters",
            context
                .portal
                .record_configuration(ConfigKind::RemoteCluster, registered.objects(), selector.as_deref())
                .await,
        );
    }
}

async fn attend(context: Context, remote: Arc<RemoteCluster>) {
    let (name, mut known, mut reported) =
        (remote.name_any(), Registration::default(), remote.status.clone().unwrap_or_default());
    let (mut kubeconfig, mut _following) = (None, None);
    let local = &context.clusters.local().client;
    let settings = &context.portal.settings;
    loop {
        let reach = async {
            let secret = &remote.spec.kubeconfig_secret;
            let text = match local.secret(&settings.namespace, secret).await {
                // What was read last goes on working while the local cluster is away.
                Err(_) if kubeconfig.is_some() => kubeconfig.clone(),
                read => read
                    .map_err(|error| format!("its Secret cannot be read: {error}"))?
                    .and_then(|secret| secret_values(&secret).remove("kubeconfig")),
            };
            if text != kubeconfig || known.handle.is_none() {
                let before = known.handle.take();
                (kubeconfig, _following) = (text.clone(), None);
                let text = text.ok_or_else(|| {
                    format!(
                        "there is no Secret {secret} with the key kubeconfig in the namespace {}",
                        settings.namespace
                    )
                })?;
                let client = Cluster::from_kubeconfig(&text, settings.allow_kubeconfig_programs).await?;
                let cluster = Arc::new(ClusterHandle::new(&name, client));
                if let Some(before) = before {
                    context.clusters.publish(&cluster, (*before.catalog()).clone());
                }
                known.handle = Some(cluster.clone());
                let task_context = context.clone();
                let task = supervise("catalog task of a remote cluster", move || {
                    follow_catalog(task_context.clone(), cluster.clone())
                });
                _following = Some(AbortOnDropHandle::new(tokio::spawn(task)));
                context.clusters.register(&name, Some(known.clone()));
            }
            known
                .handle
                .as_ref()
                .ok_or("it has no kubeconfig")?
                .client
                .version()
                .await
                .map_err(|error| error.to_string())
        };
        let standing: ReconcileOutcome = match reach.await {
            Ok(version) => {
                (known.version, known.outage) = (Some(version.clone()), None);
                Progress::Ready.because("Ready", format!("It is reachable, at {version}."))
            }
            Err(why) => {
                known.outage =
                    Some((why.clone(), known.outage.map_or_else(chrono::Utc::now, |(_, since)| since)));
                Progress::Unavailable.because("Unreachable", format!("It cannot be reached: {why}."))
            }
        };
        let (status, shown) =
            (reported.updated(remote.metadata.generation, &standing), context.clusters.registration(&name));
        if shown.is_none_or(|shown| {
            (shown.version, shown.outage) != (known.version.clone(), known.outage.clone())
        }) {
            context.clusters.register(&name, Some(known.clone()));
        }
        let kind = Kind::of::<RemoteCluster>();
        if status != reported
            && local
                .patch_status(
                    kind.cluster_scoped(&name),
                    &json!({"status": status}),
                    FIELD_MANAGER,
                    WriteMode::Real,
                )
                .await
                .is_ok()
        {
            reported = status;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// The offerings and teams that may go there, checked against that cluster's own CRDs and rights.
async fn follow_catalog(context: Context, cluster: Arc<ClusterHandle>) {
    let local = context.clusters.local();
    let mut definitions =
        Mirror::new(cluster.client.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new());
    let (mut inspector, mut at_home) =
        (Inspector::new(cluster.client.clone(), &context.portal.settings.namespace), local.catalog_changes());
    loop {
        let (known, name) = (cluster.catalog(), &cluster.name);
        let bare = Catalog { is_current: definitions.is_current(), ..local.catalog().uncompiled_for(name) };
        let inspected = if bare.is_current {
            logged(
                &format!("check the catalog on {name}"),
                inspector.inspect(bare.clone(), definitions.objects()).await,
            )
        } else {
            None
        };
        let is_settled = inspected.as_ref().is_some_and(|catalog| {
            catalog.offerings.values().all(|listing| listing.problem.is_none())
                && catalog.teams.values().all(|team| team.problem.is_none())
        });
        // What it served last is still the best guess at a cluster that is away.
        let kept = |listing: Listing| {
            known
                .offerings
                .get(&listing.name)
                .filter(|old| old.offering.spec == listing.offering.spec)
                .cloned()
                .unwrap_or(listing)
        };
        let offerings = bare.offerings.into_iter().map(|(name, listing)| (name, kept(listing))).collect();
        context.clusters.publish(
            &cluster,
            inspected.unwrap_or_else(|| Catalog {
                offerings,
                teams: bare.teams,
                is_current: false,
                ..(*known).clone()
            }),
        );
        tokio::select! {
            _ = at_home.changed() => {}
            () = definitions.changed() => definitions.drain(),
            () = tokio::time::sleep(BETWEEN_LOOKS), if !is_settled => {}
        }
    }
}
