//! The SQL that makes, repairs and drops one tenant's role and database.
//!
//! A tenant owns its database and can change most things about it. So the connection limit, and the
//! marker that says whose it is, are kept on the role.

use postgres_protocol::escape::{escape_identifier as quoted, escape_literal as literal};
use secrecy::ExposeSecret;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{Login, Server};
use crate::{
    controllers::reconcile::{Result, name_taken},
    crd::Progress,
};

const WRONG_PASSWORD: &str = "28P01";
const TOO_MANY_CONNECTIONS: &str = "53300";

pub struct Tenant {
    /// Of both the role and the database. It has only letters, digits and underscores.
    pub name: String,
    pub marker: String,
}

/// What the server has of a tenant. `None` where the role or the database is absent.
struct Found {
    marker: Option<String>,
    role_limit: Option<i32>,
    can_log_in: Option<bool>,
    owner: Option<String>,
    /// Whether the database lets its owner in, and nobody else.
    fenced: Option<bool>,
    /// A crash during `DROP DATABASE` leaves one that cannot be used or altered, but only dropped again.
    half_dropped: bool,
}

impl Found {
    fn has_database(&self) -> bool {
        self.owner.is_some() && !self.half_dropped
    }
}

impl Tenant {
    /// `made_before` forbids making the database again: an empty one would hide that the data is lost.
    pub async fn provide(&self, login: &Login, limit: u16, made_before: bool) -> Result<()> {
        let Login { server, password, .. } = login;
        let mut db = server.connect_as_admin().await?;
        let (name, found) = (quoted(&self.name), self.find(&mut db).await?);
        if made_before && !found.has_database() {
            let message = format!(
                "The database {} has vanished from server {}. It is not made again, since it would be empty. Restore it on the server, or delete this and request a new one.",
                self.name, server.name
            );
            return Err(Progress::Stalled.because("DatabaseMissing", message).into());
        }
        if made_before && !self.is_ours(&found) {
            let marker = literal(&self.marker);
            let claim = format!("COMMENT ON ROLE {name} IS {marker}; ALTER DATABASE {name} OWNER TO {name}");
            let message = format!(
                "The database or its role has been replaced on the server. If that was a restore, run this there as the admin role: {claim}"
            );
            return Err(Progress::Stalled.because("NotRecognised", message).into());
        }
        if !self.is_ours(&found) {
            return Err(name_taken("role or database", &self.name));
        }
        // The server gets a verifier, so its logs never hold the password.
        let verifier =
            || literal(&postgres_protocol::password::scram_sha_256(password.expose_secret().as_bytes()));
        if found.role_limit.is_none() {
            // One transaction, so that no role of ours is ever without its marker.
            let (marker, verifier) = (literal(&self.marker), verifier());
            let create = format!("create role {name} login connection limit {limit} password {verifier}");
            run(
                &mut db,
                format!("{create}; comment on role {name} is {marker}; grant {name} to current_user"),
            )
            .await?;
        } else if (found.role_limit, found.can_log_in) != (Some(limit.into()), Some(true)) {
            run(&mut db, format!("alter role {name} login connection limit {limit}")).await?;
        }
        if found.owner.is_none() {
            // A new database is open to every role, so it starts closed.
            run(
                &mut db,
                format!("create database {name} owner {name} template template0 allow_connections false"),
            )
            .await?;
        }
        if found.fenced != Some(true) {
            let fence =
                format!("revoke all on database {name} from public; grant all on database {name} to {name}");
            run(
                &mut db,
                format!("{fence}; alter database {name} allow_connections true connection limit -1"),
            )
            .await?;
        }
        match login.connect().await {
            Ok(trial) => trial.close().await?,
            // A full server refuses before it looks at the password, so that may be wrong too.
            Err(error) if is_full(&error) || has_code(&error, WRONG_PASSWORD) => {
                run(&mut db, format!("alter role {name} password {}", verifier())).await?
            }
            Err(error) => return Err(error.into()),
        }
        Ok(db.close().await?)
    }

