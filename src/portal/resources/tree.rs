//! Reading what stands around an object: its children, its events and its YAML.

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

/// A page is waiting, and has the stored facts to show meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_NODES: usize = 200;
const MOST_REFERENCES: usize = 50;
const MOST_EVENTS: usize = 20;
const DEEPEST: usize = 5;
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

    fn unseen(depth: usize, kind: &str, name: &str, health: Health, reason: &str) -> Self {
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
    /// For someone who is looking at the resource.
    pub async fn inspect(&self, resource: &Resource) -> Result<Inspection> {
        let cluster = &*self.clusters.get(&resource.cluster)?;
        let objects = self.objects(resource).await?;
        let inspection = async {
            let mut whole =
                Inspection { related: related::related(cluster, resource).await?, ..Inspection::default() };
            for object in objects.iter().filter(|object| object.uid.is_some()) {
                let reference = &object.reference;
                match cluster
                    .cached_get(&reference.kind.target, &reference.namespace, &reference.name)
                    .await?
                    .filter(|live| object.is(live))
                {
                    Some(live) => {
                        survey(cluster, resource, object, &live, &mut whole).await?;
                        if object.role == Role::Target {
                            whole.notes = [
                                related::excerpts(cluster, resource, &live).await?,
                                related::notes(cluster, resource, &live, false),
                            ]
                            .concat();
                            whole.notes_before_delete = related::notes(cluster, resource, &live, true);
                        }
                    }
                    None => whole.tree.push(Node::unseen(
                        0,
                        &reference.kind.target.kind,
                        &reference.name,
                        Health::Missing,
                        "It is not in the cluster.",
                    )),
                }
            }
            Ok::<_, Error>(whole)
        };
        let inspection = tokio::time::timeout(PATIENCE, inspection)
            .await
            .map_err(|_| Error::ClusterUnreachable("it is slow to answer".into()))??;
        // The line of why is worked out less and less often, and should not lag behind what a viewer sees here.
        if !resource.health.is_healthy() || inspection.events.iter().any(|event| event.is_warning) {
            objects::recheck_soon(&mut *self.db.acquire().await?, resource.id).await?;
        }
        Ok(inspection)
    }
}

/// Adds one of the resource's objects, with all that is under it.
pub async fn survey(
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
    whole: &mut Inspection,
) -> Result<()> {
    let catalog = cluster.catalog();
    let blueprint = catalog.blueprint(&resource.offering).filter(|_| object.role == Role::Target);
    let named = catalog
        .offerings
        .get(&resource.offering)
        .map(|listing| listing.offering.spec.child_kinds())
        .unwrap_or_default();
    let mut kinds = WORKLOADS
        .map(|(api_version, kind)| Target { api_version: api_version.into(), kind: kind.into() })
        .to_vec();
    kinds.extend(named.into_iter().filter(|kind| !kinds.contains(kind)).collect::<Vec<_>>());
    let mut candidates = Vec::new();
    for (kind, list) in kinds
        .iter()
        .zip(join_all(kinds.iter().map(|kind| cluster.cached_list(kind, &resource.namespace))).await)
    {
        match list {
            Err(cluster::Error::Refused { .. }) if whole.unreadable.contains(&kind.kind) => {}
            Err(cluster::Error::Refused { .. }) => whole.unreadable.push(kind.kind.clone()),
            list => candidates.push(list?),
        }
    }
    let candidates: Vec<_> = candidates.iter().flat_map(|list| list.iter()).collect();

    let first = whole.tree.len();
    let root = Node::of(0, live);
    whole.tree.push(Node {
        health: object.observed.health.unwrap_or(root.health),
        reason: object.observed.reason.clone(),
        ..root
    });
    let mut placed = HashSet::from([&live["metadata"]["uid"]]);
    add_owned(&mut whole.tree, &mut placed, &candidates, live, 1);
    if let Some(blueprint) = blueprint {
        let context = render::resource_context(&catalog, resource, live);
        for child in selected(blueprint, &context, resource, &candidates) {
            if whole.tree.len() < MOST_NODES && placed.insert(&child["metadata"]["uid"]) {
                whole.tree.push(Node::of(1, child));
                add_owned(&mut whole.tree, &mut placed, &candidates, child, 2);
            }
        }
        let references = blueprint.health_rules.references(&context.scope(&resource.inputs), None);
        for (node, child) in all_referred(cluster, &references, 1, &resource.namespace, &kinds).await? {
            whole.tree.extend(Some(node).filter(|node| !placed.contains(&node.uid)));
            let Some((child, kind)) =
                child.and_then(|child| Some((child.clone(), Target::deserialize(&*child).ok()?)))
            else {
                continue;
            };
            let below = blueprint
                .health_rules
                .references(&context.scope(&resource.inputs).with("item", &child), Some(&kind));
            whole.tree.extend(
                all_referred(cluster, &below, 2, &resource.namespace, &kinds)
                    .await?
                    .into_iter()
                    .map(|(node, _)| node),
            );
        }
        let parts =
            blueprint.health_rules.parts(&context.scope(&resource.inputs)).into_iter().take(MOST_NODES);
        whole.tree.extend(parts.map(|part| {
            Node::of(
                1,
                &json!({"kind": part["kind"], "metadata": {"name": part["name"]}, "status": part["status"]}),
            )
        }));
        whole.links.extend(
            blueprint
                .health_rules
                .links(&context.scope(&resource.inputs))
                .into_iter()
                .map(|(title, url)| Link { title, url }),
        );
    }
    if object.role == Role::Target {
        whole.conditions = live["status"]["conditions"].as_array().cloned().unwrap_or_default();
    }
    whole.yaml += &format!(
        "{}{}",
        if whole.yaml.is_empty() { "" } else { "---\n" },
        yaml::print(&redacted(live.clone()))
    );

    let events = cluster
        .cached_list(&Target { api_version: "v1".into(), kind: "Event".into() }, &resource.namespace)
        .await
        .unwrap_or_default();
    let is_automat_manager = |event: &&Value| {
        whole.tree[first..]
            .iter()
            .any(|node| node.uid.is_string() && node.uid == event["involvedObject"]["uid"])
    };
    whole
        .events
        .extend(events.iter().filter(is_automat_manager).filter_map(ClusterEvent::of).collect::<Vec<_>>());
    whole.events.sort_by_key(|event| std::cmp::Reverse(event.at));
    whole.events.truncate(MOST_EVENTS);
    Ok(())
}

