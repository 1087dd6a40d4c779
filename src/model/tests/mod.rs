//! Unit tests of the model, and their fixtures.
//!
//! [`Sim`] is one resource of one team, held in memory. It strings the model's functions together as the portal
//! does, with a cluster that takes every step at once.

mod admission;
mod approvals;
mod guarantees;
mod lifecycle;
mod policies;
mod rules;
mod stacks;
mod stages;
mod workloads;

use std::sync::Arc;

use serde_json::{Value, json};
use sqlx::types::Json;
use uuid::Uuid;

use super::{
    admission::{Facts, admit, recheck},
    lifecycle::{Event, Progress},
    *,
};
use crate::{
    catalog::{Blueprint, Catalog, Listing, PolicyListing, Schema, TeamListing, yaml},
    crd::{LOCAL_CLUSTER, Offering, Target, Team},
    health::Health,
};

const TEAM: &str = "payments";
const OFFERING: &str = "widget";

/// `twin` adds a companion, turning `data` off destroys data, and `upgrade` guards a change of `version`.
const SPEC: &str = "
title: Widget
target: {apiVersion: example.com/v1, kind: Widget}
fields:
  - {name: size, path: spec.size, default: 1}
  - {name: data, path: spec.data, default: true}
  - {name: version, path: spec.version, default: 1}
  - {name: twin, default: true}
companions: [{name: twin, when: inputs.twin, target: {apiVersion: example.com/v1, kind: Widget}}]
cautions: [{when: previous.data && !inputs.data, message: The data goes., destructive: true}]
cost: {monthly: inputs.size * 10}
actions:
  - {name: upgrade, fields: [{name: to, path: inputs.version}], approvals: [{when: inputs.to > 2}], patch: {}}";

fn value(text: &str) -> Value {
    yaml::parse(text).unwrap()
}

fn target() -> Target {
    Target { api_version: "example.com/v1".into(), kind: "Widget".into() }
}

/// The offering, with `patch` merged into its spec.
fn listing(patch: &str) -> Listing {
    let mut spec = value(SPEC);
    json_patch::merge(&mut spec, &value(patch));
    let offering = Offering::new(OFFERING, serde_json::from_value(spec).unwrap());
    let fields =
        "{size: {type: integer}, data: {type: boolean}, version: {type: integer}, tier: {type: string},
        users: {type: array, items: {type: object, properties: {name: {type: string}}}}}";
    let schema =
        value(&format!("{{type: object, properties: {{spec: {{type: object, properties: {fields}}}}}}}"));
    let kinds = [(target(), Arc::new(Schema::of_object(&schema).unwrap()))].into();
    let blueprint = Some(Arc::new(Blueprint::compile(&offering, &kinds).unwrap()));
    Listing { name: OFFERING.into(), offering: Arc::new(offering), blueprint, problem: None }
}

fn team(patch: &str) -> TeamListing {
    let mut spec = value("{namespace: team-payments, members: [payments]}");
    json_patch::merge(&mut spec, &value(patch));
    let team = Arc::new(Team::new(TEAM, serde_json::from_value(spec).unwrap()));
    TeamListing { name: TEAM.into(), team, problem: None, trust: Default::default() }
}

fn person(number: u128, name: &str, role: Option<TeamRole>) -> Actor {
    let id = Uuid::from_u128(number);
    Actor {
        person: Some(id.into()),
        teams: role.map(|role| (TEAM.into(), role)).into_iter().collect(),
        ..Actor::without_permissions(id, name, WhoKind::Person)
    }
}

fn member() -> Actor {
    person(1, "Member", Some(TeamRole::Member))
}

fn approver() -> Actor {
    person(2, "Approver", Some(TeamRole::Approver))
}

fn admin() -> Actor {
    Actor { admin: true, ..person(3, "Admin", None) }
}

fn other_admin() -> Actor {
    Actor { admin: true, ..person(4, "Other admin", None) }
}

