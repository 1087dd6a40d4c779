//! Grants an extra role its privileges inside a tenant's database. This runs as the owner.

use postgres_protocol::escape::escape_identifier;
use sqlx::Connection;

use super::{
    extra_role::ExtraRole,
    login::Login,
    sql::{execute, is_too_many_connections},
};
use crate::{controllers::error::Result, crd::Access};

/// The statements that give the role `$1` exactly the privileges `$2` on tables and `$3` on sequences, both on those that
/// exist and on those that the owner creates later. The privileges must be sorted.
const MISSING_GRANTS: &str = "
    with grantee as (select oid from pg_roles where rolname = $1::text),
    wanted (kind, code, privileges) as (
        values ('table', 'r', $2::text[]), ('sequence', 'S', $3::text[]), ('schema', 'n', array['USAGE'])),
    objects (kind, name, acl, owner) as (
        select case relkind when 'S' then 'sequence' else 'table' end, oid::regclass::text, relacl, relowner from pg_class
        where relkind in ('r', 'p', 'v', 'm', 'f', 'S') and relpersistence <> 't'
        union all
        select 'schema', quote_ident(nspname), nspacl, nspowner from pg_namespace where nspname !~ '^pg_'),
    targets (prefix, target, acl, privileges) as (
        select 'alter default privileges ', kind || 's', defaclacl, privileges from wanted
        left join pg_default_acl on defaclobjtype::text = code and defaclnamespace = 0 and pg_get_userbyid(defaclrole) = current_user
        union all
        select '', kind || ' ' || name, acl, privileges from objects join wanted using (kind)
        where pg_has_role(owner, 'usage') and owner <> (select oid from grantee))
    select format('%1$srevoke all on %2$s from %3$I; %1$sgrant %4$s on %2$s to %3$I', prefix, target, $1::text, array_to_string(privileges, ', '))
    from targets
    where privileges <> array(select distinct privilege_type from aclexplode(acl) granted
                              where granted.grantee = (select oid from grantee) order by 1)
    order by prefix desc";

/// Each grant takes a lock until its transaction ends, and the server has room for only so many.
const GRANTS_PER_TRANSACTION: usize = 100;

impl ExtraRole {
    /// Gives the role exactly this access. Returns status notes for what it can do beyond that, or `None` if the owner
    /// has no free connection.
    pub async fn grant(&self, owner: &Login, access: Access) -> Result<Option<Vec<String>>> {
        let (on_tables, on_sequences): (&[&str], &[&str]) = match access {
            Access::ReadOnly => (&["SELECT"], &["SELECT"]),
            Access::ReadWrite => (&["DELETE", "INSERT", "SELECT", "UPDATE"], &["SELECT", "UPDATE", "USAGE"]),
        };
        let mut db = match owner.connect_to_change().await {
            Err(error) if is_too_many_connections(&error) => return Ok(None),
            db => db?,
        };
        // Two grants on one table fail if they run at the same time.
        execute(&mut db, "set search_path = pg_catalog; select pg_advisory_lock(hashtext('automat.grants'))")
            .await?;
        let query = sqlx::query_scalar(MISSING_GRANTS).bind(&self.name).bind(on_tables).bind(on_sequences);
        let statements: Vec<String> = query.fetch_all(&mut db).await?;
        for batch in statements.chunks(GRANTS_PER_TRANSACTION) {
            execute(&mut db, batch.join("; ")).await?;
        }
        let query = "select quote_ident(nspname) from pg_namespace
                     where nspname !~ '^pg_' and has_schema_privilege($1::name, oid, 'create') order by 1 limit 5";
        let open_schemas: Vec<String> = sqlx::query_scalar(query).bind(&self.name).fetch_all(&mut db).await?;
        db.close().await?;
        let note = |schema| {
            format!(
                "It can create objects of its own in the schema {schema}, as every role can. To stop that, the schema's owner must run: REVOKE CREATE ON SCHEMA {schema} FROM PUBLIC."
            )
        };
        Ok(Some(open_schemas.iter().map(note).collect()))
    }

    /// Removes the role's privileges, so that it can be dropped. What it owns goes to the owner.
    pub async fn revoke(&self, owner: &Login) -> Result<()> {
        let mut db = owner.connect_to_change().await?;
        let name = escape_identifier(&self.name);
        execute(&mut db, format!("reassign owned by {name} to current_user; drop owned by {name}")).await?;
        Ok(db.close().await?)
    }
}
