//! The application, and the backends that it runs on.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use tokio::sync::watch;

use super::{Clusters, Settings, Topic, Wakeups, issuers::Issuers, metrics::Metrics};
use crate::{
    catalog::Catalog,
    cluster::{self, Cluster},
    git::Clones,
    model::{Error, Result},
    store::{self, Pool},
};

/// Direct access to PostgreSQL and the clusters, for the workers.
///
/// [`Portal`] keeps its copy private, and `web` is given only the portal. So a handler can reach a backend only
/// through a use case.
#[derive(Clone)]
pub struct Backends {
    pub db: Pool,
    pub clusters: Arc<Clusters>,
    pub wakeups: Arc<Wakeups>,
}

impl Backends {
    pub fn new(db: Pool, local: Cluster) -> Self {
        let wakeups = Arc::<Wakeups>::default();
        Self { db, clusters: Arc::new(Clusters::new(local, wakeups.clone())), wakeups }
    }
}

/// The use cases are methods of this type. Each feature folder adds its own.
pub struct Portal {
    pub settings: Settings,
    pub metrics: Metrics,
    pub(super) db: Pool,
    pub(super) clusters: Arc<Clusters>,
    pub(super) git_clones: Clones,
    pub(super) issuers: Arc<Issuers>,
    wakeups: Arc<Wakeups>,
}

impl Portal {
    pub fn new(Backends { db, clusters, wakeups }: Backends, settings: Settings) -> Self {
        Self {
            settings,
            metrics: Metrics::default(),
            db,
            clusters,
            git_clones: Clones::default(),
            issuers: Arc::default(),
            wakeups,
        }
    }

    /// The teams, offerings and policies, as the local cluster serves them.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.clusters.local().catalog()
    }

    pub fn has_remote_clusters(&self) -> bool {
        self.clusters.names().len() > 1
    }

    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.wakeups.subscribe(topic)
    }

    /// Abandons `work` if PostgreSQL stops responding meanwhile.
    pub async fn unless_database_goes_silent<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            outcome = work => Ok(outcome),
            () = self.wakeups.until_database_goes_silent() => {
                Err(Error::DatabaseUnreachable(anyhow::anyhow!("PostgreSQL has gone silent")))
            }
        }
    }

    pub async fn is_ready(&self) -> bool {
        let check = async { store::must_be_writable(&mut *self.db.acquire().await?).await };
        matches!(self.unless_database_goes_silent(check).await, Ok(Ok(())))
    }

    pub async fn metrics_as_text(&self) -> Result<String> {
        self.metrics.as_text(&self.db).await
    }

    /// Reads a Secret from Automat's own namespace on the local cluster.
    pub(super) async fn own_secret(&self, name: &str) -> cluster::Result<Option<Secret>> {
        self.clusters.local().client.secret(&self.settings.namespace, name).await
    }
}
