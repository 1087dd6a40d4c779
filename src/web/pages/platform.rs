//! The platform team's pages for teams, offerings, clusters and activity.

use std::cmp::Reverse;

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{
    Frame, PageContext, Section,
    charts::{Bar, percent, scale_bars},
    context::respond,
    filters,
    teams::TeamRow,
};
use crate::{
    catalog::Listing,
    portal::{Activity, ClusterReport, Stranded, Topic},
    store::{
        overview::{DAYS, MAX_TIMED_REQUESTS, Timing},
        tokens::Token,
    },
    web::{extract::Fields, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/teams.html")]
struct TeamsPage {
    frame: Frame,
    teams: Vec<TeamRow>,
    stranded: Vec<Stranded>,
    flagged_tokens: Vec<Token>,
}

pub async fn teams(ctx: PageContext) -> Result<Response> {
    let page = TeamsPage {
        stranded: ctx.stranded(&ctx.actor).await?,
        flagged_tokens: ctx.flagged_tokens(&ctx.actor).await?,
        teams: TeamRow::all(&ctx).await?,
        frame: ctx.frame(Section::Admin).await?,
    };
    respond(StatusCode::OK, page)
}

pub async fn transfer(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.transfer(&ctx.actor, &form.deserialize()?).await?;
    Ok(ctx.urls().admin_teams().redirect())
}

#[derive(Template)]
#[template(path = "admin/offerings.html")]
struct OfferingsPage {
    frame: Frame,
    rows: Vec<OfferingRow>,
    highest_cost: f64,
}

struct OfferingRow {
    listing: Listing,
    resources: i64,
    /// A stack's cost is counted under the offerings of its components.
    monthly_cost: f64,
    outdated: i64,
}

impl OfferingRow {
    fn state(&self) -> &'static str {
        match &self.listing.problem {
            Some(_) if self.listing.is_waiting_for_crd() => "waiting_for_its_engine",
            Some(_) => "broken",
            None if self.listing.offering.spec.deprecated.is_some() => "deprecated",
            None => "ready",
        }
    }
}

pub async fn offerings(ctx: PageContext) -> Result<Response> {
    let render = async |ctx: PageContext| {
        let (usage, outdated) = (ctx.usage(&ctx.actor).await?, ctx.outdated_counts(&ctx.actor).await?);
        let row = |listing: &Listing| {
            let own = || usage.iter().filter(|usage| usage.offering == listing.name);
            OfferingRow {
                resources: own().map(|usage| usage.count).sum(),
                monthly_cost: own().fold(0.0, |sum, usage| sum + usage.monthly_cost),
                outdated: outdated
                    .iter()
                    .find(|(name, _)| *name == listing.name)
                    .map_or(0, |(_, count)| *count),
                listing: listing.clone(),
            }
        };
        let mut rows: Vec<_> = ctx.catalog().offerings.values().map(row).collect();
        rows.sort_by_key(|row| {
            (row.state() != "broken", row.listing.is_waiting_for_crd(), Reverse(row.monthly_cost as u64))
        });
        let highest_cost = rows.iter().map(|row| row.monthly_cost).fold(0.0, f64::max);
        Ok(OfferingsPage { frame: ctx.frame(Section::Admin).await?, rows, highest_cost }.render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}

#[derive(Template)]
#[template(path = "admin/clusters.html")]
struct ClustersPage {
    frame: Frame,
    clusters: Vec<ClusterReport>,
}

pub async fn clusters(ctx: PageContext) -> Result<Response> {
    let render = async |ctx: PageContext| {
        Ok(ClustersPage {
            clusters: ctx.cluster_reports(&ctx.actor)?,
            frame: ctx.frame(Section::Admin).await?,
        }
        .render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}

#[derive(Template)]
#[template(path = "admin/activity.html")]
struct ActivityPage {
    frame: Frame,
    activity: Activity,
}

pub async fn activity(ctx: PageContext) -> Result<Response> {
    let activity = ctx.activity(&ctx.actor).await?;
    respond(StatusCode::OK, ActivityPage { frame: ctx.frame(Section::Admin).await?, activity })
}

impl ActivityPage {
    fn daily_request_bars(&self) -> Vec<Bar> {
        let days = self.activity.per_day.iter().map(|(day, count)| {
            let list = self.frame.urls.requests().query("since", day).query("until", day);
            (day.format("%-d %b").to_string(), *count as f64, count.to_string(), list)
        });
        let width = 100.0 / f64::from(DAYS);
        let placed =
            |(bar, day): (Bar, i32)| Bar { start: (f64::from(day) * width * 100.0).round() / 100.0, ..bar };
        scale_bars(days.collect()).into_iter().zip(0..).map(placed).collect()
    }

    /// Each bar has the median, and behind it in a lighter colour the 95th percentile.
    fn duration_bars(&self, timings: &[Timing]) -> Vec<Bar> {
        let since = self.activity.per_day.first().map(|(day, _)| day.to_string()).unwrap_or_default();
        let longest = timings.iter().map(|timing| timing.slow).fold(0.0, f64::max);
        let bar = |timing: &Timing| {
            let title =
                timing.offering.as_deref().map_or("All", |name| self.frame.catalog.offering_title(name));
            let list = self
                .frame
                .urls
                .requests()
                .queries(timing.offering.as_deref().map(|name| ("offering", name)))
                .query("since", &since);
            let [median, slow] = [timing.median, timing.slow].map(crate::values::format_duration);
            let figure = format!("{median}, 95% within {slow}");
            let bar = Bar::new(
                format!("{title}, median of {}", timing.count),
                figure,
                percent(timing.median, longest),
                list,
            );
            Bar { projected_share: Some(percent(timing.slow, longest)), ..bar }
        };
        timings.iter().map(bar).collect()
    }
}
