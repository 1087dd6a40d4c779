//! The extra content that an offering adds to a resource's page: notes, and related objects such as backups.

use chrono::SubsecRound;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    catalog::{ExprContext, Note, Related},
    cluster::{self, Selector},
    health::{self, Health},
    model::{Object, Reference, Resource, Result, Time, live::LiveObject, render},
    portal::{ClusterHandle, Portal, clusters::redacted},
    store::requests,
};

const MAX_ITEMS: usize = 30;

#[derive(Serialize, ToSchema)]
pub struct RelatedList {
    pub title: String,
    /// The newest 30.
    pub items: Vec<RelatedItem>,
    /// How many there are in all.
    pub total: usize,
}

#[derive(Serialize, ToSchema)]
pub struct RelatedItem {
    pub name: String,
    pub health: Health,
    pub reason: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub created_at: Option<Time>,
    /// Whether it is older than the resource, and so belongs to an earlier one with the same name.
    pub is_earlier: bool,
    #[schema(value_type = Object)]
    pub outputs: Value,
    /// The button that starts a new resource from it, and the inputs for that.
    #[serde(skip)]
    pub start_from: Option<(String, Value)>,
}

fn created_at(object: &Value) -> Option<Time> {
    object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
}

impl Portal {
    /// Lists the related objects. This works for a deleted resource too.
    pub(super) async fn related(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
    ) -> Result<Vec<RelatedList>> {
        if resource
            .blueprint(&cluster.catalog())
            .is_none_or(|blueprint| blueprint.page_content.related.is_empty())
        {
            return Ok(Vec::new());
        }
        let mut live = None;
        if let Some(target) = self.objects(resource).await?.first() {
            let Reference { kind, namespace, name } = &target.reference;
            live = cluster.cached_get(&kind.target, namespace, name).await?.filter(|live| target.is(live));
        }
        let live = live.as_deref().unwrap_or(&Value::Null);
        // An object that was found in the cluster is older than its resource.
        let since = match requests::was_created(&mut *self.db.acquire().await?, resource.id).await? {
            true => resource.created_at,
            false => created_at(live).map_or(Time::MIN_UTC, |at| at.min(resource.created_at)),
        };
        list_related(cluster, resource, live, since).await
    }
}

/// Unless the offering can tell, the objects from before `since` are marked as earlier.
async fn list_related(
    cluster: &ClusterHandle,
    resource: &Resource,
    live: &Value,
    since: Time,
) -> Result<Vec<RelatedList>> {
    let catalog = cluster.catalog();
    let context = render::resource_context(&catalog, resource, live);
    // Kubernetes drops fractions of a second.
    let since = since.trunc_subsecs(0);
    let mut lists = Vec::new();
    for related in resource.blueprint(&catalog).iter().flat_map(|blueprint| &blueprint.page_content.related) {
        let key = format!("list {} of {}", lists.len(), resource.id);
        let listed =
            cluster.cached_list(key, Box::pin(read_related(cluster, resource, related, &context))).await?;
        let mut scope = context.scope(&resource.inputs);
        let items = listed.iter().filter_map(|item| {
            let scope = scope.set("item", item);
            let verdict = health::assess(item, health::Context::default());
            let created_at = related.time(scope).or(created_at(item));
            Some(RelatedItem {
                is_earlier: related.is_earlier(scope).unwrap_or(created_at.is_some_and(|at| at < since)),
                name: item["metadata"]["name"].as_str()?.into(),
                created_at,
                outputs: related.outputs(scope).into(),
                start_from: if verdict.health.is_healthy() {
                    related.start_from(scope, &resource.inputs)
                } else {
                    None
                },
                health: verdict.health,
                reason: verdict.reason,
            })
        });
        let mut items: Vec<_> = items.collect();
        // An object created after the resource was deleted belongs to a later resource of the same name.
        items.retain(|item| {
            resource.health != Health::Deleted || item.created_at <= Some(resource.health_since)
        });
        items.sort_by_key(|item| std::cmp::Reverse(item.created_at));
        let total = items.len();
        items.truncate(MAX_ITEMS);
        lists.push(RelatedList { title: related.title.clone(), items, total });
    }
    Ok(lists)
}

async fn read_related(
    cluster: &ClusterHandle,
    resource: &Resource,
    related: &Related,
    context: &ExprContext,
) -> cluster::Result<Vec<Value>> {
    let mut scope = context.scope(&resource.inputs);
    let selectors = related.label_selectors(&scope);
    let mut items = Vec::new();
    for labels in selectors {
        let selector = Selector { labels: labels.as_deref(), ..Selector::in_namespace(&resource.namespace) };
        let keep = |item| Some(redacted(item)).filter(|item| related.includes(scope.set("item", item)));
        items.extend(cluster.list(&related.target, selector, keep).await?);
    }
    Ok(items)
}

/// The notes whose text is read from an object that the target owns.
pub(super) async fn excerpts(
    cluster: &ClusterHandle,
    resource: &Resource,
    live: &Value,
) -> Result<Vec<Note>> {
    let catalog = cluster.catalog();
    let mut notes = Vec::new();
    let Some(blueprint) = resource.blueprint(&catalog) else { return Ok(notes) };
    let excerpts = blueprint
        .page_content
        .excerpts(&render::resource_context(&catalog, resource, live).scope(&resource.inputs));
    for excerpt in excerpts {
        let found = cluster.cached_get(&excerpt.target, &resource.namespace, &excerpt.object).await?;
        notes.extend(found.filter(|found| is_owned_by(found, live)).and_then(|found| excerpt.read(&found)));
    }
    Ok(notes)
}

/// The offering's notes. They describe the object as it is, so their `inputs` have the live values.
pub(super) fn notes(
    cluster: &ClusterHandle,
    resource: &Resource,
    target: &Object,
    live: &Value,
    before_delete: bool,
) -> Vec<Note> {
    let catalog = cluster.catalog();
    let inputs = LiveObject::of(&catalog, resource, target, live).live_inputs(&resource.inputs);
    let scope = render::resource_context(&catalog, resource, live).scope(&inputs);
    resource
        .blueprint(&catalog)
        .map(|blueprint| blueprint.page_content.notes(&scope, before_delete))
        .unwrap_or_default()
}

fn is_owned_by(child: &Value, owner: &Value) -> bool {
    let mut owners = child["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    owners.any(|reference| reference["uid"] == owner["metadata"]["uid"])
}
