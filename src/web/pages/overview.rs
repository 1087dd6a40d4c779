//! The platform overview for admins and auditors: what needs attention, on one screen.

use askama::Template;
use axum::response::{Redirect, Response};

use super::{
    Frame, PageContext, Section,
    charts::{Bar, percent},
    concerns::{Concern, Example},
    filters,
};
use crate::{
    portal::{ExpiryHold, Overview, Topic},
    web::{problem::Result, urls::Url},
};

#[derive(Template)]
#[template(path = "admin/overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
    expiry: ExpiryHold,
    concerns: Vec<Concern>,
    /// The titles of the concerns that have nothing in them.
    clear: Vec<String>,
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let render = async |ctx: PageContext| {
        let overview = ctx.overview(&ctx.actor).await?;
        let frame = ctx.frame(Section::Admin).await?;
        let mut all = frame.concerns(&overview.attention);
        // Expiry is for each team to attend to.
        all.retain(|concern| concern.id != "expiring");
        all.extend([broken(&ctx).await?, outdated(&ctx).await?]);
        all.extend(of_teams(&ctx, &frame).await?);
        let (concerns, clear): (Vec<_>, Vec<_>) = all.into_iter().partition(|concern| concern.total > 0);
        let clear = clear.iter().map(|concern| concern.title.to_lowercase()).collect();
        Ok(OverviewPage { frame, overview, expiry: ctx.expiry_hold(&ctx.actor).await?, concerns, clear }
            .render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}

/// The clusters, offerings, teams and policies that do not work.
async fn broken(ctx: &PageContext) -> Result<Concern> {
    let (urls, mut all) = (ctx.urls(), Vec::new());
    let mut add = |kind: &str, name: &str, detail: String, url: Url| {
        all.push(Example { label: format!("{kind} {name}"), detail, url })
    };
    for cluster in ctx.cluster_reports(&ctx.actor)?.into_iter().filter(|cluster| !cluster.reachable) {
        add("Cluster", &cluster.name, cluster.problem.unwrap_or_default(), urls.clusters());
    }
    for listing in ctx.catalog().offerings.values().filter(|listing| !listing.is_waiting_for_crd()) {
        listing.problem.iter().for_each(|problem| {
            add("Offering", &listing.name, problem.message.clone(), urls.admin_offerings())
        });
    }
    for team in ctx.teams_with_problems(&ctx.actor) {
        team.problem
            .iter()
            .for_each(|problem| add("Team", &team.name, problem.message.clone(), urls.team(&team.name)));
    }
    for policy in ctx.policies(&ctx.actor).await? {
        let why: Vec<_> = policy.problem.into_iter().chain(policy.warnings).collect();
        if !why.is_empty() {
            add("Policy", &policy.name, why.join(" "), urls.policies());
        }
    }
    let url = all.first().map_or_else(|| urls.admin_offerings(), |first| first.url.clone());
    Ok(Concern::of_all("broken", "Broken configuration", "bad", url, all))
}

async fn outdated(ctx: &PageContext) -> Result<Concern> {
    let counts = ctx.outdated_counts(&ctx.actor).await?;
    let example = |(offering, count): &(String, i64)| Example {
        label: ctx.catalog().offering_title(offering).into(),
        detail: format!("{count} to update"),
        url: ctx.urls().outdated(offering),
    };
    let concern = Concern::of_all(
        "behind",
        "Outdated resources",
        "waiting",
        ctx.urls().admin_offerings(),
        counts.iter().map(example).collect(),
    );
    Ok(Concern { total: counts.iter().map(|(_, count)| count).sum(), ..concern })
}

async fn of_teams(ctx: &PageContext, frame: &Frame) -> Result<[Concern; 3]> {
    let (urls, list) = (ctx.urls(), ctx.urls().admin_teams());
    let over_quota = ctx.quota_usage(&ctx.actor).await?.into_iter().filter_map(|(team, quota)| {
        let url = urls.team(&team.name);
        let bar = frame.quota_bars("", &quota, &url).into_iter().find(|bar| bar.tone == "bad")?;
        Some(Example { label: team.title().into(), detail: format!("{}: {}", bar.label, bar.figure), url })
    });
    let stranded = ctx.stranded(&ctx.actor).await?.into_iter().map(|place| Example {
        label: place.namespace,
        detail: format!(
            "It has {} of the resources of {}.",
            place.resources,
            frame.placement(&place.team, &place.cluster)
        ),
        url: list.clone(),
    });
    let tokens = ctx.flagged_tokens(&ctx.actor).await?.into_iter().map(|token| Example {
        url: urls.team(token.team.as_deref().unwrap_or_default()),
        label: token.name,
        detail: token.warning.unwrap_or_default(),
    });
    Ok([
        Concern::of_all("over-quota", "Teams over their quota", "bad", list.clone(), over_quota.collect()),
        Concern::of_all(
            "stranded",
            "Namespaces without their team",
            "warn",
            list.clone(),
            stranded.collect(),
        ),
        Concern::of_all("flagged-tokens", "Team tokens to replace", "warn", list.clone(), tokens.collect()),
    ])
}

pub async fn resume_expiry(ctx: PageContext) -> Result<Redirect> {
    ctx.resume_expiry(&ctx.actor).await?;
    Ok(ctx.urls().admin().redirect())
}

impl OverviewPage {
    fn health_bars(&self) -> Vec<Bar> {
        let total = self.overview.by_health.iter().map(|(_, count)| *count as f64).sum();
        let mut end = 0.0;
        let bars = self.overview.by_health.iter().map(|(health, count)| {
            let (start, share) = (end, percent(*count as f64, total));
            end += share;
            Bar {
                start,
                ..Bar::new(
                    health.to_string(),
                    count.to_string(),
                    share,
                    self.frame.urls.resources().query("health", health),
                )
            }
        });
        bars.collect()
    }
}
