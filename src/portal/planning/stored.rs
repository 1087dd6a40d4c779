//! Rebuilds the plan of a stored request, so that it can be checked again. Its manifests are not rendered again.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;

use super::{create::count_predecessors, dry_run::render_checks};
use crate::{
    model::lifecycle::WrongState,
    model::{
        ActionRun, Effect, Error, Operation, Plan, Request, Resource, ResourceId, Result, State, admission,
        changes::overwritten_drift,
        live::{LiveChange, LiveObject},
        offering, render,
    },
    portal::{ClusterHandle, Portal},
    store::{resources, revisions},
};

/// A request must stay readable while its cluster is not.
const LIVE_READ_TIMEOUT: Duration = Duration::from_secs(2);

impl Portal {
    /// The request's plan, from the database alone.
    pub(in crate::portal) async fn stored_plan(
        &self,
        db: &mut PgConnection,
        request: &Request,
    ) -> Result<Plan> {
        if request.is_unreadable {
            return Err(WrongState::Unreadable.into());
        }
        let resource = resources::get(db, request.resource_id).await?;
        let mut context = render::change_context(
            &self.catalog(),
            &resource,
            &Value::Null,
            request.operation,
            request.requester(),
        );
        // A request that failed halfway has given the resource its inputs already.
        if resource.revision == request.revision
            && request.revises.is_some()
            && let Some(before) = revisions::get(db, resource.id, request.revision - 1).await?
        {
            context.previous = before.inputs;
        }
        let mut plan = Plan::of_request(request, &resource, context);
        let served = self.clusters.catalog_or_local(&request.cluster);
        let blueprint =
            served.blueprint(&request.offering).filter(|_| request.operation == Operation::Create);
        if blueprint.is_some_and(|blueprint| blueprint.reads_variable("predecessors")) {
            count_predecessors(db, &mut plan).await?;
        }
        Ok(plan)
    }

    /// The request's plan with the live target and its drift, and the action that it runs.
    pub(in crate::portal) async fn stored_plan_with_live_state(&self, request: &Request) -> Result<Plan> {
        let mut plan = self.stored_plan(&mut *self.db.acquire().await?, request).await?;
        if !plan.needs_offering() {
            return Ok(plan);
        }
        let cluster = self.clusters.get(&request.cluster)?;
        if request.operation != Operation::Create {
            let live = self.read_live(&cluster, &self.stored_resource(request.resource_id).await?).await?;
            plan.context.object = live.target_or_null().clone();
            if request.steps_done == 0 {
                plan.drift = overwritten_drift(&live, &cluster.catalog(), &plan.steps);
            }
        }
        if let Some((name, call)) = request.action_call() {
            let subject = self.stored_resource(call.resource).await?;
            let context = if subject.id == request.resource_id {
                plan.context.clone()
            } else {
                let object = self.live_target(&cluster, &subject).await?;
                render::change_context(
                    &self.catalog(),
                    &subject,
                    &object,
                    Operation::Action,
                    request.requester(),
                )
            };
            let context = render::action_context(context, request.id, request.created_at);
            plan.action = Some(ActionRun { name, call, context });
        }
        Ok(plan)
    }

    /// The live values that a request would change if it were delivered now.
    pub(in crate::portal) async fn live_changes_now(&self, request: &Request) -> Result<Vec<LiveChange>> {
        Ok(self.forecast(request).await?.0)
    }

