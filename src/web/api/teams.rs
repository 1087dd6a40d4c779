//! API routes for teams, and for what they spend.

use axum::{
    Json,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::{Paging, csv};
use crate::{
    catalog::TeamListing,
    model::{Actor, Error, Placement, QuotaUsage, TeamRole},
    portal::{CostQuery, CostReport, TeamDetails},
    store::Page,
    web::{
        extract::{Caller, Fields, Id, ListQuery, NoFilter},
        problem::Result,
    },
};

#[derive(Serialize, ToSchema)]
struct Stage {
    name: String,
    cluster: String,
    namespace: String,
    production: bool,
    /// Whether the caller can request and change resources here.
    can_request: bool,
    /// Whether the caller can read credentials and logs here.
    can_read_credentials: bool,
}

impl Stage {
    fn all_of(team: &TeamListing, actor: &Actor) -> Vec<Self> {
        let stages = team.team.spec.stages.iter().map(|stage| {
            let place = Placement::of_stage(&team.name, stage);
            let access = actor.access(&place);
            Self {
                name: stage.name.clone(),
                cluster: place.cluster,
                namespace: place.namespace,
                production: stage.is_production(),
                can_request: access.requests,
                can_read_credentials: access.reads_credentials,
            }
        });
        stages.collect()
    }
}

#[derive(Serialize, ToSchema)]
pub struct Team {
    name: String,
    title: String,
    namespace: String,
    /// Null for someone who sees the team without being in it.
    role: Option<TeamRole>,
    clusters: Vec<String>,
    /// In the order of promotion.
    stages: Vec<Stage>,
    /// What it uses, with the limits that it has.
    quota: QuotaUsage,
    /// What is wrong with the team's set-up.
    problem: Option<String>,
}

/// The caller's teams
#[utoipa::path(get, path = "/teams", params(Paging), responses((status = 200, description = "By name", body = Page<Team>)))]
pub async fn list_teams(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, String>,
) -> Result<Json<Page<Team>>> {
    let teams = caller.quota_usage(&caller.actor).await?.into_iter().map(|(listing, quota)| Team {
        quota,
        clusters: caller.clusters_of(&listing),
        stages: Stage::all_of(&listing, &caller.actor),
        title: listing.title().into(),
        namespace: listing.team.spec.namespace.clone(),
        role: caller.actor.teams.get(&listing.name).copied(),
        problem: listing.problem.map(|problem| problem.message),
        name: listing.name,
    });
    Ok(Json(window.of_sorted(teams, |team| team.name.clone())))
}

/// One team: its stages, people, tokens, quota and cost, and who can do what where
#[utoipa::path(get, path = "/teams/{name}", params(("name" = String, Path)), responses((status = 200, description = "The team", body = TeamDetails)))]
pub async fn get_team(caller: Caller, Id(name): Id<String>) -> Result<Json<TeamDetails>> {
    Ok(Json(caller.team(&caller.actor, &name).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// Gives a file instead of JSON.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Csv,
}

/// What the caller's teams spent in a month, prorated and with deleted resources
#[utoipa::path(get, path = "/costs", params(CostQuery, ExportQuery), responses((status = 200, description = "The highest cost first",
    content((CostReport = "application/json"), (String = "text/csv")))))]
pub async fn get_costs(caller: Caller, parts: Parts) -> Result<Response> {
    let mut query = Fields::from_query(&parts)?;
    let ExportQuery { format } = query.deserialize()?;
    query.take("format");
    let report = caller.costs(&caller.actor, &query.deserialize()?).await?;
    let Some(Format::Csv) = format else { return Ok(Json(report).into_response()) };
    let header = ["month", "key", "cost", "projected"].map(|column| json!(column));
    let rows = report
        .items
        .iter()
        .map(|item| [json!(report.month), json!(item.key), json!(item.cost), json!(item.projected)]);
    let file = csv::write([header].into_iter().chain(rows)).map_err(Error::Internal)?;
    Ok((csv::headers(&format!("costs-{}-by-{}", report.month, report.by)), file).into_response())
}
