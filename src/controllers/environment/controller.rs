//! Reconciles a `DevEnvironment`: applies its namespace and everything in it, and removes them when it is
//! deleted.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    core::v1::{LimitRange, Namespace, ResourceQuota, Secret, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::RoleBinding,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    runtime::{Controller, watcher},
};

use super::{
    addons, database, kubeconfig,
    manifests::{ENVIRONMENT_LABEL, Manifests, namespace_name},
    sleep,
};
use crate::{
    cluster::secret_values,
    controllers::{
        children::{delete, is_owned_by, managed_objects},
        context::Context,
        error::{Result, name_taken},
        intervals::{RESYNC_INTERVAL, SLOW_RESYNC_INTERVAL},
        reconcile::{Reconcile, reconcile_with_finalizer, related_objects, run_controller},
    },
    crd::{Conditions, Database, DevEnvironment, DevEnvironmentStatus, Progress, ReconcileOutcome, Team},
};

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let mut controller =
        Controller::new(Api::<DevEnvironment>::all(client.clone()), watcher::Config::default());
    let child_kinds = [
        ApiResource::erase::<Namespace>(&()),
        ApiResource::erase::<ResourceQuota>(&()),
        ApiResource::erase::<LimitRange>(&()),
        ApiResource::erase::<NetworkPolicy>(&()),
        ApiResource::erase::<ServiceAccount>(&()),
        ApiResource::erase::<RoleBinding>(&()),
        ApiResource::erase::<Secret>(&()),
    ];
    for kind in child_kinds {
        let by_label = related_objects(&controller, |environment, child: &DynamicObject| {
            environment.metadata.uid.as_ref() == child.labels().get(ENVIRONMENT_LABEL)
        });
        controller = controller.watches_with(
            Api::all_with(client.clone(), &kind),
            kind,
            watcher::Config::default().labels(ENVIRONMENT_LABEL),
            by_label,
        );
    }
    let by_team = related_objects(&controller, |environment, team: &Team| {
        environment.metadata.namespace.as_ref() == Some(&team.spec.namespace)
    });
    // Watch the database's Secret too, because it can change without a change to the database's status.
    let by_secret = related_objects(&controller, |environment, secret: &Secret| {
        let database = environment.status.as_ref().and_then(|status| status.database.as_ref());
        is_owned_by(secret, environment)
            || secret.owner_references().iter().any(|owner| Some(&owner.name) == database)
    });
    let controller = controller
        .watches(Api::all(client.clone()), managed_objects(), by_secret)
        .owns(Api::<Database>::all(client.clone()), managed_objects())
        .watches(Api::all(client.clone()), watcher::Config::default(), by_team);
    run_controller(controller, context, reconcile_with_finalizer).await;
}

impl Reconcile for DevEnvironment {
    fn conditions(status: &mut DevEnvironmentStatus) -> &mut Conditions {
        &mut status.conditions
    }

    /// Sleeping workloads and add-ons are not watched, so an environment that has them is resynced more
    /// often.
    fn resync_interval(status: &DevEnvironmentStatus) -> Duration {
        let has_unwatched = status.asleep || status.monitored || status.hostname.is_some();
        if status.conditions.is_true("Ready") && status.notes.is_empty() && !has_unwatched {
            SLOW_RESYNC_INTERVAL
        } else {
            RESYNC_INTERVAL
        }
    }

    async fn apply(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<ReconcileOutcome> {
        let manifests = Manifests { namespace: namespace_name(self), uid: self.uid().unwrap_or_default() };
        let groups = self.groups(context, status).await?;
        if let Some(namespace) =
            Api::<Namespace>::all(context.client.clone()).get_opt(&manifests.namespace).await?
        {
            if !self.owns(&namespace, status) {
                return Err(name_taken("namespace", &manifests.namespace));
            }
            if namespace.metadata.deletion_timestamp.is_some() {
                return Ok(Progress::Reconciling.because(
                    "NamespaceDeleted",
                    "The namespace was deleted. It is made again once it has gone.",
                ));
            }
        }
        status.namespace_uid = context.apply(manifests.namespace()).await?.uid();
        status.namespace = Some(manifests.namespace.clone());
        for manifest in manifests.isolation(self.spec.size) {
            context.apply_exact_spec(manifest).await?;
        }
        let account = context.apply(manifests.service_account()).await?;
        context.apply(manifests.role_binding(&groups)).await?;

        let database = database::ensure(context, self, status).await;
        let details = match &database {
            Ok(Some(secret)) => Some(secret_values(secret)),
            _ => None,
        };
        if let Some(details) = &details {
            context.apply(manifests.database_secret(details)).await?;
        } else if !self.spec.database {
            database::remove_secret(context, &manifests).await?;
        }
        let database_uri = details.and_then(|mut details| details.remove("uri"));
        status.secret = Some(kubeconfig::ensure(context, self, &account, database_uri).await?);
        let asleep = self.spec.asleep == Some(true);
        sleep::set(context, &manifests.namespace, asleep).await?;
        status.asleep = asleep;
        status.notes = addons::ensure(context, self, &manifests, status).await?;
        // A database error is reported last, so that it does not block the rest of the environment.
        database?;
        status.notes.extend(database::unrestored_backup_note(context, self).await?);
        Ok(if asleep {
            Progress::Ready.because("Asleep", "Its workloads are stopped until it is woken.")
        } else {
            Progress::Ready
                .because("Available", format!("The namespace {} is ready to work in.", manifests.namespace))
        })
    }

    async fn clean_up(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<()> {
        let namespaces = Api::<Namespace>::all(context.client.clone());
        let namespace =
            namespaces.get_opt(&namespace_name(self)).await?.filter(|namespace| self.owns(namespace, status));
        if let Some(namespace) = &namespace {
            delete(&namespaces, namespace).await?;
        }
        match (namespace, database::remove(context, self).await?) {
            (Some(namespace), _) => Err(Progress::Reconciling
                .because("Deleting", format!("Waiting for the namespace {} to empty.", namespace.name_any()))
                .into()),
            (None, Some(database)) => {
                let name = database.name_any();
                let conditions = database.status.unwrap_or_default().conditions;
                let cause = if conditions.is_true("Ready") { "" } else { conditions.message() };
                let message = format!("Waiting for the Database {name} to be dropped. {cause}");
                Err(Progress::Reconciling.because("Deleting", message.trim_end()).into())
            }
            (None, None) => Ok(()),
        }
    }
}

impl DevEnvironment {
    fn owns(&self, namespace: &Namespace, status: &DevEnvironmentStatus) -> bool {
        namespace.labels().get(ENVIRONMENT_LABEL) == self.metadata.uid.as_ref()
            || namespace.metadata.uid == status.namespace_uid
    }

    /// The groups that get access: those of the team that owns the object's namespace, so a requester cannot
    /// choose them. If the team was deleted, the last known groups stay.
    async fn groups(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<Vec<String>> {
        let namespace = self.namespace().unwrap_or_default();
        let teams = Api::<Team>::all(context.client.clone()).list(&ListParams::default()).await?;
        let no_team = || {
            Progress::Stalled
                .because(
                    "NoTeam",
                    format!("No Team has the namespace {namespace}, so nobody can be given access."),
                )
                .into()
        };
        if let Some(team) = Team::owner_of_namespace(&namespace, &teams) {
            status.groups = Some(team.spec.groups_in_kubernetes());
        }
        status.groups.clone().ok_or_else(no_team)
    }
}
