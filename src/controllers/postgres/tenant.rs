//! Creates, repairs and drops one tenant's role and database, as the server's admin.
//!
//! A tenant owns its database and can change most of its settings. So the connection limit and the ownership
//! marker are set on the role, where the tenant cannot change them.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use sqlx::{Connection, PgConnection};

use super::{
    extra_role::ExtraRole,
    login::Login,
    server::Server,
    sql::{disconnect, drop_role, execute},
};
use crate::{
    controllers::error::{Result, name_taken},
    crd::{Progress, Size},
};

pub struct Tenant {
    /// The name of both the role and the database. It has only letters, digits and underscores.
    pub name: String,
    /// The comment on the role that says which `Database` object owns it.
    pub marker: String,
}

/// A tenant's current state on the server. A field is `None` if its role or database does not exist.
struct TenantState {
    marker: Option<String>,
    role_limit: Option<i32>,
    can_log_in: Option<bool>,
    owner: Option<String>,
    /// Whether the database's owner can connect to it, and no other role can.
    fenced: Option<bool>,
    /// A crash during `DROP DATABASE` leaves a database that cannot be used or altered, only dropped again.
    half_dropped: bool,
}

impl TenantState {
    fn can_log_in_with(&self, limit: u16) -> bool {
        self.can_log_in == Some(true) && self.role_limit == Some(limit.into())
    }

    fn has_database(&self) -> bool {
        self.owner.is_some() && !self.half_dropped
    }
}

impl Tenant {
    /// Creates or repairs the role and the database.
    ///
    /// With `was_created`, a missing database is an error. Recreating it empty would hide that its data is
    /// lost.
    pub async fn ensure(&self, login: &Login, limit: u16, was_created: bool) -> Result<()> {
        let server = &login.server;
        let mut db = server.connect_as_admin().await?;
        let name = escape_identifier(&self.name);
        let state = self.query_state(&mut db).await?;
        if was_created && !state.has_database() {
            let message = format!(
                "The database {} has vanished from server {}. It is not recreated, since it would be empty. Restore it on the server, or delete this and request a new one.",
                self.name, server.name
            );
            return Err(Progress::Stalled.because("DatabaseMissing", message).into());
        }
        if was_created && !self.owns(&state) {
            let marker = escape_literal(&self.marker);
            let reclaim =
                format!("COMMENT ON ROLE {name} IS {marker}; ALTER DATABASE {name} OWNER TO {name}");
            let message = format!(
                "The database or its role has been replaced on the server. If that was a restore, run this there as the admin role: {reclaim}"
            );
            return Err(Progress::Stalled.because("NotRecognised", message).into());
        }
        if !self.owns(&state) {
            return Err(name_taken("role or database", &self.name));
        }
        if state.role_limit.is_none() {
            // These statements run in one transaction, so the role never exists without its marker.
            let marker = escape_literal(&self.marker);
            let verifier = login.verifier();
            let create = format!("create role {name} login connection limit {limit} password {verifier}");
            execute(
                &mut db,
                format!("{create}; comment on role {name} is {marker}; grant {name} to current_user"),
            )
            .await?;
        } else if !state.can_log_in_with(limit) {
            execute(&mut db, format!("alter role {name} login connection limit {limit}")).await?;
        }
        if state.owner.is_none() {
            // By default every role can connect to a new database, so create it with connections disabled.
            execute(
                &mut db,
                format!("create database {name} owner {name} template template0 allow_connections false"),
            )
            .await?;
        }
        if state.fenced != Some(true) {
            let restrict =
                format!("revoke all on database {name} from public; grant all on database {name} to {name}");
            execute(
                &mut db,
                format!("{restrict}; alter database {name} allow_connections true connection limit -1"),
            )
            .await?;
        }
        login.repair_password(&mut db).await?;
        Ok(db.close().await?)
    }

