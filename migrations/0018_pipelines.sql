alter table tokens
    -- The first characters of the secret. Null for the tokens that are older than this column.
    add prefix text,
    add limits jsonb not null default '{}';

-- The token, the trust entry or else the person that requested it. Null for older resources and for components.
alter table resources add creator_id uuid;

alter table people add other_names text[] not null default '{}';

-- The names by which a workload's token can name a person.
create function aliases_of(person people) returns text[] language sql immutable as $$
    select array(select lower(alias) from unnest(person.other_names || array[person.email, person.name, person.subject]) alias where alias is not null)
$$;

-- Who started the job that made the request, as its token names them.
alter table requests add triggered_by text;

-- The inbox without the requests that the person has triggered. `aliases` are their names in lowercase.
create function inbox(person uuid, is_admin boolean, approver_of text[], in_groups text[], in_teams text[], aliases text[])
returns table (id uuid) language sql stable as $$
    select waiting.id from inbox(person, is_admin, approver_of, in_groups, in_teams) waiting
    where coalesce((select lower(triggered_by) <> all(aliases) from requests where id = waiting.id), true)
$$;

-- The resources within a token's limits. A null limit allows all. A component counts as its stack too.
create function reachable(only_offerings text[], only_stages text[], only_creator uuid)
returns table (id uuid) language sql stable as $$
    select r.id from resources r left join resources stack on stack.id = r.parent_id
    where (only_offerings is null or r.offering = any(only_offerings) or stack.offering = any(only_offerings))
      and (only_stages is null or stage_of(r.team, r.cluster, r.namespace) = any(only_stages))
      and (only_creator is null or coalesce(stack.creator_id, r.creator_id) = only_creator)
$$;

-- A command line that waits for someone to confirm its code in a browser.
create table logins (
    hash bytea primary key,
    code text not null unique,
    client text not null,
    source text not null,
    created_at timestamptz not null default clock(),
    -- These three are set by the confirmation.
    person_id uuid references people,
    groups text[],
    lifetime_seconds float8
);
