//! A team's stage, such as dev or prod.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Delivery, LOCAL_CLUSTER, Quota};

/// A namespace on a cluster, with its own permissions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// No other team or stage may have it on the same cluster.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// The name of a RemoteCluster, or local.
    #[serde(default = "local_cluster")]
    #[schemars(length(max = 63))]
    pub cluster: String,
    /// Whether pages mark it as production. Left out: true if a word of its name is prod, production or prd.
    pub production: Option<bool>,
    /// The groups of the members who may request and change resources here. Left out: all members.
    pub requesters: Option<Vec<String>>,
    /// The groups of the members who may read credentials and logs here. Left out: the requesters.
    pub credential_readers: Option<Vec<String>>,
    /// The credential readers as the API server spells them, for dev environments.
    pub kubernetes_groups: Option<Vec<String>>,
    /// Namespaces where this stage's applications run. A Database may keep a copy of its Secret in them.
    #[serde(default)]
    #[schemars(inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub application_namespaces: Vec<String>,
    /// For this stage alone. The team's quota applies too.
    pub quota: Option<Quota>,
    /// For the offerings that have no delivery of their own. Left out: as the team says.
    pub delivery: Option<Delivery>,
}

fn local_cluster() -> String {
    LOCAL_CLUSTER.into()
}

impl Stage {
    pub fn is_production(&self) -> bool {
        self.production.unwrap_or_else(|| Self::is_production_name(&self.name))
    }

    pub fn is_production_name(name: &str) -> bool {
        name.split('-').any(|word| ["prod", "production", "prd"].contains(&word))
            && !name.split('-').any(|word| ["pre", "non"].contains(&word))
    }

    /// The groups that may read credentials. `None` means every member.
    pub fn readers(&self) -> Option<&[String]> {
        self.credential_readers.as_deref().or(self.requesters.as_deref())
    }
}
