-- The resources that have a backup schedule, for the metric of their last good backups.
create index on resources (id) where outputs ? 'next_backup' and phase = 'live';

-- Expiry is held after the database has been restored from a dump, until an admin has reviewed what is due.
create table expiry_hold (
    only_row boolean primary key default true check (only_row),
    since timestamptz,
    -- The transaction that wrote this row. A restore copies the row in another one, so this then differs from xmin.
    written_by xid not null
);
insert into expiry_hold (written_by) values (pg_current_xact_id()::xid);
