//! Checks: objects that must run to success before a request goes on to approval and delivery.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Actor, Error, Plan, Portal, Result, decisions::locked, render::offering_fault, status};
use crate::{
    catalog::{Blueprint, judge_check, names},
    cluster::{self, Mode},
    crd::{CHECK_LABEL, Target},
    health::{Health, Verdict},
    store::{
        RequestId,
        audit::Action,
        checks::{self, CheckState, Run, Spec},
        news::{self, News},
        objects::Reference,
        requests::{self, ApprovalsLeft, Failure, Request, State},
    },
    values::exact_span,
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const AFTER_A_SETBACK: Duration = Duration::from_secs(5);

impl Spec {
    /// The object of one attempt. A retry does not wait for the last one's to go.
    pub(super) fn attempt(&self, request: RequestId, number: i64) -> (Reference, Value) {
        let suffix = format!("{}{number}", hex::encode(&request.0.as_bytes()[14..]));
        let name = names::with_suffix(&self.object.name, &suffix, names::LONGEST_LABEL);
        let mut manifest = self.manifest.clone();
        json_patch::merge(
            &mut manifest,
            &json!({"metadata": {"name": name, "labels": {CHECK_LABEL: request}}}),
        );
        (Reference { name, ..self.object.clone() }, manifest)
    }
}

impl Request {
    /// Where it goes once its checks have passed.
    pub(super) fn state_after_checks(&self) -> State {
        if self.approvals_left == ApprovalsLeft::default() { State::Queued } else { State::AwaitingApproval }
    }
}

impl Portal {
    /// The checks that apply to a plan which makes a revision.
    pub(super) async fn checks_for(
        &self,
        blueprint: &Blueprint,
        plan: &Plan,
        inputs: &Value,
    ) -> Result<Vec<Spec>> {
        let mut specs = Vec::new();
        for check in &blueprint.checks {
            let Some(manifest) =
                check.render(blueprint, inputs, &plan.circumstances).map_err(offering_fault)?
            else {
                continue;
            };
            let target = Target::deserialize(&manifest).map_err(anyhow::Error::from)?;
            let (kind, _) = self
                .shared_kind(&target)
                .await?
                .ok_or_else(|| offering_fault(format!("{} is not installed", target.kind)))?;
            specs.push(Spec {
                name: check.name.clone(),
                title: check.title.clone(),
                object: Reference::to(&kind, &manifest),
                timeout_seconds: check.timeout.as_secs(),
                judging: check.judging.clone(),
                manifest,
            });
        }
        Ok(specs)
    }

    pub async fn claim_checks(&self) -> Result<Vec<Run>> {
        Ok(checks::claim(&mut *self.db.acquire().await?).await?)
    }

    /// Takes one run a step further: makes its object, judges it, or removes it.
    pub async fn attend_to_check(&self, run: Run) -> Result<()> {
        let request = requests::get(&mut *self.db.acquire().await?, run.request)
            .await?
            .ok_or(Error::NotFound("request"))?;
        let there = self.on(&request.cluster)?;
        let (object, manifest) = run.spec.attempt(run.request, run.id);
        let mut wait = Some(BETWEEN_LOOKS);
        if run.state != CheckState::Running || !there.follow_check(&run, &request, &object, &manifest).await?
        {
            let removed = async {
                let live =
                    there.cluster.get(object.address()).await?.filter(|live| is_for(live, run.request));
                let Some(uid) = live.as_ref().and_then(|live| live["metadata"]["uid"].as_str()) else {
                    return Ok(());
                };
                there.cluster.delete(object.address(), uid).await
            };
            wait = removed.await.err().map(|_| AFTER_A_SETBACK);
        }
        Ok(checks::set_due(&mut *self.db.acquire().await?, run.id, wait).await?)
    }

    /// True while it is running.
    async fn follow_check(
        &self,
        run: &Run,
        request: &Request,
        object: &Reference,
        manifest: &Value,
    ) -> Result<bool> {
        let (verdict, uid) = match self.live_check(run, object, manifest).await {
            Ok(Some(live)) => {
                (self.verdict_on_check(run, &live).await, live["metadata"]["uid"].as_str().map(String::from))
            }
            Ok(None) => (Health::Failed.because(format!("{object} was removed before it ended.")), None),
            Err(cluster::Error::Outage(cause)) => (
                Health::Unknown
                    .because(format!("The cluster cannot be reached ({cause}). Automat keeps trying.")),
                None,
            ),
            Err(refusal) => (Health::Failed.because(refusal.to_string()), None),
        };
        let (state, message) = match verdict.health {
            Health::Succeeded => (CheckState::Passed, verdict.reason),
            Health::Failed => (CheckState::Failed, verdict.reason),
            Health::Progressing if run.is_overdue => {
                let timeout = exact_span(Duration::from_secs(run.spec.timeout_seconds));
                (CheckState::Failed, format!("It did not end within {timeout}. {}", verdict.reason))
            }
            _ => (CheckState::Running, verdict.reason),
        };
        let mut tx = self.db.begin().await?;
        locked(&mut tx, request).await?;
        if !checks::record(&mut tx, run.id, state, &message, uid.as_deref()).await? {
            return Ok(false);
        }
        let (request, system) = (requests::lock(&mut tx, request.id).await?, Actor::system());
        if state == CheckState::Failed {
            let failure = Failure {
                code: "check_failed".into(),
                message: format!("The check \"{}\" failed: {message}", run.spec.title),
            };
            status::end_request(&mut tx, &request, State::Failed, Some(&failure)).await?;
            self.note(
                &mut tx,
                &system,
                request.id,
                Action::RequestFailed,
                Some(&failure.message),
                json!({"check": run.spec.name, "error": failure}),
            )
            .await?;
        } else if request.checks.iter().all(|check| check.state == CheckState::Passed) {
            requests::set_state(&mut tx, request.id, request.state_after_checks(), None).await?;
            self.note(
                &mut tx,
                &system,
                request.id,
                Action::RequestChecked,
                Some("Its checks have passed."),
                json!({"checks": request.checks}),
            )
            .await?;
        } else if (state, &message) != (run.state, &run.message) {
            news::announce(&mut tx, News::Resource { id: request.resource_id, team: request.team }).await?;
        }
        tx.commit().await?;
        Ok(state == CheckState::Running)
    }

    /// Makes the object if it has not been made yet.
    async fn live_check(
        &self,
        run: &Run,
        object: &Reference,
        manifest: &Value,
    ) -> cluster::Result<Option<Value>> {
        if run.uid.is_none() {
            match self.cluster.create(object.address(), manifest, Mode::Real).await {
                Err(error) if error.code() == Some(409) => {}
                created => return created.map(Some),
            }
        }
        Ok(self.cluster.get(object.address()).await?.filter(|live| is_for(live, run.request)))
    }

    /// A Job says only that it failed. Why is in its Pod.
    async fn verdict_on_check(&self, run: &Run, live: &Value) -> Verdict {
        let verdict = judge_check(&run.spec.judging, live);
        if verdict.health == Health::Succeeded || run.spec.judging.message.is_some() {
            return verdict;
        }
        match self.trouble_in_pods(live, verdict.health == Health::Failed).await {
            Some(trouble) => verdict.health.because(trouble),
            None => verdict,
        }
    }
}

fn is_for(live: &Value, request: RequestId) -> bool {
    live["metadata"]["labels"][CHECK_LABEL] == request.to_string()
}
