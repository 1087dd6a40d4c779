-- A year of a company's history, with SIZE resources, two requests for each, and ten audit entries for each.
-- Ids grow with time, as the real ones do.
create temporary table made as
select number, lpad(to_hex(number), 32, '0')::uuid as id,
       now() - interval '365 days' * (1 - number::float8 / SIZE) as at,
       (TEAMS)[1 + abs(hashint4(number)) % cardinality(TEAMS)] as team,
       (array['database', 'dev-environment', 'certificate', 'redis', 'kafka-topic', 'helm-app', 'postgres-cluster'])[1 + number % 7] as offering,
       (array['orders', 'billing', 'search', 'ledger', 'events', 'reports', 'gateway', 'mail', 'stock', 'media', 'login'])[1 + number % 11]
           || '-' || left(md5(number::text), 6) as name,
       case when number % 10 = 0 then 'deleted' when number % 97 = 0 then 'failed' when number % 43 = 0 then 'progressing' else 'ready' end as health,
       md5((number % 200)::text)::uuid as person, 'Developer ' || number % 200 as person_name
from generate_series(1, SIZE) number;

insert into resources (id, offering, team, name, cluster, namespace, api_group, kind, phase, inputs, revision, observed_revision,
                       health, reason, outputs, monthly_cost, created_at, health_since)
select id, offering, team, name, 'archive', 'team-' || team, 'example.com', offering,
       case health when 'deleted' then 'deleted' else 'live' end, '{"size": "small", "replicas": 3}', 2, 2,
       health, 'It is serving.', jsonb_build_object('address', name || '.internal:443'), 10 + number % 50, at, at
from made;

insert into requests (id, resource_id, operation, state, offering, team, name, cluster, inputs, revision, requester_id, requester_name,
                      requester_kind, steps, created_at, approved_at, finished_at, ready_at, error)
select lpad(to_hex(number * 2 + revision), 32, '0')::uuid, id, case revision when 1 then 'create' else 'update' end, state,
       offering, team, name, 'archive', '{"size": "small", "replicas": 3}', revision, person, person_name, 'person', '[]', at,
       case when number % 3 = 0 then at + interval '1 minute' * (number % 90) end,
       case when state <> 'awaiting_approval' then at end,
       case revision when 1 then at + interval '1 second' * (number % 300) end,
       case state when 'failed' then '{"code": "refused_by_cluster", "message": "It was refused."}'::jsonb end
from made, generate_series(1, 2) revision,
     lateral (select case when revision = 1 or health = 'deleted' then 'delivered'
                          when number > SIZE * 0.99 and number % 9 = 0 then 'awaiting_approval'
                          when number % 29 = 0 then 'failed' else 'delivered' end) outcome (state);

insert into audit (at, action, actor_id, actor_name, actor_kind, team, offering, name, resource_id, source, detail)
select at, (array['request.submitted', 'request.approved', 'request.delivered', 'credentials.read'])[1 + entry % 4],
       person, person_name, 'person', team, offering, name, id, '10.0.0.1',
       '{"operation": "create", "inputs": {"size": "small", "replicas": 3}, "reason": null, "monthly_cost": 25}'
from made, generate_series(1, 10) entry order by number;

select fold_tallies();
