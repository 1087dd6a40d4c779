alter table resources
    add managed boolean not null default true,
    -- Its object carries the id of a resource that was deleted. It may be a restore.
    add reappeared boolean not null default false,
    add drift jsonb not null default '[]';

alter table objects
    add drift jsonb not null default '[]',
    -- A line that says more than `reason`, from children, events and the usual time.
    add explanation text,
    -- The child whose health is this object's, as KIND/NAME.
    add follows text;
create index on objects (namespace, follows) where follows is not null;

create index on requests (offering, id) where ready_at is not null;

-- An entry that stands for several says how many, and when the last one was.
alter table timeline
    add repeats integer not null default 0,
    add last_at timestamptz;