/// The API's code for the outcome, or "ok".
fn code<T>(outcome: Result<T>) -> &'static str {
    match outcome {
        Ok(_) => "ok",
        Err(Error::Conflict(conflict, _)) => conflict.into(),
        Err(Error::Forbidden(_)) => "forbidden",
        Err(Error::Invalid(_)) => "invalid_input",
        Err(Error::NotFound(_) | Error::Hidden(_)) => "not_found",
        Err(other) => panic!("unexpected error: {other}"),
    }
}

struct Sim {
    catalog: Catalog,
    last_seen: Listing,
    clusters: Vec<String>,
    live: LiveResource,
    users: Vec<NamedResource>,
    /// The latest request, other than one to protect.
    request: Option<Request>,
}

impl Sim {
    /// A resource that has not been requested yet, of an offering with `patch` merged into its spec.
    fn new(patch: &str) -> Self {
        let resource = Resource {
            id: ResourceId::generate(),
            offering: OFFERING.into(),
            team: TEAM.into(),
            name: "one".into(),
            cluster: LOCAL_CLUSTER.into(),
            namespace: "team-payments".into(),
            stage: None,
            owner: None,
            labels: Json::default(),
            idle_since: None,
            kind: "Widget".into(),
            api_group: "example.com".into(),
            update_refused: false,
            managed: true,
            reappeared: false,
            orphaned: false,
            inputs: json!({}),
            revision: 1,
            observed_revision: None,
            health: Health::Ready,
            reason: String::new(),
            outputs: json!({}),
            drift: Json(Vec::new()),
            expires_at: None,
            expiring: false,
            finished: false,
            git: None,
            protected: false,
            behind: None,
            deletion_hangs: false,
            monthly_cost: None,
            created_at: Time::UNIX_EPOCH,
            health_since: Time::UNIX_EPOCH,
            phase: Phase::Requested,
            parent_id: None,
            component: None,
            promoted_from: None,
            is_stack: false,
        };
        let mut sim = Self {
            catalog: Catalog { plurals: [(target(), "widgets".into())].into(), ..Catalog::default() },
            last_seen: listing(patch),
            clusters: vec![LOCAL_CLUSTER.into()],
            live: LiveResource { resource, objects: Vec::new() },
            users: Vec::new(),
            request: None,
        };
        sim.offer(sim.last_seen.clone());
        sim.catalog.teams.insert(TEAM.into(), team("{}"));
        sim
    }

    /// A resource that was delivered with the default inputs, after which the offering got `patch`.
    fn delivered(patch: &str) -> Self {
        let mut sim = Self::new("{}");
        sim.submit(&member(), sim.create("{}")).unwrap();
        sim.deliver();
        sim.offer(listing(patch));
        sim
    }

    fn offer(&mut self, listing: Listing) {
        self.last_seen = listing.clone();
        self.catalog.offerings.insert(OFFERING.into(), listing);
    }

    fn limits(&self) -> lifetime::Limits {
        lifetime::Limits::of(
            &self.catalog,
            &self.context(Operation::Create),
            Some(&self.last_seen.offering.spec),
        )
    }

    /// Makes the resource's namespace the stage `prod`, which gets these further keys. The team also has `dev`.
    fn in_prod(mut self, keys: &str) -> Self {
        let stages = format!(
            "[{{name: dev, namespace: payments-dev}}, {{name: prod, namespace: team-payments, {keys}}}]"
        );
        self.catalog.teams.insert(TEAM.into(), team(&format!("{{stages: {stages}}}")));
        self.live.resource.stage = Some("prod".into());
        self
    }

    fn with_policy(mut self, name: &str, spec: &str) -> Self {
        let policy = PolicyListing::compile(&json!({"metadata": {"name": name}, "spec": value(spec)}));
        self.catalog.policies.push(Arc::new(policy));
        self
    }

    /// The actor, in these groups and with the team's stages.
    fn as_in(&self, actor: Actor, groups: &[&str]) -> Actor {
        Actor { groups: groups.iter().map(|group| group.to_string()).collect(), ..actor }
            .with_team_objects(&self.catalog)
    }

    /// The approvals that the plan needs, in words.
    fn approvals(&self, actor: &Actor, plan: Plan) -> Vec<String> {
        self.admit(actor, plan).unwrap().approvals.iter().map(ToString::to_string).collect()
    }

