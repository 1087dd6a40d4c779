//! The entry points of planning.

use super::{quota::Quota, stack::Review};
use crate::{
    model::{
        Actor, Command, CreateResource, Error, Operation, Placement, Plan, Resource, ResourceCommand,
        ResourceState, Result, normalize_note,
    },
    portal::{Portal, resources::read_state},
    store::audit::Subject,
};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Preview,
    Submission,
}

impl Portal {
    /// Makes every check that submission would, and stores no request.
    pub async fn plan(&self, actor: &Actor, command: &Command) -> Result<Plan> {
        let planned = self.verified_plan(actor, command).await;
        if let Err(error) = &planned {
            self.record_refused_command(actor, command, error).await?;
        }
        planned
    }

    /// The plan without the quota and the dry run, which is quick enough for every pause in typing.
    pub async fn preview(&self, actor: &Actor, command: &Command) -> Result<Plan> {
        self.admitted_plan(actor, command, Purpose::Preview).await
    }

    pub(in crate::portal) async fn verified_plan(&self, actor: &Actor, command: &Command) -> Result<Plan> {
        let mut plan = self.admitted_plan(actor, command, Purpose::Submission).await?;
        if plan.revises.is_some() || plan.steps.iter().any(|step| step.body().is_some()) {
            self.verify(&mut plan).await?;
        }
        Ok(plan)
    }

    async fn admitted_plan(&self, actor: &Actor, command: &Command, purpose: Purpose) -> Result<Plan> {
        // The resource that the plan changes, if it exists already.
        let (plan, changed, overwrite) = match command {
            Command::Create(create) => (self.plan_create(actor, create).await?, None, false),
            Command::Promote(promote) => {
                let (plan, target) = self.plan_promotion(actor, promote).await?;
                (plan, target, promote.overwrite)
            }
            Command::OnResource { resource, command, reason } => {
                let resource = self.resource(actor, *resource).await?;
                actor.must_be_able_to(command.operation(), &Placement::of(&resource))?;
                let reason = normalize_note("reason", reason.as_deref())?;
                let state = read_state(&mut *self.db.acquire().await?, resource.id).await?;
                let plan = self.plan_on_resource(actor, &resource, &state, command).await?;
                // An action can plan a new resource, which has no state yet.
                let changed = (plan.resource_id == resource.id).then_some((resource, state));
                let overwrite = matches!(command, ResourceCommand::Update(update) if update.overwrite);
                (Plan { reason, ..plan }, changed, overwrite)
            }
        };
        let (resource, state) = changed.unzip();
        let git = resource.and_then(|resource| resource.git);
        let plan = self.with_source(plan)?.routed(&self.catalog(), git.as_deref())?;
        let mut plan = self
            .with_components(actor, plan, Review { overwrite, has_dry_run: purpose == Purpose::Submission })
            .await?;
        let quota = if purpose == Purpose::Submission { Quota::Count } else { Quota::Skip };
        self.admit(&mut *self.db.acquire().await?, actor, &mut plan, state.as_ref(), quota).await?;
        Ok(plan)
    }

    async fn plan_on_resource(
        &self,
        actor: &Actor,
        resource: &Resource,
        state: &ResourceState,
        command: &ResourceCommand,
    ) -> Result<Plan> {
        if !matches!(command, ResourceCommand::Adopt(_)) {
            state.must_be_managed()?;
        }
        let load = |built_on| self.load_change(actor, resource, state, built_on);
        match command {
            ResourceCommand::Update(update) => self.plan_update(load(update.built_on).await?, update).await,
            ResourceCommand::Reapply(patch) => self.plan_reapply(actor, resource, state, patch).await,
            ResourceCommand::AcceptDrift => load(None).await?.plan_accept_drift().await,
            ResourceCommand::Adopt(adoption) => self.plan_adopt(load(None).await?, adoption).await,
            ResourceCommand::RunAction { action, inputs } => {
                self.plan_action(actor, resource, state, action, inputs).await
            }
            ResourceCommand::Delete { orphan } => {
                self.plan_delete_with_components(&mut *self.db.acquire().await?, actor, resource, *orphan)
                    .await
            }
            ResourceCommand::Extend(by) => self.plan_extension(actor, resource, state, by.as_deref()).await,
            ResourceCommand::Renew(lifetime) => {
                self.plan_renewal(actor, resource, state, lifetime.as_deref()).await
            }
            ResourceCommand::Protect(protected) => Ok(self.plan_protection(actor, resource, *protected)),
            ResourceCommand::SetLifetime(wanted) => {
                self.plan_lifetime(actor, resource, wanted.as_deref()).await
            }
            ResourceCommand::Share { person, until } => self.plan_share(actor, resource, person, until).await,
        }
    }

    /// Audits a command that exceeded the quota. A lack of permission is audited where the HTTP request ends.
    pub(in crate::portal) async fn record_refused_command(
        &self,
        actor: &Actor,
        command: &Command,
        error: &Error,
    ) -> Result<()> {
        let (subject, attempt) = match command {
            Command::Create(CreateResource { team, stage, offering, name, .. }) => {
                let subject = Subject {
                    team: Some(team),
                    stage: stage.as_deref().filter(|stage| !stage.is_empty()),
                    offering: Some(offering),
                    name: Some(name),
                    ..Subject::default()
                };
                (subject, Operation::Create)
            }
            Command::Promote(promote) => {
                (Subject { resource: Some(promote.source), ..Subject::default() }, Operation::Update)
            }
            Command::OnResource { resource, command, .. } => {
                (Subject { resource: Some(*resource), ..Subject::default() }, command.operation())
            }
        };
        self.record_quota_refusal(actor, subject, &attempt.to_string(), error).await
    }
}
