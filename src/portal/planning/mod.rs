//! Turns a command into an admitted plan.
//!
//! `commands` is the entry point. It has one of the planners (`create`, `update`, `drift`, `adopt`, `action`,
//! `delete` or `lifetime`) work out what would be done. A planner enforces no policy: every plan then goes through
//! `admit`, and before it is submitted through `dry_run`.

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
mod update;

pub use self::forms::{ChangeForm, CreateForm};
pub(super) use self::{admit::Quota, dry_run::render_checks};
