//! A resource, and the conditions that its state puts on a new request.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{
    Conflict, InGit, Labels, NamedPerson, Object, Operation, Promotion, Reference, Request, RequestId,
    ResourceId, Result, Role, Time,
    live::{Drift, LiveObject},
    text_enum,
};
use crate::{
    catalog::{Blueprint, Catalog},
    crd::{Target, revision_of},
    health::Health,
};

text_enum! {
    /// How far the portal has taken a resource. Health says how it is doing.
    pub enum Phase {
        /// Nothing has been delivered yet.
        Requested,
        Live,
        Deleting,
        Deleted,
    }
}

impl Phase {
    pub fn must_be_live(self) -> Result<()> {
        let why_not = match self {
            Self::Live => return Ok(()),
            Self::Requested => "This resource has not been delivered yet.",
            Self::Deleting => "This resource is being deleted.",
            Self::Deleted => "This resource has been deleted.",
        };
        Err(Conflict::WrongState.because(why_not))
    }
}

/// A target object and its companions.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Resource {
    pub id: ResourceId,
    pub offering: String,
    pub team: String,
    pub name: String,
    pub cluster: String,
    pub namespace: String,
    /// Null in a team without stages, and in a namespace that is in no stage.
    pub stage: Option<String>,
    /// `Stack` for a stack.
    pub kind: String,
    /// The stack that it is a component of.
    pub parent_id: Option<ResourceId>,
    /// Its name in that stack.
    pub component: Option<String>,
    /// Null again once a change has set an input that the promotion carried.
    #[schema(value_type = Option<Promotion>)]
    pub promoted_from: Option<Json<Promotion>>,
    /// At first its requester. Null for an object that has not been adopted.
    #[schema(value_type = Option<NamedPerson>)]
    pub owner: Option<Json<NamedPerson>>,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub labels: Json<Labels>,
    /// Since when nobody has used it, by its offering's rule.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub idle_since: Option<Time>,
    /// False for an object that was created elsewhere and has not been adopted.
    pub managed: bool,
    /// Its object has come back after it was deleted through the portal.
    pub reappeared: bool,
    /// Its health is `deleted` only because the portal has stopped managing it. Its objects were left in the cluster.
    pub orphaned: bool,
    #[schema(value_type = Object)]
    pub inputs: Value,
    pub revision: i32,
    /// The revision that was last seen in the cluster.
    pub observed_revision: Option<i32>,
    pub health: Health,
    /// One line on why the health is what it is.
    pub reason: String,
    #[schema(value_type = Object)]
    pub outputs: Value,
    /// Where the cluster differs from what was approved.
    #[schema(value_type = Vec<Drift>)]
    pub drift: Json<Vec<Drift>>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    /// The warning before its end has been given.
    pub expiring: bool,
    /// It is a run that has come to its end, and no longer counts against the quota.
    pub finished: bool,
    /// Null where it is applied directly.
    #[schema(value_type = Option<InGit>)]
    pub git: Option<Json<InGit>>,
    /// It cannot be deleted.
    pub protected: bool,
    /// How an update would change it, since its offering has changed. Null if it is up to date.
    pub behind: Option<String>,
    /// It is behind, and its inputs no longer fit the offering. An update must change them.
    pub update_refused: bool,
    /// Its deletion has been under way for more than five minutes.
    pub deletion_hangs: bool,
    pub monthly_cost: Option<f64>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub health_since: Time,
    #[serde(skip)]
    pub phase: Phase,
    #[serde(skip)]
    pub is_stack: bool,
    #[serde(skip)]
    pub api_group: String,
}

/// The mutable part of a resource, as stored. Unlike [`Resource`], it does not show stale health as unknown.
pub struct StoredResource {
    pub team: String,
    pub phase: Phase,
    pub revision: i32,
    pub observed_revision: Option<i32>,
    pub health: Health,
    pub reason: String,
    pub outputs: Value,
    pub drift: Value,
    pub managed: bool,
    pub protected: bool,
    pub expires_at: Option<Time>,
    pub expired: bool,
    pub git: Option<Json<InGit>>,
    pub finished: bool,
    pub is_idle: bool,
    pub notice_withheld: bool,
    pub is_stack: bool,
    pub parent_id: Option<ResourceId>,
}

#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Named)]
pub struct NamedResource {
    pub id: ResourceId,
    pub offering: String,
    pub name: String,
}

/// What admission needs to know about a resource.
#[derive(Clone)]
pub struct ResourceState {
    pub phase: Phase,
    pub revision: i32,
    pub managed: bool,
    pub protected: bool,
    pub expires_at: Option<Time>,
    /// Whether the lifetime has ended and its deletion has been requested.
    pub expired: bool,
    pub open_request: Option<Request>,
    /// The resources that refer to this one, or would through an open request.
    pub users: Vec<NamedResource>,
    pub is_stack: bool,
    /// The stack that it is a component of.
    pub stack: Option<NamedResource>,
}

impl ResourceState {
    pub fn must_be_managed(&self) -> Result<()> {
        must_be_managed(self.managed)
    }

