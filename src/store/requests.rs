//! Requests, each read together with its decisions and the latest run of each check.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{PgConnection, types::Json};
use strum::VariantArray;
use utoipa::IntoParams;

use super::{Matching, Page, Result, Window};
use crate::{
    catalog::Requirement,
    model::{
        ActionOutcome, Actor, ApprovalsLeft, Check, Decision, Failure, GroupApprovals, Operation, PersonId,
        Plan, Reference, Removal, Request, RequestContext, RequestId, Resource, ResourceId, State, Step,
        Terms, Time, Who, WhoKind, lifecycle::Progress, live::LiveChange, text_enum,
    },
    values,
};

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub team: Option<String>,
    pub offering: Option<String>,
    pub name: Option<String>,
    pub cluster: Option<String>,
    pub stage: Option<String>,
    pub state: Option<State>,
    /// The requester's id, name or email address, or `me`.
    pub requested_by: Option<String>,
    /// A time in RFC 3339, or a day, from its start in UTC.
    #[serde(default, deserialize_with = "super::times::since")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// A time in RFC 3339, or a day, to its end in UTC.
    #[serde(default, deserialize_with = "super::times::until")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
    /// `failed` has those of the last 14 days with no later request for the same name. `delayed` has those whose delivery keeps failing.
    #[param(inline)]
    pub attention: Option<Attention>,
    /// How `name` and `requested_by` are compared. Left out: `exact`. With `part`, any part of a name matches, in any case.
    #[serde(rename = "match")]
    #[param(inline)]
    pub matching: Option<Matching>,
}

text_enum! {
    #[schema(as = RequestAttention)]
    pub enum Attention {
        Failed,
        Delayed,
    }
}

macro_rules! requests {
    ($rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"select id, operation as "operation: Operation", state as "state: State", offering, team, name, cluster,
                      inputs, reason, requester_id, requester_name, requester_kind as "requester_kind: WhoKind",
                      resource_id, revision, steps, steps_done, attempts, withdrawn,
                      error as "error: Json<Failure>", outcome as "outcome: Json<ActionOutcome>", delayed_by, created_at, finished_at, monthly_cost,
                      person_id as "person_id: PersonId", approvals as "approvals: Json<Vec<Requirement>>",
                      team_approvals_left, platform_approvals_left, terms, revises, context, sent_on, triggered_by,
                      group_approvals_left as "group_approvals_left: Json<Vec<GroupApprovals>>",
                      (select namespace from resources where id = resource_id) as "namespace!",
                      (select stage_of(team, cluster, namespace) from resources where id = resource_id) as stage,
                      exists (select from pauses_of(requests.offering, requests.resource_id)) as "is_paused!",
                      coalesce(awaiting_since, created_at) as "awaiting_since!",
                      (select coalesce(jsonb_agg(c order by c.name), '[]')
                       from (select distinct on (name) name, spec ->> 'title' as title, state, message, started_at, finished_at,
                                    (select min(pod) from check_logs where check_id = checks.id) as pod
                             from checks where request_id = requests.id order by name, id desc) c) as "checks!: Json<Vec<Check>>",
                      (select coalesce(jsonb_agg(d order by d.at), '[]') from decisions d where d.request_id = requests.id)
                          as "decisions!: Json<Vec<Decision>>"
               from requests "# + $rest
            $(, $argument)*
        )
    };
}

