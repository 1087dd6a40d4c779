//! `DatabaseBackup`, and the backup settings of databases and their servers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conditions;

/// A label on every backup. Its value is the name of the database.
pub const DATABASE_LABEL: &str = "automat.internal/database";

/// One dump of a Database. It outlives the database.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "DatabaseBackup",
    namespaced,
    status = "DatabaseBackupStatus",
    category = "automat",
    doc = "One dump of a Database. It outlives the database.",
    printcolumn = r#"{"name":"Database","type":"string","jsonPath":".spec.database"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Size","type":"string","jsonPath":".status.size"}"#,
    printcolumn = r#"{"name":"Verified","type":"string","jsonPath":".status.verifiedAt"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".status.expiresAt"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct DatabaseBackupSpec {
    /// The Database to back up, in the same namespace.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "A backup's database cannot change."}]))]
    pub database: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum BackupPhase {
    #[default]
    Pending,
    Running,
    Completed,
    Failed,
}

impl BackupPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseBackupStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    #[serde(default)]
    pub phase: BackupPhase,
    /// Tells the database from a later one of the same name.
    pub database_uid: Option<String>,
    /// The DatabaseServer whose store holds the file.
    pub server: Option<String>,
    /// The file's size, such as "7.6 MiB".
    pub size: Option<String>,
    /// The file's SHA-256, which a restore checks first.
    pub checksum: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
    /// When it completed or failed.
    pub completed_at: Option<Time>,
    /// The database's retention, as last seen.
    pub retention: Option<String>,
    /// When it is removed, unless it is the newest or the newest verified backup of a database that still exists.
    pub expires_at: Option<Time>,
    /// When it was found to be the last copy of a database that is gone. Its retention then counts from this time.
    pub last_copy_since: Option<Time>,
    /// The owner's search_path at the time of the dump.
    pub search_path: Option<String>,
    // The verifier writes the next two. They are left out when empty, so that a reconcile never clears them.
    /// When it was restored into a scratch database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified_at: Option<Time>,
    /// Why it could not be restored into a scratch database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification_failure: Option<String>,
}

impl DatabaseBackupStatus {
    pub fn is_completed(&self) -> bool {
        self.phase == BackupPhase::Completed
    }

    /// Whether its file is in the store, and has been restored successfully.
    pub fn is_verified(&self) -> bool {
        self.is_completed() && self.verified_at.is_some()
    }

    pub fn awaits_verification(&self) -> bool {
        self.is_completed() && self.verified_at.is_none() && self.verification_failure.is_none()
    }
}

/// When a database is backed up, and for how long the backups stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackupPolicy {
    /// A cron schedule of five fields in UTC, such as "0 3 * * *". Left out: only on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200), regex(pattern = r"^\S+( +\S+){4}$"))]
    pub schedule: Option<String>,
    /// How long a backup is kept, such as 12h, 30d or 8w. Left out: 30d.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^[1-9][0-9]{0,3}[smhdw]$"))]
    pub retention: Option<String>,
}

/// Where a server's backups are kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "has(self.s3) != has(self.folder)", "message": "Name either s3 or folder."}]))]
pub struct BackupStore {
    pub s3: Option<S3Store>,
    /// An absolute path that every replica of the controller has mounted.
    #[schemars(regex(pattern = "^/"))]
    pub folder: Option<String>,
}

/// A bucket on S3, or on a service that speaks its protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct S3Store {
    #[schemars(regex(pattern = r"^[A-Za-z0-9][-._A-Za-z0-9]*$"))]
    pub bucket: String,
    /// The service's URL. Left out: Amazon's.
    #[schemars(regex(pattern = r"^https?://\S+$"))]
    pub endpoint: Option<String>,
    /// Left out: the controller's AWS_REGION, or else us-east-1.
    #[schemars(regex(pattern = r"^[-_A-Za-z0-9]+$"))]
    pub region: Option<String>,
    /// The folder in the bucket.
    pub prefix: Option<String>,
    /// A Secret in Automat's namespace with accessKeyId, secretAccessKey and perhaps sessionToken. Left out: the
    /// controller's workload identity, from the standard AWS variables.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret: String,
    /// Sends a SHA-256 checksum with each upload. A bucket with Object Lock requires that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checksums: bool,
}
