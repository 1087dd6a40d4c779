alter table people
    add wants_email boolean not null default true,
    add read_up_to bigint not null default 0;
create index on people using gin (groups);

-- Its team has been told of trouble, and not yet of recovery.
alter table resources add in_trouble boolean not null default false;

-- What has just happened, written by the transaction that caused it. A burst of them becomes one notification.
create table notices (
    id bigint generated always as identity primary key,
    team text not null,
    event text not null,
    cause text not null,
    audience jsonb not null,
    item jsonb not null,
    at timestamptz not null default now()
);

create table notifications (
    id bigint generated always as identity primary key,
    team text not null,
    event text not null,
    -- The first few of `count`.
    items jsonb not null,
    count integer not null,
    at timestamptz not null default clock()
);
create index on notifications (at);

create table recipients (
    person_id uuid not null references people,
    notification_id bigint not null references notifications on delete cascade,
    primary key (person_id, notification_id)
);
create index on recipients (notification_id);

-- A notification on its way to one webhook, or to one person's mailbox.
create table dispatches (
    id uuid primary key,
    notification_id bigint not null references notifications on delete cascade,
    webhook text,
    person_id uuid references people,
    -- Dispatches for one receiver go one at a time.
    receiver text not null,
    state text not null default 'queued',
    attempts integer not null default 0,
    outcome text,
    due_at timestamptz not null default clock(),
    sending_until timestamptz
);
create index on dispatches (receiver, due_at) where state = 'queued';
create index on dispatches (notification_id);
