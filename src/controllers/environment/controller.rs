//! Reconciles a `DevEnvironment`: applies its namespace and everything in it, and removes them when it is
//! deleted.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::{
    api::{
        core::v1::{LimitRange, Namespace, ResourceQuota, Secret, ServiceAccount},
        networking::v1::NetworkPolicy,
        rbac::v1::RoleBinding,
    },
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{Controller, watcher},
};

use super::{
    addons, database, kubeconfig,
    manifests::{ENVIRONMENT_LABEL, Manifests, namespace_name},
    schedule, sleep, workloads,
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
        // A team with stages may just have lost this environment's stage.
        !team.spec.stages.is_empty() || environment.metadata.namespace.as_ref() == Some(&team.spec.namespace)
    });
    // Watch the database's Secret too, because it can change without a change to the database's status.
    let by_secret = related_objects(&controller, |environment, secret: &Secret| {
        let database = environment.status.as_ref().and_then(|status| status.database.as_ref());
        is_owned_by(secret, environment)
            || secret.owner_references().iter().any(|owner| Some(&owner.name) == database)
    });
    let by_namespace = related_objects(&controller, |environment, namespace: &String| {
        environment.status.as_ref().is_some_and(|status| status.namespace.as_ref() == Some(namespace))
    });
    let controller = controller
        .reconcile_on(workloads::changes(client).map(by_namespace).flat_map(stream::iter))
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
        let interval = if status.conditions.is_ready() && status.notes.is_empty() && !has_unwatched {
            SLOW_RESYNC_INTERVAL
        } else {
            RESYNC_INTERVAL
        };
        match &status.next_change_at {
            Some(change) => interval.min(change.0.duration_since(Timestamp::now()).unsigned_abs()),
            None => interval,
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
                    format!(
                        "The namespace was deleted. It is recreated once it has gone.{}",
                        holders(&namespace)
                    ),
                ));
            }
        }
        status.namespace_uid = context.apply(manifests.namespace()).await?.uid();
        status.namespace = Some(manifests.namespace.clone());
        for manifest in manifests.isolation(self.spec.size) {
            context.apply_exact_spec(manifest).await?;
        }
        let account = context.apply(manifests.service_account()).await?;
        let [tenant_binding, view_binding] = manifests.tenant_bindings(&groups);
        context.apply(tenant_binding).await?;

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
        let schedule::Decision { asleep, manual, until, note } =
            schedule::decide(&self.spec, status.manual_sleep.as_ref(), Timestamp::now());
        status.manual_sleep = manual;
        sleep::set(context, &manifests.namespace, asleep).await?;
        status.asleep = asleep;
        status.next_change_at = until.as_ref().map(|until| Time(until.timestamp()));
        status.notes = addons::ensure(context, self, &manifests, status).await?;
        status.notes.extend(note);
        let watch_workloads = async {
            context.apply(view_binding).await?;
            context.apply(manifests.portal_binding(&context.settings)).await?;
            workloads::failure(context, &manifests.namespace).await
        };
        // The environment works without this, as it must while the controller still has an older version's permissions.
        let failure = watch_workloads.await.unwrap_or_else(|error| {
            status.notes.push(format!("Its workloads may not be shown. {error}"));
            None
        });
        // A database error is reported last, so that it does not block the rest of the environment.
        database?;
        status.notes.extend(database::unrestored_backup_note(context, self).await?);
        let until = until.map(|until| until.strftime("%a %-d %b %H:%M, %Q time").to_string());
        // A failing workload leaves the environment ready, since a pipeline waits for that before it deploys the fix.
        Ok(match (asleep, failure, until) {
            (true, _, None) => {
                Progress::Ready.because("Asleep", "Its workloads are stopped until it is woken.")
            }
            (true, _, Some(until)) => Progress::Ready
                .because("Asleep", format!("Its workloads are stopped until {until}, or until it is woken.")),
            (false, Some(failure), _) => {
                Progress::Ready.because("Available", format!("The environment is ready, but its {failure}"))
            }
            (false, None, until) => {
                let until = until.map(|until| format!(" It goes to sleep on {until}.")).unwrap_or_default();
                let message = format!("The namespace {} is ready to work in.{until}", manifests.namespace);
                Progress::Ready.because("Available", message)
            }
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
                .because(
                    "Deleting",
                    format!(
                        "Waiting for the namespace {} to empty.{}",
                        namespace.name_any(),
                        holders(&namespace)
                    ),
                )
                .into()),
            (None, Some(database)) => {
                let name = database.name_any();
                let conditions = database.status.unwrap_or_default().conditions;
                let cause = if conditions.is_ready() { "" } else { conditions.message() };
                let message = format!("Waiting for the Database {name} to be dropped. {cause}");
                Err(Progress::Reconciling.because("Deleting", message.trim_end()).into())
            }
            (None, None) => Ok(()),
        }
    }
}

/// What keeps a deleted namespace from going, as its conditions and its own finalizers tell. Each sentence has a space before it.
fn holders(namespace: &Namespace) -> String {
    let conditions = namespace.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let messages = conditions
        .filter(|condition| condition.status == "True")
        .filter_map(|condition| condition.message.clone());
    let own = namespace.finalizers().iter().map(|name| format!("The namespace has the finalizer {name}"));
    messages.chain(own).map(|message| format!(" {}.", message.trim_end_matches('.'))).collect()
}

impl DevEnvironment {
    fn owns(&self, namespace: &Namespace, status: &DevEnvironmentStatus) -> bool {
        namespace.labels().get(ENVIRONMENT_LABEL) == self.metadata.uid.as_ref()
            || namespace.metadata.uid == status.namespace_uid
    }

    /// The groups that get access: the credential readers of the object's namespace, so a requester cannot
    /// choose them. If the team was deleted, the last known groups stay.
    async fn groups(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<Vec<String>> {
        let namespace = self.namespace().unwrap_or_default();
        let no_team = || {
            Progress::Stalled
                .because(
                    "NoTeam",
                    format!("No Team has the namespace {namespace}, so nobody can be given access."),
                )
                .into()
        };
        if let Some(team) = context.team_of(&namespace).await? {
            status.groups = Some(team.spec.kubernetes_groups_at(&context.settings.cluster_name, &namespace));
        }
        status.groups.clone().ok_or_else(no_team)
    }
}
