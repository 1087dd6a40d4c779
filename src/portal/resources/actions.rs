//! Lists a resource's actions, and the objects that they have created.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    health::Health,
    model::{Phase, Placement, Resource, Result, Time, routing},
    portal::Portal,
    store::objects,
};

const NOT_THROUGH_GIT: &str = "This resource is delivered through Git, and the action would bypass Git.";

#[derive(Serialize, ToSchema)]
pub struct OfferedAction {
    pub name: String,
    pub title: String,
    pub description: Option<String>,
    /// Whether the resource's state allows it just now.
    pub available: bool,
    /// Why it cannot be run on this resource in any state.
    pub unavailable_because: Option<String>,
    /// The JSON Schema of its inputs.
    #[schema(value_type = Object)]
    pub schema: Value,
}

/// An object that an action made.
#[derive(Serialize, ToSchema)]
#[schema(as = Product)]
pub struct ActionObject {
    pub kind: String,
    pub name: String,
    pub health: Health,
    pub reason: String,
    /// Whether it goes when the resource is deleted.
    pub owned: bool,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Time,
}

impl Portal {
    /// The offering's actions. Their availability comes from the resource's last observed state.
    pub async fn actions(&self, resource: &Resource) -> Result<Vec<OfferedAction>> {
        let Some(blueprint) = resource
            .blueprint(&self.clusters.catalog_or_local(&resource.cluster))
            .cloned()
            .filter(|blueprint| !blueprint.actions.is_empty())
        else {
            return Ok(Vec::new());
        };
        let target = self.objects(resource).await?.into_iter().next();
        let is_in_git = resource.git.is_some()
            || routing::declared_git(&self.catalog(), &resource.offering, &Placement::of(resource)).is_some();
        let offered = blueprint.actions.iter().map(|action| {
            let fits_phase =
                resource.phase == Phase::Live || (resource.phase == Phase::Deleting && action.while_deleting);
            let is_blocked = is_in_git && !action.while_deleting && action.writes_to_cluster(&blueprint);
            OfferedAction {
                name: action.name.clone(),
                title: action.title.clone(),
                description: action.description.clone(),
                available: resource.managed
                    && fits_phase
                    && !is_blocked
                    && target.as_ref().is_some_and(|target| target.observed.actions.contains(&action.name)),
                unavailable_because: is_blocked.then(|| NOT_THROUGH_GIT.into()),
                schema: action.inputs.to_json_schema(),
            }
        });
        Ok(offered.collect())
    }

    /// The objects that the resource's actions have created, newest first.
    pub async fn action_objects(&self, resource: &Resource) -> Result<Vec<ActionObject>> {
        let created = objects::created_by_actions(&mut *self.db.acquire().await?, resource.id)
            .await?
            .into_iter()
            .filter(|object| object.uid.is_some());
        let listed = created.map(|object| ActionObject {
            owned: object.manifest["metadata"]["ownerReferences"].is_array(),
            kind: object.reference.kind.target.kind,
            name: object.reference.name,
            health: object.observed.health.unwrap_or(Health::Pending),
            reason: object.observed.reason,
            requested_at: object.claimed_at,
        });
        Ok(listed.collect())
    }
}
