//! Summaries that span features: the platform overview, costs, teams, the database servers, and the counts in every page's header.

mod costs;
mod database_servers;
mod header;
mod overview;
mod teams;

pub use self::{
    costs::{CostQuery, CostReport},
    database_servers::ServerReport,
    overview::Overview,
    teams::TeamDetails,
};
