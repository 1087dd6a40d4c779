//! The platform overview for admins and auditors: problems, usage charts, and pausing delivery.

use askama::Template;
use axum::response::{Redirect, Response};

use super::{
    Frame, PageContext, Section,
    charts::{Bar, percent, scale_bars},
    filters,
};
use crate::{
    portal::{ExpiryHold, Overview, PolicyReport, Stranded, Topic},
    store::overview::{DAYS, MAX_TIMED_REQUESTS, Timing},
    web::{extract::Fields, problem::Result},
};

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    expiry: ExpiryHold,
    policies: Vec<PolicyReport>,
    stranded: Vec<Stranded>,
    clusters: Vec<crate::portal::ClusterReport>,
    offerings: Vec<(String, String)>,
}

#[derive(Clone, Copy)]
enum GroupBy {
    Team,
    Offering,
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let render = async |ctx: PageContext| {
        let overview = ctx.overview(&ctx.actor).await?;
        Ok(OverviewPage {
            frame: ctx.frame(Section::Admin).await?,
            overview,
            expiry: ctx.expiry_hold(&ctx.actor).await?,
            policies: ctx.policies(&ctx.actor).await?,
            stranded: ctx.stranded(&ctx.actor).await?,
            clusters: ctx.cluster_reports(&ctx.actor)?,
            offerings: ctx.offering_choices(),
        }
        .render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}

pub async fn pause(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.set_paused(&ctx.actor, &form.deserialize()?, true).await?;
    Ok(ctx.urls().admin().redirect())
}

pub async fn resume(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.set_paused(&ctx.actor, &form.deserialize()?, false).await?;
    Ok(ctx.urls().admin().redirect())
}

pub async fn transfer(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.transfer(&ctx.actor, &form.deserialize()?).await?;
    Ok(ctx.urls().admin().redirect())
}

pub async fn resume_expiry(ctx: PageContext) -> Result<Redirect> {
    ctx.resume_expiry(&ctx.actor).await?;
    Ok(ctx.urls().admin().redirect())
}

impl OverviewPage {
    /// The broken offerings, teams and policies, as (label, reason).
    fn broken(&self) -> Vec<(String, String)> {
        let offerings = self.frame.catalog.offerings.values().filter(|listing| !listing.is_waiting_for_crd());
        let offerings = offerings.filter_map(|listing| {
            Some((format!("Offering {}", listing.name), listing.problem.clone()?.message))
        });
        let teams = self
            .overview
            .quotas
            .iter()
            .filter_map(|(team, _)| Some((format!("Team {}", team.name), team.problem.clone()?.message)));
        let policies = self.policies.iter().flat_map(|policy| {
            policy
                .problem
                .iter()
                .chain(&policy.warnings)
                .map(|why| (format!("Policy {}", policy.name), why.clone()))
        });
        offerings.chain(teams).chain(policies).collect()
    }

    /// The offerings that wait for a CRD to be installed, as (title, reason).
    fn waiting_for_crds(&self) -> Vec<(&str, &str)> {
        let waiting = self.frame.catalog.offerings.values().filter(|listing| listing.is_waiting_for_crd());
        waiting
            .filter_map(|listing| {
                Some((listing.offering.spec.title.as_str(), listing.problem.as_ref()?.message.as_str()))
            })
            .collect()
    }

    fn health_bars(&self) -> Vec<Bar> {
        let total = self.overview.by_health.iter().map(|(_, count)| *count as f64).sum();
        let mut end = 0.0;
        let bars = self.overview.by_health.iter().map(|(health, count)| {
            let start = end;
            let share = percent(*count as f64, total);
            end += share;
            Bar {
                label: health.to_string(),
                figure: count.to_string(),
                start,
                share,
                projected_share: None,
                url: self.frame.urls.resources().query("health", health),
            }
        });
        bars.collect()
    }

    /// The number of resources and their monthly cost.
    fn usage_bars(&self, group_by: GroupBy) -> Vec<Bar> {
        let mut sums = std::collections::BTreeMap::<&str, (i64, f64)>::new();
        for usage in &self.overview.usage {
            let name = match group_by {
                GroupBy::Team => &usage.team,
                GroupBy::Offering => &usage.offering,
            };
            let (count, cost) = sums.entry(name).or_default();
            *count += usage.count;
            *cost += usage.monthly_cost;
        }
        let catalog = &self.frame.catalog;
        let figures = sums.into_iter().map(|(name, (count, cost))| {
            let (title, filter) = match group_by {
                GroupBy::Team => (catalog.team_title(name), "team"),
                GroupBy::Offering => (catalog.offering_title(name), "offering"),
            };
            // A stack's cost is counted under the offerings of its components.
            let figure = if cost > 0.0 {
                format!("{count} · {} a month", self.frame.money(&cost))
            } else {
                count.to_string()
            };
            (title.into(), count as f64, figure, self.frame.urls.resources().query(filter, name))
        });
        scale_bars(figures.collect())
    }

    fn quota_bars(&self) -> Vec<Bar> {
        let of_teams = self.overview.quotas.iter().flat_map(|(team, quota)| {
            self.frame.quota_bars(team.title(), quota, &self.frame.urls.resources().query("team", &team.name))
        });
        of_teams.collect()
    }

    fn daily_request_bars(&self) -> Vec<Bar> {
        let days = self.overview.per_day.iter().map(|(day, count)| {
            (
                day.format("%-d %b").to_string(),
                *count as f64,
                count.to_string(),
                self.frame.urls.requests().query("since", day).query("until", day),
            )
        });
        let width = 100.0 / f64::from(DAYS);
        scale_bars(days.collect())
            .into_iter()
            .zip(0..)
            .map(|(bar, day)| Bar { start: (f64::from(day) * width * 100.0).round() / 100.0, ..bar })
            .collect()
    }

    fn duration_bars(&self, timings: &[Timing]) -> Vec<Bar> {
        let since = self.overview.per_day.first().map(|(day, _)| day.to_string()).unwrap_or_default();
        let figures = timings.iter().flat_map(|timing| {
            let title =
                timing.offering.as_deref().map_or("All", |name| self.frame.catalog.offering_title(name));
            let offering_filter = timing.offering.as_deref().map(|name| ("offering", name));
            let list = self.frame.urls.requests().queries(offering_filter).query("since", &since);
            [
                (format!("{title}, median of {}", timing.count), timing.median),
                (format!("{title}, 95th percentile"), timing.slow),
            ]
            .map(|(label, seconds)| (label, seconds, crate::values::format_duration(seconds), list.clone()))
        });
        scale_bars(figures.collect())
    }
}
