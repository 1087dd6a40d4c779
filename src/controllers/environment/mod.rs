//! `DevEnvironment`: a fenced namespace, a kubeconfig for it, and optionally a database.
//!
//! An owner reference across namespaces would get the child collected, so what is inside the
//! environment carries a label with its UID, and a finalizer removes the namespace. The `Database`
//! stands beside the environment, where losing the namespace does not take the data.

mod extras;
mod kubeconfig;
mod objects;
mod sleep;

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
use serde_json::json;

use self::objects::{DATABASE_SECRET, ENVIRONMENT_LABEL, Site};
use super::{
    Context,
    reconcile::{
        Managed, RESYNC, Result, SELDOM, delete, derived_name, drive, is_owned_by, manage, name_taken, ours,
        owned, those,
    },
};
use crate::{
    cluster::secret_texts,
    crd::{Conditions, Database, DevEnvironment, DevEnvironmentStatus, Progress, Standing, Team},
};

pub async fn run(context: &Arc<Context>) {
    let client = &context.client;
    let mut controller =
        Controller::new(Api::<DevEnvironment>::all(client.clone()), watcher::Config::default());
    let inside = [
        ApiResource::erase::<Namespace>(&()),
        ApiResource::erase::<ResourceQuota>(&()),
        ApiResource::erase::<LimitRange>(&()),
        ApiResource::erase::<NetworkPolicy>(&()),
        ApiResource::erase::<ServiceAccount>(&()),
        ApiResource::erase::<RoleBinding>(&()),
        ApiResource::erase::<Secret>(&()),
    ];
    for kind in inside {
        let labelled = those(&controller, |environment, child: &DynamicObject| {
            environment.metadata.uid.as_ref() == child.labels().get(ENVIRONMENT_LABEL)
        });
        controller = controller.watches_with(
            Api::all_with(client.clone(), &kind),
            kind,
            watcher::Config::default().labels(ENVIRONMENT_LABEL),
            labelled,
        );
    }
    let of_team = those(&controller, |environment, team: &Team| {
        environment.metadata.namespace.as_ref() == Some(&team.spec.namespace)
    });
    // Its database's Secret can change while the database's status does not.
    let of_secret = those(&controller, |environment, secret: &Secret| {
        let database = environment.status.as_ref().and_then(|status| status.database.as_ref());
        is_owned_by(secret, environment)
            || secret.owner_references().iter().any(|owner| Some(&owner.name) == database)
    });
    let controller = controller
        .watches(Api::all(client.clone()), ours(), of_secret)
        .owns(Api::<Database>::all(client.clone()), ours())
        .watches(Api::all(client.clone()), watcher::Config::default(), of_team);
    drive(controller, context, manage).await;
}

impl Managed for DevEnvironment {
    fn conditions(status: &mut DevEnvironmentStatus) -> &mut Conditions {
        &mut status.conditions
    }

    /// Sleeping workloads and the extras are not watched.
    fn rest(status: &DevEnvironmentStatus) -> Duration {
        let has_unwatched = status.asleep || status.monitored || status.hostname.is_some();
        if status.conditions.holds("Ready") && status.notes.is_empty() && !has_unwatched {
            SELDOM
        } else {
            RESYNC
        }
    }

