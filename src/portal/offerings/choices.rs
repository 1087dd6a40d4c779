//! Fields that pick from what exists, and the references between resources that picks create.

use std::borrow::Cow;

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    catalog::{Blueprint, ExprContext, FieldError, Inputs, PickField, Schema, expr::EvalError, form::Picks},
    cluster::{self, Selector},
    crd::belongs_elsewhere,
    model::{Actor, Error, Placement, ResourceId, Result},
    portal::{ClusterHandle, Portal},
    store::{references, resources},
    values::Path,
};

/// A field with more choices than this takes text, so that none is out of reach.
const MAX_CHOICES: usize = 5000;

impl Portal {
    /// The choices for a form's fields. A list that cannot be read now is left out, and its field takes text.
    pub async fn choices(
        &self,
        actor: &Actor,
        declared: &Inputs,
        context: &ExprContext,
        inputs: &Value,
    ) -> Picks {
        let mut picks = Picks::new();
        let Ok(cluster) = self.clusters.get(&context.cluster) else { return picks };
        if context.team.is_empty() || !actor.sees(&context.team) {
            return picks;
        }
        for picking in declared.picks() {
            let read = async {
                let names = self.choices_of(&cluster, &picking, context, inputs, None).await;
                names.ok().filter(|names| names.len() <= MAX_CHOICES)
            };
            let names = match picking.from.target() {
                Some(_) => cluster.cached_choices(cache_key(&picking, context, inputs), Box::pin(read)).await,
                None => read.await,
            };
            picks.extend(names.map(|names| (picking.field.into(), names)));
        }
        picks
    }

    /// The inputs with the fields that the picked objects describe, such as a template's parameters.
    pub async fn tailored(&self, declared: &Inputs, context: &ExprContext, inputs: &Value) -> Result<Inputs> {
        let cluster = self.clusters.get(&context.cluster)?;
        Ok(tailored_inputs(&cluster, declared, context, inputs).await?.into_owned())
    }

    /// Fails if an input picks something that does not exist. What `previous` picked stays valid, even if it is gone.
    pub(in crate::portal) async fn check_picks(
        &self,
        cluster: &ClusterHandle,
        declared: &Inputs,
        context: &ExprContext,
        inputs: &Value,
        previous: &Value,
    ) -> Result<()> {
        let mut errors = Vec::new();
        for picking in declared.picks() {
            if picking.expr.is_some_and(|expr| context.scope(inputs).must_wait_for(expr)) {
                continue;
            }
            let mut picked = picking.picked(inputs);
            picked.retain(|name| !picking.picked(previous).contains(name));
            picked.retain(|name| {
                let is_it = |(offering, upcoming): &(String, String)| {
                    upcoming == name && picking.from.offering.as_ref().is_none_or(|picked| picked == offering)
                };
                !context.upcoming.iter().any(is_it)
            });
            let mut unknown = Vec::new();
            for name in picked {
                let found = self.choices_of(cluster, &picking, context, inputs, Some(name)).await?;
                unknown.extend(Some(name).filter(|name| !found.iter().any(|choice| choice == name)));
            }
            if unknown.is_empty() {
                continue;
            }
            // The whole list is read only to say what could be picked instead.
            let path = Path::of(&[picking.field]);
            if let Some(stage) = context
                .stage
                .as_ref()
                .filter(|_| !context.promotion.is_null() && !declared.is_per_stage(picking.field))
            {
                let missing = |name| {
                    format!(
                        "The stage {stage} has no {name} to pick. Promote it, or request it there, first."
                    )
                };
                errors.extend(unknown.iter().map(|name| FieldError::at(&path, missing(name))));
                continue;
            }
            let choices = self.choices_of(cluster, &picking, context, inputs, None).await?;
            if choices.is_empty() {
                errors.push(FieldError::at(&path, "There is nothing to pick from yet."));
            }
            let schema =
                Schema { choices: choices.into_iter().map(Into::into).collect(), ..Schema::default() };
            errors.extend(unknown.iter().flat_map(|name| schema.check(&json!(name), &path)));
        }
        Error::if_any(errors)
    }

