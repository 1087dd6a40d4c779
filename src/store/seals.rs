//! The hash chain over the audit log. Each seal covers one entry and the previous seal.

use sqlx::PgConnection;

use super::Result;

#[derive(Clone, Default)]
pub struct Seal {
    pub position: i64,
    pub audit_id: i64,
    pub seal: Vec<u8>,
}

/// Returns false if another replica is sealing. Writing an audit entry never takes this lock.
pub async fn try_lock(db: &mut PgConnection) -> Result<bool> {
    sqlx::query_scalar!(r#"select pg_try_advisory_xact_lock(hashtext('automat.seals')) as "locked!""#)
        .fetch_one(db)
        .await
}

/// Removes sealed entries from the queue, so that one that was queued twice is not sealed twice.
pub async fn drop_sealed(db: &mut PgConnection) -> Result<()> {
    // Given `exists`, PostgreSQL may read all seals to join them with the few queued entries.
    sqlx::query!(
        "delete from audit_unsealed u where (select true from audit_seals s where s.audit_id = u.audit_id limit 1)"
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn unsealed(db: &mut PgConnection, after: i64) -> Result<Vec<i64>> {
    sqlx::query_scalar!(
        "select audit_id from audit_unsealed where audit_id > $1 order by audit_id limit 1000",
        after
    )
    .fetch_all(db)
    .await
}

pub async fn head(db: &mut PgConnection) -> Result<Seal> {
    Ok(sqlx::query_as!(Seal, "select * from audit_seals order by position desc limit 1")
        .fetch_optional(db)
        .await?
        .unwrap_or_default())
}

pub async fn append(db: &mut PgConnection, seals: Vec<Seal>) -> Result<()> {
    let (positions, (ids, seals)): (Vec<_>, (Vec<_>, Vec<_>)) =
        seals.into_iter().map(|seal| (seal.position, (seal.audit_id, seal.seal))).unzip();
    sqlx::query!(
        "with sealed as (delete from audit_unsealed where audit_id = any($2))
         insert into audit_seals select * from unnest($1::bigint[], $2::bigint[], $3::bytea[]) ",
        &positions,
        &ids,
        &seals,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn after(db: &mut PgConnection, position: i64) -> Result<Vec<Seal>> {
    sqlx::query_as!(
        Seal,
        "select * from audit_seals where position > $1 order by position limit 1000",
        position
    )
    .fetch_all(db)
    .await
}

/// The first entry that is neither sealed nor queued for sealing.
pub async fn first_unchained(db: &mut PgConnection) -> Result<Option<i64>> {
    sqlx::query_scalar!(
        "select min(id) from audit where not exists (select from audit_seals where audit_id = id and position > 0)
                                     and not exists (select from audit_unsealed where audit_id = id)"
    )
    .fetch_one(db)
    .await
}
