//! Keeps each cluster's catalog current: the local one in `follower`, and the others in `remotes`.

mod access;
mod follower;
mod inspector;
mod mirror;
pub mod remotes;

pub use self::follower::{Follower, inspect};
