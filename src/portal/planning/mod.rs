//! Turns a command into an admitted plan.
//!
//! `commands` is the entry point. It has one of the planners (`create`, `update`, `drift`, `adopt`, `action`,
//! `promote`, `delete`, `lifetime` or `share`) work out what would be done, and `stack` adds a stack's components. A planner
//! enforces no policy: every plan then goes through `admit`, and before it is submitted through `dry_run`. `stored` rebuilds
//! the plan of a stored request.

mod action;
mod admit;
mod adopt;
mod commands;
mod component;
mod create;
mod delete;
mod drift;
mod dry_run;
mod forms;
mod lifetime;
mod origin;
mod own_picks;
mod promote;
mod quota;
mod share;
mod source;
mod stack;
mod stored;
mod update;

pub(super) use self::{component::ComponentRevision, quota::Quota};
pub use self::{
    forms::{ChangeForm, CreateForm},
    promote::PromotionForm,
};
