use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{PgConnection, types::Json};
use utoipa::{IntoParams, ToSchema};

use super::{
    Page, PersonId, RequestId, ResourceId, Result, Time, Window,
    checks::Check,
    decisions::Decision,
    people::{Who, WhoKind},
    steps::{Revised, Step, Terms},
    words,
};
use crate::{catalog::Requirement, crd::Audience, values::in_words};

words! {
    pub enum Operation {
        Create,
        Update,
        Delete,
        Action,
        Extend,
        Protect,
        Unprotect,
        /// Undoes drift, or makes a missing object again.
        Reapply,
        AcceptDrift,
        Adopt,
    }
}

impl Operation {
    /// Whether it concerns the portal's records alone, and so is carried out as it is submitted.
    pub fn is_immediate(self) -> bool {
        matches!(self, Self::Extend | Self::Protect | Self::Unprotect)
    }
}

impl Request {
    /// As in "the request to … it".
    pub fn verb(&self) -> String {
        match (self.operation, &self.terms.action) {
            (Operation::Action, Some(action)) => format!("run {action} on"),
            (Operation::Update | Operation::AcceptDrift, _) => "change".into(),
            (operation, _) => operation.to_string(),
        }
    }

    pub fn failed_in_delivery(&self) -> bool {
        self.state == State::Failed
            && self.checks.iter().all(|check| check.state == super::checks::CheckState::Passed)
    }

    /// Such as "Create orders" or "Rotate password: orders".
    pub fn title(&self) -> String {
        match (self.operation, &self.terms.action) {
            (Operation::Action, Some(action)) => format!("{}: {}", in_words(action), self.name),
            (Operation::Update, _) => format!("Change {}", self.name),
            (operation, _) => format!("{} {}", in_words(&operation.to_string()), self.name),
        }
    }
}

words! {
    pub enum State {
        /// Its checks are running.
        Checking,
        AwaitingApproval,
        Queued,
        /// Its pull request is open.
        AwaitingMerge,
        /// The cluster, or Git, took it.
        Delivered,
        Rejected,
        Cancelled,
        /// Nobody decided in time.
        Lapsed,
        Failed,
    }
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Checking | Self::AwaitingApproval | Self::Queued | Self::AwaitingMerge)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Request {
    pub id: RequestId,
    pub operation: Operation,
    pub state: State,
    /// Whether the state will stay as it is.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub offering: String,
    pub team: String,
    pub name: String,
    pub cluster: String,
    #[schema(value_type = Object)]
    pub inputs: Value,
    pub reason: Option<String>,
    pub requested_by: Who,
    pub resource_id: ResourceId,
    pub revision: i32,
    /// What is applied, the target first.
    #[schema(value_type = Vec<Object>)]
    pub manifests: Vec<Value>,
    pub monthly_cost: Option<f64>,
    #[serde(flatten)]
    pub terms: Terms,
    /// Who must agree, and the conditions that asked for them.
    pub approvals: Vec<Requirement>,
    pub approvals_left: ApprovalsLeft,
    pub decisions: Vec<Decision>,
    /// The latest attempt at each.
    pub checks: Vec<Check>,
    /// When it began to wait for approval.
    #[serde(skip)]
    pub awaiting_since: Time,
    pub error: Option<Failure>,
    /// What holds up a queued request.
    pub delayed_by: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Time>,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub steps_done: usize,
    #[serde(skip)]
    pub attempts: i32,
    /// Its pull request is to be closed.
    #[serde(skip)]
    pub withdrawn: bool,
    #[serde(skip)]
    pub revises: Option<Revised>,
    /// The version of the object that an earlier attempt sent a patch for.
    #[serde(skip)]
    pub sent_on: Option<String>,
    /// The requester, or the maker of the team token that asked.
    #[serde(skip)]
    pub person: Option<PersonId>,
}

/// How many more people of each audience must approve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ApprovalsLeft {
    pub team: i32,
    pub platform: i32,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub team: Option<String>,
    pub offering: Option<String>,
    pub name: Option<String>,
    pub cluster: Option<String>,
    pub state: Option<State>,
    /// The requester's id or name.
    pub requested_by: Option<String>,
    /// A time in RFC 3339, or a day, from its start in UTC.
    #[serde(default, deserialize_with = "super::times::since")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// A time in RFC 3339, or a day, to its end in UTC.
    #[serde(default, deserialize_with = "super::times::until")]
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
}

