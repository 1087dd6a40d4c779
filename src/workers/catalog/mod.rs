//! Keeps each cluster's catalog current: the local one in `local`, and the others in `remotes`.

mod access;
mod inspector;
mod local;
mod mirror;
pub mod remotes;
mod status;

pub use self::local::{CatalogSync, inspect};
