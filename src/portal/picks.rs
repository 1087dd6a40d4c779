//! Fields that pick from what exists: the team's other resources, or objects in the cluster.

use serde_json::Value;

use super::{Actor, Error, Portal, Result};
use crate::{
    catalog::{Blueprint, FieldError, Path, Schema, TeamListing, form::Picks},
    crd::Pick,
    store::resources,
};

impl Portal {
    /// For a form. A list that cannot be read just now is left out, and its field takes text.
    pub async fn picks(&self, actor: &Actor, blueprint: &Blueprint, team: &str) -> Picks {
        let (catalog, mut picks) = (self.catalog(), Picks::new());
        let Some(team) = catalog.teams.get(team).filter(|team| actor.sees(&team.name)) else { return picks };
        for (field, pick) in blueprint.inputs.picks() {
            let read = async { self.pickable(pick, team).await.ok() };
            let names = if pick.offering.is_some() {
                read.await
            } else {
                self.pickable.get(format!("{} {pick:?}", team.name), read).await
            };
            picks.extend(names.map(|names| (field.into(), names)));
        }
        picks
    }

    pub(super) async fn must_be_pickable(
        &self,
        blueprint: &Blueprint,
        team: &str,
        inputs: &Value,
    ) -> Result<()> {
        let (catalog, mut errors) = (self.catalog(), Vec::new());
        let team = catalog.teams.get(team).ok_or(Error::NotFound("team"))?;
        for (field, pick) in blueprint.inputs.picks().filter(|(field, _)| !inputs[field].is_null()) {
            let choices: Vec<Value> = self.pickable(pick, team).await?.into_iter().map(Into::into).collect();
            let picked = inputs[field].as_array().map_or(std::slice::from_ref(&inputs[field]), Vec::as_slice);
            if choices.is_empty() && !picked.is_empty() {
                errors.push(FieldError::at(&Path::of(&[field]), "There is nothing to pick from yet."));
            }
            let schema = Schema { choices, ..Schema::default() };
            errors.extend(picked.iter().flat_map(|value| schema.check(value, &Path::of(&[field]))));
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }

    async fn pickable(&self, pick: &Pick, team: &TeamListing) -> Result<Vec<String>> {
        if let Some(offering) = &pick.offering {
            return Ok(resources::live_names(&mut *self.db.acquire().await?, &team.name, offering).await?);
        }
        let Some(target) = pick.target() else { return Ok(Vec::new()) };
        let Some((kind, namespaced)) = self.cluster.discover(&target).await? else { return Ok(Vec::new()) };
        Ok(self
            .cluster
            .names(&kind, namespaced.then_some(&team.team.spec.namespace), pick.selector.as_deref())
            .await?)
    }
}
