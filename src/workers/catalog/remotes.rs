//! Connects to each `RemoteCluster` and keeps its catalog current. Each cluster has its own task, so a slow one
//! delays no other.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kube::ResourceExt;
use tokio_util::task::AbortOnDropHandle;

use super::{access::Depth, inspector::Inspector, mirror::Mirror, status::StatusWriter};
use crate::{
    catalog::{Catalog, Listing},
    cluster::{Cluster, WatchDetail, secret_values},
    crd::{LOCAL_CLUSTER, Progress, RemoteCluster},
    model::Kind,
    portal::{ClusterHandle, ConfigKind, Registration},
    supervise::supervise,
    workers::context::{Context, logged},
};

/// The portal may not watch Secrets, so it polls for a rotated kubeconfig. Catalog problems are rechecked as often.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

pub async fn run(context: Context, selector: Option<String>) {
    let mut registered = Mirror::new(
        context.clusters.local().client.watch(
            Kind::of::<RemoteCluster>(),
            selector.clone(),
            WatchDetail::Full,
        ),
        Vec::new(),
    );
    let mut tasks = BTreeMap::<String, (_, AbortOnDropHandle<()>)>::new();
    loop {
        registered.changed().await;
        registered.drain();
        if !registered.is_current() {
            continue;
        }
        let wanted: BTreeMap<_, _> =
            registered.parsed::<RemoteCluster>().map(|remote| (remote.name_any(), remote)).collect();
        let identity = |remote: &RemoteCluster| (remote.uid(), remote.metadata.generation);
        let obsolete: Vec<_> = tasks
            .extract_if(.., |name, (known, _)| {
                wanted.get(name).is_none_or(|remote| identity(remote) != *known)
            })
            .collect();
        for (name, (_, task)) in obsolete {
            task.abort();
            _ = task.await;
            context.clusters.register(&name, None);
        }
        // A cluster can have been deleted while this worker was being restarted.
        for name in context.clusters.names() {
            if name != LOCAL_CLUSTER && !wanted.contains_key(&name) {
                context.clusters.register(&name, None);
            }
        }
        for (name, remote) in wanted {
            tasks.entry(name).or_insert_with(|| {
                let context = context.clone();
                let identity = identity(&remote);
                let task =
                    supervise("task for a remote cluster", move || monitor(context.clone(), remote.clone()));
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

/// Polls one cluster, and publishes whether it is reachable to the registry and to the RemoteCluster's status.
async fn monitor(context: Context, remote: Arc<RemoteCluster>) {
    let name = remote.name_any();
    // After a restart of this task, the cluster keeps its catalog.
    let registration = context.clusters.registration(&name).unwrap_or_default();
    let mut connection = Connection { registration, ..Connection::default() };
    let mut statuses = StatusWriter::new(context.clusters.local().client.clone());
    loop {
        let probed = connection.probe(&context, &remote).await;
        let registration = &mut connection.registration;
        let outcome = match probed {
            Ok(version) => {
                registration.version = Some(version.clone());
                registration.outage = None;
                Progress::Ready.because("Ready", format!("It is reachable, at {version}."))
            }
            Err(cause) => {
                let since = registration.outage.as_ref().map_or_else(chrono::Utc::now, |(_, since)| *since);
                registration.outage = Some((cause.clone(), since));
                Progress::Unavailable.because("Unreachable", format!("It cannot be reached: {cause}."))
            }
        };

        let has_changed = context.clusters.registration(&name).is_none_or(|published| {
            published.version != registration.version || published.outage != registration.outage
        });
        if has_changed {
            context.clusters.register(&name, Some(registration.clone()));
        }

        statuses.write(Kind::of::<RemoteCluster>(), &remote.metadata, &remote.status, outcome).await;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// The client for one remote cluster, and the task that keeps its catalog current.
#[derive(Default)]
struct Connection {
    registration: Registration,
    /// The kubeconfig that was read last.
    kubeconfig: Option<String>,
    catalog_task: Option<AbortOnDropHandle<()>>,
}

impl Connection {
    /// Reconnects if the kubeconfig has changed. Returns the cluster's version, or why it is unreachable.
    async fn probe(&mut self, context: &Context, remote: &RemoteCluster) -> Result<String, String> {
        let local = &context.clusters.local().client;
        let namespace = &context.portal.settings.namespace;
        let kubeconfig = match local.secret(namespace, &remote.spec.kubeconfig_secret).await {
            Ok(secret) => secret.and_then(|secret| secret_values(&secret).remove("kubeconfig")),
            // Keep using the last kubeconfig while the local cluster is unreachable.
            Err(_) if self.kubeconfig.is_some() => self.kubeconfig.clone(),
            Err(error) => return Err(format!("its Secret cannot be read: {error}")),
        };
        if kubeconfig != self.kubeconfig || self.catalog_task.is_none() {
            self.kubeconfig = kubeconfig;
            self.reconnect(context, remote).await?;
        }
        let cluster = self.registration.handle.as_ref().ok_or("it has no kubeconfig")?;
        cluster.client.version().await.map_err(|error| error.to_string())
    }

    async fn reconnect(&mut self, context: &Context, remote: &RemoteCluster) -> Result<(), String> {
        let name = remote.name_any();
        let settings = &context.portal.settings;
        let previous = self.registration.handle.take();
        self.catalog_task = None;
        let Some(kubeconfig) = &self.kubeconfig else {
            return Err(format!(
                "there is no Secret {} with the key kubeconfig in the namespace {}",
                remote.spec.kubeconfig_secret, settings.namespace
            ));
        };
        let client = Cluster::from_kubeconfig(kubeconfig, settings.allow_kubeconfig_programs).await?;
        let cluster = Arc::new(ClusterHandle::new(&name, client));
        if let Some(previous) = previous {
            context.clusters.publish(&cluster, (*previous.catalog()).clone());
        }
        self.registration.handle = Some(cluster.clone());
        let task_context = context.clone();
        let task = supervise("catalog task of a remote cluster", move || {
            sync_catalog(task_context.clone(), cluster.clone())
        });
        self.catalog_task = Some(AbortOnDropHandle::new(tokio::spawn(task)));
        context.clusters.register(&name, Some(self.registration.clone()));
        Ok(())
    }
}

/// Publishes the offerings and teams that may use this cluster, checked against its own CRDs and permissions.
async fn sync_catalog(context: Context, cluster: Arc<ClusterHandle>) {
    let name = &cluster.name;
    let local = context.clusters.local();
    let mut crds = Mirror::new(cluster.client.watch(Kind::crds(), None, WatchDetail::Metadata), Vec::new());
    let mut inspector = Inspector::new(cluster.client.clone(), name);
    let mut local_changes = local.catalog_changes();
    loop {
        let previous = cluster.catalog();
        let uncompiled = Catalog { is_current: crds.is_current(), ..local.catalog().uncompiled_for(name) };
        let inspected = if uncompiled.is_current {
            let inspected = inspector.inspect(uncompiled.clone(), crds.objects(), Depth::Full).await;
            logged(&format!("check the catalog on {name}"), inspected)
        } else {
            None
        };
        let needs_recheck = inspected.as_ref().is_none_or(has_problems);
        let catalog = inspected.unwrap_or_else(|| stale_catalog(uncompiled, &previous));
        context.clusters.publish(&cluster, catalog);
        tokio::select! {
            _ = local_changes.changed() => {}
            () = crds.changed() => crds.drain(),
            () = tokio::time::sleep(POLL_INTERVAL), if needs_recheck => {}
        }
    }
}

fn has_problems(catalog: &Catalog) -> bool {
    catalog.offerings.values().any(|listing| listing.problem.is_some())
        || catalog.teams.values().any(|team| team.problem.is_some())
}

/// The best guess for an unreachable cluster: each unchanged offering keeps its previous listing.
fn stale_catalog(uncompiled: Catalog, previous: &Catalog) -> Catalog {
    let keep_if_unchanged = |listing: Listing| match previous.offerings.get(&listing.name) {
        Some(old) if old.offering.spec == listing.offering.spec => old.clone(),
        _ => listing,
    };
    let offerings =
        uncompiled.offerings.into_iter().map(|(name, listing)| (name, keep_if_unchanged(listing))).collect();
    Catalog { offerings, teams: uncompiled.teams, is_current: false, ..previous.clone() }
}
