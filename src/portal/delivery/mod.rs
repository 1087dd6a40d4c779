//! Carries queued requests to a cluster or to Git. A worker holds each under a lease, and every step is safe to repeat.

mod attempt;
mod cluster_steps;
mod git_commit;
mod outcome;
mod owned_secret;
mod pauses;
mod step_result;
mod to_cluster;
mod to_git;

pub use self::pauses::PauseCommand;
