-- PostgreSQL would plan this trigger's statement anew for each row, which takes longer than running it.
alter function tally_resource() set plan_cache_mode = force_generic_plan;

-- With room on its page, a row that changes in no indexed column needs no new index entries.
alter table resources set (fillfactor = 80);
alter table objects set (fillfactor = 80);

-- The observer looks for urgent rechecks every second, and thousands of others can be waiting.
create index objects_urgent_rechecks on objects (look_at) where urgent;
