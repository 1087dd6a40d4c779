//! What a team or a stage uses, against its quota. A resource counts from its request until it is deleted.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

use super::{Conflict, Operation, Result};
use crate::{crd::Quota, values::format_money};

/// What one team has of one offering, requested or running.
#[derive(Clone)]
pub struct Usage {
    pub team: String,
    pub offering: String,
    pub count: i64,
    pub monthly_cost: f64,
}

#[derive(Clone, Default, Serialize, ToSchema)]
#[schema(as = Allowance)]
pub struct QuotaUsage {
    /// By offering: how many resources.
    pub offerings: BTreeMap<String, Measure>,
    pub monthly_cost: Measure,
    /// `None` for the whole team.
    #[serde(skip)]
    pub stage: Option<String>,
    /// The sign before the costs in a refusal.
    #[serde(skip)]
    pub currency: String,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Measure {
    #[serde(serialize_with = "serialize_amount")]
    pub used: f64,
    /// Null where there is none.
    #[serde(serialize_with = "serialize_limit")]
    pub limit: Option<f64>,
}

fn serialize_amount<S: serde::Serializer>(amount: &f64, out: S) -> std::result::Result<S::Ok, S::Error> {
    serialize_limit(&Some(*amount), out)
}

fn serialize_limit<S: serde::Serializer>(
    amount: &Option<f64>,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    amount.map(crate::catalog::number).serialize(out)
}

/// What a request adds to its team's usage.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    pub adds_resource: bool,
    cost: f64,
}

impl Growth {
    pub fn of(operation: Operation, cost_before: Option<f64>, cost_after: Option<f64>) -> Self {
        let adds_resource = operation.adds_resource();
        let cost_before = if adds_resource { 0.0 } else { cost_before.unwrap_or_default() };
        Self { adds_resource, cost: (cost_after.unwrap_or_default() - cost_before).max(0.0) }
    }

    /// A stack adds the cost that its components add.
    pub fn with_costs_of(self, components: impl Iterator<Item = Self>) -> Self {
        Self { cost: components.map(|growth| growth.cost).sum(), ..self }
    }

    pub fn without_cost(self) -> Self {
        Self { cost: 0.0, ..self }
    }
}

impl Measure {
    pub fn left(&self) -> Option<f64> {
        self.limit.map(|limit| (limit - self.used).max(0.0))
    }

    pub fn is_nearly_used_up(&self) -> bool {
        self.limit.is_some_and(|limit| self.used > 0.0 && self.used >= 0.9 * limit)
    }

    /// Costs are rounded to cents, so half a cent absorbs floating-point error.
    pub fn is_exceeded(&self) -> bool {
        self.limit.is_some_and(|limit| self.used > limit + 0.005)
    }
}

impl QuotaUsage {
    pub fn of(team: &str, quota: Option<&Quota>, usage: &[Usage]) -> Self {
        let quota = quota.cloned().unwrap_or_default();
        let own = || usage.iter().filter(|usage| usage.team == team);
        let names: BTreeSet<_> = own().map(|usage| &usage.offering).chain(quota.offerings.keys()).collect();
        let offerings = names.into_iter().map(|name| {
            let used = own().find(|usage| usage.offering == *name).map_or(0.0, |usage| usage.count as f64);
            (name.clone(), Measure { used, limit: quota.offerings.get(name).map(|limit| f64::from(*limit)) })
        });
        let cents = own().fold(0.0, |cents, usage| cents + (usage.monthly_cost * 100.0).round());
        Self {
            offerings: offerings.collect(),
            monthly_cost: Measure { used: cents / 100.0, limit: quota.monthly_cost },
            ..Self::default()
        }
    }

    /// The count of each offering, and then the cost, which has no offering.
    pub fn measures(&self) -> impl Iterator<Item = (Option<&str>, &Measure)> {
        let counts = self.offerings.iter().map(|(offering, measure)| (Some(offering.as_str()), measure));
        counts.chain([(None, &self.monthly_cost)])
    }

    pub fn is_exceeded(&self) -> bool {
        self.measures().any(|(_, measure)| measure.is_exceeded())
    }

    /// The usage as it would be after a request.
    pub fn with(mut self, offering: &str, growth: Growth) -> Self {
        self.offerings.entry(offering.into()).or_default().used += f64::from(growth.adds_resource);
        self.monthly_cost.used += growth.cost;
        self
    }

    /// Refuses if the growth, which is counted here already, does not fit.
    pub fn must_fit(&self, offering: &str, Growth { adds_resource, cost }: Growth) -> Result<()> {
        let remedy = "Delete something, or ask the platform team for more.";
        let holder = self.stage.as_ref().map_or("team".into(), |stage| format!("{stage} stage"));
        if let Some(Measure { limit: Some(limit), used }) =
            self.offerings.get(offering).filter(|count| adds_resource && count.is_exceeded())
        {
            return Err(Conflict::QuotaExceeded.because(format!(
                "The {holder}'s quota for {offering} is {limit}, and it has {} already, counting open requests. {remedy}",
                used - 1.0
            )));
        }
        match self.monthly_cost.limit {
            Some(limit) if cost > 0.0 && self.monthly_cost.is_exceeded() => {
                let used = self.monthly_cost.used - cost;
                let [cost, used, left, limit] = [cost, used, limit - used, limit]
                    .map(|amount| format_money(&self.currency, amount.max(0.0)));
                Err(Conflict::QuotaExceeded.because(format!(
                    "This adds {cost} a month. The {holder} uses {used} of its {limit} a month, so it has {left} left. {remedy}"
                )))
            }
            _ => Ok(()),
        }
    }
}
