//! Writes the conditions of Offerings, Teams, PlatformPolicies and RemoteClusters.

use std::collections::HashMap;

use kube::api::ObjectMeta;
use serde_json::json;

use crate::{
    cluster::{Cluster, WriteMode},
    crd::{Conditions, ReconcileOutcome},
    model::{Kind, live::FIELD_MANAGER},
    workers::context::logged,
};

pub struct StatusWriter {
    cluster: Cluster,
    /// What this replica last reported, by UID. It is newer than the watch's copy, and it stops two replicas that
    /// disagree from overwriting each other forever.
    reported: HashMap<String, Conditions>,
    /// Whether a write has failed since this was last cleared.
    pub has_failed: bool,
}

impl StatusWriter {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, reported: HashMap::new(), has_failed: false }
    }

    /// Sends nothing if the conditions stay the same.
    pub async fn write(
        &mut self,
        kind: Kind,
        metadata: &ObjectMeta,
        status: &Option<Conditions>,
        outcome: ReconcileOutcome,
    ) {
        let uid = metadata.uid.clone().unwrap_or_default();
        let old = self.reported.get(&uid).or(status.as_ref()).cloned().unwrap_or_default();
        let new = old.updated(metadata.generation, &outcome);
        if new != old {
            let (name, patch) = (metadata.name.clone().unwrap_or_default(), json!({"status": new}));
            let written = self
                .cluster
                .patch_status(kind.cluster_scoped(&name), &patch, FIELD_MANAGER, WriteMode::Real)
                .await;
            if logged(&format!("write the status of {} {name}", kind.target.kind), written).is_none() {
                self.has_failed = true;
                return;
            }
        }
        self.reported.insert(uid, new);
    }
}
