//! Summaries that span features: the platform overview, costs, teams, the database servers, and the counts in every page's header.

mod announcements;
mod attention;
mod costs;
mod database_servers;
mod header;
mod home;
mod overview;
mod teams;

pub use self::{
    announcements::NewAnnouncement,
    attention::{Attention, MAX_LISTED, Sample},
    costs::{CostQuery, CostReport},
    database_servers::ServerReport,
    home::Home,
    overview::{Activity, Overview},
    teams::TeamDetails,
};
