//! API routes that describe the caller, and the offerings that they can see.

use axum::Json;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::Paging;
use crate::{
    catalog::{FieldError, Listing},
    crd::Target,
    model::{ResourceId, Scope, TeamRole, TokenLimits, Who},
    portal::Impact,
    store::Page,
    web::{
        extract::{Caller, Fields, Id, JsonBody, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Serialize, ToSchema)]
pub struct Me {
    #[serde(flatten)]
    who: Who,
    email: Option<String>,
    groups: Vec<String>,
    admin: bool,
    auditor: bool,
    /// `read` for a token that cannot change anything.
    scope: Scope,
    /// Those of the caller's token or trust entry.
    limits: TokenLimits,
    teams: Vec<Membership>,
    /// The sign that goes before each cost.
    currency: String,
}

#[derive(Serialize, ToSchema)]
struct Membership {
    name: String,
    role: TeamRole,
}

/// The caller and their roles
#[utoipa::path(get, path = "/me", responses((status = 200, description = "The caller", body = Me)))]
pub async fn me(Caller { actor, app, .. }: Caller) -> Json<Me> {
    let teams = actor.teams.into_iter().map(|(name, role)| Membership { name, role }).collect();
    Json(Me {
        who: actor.who,
        email: actor.email,
        groups: actor.groups,
        admin: actor.admin,
        auditor: actor.auditor,
        scope: actor.scope,
        limits: actor.limits,
        teams,
        currency: app.portal.settings.currency.clone(),
    })
}

#[derive(Serialize, ToSchema)]
pub struct Offering {
    name: String,
    title: String,
    description: Option<String>,
    category: Option<String>,
    owner: Option<String>,
    runbook: Option<String>,
    /// Whether it takes no new requests.
    deprecated: bool,
    replaced_by: Option<String>,
    /// Each has a `title` and `inputs`.
    #[schema(value_type = Vec<Object>)]
    presets: Vec<crate::crd::Preset>,
    api_version: String,
    kind: String,
    /// Its `default` and `max`, if it has a lifetime.
    #[schema(value_type = Option<Object>)]
    lifetime: Option<crate::crd::Lifetime>,
    /// The names of its actions.
    actions: Vec<String>,
    /// For a stack: each component's `name` and `offering`, and the expressions for its inputs.
    #[schema(value_type = Vec<Object>)]
    components: Vec<crate::crd::Component>,
    /// The inputs that a promotion does not carry over.
    per_stage_inputs: Vec<String>,
    /// Why it cannot be requested.
    problem: Option<String>,
    /// The JSON Schema of its inputs. Only where one offering is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    schema: Option<Value>,
}

impl From<Listing> for Offering {
    fn from(listing: Listing) -> Self {
        let spec = &listing.offering.spec;
        let Target { api_version, kind } = spec.target.clone();
        Self {
            name: listing.name,
            title: spec.title.clone(),
            description: spec.description.clone(),
            category: spec.category.clone(),
            owner: spec.owner.clone(),
            runbook: spec.runbook.clone(),
            deprecated: spec.deprecated.is_some(),
            replaced_by: spec.deprecated.as_ref().and_then(|deprecated| deprecated.replaced_by.clone()),
            presets: spec.presets.clone(),
            lifetime: spec.lifetime.clone(),
            actions: spec.actions.iter().map(|action| action.name.clone()).collect(),
            components: spec.components.clone(),
            per_stage_inputs: spec.per_stage_inputs(),
            api_version,
            kind,
            problem: listing.problem.map(|problem| problem.message),
            schema: None,
        }
    }
}

/// The catalog
#[utoipa::path(get, path = "/offerings", params(Paging), responses((status = 200, description = "By name", body = Page<Offering>)))]
pub async fn list_offerings(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, String>,
) -> Json<Page<Offering>> {
    Json(window.of_sorted(caller.offerings(&caller.actor).into_iter().map(Offering::from), |offering| {
        offering.name.clone()
    }))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SchemaQuery {
    /// The inputs so far, as JSON. The schema then has the fields that a picked object describes, such as a template's parameters.
    inputs: Option<String>,
    /// The team whose schema is wanted. `inputs` needs it, to find the picked object.
    team: Option<String>,
    /// With `team`: the stage whose schema is wanted.
    stage: Option<String>,
    /// With `team`: the cluster whose schema is wanted.
    cluster: Option<String>,
}

/// One offering, with the schema of its inputs
#[utoipa::path(get, path = "/offerings/{name}", params(("name" = String, Path), SchemaQuery), responses((status = 200, description = "The offering", body = Offering)))]
pub async fn get_offering(caller: Caller, Id(name): Id<String>, query: Fields) -> Result<Json<Offering>> {
    let query: SchemaQuery = query.deserialize()?;
    let (listing, expr_context) = caller.offering_for_team(
        &caller.actor,
        &name,
        query.team.as_deref(),
        query.stage.as_deref(),
        query.cluster.as_deref(),
    )?;
    let schema = match (&listing.blueprint, query.inputs) {
        (None, _) => None,
        (Some(blueprint), None) => Some(blueprint.inputs.to_json_schema()),
        (Some(blueprint), Some(inputs)) => {
            let inputs = serde_json::from_str(&inputs)
                .map_err(|error| FieldError::on("inputs", format!("This is not JSON: {error}.")))?;
            Some(caller.tailored(&blueprint.inputs, &expr_context, &inputs).await?.to_json_schema())
        }
    };
    Ok(Json(Offering { schema, ..listing.into() }))
}

#[derive(serde::Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EditedOffering {
    /// As in the Offering's manifest.
    #[schema(value_type = Object, example = json!({"title": "Database", "target": {"apiVersion": "automat.internal/v1alpha1", "kind": "Database"}}))]
    spec: Value,
}

/// Try an edited offering against its resources, for admins and auditors. Nothing is changed
#[utoipa::path(post, path = "/offerings/{name}/impact", params(("name" = String, Path), Paging), request_body = EditedOffering, responses((status = 200, description = "For each live resource, newest first, what its next update would do", body = Impact)))]
pub async fn try_offering(
    caller: Caller,
    Id(name): Id<String>,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, ResourceId>,
    JsonBody(EditedOffering { spec }, _): JsonBody<EditedOffering>,
) -> Result<Json<Impact>> {
    Ok(Json(caller.impact(&caller.actor, &name, &spec, window).await?))
}
