//! Stores an admitted plan as a request.

use sqlx::PgConnection;

use super::locks::{lock_actor, reserve};
use crate::{
    crd::Target,
    model::{Actor, Command, Conflict, Error, Operation, Plan, Request, Result, State, lifecycle},
    portal::{
        Portal,
        resources::{lock_name, lock_state, update_reservations},
    },
    store::{
        checks,
        idempotency::{self, Key},
        requests, resources,
    },
};

impl Portal {
    pub async fn submit(&self, actor: &Actor, command: &Command, key: Option<&Key>) -> Result<Request> {
        self.submit_once(actor, command, key, None).await
    }

    /// Submits only if the plan still has the digest that its review page showed.
    pub async fn submit_reviewed(
        &self,
        actor: &Actor,
        command: &Command,
        key: &Key,
        digest: &str,
    ) -> Result<Request> {
        self.submit_once(actor, command, Some(key), Some(digest)).await
    }

    async fn submit_once(
        &self,
        actor: &Actor,
        command: &Command,
        key: Option<&Key>,
        digest: Option<&str>,
    ) -> Result<Request> {
        if let Some(earlier) = self.request_with_key(actor, key).await? {
            return Ok(earlier);
        }
        let error = match self.plan_and_store(actor, command, key, digest).await {
            Ok(request) => return Ok(request),
            Err(error) => error,
        };
        // A duplicate of this call may have been first, and taken the name, the quota or the key.
        if let Some(earlier) = self.request_with_key(actor, key).await? {
            return Ok(earlier);
        }
        self.record_refused_command(actor, command, &error).await?;
        Err(error)
    }

    async fn request_with_key(&self, actor: &Actor, key: Option<&Key>) -> Result<Option<Request>> {
        let Some(key) = key else { return Ok(None) };
        let earlier = idempotency::find(&mut *self.db.acquire().await?, actor.who.id, key).await?;
        match earlier {
            // The earlier use may be from before the portal had a secret key.
            Some(earlier) if ![&key.body_hash, &self.stored_hash(key)].contains(&&earlier.body_hash) => {
                Err(Error::KeyReused)
            }
            Some(earlier) => self.request(actor, earlier.request_id).await.map(Some),
            None => Ok(None),
        }
    }

    /// The body may hold a secret input, which a plain hash would let a reader of the database guess.
    fn stored_hash(&self, key: &Key) -> Vec<u8> {
        let keyed = self
            .settings
            .secret_key
            .as_ref()
            .map(|secret_key| secret_key.hash("idempotency", &key.body_hash));
        keyed.unwrap_or_else(|| key.body_hash.clone())
    }

    async fn plan_and_store(
        &self,
        actor: &Actor,
        command: &Command,
        key: Option<&Key>,
        digest: Option<&str>,
    ) -> Result<Request> {
        let plan = self.verified_plan(actor, command).await?;
        if digest.is_some_and(|reviewed| reviewed != plan.digest()) {
            return Err(Conflict::StaleRevision
                .because("It changed while you were looking, so nothing was sent. Review it again."));
        }
        plan.must_be_confirmed()?;
        let mut tx = self.db.begin().await?;
        lock_actor(&mut tx, actor).await?;
        if let Some(key) = key {
            idempotency::insert(
                &mut tx,
                actor.who.id,
                &Key { body_hash: self.stored_hash(key), ..key.clone() },
                plan.id,
            )
            .await?;
        }
        let request = self.store_request(&mut tx, actor, &plan).await?;
        tx.commit().await?;
        Ok(request)
    }

    /// Repeats the hard checks under the resource's lock, then writes the request and its audit entry.
    pub(in crate::portal) async fn store_request(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        plan: &Plan,
    ) -> Result<Request> {
        let id = plan.resource_id;
        // A stack has reserved its component's resource already.
        let is_new = plan.operation == Operation::Create && !plan.is_by_stack;
        let state = if is_new { None } else { Some(lock_state(tx, id).await?) };
        self.recheck(tx, plan, state.as_ref()).await?;
        let start = lifecycle::start(plan);
        if is_new {
            lock_name(tx, plan).await?;
            insert_resource(tx, plan, actor).await?;
            self.start_lifetime_or_protection(tx, id, &plan.terms).await?;
        } else if start.state == State::Delivered {
            self.change_records(tx, plan.operation, id, &plan.terms).await?;
        }
        reserve(tx, plan).await?;
        requests::insert(tx, plan, actor, &start).await?;
        self.hold_secrets(tx, plan.id, &plan.secrets).await?;
        for check in &plan.checks {
            checks::insert(tx, plan.id, check).await?;
        }
        if plan.terms.components.is_some() {
            update_reservations(tx, id).await?;
        }
        self.enforce_quota(tx, plan).await?;
        self.record_submission(tx, actor, plan).await
    }
}

async fn insert_resource(tx: &mut PgConnection, plan: &Plan, requester: &Actor) -> Result<()> {
    let stack = Target::stack();
    let new = resources::New {
        id: plan.resource_id,
        offering: &plan.offering,
        team: &plan.placement.team,
        name: &plan.name,
        cluster: &plan.placement.cluster,
        namespace: &plan.placement.namespace,
        target: plan.steps.first().map_or(&stack, |target| &target.object.kind.target),
        inputs: &plan.inputs,
        monthly_cost: plan.monthly_cost,
        requester: Some(requester),
        labels: &plan.labels,
    };
    match resources::insert(tx, &new).await {
        // Only the name of a stack is unique in this table.
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(plan.stack_name_taken()),
        inserted => Ok(inserted?),
    }
}
