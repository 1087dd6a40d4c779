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
    /// The CSS class of a bar that warns. Otherwise it is empty.
    pub tone: &'static str,
    pub url: Url,
}

impl Bar {
    pub fn new(label: String, figure: String, share: f64, url: Url) -> Self {
        Self { label, figure, start: 0.0, share, projected_share: None, tone: "", url }
    }
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { ((part / whole).min(1.0) * 1000.0).round() / 10.0 } else { 0.0 }
}

/// Builds bars from (label, amount, formatted amount, link). The largest amount fills the chart.
pub fn scale_bars(figures: Vec<(String, f64, String, Url)>) -> Vec<Bar> {
    let largest = figures.iter().map(|(_, amount, ..)| *amount).fold(0.0, f64::max);
    figures
        .into_iter()
        .map(|(label, amount, figure, url)| Bar::new(label, figure, percent(amount, largest), url))
        .collect()
}

impl Frame {
    /// A bar for each limit of a quota. `stage` is empty for a team's own. `list` has the resources that count against it.
    pub fn quota_bars(&self, stage: &str, quota: &QuotaUsage, list: &Url) -> Vec<Bar> {
        let bars = quota.measures().filter_map(|(offering, measure)| {
            let limit = measure.limit?;
            let amount =
                |amount: f64| if offering.is_some() { amount.to_string() } else { self.money(&amount) };
            let what = offering.map_or("Monthly cost", |name| self.catalog.offering_title(name));
            let (tone, remark) = match measure {
                _ if measure.is_exceeded() => ("bad", ", over the quota"),
                _ if measure.is_nearly_used_up() => ("warn", ""),
                _ => ("", ""),
            };
            let bar = Bar::new(
                if stage.is_empty() { what.into() } else { format!("{what} in {stage}") },
                format!("{} of {}{remark}", amount(measure.used), amount(limit)),
                if measure.is_exceeded() { 100.0 } else { percent(measure.used, limit) },
                list.clone().queries(offering.map(|name| ("offering", name))),
            );
            Some(Bar { tone, ..bar })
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
