//! The objects that make up resources: the claims on their names, and what was last seen of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{ResourceId, Result, observer::Epoch, words};
use crate::{
    cluster::{Address, Kind},
    crd::{MADE_FOR_LABEL, RESOURCE_LABEL},
    health::Health,
};

words! {
    pub enum Role {
        Target,
        Companion,
        /// Made by an action. It is followed, but is no part of the resource.
        Product,
        /// Made by an operator, and patched or deleted by an action. Only steps have this role.
        Child,
    }
}

/// Names an object within a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    #[serde(flatten)]
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn to(kind: &Kind, object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self { kind: kind.clone(), namespace: text("namespace"), name: text("name") }
    }

    /// Whether both name one object, in whichever version.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_named_as(other) && self.kind.full_name() == other.kind.full_name()
    }

    pub fn is_named_as(&self, other: &Self) -> bool {
        (&self.name, &self.namespace) == (&other.name, &other.namespace)
    }

    pub fn address(&self) -> Address<'_> {
        self.kind.named(&self.namespace, &self.name)
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.kind.target.kind, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub resource_id: ResourceId,
    pub cluster: String,
    pub reference: Reference,
    pub role: Role,

    /// What was approved. Empty for an object that is not managed here.
    pub manifest: Value,
    /// Known once the object has been delivered or seen.
    pub uid: Option<String>,
    /// The generation that an action's patch gave it. What was seen of an earlier one is old news.
    pub awaited_generation: Option<i64>,
    pub claimed_at: super::Time,
    /// When the observer is to read it, whether or not a watch has spoken.
    pub look_at: Option<super::Time>,
    pub seen: Seen,
}

/// The observer's latest word on an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    /// `None` until it has been looked for.
    pub health: Option<Health>,
    pub reason: String,
    pub revision: Option<i32>,
    pub outputs: Value,
    pub drift: Value,
    /// A line that says more than `reason`.
    pub explanation: Option<String>,
    /// The kind and name of the child whose health this is.
    pub follows: Option<String>,
    pub generation: Option<i64>,
    /// The actions that its state allows.
    pub actions: Vec<String>,
    /// It is a run that has come to its end.
    pub finished: bool,
}

impl Default for Seen {
    fn default() -> Self {
        Self {
            health: None,
            reason: String::new(),
            revision: None,
            outputs: json!({}),
            drift: json!([]),
            explanation: None,
            follows: None,
            generation: None,
            actions: Vec::new(),
            finished: false,
        }
    }
}

impl Object {
    /// Whether `live`, which has this object's name, is the resource's own and not a namesake.
    pub fn is(&self, live: &Value) -> bool {
        let metadata = &live["metadata"];
        let label = if self.role == Role::Product { MADE_FOR_LABEL } else { RESOURCE_LABEL };
        metadata["labels"][label] == self.resource_id.to_string()
            || self.uid.as_ref().is_some_and(|uid| metadata["uid"] == *uid)
    }
}

macro_rules! objects {
    ($rest:tt $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"select resource_id, cluster, api_version, kind, plural, namespace, name, role as "role: Role",
                      uid, health as "health: Health", reason, revision, outputs, manifest, drift, explanation, follows,
                      generation, awaited_generation, actions, claimed_at, finished, look_at
               from objects "# + $rest
            $(, $argument)*
        )
        .map(|row| Object {
            resource_id: row.resource_id.into(),
            cluster: row.cluster,
            reference: Reference { kind: Kind::new(&row.api_version, &row.kind, &row.plural), namespace: row.namespace, name: row.name },
            role: row.role,

            uid: row.uid,
            seen: Seen { health: row.health, reason: row.reason, revision: row.revision, outputs: row.outputs, drift: row.drift, explanation: row.explanation, follows: row.follows, generation: row.generation, actions: row.actions, finished: row.finished },
            awaited_generation: row.awaited_generation,
            claimed_at: row.claimed_at,
            look_at: row.look_at,
            manifest: row.manifest,
        })
    };
}