macro_rules! request {
    () => {
        |row| {
            let mut is_unreadable = false;
            let steps: Vec<Step> = parse_or_default(row.steps, &mut is_unreadable);
            let context: RequestContext = parse_or_default(row.context, &mut is_unreadable);
            let terms: Terms = parse_or_default(row.terms, &mut is_unreadable);
            let is_paused = row.state == State::Queued && row.is_paused;
            Request {
                id: row.id.into(),
                operation: row.operation,
                state: row.state,
                is_final: row.state.is_final(),
                is_orphaning: !is_unreadable
                    && Removal::of(row.operation, &steps, &terms) == Some(Removal::Orphan),
                offering: row.offering,
                team: row.team,
                name: row.name,
                cluster: row.cluster,
                namespace: row.namespace,
                stage: row.stage,
                inputs: row.inputs,
                reason: row.reason,
                requested_by: Who {
                    id: row.requester_id,
                    name: row.requester_name,
                    kind: row.requester_kind,
                    subject: context.subject.clone(),
                },
                triggered_by: row.triggered_by,
                resource_id: row.resource_id.into(),
                revision: row.revision,
                manifests: steps.iter().filter_map(Step::body).cloned().collect(),
                terms,
                revises: parse_or_default(row.revises.unwrap_or_default(), &mut is_unreadable),
                context,
                sent_on: row.sent_on,
                monthly_cost: row.monthly_cost,
                approvals: row.approvals.0,
                approvals_left: ApprovalsLeft {
                    team: row.team_approvals_left,
                    platform: row.platform_approvals_left,
                    groups: row.group_approvals_left.0,
                },
                decisions: row.decisions.0,
                checks: row.checks.0,
                awaiting_since: row.awaiting_since,
                person: row.person_id,
                error: row.error.map(|error| error.0),
                outcome: row.outcome.map(|outcome| outcome.0),
                last_attempt_failed: row.delayed_by.is_some(),
                delayed_by: if is_paused {
                    Some("It waits, because delivery is paused.".into())
                } else {
                    row.delayed_by
                },
                created_at: row.created_at,
                finished_at: row.finished_at,
                steps,
                steps_done: row.steps_done.try_into().unwrap_or_default(),
                attempts: row.attempts,
                withdrawn: row.withdrawn,
                is_unreadable,
            }
        }
    };
}

/// One request that cannot be parsed must not break every list that contains it.
fn parse_or_default<T: serde::de::DeserializeOwned + Default>(stored: Value, has_failed: &mut bool) -> T {
    serde_json::from_value(stored).unwrap_or_else(|_| {
        *has_failed = true;
        T::default()
    })
}

/// Fails if the row is missing. Use [`find`] for an id from a user.
pub async fn get(db: &mut PgConnection, id: RequestId) -> Result<Request> {
    find(db, id).await?.ok_or(sqlx::Error::RowNotFound)
}

pub async fn find(db: &mut PgConnection, id: RequestId) -> Result<Option<Request>> {
    Ok(requests!("where id = $1", id.0).fetch_optional(db).await?.map(request!()))
}

pub async fn lock(db: &mut PgConnection, id: RequestId) -> Result<Request> {
    requests!("where id = $1 for no key update of requests", id.0).fetch_one(db).await.map(request!())
}

pub async fn open(db: &mut PgConnection, resource: ResourceId) -> Result<Option<Request>> {
    Ok(requests!("where resource_id = $1 and finished_at is null", resource.0)
        .fetch_optional(db)
        .await?
        .map(request!()))
}

/// Much cheaper than [`open`].
pub async fn open_state(db: &mut PgConnection, resource: ResourceId) -> Result<Option<State>> {
    sqlx::query_scalar!(
        r#"select state as "state: State" from requests where resource_id = $1 and finished_at is null"#,
        resource.0
    )
    .fetch_optional(db)
    .await
}

/// The open request if there is one, else the one that ended last. Of those that have ended, it ignores
/// the ones that changed only Automat's own records.
pub async fn latest(db: &mut PgConnection, resource: ResourceId) -> Result<Option<Request>> {
    let immediate = Operation::VARIANTS.iter().filter(|operation| operation.is_immediate());
    let immediate: Vec<_> = immediate.map(ToString::to_string).collect();
    let query = requests!(
        "where resource_id = $1 and (operation <> all($2) or finished_at is null) order by finished_at desc nulls first, id desc limit 1",
        resource.0,
        &immediate
    );
    Ok(query.fetch_optional(db).await?.map(request!()))
}

