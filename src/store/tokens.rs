use sqlx::PgConnection;

use super::{PersonId, Result, TokenId, people::Person};

pub async fn insert(
    db: &mut PgConnection,
    id: TokenId,
    hash: &[u8],
    name: &str,
    maker: PersonId,
) -> Result<()> {
    sqlx::query!(
        "insert into tokens (id, hash, name, maker_id) values ($1, $2, $3, $4)",
        id.0,
        hash,
        name,
        maker.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn owner(db: &mut PgConnection, hash: &[u8]) -> Result<Option<Person>> {
    sqlx::query_as!(
        Person,
        "select p.id, p.issuer, p.name, p.email, p.groups from tokens t join people p on p.id = t.maker_id where t.hash = $1",
        hash
    )
    .fetch_optional(db)
    .await
}
