alter table resources
    add protected boolean not null default false,
    add expires_at timestamptz,
    add warn_at timestamptz,
    add warned boolean not null default false,
    -- The request to delete it has been made.
    add expired boolean not null default false,
    -- The resources that its inputs name. They stay for as long as it does.
    add refers_to uuid[] not null default '{}',
    -- The version of its offering that it was last compared with, and how it differs from that.
    add offering_version text not null default '',
    add behind text,
    add constraint protected_or_expiring check (not protected or expires_at is null);
create index on resources (warn_at) where phase = 'live' and not warned and warn_at is not null;
create index on resources (expires_at) where phase = 'live' and warned and not expired;
create index on resources (offering, offering_version) where phase = 'live' and managed;
create index on resources (id) where phase = 'live' and behind is not null;
create index on resources using gin (refers_to) where refers_to <> '{}';

alter table requests
    add terms jsonb not null default '{}',
    -- What the resource becomes, where the request makes a revision.
    add revises jsonb,
    -- The version of the object that a patch was sent for, noted before it is sent.
    add sent_on text;
update requests set revises = jsonb_build_object('inputs', inputs) where operation in ('create', 'adopt', 'accept_drift');

alter table objects
    add generation bigint,
    -- The generation that an action's patch gave it.
    add awaited_generation bigint,
    -- The actions that its state allows.
    add actions text[] not null default '{}',
    add claimed_at timestamptz not null default clock();

-- When lifetimes were last looked at. A gap means that the portal was down.
create table expiry_round (
    only_row boolean primary key default true check (only_row),
    at timestamptz not null
);
insert into expiry_round (at) values (now());
