-- The forms that people have sent, so that sending one twice acts once.
create table submissions (
    -- A keyed hash of the person, the path and the form's content.
    key bytea primary key,
    -- False while the first one is being handled.
    is_done boolean not null default false,
    -- The page that it led to.
    location text,
    created_at timestamptz not null default now()
);

-- True for a deleted resource whose objects were left in the cluster.
alter table resources add orphaned boolean not null default false;
update resources set orphaned = true
where phase = 'deleted' and reason = 'The portal has let go of it. Its objects were left in the cluster.';
