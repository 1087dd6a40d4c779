//! `DatabaseServer`, a shared PostgreSQL server, and `Database`, one database on such a server.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackupPolicy, BackupStore, Conditions};

/// With the value `true`, this annotation lets a `Database` be dropped without a last backup.
pub const SKIP_FINAL_BACKUP: &str = "automat.internal/skip-last-backup";
/// This annotation on a `DatabaseServer` lists the ids of the released databases to drop.
pub const DROP_UNCLAIMED: &str = "automat.internal/drop-unclaimed";

/// A PostgreSQL server on which Automat may make databases.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "DatabaseServer",
    status = "DatabaseServerStatus",
    category = "automat",
    doc = "A PostgreSQL server on which Automat may make databases.",
    printcolumn = r#"{"name":"Host","type":"string","jsonPath":".spec.host"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseServerSpec {
    /// The name or address at which the controller and applications reach the server.
    pub host: String,
    #[serde(default = "postgres_port")]
    pub port: u16,
    /// A Secret in Automat's namespace with the username and password of a role that has CREATEDB and
    /// CREATEROLE, and ca.crt if the server's certificate comes from a private authority.
    pub admin_secret: String,
    /// The database that the admin role connects to.
    #[serde(default = "maintenance_database")]
    pub admin_database: String,
    /// verify-ca checks the certificate against ca.crt, but not the host name, as Cloud SQL needs.
    #[serde(default)]
    pub ssl_mode: SslMode,
    /// Takes the databases that name no server.
    #[serde(default)]
    pub default: bool,
    /// Where backups are kept. Left out: the server's databases have none.
    pub backup_store: Option<BackupStore>,
}

fn postgres_port() -> u16 {
    5432
}

fn maintenance_database() -> String {
    "postgres".into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SslMode {
    #[default]
    VerifyFull,
    VerifyCa,
    Disable,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseServerStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    pub version: Option<String>,
    /// Databases that every role, and so every tenant, may connect to.
    #[serde(default)]
    pub open_databases: Vec<String>,
    /// The major version of the pg_dump and pg_restore that are used for this server.
    pub client_version: Option<u32>,
    /// Databases that Automat created on the server, and that no Database in this cluster owns. The first 200.
    #[serde(default)]
    pub unclaimed_databases: Vec<UnclaimedDatabase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnclaimedDatabase {
    /// Its name on the server.
    pub name: String,
    /// The UID of the Database that owned it.
    pub id: String,
    /// NAMESPACE/NAME of the Database that released it. Without this, a Database in another cluster may still own it.
    pub released: Option<String>,
    /// How many connections are open.
    pub connections: u32,
}

/// A PostgreSQL database with its own owner role, on a shared server.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "Database",
    namespaced,
    status = "DatabaseStatus",
    category = "automat",
    doc = "A PostgreSQL database with its own owner role, on a shared server.",
    printcolumn = r#"{"name":"Size","type":"string","jsonPath":".spec.size"}"#,
    printcolumn = r#"{"name":"Server","type":"string","jsonPath":".status.server"}"#,
    printcolumn = r#"{"name":"Database","type":"string","jsonPath":".status.database"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "has(self.fromBackup) == has(oldSelf.fromBackup)", "fieldPath": ".fromBackup", "message": "The backup that a database started from cannot change."}, {"rule": "has(self.fromStage) == has(oldSelf.fromStage)", "fieldPath": ".fromStage", "message": "The backup that a database started from cannot change."}]))]
pub struct DatabaseSpec {
    /// Sets how many connections can be open at once: 20 for small, 50 for medium, 100 for large.
    #[serde(default)]
    pub size: Size,
    /// The DatabaseServer to use. Left out: the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "A database cannot move to another server."}]))]
    pub server: Option<String>,
    /// PostgreSQL extensions to install. One that is taken off the list stays installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<Extension>,
    /// Application namespaces of the team that get a copy of the Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 50),
        inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))
    )]
    pub copy_to: Vec<String>,
    /// Any new value changes the password once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub password_rotation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupPolicy>,
    /// A DatabaseBackup that the database starts as a copy of. It is in the same namespace, or in that of fromStage.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "The backup that a database started from cannot change."}]))]
    pub from_backup: Option<String>,
    /// Another of the team's stages on this cluster, which has that backup. The backup must carry a grant for this database.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "The backup that a database started from cannot change."}]))]
    pub from_stage: Option<String>,
    /// The id of an earlier Database with this name, whose data this one takes over. See status.existing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub claim: Option<String>,
}

// The extensions that PostgreSQL marks as trusted, which a database's owner may install.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Extension {
    BtreeGin,
    BtreeGist,
    Citext,
    Cube,
    DictInt,
    Fuzzystrmatch,
    Hstore,
    Intarray,
    Isn,
    Lo,
    Ltree,
    PgTrgm,
    Pgcrypto,
    Seg,
    Tablefunc,
    Tcn,
    TsmSystemRows,
    TsmSystemTime,
    Unaccent,
    #[serde(rename = "uuid-ossp")]
    #[strum(serialize = "uuid-ossp")]
    UuidOssp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    #[default]
    Small,
    Medium,
    Large,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The server, fixed before anything is made on it.
    pub server: Option<String>,
    /// The name of the database and of its owner role. Set once the database has been made.
    pub database: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub connection_limit: Option<u16>,
    /// The Secret with the connection details.
    pub secret: Option<String>,
    /// The namespaces that have a copy of the Secret.
    #[serde(default)]
    pub copied_to: Vec<String>,
    /// The last value of spec.passwordRotation that was acted on.
    pub password_rotation: Option<String>,
    /// How often the password has been rotated.
    pub rotations: Option<u32>,
    /// Such as "7.6 MiB".
    pub size_on_disk: Option<String>,
    /// How many connections are open.
    pub connections: Option<u32>,
    /// When the size or the connections last changed.
    pub measured_at: Option<Time>,
    /// Whether the server has a store for backups.
    pub backups: Option<bool>,
    /// The newest completed DatabaseBackup that has not failed its verification.
    pub last_backup: Option<String>,
    /// When the newest verified backup was completed.
    pub last_good_backup_at: Option<Time>,
    /// Why the scheduled backups, or the last backup before a drop, do not work.
    pub backup_failure: Option<String>,
    pub next_backup_at: Option<Time>,
    /// The DatabaseBackup that it started from. Set once the restore is done.
    pub restored_from: Option<String>,
    /// Whether the server's certificate comes from a private CA, which the Secret has as ca.crt.
    pub private_ca: Option<bool>,
    /// The data of an earlier Database with this name, which this one can claim.
    pub existing: Option<ExistingData>,
    /// The UID of the earlier Database whose data it has claimed.
    pub claimed_from: Option<String>,
    /// When applications were locked out for the last backup.
    pub closed_at: Option<Time>,
    /// When a last backup that failed is tried again.
    pub retry_at: Option<Time>,
    /// What was asked for and cannot be had.
    #[serde(default)]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExistingData {
    /// The value for spec.claim.
    pub id: String,
    /// Whether its Database gave it up. If not, a Database in another cluster may still own it.
    pub released: bool,
}
