//! What the controllers share: the finalizer, the status write, and applying children.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::{
    ByteString, NamespaceResourceScope,
    api::core::v1::{Namespace, Secret},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams,
        Preconditions,
    },
    core::object::HasStatus,
    runtime::{
        Controller,
        controller::{self, Action},
        finalizer::{self, Event},
        reflector::ObjectRef,
        watcher,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Context;
use crate::crd::{Conditions, Progress, Standing};

pub const FIELD_MANAGER: &str = "automat-controller";
const FINALIZER: &str = "automat.internal/cleanup";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// What cannot be watched is looked at again this often.
pub const RESYNC: Duration = Duration::from_secs(30);
/// For the rest, in case a watch has missed something. It is also often enough to renew the shortest token.
pub const SELDOM: Duration = Duration::from_mins(15);
pub const RETRY: Duration = Duration::from_secs(3);
/// One object on a server that hangs must not occupy a worker for good.
pub const LONGEST_PASS: Duration = Duration::from_secs(60);

/// Why an object is not where it should be. It ends up in the object's conditions.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Trouble(pub Standing);

pub type Result<T> = std::result::Result<T, Trouble>;

impl From<Standing> for Trouble {
    fn from(standing: Standing) -> Self {
        Self(standing)
    }
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Self {
        let message =
            if let kube::Error::Api(status) = &error { status.message.clone() } else { error.to_string() };
        Progress::Unavailable.because("ClusterError", message).into()
    }
}

pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static>
    Object for K
{
}

/// A namespaced kind that makes things, and must unmake them before it goes.
pub trait Managed:
    Object
    + Resource<Scope = NamespaceResourceScope>
    + HasStatus<Status: Clone + Default + PartialEq + Serialize + Send + Sync>
{
    fn conditions(status: &mut Self::Status) -> &mut Conditions;

    /// How long an object that has settled is left alone.
    fn rest(status: &Self::Status) -> Duration;

    fn apply(
        &self,
        context: &Context,
        status: &mut Self::Status,
    ) -> impl Future<Output = Result<Standing>> + Send;

    fn clean_up(
        &self,
        context: &Context,
        status: &mut Self::Status,
    ) -> impl Future<Output = Result<()>> + Send;
}

pub async fn manage<K: Managed>(object: Arc<K>, context: Arc<Context>) -> Result<Action> {
    let api = context.beside::<K>(&*object);
    // The cache may lack our own last status write, which says what has been made.
    let Some(object) = api.get_opt(&object.name_any()).await? else { return Ok(Action::await_change()) };
    let outcome = finalizer::finalizer(&api, FINALIZER, Arc::new(object), |event| async {
        let (Event::Apply(object) | Event::Cleanup(object)) = event;
        let deleting = object.meta().deletion_timestamp.is_some();
        let mut status = object.status().cloned().unwrap_or_default();
        let pass = async {
            if deleting {
                object.clean_up(&context, &mut status).await.map(|()| None)
            } else {
                object.apply(&context, &mut status).await.map(Some)
            }
        };
        let timed_out =
            || Err(Progress::Unavailable.because("TimedOut", "The last attempt took too long.").into());
        let standing = match tokio::time::timeout(LONGEST_PASS, pass).await.unwrap_or_else(|_| timed_out()) {
            Ok(None) => return Ok(Action::await_change()),
            Ok(Some(standing)) | Err(Trouble(standing)) => standing,
        };
        let conditions = K::conditions(&mut status);
        *conditions = conditions.updated(object.meta().generation, &standing);
        write_status(&api, &*object, &status).await?;
        if deleting { Err(Trouble(standing)) } else { Ok(requeue(&standing, K::rest(&status))) }
    });
    outcome.await.map_err(|error| Progress::Unavailable.because("ClusterError", error.to_string()).into())
}

pub fn requeue(standing: &Standing, rest: Duration) -> Action {
    Action::requeue(match standing.progress {
        Progress::Reconciling | Progress::Unavailable => RETRY,
        Progress::Ready | Progress::Stalled => rest,
    })
}

/// Maps a change of another object to the controller's objects that it concerns.
pub fn those<K: Object, Other>(
    controller: &Controller<K>,
    concerns: fn(&K, &Other) -> bool,
) -> impl Fn(Other) -> Vec<ObjectRef<K>> + use<K, Other> {
    let store = controller.store();
    move |other| {
        store
            .state()
            .iter()
            .filter(|object| concerns(object, &other))
            .map(|object| ObjectRef::from_obj(&**object))
            .collect()
    }
}

/// Writes the status if it differs.
pub async fn write_status<K: Object + HasStatus<Status: PartialEq + Serialize>>(
    api: &Api<K>,
    object: &K,
    status: &K::Status,
) -> Result<()> {
    if object.status() != Some(status) {
        let patch = Patch::Merge(json!({"metadata": {"uid": object.uid()}, "status": status}));
        api.patch_status(&object.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}

pub async fn drive<K: Object, F>(
    controller: Controller<K>,
    context: &Arc<Context>,
    reconcile: fn(Arc<K>, Arc<Context>) -> F,
) where
    F: Future<Output = Result<Action>> + Send + 'static,
{
    let controller = controller.with_config(controller::Config::default().concurrency(8));
    let outcomes = controller.run(reconcile, |_, _, _| Action::requeue(RETRY), context.clone());
    let log = |outcome| {
        match outcome {
            // Our place in the history was too old, and the watcher lists again by itself.
            Err(controller::Error::QueueError(watcher::Error::WatchError(status))) if status.code == 410 => {}
            Err(controller::Error::QueueError(error)) => {
                tracing::warn!("Could not watch for {}: {error}", K::kind(&()))
            }
            Err(controller::Error::ReconcilerFailed(trouble, object)) => {
                tracing::debug!("{object}: {trouble}")
            }
            _ => {}
        }
        std::future::ready(())
    };
    outcomes.for_each(log).await;
}

/// Watches only what the controllers have made.
pub fn ours() -> watcher::Config {
    watcher::Config::default().labels(&format!("{MANAGED_BY}=automat"))
}

/// `stem` with a hash of `parts`, since `a` + `b-c` and `a-b` + `c` would otherwise give the same name.
pub fn derived_name(stem: &str, parts: &[&str]) -> String {
    let stem: String =
        stem.chars().take(52).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("{}-{}", stem.trim_end_matches('-'), hex::encode(&Sha256::digest(parts.join("/"))[..4]))
}

pub fn is_owned_by(child: &impl Resource, owner: &impl Resource) -> bool {
    child.owner_references().iter().any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

pub fn secret_data(values: &BTreeMap<String, String>) -> Value {
    json!(
        values
            .iter()
            .map(|(key, value)| (key, ByteString(value.clone().into_bytes())))
            .collect::<BTreeMap<_, _>>()
    )
}

pub fn name_taken(kind: &str, name: &str) -> Trouble {
    Progress::Stalled
        .because(
            "NameTaken",
            format!(
                "A {kind} called {name} exists and belongs to something else. Remove it, or use another name."
            ),
        )
        .into()
}

impl Context {
    /// The objects of a kind in the same namespace as `neighbour`.
    pub fn beside<K: Object + Resource<Scope = NamespaceResourceScope>>(
        &self,
        neighbour: &impl Resource,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), neighbour.meta().namespace.as_deref().unwrap_or_default())
    }

    /// Applies by force, which undoes edits of our fields. The caller has checked that the object is ours.
    pub async fn apply(&self, mut manifest: Value) -> Result<DynamicObject> {
        manifest["metadata"]["labels"][MANAGED_BY] = json!("automat");
        let (api, name) = self.address_of(&manifest);
        let (params, patch) = (PatchParams::apply(FIELD_MANAGER).force(), Patch::Apply(&manifest));
        match api.patch(&name, &params, &patch).await {
            // A Secret that someone has made immutable can only be replaced.
            Err(kube::Error::Api(status))
                if manifest["kind"] == "Secret" && status.message.contains("immutable") =>
            {
                api.delete_opt(&name, &DeleteParams::default()).await?;
                Ok(api.patch(&name, &params, &patch).await?)
            }
            applied => Ok(applied?),
        }
    }

    /// Also takes out what others have added to the spec, which an apply leaves in.
    pub async fn apply_whole_spec(&self, manifest: Value) -> Result<()> {
        let live = self.apply(manifest.clone()).await?;
        let others =
            live.managed_fields().iter().filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER));
        if others.filter_map(|entry| entry.fields_v1.as_ref()).any(|fields| fields.0.get("f:spec").is_some())
        {
            let (api, name) = self.address_of(&manifest);
            let whole = DynamicObject { data: json!({"spec": manifest["spec"]}), ..live };
            api.replace(
                &name,
                &PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false },
                &whole,
            )
            .await?;
        }
        Ok(())
    }

    pub fn address_of(&self, manifest: &Value) -> (Api<DynamicObject>, String) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let api_version = text(&manifest["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &text(&manifest["kind"])));
        let api: Api<DynamicObject> = match manifest["metadata"]["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind),
            None => Api::all_with(self.client.clone(), &kind),
        };
        (api, text(&manifest["metadata"]["name"]))
    }

    pub async fn is_namespace_going(&self, object: &impl Object) -> Result<bool> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        let namespace = namespaces.get_metadata(&object.namespace().unwrap_or_default()).await?;
        Ok(namespace.metadata.deletion_timestamp.is_some())
    }

    /// The Secret of that name beside `owner`, unless someone else's is in the way.
    pub async fn own_secret(&self, owner: &impl Object, name: &str) -> Result<Option<Secret>> {
        match self.beside::<Secret>(owner).get_opt(name).await? {
            Some(secret) if !is_owned_by(&secret, owner) => Err(name_taken("Secret", name)),
            secret => Ok(secret),
        }
    }
}

/// The manifest of a child that is collected with `owner`.
pub fn owned(owner: &impl Object, api_version: &str, kind: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": owner.namespace(), "ownerReferences": [owner.controller_owner_ref(&())]});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Deletes this very object, and not one that has taken its name.
pub async fn delete<K: Resource + Clone + Debug + DeserializeOwned>(api: &Api<K>, object: &K) -> Result<()> {
    if object.meta().deletion_timestamp.is_none() {
        let only_this = Preconditions { uid: object.uid(), resource_version: None };
        api.delete_opt(&object.name_any(), &DeleteParams::background().preconditions(only_this)).await?;
    }
    Ok(())
}
