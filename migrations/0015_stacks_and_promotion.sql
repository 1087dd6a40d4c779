-- A replica that is still running locks a resource before its objects and requests. So does this, or they could deadlock.
lock table resources in exclusive mode;

alter table resources
    add is_stack boolean not null default false,
    -- The stack that it is a component of, and its name there.
    add parent_id uuid references resources,
    add component text,
    -- A component that runs to an end. It is replaced to run again, so its stack's protection leaves it out.
    add is_run boolean not null default false,
    -- Whether its last health was `succeeded`. This outlasts the object, which a TTL removes.
    add succeeded boolean not null default false,
    add promoted_from jsonb;

create index on resources (parent_id) where parent_id is not null;
-- A stack has no object that would claim its name.
create unique index one_stack_of_a_name on resources (cluster, namespace, name) where is_stack and phase <> 'deleted';

-- How far each stack has come with its latest delivered request. Write it only under the stack's lock.
create table rollouts (
    stack_id uuid primary key references resources,
    progress jsonb not null
);

-- A reason to look at a stack again. Rows are only added and taken, so a component never waits for its stack's lock.
create table stack_wakeups (
    id bigint generated always as identity primary key,
    stack_id uuid not null,
    due_at timestamptz not null default now()
);
create index on stack_wakeups (stack_id);

-- What a component will cost once its stack has got to it. Quota counts this already.
create table reservations (
    resource_id uuid primary key,
    stack_id uuid not null,
    monthly_cost double precision not null
);
create index on reservations (stack_id);

-- A stack shows the sum of its components' costs, and only those count.
create or replace function tallied(r resources) returns table (what text, key text[], amount numeric) language sql immutable as $$
    select what, key, amount from (values
        ('resources', array[r.team, r.offering], 1, r.managed),
        ('cost', array[r.team, r.offering], r.monthly_cost::numeric, r.managed and r.monthly_cost <> 0 and not r.is_stack),
        ('health', array[r.health, r.phase, r.cluster, r.api_group, r.kind], 1, true),
        ('behind', array[r.offering], 1, r.phase = 'live' and r.behind is not null)
    ) shares (what, key, amount, counts)
    where counts and r.phase <> 'deleted' and not r.finished
$$;

-- A stack is in use while something outside it refers to one of its components.
create function with_components(resource uuid) returns table (id uuid) language sql stable as $$
    select resource union all select id from resources where parent_id = resource and phase <> 'deleted'
$$;

create or replace function users_of(used uuid) returns table (id uuid, offering text, name text) language sql stable as $$
    select id, offering, name from resources
    where refers_to <> '{}' and refers_to && array(select id from with_components(used)) and phase <> 'deleted'
      and id <> used and parent_id is distinct from used
    union all
    select resource_id, offering, name from requests
    where finished_at is null and revises -> 'refers_to' ?| array(select id::text from with_components(used))
      and resource_id <> all(array(select id from with_components(used)))
$$;

-- A stack's health is also not current while that of a component is not.
create or replace view stale_companions as
select distinct on (resource_id) resource_id, since, cause
from (select o.resource_id, s.since, s.cause
      from stale_kinds s join objects o using (cluster, api_group, kind) where o.role = 'companion'
      union all
      select r.parent_id, s.since, s.cause
      from stale_kinds s join objects o using (cluster, api_group, kind) join resources r on r.id = o.resource_id
      where r.parent_id is not null and r.phase = 'live' and o.role in ('target', 'companion')) stale
order by resource_id, since;
