//! All that explains a resource's health, in one short response.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{children::Node, events::ClusterEvent, stack_state::ComponentStatus, tree::Inspection};
use crate::{
    catalog::Note,
    health::Health,
    model::{Error, Resource, Result, live::Drift},
    portal::Portal,
    store::{Window, timeline},
};

const MAX_TIMELINE_ENTRIES: u16 = 10;

#[derive(Serialize, ToSchema)]
pub struct Diagnosis {
    pub health: Health,
    pub reason: String,
    /// Its objects and their descendants that are not healthy.
    pub unhealthy: Vec<Node>,
    /// For a stack. Each has a diagnosis of its own.
    pub components: Vec<ComponentStatus>,
    /// The target's.
    #[schema(value_type = Vec<Object>)]
    pub conditions: Vec<Value>,
    /// The newest 20 in the cluster.
    pub events: Vec<ClusterEvent>,
    pub drift: Vec<Drift>,
    pub notes: Vec<Note>,
    /// The newest 10 entries, newest first.
    pub timeline: Vec<timeline::Entry>,
    /// Why the cluster could not be read. `unhealthy`, `conditions`, `events` and `notes` are then empty.
    pub cluster_problem: Option<String>,
}

impl Portal {
    pub async fn diagnose(&self, resource: Resource) -> Result<Diagnosis> {
        let (inspection, cluster_problem) = match self.inspect(&resource).await {
            Err(error @ (Error::ClusterUnreachable(_) | Error::Conflict(..))) => {
                (Inspection::default(), Some(error.to_string()))
            }
            inspection => (inspection?, None),
        };
        let Inspection { tree, conditions, events, notes, .. } = inspection;
        Ok(Diagnosis {
            unhealthy: tree.into_iter().filter(|node| !node.health.is_healthy()).collect(),
            components: self.components(&resource).await?.items,
            timeline: self.recent_timeline(&resource, Window::first(MAX_TIMELINE_ENTRIES)).await?.items,
            health: resource.health,
            reason: resource.reason,
            drift: resource.drift.0,
            conditions,
            events,
            notes,
            cluster_problem,
        })
    }
}
