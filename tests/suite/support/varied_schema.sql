-- Ordinary things that a plain pg_restore gets wrong, beside ones that it gets right.
create extension if not exists unaccent;
create schema app;
do $$ begin execute format('alter database %I set search_path = app, public', current_database()); end $$;
set search_path = app, public;

create function public.tidy(t text) returns text language plpgsql immutable as 'begin return lower(unaccent(t)); end';
create function app.double(n int) returns int language sql immutable as 'select n * 2';
create function app.is_even(n int) returns boolean language plpgsql immutable as 'begin return double(n / 2) = n; end';
create type mood as enum ('calm', 'busy');
create domain even as int check (is_even(value));

create table people (
    id int generated always as identity primary key,
    name text not null check (tidy(name) <> ''),
    key text generated always as (tidy(name)) stored,
    shoes even,
    mood mood default 'calm',
    tags text[],
    details jsonb
);
create index on people (lower(name));
insert into people (name, shoes, tags, details) values ('Été', 2, '{a,"b c"}', '{"n": 1}'), (E'Tab\tand\nline', 4, null, null);
alter table people enable row level security;
create policy "owner's rows" on people to current_user using (true);
create policy everyone on people for select using (mood = 'calm');
comment on policy "owner's rows" on people is 'It names the owner.';

create table "Order Lines" (person int references people, day date not null, amount numeric) partition by range (day);
create table lines_2029 partition of "Order Lines" for values from ('2029-01-01') to ('2030-01-01');
create table lines_later partition of "Order Lines" default;
insert into "Order Lines" select 1 + n % 2, date '2029-12-01' + n, n * 1.5 from generate_series(1, 100) n;

create materialized view totals as select key, sum(amount) from people join "Order Lines" on person = id group by key;
create view busy as select * from people where mood = 'busy';
create table log (id serial, note text);
create function note_it() returns trigger language plpgsql as 'begin insert into log (note) values (new.name); return new; end';
create trigger noted after insert on people for each row execute function note_it();
insert into people (name, mood) values ('Third', 'busy');
create table files as select lo_from_bytea(0, '\x00ff'::bytea) as content;
create function wipe() returns void security definer language sql as 'delete from app.log';
revoke execute on function wipe from public;
alter default privileges revoke execute on functions from public;
