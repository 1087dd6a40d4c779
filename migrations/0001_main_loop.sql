-- Every deadline reads this clock, so that replicas agree on the time and a test can move it.
create function clock() returns timestamptz language sql stable as 'select now()';

create table people (
    id uuid primary key,
    issuer text not null,
    subject text not null,
    name text not null,
    email text,
    groups text[] not null,
    signed_in_at timestamptz not null default clock(),
    unique (issuer, subject)
);

create table sessions (
    hash bytea primary key,
    person_id uuid not null references people,
    created_at timestamptz not null default clock(),
    used_at timestamptz not null default clock()
);
create index on sessions (person_id);

create table tokens (
    id uuid primary key,
    hash bytea not null unique,
    name text not null,
    maker_id uuid not null references people,
    created_at timestamptz not null default clock()
);

-- The last seen Offerings and Teams, so that people keep their teams while the cluster is out of reach.
create table catalog_entries (
    kind text not null,
    name text not null,
    object jsonb not null,
    primary key (kind, name)
);

create table resources (
    id uuid primary key,
    offering text not null,
    team text not null,
    name text not null,
    cluster text not null,
    namespace text not null,
    api_group text not null,
    kind text not null,
    phase text not null,
    inputs jsonb not null,
    revision integer not null,
    observed_revision integer,
    health text not null,
    reason text not null,
    outputs jsonb not null default '{}',
    created_at timestamptz not null default clock(),
    health_since timestamptz not null default clock()
);
create index on resources (id) where phase <> 'deleted';
create index on resources (team, id) where phase <> 'deleted';

-- The objects of resources that are not deleted. A row is the claim on its name, and the observer's
-- latest word on the object.
create table objects (
    cluster text not null,
    api_group text not null,
    kind text not null,
    namespace text not null,
    name text not null,
    api_version text not null,
    plural text not null,
    resource_id uuid not null references resources,
    role text not null,
    manifest jsonb not null,
    uid text,
    revision integer,
    health text,
    reason text not null default '',
    outputs jsonb not null default '{}',
    -- When the observer should read the object again, whether or not a watch has spoken.
    look_at timestamptz,
    primary key (cluster, api_group, kind, namespace, name)
);
create index on objects (resource_id);
create index on objects (look_at) where look_at is not null;

create table requests (
    id uuid primary key,
    resource_id uuid not null references resources,
    operation text not null,
    state text not null,
    offering text not null,
    team text not null,
    name text not null,
    cluster text not null,
    inputs jsonb not null,
    reason text,
    revision integer not null,
    requester_id uuid not null,
    requester_name text not null,
    requester_kind text not null,
    steps jsonb not null,
    steps_done integer not null default 0,
    error jsonb,
    created_at timestamptz not null default clock(),
    finished_at timestamptz,
    -- The queue: a worker holds the request under `lease` until `due_at`.
    attempts integer not null default 0,
    lease uuid,
    due_at timestamptz not null default now(),
    delayed_by text
);
create unique index one_open_request on requests (resource_id) where finished_at is null;
create index on requests (due_at) where state = 'queued';
create index on requests (resource_id, id);
create index on requests (team, id);

create table idempotency_keys (
    caller_id uuid not null,
    route text not null,
    key text not null,
    body_hash bytea not null,
    request_id uuid not null references requests deferrable initially deferred,
    created_at timestamptz not null default clock(),
    primary key (caller_id, route, key)
);
create index on idempotency_keys (created_at);

create table timeline (
    id bigint generated always as identity primary key,
    resource_id uuid not null references resources,
    at timestamptz not null default clock(),
    kind text not null,
    message text not null,
    actor text,
    health text,
    request_id uuid references requests
);
create index on timeline (resource_id, id);

create table audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default clock(),
    action text not null,
    actor_id uuid not null,
    actor_name text not null,
    actor_kind text not null,
    team text,
    offering text,
    name text,
    resource_id uuid,
    request_id uuid,
    -- Not jsonb, which would rewrite the text that is signed.
    detail json not null
);
create index on audit (actor_id, id);
create index on audit (actor_name, id);
create index on audit (team, id);
create index on audit (offering, id);
create index on audit (resource_id, id);
create index on audit (action, id);
create index on audit (at);

-- One replica observes. Each of its writes checks the epoch, so a frozen one cannot write when it wakes.
create table observer (
    only_row boolean primary key default true check (only_row),
    epoch bigint not null,
    renewed_at timestamptz not null,
    expires_at timestamptz not null
);
insert into observer (epoch, renewed_at, expires_at) values (0, now(), now());

create table watches (
    cluster text not null,
    api_group text not null,
    kind text not null,
    lost_at timestamptz,
    cause text,
    primary key (cluster, api_group, kind)
);

-- The kinds whose stored health cannot be trusted just now.
create view stale_kinds as
select w.cluster, w.api_group, w.kind,
       coalesce(w.lost_at, o.renewed_at) as since,
       coalesce(w.cause, 'no replica of the portal is watching the cluster') as cause
from watches w, observer o
where w.lost_at is not null or o.expires_at < now();
