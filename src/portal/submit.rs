//! The one way in. Whatever is asked for becomes a [`Plan`], and a plan is stored as a request.

use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{Actor, Allowance, Conflict, Error, Order, Portal, Result, quota::Growth, status};
use crate::{
    catalog::{FieldError, Requirement},
    store::{
        RequestId, ResourceId,
        audit::{self, Action},
        idempotency::{self, Key},
        news::{self, News},
        objects,
        requests::{self, Operation, Request, State, Step},
        resources::{self, Phase, Resource},
        timeline,
    },
};

const LONGEST_NOTE: usize = 2000;

pub enum Ask {
    Create(Order),
    Delete { resource: ResourceId, orphan: bool, reason: Option<String> },
    Reapply { resource: ResourceId, reason: Option<String> },
    AcceptDrift { resource: ResourceId, reason: Option<String> },
    Adopt { resource: ResourceId, inputs: Value, reason: Option<String> },
}

/// What a request would do. Nothing of it is stored yet.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Plan {
    /// The target first. On submission each also gets the resource's id and revision.
    #[schema(value_type = Vec<Object>)]
    pub manifests: Vec<Value>,
    pub needs_approval: bool,
    /// Who would have to agree.
    pub approvals: Vec<Requirement>,
    pub monthly_cost: Option<f64>,
    /// The team's quota as it would be afterwards. Null if it has none.
    pub quota: Option<Allowance>,
    /// With the offering's defaults, and without hidden fields.
    #[schema(value_type = Object)]
    pub inputs: Value,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub(super) subject: Subject,
    #[serde(skip)]
    pub(super) operation: Operation,
    #[serde(skip)]
    pub(super) revision: i32,
    #[serde(skip)]
    pub(super) reason: Option<String>,
}

impl Plan {
    pub(super) fn growth(&self) -> Growth {
        Growth::of(self.operation, self.subject.monthly_cost, self.monthly_cost)
    }

    pub fn name(&self) -> &str {
        &self.subject.name
    }
}

/// The resource that a plan is for.
pub(super) struct Subject {
    pub id: ResourceId,
    pub offering: String,
    pub team: String,
    pub name: String,
    pub cluster: String,
    pub namespace: String,
    /// The revision that the plan was made from, or `None` for a new resource.
    pub revision: Option<i32>,
    /// What it costs now.
    pub monthly_cost: Option<f64>,
}

impl From<&Resource> for Subject {
    fn from(resource: &Resource) -> Self {
        let Resource { id, offering, team, name, cluster, namespace, revision, monthly_cost, .. } =
            resource.clone();
        Self { id, offering, team, name, cluster, namespace, revision: Some(revision), monthly_cost }
    }
}

impl Portal {
    /// Makes every check that submitting would, and stores nothing.
    pub async fn plan(&self, actor: &Actor, ask: &Ask) -> Result<Plan> {
        match ask {
            Ask::Create(order) => self.plan_create(actor, order).await,
            Ask::Reapply { resource, reason } => self.plan_reapply(actor, *resource, reason.as_deref()).await,
            Ask::AcceptDrift { resource, reason } => {
                self.plan_accept_drift(actor, *resource, reason.as_deref()).await
            }
            Ask::Adopt { resource, inputs, reason } => {
                self.plan_adopt(actor, *resource, inputs, reason.as_deref()).await
            }
            Ask::Delete { resource, orphan, reason } => {
                self.plan_delete(actor, *resource, *orphan, reason.as_deref()).await
            }
        }
    }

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
        let Subject { id: resource_id, offering, team, name, cluster, namespace, revision: built_on, .. } =
            &plan.subject;
        let id = RequestId::generate();
        let mut tx = self.db.begin().await?;
        actor.must_still_be_here(&mut tx).await?;
        if let Some(key) = key {
            idempotency::insert(&mut tx, actor.who.id, key, id).await?;
        }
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
                resources::insert(&mut tx, &new).await?;
            }
            _ => must_be_free(&mut tx, *resource_id, *built_on).await?,
        }
        claim_names(&mut tx, cluster, *resource_id, &plan.steps).await?;
        let new = requests::New {
            id,
            resource_id: *resource_id,
            operation: plan.operation,
            state: if plan.needs_approval { State::AwaitingApproval } else { State::Queued },
            person: actor.person,
            monthly_cost: plan.monthly_cost,
            approvals: &plan.approvals,
            inputs: &plan.inputs,
            reason: plan.reason.as_deref(),
            revision: plan.revision,
            requester: &actor.who,
            steps: &plan.steps,
        };
        requests::insert(&mut tx, &new).await?;
        self.enforce_quota(&mut tx, team, offering, plan.growth()).await?;
        let detail = json!({"operation": plan.operation, "inputs": plan.inputs, "reason": plan.reason, "monthly_cost": plan.monthly_cost, "rules": plan.approvals, "objects": plan.steps.iter().map(|step| step.object.to_string()).collect::<Vec<_>>(), "orphan": plan.operation == Operation::Delete && plan.steps.is_empty()});
        let request =
            self.note(&mut tx, actor, id, Action::RequestSubmitted, plan.reason.as_deref(), detail).await?;
        tx.commit().await?;
        Ok(request)
    }
}

/// Locks the resource, and refuses if it is gone, busy, or no longer at the revision that was built on.
pub(super) async fn must_be_free(tx: &mut PgConnection, id: ResourceId, built_on: Option<i32>) -> Result<()> {
    let resource = resources::lock(tx, id).await?;
    if let Some(open) = requests::latest(tx, id).await?.filter(|latest| !latest.is_final) {
        return Err(Conflict::OpenRequest.saying(format!(
            "{} has an open request to {} it ({}). Wait for that to end, or cancel it.",
            open.name,
            open.operation.verb(),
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
        let happened = action.to_string().replace("request.", "");
        let message = format!(
            "Request to {} {happened}{}",
            request.operation.verb(),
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
        status::refresh(tx, request.resource_id).await?;
        if request.state == State::Queued {
            news::announce(tx, News::Queue).await?;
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
