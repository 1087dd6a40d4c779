-- A replica that is still running locks a resource before its objects and requests. So does this, or they could deadlock.
lock table resources in exclusive mode;

-- What a retry needs in order to evaluate the offering's expressions again.
alter table requests add context jsonb not null default '{}';

-- Whether the recheck at `look_at` may change the object's health. Earlier versions set `look_at` a day back instead.
alter table objects add urgent boolean not null default false;
update objects set urgent = true, look_at = now() where look_at < now() - interval '1 hour';
create index objects_rechecks on objects (cluster, api_group, kind, urgent desc, look_at) where look_at is not null;

-- The next two functions each state a rule for every query that needs it. They return sets, so PostgreSQL inlines them.

-- The pauses that hold an offering's deliveries, checks and expiry.
create function pauses_of(offering_name text) returns setof pauses language sql stable as $$
    select * from pauses where offering is null or offering = offering_name
$$;

-- The resources that refer to a resource, or would through an open request. They keep it from being deleted.
create function users_of(used uuid) returns table (id uuid, offering text, name text) language sql stable as $$
    select id, offering, name from resources
    where refers_to <> '{}' and refers_to @> array[used] and phase <> 'deleted' and id <> used
    union all
    select resource_id, offering, name from requests
    where finished_at is null and revises -> 'refers_to' ? used::text and resource_id <> used
$$;
