//! The `Team` controller creates each team's namespace and those of its stages, and grants the portal its permissions
//! there. Deleting a team removes neither, because the team's resources keep running.

use std::sync::Arc;

use k8s_openapi::api::{core::v1::Namespace, rbac::v1::RoleBinding};
use kube::{
    Api, ResourceExt,
    runtime::{
        Controller,
        controller::Action,
        reflector::{ObjectRef, Store},
        watcher,
    },
};
use serde_json::json;

use super::{
    children::managed_objects, context::Context, error::Result, intervals::SLOW_RESYNC_INTERVAL,
    reconcile::run_controller,
};
use crate::crd::{TEAM_LABEL, Team};

const PORTAL_ROLE: &str = "automat-portal-team";

pub async fn run(context: &Arc<Context>) {
    fn team_of(child: impl ResourceExt) -> Option<ObjectRef<Team>> {
        child.labels().get(TEAM_LABEL).map(|team| ObjectRef::new(team))
    }
    let client = &context.client;
    let controller = Controller::new(Api::<Team>::all(client.clone()), watcher::Config::default())
        .watches(Api::<Namespace>::all(client.clone()), managed_objects(), team_of)
        .watches(Api::<RoleBinding>::all(client.clone()), managed_objects(), team_of);
    let teams = controller.store();
    run_controller(controller, context, |team, context| reconcile(team, teams.clone(), context)).await;
}

async fn reconcile(team: Arc<Team>, teams: Store<Team>, context: Arc<Context>) -> Result<Action> {
    let cluster = &context.settings.cluster_name;
    let teams = teams.state();
    for namespace in team.spec.namespaces_on(cluster) {
        // With permissions in Automat's own namespace, the portal could read every database server's password.
        if namespace == context.settings.namespace {
            tracing::warn!("Team {} cannot have Automat's own namespace", team.name_any());
            continue;
        }
        // The label names the owner. Otherwise two teams that claim one namespace would keep relabelling it.
        let owner =
            Team::owner_of_namespace(cluster, namespace, teams.iter().map(AsRef::as_ref)).unwrap_or(&team);
        set_up(&context, namespace, &owner.name_any()).await?;
    }
    Ok(Action::requeue(SLOW_RESYNC_INTERVAL))
}

async fn set_up(context: &Context, namespace: &str, team: &str) -> Result<()> {
    let labels = json!({TEAM_LABEL: team});
    context.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})).await?;
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": PORTAL_ROLE, "namespace": namespace, "labels": labels},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": PORTAL_ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": context.settings.portal_service_account, "namespace": context.settings.namespace}],
    });
    context.apply(binding).await.map(drop)
}
