-- When Automat removes the files of a finished run from Git, so that the sync does not run it again.
alter table resources add column retire_at timestamptz;
create index on resources (retire_at) where retire_at is not null and phase = 'live';

-- The end of each container's log, for a check that has failed. The check's pod is deleted, and these go after a week.
create table check_logs (
    check_id bigint not null references checks,
    pod text not null,
    container text not null,
    position integer not null,
    log bytea not null,
    saved_at timestamptz not null default clock(),
    primary key (check_id, container)
);
