//! Makes each team's namespace, and gives the portal its rights there. Neither goes when the team
//! does, since the team's resources keep running.

use std::sync::Arc;

use k8s_openapi::api::{core::v1::Namespace, rbac::v1::RoleBinding};
use kube::{
    Api, ResourceExt,
    runtime::{Controller, controller::Action, reflector::ObjectRef, watcher},
};
use serde_json::json;

use super::{
    Context,
    reconcile::{Result, SELDOM, drive, ours},
};
use crate::crd::{TEAM_LABEL, Team};

const PORTAL_ROLE: &str = "automat-portal-team";

pub async fn run(context: &Arc<Context>) {
    fn team_of(child: impl ResourceExt) -> Option<ObjectRef<Team>> {
        child.labels().get(TEAM_LABEL).map(|team| ObjectRef::new(team))
    }
    let client = &context.client;
    let controller = Controller::new(Api::<Team>::all(client.clone()), watcher::Config::default())
        .watches(Api::<Namespace>::all(client.clone()), ours(), team_of)
        .watches(Api::<RoleBinding>::all(client.clone()), ours(), team_of);
    drive(controller, context, reconcile).await;
}

async fn reconcile(team: Arc<Team>, context: Arc<Context>) -> Result<Action> {
    let namespace = &team.spec.namespace;
    // The portal could read every server's password there.
    if *namespace == context.settings.namespace {
        tracing::warn!("Team {} cannot have Automat's own namespace", team.name_any());
        return Ok(Action::await_change());
    }
    let labels = json!({TEAM_LABEL: team.name_any()});
    // Two teams that claim one namespace must not take turns to label it.
    let existing = Api::<Namespace>::all(context.client.clone()).get_metadata_opt(namespace).await?;
    let labels = existing
        .and_then(|existing| existing.labels().get(TEAM_LABEL).map(|first| json!({TEAM_LABEL: first})))
        .unwrap_or(labels);
    context.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})).await?;
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": PORTAL_ROLE, "namespace": namespace, "labels": labels},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": PORTAL_ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": context.settings.portal_service_account, "namespace": context.settings.namespace}],
    });
    context.apply(binding).await?;
    Ok(Action::requeue(SELDOM))
}
