//! What the actor's teams have spent in a month, and what their idle resources cost.

use std::time::Duration;

use chrono::{Datelike, Months, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    catalog::FieldError,
    model::{Actor, Result},
    portal::Portal,
    store::{
        self,
        costs::{self, Cost, CostGrouping},
    },
};

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CostQuery {
    /// Such as `2030-01`, in UTC. Left out: this month.
    pub month: Option<String>,
    /// Left out: by team.
    #[serde(default)]
    #[param(inline)]
    pub by: CostGrouping,
    /// Only this team's resources.
    pub team: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CostReport {
    #[schema(example = "2030-01")]
    pub month: String,
    pub by: CostGrouping,
    /// The highest cost first.
    pub items: Vec<Cost>,
    pub total: f64,
    pub projected_total: f64,
    /// The sign that goes before each cost.
    pub currency: String,
}

/// The teams that the actor can see, narrowed to `only`. `None` means every team.
fn teams(actor: &Actor, only: Option<&String>) -> Option<Vec<String>> {
    only.map_or(actor.visible_teams(), |team| Some(Vec::from_iter(actor.sees(team).then(|| team.clone()))))
}

impl Portal {
    pub async fn costs(&self, actor: &Actor, query: &CostQuery) -> Result<CostReport> {
        actor.must_be_unlimited()?;
        let db = &mut *self.db.acquire().await?;
        let first = match &query.month {
            Some(month) => format!("{month}-01")
                .parse::<NaiveDate>()
                .ok()
                .filter(|day| (2000..10_000).contains(&day.year())),
            None => store::now(db).await?.date_naive().with_day(1),
        };
        let first = first.ok_or_else(|| FieldError::on("month", "Write a month like 2030-01."))?;
        let [start, end] = [first, first + Months::new(1)].map(|day| day.and_time(NaiveTime::MIN).and_utc());
        let items =
            costs::in_month(db, teams(actor, query.team.as_ref()).as_deref(), start..end, query.by).await?;
        let sum = |part: fn(&Cost) -> f64| {
            items.iter().fold(0.0, |cents, item| cents + (part(item) * 100.0).round()) / 100.0
        };
        let (total, projected_total) = (sum(|item| item.cost), sum(|item| item.projected));
        Ok(CostReport {
            month: first.format("%Y-%m").to_string(),
            by: query.by,
            items,
            total,
            projected_total,
            currency: self.settings.currency.clone(),
        })
    }

    /// How many resources have been idle for at least this long, and their monthly cost.
    pub async fn idle_cost(
        &self,
        actor: &Actor,
        team: Option<&String>,
        idle_for: Duration,
    ) -> Result<(i64, f64)> {
        Ok(costs::of_idle(&mut *self.db.acquire().await?, teams(actor, team).as_deref(), idle_for).await?)
    }
}