/// Runs a query whose first five parameters are an object's key.
macro_rules! keyed {
    ($query:ident $(:: $more:ident)*, $sql:tt, $cluster:expr, $reference:expr $(, $($argument:tt)*)?) => {
        $query $(:: $more)*!($sql, $cluster, $reference.kind.target.group(), $reference.kind.target.kind, $reference.namespace, $reference.name $(, $($argument)*)?)
    };
}

/// The target first.
pub async fn of(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Object>> {
    objects!("where resource_id = $1 and role <> 'product' order by role <> 'target', name", resource.0)
        .fetch_all(db)
        .await
}

/// The latest of what the resource's actions have made.
pub async fn products(db: &mut PgConnection, resource: ResourceId) -> Result<Vec<Object>> {
    objects!("where resource_id = $1 and role = 'product' order by claimed_at desc limit 20", resource.0)
        .fetch_all(db)
        .await
}

pub async fn await_generation(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    generation: Option<i64>,
) -> Result<()> {
    let query = keyed!(
        sqlx::query,
        "update objects set awaited_generation = $6 where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference,
        generation,
    );
    query.execute(db).await?;
    Ok(())
}

pub async fn find(db: &mut PgConnection, cluster: &str, reference: &Reference) -> Result<Option<Object>> {
    keyed!(
        objects,
        "where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference
    )
    .fetch_optional(db)
    .await
}

/// Those of `references`, which are all of `kind`, that a resource has.
pub async fn among(
    db: &mut PgConnection,
    cluster: &str,
    kind: &Kind,
    references: &[Reference],
) -> Result<Vec<Object>> {
    let (namespaces, names): (Vec<_>, Vec<_>) =
        references.iter().map(|reference| (reference.namespace.as_str(), reference.name.as_str())).unzip();
    objects!(
        "join unnest($4::text[], $5::text[]) wanted (namespace, name) using (namespace, name) where (cluster, api_group, kind) = ($1, $2, $3)",
        cluster,
        kind.target.group(),
        kind.target.kind,
        namespaces as _,
        names as _,
    )
    .fetch_all(db)
    .await
}

/// False if another resource has the name.
pub async fn claim(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    resource: ResourceId,
    role: Role,
    manifest: &Value,
) -> Result<bool> {
    let query = keyed!(
        sqlx::query,
        "insert into objects (cluster, api_group, kind, namespace, name, api_version, plural, resource_id, role, manifest)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (cluster, api_group, kind, namespace, name) do update set role = objects.role
         where objects.resource_id = excluded.resource_id",
        cluster,
        reference,
        reference.kind.target.api_version,
        reference.kind.plural,
        resource.0,
        role as _,
        manifest,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// Frees the names of a resource.
pub async fn release(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!("delete from objects where resource_id = $1", resource.0).execute(db).await?;
    Ok(())
}

/// Notes a delivery, and has the observer look in case its watch does not speak. That is urgent unless the object
/// is new, or was written just as it had been approved.
pub async fn touched(
    db: &mut PgConnection,
    cluster: &str,
    reference: &Reference,
    uid: Option<&str>,
    manifest: Option<&Value>,
) -> Result<()> {
    let query = keyed!(
        sqlx::query,
        "update objects set awaited_generation = case when $6::text is null or uid = $6 then awaited_generation end,
                            uid = coalesce($6, uid), manifest = coalesce($7, manifest), look_at = least(look_at, now() + case
                                when $6 = coalesce(uid, $6) and manifest = coalesce($7, manifest) then interval '1 second' else '-1 day' end),
                            health = case when $6 is null then health else nullif(health, 'missing') end
         where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference,
        uid,
        manifest,
    );
    query.execute(db).await?;
    Ok(())
}

/// With `is_conclusive`, the look that `object` was due for is no longer needed. False if `epoch` is over.
pub async fn set_seen(
    db: &mut PgConnection,
    epoch: Epoch,
    object: &Object,
    uid: Option<&str>,
    seen: &Seen,
    is_conclusive: bool,
    look_again: Option<Duration>,
) -> Result<bool> {
    let query = keyed!(
        sqlx::query,
        "update objects set uid = coalesce($7, uid), health = $8, reason = $9, revision = $10, outputs = $11,
                            look_at = least(nullif(look_at, $13), now() + make_interval(secs => $12)),
                            drift = $14, explanation = $15, follows = $16, generation = $17, actions = $18, finished = $19
         where (cluster, api_group, kind, namespace, name, resource_id) = ($1, $2, $3, $4, $5, $6) and $20 = (select epoch from observer)",
        object.cluster,
        object.reference,
        object.resource_id.0,
        uid,
        seen.health as _,
        seen.reason,
        seen.revision,
        seen.outputs,
        look_again.map(|wait| wait.as_secs_f64()),
        object.look_at.filter(|_| is_conclusive),
        seen.drift,
        seen.explanation,
        seen.follows,
        seen.generation,
        &seen.actions,
        seen.finished,
        epoch.0,
    );
    Ok(query.execute(db).await?.rows_affected() == 1)
}

/// A look that decides a health is dated a day back, which puts it before those that only explain one.
#[derive(Clone, Copy, PartialEq)]
pub enum Looks {
    Urgent,
    All,
}

/// The object of a kind that is next in line for a look.
pub async fn due(db: &mut PgConnection, cluster: &str, kind: &Kind, looks: Looks) -> Result<Option<Object>> {
    objects!(
        "where look_at <= now() - make_interval(hours => $4) and (cluster, api_group, kind) = ($1, $2, $3) order by look_at limit 1",
        cluster,
        kind.target.group(),
        kind.target.kind,
        i32::from(looks == Looks::Urgent),
    )
    .fetch_optional(db)
    .await
}

/// Pairs of a cluster and a kind's full name.
pub async fn kinds_due(db: &mut PgConnection) -> Result<Vec<(String, String)>> {
    let query = sqlx::query!(
        "select distinct cluster, api_version, kind, plural from objects where look_at <= now()"
    );
    query
        .map(|row| (row.cluster, Kind::new(&row.api_version, &row.kind, &row.plural).full_name()))
        .fetch_all(db)
        .await
}

/// Has the observer look for the objects that should exist, and that a list did not show.
pub async fn look_for_absent(
    db: &mut PgConnection,
    cluster: &str,
    kind: &Kind,
    listed: &[String],
) -> Result<()> {
    sqlx::query!(
        "update objects set look_at = now() - interval '1 day'
         where (cluster, api_group, kind) = ($1, $2, $3) and uid is not null and health is distinct from 'missing'
           and not exists (select from unnest($4::text[]) as listed (uid) where listed.uid = objects.uid)",
        cluster,
        kind.target.group(),
        kind.target.kind,
        listed,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The kinds that resources have, whether or not they are still on offer.
pub async fn kinds(db: &mut PgConnection) -> Result<Vec<(String, Kind)>> {
    let query = sqlx::query!("select distinct cluster, api_version, kind, plural from objects");
    query.map(|row| (row.cluster, Kind::new(&row.api_version, &row.kind, &row.plural))).fetch_all(db).await
}

/// Frees the name of a companion that a revision has dropped, or of a product that has gone.
pub async fn forget(db: &mut PgConnection, cluster: &str, reference: &Reference) -> Result<()> {
    keyed!(
        sqlx::query,
        "delete from objects where (cluster, api_group, kind, namespace, name) = ($1, $2, $3, $4, $5)",
        cluster,
        reference
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Frees the names that a request claimed and never used.
pub async fn release_undelivered(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!(
        "delete from objects o using resources r where r.id = $1 and o.resource_id = r.id and uid is null
           and (role = 'product' or (manifest #>> array['metadata', 'annotations', $2])::int > r.revision)",
        resource.0,
        crate::crd::REVISION_ANNOTATION,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// However many viewers ask, that is one look in a few seconds.
pub async fn look_soon(db: &mut PgConnection, resource: ResourceId) -> Result<()> {
    sqlx::query!(
        "update objects set look_at = now() + interval '3 seconds'
         where resource_id = $1 and role = 'target' and uid is not null and (look_at is null or look_at > now() + interval '3 seconds')",
        resource.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn look_at_followers(db: &mut PgConnection, namespace: &str, child: &str) -> Result<()> {
    sqlx::query!(
        "update objects set look_at = now() - interval '1 day' where namespace = $1 and follows = $2",
        namespace,
        child
    )
    .execute(db)
    .await?;
    Ok(())
}
