-- The provider's ID token, for signing out there. It is encrypted with the session's secret, which only the browser has.
alter table sessions add sealed_id_token bytea;

-- The same for the page that follows a sign-out. It is encrypted with a secret in that page's URL.
create table sign_outs (
    hash bytea primary key,
    sealed_id_token bytea not null,
    created_at timestamptz not null default clock()
);
