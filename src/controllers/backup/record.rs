//! Keeps what identifies a backup's file in an annotation. An object that comes back from a backup of the cluster has a
//! new UID and usually no status, and would otherwise lose its file and dump today's data under its old name.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{
    controllers::{context::Context, error::Result},
    crd::{Conditions, DatabaseBackup, DatabaseBackupStatus},
};

const ANNOTATION: &str = "automat.internal/dump";

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The name of the object. A copy with another name is a new backup.
    name: String,
    /// The UID that the object had when it was dumped, which is in the file's path.
    pub file: Uuid,
    /// The cluster that the object was in then. Only that one may remove the file.
    pub cluster: String,
    pub status: DatabaseBackupStatus,
}

impl Record {
    pub fn of(backup: &DatabaseBackup) -> Option<Self> {
        let record: Self = serde_json::from_str(backup.annotations().get(ANNOTATION)?).ok()?;
        (record.name == backup.name_any()).then_some(record)
    }

    /// Writes the record of a completed backup.
    pub async fn save(
        context: &Context,
        backup: &DatabaseBackup,
        status: &DatabaseBackupStatus,
    ) -> Result<()> {
        let (file, cluster) = match Self::of(backup) {
            Some(earlier) => (earlier.file, earlier.cluster),
            None => (
                backup.uid().and_then(|uid| uid.parse().ok()).unwrap_or_default(),
                context.cluster_id().await?.into(),
            ),
        };
        let status = DatabaseBackupStatus { conditions: Conditions::default(), ..status.clone() };
        let record = Self { name: backup.name_any(), file, cluster, status };
        context.annotate(backup, ANNOTATION, &json!(record).to_string()).await
    }
}
