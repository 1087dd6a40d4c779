-- Where its files are, and the commit that last changed them. Null for a resource that is applied directly.
alter table resources add git jsonb;

-- Its pull request is to be closed.
alter table requests add withdrawn boolean not null default false;
create index on requests (due_at) where state = 'awaiting_merge';