/// What a Pod of `owner` says is wrong. With `is_last_word`, it is read afresh.
pub async fn pod_failure(cluster: &ClusterHandle, owner: &Value, is_last_word: bool) -> Option<String> {
    let (kind, namespace) = (Kind::new("v1", "Pod", "pods"), owner["metadata"]["namespace"].as_str()?);
    let pods = match is_last_word {
        true => Arc::new(cluster.client.list(&kind, Some(namespace), None, MAX_LISTED).await.ok()?),
        false => cluster.cached_list(&kind.target, namespace).await.ok()?,
    };
    let nodes = pods.iter().filter(|pod| is_owned_by(pod, owner)).map(|pod| Node::of(1, pod));
    nodes.filter(|node| node.health.is_unhealthy()).map(|node| node.reason).next_back()
}

async fn all_referred(
    cluster: &ClusterHandle,
    references: &[Value],
    depth: usize,
    namespace: &str,
    named: &[Target],
) -> Result<Vec<(Node, Option<Arc<Value>>)>> {
    let reads = references
        .iter()
        .take(MOST_REFERENCES)
        .map(|reference| referred(cluster, reference, depth, namespace, named));
    join_all(reads).await.into_iter().collect()
}

/// A cluster-scoped object is nobody's in particular, so it counts only if its kind is among `named`.
async fn referred(
    cluster: &ClusterHandle,
    reference: &Value,
    depth: usize,
    namespace: &str,
    named: &[Target],
) -> Result<(Node, Option<Arc<Value>>)> {
    let (target, name) = (
        Target { api_version: text(&reference["apiVersion"]), kind: text(&reference["kind"]) },
        text(&reference["name"]),
    );
    let unseen = |health, reason| Ok((Node::unseen(depth, &target.kind, &name, health, reason), None));
    // The portal can read in every team's namespace, and a reference must not lend that to one team.
    let is_cluster_wide =
        !named.contains(&target) && matches!(cluster.cached_kind(&target).await, Ok(Some((_, false))));
    if is_cluster_wide
        || reference["namespace"].as_str().is_some_and(|other| !other.is_empty() && other != namespace)
    {
        return unseen(Health::Unknown, "It is outside the team's namespace.");
    }
    match cluster.cached_get(&target, namespace, &name).await {
        Ok(Some(child)) => Ok((Node::of(depth, &child), Some(child))),
        Ok(None) => unseen(Health::Pending, "It does not exist yet."),
        Err(cluster::Error::Refused { .. }) => unseen(Health::Unknown, "The portal may not read it."),
        Err(outage) => Err(outage.into()),
    }
}

fn add_owned<'a>(
    tree: &mut Vec<Node>,
    placed: &mut HashSet<&'a Value>,
    candidates: &[&'a Value],
    owner: &Value,
    depth: usize,
) {
    for child in candidates {
        if depth <= DEEPEST
            && tree.len() < MOST_NODES
            && is_owned_by(child, owner)
            && placed.insert(&child["metadata"]["uid"])
        {
            tree.push(Node::of(depth, child));
            add_owned(tree, placed, candidates, child, depth + 1);
        }
    }
}

/// The children that the offering names by their labels, or as the one that decides the health.
fn selected<'a>(
    blueprint: &Blueprint,
    context: &ExprContext,
    resource: &Resource,
    candidates: &[&'a Value],
) -> Vec<&'a Value> {
    let scope = context.scope(&resource.inputs);
    let (selectors, deciding) =
        (blueprint.health_rules.selectors(&scope), blueprint.health_rules.health_child(&scope));
    let is_selected = |child: &&Value| {
        let (metadata, is_a) = (&child["metadata"], |target: &Target| {
            child["kind"] == target.kind && child["apiVersion"] == target.api_version
        });
        selectors.iter().any(|(target, labels)| {
            is_a(target) && labels.iter().all(|(key, value)| metadata["labels"][key] == *value)
        }) || deciding.as_ref().is_some_and(|(target, name)| is_a(target) && metadata["name"] == *name)
    };
    candidates.iter().copied().filter(is_selected).collect()
}
