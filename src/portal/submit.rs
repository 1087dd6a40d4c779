//! The one way in: a [`Plan`] is stored as a request.
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{
    Actor, Ask, Conflict, Error, Plan, Portal, Result, delete::must_be_deletable, picks::hold_references,
    plan::Subject, status,
};
use crate::{
    catalog::FieldError,
    store::{
        RequestId, ResourceId,
        audit::{self, Action},
        idempotency::{self, Key},
        news::{self, News},
        objects,
        requests::{self, Operation, Request, State},
        resources::{self, Phase},
        steps::Step,
        timeline,
    },
};

const LONGEST_NOTE: usize = 2000;

impl Portal {
    pub async fn submit(&self, actor: &Actor, ask: &Ask, key: Option<&Key>) -> Result<Request> {
        self.submit_if(actor, ask, key, |_| Ok(())).await
    }

    /// Submits unless `check` objects to the plan.
    pub async fn submit_if(
        &self,
        actor: &Actor,
        ask: &Ask,
        key: Option<&Key>,
        check: impl FnOnce(&Plan) -> Result<()>,
    ) -> Result<Request> {
        if let Some(earlier) = self.earlier_request(actor, key).await? {
            return Ok(earlier);
        }
        let outcome = async {
            let plan = self.plan(actor, ask).await?;
            check(&plan)?;
            self.store(actor, &plan, key).await
        };
        match outcome.await {
            // A twin of this call may have got in first, and taken the name or the key.
            Err(error) => match self.earlier_request(actor, key).await? {
                Some(earlier) => Ok(earlier),
                None => {
                    if let (Ask::Create(order), Error::Conflict(quota @ Conflict::QuotaExceeded, why)) =
                        (ask, &error)
                    {
                        let subject = audit::Subject {
                            team: Some(&order.team),
                            offering: Some(&order.offering),
                            name: Some(&order.name),
                            ..Default::default()
                        };
                        self.record_refusal(actor, subject, "create", quota.into(), why).await?;
                    }
                    Err(error)
                }
            },
            stored => stored,
        }
    }

    async fn earlier_request(&self, actor: &Actor, key: Option<&Key>) -> Result<Option<Request>> {
        let Some(key) = key else { return Ok(None) };
        let earlier = idempotency::find(&mut *self.db.acquire().await?, actor.who.id, key).await?;
        match earlier {
            Some(earlier) if earlier.body_hash != key.body_hash => Err(Error::KeyReused),
            Some(earlier) => self.request(actor, earlier.request_id).await.map(Some),
            None => Ok(None),
        }
    }

    async fn store(&self, actor: &Actor, plan: &Plan, key: Option<&Key>) -> Result<Request> {
        let mut tx = self.db.begin().await?;
        actor.must_still_be_here(&mut tx).await?;
        if let Some(key) = key {
            idempotency::insert(&mut tx, actor.who.id, key, plan.id).await?;
        }
        let request = self.store_in(&mut tx, actor, plan).await?;
        tx.commit().await?;
        Ok(request)
    }

    /// Checks again, under the resource's lock, whatever may have changed since the plan was made.
    pub(super) async fn store_in(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        plan: &Plan,
    ) -> Result<Request> {
        let Subject { id: resource_id, offering, team, name, cluster, namespace, revision: built_on, .. } =
            &plan.subject;
        match (built_on, plan.steps.first()) {
            (None, Some(Step { object, .. })) => {
                let new = resources::New {
                    id: *resource_id,
                    offering,
                    team,
                    name,
                    cluster,
                    namespace,
                    target: &object.kind.target,
                    inputs: &plan.inputs,
                    monthly_cost: plan.monthly_cost,
                };
                resources::insert(tx, &new).await?;
                self.begin_lifetime(tx, *resource_id, &plan.terms).await?;
            }
            _ if plan.operation.is_immediate() => self.carry_out_at_once(tx, plan).await?,
            _ => must_be_free(tx, *resource_id, *built_on).await?,
        }
        if plan.operation == Operation::Delete {
            must_be_deletable(tx, *resource_id, &plan.steps).await?;
        }
        hold_references(tx, plan.revises.as_ref()).await?;
        claim_names(tx, cluster, *resource_id, &plan.steps).await?;
        let state = match plan.needs_approval {
            _ if !plan.checks.is_empty() => State::Checking,
            true => State::AwaitingApproval,
            false if plan.operation.is_immediate() => State::Delivered,
            false => State::Queued,
        };
        let new = requests::New {
            id: plan.id,
            resource_id: *resource_id,
            operation: plan.operation,
            state,
            person: actor.person,
            monthly_cost: plan.monthly_cost,
            approvals: &plan.approvals,
            inputs: &plan.inputs,
            reason: plan.reason.as_deref(),
            revision: plan.revision,
            requester: &actor.who,
            steps: &plan.steps,
            terms: &plan.terms,
            revises: plan.revises.as_ref(),
        };
        requests::insert(tx, &new).await?;
        for check in &plan.checks {
            crate::store::checks::insert(tx, plan.id, check).await?;
        }
        self.enforce_quota(tx, team, offering, plan.growth()).await?;
        let mut detail = json!({
            "operation": plan.operation, "inputs": plan.inputs, "reason": plan.reason, "monthly_cost": plan.monthly_cost, "rules": plan.approvals,
            "objects": plan.steps.iter().map(|step| step.object.to_string()).collect::<Vec<_>>(),
            "orphan": plan.operation == Operation::Delete && plan.steps.is_empty(),
        });
        json_patch::merge(&mut detail, &json!(plan.terms));
        self.note(tx, actor, plan.id, Action::RequestSubmitted, plan.reason.as_deref(), detail).await
    }
}

