-- The provider's ID token, for signing out there. It is encrypted with the session's secret, which only the browser has.
alter table sessions add sealed_id_token bytea;