    /// Gives the tenant the schema `public`, where the server's template gives it to another role, as on Azure and before
    /// PostgreSQL 15. Call it only before the tenant has used the database, since the admin connects to it.
    pub async fn take_public_schema(&self, login: &Login) -> Result<()> {
        let is_owner = "select coalesce((select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'public'), true)";
        let mut own = login.connect().await?;
        let is_owned = sqlx::query_scalar(is_owner).fetch_one(&mut own).await?;
        own.close().await?;
        if is_owned {
            return Ok(());
        }
        let server = &login.server;
        let mut admin = server.connect(&server.admin_username, &server.admin_password, &self.name).await?;
        execute(&mut admin, "set search_path = pg_catalog").await?;
        if sqlx::query_scalar(is_owner).fetch_one(&mut admin).await? {
            let name = escape_identifier(&self.name);
            execute(
                &mut admin,
                format!("revoke create on schema public from public; alter schema public owner to {name}"),
            )
            .await?;
        }
        Ok(admin.close().await?)
    }

    /// Disables the further logins, and ends every application's connections. The owner's password must have changed.
    pub async fn lock_out_applications(&self, server: &Server) -> Result<()> {
        let mut db = server.connect_as_admin().await?;
        for role in ExtraRole::all_of(&mut db, &self.name).await? {
            role.disable(&mut db).await?;
        }
        disconnect(&mut db, &self.name, &["automat-controller", "automat-pg_dump"]).await?;
        Ok(db.close().await?)
    }

    /// Whether `ensure` would change nothing. The password is not checked.
    pub async fn is_in_sync(&self, admin: &mut PgConnection, limit: u16) -> Result<bool> {
        let state = self.query_state(admin).await?;
        Ok(self.owns(&state) && state.can_log_in_with(limit) && state.fenced == Some(true))
    }

    /// Whether `remove` would delete data.
    pub async fn exists(&self, server: &Server) -> Result<bool> {
        let mut db = server.connect_as_admin().await?;
        let state = self.query_state(&mut db).await?;
        db.close().await?;
        Ok(state.has_database() && self.owns(&state))
    }

    /// Returns the size on disk in bytes, and the number of connections other than the controller's.
    pub async fn measure(&self, admin: &mut PgConnection) -> Result<(u64, u32)> {
        let query = "select pg_database_size($1::name), count(*)::int from pg_stat_activity
                       where usename = $1::name and application_name !~ '^automat-(controller|pg_)'";
        let (bytes, connections): (i64, i32) =
            sqlx::query_as(query).bind(&self.name).fetch_one(admin).await?;
        Ok((bytes.unsigned_abs(), connections.unsigned_abs()))
    }

    /// Drops the database and its roles, unless they belong to something else.
    pub async fn remove(&self, server: &Server) -> Result<()> {
        let mut db = server.connect_as_admin().await?;
        let name = escape_identifier(&self.name);
        let state = self.query_state(&mut db).await?;
        if state.marker.as_ref() == Some(&self.marker) {
            if state.owner.as_ref() == Some(&self.name) {
                // A tenant can mark its database as a template, and a template cannot be dropped.
                if !state.half_dropped {
                    execute(&mut db, format!("alter database {name} is_template false")).await?;
                }
                execute(&mut db, format!("drop database {name} with (force)")).await?;
            }
            for role in ExtraRole::all_of(&mut db, &self.name).await? {
                role.remove(&mut db).await?;
            }
            drop_role(&mut db, &self.name).await?;
        }
        Ok(db.close().await?)
    }

    fn owns(&self, state: &TenantState) -> bool {
        (state.role_limit.is_none() || state.marker.as_ref() == Some(&self.marker))
            && state.owner.as_ref().is_none_or(|owner| *owner == self.name)
    }

    async fn query_state(&self, db: &mut PgConnection) -> Result<TenantState> {
        let query = sqlx::query_as!(
            TenantState,
            r#"select split_part(shobj_description(r.oid, 'pg_authid'), ' ', 1) as marker, r.rolconnlimit as "role_limit?", r.rolcanlogin as "can_log_in?",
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

pub fn connection_limit(size: Size) -> u16 {
    match size {
        Size::Small => 20,
        Size::Medium => 50,
        Size::Large => 100,
    }
}
