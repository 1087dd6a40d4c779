//! Fields that pick from what exists, and the references between resources that come of them.

use std::borrow::Cow;

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{Actor, Conflict, Error, Portal, Result, render::offering_fault};
use crate::{
    catalog::{
        Blueprint, Circumstances, FieldError, Inputs, Path, Picking, Schema, expr::Failure, form::Picks,
    },
    store::{ResourceId, references, resources, steps::Revised},
};

const MOST_TO_PICK_FROM: u32 = 2000;

impl Portal {
    /// For a form. A list that cannot be read just now is left out, and its field takes text.
    pub async fn picks(
        &self,
        actor: &Actor,
        declared: &Inputs,
        circumstances: &Circumstances,
        inputs: &Value,
    ) -> Picks {
        let mut picks = Picks::new();
        for picking in
            declared.picks().filter(|_| !circumstances.team.is_empty() && actor.sees(&circumstances.team))
        {
            let read = async { self.pickable(&picking, circumstances, inputs).await.ok() };
            let names = if picking.from.target().is_some() {
                let used: Value = picking
                    .expr
                    .iter()
                    .flat_map(|expr| expr.inputs())
                    .map(|name| inputs[name].clone())
                    .collect();
                let name = picking.expr.map(|_| &circumstances.name);
                self.pickable
                    .get(
                        format!(
                            "{} {} {name:?} {used} {:?}",
                            circumstances.cluster, circumstances.team, picking.from
                        ),
                        read,
                    )
                    .await
            } else {
                read.await
            };
            picks.extend(names.map(|names| (picking.field.into(), names)));
        }
        picks
    }

    /// The inputs, with the fields that the picked objects describe. One that is gone leaves them open.
    pub async fn tailored<'a>(
        &self,
        declared: &'a Inputs,
        circumstances: &Circumstances,
        inputs: &Value,
    ) -> Result<Cow<'a, Inputs>> {
        let mut tailored = Cow::Borrowed(declared);
        for (name, picking, expr) in declared.described() {
            let mut fields = json!([]);
            if let (Some(picked), Some(target), false) =
                (picking.picked(inputs).first(), picking.from.target(), circumstances.namespace.is_empty())
            {
                let items = self.shared_list(&target, &circumstances.namespace).await?;
                let find =
                    |items: &[Value]| items.iter().find(|item| item["metadata"]["name"] == *picked).cloned();
                // The shared reading may be older than the object.
                let item = match find(&items) {
                    Some(item) => Some(item),
                    None => find(&self.pickable_objects(&picking, circumstances).await?),
                };
                let Some(item) = item else { continue };
                fields = match circumstances.scope(inputs).with("item", &item).value(expr) {
                    Err(Failure::Absent(_)) => json!([]),
                    fields => fields.map_err(|failure| {
                        offering_fault(format!("The description of \"{name}\" failed: {failure}"))
                    })?,
                };
            }
            let fields = serde_json::from_value(fields).map_err(|misfit| {
                offering_fault(format!("The description of \"{name}\" is no list of fields: {misfit}"))
            })?;
            tailored.to_mut().describe(name, fields);
        }
        Ok(tailored)
    }

    async fn pickable_objects(
        &self,
        picking: &Picking<'_>,
        circumstances: &Circumstances,
    ) -> Result<Vec<Value>> {
        let Some(target) = picking.from.target() else { return Ok(Vec::new()) };
        let Some((kind, namespaced)) = self.shared_kind(&target).await? else { return Ok(Vec::new()) };
        let namespace = namespaced.then_some(circumstances.namespace.as_str());
        Ok(self.cluster.list(&kind, namespace, picking.from.selector.as_deref(), MOST_TO_PICK_FROM).await?)
    }

    /// What was picked in `previous` stays valid, though it may be gone by now.
    pub(super) async fn must_be_pickable(
        &self,
        declared: &Inputs,
        circumstances: &Circumstances,
        inputs: &Value,
        previous: &Value,
    ) -> Result<()> {
        let mut errors = Vec::new();
        for picking in declared.picks() {
            let (mut picked, path) = (picking.picked(inputs), Path::of(&[picking.field]));
            picked.retain(|name| !picking.picked(previous).contains(name));
            if picked.is_empty() {
                continue;
            }
            let choices: Vec<Value> =
                self.pickable(&picking, circumstances, inputs).await?.into_iter().map(Into::into).collect();
            if choices.is_empty() {
                errors.push(FieldError::at(&path, "There is nothing to pick from yet."));
            }
            let schema = Schema { choices, ..Schema::default() };
            errors.extend(picked.iter().flat_map(|name| schema.check(&json!(name), &path)));
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }

    async fn pickable(
        &self,
        picking: &Picking<'_>,
        circumstances: &Circumstances,
        inputs: &Value,
    ) -> Result<Vec<String>> {
        let Picking { from, expr, .. } = picking;
        if let Some(offering) = &from.offering {
            return Ok(resources::live_names(
                &mut *self.db.acquire().await?,
                &self.cluster_name,
                &circumstances.team,
                offering,
            )
            .await?);
        }
        let text = |value: &Value| value.as_str().map(String::from);
        if from.target().is_none() {
            let listed = expr.map(|expr| circumstances.scope(inputs).value(expr)).transpose();
            let listed = listed.map_err(|failure| {
                offering_fault(format!("The list for \"{}\" failed: {failure}", picking.field))
            })?;
            return Ok(listed
                .unwrap_or_default()
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(text)
                .collect());
        }
        let mut items = self.pickable_objects(picking, circumstances).await?;
        // Of what is picked by its state, such as backups, the newest is the likeliest.
        if expr.is_some() {
            items.sort_by_cached_key(|item| std::cmp::Reverse(text(&item["metadata"]["creationTimestamp"])));
        }
        let fitting = items.iter().filter(|item| {
            expr.is_none_or(|expr| {
                circumstances.scope(inputs).with("item", item).truth(expr).unwrap_or(false)
            })
        });
        Ok(fitting.filter_map(|item| text(&item["metadata"]["name"])).collect())
    }

    /// The team's resources that the inputs name.
    pub(super) async fn referred_to(
        &self,
        db: &mut PgConnection,
        blueprint: &Blueprint,
        circumstances: &Circumstances,
        inputs: &Value,
    ) -> Result<Vec<ResourceId>> {
        let mut referred = Vec::new();
        for picking in
            blueprint.inputs.picks().filter(|picking| !picking.from.loose && picking.from.expr.is_none())
        {
            referred.extend(
                references::picked(
                    db,
                    &circumstances.cluster,
                    &circumstances.team,
                    picking.from,
                    &picking.picked(inputs),
                )
                .await?,
            );
        }
        Ok(referred)
    }
}

/// Call it in the transaction that opens the request, so that a deletion either sees it or was first.
pub(super) async fn hold_references(tx: &mut PgConnection, revised: Option<&Revised>) -> Result<()> {
    let Some(revised) = revised.filter(|revised| !revised.refers_to.is_empty()) else { return Ok(()) };
    match references::hold(tx, &revised.refers_to).await? {
        Some(going) => Err(Conflict::WrongState
            .saying(format!("This refers to {going}, which is being deleted. Pick another."))),
        None => Ok(()),
    }
}
