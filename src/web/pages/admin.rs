//! The platform overview for admins and auditors: problems, usage charts, and pausing delivery.

use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, PageContext, Section, filters};
use crate::{
    portal::{ExpiryHold, Overview, Topic},
    store::overview::{DAYS, MAX_TIMED_REQUESTS, Timing},
    web::{extract::Fields, problem::Result, urls::Url},
};

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    expiry: ExpiryHold,
    clusters: Vec<crate::portal::ClusterReport>,
    offerings: Vec<(String, String)>,
}

/// One bar of a chart. It links to the list of the items that it counts.
struct Bar {
    label: String,
    /// The value, formatted for display.
    figure: String,
    /// The bar's offset, as a percentage of the chart.
    start: f64,
    /// The bar's length, as a percentage of the chart.
    share: f64,
    url: Url,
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

pub async fn resume_expiry(ctx: PageContext) -> Result<Redirect> {
    ctx.resume_expiry(&ctx.actor).await?;
    Ok(ctx.urls().admin().redirect())
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { ((part / whole).min(1.0) * 1000.0).round() / 10.0 } else { 0.0 }
}

/// Builds bars from (label, amount, formatted amount, link). The largest amount fills the chart.
fn scale_bars(figures: Vec<(String, f64, String, Url)>) -> Vec<Bar> {
    let largest = figures.iter().map(|(_, amount, ..)| *amount).fold(0.0, f64::max);
    figures
        .into_iter()
        .map(|(label, amount, figure, url)| Bar {
            label,
            figure,
            start: 0.0,
            share: percent(amount, largest),
            url,
        })
        .collect()
}

impl OverviewPage {
    /// The broken offerings and teams, as (label, reason).
    fn broken(&self) -> Vec<(String, &str)> {
        let catalog = &self.frame.catalog;
        let offerings =
            catalog.offerings.values().filter(|listing| !listing.is_waiting_for_crd()).filter_map(
                |listing| Some((format!("Offering {}", listing.name), listing.problem.as_ref()?)),
            );
        let teams = catalog
            .teams
            .values()
            .filter_map(|listing| Some((format!("Team {}", listing.name), listing.problem.as_ref()?)));
        offerings.chain(teams).map(|(what, problem)| (what, problem.message.as_str())).collect()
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
            (
                title.into(),
                count as f64,
                format!("{count} · {} a month", self.frame.money(&cost)),
                self.frame.urls.resources().query(filter, name),
            )
        });
        scale_bars(figures.collect())
    }

    fn quota_bars(&self) -> Vec<Bar> {
        let mut bars = Vec::new();
        for (team, quota) in &self.overview.quotas {
            let counts = quota.offerings.iter().map(|(offering, measure)| (Some(offering.as_str()), measure));
            for (offering, measure) in counts.chain([(None, &quota.monthly_cost)]) {
                let Some(limit) = measure.limit else { continue };
                let amount = |amount: f64| {
                    if offering.is_some() { amount.to_string() } else { self.frame.money(&amount) }
                };
                bars.push(Bar {
                    label: format!(
                        "{}: {}",
                        team.title(),
                        offering.map_or("monthly cost", |name| self.frame.catalog.offering_title(name))
                    ),
                    figure: format!("{} of {}", amount(measure.used), amount(limit)),
                    start: 0.0,
                    share: percent(measure.used, limit),
                    url: self
                        .frame
                        .urls
                        .resources()
                        .query("team", &team.name)
                        .queries(offering.map(|name| ("offering", name))),
                });
            }
        }
        bars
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
