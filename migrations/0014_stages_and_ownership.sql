-- A replica that is still running locks a resource before its objects and requests. So does this, or they could deadlock.
lock table resources in exclusive mode;

-- Each team's stages, as its stored copy has them. Those of a removed team stay, for its history.
create table stages (
    team text not null,
    cluster text not null,
    namespace text not null,
    name text not null,
    primary key (team, cluster, namespace)
);

create function record_stages() returns trigger language plpgsql as $$
begin
    delete from stages where team = new.name;
    insert into stages
    select new.name, coalesce(stage ->> 'cluster', 'local'), stage ->> 'namespace', stage ->> 'name'
    from jsonb_path_query(new.object, '$.spec.stages[*] ? (exists(@.name) && exists(@.namespace))') stage
    on conflict do nothing;
    return null;
end $$;

create trigger record_stages after insert or update of object on catalog_entries for each row
when (new.kind = 'Team') execute function record_stages();

update catalog_entries set object = object where kind = 'Team';

create function stage_of(team_name text, cluster_name text, namespace_name text) returns text language sql stable as $$
    select name from stages where (team, cluster, namespace) = (team_name, cluster_name, namespace_name)
$$;

alter table resources
    -- A person, or the team token that requested it.
    add owner_id uuid,
    add owner_name text,
    add labels jsonb not null default '{}',
    add idle_since timestamptz,
    -- When it stopped costing anything: it was deleted, or it is a run that ended.
    add ended_at timestamptz;

update resources r
set (owner_id, owner_name) = (select requester_id, requester_name from requests
                              where resource_id = r.id and r.managed and operation in ('create', 'adopt') order by id desc limit 1),
    ended_at = case when phase = 'deleted' or finished then health_since end;

create function record_end() returns trigger language plpgsql as $$
begin
    new.ended_at = case when new.phase = 'deleted' or new.finished then coalesce(old.ended_at, clock()) end;
    return new;
end $$;

create trigger record_end before update of phase, finished on resources for each row execute function record_end();

create index on resources (owner_id, id) where phase <> 'deleted';
create index on resources (team, cluster, namespace) where phase <> 'deleted';
create index on resources (idle_since) where idle_since is not null;
create index on resources using gin (labels) where labels <> '{}';

alter table objects add idle boolean not null default false;

-- A resource that has passed to another team. Its cost until then stays with the earlier one.
create table transfers (
    resource_id uuid not null references resources,
    from_team text not null,
    at timestamptz not null default clock()
);
create index on transfers (resource_id);

create table shares (
    person_id uuid not null references people,
    resource_id uuid not null references resources,
    until timestamptz not null,
    primary key (person_id, resource_id)
);
create index on shares (resource_id);

alter table requests
    add group_approvals_left jsonb not null default '[]',
    -- When a request that was retried had first changed the cluster. Its cost counts from then.
    add took_effect_at timestamptz;
create index on requests (id) where state = 'awaiting_approval' and group_approvals_left <> '[]';

alter table decisions add break_glass boolean not null default false;

-- The requests that wait for one person's decision. The earlier form, without groups, stays for running replicas.
create function inbox(person uuid, is_admin boolean, approver_of text[], in_groups text[], in_teams text[]) returns table (id uuid)
language sql stable as $$
    select r.id
    from (select id, person_id from requests
          where (is_admin or approver_of <> '{}') and state = 'awaiting_approval'
            and (platform_approvals_left > 0 and is_admin or team_approvals_left > 0 and (is_admin or team = any(approver_of)))
          union
          select id, person_id from requests
          where state = 'awaiting_approval' and group_approvals_left <> '[]'
            and exists (select from jsonb_array_elements(group_approvals_left) entry
                        where entry -> 'groups' ?| in_groups and (entry -> 'members_only' <> 'true' or is_admin or team = any(in_teams)))) r
    where r.person_id is distinct from person
      and not exists (select from decisions d where d.request_id = r.id and d.person_id = person)
$$;

-- A guest gets a notification without being in its team: an approver from a group, or someone with a share.
alter table recipients add is_guest boolean not null default false;

-- The policy whose webhook it goes to.
alter table dispatches add policy text;

alter table audit add stage text;
