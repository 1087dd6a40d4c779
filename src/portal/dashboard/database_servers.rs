//! What the controller reports of each database server: whether backups work, and the databases that no object owns.

use std::time::Duration;

use kube::ResourceExt;

use crate::{
    cluster::{self, Cluster},
    crd::{DatabaseServer, DatabaseServerStatus},
    model::{Actor, Kind, Result},
    portal::Portal,
};

/// A cluster that does not answer must not hide the others.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub struct ServerReport {
    pub name: String,
    pub has_store: bool,
    pub status: DatabaseServerStatus,
}

impl ServerReport {
    /// The cluster's servers. There are none where Automat's CRDs are not installed.
    pub async fn read_all(cluster: &Cluster, labels: Option<&str>) -> cluster::Result<Vec<Self>> {
        let listed = match cluster.list_all(&Kind::of::<DatabaseServer>(), labels).await {
            Err(error) if error.is_unserved() => Vec::new(),
            listed => listed?,
        };
        let servers =
            listed.into_iter().filter_map(|server| serde_json::from_value::<DatabaseServer>(server).ok());
        let report = |server: DatabaseServer| Self {
            name: server.name_any(),
            has_store: server.spec.backup_store.is_some(),
            status: server.status.unwrap_or_default(),
        };
        Ok(servers.map(report).collect())
    }

    /// Why the server cannot take databases, or cannot back them up.
    pub fn problem(&self) -> Option<&str> {
        let conditions = &self.status.conditions;
        if conditions.conditions.is_empty() {
            return Some("The controller has not checked it yet. Is the controller running?");
        }
        (!conditions.is_ready()).then(|| conditions.message())
    }

    /// The server's version, and what becomes of its databases' backups.
    pub fn summary(&self) -> String {
        let version = self.status.version.as_deref().unwrap_or("of an unknown version");
        match (self.has_store, self.status.client_version) {
            (false, _) => format!(
                "PostgreSQL {version}. It has no backup store, so a deleted database is gone for good."
            ),
            (true, Some(client)) => format!("PostgreSQL {version}, backed up with pg_dump {client}."),
            (true, None) => format!("PostgreSQL {version}."),
        }
    }
}

impl Portal {
    /// Each cluster's name, with its servers or the reason why they cannot be read.
    pub async fn database_servers(
        &self,
        actor: &Actor,
    ) -> Result<Vec<(String, std::result::Result<Vec<ServerReport>, String>)>> {
        actor.must_see_everything()?;
        let reads = self.clusters.handles().into_iter().map(|cluster| async move {
            let servers =
                match tokio::time::timeout(READ_TIMEOUT, ServerReport::read_all(&cluster.client, None)).await
                {
                    Ok(servers) => servers.map_err(|error| error.to_string()),
                    Err(_) => Err("it does not respond".into()),
                };
            (cluster.name.clone(), servers)
        });
        Ok(futures::future::join_all(reads).await)
    }
}
