-- The last known state of the object that a request's action created.
alter table requests add outcome jsonb;

update requests r set outcome = jsonb_build_object('object', o.kind || ' ' || o.name, 'health', o.health, 'reason', o.reason)
from objects o
where o.resource_id = r.resource_id and o.role = 'product' and o.health is not null
  and r.steps @> jsonb_build_array(jsonb_build_object('role', 'product', 'object', jsonb_build_object('kind', o.kind, 'name', o.name)));

-- A flapping resource sends no notice for each change. It sends one for the health that it settles in.
alter table resources add notice_withheld boolean not null default false;
create index on resources (health_since) where notice_withheld;

-- The resources whose target is watched, but one of whose companions is not.
create view stale_companions as
select distinct on (o.resource_id) o.resource_id, s.since, s.cause
from stale_kinds s join objects o using (cluster, api_group, kind)
where o.role = 'companion'
order by o.resource_id, s.since;
