//! Reads a resource's live details from the cluster: its tree of children, its events and its YAML.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    events::{self, ClusterEvent},
    related::{self, RelatedList},
};
use crate::{
    catalog::{Blueprint, ExprContext, Note, yaml},
    cluster::{self, Selector},
    crd::Target,
    health::Health,
    model::{Error, Object, Resource, Result, Role, applier::Applier, render},
    portal::{
        ClusterHandle, Portal,
        clusters::{Summary, redacted},
    },
    store::objects,
};

/// Long enough to list a namespace that has tens of thousands of objects.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_NODES: usize = 200;
const MAX_REFERENCES: usize = 50;
const MAX_EVENTS: usize = 20;
const MAX_DEPTH: usize = 5;
/// Children of these kinds are found by their owner references without the offering naming them.
const WORKLOADS: [(&str, &str); 7] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "Service"),
];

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
pub struct Node {
    pub depth: usize,
    pub kind: String,
    pub name: String,
    pub health: Health,
    pub reason: String,
    #[serde(skip)]
    uid: Value,
}

#[derive(Serialize, ToSchema)]
pub struct Link {
    pub title: String,
    pub url: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Node {
    fn of(depth: usize, object: &Summary) -> Self {
        Self {
            depth,
            kind: object.target.kind.clone(),
            name: object.name.clone(),
            health: object.verdict.health,
            reason: object.verdict.reason.clone(),
            uid: object.uid.clone(),
        }
    }

    fn placeholder(depth: usize, kind: &str, name: &str, health: Health, reason: &str) -> Self {
        Self { depth, kind: kind.into(), name: name.into(), health, reason: reason.into(), uid: Value::Null }
    }
}

impl Portal {
    /// Reads the live details for a user who is viewing the resource.
    pub async fn inspect(&self, resource: &Resource) -> Result<Inspection> {
        let cluster = &*self.clusters.get(&resource.cluster)?;
        let objects = self.objects(resource).await?;
        let read = async {
            let mut inspection =
                Inspection { related: self.related(cluster, resource).await?, ..Inspection::default() };
            for object in objects.iter().filter(|object| object.uid.is_some()) {
                let reference = &object.reference;
                match cluster
                    .cached_get(&reference.kind.target, &reference.namespace, &reference.name)
                    .await?
                    .filter(|live| object.is(live))
                {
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
        let inspection = tokio::time::timeout(INSPECT_TIMEOUT, read)
            .await
            .map_err(|_| Error::ClusterUnreachable("it is slow to answer".into()))??;
        // Rechecks back off over time. Schedule one, so that the status reason does not lag behind these details.
        if !resource.health.is_healthy() || inspection.events.iter().any(|event| event.is_warning) {
            objects::recheck_soon(&mut *self.db.acquire().await?, resource.id).await?;
        }
        Ok(inspection)
    }
}

/// Adds one of the resource's objects to `inspection`, with its descendants and their events.
pub async fn inspect_object(
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
    inspection: &mut Inspection,
) -> Result<()> {
    let catalog = cluster.catalog();
    let blueprint = if object.role == Role::Target { catalog.blueprint(&resource.offering) } else { None };
    let child_kinds = catalog
        .offerings
        .get(&resource.offering)
        .map(|listing| listing.offering.spec.child_kinds())
        .unwrap_or_default();
    let mut kinds = WORKLOADS
        .map(|(api_version, kind)| Target { api_version: api_version.into(), kind: kind.into() })
        .to_vec();
    kinds.extend(child_kinds.into_iter().filter(|kind| !kinds.contains(kind)).collect::<Vec<_>>());
    let mut candidates = Vec::new();
    for (kind, list) in kinds
        .iter()
        .zip(join_all(kinds.iter().map(|kind| cluster.cached_summaries(kind, &resource.namespace))).await)
    {
        match list {
            Err(cluster::Error::Refused { .. }) if inspection.unreadable.contains(&kind.kind) => {}
            Err(cluster::Error::Refused { .. }) => inspection.unreadable.push(kind.kind.clone()),
            list => candidates.push(list?),
        }
    }
    // What Argo CD or Flux applies for this object can be of any kind that is offered.
    if Applier::is_kind(&object.reference.kind) {
        let offered = catalog.offerings.values().filter(|listing| listing.is_working());
        let offered: BTreeSet<_> = offered.map(|listing| &listing.offering.spec.target).collect();
        let others = offered.into_iter().filter(|kind| !kinds.contains(kind) && kind.kind != "Secret");
        let lists = join_all(others.map(|kind| cluster.cached_summaries(kind, &resource.namespace))).await;
        candidates.extend(lists.into_iter().flatten());
    }
    let candidates: Vec<_> = candidates.iter().flat_map(|list| list.iter()).collect();

    let first = inspection.tree.len();
    let root = Node::of(0, &Summary::of(live));
    inspection.tree.push(Node {
        health: object.observed.health.unwrap_or(root.health),
        reason: object.observed.reason.clone(),
        ..root
    });
    let mut added_uids = HashSet::from([&live["metadata"]["uid"]]);
    add_owned(&mut inspection.tree, &mut added_uids, &candidates, &live["metadata"]["uid"], 1);
    let is_applied = |child: &&Summary| {
        !child.has_owner() && child.applier.as_ref().is_some_and(|applier| applier.is_same(&object.reference))
    };
    let mut selected: Vec<_> = candidates.iter().copied().filter(is_applied).collect();
    let context = render::resource_context(&catalog, resource, live);
    selected.extend(
        blueprint.iter().flat_map(|blueprint| selected_children(blueprint, &context, resource, &candidates)),
    );
    for child in selected {
        if added_uids.insert(&child.uid) {
            inspection.tree.push(Node::of(1, child));
            add_owned(&mut inspection.tree, &mut added_uids, &candidates, &child.uid, 2);
        }
    }
    if let Some(blueprint) = blueprint {
        let references = blueprint.health_rules.references(&context.scope(&resource.inputs), None);
        for (node, child) in read_references(cluster, &references, 1, &resource.namespace, &kinds).await? {
            if !added_uids.contains(&node.uid) {
                inspection.tree.push(node);
            }
            let Some(child) = child else { continue };
            let Ok(kind) = Target::deserialize(&*child) else { continue };
            let below = blueprint
                .health_rules
                .references(&context.scope(&resource.inputs).with("item", &child), Some(&kind));
            inspection.omitted += below.len().saturating_sub(MAX_REFERENCES);
            inspection.tree.extend(
                read_references(cluster, &below, 2, &resource.namespace, &kinds)
                    .await?
                    .into_iter()
                    .map(|(node, _)| node),
            );
        }
        inspection.omitted += references.len().saturating_sub(MAX_REFERENCES);
        let parts = blueprint.health_rules.parts(&context.scope(&resource.inputs));
        inspection.tree.extend(parts.iter().map(|part| {
            let part =
                json!({"kind": part["kind"], "metadata": {"name": part["name"]}, "status": part["status"]});
            Node::of(1, &Summary::of(&part))
        }));
        inspection.links.extend(
            blueprint
                .health_rules
                .links(&context.scope(&resource.inputs))
                .into_iter()
                .map(|(title, url)| Link { title, url }),
        );
    }
    if object.role == Role::Target {
        inspection.conditions = live["status"]["conditions"].as_array().cloned().unwrap_or_default();
    }
    if !inspection.yaml.is_empty() {
        inspection.yaml += "---\n";
    }
    inspection.yaml += &yaml::print(&redacted(live.clone()));
    inspection.omitted += shorten(&mut inspection.tree, first);
    let uids: Vec<_> = inspection.tree[first..].iter().map(|node| &node.uid).collect();
    let events = events::about(cluster, &resource.namespace, &uids).await;
    inspection.events.extend(events);
    inspection.events.sort_by_key(|event| std::cmp::Reverse(event.at));
    inspection.events.truncate(MAX_EVENTS);
    Ok(())
}

/// Cuts the nodes from `first` on to [`MAX_NODES`], and returns how many it left out. Healthy ones go first.
fn shorten(tree: &mut Vec<Node>, first: usize) -> usize {
    let excess = (tree.len() - first).saturating_sub(MAX_NODES);
    let mut left = excess;
    let mut kept: Vec<Node> = Vec::new();
    // Going backwards, a node has a kept child exactly if the last kept node is deeper.
    for node in tree.drain(first..).rev() {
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

/// The status reason of an unhealthy Pod of `owner`. `skip_cache` lists the Pods from the API server.
pub async fn pod_failure(cluster: &ClusterHandle, owner: &Value, skip_cache: bool) -> Option<String> {
    let kind = Target { api_version: "v1".into(), kind: "Pod".into() };
    let namespace = owner["metadata"]["namespace"].as_str()?;
    let pods = if skip_cache {
        let summarize = |pod: Value| Some(Summary::of(&pod));
        Arc::new(cluster.list(&kind, Selector::in_namespace(namespace), summarize).await.ok()?)
    } else {
        cluster.cached_summaries(&kind, namespace).await.ok()?
    };
    let has_failed =
        |pod: &&Summary| pod.is_owned_by(&owner["metadata"]["uid"]) && pod.verdict.health.is_unhealthy();
    pods.iter().rfind(has_failed).map(|pod| pod.verdict.reason.clone())
}

async fn read_references(
    cluster: &ClusterHandle,
    references: &[Value],
    depth: usize,
    namespace: &str,
    allowed_kinds: &[Target],
) -> Result<Vec<(Node, Option<Arc<Value>>)>> {
    let reads = references
        .iter()
        .take(MAX_REFERENCES)
        .map(|reference| read_reference(cluster, reference, depth, namespace, allowed_kinds));
    join_all(reads).await.into_iter().collect()
}

/// Reads a referenced object. A cluster-scoped one belongs to no team, so it is read only if its kind is in
/// `allowed_kinds`.
async fn read_reference(
    cluster: &ClusterHandle,
    reference: &Value,
    depth: usize,
    namespace: &str,
    allowed_kinds: &[Target],
) -> Result<(Node, Option<Arc<Value>>)> {
    let target = Target { api_version: text(&reference["apiVersion"]), kind: text(&reference["kind"]) };
    let name = text(&reference["name"]);
    let placeholder =
        |health, reason| Ok((Node::placeholder(depth, &target.kind, &name, health, reason), None));
    // The portal can read every team's namespace. A reference must not give one team that access.
    let is_cluster_wide = !allowed_kinds.contains(&target)
        && matches!(cluster.cached_kind(&target).await, Ok(Some((_, false))));
    if is_cluster_wide
        || reference["namespace"].as_str().is_some_and(|other| !other.is_empty() && other != namespace)
    {
        return placeholder(Health::Unknown, "It is outside the team's namespace.");
    }
    match cluster.cached_get(&target, namespace, &name).await {
        Ok(Some(child)) => Ok((Node::of(depth, &Summary::of(&child)), Some(child))),
        Ok(None) => placeholder(Health::Pending, "It does not exist yet."),
        Err(cluster::Error::Refused { .. }) => placeholder(Health::Unknown, "The portal may not read it."),
        Err(outage) => Err(outage.into()),
    }
}

fn add_owned<'a>(
    tree: &mut Vec<Node>,
    added_uids: &mut HashSet<&'a Value>,
    candidates: &[&'a Summary],
    owner_uid: &Value,
    depth: usize,
) {
    for child in candidates {
        if depth <= MAX_DEPTH && child.is_owned_by(owner_uid) && added_uids.insert(&child.uid) {
            tree.push(Node::of(depth, child));
            add_owned(tree, added_uids, candidates, &child.uid, depth + 1);
        }
    }
}

/// The children that match the offering's label selectors, and the child that decides the health.
fn selected_children<'a>(
    blueprint: &Blueprint,
    context: &ExprContext,
    resource: &Resource,
    candidates: &[&'a Summary],
) -> Vec<&'a Summary> {
    let scope = context.scope(&resource.inputs);
    let selectors = blueprint.health_rules.selectors(&scope);
    let health_child = blueprint.health_rules.health_child(&scope);
    let is_selected = |child: &&Summary| {
        let is_a = |target: &Target| child.target.is_same_kind(target);
        selectors.iter().any(|(target, labels)| {
            is_a(target) && labels.iter().all(|(key, value)| child.labels[key] == *value)
        }) || health_child.as_ref().is_some_and(|(target, name)| is_a(target) && child.name == *name)
    };
    candidates.iter().copied().filter(is_selected).collect()
}
