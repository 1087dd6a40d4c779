-- The overview counts the recent failures, and must not read all the older ones to find them.
create index requests_recent_failures on requests (finished_at) where state = 'failed';

-- Gives its ids as rows, of which the planner expects one. So a plan that is cached while a table is still small looks
-- each of them up, and does not read the whole table once that has grown.
create function few(ids uuid[]) returns setof uuid language plpgsql immutable rows 1 as $$
begin
    return query select unnest(ids);
end $$;