    /// Brings the live changes and the cautions of a request that awaits approval up to date, so that an approver
    /// sees the object as it is now.
    pub async fn update_for_approval(&self, request: &mut Request) -> Result<()> {
        if request.state != State::AwaitingApproval || request.steps_that_change_values().next().is_none() {
            return Ok(());
        }
        let read = async {
            Ok::<_, Error>((self.forecast(request).await?, self.stored_plan_with_live_state(request).await?))
        };
        let ((changes, contested), plan) = tokio::time::timeout(LIVE_READ_TIMEOUT, read)
            .await
            .map_err(|_| Error::ClusterUnreachable("it did not respond in time".into()))??;
        let db = &mut *self.db.acquire().await?;
        let cautions =
            self.with_facts(db, &plan, None, |facts| Ok(admission::cautions(&plan, facts))).await?;
        let obstacle = request.unconfirmed(&changes).map(|failure| failure.message).or(contested);
        let obstacle =
            obstacle.map(|obstacle| format!("As things stand, this request will fail. {obstacle}"));
        let terms = &mut request.terms;
        for caution in cautions.into_iter().map(|caution| caution.message).chain(obstacle) {
            if !terms.cautions.contains(&caution) {
                terms.cautions.push(caution);
            }
        }
        terms.live_changes = changes;
        Ok(())
    }

    /// The request's live changes as of now, and why it would stop at a contested field.
    async fn forecast(&self, request: &Request) -> Result<(Vec<LiveChange>, Option<String>)> {
        let mut changes = Vec::new();
        let mut contested = None;
        if request.steps_that_change_values().next().is_none() {
            return Ok((changes, contested));
        }
        let resource = self.stored_resource(request.resource_id).await?;
        let cluster = self.clusters.get(&request.cluster)?;
        let catalog = cluster.catalog();
        let objects = self.objects(&resource).await?;
        for step in request.steps_that_change_values() {
            let Some(live) = cluster.client.get(step.object.address()).await? else { continue };
            let found = match objects.iter().find(|own| own.reference.is_same(&step.object)) {
                Some(object) => LiveObject::of(&catalog, &resource, object, &live),
                None => LiveObject::unmanaged(&catalog, &live),
            };
            changes.extend(step.live_changes(found));
            if let (Effect::Apply { manifest, yields: true, .. }, None) = (&step.effect, &request.terms.git) {
                contested = contested.or(found.applying(manifest, false).contested);
            }
        }
        Ok((changes, contested))
    }

    /// The plan for retrying the request. It has the checks that the offering asks for today.
    pub(in crate::portal) async fn plan_retry(&self, request: &Request) -> Result<Plan> {
        let mut plan = self.stored_plan_with_live_state(request).await?;
        // Admission refuses a retry that needs an offering which is gone or broken.
        let served = self.clusters.catalog_or_local(&request.cluster);
        let Some(blueprint) = served.blueprint(&request.offering) else { return Ok(plan) };
        let has_begun = request.steps_done > 0;
        if let Some(run) = &plan.action
            && !has_begun
        {
            let action = offering::action(blueprint, &run.name)?;
            if request.operation == Operation::Action {
                let resource = self.stored_resource(request.resource_id).await?;
                offering::must_be_available(action, &run.context, &resource)?;
            }
            let cluster = self.clusters.get(&request.cluster)?;
            self.check_picks(&cluster, &action.inputs, &run.context, &run.call.inputs, &Value::Null).await?;
        }
        if let Some(revised) = &plan.revises {
            let cluster = self.clusters.get(&request.cluster)?;
            if !has_begun {
                let context = &plan.context;
                self.check_picks(&cluster, &blueprint.inputs, context, &revised.inputs, &context.previous)
                    .await?;
            }
            plan.checks = render_checks(&cluster, blueprint, &plan.context, &revised.inputs).await?;
        }
        Ok(plan)
    }

    async fn stored_resource(&self, id: ResourceId) -> Result<Resource> {
        Ok(resources::get(&mut *self.db.acquire().await?, id).await?)
    }

    /// The resource's target object, or null if it has gone.
    async fn live_target(&self, cluster: &ClusterHandle, resource: &Resource) -> Result<Value> {
        let Some(target) = self.objects(resource).await?.into_iter().next() else { return Ok(Value::Null) };
        Ok(cluster
            .client
            .get(target.reference.address())
            .await?
            .filter(|live| target.is(live))
            .unwrap_or_default())
    }
}
