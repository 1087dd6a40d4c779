//! Summaries that span features: the platform overview, the database servers, and the counts in every page's header.

mod database_servers;
mod header;
mod overview;

pub use self::{database_servers::ServerReport, overview::Overview};
