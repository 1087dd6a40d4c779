use askama::Template;
use axum::response::{Redirect, Response};

use super::{Frame, Section, Visit, filters};
use crate::{
    portal::{Overview, Topic},
    store::overview::{DAYS, TIMED, Timing},
    web::{extract::Fields, problem::Result, urls::Url},
};

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    clusters: Vec<crate::portal::ClusterReport>,
    offerings: Vec<(String, String)>,
}

/// One figure of a chart, which leads to the list behind it. `start` and `share` are percentages.
struct Bar {
    label: String,
    figure: String,
    start: f64,
    share: f64,
    url: Url,
}

pub async fn show(visit: Visit) -> Result<Response> {
    let render = async |visit: Visit| {
        let overview = visit.overview(&visit.actor).await?;
        Ok(OverviewPage {
            frame: visit.frame(Section::Admin).await?,
            overview,
            clusters: visit.cluster_reports(&visit.actor)?,
            offerings: visit.offering_choices(),
        }
        .render()?)
    };
    visit.live(Topic::AllTeams, render).await
}

pub async fn pause(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.set_paused(&visit.actor, &form.read()?, true).await?;
    Ok(visit.urls().admin().redirect())
}

pub async fn resume(visit: Visit, form: Fields) -> Result<Redirect> {
    visit.set_paused(&visit.actor, &form.read()?, false).await?;
    Ok(visit.urls().admin().redirect())
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { ((part / whole).min(1.0) * 1000.0).round() / 10.0 } else { 0.0 }
}

/// Bars on one scale, on which the largest fills the width.
fn scaled(figures: Vec<(String, f64, String, Url)>) -> Vec<Bar> {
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
    /// Pairs of what is broken and why.
    fn broken(&self) -> Vec<(String, &str)> {
        let catalog = &self.frame.catalog;
        let offerings =
            catalog.offerings.values().filter(|listing| !listing.is_waiting()).filter_map(|listing| {
                Some((format!("Offering {}", listing.name), listing.problem.as_ref()?))
            });
        let teams = catalog
            .teams
            .values()
            .filter_map(|listing| Some((format!("Team {}", listing.name), listing.problem.as_ref()?)));
        offerings.chain(teams).map(|(what, problem)| (what, problem.message.as_str())).collect()
    }

    /// Pairs of an offering's title and what it lacks.
    fn waiting(&self) -> Vec<(&str, &str)> {
        let waiting = self.frame.catalog.offerings.values().filter(|listing| listing.is_waiting());
        waiting
            .filter_map(|listing| {
                Some((listing.offering.spec.title.as_str(), listing.problem.as_ref()?.message.as_str()))
            })
            .collect()
    }

    fn health(&self) -> Vec<Bar> {
        let total = self.overview.by_health.iter().map(|(_, count)| *count as f64).sum();
        let mut end = 0.0;
        let bars = self.overview.by_health.iter().map(|(health, count)| {
            let (start, share) = (end, percent(*count as f64, total));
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

    /// Resources and their cost, by `team` or by `offering`.
    fn usage(&self, by: &str) -> Vec<Bar> {
        let mut sums = std::collections::BTreeMap::<&str, (i64, f64)>::new();
        for usage in &self.overview.usage {
            let sum = sums.entry(if by == "team" { &usage.team } else { &usage.offering }).or_default();
            *sum = (sum.0 + usage.count, sum.1 + usage.monthly_cost);
        }
        let catalog = &self.frame.catalog;
        let figures = sums.into_iter().map(|(name, (count, cost))| {
            let title = if by == "team" { catalog.team_title(name) } else { catalog.offering_title(name) };
            (
                title.into(),
                count as f64,
                format!("{count} · {} a month", self.frame.money(&cost)),
                self.frame.urls.resources().query(by, name),
            )
        });
        scaled(figures.collect())
    }

    fn quotas(&self) -> Vec<Bar> {
        let mut bars = Vec::new();
        for (team, allowance) in &self.overview.allowances {
            let counts =
                allowance.offerings.iter().map(|(offering, measure)| (Some(offering.as_str()), measure));
            for (offering, measure) in counts.chain([(None, &allowance.monthly_cost)]) {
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

    fn days(&self) -> Vec<Bar> {
        let days = self.overview.per_day.iter().map(|(day, count)| {
            (
                day.format("%-d %b").to_string(),
                *count as f64,
                count.to_string(),
                self.frame.urls.requests().query("since", day).query("until", day),
            )
        });
        let width = 100.0 / f64::from(DAYS);
        scaled(days.collect())
            .into_iter()
            .zip(0..)
            .map(|(bar, day)| Bar { start: (f64::from(day) * width * 100.0).round() / 100.0, ..bar })
            .collect()
    }

    fn waits(&self, timings: &[Timing]) -> Vec<Bar> {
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
            .map(|(label, seconds)| (label, seconds, crate::values::span(seconds), list.clone()))
        });
        scaled(figures.collect())
    }
}