/// Lists the requests that the actor can see, newest first. With a time range it sorts by time instead of id, so that one index both filters
/// and sorts. The requests in `also` are listed whatever their team.
pub async fn list(
    db: &mut PgConnection,
    actor: &Actor,
    also: Option<&[RequestId]>,
    filter: &Filter,
    window: Window<RequestId>,
) -> Result<Page<Request>> {
    let requester_ids = match filter.requested_by.as_deref().map(str::trim) {
        Some(email) if email.contains('@') => super::people::ids_with_email(db, email).await?,
        other => Vec::from_iter(other.and_then(|id| id.parse().ok())),
    };
    let (name, name_pattern) = Matching::split(filter.matching, filter.name.as_deref());
    // Looking up an id needs no search.
    let is_known = !requester_ids.is_empty();
    let (requester, requester_pattern) =
        Matching::split(filter.matching.filter(|_| !is_known), filter.requested_by.as_deref());
    let teams = actor.visible_teams();
    let also: Option<Vec<_>> = also.map(|ids| ids.iter().map(|id| id.0).collect());
    let query = requests!(
        "where ($1::text[] is null or team = any($1) or $14::uuid[] is not null and id = any($14)) and ($2::text is null or team = $2)
           and ($3::text is null or offering = $3) and ($4::text is null or name = $4) and ($12::text is null or cluster = $12)
           and ($5::text is null or state = $5) and ($6::text is null or requester_name = $6 or requester_id = any($11))
           and ($18::text is null or resource_id in (select id from resources where name || ' ' || offering like $18 and name like $18))
           and ($19::text is null or requester_name ilike $19 or requester_id in (select id from people where email ilike $19))
           and ($20::text is null or id in (select id from requests_needing_attention($20)))
           and ($13::text is null or resource_id in (select r.id from resources r join stages s using (team, cluster, namespace) where s.name = $13))
           and ($15::text[] is null and $16::text[] is null and $17::uuid is null
                or exists (select from reachable($15, $16, $17) allowed where allowed.id = resource_id))
           and ($7::timestamptz is null or created_at >= $7) and ($8::timestamptz is null or created_at < $8)
           and ($9::uuid is null or case when coalesce($7, $8) is null then id < $9
                                         else (created_at, id) < ((select created_at from requests where id = $9), $9) end)
         order by case when coalesce($7, $8) is not null then created_at end desc, id desc limit $10",
        teams.as_deref(),
        filter.team,
        filter.offering,
        name,
        filter.state as _,
        requester,
        filter.since,
        filter.until,
        window.after as _,
        window.fetch(),
        &requester_ids,
        filter.cluster,
        filter.stage,
        also.as_deref(),
        actor.limits.offerings.as_deref(),
        actor.limits.stages.as_deref(),
        actor.only_creator(),
        name_pattern,
        requester_pattern,
        filter.attention as _,
    );
    window.page_by_size(query.map(request!()).fetch(db), |request| request.id, footprint).await
}

/// Each manifest is held twice, since its step has it too.
fn footprint(request: &Request) -> usize {
    values::footprint(&request.inputs) + 2 * request.manifests.iter().map(values::footprint).sum::<usize>()
}

/// A person who can approve or reject requests.
pub struct Decider {
    pub person: PersonId,
    pub is_admin: bool,
    pub approver_of: Vec<String>,
    pub groups: Vec<String>,
    pub teams: Vec<String>,
    pub aliases: Vec<String>,
}

impl Decider {
    /// `None` for a team token or a token with limits, which can decide on no request.
    pub fn of(actor: &Actor) -> Option<Self> {
        let person = actor.as_person().filter(|_| actor.has_no_limits())?;
        Some(Self {
            person,
            is_admin: actor.admin,
            approver_of: actor.approver_of(),
            groups: actor.groups.clone(),
            teams: actor.teams.keys().cloned().collect(),
            aliases: actor.aliases.clone(),
        })
    }
}

/// The requests that wait for the actor's decision, oldest first.
pub async fn inbox(db: &mut PgConnection, actor: &Actor, window: Window<RequestId>) -> Result<Page<Request>> {
    let Some(decider) = Decider::of(actor) else { return Ok(Page { items: Vec::new(), next: None }) };
    let query = requests!(
        "where id in (select id from inbox($1, $2, $3, $6, $7, $8)) and ($4::uuid is null or id > $4) order by id limit $5",
        decider.person.0,
        decider.is_admin,
        &decider.approver_of,
        window.after as _,
        window.fetch(),
        &decider.groups,
        &decider.teams,
        &decider.aliases,
    );
    window.page_by_size(query.map(request!()).fetch(db), |request| request.id, footprint).await
}

