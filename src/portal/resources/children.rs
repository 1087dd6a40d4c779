//! Finds the descendants of one of a resource's objects: by owner references, by what a sync tool has applied, and by
//! the offering's `children`.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    catalog::{Blueprint, ExprContext},
    cluster,
    crd::{Target, belongs_elsewhere},
    health::Health,
    model::{Object, Resource, Result, Role, applier::Applier, logs::Pod, render},
    portal::{ClusterHandle, clusters::Summary},
};

const MAX_REFERENCES: usize = 50;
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
/// What an application may have as well. These are listed only for a sync tool's object, and in a namespace that is a child.
const APPLICATION_KINDS: [(&str, &str); 4] = [
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "CronJob"),
    ("networking.k8s.io/v1", "Ingress"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
];

#[derive(Serialize, ToSchema)]
pub struct Node {
    pub depth: usize,
    pub kind: String,
    pub name: String,
    pub health: Health,
    pub reason: String,
    /// Those of an Ingress or an HTTPRoute.
    pub urls: Vec<String>,
    #[serde(skip)]
    pub pod: Option<Box<Pod>>,
    #[serde(skip)]
    pub(super) namespace: String,
    #[serde(skip)]
    pub(super) uid: Value,
}

impl Node {
    fn of(depth: usize, object: &Summary) -> Self {
        Self {
            urls: object.urls.clone(),
            pod: object.pod.clone(),
            namespace: object.namespace.clone(),
            uid: object.uid.clone(),
            ..Self::placeholder(
                depth,
                &object.target.kind,
                &object.name,
                object.verdict.health,
                &object.verdict.reason,
            )
        }
    }

    pub(super) fn placeholder(depth: usize, kind: &str, name: &str, health: Health, reason: &str) -> Self {
        Self {
            depth,
            kind: kind.into(),
            name: name.into(),
            health,
            reason: reason.into(),
            urls: Vec::new(),
            pod: None,
            namespace: String::new(),
            uid: Value::Null,
        }
    }
}

/// An object and its descendants.
#[derive(Default)]
pub(super) struct Family {
    /// Each comes after its parent.
    pub nodes: Vec<Node>,
    /// The kinds that the portal may not list.
    pub unreadable: Vec<String>,
    /// How many references were not followed.
    pub omitted: usize,
}

struct Search<'a> {
    cluster: &'a ClusterHandle,
    resource: &'a Resource,
    /// The kinds that are listed in the resource's namespace.
    kinds: Vec<Target>,
    added_uids: HashSet<Value>,
    family: Family,
}

fn targets(kinds: &[(&str, &str)]) -> Vec<Target> {
    kinds
        .iter()
        .map(|(api_version, kind)| Target { api_version: (*api_version).into(), kind: (*kind).into() })
        .collect()
}

