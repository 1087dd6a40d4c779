//! `automat doctor`: checks everything that `serve` needs, with the same settings, and changes nothing.

use std::{fmt::Display, sync::Arc};

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use serde::de::DeserializeOwned;

use super::serve::Options;
use crate::{
    catalog::{Catalog, PolicyListing, ProblemReason, starter::Permission},
    cluster::{Cluster, secret_values},
    crd::{LOCAL_CLUSTER, Offering, PlatformPolicy, RemoteCluster, Team},
    model::Kind,
    portal::ServerReport,
    store, workers,
};

#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn add(&mut self, subject: impl Display, outcome: Result<String>) {
        self.failures += usize::from(outcome.is_err());
        _ = super::print(&match outcome {
            Ok(finding) => format!("ok      {subject}: {finding}\n"),
            Err(error) => format!("FAILED  {subject}: {error:#}\n"),
        });
    }
}

pub async fn run(options: Options) -> Result<()> {
    let mut report = Report::default();
    report.add("database", store::check_schema(&options.database.database_url, "AUTOMAT_DATABASE_URL").await);
    if let Some(url) = &options.database.migration_database_url {
        report
            .add("database, as its owner", store::check_schema(url, "AUTOMAT_MIGRATION_DATABASE_URL").await);
    }
    report.add("identity provider", options.web.check_identity_provider(options.portal.url.as_ref()).await);
    if let Err(error) = check_clusters(&options, &mut report).await {
        report.add(format!("cluster {LOCAL_CLUSTER}"), Err(error));
    }
    ensure!(report.failures == 0, "Checks that failed: {}.", report.failures);
    Ok(())
}

async fn check_clusters(options: &Options, report: &mut Report) -> Result<()> {
    let local = Cluster::new(super::cluster_config().await?)?;
    let version = local
        .version()
        .await
        .context("It cannot be reached. Check KUBECONFIG, and the network to the API server")?;
    report.add(format!("cluster {LOCAL_CLUSTER}"), Ok(version));
    report.add("rights", check_permissions(&local).await);
    let selector = options.catalog_selector.as_deref();
    let offerings = list_all::<Offering>(&local, selector).await?;
    let teams = list_all::<Team>(&local, selector).await?;
    let catalog = Catalog {
        own_namespace: options.portal.namespace.clone(),
        has_secret_key: options.portal.secret_key.is_some(),
        ..Catalog::of(offerings.into_iter(), teams.into_iter())
    };
    for policy in list_all::<PlatformPolicy>(&local, selector).await? {
        let policy = PolicyListing::compile(&serde_json::json!(policy));
        let ready = format!("ready. {}", policy.unknown_names(&catalog).join(" "));
        let outcome = policy.problem().map_or(Ok(ready), |problem| Err(anyhow::anyhow!(problem.message)));
        report.add(format!("policy {}", policy.name), outcome);
    }
    check_catalog(options, LOCAL_CLUSTER, &local, &catalog, report).await?;
    for remote in list_all::<RemoteCluster>(&local, selector).await? {
        let name = remote.name_any();
        let secret = &remote.spec.kubeconfig_secret;
        let check = async {
            let text = local
                .secret(&options.portal.namespace, secret)
                .await?
                .and_then(|secret| secret_values(&secret).remove("kubeconfig"));
            let text = text.context("there is none with the key kubeconfig")?;
            let cluster = Cluster::from_kubeconfig(&text, options.portal.allow_kubeconfig_programs)
                .await
                .map_err(anyhow::Error::msg)?;
            let version = cluster.version().await?;
            check_catalog(options, &name, &cluster, &catalog, report).await?;
            anyhow::Ok(version)
        };
        let outcome = check.await.with_context(|| {
            format!("Check the Secret {secret} in the namespace {}", options.portal.namespace)
        });
        report.add(format!("cluster {name}"), outcome);
    }
    Ok(())
}

async fn list_all<K: kube::Resource<DynamicType = ()> + DeserializeOwned>(
    cluster: &Cluster,
    selector: Option<&str>,
) -> Result<Vec<Arc<K>>> {
    let listed = cluster.list_all(&Kind::of::<K>(), selector).await;
    let listed = listed.with_context(|| {
        format!(
            "Cannot list {}. Check that the chart is installed, and any AUTOMAT_CATALOG_SELECTOR",
            K::plural(&())
        )
    })?;
    listed.into_iter().map(|object| Ok(Arc::new(serde_json::from_value(object)?))).collect()
}

async fn check_permissions(cluster: &Cluster) -> Result<String> {
    let permission = |group: &str, plural: &str, verbs| Permission {
        group: group.into(),
        plural: plural.into(),
        verbs,
        cluster_wide: true,
    };
    let read: &[_] = &["get", "list", "watch"];
    let write: &[_] = &["patch"];
    let mut needed = vec![
        permission("apiextensions.k8s.io", "customresourcedefinitions", read),
        permission("", "namespaces", &["get"]),
    ];
    for plural in ["offerings", "teams", "platformpolicies", "remoteclusters"] {
        needed.extend([
            permission("automat.internal", plural, read),
            permission("automat.internal", &format!("{plural}/status"), write),
        ]);
    }
    let mut missing = Vec::new();
    for permission in &needed {
        missing.extend(
            cluster
                .denied_verbs(permission, None)
                .await?
                .into_iter()
                .map(|verb| format!("{verb} {}", permission.plural)),
        );
    }
    ensure!(
        missing.is_empty(),
        "This account may not {}. Bind the ClusterRole automat-portal to it.",
        missing.join(", ")
    );
    let is_least_privilege =
        !cluster.denied_verbs(&permission("", "secrets", &["get"]), None).await?.is_empty();
    Ok(if is_least_privilege {
        "enough"
    } else {
        "more than the portal needs. To check its own, run this in its pod"
    }
    .into())
}

async fn check_catalog(
    options: &Options,
    name: &str,
    cluster: &Cluster,
    full_catalog: &Catalog,
    report: &mut Report,
) -> Result<()> {
    let catalog = workers::inspect(cluster, name, full_catalog.uncompiled_for(name)).await?;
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
        report.add(format!("{kind} {subject} on {name}"), outcome);
    }
    match ServerReport::read_all(cluster, options.catalog_selector.as_deref()).await {
        Ok(servers) => {
            for server in servers {
                let outcome = server
                    .problem()
                    .map_or(Ok(server.summary()), |problem| Err(anyhow::anyhow!("{problem}")));
                report.add(format!("database server {} on {name}", server.name), outcome);
            }
        }
        // Another cluster's account may have the permissions of an earlier release.
        Err(error) if error.is_rbac_denial() && name != LOCAL_CLUSTER => {}
        Err(error) => report.add(format!("database servers on {name}"), Err(error.into())),
    }
    Ok(())
}
