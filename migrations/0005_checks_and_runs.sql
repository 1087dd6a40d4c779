-- A run that has come to its end. It is no longer live, and does not count against a quota.
alter table resources add finished boolean not null default false;
alter table objects add finished boolean not null default false;

-- When a request began to wait for approval, if that was after its checks.
alter table requests add awaiting_since timestamptz;

-- One attempt at one check. It is also the work item that makes, follows and removes its object.
create table checks (
    id bigint generated always as identity primary key,
    request_id uuid not null references requests,
    name text not null,
    spec jsonb not null,
    state text not null,
    message text not null default '',
    uid text,
    started_at timestamptz,
    finished_at timestamptz,
    -- Null once its object has been removed.
    due_at timestamptz default now()
);
create index on checks (request_id, id);
create index on checks (due_at) where due_at is not null;
