//! Reads resources as users see them.

use sqlx::PgConnection;

use super::Filter;
use crate::{
    crd::PolicyMatch,
    model::{Actor, Placement, Provenance, Resource, ResourceId, ownership::split_label},
    store::{Matching, Page, Result, Window, matching::like_pattern},
    values::footprint,
};

/// Selects resources as users see them: health is `unknown` while the watch of one of their kinds is not current.
macro_rules! resources {
    ($rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            Resource,
            r#"select id as "id!", offering as "offering!", team as "team!", name as "name!", cluster as "cluster!",
                      namespace as "namespace!", kind as "kind!", api_group as "api_group!", managed as "managed!", reappeared as "reappeared!", orphaned as "orphaned!", inputs as "inputs!",
                      (select s.name from stages s where (s.team, s.cluster, s.namespace) = (r.team, r.cluster, r.namespace)) as stage,
                      labels as "labels!: _", idle_since,
                      case when owner_id is not null then jsonb_build_object('id', owner_id, 'name', owner_name) end as "owner: _",
                      revision as "revision!", observed_revision, shown_health as "health!: _", shown_reason as "reason!",
                      outputs as "outputs!", drift as "drift!: _", monthly_cost,
                      parent_id as "parent_id: _", component, promoted_from as "promoted_from: _", is_stack as "is_stack!",
                      case when phase = 'deleted' then null when parent_id is null then expires_at
                           else (select expires_at from resources where id = r.parent_id) end as expires_at, warned and phase = 'live' as "expiring!",
                      git as "git: _", finished as "finished!", case when parent_id is null or is_run then protected else (select protected from resources where id = r.parent_id) end as "protected!",
                      case when phase = 'live' then behind end as behind, phase = 'live' and behind is not null and update_refused as "update_refused!",
                      phase = 'deleting' and health_since < clock() - interval '5 minutes' as "deletion_hangs!",
                      created_at as "created_at!", shown_since as "health_since!", phase as "phase!: _"
               from (select r.*,
                            case when s.since is null then r.health else 'unknown' end as shown_health,
                            coalesce('Out of touch since ' || to_char(s.since at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS')
                                     || ' UTC: ' || s.cause || '. It was last ' || r.health || '.', r.reason) as shown_reason,
                            coalesce(s.since, r.health_since) as shown_since
                     from resources r
                     left join stale_kinds k on (k.cluster, k.api_group, k.kind) = (r.cluster, r.api_group, r.kind)
                                            and r.phase = 'live'
                     left join stale_companions c on c.resource_id = r.id and r.phase = 'live'
                     cross join lateral (select coalesce(k.since, c.since) as since, coalesce(k.cause, c.cause) as cause) s) r "# + $rest
            $(, $argument)*
        )
    };
}

/// Fails if the row is missing. Use [`find`] for an id from a user.
pub async fn get(db: &mut PgConnection, id: ResourceId) -> Result<Resource> {
    find(db, id).await?.ok_or(sqlx::Error::RowNotFound)
}

pub async fn find(db: &mut PgConnection, id: ResourceId) -> Result<Option<Resource>> {
    resources!("where id = $1", id.0).fetch_optional(db).await
}

pub async fn with_ids(db: &mut PgConnection, ids: &[ResourceId]) -> Result<Vec<Resource>> {
    resources!("where id = any($1)", ids as _).fetch_all(db).await
}

/// The team's resources with this offering and name, in whichever stage.
pub async fn namesakes(db: &mut PgConnection, resource: &Resource) -> Result<Vec<Resource>> {
    resources!(
        "where (team, offering, name) = ($1, $2, $3) and phase <> 'deleted' order by id",
        resource.team,
        resource.offering,
        resource.name
    )
    .fetch_all(db)
    .await
}