pub(super) async fn family_of(
    cluster: &ClusterHandle,
    resource: &Resource,
    object: &Object,
    live: &Value,
) -> Result<Family> {
    let catalog = cluster.catalog();
    let is_applier = Applier::is_kind(&object.reference.kind);
    let mut kinds = targets(&WORKLOADS);
    if is_applier {
        kinds.extend(targets(&APPLICATION_KINDS));
    }
    let declared =
        catalog.offerings.get(&resource.offering).map(|listing| listing.offering.spec.child_kinds());
    for kind in declared.unwrap_or_default() {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    let mut search = Search {
        cluster,
        resource,
        kinds: kinds.clone(),
        added_uids: HashSet::new(),
        family: Family::default(),
    };
    let mut lists = search.list(&kinds, &resource.namespace).await?;
    // What Argo CD or Flux applies for this object can be of any kind that is offered.
    if is_applier {
        let offered = catalog.offerings.values().filter(|listing| listing.is_working());
        let offered: BTreeSet<_> = offered.map(|listing| &listing.offering.spec.target).collect();
        let others = offered.into_iter().filter(|kind| !kinds.contains(kind) && kind.kind != "Secret");
        let others = join_all(others.map(|kind| cluster.cached_summaries(kind, &resource.namespace))).await;
        lists.extend(others.into_iter().flatten());
    }
    let candidates: Vec<_> = lists.iter().flat_map(|list| list.iter()).collect();

    search.add(&Summary::of(live), 0, &candidates);
    if let Some(root) = search.family.nodes.first_mut() {
        root.health = object.observed.health.unwrap_or(root.health);
        root.reason.clone_from(&object.observed.reason);
    }
    for child in &candidates {
        if !child.has_owner()
            && child.applier.as_ref().is_some_and(|applier| applier.is_same(&object.reference))
        {
            search.add(child, 1, &candidates);
        }
    }
    if object.role == Role::Target
        && let Some(blueprint) = resource.blueprint(&catalog)
    {
        let context = render::resource_context(&catalog, resource, live);
        search.add_selected(blueprint, &context, &candidates);
        search.add_referenced(blueprint, &context, &candidates).await?;
        let namespaces = blueprint.health_rules.namespaces(&context.scope(&resource.inputs));
        for namespace in namespaces {
            search.add_namespace(&namespace, &live["metadata"]["uid"]).await?;
        }
        for part in blueprint.health_rules.parts(&context.scope(&resource.inputs)) {
            let part =
                json!({"kind": part["kind"], "metadata": {"name": part["name"]}, "status": part["status"]});
            search.family.nodes.push(Node::of(1, &Summary::of(&part)));
        }
    }
    Ok(search.family)
}

impl Search<'_> {
    async fn list(&mut self, kinds: &[Target], namespace: &str) -> Result<Vec<Arc<Vec<Summary>>>> {
        let answers = join_all(kinds.iter().map(|kind| self.cluster.cached_summaries(kind, namespace))).await;
        let mut lists = Vec::new();
        for (kind, answer) in kinds.iter().zip(answers) {
            match answer {
                Err(cluster::Error::Refused { .. }) => self.family.unreadable.push(kind.kind.clone()),
                list => lists.push(list?),
            }
        }
        Ok(lists)
    }

    /// Adds an object with all that it owns among `candidates`, unless it is in the tree already.
    fn add(&mut self, object: &Summary, depth: usize, candidates: &[&Summary]) {
        if depth > MAX_DEPTH || !self.added_uids.insert(object.uid.clone()) {
            return;
        }
        self.family.nodes.push(Node::of(depth, object));
        for child in candidates.iter().filter(|child| child.is_owned_by(&object.uid) && !child.is_history) {
            self.add(child, depth + 1, candidates);
        }
    }

    /// Adds the children that match the offering's label selectors, and the child that decides the health.
    fn add_selected(&mut self, blueprint: &Blueprint, context: &ExprContext, candidates: &[&Summary]) {
        let scope = context.scope(&self.resource.inputs);
        let selectors = blueprint.health_rules.selectors(&scope);
        let health_child = blueprint.health_rules.health_child(&scope);
        for child in candidates {
            let is_a = |target: &Target| child.target.is_same_kind(target);
            let is_selected = selectors.iter().any(|(target, labels)| {
                is_a(target) && labels.iter().all(|(key, value)| child.labels[key] == *value)
            });
            if is_selected
                || health_child.as_ref().is_some_and(|(target, name)| is_a(target) && child.name == *name)
            {
                self.add(child, 1, candidates);
            }
        }
    }

    /// Adds the objects that the offering's `references` name, and those that they refer to in turn.
    async fn add_referenced(
        &mut self,
        blueprint: &Blueprint,
        context: &ExprContext,
        candidates: &[&Summary],
    ) -> Result<()> {
        let inputs = &self.resource.inputs;
        let references = blueprint.health_rules.references(&context.scope(inputs), None);
        for referenced in self.read_references(&references).await? {
            let Some(child) = self.add_one(referenced, 1, candidates) else { continue };
            let Ok(kind) = Target::deserialize(&*child) else { continue };
            let below =
                blueprint.health_rules.references(&context.scope(inputs).with("item", &child), Some(&kind));
            for referenced in self.read_references(&below).await? {
                self.add_one(referenced, 2, candidates);
            }
        }
        Ok(())
    }

    fn add_one(
        &mut self,
        referenced: Referenced,
        depth: usize,
        candidates: &[&Summary],
    ) -> Option<Arc<Value>> {
        match referenced {
            Referenced::Found(child) => {
                self.add(&Summary::of(&child), depth, candidates);
                Some(child)
            }
            Referenced::Unread(node) => {
                self.family.nodes.push(Node { depth, ..*node });
                None
            }
        }
    }

    async fn read_references(&mut self, references: &[Value]) -> Result<Vec<Referenced>> {
        let (read, unread) = references.split_at(references.len().min(MAX_REFERENCES));
        let is_shown = |reference: &Value| {
            self.family
                .nodes
                .iter()
                .any(|node| reference["kind"] == node.kind && reference["name"] == node.name)
        };
        self.family.omitted += unread.iter().filter(|reference| !is_shown(reference)).count();
        join_all(read.iter().map(|reference| self.read_reference(reference))).await.into_iter().collect()
    }

    /// A cluster-scoped object belongs to no team, so it is read only if the offering names its kind.
    async fn read_reference(&self, reference: &Value) -> Result<Referenced> {
        let text = |field: &str| reference[field].as_str().unwrap_or_default();
        let target = Target { api_version: text("apiVersion").into(), kind: text("kind").into() };
        let namespace = &self.resource.namespace;
        let unread = |health, reason| {
            Ok(Referenced::Unread(Node::placeholder(0, &target.kind, text("name"), health, reason).into()))
        };
        // The portal can read every team's namespace. A reference must not give one team that access.
        let is_cluster_wide = !self.kinds.contains(&target)
            && matches!(self.cluster.cached_kind(&target).await, Ok(Some((_, false))));
        if is_cluster_wide || !["", namespace].contains(&text("namespace")) {
            return unread(Health::Unknown, "It is outside the team's namespace.");
        }
        match self.cluster.cached_get(&target, namespace, text("name")).await {
            Ok(Some(child)) if belongs_elsewhere(&child, namespace) => {
                unread(Health::Unknown, "It is outside the team's namespace.")
            }
            Ok(Some(child)) => Ok(Referenced::Found(child)),
            Ok(None) => unread(Health::Pending, "It does not exist yet."),
            Err(cluster::Error::Refused { .. }) => unread(Health::Unknown, "The portal may not read it."),
            Err(outage) => Err(outage.into()),
        }
    }

    /// Adds the workloads and routes of a namespace. Its name proves nothing, because a requester may have chosen it, so
    /// one of its labels must hold the owner's UID.
    async fn add_namespace(&mut self, name: &str, owner_uid: &Value) -> Result<()> {
        let kind = Target { api_version: "v1".into(), kind: "Namespace".into() };
        let namespace = match self.cluster.cached_get(&kind, "", name).await {
            Ok(None) => return Ok(()),
            Err(cluster::Error::Refused { .. }) => Arc::default(),
            found => found?.unwrap_or_default(),
        };
        let mut labels = namespace["metadata"]["labels"].as_object().into_iter().flatten();
        if !labels.any(|(_, value)| value == owner_uid) {
            let reason = "No label shows that it belongs to this resource, so its workloads are not read.";
            self.family.nodes.push(Node::placeholder(1, &kind.kind, name, Health::Unknown, reason));
            return Ok(());
        }
        let lists = self.list(&targets(&[&WORKLOADS[..], &APPLICATION_KINDS].concat()), name).await?;
        let candidates: Vec<_> = lists.iter().flat_map(|list| list.iter()).collect();
        let uids: HashSet<_> = candidates.iter().map(|object| &object.uid).collect();
        for object in &candidates {
            if !object.owner_uids.iter().any(|owner| uids.contains(owner)) {
                self.add(object, 1, &candidates);
            }
        }
        Ok(())
    }
}

enum Referenced {
    Found(Arc<Value>),
    Unread(Box<Node>),
}
