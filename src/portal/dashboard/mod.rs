//! Summaries that span features: the platform overview, and the counts in every page's header.

mod header;
mod overview;

pub use self::overview::Overview;