/// Lists the resources that the actor can see. Equal ones are newest first.
pub async fn list(
    db: &mut PgConnection,
    actor: &Actor,
    filter: &Filter,
    window: Window<ResourceId>,
) -> Result<Page<Resource>> {
    let Filter { team, matching, without_components, .. } = filter.clone();
    let is_plain = *filter == Filter { team, matching, without_components, ..Filter::default() };
    match actor.visible_teams() {
        Some(mut teams) if is_plain && actor.shared.is_empty() && !actor.limits.narrow_reach() => {
            teams.retain(|team| filter.team.as_ref().is_none_or(|wanted| wanted == team));
            newest_of_teams(db, &teams, without_components, window).await
        }
        _ => filtered(db, actor, filter, window).await,
    }
}

/// The list that most people open. PostgreSQL must plan [`filtered`] for each use. It keeps this query's plan, because the
/// subqueries hide the parameters from the planner.
async fn newest_of_teams(
    db: &mut PgConnection,
    teams: &[String],
    without_components: bool,
    window: Window<ResourceId>,
) -> Result<Page<Resource>> {
    let query = resources!(
        "where id = any(array(
             select id from unnest((select $1::text[])) wanted (team), lateral (
                 select id from resources
                 where team = wanted.team and phase <> 'deleted' and not finished and (parent_id is null or not (select $2::bool))
                   and id < (select $3::uuid)
                 order by id desc limit (select $4::bigint)) newest
             order by id desc limit (select $4)))
         order by id desc",
        teams,
        without_components,
        window.after.map_or(uuid::Uuid::max(), |id| id.0),
        window.fetch(),
    );
    window.page_by_size(query.fetch(db), |resource| resource.id, memory_of).await
}

fn memory_of(resource: &Resource) -> usize {
    footprint(&resource.inputs) + footprint(&resource.outputs)
}

async fn filtered(
    db: &mut PgConnection,
    actor: &Actor,
    filter: &Filter,
    window: Window<ResourceId>,
) -> Result<Page<Resource>> {
    // Finished runs are hidden by default, unless the filter asks for a name or a health.
    let finished = match filter.finished {
        None if filter.name.is_none() && filter.health.is_none() && filter.parent.is_none() => Some(false),
        finished => finished,
    };
    let teams = actor.visible_teams();
    let owner = filter.owner.as_deref();
    let owner_id =
        if owner == Some("me") { Some(actor.who.id) } else { owner.and_then(|owner| owner.parse().ok()) };
    let (owner_name, owner_pattern) = Matching::split(filter.matching, owner.filter(|_| owner_id.is_none()));
    let (name, name_pattern) = Matching::split(filter.matching, filter.name.as_deref());
    let (label, value) = filter.label.as_deref().map(split_label).unzip();
    let query = resources!(
        "where (phase <> 'deleted' or $5 = 'deleted')
           and ($1::text[] is null or team = any($1) or $13::uuid[] is not null and id = any($13)) and ($2::text is null or team = $2)
           and ($14::text is null or (team, cluster, namespace) in (select team, cluster, namespace from stages where name = $14))
           and ($15::uuid is null or owner_id = $15) and ($16::text is null or owner_name = $16)
           and ($17::text is null or labels <> '{}' and labels ? $17 and ($18::text is null or labels ->> $17 = $18))
           and ($19::float8 is null or idle_since <= clock() - make_interval(secs => $19))
           and ($3::text is null or offering = $3) and ($4::text is null or name = $4) and ($11::text is null or cluster = $11)
           and ($5::text is null or case $5 when 'unknown' then shown_health = $5 else health = $5 and shown_health <> 'unknown' end)
           and ($6::text is null or name || ' ' || offering like $6 or $30::text[] is not null and offering = any($30))
           and ($10::bool is null or finished = $10) and ($12::bool is null or managed = $12) and ($20::uuid is null or parent_id = $20)
           and ($21::text[] is null and $22::text[] is null and $23::uuid is null
                or exists (select from reachable($21, $22, $23) allowed where allowed.id = r.id))
           and ($9::bool is null or (phase = 'live' and behind is not null) = $9)
           and ($24::text is null or name like $24) and ($25::text is null or owner_name ilike $25)
           and ($26::text is null or needs_attention($26, phase, health, health_since, parent_id is not null, reappeared, drift, warned))
           and (not $27 or parent_id is null or team <> all($1))
           and ($7::uuid is null or case when $28::text is null then id < $7
                                         when $29 then (sort_key(id, $28, $29), id) < (sort_key($7, $28, $29), $7)
                                         else (sort_key($7, $28, $29), id) < (sort_key(id, $28, $29), $7) end)
         order by case when $28 is not null and not $29 then sort_key(id, $28, $29) end,
                  case when $28 is not null and $29 then sort_key(id, $28, $29) end desc, id desc limit $8",
        teams.as_deref(),
        filter.team,
        filter.offering,
        name,
        filter.health as _,
        filter.q.as_deref().map(like_pattern),
        window.after as _,
        window.fetch(),
        filter.behind,
        finished,
        filter.cluster,
        filter.managed,
        Some(&actor.shared[..]).filter(|shared| !shared.is_empty()) as _,
        filter.stage,
        owner_id,
        owner_name,
        label,
        value.flatten(),
        filter.idle_for.map(|time| time.as_secs_f64()),
        filter.parent as _,
        actor.limits.offerings.as_deref(),
        actor.limits.stages.as_deref(),
        actor.only_creator(),
        name_pattern,
        owner_pattern,
        filter.attention as _,
        filter.without_components,
        filter.sort as _,
        filter.descending.unwrap_or_default(),
        Some(&filter.offerings_matching_q[..]).filter(|names| !names.is_empty()),
    );
    window.page_by_size(query.fetch(db), |resource| resource.id, memory_of).await
}

