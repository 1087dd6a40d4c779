-- A replica that is still running locks a resource before its requests. So does this, or they could deadlock.
lock table resources in exclusive mode;

-- Running totals, so that quotas and the admin overview need not count every resource. A change adds a row
-- instead of updating one, so writers never wait for each other. A total is the sum of the rows with its key.
create table tallies (
    what text not null,
    key text[] not null,
    amount numeric not null,
    folded boolean not null default false
);
create index on tallies (what, (key[1]));
create index on tallies (what) where not folded;

-- What one resource adds to the totals.
create function tallied(r resources) returns table (what text, key text[], amount numeric) language sql immutable as $$
    select what, key, amount from (values
        ('resources', array[r.team, r.offering], 1, r.managed),
        ('cost', array[r.team, r.offering], r.monthly_cost::numeric, r.managed and r.monthly_cost <> 0),
        ('health', array[r.health, r.phase, r.cluster, r.api_group, r.kind], 1, true),
        ('behind', array[r.offering], 1, r.phase = 'live' and r.behind is not null)
    ) shares (what, key, amount, counts)
    where counts and r.phase <> 'deleted' and not r.finished
$$;

create function tally_resource() returns trigger language plpgsql as $$
begin
    insert into tallies
    select what, key, sum(amount)
    from (select * from tallied(new) union all select what, key, -amount from tallied(old)) shares
    group by what, key having sum(amount) <> 0;
    return null;
end $$;

create trigger tally after insert or delete on resources for each row execute function tally_resource();
create trigger tally_change after update on resources for each row
when ((old.team, old.offering, old.phase, old.health, old.managed, old.finished, old.monthly_cost, old.behind)
      is distinct from (new.team, new.offering, new.phase, new.health, new.managed, new.finished, new.monthly_cost, new.behind))
execute function tally_resource();

create function tally_request() returns trigger language plpgsql as $$
begin
    insert into tallies values ('requests', array[to_char(new.created_at at time zone 'UTC', 'YYYY-MM-DD')], 1);
    return null;
end $$;

create trigger tally after insert on requests for each row execute function tally_request();

-- Leaves one row for each total. One caller at a time does it, and the others need not.
create function fold_tallies() returns void language sql as $$
    with taken as (delete from tallies
                   where (select pg_try_advisory_xact_lock(hashtext('automat.tallies')))
                     and (what, key) in (select what, key from tallies where not folded)
                   returning *)
    insert into tallies select what, key, sum(amount), true from taken group by what, key having sum(amount) <> 0
$$;

insert into tallies
select what, key, sum(amount), true from resources r, tallied(r) group by what, key
union all
select 'requests', array[to_char(created_at at time zone 'UTC', 'YYYY-MM-DD')], count(*), true from requests group by 2;

-- Where a request is delivered: its repository, or else its cluster.
create function lane(terms jsonb, cluster text) returns text language sql immutable as $$
    select coalesce(terms #>> '{git,destination,url}', cluster)
$$;

create index on requests (lane(terms, cluster), due_at) where state in ('queued', 'awaiting_merge');
create index on requests (state, id);
create index on requests (offering, id);
create index on requests (name, id);
create index on requests (cluster, id) where cluster <> 'local';
create index on requests (requester_id, id);
create index on requests (requester_name, id);
create index on requests (approved_at) where approved_at is not null;
create index on requests (ready_at) where ready_at is not null;

create index on resources (health, id);
create index on resources (offering, id);
create index on resources (name);
create index on resources (cluster, id) where cluster <> 'local';
create index on resources (id) where finished;
create index on resources (health_since)
where phase <> 'deleted' and ((health in ('failed', 'degraded', 'missing') and not finished) or reappeared or phase = 'deleting');

-- Without the extension a search still works, by reading every name.
do $$
begin
    create extension if not exists pg_trgm;
    create index resources_search on resources using gin ((name || ' ' || offering) gin_trgm_ops) with (gin_pending_list_limit = 256);
exception when insufficient_privilege or feature_not_supported or undefined_file or undefined_object then
    raise warning 'Search has no index, because pg_trgm cannot be used: %', sqlerrm;
end $$;
