//! The bars that charts are drawn from.

use super::Frame;
use crate::{model::QuotaUsage, portal::CostReport, store::costs::CostGrouping, web::urls::Url};

/// One bar of a chart. It links to the list of the items that it counts.
pub struct Bar {
    pub label: String,
    /// The value, formatted for display.
    pub figure: String,
    /// The bar's offset, as a percentage of the chart.
    pub start: f64,
    /// The bar's length, as a percentage of the chart.
    pub share: f64,
    /// The length that it is expected to reach.
    pub projected_share: Option<f64>,
    pub url: Url,
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { ((part / whole).min(1.0) * 1000.0).round() / 10.0 } else { 0.0 }
}

/// Builds bars from (label, amount, formatted amount, link). The largest amount fills the chart.
pub fn scale_bars(figures: Vec<(String, f64, String, Url)>) -> Vec<Bar> {
    let largest = figures.iter().map(|(_, amount, ..)| *amount).fold(0.0, f64::max);
    figures
        .into_iter()
        .map(|(label, amount, figure, url)| Bar {
            label,
            figure,
            start: 0.0,
            share: percent(amount, largest),
            projected_share: None,
            url,
        })
        .collect()
}

impl Frame {
    /// A bar for each limit of a quota. `list` is the list of the resources that count against it.
    pub fn quota_bars(&self, whose: &str, quota: &QuotaUsage, list: &Url) -> Vec<Bar> {
        let counts = quota.offerings.iter().map(|(offering, measure)| (Some(offering.as_str()), measure));
        let bars = counts.chain([(None, &quota.monthly_cost)]).filter_map(|(offering, measure)| {
            let limit = measure.limit?;
            let amount =
                |amount: f64| if offering.is_some() { amount.to_string() } else { self.money(&amount) };
            Some(Bar {
                label: format!(
                    "{whose}: {}",
                    offering.map_or("monthly cost", |name| self.catalog.offering_title(name))
                ),
                figure: format!("{} of {}", amount(measure.used), amount(limit)),
                start: 0.0,
                share: percent(measure.used, limit),
                projected_share: None,
                url: list.clone().queries(offering.map(|name| ("offering", name))),
            })
        });
        bars.collect()
    }

    /// `team` is the one team that the report covers, if it is narrowed to one.
    pub fn cost_bars(&self, report: &CostReport, team: Option<&str>) -> Vec<Bar> {
        let by = report.by.to_string();
        let figures = report.items.iter().map(|item| {
            let label = match (item.key.as_deref(), report.by) {
                (None, _) => "In no stage",
                (Some(name), CostGrouping::Team) => self.catalog.team_title(name),
                (Some(name), CostGrouping::Offering) => self.catalog.offering_title(name),
                (Some(name), CostGrouping::Stage) => name,
            };
            let team = team.filter(|_| report.by != CostGrouping::Team).map(|team| ("team", team));
            let list = self
                .urls
                .resources()
                .queries(team)
                .queries(item.key.as_deref().map(|key| (by.as_str(), key)));
            (label.into(), item.projected, self.so_far(&item.cost, &item.projected), list)
        });
        let bars = scale_bars(figures.collect()).into_iter().zip(&report.items);
        bars.map(|(bar, item)| Bar {
            projected_share: Some(bar.share),
            share: bar.share * percent(item.cost, item.projected) / 100.0,
            ..bar
        })
        .collect()
    }

    /// A month's cost, with its projection while the month lasts.
    pub fn so_far(&self, cost: &f64, projected: &f64) -> String {
        let [cost, projected] = [cost, projected].map(|amount| self.money(amount));
        if cost == projected { cost } else { format!("{cost} so far, {projected} projected") }
    }
}
