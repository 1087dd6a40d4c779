//! The people who have signed in.

use serde::Serialize;
use sqlx::PgConnection;

use super::{Page, Result, Window};
use crate::model::{PersonId, ResourceId, Time};

/// What an identity provider says of someone.
#[derive(Clone)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    pub name: String,
    /// Their username and their email address, even if that is not verified. These only ever bar them from approving.
    pub other_names: Vec<String>,
    pub email: Option<String>,
    pub groups: Vec<String>,
    /// The provider said that it left the groups out.
    pub groups_withheld: bool,
    /// The provider may want it back at the sign-out.
    pub id_token: Option<secrecy::SecretString>,
}

#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Person {
    pub id: PersonId,
    pub issuer: String,
    pub name: String,
    pub email: Option<String>,
    /// As of the last sign-in.
    pub groups: Vec<String>,
    pub groups_withheld: bool,
    #[schema(value_type = String, format = DateTime)]
    pub signed_in_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub offboarded_at: Option<Time>,
    /// The resources that are shared with them now.
    #[serde(skip)]
    pub shared: Vec<ResourceId>,
    /// Their email address, username, name and subject, in lowercase.
    #[serde(skip)]
    pub aliases: Vec<String>,
}

#[derive(Clone, Default, serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Part of a name or an email address.
    pub q: Option<String>,
}

macro_rules! people {
    ($before:tt, $rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(Person, $before + r#" id, issuer, name, email, groups, groups_withheld, signed_in_at, offboarded_at,
            aliases_of(people) as "aliases!",
            array(select resource_id from shares where person_id = people.id and until > clock()) as "shared!: Vec<ResourceId>" "# + $rest $(, $argument)*)
    };
}

pub(super) use people;

/// Records a sign-in, which also confirms the person's groups. That of an offboarded person is refused, so its time is not kept.
pub async fn record_sign_in(db: &mut PgConnection, identity: &Identity) -> Result<Person> {
    people!(
        "insert into people (id, issuer, subject, name, email, groups, groups_withheld, other_names) values ($1, $2, $3, $4, $5, $6, $7, $8)
         on conflict (issuer, subject) do update set name = $4, email = $5, groups = $6, groups_withheld = $7, other_names = $8,
             signed_in_at = case when people.offboarded_at is null then clock() else people.signed_in_at end
         returning",
        "",
        PersonId::generate().0, identity.issuer, identity.subject, identity.name, identity.email, &identity.groups, identity.groups_withheld, &identity.other_names,
    )
    .fetch_one(db)
    .await
}

pub async fn get(db: &mut PgConnection, id: PersonId) -> Result<Option<Person>> {
    people!("select", "from people where id = $1", id.0).fetch_optional(db).await
}

/// Blocks the person's offboarding until the transaction ends. Returns false if they are already offboarded.
pub async fn lock_if_active(db: &mut PgConnection, id: PersonId) -> Result<bool> {
    Ok(sqlx::query!("select id from people where id = $1 and offboarded_at is null for share", id.0)
        .fetch_optional(db)
        .await?
        .is_some())
}

pub async fn list(db: &mut PgConnection, filter: &Filter, window: Window<PersonId>) -> Result<Page<Person>> {
    let query = people!(
        "select",
        "from people where ($1::text is null or strpos(lower(concat(name, ' ', email)), lower($1)) > 0) and ($2::uuid is null or id < $2)
         order by id desc limit $3",
        filter.q, window.after as _, window.fetch(),
    );
    Ok(window.page(query.fetch_all(db).await?, |person| person.id))
}

/// The active people who have this id, email address or name. There are at most two, which shows that it is ambiguous.
pub async fn called(db: &mut PgConnection, text: &str) -> Result<Vec<Person>> {
    let query = people!(
        "select",
        "from people where offboarded_at is null and lower($1) in (id::text, lower(email), lower(name)) limit 2",
        text
    );
    query.fetch_all(db).await
}

pub async fn only_one_with_alias(db: &mut PgConnection, alias: &str) -> Result<Option<PersonId>> {
    let query =
        sqlx::query_scalar!("select id from people where lower($1) = any(aliases_of(people)) limit 2", alias);
    Ok(match query.fetch_all(db).await?[..] {
        [only] => Some(only.into()),
        _ => None,
    })
}

/// Everyone who has this address, including those who were offboarded.
pub async fn ids_with_email(db: &mut PgConnection, email: &str) -> Result<Vec<uuid::Uuid>> {
    sqlx::query_scalar!("select id from people where lower(email) = lower($1)", email).fetch_all(db).await
}

/// The active people who were in one of the groups at their last sign-in, by name.
pub async fn in_groups(db: &mut PgConnection, groups: &[String], limit: i64) -> Result<Vec<Person>> {
    people!(
        "select",
        "from people where groups && $1 and offboarded_at is null order by name, id limit $2",
        groups,
        limit
    )
    .fetch_all(db)
    .await
}

pub async fn set_offboarded(db: &mut PgConnection, id: PersonId, offboarded: bool) -> Result<Option<Person>> {
    people!("update people set offboarded_at = case when $2 then coalesce(offboarded_at, clock()) end where id = $1 returning", "", id.0, offboarded).fetch_optional(db).await
}
