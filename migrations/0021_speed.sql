-- PostgreSQL would plan this trigger's statement anew for each row, which takes longer than running it.
alter function tally_resource() set plan_cache_mode = force_generic_plan;

-- With room on its page, a row that changes in no indexed column needs no new index entries.
alter table resources set (fillfactor = 80);
alter table objects set (fillfactor = 80);

-- The observer looks for urgent rechecks every second, and thousands of others can be waiting.
create index objects_urgent_rechecks on objects (look_at) where urgent;

-- Normally no kind is stale. The `exists` then keeps a list of resources from reading every object.
create or replace view stale_companions as
select distinct on (resource_id) resource_id, since, cause
from (select o.resource_id, s.since, s.cause
      from stale_kinds s join objects o using (cluster, api_group, kind) where o.role = 'companion'
      union all
      select r.parent_id, s.since, s.cause
      from stale_kinds s join objects o using (cluster, api_group, kind) join resources r on r.id = o.resource_id
      where r.parent_id is not null and r.phase = 'live' and o.role in ('target', 'companion')) stale
where exists (select from stale_kinds)
order by resource_id, since;