macro_rules! requests {
    ($rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"select id, operation as "operation: Operation", state as "state: State", offering, team, name, cluster,
                      inputs, reason, requester_id, requester_name, requester_kind as "requester_kind: WhoKind",
                      resource_id, revision, steps as "steps: Json<Vec<Step>>", steps_done, attempts, withdrawn,
                      error as "error: Json<Failure>", delayed_by, created_at, finished_at, monthly_cost,
                      person_id as "person_id: PersonId", approvals as "approvals: Json<Vec<Requirement>>",
                      team_approvals_left, platform_approvals_left, terms as "terms: Json<Terms>", revises as "revises: Json<Revised>", sent_on,
                      coalesce(awaiting_since, created_at) as "awaiting_since!",
                      (select coalesce(jsonb_agg(c order by c.name), '[]')
                       from (select distinct on (name) name, spec ->> 'title' as title, state, message, started_at, finished_at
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
        |row| Request {
            id: row.id.into(),
            operation: row.operation,
            state: row.state,
            is_final: row.state.is_final(),
            offering: row.offering,
            team: row.team,
            name: row.name,
            cluster: row.cluster,
            inputs: row.inputs,
            reason: row.reason,
            requested_by: Who { id: row.requester_id, name: row.requester_name, kind: row.requester_kind },
            resource_id: row.resource_id.into(),
            revision: row.revision,
            manifests: row.steps.iter().filter_map(Step::body).cloned().collect(),
            terms: row.terms.0,
            revises: row.revises.map(|revises| revises.0),
            sent_on: row.sent_on,
            monthly_cost: row.monthly_cost,
            approvals: row.approvals.0,
            approvals_left: ApprovalsLeft {
                team: row.team_approvals_left,
                platform: row.platform_approvals_left,
            },
            decisions: row.decisions.0,
            checks: row.checks.0,
            awaiting_since: row.awaiting_since,
            person: row.person_id,
            error: row.error.map(|error| error.0),
            delayed_by: row.delayed_by,
            created_at: row.created_at,
            finished_at: row.finished_at,
            steps: row.steps.0,
            steps_done: row.steps_done.try_into().unwrap_or_default(),
            attempts: row.attempts,
            withdrawn: row.withdrawn,
        }
    };
}

pub async fn get(db: &mut PgConnection, id: RequestId) -> Result<Option<Request>> {
    Ok(requests!("where id = $1", id.0).fetch_optional(db).await?.map(request!()))
}

pub async fn lock(db: &mut PgConnection, id: RequestId) -> Result<Request> {
    requests!("where id = $1 for no key update of requests", id.0).fetch_one(db).await.map(request!())
}

/// The open request if there is one, else the one that ended last. Immediate ones do not count.
pub async fn latest(db: &mut PgConnection, resource: ResourceId) -> Result<Option<Request>> {
    let query = requests!(
        "where resource_id = $1 and operation not in ('extend', 'protect', 'unprotect') order by finished_at desc nulls first, id desc limit 1",
        resource.0
    );
    Ok(query.fetch_optional(db).await?.map(request!()))
}

/// Newest first: by id, or within a span of time by time, so that one index both finds and sorts.
/// `teams` is `None` for someone who sees them all.
pub async fn list(
    db: &mut PgConnection,
    teams: Option<&[String]>,
    filter: &Filter,
    window: Window<RequestId>,
) -> Result<Page<Request>> {
    let query = requests!(
        "where ($1::text[] is null or team = any($1)) and ($2::text is null or team = $2)
           and ($3::text is null or offering = $3) and ($4::text is null or name = $4) and ($12::text is null or cluster = $12)
           and ($5::text is null or state = $5) and ($6::text is null or requester_name = $6 or requester_id = $11)
           and ($7::timestamptz is null or created_at >= $7) and ($8::timestamptz is null or created_at < $8)
           and ($9::uuid is null or case when coalesce($7, $8) is null then id < $9
                                         else (created_at, id) < ((select created_at from requests where id = $9), $9) end)
         order by case when coalesce($7, $8) is not null then created_at end desc, id desc limit $10",
        teams,
        filter.team,
        filter.offering,
        filter.name,
        filter.state as _,
        filter.requested_by,
        filter.since,
        filter.until,
        window.after as _,
        window.fetch(),
        filter.requested_by.as_ref().and_then(|requester| requester.parse::<uuid::Uuid>().ok()),
        filter.cluster,
    );
    let rows = query.fetch_all(db).await?;
    Ok(window.page(rows.into_iter().map(request!()).collect(), |request| request.id))
}

/// Whose decision a waiting request can take.
pub struct Decider {
    pub person: PersonId,
    pub is_admin: bool,
    pub approver_of: Vec<String>,
}

/// The requests that wait for this person, oldest first.
pub async fn inbox(
    db: &mut PgConnection,
    decider: &Decider,
    window: Window<RequestId>,
) -> Result<Page<Request>> {
    let query = requests!(
        "where id in (select id from inbox($1, $2, $3)) and ($4::uuid is null or id > $4) order by id limit $5",
        decider.person.0,
        decider.is_admin,
        &decider.approver_of,
        window.after as _,
        window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?.into_iter().map(request!()).collect(), |request| request.id))
}

pub async fn waiting_since_before(
    db: &mut PgConnection,
    patience: std::time::Duration,
) -> Result<Vec<Request>> {
    let query = requests!(
        "where state = 'awaiting_approval' and coalesce(awaiting_since, created_at) < clock() - make_interval(secs => $1) limit 100",
        patience.as_secs_f64()
    );
    Ok(query.fetch_all(db).await?.into_iter().map(request!()).collect())
}

pub async fn open_of(db: &mut PgConnection, requester: PersonId) -> Result<Vec<Request>> {
    let query =
        requests!("where finished_at is null and requester_id = $1 order by resource_id", requester.0);
    Ok(query.fetch_all(db).await?.into_iter().map(request!()).collect())
}

/// Recent failures that nothing has overtaken: no later request for the resource, or for its name.
pub async fn unresolved_failures(db: &mut PgConnection, limit: i64) -> Result<Vec<Request>> {
    let query = requests!(
        "where state = 'failed' and finished_at > clock() - interval '14 days'
           and not exists (select from requests later where later.id > requests.id
                           and (later.team, later.offering, later.name, later.cluster) = (requests.team, requests.offering, requests.name, requests.cluster))
         order by id desc limit $1",
        limit,
    );
    Ok(query.fetch_all(db).await?.into_iter().map(request!()).collect())
}

pub async fn set_approvals_left(db: &mut PgConnection, id: RequestId, left: ApprovalsLeft) -> Result<()> {
    sqlx::query!(
        "update requests set team_approvals_left = $2, platform_approvals_left = $3, approved_at = case when $2 = 0 and $3 = 0 then clock() end where id = $1",
        id.0,
        left.team,
        left.platform,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A new resource that has not been healthy yet.
pub struct Wait {
    pub since: Time,
    /// The median, in seconds, of the offering's latest twenty. `None` with fewer than three.
    pub usual: Option<f64>,
}

pub async fn wait_for_readiness(
    db: &mut PgConnection,
    resource: &super::resources::Resource,
) -> Result<Option<Wait>> {
    sqlx::query_as!(
        Wait,
        r#"select finished_at as "since!",
                  (select percentile_cont(0.5) within group (order by extract(epoch from took)::float8)
                   from (select ready_at - finished_at as took from requests where offering = $2 and ready_at is not null
                         order by id desc limit 20) latest having count(*) >= 3) as usual
           from requests where resource_id = $1 and operation = 'create' and state = 'delivered' and ready_at is null"#,
        resource.id.0,
        resource.offering,
    )
    .fetch_optional(db)
    .await
}

/// Notes when a new resource first became healthy. True if that is now.
pub async fn mark_ready(db: &mut PgConnection, resource: ResourceId) -> Result<bool> {
    let marked = sqlx::query!("update requests set ready_at = clock() where resource_id = $1 and operation = 'create' and state = 'delivered' and ready_at is null", resource.0).execute(db).await?;
    Ok(marked.rows_affected() > 0)
}

pub struct New<'a> {
    pub person: Option<PersonId>,
    pub monthly_cost: Option<f64>,
    pub approvals: &'a [Requirement],
    pub id: RequestId,
    pub resource_id: ResourceId,
    pub operation: Operation,
    pub state: State,
    pub inputs: &'a Value,
    pub reason: Option<&'a str>,
    pub revision: i32,
    pub requester: &'a Who,
    pub steps: &'a [Step],
    pub terms: &'a Terms,
    pub revises: Option<&'a Revised>,
}

pub async fn insert(db: &mut PgConnection, new: &New<'_>) -> Result<()> {
    sqlx::query!(
        "insert into requests (id, resource_id, offering, team, name, cluster, operation, state, inputs, reason, revision,
                               requester_id, requester_name, requester_kind, steps, person_id, monthly_cost, approvals,
                               team_approvals_left, platform_approvals_left, terms, revises, finished_at)
         select $1, id, offering, team, name, cluster, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, case when $19 then clock() end
         from resources where id = $2",
        new.id.0,
        new.resource_id.0,
        new.operation as _,
        new.state as _,
        new.inputs,
        new.reason,
        new.revision,
        new.requester.id,
        new.requester.name,
        new.requester.kind as _,
        json!(new.steps),
        new.person as _,
        new.monthly_cost,
        json!(new.approvals),
        Requirement::people(new.approvals, Audience::Team),
        Requirement::people(new.approvals, Audience::Platform),
        json!(new.terms),
        new.revises.map(|revises| json!(revises)),
        new.state.is_final(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Moves a request to a state, and takes it from any worker that holds it.
pub async fn set_state(
    db: &mut PgConnection,
    id: RequestId,
    state: State,
    error: Option<&Failure>,
) -> Result<()> {
    sqlx::query!(
        "update requests set state = $2, error = $3, finished_at = case when $4 then clock() end,
                             lease = null, due_at = now(), attempts = 0, delayed_by = null, sent_on = null,
                             awaiting_since = case when $2 = 'awaiting_approval' then clock() else awaiting_since end
         where id = $1",
        id.0,
        state as _,
        error.map(|error| json!(error)),
        state.is_final(),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_git(db: &mut PgConnection, id: RequestId, git: &super::steps::InGit) -> Result<()> {
    sqlx::query!("update requests set terms = jsonb_set(terms, '{git}', $2) where id = $1", id.0, json!(git))
        .execute(db)
        .await?;
    Ok(())
}
