//! Creates, disables and drops the role of a `DatabaseLogin`, as the server's admin.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use sqlx::{Connection, PgConnection};

use super::{
    login::Login,
    sql::{disconnect, drop_role, execute},
};
use crate::controllers::error::{Result, name_taken};

/// A login adds to its database's connections, so it gets only a few.
const CONNECTION_LIMIT: i32 = 10;

/// A role that can log in to a tenant's database, besides its owner.
pub struct ExtraRole {
    pub name: String,
    /// The name of the tenant.
    pub database: String,
}

impl ExtraRole {
    /// The extra roles of the tenant called `database`.
    pub async fn all_of(db: &mut PgConnection, database: &str) -> Result<Vec<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select rolname::text as "name!", $1::text as "database!"
               from pg_roles join pg_shdescription on objoid = oid and classoid = 'pg_authid'::regclass
               where description = 'automat-login:' || $1"#,
            database,
        );
        Ok(query.fetch_all(db).await?)
    }

    /// Creates or repairs the role. It has no privileges inside the database yet.
    pub async fn ensure(&self, login: &Login) -> Result<()> {
        let mut db = login.server.connect_as_admin().await?;
        let name = escape_identifier(&self.name);
        let database = escape_identifier(&self.database);
        let marker = format!("automat-login:{}", self.database);
        let query = sqlx::query!(
            r#"select shobj_description(oid, 'pg_authid') as marker,
                      rolcanlogin and rolconnlimit = $3 and has_database_privilege(oid, $2::text, 'connect')
                                  and pg_has_role($2::name, oid, 'usage') as "is_in_sync!"
               from pg_roles where rolname = $1::text"#,
            self.name,
            self.database,
            CONNECTION_LIMIT,
        );
        // As a member, the owner can dump and take over whatever the login comes to own, such as a large object.
        let settings = format!(
            "alter role {name} login connection limit {CONNECTION_LIMIT}; grant {name} to {database};
             grant connect on database {database} to {name}"
        );
        match query.fetch_optional(&mut db).await? {
            None => {
                let create = format!("create role {name} password {}", login.verifier());
                let comment = format!("comment on role {name} is {}", escape_literal(&marker));
                execute(&mut db, format!("{create}; {comment}; grant {name} to current_user; {settings}"))
                    .await?;
            }
            Some(role) if role.marker != Some(marker) => return Err(name_taken("role", &self.name)),
            Some(role) if !role.is_in_sync => execute(&mut db, settings).await?,
            Some(_) => {}
        }
        login.repair_password(&mut db).await?;
        Ok(db.close().await?)
    }

    /// Refuses new connections, and ends the open ones.
    pub async fn disable(&self, db: &mut PgConnection) -> Result<()> {
        let can_log_in = "select exists (select from pg_roles where rolname = $1::text and rolcanlogin)";
        if sqlx::query_scalar(can_log_in).bind(&self.name).fetch_one(&mut *db).await? {
            execute(db, format!("alter role {} nologin password null", escape_identifier(&self.name)))
                .await?;
        }
        disconnect(db, &self.name, &[]).await
    }

    pub async fn remove(&self, db: &mut PgConnection) -> Result<()> {
        self.disable(db).await?;
        drop_role(db, &self.name).await
    }
}
