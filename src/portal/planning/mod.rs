//! Turns a command into an admitted plan.
//!
//! `commands` is the entry point. It has one of the planners (`create`, `update`, `drift`, `adopt`, `action`,
//! `delete`, `lifetime` or `share`) work out what would be done. A planner enforces no policy: every plan then goes through
//! `admit`, and before it is submitted through `dry_run`. `stored` rebuilds the plan of a stored request.

mod action;
mod admit;
mod adopt;
mod commands;
mod create;
mod delete;
mod drift;
mod dry_run;
mod forms;
mod lifetime;
mod share;
mod source;
mod stored;
mod update;

pub(super) use self::admit::Quota;
pub use self::forms::{ChangeForm, CreateForm};