pub async fn inbox_ids(db: &mut PgConnection, actor: &Actor) -> Result<Vec<RequestId>> {
    let Some(decider) = Decider::of(actor) else { return Ok(Vec::new()) };
    sqlx::query_scalar!(
        r#"select id as "id!: RequestId" from inbox($1, $2, $3, $4, $5, $6)"#,
        decider.person.0,
        decider.is_admin,
        &decider.approver_of,
        &decider.groups,
        &decider.teams,
        &decider.aliases,
    )
    .fetch_all(db)
    .await
}

pub async fn awaiting_longer_than(
    db: &mut PgConnection,
    timeout: std::time::Duration,
) -> Result<Vec<Request>> {
    let query = requests!(
        "where state = 'awaiting_approval' and coalesce(awaiting_since, created_at) < clock() - make_interval(secs => $1) limit 100",
        timeout.as_secs_f64()
    );
    Ok(query.fetch_all(db).await?.into_iter().map(request!()).collect())
}

pub async fn open_of(db: &mut PgConnection, requester: PersonId) -> Result<Vec<Request>> {
    let query =
        requests!("where finished_at is null and requester_id = $1 order by resource_id", requester.0);
    Ok(query.fetch_all(db).await?.into_iter().map(request!()).collect())
}

/// How long a new resource has waited to become healthy.
pub struct ReadinessWait {
    pub since: Time,
    pub usual: Option<f64>,
}

pub async fn wait_for_readiness(db: &mut PgConnection, resource: &Resource) -> Result<Option<ReadinessWait>> {
    let query = sqlx::query_scalar!(
        r#"select finished_at as "since!" from requests
           where resource_id = $1 and operation = 'create' and state = 'delivered' and ready_at is null"#,
        resource.id.0,
    );
    let Some(since) = query.fetch_optional(&mut *db).await? else { return Ok(None) };
    let usual = usual_waits(db, std::slice::from_ref(&resource.offering)).await?.remove(&resource.offering);
    Ok(Some(ReadinessWait { since, usual }))
}

/// The median seconds from delivery to ready, over each offering's latest 20 resources. One with fewer than 3 is left out.
pub async fn usual_waits(db: &mut PgConnection, offerings: &[String]) -> Result<HashMap<String, f64>> {
    let query = sqlx::query!(
        r#"select wanted as "offering!", percentile_cont(0.5) within group (order by extract(epoch from took)::float8) as "median!"
           from unnest($1::text[]) wanted,
                lateral (select ready_at - finished_at as took from requests where offering = wanted and ready_at is not null
                         order by id desc limit 20) latest
           group by wanted having count(took) >= 3"#,
        offerings,
    );
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (row.offering, row.median)).collect())
}

