//! The reconcile loop that the controllers share.
//!
//! A kind implements `Reconcile`. `reconcile_with_finalizer` calls its `apply`, or its `clean_up` if the
//! object is being deleted, and writes the result to the object's conditions.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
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
use serde_json::json;

use super::{
    context::Context,
    error::{ReconcileError, Result},
    intervals::{RECONCILE_TIMEOUT, RETRY_INTERVAL},
    panics::catch_panic,
};
use crate::crd::{Conditions, Progress, ReconcileOutcome};

const FINALIZER: &str = "automat.internal/cleanup";
const MAX_CONCURRENT_RECONCILES: u16 = 8;

/// The bounds that kube's `Controller` needs.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static>
    Object for K
{
}

/// A namespaced kind that creates things, and must remove them before it is deleted.
pub trait Reconcile:
    Object
    + Resource<Scope = NamespaceResourceScope>
    + HasStatus<Status: Clone + Default + PartialEq + Serialize + Send + Sync>
{
    fn conditions(status: &mut Self::Status) -> &mut Conditions;

    /// How long to wait before a ready or stalled object is reconciled again.
    fn resync_interval(status: &Self::Status) -> Duration;

    fn apply(
        &self,
        context: &Context,
        status: &mut Self::Status,
    ) -> impl Future<Output = Result<ReconcileOutcome>> + Send;

    /// The finalizer stays, and this is called again, until it returns `Ok`.
    fn clean_up(
        &self,
        context: &Context,
        status: &mut Self::Status,
    ) -> impl Future<Output = Result<()>> + Send;
}

pub async fn reconcile_with_finalizer<K: Reconcile>(object: Arc<K>, context: Arc<Context>) -> Result<Action> {
    let api = context.namespaced_api::<K>(&*object);
    // Read the live object. The cache may lack our last status write, which records what was created.
    let Some(object) = api.get_opt(&object.name_any()).await? else { return Ok(Action::await_change()) };
    let outcome = finalizer::finalizer(&api, FINALIZER, Arc::new(object), |event| async {
        let (Event::Apply(object) | Event::Cleanup(object)) = event;
        let deleting = object.meta().deletion_timestamp.is_some();
        let mut status = object.status().cloned().unwrap_or_default();
        let attempt = async {
            if deleting {
                object.clean_up(&context, &mut status).await.map(|()| None)
            } else {
                object.apply(&context, &mut status).await.map(Some)
            }
        };
        let result =
            tokio::time::timeout(RECONCILE_TIMEOUT, catch_panic(attempt)).await.unwrap_or_else(|_| {
                Err(Progress::Unavailable.because("TimedOut", "The last attempt took too long.").into())
            });
        let state = match result {
            Ok(None) => return Ok(Action::await_change()),
            Ok(Some(state)) => state,
            Err(error) => error.state(),
        };
        let conditions = K::conditions(&mut status);
        *conditions = conditions.updated(object.meta().generation, &state);
        write_status(&api, &*object, &status).await?;
        if deleting {
            Err(ReconcileError::from(state))
        } else {
            Ok(requeue(&state, K::resync_interval(&status)))
        }
    });
    outcome.await.map_err(|error| Progress::Unavailable.because("ClusterError", error.to_string()).into())
}

pub fn requeue(state: &ReconcileOutcome, resync_interval: Duration) -> Action {
    Action::requeue(match state.progress {
        Progress::Reconciling | Progress::Unavailable => RETRY_INTERVAL,
        Progress::Ready | Progress::Stalled => resync_interval,
    })
}

/// Builds a watch mapper: when another object changes, it returns the controller's objects that are related
/// to it.
pub fn related_objects<K: Object, Other>(
    controller: &Controller<K>,
    is_related: fn(&K, &Other) -> bool,
) -> impl Fn(Other) -> Vec<ObjectRef<K>> + use<K, Other> {
    let store = controller.store();
    move |other| {
        store
            .state()
            .iter()
            .filter(|object| is_related(object, &other))
            .map(|object| ObjectRef::from_obj(&**object))
            .collect()
    }
}

/// Writes the status if it has changed.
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

pub async fn run_controller<K: Object, F>(
    controller: Controller<K>,
    context: &Arc<Context>,
    reconcile: impl Fn(Arc<K>, Arc<Context>) -> F,
) where
    F: Future<Output = Result<Action>> + Send + 'static,
{
    let controller =
        controller.with_config(controller::Config::default().concurrency(MAX_CONCURRENT_RECONCILES));
    let attempt = move |object, context| catch_panic(reconcile(object, context));
    let outcomes = controller.run(attempt, |_, _, _| Action::requeue(RETRY_INTERVAL), context.clone());
    let log = |outcome| {
        match outcome {
            // 410 Gone means that our resource version is too old. The watcher relists by itself.
            Err(controller::Error::QueueError(watcher::Error::WatchError(status))) if status.code == 410 => {}
            Err(controller::Error::QueueError(error)) => {
                tracing::warn!("Could not watch for {}: {error}", K::kind(&()))
            }
            Err(controller::Error::ReconcilerFailed(error, object)) => {
                tracing::debug!("{object}: {error}")
            }
            _ => {}
        }
        std::future::ready(())
    };
    outcomes.for_each(log).await;
}
