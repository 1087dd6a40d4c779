-- A pause can be limited to a cluster and to a stage too. Null means all.
alter table pauses add cluster text, add stage text;
drop index pauses_coalesce_idx;
create unique index on pauses (coalesce(offering, ''), coalesce(cluster, ''), coalesce(stage, ''));

-- The pauses that hold a resource's deliveries, checks and expiry.
create function pauses_of(offering_name text, resource uuid) returns setof pauses language sql stable as $$
    select * from pauses p
    where (p.offering is null or p.offering = offering_name)
      and (p.cluster is null or p.cluster = (select cluster from resources where id = resource))
      and (p.stage is null or p.stage = (select stage_of(team, cluster, namespace) from resources where id = resource))
$$;

create table announcements (
    id uuid primary key,
    text text not null,
    starts_at timestamptz not null,
    ends_at timestamptz not null,
    author text not null
);

-- It has been opened. Everything up to the person's `read_up_to` is read too.
alter table recipients add is_read boolean not null default false;

-- Whether a resource needs attention in this way. A component's bad health is left to its stack.
create function needs_attention(what text, phase text, health text, health_since timestamptz, is_component boolean,
                                reappeared boolean, drift jsonb, warned boolean) returns boolean language sql stable as $$
    select case what
        when 'unhealthy' then phase <> 'deleted' and not is_component
            and (health in ('failed', 'degraded', 'missing') or reappeared or (phase = 'deleting' and health_since < clock() - interval '5 minutes'))
        when 'drifted' then phase = 'live' and drift <> '[]'
        when 'expiring' then phase = 'live' and warned
    end
$$;
create index on resources (id) where phase = 'live' and drift <> '[]';
create index on resources (id) where phase = 'live' and warned;

-- The requests that need attention in this way. A failure counts for 14 days, or until a later request for the same name.
create function requests_needing_attention(what text) returns table (id uuid, team text) language sql stable as $$
    select id, team from requests where what = 'delayed' and state in ('queued', 'awaiting_merge') and delayed_by is not null
    union all
    select id, team from requests r
    where what = 'failed' and state = 'failed' and finished_at > clock() - interval '14 days'
      and not exists (select from requests later where later.id > r.id
                        and (later.team, later.offering, later.name, later.cluster) = (r.team, r.offering, r.name, r.cluster)
                        and (select count(distinct namespace) from resources where id in (later.resource_id, r.resource_id)) = 1)
$$;

-- A text by which resources sort as they do by that column. Those without a value come last in either direction.
create function sort_key(resource uuid, by_column text, descending boolean) returns text language sql stable as $$
    select coalesce(descending::int || case by_column
        when 'name' then name
        when 'team' then team
        when 'stage' then stage_of(team, cluster, namespace)
        when 'owner' then lower(owner_name)
        when 'cost' then to_char(monthly_cost * 100, 'FM000000000000000000')
        when 'expiry' then to_char(expires_at at time zone 'UTC', 'YYYYMMDDHH24MISS')
        when 'health' then to_char(array_position(array['failed', 'missing', 'degraded', 'unknown', 'deleting', 'pending', 'progressing',
                                                        'suspended', 'ready', 'succeeded'], health), 'FM00')
    end, (not descending)::int::text)
    from resources where id = resource
$$;