/// Records when a new resource first became healthy. Returns false if that was already recorded.
pub async fn mark_ready(db: &mut PgConnection, resource: ResourceId) -> Result<bool> {
    let marked = sqlx::query!("update requests set ready_at = clock() where resource_id = $1 and state = 'delivered' and ready_at is null
                                 and (operation = 'create' or (operation = 'reapply' and steps -> 0 ->> 'effect' = 'create'))", resource.0).execute(db).await?;
    Ok(marked.rows_affected() > 0)
}

pub async fn insert(
    db: &mut PgConnection,
    plan: &Plan,
    requester: &Actor,
    progress: &Progress,
) -> Result<()> {
    let person = match (requester.person, &requester.triggered_by) {
        (None, Some(alias)) => super::people::only_one_with_alias(db, alias).await?,
        (person, _) => person,
    };
    let context = RequestContext {
        requester: requester.as_requester(),
        is_by_admin: requester.overrides_as_admin(),
        subject: requester.who.subject.clone(),
        action: plan.action.as_ref().map(|run| run.call.clone()),
    };
    sqlx::query!(
        "insert into requests (id, resource_id, offering, team, name, cluster, operation, state, inputs, reason, revision,
                               requester_id, requester_name, requester_kind, steps, person_id, monthly_cost, approvals,
                               team_approvals_left, platform_approvals_left, terms, revises, context, finished_at, group_approvals_left,
                               triggered_by)
         select $1, id, offering, team, name, cluster, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
                case when $20 then clock() end, $21, $22
         from resources where id = $2",
        plan.id.0,
        plan.resource_id.0,
        plan.operation as _,
        progress.state as _,
        plan.inputs,
        plan.reason,
        plan.revision,
        requester.who.id,
        requester.who.name,
        requester.who.kind as _,
        json!(plan.steps),
        person as _,
        plan.monthly_cost,
        json!(progress.approvals),
        progress.approvals_left.team,
        progress.approvals_left.platform,
        json!(plan.terms),
        plan.revises.as_ref().map(|revises| json!(revises)),
        json!(context),
        progress.state.is_final(),
        json!(progress.approvals_left.groups),
        requester.triggered_by,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The only statement that changes a request's state. Call it through `Portal::transition`.
///
/// It takes the request from any worker that holds it, except while a worker follows its pull request.
pub async fn set_progress(db: &mut PgConnection, id: RequestId, progress: &Progress) -> Result<()> {
    sqlx::query!(
        "update requests
         set state = $2, finished_at = case when $3 then clock() end, error = $4, withdrawn = $5,
             took_effect_at = coalesce(took_effect_at, case when steps_done > 0 then finished_at end),
             approvals = $6, team_approvals_left = $7, platform_approvals_left = $8, group_approvals_left = $9,
             approved_at = case when $7::int + $8::int > 0 or $9::jsonb <> '[]' then null
                                when team_approvals_left + platform_approvals_left > 0 or group_approvals_left <> '[]' then clock() else approved_at end,
             awaiting_since = case when $2 = 'awaiting_approval' and state <> $2 then clock() else awaiting_since end,
             lease = case when $2 = 'awaiting_merge' then lease end,
             attempts = case when $2 = 'awaiting_merge' then attempts else 0 end,
             delayed_by = case when $2 = 'awaiting_merge' then delayed_by end,
             due_at = case when $2 = 'awaiting_merge' and (lease is not null or not $5) then due_at else now() end,
             sent_on = null
         where id = $1",
        id.0,
        progress.state as _,
        progress.state.is_final(),
        progress.error.as_ref().map(|error| json!(error)),
        progress.withdrawn,
        json!(progress.approvals),
        progress.approvals_left.team,
        progress.approvals_left.platform,
        json!(progress.approvals_left.groups),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_terms(db: &mut PgConnection, id: RequestId, terms: &Terms) -> Result<()> {
    sqlx::query!("update requests set terms = $2 where id = $1", id.0, json!(terms)).execute(db).await?;
    Ok(())
}

/// Adds to a request's record of the live values that it changes. Only the worker that delivers it may call this.
pub async fn record_live_changes(db: &mut PgConnection, id: RequestId, changes: &[LiveChange]) -> Result<()> {
    let mut terms = get(db, id).await?.terms;
    terms.record(changes);
    set_terms(db, id, &terms).await
}

/// Records the outcome on the request whose action created `object`.
pub async fn set_outcome(
    db: &mut PgConnection,
    resource: ResourceId,
    object: &Reference,
    outcome: &ActionOutcome,
) -> Result<()> {
    let step = json!([{"role": "product", "object": {"kind": object.kind.target.kind, "name": object.name}}]);
    sqlx::query!(
        "update requests set outcome = $3
         where id = (select id from requests where resource_id = $1 and steps @> $2 order by id desc limit 1)",
        resource.0,
        step,
        json!(outcome),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Whether the resource has been adopted, or is being adopted.
pub async fn is_adopted(db: &mut PgConnection, resource: ResourceId) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from requests where resource_id = $1 and operation = 'adopt') as "is_adopted!""#,
        resource.0
    );
    query.fetch_one(db).await
}

/// Whether the resource began with a request, and was not found in the cluster.
pub async fn was_created(db: &mut PgConnection, resource: ResourceId) -> Result<bool> {
    sqlx::query_scalar!(r#"select exists (select from requests where resource_id = $1 and operation = 'create') as "exists!""#, resource.0)
        .fetch_one(db)
        .await
}