    /// Whether `provide` would find nothing to do, but for the password.
    pub async fn is_provided(&self, server: &Server, limit: u16) -> Result<bool> {
        let found = self.look_up(server).await?;
        Ok(self.is_ours(&found)
            && (found.role_limit, found.can_log_in, found.fenced)
                == (Some(limit.into()), Some(true), Some(true)))
    }

    /// Whether `remove` would take data with it.
    pub async fn exists(&self, server: &Server) -> Result<bool> {
        let found = self.look_up(server).await?;
        Ok(found.has_database() && self.is_ours(&found))
    }

    async fn look_up(&self, server: &Server) -> Result<Found> {
        let mut db = server.connect_as_admin().await?;
        let found = self.find(&mut db).await?;
        db.close().await?;
        Ok(found)
    }

    /// The bytes on disk, and the connections other than our own.
    pub async fn measure(&self, server: &Server) -> Result<(u64, u32)> {
        let mut db = server.connect_as_admin().await?;
        let figures = "select pg_database_size($1::name), count(*)::int from pg_stat_activity
                       where usename = $1::name and application_name !~ '^automat-(controller|pg_)'";
        let (bytes, connections): (i64, i32) =
            sqlx::query_as(figures).bind(&self.name).fetch_one(&mut db).await?;
        db.close().await?;
        Ok((bytes.unsigned_abs(), connections.unsigned_abs()))
    }

    /// What belongs to someone else is left alone.
    pub async fn remove(&self, server: &Server) -> Result<()> {
        let mut db = server.connect_as_admin().await?;
        let (name, found) = (quoted(&self.name), self.find(&mut db).await?);
        if found.marker.as_ref() == Some(&self.marker) {
            if found.owner.as_ref() == Some(&self.name) {
                // A template cannot be dropped, and a tenant can make its database one.
                if !found.half_dropped {
                    run(&mut db, format!("alter database {name} is_template false")).await?;
                }
                run(&mut db, format!("drop database {name} with (force)")).await?;
            }
            // Another tenant may have granted this role something, and then it cannot be dropped.
            if run(&mut db, format!("drop role {name}")).await.is_err() {
                let aside = quoted(&format!("dropped_{}", self.marker));
                run(
                    &mut db,
                    format!("alter role {name} nologin password null; alter role {name} rename to {aside}"),
                )
                .await?;
            }
        }
        Ok(db.close().await?)
    }

    fn is_ours(&self, found: &Found) -> bool {
        (found.role_limit.is_none() || found.marker.as_ref() == Some(&self.marker))
            && found.owner.as_ref().is_none_or(|owner| *owner == self.name)
    }

    async fn find(&self, db: &mut PgConnection) -> Result<Found> {
        let query = sqlx::query_as!(
            Found,
            r#"select shobj_description(r.oid, 'pg_authid') as marker, r.rolconnlimit as "role_limit?", r.rolcanlogin as "can_log_in?",
                      pg_get_userbyid(d.datdba)::text as owner,
                      d.datallowconn and d.datconnlimit = -1 and has_database_privilege(d.datdba, d.oid, 'connect')
                                     and not has_database_privilege('public', d.oid, 'connect') as fenced,
                      d.datconnlimit is not distinct from -2 as "half_dropped!"
               from (select $1::text as name) wanted
               left join pg_roles r on r.rolname = wanted.name
               left join pg_database d on d.datname = wanted.name"#,
            self.name,
        );
        Ok(query.fetch_one(db).await?)
    }
}

pub fn is_full(error: &sqlx::Error) -> bool {
    has_code(error, TOO_MANY_CONNECTIONS)
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).as_deref() == Some(code)
}

/// These statements take no parameters. All that goes into them has passed `quoted` or `literal`.
pub async fn run(db: &mut PgConnection, statements: impl Into<String>) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statements.into())).execute(db).await?;
    Ok(())
}