/// Locks the resource, and refuses if it is gone, busy, or no longer at the revision that was built on.
pub(super) async fn must_be_free(tx: &mut PgConnection, id: ResourceId, built_on: Option<i32>) -> Result<()> {
    let resource = resources::lock(tx, id).await?;
    if let Some(open) = requests::latest(tx, id).await?.filter(|latest| !latest.is_final) {
        return Err(Conflict::OpenRequest.saying(format!(
            "{} has an open request to {} it ({}). Wait for that to end, or cancel it.",
            open.name,
            open.verb(),
            open.id
        )));
    }
    match built_on {
        Some(_) if resource.phase == Phase::Deleted => {
            Err(Conflict::WrongState.saying("This resource has been deleted."))
        }
        Some(revision) if revision != resource.revision => Err(Conflict::StaleRevision.saying(format!(
            "This builds on revision {revision}, and the resource is now at {}. Start again from that one.",
            resource.revision
        ))),
        _ => Ok(()),
    }
}

pub(super) async fn claim_names(
    tx: &mut PgConnection,
    cluster: &str,
    resource: ResourceId,
    steps: &[Step],
) -> Result<()> {
    for step in steps {
        if let Some(manifest) = step.manifest()
            && !objects::claim(tx, cluster, &step.object, resource, step.role, manifest).await?
        {
            return Err(name_taken(&step.object));
        }
    }
    Ok(())
}

pub(super) fn name_taken(object: &objects::Reference) -> Error {
    Conflict::NameTaken
        .saying(format!("There is already a {object} in {}. Choose another name.", object.namespace))
}

impl Portal {
    /// All that follows from something happening to a request: the audit entry, the line in the timeline,
    /// the resource's status, and waking those who wait. Gives the request as it now is.
    pub(super) async fn note(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        id: RequestId,
        action: Action,
        remark: Option<&str>,
        detail: Value,
    ) -> Result<Request> {
        let request = requests::get(tx, id).await?.ok_or(Error::NotFound("request"))?;
        self.record(tx, actor, action, (&request).into(), detail).await?;
        let happened = match request.terms.expires_at {
            Some(end) => format!("carried out, until {}", end.format("%F %R UTC")),
            None if request.operation.is_immediate() => "carried out".into(),
            None => action.to_string().replace("request.", ""),
        };
        let message = format!(
            "Request to {} {happened}{}",
            request.verb().trim_end_matches(" on"),
            remark.map_or(".".into(), |remark| format!(": {remark}"))
        );
        let kind = match action {
            Action::RequestSubmitted => timeline::Kind::Request,
            Action::RequestDelivered | Action::RequestFailed => timeline::Kind::Delivery,
            _ => timeline::Kind::Decision,
        };
        let entry =
            timeline::New { actor: Some(&actor.who.name), request: Some(id), ..kind.saying(&message) };
        timeline::add(tx, request.resource_id, entry).await?;
        super::notices::of_request(tx, &request, action, &actor.who.name, remark).await?;
        if (request.operation, action, request.state)
            == (Operation::Create, Action::RequestSubmitted, State::Queued)
        {
            // A new resource is stored with just this status.
            news::announce(tx, News::Resource { id: request.resource_id, team: request.team.clone() })
                .await?;
        } else {
            status::refresh(tx, request.resource_id).await?;
        }
        match request.state {
            State::Queued | State::AwaitingMerge => news::announce(tx, News::Queue).await?,
            State::Checking => news::announce(tx, News::Checks).await?,
            _ => {}
        }
        Ok(request)
    }
}

/// A reason or a comment, trimmed. A blank one is none.
pub(super) fn tidy_note(field: &str, text: Option<&str>) -> std::result::Result<Option<String>, FieldError> {
    match text.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > LONGEST_NOTE => {
            Err(FieldError::on(field, format!("Keep this under {LONGEST_NOTE} characters.")))
        }
        text => Ok(text.map(|text| text.replace("\r\n", "\n"))),
    }
}
