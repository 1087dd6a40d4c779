//! What happens to a request between its submission and its delivery.
//!
//! `submit` stores a request, and `transition` is the only code that changes its state afterwards.

mod approve;
mod cancel;
mod check_pods;
mod checks;
mod effects;
mod list;
mod locks;
mod outcome;
mod recheck;
mod retry;
mod secrets;
mod submit;
mod transition;

pub(super) use self::locks::lock_request;
pub use self::outcome::RequestOutcome;
