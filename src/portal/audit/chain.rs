//! What makes the audit log hard to rewrite for someone who has the database but not the key.
//!
//! Its writer signs each entry, which shows an edited or inserted one. In the background the
//! signatures are linked into a chain of seals, which shows a removed one.

use std::{collections::HashMap, fmt, str::FromStr};

use serde_json::json;
use sqlx::{PgConnection, PgPool};

use crate::{
    model::Result,
    portal::{AuditKey, Portal},
    store::{
        audit::{self, Entry},
        seals::{self, Seal},
    },
};

/// The last seal, which vouches for all before it. It is written as `POSITION:HASH`.
#[derive(Clone, PartialEq)]
pub struct Head(i64, Vec<u8>);

pub enum Verification {
    Intact { head: Head, unsealed: usize },
    Broken(String),
}

impl AuditKey {
    /// Stored logs depend on this very list. A new column needs a new first word, beside this one.
    pub(in crate::portal) fn sign(&self, entry: &Entry) -> Vec<u8> {
        let Entry {
            id,
            at,
            action,
            actor,
            team,
            offering,
            name,
            resource_id,
            request_id,
            source,
            call_id,
            token_id,
            detail,
            signature: _,
        } = entry;
        let (at, detail) = (at.timestamp_micros(), detail.get());
        self.hash(json!([
            "entry-1",
            id,
            at,
            action,
            actor.id,
            actor.name,
            actor.kind,
            team,
            offering,
            name,
            resource_id,
            request_id,
            source,
            call_id,
            token_id,
            detail
        ]))
    }

    fn link(&self, previous: &Seal, audit_id: i64, entry: Option<&Entry>) -> Seal {
        let (position, signature) = (previous.position + 1, entry.map(|entry| hex::encode(&entry.signature)));
        Seal {
            position,
            audit_id,
            seal: self.hash(json!(["seal-1", hex::encode(&previous.seal), position, audit_id, signature])),
        }
    }

    /// Checks the whole log, as of one moment. `kept` is a head that was noted elsewhere.
    pub async fn verify(&self, db: &PgPool, kept: Option<&Head>) -> Result<Verification> {
        let mut tx = db.begin_with("begin isolation level repeatable read read only").await?;
        let mut last = Seal::default();
        loop {
            let batch = seals::after(&mut tx, last.position).await?;
            if batch.is_empty() {
                break;
            }
            let entries = by_id(&mut tx, &batch.iter().map(|seal| seal.audit_id).collect::<Vec<_>>()).await?;
            for seal in batch {
                let (id, entry) = (seal.audit_id, entries.get(&seal.audit_id));
                let fault = self.fault(id, entry).or_else(|| {
                    let unlinked = seal.position != last.position + 1 || self.link(&last, id, entry).seal != seal.seal;
                    unlinked.then(|| format!("The chain is broken between entry {} and entry {id}: something was removed or moved there.", last.audit_id))
                });
                let differs = kept.is_some_and(|kept| kept.0 == seal.position && kept.1 != seal.seal);
                if let Some(fault) = fault.or(differs
                    .then(|| format!("The chain up to entry {id} is not the one whose head was kept.")))
                {
                    return Ok(Verification::Broken(fault));
                }
                last = seal;
            }
        }
        if let Some(kept) = kept.filter(|kept| kept.0 > last.position) {
            return Ok(Verification::Broken(format!(
                "The chain ends after entry {}, at {} seals, and it once had {}. Its end was cut off.",
                last.audit_id, last.position, kept.0
            )));
        }
        if let Some(id) = seals::first_stray(&mut tx).await? {
            return Ok(Verification::Broken(format!(
                "Entry {id} is not in the chain: it was inserted, or its seal was removed."
            )));
        }
        let (mut unsealed, mut after) = (0, i64::MIN);
        while let ids @ [.., newest] = &seals::unsealed(&mut tx, after).await?[..] {
            let entries = by_id(&mut tx, ids).await?;
            if let Some(fault) = ids.iter().find_map(|id| self.fault(*id, entries.get(id))) {
                return Ok(Verification::Broken(fault));
            }
            (unsealed, after) = (unsealed + ids.len(), *newest);
        }
        Ok(Verification::Intact { head: Head(last.position, last.seal), unsealed })
    }

    fn fault(&self, id: i64, entry: Option<&Entry>) -> Option<String> {
        match entry {
            None => Some(format!("Entry {id} was removed.")),
            Some(entry) => (self.sign(entry) != entry.signature)
                .then(|| format!("Entry {id} was edited or inserted, or was signed with another key.")),
        }
    }
}

async fn by_id(db: &mut PgConnection, ids: &[i64]) -> Result<HashMap<i64, Entry>> {
    Ok(audit::with_ids(db, ids).await?.into_iter().map(|entry| (entry.id, entry)).collect())
}

impl Portal {
    /// Links some of the entries that wait. Gives the new head, if there were any.
    pub async fn seal(&self) -> Result<Option<Head>> {
        if seals::unsealed(&mut *self.db.acquire().await?, 0).await?.is_empty() {
            return Ok(None);
        }
        let mut tx = self.db.begin().await?;
        if !seals::try_lock(&mut tx).await? {
            return Ok(None);
        }
        seals::drop_sealed(&mut tx).await?;
        let ids = seals::unsealed(&mut tx, 0).await?;
        let (entries, mut last) = (by_id(&mut tx, &ids).await?, seals::head(&mut tx).await?);
        let links = ids.iter().map(|id| {
            last = self.settings.audit_key.link(&last, *id, entries.get(id));
            last.clone()
        });
        let links = links.collect();
        seals::append(&mut tx, links).await?;
        tx.commit().await?;
        Ok(Some(Head(last.position, last.seal)))
    }
}

impl fmt::Display for Head {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.0, hex::encode(&self.1))
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text
            .trim()
            .split_once(':')
            .and_then(|(position, seal)| Some(Self(position.parse().ok()?, hex::decode(seal).ok()?)));
        parts.ok_or("write it as automat audit verify prints it: POSITION:HASH")
    }
}
