//! The types of Automat's custom resources.
//!
//! Doc comments on these types and their fields are published: they become the help in forms and in `kubectl
//! explain`.

mod backup;
mod conditions;
mod database;
mod database_login;
mod delivery;
mod dev_environment;
mod offering;
mod platform_policy;
mod stage;
mod team;
mod trust;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use backup::*;
pub use conditions::*;
pub use database::*;
pub use database_login::*;
pub use delivery::*;
pub use dev_environment::*;
pub use offering::*;
pub use platform_policy::*;
pub use stage::*;
pub use team::*;
pub use trust::*;

/// The id of the resource that an object belongs to. This label is the proof that Automat manages the object.
pub const RESOURCE_LABEL: &str = "automat.internal/resource";
pub const TEAM_LABEL: &str = "automat.internal/team";
pub const OFFERING_LABEL: &str = "automat.internal/offering";
/// On a cluster-scoped object: the namespace of its resource, which decides the team and the stage.
pub const NAMESPACE_LABEL: &str = "automat.internal/namespace";
/// On a cluster-scoped object: the name of its resource.
pub const NAME_ANNOTATION: &str = "automat.internal/name";
pub const REVISION_ANNOTATION: &str = "automat.internal/revision";
/// The start of an annotation that lets one object in another namespace read the annotated one. The key ends with the id
/// of that object's resource, and the value is its `NAMESPACE/NAME`.
pub const GRANT_ANNOTATION_PREFIX: &str = "grants.automat.internal/";

/// The revision number in the annotations of an object or a manifest.
pub fn revision_of(object: &serde_json::Value) -> Option<i32> {
    object["metadata"]["annotations"][REVISION_ANNOTATION].as_str()?.parse().ok()
}

/// The namespace that an object is in, or that a cluster-scoped object is labelled with.
pub fn home_namespace(object: &serde_json::Value) -> Option<&str> {
    let metadata = &object["metadata"];
    metadata["namespace"].as_str().or(metadata["labels"][NAMESPACE_LABEL].as_str())
}

/// Whether the object is another namespace's. A cluster-scoped one without the label, such as a StorageClass, is nobody's.
pub fn belongs_elsewhere(object: &serde_json::Value, namespace: &str) -> bool {
    home_namespace(object).is_some_and(|home| home != namespace)
}

pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![
        Offering::crd(),
        Team::crd(),
        PlatformPolicy::crd(),
        RemoteCluster::crd(),
        DatabaseServer::crd(),
        Database::crd(),
        DatabaseBackup::crd(),
        DatabaseLogin::crd(),
        DevEnvironment::crd(),
    ]
}

pub fn definitions_as_yaml() -> String {
    serde_saphyr::to_string_multiple(&definitions()).expect("a CRD can be written as YAML")
}
