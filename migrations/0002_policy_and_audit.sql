alter table people
    add groups_withheld boolean not null default false,
    add offboarded_at timestamptz;

create table sign_in_attempts (
    hash bytea primary key,
    next text not null,
    created_at timestamptz not null default clock()
);

alter table tokens
    add team text,
    add scope text not null,
    -- The maker's groups at the time. A personal token keeps those that its owner still has.
    add groups text[] not null,
    add expires_at timestamptz not null,
    add used_at timestamptz,
    add revoked_at timestamptz;
create index on tokens (maker_id);

-- A removed offering still says whether deleting its resources needs approval.
alter table catalog_entries add removed boolean not null default false;

alter table resources add monthly_cost double precision;

alter table requests
    -- The requester, or the maker of the team token that asked.
    add person_id uuid references people,
    add monthly_cost double precision,
    add approvals jsonb not null default '[]',
    add team_approvals_left integer not null default 0,
    add platform_approvals_left integer not null default 0,
    add approved_at timestamptz,
    add ready_at timestamptz;
create index on requests (created_at);
create index on requests (id) where state = 'awaiting_approval';
create index on requests (id) where state = 'failed';

create table decisions (
    request_id uuid not null references requests,
    person_id uuid not null references people,
    name text not null,
    approved boolean not null,
    comment text,
    at timestamptz not null default clock(),
    primary key (request_id, person_id)
);

-- The requests that wait for one person's decision.
create function inbox(person uuid, is_admin boolean, approver_of text[]) returns table (id uuid) language sql stable as $$
    select r.id from requests r
    where r.state = 'awaiting_approval' and r.person_id is distinct from person
      and (is_admin or (r.team_approvals_left > 0 and r.team = any(approver_of)))
      and not exists (select from decisions d where d.request_id = r.id and d.person_id = person)
$$;

-- A row without an offering pauses them all.
create table pauses (
    offering text,
    paused_by text not null,
    reason text,
    at timestamptz not null default clock()
);
create unique index on pauses (coalesce(offering, ''));

alter table audit
    add source text,
    add call_id uuid,
    add token_id uuid,
    -- A keyed hash of the entry, made by its writer. Without it the sealer would bless a forged entry.
    add signature bytea;

-- Ids commit out of order, so the chain has an order of its own.
create table audit_seals (
    position bigint primary key,
    audit_id bigint not null unique,
    seal bytea not null
);

create table audit_unsealed (audit_id bigint primary key);

create function refuse_change() returns trigger language plpgsql as $$
begin
    raise exception '% is insert-only', tg_table_name;
end $$;

create trigger insert_only before update or delete or truncate on audit execute function refuse_change();
create trigger insert_only before update or delete or truncate on audit_seals execute function refuse_change();