    fn blueprint(&self) -> &Blueprint {
        self.last_seen.blueprint.as_ref().unwrap()
    }

    fn request(&self) -> &Request {
        self.request.as_ref().unwrap()
    }

    fn context(&self, operation: Operation) -> crate::catalog::ExprContext {
        let target = self.live.target_or_null();
        render::change_context(&self.catalog, &self.live.resource, target, operation, member().as_requester())
    }

    fn render(&self, plan: Plan, inputs: &Value) -> Result<Plan> {
        let blueprint = self.blueprint();
        plan.rendered(
            &self.catalog,
            blueprint,
            &blueprint.inputs,
            inputs,
            self.live.resource.monthly_cost,
            Vec::new(),
        )
    }

    fn create(&self, inputs: &str) -> Plan {
        let plan = Plan::for_new_resource(
            OFFERING,
            Placement::of(&self.live.resource),
            self.context(Operation::Create),
        );
        self.render(Plan { resource_id: self.live.resource.id, ..plan }, &value(inputs)).unwrap()
    }

    fn try_revise(&self, operation: Operation, patch: &Value) -> Result<Plan> {
        let resource = &self.live.resource;
        let mut inputs = resource.inputs.clone();
        json_patch::merge(&mut inputs, patch);
        let plan = Plan { revision: resource.revision + 1, ..self.plan(operation) };
        self.render(plan, &inputs)?.applied_over(&self.live, &self.catalog, false)
    }

    fn update(&self, patch: &str) -> Plan {
        self.try_revise(Operation::Update, &value(patch)).unwrap()
    }

    fn plan(&self, operation: Operation) -> Plan {
        Plan::on(&self.live.resource, operation, self.context(operation))
    }

    fn reapply(&self) -> Plan {
        Plan::reapplication(&self.live, &self.catalog, self.context(Operation::Reapply))
    }

    fn delete(&self) -> Plan {
        let objects = self.live.objects.iter().map(|(object, _)| object.clone()).collect();
        Plan::deletion(&self.live.resource, objects, self.context(Operation::Delete))
    }

    /// Changes the live target, as kubectl would.
    fn drift(&mut self, spec: &str) {
        json_patch::merge(self.live.objects[0].1.as_mut().unwrap(), &json!({"spec": value(spec)}));
    }

    fn state(&self) -> ResourceState {
        let Resource { phase, revision, managed, protected, expires_at, .. } = self.live.resource;
        let open_request = self.request.clone().filter(|request| !request.is_final);
        ResourceState {
            phase,
            revision,
            managed,
            protected,
            expires_at,
            expired: false,
            open_request,
            users: self.users.clone(),
            is_stack: false,
            stack: None,
        }
    }

    fn facts<'a>(&'a self, resource: Option<&'a ResourceState>) -> Facts<'a> {
        Facts {
            catalog: &self.catalog,
            clusters: &self.clusters,
            listing: self.catalog.offerings.get(OFFERING),
            last_seen: Some(&self.last_seen.offering.spec),
            resource,
        }
    }

    fn admit(&self, actor: &Actor, mut plan: Plan) -> Result<Plan> {
        let is_new = self.request.as_ref().is_none_or(Request::never_created);
        let state = (!is_new).then(|| self.state());
        admit(actor, &plan, self.facts(state.as_ref()))?.apply_to(&mut plan);
        Ok(plan)
    }

    fn submit(&mut self, actor: &Actor, plan: Plan) -> Result<()> {
        let plan = self.admit(actor, plan)?;
        if plan.operation.is_immediate() {
            self.live.resource.protected = plan.operation == Operation::Protect;
        } else {
            self.request = Some(stored(&plan, actor));
        }
        Ok(())
    }

    fn apply(&mut self, event: &Event) -> Result<()> {
        let next = super::lifecycle::next(self.request(), event)?;
        if let Some(phase) = super::lifecycle::resource_phase(self.request(), next.state) {
            self.live.resource.phase = phase;
        }
        set_progress(self.request.as_mut().unwrap(), next);
        Ok(())
    }