    async fn apply(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<Standing> {
        let site = Site { namespace: self.site_name(), uid: self.uid().unwrap_or_default() };
        let groups = self.groups(context, status).await?;
        if let Some(namespace) =
            Api::<Namespace>::all(context.client.clone()).get_opt(&site.namespace).await?
        {
            if !self.owns(&namespace, status) {
                return Err(name_taken("namespace", &site.namespace));
            }
            if namespace.metadata.deletion_timestamp.is_some() {
                return Ok(Progress::Reconciling.because(
                    "NamespaceDeleted",
                    "The namespace was deleted. It is made again once it has gone.",
                ));
            }
        }
        status.namespace_uid = context.apply(site.namespace()).await?.uid();
        status.namespace = Some(site.namespace.clone());
        for fence in site.fences(self.spec.size) {
            context.apply_whole_spec(fence).await?;
        }
        let account = context.apply(site.service_account()).await?;
        context.apply(site.role_binding(&groups)).await?;

        let database = self.database(context, status).await;
        let details = match &database {
            Ok(Some(secret)) => Some(secret_texts(secret)),
            _ => None,
        };
        match (&details, self.spec.database) {
            (Some(details), _) => _ = context.apply(site.database_secret(details)).await?,
            (None, true) => {}
            (None, false) => remove_database_secret(context, &site).await?,
        }
        let database_uri = details.and_then(|mut details| details.remove("uri"));
        status.secret = Some(kubeconfig::provide(context, self, &account, database_uri).await?);
        let asleep = self.spec.asleep == Some(true);
        sleep::set(context, &site.namespace, asleep).await?;
        status.asleep = asleep;
        status.notes = extras::provide(context, self, &site, status).await?;
        database?;
        status.notes.extend(self.note_on_backup(context).await?);
        Ok(if asleep {
            Progress::Ready.because("Asleep", "Its workloads are stopped until it is woken.")
        } else {
            Progress::Ready
                .because("Available", format!("The namespace {} is ready to work in.", site.namespace))
        })
    }

    async fn clean_up(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<()> {
        let namespaces = Api::<Namespace>::all(context.client.clone());
        let namespace =
            namespaces.get_opt(&self.site_name()).await?.filter(|namespace| self.owns(namespace, status));
        if let Some(namespace) = &namespace {
            delete(&namespaces, namespace).await?;
        }
        match (namespace, self.remove_database(context).await?) {
            (Some(namespace), _) => Err(Progress::Reconciling
                .because("Deleting", format!("Waiting for the namespace {} to empty.", namespace.name_any()))
                .into()),
            (None, Some(database)) => {
                let (name, state) = (database.name_any(), database.status.unwrap_or_default().conditions);
                let cause = if state.holds("Ready") { "" } else { state.message() };
                let message = format!("Waiting for the Database {name} to be dropped. {cause}");
                Err(Progress::Reconciling.because("Deleting", message.trim_end()).into())
            }
            (None, None) => Ok(()),
        }
    }
}

impl DevEnvironment {
    fn site_name(&self) -> String {
        derived_name(
            &format!("env-{}", self.name_any()),
            &[&self.namespace().unwrap_or_default(), &self.name_any()],
        )
    }

    fn owns(&self, namespace: &Namespace, status: &DevEnvironmentStatus) -> bool {
        namespace.labels().get(ENVIRONMENT_LABEL) == self.metadata.uid.as_ref()
            || namespace.metadata.uid == status.namespace_uid
    }

    /// Who gets access follows from where the object stands, so a requester cannot choose it.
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
        status.groups = Team::owning(&namespace, &teams)
            .map(|team| team.spec.groups_in_kubernetes())
            .or(status.groups.take());
        status.groups.clone().ok_or_else(no_team)
    }

    /// The Secret of the environment's database, if it is to have one.
    async fn database(&self, context: &Context, status: &mut DevEnvironmentStatus) -> Result<Option<Secret>> {
        if !self.spec.database {
            self.remove_database(context).await?;
            status.database = None;
            return Ok(None);
        }
        let name = self.site_name();
        let waiting = || Progress::Reconciling.because("WaitingForDatabase", "Waiting for the database.");
        let database = match context.beside::<Database>(self).get_opt(&name).await? {
            Some(database) if !is_owned_by(&database, self) => return Err(name_taken("Database", &name)),
            Some(database) if database.metadata.deletion_timestamp.is_none() => database,
            _ if status.database.is_some() => {
                let message = format!(
                    "The Database {name} was deleted. It is not made again, since it would be empty. Turn the database off and on for a new one."
                );
                return Err(Progress::Stalled.because("DatabaseMissing", message).into());
            }
            Some(_) => return Err(waiting().into()),
            None => {
                let mut manifest = owned(self, "automat.internal/v1alpha1", "Database", &name);
                manifest["spec"] =
                    self.spec.from_backup.as_ref().map_or(json!({}), |backup| json!({"fromBackup": backup}));
                context.apply(manifest).await?;
                status.database = Some(name);
                return Err(waiting().into());
            }
        };
        status.database = Some(name);
        let Some(state) = database.status.as_ref().filter(|state| {
            !state.conditions.conditions.is_empty() && !state.conditions.holds("Reconciling")
        }) else {
            return Err(waiting().into());
        };
        match state.secret.as_ref().filter(|_| state.conditions.holds("Ready")) {
            Some(secret) => Ok(Some(context.own_secret(&database, secret).await?.ok_or_else(|| {
                Progress::Unavailable.because("WaitingForDatabase", "Waiting for the database's Secret.")
            })?)),
            None if state.conditions.holds("Stalled") => {
                Err(Progress::Stalled.because("DatabaseFailed", state.conditions.message()).into())
            }
            None => {
                Err(Progress::Unavailable.because("DatabaseUnavailable", state.conditions.message()).into())
            }
        }
    }

    /// A backup only ever fills a new database, so that naming one cannot cost data.
    async fn note_on_backup(&self, context: &Context) -> Result<Option<String>> {
        let Some(backup) = &self.spec.from_backup else { return Ok(None) };
        let cause = match context.beside::<Database>(self).get_opt(&self.site_name()).await? {
            Some(database) if self.spec.database && database.spec.from_backup == self.spec.from_backup => {
                return Ok(None);
            }
            Some(_) if self.spec.database => {
                "the database was there already. Turn the database off and on to start from it"
            }
            _ => "the environment has no database",
        };
        Ok(Some(format!("The backup {backup} is not restored, since {cause}.")))
    }

    /// Gives it while it is still there.
    async fn remove_database(&self, context: &Context) -> Result<Option<Database>> {
        let databases = context.beside::<Database>(self);
        let Some(database) =
            databases.get_opt(&self.site_name()).await?.filter(|database| is_owned_by(database, self))
        else {
            return Ok(None);
        };
        delete(&databases, &database).await.map(|()| Some(database))
    }
}

async fn remove_database_secret(context: &Context, site: &Site) -> Result<()> {
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &site.namespace);
    match secrets.get_opt(DATABASE_SECRET).await? {
        Some(secret) if secret.labels().get(ENVIRONMENT_LABEL) == Some(&site.uid) => {
            delete(&secrets, &secret).await
        }
        _ => Ok(()),
    }
}
