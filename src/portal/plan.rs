//! Whatever is asked for becomes a [`Plan`]: first sketched by its use case, then verified.

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Actor, Allowance, Order, Portal, Result, quota::Growth, submit::tidy_note};
use crate::{
    catalog::{Circumstances, Requirement},
    store::{
        RequestId, ResourceId, checks,
        requests::Operation,
        resources::Resource,
        steps::{Revised, Step, Terms},
    },
};

pub enum Ask {
    Create(Order),
    On { resource: ResourceId, intent: Intent, reason: Option<String> },
}

/// What is wanted of a resource that exists.
pub enum Intent {
    Update(Update),
    Act {
        action: String,
        inputs: Value,
    },
    /// With `orphan` the portal forgets the resource, and its objects stay.
    Delete {
        orphan: bool,
    },
    Reapply,
    AcceptDrift,
    /// A merge patch over the inputs that the object has.
    Adopt(Value),
    Extend(Option<String>),
    Protect(bool),
}

pub struct Update {
    pub inputs: NewInputs,
    /// The revision that the caller saw.
    pub built_on: Option<i32>,
    /// Takes over the fields that someone else manages.
    pub overwrite: bool,
}

pub enum NewInputs {
    Whole(Value),
    MergePatch(Value),
    OfRevision(i32),
}

impl Intent {
    pub fn on(self, resource: ResourceId, reason: Option<impl Into<String>>) -> Ask {
        Ask::On { resource, intent: self, reason: reason.map(Into::into) }
    }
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
    #[serde(flatten)]
    pub terms: Terms,
    /// The titles of the checks that would run first.
    #[serde(serialize_with = "titles")]
    #[schema(value_type = Vec<String>)]
    pub checks: Vec<checks::Spec>,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub(super) id: RequestId,
    #[serde(skip)]
    pub(super) subject: Subject,
    #[serde(skip)]
    pub(super) operation: Operation,
    #[serde(skip)]
    pub(super) revision: i32,
    #[serde(skip)]
    pub(super) revises: Option<Revised>,
    #[serde(skip)]
    pub(super) reason: Option<String>,
    /// What the offering's expressions saw.
    #[serde(skip)]
    pub(super) circumstances: Circumstances,
}

fn titles<S: serde::Serializer>(checks: &[checks::Spec], out: S) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(checks.iter().map(|check| &check.title))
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

impl Plan {
    /// A plan with no steps, which needs nobody's approval.
    pub(super) fn blank(subject: Subject, operation: Operation) -> Self {
        Self {
            manifests: Vec::new(),
            needs_approval: false,
            approvals: Vec::new(),
            monthly_cost: None,
            quota: None,
            inputs: json!({}),
            terms: Terms::default(),
            steps: Vec::new(),
            checks: Vec::new(),
            id: RequestId::generate(),
            revision: subject.revision.unwrap_or(1),
            revises: None,
            reason: None,
            circumstances: Circumstances::default(),
            subject,
            operation,
        }
    }

    pub(super) fn on(resource: &Resource, operation: Operation) -> Self {
        let Resource { id, offering, team, name, cluster, namespace, revision, monthly_cost, .. } =
            resource.clone();
        Self::blank(
            Subject { id, offering, team, name, cluster, namespace, revision: Some(revision), monthly_cost },
            operation,
        )
    }

    pub(super) fn needing(mut self, approvals: impl IntoIterator<Item = Requirement>) -> Self {
        for approval in approvals {
            if !self.approvals.contains(&approval) {
                self.approvals.push(approval);
            }
        }
        Self { needs_approval: !self.approvals.is_empty(), ..self }
    }

    pub(super) fn growth(&self) -> Growth {
        Growth::of(self.operation, self.subject.monthly_cost, self.monthly_cost)
    }

    pub fn name(&self) -> &str {
        &self.subject.name
    }

    pub fn offering(&self) -> &str {
        &self.subject.offering
    }

    pub fn cluster(&self) -> &str {
        &self.subject.cluster
    }

    pub fn team(&self) -> &str {
        &self.subject.team
    }

    /// Tells whether a plan has changed between its review and the click.
    pub fn digest(&self) -> String {
        // What an action sends holds the request's id and time, which are new with each plan.
        let sent = if self.terms.action.is_some() {
            json!([self.steps.len(), self.terms.evidence])
        } else {
            json!(self.manifests)
        };
        let mut plan = json!([
            sent,
            self.approvals,
            self.monthly_cost,
            self.terms.lifetime_seconds,
            self.subject.revision
        ]);
        plan.sort_all_objects();
        hex::encode(Sha256::digest(plan.to_string()))
    }
}

impl Portal {
    /// Makes every check that submitting would, and stores nothing.
    pub async fn plan(&self, actor: &Actor, ask: &Ask) -> Result<Plan> {
        let mut plan = self.sketch(actor, ask).await?;
        if plan.steps.iter().any(|step| step.body().is_some()) {
            self.on(&plan.subject.cluster)?.verify(&mut plan).await?;
        }
        Ok(plan)
    }

    /// The plan before the dry run and the quota: quick enough for every pause in typing.
    pub async fn sketch(&self, actor: &Actor, ask: &Ask) -> Result<Plan> {
        let (id, intent, reason) = match ask {
            Ask::Create(order) => {
                // Someone who may not see the team must not learn of its clusters.
                let cluster = if actor.sees(&order.team) {
                    self.cluster_for(&order.team, &order.offering, order.cluster.as_deref())?
                } else {
                    self.cluster_name.clone()
                };
                return self.on(&cluster)?.sketch_create(actor, order).await?.routed(self, None);
            }
            Ask::On { resource, intent, reason } => (*resource, intent, reason),
        };
        let resource = self.resource(actor, id).await?;
        actor.must_act_for(&resource.team, "resource")?;
        if !resource.managed && !matches!(intent, Intent::Adopt(_)) {
            return Err(super::revise::not_managed());
        }
        let reason = tidy_note("reason", reason.as_deref())?;
        let (there, in_git) = (|| self.on(&resource.cluster), resource.git.clone());
        let plan = match intent {
            Intent::Update(update) => there()?.sketch_update(actor, resource.clone(), update).await,
            Intent::Act { action, inputs } => {
                there()?.sketch_action(actor, resource.clone(), action, inputs).await
            }
            Intent::Delete { orphan } => {
                self.on_or_at_home(&resource.cluster)?.sketch_delete(actor, &resource, *orphan).await
            }
            Intent::Reapply => there()?.sketch_reapply(resource.clone()).await,
            Intent::AcceptDrift => there()?.sketch_accept_drift(actor, resource.clone()).await,
            Intent::Adopt(inputs) => there()?.sketch_adopt(actor, resource.clone(), inputs).await,
            Intent::Extend(by) => self.sketch_extension(&resource, by.as_deref()).await,
            Intent::Protect(protected) => self.sketch_protection(&resource, *protected).await,
        };
        Plan { reason, ..plan? }.routed(self, in_git.as_deref())
    }
}