pub async fn provenance(db: &mut PgConnection, id: ResourceId) -> Result<Provenance> {
    sqlx::query_as!(
        Provenance,
        r#"select r.offering, stack.offering as "stack_offering?", stage_of(r.team, r.cluster, r.namespace) as stage,
                  coalesce(stack.creator_id, r.creator_id) as creator
           from resources r left join resources stack on stack.id = r.parent_id where r.id = $1"#,
        id.0
    )
    .fetch_one(db)
    .await
}

/// The components of these stacks, oldest first.
pub async fn components_of(db: &mut PgConnection, stacks: &[ResourceId]) -> Result<Vec<Resource>> {
    resources!("where parent_id = any($1) and phase <> 'deleted' order by id", stacks as _)
        .fetch_all(db)
        .await
}

pub async fn live_names(db: &mut PgConnection, place: &Placement, offering: &str) -> Result<Vec<String>> {
    sqlx::query_scalar!(
        "select name from resources where team = $1 and offering = $2 and (cluster, namespace) = ($3, $4) and phase = 'live' and managed order by name",
        place.team, offering, place.cluster, place.namespace
    )
    .fetch_all(db)
    .await
}

/// How many resources of this offering had the name in the place, before the resource `own`.
pub async fn predecessors(
    db: &mut PgConnection,
    place: &Placement,
    offering: &str,
    name: &str,
    own: ResourceId,
) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"select count(*) as "count!" from resources where (cluster, namespace, offering, name) = ($1, $2, $3, $4) and id < $5"#,
        place.cluster,
        place.namespace,
        offering,
        name,
        own.0,
    );
    query.fetch_one(db).await
}

/// The live resources that have no lifetime, among those that a policy matches. `offerings` has its categories resolved.
pub async fn without_lifetime(
    db: &mut PgConnection,
    matches: &PolicyMatch,
    offerings: &[String],
    window: Window<ResourceId>,
) -> Result<Page<Resource>> {
    let query = resources!(
        "where phase = 'live' and managed and not finished and expires_at is null and parent_id is null and offering = any($1)
           and ($2::text[] is null or team = any($2))
           and ($3::text[] is null or (team, cluster, namespace) in (select team, cluster, namespace from stages where name = any($3)))
           and ($4::uuid is null or id < $4) order by id desc limit $5",
        offerings,
        matches.teams.as_deref(),
        matches.stages.as_deref(),
        window.after as _,
        window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?, |resource| resource.id))
}
