//! Runs a request's checks: creates each one's object, judges it, and deletes it when it has ended.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;

use super::{
    check_pods::{self, SavedLogs},
    locks::lock_request,
};
use crate::{
    catalog::assess_check,
    cluster::{self, WriteMode},
    crd::CHECK_LABEL,
    health::{Health, Verdict},
    model::{
        Actor, CheckState, Error, FailureCode, Plan, Reference, Request, Result, describe_outage,
        lifecycle::Event,
    },
    portal::{ClusterHandle, Portal},
    store::{
        check_logs,
        checks::{self, Run},
        requests,
        signals::{self, ChangeSignal},
    },
    values::format_duration_exact,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const CLEANUP_RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The result of one poll of a check's object.
struct Outcome {
    state: CheckState,
    message: String,
    uid: Option<String>,
    logs: Option<SavedLogs>,
}

impl Outcome {
    /// The run goes on, and shows what it waits for.
    fn waiting_on(error: &Error, uid: Option<String>) -> Self {
        let message = match error {
            Error::ClusterUnreachable(cause) => unreachable_message(cause),
            error => error.to_string(),
        };
        Self { state: CheckState::Running, message, uid, logs: None }
    }
}

fn unreachable_message(cause: &str) -> String {
    format!("{} Automat keeps trying.", describe_outage(cause))
}

impl Portal {
    pub async fn claim_checks(&self) -> Result<Vec<Run>> {
        Ok(checks::claim(&mut *self.db.acquire().await?).await?)
    }

    /// Takes one run a step further, and schedules its next step.
    pub async fn advance_check(&self, run: Run) -> Result<()> {
        let request = requests::get(&mut *self.db.acquire().await?, run.request).await?;
        let cluster = self.clusters.get(&request.cluster);
        let mut is_running = run.state == CheckState::Running;
        if is_running {
            let outcome = match &cluster {
                Ok(cluster) => poll(cluster, &run).await,
                Err(error) => Outcome::waiting_on(error, None),
            };
            is_running = self.record_check(&run, &request, outcome).await?;
        }
        let wait = if is_running {
            Some(POLL_INTERVAL)
        } else if clean_up(&*cluster?, &run).await.is_err() {
            Some(CLEANUP_RETRY_INTERVAL)
        } else {
            None
        };
        Ok(checks::set_due(&mut *self.db.acquire().await?, run.id, wait).await?)
    }

    /// Stores the outcome, and moves the request on if that decides it. Returns whether the run is still going.
    async fn record_check(&self, run: &Run, request: &Request, mut outcome: Outcome) -> Result<bool> {
        let mut live_plan = None;
        if outcome.state == CheckState::Passed {
            match self.live_plan_if_needed(request, &Event::ChecksPassed).await {
                Ok(plan) => live_plan = plan,
                Err(error @ (Error::ClusterUnreachable(_) | Error::Conflict(..))) => {
                    outcome = Outcome::waiting_on(&error, outcome.uid);
                }
                Err(error) => return Err(error),
            }
        }
        let Outcome { state, message, uid, logs } = outcome;
        let mut tx = self.db.begin().await?;
        lock_request(&mut tx, request).await?;
        if !checks::record(&mut tx, run.id, state, &message, uid.as_deref()).await? {
            return Ok(false);
        }
        if let Some(SavedLogs { pod, containers }) = &logs {
            check_logs::insert(&mut tx, run.id, pod, containers).await?;
        }
        let request = requests::lock(&mut tx, request.id).await?;
        if state == CheckState::Failed {
            let failure = FailureCode::CheckFailed
                .because(format!("The check \"{}\" failed: {message}", run.spec.title));
            self.transition(&mut tx, &Actor::system(), &request, Event::Fail(failure), None).await?;
        } else if request.checks.iter().all(|check| check.state == CheckState::Passed) {
            let event = self.after_checks(&mut tx, &request, live_plan).await?;
            self.transition(&mut tx, &Actor::system(), &request, event, None).await?;
        } else if state != run.state || message != run.message {
            signals::send(&mut tx, ChangeSignal::Resource { id: request.resource_id, team: request.team })
                .await?;
        }
        tx.commit().await?;
        Ok(state == CheckState::Running)
    }

    /// The event for a request whose checks have all passed.
    async fn after_checks(
        &self,
        tx: &mut PgConnection,
        request: &Request,
        live_plan: Option<Plan>,
    ) -> Result<Event> {
        match self.recheck_before_queueing(tx, request, &Event::ChecksPassed, live_plan).await {
            Ok(()) => Ok(Event::ChecksPassed),
            Err(Error::Conflict(_, why) | Error::Forbidden(why)) => {
                Ok(Event::Fail(FailureCode::NoLongerAllowed.because(why)))
            }
            Err(error) => Err(error),
        }
    }
}

async fn poll(cluster: &ClusterHandle, run: &Run) -> Outcome {
    let (object, manifest) = run.spec.attempt(run.request, run.id);
    let mut found = Value::Null;
    let verdict = match create_or_get(cluster, run, &object, &manifest).await {
        Ok(Some(live)) => {
            found = live;
            judge(cluster, run, &found).await
        }
        Ok(None) => Health::Failed.because(format!("{object} was removed before it ended.")),
        Err(cluster::Error::Outage(cause)) => Health::Unknown.because(unreachable_message(&cause)),
        Err(refusal) => Health::Failed.because(refusal.to_string()),
    };
    let (state, message) = match verdict.health {
        Health::Succeeded => (CheckState::Passed, verdict.reason),
        Health::Failed => (CheckState::Failed, verdict.reason),
        Health::Progressing if run.is_overdue => {
            let timeout = format_duration_exact(Duration::from_secs(run.spec.timeout_seconds));
            (CheckState::Failed, format!("It did not end within {timeout}. {}", verdict.reason))
        }
        _ => (CheckState::Running, verdict.reason),
    };
    let logs = if state == CheckState::Failed { check_pods::logs(cluster, &found).await } else { None };
    Outcome { state, message, uid: found["metadata"]["uid"].as_str().map(String::from), logs }
}

async fn create_or_get(
    cluster: &ClusterHandle,
    run: &Run,
    object: &Reference,
    manifest: &Value,
) -> cluster::Result<Option<Value>> {
    if run.uid.is_none() {
        match cluster.client.create(object.address(), manifest, WriteMode::Real).await {
            Err(error) if error.code() == Some(409) => {}
            created => return created.map(Some),
        }
    }
    get_own(cluster, run, object).await
}

/// A Job says only that it failed, so the reason is read from its Pod.
async fn judge(cluster: &ClusterHandle, run: &Run, live: &Value) -> Verdict {
    let verdict = assess_check(&run.spec.judging, live);
    if verdict.health == Health::Succeeded || run.spec.judging.message.is_some() {
        return verdict;
    }
    match check_pods::failure(cluster, live, verdict.health == Health::Failed).await {
        Some(reason) => verdict.health.because(reason),
        None => verdict,
    }
}

async fn clean_up(cluster: &ClusterHandle, run: &Run) -> cluster::Result<()> {
    let (object, _) = run.spec.attempt(run.request, run.id);
    let live = get_own(cluster, run, &object).await?.unwrap_or_default();
    match live["metadata"]["uid"].as_str() {
        Some(uid) => cluster.client.delete(object.address(), uid).await,
        None => Ok(()),
    }
}

/// Reads the object, unless it belongs to another request.
async fn get_own(cluster: &ClusterHandle, run: &Run, object: &Reference) -> cluster::Result<Option<Value>> {
    let live = cluster.client.get(object.address()).await?;
    Ok(live.filter(|live| live["metadata"]["labels"][CHECK_LABEL] == run.request.to_string()))
}