    /// With `name`, the cluster is asked only for the object with that name.
    async fn choices_of(
        &self,
        cluster: &ClusterHandle,
        picking: &PickField<'_>,
        context: &ExprContext,
        inputs: &Value,
        name: Option<&str>,
    ) -> Result<Vec<String>> {
        if let Some(offering) = &picking.from.offering {
            let db = &mut *self.db.acquire().await?;
            return Ok(resources::live_names(db, &Placement::of_context(context), offering).await?);
        }
        let text = |value: &Value| value.as_str().map(String::from);
        if picking.from.target().is_none() {
            let Some(expr) = picking.expr else { return Ok(Vec::new()) };
            let listed = context.scope(inputs).value(expr).map_err(|failure| {
                Error::offering_fault(format!("The list for \"{}\" failed: {failure}", picking.field))
            })?;
            return Ok(listed.as_array().into_iter().flatten().filter_map(text).collect());
        }
        let mut scope = context.scope(inputs);
        let pickable = |item: Value| {
            let is_met = |condition| scope.set("item", &item).eval_bool(condition).unwrap_or(false);
            let choice = (text(&item["metadata"]["creationTimestamp"]), text(&item["metadata"]["name"])?);
            picking.expr.is_none_or(is_met).then_some(choice)
        };
        let place = Placement::of_context(context).of_pick(&self.catalog(), picking, inputs)?;
        let mut choices = list_pickable(cluster, picking, &place.namespace, name, pickable).await?;
        if picking.expr.is_some() {
            // Of objects that are picked by their state, such as backups, the newest is the likeliest choice.
            choices.sort_by(|(a, _), (b, _)| b.cmp(a));
        }
        Ok(choices.into_iter().map(|(_, name)| name).collect())
    }
}

/// Holds everything that the choices depend on.
fn cache_key(picking: &PickField, context: &ExprContext, inputs: &Value) -> String {
    let used: Value =
        picking.expr.iter().flat_map(|expr| expr.inputs()).map(|name| inputs[name].clone()).collect();
    let ExprContext { name, offering, operation, requester, previous, .. } = context;
    let asker =
        picking.expr.map(|_| serde_json::json!([name, offering, operation, requester, previous]).to_string());
    format!("{} {:?} {asker:?} {used} {:?}", context.namespace, picking.stage(inputs), picking.from)
}

/// The inputs with the fields that the picked objects describe. If that object is gone or known later, the input takes any fields.
pub async fn tailored_inputs<'a>(
    cluster: &ClusterHandle,
    declared: &'a Inputs,
    context: &ExprContext,
    inputs: &Value,
) -> Result<Cow<'a, Inputs>> {
    let mut tailored = Cow::Borrowed(declared);
    for (name, picking, expr) in declared.described() {
        if context.known_later.iter().any(|input| input == picking.field) {
            continue;
        }
        let fault = |what: String| Error::offering_fault(format!("The description of \"{name}\" {what}"));
        let mut fields = json!([]);
        if let Some(picked) = picking.picked(inputs).first()
            && let Some(target) = picking.from.target()
            && !context.namespace.is_empty()
        {
            let read = || list_pickable(cluster, &picking, &context.namespace, Some(picked), Some);
            let key = format!("{target:?} {picked:?} in {}", context.namespace);
            let mut item = cluster.cached_list(key, Box::pin(read())).await?.first().cloned();
            if item.is_none() {
                // The cached result may be older than the object.
                item = read().await?.pop();
            }
            let Some(item) = item else { continue };
            match context.scope(inputs).with("item", &item).value(expr) {
                Ok(described) => fields = described,
                Err(EvalError::MissingField(_)) => {}
                Err(failure) => return Err(fault(format!("failed: {failure}"))),
            }
        }
        let fields = serde_json::from_value(fields)
            .map_err(|error| fault(format!("is no list of fields: {error}")))?;
        tailored.to_mut().describe(name, fields);
    }
    Ok(tailored)
}

/// One object is listed by its name too, because an offering grants only `list` for a kind that is picked from.
async fn list_pickable<T>(
    cluster: &ClusterHandle,
    picking: &PickField<'_>,
    namespace: &str,
    name: Option<&str>,
    mut keep: impl FnMut(Value) -> Option<T>,
) -> cluster::Result<Vec<T>> {
    let Some(target) = picking.from.target() else { return Ok(Vec::new()) };
    let Some((kind, is_namespaced)) = cluster.cached_kind(&target).await? else { return Ok(Vec::new()) };
    let keep = |item| if belongs_elsewhere(&item, namespace) { None } else { keep(item) };
    let namespace = is_namespaced.then_some(namespace);
    cluster
        .client
        .list(&kind, Selector { namespace, labels: picking.from.selector.as_deref(), name }, keep)
        .await
}

/// The team's resources that the inputs pick.
pub async fn referenced_resources(
    db: &mut PgConnection,
    blueprint: &Blueprint,
    context: &ExprContext,
    inputs: &Value,
) -> Result<Vec<ResourceId>> {
    let mut ids = Vec::new();
    for picking in
        blueprint.inputs.picks().filter(|picking| !picking.from.loose && picking.from.expr.is_none())
    {
        ids.extend(
            references::picked(db, &Placement::of_context(context), picking.from, &picking.picked(inputs))
                .await?,
        );
    }
    Ok(ids)
}
