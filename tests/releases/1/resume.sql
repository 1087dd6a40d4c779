-- Makes it seem that no time has passed since the dump. Runs before any migration.
select now() - :'recorded_at' as elapsed \gset
select format('create or replace function clock() returns timestamptz language sql stable as %L',
              format('select now() - interval %L', :'elapsed')) \gexec
update requests set due_at = due_at + :'elapsed';
update objects set look_at = look_at + :'elapsed';
update observer set renewed_at = now(), expires_at = now();
update expiry_round set at = now();
