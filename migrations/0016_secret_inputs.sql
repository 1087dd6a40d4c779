-- A secret input's value, encrypted, from its request's submission until that request ends.
create table request_secrets (
    request_id uuid not null references requests on delete cascade,
    name text not null,
    sealed bytea not null,
    primary key (request_id, name)
);

-- Whether an outdated resource's inputs no longer fit its offering. Clearing the version has each one compared again.
alter table resources add update_refused boolean not null default false;
update resources set offering_version = '' where behind is not null;
