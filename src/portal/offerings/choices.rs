//! Fields that pick from what exists, and the references between resources that picks create.

use std::borrow::Cow;

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    catalog::{Blueprint, ExprContext, FieldError, Inputs, PickField, Schema, expr::EvalError, form::Picks},
    model::{Actor, Error, ResourceId, Result},
    portal::{ClusterHandle, Portal},
    store::{references, resources},
    values::Path,
};

const MAX_CHOICES: u32 = 2000;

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
            let read = async { self.choices_of(&cluster, &picking, context, inputs).await.ok() };
            let names = match picking.from.target() {
                Some(_) => cluster.cached_choices(cache_key(&picking, context, inputs), read).await,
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
            let mut picked = picking.picked(inputs);
            picked.retain(|name| !picking.picked(previous).contains(name));
            if picked.is_empty() {
                continue;
            }
            let path = Path::of(&[picking.field]);
            let choices = self.choices_of(cluster, &picking, context, inputs).await?;
            if choices.is_empty() {
                errors.push(FieldError::at(&path, "There is nothing to pick from yet."));
            }
            let schema =
                Schema { choices: choices.into_iter().map(Into::into).collect(), ..Schema::default() };
            errors.extend(picked.iter().flat_map(|name| schema.check(&json!(name), &path)));
        }
        Error::if_any(errors)
    }

    async fn choices_of(
        &self,
        cluster: &ClusterHandle,
        picking: &PickField<'_>,
        context: &ExprContext,
        inputs: &Value,
    ) -> Result<Vec<String>> {
        if let Some(offering) = &picking.from.offering {
            let db = &mut *self.db.acquire().await?;
            return Ok(resources::live_names(db, &cluster.name, &context.team, offering).await?);
        }
        let text = |value: &Value| value.as_str().map(String::from);
        if picking.from.target().is_none() {
            let Some(expr) = picking.expr else { return Ok(Vec::new()) };
            let listed = context.scope(inputs).value(expr).map_err(|failure| {
                Error::offering_fault(format!("The list for \"{}\" failed: {failure}", picking.field))
            })?;
            return Ok(listed.as_array().into_iter().flatten().filter_map(text).collect());
        }
        let mut items = list_pickable(cluster, picking, context).await?;
        if let Some(condition) = picking.expr {
            items.retain(|item| {
                context.scope(inputs).with("item", item).eval_bool(condition).unwrap_or(false)
            });
            // Of objects that are picked by their state, such as backups, the newest is the likeliest choice.
            items.sort_by_cached_key(|item| std::cmp::Reverse(text(&item["metadata"]["creationTimestamp"])));
        }
        Ok(items.iter().filter_map(|item| text(&item["metadata"]["name"])).collect())
    }
}

/// Holds everything that the choices depend on.
fn cache_key(picking: &PickField, context: &ExprContext, inputs: &Value) -> String {
    let used: Value =
        picking.expr.iter().flat_map(|expr| expr.inputs()).map(|name| inputs[name].clone()).collect();
    let name = if picking.expr.is_some() { context.name.as_str() } else { "" };
    format!("{} {name:?} {used} {:?}", context.team, picking.from)
}

/// The inputs with the fields that the picked objects describe. If that object is gone, the input takes any fields.
pub async fn tailored_inputs<'a>(
    cluster: &ClusterHandle,
    declared: &'a Inputs,
    context: &ExprContext,
    inputs: &Value,
) -> Result<Cow<'a, Inputs>> {
    let mut tailored = Cow::Borrowed(declared);
    for (name, picking, expr) in declared.described() {
        let fault = |what: String| Error::offering_fault(format!("The description of \"{name}\" {what}"));
        let mut fields = json!([]);
        if let Some(picked) = picking.picked(inputs).first()
            && let Some(target) = picking.from.target()
            && !context.namespace.is_empty()
        {
            let find =
                |items: &[Value]| items.iter().find(|item| item["metadata"]["name"] == *picked).cloned();
            let mut item = find(&cluster.cached_list(&target, &context.namespace).await?);
            if item.is_none() {
                // The cached list may be older than the object.
                item = find(&list_pickable(cluster, &picking, context).await?);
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

async fn list_pickable(
    cluster: &ClusterHandle,
    picking: &PickField<'_>,
    context: &ExprContext,
) -> Result<Vec<Value>> {
    let Some(target) = picking.from.target() else { return Ok(Vec::new()) };
    let Some((kind, is_namespaced)) = cluster.cached_kind(&target).await? else { return Ok(Vec::new()) };
    let namespace = is_namespaced.then_some(context.namespace.as_str());
    Ok(cluster.client.list(&kind, namespace, picking.from.selector.as_deref(), MAX_CHOICES).await?)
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
            references::picked(db, &context.cluster, &context.team, picking.from, &picking.picked(inputs))
                .await?,
        );
    }
    Ok(ids)
}
