//! The list of teams, and one team's page: who can do what where, and what it uses.

use std::cmp::Reverse;

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{
    Frame, PageContext, Section,
    charts::{Bar, percent},
    context::respond,
    filters,
};
use crate::{
    catalog::TeamListing,
    model::QuotaUsage,
    portal::TeamDetails,
    web::{extract::Id, problem::Result},
};

#[derive(Template)]
#[template(path = "teams.html")]
struct ListPage {
    frame: Frame,
    teams: Vec<TeamRow>,
}

/// A row of `team_table.html`.
pub struct TeamRow {
    pub team: TeamListing,
    pub quota: QuotaUsage,
    /// Its cost, as a percentage of the highest.
    pub cost_share: f64,
}

impl TeamRow {
    /// The teams that match the query's `q`. Those in trouble come first, and then the costliest.
    pub async fn all(ctx: &PageContext) -> Result<Vec<Self>> {
        let mut teams = ctx.quota_usage(&ctx.actor).await?;
        let highest = teams.iter().map(|(_, quota)| quota.monthly_cost.used).fold(0.0, f64::max);
        teams.retain(|(team, _)| filters::has_every_word(&[&team.name, team.title()], ctx.query().get("q")));
        teams.sort_by_key(|(team, quota)| {
            (team.problem.is_none() && !quota.is_exceeded(), Reverse(quota.monthly_cost.used as u64))
        });
        Ok(teams
            .into_iter()
            .map(|(team, quota)| Self { cost_share: percent(quota.monthly_cost.used, highest), team, quota })
            .collect())
    }

    pub fn resources(&self) -> u64 {
        self.quota.offerings.values().map(|count| count.used as u64).sum()
    }

    pub fn quota_state(&self) -> Option<&'static str> {
        let is_near = self.quota.measures().any(|(_, measure)| measure.is_nearly_used_up());
        if self.quota.is_exceeded() { Some("over_quota") } else { is_near.then_some("near_its_quota") }
    }
}

/// Someone who sees one team goes straight to it.
pub async fn list(ctx: PageContext) -> Result<Response> {
    if let [only] = &ctx.teams(&ctx.actor)[..] {
        return Ok(ctx.urls().team(&only.name).redirect().into_response());
    }
    respond(
        StatusCode::OK,
        ListPage { frame: ctx.frame(Section::Teams).await?, teams: TeamRow::all(&ctx).await? },
    )
}

#[derive(Template)]
#[template(path = "team.html")]
struct TeamPage {
    frame: Frame,
    team: TeamDetails,
}

impl TeamPage {
    fn has_stages(&self) -> bool {
        self.team.places.iter().any(|place| place.stage.is_some())
    }

    fn cost_bars(&self) -> Vec<Bar> {
        self.frame.cost_bars(&self.team.costs, Some(&self.team.name))
    }

    fn quota_bars(&self) -> Vec<Bar> {
        let list = self.frame.urls.resources().query("team", &self.team.name);
        let mut bars = self.frame.quota_bars("", &self.team.quota, &list);
        for (stage, quota) in
            self.team.places.iter().filter_map(|place| place.stage.as_ref().zip(place.quota.as_ref()))
        {
            bars.extend(self.frame.quota_bars(stage, quota, &list.clone().query("stage", stage)));
        }
        bars
    }
}

/// Says which members a stage's list of groups allows.
fn members_in(groups: &Option<Vec<String>>) -> String {
    match groups.as_deref() {
        None => "Every member".into(),
        Some([]) => "Only platform admins".into(),
        Some(groups) => format!("Members in {}", groups.join(" or ")),
    }
}

pub async fn show(ctx: PageContext, Id(name): Id<String>) -> Result<Response> {
    let team = ctx.team(&ctx.actor, &name).await?;
    let section = if ctx.actor.teams.contains_key(&name) { Section::Teams } else { Section::Admin };
    respond(StatusCode::OK, TeamPage { frame: ctx.frame(section).await?, team })
}
