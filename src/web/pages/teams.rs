//! The list of teams, and one team's page: who can do what where, and what it uses.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Frame, PageContext, Section, charts::Bar, context::respond, filters};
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
    teams: Vec<(TeamListing, QuotaUsage)>,
}

/// Someone who sees one team goes straight to it.
pub async fn list(ctx: PageContext) -> Result<Response> {
    let teams = ctx.quota_usage(&ctx.actor).await?;
    if let [(only, _)] = &teams[..] {
        return Ok(ctx.urls().team(&only.name).redirect().into_response());
    }
    respond(StatusCode::OK, ListPage { frame: ctx.frame(Section::Teams).await?, teams })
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
        let mut bars = self.frame.quota_bars(&self.team.title, &self.team.quota, &list);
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
    respond(StatusCode::OK, TeamPage { frame: ctx.frame(Section::Teams).await?, team })
}
