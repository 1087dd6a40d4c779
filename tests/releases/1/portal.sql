SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE EXTENSION IF NOT EXISTS pg_trgm WITH SCHEMA public;
CREATE FUNCTION public.clock() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$select now()$$;
CREATE FUNCTION public.fold_tallies() RETURNS void
    LANGUAGE sql
    AS $$
    with taken as (delete from tallies
                   where (select pg_try_advisory_xact_lock(hashtext('automat.tallies')))
                     and (what, key) in (select what, key from tallies where not folded)
                   returning *)
    insert into tallies select what, key, sum(amount), true from taken group by what, key having sum(amount) <> 0
$$;
CREATE FUNCTION public.inbox(person uuid, is_admin boolean, approver_of text[]) RETURNS TABLE(id uuid)
    LANGUAGE sql STABLE
    AS $$
    select r.id from requests r
    where r.state = 'awaiting_approval' and r.person_id is distinct from person
      and (is_admin or (r.team_approvals_left > 0 and r.team = any(approver_of)))
      and not exists (select from decisions d where d.request_id = r.id and d.person_id = person)
$$;
CREATE FUNCTION public.lane(terms jsonb, cluster text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select coalesce(terms #>> '{git,destination,url}', cluster)
$$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    raise exception '% is insert-only', tg_table_name;
end $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.resources (
    id uuid NOT NULL,
    offering text NOT NULL,
    team text NOT NULL,
    name text NOT NULL,
    cluster text NOT NULL,
    namespace text NOT NULL,
    api_group text NOT NULL,
    kind text NOT NULL,
    phase text NOT NULL,
    inputs jsonb NOT NULL,
    revision integer NOT NULL,
    observed_revision integer,
    health text NOT NULL,
    reason text NOT NULL,
    outputs jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    health_since timestamp with time zone DEFAULT public.clock() NOT NULL,
    monthly_cost double precision,
    managed boolean DEFAULT true NOT NULL,
    reappeared boolean DEFAULT false NOT NULL,
    drift jsonb DEFAULT '[]'::jsonb NOT NULL,
    protected boolean DEFAULT false NOT NULL,
    expires_at timestamp with time zone,
    warn_at timestamp with time zone,
    warned boolean DEFAULT false NOT NULL,
    expired boolean DEFAULT false NOT NULL,
    refers_to uuid[] DEFAULT '{}'::uuid[] NOT NULL,
    offering_version text DEFAULT ''::text NOT NULL,
    behind text,
    finished boolean DEFAULT false NOT NULL,
    in_trouble boolean DEFAULT false NOT NULL,
    git jsonb,
    CONSTRAINT protected_or_expiring CHECK (((NOT protected) OR (expires_at IS NULL)))
);
CREATE FUNCTION public.tallied(r public.resources) RETURNS TABLE(what text, key text[], amount numeric)
    LANGUAGE sql IMMUTABLE
    AS $$
    select what, key, amount from (values
        ('resources', array[r.team, r.offering], 1, r.managed),
        ('cost', array[r.team, r.offering], r.monthly_cost::numeric, r.managed and r.monthly_cost <> 0),
        ('health', array[r.health, r.phase, r.cluster, r.api_group, r.kind], 1, true),
        ('behind', array[r.offering], 1, r.phase = 'live' and r.behind is not null)
    ) shares (what, key, amount, counts)
    where counts and r.phase <> 'deleted' and not r.finished
$$;
CREATE FUNCTION public.tally_request() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    insert into tallies values ('requests', array[to_char(new.created_at at time zone 'UTC', 'YYYY-MM-DD')], 1);
    return null;
end $$;
CREATE FUNCTION public.tally_resource() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    insert into tallies
    select what, key, sum(amount)
    from (select * from tallied(new) union all select what, key, -amount from tallied(old)) shares
    group by what, key having sum(amount) <> 0;
    return null;
end $$;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT public.clock() NOT NULL,
    action text NOT NULL,
    actor_id uuid NOT NULL,
    actor_name text NOT NULL,
    actor_kind text NOT NULL,
    team text,
    offering text,
    name text,
    resource_id uuid,
    request_id uuid,
    detail json NOT NULL,
    source text,
    call_id uuid,
    token_id uuid,
    signature bytea
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit_seals (
    "position" bigint NOT NULL,
    audit_id bigint NOT NULL,
    seal bytea NOT NULL
);
CREATE TABLE public.audit_unsealed (
    audit_id bigint NOT NULL
);
CREATE TABLE public.catalog_entries (
    kind text NOT NULL,
    name text NOT NULL,
    object jsonb NOT NULL,
    removed boolean DEFAULT false NOT NULL
);
CREATE TABLE public.checks (
    id bigint NOT NULL,
    request_id uuid NOT NULL,
    name text NOT NULL,
    spec jsonb NOT NULL,
    state text NOT NULL,
    message text DEFAULT ''::text NOT NULL,
    uid text,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    due_at timestamp with time zone DEFAULT now()
);
ALTER TABLE public.checks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.checks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.decisions (
    request_id uuid NOT NULL,
    person_id uuid NOT NULL,
    name text NOT NULL,
    approved boolean NOT NULL,
    comment text,
    at timestamp with time zone DEFAULT public.clock() NOT NULL
);
CREATE TABLE public.dispatches (
    id uuid NOT NULL,
    notification_id bigint NOT NULL,
    webhook text,
    person_id uuid,
    receiver text NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    outcome text,
    due_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    sending_until timestamp with time zone
);
CREATE TABLE public.expiry_round (
    only_row boolean DEFAULT true NOT NULL,
    at timestamp with time zone NOT NULL,
    CONSTRAINT expiry_round_only_row_check CHECK (only_row)
);
CREATE TABLE public.idempotency_keys (
    caller_id uuid NOT NULL,
    route text NOT NULL,
    key text NOT NULL,
    body_hash bytea NOT NULL,
    request_id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL
);
CREATE TABLE public.notices (
    id bigint NOT NULL,
    team text NOT NULL,
    event text NOT NULL,
    cause text NOT NULL,
    audience jsonb NOT NULL,
    item jsonb NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.notices ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.notices_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.notifications (
    id bigint NOT NULL,
    team text NOT NULL,
    event text NOT NULL,
    items jsonb NOT NULL,
    count integer NOT NULL,
    at timestamp with time zone DEFAULT public.clock() NOT NULL
);
ALTER TABLE public.notifications ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.notifications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.objects (
    cluster text NOT NULL,
    api_group text NOT NULL,
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    api_version text NOT NULL,
    plural text NOT NULL,
    resource_id uuid NOT NULL,
    role text NOT NULL,
    manifest jsonb NOT NULL,
    uid text,
    revision integer,
    health text,
    reason text DEFAULT ''::text NOT NULL,
    outputs jsonb DEFAULT '{}'::jsonb NOT NULL,
    look_at timestamp with time zone,
    drift jsonb DEFAULT '[]'::jsonb NOT NULL,
    explanation text,
    follows text,
    generation bigint,
    awaited_generation bigint,
    actions text[] DEFAULT '{}'::text[] NOT NULL,
    claimed_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    finished boolean DEFAULT false NOT NULL
);
CREATE TABLE public.observer (
    only_row boolean DEFAULT true NOT NULL,
    epoch bigint NOT NULL,
    renewed_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT observer_only_row_check CHECK (only_row)
);
CREATE TABLE public.pauses (
    offering text,
    paused_by text NOT NULL,
    reason text,
    at timestamp with time zone DEFAULT public.clock() NOT NULL
);
CREATE TABLE public.people (
    id uuid NOT NULL,
    issuer text NOT NULL,
    subject text NOT NULL,
    name text NOT NULL,
    email text,
    groups text[] NOT NULL,
    signed_in_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    groups_withheld boolean DEFAULT false NOT NULL,
    offboarded_at timestamp with time zone,
    wants_email boolean DEFAULT true NOT NULL,
    read_up_to bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.recipients (
    person_id uuid NOT NULL,
    notification_id bigint NOT NULL
);
CREATE TABLE public.requests (
    id uuid NOT NULL,
    resource_id uuid NOT NULL,
    operation text NOT NULL,
    state text NOT NULL,
    offering text NOT NULL,
    team text NOT NULL,
    name text NOT NULL,
    cluster text NOT NULL,
    inputs jsonb NOT NULL,
    reason text,
    revision integer NOT NULL,
    requester_id uuid NOT NULL,
    requester_name text NOT NULL,
    requester_kind text NOT NULL,
    steps jsonb NOT NULL,
    steps_done integer DEFAULT 0 NOT NULL,
    error jsonb,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    finished_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    lease uuid,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    delayed_by text,
    person_id uuid,
    monthly_cost double precision,
    approvals jsonb DEFAULT '[]'::jsonb NOT NULL,
    team_approvals_left integer DEFAULT 0 NOT NULL,
    platform_approvals_left integer DEFAULT 0 NOT NULL,
    approved_at timestamp with time zone,
    ready_at timestamp with time zone,
    terms jsonb DEFAULT '{}'::jsonb NOT NULL,
    revises jsonb,
    sent_on text,
    awaiting_since timestamp with time zone,
    withdrawn boolean DEFAULT false NOT NULL
);
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    person_id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    used_at timestamp with time zone DEFAULT public.clock() NOT NULL
);
CREATE TABLE public.sign_in_attempts (
    hash bytea NOT NULL,
    next text NOT NULL,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL
);
CREATE TABLE public.watches (
    cluster text NOT NULL,
    api_group text NOT NULL,
    kind text NOT NULL,
    lost_at timestamp with time zone,
    cause text
);
CREATE VIEW public.stale_kinds AS
 SELECT w.cluster,
    w.api_group,
    w.kind,
    COALESCE(w.lost_at, o.renewed_at) AS since,
    COALESCE(w.cause, 'no replica of the portal is watching the cluster'::text) AS cause
   FROM public.watches w,
    public.observer o
  WHERE ((w.lost_at IS NOT NULL) OR (o.expires_at < now()));
CREATE TABLE public.tallies (
    what text NOT NULL,
    key text[] NOT NULL,
    amount numeric NOT NULL,
    folded boolean DEFAULT false NOT NULL
);
CREATE TABLE public.timeline (
    id bigint NOT NULL,
    resource_id uuid NOT NULL,
    at timestamp with time zone DEFAULT public.clock() NOT NULL,
    kind text NOT NULL,
    message text NOT NULL,
    actor text,
    health text,
    request_id uuid,
    repeats integer DEFAULT 0 NOT NULL,
    last_at timestamp with time zone
);
ALTER TABLE public.timeline ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.timeline_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tokens (
    id uuid NOT NULL,
    hash bytea NOT NULL,
    name text NOT NULL,
    maker_id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT public.clock() NOT NULL,
    team text,
    scope text NOT NULL,
    groups text[] NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    used_at timestamp with time zone,
    revoked_at timestamp with time zone
);
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	main loop	2026-12-26 10:56:11.654612+00	t	\\x6fbed2dbfd765bb98d128aece94aeb8ce639500eb2d2df9c338e24b3905f8e09fa305b8b74c56eeb840cc8549c3e0e8a	66865418
2	policy and audit	2026-12-26 10:56:11.731931+00	t	\\x0b7cd92a4e5eead9da957d95de7015d83c807897bd7f060a50dadc9966adbebebdbf204ab7d47091d076ddcfcce0be7d	48408100
3	live status	2026-12-26 10:56:11.782297+00	t	\\xd35d152f390a20d12452de43615912d336d400f06c11084a03a944236bcd3fa0667c1d58655be29607a188c57adea40a	27867693
4	day two	2026-12-26 10:56:11.814504+00	t	\\x1ef14c826613ad1579610b486217f326e395fdf32c1e057c8d7c90ebf6d5c955df7b7dd410565de2cd13590a4f35b90d	38519921
5	checks and runs	2026-12-26 10:56:11.864014+00	t	\\xb4d287b511f0d2821498a04e81e583a7110f4efa16085c95876711f3823dc75c200c5f3806875aba410bcb0951a02e97	24101152
6	notifications	2026-12-26 10:56:11.896074+00	t	\\xb6b0adce805f6796ed71c8fa133a38ada9e2ea040c287e0b0d37cbfbb4eb588506c5aedc73039bf63e72f42399777024	45741629
7	git	2026-12-26 10:56:11.952004+00	t	\\x8cf74c4e49bd94f061b43901305f7842d702f50e87d37456c565fc436adf7326047dd713a9c9c29521c3a0a26d33ae49	12891219
8	scale	2026-12-26 10:56:11.972479+00	t	\\xd2b9bda543b7cc7d9053bae19a02e6112bcab2757adc2f9dde95c175d0f658d1c0d4e73562c017d6338258ae8af2b979	89701142
9	replaced indexes	2026-12-26 10:56:12.063589+00	t	\\xe2db980e52671283e3cdee03a7651aec60d636f695a58d7f680584f427e2c87ee6b624524b5d0894281dba622ebd7e66	3841761
\.
COPY public.audit (id, at, action, actor_id, actor_name, actor_kind, team, offering, name, resource_id, request_id, detail, source, call_id, token_id, signature) FROM stdin;
1	2026-12-26 10:56:16.948738+00	token.created	00000000-0000-0000-0000-000000000000	Automat	system	\N	\N	automat dev	\N	\N	{"token":"01a2b1fe-8437-77b8-978c-089365a06343","maker":"Payments developer","scope":"write","expires_at":"2027-12-27T10:56:16.948738Z"}	\N	\N	\N	\\x967605f9a6cc9b6ccaba337c4dace82710cdf7f98e5298c16118f7d0d5c5547a
2	2026-12-26 10:56:16.970291+00	token.created	00000000-0000-0000-0000-000000000000	Automat	system	\N	\N	automat dev	\N	\N	{"token":"01a2b1fe-844b-74bc-bf7a-6f0ee3c4ae0e","maker":"Payments approver","scope":"write","expires_at":"2027-12-27T10:56:16.970291Z"}	\N	\N	\N	\\x93dd21682d38cd59c5655c2aa982a04c12e8e50ea2988122be1895a91a5469f5
3	2026-12-26 10:56:17.061727+00	token.created	00000000-0000-0000-0000-000000000000	Automat	system	\N	\N	automat dev	\N	\N	{"token":"01a2b1fe-84a8-7425-bb32-0da36bbde4f3","maker":"Search developer","scope":"write","expires_at":"2027-12-27T10:56:17.061727Z"}	\N	\N	\N	\\x82f52e1a624a4f4b44893ab94d093960cf25561321da56242086f06a4c1213f2
4	2026-12-26 10:56:17.083926+00	token.created	00000000-0000-0000-0000-000000000000	Automat	system	\N	\N	automat dev	\N	\N	{"token":"01a2b1fe-84bf-7471-ac2b-d09fc06feb0f","maker":"Platform admin","scope":"write","expires_at":"2027-12-27T10:56:17.083926Z"}	\N	\N	\N	\\xb7e7e32202475eb01a2d41286648073be17d03c617681e72aadfd89de1bd6c52
5	2026-12-26 10:56:17.096628+00	token.created	00000000-0000-0000-0000-000000000000	Automat	system	\N	\N	automat dev	\N	\N	{"token":"01a2b1fe-84c9-7355-8c2c-36c4019d40ea","maker":"Auditor","scope":"write","expires_at":"2027-12-27T10:56:17.096628Z"}	\N	\N	\N	\\x1bf3420817b30a48a60457c8bd6d54a1c381e0b2ce6d3dddc30b32f02c1312e6
6	2026-12-26 10:56:18.69608+00	team.changed	00000000-0000-0000-0000-000000000000	Automat	system	payments	\N	payments	\N	\N	{"manager":"automat-dev","before":null,"after":{"applicationNamespaces":["payments-app"],"approvers":["payments-leads"],"members":["payments"],"namespace":"team-payments","title":"Payments","webhooks":[]}}	\N	\N	\N	\\x06d1ae7b56faa0eb5522108e41241938ac89a70620d9373d6240fa23466516b9
7	2026-12-26 10:56:18.69608+00	team.changed	00000000-0000-0000-0000-000000000000	Automat	system	search	\N	search	\N	\N	{"manager":"automat-dev","before":null,"after":{"applicationNamespaces":[],"approvers":["search-leads"],"members":["search"],"namespace":"team-search","quota":{"monthlyCost":500,"offerings":{"database":10}},"title":"Search","webhooks":[]}}	\N	\N	\N	\\x13389e941982c1eeb2fc9785aa7b959e1824efd81b338db51aaea04f350c3a6d
8	2026-12-26 10:56:18.77595+00	offering.changed	00000000-0000-0000-0000-000000000000	Automat	system	\N	database	database	\N	\N	{"manager":"automat-dev","before":null,"after":{"actions":[{"approvals":[],"description":"The old password stops working for new connections, and open ones stay. Restart applications so that they read the new one.","fields":[],"name":"rotate-password","patch":{"remove":[],"set":[{"expr":"request.id","path":"spec.passwordRotation"}],"unlessChanged":[]},"rules":[],"title":"Rotate the password","when":"has(object.status.database)"},{"approvals":[],"create":{"owned":false,"set":[{"expr":"name","path":"spec.database"}],"target":{"apiVersion":"automat.internal/v1alpha1","kind":"DatabaseBackup"}},"description":"Takes a dump, which you can restore into a new database.","fields":[],"name":"back-up","rules":[],"title":"Back up now","when":"has(object.status.database) && object.status.backups"}],"approvals":[{"by":"team","count":1,"operations":["create","update","adopt"],"when":"inputs.size == 'large'"}],"category":"Databases","cautions":[{"message":"Backups that are older than the new retention are deleted at once, except the last good one.","when":"operation == 'update' && seconds(inputs.?retention.orValue('30d')) < seconds(previous.?retention.orValue('30d'))"}],"checks":[],"children":[],"companions":[],"cost":{"monthly":"{'small': 10, 'medium': 25, 'large': 60}[inputs.size]"},"credentials":{"keys":["uri","host","port","dbname","username","password","ca.crt"],"secret":"name + '-credentials'"},"description":"Your own database and login on a shared server, ready in seconds.","exposeSpec":false,"fields":[{"default":"small","immutable":false,"name":"size","path":"spec.size"},{"help":"Starts as a copy of one of the team's backups.","immutable":true,"name":"from_backup","path":"spec.fromBackup","pick":{"apiVersion":"automat.internal/v1alpha1","kind":"DatabaseBackup","loose":false,"where":"item.status.phase == 'Completed'"},"title":"Restore from a backup"},{"format":"cron","immutable":false,"name":"schedule","path":"spec.backup.schedule","section":"Backups"},{"format":"duration","immutable":false,"name":"retention","path":"spec.backup.retention","section":"Backups"},{"immutable":false,"name":"extensions","path":"spec.extensions","section":"Applications"},{"immutable":false,"name":"copy_to","path":"spec.copyTo","pick":{"expr":"team.applicationNamespaces","loose":false},"section":"Applications","title":"Copy the Secret to"}],"generatedSecrets":[],"icon":"database","links":[],"notes":[{"beforeDelete":false,"expr":"object.status.notes.join(' ')"},{"beforeDelete":false,"expr":"'There are no backups of this database, because its server has no backup store. The platform team can add one.'","when":"!object.status.backups"},{"beforeDelete":false,"expr":"{'env': [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'uri'}}}]}","title":"For a Deployment's container","when":"has(object.status.secret)"},{"beforeDelete":true,"expr":"'The copies of its Secret go too, in ' + inputs.copy_to.join(', ') + '.'"},{"beforeDelete":true,"expr":"object.status.backups\\n  ? 'A last backup is taken first. It stays on this database\\\\'s page for ' + inputs.?retention.orValue('30d') + ', and you can restore it from there.'\\n  : 'There is no backup. The data is gone for good.'"}],"omit":[],"outputs":[{"expr":"object.status.host","name":"host"},{"expr":"object.status.port","name":"port"},{"expr":"object.status.database","name":"database"},{"expr":"object.status.connectionLimit","name":"connection_limit"},{"expr":"object.status.connections","name":"connections"},{"expr":"object.status.sizeOnDisk","name":"size_on_disk"},{"expr":"object.status.nextBackupAt","name":"next_backup"},{"expr":"object.status.secret","name":"secret"}],"presets":[],"related":[{"apiVersion":"automat.internal/v1alpha1","kind":"DatabaseBackup","outputs":[{"expr":"item.status.size","name":"size"},{"expr":"item.status.expiresAt","name":"kept_until_at_least"}],"startFrom":{"inputs":"{'from_backup': item.metadata.name}","title":"Restore"},"title":"Backups","where":"item.spec.database == name"}],"rules":[{"expr":"inputs.?retention.orValue('30d').matches('^[1-9][0-9]*[hdw]$')","field":"retention","message":"Write a number of hours, days or weeks, like 12h, 30d or 8w."}],"set":[],"target":{"apiVersion":"automat.internal/v1alpha1","kind":"Database"},"title":"PostgreSQL database"}}	\N	\N	\N	\\xa5c60259b56d0154e387b836cd9113fcdbc389f6b6931c2124fab441bdf7610b
9	2026-12-26 10:56:18.77595+00	offering.changed	00000000-0000-0000-0000-000000000000	Automat	system	\N	dev-environment	dev-environment	\N	\N	{"manager":"automat-dev","before":null,"after":{"actions":[{"approvals":[],"description":"Scales the workloads to zero. The data and the lifetime stay as they are.","fields":[],"name":"sleep","patch":{"remove":[],"set":[{"path":"spec.asleep","value":true}],"unlessChanged":[]},"rules":[],"when":"!object.spec.?asleep.orValue(false)"},{"approvals":[],"description":"Brings the workloads back to the counts that they had.","fields":[],"name":"wake","patch":{"remove":[],"set":[{"path":"spec.asleep","value":false}],"unlessChanged":[]},"rules":[],"when":"object.spec.asleep"}],"approvals":[],"category":"Environments","cautions":[{"message":"This deletes the environment's database. Where its server keeps backups, a last one is taken first.","when":"previous.database && !inputs.database"}],"checks":[],"children":[{"apiVersion":"automat.internal/v1alpha1","kind":"Database"}],"companions":[],"cost":{"monthly":"{'small': 20, 'medium': 40, 'large': 80}[inputs.size] + (inputs.database ? 10 : 0)"},"credentials":{"keys":["kubeconfig","database_uri"],"secret":"name + '-kubeconfig'"},"description":"A namespace of your own, with a quota, a kubeconfig and an optional database.","exposeSpec":false,"fields":[{"default":"small","immutable":false,"name":"size","path":"spec.size"},{"default":false,"immutable":false,"name":"database","path":"spec.database","title":"Add a database"},{"help":"The database starts as a copy of one of the team's backups.","immutable":false,"name":"from_backup","path":"spec.fromBackup","pick":{"apiVersion":"automat.internal/v1alpha1","kind":"DatabaseBackup","loose":false,"where":"item.status.phase == 'Completed'"},"title":"Start from a backup","when":"inputs.database"},{"default":false,"immutable":false,"name":"monitoring","path":"spec.monitoring","title":"Collect metrics"},{"default":false,"immutable":false,"name":"dns","path":"spec.dns","title":"Add a DNS name"}],"generatedSecrets":[],"health":{"reason":"object.status.conditions[0].message","suspended":"object.status.asleep"},"icon":"terminal","lifetime":{"default":"7d","max":"30d"},"links":[],"notes":[{"beforeDelete":false,"expr":"object.status.notes.join(' ')"},{"beforeDelete":true,"expr":"'The namespace ' + object.status.namespace + ' goes too, with all its workloads and volumes.'"}],"omit":[],"outputs":[{"expr":"object.status.namespace","name":"namespace"},{"expr":"object.status.hostname","name":"hostname"}],"presets":[],"related":[{"apiVersion":"automat.internal/v1alpha1","kind":"DatabaseBackup","outputs":[{"expr":"item.status.expiresAt","name":"kept_until_at_least"}],"startFrom":{"inputs":"{'database': true, 'from_backup': item.metadata.name}","title":"Restore"},"title":"Backups of its database","where":"item.spec.database.matches('^env-' + name + '-[0-9a-f]{8}$')"}],"rules":[],"set":[],"target":{"apiVersion":"automat.internal/v1alpha1","kind":"DevEnvironment"},"title":"Dev environment"}}	\N	\N	\N	\\x5a2b555b4198e6a33ce058f70e9d5f1eb11e650a4a6a10744a972e1fa54c08af
10	2026-12-26 10:56:18.77595+00	offering.changed	00000000-0000-0000-0000-000000000000	Automat	system	\N	git-database	git-database	\N	\N	{"manager":"kubectl","before":null,"after":{"actions":[],"approvals":[],"cautions":[],"checks":[],"children":[],"companions":[],"delivery":{"git":{"branch":"main","path":"live","url":"file:///releases/live.git"}},"exposeSpec":false,"fields":[{"default":"small","immutable":false,"name":"size","path":"spec.size"}],"generatedSecrets":[],"links":[],"notes":[],"omit":[],"outputs":[],"presets":[],"related":[],"rules":[],"set":[],"target":{"apiVersion":"automat.internal/v1alpha1","kind":"Database"},"title":"Database through Git"}}	\N	\N	\N	\\xdfa35e16af171dca142e70e88b2079a870a28a55b7dff7c3b167b6e4c68de4df
11	2026-12-26 10:56:19.944578+00	session.started	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	\N	\N	\N	\N	\N	{"issuer":"automat-dev","subject":"member","groups":["payments"],"offboarded":false}	127.0.0.1	01a2b1fe-8fe8-7030-b36b-4e237069b52c	\N	\\x3d0bd4cb8326b67c56d1223e5b4b4e16216caf3dcf82e25d005135faca0cd9c1
12	2026-12-26 10:56:20.054698+00	token.created	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	\N	\N	laptop	\N	\N	{"token":"01a2b1fe-905d-74ef-bbd7-bf7db79baa38","maker":"Payments developer","scope":"write","expires_at":"2027-01-25T10:56:20.054698Z"}	127.0.0.1	01a2b1fe-9050-7022-a77b-4a086979cad2	\N	\\x58184f01873fa2ccf74ce8cbc4641683b8be7936f45b76a05e50a91e4b8b9c65
13	2026-12-26 10:56:20.112134+00	token.created	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	\N	pipeline	\N	\N	{"token":"01a2b1fe-9091-7732-9157-e8a28243bf74","maker":"Payments developer","scope":"write","expires_at":"2027-01-25T10:56:20.112134Z"}	127.0.0.1	01a2b1fe-9089-742e-befd-ff6da8a91be2	\N	\\xc2f1c751f6da145814de94e5ceb9615e1784efd83867c9f2d8577c88f5f8ab9f
14	2026-12-26 10:56:20.187797+00	token.created	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	\N	dashboard	\N	\N	{"token":"01a2b1fe-90ec-7033-bb52-e76731424e24","maker":"Payments developer","scope":"read","expires_at":"2027-01-25T10:56:20.187797Z"}	127.0.0.1	01a2b1fe-90cf-742f-908a-44c25ef87520	\N	\\xa6b3f9cf182c5b68ffb3790b7ae2b9fd44af959fcf430ecf5ff226e3748bcb95
15	2026-12-26 10:56:20.247736+00	token.created	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	\N	\N	leaked	\N	\N	{"token":"01a2b1fe-9118-74d3-bfa2-620f73c119c4","maker":"Payments developer","scope":"read","expires_at":"2027-01-25T10:56:20.247736Z"}	127.0.0.1	01a2b1fe-9112-7484-93b7-d574bf56fa8a	\N	\\x29fc8782a962888b8e923b58f2caa9e376fc8dac21b6ca7d0efd1c0ca0643631
16	2026-12-26 10:56:20.356961+00	token.revoked	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	\N	\N	leaked	\N	\N	{"token":"01a2b1fe-9118-74d3-bfa2-620f73c119c4","maker":"Payments developer"}	127.0.0.1	01a2b1fe-917d-7194-8266-b8883c6d8d70	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xb342beb2b528066450b034283a1acc34a4ba3b407fb6f1360a350f6a5a10076a
17	2026-12-26 10:56:20.573241+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-922f-764e-a978-9d200991480f	{"operation":"create","inputs":{"retention":"5200w","size":"small"},"reason":"Holds the orders of the web shop","monthly_cost":10.0,"rules":[],"objects":["Database orders"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-9228-7642-9241-bf5fb7846463	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x6a70929ef7da12193c5940b4f1f108aec35c2f736aee00cb724375bd117ab453
18	2026-12-26 10:56:20.653935+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-922f-764e-a978-9d200991480f	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\xbf4a0c8aedeccf206d5109d76f759ed2946a8e72eff242ba2485d478b0e5793a
19	2026-12-26 10:56:21.627452+00	credentials.read	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	\N	{"secret":"orders-credentials","keys":["uri","host","port","dbname","username","password"]}	127.0.0.1	01a2b1fe-9660-7168-9179-c48bb911fe98	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x3984ade5a1098d1ae6c90697f69e060e53246733339b19bb0036a4feaf90f234
20	2026-12-26 10:56:21.851243+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-974d-7317-b298-2a6ddfa486b8	{"operation":"action","inputs":{},"reason":null,"monthly_cost":null,"rules":[],"objects":["DatabaseBackup orders-back-up-a486b8"],"orphan":false,"action":"back-up","cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-972c-726c-97a5-a0bf8c7e3e93	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x8add08adf913c1dc3d3cd48a1e8e6f1871a253c941e02fae84b74e02650b8315
21	2026-12-26 10:56:21.928946+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-974d-7317-b298-2a6ddfa486b8	{"operation":"action","revision":1,"error":null,"git":null}	\N	\N	\N	\\x187abdc96e6b935a716dcb858ea8cb70759da4caf2812e69de89345b06e6e7cc
22	2026-12-26 10:56:22.979318+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-9b94-73a7-a969-5866f42dfb0d	{"operation":"action","inputs":{},"reason":null,"monthly_cost":null,"rules":[],"objects":["Database orders"],"orphan":false,"action":"rotate-password","cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-9b79-72a2-8bec-8da1fbec89b9	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x7ca47102531822e37e940b6fb0b4ba8a0aa5fa90bd65747ec55361c87b026e41
32	2026-12-26 10:56:26.899391+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	drifted	01a2b1fe-aac1-766e-823a-a4d5631e2f47	01a2b1fe-aac1-766e-823a-a4d6a620b847	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\xad0fc4cceb5f7cec373a42711f514b1c7552cf9b5e29686b7bb20b89f8fb86d7
38	2026-12-26 10:56:31.908145+00	request.approved	01a2b1fe-844a-70e7-a6f0-357d5607d4fc	Payments approver	person	payments	database	failed	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	01a2b1fe-bd35-7403-87b7-0b9a88187765	{"comment":null,"as":"team","rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"approvals_left":{"team":0,"platform":0}}	127.0.0.1	01a2b1fe-be9d-724a-b7c1-9362fe8a079b	01a2b1fe-844b-74bc-bf7a-6f0ee3c4ae0e	\\xd23d1c17bfc6ac512f5222da8d1212c1275c4339db204f76c0e9886992a00abd
23	2026-12-26 10:56:23.066117+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-9b94-73a7-a969-5866f42dfb0d	{"operation":"action","revision":1,"error":null,"git":null}	\N	\N	\N	\\x304d6c993e3b0786a2eafdf5472411feb397dbbc8eb44d1570e131e37f9926af
25	2026-12-26 10:56:24.243974+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-a01a-7617-bbd0-9953c1bbedca	{"operation":"update","revision":2,"error":null,"git":null}	\N	\N	\N	\\xeeeaad2d93402d12d2c8aaff7388cfdb21258b432cf259162c8190865e37b952
31	2026-12-26 10:56:26.840282+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	drifted	01a2b1fe-aac1-766e-823a-a4d5631e2f47	01a2b1fe-aac1-766e-823a-a4d6a620b847	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":10.0,"rules":[],"objects":["Database drifted"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-aab9-7298-bfca-e894a3206d31	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xf1fdf5af12fdcee6a05c7413159ffde8fe3661bf608350fee2aef09467bdd5d5
24	2026-12-26 10:56:24.137826+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-a01a-7617-bbd0-9953c1bbedca	{"operation":"update","inputs":{"size":"medium","retention":"5200w"},"reason":null,"monthly_cost":25.0,"rules":[],"objects":["Database orders"],"orphan":false,"changes":{"inputs":[{"path":"size","before":"small","after":"medium"}],"objects":[{"object":"Database orders","fate":"changed","fields":[{"path":"spec.size","before":"small","after":"medium"}]}],"monthly_cost_before":10.0},"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-a001-724c-bfb6-114151a10568	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x19381b48fb72cfddbb6cb0286cb16a6cb0676bd85a7a460fec148fdadf2dcb25
26	2026-12-26 10:56:24.861645+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-a317-75ff-b59b-a607637fa142	{"operation":"protect","inputs":{},"reason":null,"monthly_cost":null,"rules":[],"objects":[],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-a2f4-76a1-9cdf-4fc075471bd2	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xa70b815463ab8b475a57787b0ffa0aac5f548c49b8ca9b78e6fc32c54e59cdc3
27	2026-12-26 10:56:25.099916+00	request.submitted	01a2b1fe-9091-7732-9157-e8a28243bf74	pipeline (team token)	token	payments	dev-environment	preview	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	{"operation":"create","inputs":{"size":"small","database":false,"monitoring":false,"dns":false},"reason":null,"monthly_cost":20.0,"rules":[],"objects":["DevEnvironment preview"],"orphan":false,"cautions":[],"evidence":[],"lifetime_seconds":604800}	127.0.0.1	01a2b1fe-a3e6-7221-b8ee-ca83a95140e9	01a2b1fe-9091-7732-9157-e8a28243bf74	\\x7e1363431a0a734cba036ac924eb0f3ea4ababbc1e1875f44e20b257bf2b028f
28	2026-12-26 10:56:25.203844+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	dev-environment	preview	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\xbf4bde6bbb81e3c696805ce818c283e9a0ede350ad9e45ddb061ca887c16dbc2
35	2026-12-26 10:56:29.158357+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	git-database	catalog	01a2b1fe-b3d2-770a-98c0-9bb797df1786	01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":null,"rules":[],"objects":["Database catalog"],"orphan":false,"git":{"destination":{"url":"file:///releases/live.git","branch":"main","path":"live"}},"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-b3cc-75e6-9a76-47840a04af90	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xd0775de97ed6d522598e373a2d08ebd00f5fb53a549c2484b1c829ac77ec78d7
37	2026-12-26 10:56:31.567285+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	failed	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	01a2b1fe-bd35-7403-87b7-0b9a88187765	{"operation":"create","inputs":{"size":"large"},"reason":null,"monthly_cost":60.0,"rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"objects":["Database failed"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-bd2e-75c8-9c88-682b16f4cbbe	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x4436d1206467218defb36a101a4681711a0bd1c973689c3f6c5daf729c4828c4
40	2026-12-26 10:56:32.277955+00	resource.found	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	failed	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	\N	{"earlier_resource":null,"reappeared":false}	\N	\N	\N	\\xc15a8401ddfe98ac0adca5c737beb6b078e2bd22f5b2a1c370f9d6021a53944e
29	2026-12-26 10:56:26.142908+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	dev-environment	obsolete	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	01a2b1fe-a803-7506-8120-b2f627efab1a	{"operation":"create","inputs":{"size":"small","database":false,"monitoring":false,"dns":false},"reason":null,"monthly_cost":20.0,"rules":[],"objects":["DevEnvironment obsolete"],"orphan":false,"cautions":[],"evidence":[],"lifetime_seconds":604800}	127.0.0.1	01a2b1fe-a7ff-7375-a566-a9504d4d42ee	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xdcf1316744564247d3e8e2895050ecf29e9f9b064106388c9191f5f9e1f89656
30	2026-12-26 10:56:26.200969+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	dev-environment	obsolete	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	01a2b1fe-a803-7506-8120-b2f627efab1a	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\x4f14504e651874cc726b76b1515f34affbd496f1fcf020423852300acf91aabd
34	2026-12-26 10:56:28.975575+00	request.rejected	01a2b1fe-844a-70e7-a6f0-357d5607d4fc	Payments approver	person	payments	database	rejected	01a2b1fe-b260-74f6-be31-5b5830c19687	01a2b1fe-b260-74f6-be31-5b5952833ccd	{"comment":"Medium is enough","as":"team","rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"approvals_left":{"team":1,"platform":0}}	127.0.0.1	01a2b1fe-b326-7457-9ba5-743b6bc3d2bc	01a2b1fe-844b-74bc-bf7a-6f0ee3c4ae0e	\\xc13d19ae5a4d5d68e8d8ec339239894b3b6e986967feb4865d0580e6272456f8
36	2026-12-26 10:56:29.76274+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	git-database	catalog	01a2b1fe-b3d2-770a-98c0-9bb797df1786	01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	{"operation":"create","revision":1,"error":null,"git":{"destination":{"url":"file:///releases/live.git","branch":"main","path":"live","secret":null,"pullRequest":null},"commit":"e9fdd45bce8a880370b2eeb6ee06d538c1341d65","commit_url":null,"pull_request":null,"pull_request_url":null}}	\N	\N	\N	\\xb388d6d03d33cd17f115585461445132aae983bfa947ed0b6639a8e5c0e8dd14
33	2026-12-26 10:56:28.799947+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	rejected	01a2b1fe-b260-74f6-be31-5b5830c19687	01a2b1fe-b260-74f6-be31-5b5952833ccd	{"operation":"create","inputs":{"size":"large"},"reason":null,"monthly_cost":60.0,"rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"objects":["Database rejected"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-b25c-7639-9a62-1e02b5efcf68	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xb6f168eec2f74285abda1e2291536820f6261050ab63d7d6f65099bd221ab214
39	2026-12-26 10:56:31.987656+00	request.failed	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	failed	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	01a2b1fe-bd35-7403-87b7-0b9a88187765	{"operation":"create","revision":1,"error":{"code":"name_taken","message":"Someone else has made a Database failed in team-payments meanwhile."},"git":null}	\N	\N	\N	\\xdf7298c7828b67c8177e6b027fd2e0f88d2f2d1255294b912a3a7cebb4e2984b
41	2026-12-26 10:56:34.154191+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	changed-unobserved	01a2b1fe-c74d-7020-ad07-e810d30a0d05	01a2b1fe-c74d-7020-ad07-e811710085c0	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":10.0,"rules":[],"objects":["Database changed-unobserved"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-c749-73f7-9fb6-f5c1095b7fbc	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xf09596aff074b0ae0ccdfb3e8e8f873b0cb7f194dabfcb22059d2c17e529168e
42	2026-12-26 10:56:34.222527+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	changed-unobserved	01a2b1fe-c74d-7020-ad07-e810d30a0d05	01a2b1fe-c74d-7020-ad07-e811710085c0	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\x8d2228fcced97a2a05f5765c3ace2fed609d3fae0101f5a947a969cb5e5147fa
43	2026-12-26 10:56:36.226779+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	changed-unobserved	01a2b1fe-c74d-7020-ad07-e810d30a0d05	01a2b1fe-cf68-736a-84a4-98809683524e	{"operation":"update","inputs":{"size":"medium"},"reason":null,"monthly_cost":25.0,"rules":[],"objects":["Database changed-unobserved"],"orphan":false,"changes":{"inputs":[{"path":"size","before":"small","after":"medium"}],"objects":[{"object":"Database changed-unobserved","fate":"changed","fields":[{"path":"spec.size","before":"small","after":"medium"}]}],"monthly_cost_before":10.0},"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-cf49-7372-937d-81a388e90e5e	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\xe52bbf9b711928b35d20b2cbcaf045e7fdc9d8f9de0f8db7b0d1b99c0dd9a630
44	2026-12-26 10:56:36.279902+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	changed-unobserved	01a2b1fe-c74d-7020-ad07-e810d30a0d05	01a2b1fe-cf68-736a-84a4-98809683524e	{"operation":"update","revision":2,"error":null,"git":null}	\N	\N	\N	\\xf6285e04f3237e0484958c1b7c90a7f4d05d08d110158194b7df6a9133e12e19
45	2026-12-26 10:56:36.456197+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	created-unobserved	01a2b1fe-d048-76fc-9446-75ec1774cd87	01a2b1fe-d048-76fc-9446-75ed63b82848	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":10.0,"rules":[],"objects":["Database created-unobserved"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d03c-73b4-b61a-de13d1f6dd10	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x03e4b95190cc67f044459e89efa540f4db628e38583a1666bc7103fe42620286
46	2026-12-26 10:56:36.508584+00	request.delivered	00000000-0000-0000-0000-000000000000	Automat	system	payments	database	created-unobserved	01a2b1fe-d048-76fc-9446-75ec1774cd87	01a2b1fe-d048-76fc-9446-75ed63b82848	{"operation":"create","revision":1,"error":null,"git":null}	\N	\N	\N	\\x96cce9990bef92ba7e025b5d53546743d12e3efb52d8007b7d23ac209ed23ccc
47	2026-12-26 10:56:37.564958+00	request.submitted	01a2b1fe-9091-7732-9157-e8a28243bf74	pipeline (team token)	token	payments	database	waiting	01a2b1fe-d4a0-770e-a683-213e42ba4ec3	01a2b1fe-d4a0-770e-a683-213f5d04b9c2	{"operation":"create","inputs":{"size":"large"},"reason":null,"monthly_cost":60.0,"rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"objects":["Database waiting"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d49d-749c-8090-ab08bf78b21c	01a2b1fe-9091-7732-9157-e8a28243bf74	\\xad821cd8b27fb0104a02da4f823fd89787886e0edb455ca8f11d7e4d09530c89
48	2026-12-26 10:56:37.741752+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	orders	01a2b1fe-922f-764e-a978-9d1f72e40aa7	01a2b1fe-d54d-70e0-a739-bfe40056ef6e	{"operation":"update","inputs":{"size":"large","retention":"5200w"},"reason":"For the launch","monthly_cost":60.0,"rules":[{"by":"team","count":1,"when":"inputs.size == 'large'"}],"objects":["Database orders"],"orphan":false,"changes":{"inputs":[{"path":"size","before":"medium","after":"large"}],"objects":[{"object":"Database orders","fate":"changed","fields":[{"path":"spec.size","before":"medium","after":"large"}]}],"monthly_cost_before":25.0},"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d53a-7735-abca-2f2d5fd9a5c0	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x55db74d84a434f9658d6c264289ea2d2353401caf90d211f513ab4b18417b429
49	2026-12-26 10:56:37.797723+00	delivery.paused	01a2b1fe-84bc-7269-8d49-702c0bd3600d	Platform admin	person	\N	\N	\N	\N	\N	{"reason":"Upgrade"}	127.0.0.1	01a2b1fe-d5a3-729f-9e85-e7a01691f22c	01a2b1fe-84bf-7471-ac2b-d09fc06feb0f	\\x57392b24c46a7f3b5b892e4ed21a41d0436d25b08c8b089d7b1ea38459be902f
50	2026-12-26 10:56:37.94237+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	database	queued	01a2b1fe-d61f-70e9-8a91-d6740f6e9528	01a2b1fe-d61f-70e9-8a91-d675360a5df3	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":10.0,"rules":[],"objects":["Database queued"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d61b-73b4-8abe-f301ca06daa8	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x3e83ca546a487aa4adb65a174dd4de33a4f821fe6dbdfcb377e758f619691b31
51	2026-12-26 10:56:38.138094+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	git-database	queued-in-git	01a2b1fe-d6ec-75be-b748-b833c0772e4c	01a2b1fe-d6ec-75be-b748-b83414b8f797	{"operation":"create","inputs":{"size":"small"},"reason":null,"monthly_cost":null,"rules":[],"objects":["Database queued-in-git"],"orphan":false,"git":{"destination":{"url":"file:///releases/live.git","branch":"main","path":"live"}},"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d6e8-71f7-83c6-baea9af41a55	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x35bdc92fb26f1ac5dafcb5e9a1c30d532951dac0fec60130ba3a2b59de8291a4
52	2026-12-26 10:56:38.322774+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	dev-environment	preview	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	01a2b1fe-d796-70df-883f-107029740927	{"operation":"action","inputs":{},"reason":null,"monthly_cost":null,"rules":[],"objects":["DevEnvironment preview"],"orphan":false,"action":"sleep","cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d77c-7608-a01d-f9a9a46edae2	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x7ee1168b7164bfb8612c059e32311e1d912f14ddc959dac7196efbf35f8b542d
53	2026-12-26 10:56:38.461001+00	request.submitted	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	payments	dev-environment	obsolete	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	01a2b1fe-d837-7136-af38-d76c37bb26c0	{"operation":"delete","inputs":{"dns":false,"size":"small","database":false,"monitoring":false},"reason":null,"monthly_cost":null,"rules":[],"objects":["DevEnvironment obsolete"],"orphan":false,"cautions":[],"evidence":[]}	127.0.0.1	01a2b1fe-d82a-73d8-8bb3-2c02619656f1	01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x260723fa267c85b10ff2e45d2f9c522153b3a99c75291ef219d14b34851b72ab
\.
COPY public.audit_seals ("position", audit_id, seal) FROM stdin;
1	1	\\x0aceaca734795eb871caace029b0fec62221453aa14c29fa9a783b82973504e5
2	2	\\x6f2dcbcf86d97dacbba6783f2aebc29ecc24246b78f32797fa34b5dda8c4bbb1
3	3	\\x649832331757274c6cdf44777f1958b1012dae35abc8f739a81328304e6f65f1
4	4	\\xf2a1bde35548c4d93792801c9f56bc8ae6ef22bb23241289038ec4a503580be9
5	5	\\x79f95802bb0e1815035cfbe4e041791125a478f14a703d99fab2118343195ce2
6	6	\\x7964c53d62a953ee1f5c7fb36201633167b18f6906f9966ad341c9f7da695b9d
7	7	\\x0de85c9b78bff0f81fbddfa0c1a855b6870821b94556674c02b924be178532ba
8	8	\\x80f6667d098b33d4a4007b808fb309b75ed6bdbaad1e1d301079631cc114f3c9
9	9	\\x7cd5aca4659db0f9d0a72ad28be71fa04441f0ac004480d4b4bf43300b200af2
10	10	\\x7fa9452562d34d6c3494bb8bd5b1895c78cbecfa3b73427c5ff8e06c3125503f
11	11	\\x6b25e6ac3354dbb8f7f37df20474b7037730c7e0bd0bced63af304443e39ce57
12	12	\\xf52d2a86b728e9dcfa0d3d01f5961888c071844962607a9481d4a11dbeaeeedf
13	13	\\xd403e3858323a67f3d64062ba74d92be42b00222c7fef55c65d1d2b643925174
14	14	\\xfcb4fc9980d884044107096941c464f2231443eb29f4f7a79f87bea4f3f446ab
15	15	\\x373e8ba1d9cb70eec6f4cf4e4b9caedded90b0b238f321440da2fbc60846fae1
16	16	\\xd4b86e85bec288c79f5e67225a76db0a0749adcb5380942cf055541a0cf8e7cc
17	17	\\x925a9f21fe55c095475d047de628b04ca1766a2471f62225915841abf4be5a70
18	18	\\x46139702f0b65a35033cf1bf10466676c778a0a5eab8daea70b877394f3a91d4
19	19	\\x1337464dca5c5bd29f125b3fb393770082d65833403364ef6f0c040f560e2856
20	20	\\x19054744f7aea821f61b3951b1a2da4841f14ebdf06d86f2aab4b3a0a0a8c0b7
21	21	\\x91de59e1230f0b7fbb8a4a31959628d66a48f0e72516559ac2dd9c6da52bb5c5
22	22	\\xe8d2a3101477135626880758db3b0e3eae58abfde7d73e811ee7b6167431c65f
23	23	\\x997268ce7f601b3575bd647aa35e9b315eea26f683dac63c4fc6c121bdab3f12
24	24	\\xf1e88f4293667738c1f24fdafbc28a11f3c826ddac14ff3a165a9ac79ce9dd0e
25	25	\\x26d51c1f79ef8a5c0e30213067c3786b2610409bcc7b9c66752cca52a6c083ca
26	26	\\xe783afa428db94c172ba68bdb532921b4f54d2a6fdea4ae10d8ca47e934e9fa5
27	27	\\xc9210469fdc9fe131ad96885eda38e57b7ea4c9e587a9164b0b42fa0707703cb
28	28	\\x954595bfd67e319cdcc0be47ae2fa64fe6aa223f63d236855527ff1a8580dede
29	29	\\x4fa5184cf5982f5a6df28d39157ca7bc2050fddb836e5ace4a9c7e63bcf08d25
30	30	\\x2a590b8b4472377fd36f11322c22299546f6594b24e0250a78ef35909797a607
31	31	\\x70273a98ff7d114126c799b0559b4a91d927222b59a043ca8730921ef8fd6e5e
32	32	\\xebde38f3dedd04924962600b94ef06bbace97ad1e521058c5259725c3be5e727
33	33	\\xf4d3bd3f2eaa04289a273e170d1aa1fe596f60909434ad7a795e58eef1f5e25f
34	34	\\x9defb55a44b6044c14dfabd14a45adffc1403f23b0708c69695b385324c58ba3
35	35	\\xf980c80933f5fdd7e5d664bb2477afee471e8cbe2d53104e004d82d693cfae18
36	36	\\x50dd08e9689a340b5d203741f1117689584e57ab87821b50fd13971fc0bedb61
37	37	\\x0fb7f05f593e5a3d7c082f25d825741fe7dc0d3eae43f51c670f15b12cba31f9
38	38	\\x228b715d0bfb6572ca09e38020f4bf22d34eac8d4a6719498dcc12c43319813f
39	39	\\xba25e427c5f8e7cc44f2d6df3f490600bdc6962423e11011698f3529944db38a
40	40	\\x1e1dca866b0eb5e36c795d20e0ae297d7ec79b0bfedd18d950e338f03a6a6981
41	41	\\x946c66bd450aca9b0de8056579dcbf7219c6981d04f28752abd1cb34b35b8d74
42	42	\\xdab16cd0d3f69e448569f06085002a0d640a434445c38e6fcf0f041fd4ea6163
43	43	\\x63417c921714bc061d952781beb94b91ed33068bd73103aa4f3323c217d31487
44	44	\\xf2e9fe2766e184bf737bf7d6efb10d928b8e9bf59b0450f816d69d2c940742ea
45	45	\\x3f37372c9b373fddf4080d6b86322f453d5ba38b18def04819578a7de6c01047
46	46	\\x8a583f50a76b58e9f6c6036fb49dd27975134b4a7fb1ec9b7864a63c165dd5fb
47	47	\\x804469bd3cf2d0ee1cfdcd20a402f1a7fe56d2be05bfd2789f7eb3082dea18e7
48	48	\\x9ff643a9981980c4ad77c3f3633d95ca591d2ab807f8cbe9be6adaf1755ca494
49	49	\\xcd42e69e67b91e417879ce648e7f5267e22474661ce6b3129e62c0fdd6afb90b
50	50	\\x67340fd1fde0b9a3fd2e197916fba6f8d99bccb1082a35045859d2b0e8eec248
51	51	\\xdbd11fb9ae442147301ac62a79726f3c4bab11c0730b43099443b1b589beabc5
52	52	\\xf3f9b7aa89c01b39081c758e308a6cfc1eb0253808c98fe3fd2aa3721bf4beda
53	53	\\x558ed7c80ee80c8bfb06054df658e67edf4a4db75dabe8cef6229e6c45e97fc0
\.
COPY public.audit_unsealed (audit_id) FROM stdin;
\.
COPY public.catalog_entries (kind, name, object, removed) FROM stdin;
Team	payments	{"kind": "Team", "spec": {"title": "Payments", "members": ["payments"], "webhooks": [], "approvers": ["payments-leads"], "namespace": "team-payments", "applicationNamespaces": ["payments-app"]}, "metadata": {"uid": "cb723612-6c05-4e0c-aaf4-e4c85d475f03", "name": "payments", "generation": 1, "managedFields": [{"time": "2026-12-26T10:56:15Z", "manager": "automat-dev", "fieldsV1": null, "operation": "Apply", "apiVersion": "automat.internal/v1alpha1", "fieldsType": "FieldsV1"}], "resourceVersion": "254", "creationTimestamp": "2026-12-26T10:56:15Z"}, "apiVersion": "automat.internal/v1alpha1"}	f
Team	search	{"kind": "Team", "spec": {"quota": {"offerings": {"database": 10}, "monthlyCost": 500}, "title": "Search", "members": ["search"], "webhooks": [], "approvers": ["search-leads"], "namespace": "team-search", "applicationNamespaces": []}, "metadata": {"uid": "f7574e71-dd9d-4d3a-a158-8cb8a45bf84f", "name": "search", "generation": 1, "managedFields": [{"time": "2026-12-26T10:56:15Z", "manager": "automat-dev", "fieldsV1": null, "operation": "Apply", "apiVersion": "automat.internal/v1alpha1", "fieldsType": "FieldsV1"}], "resourceVersion": "258", "creationTimestamp": "2026-12-26T10:56:15Z"}, "apiVersion": "automat.internal/v1alpha1"}	f
Offering	database	{"kind": "Offering", "spec": {"set": [], "cost": {"monthly": "{'small': 10, 'medium': 25, 'large': 60}[inputs.size]"}, "icon": "database", "omit": [], "links": [], "notes": [{"expr": "object.status.notes.join(' ')", "beforeDelete": false}, {"expr": "'There are no backups of this database, because its server has no backup store. The platform team can add one.'", "when": "!object.status.backups", "beforeDelete": false}, {"expr": "{'env': [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'uri'}}}]}", "when": "has(object.status.secret)", "title": "For a Deployment's container", "beforeDelete": false}, {"expr": "'The copies of its Secret go too, in ' + inputs.copy_to.join(', ') + '.'", "beforeDelete": true}, {"expr": "object.status.backups\\n  ? 'A last backup is taken first. It stays on this database\\\\'s page for ' + inputs.?retention.orValue('30d') + ', and you can restore it from there.'\\n  : 'There is no backup. The data is gone for good.'", "beforeDelete": true}], "rules": [{"expr": "inputs.?retention.orValue('30d').matches('^[1-9][0-9]*[hdw]$')", "field": "retention", "message": "Write a number of hours, days or weeks, like 12h, 30d or 8w."}], "title": "PostgreSQL database", "checks": [], "fields": [{"name": "size", "path": "spec.size", "default": "small", "immutable": false}, {"help": "Starts as a copy of one of the team's backups.", "name": "from_backup", "path": "spec.fromBackup", "pick": {"kind": "DatabaseBackup", "loose": false, "where": "item.status.phase == 'Completed'", "apiVersion": "automat.internal/v1alpha1"}, "title": "Restore from a backup", "immutable": true}, {"name": "schedule", "path": "spec.backup.schedule", "format": "cron", "section": "Backups", "immutable": false}, {"name": "retention", "path": "spec.backup.retention", "format": "duration", "section": "Backups", "immutable": false}, {"name": "extensions", "path": "spec.extensions", "section": "Applications", "immutable": false}, {"name": "copy_to", "path": "spec.copyTo", "pick": {"expr": "team.applicationNamespaces", "loose": false}, "title": "Copy the Secret to", "section": "Applications", "immutable": false}], "target": {"kind": "Database", "apiVersion": "automat.internal/v1alpha1"}, "actions": [{"name": "rotate-password", "when": "has(object.status.database)", "patch": {"set": [{"expr": "request.id", "path": "spec.passwordRotation"}], "remove": [], "unlessChanged": []}, "rules": [], "title": "Rotate the password", "fields": [], "approvals": [], "description": "The old password stops working for new connections, and open ones stay. Restart applications so that they read the new one."}, {"name": "back-up", "when": "has(object.status.database) && object.status.backups", "rules": [], "title": "Back up now", "create": {"set": [{"expr": "name", "path": "spec.database"}], "owned": false, "target": {"kind": "DatabaseBackup", "apiVersion": "automat.internal/v1alpha1"}}, "fields": [], "approvals": [], "description": "Takes a dump, which you can restore into a new database."}], "outputs": [{"expr": "object.status.host", "name": "host"}, {"expr": "object.status.port", "name": "port"}, {"expr": "object.status.database", "name": "database"}, {"expr": "object.status.connectionLimit", "name": "connection_limit"}, {"expr": "object.status.connections", "name": "connections"}, {"expr": "object.status.sizeOnDisk", "name": "size_on_disk"}, {"expr": "object.status.nextBackupAt", "name": "next_backup"}, {"expr": "object.status.secret", "name": "secret"}], "presets": [], "related": [{"kind": "DatabaseBackup", "title": "Backups", "where": "item.spec.database == name", "outputs": [{"expr": "item.status.size", "name": "size"}, {"expr": "item.status.expiresAt", "name": "kept_until_at_least"}], "startFrom": {"title": "Restore", "inputs": "{'from_backup': item.metadata.name}"}, "apiVersion": "automat.internal/v1alpha1"}], "category": "Databases", "cautions": [{"when": "operation == 'update' && seconds(inputs.?retention.orValue('30d')) < seconds(previous.?retention.orValue('30d'))", "message": "Backups that are older than the new retention are deleted at once, except the last good one."}], "children": [], "approvals": [{"by": "team", "when": "inputs.size == 'large'", "count": 1, "operations": ["create", "update", "adopt"]}], "companions": [], "exposeSpec": false, "credentials": {"keys": ["uri", "host", "port", "dbname", "username", "password", "ca.crt"], "secret": "name + '-credentials'"}, "description": "Your own database and login on a shared server, ready in seconds.", "generatedSecrets": []}, "metadata": {"uid": "2d81d926-ca35-474b-860f-eff18416ac7e", "name": "database", "generation": 1, "managedFields": [{"time": "2026-12-26T10:56:15Z", "manager": "automat-dev", "fieldsV1": null, "operation": "Apply", "apiVersion": "automat.internal/v1alpha1", "fieldsType": "FieldsV1"}], "resourceVersion": "259", "creationTimestamp": "2026-12-26T10:56:15Z"}, "apiVersion": "automat.internal/v1alpha1"}	f
Offering	dev-environment	{"kind": "Offering", "spec": {"set": [], "cost": {"monthly": "{'small': 20, 'medium': 40, 'large': 80}[inputs.size] + (inputs.database ? 10 : 0)"}, "icon": "terminal", "omit": [], "links": [], "notes": [{"expr": "object.status.notes.join(' ')", "beforeDelete": false}, {"expr": "'The namespace ' + object.status.namespace + ' goes too, with all its workloads and volumes.'", "beforeDelete": true}], "rules": [], "title": "Dev environment", "checks": [], "fields": [{"name": "size", "path": "spec.size", "default": "small", "immutable": false}, {"name": "database", "path": "spec.database", "title": "Add a database", "default": false, "immutable": false}, {"help": "The database starts as a copy of one of the team's backups.", "name": "from_backup", "path": "spec.fromBackup", "pick": {"kind": "DatabaseBackup", "loose": false, "where": "item.status.phase == 'Completed'", "apiVersion": "automat.internal/v1alpha1"}, "when": "inputs.database", "title": "Start from a backup", "immutable": false}, {"name": "monitoring", "path": "spec.monitoring", "title": "Collect metrics", "default": false, "immutable": false}, {"name": "dns", "path": "spec.dns", "title": "Add a DNS name", "default": false, "immutable": false}], "health": {"reason": "object.status.conditions[0].message", "suspended": "object.status.asleep"}, "target": {"kind": "DevEnvironment", "apiVersion": "automat.internal/v1alpha1"}, "actions": [{"name": "sleep", "when": "!object.spec.?asleep.orValue(false)", "patch": {"set": [{"path": "spec.asleep", "value": true}], "remove": [], "unlessChanged": []}, "rules": [], "fields": [], "approvals": [], "description": "Scales the workloads to zero. The data and the lifetime stay as they are."}, {"name": "wake", "when": "object.spec.asleep", "patch": {"set": [{"path": "spec.asleep", "value": false}], "remove": [], "unlessChanged": []}, "rules": [], "fields": [], "approvals": [], "description": "Brings the workloads back to the counts that they had."}], "outputs": [{"expr": "object.status.namespace", "name": "namespace"}, {"expr": "object.status.hostname", "name": "hostname"}], "presets": [], "related": [{"kind": "DatabaseBackup", "title": "Backups of its database", "where": "item.spec.database.matches('^env-' + name + '-[0-9a-f]{8}$')", "outputs": [{"expr": "item.status.expiresAt", "name": "kept_until_at_least"}], "startFrom": {"title": "Restore", "inputs": "{'database': true, 'from_backup': item.metadata.name}"}, "apiVersion": "automat.internal/v1alpha1"}], "category": "Environments", "cautions": [{"when": "previous.database && !inputs.database", "message": "This deletes the environment's database. Where its server keeps backups, a last one is taken first."}], "children": [{"kind": "Database", "apiVersion": "automat.internal/v1alpha1"}], "lifetime": {"max": "30d", "default": "7d"}, "approvals": [], "companions": [], "exposeSpec": false, "credentials": {"keys": ["kubeconfig", "database_uri"], "secret": "name + '-kubeconfig'"}, "description": "A namespace of your own, with a quota, a kubeconfig and an optional database.", "generatedSecrets": []}, "metadata": {"uid": "b6af6b6c-19bf-4efc-b468-faca7f947d73", "name": "dev-environment", "generation": 1, "managedFields": [{"time": "2026-12-26T10:56:16Z", "manager": "automat-dev", "fieldsV1": null, "operation": "Apply", "apiVersion": "automat.internal/v1alpha1", "fieldsType": "FieldsV1"}], "resourceVersion": "264", "creationTimestamp": "2026-12-26T10:56:16Z"}, "apiVersion": "automat.internal/v1alpha1"}	f
Offering	git-database	{"kind": "Offering", "spec": {"set": [], "omit": [], "links": [], "notes": [], "rules": [], "title": "Database through Git", "checks": [], "fields": [{"name": "size", "path": "spec.size", "default": "small", "immutable": false}], "target": {"kind": "Database", "apiVersion": "automat.internal/v1alpha1"}, "actions": [], "outputs": [], "presets": [], "related": [], "cautions": [], "children": [], "delivery": {"git": {"url": "file:///releases/live.git", "path": "live", "branch": "main"}}, "approvals": [], "companions": [], "exposeSpec": false, "generatedSecrets": []}, "metadata": {"uid": "082aff47-0d16-4356-9ff1-2fbdd7a6baf6", "name": "git-database", "generation": 1, "managedFields": [{"time": "2026-12-26T10:56:17Z", "manager": "kubectl", "fieldsV1": null, "operation": "Apply", "apiVersion": "automat.internal/v1alpha1", "fieldsType": "FieldsV1"}], "resourceVersion": "271", "creationTimestamp": "2026-12-26T10:56:17Z"}, "apiVersion": "automat.internal/v1alpha1"}	f
\.
COPY public.checks (id, request_id, name, spec, state, message, uid, started_at, finished_at, due_at) FROM stdin;
\.
COPY public.decisions (request_id, person_id, name, approved, comment, at) FROM stdin;
01a2b1fe-b260-74f6-be31-5b5952833ccd	01a2b1fe-844a-70e7-a6f0-357d5607d4fc	Payments approver	f	Medium is enough	2026-12-26 10:56:28.975575+00
01a2b1fe-bd35-7403-87b7-0b9a88187765	01a2b1fe-844a-70e7-a6f0-357d5607d4fc	Payments approver	t	\N	2026-12-26 10:56:31.908145+00
\.
COPY public.dispatches (id, notification_id, webhook, person_id, receiver, state, attempts, outcome, due_at, sending_until) FROM stdin;
\.
COPY public.expiry_round (only_row, at) FROM stdin;
t	2026-12-26 10:56:32.08354+00
\.
COPY public.idempotency_keys (caller_id, route, key, body_hash, request_id, created_at) FROM stdin;
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	219c9d98-0fbd-4ee9-9684-4ca8d8383817	\\x9fbc0a9e3b727863640ce064290f6fad470e95753c9c821fe8846cbf2a795a99	01a2b1fe-922f-764e-a978-9d200991480f	2026-12-26 10:56:20.573241+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /resources/01a2b1fe-922f-764e-a978-9d1f72e40aa7/actions/back-up	f9dfe595-f395-440b-ace7-ca57d05d65dd	\\xfb8649ded2a048591d006dc4023076266ea53153bf6282e4331e4051fa89bc9c	01a2b1fe-974d-7317-b298-2a6ddfa486b8	2026-12-26 10:56:21.851243+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /resources/01a2b1fe-922f-764e-a978-9d1f72e40aa7/actions/rotate-password	f46f762d-3296-4729-80d8-c5bd37c7f4c4	\\xfb8649ded2a048591d006dc4023076266ea53153bf6282e4331e4051fa89bc9c	01a2b1fe-9b94-73a7-a969-5866f42dfb0d	2026-12-26 10:56:22.979318+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	PUT /resources/01a2b1fe-922f-764e-a978-9d1f72e40aa7	7a84e66f-0d0d-46e8-8ebd-15c3c1c2aaa2	\\x718c53aa3b0872ad63528be2f11d6c16ff9247369c66474766cebdb06efc2f9a	01a2b1fe-a01a-7617-bbd0-9953c1bbedca	2026-12-26 10:56:24.137826+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /resources/01a2b1fe-922f-764e-a978-9d1f72e40aa7/protect	679aee16-274a-44f7-8ba3-e8382ed188c7	\\xc1bbc0ebf348558ef818cc3a05b7bfea9da438a4feb8edddad539734d141d137	01a2b1fe-a317-75ff-b59b-a607637fa142	2026-12-26 10:56:24.861645+00
01a2b1fe-9091-7732-9157-e8a28243bf74	POST /requests	58a738be-3981-4355-968c-ec39b302f448	\\x2bdfd7fc33858083871f6fe90ab1e4e93ff0fea7007994824f12d86baf70d6a7	01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	2026-12-26 10:56:25.099916+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	7751ec14-b687-4115-a9c2-5f0cc86d07a7	\\xde2b24e96b11a873d384e9ed6687f460df1e2e6f426513eb17f403e69ea437bc	01a2b1fe-a803-7506-8120-b2f627efab1a	2026-12-26 10:56:26.142908+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	e0a89a2d-66d3-4b78-a741-0750d83a929f	\\xe508072307bc3ac6a36bde3792067c32478fcbab141e16dbeab3889f4eb5ffb8	01a2b1fe-aac1-766e-823a-a4d6a620b847	2026-12-26 10:56:26.840282+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	b1e0eb9f-46e0-4650-831d-21afd7f7236e	\\xd4de0c939e4d995900052794380b5b2cad2e356f4f37cd6325c84685ffdf1970	01a2b1fe-b260-74f6-be31-5b5952833ccd	2026-12-26 10:56:28.799947+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	880e0f1b-a259-4999-8a3a-273865b5629c	\\x98b4151d3e220a31a136de12c3d6825d20efa9d4b7c145a39dc3fa8f0fdcf083	01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	2026-12-26 10:56:29.158357+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	9cb0d01a-67ed-421e-8ba0-041cc9334873	\\x8c5b3605dd9dac26a61bb5b0eec6b656eda64492e5e6c8723ea8c3190bc252fe	01a2b1fe-bd35-7403-87b7-0b9a88187765	2026-12-26 10:56:31.567285+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	150adaa0-5a86-4813-92be-1996accb9cbc	\\x5e2033a60ffab2d5d56289e6b8ccb23685143be81169d5c472aa465dce10e439	01a2b1fe-c74d-7020-ad07-e811710085c0	2026-12-26 10:56:34.154191+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	PUT /resources/01a2b1fe-c74d-7020-ad07-e810d30a0d05	e1184cb5-bc6c-4b08-a7e4-2c8e68fca76d	\\xaa5d3c2907c43a43431f3e3378db68284ad724e54344cbf9fc281f052863c270	01a2b1fe-cf68-736a-84a4-98809683524e	2026-12-26 10:56:36.226779+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	dfe57468-fb1b-4381-8d5e-dd0a4fac3ca9	\\x59659468420e72fe9dc97357232edd80d119777b220634a4a18819263d26de78	01a2b1fe-d048-76fc-9446-75ed63b82848	2026-12-26 10:56:36.456197+00
01a2b1fe-9091-7732-9157-e8a28243bf74	POST /requests	release	\\x7be97fb83ebc488bf68171467e426810c475c03471a590beeac544ce16ed910c	01a2b1fe-d4a0-770e-a683-213f5d04b9c2	2026-12-26 10:56:37.564958+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	PUT /resources/01a2b1fe-922f-764e-a978-9d1f72e40aa7	f87de160-912d-4ffc-9bf4-9468afc6d2cf	\\x1283f3fd76956896b8a53726963cfc4d63e48904fc3d46b817e5537da0f85500	01a2b1fe-d54d-70e0-a739-bfe40056ef6e	2026-12-26 10:56:37.741752+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	e60f42ef-f8ed-4647-ae35-76a43255545f	\\x7b8022ba84b2ac7460298c812b55217fc268b7399e2b4a5a0eb7ce62a7bf50e3	01a2b1fe-d61f-70e9-8a91-d675360a5df3	2026-12-26 10:56:37.94237+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /requests	3a806e49-d19a-4b4a-8e19-418355d0fa39	\\x332810db697ec6fb28ffc57cc9ebff0047cfc16dca95a075841ef0abfae9b666	01a2b1fe-d6ec-75be-b748-b83414b8f797	2026-12-26 10:56:38.138094+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	POST /resources/01a2b1fe-a3ec-7771-ac6a-e4d23f14242a/actions/sleep	bdfc0dee-798e-4d9b-986a-a6a757d9e9df	\\xfb8649ded2a048591d006dc4023076266ea53153bf6282e4331e4051fa89bc9c	01a2b1fe-d796-70df-883f-107029740927	2026-12-26 10:56:38.322774+00
01a2b1fe-8434-7592-a80f-6c2d97148d59	DELETE /resources/01a2b1fe-a803-7506-8120-b2f5b3aebb2b	2b5730d0-6a0f-4672-a182-c45033f5b82d	\\x05e6e286dfe408c45bee7e4b92ef0852e2d3d4b672cc354e278e26872fe60c03	01a2b1fe-d837-7136-af38-d76c37bb26c0	2026-12-26 10:56:38.461001+00
\.
COPY public.notices (id, team, event, cause, audience, item, at) FROM stdin;
\.
COPY public.notifications (id, team, event, items, count, at) FROM stdin;
1	payments	ready	[{"name": "orders", "detail": "The database accepts up to 20 connections.", "offering": "database", "request_id": null, "resource_id": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}]	1	2026-12-26 10:56:23.313385+00
2	payments	ready	[{"name": "preview", "detail": "The namespace env-preview-f494e392 is ready to work in.", "offering": "dev-environment", "request_id": null, "resource_id": "01a2b1fe-a3ec-7771-ac6a-e4d23f14242a"}, {"name": "obsolete", "detail": "The namespace env-obsolete-901df6a9 is ready to work in.", "offering": "dev-environment", "request_id": null, "resource_id": "01a2b1fe-a803-7506-8120-b2f5b3aebb2b"}]	2	2026-12-26 10:56:28.820506+00
3	payments	ready	[{"name": "drifted", "detail": "The database accepts up to 20 connections.", "offering": "database", "request_id": null, "resource_id": "01a2b1fe-aac1-766e-823a-a4d5631e2f47"}]	1	2026-12-26 10:56:29.888426+00
4	payments	drifted	[{"name": "drifted", "detail": "It differs from what was approved in spec.size.", "offering": "database", "request_id": null, "resource_id": "01a2b1fe-aac1-766e-823a-a4d5631e2f47"}]	1	2026-12-26 10:56:30.402411+00
5	payments	approval_needed	[{"name": "rejected", "detail": "Payments developer has made a request to create it.", "offering": "database", "request_id": "01a2b1fe-b260-74f6-be31-5b5952833ccd", "resource_id": "01a2b1fe-b260-74f6-be31-5b5830c19687"}]	1	2026-12-26 10:56:30.940724+00
6	payments	decided	[{"name": "rejected", "detail": "Payments approver rejected the request to create it. Medium is enough", "offering": "database", "request_id": "01a2b1fe-b260-74f6-be31-5b5952833ccd", "resource_id": "01a2b1fe-b260-74f6-be31-5b5830c19687"}]	1	2026-12-26 10:56:31.466342+00
7	payments	ready	[{"name": "catalog", "detail": "The database accepts up to 20 connections.", "offering": "git-database", "request_id": null, "resource_id": "01a2b1fe-b3d2-770a-98c0-9bb797df1786"}]	1	2026-12-26 10:56:33.530807+00
8	payments	approval_needed	[{"name": "failed", "detail": "Payments developer has made a request to create it.", "offering": "database", "request_id": "01a2b1fe-bd35-7403-87b7-0b9a88187765", "resource_id": "01a2b1fe-bd35-7403-87b7-0b99c92f1cb7"}]	1	2026-12-26 10:56:34.060373+00
9	payments	decided	[{"name": "failed", "detail": "Payments approver approved the request to create it.", "offering": "database", "request_id": "01a2b1fe-bd35-7403-87b7-0b9a88187765", "resource_id": "01a2b1fe-bd35-7403-87b7-0b99c92f1cb7"}]	1	2026-12-26 10:56:34.060373+00
10	payments	failed	[{"name": "failed", "detail": "The request to create it failed. Someone else has made a Database failed in team-payments meanwhile.", "offering": "database", "request_id": "01a2b1fe-bd35-7403-87b7-0b9a88187765", "resource_id": "01a2b1fe-bd35-7403-87b7-0b99c92f1cb7"}]	1	2026-12-26 10:56:34.060373+00
11	payments	ready	[{"name": "changed-unobserved", "detail": "The database accepts up to 20 connections.", "offering": "database", "request_id": null, "resource_id": "01a2b1fe-c74d-7020-ad07-e810d30a0d05"}]	1	2026-12-26 10:56:36.929131+00
12	payments	approval_needed	[{"name": "waiting", "detail": "pipeline (team token) has made a request to create it.", "offering": "database", "request_id": "01a2b1fe-d4a0-770e-a683-213f5d04b9c2", "resource_id": "01a2b1fe-d4a0-770e-a683-213e42ba4ec3"}]	1	2026-12-26 10:56:39.618738+00
13	payments	approval_needed	[{"name": "orders", "detail": "Payments developer has made a request to change it. For the launch", "offering": "database", "request_id": "01a2b1fe-d54d-70e0-a739-bfe40056ef6e", "resource_id": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}]	1	2026-12-26 10:56:40.129747+00
\.
COPY public.objects (cluster, api_group, kind, namespace, name, api_version, plural, resource_id, role, manifest, uid, revision, health, reason, outputs, look_at, drift, explanation, follows, generation, awaited_generation, actions, claimed_at, finished) FROM stdin;
local	automat.internal	DevEnvironment	team-payments	preview	automat.internal/v1alpha1	devenvironments	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	target	{"kind": "DevEnvironment", "spec": {"dns": false, "size": "small", "database": false, "monitoring": false}, "metadata": {"name": "preview", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "dev-environment", "automat.internal/resource": "01a2b1fe-a3ec-7771-ac6a-e4d23f14242a"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	45af9027-73bd-4ae3-acb7-6d2b4026ecce	1	ready	The namespace env-preview-f494e392 is ready to work in.	{"namespace": "env-preview-f494e392"}	\N	[]	\N	\N	1	\N	{sleep}	2026-12-26 10:56:25.099916+00	f
local	automat.internal	DatabaseBackup	team-payments	orders-back-up-a486b8	automat.internal/v1alpha1	databasebackups	01a2b1fe-922f-764e-a978-9d1f72e40aa7	product	{"kind": "DatabaseBackup", "spec": {"database": "orders"}, "metadata": {"name": "orders-back-up-a486b8", "labels": {"automat.internal/team": "payments", "automat.internal/made-for": "01a2b1fe-922f-764e-a978-9d1f72e40aa7", "automat.internal/offering": "database"}, "namespace": "team-payments"}, "apiVersion": "automat.internal/v1alpha1"}	0f8b6289-d5a7-417e-8bfa-26e857496b6b	1	ready	The backup can be restored.	{}	\N	[]	\N	\N	1	\N	{}	2026-12-26 10:56:21.851243+00	f
local	automat.internal	Database	team-payments	drifted	automat.internal/v1alpha1	databases	01a2b1fe-aac1-766e-823a-a4d5631e2f47	target	{"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "drifted", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-aac1-766e-823a-a4d5631e2f47"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	ee70a7dd-dc79-4090-a94e-317bd505cde7	1	ready	The database accepts up to 50 connections.	{"host": "127.0.0.1", "port": 28299, "secret": "drifted-credentials", "database": "drifted_0a38b445", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 50}	\N	[{"live": "medium", "path": "spec.size", "object": null, "manager": "kubectl-patch", "approved": "small"}]	\N	\N	2	\N	{rotate-password,back-up}	2026-12-26 10:56:26.840282+00	f
local	automat.internal	DevEnvironment	team-payments	obsolete	automat.internal/v1alpha1	devenvironments	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	target	{"kind": "DevEnvironment", "spec": {"dns": false, "size": "small", "database": false, "monitoring": false}, "metadata": {"name": "obsolete", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "dev-environment", "automat.internal/resource": "01a2b1fe-a803-7506-8120-b2f5b3aebb2b"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	61870702-29ee-4c96-8683-e706dd521bee	1	ready	The namespace env-obsolete-901df6a9 is ready to work in.	{"namespace": "env-obsolete-901df6a9"}	\N	[]	\N	\N	1	\N	{sleep}	2026-12-26 10:56:26.142908+00	f
local	automat.internal	Database	team-payments	catalog	automat.internal/v1alpha1	databases	01a2b1fe-b3d2-770a-98c0-9bb797df1786	target	{"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "catalog", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "git-database", "automat.internal/resource": "01a2b1fe-b3d2-770a-98c0-9bb797df1786"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	b2025ffb-2997-4ada-a6c3-079311ee1012	1	ready	The database accepts up to 20 connections.	{}	\N	[]	\N	\N	1	\N	{}	2026-12-26 10:56:29.158357+00	f
local	automat.internal	Database	team-payments	created-unobserved	automat.internal/v1alpha1	databases	01a2b1fe-d048-76fc-9446-75ec1774cd87	target	{"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "created-unobserved", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d048-76fc-9446-75ec1774cd87"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	68c12414-7965-43d7-b571-ee01238113ab	\N	\N		{}	2026-12-26 10:56:37.508584+00	[]	\N	\N	\N	\N	{}	2026-12-26 10:56:36.456197+00	f
local	automat.internal	Database	team-payments	changed-unobserved	automat.internal/v1alpha1	databases	01a2b1fe-c74d-7020-ad07-e810d30a0d05	target	{"kind": "Database", "spec": {"size": "medium"}, "metadata": {"name": "changed-unobserved", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-c74d-7020-ad07-e810d30a0d05"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "2"}}, "apiVersion": "automat.internal/v1alpha1"}	5165c1cd-3570-442b-a163-d1eadf063c44	1	ready	The database accepts up to 20 connections.	{"host": "127.0.0.1", "port": 28299, "secret": "changed-unobserved-credentials", "database": "changed_unobserved_8098a4da", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 20}	2026-12-25 10:56:36.279902+00	[]	\N	\N	1	\N	{rotate-password,back-up}	2026-12-26 10:56:34.154191+00	f
local	automat.internal	Database	team-payments	waiting	automat.internal/v1alpha1	databases	01a2b1fe-d4a0-770e-a683-213e42ba4ec3	target	{"kind": "Database", "spec": {"size": "large"}, "metadata": {"name": "waiting", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d4a0-770e-a683-213e42ba4ec3"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	\N	\N	\N		{}	\N	[]	\N	\N	\N	\N	{}	2026-12-26 10:56:37.564958+00	f
local	automat.internal	Database	team-payments	queued-in-git	automat.internal/v1alpha1	databases	01a2b1fe-d6ec-75be-b748-b833c0772e4c	target	{"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "queued-in-git", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "git-database", "automat.internal/resource": "01a2b1fe-d6ec-75be-b748-b833c0772e4c"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	\N	\N	\N		{}	\N	[]	\N	\N	\N	\N	{}	2026-12-26 10:56:38.138094+00	f
local	automat.internal	Database	team-payments	orders	automat.internal/v1alpha1	databases	01a2b1fe-922f-764e-a978-9d1f72e40aa7	target	{"kind": "Database", "spec": {"size": "medium", "backup": {"retention": "5200w"}}, "metadata": {"name": "orders", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "2"}}, "apiVersion": "automat.internal/v1alpha1"}	a3e8ceb6-77c0-47d0-96fd-4a50345c86b9	2	ready	The database accepts up to 50 connections.	{"host": "127.0.0.1", "port": 28299, "secret": "orders-credentials", "database": "orders_edfe872d", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 50}	\N	[]	\N	\N	3	2	{rotate-password,back-up}	2026-12-26 10:56:20.573241+00	f
local	automat.internal	Database	team-payments	queued	automat.internal/v1alpha1	databases	01a2b1fe-d61f-70e9-8a91-d6740f6e9528	target	{"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "queued", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d61f-70e9-8a91-d6740f6e9528"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}	\N	\N	\N		{}	\N	[]	\N	\N	\N	\N	{}	2026-12-26 10:56:37.94237+00	f
\.
COPY public.observer (only_row, epoch, renewed_at, expires_at) FROM stdin;
t	2	2026-12-26 10:56:33.93765+00	2026-12-26 10:56:42.567651+00
\.
COPY public.pauses (offering, paused_by, reason, at) FROM stdin;
\N	Platform admin	Upgrade	2026-12-26 10:56:37.797723+00
\.
COPY public.people (id, issuer, subject, name, email, groups, signed_in_at, groups_withheld, offboarded_at, wants_email, read_up_to) FROM stdin;
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	automat-dev	approver	Payments approver	\N	{payments-leads}	2026-12-26 10:56:16.970291+00	f	\N	t	0
01a2b1fe-84a5-73a6-9159-3b7323a4b729	automat-dev	outsider	Search developer	\N	{search}	2026-12-26 10:56:17.061727+00	f	\N	t	0
01a2b1fe-84bc-7269-8d49-702c0bd3600d	automat-dev	admin	Platform admin	\N	{platform-admins}	2026-12-26 10:56:17.083926+00	f	\N	t	0
01a2b1fe-84c8-729e-a606-6524ebeaad64	automat-dev	auditor	Auditor	\N	{auditors}	2026-12-26 10:56:17.096628+00	f	\N	t	0
01a2b1fe-8434-7592-a80f-6c2d97148d59	automat-dev	member	Payments developer	\N	{payments}	2026-12-26 10:56:19.944578+00	f	\N	t	0
\.
COPY public.recipients (person_id, notification_id) FROM stdin;
01a2b1fe-8434-7592-a80f-6c2d97148d59	1
01a2b1fe-8434-7592-a80f-6c2d97148d59	2
01a2b1fe-8434-7592-a80f-6c2d97148d59	3
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	4
01a2b1fe-8434-7592-a80f-6c2d97148d59	4
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	5
01a2b1fe-8434-7592-a80f-6c2d97148d59	6
01a2b1fe-8434-7592-a80f-6c2d97148d59	7
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	8
01a2b1fe-8434-7592-a80f-6c2d97148d59	9
01a2b1fe-8434-7592-a80f-6c2d97148d59	10
01a2b1fe-8434-7592-a80f-6c2d97148d59	11
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	12
01a2b1fe-844a-70e7-a6f0-357d5607d4fc	13
\.
COPY public.requests (id, resource_id, operation, state, offering, team, name, cluster, inputs, reason, revision, requester_id, requester_name, requester_kind, steps, steps_done, error, created_at, finished_at, attempts, lease, due_at, delayed_by, person_id, monthly_cost, approvals, team_approvals_left, platform_approvals_left, approved_at, ready_at, terms, revises, sent_on, awaiting_since, withdrawn) FROM stdin;
01a2b1fe-922f-764e-a978-9d200991480f	01a2b1fe-922f-764e-a978-9d1f72e40aa7	create	delivered	database	payments	orders	local	{"size": "small", "retention": "5200w"}	Holds the orders of the web shop	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "orders", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small", "backup": {"retention": "5200w"}}, "metadata": {"name": "orders", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:20.573241+00	2026-12-26 10:56:20.653935+00	0	\N	2026-12-26 10:56:20.653935+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	10	[]	0	0	\N	2026-12-26 10:56:21.188+00	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small", "retention": "5200w"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-974d-7317-b298-2a6ddfa486b8	01a2b1fe-922f-764e-a978-9d1f72e40aa7	action	delivered	database	payments	orders	local	{}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "product", "effect": "create", "object": {"kind": "DatabaseBackup", "name": "orders-back-up-a486b8", "plural": "databasebackups", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "DatabaseBackup", "spec": {"database": "orders"}, "metadata": {"name": "orders-back-up-a486b8", "labels": {"automat.internal/team": "payments", "automat.internal/made-for": "01a2b1fe-922f-764e-a978-9d1f72e40aa7", "automat.internal/offering": "database"}, "namespace": "team-payments"}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:21.851243+00	2026-12-26 10:56:21.928946+00	0	\N	2026-12-26 10:56:21.928946+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": null, "action": "back-up", "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	\N	\N	\N	f
01a2b1fe-9b94-73a7-a969-5866f42dfb0d	01a2b1fe-922f-764e-a978-9d1f72e40aa7	action	delivered	database	payments	orders	local	{}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"uid": "a3e8ceb6-77c0-47d0-96fd-4a50345c86b9", "role": "target", "patch": {"kind": "Database", "spec": {"passwordRotation": "01a2b1fe-9b94-73a7-a969-5866f42dfb0d"}, "metadata": {"name": "orders"}, "apiVersion": "automat.internal/v1alpha1"}, "effect": "patch", "object": {"kind": "Database", "name": "orders", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "of_status": false, "unless_changed": []}]	1	\N	2026-12-26 10:56:22.979318+00	2026-12-26 10:56:23.066117+00	0	\N	2026-12-26 10:56:23.066117+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": null, "action": "rotate-password", "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	\N	\N	\N	f
01a2b1fe-a803-7506-8120-b2f627efab1a	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	create	delivered	dev-environment	payments	obsolete	local	{"dns": false, "size": "small", "database": false, "monitoring": false}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "DevEnvironment", "name": "obsolete", "plural": "devenvironments", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "DevEnvironment", "spec": {"dns": false, "size": "small", "database": false, "monitoring": false}, "metadata": {"name": "obsolete", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "dev-environment", "automat.internal/resource": "01a2b1fe-a803-7506-8120-b2f5b3aebb2b"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:26.142908+00	2026-12-26 10:56:26.200969+00	0	\N	2026-12-26 10:56:26.200969+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	20	[]	0	0	\N	2026-12-26 10:56:26.513873+00	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": 604800}	{"inputs": {"dns": false, "size": "small", "database": false, "monitoring": false}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "7f5fa79403e7e069"}	\N	\N	f
01a2b1fe-a01a-7617-bbd0-9953c1bbedca	01a2b1fe-922f-764e-a978-9d1f72e40aa7	update	delivered	database	payments	orders	local	{"size": "medium", "retention": "5200w"}	\N	2	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "apply", "object": {"kind": "Database", "name": "orders", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "yields": true, "manifest": {"kind": "Database", "spec": {"size": "medium", "backup": {"retention": "5200w"}}, "metadata": {"name": "orders", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "2"}}, "apiVersion": "automat.internal/v1alpha1"}, "untouched": ["spec.passwordRotation: \\"01a2b1fe-9b94-73a7-a969-5866f42dfb0d\\""]}]	1	\N	2026-12-26 10:56:24.137826+00	2026-12-26 10:56:24.243974+00	0	\N	2026-12-26 10:56:24.243974+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	25	[]	0	0	\N	\N	{"git": null, "action": null, "changes": {"inputs": [{"path": "size", "after": "medium", "before": "small"}], "objects": [{"fate": "changed", "fields": [{"path": "spec.size", "after": "medium", "before": "small"}], "object": "Database orders"}], "monthly_cost_before": 10.0}, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "medium", "retention": "5200w"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-a317-75ff-b59b-a607637fa142	01a2b1fe-922f-764e-a978-9d1f72e40aa7	protect	delivered	database	payments	orders	local	{}	\N	2	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[]	0	\N	2026-12-26 10:56:24.861645+00	2026-12-26 10:56:24.861645+00	0	\N	2026-12-26 10:56:24.861645+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	\N	\N	\N	f
01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	create	delivered	dev-environment	payments	preview	local	{"dns": false, "size": "small", "database": false, "monitoring": false}	\N	1	01a2b1fe-9091-7732-9157-e8a28243bf74	pipeline (team token)	token	[{"role": "target", "effect": "create", "object": {"kind": "DevEnvironment", "name": "preview", "plural": "devenvironments", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "DevEnvironment", "spec": {"dns": false, "size": "small", "database": false, "monitoring": false}, "metadata": {"name": "preview", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "dev-environment", "automat.internal/resource": "01a2b1fe-a3ec-7771-ac6a-e4d23f14242a"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:25.099916+00	2026-12-26 10:56:25.203844+00	0	\N	2026-12-26 10:56:25.203844+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	20	[]	0	0	\N	2026-12-26 10:56:25.685971+00	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": 604800}	{"inputs": {"dns": false, "size": "small", "database": false, "monitoring": false}, "refers_to": [], "requester": {"id": "01a2b1fe-9091-7732-9157-e8a28243bf74", "kind": "token", "name": "pipeline (team token)", "email": "", "groups": ["payments"]}, "offering_version": "7f5fa79403e7e069"}	\N	\N	f
01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	01a2b1fe-b3d2-770a-98c0-9bb797df1786	create	delivered	git-database	payments	catalog	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "catalog", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "catalog", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "git-database", "automat.internal/resource": "01a2b1fe-b3d2-770a-98c0-9bb797df1786"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:29.158357+00	2026-12-26 10:56:29.76274+00	0	\N	2026-12-26 10:56:29.76274+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	2026-12-26 10:56:31.105673+00	{"git": {"commit": "e9fdd45bce8a880370b2eeb6ee06d538c1341d65", "commit_url": null, "destination": {"url": "file:///releases/live.git", "path": "live", "branch": "main", "secret": null, "pullRequest": null}, "pull_request": null, "pull_request_url": null}, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "ed752c993b65c679"}	\N	\N	f
01a2b1fe-aac1-766e-823a-a4d6a620b847	01a2b1fe-aac1-766e-823a-a4d5631e2f47	create	delivered	database	payments	drifted	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "drifted", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "drifted", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-aac1-766e-823a-a4d5631e2f47"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:26.840282+00	2026-12-26 10:56:26.899391+00	0	\N	2026-12-26 10:56:26.899391+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	10	[]	0	0	\N	2026-12-26 10:56:27.503533+00	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-b260-74f6-be31-5b5952833ccd	01a2b1fe-b260-74f6-be31-5b5830c19687	create	rejected	database	payments	rejected	local	{"size": "large"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "rejected", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "large"}, "metadata": {"name": "rejected", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-b260-74f6-be31-5b5830c19687"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	0	\N	2026-12-26 10:56:28.799947+00	2026-12-26 10:56:28.975575+00	0	\N	2026-12-26 10:56:28.975575+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	60	[{"by": "team", "when": "inputs.size == 'large'", "count": 1}]	1	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "large"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-bd35-7403-87b7-0b9a88187765	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	create	failed	database	payments	failed	local	{"size": "large"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "failed", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "large"}, "metadata": {"name": "failed", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-bd35-7403-87b7-0b99c92f1cb7"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	0	{"code": "name_taken", "message": "Someone else has made a Database failed in team-payments meanwhile."}	2026-12-26 10:56:31.567285+00	2026-12-26 10:56:31.987656+00	0	\N	2026-12-26 10:56:31.987656+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	60	[{"by": "team", "when": "inputs.size == 'large'", "count": 1}]	0	0	2026-12-26 10:56:31.908145+00	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "large"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-c74d-7020-ad07-e811710085c0	01a2b1fe-c74d-7020-ad07-e810d30a0d05	create	delivered	database	payments	changed-unobserved	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "changed-unobserved", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "changed-unobserved", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-c74d-7020-ad07-e810d30a0d05"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:34.154191+00	2026-12-26 10:56:34.222527+00	0	\N	2026-12-26 10:56:34.222527+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	10	[]	0	0	\N	2026-12-26 10:56:34.853121+00	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-d54d-70e0-a739-bfe40056ef6e	01a2b1fe-922f-764e-a978-9d1f72e40aa7	update	awaiting_approval	database	payments	orders	local	{"size": "large", "retention": "5200w"}	For the launch	3	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "apply", "object": {"kind": "Database", "name": "orders", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "yields": true, "manifest": {"kind": "Database", "spec": {"size": "large", "backup": {"retention": "5200w"}}, "metadata": {"name": "orders", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-922f-764e-a978-9d1f72e40aa7"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "3"}}, "apiVersion": "automat.internal/v1alpha1"}, "untouched": ["spec.passwordRotation: \\"01a2b1fe-9b94-73a7-a969-5866f42dfb0d\\""]}]	0	\N	2026-12-26 10:56:37.741752+00	\N	0	\N	2026-12-26 10:56:37.741752+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	60	[{"by": "team", "when": "inputs.size == 'large'", "count": 1}]	1	0	\N	\N	{"git": null, "action": null, "changes": {"inputs": [{"path": "size", "after": "large", "before": "medium"}], "objects": [{"fate": "changed", "fields": [{"path": "spec.size", "after": "large", "before": "medium"}], "object": "Database orders"}], "monthly_cost_before": 25.0}, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "large", "retention": "5200w"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-cf68-736a-84a4-98809683524e	01a2b1fe-c74d-7020-ad07-e810d30a0d05	update	delivered	database	payments	changed-unobserved	local	{"size": "medium"}	\N	2	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "apply", "object": {"kind": "Database", "name": "changed-unobserved", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "yields": true, "manifest": {"kind": "Database", "spec": {"size": "medium"}, "metadata": {"name": "changed-unobserved", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-c74d-7020-ad07-e810d30a0d05"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "2"}}, "apiVersion": "automat.internal/v1alpha1"}, "untouched": []}]	1	\N	2026-12-26 10:56:36.226779+00	2026-12-26 10:56:36.279902+00	0	\N	2026-12-26 10:56:36.279902+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	25	[]	0	0	\N	\N	{"git": null, "action": null, "changes": {"inputs": [{"path": "size", "after": "medium", "before": "small"}], "objects": [{"fate": "changed", "fields": [{"path": "spec.size", "after": "medium", "before": "small"}], "object": "Database changed-unobserved"}], "monthly_cost_before": 10.0}, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "medium"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-d048-76fc-9446-75ed63b82848	01a2b1fe-d048-76fc-9446-75ec1774cd87	create	delivered	database	payments	created-unobserved	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "created-unobserved", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "created-unobserved", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d048-76fc-9446-75ec1774cd87"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	1	\N	2026-12-26 10:56:36.456197+00	2026-12-26 10:56:36.508584+00	0	\N	2026-12-26 10:56:36.508584+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	10	[]	0	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-d4a0-770e-a683-213f5d04b9c2	01a2b1fe-d4a0-770e-a683-213e42ba4ec3	create	awaiting_approval	database	payments	waiting	local	{"size": "large"}	\N	1	01a2b1fe-9091-7732-9157-e8a28243bf74	pipeline (team token)	token	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "waiting", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "large"}, "metadata": {"name": "waiting", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d4a0-770e-a683-213e42ba4ec3"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	0	\N	2026-12-26 10:56:37.564958+00	\N	0	\N	2026-12-26 10:56:37.564958+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	60	[{"by": "team", "when": "inputs.size == 'large'", "count": 1}]	1	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "large"}, "refers_to": [], "requester": {"id": "01a2b1fe-9091-7732-9157-e8a28243bf74", "kind": "token", "name": "pipeline (team token)", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-d61f-70e9-8a91-d675360a5df3	01a2b1fe-d61f-70e9-8a91-d6740f6e9528	create	queued	database	payments	queued	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "queued", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "queued", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "database", "automat.internal/resource": "01a2b1fe-d61f-70e9-8a91-d6740f6e9528"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	0	\N	2026-12-26 10:56:37.94237+00	\N	0	\N	2026-12-26 10:56:37.94237+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	10	[]	0	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "3891a7dbc404fbfc"}	\N	\N	f
01a2b1fe-d837-7136-af38-d76c37bb26c0	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	delete	queued	dev-environment	payments	obsolete	local	{"dns": false, "size": "small", "database": false, "monitoring": false}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "delete", "object": {"kind": "DevEnvironment", "name": "obsolete", "plural": "devenvironments", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}}]	0	\N	2026-12-26 10:56:38.461001+00	\N	0	\N	2026-12-26 10:56:38.461001+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": null, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	\N	\N	\N	f
01a2b1fe-d6ec-75be-b748-b83414b8f797	01a2b1fe-d6ec-75be-b748-b833c0772e4c	create	queued	git-database	payments	queued-in-git	local	{"size": "small"}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"role": "target", "effect": "create", "object": {"kind": "Database", "name": "queued-in-git", "plural": "databases", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "manifest": {"kind": "Database", "spec": {"size": "small"}, "metadata": {"name": "queued-in-git", "labels": {"automat.internal/team": "payments", "automat.internal/offering": "git-database", "automat.internal/resource": "01a2b1fe-d6ec-75be-b748-b833c0772e4c"}, "namespace": "team-payments", "annotations": {"automat.internal/revision": "1"}}, "apiVersion": "automat.internal/v1alpha1"}}]	0	\N	2026-12-26 10:56:38.138094+00	\N	0	\N	2026-12-26 10:56:38.138094+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": {"commit": null, "commit_url": null, "destination": {"url": "file:///releases/live.git", "path": "live", "branch": "main", "secret": null, "pullRequest": null}, "pull_request": null, "pull_request_url": null}, "action": null, "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	{"inputs": {"size": "small"}, "refers_to": [], "requester": {"id": "01a2b1fe-8434-7592-a80f-6c2d97148d59", "kind": "person", "name": "Payments developer", "email": "", "groups": ["payments"]}, "offering_version": "ed752c993b65c679"}	\N	\N	f
01a2b1fe-d796-70df-883f-107029740927	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	action	queued	dev-environment	payments	preview	local	{}	\N	1	01a2b1fe-8434-7592-a80f-6c2d97148d59	Payments developer	person	[{"uid": "45af9027-73bd-4ae3-acb7-6d2b4026ecce", "role": "target", "patch": {"kind": "DevEnvironment", "spec": {"asleep": true}, "metadata": {"name": "preview"}, "apiVersion": "automat.internal/v1alpha1"}, "effect": "patch", "object": {"kind": "DevEnvironment", "name": "preview", "plural": "devenvironments", "namespace": "team-payments", "apiVersion": "automat.internal/v1alpha1"}, "of_status": false, "unless_changed": []}]	0	\N	2026-12-26 10:56:38.322774+00	\N	0	\N	2026-12-26 10:56:38.322774+00	\N	01a2b1fe-8434-7592-a80f-6c2d97148d59	\N	[]	0	0	\N	\N	{"git": null, "action": "sleep", "changes": null, "cautions": [], "evidence": [], "expires_at": null, "lifetime_seconds": null}	\N	\N	\N	f
\.
COPY public.resources (id, offering, team, name, cluster, namespace, api_group, kind, phase, inputs, revision, observed_revision, health, reason, outputs, created_at, health_since, monthly_cost, managed, reappeared, drift, protected, expires_at, warn_at, warned, expired, refers_to, offering_version, behind, finished, in_trouble, git) FROM stdin;
01a2b1fe-aac1-766e-823a-a4d5631e2f47	database	payments	drifted	local	team-payments	automat.internal	Database	live	{"size": "small"}	1	1	ready	The database accepts up to 50 connections.	{"host": "127.0.0.1", "port": 28299, "secret": "drifted-credentials", "database": "drifted_0a38b445", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 50}	2026-12-26 10:56:26.840282+00	2026-12-26 10:56:28.387527+00	10	t	f	[{"live": "medium", "path": "spec.size", "object": null, "manager": "kubectl-patch", "approved": "small"}]	f	\N	\N	f	f	{}	3891a7dbc404fbfc	\N	f	f	\N
01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	dev-environment	payments	preview	local	team-payments	automat.internal	DevEnvironment	live	{"dns": false, "size": "small", "database": false, "monitoring": false}	1	1	ready	The namespace env-preview-f494e392 is ready to work in.	{"namespace": "env-preview-f494e392"}	2026-12-26 10:56:25.099916+00	2026-12-26 10:56:25.685971+00	20	t	f	[]	f	2027-01-02 10:56:25.203844+00	2027-01-01 10:56:25.203844+00	f	f	{}	7f5fa79403e7e069	\N	f	f	\N
01a2b1fe-922f-764e-a978-9d1f72e40aa7	database	payments	orders	local	team-payments	automat.internal	Database	live	{"size": "medium", "retention": "5200w"}	2	2	ready	The database accepts up to 50 connections.	{"host": "127.0.0.1", "port": 28299, "secret": "orders-credentials", "database": "orders_edfe872d", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 50}	2026-12-26 10:56:20.573241+00	2026-12-26 10:56:24.604466+00	25	t	f	[]	t	\N	\N	f	f	{}	3891a7dbc404fbfc	\N	f	f	\N
01a2b1fe-a803-7506-8120-b2f5b3aebb2b	dev-environment	payments	obsolete	local	team-payments	automat.internal	DevEnvironment	live	{"dns": false, "size": "small", "database": false, "monitoring": false}	1	1	ready	The namespace env-obsolete-901df6a9 is ready to work in.	{"namespace": "env-obsolete-901df6a9"}	2026-12-26 10:56:26.142908+00	2026-12-26 10:56:26.513873+00	20	t	f	[]	f	2027-01-02 10:56:26.200969+00	2027-01-01 10:56:26.200969+00	f	f	{}	7f5fa79403e7e069	\N	f	f	\N
01a2b1fe-b260-74f6-be31-5b5830c19687	database	payments	rejected	local	team-payments	automat.internal	Database	deleted	{"size": "large"}	1	\N	deleted	It was never made: the request ended as rejected.	{}	2026-12-26 10:56:28.799947+00	2026-12-26 10:56:28.975575+00	60	t	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
01a2b1fe-d61f-70e9-8a91-d6740f6e9528	database	payments	queued	local	team-payments	automat.internal	Database	requested	{"size": "small"}	1	\N	pending	Waiting to be delivered to the cluster.	{}	2026-12-26 10:56:37.94237+00	2026-12-26 10:56:37.94237+00	10	t	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
01a2b1fe-b3d2-770a-98c0-9bb797df1786	git-database	payments	catalog	local	team-payments	automat.internal	Database	live	{"size": "small"}	1	1	ready	The database accepts up to 20 connections.	{}	2026-12-26 10:56:29.158357+00	2026-12-26 10:56:31.105673+00	\N	t	f	[]	f	\N	\N	f	f	{}	ed752c993b65c679	\N	f	f	{"commit": "e9fdd45bce8a880370b2eeb6ee06d538c1341d65", "commit_url": null, "destination": {"url": "file:///releases/live.git", "path": "live", "branch": "main", "secret": null, "pullRequest": null}, "pull_request": null, "pull_request_url": null}
01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	database	payments	failed	local	team-payments	automat.internal	Database	deleted	{"size": "large"}	1	\N	deleted	It was never made: the request ended as failed.	{}	2026-12-26 10:56:31.567285+00	2026-12-26 10:56:31.987656+00	60	t	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	database	payments	failed	local	team-payments	automat.internal	Database	deleted	{"size": "small"}	0	0	deleted	It has been deleted.	{}	2026-12-26 10:56:32.277955+00	2026-12-26 10:56:33.89221+00	\N	f	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
01a2b1fe-d6ec-75be-b748-b833c0772e4c	git-database	payments	queued-in-git	local	team-payments	automat.internal	Database	requested	{"size": "small"}	1	\N	pending	Waiting to be delivered to the cluster.	{}	2026-12-26 10:56:38.138094+00	2026-12-26 10:56:38.138094+00	\N	t	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
01a2b1fe-c74d-7020-ad07-e810d30a0d05	database	payments	changed-unobserved	local	team-payments	automat.internal	Database	live	{"size": "medium"}	2	1	progressing	Waiting to see revision 2 in the cluster.	{"host": "127.0.0.1", "port": 28299, "secret": "changed-unobserved-credentials", "database": "changed_unobserved_8098a4da", "connections": 0, "size_on_disk": "7.5 MiB", "connection_limit": 20}	2026-12-26 10:56:34.154191+00	2026-12-26 10:56:36.279902+00	25	t	f	[]	f	\N	\N	f	f	{}	3891a7dbc404fbfc	\N	f	f	\N
01a2b1fe-d048-76fc-9446-75ec1774cd87	database	payments	created-unobserved	local	team-payments	automat.internal	Database	live	{"size": "small"}	1	\N	pending	Delivered. Waiting for the cluster's first word on it.	{}	2026-12-26 10:56:36.456197+00	2026-12-26 10:56:36.456197+00	10	t	f	[]	f	\N	\N	f	f	{}	3891a7dbc404fbfc	\N	f	f	\N
01a2b1fe-d4a0-770e-a683-213e42ba4ec3	database	payments	waiting	local	team-payments	automat.internal	Database	requested	{"size": "large"}	1	\N	pending	Waiting for approval.	{}	2026-12-26 10:56:37.564958+00	2026-12-26 10:56:37.564958+00	60	t	f	[]	f	\N	\N	f	f	{}		\N	f	f	\N
\.
COPY public.sessions (hash, person_id, created_at, used_at) FROM stdin;
\\x185d880fed6a5c74d26c4add9fe0d4f98033e1b6a42ceac7c754e46ff09e73ce	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:19.944578+00	2026-12-26 10:56:19.944578+00
\.
COPY public.sign_in_attempts (hash, next, created_at) FROM stdin;
\.
COPY public.tallies (what, key, amount, folded) FROM stdin;
health	{ready,live,local,automat.internal,DevEnvironment}	2	t
cost	{payments,dev-environment}	40	t
resources	{payments,dev-environment}	2	t
health	{pending,requested,local,automat.internal,Database}	3	t
health	{progressing,live,local,automat.internal,Database}	1	t
resources	{payments,database}	6	t
cost	{payments,database}	140	t
requests	{2026-12-26}	20	t
health	{pending,live,local,automat.internal,Database}	1	t
health	{ready,live,local,automat.internal,Database}	3	t
resources	{payments,git-database}	2	t
\.
COPY public.timeline (id, resource_id, at, kind, message, actor, health, request_id, repeats, last_at) FROM stdin;
1	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:20.573241+00	request	Request to create submitted: Holds the orders of the web shop	Payments developer	\N	01a2b1fe-922f-764e-a978-9d200991480f	0	\N
2	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:20.653935+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-922f-764e-a978-9d200991480f	0	\N
3	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:20.763853+00	health	Making the database on server local.	\N	progressing	\N	0	\N
4	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:21.188+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
5	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:21.851243+00	request	Request to run back-up submitted.	Payments developer	\N	01a2b1fe-974d-7317-b298-2a6ddfa486b8	0	\N
6	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:21.928946+00	delivery	Request to run back-up delivered.	Automat	\N	01a2b1fe-974d-7317-b298-2a6ddfa486b8	0	\N
7	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:22.446938+00	product	DatabaseBackup orders-back-up-a486b8: The backup can be restored.	\N	ready	\N	0	\N
8	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:22.979318+00	request	Request to run rotate-password submitted.	Payments developer	\N	01a2b1fe-9b94-73a7-a969-5866f42dfb0d	0	\N
9	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:23.066117+00	delivery	Request to run rotate-password delivered.	Automat	\N	01a2b1fe-9b94-73a7-a969-5866f42dfb0d	0	\N
10	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:23.066117+00	health	Waiting to see the action's change in the cluster.	\N	progressing	\N	0	\N
11	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:23.532028+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
12	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:24.137826+00	request	Request to change submitted.	Payments developer	\N	01a2b1fe-a01a-7617-bbd0-9953c1bbedca	0	\N
13	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:24.243974+00	delivery	Request to change delivered.	Automat	\N	01a2b1fe-a01a-7617-bbd0-9953c1bbedca	0	\N
14	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:24.243974+00	health	Waiting to see revision 2 in the cluster.	\N	progressing	\N	0	\N
15	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:24.604466+00	health	The database accepts up to 50 connections.	\N	ready	\N	0	\N
16	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:24.861645+00	request	Request to protect carried out.	Payments developer	\N	01a2b1fe-a317-75ff-b59b-a607637fa142	0	\N
17	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	2026-12-26 10:56:25.099916+00	request	Request to create submitted.	pipeline (team token)	\N	01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	0	\N
18	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	2026-12-26 10:56:25.203844+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-a3ec-7771-ac6a-e4d38b9cb053	0	\N
19	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	2026-12-26 10:56:25.685971+00	health	The namespace env-preview-f494e392 is ready to work in.	\N	ready	\N	0	\N
20	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	2026-12-26 10:56:26.142908+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-a803-7506-8120-b2f627efab1a	0	\N
21	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	2026-12-26 10:56:26.200969+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-a803-7506-8120-b2f627efab1a	0	\N
22	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	2026-12-26 10:56:26.513873+00	health	The namespace env-obsolete-901df6a9 is ready to work in.	\N	ready	\N	0	\N
23	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:26.840282+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-aac1-766e-823a-a4d6a620b847	0	\N
24	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:26.899391+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-aac1-766e-823a-a4d6a620b847	0	\N
25	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:27.005174+00	health	Making the database on server local.	\N	progressing	\N	0	\N
26	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:27.503533+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
27	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:28.006732+00	health	Its controller has not finished with the latest change.	\N	progressing	\N	0	\N
28	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:28.006732+00	drift	kubectl-patch changed spec.size from "small" to "medium".	\N	\N	\N	0	\N
29	01a2b1fe-aac1-766e-823a-a4d5631e2f47	2026-12-26 10:56:28.387527+00	health	The database accepts up to 50 connections.	\N	ready	\N	0	\N
30	01a2b1fe-b260-74f6-be31-5b5830c19687	2026-12-26 10:56:28.799947+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-b260-74f6-be31-5b5952833ccd	0	\N
31	01a2b1fe-b260-74f6-be31-5b5830c19687	2026-12-26 10:56:28.975575+00	decision	Request to create rejected: Medium is enough	Payments approver	\N	01a2b1fe-b260-74f6-be31-5b5952833ccd	0	\N
32	01a2b1fe-b260-74f6-be31-5b5830c19687	2026-12-26 10:56:28.975575+00	health	It was never made: the request ended as rejected.	\N	deleted	\N	0	\N
33	01a2b1fe-b3d2-770a-98c0-9bb797df1786	2026-12-26 10:56:29.158357+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	0	\N
34	01a2b1fe-b3d2-770a-98c0-9bb797df1786	2026-12-26 10:56:29.76274+00	delivery	Request to create delivered: commit e9fdd45b	Automat	\N	01a2b1fe-b3d2-770a-98c0-9bb8b1c921bc	0	\N
35	01a2b1fe-b3d2-770a-98c0-9bb797df1786	2026-12-26 10:56:30.664016+00	health	Making the database on server local.	\N	progressing	\N	0	\N
36	01a2b1fe-b3d2-770a-98c0-9bb797df1786	2026-12-26 10:56:31.105673+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
37	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	2026-12-26 10:56:31.567285+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-bd35-7403-87b7-0b9a88187765	0	\N
38	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	2026-12-26 10:56:31.908145+00	decision	Request to create approved.	Payments approver	\N	01a2b1fe-bd35-7403-87b7-0b9a88187765	0	\N
39	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	2026-12-26 10:56:31.987656+00	delivery	Request to create failed: Someone else has made a Database failed in team-payments meanwhile.	Automat	\N	01a2b1fe-bd35-7403-87b7-0b9a88187765	0	\N
40	01a2b1fe-bd35-7403-87b7-0b99c92f1cb7	2026-12-26 10:56:31.987656+00	health	It was never made: the request ended as failed.	\N	deleted	\N	0	\N
41	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	2026-12-26 10:56:32.277955+00	warning	It was found in the cluster, and is not managed here.	\N	\N	\N	0	\N
42	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	2026-12-26 10:56:32.277955+00	health	It has just been found, and not judged yet.	\N	unknown	\N	0	\N
43	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	2026-12-26 10:56:32.332728+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
44	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	2026-12-26 10:56:32.753511+00	health	Its deletion waits for the finalizer automat.internal/cleanup.	\N	deleting	\N	0	\N
45	01a2b1fe-c014-721c-b1bc-bc0f39ebaa51	2026-12-26 10:56:33.89221+00	health	It has been deleted.	\N	deleted	\N	0	\N
46	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:34.154191+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-c74d-7020-ad07-e811710085c0	0	\N
47	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:34.222527+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-c74d-7020-ad07-e811710085c0	0	\N
48	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:34.341787+00	health	Making the database on server local.	\N	progressing	\N	0	\N
49	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:34.853121+00	health	The database accepts up to 20 connections.	\N	ready	\N	0	\N
50	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:36.226779+00	request	Request to change submitted.	Payments developer	\N	01a2b1fe-cf68-736a-84a4-98809683524e	0	\N
51	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:36.279902+00	delivery	Request to change delivered.	Automat	\N	01a2b1fe-cf68-736a-84a4-98809683524e	0	\N
52	01a2b1fe-c74d-7020-ad07-e810d30a0d05	2026-12-26 10:56:36.279902+00	health	Waiting to see revision 2 in the cluster.	\N	progressing	\N	0	\N
53	01a2b1fe-d048-76fc-9446-75ec1774cd87	2026-12-26 10:56:36.456197+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-d048-76fc-9446-75ed63b82848	0	\N
54	01a2b1fe-d048-76fc-9446-75ec1774cd87	2026-12-26 10:56:36.508584+00	delivery	Request to create delivered.	Automat	\N	01a2b1fe-d048-76fc-9446-75ed63b82848	0	\N
55	01a2b1fe-d4a0-770e-a683-213e42ba4ec3	2026-12-26 10:56:37.564958+00	request	Request to create submitted.	pipeline (team token)	\N	01a2b1fe-d4a0-770e-a683-213f5d04b9c2	0	\N
56	01a2b1fe-922f-764e-a978-9d1f72e40aa7	2026-12-26 10:56:37.741752+00	request	Request to change submitted: For the launch	Payments developer	\N	01a2b1fe-d54d-70e0-a739-bfe40056ef6e	0	\N
57	01a2b1fe-d61f-70e9-8a91-d6740f6e9528	2026-12-26 10:56:37.94237+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-d61f-70e9-8a91-d675360a5df3	0	\N
60	01a2b1fe-a803-7506-8120-b2f5b3aebb2b	2026-12-26 10:56:38.461001+00	request	Request to delete submitted.	Payments developer	\N	01a2b1fe-d837-7136-af38-d76c37bb26c0	0	\N
58	01a2b1fe-d6ec-75be-b748-b833c0772e4c	2026-12-26 10:56:38.138094+00	request	Request to create submitted.	Payments developer	\N	01a2b1fe-d6ec-75be-b748-b83414b8f797	0	\N
59	01a2b1fe-a3ec-7771-ac6a-e4d23f14242a	2026-12-26 10:56:38.322774+00	request	Request to run sleep submitted.	Payments developer	\N	01a2b1fe-d796-70df-883f-107029740927	0	\N
\.
COPY public.tokens (id, hash, name, maker_id, created_at, team, scope, groups, expires_at, used_at, revoked_at) FROM stdin;
01a2b1fe-8437-77b8-978c-089365a06343	\\x0fa5df581a49d70140fd962629afcb11181ea770d5b5bfd6c1c23e2acba89f4b	automat dev	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:16.948738+00	\N	write	{payments}	2027-12-27 10:56:16.948738+00	\N	\N
01a2b1fe-84a8-7425-bb32-0da36bbde4f3	\\x2c41b7a3b336c58e9ba3846b24363469081805ecf38357613b29ac63770dcc30	automat dev	01a2b1fe-84a5-73a6-9159-3b7323a4b729	2026-12-26 10:56:17.061727+00	\N	write	{search}	2027-12-27 10:56:17.061727+00	\N	\N
01a2b1fe-84c9-7355-8c2c-36c4019d40ea	\\x6d640f2c4b8352b7c0274bc00cfbf538984cd03cfc4c2b5d25d0ba607ba5d70a	automat dev	01a2b1fe-84c8-729e-a606-6524ebeaad64	2026-12-26 10:56:17.096628+00	\N	write	{auditors}	2027-12-27 10:56:17.096628+00	\N	\N
01a2b1fe-84bf-7471-ac2b-d09fc06feb0f	\\xf112f2afd50ce383e7d1dd6d49449524c8c7293ce06cdec5934d732d4fcdf144	automat dev	01a2b1fe-84bc-7269-8d49-702c0bd3600d	2026-12-26 10:56:17.083926+00	\N	write	{platform-admins}	2027-12-27 10:56:17.083926+00	2026-12-26 10:56:19.100277+00	\N
01a2b1fe-90ec-7033-bb52-e76731424e24	\\x719d90282502272a4167b76df9eceabda9b5659c2728de6d6ce06b3a259c84cd	dashboard	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:20.187797+00	payments	read	{payments}	2027-01-25 10:56:20.187797+00	\N	\N
01a2b1fe-905d-74ef-bbd7-bf7db79baa38	\\x2f1110e70c9ef379a27a68f4cba5f4078dfff6e7a6edb15c14990389885ac076	laptop	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:20.054698+00	\N	write	{payments}	2027-01-25 10:56:20.054698+00	2026-12-26 10:56:20.351245+00	\N
01a2b1fe-9118-74d3-bfa2-620f73c119c4	\\x7bdfca0f381b8e2556275cd216539ba35233e62e6eea412f59b1699cc638c37c	leaked	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:20.247736+00	\N	read	{payments}	2027-01-25 10:56:20.247736+00	\N	2026-12-26 10:56:20.356961+00
01a2b1fe-9091-7732-9157-e8a28243bf74	\\xa3349cde808b035e310c3f5e34818c54f38c0b101654530f0fa8c14130aaa07d	pipeline	01a2b1fe-8434-7592-a80f-6c2d97148d59	2026-12-26 10:56:20.112134+00	payments	write	{payments}	2027-01-25 10:56:20.112134+00	2026-12-26 10:56:25.03372+00	\N
01a2b1fe-844b-74bc-bf7a-6f0ee3c4ae0e	\\x4fbeb5ba738e285fe8a42614b8621078b3df8890b254cc45515f061639577530	automat dev	01a2b1fe-844a-70e7-a6f0-357d5607d4fc	2026-12-26 10:56:16.970291+00	\N	write	{payments-leads}	2027-12-27 10:56:16.970291+00	2026-12-26 10:56:28.950087+00	\N
\.
COPY public.watches (cluster, api_group, kind, lost_at, cause) FROM stdin;
local	automat.internal	DevEnvironment	\N	\N
local	automat.internal	DatabaseBackup	\N	\N
local	automat.internal	Database	\N	\N
\.
SELECT pg_catalog.setval('public.audit_id_seq', 53, true);
SELECT pg_catalog.setval('public.checks_id_seq', 1, false);
SELECT pg_catalog.setval('public.notices_id_seq', 14, true);
SELECT pg_catalog.setval('public.notifications_id_seq', 13, true);
SELECT pg_catalog.setval('public.timeline_id_seq', 60, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_seals
    ADD CONSTRAINT audit_seals_audit_id_key UNIQUE (audit_id);
ALTER TABLE ONLY public.audit_seals
    ADD CONSTRAINT audit_seals_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.audit_unsealed
    ADD CONSTRAINT audit_unsealed_pkey PRIMARY KEY (audit_id);
ALTER TABLE ONLY public.catalog_entries
    ADD CONSTRAINT catalog_entries_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (request_id, person_id);
ALTER TABLE ONLY public.dispatches
    ADD CONSTRAINT dispatches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.expiry_round
    ADD CONSTRAINT expiry_round_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (caller_id, route, key);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (cluster, api_group, kind, namespace, name);
ALTER TABLE ONLY public.observer
    ADD CONSTRAINT observer_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_issuer_subject_key UNIQUE (issuer, subject);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.recipients
    ADD CONSTRAINT recipients_pkey PRIMARY KEY (person_id, notification_id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.sign_in_attempts
    ADD CONSTRAINT sign_in_attempts_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.timeline
    ADD CONSTRAINT timeline_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.watches
    ADD CONSTRAINT watches_pkey PRIMARY KEY (cluster, api_group, kind);
CREATE INDEX audit_action_id_idx ON public.audit USING btree (action, id);
CREATE INDEX audit_actor_id_id_idx ON public.audit USING btree (actor_id, id);
CREATE INDEX audit_actor_name_id_idx ON public.audit USING btree (actor_name, id);
CREATE INDEX audit_at_idx ON public.audit USING btree (at);
CREATE INDEX audit_offering_id_idx ON public.audit USING btree (offering, id);
CREATE INDEX audit_resource_id_id_idx ON public.audit USING btree (resource_id, id);
CREATE INDEX audit_team_id_idx ON public.audit USING btree (team, id);
CREATE INDEX checks_due_at_idx ON public.checks USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX checks_request_id_id_idx ON public.checks USING btree (request_id, id);
CREATE INDEX dispatches_notification_id_idx ON public.dispatches USING btree (notification_id);
CREATE INDEX dispatches_receiver_due_at_idx ON public.dispatches USING btree (receiver, due_at) WHERE (state = 'queued'::text);
CREATE INDEX idempotency_keys_created_at_idx ON public.idempotency_keys USING btree (created_at);
CREATE INDEX notifications_at_idx ON public.notifications USING btree (at);
CREATE INDEX objects_look_at_idx ON public.objects USING btree (look_at) WHERE (look_at IS NOT NULL);
CREATE INDEX objects_namespace_follows_idx ON public.objects USING btree (namespace, follows) WHERE (follows IS NOT NULL);
CREATE INDEX objects_resource_id_idx ON public.objects USING btree (resource_id);
CREATE UNIQUE INDEX one_open_request ON public.requests USING btree (resource_id) WHERE (finished_at IS NULL);
CREATE UNIQUE INDEX pauses_coalesce_idx ON public.pauses USING btree (COALESCE(offering, ''::text));
CREATE INDEX people_groups_idx ON public.people USING gin (groups);
CREATE INDEX recipients_notification_id_idx ON public.recipients USING btree (notification_id);
CREATE INDEX requests_approved_at_idx ON public.requests USING btree (approved_at) WHERE (approved_at IS NOT NULL);
CREATE INDEX requests_cluster_id_idx ON public.requests USING btree (cluster, id) WHERE (cluster <> 'local'::text);
CREATE INDEX requests_created_at_idx ON public.requests USING btree (created_at);
CREATE INDEX requests_lane_due_at_idx ON public.requests USING btree (public.lane(terms, cluster), due_at) WHERE (state = ANY (ARRAY['queued'::text, 'awaiting_merge'::text]));
CREATE INDEX requests_name_id_idx ON public.requests USING btree (name, id);
CREATE INDEX requests_offering_id_idx ON public.requests USING btree (offering, id) WHERE (ready_at IS NOT NULL);
CREATE INDEX requests_offering_id_idx1 ON public.requests USING btree (offering, id);
CREATE INDEX requests_ready_at_idx ON public.requests USING btree (ready_at) WHERE (ready_at IS NOT NULL);
CREATE INDEX requests_requester_id_id_idx ON public.requests USING btree (requester_id, id);
CREATE INDEX requests_requester_name_id_idx ON public.requests USING btree (requester_name, id);
CREATE INDEX requests_resource_id_id_idx ON public.requests USING btree (resource_id, id);
CREATE INDEX requests_state_id_idx ON public.requests USING btree (state, id);
CREATE INDEX requests_team_id_idx ON public.requests USING btree (team, id);
CREATE INDEX resources_cluster_id_idx ON public.resources USING btree (cluster, id) WHERE (cluster <> 'local'::text);
CREATE INDEX resources_expires_at_idx ON public.resources USING btree (expires_at) WHERE ((phase = 'live'::text) AND warned AND (NOT expired));
CREATE INDEX resources_health_id_idx ON public.resources USING btree (health, id);
CREATE INDEX resources_health_since_idx ON public.resources USING btree (health_since) WHERE ((phase <> 'deleted'::text) AND (((health = ANY (ARRAY['failed'::text, 'degraded'::text, 'missing'::text])) AND (NOT finished)) OR reappeared OR (phase = 'deleting'::text)));
CREATE INDEX resources_id_idx ON public.resources USING btree (id) WHERE (phase <> 'deleted'::text);
CREATE INDEX resources_id_idx1 ON public.resources USING btree (id) WHERE ((phase = 'live'::text) AND (behind IS NOT NULL));
CREATE INDEX resources_id_idx2 ON public.resources USING btree (id) WHERE finished;
CREATE INDEX resources_name_idx ON public.resources USING btree (name);
CREATE INDEX resources_offering_id_idx ON public.resources USING btree (offering, id);
CREATE INDEX resources_offering_offering_version_idx ON public.resources USING btree (offering, offering_version) WHERE ((phase = 'live'::text) AND managed);
CREATE INDEX resources_refers_to_idx ON public.resources USING gin (refers_to) WHERE (refers_to <> '{}'::uuid[]);
CREATE INDEX resources_search ON public.resources USING gin ((((name || ' '::text) || offering)) public.gin_trgm_ops) WITH (gin_pending_list_limit='256');
CREATE INDEX resources_team_id_idx ON public.resources USING btree (team, id) WHERE (phase <> 'deleted'::text);
CREATE INDEX resources_warn_at_idx ON public.resources USING btree (warn_at) WHERE ((phase = 'live'::text) AND (NOT warned) AND (warn_at IS NOT NULL));
CREATE INDEX sessions_person_id_idx ON public.sessions USING btree (person_id);
CREATE INDEX tallies_what_idx ON public.tallies USING btree (what) WHERE (NOT folded);
CREATE INDEX tallies_what_key_idx ON public.tallies USING btree (what, (key[1]));
CREATE INDEX timeline_resource_id_id_idx ON public.timeline USING btree (resource_id, id);
CREATE INDEX tokens_maker_id_idx ON public.tokens USING btree (maker_id);
CREATE TRIGGER insert_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER insert_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit_seals FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER tally AFTER INSERT ON public.requests FOR EACH ROW EXECUTE FUNCTION public.tally_request();
CREATE TRIGGER tally AFTER INSERT OR DELETE ON public.resources FOR EACH ROW EXECUTE FUNCTION public.tally_resource();
CREATE TRIGGER tally_change AFTER UPDATE ON public.resources FOR EACH ROW WHEN (((((((((old.team IS DISTINCT FROM new.team) OR (old.offering IS DISTINCT FROM new.offering)) OR (old.phase IS DISTINCT FROM new.phase)) OR (old.health IS DISTINCT FROM new.health)) OR (old.managed IS DISTINCT FROM new.managed)) OR (old.finished IS DISTINCT FROM new.finished)) OR (old.monthly_cost IS DISTINCT FROM new.monthly_cost)) OR (old.behind IS DISTINCT FROM new.behind))) EXECUTE FUNCTION public.tally_resource();
ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);
ALTER TABLE ONLY public.dispatches
    ADD CONSTRAINT dispatches_notification_id_fkey FOREIGN KEY (notification_id) REFERENCES public.notifications(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dispatches
    ADD CONSTRAINT dispatches_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_resource_id_fkey FOREIGN KEY (resource_id) REFERENCES public.resources(id);
ALTER TABLE ONLY public.recipients
    ADD CONSTRAINT recipients_notification_id_fkey FOREIGN KEY (notification_id) REFERENCES public.notifications(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.recipients
    ADD CONSTRAINT recipients_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_resource_id_fkey FOREIGN KEY (resource_id) REFERENCES public.resources(id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);
ALTER TABLE ONLY public.timeline
    ADD CONSTRAINT timeline_request_id_fkey FOREIGN KEY (request_id) REFERENCES public.requests(id);
ALTER TABLE ONLY public.timeline
    ADD CONSTRAINT timeline_resource_id_fkey FOREIGN KEY (resource_id) REFERENCES public.resources(id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_maker_id_fkey FOREIGN KEY (maker_id) REFERENCES public.people(id);
