//! What a team has, against what it may have. A resource counts from its request until it is deleted.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{Actor, Conflict, Portal, Result};
use crate::{
    catalog::TeamListing,
    store::{
        requests::Operation,
        tallies::{self, Usage},
    },
};

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Allowance {
    /// By offering: how many resources.
    pub offerings: BTreeMap<String, Measure>,
    pub monthly_cost: Measure,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Measure {
    #[serde(serialize_with = "tidy")]
    pub used: f64,
    /// Null where there is none.
    #[serde(serialize_with = "tidy_if_any")]
    pub limit: Option<f64>,
}

fn tidy<S: serde::Serializer>(amount: &f64, out: S) -> std::result::Result<S::Ok, S::Error> {
    tidy_if_any(&Some(*amount), out)
}

fn tidy_if_any<S: serde::Serializer>(amount: &Option<f64>, out: S) -> std::result::Result<S::Ok, S::Error> {
    amount.map(crate::catalog::number).serialize(out)
}

/// What a request adds to its team's use.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    adds_resource: bool,
    cost: f64,
}

impl Growth {
    pub fn of(operation: Operation, cost_before: Option<f64>, cost_after: Option<f64>) -> Self {
        let cost = (cost_after.unwrap_or_default() - cost_before.unwrap_or_default()).max(0.0);
        Self { adds_resource: matches!(operation, Operation::Create | Operation::Adopt), cost }
    }
}

impl Measure {
    pub fn left(&self) -> Option<f64> {
        self.limit.map(|limit| (limit - self.used).max(0.0))
    }

    /// Costs are in cents, so half of one absorbs rounding.
    fn is_exceeded(&self) -> bool {
        self.limit.is_some_and(|limit| self.used > limit + 0.005)
    }
}

impl Allowance {
    pub(super) fn of(listing: &TeamListing, usage: &[Usage]) -> Self {
        let quota = listing.team.spec.quota.clone().unwrap_or_default();
        let own = || usage.iter().filter(|usage| usage.team == listing.name);
        let names: BTreeSet<_> = own().map(|usage| &usage.offering).chain(quota.offerings.keys()).collect();
        let offerings = names.into_iter().map(|name| {
            let used = own().find(|usage| usage.offering == *name).map_or(0.0, |usage| usage.count as f64);
            (name.clone(), Measure { used, limit: quota.offerings.get(name).map(|limit| f64::from(*limit)) })
        });
        let cents = own().fold(0.0, |cents, usage| cents + (usage.monthly_cost * 100.0).round());
        Self {
            offerings: offerings.collect(),
            monthly_cost: Measure { used: cents / 100.0, limit: quota.monthly_cost },
        }
    }

    /// As it would be after a request.
    pub(super) fn with(mut self, offering: &str, growth: Growth) -> Self {
        self.offerings.entry(offering.into()).or_default().used += f64::from(growth.adds_resource);
        self.monthly_cost.used += growth.cost;
        self
    }

    /// Refuses if the growth, which is counted here already, does not fit.
    pub(super) fn must_fit(&self, offering: &str, Growth { adds_resource, cost }: Growth) -> Result<()> {
        let remedy = "Delete something, or ask the platform team for more.";
        if let Some(Measure { limit: Some(limit), .. }) =
            self.offerings.get(offering).filter(|count| adds_resource && count.is_exceeded())
        {
            return Err(Conflict::QuotaExceeded.saying(format!("The team's quota for {offering} is {limit}, and it is used up, counting open requests. {remedy}")));
        }
        match self.monthly_cost.limit {
            Some(limit) if cost > 0.0 && self.monthly_cost.is_exceeded() => {
                let left = (limit - self.monthly_cost.used + cost).max(0.0);
                Err(Conflict::QuotaExceeded.saying(format!(
                    "This adds {cost:.2} a month, and the team has {left:.2} of its {limit:.2} left. {remedy}"
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Portal {
    pub async fn allowances(&self, actor: &Actor) -> Result<Vec<(TeamListing, Allowance)>> {
        let usage = tallies::usage(&mut *self.db.acquire().await?, actor.visible_teams().as_deref()).await?;
        Ok(self
            .teams(actor)
            .into_iter()
            .map(|team| (Allowance::of(&team, &usage), team))
            .map(|(allowance, team)| (team, allowance))
            .collect())
    }

    /// `None` for a team without a quota, which need not be counted.
    pub(super) async fn allowance(&self, db: &mut PgConnection, team: &str) -> Result<Option<Allowance>> {
        let catalog = self.catalog();
        let Some(listing) = catalog.teams.get(team).filter(|listing| listing.team.spec.quota.is_some())
        else {
            return Ok(None);
        };
        // In a transaction, this makes the team's requests count one after the other.
        tallies::lock_usage(db, team).await?;
        Ok(Some(Allowance::of(listing, &tallies::usage(db, Some(&[team.into()])).await?)))
    }

    /// Call it in the transaction that has stored the request.
    pub(super) async fn enforce_quota(
        &self,
        tx: &mut PgConnection,
        team: &str,
        offering: &str,
        growth: Growth,
    ) -> Result<()> {
        self.allowance(tx, team).await?.map_or(Ok(()), |allowance| allowance.must_fit(offering, growth))
    }
}
