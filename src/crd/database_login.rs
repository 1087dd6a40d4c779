//! `DatabaseLogin`, a further login for a `Database`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conditions;

/// A read-only or read-write login for a Database, with a password of its own.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "automat.internal",
    version = "v1alpha1",
    kind = "DatabaseLogin",
    namespaced,
    status = "DatabaseLoginStatus",
    category = "automat",
    doc = "A read-only or read-write login for a Database, with a password of its own.",
    printcolumn = r#"{"name":"Database","type":"string","jsonPath":".spec.database"}"#,
    printcolumn = r#"{"name":"Access","type":"string","jsonPath":".spec.access"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct DatabaseLoginSpec {
    /// The Database, in the same namespace.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "A login's database cannot change."}]))]
    pub database: String,
    /// read-only can select from every table. read-write can also insert, update and delete. Neither can change the schema.
    #[serde(default)]
    pub access: Access,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Access {
    #[default]
    ReadOnly,
    ReadWrite,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseLoginStatus {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The server, recorded before the role is created on it.
    pub server: Option<String>,
    /// The name of the role.
    pub username: Option<String>,
    /// The Secret with the connection details.
    pub secret: Option<String>,
    /// Whether the server's certificate comes from a private CA, which the Secret has as ca.crt.
    pub private_ca: Option<bool>,
    /// Where the login can do more than its access says.
    #[serde(default)]
    pub notes: Vec<String>,
}
