//! Which `Database` object owns each tenant, and the hand-over of a tenant from one object to the next.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use sqlx::Connection;

use super::{server::Server, sql::execute, tenant::Tenant};
use crate::{controllers::error::Result, crd::UnclaimedDatabase};

impl Tenant {
    /// The tenant of the `Database` with this UID.
    pub fn owned_by(name: String, uid: &str) -> Self {
        Self { name, marker: format!("automat:{uid}") }
    }

    /// Records that the `Database` called `object` has gone and left its data behind.
    pub async fn release(&self, server: &Server, object: &str) -> Result<()> {
        if self.exists(server).await? {
            self.mark(server, &format!("{} released {object}", self.marker)).await?;
        }
        Ok(())
    }

    /// Takes the role and the database of this name over from whichever object owned them.
    pub async fn claim(&self, server: &Server) -> Result<()> {
        self.mark(server, &self.marker).await
    }

    async fn mark(&self, server: &Server, comment: &str) -> Result<()> {
        let mut db = server.connect_as_admin().await?;
        let name = escape_identifier(&self.name);
        execute(&mut db, format!("comment on role {name} is {}", escape_literal(comment))).await?;
        Ok(db.close().await?)
    }
}

/// The tenants on the server that the admin role created, or only the one called `name`. The caller decides which of
/// them are unclaimed.
pub async fn tenants_on(server: &Server, name: Option<&str>) -> Result<Vec<UnclaimedDatabase>> {
    let mut db = server.connect_as_admin().await?;
    let query = sqlx::query!(
        r#"select rolname::text as "name!", marker[1] as "id!", marker[2] as released, coalesce(connections, 0) as "connections!"
           from pg_roles r
           join pg_database d on d.datname = r.rolname and d.datdba = r.oid
           cross join regexp_match(shobj_description(r.oid, 'pg_authid'), '^automat:(\S+)(?: released (\S+))?$') marker
           left join (select datid, count(*)::int as connections from pg_stat_activity where usename is not null group by 1) open
                  on open.datid = d.oid
           where marker is not null and pg_has_role(r.oid, 'member') and ($1::text is null or rolname = $1) order by 1"#,
        name,
    );
    let tenants = query.map(|row| UnclaimedDatabase {
        name: row.name,
        id: row.id,
        released: row.released,
        connections: row.connections.unsigned_abs(),
    });
    let tenants = tenants.fetch_all(&mut db).await?;
    db.close().await?;
    Ok(tenants)
}
