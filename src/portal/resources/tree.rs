//! Reads a resource's live details from the cluster: its tree of children, its events and its YAML.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::related::{self, RelatedList, is_owned_by};
use crate::{
    catalog::{Blueprint, ExprContext, Note, yaml},
    cluster,
    crd::Target,
    health::{self, Health, one_line},
    model::{Error, Kind, Object, Resource, Result, Role, Time, render},
    portal::{
        ClusterHandle, Portal,
        clusters::{MAX_LISTED, redacted},
    },
    store::objects,
};

/// Short, because a page is waiting and can show the stored state instead.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(5);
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
    /// Newest first.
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
pub struct ClusterEvent {
    pub is_warning: bool,
    pub about: String,
    pub message: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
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
    fn of(depth: usize, object: &Value) -> Self {
        let verdict = health::assess(object, health::Context::default());
        let metadata = &object["metadata"];
        Self {
            depth,
            kind: text(&object["kind"]),
            name: text(&metadata["name"]),
            health: verdict.health,
            reason: verdict.reason,
            uid: metadata["uid"].clone(),
        }
    }

    fn placeholder(depth: usize, kind: &str, name: &str, health: Health, reason: &str) -> Self {
        Self { depth, kind: kind.into(), name: name.into(), health, reason: reason.into(), uid: Value::Null }
    }
}

impl ClusterEvent {
    fn of(event: &Value) -> Option<Self> {
        let times = [
            &event["series"]["lastObservedTime"],
            &event["lastTimestamp"],
            &event["eventTime"],
            &event["metadata"]["creationTimestamp"],
        ];
        Some(Self {
            at: times.into_iter().find_map(|time| time.as_str()?.parse().ok())?,
            is_warning: event["type"] == "Warning",
            about: format!(
                "{} {}",
                text(&event["involvedObject"]["kind"]),
                text(&event["involvedObject"]["name"])
            ),
            message: one_line(event["message"].as_str().or(event["reason"].as_str())?),
        })
    }
}

impl Portal {
    /// Reads the live details for a user who is viewing the resource.
    pub async fn inspect(&self, resource: &Resource) -> Result<Inspection> {
        let cluster = &*self.clusters.get(&resource.cluster)?;
        let objects = self.objects(resource).await?;
        let read = async {
            let mut inspection =
                Inspection { related: related::related(cluster, resource).await?, ..Inspection::default() };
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
                                related::notes(cluster, resource, &live, false),
                            ]
                            .concat();
                            inspection.notes_before_delete = related::notes(cluster, resource, &live, true);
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
        .zip(join_all(kinds.iter().map(|kind| cluster.cached_list(kind, &resource.namespace))).await)
    {
        match list {
            Err(cluster::Error::Refused { .. }) if inspection.unreadable.contains(&kind.kind) => {}
            Err(cluster::Error::Refused { .. }) => inspection.unreadable.push(kind.kind.clone()),
            list => candidates.push(list?),
        }
    }
    let candidates: Vec<_> = candidates.iter().flat_map(|list| list.iter()).collect();

    let first = inspection.tree.len();
    let root = Node::of(0, live);
    inspection.tree.push(Node {
        health: object.observed.health.unwrap_or(root.health),
        reason: object.observed.reason.clone(),
        ..root
    });
    let mut added_uids = HashSet::from([&live["metadata"]["uid"]]);
    add_owned(&mut inspection.tree, &mut added_uids, &candidates, live, 1);
    if let Some(blueprint) = blueprint {
        let context = render::resource_context(&catalog, resource, live);
        for child in selected_children(blueprint, &context, resource, &candidates) {
            if inspection.tree.len() < MAX_NODES && added_uids.insert(&child["metadata"]["uid"]) {
                inspection.tree.push(Node::of(1, child));
                add_owned(&mut inspection.tree, &mut added_uids, &candidates, child, 2);
            }
        }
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
            inspection.tree.extend(
                read_references(cluster, &below, 2, &resource.namespace, &kinds)
                    .await?
                    .into_iter()
                    .map(|(node, _)| node),
            );
        }
        let parts =
            blueprint.health_rules.parts(&context.scope(&resource.inputs)).into_iter().take(MAX_NODES);
        inspection.tree.extend(parts.map(|part| {
            Node::of(
                1,
                &json!({"kind": part["kind"], "metadata": {"name": part["name"]}, "status": part["status"]}),
            )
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
    let events = cluster
        .cached_list(&Target { api_version: "v1".into(), kind: "Event".into() }, &resource.namespace)
        .await
        .unwrap_or_default();
    let is_about_tree = |event: &&Value| {
        inspection.tree[first..]
            .iter()
            .any(|node| node.uid.is_string() && node.uid == event["involvedObject"]["uid"])
    };
    inspection
        .events
        .extend(events.iter().filter(is_about_tree).filter_map(ClusterEvent::of).collect::<Vec<_>>());
    inspection.events.sort_by_key(|event| std::cmp::Reverse(event.at));
    inspection.events.truncate(MAX_EVENTS);
    Ok(())
}

/// The status reason of an unhealthy Pod of `owner`. `skip_cache` lists the Pods from the API server.
pub async fn pod_failure(cluster: &ClusterHandle, owner: &Value, skip_cache: bool) -> Option<String> {
    let kind = Kind::new("v1", "Pod", "pods");
    let namespace = owner["metadata"]["namespace"].as_str()?;
    let pods = if skip_cache {
        Arc::new(cluster.client.list(&kind, Some(namespace), None, MAX_LISTED).await.ok()?)
    } else {
        cluster.cached_list(&kind.target, namespace).await.ok()?
    };
    let nodes = pods.iter().filter(|pod| is_owned_by(pod, owner)).map(|pod| Node::of(1, pod));
    nodes.filter(|node| node.health.is_unhealthy()).map(|node| node.reason).next_back()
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
        Ok(Some(child)) => Ok((Node::of(depth, &child), Some(child))),
        Ok(None) => placeholder(Health::Pending, "It does not exist yet."),
        Err(cluster::Error::Refused { .. }) => placeholder(Health::Unknown, "The portal may not read it."),
        Err(outage) => Err(outage.into()),
    }
}

fn add_owned<'a>(
    tree: &mut Vec<Node>,
    added_uids: &mut HashSet<&'a Value>,
    candidates: &[&'a Value],
    owner: &Value,
    depth: usize,
) {
    for child in candidates {
        if depth <= MAX_DEPTH
            && tree.len() < MAX_NODES
            && is_owned_by(child, owner)
            && added_uids.insert(&child["metadata"]["uid"])
        {
            tree.push(Node::of(depth, child));
            add_owned(tree, added_uids, candidates, child, depth + 1);
        }
    }
}

/// The children that match the offering's label selectors, and the child that decides the health.
fn selected_children<'a>(
    blueprint: &Blueprint,
    context: &ExprContext,
    resource: &Resource,
    candidates: &[&'a Value],
) -> Vec<&'a Value> {
    let scope = context.scope(&resource.inputs);
    let selectors = blueprint.health_rules.selectors(&scope);
    let health_child = blueprint.health_rules.health_child(&scope);
    let is_selected = |child: &&Value| {
        let metadata = &child["metadata"];
        let is_a =
            |target: &Target| child["kind"] == target.kind && child["apiVersion"] == target.api_version;
        selectors.iter().any(|(target, labels)| {
            is_a(target) && labels.iter().all(|(key, value)| metadata["labels"][key] == *value)
        }) || health_child.as_ref().is_some_and(|(target, name)| is_a(target) && metadata["name"] == *name)
    };
    candidates.iter().copied().filter(is_selected).collect()
}
