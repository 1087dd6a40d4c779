//! Reads a resource's live details from the cluster: its tree of children, its events and its YAML.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    children::{Family, Node, family_of},
    events::{self, ClusterEvent},
    related::{self, RelatedList},
};
use crate::{
    catalog::{Note, yaml},
    health::Health,
    model::{Actor, Error, Object, Reference, Resource, Result, Role, render},
    portal::{ClusterHandle, Portal, clusters::redacted},
    store::objects,
};

/// Long enough to list a namespace that has tens of thousands of objects.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_NODES: usize = 200;
const MAX_EVENTS: usize = 20;

#[derive(Default, Serialize, ToSchema)]
pub struct Inspection {
    /// The target, the companions and their descendants, each after its parent.
    pub tree: Vec<Node>,
    /// Kinds in which there may be more children, and which the portal may not read.
    pub unreadable: Vec<String>,
    /// How many more children it has than the tree shows.
    pub omitted: usize,
    /// The newest 20.
    pub events: Vec<ClusterEvent>,
    /// The target's.
    #[schema(value_type = Vec<Object>)]
    pub conditions: Vec<Value>,
    /// The target and the companions as they are live, without a Secret's data.
    pub yaml: String,
    pub links: Vec<Link>,
    pub notes: Vec<Note>,
    /// What to know before deleting it.
    pub notes_before_delete: Vec<Note>,
    pub related: Vec<RelatedList>,
}

#[derive(Serialize, ToSchema)]
pub struct Link {
    pub title: String,
    pub url: String,
}

impl Portal {
    /// Like [`Self::inspect`]. A stack has no objects, but its components' notes before a deletion hold for it too.
    pub async fn inspect_with_components(&self, actor: &Actor, resource: &Resource) -> Result<Inspection> {
        let mut inspection = self.inspect(resource).await?;
        if !resource.is_stack {
            return Ok(inspection);
        }
        for id in self.components(resource).await?.items.iter().filter_map(|component| component.resource_id)
        {
            let component = match self.resource(actor, id).await {
                // A share or a token may reach the stack alone.
                Err(Error::Hidden(_) | Error::Forbidden(_)) => continue,
                found => found?,
            };
            for mut note in self.inspect(&component).await?.notes_before_delete {
                note.text = format!("{}: {}", component.name, note.text);
                inspection.notes_before_delete.push(note);
            }
        }
        Ok(inspection)
    }

    /// Reads the live details for a user who is viewing the resource.
    pub async fn inspect(&self, resource: &Resource) -> Result<Inspection> {
        let cluster = &*self.clusters.get(&resource.cluster)?;
        let objects = self.objects(resource).await?;
        let read = async {
            let mut inspection =
                Inspection { related: self.related(cluster, resource).await?, ..Inspection::default() };
            for object in objects.iter().filter(|object| object.uid.is_some()) {
                let reference = &object.reference;
                match cached_live(cluster, object).await? {
                    Some(live) => {
                        inspect_object(cluster, resource, object, &live, &mut inspection).await?;
                        if object.role == Role::Target {
                            inspection.notes = [
                                related::excerpts(cluster, resource, &live).await?,
                                related::notes(cluster, resource, object, &live, false),
                            ]
                            .concat();
                            inspection.notes_before_delete =
                                related::notes(cluster, resource, object, &live, true);
                        }
                    }
                    None => inspection.tree.push(Node::placeholder(
                        0,
                        &reference.kind.target.kind,
                        &reference.name,
                        Health::Missing,
                        "It is not in the cluster.",
                    )),
                }
            }
            Ok::<_, Error>(inspection)
        };
        let inspection = tokio::time::timeout(INSPECT_TIMEOUT, read).await.map_err(|_| {
            Error::ClusterUnreachable(format!(
                "it has not listed the objects within {} seconds",
                INSPECT_TIMEOUT.as_secs()
            ))
        })??;
        // Rechecks back off over time. Schedule one, so that the status reason does not lag behind these details.
        if !resource.health.is_healthy() || inspection.events.iter().any(|event| event.is_warning) {
            objects::recheck_soon(&mut *self.db.acquire().await?, resource.id).await?;
        }
        Ok(inspection)
    }
}

/// The live object, unless it is gone or another one has its name.
pub(super) async fn cached_live(cluster: &ClusterHandle, object: &Object) -> Result<Option<Arc<Value>>> {
    let Reference { kind, namespace, name } = &object.reference;
    Ok(cluster.cached_get(&kind.target, namespace, name).await?.filter(|live| object.is(live)))
}

/// Adds one of the resource's objects to `inspection`, with its descendants and their events.
pub async fn inspect_object(
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
    inspection: &mut Inspection,
) -> Result<()> {
    let Family { mut nodes, unreadable, omitted } = family_of(cluster, resource, object, live).await?;
    inspection.omitted += omitted + shorten(&mut nodes);
    for kind in unreadable {
        if !inspection.unreadable.contains(&kind) {
            inspection.unreadable.push(kind);
        }
    }
    if object.role == Role::Target {
        inspection.conditions = live["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let catalog = cluster.catalog();
        if let Some(blueprint) = resource.blueprint(&catalog) {
            let scope = render::resource_context(&catalog, resource, live).scope(&resource.inputs);
            inspection.links.extend(
                blueprint.health_rules.links(&scope).into_iter().map(|(title, url)| Link { title, url }),
            );
        }
    }
    if !inspection.yaml.is_empty() {
        inspection.yaml += "---\n";
    }
    inspection.yaml += &yaml::print(&redacted(live.clone()));
    let uids: Vec<_> = nodes.iter().map(|node| &node.uid).collect();
    let namespaces: BTreeSet<_> =
        nodes.iter().map(|node| &node.namespace).filter(|name| !name.is_empty()).collect();
    for namespace in namespaces {
        inspection.events.extend(events::about(cluster, namespace, &uids).await);
    }
    inspection.tree.extend(nodes);
    inspection.events.sort_by_key(|event| std::cmp::Reverse(event.at));
    inspection.events.truncate(MAX_EVENTS);
    Ok(())
}

/// Cuts the nodes to [`MAX_NODES`], and returns how many it left out. Healthy ones go first.
fn shorten(tree: &mut Vec<Node>) -> usize {
    let excess = tree.len().saturating_sub(MAX_NODES);
    let mut left = excess;
    let mut kept: Vec<Node> = Vec::new();
    // Going backwards, a node has a kept child exactly if the last kept node is deeper.
    for node in tree.drain(..).rev() {
        let has_child = kept.last().is_some_and(|last| last.depth > node.depth);
        if left > 0 && node.depth > 0 && node.health.is_healthy() && !has_child {
            left -= 1;
        } else {
            kept.push(node);
        }
    }
    tree.extend(kept.into_iter().rev().take(MAX_NODES));
    excess
}
