-- The overview counts the recent failures, and must not read all the older ones to find them.
create index requests_recent_failures on requests (finished_at) where state = 'failed';
