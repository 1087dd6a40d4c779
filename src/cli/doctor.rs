//! `automat doctor`: tries all that `serve` would need, with its settings, and changes nothing.

use std::{fmt::Display, sync::Arc};

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use serde::de::DeserializeOwned;

use super::serve::Options;
use crate::{
    catalog::{Catalog, ProblemReason, starter::Permission},
    cluster::{Cluster, secret_values},
    crd::{LOCAL_CLUSTER, Offering, RemoteCluster, Team},
    model::Kind,
    store, workers,
};

#[derive(Default)]
struct Findings {
    faults: usize,
}

impl Findings {
    fn tell(&mut self, subject: impl Display, outcome: Result<String>) {
        self.faults += usize::from(outcome.is_err());
        _ = super::print(&match outcome {
            Ok(finding) => format!("ok      {subject}: {finding}\n"),
            Err(fault) => format!("FAILED  {subject}: {fault:#}\n"),
        });
    }
}

pub async fn run(options: Options) -> Result<()> {
    let mut findings = Findings::default();
    findings.tell("database", store::examine(&options.database.database_url, "AUTOMAT_DATABASE_URL").await);
    if let Some(url) = &options.database.migration_database_url {
        findings.tell("database, as its owner", store::examine(url, "AUTOMAT_MIGRATION_DATABASE_URL").await);
    }
    findings
        .tell("identity provider", options.web.check_identity_provider(options.portal.url.as_ref()).await);
    if let Err(fault) = examine_clusters(&options, &mut findings).await {
        findings.tell(format!("cluster {LOCAL_CLUSTER}"), Err(fault));
    }
    ensure!(findings.faults == 0, "Checks that failed: {}.", findings.faults);
    Ok(())
}

async fn examine_clusters(options: &Options, findings: &mut Findings) -> Result<()> {
    let home = Cluster::new(super::cluster_config().await?)?;
    let version = home
        .version()
        .await
        .context("It cannot be reached. Check KUBECONFIG, and the network to the API server")?;
    findings.tell(format!("cluster {LOCAL_CLUSTER}"), Ok(version));
    findings.tell("rights", examine_rights(&home).await);
    let selector = options.catalog_selector.as_deref();
    let (offerings, teams) = (all::<Offering>(&home, selector).await?, all::<Team>(&home, selector).await?);
    let catalog = Catalog::of(offerings.into_iter(), teams.into_iter());
    examine_catalog(options, LOCAL_CLUSTER, &home, &catalog, findings).await?;
    for remote in all::<RemoteCluster>(&home, selector).await? {
        let (name, secret) = (remote.name_any(), &remote.spec.kubeconfig_secret);
        let reach = async {
            let text = home
                .secret(&options.portal.namespace, secret)
                .await?
                .and_then(|secret| secret_values(&secret).remove("kubeconfig"));
            let text = text.context("there is none with the key kubeconfig")?;
            let cluster = Cluster::from_kubeconfig(&text, options.portal.allow_kubeconfig_programs)
                .await
                .map_err(anyhow::Error::msg)?;
            let version = cluster.version().await?;
            examine_catalog(options, &name, &cluster, &catalog, findings).await?;
            anyhow::Ok(version)
        };
        let outcome = reach.await.with_context(|| {
            format!("Check the Secret {secret} in the namespace {}", options.portal.namespace)
        });
        findings.tell(format!("cluster {name}"), outcome);
    }
    Ok(())
}

async fn all<K: kube::Resource<DynamicType = ()> + DeserializeOwned>(
    cluster: &Cluster,
    selector: Option<&str>,
) -> Result<Vec<Arc<K>>> {
    let listed = cluster.list(&Kind::of::<K>(), None, selector, u16::MAX.into()).await;
    let listed = listed.with_context(|| {
        format!(
            "Cannot list {}. Check that the chart is installed, and any AUTOMAT_CATALOG_SELECTOR",
            K::plural(&())
        )
    })?;
    listed.into_iter().map(|object| Ok(Arc::new(serde_json::from_value(object)?))).collect()
}

async fn examine_rights(cluster: &Cluster) -> Result<String> {
    let right = |group: &str, plural: &str, verbs| Permission {
        group: group.into(),
        plural: plural.into(),
        verbs,
        cluster_wide: true,
    };
    let (read, write): (&[_], &[_]) = (&["get", "list", "watch"], &["patch"]);
    let mut needed = vec![
        right("apiextensions.k8s.io", "customresourcedefinitions", read),
        right("", "namespaces", &["get"]),
    ];
    for plural in ["offerings", "teams", "remoteclusters"] {
        needed.extend([
            right("automat.internal", plural, read),
            right("automat.internal", &format!("{plural}/status"), write),
        ]);
    }
    let mut lacking = Vec::new();
    for right in &needed {
        lacking.extend(
            cluster
                .denied_verbs(right, None)
                .await?
                .into_iter()
                .map(|verb| format!("{verb} {}", right.plural)),
        );
    }
    ensure!(
        lacking.is_empty(),
        "This account may not {}. Bind the ClusterRole automat-portal to it.",
        lacking.join(", ")
    );
    let is_modest = !cluster.denied_verbs(&right("", "secrets", &["get"]), None).await?.is_empty();
    Ok(if is_modest { "enough" } else { "more than the portal needs. To check its own, run this in its pod" }
        .into())
}

async fn examine_catalog(
    options: &Options,
    name: &str,
    cluster: &Cluster,
    whole: &Catalog,
    findings: &mut Findings,
) -> Result<()> {
    let catalog = workers::inspect(cluster, &options.portal.namespace, whole.uncompiled_for(name)).await?;
    let teams = catalog.teams.values().map(|listing| ("team", &listing.name, &listing.problem));
    for (kind, subject, problem) in
        teams.chain(catalog.offerings.values().map(|listing| ("offering", &listing.name, &listing.problem)))
    {
        let outcome = match problem {
            None => Ok("ready".into()),
            Some(problem) if problem.reason == ProblemReason::KindNotInstalled => {
                Ok(format!("waiting. {}", problem.message))
            }
            Some(problem) => Err(anyhow::anyhow!("{}", problem.message)),
        };
        findings.tell(format!("{kind} {subject} on {name}"), outcome);
    }
    Ok(())
}
