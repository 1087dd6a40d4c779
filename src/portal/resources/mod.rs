//! Reading resources, and keeping their stored status current.

mod actions;
mod children;
mod credentials;
mod events;
mod list;
mod logs;
mod ownership;
mod recreation;
mod related;
mod state;
pub(super) mod status;
mod tree;

pub use self::{
    actions::{ActionObject, OfferedAction},
    recreation::{Origin, Source},
    tree::Inspection,
};
pub(super) use self::{
    ownership::find_person,
    state::{lock_state, parent_of},
    tree::inspect_object,
};
