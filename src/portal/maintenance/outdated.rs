//! Finds the resources that an update would change because their offering has changed.

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    catalog::{Blueprint, Catalog, ExprContext},
    model::{
        Actor, Fate, Object, ObjectChange, Operation, Plan, Resource, ResourceId, Result, admission,
        changes::object_changes, render, rollout::StackState, stack_plan,
    },
    portal::{ClusterHandle, Portal, offerings::referenced_resources, resources::stack_state},
    store::{
        Page, Window, objects,
        resources::{self, Filter},
        revisions,
        signals::{self, ChangeSignal},
    },
    values::one_line,
};

impl Portal {
    /// Compares each of the cluster's resources with its offering, once for each version of the offering.
    pub async fn find_outdated(&self, cluster: &ClusterHandle) -> Result<()> {
        for blueprint in cluster.catalog().offerings.values().filter_map(|listing| listing.blueprint.as_ref())
        {
            // The offering may change meanwhile. This replica must then not undo the comparisons of another.
            while cluster
                .catalog()
                .blueprint(&blueprint.name)
                .is_some_and(|now| now.version == blueprint.version)
            {
                let db = &mut *self.db.acquire().await?;
                let uncompared =
                    revisions::uncompared(db, &cluster.name, &blueprint.name, &blueprint.version).await?;
                if uncompared.is_empty() {
                    break;
                }
                for id in uncompared {
                    compare(db, &cluster.catalog(), blueprint, id).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn outdated(
        &self,
        actor: &Actor,
        offering: &str,
        window: Window<ResourceId>,
    ) -> Result<Page<Resource>> {
        actor.must_see_everything()?;
        let filter = Filter { offering: Some(offering.into()), behind: Some(true), ..Filter::default() };
        self.resources(actor, &filter, window).await
    }
}

async fn compare(
    db: &mut PgConnection,
    catalog: &Catalog,
    blueprint: &Blueprint,
    id: ResourceId,
) -> Result<()> {
    let mut tx = sqlx::Connection::begin(db).await?;
    resources::lock(&mut tx, id).await?;
    let resource = resources::get(&mut tx, id).await?;
    let stored = Stored::load(&mut tx, catalog, resource).await?;
    let inputs = &stored.resource.inputs;
    let refers_to = referenced_resources(&mut tx, blueprint, &stored.context, inputs).await?;
    let (outdated, is_refused) = match stored.pending_changes(catalog, blueprint) {
        Ok(changes) if changes.is_empty() => (None, false),
        Ok(changes) => (Some(one_line(&format!("An update {}.", changes.join(" and ")))), false),
        Err(error) => (Some(one_line(&format!("Its inputs no longer fit the offering. {error}"))), true),
    };
    revisions::set_compared(&mut tx, id, &blueprint.version, outdated.as_deref(), is_refused, &refers_to)
        .await?;
    if outdated != stored.resource.behind {
        signals::send(&mut tx, ChangeSignal::Resource { id, team: stored.resource.team }).await?;
    }
    Ok(tx.commit().await?)
}

/// A resource as the database has it, which is enough to compare it with a version of its offering. The approved manifest,
/// with its CRD's defaults, stands in for the live object.
pub(super) struct Stored {
    pub resource: Resource,
    objects: Vec<Object>,
    stack: Option<StackState>,
    context: ExprContext,
}

impl Stored {
    pub async fn load(db: &mut PgConnection, catalog: &Catalog, resource: Resource) -> Result<Self> {
        let resource = resource.with_current_names(catalog);
        let objects = objects::of(db, resource.id).await?;
        let requester = match revisions::get(db, resource.id, resource.revision).await? {
            Some(revision) if !revision.requester.is_null() => revision.requester,
            _ => Actor::system().as_requester(),
        };
        let target = objects.first().map_or(Value::Null, |target| {
            match catalog.schemas.get(&target.reference.kind.target) {
                Some(schema) => schema.with_defaults(&target.manifest),
                None => target.manifest.clone(),
            }
        });
        let context = render::change_context(catalog, &resource, &target, Operation::Update, requester);
        let stack = if resource.is_stack { stack_state(db, resource.id).await? } else { None };
        Ok(Self { resource, objects, stack, context })
    }

    /// What an update with the same inputs would do, such as "changes spec.tier".
    pub fn pending_changes(&self, catalog: &Catalog, blueprint: &Blueprint) -> Result<Vec<String>> {
        let resource = &self.resource;
        resource.must_be_made_by(blueprint)?;
        let plan = Plan {
            revision: resource.revision + 1,
            ..Plan::on(resource, Operation::Update, self.context.clone())
        };
        let plan = plan.rendered(
            catalog,
            blueprint,
            &blueprint.inputs,
            &resource.inputs,
            resource.monthly_cost,
            Vec::new(),
        )?;
        plan.must_keep_gained_inputs(
            blueprint,
            &Vec::from_iter(self.objects.iter().map(|object| &object.manifest)),
        )?;
        // An approval condition that cannot be evaluated would stop the update too.
        admission::input_approvals(&plan, &plan.inputs, blueprint)?;
        if let Some((stack, current)) = blueprint.stack.as_ref().zip(self.stack.as_ref()) {
            return Ok(current.differences_from(&stack_plan::wanted_components(
                catalog,
                stack,
                &plan,
                Some(current),
            )?));
        }
        let plan = plan.routed(catalog, resource.git.as_deref())?;
        Ok(in_words(
            object_changes(&Vec::from_iter(&self.objects), &plan.steps),
            &plan,
            resource.monthly_cost,
        ))
    }
}

/// What a plan changes, with each phrase to follow "An update".
pub(super) fn in_words(objects: Vec<ObjectChange>, plan: &Plan, cost_before: Option<f64>) -> Vec<String> {
    let describe = |change: ObjectChange| match change.fate {
        Fate::Changed => {
            let paths: Vec<_> = change.fields.into_iter().map(|field| field.path).collect();
            let is_target =
                plan.steps.first().is_some_and(|target| target.object.to_string() == change.object);
            let companion = if is_target { String::new() } else { format!(" of {}", change.object) };
            format!("changes {}{companion}", paths.join(", "))
        }
        Fate::Added => format!("adds {}", change.object),
        Fate::Removed => format!("removes {}", change.object),
    };
    let mut changes: Vec<_> = objects.into_iter().map(describe).collect();
    changes.extend(plan.secrets.keys().map(|name| format!("moves {name} into a Secret")));
    if plan.monthly_cost != cost_before {
        changes.push("changes its cost".into());
    }
    changes
}