    /// Fails if the resource is gone, has an open request other than `request`, or is not at the revision `built_on`.
    pub fn must_be_free_for(&self, request: Option<RequestId>, built_on: Option<i32>) -> Result<()> {
        if let Some(open) = self.open_request.as_ref().filter(|open| Some(open.id) != request) {
            return Err(Conflict::OpenRequest(open.id).because(format!(
                "{} has an open request to {} it, by {}. That request must end first.",
                open.name,
                open.verb(),
                open.requested_by
            )));
        }
        match built_on {
            _ if self.phase == Phase::Deleted => self.phase.must_be_live(),
            Some(revision) if revision != self.revision => Err(Conflict::StaleRevision.because(format!(
                "This builds on revision {revision}, and the resource is now at {}. Start again from that one.",
                self.revision
            ))),
            _ => Ok(()),
        }
    }

    /// The end of the lifetime, if it can still be extended.
    pub fn end_of_lifetime(&self) -> Result<Time> {
        self.must_be_staying()?;
        self.expires_at.ok_or_else(|| match &self.stack {
            Some(stack) => Conflict::PartOfStack(stack.id).because(format!(
                "This is a component of {}/{}, so it has the stack's lifetime. Extend the stack instead.",
                stack.offering, stack.name
            )),
            None => Conflict::WrongState
                .because("This resource has no lifetime, so it stays until it is deleted."),
        })
    }

    /// Protection stops a removal at its last approval. It must not be promised after that.
    pub(super) fn must_be_protectable(&self) -> Result<()> {
        self.must_be_staying()?;
        match &self.open_request {
            Some(open) if open.removal().is_some() && open.approvals_left.total() == 0 => {
                Err(Conflict::OpenRequest(open.id).because(
                    "An approved request deletes a part of this resource, and protection would not stop it. Cancel that first.",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the resource has expired, or its deletion has been requested.
    pub(super) fn must_be_staying(&self) -> Result<()> {
        let deletion = self.open_request.as_ref().filter(|open| open.operation == Operation::Delete);
        if self.expired && (deletion.is_some() || self.phase != Phase::Live) {
            return Err(Conflict::Expired.because(
                "This came too late: the resource has expired, and is deleted. Request a new one.",
            ));
        }
        self.phase.must_be_live()?;
        match deletion {
            Some(open) => Err(Conflict::OpenRequest(open.id)
                .because(format!("There is an open request to {} it. Cancel that first.", open.verb()))),
            None => Ok(()),
        }
    }
}

impl Resource {
    pub fn group_and_kind(&self) -> (&str, &str) {
        (&self.api_group, &self.kind)
    }

    pub fn is_of_kind(&self, target: &Target) -> bool {
        target.is(self.group_and_kind())
    }

    /// Its offering's blueprint, unless the offering has been given another kind as its target.
    pub fn blueprint<'a>(&self, catalog: &'a Catalog) -> Option<&'a Arc<Blueprint>> {
        catalog.blueprint(&self.offering).filter(|blueprint| self.is_of_kind(blueprint.target()))
    }

    pub fn must_be_made_by(&self, blueprint: &Blueprint) -> Result<()> {
        if self.is_of_kind(blueprint.target()) {
            return Ok(());
        }
        Err(Conflict::OfferingNotReady
            .because("The offering now creates another kind of object than this resource has."))
    }

    /// The resource with its inputs under the names that its offering has for them today.
    pub fn with_current_names(mut self, catalog: &Catalog) -> Self {
        if catalog
            .offerings
            .get(&self.offering)
            .is_some_and(|listing| self.is_of_kind(&listing.offering.spec.target))
        {
            self.inputs = catalog.with_current_names(&self.offering, &self.inputs);
        }
        self
    }

    pub fn must_be_managed(&self) -> Result<()> {
        must_be_managed(self.managed)
    }
}

fn must_be_managed(managed: bool) -> Result<()> {
    if managed {
        return Ok(());
    }
    Err(Conflict::NotManaged
        .because("This object was created elsewhere, and the portal leaves it alone. Adopt it first."))
}

impl<'a> LiveObject<'a> {
    /// One of the resource's objects.
    pub fn of(catalog: &'a Catalog, resource: &Resource, object: &'a Object, live: &'a Value) -> Self {
        let blueprint = resource.blueprint(catalog).filter(|_| object.role == Role::Target);
        Self {
            approved: &object.manifest,
            blueprint: blueprint.map(AsRef::as_ref),
            is_in_git: resource.git.is_some(),
            ..Self::unmanaged(catalog, live)
        }
    }
}

/// A resource with its objects, the target first. Each object has its live state, unless it is missing.
pub struct LiveResource {
    pub resource: Resource,
    pub objects: Vec<(Object, Option<Value>)>,
}

impl LiveResource {
    pub fn target(&self) -> Result<(&Object, &Value)> {
        match self.objects.first() {
            Some((object, Some(live))) => Ok((object, live)),
            _ => {
                Err(Conflict::WrongState
                    .because("Its object is missing from the cluster. Recreate it first."))
            }
        }
    }

    /// One of the resource's objects with its live state, unless it is missing.
    pub fn find<'a>(
        &'a self,
        catalog: &'a Catalog,
        reference: &Reference,
    ) -> Option<(&'a Object, LiveObject<'a>)> {
        let (object, live) = self.objects.iter().find(|(object, _)| object.reference.is_same(reference))?;
        Some((object, LiveObject::of(catalog, &self.resource, object, live.as_ref()?)))
    }

    pub fn target_or_null(&self) -> &Value {
        self.target().map_or(&Value::Null, |(_, live)| live)
    }

    /// Whether Git has a later revision of the object than the cluster. That difference is not drift.
    pub(super) fn awaits_sync(&self, object: &Object, live: &Value) -> bool {
        self.resource.git.is_some() && revision_of(live) < revision_of(&object.manifest)
    }
}