    fn approve(&mut self, actor: &Actor) -> Result<()> {
        let (person_id, capacity) = super::approvals::decider(actor, self.request())?;
        let event = Event::Approve(capacity);
        if super::lifecycle::next(self.request(), &event)?.state == State::Queued {
            let plan =
                Plan::of_request(self.request(), &self.live.resource, self.context(self.request().operation));
            recheck(&plan, self.facts(Some(&self.state())))?;
        }
        self.apply(&event)?;
        let decision = Decision {
            person_id,
            name: String::new(),
            approved: true,
            break_glass: false,
            comment: None,
            at: Time::UNIX_EPOCH,
        };
        self.request.as_mut().unwrap().decisions.push(decision);
        Ok(())
    }

    fn fail(&mut self) -> Result<()> {
        self.apply(&Event::Fail(FailureCode::RefusedByCluster.because("No.")))
    }

    fn retry(&mut self, actor: &Actor) -> Result<()> {
        super::lifecycle::can_retry(self.request())?;
        let plan =
            Plan::of_request(self.request(), &self.live.resource, self.context(self.request().operation));
        let plan = self.admit(actor, plan)?;
        self.apply(&Event::Retry { approvals: plan.approvals, has_checks_to_run: false })?;
        self.request.as_mut().unwrap().terms = plan.terms;
        Ok(())
    }

    fn deliver(&mut self) {
        let request = self.request.as_mut().unwrap();
        request.steps_done = request.steps.len();
        let resource = &mut self.live.resource;
        self.live.objects.clear();
        for step in &request.steps {
            let Some(manifest) = step.manifest() else { continue };
            let object = Object {
                resource_id: resource.id,
                cluster: resource.cluster.clone(),
                reference: step.object.clone(),
                role: step.role,
                manifest: manifest.clone(),
                uid: Some(step.object.name.clone()),
                awaited_generation: None,
                claimed_at: Time::UNIX_EPOCH,
                recheck_at: None,
                observed: ObservedState::default(),
            };
            self.live.objects.push((object, Some(manifest.clone())));
        }
        if let Some(revised) = &request.revises {
            resource.inputs = revised.inputs.clone();
            resource.revision = request.revision;
            resource.monthly_cost = request.monthly_cost;
        }
        self.apply(&Event::Deliver).unwrap();
    }
}

/// The request that submitting the plan would store.
fn stored(plan: &Plan, actor: &Actor) -> Request {
    let Progress { state, approvals, approvals_left, withdrawn, error } = super::lifecycle::start(plan);
    Request {
        id: plan.id,
        operation: plan.operation,
        state,
        is_final: state.is_final(),
        is_orphaning: plan.removal() == Some(super::Removal::Orphan),
        offering: plan.offering.clone(),
        team: plan.placement.team.clone(),
        name: plan.name.clone(),
        cluster: plan.placement.cluster.clone(),
        namespace: plan.placement.namespace.clone(),
        stage: plan.stage.clone(),
        inputs: plan.inputs.clone(),
        reason: None,
        requested_by: actor.who.clone(),
        triggered_by: actor.triggered_by.clone(),
        resource_id: plan.resource_id,
        revision: plan.revision,
        manifests: plan.manifests.clone(),
        monthly_cost: plan.monthly_cost,
        terms: plan.terms.clone(),
        approvals,
        approvals_left,
        decisions: Vec::new(),
        checks: Vec::new(),
        awaiting_since: Time::UNIX_EPOCH,
        error,
        outcome: None,
        delayed_by: None,
        created_at: Time::UNIX_EPOCH,
        finished_at: None,
        steps: plan.steps.clone(),
        steps_done: 0,
        attempts: 0,
        last_attempt_failed: false,
        withdrawn,
        revises: plan.revises.clone(),
        sent_on: None,
        person: actor.person,
        context: RequestContext::default(),
        is_unreadable: false,
    }
}

fn set_progress(request: &mut Request, progress: Progress) {
    let Progress { state, approvals, approvals_left, withdrawn, error } = progress;
    *request = Request {
        state,
        is_final: state.is_final(),
        approvals,
        approvals_left,
        withdrawn,
        error,
        ..request.clone()
    };
}
