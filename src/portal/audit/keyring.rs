//! The keys that a verification accepts as it goes through the audit log. A key that was replaced may have leaked, so it
//! counts only until its successor has taken over.

use chrono::TimeDelta;

use crate::{model::Time, portal::AuditKey, store::audit::Entry};

/// How long replicas may go on signing with a key after another replica has begun with its successor.
const OVERLAP: TimeDelta = TimeDelta::hours(1);
const CURRENT: usize = 0;

pub(super) struct Keyring<'a> {
    /// The current key comes first, and the earlier ones in any order.
    keys: Vec<Key<'a>>,
    pub last_of_earlier_key: Option<i64>,
}

struct Key<'a> {
    key: &'a AuditKey,
    first_used: Option<Time>,
    is_retired: bool,
}

impl<'a> Keyring<'a> {
    pub fn new(current: &'a AuditKey, earlier: &'a [AuditKey]) -> Self {
        let keys = [current].into_iter().chain(earlier);
        let keys = keys.map(|key| Key { key, first_used: None, is_retired: false }).collect();
        Self { keys, last_of_earlier_key: None }
    }

    pub fn usable(&self) -> impl Iterator<Item = &AuditKey> {
        self.keys.iter().filter(|key| !key.is_retired).map(|key| key.key)
    }

    /// Call it for each entry in the order of the chain.
    pub fn entry_problem(&mut self, id: i64, entry: Option<&Entry>) -> Option<String> {
        let Some(entry) = entry else { return Some(format!("Entry {id} was removed.")) };
        let Some(signer) = self.keys.iter().position(|key| key.key.sign(entry) == entry.signature) else {
            return Some(format!(
                "Entry {id} was edited or inserted, or was signed with another key. If the key was rotated, add --earlier-key."
            ));
        };
        if self.keys[signer].is_retired {
            return Some(format!("Entry {id} was signed with a key that had been replaced by then."));
        }
        if signer != CURRENT {
            self.last_of_earlier_key = Some(id);
        }
        let since = *self.keys[signer].first_used.get_or_insert(entry.at);
        if entry.at > since + OVERLAP {
            for other in &mut self.keys[CURRENT + 1..] {
                other.is_retired |= signer == CURRENT || other.first_used.is_some_and(|first| first < since);
            }
        }
        None
    }
}
