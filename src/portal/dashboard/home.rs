//! One person's view: what waits for them, what they own, and what their teams have done.

use indexmap::IndexMap;

use super::attention::{Attention, MAX_LISTED, Sample};
use crate::{
    model::{Actor, Request, Resource, Result},
    portal::Portal,
    store::{Window, overview, requests, resources},
};

const MAX_OWNED_PER_STAGE: i64 = 5;
const MAX_RECENT: u16 = 6;

pub struct Home {
    /// The first requests that wait for this person's decision.
    pub to_decide: Vec<Request>,
    /// In their own teams, even if they can see every team.
    pub attention: Attention,
    /// By stage, in the order of promotion. Those in no stage come last.
    pub owned: IndexMap<Option<String>, Sample<Resource>>,
    /// The latest requests of their own teams.
    pub recent: Vec<Request>,
}

impl Portal {
    pub async fn home(&self, actor: &Actor) -> Result<Home> {
        // The counts know nothing of a token's limits, so such a token gets none.
        let mut as_member = actor.as_member();
        if !actor.has_no_limits() {
            as_member.teams.clear();
        }
        let db = &mut *self.db.acquire().await?;
        let mut owned = IndexMap::<_, Sample<_>>::new();
        if let Some(person) = actor.as_person().filter(|_| actor.has_no_limits()) {
            let newest =
                overview::owned_by_stage(db, person, actor.visible_teams().as_deref(), MAX_OWNED_PER_STAGE)
                    .await?;
            let found = resources::with_ids(db, &newest.iter().map(|one| one.id).collect::<Vec<_>>()).await?;
            for overview::Owned { id, total } in newest {
                let Some(resource) = found.iter().find(|resource| resource.id == id) else { continue };
                owned
                    .entry(resource.stage.clone())
                    .or_insert(Sample { items: Vec::new(), total })
                    .items
                    .push(resource.clone());
            }
        }
        let catalog = self.catalog();
        let stages = catalog.stage_names();
        owned.sort_by_cached_key(|stage, _| {
            stage.as_deref().and_then(|name| stages.get_index_of(name)).unwrap_or(usize::MAX)
        });
        Ok(Home {
            to_decide: requests::inbox(db, actor, Window::first(MAX_LISTED)).await?.items,
            attention: Attention::of(db, &as_member).await?,
            recent: requests::list(db, &as_member, None, &Default::default(), Window::first(MAX_RECENT))
                .await?
                .items,
            owned,
        })
    }
}
