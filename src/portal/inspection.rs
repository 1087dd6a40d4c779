//! Reading what stands around an object: its children, its events and its YAML.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Error, Portal, Result,
    assessment::circumstances_of,
    context::RelatedList,
    readings::{MOST_LISTED, presentable},
};
use crate::{
    catalog::{Blueprint, Circumstances, Note, yaml},
    cluster::{self, Kind},
    crd::Target,
    health::{self, Health, one_line},
    store::{
        Time,
        objects::{self, Object, Role},
        resources::Resource,
    },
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
        let verdict = health::judge(object, health::Context::default());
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
        self.on(&resource.cluster)?.inspect_here(resource).await
    }

    async fn inspect_here(&self, resource: &Resource) -> Result<Inspection> {
        let objects = self.objects(resource).await?;
        let inspection = async {
            let mut whole = Inspection { related: self.related(resource).await?, ..Inspection::default() };
            for object in objects.iter().filter(|object| object.uid.is_some()) {
                let reference = &object.reference;
                match self
                    .shared_get(&reference.kind.target, &reference.namespace, &reference.name)
                    .await?
                    .filter(|live| object.is(live))
                {
                    Some(live) => {
                        self.survey(resource, object, &live, &mut whole).await?;
                        if object.role == Role::Target {
                            whole.notes =
                                [self.excerpts(resource, &live).await?, self.notes(resource, &live, false)]
                                    .concat();
                            whole.notes_before_delete = self.notes(resource, &live, true);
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
            objects::look_soon(&mut *self.db.acquire().await?, resource.id).await?;
        }
        Ok(inspection)
    }

    /// Adds one of the resource's objects, with all that is under it.
    pub(super) async fn survey(
        &self,
        resource: &Resource,
        object: &Object,
        live: &Value,
        whole: &mut Inspection,
    ) -> Result<()> {
        let catalog = self.catalog();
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
            .zip(join_all(kinds.iter().map(|kind| self.shared_list(kind, &resource.namespace))).await)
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
            health: object.seen.health.unwrap_or(root.health),
            reason: object.seen.reason.clone(),
            ..root
        });
        let mut placed = HashSet::from([&live["metadata"]["uid"]]);
        add_owned(&mut whole.tree, &mut placed, &candidates, live, 1);
        if let Some(blueprint) = blueprint {
            let circumstances = circumstances_of(&catalog, resource, live);
            for child in selected(blueprint, &circumstances, resource, &candidates) {
                if whole.tree.len() < MOST_NODES && placed.insert(&child["metadata"]["uid"]) {
                    whole.tree.push(Node::of(1, child));
                    add_owned(&mut whole.tree, &mut placed, &candidates, child, 2);
                }
            }
            let references = blueprint.watching.references(&circumstances.scope(&resource.inputs), None);
            for (node, child) in self.all_referred(&references, 1, &resource.namespace, &kinds).await? {
                whole.tree.extend(Some(node).filter(|node| !placed.contains(&node.uid)));
                let Some((child, kind)) =
                    child.and_then(|child| Some((child.clone(), Target::deserialize(&*child).ok()?)))
                else {
                    continue;
                };
                let below = blueprint
                    .watching
                    .references(&circumstances.scope(&resource.inputs).with("item", &child), Some(&kind));
                whole.tree.extend(
                    self.all_referred(&below, 2, &resource.namespace, &kinds)
                        .await?
                        .into_iter()
                        .map(|(node, _)| node),
                );
            }
            let parts =
                blueprint.watching.parts(&circumstances.scope(&resource.inputs)).into_iter().take(MOST_NODES);
            whole.tree.extend(parts.map(|part| Node::of(1, &json!({"kind": part["kind"], "metadata": {"name": part["name"]}, "status": part["status"]}))));
            whole.links.extend(
                blueprint
                    .watching
                    .links(&circumstances.scope(&resource.inputs))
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
            yaml::print(&presentable(live.clone()))
        );

        let events = self
            .shared_list(&Target { api_version: "v1".into(), kind: "Event".into() }, &resource.namespace)
            .await
            .unwrap_or_default();
        let is_ours = |event: &&Value| {
            whole.tree[first..]
                .iter()
                .any(|node| node.uid.is_string() && node.uid == event["involvedObject"]["uid"])
        };
        whole.events.extend(events.iter().filter(is_ours).filter_map(ClusterEvent::of).collect::<Vec<_>>());
        whole.events.sort_by_key(|event| std::cmp::Reverse(event.at));
        whole.events.truncate(MOST_EVENTS);
        Ok(())
    }

    /// What a Pod of `owner` says is wrong. With `is_last_word`, it is read afresh.
    pub(super) async fn trouble_in_pods(&self, owner: &Value, is_last_word: bool) -> Option<String> {
        let (kind, namespace) = (Kind::new("v1", "Pod", "pods"), owner["metadata"]["namespace"].as_str()?);
        let pods = match is_last_word {
            true => Arc::new(self.cluster.list(&kind, Some(namespace), None, MOST_LISTED).await.ok()?),
            false => self.shared_list(&kind.target, namespace).await.ok()?,
        };
        let nodes = pods.iter().filter(|pod| is_owned_by(pod, owner)).map(|pod| Node::of(1, pod));
        nodes.filter(|node| node.health.is_trouble()).map(|node| node.reason).next_back()
    }

    async fn all_referred(
        &self,
        references: &[Value],
        depth: usize,
        namespace: &str,
        named: &[Target],
    ) -> Result<Vec<(Node, Option<Arc<Value>>)>> {
        let reads = references
            .iter()
            .take(MOST_REFERENCES)
            .map(|reference| self.referred(reference, depth, namespace, named));
        join_all(reads).await.into_iter().collect()
    }

    /// A cluster-scoped object is nobody's in particular, so it counts only if its kind is among `named`.
    async fn referred(
        &self,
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
            !named.contains(&target) && matches!(self.shared_kind(&target).await, Ok(Some((_, false))));
        if is_cluster_wide
            || reference["namespace"].as_str().is_some_and(|other| !other.is_empty() && other != namespace)
        {
            return unseen(Health::Unknown, "It is outside the team's namespace.");
        }
        match self.shared_get(&target, namespace, &name).await {
            Ok(Some(child)) => Ok((Node::of(depth, &child), Some(child))),
            Ok(None) => unseen(Health::Pending, "It does not exist yet."),
            Err(cluster::Error::Refused { .. }) => unseen(Health::Unknown, "The portal may not read it."),
            Err(outage) => Err(outage.into()),
        }
    }
}

pub(super) fn is_owned_by(child: &Value, owner: &Value) -> bool {
    let mut owners = child["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    owners.any(|reference| reference["uid"] == owner["metadata"]["uid"])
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
    circumstances: &Circumstances,
    resource: &Resource,
    candidates: &[&'a Value],
) -> Vec<&'a Value> {
    let scope = circumstances.scope(&resource.inputs);
    let (selectors, deciding) =
        (blueprint.watching.selectors(&scope), blueprint.watching.deciding_child(&scope));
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
