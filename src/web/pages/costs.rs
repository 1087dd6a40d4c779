//! The page with a month's cost, and the resources that have been idle for long.

use std::time::Duration;

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, charts::Bar, context::respond, filters};
use crate::{
    model::Resource,
    portal::{CostQuery, CostReport},
    store::{Window, costs::CostGrouping, resources::Filter},
    web::{problem::Result, urls::Url},
};

const IDLE_DAYS: u64 = 7;
const MAX_IDLE_SHOWN: u16 = 20;

#[derive(Template)]
#[template(path = "costs.html")]
struct CostsPage {
    frame: Frame,
    team: Option<String>,
    report: CostReport,
    idle: Vec<Resource>,
    idle_count: i64,
    idle_cost: f64,
}

impl CostsPage {
    fn bars(&self) -> Vec<Bar> {
        self.frame.cost_bars(&self.report, self.team.as_deref())
    }

    fn groupings(&self) -> Vec<CostGrouping> {
        let stage = (!self.frame.stages().is_empty()).then_some(CostGrouping::Stage);
        [CostGrouping::Team].into_iter().chain(stage).chain([CostGrouping::Offering]).collect()
    }

    fn for_team(&self, url: Url) -> Url {
        url.queries(self.team.as_deref().map(|team| ("team", team)))
    }

    fn export_url(&self) -> Url {
        self.for_team(self.frame.urls.api_costs())
            .query("month", &self.report.month)
            .query("by", self.report.by)
            .query("format", "csv")
    }

    fn idle_url(&self) -> Url {
        self.for_team(self.frame.urls.resources()).query("idle_for", format!("{IDLE_DAYS}d"))
    }
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let query: CostQuery = ctx.query().deserialize()?;
    let report = ctx.costs(&ctx.actor, &query).await?;
    let idle_for = Duration::from_hours(24 * IDLE_DAYS);
    let (idle_count, idle_cost) = ctx.idle_cost(&ctx.actor, query.team.as_ref(), idle_for).await?;
    let filter = Filter { team: query.team.clone(), idle_for: Some(idle_for), ..Filter::default() };
    let idle = ctx.resources(&ctx.actor, &filter, Window::first(MAX_IDLE_SHOWN)).await?.items;
    let frame = ctx.frame(if ctx.actor.sees_everything() { Section::Admin } else { Section::Teams }).await?;
    respond(StatusCode::OK, CostsPage { frame, team: query.team, report, idle, idle_count, idle_cost })
}
