//! The saved logs of failed checks.

use sqlx::PgConnection;

use super::Result;
use crate::{
    health::Health,
    model::{ResourceId, logs::Pod},
};

/// `logs` has each container with its log, the default one first.
pub async fn insert(db: &mut PgConnection, check: i64, pod: &str, logs: &[(String, Vec<u8>)]) -> Result<()> {
    for (position, (container, log)) in (0..).zip(logs) {
        sqlx::query!(
            "insert into check_logs (check_id, pod, container, position, log) values ($1, $2, $3, $4, $5)",
            check,
            pod,
            container,
            position,
            log
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// The pods of the resource's failed checks, newest first.
pub async fn pods_of(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Pod>> {
    let query = sqlx::query!(
        r#"select pod, c.spec ->> 'title' as title, array_agg(container order by position) as "containers!"
           from check_logs join checks c on c.id = check_id join requests r on r.id = c.request_id
           where r.resource_id = $1 group by c.id, pod order by c.id desc"#,
        resource.0
    );
    let pods = query.map(|row| Pod {
        name: row.pod,
        health: Health::Failed,
        containers: row.containers,
        check: row.title,
        namespace: String::new(),
        created_at: String::new(),
    });
    pods.fetch_all(db).await
}

pub async fn get(
    db: &mut PgConnection,
    resource: ResourceId,
    pod: &str,
    container: &str,
) -> Result<Option<Vec<u8>>> {
    sqlx::query_scalar!(
        "select log from check_logs join checks c on c.id = check_id join requests r on r.id = c.request_id
         where (r.resource_id, pod, container) = ($1, $2, $3)",
        resource.0,
        pod,
        container
    )
    .fetch_optional(db)
    .await
}

pub async fn delete_old(db: &mut PgConnection) -> Result<()> {
    sqlx::query!("delete from check_logs where saved_at < clock() - interval '7 days'").execute(db).await?;
    Ok(())
}
