//! Makes the audit log tamper-evident against someone who has the database but not the key.
//!
//! Each entry is signed when it is written, which reveals an edited or inserted entry. A background job links the
//! signatures into a chain of seals, which reveals a removed entry.

use std::{collections::HashMap, fmt, str::FromStr};

use serde_json::json;
use sqlx::{PgConnection, PgPool};

use super::keyring::Keyring;
use crate::{
    model::Result,
    portal::{AuditKey, Portal},
    store::{
        audit::{self, Entry},
        seals::{self, Seal},
    },
};

/// The last seal, which covers all earlier ones. It is written as `POSITION:HASH`.
#[derive(Clone, PartialEq)]
pub struct Head {
    position: i64,
    seal: Vec<u8>,
}

pub enum Verification {
    Intact {
        head: Head,
        unsealed: usize,
        /// The id of the last entry that an earlier key has signed.
        last_of_earlier_key: Option<i64>,
    },
    Broken(String),
}

impl AuditKey {
    /// Stored signatures depend on this exact list. To sign another column, add a version: an entry with a stage is `entry-2`.
    pub(in crate::portal) fn sign(&self, entry: &Entry) -> Vec<u8> {
        let Entry {
            id,
            at,
            action,
            actor,
            team,
            stage,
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
        let at = at.timestamp_micros();
        let detail = detail.get();
        let columns = json!([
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
        ]);
        self.hash(if stage.is_some() { json!(["entry-2", columns, stage]) } else { columns })
    }

    fn link(&self, previous: &Seal, audit_id: i64, entry: Option<&Entry>) -> Seal {
        let position = previous.position + 1;
        let signature = entry.map(|entry| hex::encode(&entry.signature));
        Seal {
            position,
            audit_id,
            seal: self.hash(json!(["seal-1", hex::encode(&previous.seal), position, audit_id, signature])),
        }
    }

    /// Verifies one snapshot of the whole log. `saved` is an earlier head, which the chain must still contain.
    /// `earlier` has the keys that this one has replaced.
    pub async fn verify(&self, earlier: &[Self], db: &PgPool, saved: Option<&Head>) -> Result<Verification> {
        let mut keys = Keyring::new(self, earlier);
        let mut tx = db.begin_with("begin isolation level repeatable read read only").await?;
        let mut last = Seal::default();
        loop {
            let batch = seals::after(&mut tx, last.position).await?;
            if batch.is_empty() {
                break;
            }
            let entries = by_id(&mut tx, &batch.iter().map(|seal| seal.audit_id).collect::<Vec<_>>()).await?;
            for seal in batch {
                let id = seal.audit_id;
                let entry = entries.get(&id);
                if let Some(problem) = keys.entry_problem(id, entry) {
                    return Ok(Verification::Broken(problem));
                }
                let is_linked = keys.usable().any(|key| key.link(&last, id, entry).seal == seal.seal);
                if seal.position != last.position + 1 || !is_linked {
                    return Ok(Verification::Broken(format!(
                        "The chain is broken between entry {} and entry {id}: something was removed or moved there.",
                        last.audit_id
                    )));
                }
                if saved.is_some_and(|saved| saved.position == seal.position && saved.seal != seal.seal) {
                    return Ok(Verification::Broken(format!(
                        "The chain up to entry {id} is not the one whose head was kept."
                    )));
                }
                last = seal;
            }
        }
        if let Some(saved) = saved.filter(|saved| saved.position > last.position) {
            return Ok(Verification::Broken(format!(
                "The chain ends after entry {}, at {} seals, and it once had {}. Its end was cut off.",
                last.audit_id, last.position, saved.position
            )));
        }
        if let Some(id) = seals::first_unchained(&mut tx).await? {
            return Ok(Verification::Broken(format!(
                "Entry {id} is not in the chain: it was inserted, or its seal was removed."
            )));
        }
        let mut unsealed = 0;
        let mut after = i64::MIN;
        while let ids @ [.., newest] = &seals::unsealed(&mut tx, after).await?[..] {
            let entries = by_id(&mut tx, ids).await?;
            if let Some(problem) = ids.iter().find_map(|id| keys.entry_problem(*id, entries.get(id))) {
                return Ok(Verification::Broken(problem));
            }
            unsealed += ids.len();
            after = *newest;
        }
        let head = Head { position: last.position, seal: last.seal };
        Ok(Verification::Intact { head, unsealed, last_of_earlier_key: keys.last_of_earlier_key })
    }
}

async fn by_id(db: &mut PgConnection, ids: &[i64]) -> Result<HashMap<i64, Entry>> {
    Ok(audit::with_ids(db, ids).await?.into_iter().map(|entry| (entry.id, entry)).collect())
}

impl Portal {
    /// Seals a batch of unsealed entries. Returns the new head, or `None` if there was nothing for this replica to
    /// do.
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
        let entries = by_id(&mut tx, &ids).await?;
        let mut last = seals::head(&mut tx).await?;
        let mut links = Vec::new();
        for id in ids {
            last = self.settings.audit_key.link(&last, id, entries.get(&id));
            links.push(last.clone());
        }
        seals::append(&mut tx, links).await?;
        tx.commit().await?;
        Ok(Some(Head { position: last.position, seal: last.seal }))
    }
}

impl fmt::Display for Head {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.position, hex::encode(&self.seal))
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text.trim().split_once(':').and_then(|(position, seal)| {
            Some(Self { position: position.parse().ok()?, seal: hex::decode(seal).ok()? })
        });
        parts.ok_or("write it as automat audit verify prints it: POSITION:HASH")
    }
}
